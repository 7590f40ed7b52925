//! Finds what matters in a block of lines. It keeps no state, so blocks can be scanned side by side.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::Span;
use aho_corasick::packed::{Config, Searcher};
use memchr::{memchr2, memmem::Finder, memrchr2};
use serde::Deserialize;

use super::log::message::{self, Cue, LEGACY_ROW, Message, NEEDLES, Outcome};
use super::log::stamp::{self, Stamp};
use super::trace;

static SEARCHER: LazyLock<Searcher> = LazyLock::new(|| {
    let build = |config: &mut Config| config.builder().extend(NEEDLES.map(|(needle, _)| needle)).build();
    build(&mut Config::new()).or_else(|| build(Config::new().only_rabin_karp(true))).expect("the needles are few")
});
static ROW: LazyLock<Finder> = LazyLock::new(|| Finder::new(LEGACY_ROW));

#[derive(Default)]
pub struct Batch {
    pub messages: Vec<(Stamp, Message)>,
    /// The names that `messages` point into.
    pub text: Vec<u8>,
    pub records: Vec<trace::Line>,
    pub lines: u64,
    pub damage: Damage,
    /// JSON lines that are not whole. They are damage in a trace, and an application's business in a log.
    pub bad_json: Damage,
    /// There is a trace's header, but not as the agent wrote it.
    pub unread_header: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Damage {
    pub count: u64,
    /// Its line number and its text.
    pub first: Option<(u64, String)>,
}

impl Damage {
    /// Adds the damage of a later block, which follows `lines` lines.
    pub fn extend(&mut self, later: Damage, lines: u64) {
        self.count += later.count;
        self.first = self.first.take().or(later.first.map(|(number, text)| (lines + number, text)));
    }

    fn add(&mut self, block: &[u8], line: &Range<usize>) {
        self.count += 1;
        self.first.get_or_insert_with(|| {
            let text = String::from_utf8_lossy(&block[line.start..line.end.min(line.start + 240)]);
            (count_lines(&block[..line.start]) + 1, text.replace(char::is_control, "\u{fffd}"))
        });
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// A line as Docker's json-file driver, `journalctl -o json` or a log shipper wraps it.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(alias = "MESSAGE", alias = "message", alias = "textPayload", borrow)]
    log: Cow<'a, str>,
    #[serde(rename = "_PID")]
    pid: Option<String>,
}

pub fn scan(block: &[u8], batch: &mut Batch) {
    batch.messages.clear();
    batch.text.clear();
    batch.lines = count_lines(block);
    scan_text(&with_plain_spaces(block), batch, true);
}

/// A log that was copied from a web page has no-break spaces. Those in a trace are its threads' own.
fn with_plain_spaces(block: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(0xa0, block).is_none() {
        return block.into();
    }
    let mut plain = Vec::with_capacity(block.len());
    for line in block.split_inclusive(|&byte| byte == b'\n') {
        let mut from = 0;
        for at in memchr::memchr_iter(0xa0, line).filter(|&at| line[0] != b'{' && line[..at].ends_with(&[0xc2])) {
            plain.extend_from_slice(&line[from..at - 1]);
            plain.push(b' ');
            from = at + 1;
        }
        plain.extend_from_slice(&line[from..]);
    }
    plain.into()
}

fn scan_text(block: &[u8], batch: &mut Batch, outermost: bool) {
    let row = |from: usize| ROW.find(&block[from..]).map(|at| from + at);
    let search = |from: usize| SEARCHER.find_in(block, Span { start: from, end: block.len() });
    let (mut next, mut next_row) = (search(0), row(0));
    let (mut from, mut line) = (0, 0..0);
    loop {
        // Trace records come back to back, and need no search.
        let (found, cue) = if block[from..].starts_with(b"\n{\"type\"") {
            (from + 2..from + 8, Cue::Type)
        } else {
            if next.is_some_and(|found| found.start() < from) {
                next = search(from);
            }
            if next_row.is_some_and(|at| at < from) {
                next_row = row(from);
            }
            match (next, next_row) {
                (Some(found), row) if row.is_none_or(|at| found.start() < at) => {
                    (found.range(), NEEDLES[found.pattern()].1)
                }
                (_, Some(at)) => (at..at + LEGACY_ROW.len(), Cue::Row),
                (_, None) => return,
            }
        };
        if found.start >= line.end {
            line = memrchr2(b'\n', b'\r', &block[..found.start]).map_or(0, |at| at + 1)
                ..memchr2(b'\n', b'\r', &block[found.end..]).map_or(block.len(), |at| found.end + at);
            if outermost && json(block, &line, batch) {
                from = line.end;
                continue;
            }
        }
        batch.unread_header |= cue == Cue::Type && is_header(&block[found.end..line.end]);
        let within = found.start - line.start..found.end - line.start;
        let end = match message::read(cue, &block[line.clone()], within, &mut batch.text) {
            Outcome::Read(stamp, message, end) => {
                batch.messages.push((stamp, message));
                end
            }
            Outcome::Skip(end) => end,
            Outcome::Damaged(end) => {
                batch.damage.add(block, &line);
                end
            }
        };
        from = (line.start + end).max(found.end);
    }
}

/// Whether the key `type` has the value of a trace's first record.
fn is_header(after: &[u8]) -> bool {
    after.strip_prefix(b":").is_some_and(|value| value.trim_ascii_start().starts_with(b"\"header\""))
}

/// Reads the line if it is a trace's record or a wrapped line of a log.
fn json(block: &[u8], line: &Range<usize>, batch: &mut Batch) -> bool {
    let text = &block[line.clone()];
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    if !text.starts_with(b"{\"") && !text.starts_with(b"{ ") {
        return false;
    }
    // Checking first is several times faster for text that is whole.
    let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed);
    match trace::parse(&text) {
        Ok(Some(record)) => batch.records.push(record),
        Ok(None) => {
            let Ok(envelope) = serde_json::from_str::<Envelope>(&text) else { return true };
            let (before, damage) = (batch.messages.len(), std::mem::take(&mut batch.damage));
            scan_text(envelope.log.as_bytes(), batch, false);
            if std::mem::replace(&mut batch.damage, damage).count > 0 {
                batch.damage.add(block, line);
            }
            for (stamp, _) in &mut batch.messages[before..] {
                stamp.speaker = envelope.pid.as_ref().map(|pid| stamp::hash(pid.as_bytes()));
            }
        }
        Err(_) => {
            batch.bad_json.add(block, line);
            // An application's unfinished JSON may have a record of the log after it.
            return text.starts_with("{\"type\":\"sample\"");
        }
    }
    true
}
