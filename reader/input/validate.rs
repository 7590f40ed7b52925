//! Holds a log against what the agent timed on its own clock.
//!
//! A trace also has HotSpot's own readings. They are what the log was made from, so they prove nothing here.

use std::ops::Range;

use ttsp::trace::feature;

use super::MS;
use super::align::Alignment;
use super::log::piece::Piece;
use super::trace::{Recording, Timed};
use crate::model::{Disagreement, Safepoint, Validation};
use crate::units::counted;
use crate::units::time;

/// For limits that hold however the VM thread is scheduled: rounding, and the distance between two clock reads.
const TIGHT_NS: u64 = 100_000;
/// For limits that the VM thread oversteps if it loses its CPU between the agent's reading and HotSpot's.
const LOOSE_NS: u64 = 20_000_000;
/// Up to JDK 12 the total ends after the threads have been woken, and they can keep the VM thread off its CPU.
const OLD_TOTAL_NS: u64 = 250_000_000;
/// A collection that is called off, as by the GC locker, has JVMTI's events and no line.
const UNLOGGED_NS: u64 = 1_000_000;
const MOST_DISAGREEMENTS: usize = 1000;

/// Stretches of a recording that the log lacks, each with the index of the log's record that follows it.
pub type Missing = Vec<(usize, Range<usize>)>;

#[derive(Default)]
pub struct Validator {
    validation: Validation,
    unlisted: u64,
    shortfall_ns: u64,
    with_gc_lines: Range<usize>,
    /// Safepoints in the log only, for a known reason.
    before_agent: u64,
    after_agent: u64,
    not_recorded: u64,
    /// Safepoints in the trace only, for a known reason.
    outside_log: u64,
    dropped_by_log: u64,
    /// The most that each known gap added to a wait.
    cleanup_ns: u64,
    unarmed_ns: u64,
    overrun_ns: u64,
    backed_off: u64,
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

impl Validator {
    /// Indexes in the result are the log's. One for a safepoint that the log lacks is that of the next it has.
    pub fn check(log: &Piece, recordings: &[(Recording, Alignment)]) -> (Validation, Vec<Missing>) {
        let mut validator = Self { with_gc_lines: with_gc_lines(log), ..Self::default() };
        let (mut covered, mut missing) = (0, Vec::new());
        for (recording, alignment) in recordings {
            missing.push(validator.count(log, recording, alignment, &mut covered));
            validator.shortfall_ns = allowed_shortfall(log, recording, alignment);
            for &(i, j) in &alignment.pairs {
                validator.times(log, i as usize, recording, j as usize);
            }
        }
        validator.after_agent += (log.safepoints.len() - covered) as u64;
        validator.validation.log_only = log.safepoints.len() as u64 - validator.validation.matched;
        validator.validation.disagreements.sort_by_key(|disagreement| disagreement.safepoint);
        validator.explain(log, &recordings[0].0);
        (validator.validation, missing)
    }

