//! Reads the agent's records, and puts segments together into recordings.

use std::collections::BTreeMap;

use serde::Deserialize;
use ttsp::trace::{self as format, FORMAT_VERSION, Header, Sample, ThreadName, Throttle};

use super::log::stamp::{LONGEST_NS, MOST_NS, integer};
use super::{Names, SECOND};
use crate::model::{Evidence, Safepoint, Tally};
use crate::units::counted;

pub enum Line {
    Header(Box<Header>),
    /// A header that this reader would misread, with its format.
    Newer(u32),
    Safepoint(format::Safepoint),
    Sample(Box<Sample>),
    Name(ThreadName),
    Throttle(Throttle),
    GcStart(u64),
    GcFinish(u64),
    Lost(u64),
    End(u64),
    /// Says only that the JVM was alive.
    Alive(u64),
}

/// `Ok(None)` is JSON, but no record that this reader knows.
///
/// The type is read first and the line then parsed as that, which is several times faster than `Record` is.
pub fn parse(text: &str) -> serde_json::Result<Option<Line>> {
    #[derive(Deserialize)]
    struct Common {
        #[serde(rename = "type", default)]
        kind: serde_json::Value,
    }
    #[derive(Deserialize)]
    struct Event {
        at_ns: u64,
        #[serde(default)]
        records: u64,
    }
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    use serde_json::from_str;
    let common;
    let leading = text
        .strip_prefix("{\"type\":\"")
        .and_then(|rest| rest.split_at_checked(rest.bytes().position(|byte| byte == b'"')?));
    let kind = match leading {
        Some((kind, _)) => kind,
        None => {
            common = from_str::<Common>(text)?;
            common.kind.as_str().unwrap_or_default()
        }
    };
    let at = || match leading.and_then(|(_, rest)| integer(rest.strip_prefix("\",\"at_ns\":")?.as_bytes())) {
        Some((at_ns, b"}")) => Ok(at_ns),
        _ => from_str::<Event>(text).map(|event| event.at_ns),
    };
    Ok(Some(match kind {
        "safepoint" => {
            let record: format::Safepoint = from_str(text)?;
            if record.total_ns.max(record.reaching_ns.max(record.gc_ns).unwrap_or(0)) >= LONGEST_NS {
                return Err(serde::de::Error::custom("too long to be a safepoint"));
            }
            Line::Safepoint(record)
        }
        "gc_start" => Line::GcStart(at()?),
        "gc_finish" => Line::GcFinish(at()?),
        "thread_start" | "thread_end" => Line::Alive(at()?),
        "sample" => Line::Sample(from_str(text)?),
        "thread_name" => Line::Name(from_str(text)?),
        "throttle" => Line::Throttle(from_str(text)?),
        "lost" => Line::Lost(from_str::<Event>(text)?.records),
        "end" => Line::End(at()?),
        "header" => match from_str::<Version>(text)?.format {
            newer if newer > FORMAT_VERSION => Line::Newer(newer),
            _ => Line::Header(from_str(text)?),
        },
        _ => return from_str::<serde::de::IgnoredAny>(text).map(|_| None),
    }))
}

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
    /// When the first of those ended, and their lengths.
    pub first_pauses: Vec<(i64, u64)>,
    pub span: Option<(i64, i64)>,
    pub lost: u64,
    pub missing_segments: u64,
    pub ended: bool,
    gc_start: Option<u64>,
    lines: u64,
}

#[derive(Default)]
pub struct Segments {
    pub source: String,
    pub segments: Vec<Recording>,
    pub newer_format: Option<u32>,
}

impl Segments {
    pub fn add(&mut self, line: Line, names: &mut Names) {
        let start = |header| Recording { sources: vec![self.source.clone()], header, ..Recording::default() };
        match line {
            Line::Newer(format) => self.newer_format = Some(format),
            Line::Header(header) => self.segments.push(start(*header)),
            line => {
                if self.segments.is_empty() && matches!(line, Line::Safepoint(_)) {
                    self.segments.push(start(Header::default()));
                }
                if let Some(segment) = self.segments.last_mut() {
                    segment.add(line, names);
                }
            }
        }
    }
}

