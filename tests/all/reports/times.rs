use super::recording::{Recording, Stall};
use super::{assert_says, log_with_a_stall, on};
use crate::support::{report_json, scratch};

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
