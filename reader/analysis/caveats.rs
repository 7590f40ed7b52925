//! What a report cannot show, and what it has not shown yet.

use std::collections::BTreeSet;

use ttsp::trace::feature;

use super::jvm::Jvm;
use super::stall::Cause;
use super::window::Window;
use super::{Report, Warning, advice};
use crate::model::Inputs;
use crate::units::{counted, time};

const NO_TRACE: &str = "No trace. One would add the thread, method and line behind each stall: \
                        ttsp run -- COMMAND, or ttsp attach PID.";

pub fn warnings(report: &Report) -> Vec<Warning> {
    if report.findings.iter().any(|finding| finding.cause == Cause::CountedLoop && !finding.minor) {
        return Vec::new();
    }
    let mut seen = BTreeSet::new();
    let warn = |jvm: &Jvm| {
        // Only C2 leaves polls out.
        if jvm.value("TieredStopAtLevel").is_some_and(|level| level < 4) {
            return None;
        }
        let why = advice::why_no_loop_polls(jvm).or_else(|| loop_polls_by_default(jvm))?;
        let text = format!("Any long counted loop can freeze this JVM. {why}");
        let advice = advice::Advice { flags_note: None, ..advice::loop_polls(jvm) };
        seen.insert(text.clone()).then_some(Warning { text, advice })
    };
    report.runs.iter().map(|view| &view.jvm).filter_map(warn).collect()
}

/// A log names the collector, but not the flags.
fn loop_polls_by_default(jvm: &Jvm) -> Option<String> {
    let collector = jvm.collector.filter(|name| jvm.header.is_none() && matches!(*name, "Serial" | "Parallel"))?;
    Some(format!("UseCountedLoopSafepoints is off under the {collector} collector, unless you have turned it on."))
}

/// What the user loses when one of the agent's features is off.
pub fn consequence(feature: &str) -> &str {
    match feature {
        feature::SAFEPOINTS => "The agent could time GC pauses, but not safepoints",
        feature::HOOK => "A timer watched the safepoints, so short ones are missing and times are approximate",
        feature::SYMBOLS => "The trace has no names for operations or for frames inside the JVM",
        feature::STACKS => "Late threads are named without their stacks",
        feature::EXACT_LINES => "In compiled code, lines and inlined methods may be missing",
        feature::VIRTUAL_NAMES => "Virtual threads are known by their carriers only",
        other => other,
    }
}

pub fn notes(report: &Report) -> Vec<String> {
    let mut notes = BTreeSet::new();
    let any_trace = report.runs.iter().any(|view| view.run.trace.is_some());
    for view in &report.runs {
        let log_flags = match view.jvm.jdk {
            Some(..9) => "-Xloggc:gc.log -XX:+PrintGCApplicationStoppedTime",
            _ => "-Xlog:safepoint,gc:file=gc.log",
        };
        notes.extend(match (&view.run.trace, &view.run.log) {
            (None, _) if any_trace => {
                Some("Some runs have a log but no trace, so their stalls have no culprits.".into())
            }
            (None, _) => Some(NO_TRACE.into()),
            (_, None) => {
                Some(format!("No log. One would add what the GC log claims, and a check of its figures: {log_flags}"))
            }
            _ => None,
        });
        if view.run.log.is_some() && !view.has_gc_log() && view.run.trace.is_none() {
            notes.insert(format!(
                "The log has no GC pauses. With them, the report shows the time that they leave out: {log_flags}"
            ));
        }
        let Some(header) = &view.run.trace else { continue };
        notes.extend(header.off.iter().map(|(name, reason)| format!("{}: {reason}", consequence(name))));
        if header.threshold_ns > report.threshold_ns {
            notes.insert(format!("The agent looked only into waits of {} and over.", time(header.threshold_ns)));
        }
    }
    notes.into_iter().collect()
}

pub fn outside_window(inputs: &Inputs, window: &Window) -> Option<String> {
    let untimed = inputs.runs.iter().map(|run| match window.can_place(run) {
        true => run.safepoints.iter().filter(|safepoint| safepoint.begin_ns.is_none()).count(),
        false => run.safepoints.len(),
    });
    let count = untimed.sum::<usize>() as u64;
    (count > 0).then(|| format!("Left out, for want of a time on that clock: {}.", counted(count, "safepoint")))
}
