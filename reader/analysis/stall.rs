//! One long wait, and which part of a report it belongs in.

use ttsp::trace::Frame;

use super::blame::{Activity, Blame, Culprit, SlowedBy, WaitedFor, blame};
use super::site;
use crate::model::{Evidence, Safepoint};

static NO_BLAME: Blame =
    Blame { waited_for: WaitedFor::Unknown, culprits: Vec::new(), seen_ns: None, throttled: false };

/// Small, because a log alone can yield millions.
pub struct Stall<'a> {
    pub safepoint: &'a Safepoint,
    /// `None` without evidence.
    blame: Option<Box<Blame>>,
    /// Index into `Report::runs`.
    pub run: usize,
    /// Index into `Report::findings`.
    pub finding: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Something that the user can change made it.
    Finding,
    /// The machine made it.
    Noise,
    Unexplained,
}

/// A blame in one word, from a closed set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    CountedLoop,
    Intrinsic,
    VmRuntime,
    CriticalNative,
    PageFaults,
    /// The thread is known, what it was doing is not.
    LateThread,
    GcWorkers,
    ThreadsLock,
    CpuStarved,
    CpuThrottled,
    VmThread,
    Unknown,
}

impl<'a> Stall<'a> {
    pub fn new(run: usize, safepoint: &'a Safepoint, evidence: Option<&Evidence>) -> Self {
        Self { safepoint, blame: evidence.map(|_| Box::new(blame(safepoint, evidence))), run, finding: None }
    }

    pub fn blame(&self) -> &Blame {
        self.blame.as_deref().unwrap_or(&NO_BLAME)
    }

    pub fn culprit(&self) -> Option<&Culprit> {
        self.blame().culprits.first()
    }

    pub fn waited_ns(&self) -> u64 {
        self.safepoint.reaching_ns.unwrap_or(0)
    }

    /// The wait, less the time that its culprit spent without a CPU.
    pub fn held_ns(&self) -> u64 {
        let starved = self.culprit().filter(|culprit| culprit.lacked_cpu());
        starved.and_then(|culprit| culprit.own_ns).map_or(self.waited_ns(), |own_ns| own_ns.min(self.waited_ns()))
    }

    pub fn cause(&self) -> Cause {
        Cause::of(self.blame())
    }

    /// The culprit's call site, if the cause may be held against it.
    pub fn site(&self) -> Option<&Frame> {
        self.culprit().filter(|_| self.cause().has_site())?.site()
    }

    /// `thread main in App.run (App.java:7)`, if a thread is to blame.
    pub fn offender(&self) -> Option<String> {
        let culprit = self.culprit().filter(|_| self.kind() == Kind::Finding)?;
        let place = self.site().map(|frame| format!(" in {}", site::located(frame))).unwrap_or_default();
        Some(format!("thread {}{place}", culprit.thread))
    }

    pub fn kind(&self) -> Kind {
        match self.cause() {
            Cause::CpuStarved | Cause::CpuThrottled | Cause::VmThread => Kind::Noise,
            Cause::Unknown => Kind::Unexplained,
            _ => Kind::Finding,
        }
    }
}

impl Cause {
    pub fn of(blame: &Blame) -> Self {
        let culprit = blame.culprits.first();
        let slowed_by = |by| culprit.is_some_and(|culprit| culprit.slowed_by.contains(&by));
        match (blame.waited_for, culprit.map(|culprit| culprit.activity)) {
            _ if blame.is_noise() && (blame.throttled || slowed_by(SlowedBy::CpuThrottled)) => Self::CpuThrottled,
            (WaitedFor::VmThread, _) => Self::VmThread,
            _ if blame.is_noise() => Self::CpuStarved,
            (WaitedFor::GcWorkers, _) => Self::GcWorkers,
            (WaitedFor::ThreadsLock, _) => Self::ThreadsLock,
            (_, Some(Activity::CountedLoop)) => Self::CountedLoop,
            (_, Some(Activity::Intrinsic)) => Self::Intrinsic,
            (_, Some(Activity::VmRuntime)) => Self::VmRuntime,
            (_, Some(Activity::CriticalNative)) => Self::CriticalNative,
            _ if slowed_by(SlowedBy::MajorFaults) || slowed_by(SlowedBy::MinorFaults) => Self::PageFaults,
            (_, Some(Activity::Unknown)) => Self::LateThread,
            _ => Self::Unknown,
        }
    }

    /// Whether the culprit's stack may be held against the code on it.
    pub fn has_site(self) -> bool {
        matches!(self, Self::CountedLoop | Self::Intrinsic | Self::VmRuntime | Self::CriticalNative | Self::PageFaults)
    }

    /// As JSON and metrics spell it.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    pub fn in_words(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::CountedLoop => ("counted_loop", "a loop without a safepoint poll"),
            Self::Intrinsic => ("intrinsic", "one long array operation"),
            Self::VmRuntime => ("vm_runtime", "work inside the JVM"),
            Self::CriticalNative => ("critical_native", "a critical native call"),
            Self::PageFaults => ("page_faults", "page faults"),
            Self::LateThread => ("late_thread", "late for a reason not seen"),
            Self::GcWorkers => ("gc_workers", "concurrent GC workers slow to yield"),
            Self::ThreadsLock => ("threads_lock", "threads starting or ending (Threads_lock)"),
            Self::CpuStarved => ("cpu_starved", "scheduling noise: a thread had no CPU"),
            Self::CpuThrottled => ("cpu_throttled", "the container's CPU quota"),
            Self::VmThread => ("vm_thread", "scheduling noise: the VM thread did not run"),
            Self::Unknown => ("unknown", "cause not seen"),
        }
    }
}
