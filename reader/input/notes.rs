//! What the user should know about a log or a recording that is not whole.

use super::log::piece::Piece;
use super::trace::Recording;
use crate::units::counted;

pub fn on_recording(recording: &Recording, notes: &mut Vec<String>) {
    let name = recording.sources.last().map_or("", String::as_str);
    if recording.header.recording.is_empty() {
        notes.push(format!("{name} has lost its header, so its JVM and its clock are unknown."));
    }
    if recording.missing_segments > 0 {
        let segments = counted(recording.missing_segments, "segment");
        notes.push(format!("{name}: the trace lacks {segments}, which rotation dropped or which you did not give."));
    }
    if recording.lost > 0 {
        let records = counted(recording.lost, "record");
        notes.push(format!(
            "{name}: the agent dropped {records} so as not to hold the JVM up, so counts are lower bounds."
        ));
    }
}

pub fn on_log(log: &Piece, notes: &mut Vec<String>) {
    let name = &log.sources[0];
    if log.dropped > 0 {
        let messages = counted(log.dropped, "message");
        notes.push(format!(
            "{name}: asynchronous logging dropped {messages}, so counts are lower bounds. Raise -XX:AsyncLogBufferSize."
        ));
    }
    if log.gaps > 0 {
        let places = counted(log.gaps, "place");
        notes.push(format!("{name}: safepoint lines are missing in {places}, by its stamps and `Time since last`."));
    }
    if log.unbalanced > 0 {
        let records = counted(log.unbalanced, "record");
        notes.push(format!("{name}: in {records} the parts do not add up to the total. They are taken as printed."));
    }
    if log.coarse {
        notes.push(format!("{name} has only the statistics table, whose times are cut to whole milliseconds."));
    }
    on_timeouts(std::slice::from_ref(log), notes);
}

/// Timeout blocks that no record follows.
pub fn on_timeouts(pieces: &[Piece], notes: &mut Vec<String>) {
    for piece in pieces.iter().filter(|piece| !piece.late_threads.is_empty()).take(10) {
        let mut threads: Vec<_> = piece.late_threads.iter().map(|thread| format!("{thread:?}")).collect();
        threads.sort();
        threads.dedup();
        threads.truncate(10);
        notes.push(format!(
            "{}: a safepoint timed out waiting for {}, and no record of it follows. The JVM hung or exited, or logs \
             its safepoints elsewhere.",
            piece.sources[0],
            threads.join(", ")
        ));
    }
}

/// How to get safepoint lines from the JVM that wrote these pieces.
pub fn flag_to_add(pieces: &[Piece]) -> String {
    const UNIFIED: &str = "-Xlog:safepoint,gc:file=safepoint.log:time,uptime,level,tags";
    const LEGACY: &str = "-XX:+PrintGCApplicationStoppedTime";
    let legacy = |piece: &Piece| {
        let by_pauses = piece.pauses.first().map(|pause| pause.id.is_none());
        piece.facts.jdk.map(|jdk| jdk <= 8).or(by_pauses).or(piece.from_start.then_some(false))
    };
    match pieces.iter().find_map(legacy) {
        Some(true) => format!("restart Java with {LEGACY}"),
        Some(false) => format!("restart Java with {UNIFIED}"),
        None => format!("restart Java with {UNIFIED} (on JDK 8, {LEGACY} -Xloggc:safepoint.log)"),
    }
}
