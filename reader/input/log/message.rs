//! The messages of every dialect. Each is found by a few bytes anywhere in a line, and then read in place.

use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

use super::stamp::{Stamp, decimal, integer, split_decimal};
use crate::input::clock::{LONGEST_NS, MOST_NS};

/// No message is longer, so no search goes further.
const REACH: usize = 1024;
const STOPPED: &[u8] = b"Total time for which application threads were stopped: ";
const COMPLETION: &[u8] = b"Total completion time: ";

/// Which message a needle gives away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    OneLine,
    Stopped,
    /// The end of a record whose start is missing: a whole one is consumed from its start.
    Tail,
    Entering,
    Pause,
    LegacyGc,
    Seconds,
    Row,
    Thread,
    Handshake,
    Dropped,
    Using,
    Version,
    Cpus,
    LegacyVersion,
    Flags,
    Rotated,
    Exit,
    /// Not a log's: the key that every record of a trace has.
    Type,
}

/// The search is by the first four bytes of each, so those should be rare in other lines.
pub const NEEDLES: [(&str, Cue); 24] = [
    ("Safepoint \"", Cue::OneLine),
    ("Safepoint \\\"", Cue::OneLine),
    ("Total time for which", Cue::Stopped),
    ("were stopped: ", Cue::Tail),
    ("ns, Total: ", Cue::Tail),
    ("Entering safepoint region: ", Cue::Entering),
    ("Pause ", Cue::Pause),
    ("[GC ", Cue::LegacyGc),
    ("[GC[", Cue::LegacyGc),
    ("[GC-", Cue::LegacyGc),
    ("[Full GC", Cue::LegacyGc),
    ("secs]", Cue::Seconds),
    ("][  ", Cue::Row),
    ("tid=0x", Cue::Thread),
    ("Handshake ", Cue::Handshake),
    ("dropped due to async logging", Cue::Dropped),
    ("Using ", Cue::Using),
    ("Version: ", Cue::Version),
    ("CPUs: ", Cue::Cpus),
    ("JRE (", Cue::LegacyVersion),
    ("CommandLine flags: ", Cue::Flags),
    ("log file created", Cue::Rotated),
    (",exit", Cue::Exit),
    ("\"type\"", Cue::Type),
];
/// JDK 8's table row starts like many other lines, and is cheaper to look for on its own.
pub const LEGACY_ROW: &str = "]      [";

/// A stretch of the batch's text.
pub type Text = Range<usize>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub operation: Option<Text>,
    pub since_last: Option<u64>,
    pub reaching: Option<u64>,
    pub total: u64,
    /// It has no `Cleanup` and no `Leaving` field, so before JDK 23 its wait includes cleanup.
    pub short_form: bool,
    /// Its parts do not add up to its total.
    pub unbalanced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    Safepoint(Record),
    /// A row of a statistics table. Up to JDK 12 it has a start time of its own, and whole milliseconds.
    Row(Record, Option<i64>),
    Entering(Text),
    Pause {
        id: Option<u64>,
        ns: u64,
    },
    /// JDK 8 stamps a pause at its start, and gives its length among those of its phases.
    PauseOpens,
    Seconds(u64),
    TimedOut(Text),
    Handshake(u64),
    Dropped(u64),
    Collector(&'static str),
    Version(Text),
    /// JDK 8's header, which every file of a rotated set repeats.
    LegacyVersion(Text),
    Flags(Option<&'static str>),
    Rotated,
    Cpus(u32),
    Exit,
}

impl Message {
    /// Only the VM thread's lines are sure to be in order of time.
    pub fn is_by_vm_thread(&self) -> bool {
        matches!(
            self,
            Self::Safepoint(_) | Self::Row(_, None) | Self::Entering(_) | Self::Pause { .. } | Self::PauseOpens
        )
    }
}

pub enum Outcome {
    /// A message, and where in the line it ends.
    Read(Stamp, Message, usize),
    /// Nothing of interest up to here.
    Skip(usize),
    Damaged(usize),
}

fn length(ns: u64) -> Option<u64> {
    (ns < LONGEST_NS).then_some(ns)
}

fn keep(text: &mut Vec<u8>, bytes: &[u8]) -> Text {
    text.extend_from_slice(bytes);
    text.len() - bytes.len()..text.len()
}

fn word(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count()]
}

