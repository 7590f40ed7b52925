//! `ttsp demo`: runs small programs with known stalls, and reports on them.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::report;
use crate::jvm::probes::Probes;
use crate::{Status, failure};

#[derive(clap::Args)]
pub struct Args {
    /// The probe to run [default: the three that stall]
    probe: Option<Probe>,
    /// Keep the traces and logs here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Probe {
    /// A long int loop, which SerialGC compiles without safepoint polls
    CountedLoop,
    /// The same loop under G1, which keeps the polls: no stall
    PolledLoop,
    /// One large System.arraycopy
    BigCopy,
    /// The same copy as a hand-written loop: no stall
    HandCopy,
    /// One large array allocation
    BigAllocation,
}

impl Probe {
    /// With `-Xms`, setting up the arrays starts no collection, and so is no stall of its own.
    fn java_arguments(self) -> &'static [&'static str] {
        match self {
            Self::CountedLoop => &["-XX:+UseSerialGC", "CountedLoop", "3"],
            Self::PolledLoop => &["-XX:+UseG1GC", "CountedLoop", "20"],
            Self::BigCopy => &["-XX:+UseG1GC", "-Xms2g", "BigCopy", "3", "256"],
            Self::HandCopy => &["-XX:+UseG1GC", "-Xms2g", "HandCopy", "20", "256"],
            Self::BigAllocation => &["-XX:+UseG1GC", "-Xmx2g", "BigAllocation", "3"],
        }
    }
}

pub fn run(args: Args) -> Result<Status> {
    let probes = Probes::compile()?;
    let chosen = args.probe.map_or(vec![Probe::BigAllocation, Probe::BigCopy, Probe::CountedLoop], |probe| vec![probe]);
    for probe in chosen {
        let value = probe.to_possible_value().expect("no probe is skipped");
        let about = value.get_help().expect("each probe is described");
        let arguments = probe.java_arguments();
        writeln!(io::stdout(), "=== {}: {about}\n$ ttsp run -- java {}\n", value.get_name(), arguments.join(" "))?;
        let recorder = probes.record(arguments, args.out.as_deref())?;
        report::write_default(&recorder.files()?, io::stdout())?;
        writeln!(io::stdout())?;
        if args.out.is_some() {
            failure::note(recorder.whereabouts());
        }
    }
    if args.probe.is_none() {
        writeln!(io::stdout(), "The same work without a stall: `ttsp demo polled-loop` and `ttsp demo hand-copy`.")?;
        writeln!(io::stdout(), "Your own program: `ttsp run -- java -jar app.jar`.")?;
    }
    Ok(Status::FINE)
}
