//! Puts pieces together into runs: members of a rotated set, copies, and GC lines or tables kept apart.

use super::pauses;
use super::piece::{Clock, Piece, name_operations};
use crate::input::files::family;
use crate::input::{MS, SECOND, STAMP_SLACK};
use crate::model::Safepoint;

/// How many runs a piece is tried against. Pieces come in order of time, so theirs was extended lately.
const CANDIDATES: usize = 256;
/// What whole milliseconds can hide of a safepoint's cleanup and work.
const COARSE_NS: u64 = 2_000_000;

/// Returns the runs, and the pieces without safepoints that belong to none of them.
pub fn runs(pieces: Vec<Piece>) -> (Vec<Piece>, Vec<Piece>) {
    let (mut pieces, others): (Vec<_>, Vec<_>) = pieces.into_iter().partition(|piece| !piece.safepoints.is_empty());
    pieces.sort_by_key(|piece| {
        let first = &piece.safepoints[0];
        (piece.from_table, piece.clock.is_none(), piece.clock, first.begin_ns, first.total_ns, !piece.from_start)
    });
    let mut runs: Vec<Piece> = Vec::new();
    for mut piece in pieces {
        let recent = runs.len().saturating_sub(CANDIDATES);
        // On another clock, a copy that starts earlier can come later in the order.
        let starts_inside =
            |run: &&mut Piece| !comparable(run, &piece) && copied_from(&piece, run).is_some_and(|index| index > 0);
        if let Some(run) = runs[recent..].iter_mut().find(starts_inside) {
            std::mem::swap(run, &mut piece);
        }
        let links = (recent..runs.len()).filter_map(|index| Some((link(&mut runs[index], &piece)?, index)));
        let Some((link, index)) = links.min_by_key(|&(link, index)| (link, usize::MAX - index)) else {
            if piece.from_table {
                let (loose, slack) = (std::mem::take(&mut piece.pauses), slack(&piece));
                pauses::place(&mut piece.safepoints, &loose, 0, slack);
            }
            runs.push(piece);
            continue;
        };
        absorb(&mut runs[index], piece, link);
        runs[index..].rotate_left(1);
    }
    let mut strays = Vec::new();
    for other in others {
        let fits =
            runs.iter().enumerate().take(CANDIDATES).filter_map(|(index, run)| Some((companion(run, &other)?, index)));
        match fits.max_by(|a, b| a.0.0.total_cmp(&b.0.0)) {
            Some(((_, shift), index)) => {
                let run = &mut runs[index];
                let timed = |safepoint: &Safepoint| safepoint.begin_ns.zip(safepoint.gc_pause_ns).is_some();
                let (from, to) =
                    other.span.map_or((0, 0), |(from, to)| (from.saturating_add(shift), to.saturating_add(shift)));
                let start = run.safepoints.partition_point(|safepoint| safepoint.begin_ns < Some(from));
                let mut covered =
                    run.safepoints[start..].iter().take_while(|safepoint| safepoint.begin_ns < Some(to - SECOND / 100));
                if !covered.any(timed) {
                    let slack = slack(run);
                    pauses::place(&mut run.safepoints, &other.pauses, shift, slack);
                }
                if run.clock == other.clock {
                    run.cover(from, to);
                }
                learn(run, other);
            }
            None => strays.push(other),
        }
    }
    for run in &mut runs {
        // A lone `ns` decorator that starts near zero is the uptime.
        if run.clock == Some(Clock::Nanos) && run.span.is_some_and(|(first, _)| first < 2 * SECOND) {
            run.clock = Some(Clock::Uptime);
        }
    }
    (runs, strays)
}

/// Adds a piece that is known to come next in the run. `shift` puts its times on the run's clock.
pub fn append(run: &mut Piece, mut piece: Piece, shift: Option<i64>) {
    piece.move_by(shift);
    piece.clock = run.clock;
    absorb(run, piece, Link::Follows);
}

fn slack(run: &Piece) -> u64 {
    if run.coarse { COARSE_NS } else { 0 }
}

/// Why a piece belongs to a run, best reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    /// Its first records are the run's, from this index on.
    Copy(usize),
    Table,
    /// It goes on where the run stops.
    Follows,
    /// The JVM started at the same instant, or has the same pid.
    SameJvm,
    /// It comes later, and its file is of the same rotated set.
    SameSet,
}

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
    Some(run.origin_at(time)?.abs_diff(origin) <= 5 * MS as u64)
}

fn comparable(run: &Piece, piece: &Piece) -> bool {
    run.clock == piece.clock && run.clock.is_some_and(|clock| clock != Clock::Counted)
}

fn link(run: &mut Piece, piece: &Piece) -> Option<Link> {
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
        return (name_operations(&mut trial, some) * 3 >= some.len() * 2).then_some(Link::Table);
    }
    let end = |safepoint: &Safepoint| Some(safepoint.begin_ns? + safepoint.total_ns as i64);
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
        Some(previous) if previous < last - 250 * MS || Some(previous) < run.safepoints[0].begin_ns => return None,
        _ => {}
    }
    match same_origin {
        Some(same) => same.then_some(Link::SameJvm),
        None if run.writer.is_some() && run.writer == piece.writer => Some(Link::SameJvm),
        None => same_set().then_some(Link::SameSet),
    }
}