/// Reads the message whose needle is at `found` in `line`. Names are copied to `text`.
pub fn read(cue: Cue, line: &[u8], found: Range<usize>, text: &mut Vec<u8>) -> Outcome {
    let (at, limit) = (found.start, line.len().min(found.end + REACH));
    let (head, after) = (&line[..at], &line[found.end..limit]);
    let near = at.saturating_sub(REACH);
    let stamped =
        |start: usize, message, rest: &[u8]| Outcome::Read(Stamp::read(&line[..start]), message, limit - rest.len());
    // Start-up lines have plain words for needles, so they count only at the start of a message.
    let leads = || matches!(head, [] | [.., 0] | [.., b']', b' ']);
    let read = match cue {
        Cue::OneLine => match one_line(after, text) {
            Some((record, rest)) => Some(stamped(at, Message::Safepoint(record), rest)),
            None => return Outcome::Damaged(next_record(line, found.end)),
        },
        Cue::Stopped => match stopped(&line[at..limit]) {
            Some((record, rest)) => Some(stamped(at, Message::Safepoint(record), rest)),
            None if STOPPED.iter().zip(&line[at..]).take(32).any(|(a, b)| a != b) => None,
            None => return Outcome::Damaged(next_record(line, found.end)),
        },
        Cue::Tail => {
            let seconds = decimal(after, 9).map(|(_, rest)| rest.starts_with(b" seconds"));
            let ours = seconds.or(integer(after).map(|(_, rest)| rest.starts_with(b" ns") && line[at] == b'n'));
            (ours == Some(true)).then_some(Outcome::Damaged(found.end))
        }
        Cue::Entering => Some(stamped(at, Message::Entering(keep(text, word(after))), &after[word(after).len()..])),
        Cue::Pause => pause(head, after).map(|(start, message)| stamped(start, message, &[])),
        Cue::LegacyGc if after.starts_with(b"concurrent") => {
            return Outcome::Skip(found.end + memchr(b']', after).unwrap_or(0));
        }
        Cue::LegacyGc => {
            let phase = after.starts_with(b"Worker") || after.starts_with(b"ref-");
            (!phase).then(|| stamped(at, Message::PauseOpens, after))
        }
        Cue::Seconds => (head.strip_suffix(b" ").and_then(split_decimal))
            .filter(|(before, _)| before.ends_with(b", "))
            .and_then(|(_, number)| length(decimal(number, 9)?.0))
            .map(|ns| Outcome::Read(Stamp::default(), Message::Seconds(ns), found.end)),
        Cue::Row => row(&line[near..at], after, text).map(|(start, row)| stamped(near + start, row, &[])),
        Cue::Thread => memmem::find(&head[near..], b"# \"").and_then(|open| {
            let name = &head[near + open + 3..];
            let name = &name[..memrchr(b'"', name)?];
            Some(stamped(near + open, Message::TimedOut(keep(text, name)), &[]))
        }),
        Cue::Handshake => memmem::find(after, COMPLETION).and_then(|field| {
            let (ns, rest) = integer(&after[field + COMPLETION.len()..])?;
            Some(stamped(at, Message::Handshake(length(ns)?), rest.strip_prefix(b" ns")?))
        }),
        Cue::Dropped => head[near..].strip_suffix(b" messages ").and_then(|count| {
            let digits = count.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
            let (count, _) = integer(&count[count.len() - digits..])?;
            Some(Outcome::Read(Stamp::default(), Message::Dropped(count), found.end))
        }),
        Cue::Using => collector(after.trim_ascii_end()).map(|name| stamped(at, Message::Collector(name), &[])),
        Cue::Version => (after.trim_ascii_end().strip_suffix(b")").filter(|_| integer(after).is_some()))
            .and_then(|rest| Some(rest.split_at(memchr(b' ', rest)?)))
            .filter(|(_, build)| build.ends_with(b"(release") || build.ends_with(b"debug"))
            .map(|(version, _)| stamped(at, Message::Version(keep(text, version)), &[])),
        Cue::Cpus => (integer(after).and_then(|(_, rest)| integer(rest.strip_prefix(b" total, ")?)))
            .and_then(|(cpus, rest)| Some(stamped(at, Message::Cpus(cpus.try_into().ok()?), rest))),
        Cue::LegacyVersion => {
            memchr(b')', after).filter(|_| memmem::find(&head[near..], b" VM (").is_some()).map(|end| {
                // Zulu names itself first: `JRE (Zulu 8.90.0.19-CA-linux64) (1.8.0_472-b08)`.
                let start = if after.starts_with(b"1.") { 0 } else { (end + 3).min(after.len()) };
                let version = after[start..].split(|&byte| byte == b')').next().unwrap_or_default();
                stamped(0, Message::LegacyVersion(keep(text, version)), &[])
            })
        }
        Cue::Flags => {
            let flags = &line[found.end..line.len().min(found.end + 16 * REACH)];
            let set = |flag: &str| memmem::find(flags, format!("-XX:+Use{flag}GC").as_bytes()).is_some();
            let flag = ["G1", "ConcMarkSweep", "Shenandoah", "Parallel", "Serial"].into_iter().find(|flag| set(flag));
            let name = flag.map(|flag| if flag == "ConcMarkSweep" { "CMS" } else { flag });
            return Outcome::Read(Stamp::default(), Message::Flags(name), found.end + flags.len());
        }
        Cue::Rotated => head.ends_with(b" GC ").then(|| stamped(0, Message::Rotated, &[])),
        Cue::Exit => (memchr(b']', after).filter(|&end| after[..end].trim_ascii().is_empty()))
            .filter(|&end| after.get(end + 1) == Some(&b' '))
            .map(|end| stamped(found.end + end + 2, Message::Exit, &[])),
        Cue::Type => None,
    };
    match read {
        // An application's own "Using G1" has words before it; a collector's prefix ends in a sign or a flag.
        Some(_) if cue == Cue::Using && !leads() && !matches!(head, [.., b'|' | b':' | b'F' | b'Z', b' ']) => {
            Outcome::Skip(found.end)
        }
        read => read.unwrap_or(Outcome::Skip(found.end)),
    }
}

