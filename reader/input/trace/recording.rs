//! What one load of the agent recorded.

use std::collections::BTreeMap;

use ttsp::trace::{self as format, Header, Sample, ThreadName, Throttle};

use super::Line;
use crate::input::clock::{LONGEST_NS, MOST_NS};
use crate::input::log::pauses::Pause;
use crate::input::names::Names;
use crate::model::{Evidence, Run, Safepoint, Span, Tally};

/// Enough to tell by them whether a log is of the same run.
const FIRST_PAUSES: usize = 64;

/// What the agent timed of one safepoint on its own clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timed {
    pub id: u64,
    /// The wait was at least this, and at most `stopped_ns`.
    pub waited_ns: u64,
    pub stopped_ns: u64,
    pub released_ns: u64,
}

/// One segment, or all of a recording's.
#[derive(Debug, Default)]
pub struct Recording {
    pub sources: Vec<String>,
    /// Its `recording` is empty if the file has lost its first line.
    pub header: Header,
    pub safepoints: Vec<Safepoint>,
    /// One for each of `safepoints`.
    pub timed: Vec<Timed>,
    /// By the safepoint's id.
    pub evidence: BTreeMap<u64, Evidence>,
    pub names: Vec<ThreadName>,
    pub jvmti_pauses: Tally,
    /// The first few of those.
    pub first_pauses: Vec<Pause>,
    pub span: Option<Span>,
    pub lost: u64,
    pub missing_segments: u64,
    pub ended: bool,
    gc_start: Option<u64>,
    pub(super) lines: u64,
}

impl Recording {
    pub(super) fn new(source: &str, header: Header) -> Self {
        Self { sources: vec![source.into()], header, ..Self::default() }
    }

    /// When it began, on the axis of [`Self::time`].
    pub fn began(&self) -> i64 {
        self.time(self.header.clock.monotonic_ns)
    }

    /// A reading of the monotonic clock as the uptime or, if that is unknown, as the time since the recording began.
    pub fn time(&self, monotonic_ns: u64) -> i64 {
        let clock = &self.header.clock;
        let time = i128::from(monotonic_ns) - i128::from(clock.monotonic_ns) + i128::from(clock.uptime_ns.unwrap_or(0));
        time.clamp((-MOST_NS / 4).into(), (MOST_NS / 4).into()) as i64
    }

    /// The wall-clock time of 0.
    pub fn origin(&self) -> Option<i64> {
        let unix = i64::try_from(self.header.clock.unix_ns).ok().filter(|unix| (1..MOST_NS).contains(unix))?;
        Some(unix - self.began())
    }

    pub(super) fn add(&mut self, line: Line, names: &mut Names) {
        if self.lines == 0 && self.header.segment == 0 && !self.header.recording.is_empty() {
            self.span = Some(Span::at(self.began()));
        }
        self.lines += 1;
        let at = match line {
            Line::Safepoint(record) => return self.safepoint(record, names),
            Line::Sample(sample) => {
                let at = sample.at_ns;
                self.evidence.entry(sample.safepoint).or_default().samples.push(*sample);
                at
            }
            Line::Name(name) => return self.names.push(name),
            Line::Throttle(Throttle { safepoint, throttled_ns }) => {
                return self.evidence.entry(safepoint).or_default().throttled_ns = Some(throttled_ns);
            }
            Line::GcStart(at) => *self.gc_start.insert(at),
            Line::GcFinish(at) => {
                if let Some(ns) =
                    self.gc_start.take().and_then(|start| at.checked_sub(start)).filter(|&ns| ns < LONGEST_NS)
                {
                    self.jvmti_pauses += Tally::of(ns);
                    if self.first_pauses.len() < FIRST_PAUSES {
                        self.first_pauses.push(Pause { end: Some(self.time(at)), ns, id: None });
                    }
                }
                at
            }
            Line::Lost(records) => {
                self.gc_start = None;
                return self.lost = self.lost.saturating_add(records);
            }
            Line::End(at) => {
                self.ended = true;
                at
            }
            Line::Alive(at) => at,
            Line::Header(_) | Line::Newer(_) => return,
        };
        let instant = Span::at(self.time(at));
        Span::cover(&mut self.span, Some(instant));
    }

