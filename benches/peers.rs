//! Scores ttsp and its peers on the same probes: for how many waits each names the late thread, and a bystander.
//!
//! `cargo bench --bench peers [-- --rounds=N]`, on JDK 25 or later. Only the probe's worker runs Java code and the
//! bystander is in native code, so the worker is the answer to every wait. The waits are those of the JVM's own log.

mod rig;

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rig::support::{agent_flag, jdk, report_json, run, scratch};
use rustix::time::{ClockId, clock_gettime};

/// Sized for waits on both sides of a millisecond.
const PROBES: [&str; 6] = [
    "-XX:+UseSerialGC CountedLoop 500",
    "-XX:+UseSerialGC CountedLoop 8000",
    "-XX:+UseG1GC BigCopy 8",
    "-XX:+UseG1GC BigCopy 128",
    "-XX:+UseG1GC BigChecksum 8",
    "-XX:+UseParallelGC BigAllocation 64",
];
const TOOLS: [&str; 6] = [
    "ttsp",
    "async-profiler, defaults",
    "async-profiler, cpu 1 ms",
    "async-profiler, wall 1 ms",
    "JFR SafepointLatency",
    "SafepointTimeout, 0.2 ms",
];
/// A peer's clock is matched to the log's through the wall clock. Safepoints are at least 3 ms apart.
const SLACK_NS: i64 = 1_000_000;

/// A safepoint of the log: when its wait began, since 1970, and how long it was.
struct Wait {
    begin_ns: i64,
    length_ns: i64,
}

#[derive(Clone, Copy, Default)]
struct Score {
    waits: u32,
    named: u32,
    bystander: u32,
}

fn waits(log: &Path) -> Vec<Wait> {
    let (unix, monotonic) = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap(), clock_gettime(ClockId::Monotonic));
    let offset_ns = unix.as_nanos() as i64 - monotonic.tv_sec * 1_000_000_000 - monotonic.tv_nsec;
    let wait = |line: &str| {
        let after = |label: &str| line.split_once(label)?.1.split([' ', 'n']).next()?.parse::<i64>().ok();
        // The probe's own requests, which come only once the worker and the bystander are at work.
        line.contains("\"ThreadDump\"").then_some(())?;
        Some(Wait { begin_ns: after("[")? + offset_ns - after("Total: ")?, length_ns: after("Reaching safepoint: ")? })
    };
    std::fs::read_to_string(log).unwrap().lines().filter_map(wait).collect()
}

/// For each wait, the threads that ttsp's reader finds in `input`.
fn reported(input: &Path, waits: &[Wait]) -> Vec<Vec<String>> {
    let report = report_json(["--threshold", "1ns", input.to_str().unwrap()]);
    let stalls: Vec<_> =
        report["stalls"].as_array().unwrap().iter().filter(|stall| stall["operation"] == "ThreadDump").collect();
    assert_eq!(stalls.len(), waits.len());
    let names = |stall: &serde_json::Value| {
        stall["culprits"].as_array().unwrap().iter().map(|c| c["thread"].to_string()).collect()
    };
    stalls.into_iter().map(names).collect()
}

/// For each wait, the threads of the events of `types` that touch it.
fn recorded(recording: &Path, types: &str, waits: &[Wait]) -> Vec<Vec<String>> {
    let printed = run(rig::java_with("Events").arg("Events").arg(recording).arg(types)).success().stdout;
    let during = |wait: &Wait| {
        let thread = |line: &str| {
            let mut words = line.splitn(3, ' ');
            let [start_ns, end_ns] = [(); 2].map(|()| words.next().unwrap().parse::<i64>().unwrap());
            (start_ns < wait.begin_ns + wait.length_ns + SLACK_NS && end_ns > wait.begin_ns - SLACK_NS)
                .then(|| words.collect())
        };
        printed.lines().filter_map(thread).collect()
    };
    waits.iter().map(during).collect()
}

fn score(tool: &str, probe: &str, rounds: &str, scores: &mut [Score; 2]) {
    let scratch = scratch();
    let (log, output) = (scratch.path().join("safepoint.log"), scratch.path().join("out.jfr"));
    let flags = match tool {
        "ttsp" => vec![agent_flag(&output, "")],
        "async-profiler, defaults" => vec![rig::async_profiler("", &output)],
        "async-profiler, cpu 1 ms" => vec![rig::async_profiler(",event=cpu,interval=1ms", &output)],
        "async-profiler, wall 1 ms" => vec![rig::async_profiler(",event=wall,interval=1ms,nobatch", &output)],
        "JFR SafepointLatency" => {
            let settings =
                "jdk.SafepointLatency#enabled=true,jdk.SafepointLatency#throttle=off,jdk.ExecutionSample#period=1ms";
            vec![format!("-XX:StartFlightRecording=filename={},{settings}", output.display())]
        }
        _ => vec!["-XX:+SafepointTimeout".into(), "-XX:SafepointTimeoutDelay=0.2".into()],
    };
    let [collector, class, size] = probe.split(' ').collect::<Vec<_>>()[..] else { panic!("{probe}") };
    let mut java = jdk().java();
    java.args(flags).arg(format!("-Xlog:safepoint:file={}:timenanos,level,tags", log.display()));
    run(java.args(["-Xms1g", "-Xmx1g", "-DnoGc=true", "-DnoSpinner=true", collector, class, rounds, size])).success();

    let waits = waits(&log);
    let threads = match tool {
        "ttsp" => reported(&output, &waits),
        "JFR SafepointLatency" => recorded(&output, "jdk.SafepointLatency", &waits),
        _ if tool.starts_with("async") => recorded(&output, "jdk.ExecutionSample|profiler.WallClockSample", &waits),
        _ => reported(&log, &waits),
    };
    for (wait, threads) in waits.iter().zip(threads).filter(|(wait, _)| wait.length_ns >= 200_000) {
        let score = &mut scores[usize::from(wait.length_ns < 1_000_000)];
        score.waits += 1;
        score.named += u32::from(threads.iter().any(|thread| thread.contains("late-worker")));
        score.bystander += u32::from(threads.iter().any(|thread| thread.contains("innocent")));
    }
}

fn main() {
    let rounds = rig::option("rounds").unwrap_or("150".into());
    let only = rig::option("only").unwrap_or_default();
    println!(
        "| Tool | Late thread, waits of 1 ms and over | Late thread, 0.2-1 ms | Bystander, all waits |\n|---|---|---|---|"
    );
    for tool in TOOLS.into_iter().filter(|tool| tool.contains(&only)) {
        let mut scores = [Score::default(); 2];
        PROBES.iter().for_each(|probe| score(tool, probe, &rounds, &mut scores));
        let [long, short] = scores;
        let share =
            |part: u32, whole: u32| format!("{:.1}% ({part} of {whole})", 100.0 * f64::from(part) / f64::from(whole));
        let bystander = share(long.bystander + short.bystander, long.waits + short.waits);
        println!("| {tool} | {} | {} | {bystander} |", share(long.named, long.waits), share(short.named, short.waits));
    }
}
