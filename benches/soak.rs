//! Runs the agent through safepoints on a JVM that is doing its worst, and fails on any harm. Linux only.
//!
//! `cargo bench --bench soak [-- --short | --seconds=N]`, on the JDK of `JAVA_HOME`.

mod rig;

use std::collections::HashSet;

use rig::support::trace::records;
use rig::support::{agent_flag, jdk, run, scratch};
use ttsp::trace::{Record, StackEnd};

/// Growth of private memory, in KiB, that the JVM's own compilers and collector can account for in a steady run.
const JVM_GROWTH_KIB: u64 = 4096;

#[derive(Default)]
struct Count {
    safepoints: usize,
    sampled: usize,
    stacks: usize,
    broken_stacks: usize,
}

fn soak(name: &str, flags: &[&str], seconds: f64, idle_threads: u32, mode: &str, total: &mut Count) {
    let scratch = scratch();
    let trace = scratch.path().join("out.ndjson");
    let mut java = rig::java_with("Soak");
    java.current_dir(&scratch).arg(agent_flag(&trace, ",provoke=2ms,threshold=20us,max-size=20g"));
    java.args(["-Xms300m", "-Xmx300m", "-XX:+AlwaysPreTouch", "-Xss512k"]).args(flags);
    let finished = run(java.arg("Soak").args([seconds.to_string(), idle_threads.to_string(), mode.into()])).success();
    // JDK 8 earns that warning by itself.
    let warns =
        |line: &str| line.contains("WARNING") && !(jdk().version == 8 && line.ends_with("CallStaticObjectMethod"));
    assert!(!finished.stderr.contains("ttsp:") && !finished.stdout.lines().any(warns), "{finished:?}");

    let reading = |when: &str| -> Vec<u64> {
        let line = finished.stdout.lines().find_map(|line| line.strip_prefix(when)).unwrap();
        line.split_whitespace().map(|number| number.parse().unwrap()).collect()
    };
    let (halfway, end) = (reading("halfway"), reading("end"));
    // The other profilers open a descriptor for each thread or recording.
    assert!(end[1] <= halfway[1] || name.starts_with("beside"), "{name}: descriptors grew:\n{}", finished.stdout);
    assert!(mode != "steady" || end[0] <= halfway[0] + JVM_GROWTH_KIB, "{name}: memory grew: {halfway:?} {end:?}");

    let (mut safepoints, mut sampled) = (0, HashSet::new());
    for record in records(&trace) {
        match record {
            Record::Safepoint(_) => safepoints += 1,
            Record::Sample(sample) if !sample.stack.is_empty() => {
                sampled.insert(sample.safepoint);
                total.stacks += 1;
                total.broken_stacks += usize::from(sample.stack_end == StackEnd::Lost);
            }
            _ => {}
        }
    }
    assert!(!sampled.is_empty(), "{name}: nothing was sampled");
    let growth = end[0] as i64 - halfway[0] as i64;
    println!("{name:24} {safepoints:8} safepoints {:7} sampled {growth:+8} KiB in the second half", sampled.len());
    total.safepoints += safepoints;
    total.sampled += sampled.len();
}

fn main() {
    let short = std::env::args().any(|argument| argument == "--short");
    let seconds = rig::option("seconds").map_or(if short { 1.0 } else { 30.0 }, |seconds| seconds.parse().unwrap());
    let mut total = Count::default();
    for collector in jdk().collectors() {
        soak(collector.name, collector.flags, seconds, 0, "churn", &mut total);
        soak(&format!("{}, storm", collector.name), collector.flags, seconds, 0, "storm", &mut total);
    }
    soak("5,000 threads", &[], seconds, 5000, "churn", &mut total);
    let scratch = scratch();
    let profiler = rig::async_profiler(",event=cpu,interval=1ms", &scratch.path().join("profile.jfr"));
    soak("beside async-profiler", &[&profiler], seconds, 0, "churn", &mut total);
    soak("beside JFR", &["-XX:StartFlightRecording=settings=profile"], seconds, 0, "churn", &mut total);
    soak("-Xcheck:jni", &["-Xcheck:jni", "-XX:-UsePerfData"], seconds, 100, "churn", &mut total);
    soak("steady", &["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"], 2.0 * seconds, 0, "steady", &mut total);
    let Count { safepoints, sampled, stacks, broken_stacks } = total;
    println!(
        "JDK {}: {safepoints} safepoints, {sampled} sampled; {broken_stacks} of {stacks} stacks broke off",
        jdk().version
    );
}
