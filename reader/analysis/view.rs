//! The part of one run that a report covers.

use std::ops::Range;

use ttsp::trace::{Header, feature};

use super::blame::{Blame, blame_unfinished};
use super::jvm::Jvm;
use super::stall::Stall;
use crate::model::{Run, Safepoint, Span};

pub struct View<'a> {
    pub run: &'a Run,
    pub jvm: Jvm<'a>,
    /// On the run's time axis. `None` takes everything, safepoints without a time included.
    bounds_ns: Option<Range<i64>>,
}

/// A wait that had not ended when its trace did.
pub struct Unfinished {
    pub run: usize,
    pub waited_ns: u64,
    pub blame: Blame,
}

impl<'a> View<'a> {
    pub fn new(run: &'a Run, bounds_ns: Option<Range<i64>>) -> Self {
        Self { run, jvm: Jvm::of(run), bounds_ns }
    }

    /// With their indices in the run. A safepoint is covered if any part of it is.
    pub fn safepoints(&self) -> impl Iterator<Item = (usize, &'a Safepoint)> + use<'a> {
        let bounds_ns = self.bounds_ns.clone();
        self.run.safepoints.iter().enumerate().filter(move |(_, safepoint)| {
            bounds_ns.as_ref().is_none_or(|bounds| safepoint.span().is_some_and(|span| span.touches(bounds)))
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
    pub fn span(&self) -> Option<Span> {
        let span = self.run.span?;
        let Some(bounds) = &self.bounds_ns else { return Some(span) };
        Some(Span { first_ns: span.first_ns.max(bounds.start), last_ns: span.last_ns.min(bounds.end) })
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
        let off = |header: &Header| header.off.contains_key(feature::SAFEPOINTS);
        !self.run.safepoints.is_empty() || self.run.trace.as_ref().is_some_and(|header| !off(header))
    }

    pub fn unfinished(&self, number: usize) -> Option<Unfinished> {
        let waited_ns = self.run.unfinished.iter().map(|sample| sample.waited_ns).max()?;
        if let (Some(bounds), Some(span)) = (&self.bounds_ns, self.run.span)
            && bounds.end < span.last_ns.saturating_sub_unsigned(waited_ns)
        {
            return None;
        }
        Some(Unfinished { run: number, waited_ns, blame: blame_unfinished(&self.run.unfinished) })
    }
}
