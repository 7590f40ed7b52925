//! Causes that older JDKs do not have. `cargo test` lists these as ignored, and `.ci/test` runs those that its JDK has.

use serde_json::{Value, json};

use super::causes::{FIXED, cured_by_chunks};
use super::probe::{Outcome, Probe, WORKER, blames_marked_line};

/// Up to JDK 12, what comes before the polls are armed is no part of the wait that HotSpot reports.
///
/// Other causes come up too, and rightly: these probes keep the machine busy.
#[track_caller]
fn expect_no_thread(probe: Probe, waited_for: &str) {
    let is_it = |stall: &Value| stall["waited_for"] == waited_for;
    let not_threads =
        |outcome: &Outcome| outcome.findings().filter(|stall| stall["waited_for"] != "thread").cloned().collect();
    let outcome = probe.expect(not_threads, is_it);
    assert!(outcome.stalls().iter().filter(|stall| is_it(stall)).all(|stall| stall["culprits"] == json!([])));
    probe.expect_cure(&outcome, FIXED, is_it);
}

#[test]
#[ignore = "needs JDK 11"]
fn from_11_a_big_digest() {
    cured_by_chunks("-XX:+UseG1GC BigDigest 6 48", "BigDigest.java", &["intrinsic"], "MessageDigest.update");
}

#[test]
#[ignore = "needs JDK 13"]
fn from_13_bursts_of_thread_starts() {
    // This undoes what newer JDKs do to ease it.
    let uneased = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:-UseThreadsLockThrottleLock";
    let line = format!("{uneased} -XX:+UseSerialGC ThreadBursts 60 1000");
    expect_no_thread(Probe { threshold: "2ms", ..Probe::new(line) }, "threads_lock");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs JDK 13"]
fn from_13_a_vm_thread_without_a_cpu() {
    let lowest_priority = |java: &mut std::process::Command| {
        let mut jvm = crate::support::Running::start(java);
        jvm.wait_for_line("started");
        let mut tasks = std::fs::read_dir(format!("/proc/{}/task", jvm.pid())).unwrap().map(|task| task.unwrap());
        let task = tasks.find(|task| std::fs::read(task.path().join("comm")).is_ok_and(|name| name == b"VM Thread\n"));
        let tid = rustix::process::Pid::from_raw(task.unwrap().file_name().to_str().unwrap().parse().unwrap());
        rustix::process::setpriority_process(tid, 19).unwrap();
        jvm.finish()
    };
    let probe =
        Probe { threshold: "2ms", run: Box::new(lowest_priority), ..Probe::new("-XX:+UseSerialGC SlowVmThread 80") };
    let is_it = |stall: &Value| stall["waited_for"] == "vm_thread" && stall["noise"] == true;
    let not_threads =
        |outcome: &Outcome| outcome.stalls().iter().filter(|stall| stall["waited_for"] != "thread").cloned().collect();
    let outcome = probe.expect(not_threads, is_it);
    probe.expect_cure(&outcome, FIXED, is_it);
}

#[test]
#[ignore = "needs JDK 21"]
fn from_21_slow_gc_workers() {
    let line = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseZGC -XX:+ZGenerational SlowGcWorkers 3 8";
    expect_no_thread(Probe { options: ",provoke=5ms", threshold: "20ms", ..Probe::new(line) }, "gc_workers");
}

#[test]
#[ignore = "needs JDK 21"]
fn from_21_a_virtual_thread() {
    Probe::new("-XX:+UseG1GC VirtualCopy 6 256").expect_findings(|stall| {
        blames_marked_line(stall, "jdk21/VirtualCopy.java") && stall["culprits"][0]["activity"] == "intrinsic"
    });
}

#[test]
#[ignore = "needs JDK 22"]
fn from_22_a_critical_downcall() {
    let line = "--enable-native-access=ALL-UNNAMED -XX:+UseG1GC CriticalCall 6 512";
    cured_by_chunks(line, "jdk22/CriticalCall.java", &["critical_native"], "nep_invoker_blob");
}

#[test]
#[ignore = "needs JDK 22"]
fn from_22_a_sleep_in_a_critical_downcall_is_seen_and_not_cut_short() {
    let sleeping = Probe::new("--enable-native-access=ALL-UNNAMED -Dsleep=16000 CriticalCall 20 1");
    let outcome = sleeping.expect_findings(|stall| stall["culprits"][0]["thread"] == WORKER);
    assert_eq!(outcome.finished.stdout, "ready\n");
}

/// macOS has no signal that waits for the thread to leave the kernel.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs JDK 22"]
fn from_22_a_sleep_that_begins_as_the_thread_is_sampled_is_not_cut_short() {
    for (sleep_us, mib) in [(100, 6), (300, 24)] {
        let flags = format!("--enable-native-access=ALL-UNNAMED -DnoGc=true -DnoSpinner=true -Dsleep={sleep_us}");
        let outcome = Probe { threshold: "200us", ..Probe::new(format!("{flags} CriticalCall 500 {mib}")) }.once(&[]);
        assert_eq!(outcome.finished.stdout, "ready\n");
        assert!(outcome.stalls().iter().any(|stall| stall["culprits"][0]["thread"] == WORKER));
    }
}