impl Recording {
    /// A reading of the monotonic clock as the uptime or, if that is unknown, as the time since the recording began.
    pub fn time(&self, monotonic_ns: u64) -> i64 {
        let clock = &self.header.clock;
        let time = i128::from(monotonic_ns) - i128::from(clock.monotonic_ns) + i128::from(clock.uptime_ns.unwrap_or(0));
        time.clamp((-MOST_NS / 4).into(), (MOST_NS / 4).into()) as i64
    }

    /// The wall-clock time of 0.
    pub fn origin(&self) -> Option<i64> {
        let clock = &self.header.clock;
        let unix = i64::try_from(clock.unix_ns).ok().filter(|unix| (1..MOST_NS).contains(unix))?;
        Some(unix - self.time(clock.monotonic_ns))
    }

    fn cover(&mut self, from: i64, to: i64) {
        self.span = Some(self.span.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
    }

    fn add(&mut self, line: Line, names: &mut Names) {
        if self.lines == 0 && self.header.segment == 0 && !self.header.recording.is_empty() {
            let began = self.time(self.header.clock.monotonic_ns);
            self.cover(began, began);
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
                    self.jvmti_pauses.add(ns);
                    if self.first_pauses.len() < 64 {
                        self.first_pauses.push((self.time(at), ns));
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
        self.cover(self.time(at), self.time(at));
    }

    fn safepoint(&mut self, record: format::Safepoint, names: &mut Names) {
        let (begin, seen) = (self.time(record.begin_ns), record.seen);
        self.cover(begin, begin + record.total_ns as i64);
        self.safepoints.push(Safepoint {
            begin_ns: Some(begin),
            reaching_ns: record.reaching_ns,
            total_ns: record.total_ns,
            gc_pause_ns: record.gc_ns,
            operation: record.operation.and_then(|name| names.id(name.as_bytes())),
            provoked: record.provoked,
        });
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
        self.jvmti_pauses.merge(later.jvmti_pauses);
        if let Some((from, to)) = later.span {
            self.cover(from, to);
        }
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
    /// A JVM exits inside a safepoint, so in a trace that ended in good order only a long one is news. A trace that
    /// ends in good order has none: a JVM exits from inside one last safepoint.
    pub fn unfinished(&mut self) -> Vec<Sample> {
        let last = self.timed.last().map(|timed| timed.id);
        self.evidence
            .last_entry()
            .filter(|entry| Some(*entry.key()) > last && !self.ended)
            .map(|entry| entry.remove().samples)
            .filter(|samples| !self.ended || samples.iter().any(|sample| sample.waited_ns >= SECOND as u64))
            .unwrap_or_default()
    }

    pub fn notes(&self, notes: &mut Vec<String>) {
        let name = self.sources.last().map_or("", String::as_str);
        if self.header.recording.is_empty() {
            notes.push(format!("{name} has lost its header, so its JVM and its clock are unknown."));
        }
        if self.missing_segments > 0 {
            let segments = counted(self.missing_segments, "segment");
            notes
                .push(format!("{name}: the trace lacks {segments}, which rotation dropped or which you did not give."));
        }
        if self.lost > 0 {
            let records = counted(self.lost, "record");
            notes.push(format!(
                "{name}: the agent dropped {records} so as not to hold the JVM up, so counts are lower bounds."
            ));
        }
    }
}

/// Segments may come in any order, and more than once.
pub fn recordings(mut segments: Vec<Recording>) -> Vec<Recording> {
    fn key(segment: &Recording) -> (&str, Option<u64>, u64) {
        let headless = segment.header.recording.is_empty();
        let first = segment.safepoints.first().filter(|_| headless).map(|safepoint| safepoint.total_ns);
        (&segment.header.recording, first, segment.header.segment)
    }
    segments.sort_by(|a, b| key(a).cmp(&key(b)).then(b.lines.cmp(&a.lines)));
    segments.dedup_by(|a, b| key(a) == key(b));
    let mut recordings: Vec<Recording> = Vec::new();
    for mut segment in segments {
        let id = &segment.header.recording;
        match recordings.last_mut().filter(|last| !id.is_empty() && last.header.recording == *id) {
            Some(recording) => recording.append(segment),
            None => {
                segment.missing_segments = segment.header.segment;
                recordings.push(segment);
            }
        }
    }
    recordings.iter_mut().for_each(Recording::settle);
    recordings
}
