//! The agent's life: it is set up once, and then records from start-up, or once for each attach.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use once_cell::sync::{Lazy, OnceCell};

use crate::companion::{Companion, Plan};
use crate::events::Events;
use crate::hotspot::HotSpot;
use crate::hotspot::flags::Flags;
use crate::hotspot::stubs::Stubs;
use crate::jvmti::{self, Java, Jvmti};
use crate::options::Options;
use crate::os::memory::Memory;
use crate::output::Output;
use crate::output::files::TraceFile;
use crate::trace::{ClockPair, Record, ThreadEvent, feature};
use crate::watch::{Watch, sampler};
use crate::{header, os, self_check, warn};

/// How long a JVM's exit waits for a disk.
const PATIENCE: Duration = Duration::from_secs(1);

static AGENT: OnceCell<Agent> = OnceCell::new();
static EVENTS: Lazy<Events> = Lazy::new(Events::default);
static STUBS: Lazy<Stubs> = Lazy::new(Stubs::default);
static HOTSPOT: Lazy<Result<HotSpot, String>> = Lazy::new(|| HotSpot::find(jvmti::function_in_jvm()));

/// Why a recording did not start.
pub enum Refusal {
    BadOption(String),
    Unwritable(String),
    Busy(String),
    Failed(String),
}

pub struct Agent {
    pub events: &'static Events,
    pub stubs: &'static Stubs,
    jvmti: Jvmti,
    vm: Option<&'static HotSpot>,
    flags: Flags,
    watch: Result<Watch, String>,
    /// Methods compiled up to this id do not describe every instruction.
    described_after: u64,
    /// The features that failed their checks, once the JVM is up.
    off: OnceCell<BTreeMap<String, String>>,
    output: Output,
    recording: Mutex<Option<Recording>>,
    companion: Companion,
    pid: u32,
}

struct Recording {
    options: Options,
    clock: ClockPair,
    attached: bool,
    /// Until the JVM is up and the writer takes it.
    file: Option<TraceFile>,
    /// Why the hook could not be set.
    no_hook: Option<String>,
    began: Instant,
}

pub fn load(options: &[u8]) -> Result<(), Refusal> {
    let options = Options::parse(options, std::process::id()).map_err(Refusal::BadOption)?;
    Agent::set_up(false)?.begin(options, false)
}

pub fn attach(options: &[u8]) -> Result<(), Refusal> {
    if options == b"stop" {
        Agent::get()
            .filter(|agent| agent.recording().as_ref().is_some_and(|recording| recording.attached))
            .inspect(|agent| agent.end());
        return Ok(());
    }
    let options = Options::parse(options, std::process::id()).map_err(Refusal::BadOption)?;
    let agent = Agent::set_up(true)?;
    agent.begin(options, true)?;
    agent.jvm_is_up();
    Ok(())
}

fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<(), Refusal> {
    let contained = || {
        warn::contain(body);
        warn::report_panic();
    };
    let spawned = std::thread::Builder::new().name(name.into()).spawn(contained);
    spawned
        .map(drop)
        .map_err(|error| Refusal::Failed(format!("cannot start a thread, so nothing is recorded: {error}")))
}

/// The JVM can reach safepoints after it has announced its death, so the trace ends only with the process.
extern "C" fn at_exit() {
    warn::contain(|| {
        let agent = Agent::get().filter(|agent| agent.pid == std::process::id())?;
        if !agent.output.finish(agent.events, PATIENCE) {
            warn::once("the trace's disk hangs, so its last records are lost");
        }
        warn::report_panic();
        Some(())
    });
}

