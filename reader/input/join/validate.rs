//! Holds a log against what the agent timed on its own clock.
//!
//! A trace also has HotSpot's own readings. They are what the log was made from, so they prove nothing here.

use std::ops::Range;

use ttsp::trace::feature;

use super::align::Alignment;
use super::explain::Gaps;
use crate::input::clock::{MS, STAMP_SLACK, moved};
use crate::input::log::piece::Piece;
use crate::input::trace::{Recording, Timed};
use crate::model::{Disagreement, Figure, Safepoint, Validation};
use crate::units::{counted, time};

/// For limits that hold however the VM thread is scheduled: rounding, and the distance between two clock reads.
pub const TIGHT_NS: u64 = 100_000;
/// For limits that the VM thread oversteps if it loses its CPU between the agent's reading and HotSpot's.
pub const LOOSE_NS: u64 = 20_000_000;
/// Up to JDK 12 the total ends after the threads have been woken, and they can keep the VM thread off its CPU.
pub const OLD_TOTAL_NS: u64 = 250_000_000;
/// A collection that is called off, as by the GC locker, has JVMTI's events and no line.
const UNLOGGED_NS: u64 = 1_000_000;
const MOST_DISAGREEMENTS: usize = 1000;

/// Stretches of a recording that the log lacks, each with the index of the log's record that follows it.
pub type Missing = Vec<(usize, Range<usize>)>;

#[derive(Default)]
struct Validator {
    validation: Validation,
    gaps: Gaps,
    with_gc_lines: Range<usize>,
}

/// How far a pause may fall short of JVMTI's. HotSpot resizes the heap and writes its lines outside its own timer
/// and inside JVMTI's, which takes microseconds unless the VM thread loses its CPU there.
fn allowed_shortfall(log: &Piece, recording: &Recording, alignment: &Alignment) -> u64 {
    let mut largest = [0; 2];
    for &(i, j) in &alignment.pairs {
        let both = log.safepoints[i as usize].gc_pause_ns.zip(recording.safepoints[j as usize].gc_pause_ns);
        let shortfall = both.map_or(0, |(pause, jvmti)| jvmti.saturating_sub(pause));
        largest = [largest[0].max(shortfall), largest[1].max(shortfall.min(largest[0]))];
    }
    // The second largest shows how busy the machine was, and cannot excuse itself.
    (3 * largest[1]).clamp(LOOSE_NS, 5 * LOOSE_NS)
}

/// The log's safepoints whose GC lines it should have. Another file's, or the first record's, may be rotated away.
fn with_gc_lines(log: &Piece) -> Range<usize> {
    let has_pause = |safepoint: &Safepoint| safepoint.gc_pause_ns.is_some();
    match log.sources.len() {
        _ if log.dropped > 0 => 0..0,
        1 => usize::from(!log.from_start)..log.safepoints.len(),
        _ => {
            log.safepoints.iter().position(has_pause).unwrap_or(0)
                ..log.safepoints.iter().rposition(has_pause).unwrap_or(0)
        }
    }
}

/// Indexes in the result are the log's. One for a safepoint that the log lacks is that of the next it has.
pub fn check(log: &Piece, recordings: &[(Recording, Alignment)]) -> (Validation, Vec<Missing>) {
    let mut validator = Validator { with_gc_lines: with_gc_lines(log), ..Validator::default() };
    let (mut covered, mut missing) = (0, Vec::new());
    for (recording, alignment) in recordings {
        missing.push(validator.count(log, recording, alignment, &mut covered));
        validator.gaps.shortfall_ns = allowed_shortfall(log, recording, alignment);
        for &(i, j) in &alignment.pairs {
            validator.times(log, i as usize, recording, j as usize);
        }
    }
    validator.gaps.after_agent += (log.safepoints.len() - covered) as u64;
    validator.validation.log_only = log.safepoints.len() as u64 - validator.validation.matched;
    validator.validation.disagreements.sort_by_key(|disagreement| disagreement.safepoint);
    validator.validation.explanations = validator.gaps.explain(log, &recordings[0].0);
    (validator.validation, missing)
}

impl Validator {
    fn disagree(
        &mut self,
        safepoint: usize,
        what: Figure,
        log_ns: Option<u64>,
        agent_ns: Option<u64>,
        message: String,
    ) {
        if self.validation.disagreements.len() < MOST_DISAGREEMENTS {
            self.validation.disagreements.push(Disagreement { safepoint, what, log_ns, agent_ns, message });
        } else {
            self.gaps.unlisted += 1;
        }
    }

