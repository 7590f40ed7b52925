//! A stretch of one JVM's log, built up a message at a time.

use std::collections::BTreeMap;

use super::message::{Message, Record, Text};
use super::pauses::{self, Pause};
use super::stamp::Stamp;
use super::table;
use crate::input::clock::{MOST_NS, MS, ORIGIN_SLACK, SECOND, moved, same_origin};
use crate::input::names::Names;
use crate::model::{Evidence, LogFacts, Run, Safepoint, Span, Tally};

/// The clock that a piece's times are on, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clock {
    Uptime,
    Nanos,
    Unix,
    /// No stamps: the sum of every `Time since last` and `Total` so far.
    Counted,
}

#[derive(Debug, Default)]
pub struct Piece {
    pub sources: Vec<String>,
    pub facts: LogFacts,
    /// The container or service that wrote it. See [`Stamp::speaker`].
    pub speaker: Option<u32>,
    /// The pid or thread id on the VM thread's lines.
    pub writer: Option<u32>,
    pub clock: Option<Clock>,
    /// From each of these times on, the wall-clock time of 0.
    pub origins: Vec<(i64, i64)>,
    pub span: Option<Span>,
    /// It has the JVM's first lines.
    pub from_start: bool,
    /// When the safepoint before its first one ended.
    pub previous_end: Option<i64>,
    pub safepoints: Vec<Safepoint>,
    /// By index into `safepoints`.
    pub timed_out: BTreeMap<usize, Vec<String>>,
    /// Pauses that belong to no safepoint yet.
    pub pauses: Vec<Pause>,
    /// Table rows, which stand in for safepoints where there are no records.
    pub rows: Vec<Safepoint>,
    pub from_table: bool,
    /// Its figures are whole milliseconds.
    pub coarse: bool,
    /// Its records are JDK 13's single lines, with HotSpot's clock readings unrounded.
    pub one_line: bool,
    /// See [`Record::short_form`].
    pub short_form: bool,
    pub handshakes: Tally,
    /// Messages that asynchronous logging dropped.
    pub dropped: u64,
    /// Records whose parts do not add up.
    pub unbalanced: u64,
    /// Where the stamps ran ahead of `Time since last` and stayed there: by how much, and since which record.
    drifts: Vec<(i64, u64)>,
    /// Places where records are missing.
    pub gaps: u64,
    /// Named by a timeout block, for the next record.
    pub late_threads: Vec<String>,
    /// The pid or thread id on the lines with which the JVM started.
    pub(super) banner_id: Option<u32>,
    /// Named by an `Entering` line, for the next record.
    pub operation: Option<u16>,
    /// A pause of JDK 8 has begun, and its length may still follow.
    pause_open: bool,
    /// A follower has held the rows back once already.
    rows_waited: bool,
    /// The last stamp that the VM thread is sure to have written.
    latest: Option<i64>,
    /// The time on [`Clock::Counted`].
    counted: i64,
    /// All so far, with those that a follower has taken.
    records: u64,
    /// Its `Time since last` and its total.
    last_record: Option<(u64, u64)>,
}

impl Piece {
    pub(super) fn new(source: &str) -> Self {
        Self { sources: vec![source.into()], ..Self::default() }
    }

