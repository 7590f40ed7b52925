//! What is known of one JVM run, whether from a log, a trace or both. `input` builds it; `analysis` reads it.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Range};

use ttsp::trace::{Header, Sample, Wait};

/// Everything that the inputs held.
#[derive(Debug, Default)]
pub struct Inputs {
    /// In order of their start, where that is known.
    pub runs: Vec<Run>,
    /// What the user should know about the inputs: damage, losses, and why two of them were not joined.
    pub notes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Run {
    /// The files that it came from, as the user named them.
    pub sources: Vec<String>,
    pub trace: Option<Header>,
    pub log: Option<LogFacts>,
    /// Wall-clock time of 0 on the run's time axis.
    pub origin_unix_ns: Option<i64>,
    /// Where the wall clock was set, or the machine slept: a time on the axis, and the origin from then on.
    pub clock_steps: Vec<(i64, i64)>,
    /// The time axis is the JVM's uptime.
    pub axis_is_uptime: bool,
    /// The first and last instants that the inputs cover, on the time axis.
    pub span: Option<Span>,
    /// In the order in which they happened.
    pub safepoints: Vec<Safepoint>,
    /// Names for [`Safepoint::operation`].
    pub operations: Vec<String>,
    /// By index into `safepoints`. Only long waits have any.
    pub evidence: BTreeMap<usize, Evidence>,
    /// Samples of a wait that had not ended when the trace did.
    pub unfinished: Vec<Sample>,
    /// JVMTI's GC pauses, for a trace that has no safepoint records.
    pub jvmti_pauses: Tally,
    pub handshakes: Tally,
    /// Present when a log and a trace were joined.
    pub validation: Option<Validation>,
}

impl Run {
    /// The wall-clock time of an instant on the time axis.
    pub fn unix_ns(&self, axis_ns: i64) -> Option<i64> {
        let steps = &self.clock_steps[..self.clock_steps.partition_point(|(from, _)| *from <= axis_ns)];
        steps.last().map(|(_, origin)| *origin).or(self.origin_unix_ns)?.checked_add(axis_ns)
    }

    /// Every index points at something.
    #[cfg(any(test, fuzzing))]
    pub fn assert_sound(&self) {
        let disagreements = self.validation.iter().flat_map(|validation| &validation.disagreements);
        let mut indexes = self.evidence.keys().copied().chain(disagreements.map(|found| found.safepoint));
        assert!(indexes.all(|index| index < self.safepoints.len()));
        let mut operations = self.safepoints.iter().filter_map(|safepoint| safepoint.operation);
        assert!(operations.all(|operation| usize::from(operation) < self.operations.len()));
    }
}

/// What a log says about its JVM.
#[derive(Clone, Debug, Default)]
pub struct LogFacts {
    pub pid: Option<u32>,
    pub jdk: Option<u32>,
    pub vm_version: Option<String>,
    /// Spelled as in [`Header::collector`].
    pub collector: Option<String>,
    pub cpus: Option<u32>,
    /// Without GC pause lines, nothing can be said of what the GC log claims.
    pub has_gc_pauses: bool,
}

/// The log's figures where the log has the safepoint, otherwise the trace's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Safepoint {
    /// On the run's time axis.
    pub begin_ns: Option<i64>,
    pub reaching_ns: Option<u64>,
    pub total_ns: u64,
    /// What the GC log claimed; without GC lines, what JVMTI timed.
    pub gc_pause_ns: Option<u64>,
    pub operation: Option<u16>,
    pub provoked: bool,
}

impl Safepoint {
    pub fn end_ns(&self) -> Option<i64> {
        Some(self.begin_ns?.saturating_add_unsigned(self.total_ns))
    }

    pub fn span(&self) -> Option<Span> {
        Some(Span { first_ns: self.begin_ns?, last_ns: self.end_ns()? })
    }

    /// The time after the last thread had stopped. Where the wait is unknown, all of it.
    pub fn work_ns(&self) -> u64 {
        self.total_ns.saturating_sub(self.reaching_ns.unwrap_or(0))
    }
}

/// From one instant to another, on one clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first_ns: i64,
    pub last_ns: i64,
}

impl Span {
    pub fn at(instant_ns: i64) -> Self {
        Self { first_ns: instant_ns, last_ns: instant_ns }
    }

    pub fn length_ns(self) -> u64 {
        self.last_ns.abs_diff(self.first_ns)
    }

    pub fn touches(self, range: &Range<i64>) -> bool {
        self.first_ns < range.end && self.last_ns >= range.start
    }

    pub fn map(self, change: impl Fn(i64) -> i64) -> Self {
        Self { first_ns: change(self.first_ns), last_ns: change(self.last_ns) }
    }

    /// The shortest span that holds all of `spans`.
    pub fn hull(spans: impl IntoIterator<Item = Self>) -> Option<Self> {
        let union = |a: Self, b: Self| Self { first_ns: a.first_ns.min(b.first_ns), last_ns: a.last_ns.max(b.last_ns) };
        spans.into_iter().reduce(union)
    }

    /// Widens `span` until it holds `more`.
    pub fn cover(span: &mut Option<Self>, more: Option<Self>) {
        *span = Self::hull(span.iter().copied().chain(more));
    }
}

/// What was seen during one long wait.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub seen: ttsp::trace::Seen,
    /// With `thread_name` corrections applied, here and in `samples`.
    pub wait: Option<Wait>,
    /// Oldest first.
    pub samples: Vec<Sample>,
    pub throttled_ns: Option<u64>,
    /// The threads that a `-XX:+SafepointTimeout` block in the log names.
    pub timed_out: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    pub sum_ns: u64,
    pub max_ns: u64,
}

impl Tally {
    pub fn of(ns: u64) -> Self {
        Self { count: 1, sum_ns: ns, max_ns: ns }
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum_ns: self.sum_ns.saturating_add(other.sum_ns),
            max_ns: self.max_ns.max(other.max_ns),
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), Add::add)
    }
}

/// The log held against the agent's own timing.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Validation {
    pub matched: u64,
    pub log_only: u64,
    pub trace_only: u64,
    pub disagreements: Vec<Disagreement>,
    /// The tolerance, and each known gap that shows in this run, a sentence each.
    pub explanations: Vec<String>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Disagreement {
    /// Index into [`Run::safepoints`].
    pub safepoint: usize,
    pub what: Figure,
    pub log_ns: Option<u64>,
    pub agent_ns: Option<u64>,
    pub message: String,
}

/// What a log and a trace can disagree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Wait,
    Pause,
    Total,
    /// One of them lacks a safepoint.
    Count,
}
