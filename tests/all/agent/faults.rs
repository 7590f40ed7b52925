//! Whatever goes wrong around the agent costs the application nothing.

use std::fs;
use std::io::Read;
use std::process::Command;

use rustix::process::Signal;
use ttsp::trace::{Record, Sample};

use super::{lost, parse, puppet, records, safepoints, samples, tell};
use crate::support::{Finished, Running, report_json, scratch, wait_until};

#[track_caller]
fn warned_once(finished: &Finished, about: &str) {
    assert!(finished.stderr.starts_with("ttsp: ") && finished.stderr.contains(about), "{}", finished.stderr);
    assert_eq!(finished.stderr.lines().count(), 1, "{}", finished.stderr);
}

#[cfg(target_os = "linux")]
#[test]
fn a_disk_that_fills_and_then_has_room_again() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let scratch = scratch();
    let trace = scratch.path().join("out.ndjson");
    let mut jvm = Running::start(&mut puppet(&trace, "", &[]));
    let pid = Pid::from_raw(jvm.pid() as i32);
    let limit = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    tell(&mut jvm, "safepoints 1");
    limit(Some(20_000));
    tell(&mut jvm, "safepoints 1000");
    jvm.wait_for_line("ttsp: ");
    limit(None);
    tell(&mut jvm, "safepoints 2");
    warned_once(&jvm.finish().success(), "cannot write");
    let records = records(&trace);
    assert!(lost(&records) > 0 && safepoints(&records) as u64 + lost(&records) >= 1003);
}

#[test]
fn a_disk_that_hangs() {
    let scratch = scratch();
    let pipe = scratch.path().join("pipe");
    Finished::of(Command::new("mkfifo").arg(&pipe)).success();

    let mut jvm = Running::start(&mut puppet(&pipe, "", &[]));
    tell(&mut jvm, "safepoints 1000");
    warned_once(&jvm.finish().success(), "hangs");

    let mut jvm = Running::start(&mut puppet(&pipe, "", &[]));
    tell(&mut jvm, "safepoints 9000");
    jvm.wait_for_line("ttsp: ");
    let (mut reader, mut trace) = (fs::File::open(&pipe).unwrap(), Vec::new());
    let drained = std::thread::spawn(move || reader.read_to_end(&mut trace).map(|_| parse(&trace)).unwrap());
    warned_once(&jvm.finish().success(), "dropped");
    let records = drained.join().unwrap();
    assert!(lost(&records) > 0 && safepoints(&records) as u64 + lost(&records) >= 9000);
}

#[test]
fn a_deleted_trace() {
    let scratch = scratch();
    let trace = scratch.path().join("out.ndjson");
    let mut jvm = Running::start(&mut puppet(&trace, "", &[]));
    tell(&mut jvm, "safepoints 20");
    wait_until("the records", || (safepoints(&records(&trace)) >= 20).then_some(()));
    fs::remove_file(&trace).unwrap();
    tell(&mut jvm, "safepoints 7");
    warned_once(&jvm.finish().success(), "was deleted");
    let records = records(&trace);
    assert!(super::header(&trace).segment == 1 && lost(&records) >= 20 && safepoints(&records) >= 7);
}

#[test]
fn a_panic_in_any_part() {
    for part in ["hook", "sampler", "writer"] {
        let scratch = scratch();
        let mut java = puppet(&scratch.path().join("out.ndjson"), ",provoke=5ms", &["-Xmx600m"]);
        let mut jvm = Running::start(java.env("TTSP_PANIC", part));
        tell(&mut jvm, "renamed");
        jvm.wait_for_line("ttsp: ");
        tell(&mut jvm, "gc");
        warned_once(&jvm.finish().success(), "panicked");
    }
}

#[test]
fn a_wait_that_never_ends_and_then_kill_9() {
    let scratch = scratch();
    let trace = scratch.path().join("out.ndjson");
    let mut jvm = Running::start(&mut puppet(
        &trace,
        ",provoke=20ms",
        &["-XX:+UseSerialGC", "-Xbatch", "-XX:-TieredCompilation"],
    ));
    jvm.send_line("endless");
    let long = |sample: &Sample| sample.waited_ns > 200_000_000 && !sample.stack.is_empty();
    wait_until("a long wait", || samples(&trace).iter().any(long).then_some(()));
    jvm.signal(Signal::KILL);
    jvm.finish();
    let unfinished = report_json([&trace])["unfinished"].to_string();
    assert!(
        ["never-arrives", "Puppet.powers", "counted_loop"].iter().all(|part| unfinished.contains(part)),
        "{unfinished}"
    );
}

#[test]
fn every_way_out_ends_the_trace() {
    for (way, status) in [("return", 0), ("exit", 7), ("halt", 7), ("term", 143)] {
        let scratch = scratch();
        let trace = scratch.path().join("out.ndjson");
        let mut jvm = Running::start(&mut puppet(&trace, ",provoke=1ms", &["-Xmx600m"]));
        tell(&mut jvm, "renamed");
        tell(&mut jvm, "safepoints 3");
        match way {
            "return" => {}
            "term" => jvm.signal(Signal::TERM),
            command => jvm.send_line(command),
        }
        // Closing its input would be another way out.
        wait_until("the exit", || (way == "return" || !jvm.is_alive()).then_some(()));
        assert_eq!(jvm.finish().exits(status).stderr, "");
        let records = records(&trace);
        assert!(safepoints(&records) >= 3 && matches!(records.last(), Some(Record::End { .. })), "{way}");
        assert_eq!(report_json([&trace])["unfinished"], serde_json::json!([]), "{way}");
    }
}
