//! The trace's file: its name, its size, and who can read what in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{header, puppet, records, safepoints, tell};
use crate::support::{Running, report_json, run, scratch};

fn files(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_bad_option_or_path_stops_start_up_with_one_line() {
    let scratch = scratch();
    let precious = scratch.path().join("pom.xml");
    fs::write(&precious, "<project/>").unwrap();
    let cases = [
        (scratch.path().join("out.ndjson"), ",provoke=fast", "'provoke=fast': give a number and a unit"),
        (scratch.path().join("missing/out.ndjson"), "", "missing/out.ndjson: No such file"),
        (precious.clone(), "", "pom.xml: it exists and is not a trace"),
    ];
    for (trace, options, message) in cases {
        let finished = run(&mut puppet(&trace, options, &[])).exits(1);
        assert!(finished.stderr.contains(message) && finished.stderr.lines().count() == 1, "{}", finished.stderr);
        assert_eq!(finished.stdout, "");
    }
    assert_eq!((files(scratch.path()), fs::read_to_string(&precious).unwrap()), (vec![precious], "<project/>".into()));
}

#[test]
fn no_run_destroys_the_trace_of_another() {
    let scratch = scratch();
    let trace = scratch.path().join("out.ndjson");
    let earlier = run(&mut puppet(&trace, "", &[])).success();
    let mut live = Running::start(&mut puppet(&trace, "", &[]));
    tell(&mut live, "gc");
    let beside = run(&mut puppet(&trace, "", &[])).success();
    let live = live.finish().success();

    let beside_name = format!("out-{}.ndjson", beside.pid);
    assert!(beside.stderr.contains(&beside_name));
    for (name, pid) in [("out.1.ndjson", earlier.pid), ("out.ndjson", live.pid), (&beside_name, beside.pid)] {
        assert_eq!(header(&scratch.path().join(name)).pid, pid);
    }
}

#[test]
fn rotation_keeps_under_the_cap_and_each_segment_reads_alone() {
    let scratch = scratch();
    let mut jvm = Running::start(&mut puppet(&scratch.path().join("out.ndjson"), ",max-size=100k", &[]));
    tell(&mut jvm, "safepoints 2000");
    jvm.finish().success();

    let files = files(scratch.path());
    assert!(files.iter().map(|file| fs::metadata(file).unwrap().len()).sum::<u64>() <= 100 << 10);
    let mut segments: Vec<_> = files.iter().map(|file| header(file).segment).collect();
    segments.sort_unstable();
    assert!(segments[0] > 0 && segments.iter().copied().eq(segments[0]..segments[0] + 5), "{segments:?}");
    let oldest = files.iter().find(|file| header(file).segment == segments[0]).unwrap();
    assert_eq!(report_json([oldest])["summary"]["safepoints"], safepoints(&records(oldest)));
    assert!(report_json([scratch.path()])["notes"].to_string().contains("segment"));
}

#[test]
fn the_trace_is_private_and_holds_no_secrets() {
    let scratch = scratch();
    let mut java = puppet(&scratch.path().join("%p.ndjson"), "", &["-Dpassword=hunter2"]);
    let finished = run(java.arg("hunter2").env("TOKEN", "hunter2")).success();
    let trace = scratch.path().join(format!("{}.ndjson", finished.pid));
    assert_eq!(fs::metadata(&trace).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(header(&trace).main.as_deref(), Some("Puppet"));
    assert!(!fs::read_to_string(&trace).unwrap().contains("hunter2"));
}
