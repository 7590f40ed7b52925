//! Strings the messages of one file into pieces: stretches of one JVM run, in order.

use std::collections::BTreeMap;

use super::message::{Message, Record, Text};
use super::pauses::{self, Pause};
use super::stamp::{MOST_NS, Stamp};
use crate::input::{MS, Names, SECOND};
use crate::model::{LogFacts, Safepoint, Tally};

/// How many JVMs may take turns in one file.
const MOST_OPEN: usize = 64;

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
    pub speaker: Option<u32>,
    /// The pid or thread id on the VM thread's lines.
    pub writer: Option<u32>,
    pub clock: Option<Clock>,
    /// From each of these times on, the wall-clock time of 0.
    pub origins: Vec<(i64, i64)>,
    pub span: Option<(i64, i64)>,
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
    pub short_form: bool,
    pub handshakes: Tally,
    pub dropped: u64,
    pub unbalanced: u64,
    /// Where the stamps ran ahead of `Time since last` and stayed there: by how much, and since which record.
    drifts: Vec<(i64, u64)>,
    pub gaps: u64,
    /// Named by a timeout block, for the next record.
    pub late_threads: Vec<String>,
    banner_id: Option<u32>,
    /// Named by an `Entering` line, for the next record.
    pub operation: Option<u16>,
    pause_open: bool,
    rows_waited: bool,
    /// The last stamp that the VM thread is sure to have written.
    latest: Option<i64>,
    counted: i64,
    records: u64,
    last_record: (Option<u64>, u64),
}

#[derive(Default)]
pub struct Pieces {
    pub source: String,
    /// Most recently written last.
    pub open: Vec<Piece>,
    pub closed: Vec<Piece>,
    rotated: bool,
}

impl Pieces {
    pub fn add(&mut self, stamp: &Stamp, message: &Message, text: &[u8], names: &mut Names) {
        let string = |name: &Text| String::from_utf8_lossy(&text[name.clone()]).into_owned();
        let rotated = std::mem::replace(&mut self.rotated, *message == Message::Rotated);
        let piece = self.route(stamp, message, rotated);
        let now = piece.observe(stamp, message);
        match message {
            Message::Safepoint(record) => {
                let operation = record.operation.as_ref().and_then(|name| names.id(&text[name.clone()]));
                piece.safepoint(record, operation, now);
            }
            Message::Row(record, begin) => {
                piece.coarse |= begin.is_some();
                if begin.is_some() && piece.clock.is_none() {
                    piece.clock = Some(Clock::Uptime);
                }
                let own = begin.filter(|_| piece.clock == Some(Clock::Uptime));
                piece.rows.push(Safepoint {
                    begin_ns: if begin.is_some() { own } else { now.map(|now| now - record.total as i64) },
                    reaching_ns: record.reaching,
                    total_ns: record.total,
                    operation: record.operation.as_ref().and_then(|name| names.id(&text[name.clone()])),
                    ..Safepoint::default()
                });
            }
            Message::Entering(name) => piece.operation = names.id(&text[name.clone()]),
            Message::Pause { id, ns } => {
                // Without an id it is JDK 8's, stamped at its start.
                let end = now.map(|now| if id.is_some() { now } else { now + *ns as i64 });
                pauses::push(&mut piece.pauses, Pause { end, ns: *ns, id: *id });
                piece.facts.has_gc_pauses = true;
            }
            Message::PauseOpens => {
                piece.pauses.pop_if(|pause| pause.ns == 0);
                piece.pauses.push(Pause { end: now, ns: 0, id: None });
                piece.pause_open = true;
            }
            // The whole pause is longer than any of its phases.
            Message::Seconds(ns) => {
                if let Some(pause) = piece.pauses.last_mut().filter(|pause| piece.pause_open && pause.ns < *ns) {
                    pause.end = pause.end.map(|end| end + (ns - pause.ns) as i64);
                    pause.ns = *ns;
                    piece.facts.has_gc_pauses = true;
                }
            }
            Message::TimedOut(name) => piece.late_threads.push(string(name)),
            Message::Handshake(ns) => piece.handshakes.add(*ns),
            Message::Dropped(count) => piece.dropped = piece.dropped.saturating_add(*count),
            Message::Collector(name) | Message::Flags(Some(name)) => piece.facts.collector = Some((*name).into()),
            Message::Version(version) | Message::LegacyVersion(version) => {
                let version = string(version);
                let feature =
                    version.strip_prefix("1.").unwrap_or(&version).split(|c: char| !c.is_ascii_digit()).next();
                piece.facts.jdk = feature.and_then(|feature| feature.parse().ok());
                piece.facts.vm_version = Some(version);
            }
            Message::Cpus(cpus) => piece.facts.cpus = Some(*cpus),
            Message::Flags(None) | Message::Rotated | Message::Exit => {}
        }
    }

