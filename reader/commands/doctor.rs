//! `ttsp doctor`: what works with the user's `java`, and why not. Its output is a whole bug report.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use ttsp::trace::{Header, Record, feature};

use crate::Status;
use crate::failure::printable_lines;
use crate::jvm::library;
use crate::jvm::probes::{self, COUNTED_LOOP, Probes};
use crate::jvm::recording::{Options, Recording};

/// Each feature, and what the user loses without it.
const FEATURES: [(&str, &str); 6] = [
    (feature::SAFEPOINTS, "only collections and threads are recorded"),
    (feature::HOOK, "a timer stands in, and misses short safepoints"),
    (feature::SYMBOLS, "no names for frames inside the JVM, and operations are named only by a log"),
    (feature::STACKS, "late threads are named without stacks"),
    (feature::EXACT_LINES, "compiled code is known by method, not by line"),
    (feature::VIRTUAL_NAMES, "a virtual thread is known by its carrier"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Your application's JVM options, such as its collector
    #[arg(last = true, value_name = "JVM_OPTION")]
    options: Vec<String>,
}

pub fn run(args: Args) -> Result<Status> {
    let system = rustix::system::uname();
    let [name, release, machine] = [system.sysname(), system.release(), system.machine()].map(|s| s.to_string_lossy());
    row("ttsp", format_args!("{} for {} {}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH))?;
    row("system", format_args!("{name} {release} {machine}"))?;
    row("agent", library::unpack()?.display())?;
    let java = || {
        let mut java = Command::new(probes::tool("java"));
        java.args(&args.options).arg("-version");
        java
    };
    row("java", format_args!("{} {}", probes::tool("java").display(), args.options.join(" ")))?;
    row("", probes::output_of(&mut java())?)?;

    let header = match load_agent(java()) {
        Ok(header) => header,
        Err(error) => {
            row("loading", format_args!("FAILED: {error:#}"))?;
            return Ok(Status::CHECK_FAILED);
        }
    };
    describe(&header)?;
    let mut works = !header.off.contains_key(feature::SAFEPOINTS);
    match Probes::compile() {
        Err(error) => row("self-test", format_args!("not run: {error:#}"))?,
        Ok(probes) => {
            let outcome = self_test(&probes);
            works &= outcome.is_ok();
            row("self-test", outcome.unwrap_or_else(|error| format!("FAILED: {error:#}")))?;
        }
    }
    Ok(if works { Status::FINE } else { Status::CHECK_FAILED })
}

fn row(label: &str, text: impl Display) -> io::Result<()> {
    let text = printable_lines(&text.to_string()).replace('\n', &format!("\n{:15}", ""));
    writeln!(io::stdout(), "{label:15}{}", text.trim_end())
}

fn load_agent(mut java: Command) -> Result<Box<Header>> {
    let dir = tempfile::tempdir()?;
    let recording = Recording::new(&Options { out: Some(dir.path().into()), provoke: None })?;
    recording.apply_to(&mut java);
    probes::output_of(&mut java)?;
    match records(&recording)?.into_iter().next() {
        Some(Record::Header(header)) => Ok(header),
        _ => bail!("the agent wrote no trace"),
    }
}

fn records(recording: &Recording) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for trace in recording.files()?.iter().filter(|file| file.extension().is_some_and(|kind| kind == "ndjson")) {
        for line in fs::read_to_string(trace)?.lines() {
            records.push(serde_json::from_str(line).context("the trace is damaged")?);
        }
    }
    Ok(records)
}

fn describe(header: &Header) -> io::Result<()> {
    let cpus = header.cpus.map_or("unknown".into(), |cpus| cpus.to_string());
    let quota = header.cpu_quota.map(|quota| format!(", with a quota of {quota}")).unwrap_or_default();
    row("cpus", cpus + &quota)?;
    row("collector", header.collector.as_deref().unwrap_or("unknown"))?;
    let flags = header
        .flags
        .iter()
        .map(|(name, flag)| format!("{name}={}{}", flag.value, if flag.by_user { " (set by you)" } else { "" }));
    row("flags", flags.collect::<Vec<_>>().chunks(3).map(|line| line.join("  ")).collect::<Vec<_>>().join("\n"))?;
    let polls = match header.flags.get("UseCountedLoopSafepoints").map(|flag| flag.value) {
        Some(0) if header.flags.contains_key("LoopStripMiningIter") => {
            "NO POLLS: a long int loop can freeze this JVM\n\
             fix: -XX:+UseCountedLoopSafepoints -XX:LoopStripMiningIter=1000"
        }
        Some(0) => {
            "NO POLLS: a long int loop can freeze this JVM\nfix: -XX:+UseCountedLoopSafepoints, which slows such loops"
        }
        Some(_) => "polled",
        None => "unknown: this JVM has no UseCountedLoopSafepoints flag",
    };
    row("counted loops", polls)?;
    for (name, loss) in FEATURES {
        row(name, header.off.get(name).map_or("on".into(), |why| format!("OFF: {why}\nso {loss}")))?;
    }
    Ok(())
}

/// Provokes a stall whose culprit is known, and looks for that culprit in the trace.
fn self_test(probes: &Probes) -> Result<String> {
    const THREAD: &str = "late-worker-thread-1";
    let line = COUNTED_LOOP.lines().position(|line| line.ends_with("// LATE")).map(|index| index as u32 + 1);
    let recording = probes.record(&["-XX:-UseCountedLoopSafepoints", "CountedLoop", "2"], None)?;
    let mut seen = "no sample of the late thread".to_owned();
    for record in records(&recording)? {
        let Record::Sample(sample) = record else { continue };
        if sample.thread.as_deref() == Some(THREAD) {
            match sample.stack.iter().find(|frame| frame.name.starts_with("CountedLoop.") && frame.line == line) {
                Some(frame) => {
                    return Ok(format!("passed: caught {THREAD} in {}, line {}", frame.name, line.unwrap_or(0)));
                }
                None => seen = format!("wrong stack: {}", serde_json::to_string(&sample)?),
            }
        }
    }
    bail!(seen)
}