    fn disagree(
        &mut self,
        safepoint: usize,
        what: &'static str,
        log_ns: Option<u64>,
        agent_ns: Option<u64>,
        message: String,
    ) {
        if self.validation.disagreements.len() < MOST_DISAGREEMENTS {
            self.validation.disagreements.push(Disagreement { safepoint, what, log_ns, agent_ns, message });
        } else {
            self.unlisted += 1;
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
                self.before_agent += skipped;
            } else if partial && recording.timed[j].id - recording.timed[next - 1].id > skipped {
                self.not_recorded += skipped;
            } else if skipped > 0 {
                let message = format!("The log has {} here that the trace lacks.", counted(skipped, "safepoint"));
                self.disagree(*covered, "count", Some(log.safepoints[*covered].total_ns), None, message);
            }
            if j > next {
                missing.push((i, next..j));
            }
            self.validation.matched += u64::from(i >= *covered);
            (*covered, next) = ((*covered).max(i + 1), j + 1);
        }
        let moved = |j: usize| {
            recording.safepoints[j].begin_ns.zip(alignment.shift).map(|(begin, shift)| Piece::moved(begin, shift))
        };
        if next < recording.timed.len() {
            let later = log.safepoints[*covered..].partition_point(|safepoint| safepoint.begin_ns < moved(next));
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
                    let goes_on =
                        moved(range.start).zip(log.span).is_some_and(|(begin, (_, end))| begin < end - 3 * MS);
                    goes_on || (lacking == 1 && recording.ended)
                }
                (false, false) => true,
            };
            if !inside {
                self.outside_log += lacking;
            } else if log.dropped > 0 {
                self.dropped_by_log += lacking;
            } else {
                let message = format!("The log lacks {} that the agent saw here.", counted(lacking, "safepoint"));
                self.disagree(*before, "count", None, Some(recording.timed[range.start].released_ns), message);
            }
        }
        missing
    }

    fn times(&mut self, log: &Piece, i: usize, recording: &Recording, j: usize) {
        let Safepoint { reaching_ns, total_ns, gc_pause_ns, .. } = log.safepoints[i];
        let Timed { id, waited_ns, stopped_ns, released_ns } = recording.timed[j];
        let (header, ours) = (&recording.header, &recording.safepoints[j]);
        let rounding = if log.coarse { 3 * MS as u64 } else { 0 };
        let (tight, loose) = (TIGHT_NS + rounding, LOOSE_NS + rounding);

        if let Some(jvmti) = ours.gc_pause_ns.filter(|_| log.facts.has_gc_pauses) {
            let short = |pause| jvmti.saturating_sub(pause) > self.shortfall_ns;
            if gc_pause_ns.map_or(jvmti > UNLOGGED_NS && self.with_gc_lines.contains(&i), short) {
                let claim = gc_pause_ns
                    .map_or("has no GC pause here".into(), |ns| format!("says the GC paused for {}", time(ns)));
                self.disagree(
                    i,
                    "pause",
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
            self.disagree(i, "pause", Some(pause), Some(ours.gc_pause_ns.unwrap_or(stopped_for)), message);
        }
        let (mut wait_agrees, old) = (true, header.jdk.map_or(!log.one_line, |jdk| jdk < 13));
        if let Some(reaching) = reaching_ns {
            let with_cleanup = log.short_form && header.jdk.is_none_or(|jdk| jdk < 23);
            // Up to JDK 12 the log's wait ends only when the line that says so has been written.
            let most = if with_cleanup || old {
                released_ns.saturating_sub(ours.gc_pause_ns.unwrap_or(0))
            } else {
                stopped_ns
            };
            if reaching + tight < waited_ns || reaching > most + tight {
                let (bound, seen) = if reaching < waited_ns { ("at least", waited_ns) } else { ("at most", most) };
                let message =
                    format!("The log says the wait took {}; the agent saw {bound} {}.", time(reaching), time(seen));
                self.disagree(i, "wait", Some(reaching), Some(seen), message);
                wait_agrees = false;
            } else if with_cleanup {
                self.cleanup_ns = self.cleanup_ns.max(reaching.saturating_sub(stopped_ns));
            }
        }
        let overrun = total_ns.saturating_sub(released_ns);
        let allowed = if old { OLD_TOTAL_NS } else { tight };
        self.overrun_ns = self.overrun_ns.max(if overrun <= allowed && wait_agrees { overrun } else { 0 });
        if wait_agrees && (overrun > allowed || total_ns + loose < released_ns) {
            let message =
                format!("The log says the JVM was frozen for {}; the agent saw {}.", time(total_ns), time(released_ns));
            self.disagree(i, "total", Some(total_ns), Some(released_ns), message);
        }
        if let Some(evidence) = recording.evidence.get(&id) {
            self.unarmed_ns = self.unarmed_ns.max(evidence.seen.armed_ns.unwrap_or(0));
            self.backed_off +=
                u64::from(evidence.wait.as_ref().is_some_and(|wait| wait.last_sleep_ns >= Some(MS as u64)));
        }
    }

    fn explain(&mut self, log: &Piece, recording: &Recording) {
        let header = &recording.header;
        let mut sentences = Vec::new();
        let mut say = |shows: bool, sentence: String| sentences.extend(shows.then_some(sentence));
        let (tight, loose) = (time(TIGHT_NS), time(LOOSE_NS));
        let safepoints = |number| counted(number, "safepoint");
        let timer = header.off.contains_key(feature::HOOK);
        if header.off.contains_key(feature::SAFEPOINTS) {
            say(true, "The agent could not see safepoints in this JVM, so the log is unchecked.".into());
            (self.before_agent, self.after_agent) = (0, 0);
        } else if timer {
            say(
                true,
                "The agent ran on a timer, so only the count of long safepoints and the GC pauses are checked.".into(),
            );
        } else {
            say(
                true,
                format!(
                    "Tolerance: a wait must fit what the agent saw of running and stopped threads, and a GC pause the \
                 time that all were stopped, within {tight}. As the VM thread can lose its CPU, a total may fall \
                 {loose} short of the agent's, and a pause {} short of JVMTI's.",
                    time(self.shortfall_ns)
                ),
            );
        }
        say(
            !log.facts.has_gc_pauses && recording.jvmti_pauses.count > 0,
            "The log has no GC pause lines, so pauses are the agent's and unchecked.".into(),
        );
        say(
            self.cleanup_ns > TIGHT_NS / 10,
            format!(
                "This JDK, like all from 13 to 17.0.7, counts cleanup as waiting: up to {} here.",
                time(self.cleanup_ns)
            ),
        );
        say(
            self.unarmed_ns > MS as u64 && header.jdk >= Some(13),
            format!(
                "The log's wait includes the time before the polls were armed, when threads still ran: up to {} here.",
                time(self.unarmed_ns)
            ),
        );
        say(
            self.overrun_ns > TIGHT_NS,
            format!(
                "Up to JDK 12 the log's total runs on while the VM thread wakes threads and writes its lines: by up to {} \
             here, and {} is allowed.",
                time(self.overrun_ns),
                time(OLD_TOTAL_NS)
            ),
        );
        say(
            self.backed_off > 0,
            format!(
                "In {} the VM thread had backed off to 1 ms sleeps, so the last thread may have stopped up to 1 ms before the log says.",
                counted(self.backed_off, "wait")
            ),
        );
        say(
            self.before_agent > 0,
            format!("{} in the log came before the trace begins.", safepoints(self.before_agent)),
        );
        say(self.after_agent > 0, format!("{} in the log came after the trace ends.", safepoints(self.after_agent)));
        let why = if timer { "too short for the timer" } else { "in records or segments that the trace lost" };
        say(self.not_recorded > 0, format!("Of the log, {} went unrecorded: {why}.", safepoints(self.not_recorded)));
        say(
            self.outside_log > 0,
            format!("{} in the trace fell outside the time that the log covers.", safepoints(self.outside_log)),
        );
        say(
            self.dropped_by_log > 0,
            format!("Asynchronous logging dropped the lines of {}.", safepoints(self.dropped_by_log)),
        );
        say(self.unlisted > 0, format!("{} more went unlisted.", counted(self.unlisted, "disagreement")));
        self.validation.explanations = sentences;
    }
}
