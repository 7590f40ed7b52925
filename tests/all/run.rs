//! `ttsp run`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Finished, Running, echo, files_in, jdk, report_json, run, scratch, ttsp};

fn ttsp_run(out: &Path, command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut ttsp = ttsp();
    ttsp.args(["run", "--out"]).arg(out).arg("--").args(command);
    ttsp
}

#[test]
fn the_command_keeps_its_options_streams_and_status() {
    let dir = scratch();
    let (out, own_log) = (dir.path().join("out"), dir.path().join("own.log"));
    let mut command = ttsp_run(&out, echo(&["-Dstatus=7", &jdk().log_flags(&own_log)[0]]));
    command.args(["two words", "--out"]).env("JAVA_TOOL_OPTIONS", "-Dgreeting='hello there'");
    let mut running = Running::start(&mut command);
    running.send_line("ping");
    let finished = running.finish().exits(7);
    assert_eq!(finished.stdout, "ready hello there two words|--out\necho ping\n");
    assert!(finished.stderr.contains("Echo, JDK"), "{}", finished.stderr);
    assert!(fs::read_to_string(own_log).unwrap().contains("System.gc()"));
    assert_eq!(files_in(&out, "log").len(), usize::from(jdk().version > 8));
}

#[test]
fn long_options_of_the_user_survive() {
    let dir = scratch();
    let greeting = "x".repeat(1000);
    let finished = run(ttsp_run(dir.path(), echo(&[])).env("JAVA_TOOL_OPTIONS", format!("-Dgreeting={greeting}")));
    assert!(finished.success().stdout.contains(&greeting));
    assert_eq!(files_in(dir.path(), "ndjson").len(), 1);
}

#[test]
fn any_directory_name_will_do() {
    let dir = scratch();
    for name in ["it's a, b: c", "d,provoke=1", "\"100%p\" %t"] {
        let out = dir.path().join(name);
        run(ttsp_run(&out, echo(&[])).env("XDG_CACHE_HOME", dir.path().join("my 'cache', too"))).success();
        let report = report_json([&out]);
        assert!(report["summary"]["safepoints"].as_u64() > Some(0), "{report}");
        assert!(jdk().version == 8 || report["validation"]["matched"].as_u64() > Some(0), "{report}");
    }
}

#[test]
fn each_jvm_of_a_script_has_a_trace_and_only_this_run_is_reported() {
    let dir = scratch();
    run(ttsp_run(dir.path(), ["sh", "-c", r#""$@" && "$@""#, "sh"]).args(echo(&[]))).success();
    assert_eq!(files_in(dir.path(), "ndjson").len(), 2);

    let stderr = Finished::of(&mut ttsp_run(dir.path(), ["true"])).success().stderr;
    assert!(stderr.starts_with("ttsp: the command started no JVM"), "{stderr}");
    assert_eq!(files_in(dir.path(), "ndjson").len(), 2);
}

#[test]
fn signals_reach_the_command_and_the_report_still_comes() {
    let dir = scratch();
    let mut running = Running::start(&mut ttsp_run(dir.path(), echo(&[])));
    running.wait_for_line("ready");
    running.signal(Signal::QUIT);
    running.wait_for_line("Full thread dump");
    running.signal(Signal::TERM);
    running.wait_for_line("recorded in");
    running.finish().exits(128 + 15);
}

#[test]
fn a_death_by_signal_or_a_missing_command_looks_as_it_would_without_ttsp() {
    let dir = scratch();
    assert_eq!(Finished::of(&mut ttsp_run(dir.path(), ["sh", "-c", "kill -KILL $$"])).status.signal(), Some(9));
    let missing = Finished::of(&mut ttsp_run(dir.path(), ["./no-such-command"])).exits(127);
    assert!(missing.stderr.starts_with("ttsp: cannot start ./no-such-command"));
}

#[test]
fn an_unusable_directory_stops_the_command_from_starting() {
    let finished = Finished::of(&mut ttsp_run(Path::new("/dev/null/out"), ["echo", "started"])).exits(2);
    assert!(finished.stdout.is_empty() && finished.stderr.starts_with("ttsp: cannot write to /dev/null/out"));
}