    /// `text` holds the names that the message points into.
    pub(super) fn add(&mut self, stamp: &Stamp, message: &Message, text: &[u8], names: &mut Names) {
        let string = |name: &Text| String::from_utf8_lossy(&text[name.clone()]).into_owned();
        let now = self.observe(stamp, message);
        match message {
            Message::Safepoint(record) => {
                let operation = record.operation.as_ref().and_then(|name| names.id(&text[name.clone()]));
                self.safepoint(record, operation, now);
            }
            Message::Row(record, begin) => {
                self.coarse |= begin.is_some();
                if begin.is_some() && self.clock.is_none() {
                    self.clock = Some(Clock::Uptime);
                }
                let own = begin.filter(|_| self.clock == Some(Clock::Uptime));
                self.rows.push(Safepoint {
                    begin_ns: if begin.is_some() { own } else { now.map(|now| now - record.total as i64) },
                    reaching_ns: record.reaching,
                    total_ns: record.total,
                    operation: record.operation.as_ref().and_then(|name| names.id(&text[name.clone()])),
                    ..Safepoint::default()
                });
            }
            Message::Entering(name) => self.operation = names.id(&text[name.clone()]),
            Message::Pause { id, ns } => {
                // Without an id it is JDK 8's, stamped at its start.
                let end = now.map(|now| if id.is_some() { now } else { now + *ns as i64 });
                pauses::push(&mut self.pauses, Pause { end, ns: *ns, id: *id });
                self.facts.has_gc_pauses = true;
            }
            Message::PauseOpens => {
                self.pauses.pop_if(|pause| pause.ns == 0);
                self.pauses.push(Pause { end: now, ns: 0, id: None });
                self.pause_open = true;
            }
            // The whole pause is longer than any of its phases.
            Message::Seconds(ns) => {
                if let Some(pause) = self.pauses.last_mut().filter(|pause| self.pause_open && pause.ns < *ns) {
                    pause.end = pause.end.map(|end| end + (ns - pause.ns) as i64);
                    pause.ns = *ns;
                    self.facts.has_gc_pauses = true;
                }
            }
            Message::TimedOut(name) => self.late_threads.push(string(name)),
            Message::Handshake(ns) => self.handshakes += Tally::of(*ns),
            Message::Dropped(count) => self.dropped = self.dropped.saturating_add(*count),
            Message::Collector(name) | Message::Flags(Some(name)) => self.facts.collector = Some((*name).into()),
            Message::Version(version) | Message::LegacyVersion(version) => {
                let version = string(version);
                let feature =
                    version.strip_prefix("1.").unwrap_or(&version).split(|c: char| !c.is_ascii_digit()).next();
                self.facts.jdk = feature.and_then(|feature| feature.parse().ok());
                self.facts.vm_version = Some(version);
            }
            Message::Cpus(cpus) => self.facts.cpus = Some(*cpus),
            Message::Flags(None) | Message::Rotated | Message::Exit => {}
        }
    }

    fn time(&self, stamp: &Stamp) -> Option<i64> {
        match self.clock? {
            Clock::Uptime => stamp.uptime,
            Clock::Nanos => stamp.nanos,
            Clock::Unix => stamp.unix,
            Clock::Counted => None,
        }
    }

    /// Whether the message is from another run, or from an earlier part of this one.
    pub(super) fn ends_before(&self, stamp: &Stamp, message: &Message, banner: bool) -> bool {
        if banner {
            let again = match message {
                Message::Collector(_) => self.facts.collector.is_some(),
                _ => self.facts.vm_version.is_some(),
            };
            return again || self.records > 0 || !self.pauses.is_empty() || !self.rows.is_empty();
        }
        if let Message::Row(_, Some(begin)) = message {
            return self.rows.last().and_then(|row| row.begin_ns).is_some_and(|last| *begin < last);
        }
        let (Some(now), Some(latest)) = (self.time(stamp), self.latest) else { return false };
        if !message.is_by_vm_thread() || stamp.fused {
            return false;
        }
        if now < latest - if self.one_line { MS } else { 10 * MS } {
            return true;
        }
        let previous_end = match message {
            Message::Safepoint(record) => record.since_last.map(|since| now - (record.total + since) as i64),
            _ => None,
        };
        // A JVM's first record counts `Time since last` from its start.
        let first = self.safepoints.first().and_then(|safepoint| safepoint.begin_ns);
        if self.clock != Some(Clock::Unix) && previous_end.zip(first).is_some_and(|(end, first)| end < first - SECOND) {
            return true;
        }
        // By its uptime this JVM started after the last line. If the clock only stepped, `merge` mends the cut.
        let origins = stamp.unix.zip(self.origins.last()).filter(|_| self.clock == Some(Clock::Uptime));
        origins.is_some_and(|(unix, (_, origin))| unix - now > origin + latest + ORIGIN_SLACK)
    }

