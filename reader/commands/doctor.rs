//! `ttsp doctor`: what works with the user's `java`, and why not. Its output is a whole bug report.

use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::Command;

use anyhow::{Context, Result, bail};
use ttsp::trace::{Header, feature};

use crate::analysis::jvm::Jvm;
use crate::analysis::{advice, caveats, site};
use crate::failure::printable_lines;
use crate::jvm::library;
use crate::jvm::probes::{self, COUNTED_LOOP, Probes};
use crate::jvm::recorder::{Options, Recorder};
use crate::model::Run;
use crate::{Status, input};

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

    let run = match load_agent(java()) {
        Ok(run) => run,
        Err(error) => {
            row("loading", format_args!("FAILED: {error:#}"))?;
            return Ok(Status::CHECK_FAILED);
        }
    };
    let header = run.trace.as_ref().context("the agent wrote no trace")?;
    describe(&Jvm::of(&run), header)?;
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

fn load_agent(mut java: Command) -> Result<Run> {
    let dir = tempfile::tempdir()?;
    let recorder = Recorder::new(&Options { out: Some(dir.path().into()), provoke: None })?;
    recorder.apply_to(&mut java);
    probes::output_of(&mut java)?;
    recorded(&recorder)
}

/// The one JVM that was started.
fn recorded(recorder: &Recorder) -> Result<Run> {
    let files = recorder.files()?;
    let runs = if files.is_empty() { Vec::new() } else { input::read(&files)?.runs };
    runs.into_iter().find(|run| run.trace.is_some()).context("the agent wrote no trace")
}

fn describe(jvm: &Jvm, header: &Header) -> io::Result<()> {
    let cpus = header.cpus.map_or("unknown".into(), |cpus| cpus.to_string());
    let quota = header.cpu_quota.map(|quota| format!(", with a quota of {quota}")).unwrap_or_default();
    row("cpus", cpus + &quota)?;
    row("collector", header.collector.as_deref().unwrap_or("unknown"))?;
    let flags = header
        .flags
        .iter()
        .map(|(name, flag)| format!("{name}={}{}", flag.value, if flag.by_user { " (set by you)" } else { "" }));
    row("flags", flags.collect::<Vec<_>>().chunks(3).map(|line| line.join("  ")).collect::<Vec<_>>().join("\n"))?;
    let polls = match jvm.is_on("UseCountedLoopSafepoints") {
        Some(false) => {
            let fixes = advice::loop_polls(jvm).lines().into_iter().map(|(_, fix)| format!("\nfix: {fix}"));
            format!("NO POLLS: a long int loop can freeze this JVM{}", fixes.collect::<String>())
        }
        Some(true) => "polled".into(),
        None => "unknown: this JVM has no UseCountedLoopSafepoints flag".into(),
    };
    row("counted loops", polls)?;
    for name in feature::ALL {
        row(
            name,
            header.off.get(name).map_or("on".into(), |why| format!("OFF: {why}\n{}.", caveats::consequence(name))),
        )?;
    }
    Ok(())
}

/// Provokes a stall whose culprit is known, and looks for that culprit in the trace.
fn self_test(probes: &Probes) -> Result<String> {
    const THREAD: &str = "late-worker-thread-1";
    let line = COUNTED_LOOP.lines().position(|line| line.ends_with("// LATE")).map(|index| index as u32 + 1);
    let recorder = probes.record(&["-XX:-UseCountedLoopSafepoints", "CountedLoop", "2"], None)?;
    let run = recorded(&recorder)?;
    let samples = run.evidence.values().flat_map(|evidence| &evidence.samples);
    let samples: Vec<_> = samples.filter(|sample| sample.thread.as_deref() == Some(THREAD)).collect();
    let mut frames = samples.iter().flat_map(|sample| &sample.stack);
    match (frames.find(|frame| frame.name.starts_with("CountedLoop.") && frame.line == line), samples.last()) {
        (Some(frame), _) => Ok(format!("passed: caught {THREAD} in {}", site::located(frame))),
        (None, Some(sample)) => bail!("wrong stack: {}", serde_json::to_string(sample)?),
        (None, None) => bail!("no sample of the late thread"),
    }
}
