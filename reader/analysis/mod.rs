//! Draws conclusions from the inputs. Every format renders the one [`Report`] made here.
//!
//! A run may hold millions of safepoints, so nothing here copies them: a report points into its inputs.

pub mod advice;
pub mod blame;
pub mod caveats;
pub mod compare;
pub mod findings;
pub mod instant;
pub mod jvm;
pub mod site;
pub mod stall;
pub mod summary;
pub mod verdict;
mod view;
pub mod window;

use crate::model::{Disagreement, Inputs, Tally};
use advice::Advice;
use findings::Finding;
use stall::{Kind, Stall};
use summary::{Operation, Summary};
use verdict::Conclusion;
pub use view::{Unfinished, View};
use window::Window;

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
            .is_some_and(|span| span.length_ns() >= window::DAY_NS as u64)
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

impl Waits {
    fn add(&mut self, stall: &Stall) {
        let tally = if stall.safepoint.provoked { &mut self.provoked } else { &mut self.natural };
        *tally += Tally::of(stall.waited_ns());
    }

    pub fn all(&self) -> Tally {
        self.natural + self.provoked
    }
}

impl Noise {
    pub fn is_mostly_throttling(&self) -> bool {
        self.throttled_ns > self.waits.all().sum_ns / 2
    }

    fn add(&mut self, stall: &Stall) {
        self.waits.add(stall);
        match stall.cause() {
            stall::Cause::CpuThrottled => self.throttled_ns = self.throttled_ns.saturating_add(stall.waited_ns()),
            stall::Cause::VmThread => self.vm_thread_ns = self.vm_thread_ns.saturating_add(stall.waited_ns()),
            _ => {}
        }
    }
}
