//! What the agent and its peers add to a bare JVM. Linux only; the JDK of `JAVA_HOME` has to be 21 or later.
//!
//! `cargo bench --bench cost [-- --rounds=N --only=TEXT]`. Each round runs every contender once, in turn, and each
//! figure is the mean difference from the bare JVM of the same round, with its 95% confidence interval.

mod rig;

use std::time::Instant;

use rig::support::{Finished, agent_flag, scratch};

/// The title, `Cost`'s arguments, the unit, and the factor that turns its figure into that unit.
const MEASURES: &[(&str, &str, &str, f64)] = &[
    ("empty safepoint", "safepoint 0", "us", 1e-3),
    ("empty safepoint, 50 threads", "safepoint 50", "us", 1e-3),
    ("empty safepoint, 500 threads", "safepoint 500", "us", 1e-3),
    ("empty safepoint, 5,000 threads", "safepoint 5000", "us", 1e-3),
    ("start-up and exit", "nothing 0", "ms", 1e3),
    ("resident memory, after 50 stalls", "memory 0", "MB", 1e-6),
    ("CPU while idle", "idle 1000", "% of a core", 100.0),
    ("length of a short stall", "stall 1000000", "us", 1e-3),
    ("length of a long stall", "stall 6000000", "us", 1e-3),
    ("thread start and end", "thread 0", "us", 1e-3),
    ("virtual-thread yield", "yield 0", "ns", 1.0),
    ("System.nanoTime", "clock 0", "ns", 1.0),
];
const CONTENDERS: [&str; 4] = ["bare JVM", "ttsp", "async-profiler, wall 1 ms", "JFR"];

fn measure(contender: &str, arguments: &str) -> f64 {
    let scratch = scratch();
    let output = scratch.path().join("out");
    let flag = match contender {
        "bare JVM" => None,
        "ttsp" => Some(agent_flag(&output, "")),
        "JFR" => Some(format!("-XX:StartFlightRecording=filename={}.jfr", output.display())),
        _ => Some(rig::async_profiler(",event=wall,interval=1ms", &output)),
    };
    let mut java = rig::java_with("Cost");
    java.args(flag).args(["-XX:+UseSerialGC", "-Xmx256m", "Cost"]).args(arguments.split(' '));
    let start = Instant::now();
    let finished = Finished::of(&mut java).success();
    if arguments.starts_with("nothing") {
        return start.elapsed().as_secs_f64();
    }
    finished.stdout.lines().find_map(|line| line.strip_prefix("result ")?.parse().ok()).unwrap()
}

fn main() {
    let rounds: usize = rig::option("rounds").map_or(12, |rounds| rounds.parse().unwrap());
    let only = rig::option("only").unwrap_or_default();
    println!("| Added to | {} |\n|---|---|---|---|---|", CONTENDERS.join(" | "));
    for &(title, arguments, unit, factor) in MEASURES.iter().filter(|(title, ..)| title.contains(&only)) {
        let mut figures = CONTENDERS.map(|_| Vec::new());
        for round in 0..rounds {
            for turn in 0..CONTENDERS.len() {
                let index = (round + turn) % CONTENDERS.len();
                figures[index].push(measure(CONTENDERS[index], arguments) * factor);
            }
        }
        print!("| {title} ({unit}) | {:.2} |", rig::mean_and_margin(&figures[0]).0);
        for other in &figures[1..] {
            let added: Vec<f64> = other.iter().zip(&figures[0]).map(|(with, bare)| with - bare).collect();
            let (mean, margin) = rig::mean_and_margin(&added);
            print!(" {mean:+.2} ± {margin:.2} |");
        }
        println!();
    }
}