    /// The time of a message on the piece's clock.
    fn observe(&mut self, stamp: &Stamp, message: &Message) -> Option<i64> {
        if self.clock.is_none() {
            let clocks = [(stamp.uptime, Clock::Uptime), (stamp.nanos, Clock::Nanos), (stamp.unix, Clock::Unix)];
            self.clock = clocks.iter().find(|(time, _)| time.is_some()).map(|(_, clock)| *clock);
        }
        let now = self.time(stamp)?;
        if stamp.fused {
            // Another thread's stamp is still close, unless it ran into other digits.
            return self
                .latest
                .is_none_or(|latest| (latest - SECOND..latest + 3600 * SECOND).contains(&now))
                .then_some(now);
        }
        Span::cover(&mut self.span, Some(Span::at(now)));
        if message.is_by_vm_thread() {
            self.latest = Some(now);
        }
        if let Some(origin) = stamp.unix.map(|unix| unix - now)
            && self.origins.last().is_none_or(|&(_, last)| !same_origin(last, origin))
        {
            self.origins.push((now, origin));
        }
        Some(now)
    }

    fn safepoint(&mut self, record: &Record, operation: Option<u16>, mut end: Option<i64>) {
        let total = record.total as i64;
        if let Some(since) = record.since_last {
            // Two outputs that lead to one file print every line twice.
            if self.last_record.replace((since, record.total)) == Some((since, record.total)) {
                return;
            }
            self.counted = (self.counted + since as i64 + total).min(MOST_NS);
            if *self.clock.get_or_insert(Clock::Counted) == Clock::Counted {
                end = Some(self.counted);
            }
            if let Some(end) = end {
                if self.records == 0 {
                    self.previous_end = Some(end - total - since as i64);
                    Span::cover(&mut self.span, self.previous_end.map(Span::at));
                }
                self.note_drift(end - self.counted);
            }
            (self.one_line, self.short_form) = (true, record.short_form);
            self.rows.clear();
        }
        let mut safepoint = Safepoint {
            begin_ns: end.map(|end| end - total),
            reaching_ns: record.reaching,
            total_ns: record.total,
            operation: operation.or(self.operation.take()),
            ..Safepoint::default()
        };
        pauses::claim(&mut self.pauses, &mut safepoint);
        Span::cover(&mut self.span, safepoint.span());
        if !self.late_threads.is_empty() {
            self.timed_out.insert(self.safepoints.len(), std::mem::take(&mut self.late_threads));
        }
        self.pause_open = false;
        self.records += 1;
        self.unbalanced += u64::from(record.unbalanced);
        self.safepoints.push(safepoint);
    }

    /// A stamp that was taken late runs ahead once. After a lost record, every stamp does.
    fn note_drift(&mut self, drift: i64) {
        const STEP: i64 = 3 * MS;
        let mut since = self.records;
        while let Some((_, earlier)) = self.drifts.pop_if(|(level, _)| *level > drift) {
            since = earlier;
        }
        if self.drifts.last().is_none_or(|(level, _)| drift > level.saturating_add(STEP)) {
            self.drifts.push((drift, since));
        }
    }

    pub(super) fn finish(&mut self) {
        if self.clock != Some(Clock::Unix) {
            let lasting =
                |step: &&[(i64, u64)]| self.records - step[1].1 >= 8 || step[1].0.abs_diff(step[0].0) > SECOND as u64;
            self.gaps = self.drifts.windows(2).filter(lasting).count() as u64;
        }
        self.pauses.retain(|pause| pause.ns > 0);
        let rows = std::mem::take(&mut self.rows);
        if self.records > 0 {
            self.coarse = false;
            table::name_operations(&mut self.safepoints, &rows);
        } else if !rows.is_empty() {
            Span::cover(&mut self.span, Span::hull(rows.iter().filter_map(Safepoint::span)));
            (self.safepoints, self.from_table) = (rows, true);
        }
    }