    /// `covered` is how far into the log earlier recordings reached.
    fn count(&mut self, log: &Piece, recording: &Recording, alignment: &Alignment, covered: &mut usize) -> Missing {
        let partial =
            recording.header.off.contains_key(feature::HOOK) || recording.lost > 0 || recording.missing_segments > 0;
        let (mut missing, mut next) = (Missing::new(), 0);
        for &(i, j) in &alignment.pairs {
            let (i, j) = (i as usize, j as usize);
            let skipped = i.saturating_sub(*covered) as u64;
            if next == 0 {
                self.gaps.before_agent += skipped;
            } else if partial && recording.timed[j].id - recording.timed[next - 1].id > skipped {
                self.gaps.not_recorded += skipped;
            } else if skipped > 0 {
                let message = format!("The log has {} here that the trace lacks.", counted(skipped, "safepoint"));
                self.disagree(*covered, Figure::Count, Some(log.safepoints[*covered].total_ns), None, message);
            }
            if j > next {
                missing.push((i, next..j));
            }
            self.validation.matched += u64::from(i >= *covered);
            (*covered, next) = ((*covered).max(i + 1), j + 1);
        }
        let begin =
            |j: usize| recording.safepoints[j].begin_ns.zip(alignment.shift).map(|(begin, shift)| moved(begin, shift));
        if next < recording.timed.len() {
            let later = log.safepoints[*covered..].partition_point(|safepoint| safepoint.begin_ns < begin(next));
            missing.push((*covered + if next == 0 { later } else { 0 }, next..recording.timed.len()));
        }
        for (before, range) in &missing {
            let lacking = range.len() as u64;
            self.validation.trace_only += lacking;
            // A log may have been rotated or copied early, but hardly so as to miss exactly one safepoint.
            let inside = match (range.start == 0, range.end == recording.timed.len()) {
                (true, true) => false,
                (true, false) => log.from_start || *before > 0 || lacking == 1,
                (false, true) => {
                    let goes_on = begin(range.start)
                        .zip(log.span)
                        .is_some_and(|(begin, span)| begin < span.last_ns - STAMP_SLACK);
                    goes_on || (lacking == 1 && recording.ended)
                }
                (false, false) => true,
            };
            if !inside {
                self.gaps.outside_log += lacking;
            } else if log.dropped > 0 {
                self.gaps.dropped_by_log += lacking;
            } else {
                let message = format!("The log lacks {} that the agent saw here.", counted(lacking, "safepoint"));
                self.disagree(*before, Figure::Count, None, Some(recording.timed[range.start].released_ns), message);
            }
        }
        missing
    }

    fn times(&mut self, log: &Piece, i: usize, recording: &Recording, j: usize) {
        let Safepoint { reaching_ns, total_ns, gc_pause_ns, .. } = log.safepoints[i];
        let Timed { id, waited_ns, stopped_ns, released_ns } = recording.timed[j];
        let (header, traced) = (&recording.header, &recording.safepoints[j]);
        let rounding = if log.coarse { 3 * MS as u64 } else { 0 };
        let (tight, loose) = (TIGHT_NS + rounding, LOOSE_NS + rounding);

        if let Some(jvmti) = traced.gc_pause_ns.filter(|_| log.facts.has_gc_pauses) {
            let short = |pause| jvmti.saturating_sub(pause) > self.gaps.shortfall_ns;
            if gc_pause_ns.map_or(jvmti > UNLOGGED_NS && self.with_gc_lines.contains(&i), short) {
                let claim = gc_pause_ns
                    .map_or("has no GC pause here".into(), |ns| format!("says the GC paused for {}", time(ns)));
                self.disagree(
                    i,
                    Figure::Pause,
                    gc_pause_ns,
                    Some(jvmti),
                    format!("The log {claim}; the agent timed {}.", time(jvmti)),
                );
            }
        }
        if header.off.contains_key(feature::HOOK) {
            return;
        }
        // Where the agent never saw the threads stop, it knows only that they had by the end of the wait it saw.
        let stopped_for = released_ns.saturating_sub(if stopped_ns < released_ns { stopped_ns } else { waited_ns });
        if let Some(pause) = gc_pause_ns.filter(|&pause| pause > stopped_for + tight) {
            let message = format!(
                "The log says the GC paused for {}; all threads were stopped for only {}.",
                time(pause),
                time(stopped_for)
            );
            self.disagree(i, Figure::Pause, Some(pause), Some(traced.gc_pause_ns.unwrap_or(stopped_for)), message);
        }
        let (mut wait_agrees, old) = (true, header.jdk.map_or(!log.one_line, |jdk| jdk < 13));
        if let Some(reaching) = reaching_ns {
            let with_cleanup = log.short_form && header.jdk.is_none_or(|jdk| jdk < 23);
            // Up to JDK 12 the log's wait ends only when the line that says so has been written.
            let most = if with_cleanup || old {
                released_ns.saturating_sub(traced.gc_pause_ns.unwrap_or(0))
            } else {
                stopped_ns
            };
            if reaching + tight < waited_ns || reaching > most + tight {
                let (bound, seen) = if reaching < waited_ns { ("at least", waited_ns) } else { ("at most", most) };
                let message =
                    format!("The log says the wait took {}; the agent saw {bound} {}.", time(reaching), time(seen));
                self.disagree(i, Figure::Wait, Some(reaching), Some(seen), message);
                wait_agrees = false;
            } else if with_cleanup {
                self.gaps.cleanup_ns = self.gaps.cleanup_ns.max(reaching.saturating_sub(stopped_ns));
            }
        }
        let overrun = total_ns.saturating_sub(released_ns);
        let allowed = if old { OLD_TOTAL_NS } else { tight };
        self.gaps.overrun_ns = self.gaps.overrun_ns.max(if overrun <= allowed && wait_agrees { overrun } else { 0 });
        if wait_agrees && (overrun > allowed || total_ns + loose < released_ns) {
            let message =
                format!("The log says the JVM was frozen for {}; the agent saw {}.", time(total_ns), time(released_ns));
            self.disagree(i, Figure::Total, Some(total_ns), Some(released_ns), message);
        }
        if let Some(evidence) = recording.evidence.get(&id) {
            self.gaps.unarmed_ns = self.gaps.unarmed_ns.max(evidence.seen.armed_ns.unwrap_or(0));
            self.gaps.backed_off +=
                u64::from(evidence.wait.as_ref().is_some_and(|wait| wait.last_sleep_ns >= Some(MS as u64)));
        }
    }
}
