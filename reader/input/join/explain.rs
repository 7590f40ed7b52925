//! The known ways in which a log and a trace differ without either being wrong, a sentence each.

use ttsp::trace::feature;

use super::validate::{LOOSE_NS, OLD_TOTAL_NS, TIGHT_NS};
use crate::input::clock::MS;
use crate::input::log::piece::Piece;
use crate::input::trace::Recording;
use crate::units::{counted, time};

#[derive(Default)]
pub struct Gaps {
    /// How far a pause was allowed to fall short of JVMTI's.
    pub shortfall_ns: u64,
    /// Disagreements past the most that are listed.
    pub unlisted: u64,

    // Safepoints in the log only.
    pub before_agent: u64,
    pub after_agent: u64,
    pub not_recorded: u64,

    // Safepoints in the trace only.
    pub outside_log: u64,
    pub dropped_by_log: u64,

    // The most that each of these added to one of the log's figures.
    pub cleanup_ns: u64,
    pub unarmed_ns: u64,
    pub overrun_ns: u64,

    /// Waits that ended in one of the VM thread's long sleeps.
    pub backed_off: u64,
}

impl Gaps {
    /// The tolerance, then each gap that shows in this run.
    pub fn explain(&self, log: &Piece, recording: &Recording) -> Vec<String> {
        let header = &recording.header;
        let [blind, timer] = [feature::SAFEPOINTS, feature::HOOK].map(|feature| header.off.contains_key(feature));
        let mut sentences = vec![if blind {
            "The agent could not see safepoints in this JVM, so the log is unchecked.".into()
        } else if timer {
            "The agent ran on a timer, so only the count of long safepoints and the GC pauses are checked.".into()
        } else {
            let [tight, loose, shortfall] = [TIGHT_NS, LOOSE_NS, self.shortfall_ns].map(time);
            format!(
                "Tolerance: a wait must fit what the agent saw of running and stopped threads, and a GC pause the \
                 time that all were stopped, within {tight}. As the VM thread can lose its CPU, a total may fall \
                 {loose} short of the agent's, and a pause {shortfall} short of JVMTI's."
            )
        }];
        if !log.facts.has_gc_pauses && recording.jvmti_pauses.count > 0 {
            sentences.push("The log has no GC pause lines, so pauses are the agent's and unchecked.".into());
        }
        if self.cleanup_ns > TIGHT_NS / 10 {
            let most = time(self.cleanup_ns);
            sentences
                .push(format!("This JDK, like all from 13 to 17.0.7, counts cleanup as waiting: up to {most} here."));
        }
        if self.unarmed_ns > MS as u64 && header.jdk >= Some(13) {
            let most = time(self.unarmed_ns);
            sentences.push(format!(
                "The log's wait includes the time before the polls were armed, when threads still ran: up to {most} \
                 here."
            ));
        }
        if self.overrun_ns > TIGHT_NS {
            let [most, allowed] = [self.overrun_ns, OLD_TOTAL_NS].map(time);
            sentences.push(format!(
                "Up to JDK 12 the log's total runs on while the VM thread wakes threads and writes its lines: by up \
                 to {most} here, and {allowed} is allowed."
            ));
        }
        if self.backed_off > 0 {
            let waits = counted(self.backed_off, "wait");
            sentences.push(format!(
                "In {waits} the VM thread had backed off to 1 ms sleeps, so the last thread may have stopped up to \
                 1 ms before the log says."
            ));
        }

        let why = if timer { "too short for the timer" } else { "in records or segments that the trace lost" };
        let (before_agent, after_agent) = if blind { (0, 0) } else { (self.before_agent, self.after_agent) };
        let safepoints = |count| (count > 0).then(|| counted(count, "safepoint"));
        let counts = [
            safepoints(before_agent).map(|some| format!("{some} in the log came before the trace begins.")),
            safepoints(after_agent).map(|some| format!("{some} in the log came after the trace ends.")),
            safepoints(self.not_recorded).map(|some| format!("Of the log, {some} went unrecorded: {why}.")),
            safepoints(self.outside_log)
                .map(|some| format!("{some} in the trace fell outside the time that the log covers.")),
            safepoints(self.dropped_by_log).map(|some| format!("Asynchronous logging dropped the lines of {some}.")),
            (self.unlisted > 0).then(|| format!("{} more went unlisted.", counted(self.unlisted, "disagreement"))),
        ];
        sentences.extend(counts.into_iter().flatten());
        sentences
    }
}
