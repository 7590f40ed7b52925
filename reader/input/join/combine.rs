//! Makes one run of a log and its recordings: the log's figures, the trace's evidence, and what either lacks.

use std::collections::BTreeMap;

use super::align::Alignment;
use super::validate;
use crate::input::clock::{SECOND, moved};
use crate::input::log::piece::{Clock, Piece};
use crate::input::trace::Recording;
use crate::model::{Evidence, Figure, Run, Safepoint, Span};

/// A safepoint that only the trace has.
struct Insert {
    /// The index of the log's safepoint that it goes before.
    before: usize,
    safepoint: Safepoint,
    evidence: Option<Box<Evidence>>,
}

/// `recordings` is not empty.
pub fn run(mut log: Piece, mut recordings: Vec<(Recording, Alignment)>) -> Run {
    recordings.sort_by_key(|(_, alignment)| alignment.pairs.first().copied());
    let (validation, missing) = validate::check(&log, &recordings);
    if log.clock.is_none_or(|clock| clock == Clock::Counted) {
        adopt_clock(&mut log, &mut recordings);
    }
    let stamped = log.clock.is_some() && log.span.is_some();
    let has_gc_pauses = log.facts.has_gc_pauses;
    let mut run = Run { validation: Some(validation), ..log.into_run() };
    let mut inserts = Vec::new();
    for ((mut recording, alignment), missing) in recordings.into_iter().zip(missing) {
        let shift = alignment.shift.unwrap_or(0);
        let on_axis = |time: i64| moved(time, shift);
        run.unfinished = recording.unfinished();
        let mut evidence = |j: usize| recording.evidence.remove(&recording.timed[j].id);
        for &(i, j) in &alignment.pairs {
            let (logged, traced) = (&mut run.safepoints[i as usize], &recording.safepoints[j as usize]);
            // The trace's start is the finer one, unless the log's wall clock has been set since.
            let begin = traced.begin_ns.map(on_axis);
            if !stamped || logged.begin_ns.zip(begin).is_none_or(|(a, b)| a.abs_diff(b) < SECOND as u64) {
                logged.begin_ns = begin;
            }
            logged.reaching_ns = logged.reaching_ns.or(traced.reaching_ns);
            logged.operation = logged.operation.or(traced.operation);
            logged.provoked |= traced.provoked;
            if !has_gc_pauses {
                logged.gc_pause_ns = traced.gc_pause_ns;
            }
            if let Some(found) = evidence(j as usize) {
                let known = run.evidence.entry(i as usize).or_default();
                *known = Evidence { timed_out: std::mem::take(&mut known.timed_out), ..found };
            }
        }
        for (before, range) in missing {
            for j in range {
                let mut safepoint = recording.safepoints[j];
                safepoint.begin_ns = safepoint.begin_ns.map(on_axis);
                inserts.push(Insert { before, safepoint, evidence: evidence(j).map(Box::new) });
            }
        }
        Span::cover(&mut run.span, recording.span.map(|span| span.map(on_axis)));
        run.origin_unix_ns = run.origin_unix_ns.or(recording.origin().and_then(|origin| origin.checked_sub(shift)));
        run.jvmti_pauses += recording.jvmti_pauses;
        recording.sources.retain(|source| !run.sources.contains(source));
        run.sources.splice(..0, recording.sources);
        run.trace = Some(recording.header);
    }
    insert(&mut run, inserts);
    run
}

/// A log without stamps takes the first recording's time axis. Recordings of one JVM share its monotonic clock.
fn adopt_clock(log: &mut Piece, recordings: &mut [(Recording, Alignment)]) {
    let (first, alignment) = &recordings[0];
    let zero = first.began().saturating_sub_unsigned(first.header.clock.monotonic_ns);
    log.move_by(alignment.shift.map(i64::saturating_neg));
    log.clock = first.header.clock.uptime_ns.map(|_| Clock::Uptime);
    for (recording, alignment) in recordings {
        let began = zero.saturating_add_unsigned(recording.header.clock.monotonic_ns);
        alignment.shift = Some(began.saturating_sub(recording.began()));
    }
}

/// Adds safepoints in place, since there may be millions, and renumbers whatever points at one.
fn insert(run: &mut Run, mut inserts: Vec<Insert>) {
    inserts.sort_by_key(|insert| insert.before);
    let place = |index: usize| index + inserts.partition_point(|insert| insert.before <= index);
    for disagreement in run.validation.iter_mut().flat_map(|validation| &mut validation.disagreements) {
        let index = disagreement.safepoint;
        disagreement.safepoint = match (disagreement.what, disagreement.log_ns) {
            // It is about the first of those that go before the log's.
            (Figure::Count, None) => index + inserts.partition_point(|insert| insert.before < index),
            _ => place(index),
        };
    }
    let renumbered = std::mem::take(&mut run.evidence).into_iter().map(|(index, evidence)| (place(index), evidence));
    run.evidence = BTreeMap::from_iter(renumbered);

    let mut end = run.safepoints.len();
    run.safepoints.reserve_exact(inserts.len());
    run.safepoints.resize(end + inserts.len(), Safepoint::default());
    for (earlier, Insert { before, safepoint, evidence }) in inserts.into_iter().enumerate().rev() {
        run.safepoints.copy_within(before..end, before + earlier + 1);
        run.safepoints[before + earlier] = safepoint;
        run.evidence.extend(evidence.map(|evidence| (before + earlier, *evidence)));
        end = before;
    }
}
