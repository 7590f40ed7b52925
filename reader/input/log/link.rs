//! Whether two pieces are of one JVM run.

use super::piece::{Clock, Piece};
use super::{pauses, table};
use crate::input::clock::{self, LATE_STAMP, MS, SECOND, STAMP_SLACK};
use crate::input::files::family;
use crate::model::Safepoint;

/// Why a piece belongs to a run, best reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// Its first records are the run's, from this index on.
    Copy(usize),
    /// It is the statistics table of the run's records.
    Table,
    /// It goes on where the run stops.
    Follows,
    /// The JVM started at the same instant, or has the same pid.
    SameJvm,
    /// It comes later, and its file is of the same rotated set.
    SameSet,
}

/// Whether they say different things of their JVM.
fn conflict(run: &Piece, piece: &Piece) -> bool {
    fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
        a.is_some() && b.is_some() && a != b
    }
    let (a, b) = (&run.facts, &piece.facts);
    differ(&run.speaker, &piece.speaker)
        || differ(&run.writer, &piece.writer)
        || differ(&a.pid, &b.pid)
        || differ(&a.collector, &b.collector)
        || differ(&a.vm_version, &b.vm_version)
}

/// Whether the two say that their JVM started at the same instant, if both say.
fn same_origin(run: &Piece, piece: &Piece) -> Option<bool> {
    let &(time, origin) =
        piece.origins.first().filter(|_| run.clock == piece.clock && run.clock != Some(Clock::Unix))?;
    Some(clock::same_origin(run.origin_at(time)?, origin))
}

/// Whether their times are on one clock.
pub fn comparable(run: &Piece, piece: &Piece) -> bool {
    run.clock == piece.clock && run.clock.is_some_and(|clock| clock != Clock::Counted)
}

pub fn link(run: &Piece, piece: &Piece) -> Option<Link> {
    if let Some(index) = copied_from(run, piece) {
        return Some(Link::Copy(index));
    }
    if conflict(run, piece) || !comparable(run, piece) {
        return None;
    }
    if piece.from_table && !run.from_table {
        let some = &piece.safepoints[..piece.safepoints.len().min(32)];
        let from = run.safepoints.partition_point(|safepoint| safepoint.begin_ns < some[0].begin_ns).saturating_sub(32);
        let mut trial: Vec<_> = run.safepoints[from..].iter().take(128).copied().collect();
        return (table::name_operations(&mut trial, some) * 3 >= some.len() * 2).then_some(Link::Table);
    }
    let end = Safepoint::end_ns;
    let (last, first) =
        (run.safepoints.iter().rev().take(64).find_map(end)?, piece.safepoints.iter().take(64).find_map(end)?);
    if piece.from_start {
        return None;
    }
    let same_origin = same_origin(run, piece);
    let same_set = || run.sources.last().zip(piece.sources.first()).is_some_and(|(a, b)| family(a) == family(b));
    if first < last {
        // Files that were concatenated out of order leave a hole for this piece.
        let next = run.safepoints.partition_point(|safepoint| safepoint.begin_ns < piece.safepoints[0].begin_ns);
        let (before, after) = (run.safepoints[..next].last().and_then(end)?, run.safepoints.get(next).and_then(end)?);
        let follows = piece.previous_end.map(|previous| previous.abs_diff(before) <= STAMP_SLACK as u64);
        let fits = piece.safepoints.last().and_then(end)? <= after;
        return (fits && same_origin.or(follows).unwrap_or_else(same_set)).then_some(Link::Follows);
    }
    match piece.previous_end {
        Some(previous) if previous.abs_diff(last) <= STAMP_SLACK as u64 => return Some(Link::Follows),
        Some(previous) if previous < last - LATE_STAMP || Some(previous) < run.safepoints[0].begin_ns => return None,
        _ => {}
    }
    match same_origin {
        Some(same) => same.then_some(Link::SameJvm),
        None if run.writer.is_some() && run.writer == piece.writer => Some(Link::SameJvm),
        None => same_set().then_some(Link::SameSet),
    }
}

/// Where in the run the piece's records start, if both hold the same ones.
pub fn copied_from(run: &Piece, piece: &Piece) -> Option<usize> {
    let same = |(a, b): (&Safepoint, &Safepoint)| {
        a.total_ns == b.total_ns && (a.reaching_ns == b.reaching_ns || (piece.from_table && run.short_form))
    };
    let first = &piece.safepoints[0];
    let (timed, mut places) = (comparable(run, piece) && first.begin_ns.is_some(), 0..run.safepoints.len());
    if let Some(begin) = first.begin_ns.filter(|_| timed) {
        if same_origin(run, piece) == Some(false) {
            return None;
        }
        let place = |time| run.safepoints.partition_point(|safepoint| safepoint.begin_ns < Some(time));
        places = place(begin - 50 * MS)..place(begin + 50 * MS);
        places.end = places.end.min(places.start + 4096);
    } else if piece.safepoints.len() < 64 {
        places.end = places.end.min(4096);
    }
    places.find(|&index| {
        let mut pairs = run.safepoints[index..].iter().zip(&piece.safepoints);
        // A few round figures can be equal by chance.
        let apart = run.safepoints[index].begin_ns.zip(first.begin_ns).map(|(ours, theirs)| ours.abs_diff(theirs));
        let rounding = if first.reaching_ns.is_some() { MS as u64 } else { 0 };
        let telling = pairs.len() >= 3 || piece.one_line || (timed && apart.is_some_and(|apart| apart <= rounding));
        telling && pairs.by_ref().take(256).all(same)
    })
}

/// How well a piece without safepoints fits a run, and what to add to its times to get the run's.
pub fn companion(run: &Piece, other: &Piece) -> Option<(f64, i64)> {
    let origin = |piece: &Piece| piece.origins.first().map(|(_, origin)| *origin);
    let same_origin = same_origin(run, other);
    if conflict(run, other) || same_origin == Some(false) {
        return None;
    }
    let shift = if comparable(run, other) { 0 } else { origin(other)?.checked_sub(origin(run)?)? };
    let same_set = run.sources.iter().any(|source| family(source) == family(&other.sources[0]));
    // The first file of a rotated set may end before the first safepoint, and the last begin after the last.
    let (ours, theirs) = (run.span?, other.span?);
    let borders = match other.from_start {
        true => {
            !run.from_start
                && run.safepoints[0].begin_ns >= Some(theirs.last_ns - SECOND)
                && ours.first_ns <= theirs.last_ns + SECOND
        }
        false => theirs.first_ns >= ours.first_ns,
    };
    match pauses::fit(&run.safepoints, &other.pauses, shift, run.pause_slack()) {
        Some(share) if share >= 0.6 || same_origin == Some(true) => Some((share, shift)),
        None if same_origin == Some(true) || (same_set && borders && other.pauses.len() <= 2) => Some((0.0, shift)),
        _ => None,
    }
}
