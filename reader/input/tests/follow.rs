//! Files that grow, rotate and start again.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use super::*;
use crate::input::Follower;

fn append(path: &Path, text: &str) {
    OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

/// Polls until as many safepoints have come as `stops` has, and checks that they are those.
#[track_caller]
fn expect(follower: &mut Follower, stops: &[Stop]) -> Vec<Run> {
    let (mut runs, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(30));
    let totals = |runs: &[Run]| runs.iter().flat_map(figures).map(|figures| figures.1).collect::<Vec<_>>();
    loop {
        runs.append(&mut follower.poll().unwrap().runs);
        if totals(&runs).len() >= stops.len() || Instant::now() > deadline {
            assert_eq!(totals(&runs), stops.iter().map(|stop| stop.total).collect::<Vec<_>>());
            return runs;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_log_is_followed_through_half_lines_renames_and_truncation() {
    let (directory, jvm) = (tempfile::tempdir().unwrap(), Jvm::new(40, Dialect::Jdk17, USUAL));
    let (stops, path) = (jvm.first(70), directory.path().join("gc.log"));
    let beside = |name| directory.path().join(name);
    append(&beside("gc.log.0"), &jvm.log(&stops[..5]));
    let first = jvm.lines(&stops[5..11]);
    append(&path, &first[..first.len() - 30]);
    let mut follower = Follower::new(std::slice::from_ref(&path)).unwrap();
    expect(&mut follower, &stops[5..10]);
    append(&path, &(first[first.len() - 30..].to_owned() + &jvm.lines(&stops[11..20])));
    fs::rename(&path, beside("gc.log.1")).unwrap();
    append(&beside("gc.log.2"), &jvm.lines(&stops[20..30]));
    append(&path, &jvm.lines(&stops[30..40]));
    assert_eq!(
        expect(&mut follower, &stops[10..40]).iter().flat_map(figures).collect::<Vec<_>>(),
        truth(&stops[10..40])
    );
    fs::copy(&path, beside("gc.log.3")).unwrap();
    fs::write(&path, jvm.lines(&stops[40..])).unwrap();
    expect(&mut follower, &stops[40..]);
    expect(&mut follower, &[]);
}

#[test]
fn a_directory_gives_each_safepoint_once_with_its_evidence() {
    let (directory, jvm) = (tempfile::tempdir().unwrap(), Jvm::new(41, Dialect::Jdk25, USUAL));
    let (stops, trace, log) = (jvm.first(31), directory.path().join("out.ndjson"), directory.path().join("gc.log"));
    let mut follower = Follower::new(&[directory.path().into()]).unwrap();
    expect(&mut follower, &[]);
    append(&log, &jvm.log(&stops[..7]));
    append(&trace, &jvm.segment(0, &stops[..7]));
    fs::rename(&trace, directory.path().join("out.1.ndjson")).unwrap();
    append(
        &trace,
        &(jvm.segment(1, &[]) + "{\"type\":\"thread_name\",\"safepoint\":7,\"tid\":77,\"name\":\"renamed\"}\n"),
    );
    let runs = expect(&mut follower, &stops[..7]);
    let evidence = runs.iter().flat_map(|run| run.evidence.values()).next().unwrap();
    assert_eq!(evidence.samples[0].thread.as_deref(), Some("renamed"));
    // The last is in the log only, so once it has come, every twin has had its chance.
    append(&trace, &jvm.records(&stops[7..30]));
    append(&log, &jvm.lines(&stops[7..]));
    expect(&mut follower, &stops[7..]);

    append(
        &trace,
        "{\"type\":\"sample\",\"safepoint\":32,\"at_ns\":5009000000000,\"waited_ns\":2000000000,\"thread\":\"stuck\"}\n",
    );
    assert_eq!(expect(&mut follower, &[])[0].unfinished[0].thread.as_deref(), Some("stuck"));
    assert!(expect(&mut follower, &[]).is_empty());
}