/// After a record that was cut short, another may follow on the same line.
fn next_record(line: &[u8], from: usize) -> usize {
    let rest = &line[from..line.len().min(from + REACH)];
    from + [&b"Safepoint \""[..], &STOPPED[..20]]
        .iter()
        .filter_map(|start| memmem::find(rest, start))
        .min()
        .unwrap_or(rest.len())
}

/// `OP", Name: n ns, Name: n ns, ...`
fn one_line<'a>(after: &'a [u8], text: &mut Vec<u8>) -> Option<(Record, &'a [u8])> {
    let (name, rest) = after.split_at(memchr(b'"', after)?);
    let mut rest = &rest[1..];
    let mut record = Record { short_form: true, ..Record::default() };
    let (mut total, mut parts) = (None, 0);
    while let [b',', b' ', field @ ..] = rest {
        let usual = [&b"Time since last"[..], b"Reaching safepoint", b"Cleanup", b"At safepoint", b"Total"];
        let usual = usual.iter().find(|key| field.get(key.len()) == Some(&b':') && field.starts_with(key));
        let Some(colon) = usual.map(|key| key.len()).or_else(|| field.iter().position(|byte| b":,[\"".contains(byte)))
        else {
            break;
        };
        // The colon is missing from `Threads: 1 runnable, 11 total`, and a future field may be no time either.
        let (key, value) = field.split_at(colon);
        let Some((ns, [b' ', b'n', b's', next @ ..])) = value.strip_prefix(b": ").and_then(integer) else {
            if total.is_some() || value.starts_with(b"[") || value.starts_with(b"\"") {
                break;
            }
            rest = &value[memchr(b',', value)?..];
            continue;
        };
        match key {
            b"Time since last" => record.since_last = (ns < 100 * LONGEST_NS).then_some(ns),
            b"Total" => total = Some(length(ns)?),
            _ if total.is_some() => {}
            _ => parts += length(ns)?,
        }
        match key {
            b"Reaching safepoint" => record.reaching = Some(length(ns)?),
            b"Cleanup" | b"Leaving safepoint" => record.short_form = false,
            _ => {}
        }
        rest = next;
    }
    record.total = total?;
    record.unbalanced = parts != record.total;
    record.operation = Some(keep(text, name.strip_suffix(b"\\").unwrap_or(name)));
    Some((record, rest))
}