impl Agent {
    pub fn get() -> Option<&'static Self> {
        AGENT.get()
    }

    pub fn watch(&self) -> Option<&Watch> {
        self.watch.as_ref().ok()
    }

    fn recording(&self) -> MutexGuard<'_, Option<Recording>> {
        self.recording.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_up(attached: bool) -> Result<&'static Self, Refusal> {
        if let Some(agent) = Self::get() {
            return Ok(agent);
        }
        os::Pinned::own().ok_or_else(|| Refusal::Failed("cannot pin the agent's library".into()))?;

        let vm = HOTSPOT.as_ref();
        let flags = vm.ok().and_then(|vm| Flags::load(&vm.structs)).unwrap_or_default();
        let described_from_start = flags.is_on("DebugNonSafepoints") || !attached;
        let described_after = match flags.describe_all_instructions() {
            true if described_from_start => Some(0),
            true => vm.ok().and_then(|vm| vm.memory.u32(vm.symbols.last_compile_id?)).map(u64::from),
            false => None,
        };
        let agent = Self {
            events: &EVENTS,
            stubs: &STUBS,
            jvmti: Jvmti::new().map_err(Refusal::Failed)?,
            watch: vm.map_err(String::clone).and_then(|vm| Watch::new(vm, &EVENTS, &STUBS)),
            vm: vm.ok(),
            flags,
            described_after: described_after.unwrap_or(u64::MAX),
            off: OnceCell::new(),
            output: Output::default(),
            recording: Mutex::default(),
            companion: Companion::default(),
            pid: std::process::id(),
        };
        let agent = AGENT.get_or_init(|| agent);
        if attached {
            agent.jvmti.replay_stubs().map_err(Refusal::Failed)?;
        }
        spawn("ttsp writer", || agent.output.run(agent.events, agent.vm))?;
        agent.watch().map_or(Ok(()), |watch| spawn("ttsp sampler", || sampler::run(watch)))?;
        os::at_exit(at_exit);
        Ok(agent)
    }

    fn begin(&'static self, options: Options, attached: bool) -> Result<(), Refusal> {
        let mut recording = self.recording();
        if recording.is_some() || self.output.is_busy() {
            return Err(Refusal::Busy(format!(
                "the agent is recording already, so {} is not written",
                options.file.display()
            )));
        }
        let file = TraceFile::open(&options.file, options.max_size).map_err(Refusal::Unwritable)?;
        // Callbacks that were under way when the last recording ended.
        self.events.drain().for_each(drop);
        let clock = header::clock_pair(self.vm);
        self.jvmti.record_events(true).map_err(Refusal::Failed)?;
        let no_hook = self.watch().and_then(|watch| watch.start(options.threshold.as_nanos() as u64).err());
        *recording = Some(Recording { options, clock, attached, file: Some(file), no_hook, began: Instant::now() });
        Ok(())
    }

    /// Does the part of starting that needs a running JVM, on one of its threads.
    pub fn jvm_is_up(&'static self) {
        let Some(java) = Java::current(self.jvmti) else { return };
        let threads = self.watch().and_then(|_| java.threads(Some).ok()).unwrap_or_default();
        for (thread, name) in &threads {
            let event = |tid| Record::ThreadStart(ThreadEvent { at_ns: os::now_ns(), tid, name: name.clone() });
            self.tid_of(*thread).inspect(|&tid| self.events.record(event(tid)));
        }
        let off = self.off.get_or_init(|| {
            if let Err(why) =
                java.spawn("ttsp", |java| Self::get().into_iter().for_each(|agent| agent.companion.run(agent, java)))
            {
                warn::once(format_args!("cannot start a thread, so provoke= and duration= do nothing: {why}"));
            }
            match (self.vm, &self.watch) {
                (Some(vm), Ok(watch)) => self_check::run(vm, watch, &self.flags, &java, &threads, self.described_after),
                (_, watch) => {
                    watch.as_ref().err().map(|why| (feature::SAFEPOINTS.into(), why.clone())).into_iter().collect()
                }
            }
        });

        let mut recording = self.recording();
        let Some(Recording { options, clock, attached, file, no_hook, .. }) = &mut *recording else { return };
        let mut off = off.clone();
        off.extend(no_hook.take().map(|why| (feature::HOOK.into(), why)));
        if let Some(file) = file.take() {
            self.output.begin(
                self.events,
                file,
                header::describe(self.jvmti, &self.flags, options, *clock, *attached, off),
            );
        }
        self.companion.bell.ring();
    }

    pub fn jvm_is_ending(&self) {
        self.events.writer.ring();
        self.companion.dismiss();
    }

    /// Leaves the JVM as it was, but for three parked threads and `DebugNonSafepoints`.
    pub fn end(&self) {
        let mut recording = self.recording();
        if recording.take().is_some() {
            // This waits for a safepoint that is under way, and fails only once the JVM is shutting down.
            let _ = self.jvmti.record_events(false);
            self.watch().inspect(|watch| watch.stop());
            drop(recording);
            self.output.finish(self.events, PATIENCE);
        }
    }

    fn tid_of(&self, thread: u64) -> Option<u64> {
        self.watch()?.threads.tid(self.vm?.memory, thread)
    }

    /// When the recording wants safepoints provoked, and when it is to end.
    pub fn plan(&self) -> Plan {
        let plan = |Recording { options, began, .. }: &Recording| Plan {
            provoke: options.provoke,
            deadline: options.duration.map(|duration| *began + duration),
        };
        self.recording().as_ref().map(plan).unwrap_or_default()
    }
}
