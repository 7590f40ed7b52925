//! Decides which recording goes with which log, and makes one run of them.

use std::collections::BTreeMap;

use super::SECOND;
use super::align::{Alignment, align};
use super::log::merge;
use super::log::piece::{Clock, Piece};
use super::runs::{from_log, from_recording};
use super::trace::Recording;
use super::validate::Validator;
use crate::model::{Evidence, Run};
use crate::units::counted;

/// A mix-up of many files needs no more than a few examples.
const MOST_REASONS: usize = 5;

pub fn runs(logs: Vec<Piece>, recordings: Vec<Recording>, notes: &mut Vec<String>) -> Vec<Run> {
    let mut logs: Vec<_> = logs.into_iter().map(|log| Some((log, Vec::new()))).collect();
    let mut alone = Vec::new();
    for recording in recordings {
        let fit =
            |(index, log): (usize, &Option<(Piece, Vec<_>)>)| Some((index, align(&log.as_ref()?.0, &recording).ok()?));
        let mut fits: Vec<_> = logs.iter().enumerate().filter_map(fit).collect();
        let best = (0..fits.len()).max_by(|&a, &b| {
            (fits[a].1.score, fits[a].1.pairs.len())
                .partial_cmp(&(fits[b].1.score, fits[b].1.pairs.len()))
                .unwrap_or(a.cmp(&b))
        });
        let Some(best) = best else {
            alone.push(recording);
            continue;
        };
        // Members of a rotated set without stamps: only the trace shows that they belong together.
        let range =
            |alignment: &Alignment| alignment.pairs.first().zip(alignment.pairs.last()).map(|(a, b)| (a.1, b.1));
        let unjoined = |index: usize| logs[index].as_ref().is_some_and(|(_, joined)| joined.is_empty());
        let mut ranges: Vec<_> =
            fits.iter().map(|(index, alignment)| range(alignment).filter(|_| unjoined(*index))).collect();
        ranges.sort();
        let (index, alignment) =
            if fits.len() > 1 && ranges.is_sorted_by(|a, b| a.zip(*b).is_some_and(|(a, b)| a.1 < b.0)) {
                fits.sort_by_key(|(_, alignment)| range(alignment));
                let (first, alignment) = fits.remove(0);
                for (index, later) in fits {
                    if let (Some((piece, _)), Some((log, _))) = (logs[index].take(), &mut logs[first]) {
                        merge::append(log, piece, alignment.shift.zip(later.shift).and_then(|(a, b)| a.checked_sub(b)));
                    }
                }
                (first, logs[first].as_ref().and_then(|(log, _)| align(log, &recording).ok()).unwrap_or(alignment))
            } else {
                fits.swap_remove(best)
            };
        logs[index].iter_mut().zip([(recording, alignment)]).for_each(|((_, joined), pair)| joined.push(pair));
    }
    let logs: Vec<_> = logs.into_iter().flatten().collect();
    // A JVM that never stopped has a trace and nothing to join it to, which is no mix-up.
    let suspects =
        alone.iter().filter(|recording| !recording.safepoints.is_empty() || recording.jvmti_pauses.count > 0);
    let lone_logs = logs.iter().filter(|(_, joined)| joined.is_empty());
    let mut strangers: Vec<_> =
        suspects.flat_map(|recording| lone_logs.clone().chain(&logs).next().map(|(log, _)| (log, recording))).collect();
    if strangers.is_empty() {
        let joined = logs.iter().find_map(|(_, joined)| joined.first());
        strangers.extend(lone_logs.flat_map(|(log, _)| joined.map(|(recording, _)| (log, recording))));
    }
    for (log, recording) in strangers.iter().take(MOST_REASONS) {
        let reason = align(log, recording).err().unwrap_or_else(|| "another log fits the trace better".into());
        let (trace, log) = (&recording.sources[0], &log.sources[0]);
        notes.push(format!("{trace} and a run in {log} were not joined: {reason}."));
    }
    if strangers.len() > MOST_REASONS {
        notes.push(format!("{} more had no partner.", counted((strangers.len() - MOST_REASONS) as u64, "run")));
    }
    let run = |(log, joined): (Piece, Vec<_>)| if joined.is_empty() { from_log(log) } else { join(log, joined) };
    logs.into_iter().map(run).chain(alone.into_iter().map(from_recording)).collect()
}

