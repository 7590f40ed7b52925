//! Draws conclusions from the inputs. Every format renders the one [`Report`] made here.
//!
//! A run may hold millions of safepoints, so nothing here copies them: a report points into its inputs.

pub mod advice;
pub mod blame;
mod caveats;
pub mod compare;
pub mod findings;
pub mod instant;
pub mod jvm;
pub mod site;
pub mod stall;
pub mod summary;
pub mod verdict;
pub mod window;

use crate::model::{Disagreement, Inputs, Run, Safepoint, Tally};
use advice::Advice;
use blame::Blame;
use findings::Finding;
use jvm::Jvm;
use stall::{Kind, Stall};
use summary::{Operation, Summary};
use verdict::Conclusion;
use window::Window;

pub const DEFAULT_THRESHOLD_NS: u64 = 1_000_000;

pub struct Report<'a> {
    pub threshold_ns: u64,
    pub runs: Vec<View<'a>>,
    pub conclusion: Conclusion,
    /// The answer to `--at`.
    pub instant: Option<instant::Answer>,
    pub summary: Summary,
    /// The costliest first.
    pub operations: Vec<Operation<'a>>,
    /// Every safepoint whose wait reached the threshold, run by run in the order in which they happened.
    pub stalls: Vec<Stall<'a>>,
    /// Those that matter first, then by waiting time.
    pub findings: Vec<Finding>,
    pub noise: Noise,
    /// Stalls that are neither a finding nor noise.
    pub unexplained: Waits,
    pub unfinished: Vec<Unfinished>,
    /// Risks in the JVM's configuration that no finding shows yet.
    pub warnings: Vec<Warning>,
    /// What is wrong with the inputs, what they lack, and what that hides.
    pub notes: Vec<String>,
}

/// The part of one run that a report covers.
pub struct View<'a> {
    pub run: &'a Run,
    pub jvm: Jvm<'a>,
    /// On the run's time axis. `None` takes everything, safepoints without a time included.
    bounds_ns: Option<(i64, i64)>,
}

/// Waits, with those that the agent provoked kept apart: they show risk, not time lost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    pub natural: Tally,
    pub provoked: Tally,
}

/// Waits that the machine made.
#[derive(Default)]
pub struct Noise {
    pub waits: Waits,
    /// The part of their time that passed under a container's CPU quota.
    pub throttled_ns: u64,
    /// The part in which the VM thread itself did not run.
    pub vm_thread_ns: u64,
}

/// A wait that had not ended when its trace did.
pub struct Unfinished {
    pub run: usize,
    pub waited_ns: u64,
    pub blame: Blame,
}

/// The validations of all runs together. They cover whole runs, whatever the window.
#[derive(Default)]
pub struct Checked<'a> {
    pub matched: u64,
    pub log_only: u64,
    pub trace_only: u64,
    /// Each with its run.
    pub disagreements: Vec<(usize, &'a Disagreement)>,
    pub explanations: Vec<&'a str>,
}

#[derive(serde::Serialize)]
pub struct Warning {
    pub text: String,
    pub advice: Advice,
}

impl<'a> Report<'a> {
    pub fn new(inputs: &'a Inputs, threshold_ns: u64) -> Self {
        Self::of_views(inputs, inputs.runs.iter().map(|run| View::new(run, None)).collect(), threshold_ns)
    }

    pub fn within(inputs: &'a Inputs, threshold_ns: u64, window: &Window) -> Self {
        let views = inputs.runs.iter().filter_map(|run| Some(View::new(run, Some(window.on_axis_of(run)?))));
        let mut report = Self::of_views(inputs, views.collect(), threshold_ns);
        report.notes.extend(caveats::outside_window(inputs, window));
        report
    }

    fn of_views(inputs: &'a Inputs, runs: Vec<View<'a>>, threshold_ns: u64) -> Self {
        let (summary, operations) = summary::summarise(&runs);
        let mut stalls: Vec<_> =
            runs.iter().enumerate().flat_map(|(number, view)| view.stalls(number, threshold_ns)).collect();
        let (mut noise, mut unexplained) = (Noise::default(), Waits::default());
        for stall in &stalls {
            match stall.kind() {
                Kind::Noise => noise.add(stall),
                Kind::Unexplained => unexplained.add(stall),
                Kind::Finding => {}
            }
        }
        let findings = findings::group(&mut stalls, &runs, noise.waits.all());
        let unfinished = runs.iter().enumerate().filter_map(|(number, view)| view.unfinished(number)).collect();
        let mut report = Self {
            threshold_ns,
            runs,
            conclusion: Conclusion::default(),
            instant: None,
            summary,
            operations,
            stalls,
            findings,
            noise,
            unexplained,
            unfinished,
            warnings: Vec::new(),
            notes: inputs.notes.clone(),
        };
        report.conclusion = verdict::conclude(&report);
        report.warnings = caveats::warnings(&report);
        report.notes.extend(caveats::notes(&report));
        report
    }

