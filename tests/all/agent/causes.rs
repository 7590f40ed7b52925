//! Each probe gets its known answer, and the recommended fix cures it.

use serde_json::Value;
use ttsp::trace::Sample;

use super::probe::{Outcome, Probe, WORKER, blames_marked_line, has, has_frame};
use super::{puppet, samples, tell};
use crate::support::{Running, jdk, report_json, scratch, wait_until};

pub const FIXED: &[&str] = &["-Dfixed=true"];

fn workers_fault(stall: &Value) -> bool {
    stall["noise"] == false && stall["culprits"][0]["thread"] == WORKER
}

/// `frame` has to be on the stack, which has to be whole.
#[track_caller]
fn expect_code(probe: &Probe, source: &str, activities: &[&str], frame: &str) -> Outcome {
    probe.expect_findings(|stall| {
        let culprit = &stall["culprits"][0];
        let state = if culprit["activity"] == "vm_runtime" { "_thread_in_vm" } else { "_thread_in_Java" };
        blames_marked_line(stall, source)
            && activities.iter().any(|activity| culprit["activity"] == *activity)
            && culprit["state"] == state
            && has_frame(stall, frame)
            && has_frame(stall, "java.lang.Thread.run")
    })
}

fn advised_flags(outcome: &Outcome) -> Vec<&str> {
    let findings = outcome.report["findings"].as_array().unwrap();
    let finding = findings.iter().find(|finding| finding["threads"].to_string().contains("late-worker")).unwrap();
    let flags: Vec<_> =
        finding["advice"]["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()).collect();
    assert!(!flags.is_empty(), "{finding}");
    flags
}

#[track_caller]
fn counted_loop(line: &str, source: &str, frame: &str) -> Outcome {
    let probe = Probe::new(line);
    let outcome = expect_code(&probe, source, &["counted_loop"], frame);
    probe.expect_cure(&outcome, &advised_flags(&outcome), workers_fault);
    outcome
}

#[track_caller]
pub fn cured_by_chunks(line: &str, source: &str, activities: &[&str], frame: &str) {
    let probe = Probe::new(line);
    let outcome = expect_code(&probe, source, activities, frame);
    probe.expect_cure(&outcome, FIXED, workers_fault);
}

#[track_caller]
fn expect_no_finding(line: &str) {
    let outcome = Probe::new(line).once(&[]);
    assert!(outcome.report["summary"]["safepoints"].as_u64().unwrap() >= 6);
    assert_eq!(outcome.findings().find(|stall| stall["waited_for"] == "thread"), None);
}

#[test]
fn a_counted_loop_under_serial() {
    let outcome = counted_loop("-XX:+UseSerialGC CountedLoop 6 25000", "CountedLoop.java", "CountedLoop.checksum");
    assert_eq!(outcome.report["verdict"], "stalls");
    assert!(outcome.findings().any(|stall| stall["operation"] == "ThreadDump"), "only collections were explained");
}

#[test]
fn a_counted_loop_under_g1_stalls_only_without_its_polls() {
    counted_loop("-XX:+UseG1GC -XX:-UseCountedLoopSafepoints CountedLoop 6 25000", "CountedLoop.java", "checksum");
    let polls = if jdk().version == 8 { "-XX:+UseCountedLoopSafepoints" } else { "" };
    expect_no_finding(&format!("-XX:+UseG1GC {polls} CountedLoop 6 25000"));
    expect_no_finding(&format!("-XX:+UseG1GC {polls} HandCopy 6 64"));
}

#[test]
fn a_loop_of_short_stubs_is_the_loops_fault() {
    counted_loop("-XX:+UseSerialGC PowLoop 4 1000", "PowLoop.java", "PowLoop.powers");
    counted_loop("-XX:+UseSerialGC SmallCopies 4 500", "SmallCopies.java", "SmallCopies.copyOften");
}

#[test]
fn a_big_copy() {
    cured_by_chunks("-XX:+UseG1GC BigCopy 6 256", "BigCopy.java", &["intrinsic"], "java.lang.System.arraycopy");
}

#[test]
fn a_big_fill() {
    cured_by_chunks("-XX:+UseSerialGC -XX:+OptimizeFill BigFill 6 384", "BigFill.java", &["intrinsic"], "jbyte_fill");
}

#[test]
fn a_big_checksum() {
    cured_by_chunks("-XX:+UseG1GC BigChecksum 6 256", "BigChecksum.java", &["intrinsic"], "java.util.zip.CRC32.update");
}

#[test]
fn a_big_comparison() {
    // JDK 8 compares bytes in a Java loop.
    let activity = if jdk().version == 8 { "counted_loop" } else { "intrinsic" };
    cured_by_chunks("-XX:+UseG1GC BigEquals 6 256", "BigEquals.java", &[activity], "java.util.Arrays.equals");
}

#[test]
fn a_big_allocation() {
    let line = "-XX:+UseG1GC -DnoSpinner=true BigAllocation 12 256";
    cured_by_chunks(line, "BigAllocation.java", &["vm_runtime", "intrinsic"], "new byte[]");
}

#[test]
fn a_big_clone_in_the_vm_or_compiled_in_place() {
    let line = "-XX:+UseG1GC -DnoGc=true -DnoSpinner=true BigClone 6 96";
    for compiler in ["-XX:TieredStopAtLevel=1", "-Xbatch -XX:PerMethodTrapLimit=0 -XX:PerBytecodeTrapLimit=0"] {
        cured_by_chunks(
            &format!("{compiler} {line}"),
            "BigClone.java",
            &["vm_runtime", "intrinsic"],
            "java.lang.Object.clone",
        );
    }
}

#[test]
fn a_big_direct_buffer() {
    let probe = Probe::new("-XX:+UseG1GC -DnoSpinner=true BigBuffer 12 256");
    let on_threads =
        |outcome: &Outcome| outcome.findings().filter(|stall| stall["waited_for"] == "thread").cloned().collect();
    // JDK 25 clears it in chunks.
    if jdk().version >= 25 {
        let stalls: Vec<Value> = on_threads(&probe.once(&[]));
        return assert_eq!(stalls.iter().find(|stall| has_frame(stall, "setMemory")), None);
    }
    // Whichever thread frees the last buffer holds a safepoint up too.
    let outcome = probe.expect(on_threads, |stall| {
        has_frame(stall, "Unsafe.freeMemory")
            || (blames_marked_line(stall, "BigBuffer.java") && has_frame(stall, "ByteBuffer.allocateDirect"))
    });
    assert!(outcome.report["findings"].to_string().contains("a large direct buffer"), "{}", outcome.report["findings"]);
    probe.expect_cure(&outcome, FIXED, |stall| stall["noise"] == false && stall["waited_for"] == "thread");
}

/// macOS does not count a thread's faults.
#[cfg(target_os = "linux")]
#[test]
fn heap_that_was_never_touched() {
    let probe = Probe::new("-XX:+UseG1GC FirstTouch 4 56");
    let outcome = probe.expect_findings(|stall| {
        let culprit = &stall["culprits"][0];
        blames_marked_line(stall, "FirstTouch.java")
            && culprit["activity"] == "vm_runtime"
            && has(&culprit["slowed_by"], "minor_faults")
            && has_frame(stall, "InterpreterRuntime::newarray")
    });
    probe.expect_cure(&outcome, &advised_flags(&outcome), workers_fault);
}

#[cfg(target_os = "linux")]
#[test]
fn a_mapped_file() {
    // The system's temporary directory may be in memory.
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::write(&file, vec![1; 192 << 20]).unwrap();
    file.as_file().sync_all().unwrap();
    let line = format!("-XX:+UseSerialGC -Xbatch MappedFile 0 {}", file.path().display());
    let uncached = move |java: &mut std::process::Command| {
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
        crate::support::run(java)
    };
    let probe = Probe { run: Box::new(uncached), ..Probe::new(line) };
    let outcome = probe.expect_findings(|stall| {
        blames_marked_line(stall, "MappedFile.java") && has(&stall["culprits"][0]["slowed_by"], "major_faults")
    });
    probe.expect_cure(&outcome, FIXED, workers_fault);
}

#[cfg(target_os = "linux")]
#[test]
fn starved_threads_are_no_finding() {
    let probe = Probe::new("-XX:+UseSerialGC -DnoGc=true Starved 12");
    let on_threads =
        |outcome: &Outcome| outcome.stalls().iter().filter(|stall| stall["waited_for"] == "thread").cloned().collect();
    let outcome = probe.expect(on_threads, |stall| {
        stall["culprits"][0]["activity"] == "java" && has(&stall["culprits"][0]["slowed_by"], "cpu_starved")
    });
    probe.expect_cure(&outcome, FIXED, |_| true);
}

/// Making a cgroup takes privileges, so this is a recording: `Starved` under a quota of half a CPU.
#[test]
fn a_cpu_quota() {
    let report =
        report_json(["--threshold", "20ms", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/traces/throttled.ndjson")]);
    let stalls = report["stalls"].as_array().unwrap();
    let on_threads: Vec<_> = stalls.iter().filter(|stall| stall["waited_for"] == "thread").collect();
    assert!(on_threads.len() >= 3 && stalls.iter().all(|stall| stall["noise"] == true));
    assert!(on_threads.iter().all(|stall| has(&stall["culprits"][0]["slowed_by"], "cpu_throttled")));
    assert_eq!(report["verdict"], "cpu_shortage");
    assert!(report["advice"].to_string().contains("CPU limit"), "{}", report["advice"]);
}

#[test]
fn a_renamed_thread_has_its_whole_new_name_and_provoked_stalls_are_risk() {
    let scratch = scratch();
    let trace = scratch.path().join("out.ndjson");
    let mut jvm = Running::start(&mut puppet(&trace, ",provoke=5ms", &["-Xmx600m"]));
    tell(&mut jvm, "renamed");
    let copying = |sample: &Sample| {
        sample.waited_ns > 1_000_000 && sample.stack.iter().any(|frame| frame.name.ends_with("arraycopy"))
    };
    wait_until("samples", || (samples(&trace).into_iter().filter(copying).count() >= 10).then_some(()));
    jvm.finish().success();

    let report = report_json([&trace]);
    let stalls: Vec<_> =
        report["stalls"].as_array().unwrap().iter().filter(|stall| has_frame(stall, "arraycopy")).collect();
    assert!(stalls.iter().any(|stall| stall["provoked"] == true));
    assert!(
        stalls.iter().all(|stall| stall["culprits"][0]["thread"] == "a name much longer than fifteen characters é😀")
    );
}