    /// Splits off what a follower can deliver, and forgets whatever would grow with time.
    pub(super) fn take(&mut self, hold: Option<i64>) -> Self {
        let ripe = match (hold, self.span) {
            (None, _) => self.safepoints.len(),
            (Some(hold), Some(span)) => {
                self.safepoints.partition_point(|safepoint| safepoint.end_ns() < Some(span.last_ns - hold))
            }
            // Without stamps there is no telling which are old.
            (Some(_), None) => self.safepoints.len().saturating_sub(256),
        };
        let (held, later) = (self.safepoints.split_off(ripe), self.timed_out.split_off(&ripe));
        let later = later.into_iter().map(|(index, threads)| (index - ripe, threads)).collect();
        // The first row may be the twin of a record that is about to be written.
        let rows_ripe = self.records > 0 || self.rows_waited || self.rows.len() > 1;
        self.rows_waited |= !self.rows.is_empty();
        self.pauses.drain(..self.pauses.len().saturating_sub(16));
        self.origins.drain(..self.origins.len().saturating_sub(16));
        self.late_threads.truncate(4096);
        self.drifts.clear();
        Self {
            sources: self.sources.clone(),
            facts: self.facts.clone(),
            origins: self.origins.clone(),
            safepoints: std::mem::replace(&mut self.safepoints, held),
            timed_out: std::mem::replace(&mut self.timed_out, later),
            rows: if rows_ripe { std::mem::take(&mut self.rows) } else { Vec::new() },
            handshakes: std::mem::take(&mut self.handshakes),
            from_start: false,
            previous_end: None,
            pauses: Vec::new(),
            drifts: Vec::new(),
            late_threads: Vec::new(),
            ..*self
        }
    }

    /// Puts its times on another clock or, without a shift, forgets them.
    pub fn move_by(&mut self, shift: Option<i64>) {
        self.span = self.span.zip(shift).map(|(span, shift)| span.map(|time| moved(time, shift)));
        let moved = |time: i64| shift.map(|shift| moved(time, shift));
        self.safepoints.iter_mut().for_each(|safepoint| safepoint.begin_ns = safepoint.begin_ns.and_then(moved));
        self.pauses.iter_mut().for_each(|pause| pause.end = pause.end.and_then(moved));
        self.previous_end = self.previous_end.and_then(moved);
        let origins = self.origins.iter().filter_map(|&(time, origin)| moved(time).zip(origin.checked_sub(shift?)));
        self.origins = origins.collect();
    }

    /// How much longer a GC pause may be than its safepoint's figures allow: whole milliseconds hide cleanup and work.
    pub fn pause_slack(&self) -> u64 {
        if self.coarse { 2 * MS as u64 } else { 0 }
    }

    /// The wall-clock time of 0, as of `time`.
    pub fn origin_at(&self, time: i64) -> Option<i64> {
        let index = self.origins.partition_point(|(from, _)| *from <= time);
        self.origins.get(index.saturating_sub(1)).map(|(_, origin)| *origin)
    }

    pub fn into_run(self) -> Run {
        let evidence = |(index, timed_out)| (index, Evidence { timed_out, ..Evidence::default() });
        let mut origins = self.origins;
        Run {
            sources: self.sources,
            log: Some(self.facts),
            origin_unix_ns: (!origins.is_empty()).then(|| origins.remove(0).1),
            clock_steps: origins,
            axis_is_uptime: self.clock == Some(Clock::Uptime),
            span: self.span,
            safepoints: self.safepoints,
            evidence: self.timed_out.into_iter().map(evidence).collect(),
            handshakes: self.handshakes,
            ..Run::default()
        }
    }
}
