//! `ttsp report`.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;

use crate::analysis::window::{Moment, Window};
use crate::analysis::{DEFAULT_THRESHOLD_NS, Report, instant};
use crate::failure::hinted;
use crate::render::openmetrics::Label;
use crate::render::{self, Format, Output};
use crate::units::parse_time;
use crate::{Status, input};

#[derive(clap::Args)]
pub struct Args {
    /// Traces, logs, directories of them, or - for stdin
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// [default: text, or what the name after -o ends in: .json, .html, .collapsed, .prom]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The shortest wait that counts as a stall
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = parse_time)]
    pub threshold: u64,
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

#[derive(clap::Args)]
pub struct Range {
    /// Leave out what came before a time (09:20, 2027-01-02T09:20:06+01:00) or an uptime (30s)
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Leave out what came after a time or an uptime
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
}

impl Range {
    pub fn report<'a>(&self, inputs: &'a crate::model::Inputs, threshold_ns: u64) -> anyhow::Result<Report<'a>> {
        Ok(match (self.since.as_ref(), self.until.as_ref()) {
            (None, None) => Report::new(inputs, threshold_ns),
            (since, until) => Report::within(inputs, threshold_ns, &Window::new(since, until, inputs)?),
        })
    }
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
        Some(moment) => instant::report(&inputs, args.threshold, moment)?,
        None => args.range.report(&inputs, args.threshold)?,
    };
    let write = |output: Output| render::write(&report, args.format(), &args.labels, output);
    match &args.output {
        Some(path) => to_file(path, write)?,
        None => to_stream(io::stdout(), write)?,
    }
    if matches!(args.format(), Format::Collapsed | Format::Openmetrics) {
        // These formats have no place for word of damaged or lost input.
        inputs.notes.iter().for_each(crate::failure::note);
    }
    Ok(Status::FINE)
}

/// The default text report, for commands that record a JVM and then report on it.
pub fn write_default(paths: &[PathBuf], stream: impl RawStream) -> anyhow::Result<()> {
    let inputs = input::read(paths)?;
    let report = Report::new(&inputs, DEFAULT_THRESHOLD_NS);
    Ok(to_stream(stream, |output| render::write(&report, Format::Text, &[], output))?)
}

pub fn to_stream(stream: impl RawStream, write: impl FnOnce(Output) -> io::Result<()>) -> io::Result<()> {
    let colour = AutoStream::choice(&stream) != ColorChoice::Never;
    buffered(stream, colour, write)
}

pub fn buffered(out: impl Write, colour: bool, write: impl FnOnce(Output) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(Output { out: &mut out, colour })?;
    out.flush()
}

/// Whoever reads the file sees the old one or the new one, never part of either.
pub fn to_file(path: &Path, write: impl FnOnce(Output) -> io::Result<()>) -> anyhow::Result<()> {
    let replace = || {
        // A device or a pipe cannot be replaced, and a link should not be.
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return buffered(fs::File::create(path)?, false, write);
        }
        let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let mode = existing.map_or(0o666, |existing| existing.mode());
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ttsp-").permissions(fs::Permissions::from_mode(mode));
        let draft = builder.tempfile_in(target.parent().unwrap_or(&target))?;
        buffered(draft.as_file(), false, write)?;
        draft.persist(&target).map(drop).map_err(io::Error::from)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