    /// `None` unless a log and a trace were joined.
    pub fn validation(&self) -> Option<Checked<'a>> {
        let mut checked: Option<Checked> = None;
        for (number, view) in self.runs.iter().enumerate() {
            let Some(validation) = &view.run.validation else { continue };
            let checked = checked.get_or_insert_default();
            checked.matched += validation.matched;
            checked.log_only += validation.log_only;
            checked.trace_only += validation.trace_only;
            checked.disagreements.extend(validation.disagreements.iter().map(|disagreement| (number, disagreement)));
            for explanation in &validation.explanations {
                if !checked.explanations.contains(&explanation.as_str()) {
                    checked.explanations.push(explanation);
                }
            }
        }
        checked
    }

    /// Whether a time of day is not enough to place a safepoint.
    pub fn spans_days(&self) -> bool {
        window::wall_span(self.runs.iter().map(|view| view.run))
            .is_some_and(|(first, last)| last.abs_diff(first) >= window::DAY_NS as u64)
    }

    /// The `count` longest of the stalls that `keep` accepts, longest first.
    pub fn worst(&self, count: usize, keep: impl Fn(&Stall) -> bool) -> Vec<&Stall<'a>> {
        let mut worst: Vec<&Stall> = Vec::with_capacity(count + 1);
        for stall in self.stalls.iter().filter(|stall| keep(stall)) {
            let rank = worst.partition_point(|other| other.waited_ns() >= stall.waited_ns());
            if rank < count {
                worst.insert(rank, stall);
                worst.truncate(count);
            }
        }
        worst
    }
}

impl<'a> View<'a> {
    pub fn new(run: &'a Run, bounds_ns: Option<(i64, i64)>) -> Self {
        Self { run, jvm: Jvm::of(run), bounds_ns }
    }

    /// With their indices in the run. A safepoint is covered if any part of it is.
    pub fn safepoints(&self) -> impl Iterator<Item = (usize, &'a Safepoint)> + use<'a> {
        let bounds_ns = self.bounds_ns;
        self.run.safepoints.iter().enumerate().filter(move |(_, safepoint)| {
            bounds_ns.is_none_or(|(from, to)| {
                safepoint.begin_ns.is_some_and(|at| at < to && at.saturating_add_unsigned(safepoint.total_ns) >= from)
            })
        })
    }

    /// `number` is this view's index in [`Report::runs`].
    pub fn stalls(&self, number: usize, threshold_ns: u64) -> impl Iterator<Item = Stall<'a>> + use<'a> {
        let run = self.run;
        let long = self.safepoints().filter(move |(_, safepoint)| safepoint.reaching_ns >= Some(threshold_ns));
        long.map(move |(index, safepoint)| Stall::new(number, safepoint, run.evidence.get(&index)))
    }

    pub fn is_narrowed(&self) -> bool {
        self.bounds_ns.is_some()
    }

    /// The first and last instants covered, on the run's time axis.
    pub fn span_ns(&self) -> Option<(i64, i64)> {
        let (first, last) = self.run.span_ns?;
        Some(self.bounds_ns.map_or((first, last), |(from, to)| (first.max(from), last.min(to))))
    }

    pub fn operation(&self, safepoint: &Safepoint) -> Option<&'a str> {
        self.run.operations.get(usize::from(safepoint.operation?)).map(String::as_str)
    }

    pub fn began(&self, safepoint: &Safepoint) -> Option<jiff::Timestamp> {
        let unix_ns = self.run.unix_ns(safepoint.begin_ns?)?;
        jiff::Timestamp::from_nanosecond(unix_ns.into()).ok()
    }

    /// When it began, on the best clock that the run has: `09:20:06.923`, or `12.345s` of uptime.
    pub fn clock(&self, safepoint: &Safepoint, with_date: bool) -> Option<String> {
        let pattern = if with_date { "%F %T%.3f" } else { "%T%.3f" };
        let wall = self.began(safepoint).map(|began| began.strftime(pattern).to_string());
        wall.or_else(|| self.uptime_ns(safepoint).map(|ns| format!("{:.3}s", ns as f64 / 1e9)))
    }

    pub fn uptime_ns(&self, safepoint: &Safepoint) -> Option<i64> {
        safepoint.begin_ns.filter(|_| self.run.axis_is_uptime)
    }

    /// Whether the GC pause figures are a GC log's, not JVMTI's.
    pub fn has_gc_log(&self) -> bool {
        self.run.log.as_ref().is_some_and(|log| log.has_gc_pauses)
    }

    /// Whether a safepoint that is not listed did not happen.
    pub fn sees_safepoints(&self) -> bool {
        let off = |header: &ttsp::trace::Header| header.off.contains_key(ttsp::trace::feature::SAFEPOINTS);
        !self.run.safepoints.is_empty() || self.run.trace.as_ref().is_some_and(|header| !off(header))
    }

    pub fn unfinished(&self, number: usize) -> Option<Unfinished> {
        let waited_ns = self.run.unfinished.iter().map(|sample| sample.waited_ns).max()?;
        if let (Some((_, to)), Some((_, last))) = (self.bounds_ns, self.run.span_ns)
            && to < last.saturating_sub_unsigned(waited_ns)
        {
            return None;
        }
        Some(Unfinished { run: number, waited_ns, blame: blame::blame_unfinished(&self.run.unfinished) })
    }
}

impl Waits {
    fn add(&mut self, stall: &Stall) {
        let tally = if stall.safepoint.provoked { &mut self.provoked } else { &mut self.natural };
        tally.add(stall.waited_ns());
    }

    pub fn all(&self) -> Tally {
        summary::merged(self.natural, self.provoked)
    }
}

impl Noise {
    fn add(&mut self, stall: &Stall) {
        self.waits.add(stall);
        match stall.cause() {
            stall::Cause::CpuThrottled => self.throttled_ns = self.throttled_ns.saturating_add(stall.waited_ns()),
            stall::Cause::VmThread => self.vm_thread_ns = self.vm_thread_ns.saturating_add(stall.waited_ns()),
            _ => {}
        }
    }
}
