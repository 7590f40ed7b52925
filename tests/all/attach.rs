//! `ttsp attach`.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Finished, Running, agent_flag, echo, files_in, jdk, report_json, run, scratch, ttsp, wait_until};

fn attach(pid: u32, duration: &str, out: &Path) -> Command {
    let mut ttsp = ttsp();
    ttsp.args(["attach", &pid.to_string(), "--duration", duration, "--out"]).arg(out);
    ttsp
}

fn start_echo(flags: &[&str]) -> Running {
    let command = echo(flags);
    let mut jvm = Running::start(Command::new(&command[0]).args(&command[1..]));
    jvm.wait_for_line("ready");
    jvm
}

#[track_caller]
fn assert_undisturbed(mut jvm: Running) {
    jvm.send_line("still here");
    assert_eq!(jvm.finish().success().stdout, "ready null \necho still here\n");
}

#[test]
fn twice_in_a_row_and_quiet_in_between() {
    let (first, second) = (scratch(), scratch());
    let mut jvm = start_echo(&[]);
    let report = run(attach(jvm.pid(), "300ms", first.path()).args(["--provoke", "20ms"])).success().stdout;
    assert!(report.contains("Echo, JDK"), "{report}");
    let trace = &files_in(first.path(), "ndjson")[0];
    let recorded = fs::read_to_string(trace).unwrap();
    assert!(recorded.lines().last().unwrap().starts_with(r#"{"type":"end""#));

    let mut attached = Running::start(&mut attach(jvm.pid(), "600s", second.path()));
    attached.wait_for_line("recording JVM");
    let refused = run(&mut attach(jvm.pid(), "1s", first.path())).exits(2);
    assert!(refused.stderr.contains("already being recorded"), "{}", refused.stderr);
    jvm.send_line("collect");
    jvm.wait_for_line("echo collect");
    attached.signal(Signal::INT);
    attached.finish().success();

    assert!(report_json([second.path()])["summary"]["safepoints"].as_u64() > Some(0));
    assert_eq!(fs::read_to_string(trace).unwrap(), recorded);
    assert_eq!(jvm.finish().success().stdout, "ready null \necho collect\n");
}

#[test]
fn the_late_thread_of_a_running_jvm_is_named() {
    let out = scratch();
    let mut jvm = Running::start(jdk().java().args(["-XX:+UseSerialGC", "CountedLoop", "1000000"]));
    jvm.wait_for_line("ready");
    let mut attached = Running::start(&mut attach(jvm.pid(), "600s", out.path()));
    attached.wait_for_line("recording JVM");
    let trace = &files_in(out.path(), "ndjson")[0];
    wait_until("three stalls", || {
        (fs::read_to_string(trace).unwrap().matches(r#""late":[{"#).count() >= 3).then_some(())
    });
    attached.signal(Signal::INT);
    let report = attached.finish().success().stdout;
    // The loop may have been inlined into a lambda of the class, which is all that code compiled earlier can tell.
    assert!(
        report.contains("thread  late-worker-thread-1")
            && report.lines().any(|line| line.contains("where") && line.contains("CountedLoop")),
        "{report}"
    );
}

#[test]
fn a_jvm_that_leaves_signals_alone_is_not_signalled() {
    let jvm = start_echo(&["-Xrs"]);
    run(&mut attach(jvm.pid(), "50ms", scratch().path())).success();
    assert_undisturbed(jvm);
}

#[test]
#[cfg(target_os = "linux")]
fn sigquit_is_withheld_from_a_jvm_that_would_die_of_it() {
    let jvm = start_echo(&["-Xrs"]);
    // As a cleaner of /tmp does.
    let socket = format!("/tmp/.java_pid{}", jvm.pid());
    wait_until("the socket", || fs::remove_file(&socket).ok());
    let stderr = run(&mut attach(jvm.pid(), "50ms", scratch().path())).exits(2).stderr;
    assert!(stderr.contains("is not ready for an attach request"), "{stderr}");
    assert_undisturbed(jvm);
}

#[test]
fn a_jvm_that_refuses_gets_a_message_and_no_harm() {
    let dir = scratch();
    let agent = agent_flag(&dir.path().join("own.ndjson"), "");
    let mut cases = vec![
        (vec!["-XX:+DisableAttachMechanism"], "runs with -XX:+DisableAttachMechanism"),
        (vec![&agent], "already being recorded"),
    ];
    if cfg!(target_os = "linux") {
        cases.push((vec!["-XX:+DisableAttachMechanism", "-XX:-UsePerfData"], "runs with -XX:+DisableAttachMechanism"));
    }
    if jdk().version > 8 {
        cases.push((vec!["-XX:-EnableDynamicAgentLoading"], "runs with -XX:-EnableDynamicAgentLoading"));
    }
    for (flags, message) in cases {
        let jvm = start_echo(&flags);
        let stderr = run(&mut attach(jvm.pid(), "50ms", dir.path())).exits(2).stderr;
        assert!(stderr.contains(message) && stderr.contains("\nhint: "), "{flags:?}: {stderr}");
        assert_undisturbed(jvm);
    }
}

#[test]
fn a_process_that_is_no_jvm_is_left_alone() {
    let out = scratch();
    let cat = Running::start(&mut Command::new("cat"));
    let stderr = Finished::of(&mut attach(cat.pid(), "1s", out.path())).exits(2).stderr;
    assert!(stderr.contains("is not a HotSpot JVM"), "{stderr}");
    cat.finish().success();

    let stderr = Finished::of(&mut attach(i32::MAX as u32, "1s", out.path())).exits(2).stderr;
    assert!(stderr.contains("there is no process"), "{stderr}");
}