/// Where in the run the piece's records start, if both hold the same ones.
fn copied_from(run: &Piece, piece: &Piece) -> Option<usize> {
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

fn absorb(run: &mut Piece, mut piece: Piece, link: Link) {
    if let Link::Copy(index) = link
        && !comparable(run, &piece)
    {
        let shift = run.safepoints[index].begin_ns.zip(piece.safepoints[0].begin_ns);
        piece.move_by(shift.map(|(ours, theirs)| ours - theirs));
        piece.clock = run.clock;
    }
    let mut added = std::mem::take(&mut piece.safepoints);
    let (mut at, mut skipped) = (run.safepoints.len(), 0);
    match link {
        Link::Table => {
            name_operations(&mut run.safepoints, &added);
            if !run.facts.has_gc_pauses {
                pauses::place(&mut run.safepoints, &piece.pauses, 0, 0);
            }
            added.clear();
        }
        Link::Copy(index) => {
            skipped = added.len().min(at - index);
            for (ours, theirs) in run.safepoints[index..].iter_mut().zip(&added) {
                ours.gc_pause_ns = ours.gc_pause_ns.or(theirs.gc_pause_ns);
                ours.operation = ours.operation.or(theirs.operation);
            }
            for (place, threads) in piece.timed_out.range(..skipped) {
                run.timed_out.insert(index + place, threads.clone());
            }
            if skipped * 2 > added.len() {
                (piece.dropped, piece.unbalanced, piece.gaps) = (0, 0, 0);
                if piece.handshakes.count > run.handshakes.count {
                    run.handshakes = piece.handshakes;
                }
                piece.handshakes = Default::default();
            }
        }
        _ => {
            if run.safepoints[at - 1].begin_ns > added[0].begin_ns && added[0].begin_ns.is_some() {
                at = run.safepoints.partition_point(|safepoint| safepoint.begin_ns <= added[0].begin_ns);
            }
            // Rotation can fall between a safepoint's first lines and its record.
            if at == run.safepoints.len() {
                pauses::claim(&mut run.pauses, &mut added[0]);
                added[0].operation = added[0].operation.or(run.operation);
                if !run.late_threads.is_empty() {
                    piece.timed_out.entry(0).or_default().append(&mut run.late_threads);
                }
            } else if link == Link::Follows {
                run.gaps = run.gaps.saturating_sub(1);
            }
            let last = run.safepoints[at.saturating_sub(1)];
            let missing = piece
                .previous_end
                .zip(last.begin_ns)
                .is_some_and(|(previous, begin)| previous > begin + last.total_ns as i64 + 250 * MS);
            run.gaps += u64::from(missing);
        }
    }
    let count = added.len() - skipped;
    let later = run.timed_out.split_off(&at);
    run.timed_out.extend(later.into_iter().map(|(index, threads)| (index + count, threads)));
    run.timed_out
        .extend(piece.timed_out.split_off(&skipped).into_iter().map(|(index, names)| (at + index - skipped, names)));
    if at == run.safepoints.len() && count > 0 {
        (run.pauses, run.operation) = (std::mem::take(&mut piece.pauses), piece.operation);
        run.late_threads = std::mem::take(&mut piece.late_threads);
    }
    run.safepoints.splice(at..at, added.drain(skipped..));
    if let Some((from, to)) = piece.span {
        run.cover(from, to);
    }
    learn(run, piece);
}

/// How well a piece without safepoints fits a run, and what to add to its times to get the run's.
fn companion(run: &Piece, other: &Piece) -> Option<(f64, i64)> {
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
        true => !run.from_start && run.safepoints[0].begin_ns >= Some(theirs.1 - SECOND) && ours.0 <= theirs.1 + SECOND,
        false => theirs.0 >= ours.0,
    };
    match pauses::fit(&run.safepoints, &other.pauses, shift, slack(run)) {
        Some(share) if share >= 0.6 || same_origin == Some(true) => Some((share, shift)),
        None if same_origin == Some(true) || (same_set && borders && other.pauses.len() <= 2) => Some((0.0, shift)),
        _ => None,
    }
}

/// Takes over what the piece says of the JVM.
fn learn(run: &mut Piece, piece: Piece) {
    for source in piece.sources {
        if !run.sources.iter().rev().take(CANDIDATES).any(|known| *known == source) {
            run.sources.push(source);
        }
    }
    if run.clock == piece.clock {
        for (time, origin) in piece.origins {
            if run.origins.last().is_none_or(|&(from, last)| time > from && last.abs_diff(origin) > 5 * MS as u64) {
                run.origins.push((time, origin));
            }
        }
    }
    let (ours, theirs) = (&mut run.facts, piece.facts);
    ours.pid = ours.pid.or(theirs.pid);
    ours.jdk = ours.jdk.or(theirs.jdk);
    ours.cpus = ours.cpus.or(theirs.cpus);
    ours.vm_version = ours.vm_version.take().or(theirs.vm_version);
    ours.collector = ours.collector.take().or(theirs.collector);
    ours.has_gc_pauses |= theirs.has_gc_pauses;
    run.from_start |= piece.from_start;
    run.handshakes.merge(piece.handshakes);
    run.dropped = run.dropped.saturating_add(piece.dropped);
    run.unbalanced += piece.unbalanced;
    run.gaps += piece.gaps;
}
