//! Gives each GC pause to the safepoint in which it happened.

use crate::input::clock::{MOST_NS, MS, SECOND, STAMP_SLACK};
use crate::model::Safepoint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub end: Option<i64>,
    pub ns: u64,
    pub id: Option<u64>,
}

/// Pauses are printed to the microsecond, and JDK 11's safepoints to a tenth of one.
const ROUNDING: u64 = 2_000;

pub fn push(pauses: &mut Vec<Pause>, pause: Pause) {
    // A young pause that turns into a full one is printed after it, with a lower id, and includes it.
    let nested = |last: &Pause| {
        let inside = last.end.zip(pause.end).is_none_or(|(inner, outer)| inner > outer - pause.ns as i64 - MS);
        pause.id.is_some() && last.id > pause.id && last.ns <= pause.ns && inside && pause.ns > 100_000
    };
    pauses.pop_if(|last| nested(last) || *last == pause);
    pauses.push(pause);
}

/// The most pause time that a safepoint can hold.
fn work(safepoint: &Safepoint) -> u64 {
    safepoint.work_ns() + ROUNDING
}

/// Takes the pauses printed since the previous record, but for those whose own record was lost.
pub fn claim(pauses: &mut Vec<Pause>, safepoint: &mut Safepoint) {
    let mut sum = pauses.iter().fold(0u64, |sum, pause| sum.saturating_add(pause.ns));
    for pause in pauses.drain(..) {
        // A record can be stamped late, so an early pause that fits is given the benefit of the doubt.
        let early = safepoint.begin_ns.zip(pause.end).map_or(0, |(begin, end)| begin - end);
        if early > SECOND || (early > MS && sum > work(safepoint)) {
            sum = sum.saturating_sub(pause.ns);
        } else if pause.ns > 0 || pause.id.is_some() {
            safepoint.gc_pause_ns = Some(safepoint.gc_pause_ns.unwrap_or(0).saturating_add(pause.ns));
            let start = pause.end.map(|end| end - (pause.ns + safepoint.reaching_ns.unwrap_or(0)) as i64);
            safepoint.begin_ns = safepoint.begin_ns.or(start);
        }
    }
}

/// The safepoint that holds a pause from another file, found by time. `room` is what a safepoint has left.
fn holder(safepoints: &[Safepoint], end: i64, pause: u64, room: impl Fn(&Safepoint) -> u64) -> Option<usize> {
    let stamp = |safepoint: &Safepoint| safepoint.end_ns().unwrap_or(i64::MIN);
    let first = safepoints.partition_point(|safepoint| stamp(safepoint) < end - STAMP_SLACK);
    let near = safepoints[first..].iter().take(64).take_while(|safepoint| safepoint.begin_ns <= Some(end + 100 * MS));
    // A record is stamped after its pause; of those with one stamp, the tightest fit is the likeliest.
    let fits = near.enumerate().filter(|(_, safepoint)| room(safepoint) >= pause);
    let misfit = |safepoint: &Safepoint| {
        let early = if stamp(safepoint) < end { MS } else { 0 };
        let late = (safepoint.begin_ns.unwrap_or(end) - (end - pause as i64) - MS).max(0);
        (early + late) as u64 + (room(safepoint) - pause).min(MS as u64)
    };
    fits.min_by_key(|(_, safepoint)| misfit(safepoint)).map(|(step, _)| first + step)
}

/// Of some of the pauses within the safepoints' time, the share that one of them could hold.
pub fn fit(safepoints: &[Safepoint], pauses: &[Pause], shift: i64, slack: u64) -> Option<f64> {
    let within = safepoints.first()?.begin_ns?..=safepoints.last()?.end_ns()? + STAMP_SLACK;
    let ends = pauses.iter().filter_map(|pause| Some((pause.end?.saturating_add(shift), pause.ns)));
    let (mut tried, mut held) = (0, 0);
    for (end, ns) in ends.filter(|(end, _)| within.contains(end)).take(64) {
        let holder = holder(safepoints, end, ns, |safepoint| work(safepoint) + slack).map(|index| &safepoints[index]);
        tried += 1;
        held += u32::from(holder.is_some_and(|safepoint| {
            safepoint.begin_ns <= Some(end + 5 * MS) && work(safepoint) <= ns + ns / 4 + 2 * MS as u64
        }));
    }
    (tried > 0).then(|| f64::from(held) / f64::from(tried))
}

/// Gives pauses from another file to their safepoints, unless those have them already.
pub fn place(safepoints: &mut [Safepoint], pauses: &[Pause], shift: i64, slack: u64) {
    let room = |safepoint: &Safepoint| (work(safepoint) + slack).saturating_sub(safepoint.gc_pause_ns.unwrap_or(0));
    let within = -2 * MOST_NS..2 * MOST_NS;
    let mut untouched = 0;
    for pause in pauses {
        let Some(end) = pause.end.map(|end| end.saturating_add(shift)).filter(|end| within.contains(end)) else {
            continue;
        };
        let has_it = |safepoint: &Safepoint| if safepoint.gc_pause_ns == Some(pause.ns) { pause.ns } else { 0 };
        let known = holder(&safepoints[untouched..], end, pause.ns, has_it)
            .is_some_and(|index| safepoints[untouched + index].begin_ns <= Some(end + STAMP_SLACK));
        if let Some(index) = holder(safepoints, end, pause.ns, room).filter(|_| !known) {
            *safepoints[index].gc_pause_ns.get_or_insert(0) += pause.ns;
            untouched = untouched.max(index + 1);
        }
    }
}