    /// The piece that a message continues, or a new one.
    fn route(&mut self, stamp: &Stamp, message: &Message, rotated: bool) -> &mut Piece {
        let banner = match message {
            Message::Collector(_) | Message::Version(_) => true,
            Message::LegacyVersion(_) => !rotated,
            _ => false,
        };
        let by_vm_thread = by_vm_thread(message);
        let agree = |a: Option<u32>, b: Option<u32>| a.is_none() || b.is_none() || a == b;
        let find = |test: &dyn Fn(&Piece) -> bool| {
            self.open.iter().rposition(|piece| agree(piece.speaker, stamp.speaker) && test(piece))
        };
        let found = find(&|piece| stamp.id.is_none() || piece.writer == stamp.id || piece.banner_id == stamp.id)
            .or_else(|| find(&|piece| !banner && !stamp.id_is_pid && (!by_vm_thread || piece.writer.is_none())));
        let mut continued = false;
        if let Some(index) = found {
            self.open[index..].rotate_left(1);
            continued = self.open.last().is_some_and(|piece| !piece.ends_before(stamp, message, banner));
            if !continued {
                self.closed.extend(self.open.pop());
            }
        }
        if !continued {
            if self.open.len() == MOST_OPEN {
                self.closed.push(self.open.remove(0));
            }
            self.open.push(Piece { sources: vec![self.source.clone()], ..Piece::default() });
        }
        let piece = self.open.last_mut().expect("one was found or added");
        piece.speaker = piece.speaker.or(stamp.speaker);
        if banner {
            (piece.from_start, piece.banner_id) = (true, stamp.id);
        } else if by_vm_thread {
            piece.writer = piece.writer.or(stamp.id);
        }
        // The thread that starts the JVM is not the VM thread, so a number that both print is the pid.
        if stamp.id_is_pid || (by_vm_thread && stamp.id.is_some() && piece.banner_id == stamp.id) {
            (piece.facts.pid, piece.banner_id) = (stamp.id, stamp.id);
        }
        piece
    }

    /// Takes the safepoints read so far, but for those within `hold` of the latest line.
    pub fn take(&mut self, hold: Option<i64>) -> Vec<Piece> {
        let mut taken = std::mem::take(&mut self.closed);
        taken.extend(self.open.iter_mut().map(|piece| piece.take(hold)));
        taken.iter_mut().for_each(Piece::finish);
        taken
    }

    pub fn finish(mut self) -> Vec<Piece> {
        self.closed.append(&mut self.open);
        self.closed.iter_mut().for_each(Piece::finish);
        self.closed
    }
}

fn by_vm_thread(message: &Message) -> bool {
    use Message::*;
    matches!(message, Safepoint(_) | Row(_, None) | Entering(_) | Pause { .. } | PauseOpens)
}

impl Piece {
    fn time(&self, stamp: &Stamp) -> Option<i64> {
        match self.clock? {
            Clock::Uptime => stamp.uptime,
            Clock::Nanos => stamp.nanos,
            Clock::Unix => stamp.unix,
            Clock::Counted => None,
        }
    }