fn stopped(message: &[u8]) -> Option<(Record, &[u8])> {
    fn seconds(text: &[u8]) -> Option<(u64, &[u8])> {
        // A clock that stepped back has been known to give a negative time, which is no time at all.
        let (ns, rest) = decimal(text.strip_prefix(b"-").unwrap_or(text), 9)?;
        Some((if text[0] == b'-' { 0 } else { length(ns)? }, rest.strip_prefix(b" seconds")?))
    }
    let (total, rest) = seconds(message.strip_prefix(STOPPED)?)?;
    let mut record = Record { total, ..Record::default() };
    if !rest.starts_with(b", S") && rest.trim_ascii_end() != b"," {
        return Some((record, rest));
    }
    let (reaching, rest) = seconds(rest.strip_prefix(b", Stopping threads took: ")?)?;
    (record.reaching, record.unbalanced) = (Some(reaching), reaching > total);
    Some((record, rest))
}

/// `GC(7) Y: Pause Mark End 0.006ms`, or JDK 8 Shenandoah's `[Pause Final Mark, 0.436 ms]`.
fn pause(head: &[u8], after: &[u8]) -> Option<(usize, Message)> {
    let milliseconds = |text| length(decimal(split_decimal(text)?.1, 6)?.0);
    let after = after.trim_ascii_end();
    if let [before @ .., b'['] = head {
        return Some((before.len(), Message::Pause { id: None, ns: milliseconds(after.strip_suffix(b" ms]")?)? }));
    }
    let ns = milliseconds(after.strip_suffix(b"ms")?)?;
    let head = if let [before @ .., b'y' | b'Y' | b'O', b':', b' '] = head { before } else { head };
    let (before, id) = split_decimal(head.strip_suffix(b") ")?)?;
    let (id, _) = integer(id.strip_prefix(b"(")?)?;
    let start = before.strip_suffix(b"GC")?.len();
    Some((start, Message::Pause { id: Some(id), ns }))
}

/// `[STAMP: ]OP [ threads ][ times ] traps`, where `head` ends inside the first bracket.
fn row(head: &[u8], after: &[u8], text: &mut Vec<u8>) -> Option<(usize, Message)> {
    let counts = |text: &[u8]| text.iter().all(|byte| byte.is_ascii_digit() || *byte == b' ');
    let (open, close) = (memrchr(b'[', head)?, memchr(b']', after)?);
    if !counts(&head[open + 1..]) || !counts(&after[..close]) {
        return None;
    }
    let label = head[..open].trim_ascii_end();
    let name = match label.strip_suffix(b"no vm operation") {
        Some(before) => before.len(),
        None => label.iter().rposition(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').map_or(0, |at| at + 1),
    };
    let (before, name) = label.split_at(name);
    let stamp = before.strip_suffix(b": ").and_then(split_decimal).and_then(|(before, number)| {
        Some((before.trim_ascii_end().len() + 1, i64::try_from(decimal(number, 9)?.0).ok()?))
    });
    let mut times = Vec::new();
    for mut number in after[..close].split(|&byte| byte == b' ').filter(|number| !number.is_empty()) {
        // JDK 8 prints six digits wide with nothing between, so 100 s runs into the number before it.
        while stamp.is_some() && number.len() > 6 {
            let (first, rest) = number.split_at((number.len() - 1) % 6 + 1);
            times.push(integer(first)?.0);
            number = rest;
        }
        times.push(length(integer(number)?.0)?);
    }
    let (reaching, total) = match (&times[..], stamp) {
        (&[_, _, sync, cleanup, work], Some(_)) => (sync * 1_000_000, (sync + cleanup + work) * 1_000_000),
        (&[sync, _, total] | &[sync, _, _, total], None) => (sync, total),
        _ => return None,
    };
    let operation = (!name.is_empty()).then(|| keep(text, name))?;
    let record = Record { operation: Some(operation), reaching: Some(reaching), total, ..Record::default() };
    let begin = stamp.map(|(_, begin)| begin).filter(|&begin| begin < MOST_NS);
    Some((stamp.map_or(before.len(), |(start, _)| start), Message::Row(record, begin)))
}

fn collector(name: &[u8]) -> Option<&'static str> {
    Some(match name {
        b"Serial" => "Serial",
        b"Parallel" => "Parallel",
        b"G1" => "G1",
        b"The Z Garbage Collector" => "ZGC",
        b"Shenandoah" => "Shenandoah",
        b"Concurrent Mark Sweep" => "CMS",
        b"Epsilon" => "Epsilon",
        _ => return None,
    })
}
