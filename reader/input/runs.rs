//! Makes the model's runs out of logs and recordings.

use super::Names;
use super::log::piece::{Clock, Piece};
use super::trace::Recording;
use crate::model::{Evidence, Run};
use crate::units::counted;

pub fn build(logs: Vec<Piece>, recordings: Vec<Recording>, names: &Names, notes: &mut Vec<String>) -> Vec<Run> {
    logs.iter().for_each(|log| log_notes(log, notes));
    recordings.iter().for_each(|recording| recording.notes(notes));
    let mut runs = super::join::runs(logs, recordings, notes);
    runs.iter_mut().for_each(|run| name_operations(run, names));
    runs.sort_by_key(|run| {
        let start = run.span_ns.and_then(|(first, _)| run.unix_ns(first));
        (start.is_none(), start, run.sources.first().cloned())
    });
    runs
}

pub fn from_log(log: Piece) -> Run {
    let evidence = |(index, timed_out)| (index, Evidence { timed_out, ..Evidence::default() });
    let mut origins = log.origins;
    Run {
        sources: log.sources,
        log: Some(log.facts),
        origin_unix_ns: (!origins.is_empty()).then(|| origins.remove(0).1),
        clock_steps: origins,
        axis_is_uptime: log.clock == Some(Clock::Uptime),
        span_ns: log.span,
        safepoints: log.safepoints,
        evidence: log.timed_out.into_iter().map(evidence).collect(),
        handshakes: log.handshakes,
        ..Run::default()
    }
}

pub fn from_recording(mut recording: Recording) -> Run {
    let (unfinished, origin_unix_ns) = (recording.unfinished(), recording.origin());
    let index = |id| recording.timed.binary_search_by_key(&id, |timed| timed.id).ok();
    Run {
        sources: recording.sources,
        origin_unix_ns,
        axis_is_uptime: recording.header.clock.uptime_ns.is_some(),
        trace: Some(recording.header),
        span_ns: recording.span,
        evidence: recording.evidence.into_iter().filter_map(|(id, evidence)| Some((index(id)?, evidence))).collect(),
        safepoints: recording.safepoints,
        unfinished,
        jvmti_pauses: recording.jvmti_pauses,
        ..Run::default()
    }
}

/// Gives the run a list of its own operations only.
pub fn name_operations(run: &mut Run, names: &Names) {
    let mut own = vec![None; names.names.len()];
    for operation in run.safepoints.iter_mut().filter_map(|safepoint| safepoint.operation.as_mut()) {
        let shared = usize::from(*operation);
        *operation = *own[shared].get_or_insert_with(|| {
            run.operations.push(names.names[shared].clone());
            (run.operations.len() - 1) as u16
        });
    }
}

fn log_notes(log: &Piece, notes: &mut Vec<String>) {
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
    stray_notes(std::slice::from_ref(log), notes);
}

/// Timeout blocks that no record follows.
pub fn stray_notes(pieces: &[Piece], notes: &mut Vec<String>) {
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
