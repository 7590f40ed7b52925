//! What a report opens with, and how stalls are grouped under it.

use serde_json::json;

use super::recording::{MS, Recording, Stall};
use super::{assert_says, flowed, log_with_a_stall, on};
use crate::support::{report_json, scratch};

#[test]
fn a_stall_is_traced_through_a_library_to_the_users_line() {
    let recording = Recording::new()
        .quiet(12)
        .stall(&Stall::blob(178, "pool-2-thread-1"))
        .stall(&Stall::blob(169, "pool-2-thread-4"));
    let text = recording.text();
    assert!(
        text.starts_with("STALLS FOUND  One call site froze the JVM 2 times in 14.2 s, for up to 178 ms."),
        "{text}"
    );
    assert_says(&text, "thread pool-2-thread-* (_thread_in_vm)");
    assert_says(&text, "where [Copy::conjoint_jlongs_atomic <- JVM::Clone] java.lang.Object.clone");
    assert_says(
        &text,
        "org.h2.jdbc.JdbcResultSet.getBytes (JdbcResultSet.java:1067) > BlobServer.download (BlobServer.java:17)",
    );
    assert_says(&text, "09:20:13.000 178 ms 2 ms 180 ms");
    assert_says(&text, "No log. One would add");

    let report = recording.json();
    let stall = &report["stalls"][0];
    assert_eq!((&stall["began"], &stall["reaching_ns"]), (&json!("2027-01-02T09:20:13.000Z"), &json!(178 * MS)));
    assert!(stall["gc_pause_ns"].is_null() && report["validation"].is_null());
    let marked = stall["culprits"][0]["stack"].as_array().unwrap().iter().filter(|frame| frame["user"] == true);
    assert_eq!(marked.map(|frame| &frame["name"]).collect::<Vec<_>>(), ["BlobServer.download"]);
}

#[test]
fn call_sites_are_ranked_across_runs() {
    let directory = scratch();
    Recording::serial()
        .stall(&Stall::counted_loop(90, "Sort.sum:10"))
        .stall(&Stall::blob(150, "a"))
        .save(directory.path());
    Recording::serial().stall(&Stall::counted_loop(80, "Sort.sum:11")).save(directory.path());
    let report = report_json([directory.path()]);
    let ranked =
        report["findings"].as_array().unwrap().iter().map(|f| json!([f["site"]["name"], f["runs"], f["lost_ns"]]));
    assert_eq!(
        ranked.collect::<Vec<_>>(),
        [json!(["Sort.sum", 2, 170 * MS]), json!(["BlobServer.download", 1, 150 * MS])]
    );
}

#[test]
fn gc_is_the_verdict_where_it_dwarfs_the_waiting() {
    let pauses = (0..20).fold(Recording::serial(), |recording, _| recording.pause("GenCollectForAllocation", 189));
    let recording = pauses.stall(&Stall::blob(12, "main"));
    assert_eq!(recording.json()["verdict"], "vm_work");
    assert!(recording.text().starts_with("IT IS GC  Stopped 3.79 s"), "{}", recording.text());
    assert_says(
        &recording.text(),
        "The JVM chose SerialGC because it sees 1 CPU. The stalls below are small beside it.",
    );

    let dumps = Recording::new().quiet(10).pause("HeapDumper", 900).text();
    assert!(dumps.starts_with("IT IS VM WORK"), "{dumps}");
    assert_says(&dumps, "HeapDumper 900 ms");
}

