//! All that follows the findings: the other waits, warnings, figures, the check of the log, and notes.

use std::io;

use super::{ROWS, cells, more, stalls};
use crate::analysis::stall::Kind;
use crate::analysis::summary::{Distribution, Sums};
use crate::analysis::verdict::NOTICEABLE_NS;
use crate::analysis::{Report, Waits};
use crate::model::Tally;
use crate::render::page::{BAD, BOLD, DIM, DOUBTFUL, PLAIN, Page};
use crate::units::{counted, number, time, time_or_unknown};

pub fn write(report: &Report, page: &mut Page) -> io::Result<()> {
    other_waits(report, page)?;
    for warning in &report.warnings {
        page.blank()?;
        page.paragraph(DOUBTFUL, "Warning  ", &warning.text)?;
        stalls::advice("         ", &warning.advice, page)?;
    }
    figures(report, page)?;
    validation(report, page)?;
    notes(report, page)
}

fn tally(tally: Tally, noun: &str) -> String {
    match tally.count {
        1 => format!("1 {noun} of {}", time(tally.sum_ns)),
        count => format!("{}, {} in all, up to {}", counted(count, noun), time(tally.sum_ns), time(tally.max_ns)),
    }
}

fn waits(waits: Waits) -> String {
    match waits.provoked.count {
        0 => tally(waits.all(), "wait"),
        provoked => format!("{} ({} provoked)", tally(waits.all(), "wait"), number(provoked)),
    }
}

fn other_waits(report: &Report, page: &mut Page) -> io::Result<()> {
    if report.unexplained.all().count > 0 {
        page.blank()?;
        page.paragraph(BOLD, "Cause not known  ", &waits(report.unexplained))?;
        // A trace's few short leftovers do not need a table.
        if report.unexplained.all().max_ns >= NOTICEABLE_NS || report.runs.iter().all(|view| view.run.trace.is_none()) {
            stalls::table(report, &report.worst(5, |stall| stall.kind() == Kind::Unexplained), page)?;
        }
    }
    let all = report.summary.all().reaching;
    let stalled_ns = report.stalls.iter().map(|stall| stall.waited_ns()).fold(0, u64::saturating_add);
    let short = all.count - report.stalls.len() as u64;
    let noise = report.noise.waits;
    if noise.all().count > 0 || (short > 0 && !report.stalls.is_empty()) {
        page.blank()?;
    }
    if noise.all().count > 0 {
        let what = if report.noise.is_mostly_throttling() { "CPU throttling" } else { "Scheduling noise" };
        page.line(PLAIN, &format!("{what}: {}. No code is to blame.", waits(noise)))?;
    }
    if short > 0 && !report.stalls.is_empty() {
        let waited = time(all.sum_ns.saturating_sub(stalled_ns));
        page.line(PLAIN, &format!("Other {}: {waited} of waiting in all.", counted(short, "safepoint")))?;
    }
    Ok(())
}

fn figures(report: &Report, page: &mut Page) -> io::Result<()> {
    let summary = &report.summary;
    if summary.all().total.count > 0 {
        let row = |name: &str, distribution: &Distribution| {
            let values = [500_000, 900_000, 990_000, 999_000, 1_000_000].map(|at| time_or_unknown(distribution.at(at)));
            [name.to_string()].into_iter().chain(values).collect()
        };
        let heading =
            cells([&counted(summary.all().total.count, "safepoint"), "median", "90%", "99%", "99.9%", "worst"]);
        page.blank()?;
        let waited = (summary.all().reaching.count > 0).then(|| row("waited", &summary.reaching));
        let rows: Vec<_> = [heading].into_iter().chain(waited).chain([row("frozen", &summary.total)]).collect();
        page.table(0, "<>>>>>", &rows)?;
    }
    if report.operations.iter().any(|operation| operation.name.is_some()) {
        let mut rows = vec![cells(["operation", "count", "waited", "99%", "worst", "work", "worst", "frozen"])];
        rows.extend(report.operations.iter().take(ROWS).map(|operation| {
            let Sums { total, reaching, work, .. } = operation.sums;
            let waited = |ns| time_or_unknown((reaching.count > 0).then_some(ns));
            let name = if operation.provoked { "(provoked)" } else { operation.name.unwrap_or("(not named)") };
            let waits = [waited(reaching.sum_ns), time_or_unknown(operation.reaching_p99_ns), waited(reaching.max_ns)];
            let rest = [work.sum_ns, work.max_ns, total.sum_ns].map(time);
            [name.into(), number(total.count)].into_iter().chain(waits).chain(rest).collect()
        }));
        page.blank()?;
        page.table(0, "<>>>>>>>", &rows)?;
        more(report.operations.len(), ROWS, page)?;
    }
    if summary.jvmti_pauses.count > 0 {
        page.blank()?;
        page.line(PLAIN, &format!("GC, timed through JVMTI: {}.", tally(summary.jvmti_pauses, "pause")))?;
    }
    if summary.handshakes.count > 0 {
        page.blank()?;
        page.line(
            PLAIN,
            &format!(
                "{}. They stop one thread at a time, and are not counted above.",
                tally(summary.handshakes, "handshake")
            ),
        )?;
    }
    Ok(())
}

fn validation(report: &Report, page: &mut Page) -> io::Result<()> {
    let Some(checked) = report.validation() else { return Ok(()) };
    let mut text = format!("{} matched", counted(checked.matched, "safepoint"));
    for (count, only) in [(checked.log_only, "log"), (checked.trace_only, "trace")] {
        if count > 0 {
            text += &format!(", {} only in the {only}", number(count));
        }
    }
    let (style, outcome) = match checked.disagreements.len() {
        0 => (BOLD, "the log agrees with the agent's own timing.".into()),
        count => (BAD, format!("{} with the agent's own timing:", counted(count as u64, "disagreement"))),
    };
    const LEAD: &str = "Log against trace  ";
    page.blank()?;
    page.paragraph(style, LEAD, &format!("{text}; {outcome}"))?;
    for &(run, disagreement) in checked.disagreements.iter().take(ROWS) {
        let view = &report.runs[run];
        let began = view.run.safepoints.get(disagreement.safepoint).and_then(|safepoint| view.clock(safepoint, false));
        page.paragraph(PLAIN, &format!("  {}  ", began.unwrap_or_default()), &disagreement.message)?;
    }
    more(checked.disagreements.len(), ROWS, page)?;
    checked.explanations.iter().take(ROWS).try_for_each(|explanation| page.paragraph(PLAIN, "  ", explanation))
}

pub fn notes(report: &Report, page: &mut Page) -> io::Result<()> {
    if !report.notes.is_empty() {
        page.blank()?;
    }
    report.notes.iter().try_for_each(|note| page.paragraph(DIM, "Note  ", note))
}