    /// Whether the message is from another run, or from an earlier part of this one.
    fn ends_before(&self, stamp: &Stamp, message: &Message, banner: bool) -> bool {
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
        if !by_vm_thread(message) || stamp.fused {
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
        origins.is_some_and(|(unix, (_, origin))| unix - now > origin + latest + 5 * MS)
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
        self.cover(now, now);
        if by_vm_thread(message) {
            self.latest = Some(now);
        }
        if let Some(origin) = stamp.unix.map(|unix| unix - now)
            && self.origins.last().is_none_or(|(_, last)| last.abs_diff(origin) > 5 * MS as u64)
        {
            self.origins.push((now, origin));
        }
        Some(now)
    }

    pub fn cover(&mut self, from: i64, to: i64) {
        self.span = Some(self.span.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
    }

    fn safepoint(&mut self, record: &Record, operation: Option<u16>, mut end: Option<i64>) {
        let total = record.total as i64;
        if let Some(since) = record.since_last {
            // Two outputs that lead to one file print every line twice.
            if std::mem::replace(&mut self.last_record, (Some(since), record.total)) == (Some(since), record.total) {
                return;
            }
            self.counted = (self.counted + since as i64 + total).min(MOST_NS);
            if *self.clock.get_or_insert(Clock::Counted) == Clock::Counted {
                end = Some(self.counted);
            }
            if let Some(end) = end {
                if self.records == 0 {
                    self.previous_end = Some(end - total - since as i64);
                    self.cover(end - total - since as i64, end);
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
        if let Some(begin) = safepoint.begin_ns {
            self.cover(begin, begin + total);
        }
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

    pub fn finish(&mut self) {
        if self.clock != Some(Clock::Unix) {
            let lasting =
                |step: &&[(i64, u64)]| self.records - step[1].1 >= 8 || step[1].0.abs_diff(step[0].0) > SECOND as u64;
            self.gaps = self.drifts.windows(2).filter(lasting).count() as u64;
        }
        self.pauses.retain(|pause| pause.ns > 0);
        let rows = std::mem::take(&mut self.rows);
        if self.records > 0 {
            self.coarse = false;
            name_operations(&mut self.safepoints, &rows);
        } else if !rows.is_empty() {
            for row in &rows {
                if let Some(begin) = row.begin_ns {
                    self.cover(begin, begin + row.total_ns as i64);
                }
            }
            (self.safepoints, self.from_table) = (rows, true);
        }
    }

    /// Splits off what a follower can deliver, and forgets whatever would grow with time.
    fn take(&mut self, hold: Option<i64>) -> Self {
        let ripe = match (hold, self.span) {
            (None, _) => self.safepoints.len(),
            (Some(hold), Some((_, latest))) => self
                .safepoints
                .partition_point(|safepoint| safepoint.begin_ns < Some(latest - hold - safepoint.total_ns as i64)),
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

    pub fn moved(time: i64, shift: i64) -> i64 {
        time.saturating_add(shift).clamp(-MOST_NS, MOST_NS)
    }

    /// Puts its times on another clock or, without a shift, forgets them.
    pub fn move_by(&mut self, shift: Option<i64>) {
        let moved = |time: i64| shift.map(|shift| Self::moved(time, shift));
        self.safepoints.iter_mut().for_each(|safepoint| safepoint.begin_ns = safepoint.begin_ns.and_then(moved));
        self.pauses.iter_mut().for_each(|pause| pause.end = pause.end.and_then(moved));
        self.span = self.span.and_then(|(from, to)| moved(from).zip(moved(to)));
        self.previous_end = self.previous_end.and_then(moved);
        let origins = self.origins.iter().filter_map(|&(time, origin)| moved(time).zip(origin.checked_sub(shift?)));
        self.origins = origins.collect();
    }

    /// The wall-clock time of 0, as of `time`.
    pub fn origin_at(&self, time: i64) -> Option<i64> {
        let index = self.origins.partition_point(|(from, _)| *from <= time);
        self.origins.get(index.saturating_sub(1)).map(|(_, origin)| *origin)
    }
}

/// JDK 8's records name no operation, but its table does. Returns how many rows found their record.
pub fn name_operations(safepoints: &mut [Safepoint], rows: &[Safepoint]) -> usize {
    let (mut next, mut found) = (0, 0);
    for row in rows {
        let Some(begin) = row.begin_ns else { continue };
        // The table keeps its start times in 32-bit floats.
        let slack = 2 * MS + begin.abs() / (1 << 23);
        next += safepoints[next..].partition_point(|safepoint| safepoint.begin_ns < Some(begin - slack));
        let same = |safepoint: &Safepoint| {
            let whole_ms = |ns: Option<u64>| ns.map(|ns| ns / MS as u64);
            safepoint.begin_ns <= Some(begin + slack + 20 * MS)
                && (safepoint.reaching_ns.is_none() || whole_ms(safepoint.reaching_ns) == whole_ms(row.reaching_ns))
                && safepoint.total_ns >= row.total_ns
        };
        if let Some(step) = safepoints[next..].iter().take(16).position(same) {
            let safepoint = &mut safepoints[next + step];
            safepoint.operation = safepoint.operation.or(row.operation);
            (next, found) = (next + step + 1, found + 1);
        }
    }
    found
}
