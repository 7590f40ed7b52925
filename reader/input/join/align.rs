//! Finds each of a recording's safepoints in a log, or the reason why the two are of different runs.
//!
//! Records whose lengths agree become anchors. The rest are paired by their place between anchors, so that a
//! record with a wrong figure is still paired, and then shows as a disagreement.
//!
//! Here and in `validate`, `i` is an index into the log's safepoints and `j` one into the recording's.

use std::ops::Range;

use ttsp::trace::feature;

use crate::input::clock::{LATE_STAMP, MS, SECOND, STAMP_SLACK, moved};
use crate::input::log::pauses;
use crate::input::log::piece::{Clock, Piece};
use crate::input::trace::Recording;
use crate::model::{Safepoint, Span};

/// How many of the log's records are tried for one of the trace's.
const MOST_CANDIDATES: usize = 256;
/// How many records in a row are asked to bear out a pairing.
const WITNESSES: usize = 8;
/// Up to JDK 12, how many nanoseconds writing the log adds to its own wait: as a rule, and on a busy machine.
const LOGGING: i64 = 60_000;
const SLOW_LOGGING: i64 = 400_000;

pub struct Alignment {
    /// Indexes into the log and the recording, both rising.
    pub pairs: Vec<(u32, u32)>,
    /// What to add to the recording's times to get the log's.
    pub shift: Option<i64>,
    /// The share of safepoints whose lengths agree, where both inputs cover the time.
    pub score: f64,
}

impl Alignment {
    /// The first and the last of the recording's safepoints that the log has.
    pub fn in_recording(&self) -> Option<(u32, u32)> {
        Some((self.pairs.first()?.1, self.pairs.last()?.1))
    }
}

/// How closely the lengths of one safepoint agree in the two.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Precision {
    /// The trace has the very clock readings that the log was made from.
    Exact,
    /// Up to JDK 12.
    Microseconds,
    /// The log has only a table, or the agent ran on a timer.
    Milliseconds,
}

struct Aligner<'a> {
    log: &'a [Safepoint],
    recording: &'a Recording,
    precision: Precision,
    /// Up to JDK 12, how much writing the log may add to its own wait.
    logging_ns: i64,
    /// Absent if the log has no stamps, or until an anchor has shown how they relate to the trace's times.
    shift: Option<i64>,
}

/// A log index minus the id of the same safepoint. It changes only where the log lacks a line.
type Diagonal = i128;

