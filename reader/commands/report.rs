//! `ttsp report`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anstream::stream::RawStream;

use super::times::{Range, Threshold};
use crate::analysis::window::Moment;
use crate::analysis::{Report, instant};
use crate::failure::{self, hinted};
use crate::output::{Output, to_file, to_stream};
use crate::render::openmetrics::Label;
use crate::render::{self, Format};
use crate::{Status, input};

#[derive(clap::Args)]
pub struct Args {
    /// Traces, logs, directories of them, or - for stdin
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// [default: text, or what the name after -o ends in: .json, .html, .collapsed, .prom]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    pub threshold: Threshold,
    /// Write to a file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Say whether the JVM was frozen at a time (09:20:06.9, UTC unless it has an offset) or an uptime (12.5s)
    #[arg(long, value_name = "TIME", conflicts_with_all = ["since", "until"])]
    at: Option<Moment>,
    #[command(flatten)]
    range: Range,
    /// Keep reading as the inputs grow and rotate: print each stall, or keep the metrics in -o FILE current
    #[arg(long, conflicts_with_all = ["at", "since", "until"])]
    follow: bool,
    /// Put a label on every metric, to tell apart JVMs that share an exporter
    #[arg(long = "label", value_name = "NAME=VALUE")]
    pub labels: Vec<Label>,
}

impl Args {
    pub fn format(&self) -> Format {
        self.format.unwrap_or(match self.output.as_ref().and_then(|path| path.extension()?.to_str()) {
            Some("json") => Format::Json,
            Some("html") => Format::Html,
            Some("collapsed") => Format::Collapsed,
            Some("prom") => Format::Openmetrics,
            _ => Format::Text,
        })
    }

    /// `-o gc.log trace.ndjson gc.log` is an easy slip, and the log cannot be had again.
    pub fn refuse_to_overwrite(&self, inputs: impl Iterator<Item = impl AsRef<Path>>) -> anyhow::Result<()> {
        let identity =
            |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
        let Some(output) = self.output.as_deref().and_then(identity) else { return Ok(()) };
        match inputs.into_iter().find(|input| identity(input.as_ref()) == Some(output)) {
            Some(input) => {
                Err(hinted(format!("{} is one of the inputs", input.as_ref().display()), "give -o another name"))
            }
            None => Ok(()),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    if !args.labels.is_empty() && args.format() != Format::Openmetrics {
        return Err(hinted("only metrics have labels", "add --format openmetrics"));
    }
    args.refuse_to_overwrite(args.inputs.iter())?;
    if args.follow {
        return super::follow::run(&args).map(|()| Status::FINE);
    }
    let inputs = input::read(&args.inputs)?;
    args.refuse_to_overwrite(inputs.runs.iter().flat_map(|run| &run.sources))?;
    let report = match &args.at {
        Some(moment) => instant::report(&inputs, args.threshold.ns, moment)?,
        None => args.range.report(&inputs, args.threshold.ns)?,
    };
    let write = |output: Output| render::write(&report, args.format(), &args.labels, output);
    match &args.output {
        Some(path) => to_file(path, write)?,
        None => to_stream(io::stdout(), write)?,
    }
    if matches!(args.format(), Format::Collapsed | Format::Openmetrics) {
        // These formats have no place for word of damaged or lost input.
        inputs.notes.iter().for_each(failure::note);
    }
    Ok(Status::FINE)
}

/// The default text report, for commands that record a JVM and then report on it.
pub fn write_default(paths: &[PathBuf], stream: impl RawStream) -> anyhow::Result<()> {
    let inputs = input::read(paths)?;
    let report = Report::new(&inputs, Threshold::default().ns);
    Ok(to_stream(stream, |output| render::write(&report, Format::Text, &[], output))?)
}
