//! What stands before a message: unified decorators or JDK 8's stamps, and before those a collector's prefix.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::input::clock::MOST_NS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub uptime: Option<i64>,
    pub unix: Option<i64>,
    /// `timenanos` or, if it stands alone, perhaps `uptimenanos`.
    pub nanos: Option<i64>,
    /// The pid or, if it stands alone, perhaps a thread's id.
    pub id: Option<u32>,
    pub id_is_pid: bool,
    /// Stands for the container or service that a log collector says wrote the line.
    pub speaker: Option<u32>,
    /// Two threads wrote at once, so the stamp may be the other's.
    pub fused: bool,
}

/// A whole number, and the text after it.
#[inline]
pub fn integer(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut length) = (0u64, 0);
    while let Some(digit @ 0..=9) = text.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        value = value.wrapping_mul(10).wrapping_add(digit.into());
        length += 1;
    }
    (1..=19).contains(&length).then(|| (value, &text[length..]))
}

/// A number with a decimal point or comma, in units of 10 to the power of `-places`, and the text after it.
#[inline(always)]
pub fn decimal(text: &[u8], places: u32) -> Option<(u64, &[u8])> {
    let (whole, [b'.' | b',', digits @ ..]) = integer(text)? else { return None };
    let (fraction, rest) = integer(digits)?;
    let given = (digits.len() - rest.len()) as u32;
    let fraction = match places.checked_sub(given) {
        Some(missing) => fraction * 10u64.pow(missing),
        None => fraction / 10u64.pow(given - places),
    };
    Some((whole.checked_mul(10u64.pow(places))?.checked_add(fraction)?, rest))
}

/// Splits off the number, with its decimal sign, that ends `text`.
pub fn split_decimal(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let digits = |text: &[u8]| text.iter().rev().take(20).take_while(|byte| byte.is_ascii_digit()).count();
    let point = text.len().checked_sub(digits(text) + 1)?;
    Some(text.split_at(point - digits(&text[..point])))
}

fn instant(ns: u64) -> Option<i64> {
    i64::try_from(ns).ok().filter(|&ns| ns < MOST_NS)
}

const DATE_LENGTH: usize = "2027-01-02T09:20:06.923+0000".len();

fn date(text: &[u8]) -> Option<i64> {
    let text: &[u8; DATE_LENGTH] = text.try_into().ok()?;
    if text[4] != b'-' || text[10] != b'T' {
        return None;
    }
    let number = |from: usize, to: usize| {
        text[from..to]
            .iter()
            .try_fold(0i16, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + i16::from(byte - b'0')))
    };
    let two = |at| number(at, at + 2).map(|value| value as i8);
    let civil = DateTime::new(number(0, 4)?, two(5)?, two(8)?, two(11)?, two(14)?, two(17)?, 0).ok()?;
    let east = (i32::from(two(24)?) * 60 + i32::from(two(26)?)) * if text[23] == b'-' { -60 } else { 60 };
    let second = Offset::from_seconds(east).ok()?.to_timestamp(civil).ok()?.as_second();
    instant(u64::try_from(second).ok()?.checked_mul(1_000_000_000)?.checked_add(number(20, 23)? as u64 * 1_000_000)?)
}

impl Stamp {
    /// `head` is the line up to the message.
    pub fn read(head: &[u8]) -> Self {
        let mut stamp = Self::default();
        let prefix = match head {
            [.., b']', b' '] => stamp.unified(&head[..head.len() - 1]),
            _ => stamp.legacy(head),
        };
        if !prefix.is_empty() {
            stamp.speaker = speaker(prefix).map(hash);
        }
        stamp
    }

    /// Reads from the right, where the decorators are sure to be, and returns what stands before them.
    fn unified<'a>(&mut self, mut head: &'a [u8]) -> &'a [u8] {
        let (whole, mut numbers) = (head, 0);
        for _ in 0..12 {
            let [inside @ .., b']'] = head else { break };
            let Some(open) = inside.iter().rev().take(256).position(|&byte| byte == b'[') else { break };
            let (before, value) = inside.split_at(inside.len() - open - 1);
            let value = value[1..].trim_ascii_end();
            if value.starts_with(b"pod/") {
                return whole;
            }
            head = before;
            match integer(value) {
                Some((_, [b'-', ..])) => self.unix = date(value).or(self.unix),
                Some((_, [b'.' | b',', .., b's'])) => {
                    self.uptime = self.uptime.or(decimal(value, 9).and_then(|(ns, _)| instant(ns)));
                }
                Some((ms, b"ms")) => {
                    let clock = if ms >= 1_000_000_000_000 { &mut self.unix } else { &mut self.uptime };
                    *clock = clock.or(ms.checked_mul(1_000_000).and_then(instant));
                }
                Some((ns, b"ns")) => self.uptime = std::mem::replace(&mut self.nanos, instant(ns)).or(self.uptime),
                Some((id, [])) if numbers < 2 => {
                    numbers += 1;
                    (self.id, self.id_is_pid) = (id.try_into().ok(), numbers == 2);
                }
                _ => {}
            }
        }
        if self.uptime.zip(self.nanos).is_some_and(|(uptime, nanos)| uptime.abs_diff(nanos) < 2_000_000) {
            self.uptime = self.nanos;
        }
        head
    }

    /// `DATE: UPTIME: #GCID: `, each optional.
    fn legacy<'a>(&mut self, head: &'a [u8]) -> &'a [u8] {
        let mut rest = head;
        if let Some((before, [b'#', ..])) = rest.strip_suffix(b": ").and_then(split_decimal) {
            rest = before;
        }
        if let Some((before, number)) = rest.strip_suffix(b": ").and_then(split_decimal)
            && let Some((ns, _)) = decimal(number, 9)
        {
            (self.uptime, rest) = (instant(ns), before);
            self.fused = !matches!(before, [] | [.., b' ' | b']' | 0]);
        }
        if let Some((before, text)) = rest.strip_suffix(b": ").and_then(<[u8]>::split_last_chunk::<DATE_LENGTH>)
            && let Some(unix) = date(text)
        {
            (self.unix, rest) = (Some(unix), before);
        }
        let only_stamps = || head.len() < 128 && head.iter().all(|byte| b"0123456789:.,T+- ".contains(byte));
        if !rest.is_empty() && only_stamps() {
            self.fused = true;
            self.unix = head.get(..DATE_LENGTH).and_then(date);
            let first = if self.unix.is_some() { head[DATE_LENGTH..].strip_prefix(b": ") } else { Some(head) };
            let first = first.and_then(|text| decimal(text, 9)).filter(|(_, rest)| rest.starts_with(b": "));
            let whole = rest.ends_with(b" ") || !rest.iter().any(u8::is_ascii_digit);
            self.uptime = self.uptime.filter(|_| whole).or(first.and_then(|(ns, _)| instant(ns)));
        }
        rest
    }
}

pub fn hash(name: &[u8]) -> u32 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish() as u32
}

/// The writer's name in a prefix of `kubectl logs --prefix`, `docker compose logs`, or journald and syslog.
fn speaker(prefix: &[u8]) -> Option<&[u8]> {
    let prefix = &prefix[..prefix.len().min(256)];
    let mut words = prefix.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    let first = words.next()?;
    if first.starts_with(b"[pod/") || words.clone().next().is_some_and(|word| word.starts_with(b"|")) {
        return Some(first);
    }
    words.take(5).find(|word| matches!(word, [.., b'0'..=b'9', b']', b':']))
}