pub fn align(log: &Piece, recording: &Recording) -> Result<Alignment, String> {
    let header = &recording.header;
    let pid = Some(header.pid).filter(|&pid| pid != 0);
    differ("process", log.facts.pid, pid)?;
    differ("JDK", log.facts.jdk, header.jdk)?;
    differ("collector", log.facts.collector.as_ref(), header.collector.as_ref())?;

    let began = recording.began();
    let both_uptime = log.clock == Some(Clock::Uptime) && header.clock.uptime_ns.is_some();
    let by_wall = recording.origin().zip(log.origin_at(began)).and_then(|(traced, logged)| traced.checked_sub(logged));
    // How far apart the two say that their JVMs started.
    let apart = by_wall.filter(|_| both_uptime).map(i64::unsigned_abs);
    let precision = if log.coarse || header.off.contains_key(feature::HOOK) {
        Precision::Milliseconds
    } else if log.one_line || log.from_table {
        Precision::Exact
    } else {
        Precision::Microseconds
    };
    let stamped = log.clock.is_some_and(|clock| clock != Clock::Counted) && log.safepoints[0].begin_ns.is_some();
    let shift = if both_uptime { Some(0) } else { by_wall }.filter(|shift| stamped && shift.abs() < i64::MAX / 2);
    let mut aligner = Aligner { log: &log.safepoints, recording, precision, logging_ns: LOGGING, shift };
    let mut anchors = aligner.anchors(stamped);
    // The wider bound makes neighbours look alike, so it comes second, and only with a clock in common.
    let few = anchors.len() * 5 < recording.timed.len().min(log.safepoints.len()) * 3;
    if few && precision == Precision::Microseconds && shift.is_some() {
        aligner.logging_ns = SLOW_LOGGING;
        anchors = aligner.anchors(stamped);
    }
    // Two JVMs that one script starts can share their first millisecond, and containers share pids.
    let same_start = apart.is_some_and(|apart| apart <= STAMP_SLACK as u64);
    let same_pid = pid.is_some() && log.facts.pid == pid;
    let pairs = if anchors.is_empty() && !same_start && !same_pid { Vec::new() } else { aligner.fill(&anchors) };

    let overlap = aligner.overlap(log.span, &pairs);
    let score = anchors.len() as f64 / overlap.max(1) as f64;
    let slack = if both_uptime && precision != Precision::Milliseconds { MS + MS / 10 } else { STAMP_SLACK };
    let punctual =
        |&&(i, j): &&(u32, u32)| aligner.lateness(i as usize, j as usize).is_some_and(|late| late.abs() <= slack);
    // Two runs of one program begin much alike, so of a few safepoints all must agree.
    let most = |count: usize| count == overlap || (overlap > 4 && count * 5 >= overlap * 3);
    let on_time = most(pairs.iter().filter(punctual).count());
    let other_start = apart.is_some_and(|apart| apart > 20 * MS as u64);
    let same_run = match precision {
        _ if recording.safepoints.is_empty() => !other_start && (same_start || pauses_fit(log, recording, shift)),
        _ if overlap == 0 => same_start && same_pid,
        // Lengths do not agree to the nanosecond by chance.
        Precision::Exact if score >= 0.3 => true,
        // The log may have been edited, which validation is there to show.
        Precision::Exact => same_start && on_time && (same_pid || overlap <= 2),
        _ if other_start => false,
        // A low pid is a container's, and proves nothing.
        _ if same_start || same_pid && pid > Some(100) => on_time || score >= 0.5,
        _ if shift.is_none() && anchors.len() < 3 => false,
        _ => most(anchors.len()) && (on_time || !stamped),
    };
    if same_run {
        let first = pairs
            .first()
            .and_then(|&(i, j)| log.safepoints[i as usize].begin_ns.zip(aligner.traced(j as usize).begin_ns));
        return Ok(Alignment { shift: aligner.shift.or(first.map(|(logged, traced)| logged - traced)), pairs, score });
    }
    Err(match apart {
        Some(apart) if other_start => format!("their JVMs started {:.3} s apart", apart as f64 / SECOND as f64),
        _ if recording.safepoints.is_empty() => "nothing in them shows that they are of one run".into(),
        _ if overlap == 0 && shift.is_some() => "they cover different times".into(),
        _ => "their safepoints differ in time and length, so they are of different runs".into(),
    })
}

fn differ<T: PartialEq + std::fmt::Display>(what: &str, log: Option<T>, trace: Option<T>) -> Result<(), String> {
    match log.zip(trace).filter(|(log, trace)| log != trace) {
        Some((log, trace)) => Err(format!("the log is of {what} {log} and the trace of {what} {trace}")),
        None => Ok(()),
    }
}

/// For a trace with JVMTI's events only.
fn pauses_fit(log: &Piece, recording: &Recording, shift: Option<i64>) -> bool {
    shift
        .and_then(|shift| pauses::fit(&log.safepoints, &recording.first_pauses, shift, 0))
        .is_some_and(|share| share >= 0.8)
}

