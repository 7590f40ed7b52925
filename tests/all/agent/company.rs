//! The agent gives the same answer beside other agents, under unusual flags, and with its own features off.

use ttsp::trace::{Record, feature};

use super::probe::{Outcome, Probe, blames_marked_line};
use super::{header, puppet, records, safepoints, samples, tell};
use crate::support::{Running, agent, agent_flag, jdk, run, scratch};

const COPY: &str = "-XX:+UseG1GC -DnoSpinner=true BigCopy 4 256";

#[track_caller]
fn expect_same_answer(probe: Probe) -> Outcome {
    probe.expect_findings(|stall| blames_marked_line(stall, "BigCopy.java"))
}

#[track_caller]
fn with_flags(flags: &str) -> Outcome {
    let outcome = expect_same_answer(Probe::new(format!("{flags} {COPY}")));
    assert_eq!(outcome.header.off, Default::default());
    outcome
}

fn without(feature: &'static str) -> Probe {
    Probe { run: Box::new(move |java| run(java.env("TTSP_DISABLE", feature))), ..Probe::new(COPY) }
}

#[test]
fn beside_a_debugger_and_jfr() {
    with_flags(
        "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0 -XX:StartFlightRecording=settings=profile",
    );
}

#[test]
fn under_unusual_flags() {
    let headers = if jdk().version >= 25 { "-XX:+UseCompactObjectHeaders" } else { "-XX:-UseCompressedOops" };
    let with = with_flags(&format!("-Xcheck:jni -Xrs -XX:-UsePerfData {headers}")).finished;
    // JDK 8 earns warnings of its own.
    let without = run(jdk().java().args(["-Xcheck:jni", "BigCopy", "1", "1"])).success();
    assert_eq!((with.stdout, with.stderr), (without.stdout, without.stderr));
    with_flags("-Xint");
}

#[test]
fn beside_a_copy_of_itself() {
    let scratch = scratch();
    let (library, trace) = (scratch.path().join(agent().file_name().unwrap()), scratch.path().join("second.ndjson"));
    std::fs::copy(agent(), &library).unwrap();
    with_flags(&format!("-agentpath:{}={}", library.display(), trace.display()));
    assert!(samples(&trace).iter().flat_map(|sample| &sample.stack).any(|frame| frame.name == "BigCopy.copy"));
}

#[test]
fn loaded_twice_it_records_once_and_says_so() {
    let scratch = scratch();
    let (first, second) = (scratch.path().join("first.ndjson"), scratch.path().join("second.ndjson"));
    let mut jvm = Running::start(&mut puppet(&first, "", &[&agent_flag(&second, "")]));
    tell(&mut jvm, "safepoints 5");
    tell(&mut jvm, "count");
    let finished = jvm.finish().success();
    assert!(finished.stderr.contains("second.ndjson is not written") && finished.stderr.lines().count() == 1);
    assert!(finished.stdout.contains("threads 1\n"), "the application sees the agent's thread");
    assert!(safepoints(&records(&first)) >= 5 && !second.exists());
}

#[test]
fn without_the_hook_a_timer_takes_over() {
    assert!(expect_same_answer(without("hook")).header.off.contains_key(feature::HOOK));
}

#[test]
fn without_symbols() {
    if jdk().version >= 13 {
        assert!(expect_same_answer(without("symbols")).header.off.keys().eq([feature::SYMBOLS]));
    } else {
        assert!(without("symbols").once(&[]).header.off.contains_key(feature::SAFEPOINTS));
    }
}

#[test]
fn on_a_jvm_that_it_cannot_read_it_keeps_the_jvmti_events() {
    let scratch = scratch();
    let trace = scratch.path().join("out.ndjson");
    let mut jvm = Running::start(puppet(&trace, "", &[]).env("TTSP_DISABLE", "safepoints"));
    tell(&mut jvm, "gc");
    tell(&mut jvm, "endless");
    jvm.send_line("halt");
    jvm.finish().exits(7);
    let records = records(&trace);
    assert!(header(&trace).off.contains_key(feature::SAFEPOINTS) && safepoints(&records) == 0);
    assert!(records.iter().any(|record| matches!(record, Record::GcFinish { .. })));
    assert!(
        records.iter().any(|record| matches!(record, Record::ThreadStart(thread) if thread.name == "never-arrives"))
    );
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod in_a_strict_process {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    fn prepared(prepare: fn() -> bool) -> Probe {
        let start = move |java: &mut Command| {
            // SAFETY: `prepare` makes only system calls.
            run(unsafe { java.pre_exec(move || prepare().then_some(()).ok_or_else(std::io::Error::last_os_error)) })
        };
        Probe { run: Box::new(start), ..Probe::new(COPY) }
    }

    fn ignore(mut signals: std::ops::Range<i32>) -> bool {
        // SAFETY: no handler is installed.
        signals.all(|signal| unsafe { libc::signal(signal, libc::SIG_IGN) } != libc::SIG_ERR)
    }

    #[test]
    fn with_its_signal_taken_it_takes_another() {
        expect_same_answer(prepared(|| ignore(libc::SIGRTMIN()..libc::SIGRTMIN() + 12)));
    }

    #[test]
    fn with_every_signal_taken_it_still_names_the_thread() {
        let probe = prepared(|| ignore(libc::SIGRTMIN()..libc::SIGRTMAX()));
        let outcome = probe.expect_findings(|stall| stall["culprits"][0]["thread"] == crate::agent::probe::WORKER);
        assert!(outcome.header.off[feature::STACKS].contains("signal"));
    }

    #[test]
    fn where_process_vm_readv_kills() {
        expect_same_answer(prepared(|| {
            let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
            let mut filter = [
                step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
                step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_process_vm_readv as u32),
                step(libc::BPF_RET, 0, libc::SECCOMP_RET_KILL_PROCESS),
                step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
            ];
            let program = libc::sock_fprog { len: 4, filter: filter.as_mut_ptr() };
            // SAFETY: the kernel copies the program.
            unsafe {
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                    && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) == 0
            }
        }));
    }
}