/// There is more than one recording if the agent was attached more than once.
fn join(mut log: Piece, mut recordings: Vec<(Recording, Alignment)>) -> Run {
    recordings.sort_by_key(|(_, alignment)| alignment.pairs.first().copied());
    let (mut validation, missing) = Validator::check(&log, &recordings);
    if log.clock.is_none_or(|clock| clock == Clock::Counted) {
        let (first, alignment) = &recordings[0];
        let (shift, zero) = (
            alignment.shift,
            first.time(first.header.clock.monotonic_ns).saturating_sub_unsigned(first.header.clock.monotonic_ns),
        );
        log.move_by(shift.map(i64::saturating_neg));
        log.clock = first.header.clock.uptime_ns.map(|_| Clock::Uptime);
        for (recording, alignment) in &mut recordings {
            let clock = recording.header.clock;
            alignment.shift = Some(
                zero.saturating_add_unsigned(clock.monotonic_ns).saturating_sub(recording.time(clock.monotonic_ns)),
            );
        }
    }
    let stamped = log.clock.is_some() && log.span.is_some();
    let has_gc_pauses = log.facts.has_gc_pauses;
    let mut run = from_log(log);
    // Safepoints that the log lacks, each with the index of the log's that it goes before.
    let mut inserts = Vec::new();
    for ((mut recording, alignment), missing) in recordings.into_iter().zip(missing) {
        let shift = alignment.shift.unwrap_or(0);
        let moved = |time: i64| Piece::moved(time, shift);
        run.unfinished = recording.unfinished();
        let mut evidence = |j: usize| recording.evidence.remove(&recording.timed[j].id);
        for &(i, j) in &alignment.pairs {
            let (theirs, ours) = (&mut run.safepoints[i as usize], &recording.safepoints[j as usize]);
            // The trace's start is the finer one, unless the log's wall clock has been set since.
            let begin = ours.begin_ns.map(moved);
            if !stamped || theirs.begin_ns.zip(begin).is_none_or(|(a, b)| a.abs_diff(b) < SECOND as u64) {
                theirs.begin_ns = begin;
            }
            theirs.reaching_ns = theirs.reaching_ns.or(ours.reaching_ns);
            theirs.operation = theirs.operation.or(ours.operation);
            theirs.provoked |= ours.provoked;
            if !has_gc_pauses {
                theirs.gc_pause_ns = ours.gc_pause_ns;
            }
            if let Some(found) = evidence(j as usize) {
                let known = run.evidence.entry(i as usize).or_default();
                *known = Evidence { timed_out: std::mem::take(&mut known.timed_out), ..found };
            }
        }
        for (before, range) in missing {
            for j in range {
                let mut safepoint = recording.safepoints[j];
                safepoint.begin_ns = safepoint.begin_ns.map(moved);
                inserts.push((before, safepoint, evidence(j).map(Box::new)));
            }
        }
        if let Some((from, to)) = recording.span.map(|(from, to)| (moved(from), moved(to))) {
            run.span_ns = Some(run.span_ns.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
        }
        run.origin_unix_ns = run.origin_unix_ns.or(recording.origin().and_then(|origin| origin.checked_sub(shift)));
        run.jvmti_pauses.merge(recording.jvmti_pauses);
        run.sources.splice(
            ..0,
            recording.sources.into_iter().filter(|source| !run.sources.contains(source)).collect::<Vec<_>>(),
        );
        run.trace = Some(recording.header);
    }

    inserts.sort_by_key(|(before, ..)| *before);
    let place = |index: usize| index + inserts.partition_point(|(before, ..)| *before <= index);
    for disagreement in &mut validation.disagreements {
        let index = disagreement.safepoint;
        let lacking = disagreement.what == "count" && disagreement.log_ns.is_none();
        disagreement.safepoint =
            if lacking { index + inserts.partition_point(|(before, ..)| *before < index) } else { place(index) };
    }
    let mut evidence: BTreeMap<_, _> =
        run.evidence.into_iter().map(|(index, evidence)| (place(index), evidence)).collect();
    let mut end = run.safepoints.len();
    run.safepoints.reserve_exact(inserts.len());
    run.safepoints.resize(end + inserts.len(), Default::default());
    for (earlier, (before, safepoint, found)) in inserts.into_iter().enumerate().rev() {
        run.safepoints.copy_within(before..end, before + earlier + 1);
        run.safepoints[before + earlier] = safepoint;
        evidence.extend(found.map(|found| (before + earlier, *found)));
        end = before;
    }
    Run { evidence, validation: Some(validation), ..run }
}