impl Aligner<'_> {
    fn traced(&self, j: usize) -> &Safepoint {
        &self.recording.safepoints[j]
    }

    fn diagonal(&self, i: usize, j: usize) -> Diagonal {
        i as i128 - i128::from(self.recording.timed[j].id)
    }

    /// Where the log has safepoint `j`, if it lies on this diagonal.
    fn on(&self, diagonal: Diagonal, j: usize) -> Option<usize> {
        usize::try_from(diagonal + i128::from(self.recording.timed[j].id)).ok().filter(|&i| i < self.log.len())
    }

    /// How much later the log has the safepoint: by its start or its end, since either may rest on a wrong total.
    fn lateness(&self, i: usize, j: usize) -> Option<i64> {
        let (logged, traced) = (&self.log[i], self.traced(j));
        let begin = moved(logged.begin_ns? - traced.begin_ns?, self.shift?.saturating_neg());
        let end = begin + logged.total_ns as i64 - traced.total_ns as i64;
        Some(if begin.abs() < end.abs() { begin } else { end })
    }

    fn same_operation(&self, i: usize, j: usize) -> bool {
        self.log[i].operation.zip(self.traced(j).operation).is_none_or(|(logged, traced)| logged == traced)
    }

    /// Below 1 if the two agree in length.
    fn distance(&self, i: usize, j: usize) -> f64 {
        let (logged, traced) = (&self.log[i], self.traced(j));
        let more = |logged: u64, traced: u64| logged as i64 - traced as i64;
        let total = more(logged.total_ns, traced.total_ns);
        let reaching = logged.reaching_ns.zip(traced.reaching_ns).map_or(0, |(logged, traced)| more(logged, traced));
        match self.precision {
            Precision::Exact => total.abs() as f64,
            // These JDKs write log lines, and wake the threads, between the agent's readings and their own.
            Precision::Microseconds
                if (-2_000..self.logging_ns).contains(&reaching) && (-2_000..5 * MS).contains(&total) =>
            {
                (reaching.abs() + total.abs().min(200_000) / 4) as f64 / (self.logging_ns + 160_000) as f64
            }
            Precision::Milliseconds if traced.total_ns <= 4 * logged.total_ns + MS as u64 => {
                total.abs().max(reaching.abs()) as f64 / STAMP_SLACK as f64
            }
            _ => 1.0,
        }
    }

    fn agree(&self, i: usize, j: usize) -> bool {
        let near = || self.lateness(i, j).is_none_or(|late| (-STAMP_SLACK..=LATE_STAMP).contains(&late));
        self.distance(i, j) < 1.0 && (self.precision == Precision::Exact || (near() && self.same_operation(i, j)))
    }

    /// How badly the next few records fit a diagonal.
    fn cost(&self, diagonal: Diagonal, j: usize) -> f64 {
        let cost = |j| self.on(diagonal, j).filter(|&i| self.agree(i, j)).map_or(1.0, |i| self.distance(i, j));
        (j..self.recording.timed.len().min(j + WITNESSES)).map(cost).sum()
    }

    /// Short safepoints are much alike, so one that agrees needs its time and its successors to bear it out.
    fn confirmed(&self, i: usize, j: usize) -> bool {
        let next = (j + 1..self.recording.timed.len().min(j + WITNESSES))
            .filter_map(|next| Some((self.on(self.diagonal(i, j), next)?, next)));
        let votes: i32 = next.map(|(i, j)| if self.agree(i, j) { 1 } else { -1 }).sum();
        match self.lateness(i, j) {
            _ if self.precision == Precision::Exact => votes >= -1,
            Some(late) => votes >= -1 && late <= STAMP_SLACK,
            None => votes >= 0,
        }
    }

    /// The candidate that fits `j` best, after its cost.
    fn best(&self, candidates: Range<usize>, j: usize) -> Option<(f64, usize)> {
        let costs = candidates
            .filter(|&i| self.agree(i, j) && self.confirmed(i, j))
            .map(|i| (self.cost(self.diagonal(i, j), j), i));
        costs.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The log's records, from `from` on, that could have been stamped for this one.
    fn around(&self, j: usize, from: usize) -> Option<Range<usize>> {
        let end = self.traced(j).end_ns()?.saturating_add(self.shift?);
        let before = |time: i64| move |logged: &Safepoint| logged.end_ns() < Some(time);
        let start = from + self.log[from..].partition_point(before(end.saturating_sub(STAMP_SLACK)));
        let most = &self.log[start..self.log.len().min(start + MOST_CANDIDATES)];
        Some(start..start + most.partition_point(before(end.saturating_add(LATE_STAMP))))
    }

    /// The pairs whose lengths agree. If the shift was unknown, the first of them sets it.
    fn anchors(&mut self, stamped: bool) -> Vec<(usize, usize)> {
        let count = self.recording.timed.len();
        let mut diagonal = None;
        if self.shift.is_none() {
            // With no clock in common, look through the whole log for a few of the records.
            let probes = (0..count).step_by(count.div_ceil(16).max(1));
            let found = probes.filter_map(|j| {
                self.best(0..self.log.len(), j)
                    .map(|(cost, i)| (cost + (j + WITNESSES).saturating_sub(count) as f64, i, j))
            });
            let Some((_, i, j)) = found.min_by(|a, b| a.0.total_cmp(&b.0)) else { return Vec::new() };
            diagonal = Some(self.diagonal(i, j));
            let shifts = (j..count.min(j + WITNESSES)).filter_map(|next| {
                let logged = self.on(self.diagonal(i, j), next).filter(|&i| self.agree(i, next))?;
                Some(self.log[logged].begin_ns? - self.traced(next).begin_ns?)
            });
            self.shift = shifts.min().filter(|_| stamped);
        }
        let (mut anchors, mut from, mut misses) = (Vec::new(), 0, 0);
        let begins = self
            .shift
            .zip(self.log[0].begin_ns)
            .map(|(shift, begin)| begin.saturating_sub(shift).saturating_sub(STAMP_SLACK));
        let first = self.recording.safepoints.partition_point(|traced| traced.end_ns() < begins);
        for j in first..count {
            // Among many files most pairs are strangers, and that shows early.
            misses += usize::from(diagonal.is_none() && self.around(j, 0).is_some_and(|near| !near.is_empty()));
            if misses > 2 * MOST_CANDIDATES {
                break;
            }
            let expected = diagonal.and_then(|diagonal| self.on(diagonal, j));
            let found = expected.filter(|&i| i >= from && self.agree(i, j)).or_else(|| {
                let middle =
                    diagonal.map_or(from as i128, |diagonal| diagonal + i128::from(self.recording.timed[j].id));
                let [start, end] =
                    [-64, 64].map(|step| (middle + step).clamp(from as i128, self.log.len() as i128) as usize);
                let by_order = if middle < 0 { 0..0 } else { start..end };
                let (cost, i) = self.best(self.around(j, from).unwrap_or(by_order), j)?;
                // One record that looks like its neighbour is no reason to think that a line is missing.
                diagonal.is_none_or(|old| cost < self.cost(old, j)).then_some(i)
            });
            if let Some(i) = found {
                anchors.push((i, j));
                (diagonal, from) = (Some(self.diagonal(i, j)), i + 1);
            }
        }
        anchors
    }

    /// The anchors, and the records between them that stand in the same place.
    fn fill(&self, anchors: &[(usize, usize)]) -> Vec<(u32, u32)> {
        let mut pairs = Vec::with_capacity(anchors.len());
        let (mut from, mut next, mut before) = (0, 0, None);
        let count = self.recording.timed.len();
        for anchor in anchors.iter().copied().map(Some).chain([None]) {
            let (limit, stop) = anchor.unwrap_or((self.log.len(), count));
            let after = anchor.map(|(i, j)| self.diagonal(i, j));
            for j in next..stop {
                let misfit = |i: usize, j: usize| {
                    self.lateness(i, j)
                        .map_or(0, i64::unsigned_abs)
                        .saturating_add(self.log[i].total_ns.abs_diff(self.traced(j).total_ns))
                };
                let plausible = |&i: &usize| {
                    let near = self.lateness(i, j).is_none_or(|late| (-STAMP_SLACK..=LATE_STAMP).contains(&late));
                    near && self.same_operation(i, j) && (j + 1 == stop || misfit(i, j) <= misfit(i, j + 1))
                };
                let by_time = anchors.is_empty().then(|| self.around(j, from)).flatten().unwrap_or_default();
                let candidates =
                    [before, after].into_iter().flatten().filter_map(|diagonal| self.on(diagonal, j)).chain(by_time);
                let settled = before.is_some() && before == after;
                let candidates = candidates.filter(|i| (from..limit).contains(i) && (settled || plausible(i)));
                if let Some(i) = candidates.min_by_key(|&i| misfit(i, j)) {
                    pairs.push((i as u32, j as u32));
                    from = i + 1;
                }
            }
            if let Some((i, j)) = anchor {
                pairs.push((i as u32, j as u32));
                (from, next, before) = (i + 1, j + 1, after);
            }
        }
        pairs
    }

    /// How many safepoints both should have.
    fn overlap(&self, log_span: Option<Span>, pairs: &[(u32, u32)]) -> usize {
        let within = |safepoints: &[Safepoint], span: Span, shift: i64| {
            let place = |time: i64| {
                safepoints.partition_point(|safepoint| safepoint.begin_ns < Some(time.saturating_add(shift)))
            };
            place(span.last_ns).saturating_sub(place(span.first_ns))
        };
        let most = self.log.len().min(self.recording.timed.len());
        let overlap = match (self.shift, log_span, self.recording.span) {
            (Some(shift), Some(logged), Some(traced)) => {
                within(self.log, traced, shift).min(within(&self.recording.safepoints, logged, shift.saturating_neg()))
            }
            // Without times, a long stretch that agrees is proof enough.
            _ => most.min(pairs.len().max(16)),
        };
        overlap.max(pairs.len())
    }
}
