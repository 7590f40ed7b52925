//! One followed recording, whatever segment it has reached: what has been delivered of it, and what is held back.

use std::time::{Duration, Instant, SystemTime};

use super::age;
use crate::input::join::align::align;
use crate::input::log::piece::Piece;
use crate::input::notes;
use crate::input::trace::Recording;
use crate::model::{Run, Safepoint};

/// How long a trace's record waits for the samples and corrections that may follow it.
const TRACE_HOLD: Duration = Duration::from_millis(300);
/// How many delivered safepoints of a recording are kept, to know its log by.
const REMEMBERED: usize = 4096;

pub struct Backlog {
    pending: Recording,
    delivered: Recording,
    changed: SystemTime,
    /// The wait whose samples were delivered as unfinished.
    told: Option<u64>,
    pub seen: Instant,
}

impl Backlog {
    pub fn new(segment: &Recording, changed: SystemTime) -> Self {
        let (pending, delivered) = (segment.continuation(), segment.continuation());
        Self { pending, delivered, changed, told: None, seen: Instant::now() }
    }

    /// `changed` is when the segment's file was last written.
    pub fn add(&mut self, segment: Recording, changed: SystemTime) {
        self.pending.append(segment);
        (self.changed, self.seen) = (self.changed.max(changed), Instant::now());
    }

    pub fn has_ended(&self) -> bool {
        self.delivered.ended
    }

    /// The safepoints of which nothing more will be written.
    pub fn take(&mut self, notes: &mut Vec<String>) -> Option<Run> {
        let pending = &mut self.pending;
        pending.settle();
        let settled = pending.ended || age(self.changed) >= TRACE_HOLD;
        let latest = pending.span.map_or(i64::MIN, |span| span.last_ns - TRACE_HOLD.as_nanos() as i64);
        let old = |safepoint: &Safepoint| settled || safepoint.end_ns() < Some(latest);
        let ripe = pending.safepoints.partition_point(old);
        let mut taken = pending.continuation();
        (taken.span, taken.lost) = (pending.span, std::mem::take(&mut pending.lost));
        taken.safepoints.extend(pending.safepoints.drain(..ripe));
        taken.timed.extend(pending.timed.drain(..ripe));
        let delivered = &mut self.delivered;
        delivered.safepoints.extend(&taken.safepoints);
        delivered.timed.extend(&taken.timed);
        (delivered.span, delivered.ended) = (pending.span, pending.ended);
        if let Some(last) = delivered.timed.last().map(|timed| timed.id) {
            let later = pending.evidence.split_off(&last.saturating_add(1));
            taken.evidence = std::mem::replace(&mut pending.evidence, later);
            pending.names.retain(|name| name.safepoint > last);
        }
        if taken.lost > 0 {
            notes::on_recording(&taken, notes);
        }
        let mut run = taken.into_run();
        run.unfinished.clear();
        // A wait that has lasted a second is news before it ends.
        if let Some((&id, evidence)) = pending.evidence.last_key_value()
            && !pending.ended
            && pending.timed.last().is_none_or(|timed| timed.id < id)
            && evidence.samples.last().is_some_and(|sample| {
                Duration::from_nanos(sample.waited_ns) + age(self.changed) >= Duration::from_secs(1)
            })
            && self.told.replace(id) != Some(id)
        {
            run.unfinished = evidence.samples.clone();
        }
        // All that this poll brought is kept until the next, since its log may have come with it.
        let forget = delivered.timed.len().saturating_sub(REMEMBERED + ripe);
        delivered.safepoints.drain(..forget);
        delivered.timed.drain(..forget);
        if ripe < REMEMBERED {
            delivered.safepoints.shrink_to(4 * REMEMBERED);
            delivered.timed.shrink_to(4 * REMEMBERED);
            pending.safepoints.shrink_to(REMEMBERED);
            pending.timed.shrink_to(REMEMBERED);
        }
        (!run.safepoints.is_empty() || !run.unfinished.is_empty()).then_some(run)
    }

    /// Takes from a log the safepoints that this recording has.
    pub fn remove_from(&self, log: &mut Piece) {
        for recording in [&self.delivered, &self.pending] {
            if !log.safepoints.is_empty()
                && let Ok(alignment) = align(log, recording)
            {
                let mut paired = alignment.pairs.iter().map(|&(i, _)| i as usize).peekable();
                let (all, mut timed_out) = (std::mem::take(&mut log.safepoints), std::mem::take(&mut log.timed_out));
                for (index, safepoint) in
                    all.into_iter().enumerate().filter(|(index, _)| paired.next_if_eq(index).is_none())
                {
                    log.timed_out.extend(timed_out.remove(&index).map(|threads| (log.safepoints.len(), threads)));
                    log.safepoints.push(safepoint);
                }
            }
        }
    }
}