#[test]
fn noise_is_one_line_and_never_a_finding() {
    let slight = Recording::new().quiet(30).stalls(3, &Stall::starved(4));
    let severe = Recording::new().quiet(30).stalls(3, &Stall::starved(200));
    let throttled = Recording::new().quiet(30).stalls(3, &Stall { throttled: true, ..Stall::starved(80) });
    for (recording, verdict) in [(&slight, "ok"), (&severe, "cpu_shortage"), (&throttled, "cpu_shortage")] {
        let report = recording.json();
        assert_eq!((&report["verdict"], &report["findings"]), (&json!(verdict), &json!([])));
        assert_eq!(report["stalls"][0]["noise"], true);
        for format in ["text", "html", "collapsed"] {
            assert!(!recording.run(&["report", "--format", format]).success().stdout.contains("Innocent"), "{format}");
        }
    }
    assert_says(&slight.text(), "Scheduling noise: 3 waits, 12 ms in all, up to 4 ms.");
    assert_says(&throttled.text(), "raise the container's CPU limit");
}

#[test]
fn gc_workers_are_not_blamed_for_what_the_machine_does_to_every_thread() {
    let check = ["check", "--max-wait", "10ms"];
    let noisy = || Recording::new().quiet(20).stalls(5, &Stall::starved(12));
    for (recording, verdict, status) in [
        (Recording::new().quiet(20).slow_gc_workers(15), "stalls", 1),
        (noisy().slow_gc_workers(15), "cpu_shortage", 3),
        (noisy().slow_gc_workers(400), "stalls", 1),
    ] {
        assert_eq!(recording.json()["verdict"], verdict);
        recording.run(&check).exits(status);
    }
}

#[test]
fn provoked_stalls_are_risk_and_not_time_lost() {
    let recording = Recording::new().quiet(10).stalls(4, &Stall::blob(60, "main").provoked());
    let (text, report) = (recording.text(), recording.json());
    assert!(text.starts_with("STALL RISK  One call site held up 4 provoked safepoints"), "{text}");
    assert_says(&text, "Stopped 10.5 ms");
    let finding = &report["findings"][0];
    assert_eq!(json!([report["verdict"], finding["lost_ns"], finding["provoked_stalls"]]), json!(["stalls", 0, 4]));
}

#[test]
fn few_safepoints_are_not_called_fine() {
    assert_eq!(Recording::new().quiet(10).json()["verdict"], "ok");
    assert_eq!(Recording::new().quiet(9).json()["verdict"], "too_little_data");
    assert_says(&Recording::new().text(), "--provoke 50ms");
}

#[test]
fn what_the_agent_could_not_see_is_null_and_explained() {
    let mut recording = Recording::new();
    recording.header.off.insert("safepoints".into(), "this JVM is not HotSpot".into());
    let report = recording.json();
    assert!(report["summary"]["safepoints"].is_null() && report["summary"]["reaching_sum_ns"].is_null(), "{report}");
    assert_says(&recording.text(), "but not safepoints: this JVM is not HotSpot");
}

#[test]
fn a_wait_that_never_ended_leads_the_report() {
    let text = Recording::serial().quiet(20).hang(&Stall::counted_loop(10_000, "Spin.forever:5")).text();
    assert_says(&text, "STALLS FOUND The trace ends with the JVM still waiting for thread worker, after 9 s.");
    assert_says(&text, "> Spin.forever (Spin.java:5)");
}

#[test]
fn a_log_alone_gives_the_figures_and_what_the_gc_log_hides() {
    let directory = scratch();
    let log = log_with_a_stall(directory.path());
    let text = on(&log, &["report"]).success().stdout;
    assert!(text.starts_with("STALLS FOUND"), "{text}");
    assert_says(&text, "The GC log shows 100 ms of pauses, and leaves out 180 ms");
    assert_says(&text, "09:20:06.000 178 ms 5 ms 183 ms G1CollectForAllocation (the GC log says 5 ms)");
    assert_says(&text, "waited 100 us 100 us 178 ms 178 ms 178 ms");
    assert_says(&text, "G1CollectForAllocation 20 180 ms 178 ms 178 ms 100 ms 5 ms 280 ms");
    assert_says(&text, "No trace. One would add the thread, method and line");
    assert!(!flowed(&text).contains("No log."));
}
