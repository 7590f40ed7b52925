//! Decides which recording goes with which log.
//!
//! `align` pairs their safepoints, `validate` holds each pair's figures against each other, and `combine` makes one run.

pub mod align;
mod combine;
mod explain;
mod validate;

use self::align::{Alignment, align};
use super::log::merge;
use super::log::piece::Piece;
use super::trace::Recording;
use crate::model::Run;
use crate::units::counted;

/// A mix-up of many files needs no more than a few examples.
const MOST_REASONS: usize = 5;

/// A log, and the recordings of its JVM. There are several if the agent was attached more than once.
struct Group {
    log: Piece,
    recordings: Vec<(Recording, Alignment)>,
}

pub fn runs(logs: Vec<Piece>, recordings: Vec<Recording>, notes: &mut Vec<String>) -> Vec<Run> {
    let mut groups: Vec<_> = logs.into_iter().map(|log| Group { log, recordings: Vec::new() }).collect();
    let mut alone = Vec::new();
    for recording in recordings {
        match find_group(&mut groups, &recording) {
            Some((index, alignment)) => groups[index].recordings.push((recording, alignment)),
            None => alone.push(recording),
        }
    }
    note_strangers(&groups, &alone, notes);
    let run =
        |Group { log, recordings }| if recordings.is_empty() { log.into_run() } else { combine::run(log, recordings) };
    groups.into_iter().map(run).chain(alone.into_iter().map(Recording::into_run)).collect()
}

/// The index of the group whose log fits the recording best.
fn find_group(groups: &mut Vec<Group>, recording: &Recording) -> Option<(usize, Alignment)> {
    let fit = |(index, group): (usize, &Group)| Some((index, align(&group.log, recording).ok()?));
    let mut fits: Vec<_> = groups.iter().enumerate().filter_map(fit).collect();
    fits.sort_by_key(|(_, alignment)| alignment.in_recording());
    let in_turn = fits.is_sorted_by(|(_, a), (_, b)| {
        a.in_recording().zip(b.in_recording()).is_some_and(|((_, last), (first, _))| last < first)
    });
    if fits.len() < 2 || !in_turn || fits.iter().any(|(index, _)| !groups[*index].recordings.is_empty()) {
        return fits
            .into_iter()
            .max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score).then(a.pairs.len().cmp(&b.pairs.len())));
    }

    // Members of a rotated set without stamps: only the trace shows that they belong together.
    let (first, alignment) = fits.remove(0);
    let mut log = std::mem::take(&mut groups[first].log);
    for (index, later) in fits {
        let shift = alignment.shift.zip(later.shift).and_then(|(first, later)| first.checked_sub(later));
        merge::append(&mut log, std::mem::take(&mut groups[index].log), shift);
    }
    let alignment = align(&log, recording).unwrap_or(alignment);
    groups.retain(|group| !group.log.safepoints.is_empty());
    groups.push(Group { log, recordings: Vec::new() });
    Some((groups.len() - 1, alignment))
}

/// Says why a recording and a log that the user gave together were not joined.
fn note_strangers(groups: &[Group], alone: &[Recording], notes: &mut Vec<String>) {
    let lone_logs = groups.iter().filter(|group| group.recordings.is_empty());
    let mut strangers = Vec::new();
    if let Some(group) = lone_logs.clone().next().or(groups.first()) {
        // A JVM that never stopped has a trace and nothing to join it to, which is no mix-up.
        let stopped = |recording: &&Recording| !recording.safepoints.is_empty() || recording.jvmti_pauses.count > 0;
        strangers.extend(alone.iter().filter(stopped).map(|recording| (&group.log, recording)));
    }
    if strangers.is_empty()
        && let Some((recording, _)) = groups.iter().find_map(|group| group.recordings.first())
    {
        strangers.extend(lone_logs.map(|group| (&group.log, recording)));
    }
    for (log, recording) in strangers.iter().take(MOST_REASONS) {
        let reason = align(log, recording).err().unwrap_or_else(|| "another log fits the trace better".into());
        let (trace, log) = (&recording.sources[0], &log.sources[0]);
        notes.push(format!("{trace} and a run in {log} were not joined: {reason}."));
    }
    if strangers.len() > MOST_REASONS {
        notes.push(format!("{} more had no partner.", counted((strangers.len() - MOST_REASONS) as u64, "run")));
    }
}
