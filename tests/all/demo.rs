//! `ttsp demo` and `ttsp doctor`.

use crate::support::{Finished, late_line, run, ttsp};

#[test]
fn demo_names_the_thread_state_method_and_line() {
    let report = run(ttsp().args(["demo", "counted-loop"])).success().stdout;
    let line = format!("CountedLoop.java:{}", late_line("CountedLoop.java"));
    for expected in ["late-worker-thread-", "_thread_in_Java", &line] {
        assert!(report.contains(expected), "no {expected} in:\n{report}");
    }
}

#[test]
fn without_a_jdk_both_say_how_to_get_one() {
    for command in ["demo", "doctor"] {
        let stderr =
            Finished::of(ttsp().arg(command).env_remove("JAVA_HOME").env("PATH", "/no-such-dir")).exits(2).stderr;
        assert!(stderr.starts_with("ttsp: no JDK found") && stderr.contains("\nhint: install a JDK"), "{stderr}");
    }
}

#[test]
fn doctor_shows_what_is_off_and_a_collector_without_polls() {
    let output = run(ttsp().args(["doctor", "--", "-XX:+UseSerialGC"]).env("TTSP_DISABLE", "hook")).success().stdout;
    for (label, text) in [
        ("collector", "Serial"),
        ("counted loops", "NO POLLS"),
        ("hook", "OFF"),
        ("stacks", "on"),
        ("self-test", "passed"),
    ] {
        let value = output.lines().find_map(|line| line.strip_prefix(label));
        assert!(value.is_some_and(|value| value.trim_start().starts_with(text)), "{label} is not {text} in:\n{output}");
    }
}
