//! `--at`, `--since`, `--until` and `--follow`.

use std::fs;

use super::recording::{MS, Recording, Stall, logged_pause};
use super::{assert_says, log_with_a_stall, on};
use crate::support::{Running, report_json, scratch, ttsp, wait_until};

#[test]
fn at_says_whether_the_jvm_was_frozen_and_by_whom() {
    let recording = Recording::new().quiet(5).stall(&Stall::blob(950, "pool-1-thread-2")).quiet(5);
    let at = |time| recording.run(&["report", "--at", time]).success().stdout;
    for time in ["09:20:06.9", "10:20:06.9+01:00", "2027-01-02T09:20:06.9Z", "6.9s"] {
        let text = at(time);
        assert!(text.starts_with("FROZEN"), "{text}");
        assert_says(&text, "950 ms waiting for thread pool-1-thread-2 in BlobServer.download (BlobServer.java:17)");
    }
    let text = at("09:20:07.2");
    assert!(text.starts_with("NOT FROZEN"), "{text}");
    assert_says(&text, "248 ms earlier: a freeze of 952 ms that began at 09:20:06.000");
    assert_says(&recording.run(&["report", "--at", "11:00"]).exits(2).stderr, "they cover 2027-01-02T09:20:00.000Z to");
}

#[test]
fn since_and_until_narrow_reports_and_checks() {
    let directory = scratch();
    let log = log_with_a_stall(directory.path());
    let narrowed = |args: &[&str]| {
        let report = report_json(args.iter().chain([&log.to_str().unwrap()]));
        (report["summary"]["safepoints"].as_u64().unwrap(), report["stalls"].as_array().unwrap().len())
    };
    assert_eq!(narrowed(&["--since", "09:20:07"]), (14, 0));
    assert_eq!(narrowed(&["--until", "09:20:06.5"]), (6, 1));
    assert_eq!(narrowed(&["--since", "6.1s", "--until", "09:20:08.5"]), (3, 1));
    on(&log, &["check", "--max-wait", "10ms", "--since", "7s"]).success();
}

#[test]
fn follow_prints_each_stall_once_across_rotation() {
    let directory = scratch();
    let (log, json) = (log_with_a_stall(directory.path()), directory.path().join("stalls.json"));
    let mut text = Running::start(ttsp().args(["report", "--follow"]).arg(&log));
    let _json = Running::start(ttsp().args(["report", "--follow", "-o"]).args([&json, &log]));
    let written = |count| {
        wait_until("stalls in JSON", || fs::read_to_string(&json).ok().filter(|all| all.matches('\n').count() >= count))
    };
    assert_says(&text.wait_for_line("09:20:06.000"), "waited 178 ms + work 5 ms = frozen 183 ms");
    written(1);

    fs::rename(&log, directory.path().join("gc.log.0")).unwrap();
    fs::write(&log, logged_pause(21, 44 * MS, 5)).unwrap();
    assert_says(&text.wait_for_line("09:20:21.000"), "waited 44 ms");
    let wait = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["reaching_ns"].clone();
    assert_eq!(written(2).lines().map(wait).collect::<Vec<_>>(), [178 * MS, 44 * MS]);
}

#[test]
fn follow_names_the_culprit_and_a_wait_that_goes_on() {
    let directory = scratch();
    let recording = Recording::serial().stall(&Stall::blob(90, "pool-1-thread-2"));
    let mut follow = Running::start(ttsp().args(["report", "--follow"]).arg(recording.save(directory.path())));
    assert_says(&follow.wait_for_line("pool-1-thread-2"), "in BlobServer.download (BlobServer.java:17)");
    recording.hang(&Stall::counted_loop(5000, "Spin.forever:5")).save(directory.path());
    follow.wait_for_line("> Spin.forever (Spin.java:5)");
}