    fn safepoint(&mut self, record: format::Safepoint, names: &mut Names) {
        let seen = record.seen;
        let safepoint = Safepoint {
            begin_ns: Some(self.time(record.begin_ns)),
            reaching_ns: record.reaching_ns,
            total_ns: record.total_ns,
            gc_pause_ns: record.gc_ns,
            operation: record.operation.and_then(|name| names.id(name.as_bytes())),
            provoked: record.provoked,
        };
        Span::cover(&mut self.span, safepoint.span());
        self.safepoints.push(safepoint);
        // From JDK 13 the log's wait includes what came before the polls were armed.
        let unarmed = record.wait.as_ref().filter(|_| self.header.jdk >= Some(13));
        let unarmed = unarmed.map_or(0, |wait| wait.gc_workers_ns.saturating_add(wait.threads_lock_ns));
        let armed = seen.waiting_ns.zip(seen.armed_ns).map_or(0, |(last, first)| last.saturating_sub(first));
        self.timed.push(Timed {
            id: record.id,
            waited_ns: armed.saturating_add(unarmed).min(LONGEST_NS),
            stopped_ns: seen.stopped_ns.unwrap_or(seen.released_ns).min(LONGEST_NS),
            released_ns: seen.released_ns.min(LONGEST_NS),
        });
        let sampled = self.evidence.last_key_value().is_some_and(|(&id, _)| id >= record.id)
            && self.evidence.contains_key(&record.id);
        if record.wait.is_some() || sampled {
            let evidence = self.evidence.entry(record.id).or_default();
            (evidence.seen, evidence.wait) = (seen, record.wait.map(|wait| *wait));
        }
    }

    /// An empty recording, for the records that follow this one's.
    pub fn continuation(&self) -> Self {
        let (sources, header) = (self.sources.clone(), self.header.clone());
        Self { sources, header, gc_start: self.gc_start, lines: self.lines, ..Self::default() }
    }

    /// Adds the records of a later segment.
    pub fn append(&mut self, mut later: Recording) {
        self.missing_segments += later.header.segment.saturating_sub(self.header.segment).saturating_sub(1);
        self.header = later.header;
        later.sources.retain(|source| !self.sources.contains(source));
        self.sources.append(&mut later.sources);
        self.safepoints.append(&mut later.safepoints);
        self.timed.append(&mut later.timed);
        for (id, mut more) in later.evidence {
            let evidence = self.evidence.entry(id).or_default();
            evidence.samples.append(&mut more.samples);
            evidence.throttled_ns = evidence.throttled_ns.or(more.throttled_ns);
            if more.seen != format::Seen::default() {
                (evidence.seen, evidence.wait) = (more.seen, more.wait);
            }
        }
        self.names.append(&mut later.names);
        self.jvmti_pauses += later.jvmti_pauses;
        Span::cover(&mut self.span, later.span);
        self.lost = self.lost.saturating_add(later.lost);
        self.ended |= later.ended;
    }

    /// Puts records in order, each once, and corrects the names of threads.
    pub fn settle(&mut self) {
        if !self.timed.is_sorted_by(|a, b| a.id < b.id) {
            let mut both: Vec<_> = self.timed.drain(..).zip(self.safepoints.drain(..)).collect();
            both.sort_by_key(|(timed, _)| (timed.id, u64::MAX - timed.released_ns));
            both.dedup_by_key(|(timed, _)| timed.id);
            (self.timed, self.safepoints) = both.into_iter().unzip();
        }
        for evidence in self.evidence.values_mut() {
            evidence.samples.sort_by_key(|sample| sample.at_ns);
            evidence.samples.dedup();
        }
        for ThreadName { safepoint, tid, name } in &self.names {
            let Some(evidence) = self.evidence.get_mut(safepoint) else { continue };
            let late =
                evidence.wait.iter_mut().flat_map(|wait| &mut wait.late).map(|late| (late.tid, &mut late.thread));
            let sampled = evidence.samples.iter_mut().map(|sample| (sample.tid, &mut sample.thread));
            late.chain(sampled).filter(|(id, _)| id == tid).for_each(|(_, thread)| *thread = Some(name.clone()));
        }
    }

    /// Takes the samples of a wait that began after the last recorded safepoint, and never ended.
    ///
    /// A trace that ended in good order has none, although a JVM exits from inside one last safepoint.
    pub fn unfinished(&mut self) -> Vec<Sample> {
        let last = self.timed.last().map(|timed| timed.id);
        let open = self.evidence.last_entry().filter(|entry| Some(*entry.key()) > last && !self.ended);
        open.map(|entry| entry.remove().samples).unwrap_or_default()
    }

    pub fn into_run(mut self) -> Run {
        let (unfinished, origin_unix_ns) = (self.unfinished(), self.origin());
        let index = |id| self.timed.binary_search_by_key(&id, |timed| timed.id).ok();
        Run {
            sources: self.sources,
            origin_unix_ns,
            axis_is_uptime: self.header.clock.uptime_ns.is_some(),
            trace: Some(self.header),
            span: self.span,
            evidence: self.evidence.into_iter().filter_map(|(id, evidence)| Some((index(id)?, evidence))).collect(),
            safepoints: self.safepoints,
            unfinished,
            jvmti_pauses: self.jvmti_pauses,
            ..Run::default()
        }
    }
}
