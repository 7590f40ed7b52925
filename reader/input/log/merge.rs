//! Puts pieces together into runs: members of a rotated set, copies, and GC lines or tables kept apart.

use super::link::{Link, companion, comparable, copied_from, link};
use super::piece::{Clock, Piece};
use super::{pauses, table};
use crate::input::clock::{LATE_STAMP, MS, SECOND, same_origin};
use crate::model::Span;

/// How many runs a piece is tried against. Pieces come in order of time, so theirs was extended lately.
const CANDIDATES: usize = 256;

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
        let links = (recent..runs.len()).filter_map(|index| Some((link(&runs[index], &piece)?, index)));
        let Some((link, index)) = links.min_by_key(|&(link, index)| (link, usize::MAX - index)) else {
            if piece.from_table {
                let (loose, slack) = (std::mem::take(&mut piece.pauses), piece.pause_slack());
                pauses::place(&mut piece.safepoints, &loose, 0, slack);
            }
            runs.push(piece);
            continue;
        };
        absorb(&mut runs[index], piece, link);
        runs[index..].rotate_left(1);
    }
    let strays = others.into_iter().filter_map(|other| adopt(&mut runs, other)).collect();
    for run in &mut runs {
        // A lone `ns` decorator that starts near zero is the uptime.
        if run.clock == Some(Clock::Nanos) && run.span.is_some_and(|span| span.first_ns < 2 * SECOND) {
            run.clock = Some(Clock::Uptime);
        }
    }
    (runs, strays)
}

/// Gives the GC pauses of a piece without safepoints to the run that it fits best. If it fits none, it comes back.
fn adopt(runs: &mut [Piece], other: Piece) -> Option<Piece> {
    let fits = runs
        .iter_mut()
        .take(CANDIDATES)
        .filter_map(|run| companion(run, &other).map(|(share, shift)| (share, shift, run)));
    let Some((_, shift, run)) = fits.max_by(|a, b| a.0.total_cmp(&b.0)) else { return Some(other) };
    let span = other.span.map_or(Span::at(0), |span| span.map(|time| time.saturating_add(shift)));
    let start = run.safepoints.partition_point(|safepoint| safepoint.begin_ns < Some(span.first_ns));
    let mut covered =
        run.safepoints[start..].iter().take_while(|safepoint| safepoint.begin_ns < Some(span.last_ns - 10 * MS));
    // The run may have these pauses already, from a file of its own.
    if !covered.any(|safepoint| safepoint.begin_ns.is_some() && safepoint.gc_pause_ns.is_some()) {
        let slack = run.pause_slack();
        pauses::place(&mut run.safepoints, &other.pauses, shift, slack);
    }
    if run.clock == other.clock {
        Span::cover(&mut run.span, Some(span));
    }
    learn(run, other);
    None
}

/// Adds a piece that is known to come next in the run. `shift` puts its times on the run's clock.
pub fn append(run: &mut Piece, mut piece: Piece, shift: Option<i64>) {
    piece.move_by(shift);
    piece.clock = run.clock;
    absorb(run, piece, Link::Follows);
}

/// Puts the piece's safepoints into the run, but for those that it has.
fn absorb(run: &mut Piece, mut piece: Piece, link: Link) {
    if let Link::Copy(index) = link
        && !comparable(run, &piece)
    {
        let shift = run.safepoints[index].begin_ns.zip(piece.safepoints[0].begin_ns);
        piece.move_by(shift.map(|(ours, theirs)| ours - theirs));
        piece.clock = run.clock;
    }
    let mut added = std::mem::take(&mut piece.safepoints);
    // Where in the run they go, and how many at their start it has already.
    let (mut at, mut skipped) = (run.safepoints.len(), 0);
    match link {
        Link::Table => {
            table::name_operations(&mut run.safepoints, &added);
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
            // A copy must not count the same troubles twice.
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
            let missing =
                piece.previous_end.zip(last.end_ns()).is_some_and(|(previous, end)| previous > end + LATE_STAMP);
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
    Span::cover(&mut run.span, piece.span);
    learn(run, piece);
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
            if run.origins.last().is_none_or(|&(from, last)| time > from && !same_origin(last, origin)) {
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
    run.handshakes += piece.handshakes;
    run.dropped = run.dropped.saturating_add(piece.dropped);
    run.unbalanced += piece.unbalanced;
    run.gaps += piece.gaps;
}
