//! `ttsp attach`: records a JVM that is already running, and leaves it quiet again.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tempfile::TempDir;
use ttsp::trace::Record;

use super::report;
use crate::jvm::attach::{PATIENCE, Target};
use crate::jvm::library;
use crate::jvm::recorder::{self, Recorder, agent_duration};
use crate::{Status, failure};

#[derive(clap::Args)]
pub struct Args {
    /// The JVM's process id, as `jps` shows it
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pid: i32,
    /// How long to record; Ctrl-C stops sooner
    #[arg(long, default_value = "30s", value_parser = agent_duration)]
    duration: Duration,
    #[command(flatten)]
    recorder: recorder::Options,
}

pub fn run(args: Args) -> Result<Status> {
    let jvm = Target::find(args.pid)?;
    let recorder = Recorder::new(&args.recorder)?;
    let place = Place::choose(&jvm, &recorder)?;
    let trace = place.dir.join(recorder.trace_name(&args.pid.to_string()));

    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // The first asks the agent to stop. The second ends ttsp at once.
        flag::register_conditional_default(signal, interrupted.clone())?;
        flag::register(signal, interrupted.clone())?;
    }
    // The agent keeps the time, so that it stops even if ttsp is killed.
    jvm.load(&place.library, &format!("{},duration={}ns", recorder.agent_options(&trace), args.duration.as_nanos()))?;
    failure::note(format_args!("recording JVM {} for {:?}; Ctrl-C stops sooner", args.pid, args.duration));

    let is_over = || !jvm.is_alive() || has_ended(&jvm.process.reach(&trace));
    wait(args.duration, || is_over() || interrupted.load(Ordering::Relaxed));
    if interrupted.load(Ordering::Relaxed)
        && !is_over()
        && let Err(error) = jvm.load(&place.library, "stop")
    {
        failure::print(&error);
    }
    if !wait(PATIENCE, is_over) {
        failure::note("the agent has not finished the trace; this report is on what it has written");
    } else if !jvm.is_alive() {
        failure::note(format_args!("JVM {} has exited", args.pid));
    }

    place.fetch(&recorder.dir)?;
    failure::note(recorder.whereabouts());
    report::write_default(&recorder.files()?, io::stdout())?;
    Ok(Status::FINE)
}

/// The library and the trace's directory, as the JVM spells them.
struct Place {
    library: PathBuf,
    dir: PathBuf,
    /// Stands in for the recording's directory if the JVM has its own files: in a container, or with `PrivateTmp`.
    stand_in: Option<TempDir>,
}

impl Place {
    fn choose(jvm: &Target, recorder: &Recorder) -> Result<Self> {
        let process = &jvm.process;
        if process.shares(&recorder.library) && process.shares(&recorder.literal_dir) {
            return Ok(Self { library: recorder.library.clone(), dir: recorder.literal_dir.clone(), stand_in: None });
        }
        let temp = process.reach(&process.temp);
        let inside = |path: &Path| path.strip_prefix(&process.root).map(|path| Path::new("/").join(path));
        let library = library::unpack_in_temp(&temp).context("cannot give the JVM a copy of the agent")?;
        let stand_in = TempDir::with_prefix_in("ttsp-", &temp)?;
        Ok(Self { library: inside(&library)?, dir: inside(stand_in.path())?, stand_in: Some(stand_in) })
    }

    fn fetch(self, destination: &Path) -> Result<()> {
        let Some(stand_in) = self.stand_in else { return Ok(()) };
        let lost = || format!("the trace is in {}, among the JVM's own files, which went with it", self.dir.display());
        for entry in fs::read_dir(&stand_in).with_context(lost)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                fs::copy(entry.path(), destination.join(entry.file_name()))?;
            }
        }
        Ok(())
    }
}

fn wait(limit: Duration, is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() >= limit {
            return false;
        }
        thread::sleep(Duration::from_millis(20));
    }
    true
}

fn has_ended(trace: &Path) -> bool {
    let mut tail = Vec::new();
    let read = File::open(trace).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(256)))?;
        file.read_to_end(&mut tail)
    });
    read.is_ok()
        && tail.split(|&byte| byte == b'\n').any(|line| matches!(serde_json::from_slice(line), Ok(Record::End { .. })))
}
