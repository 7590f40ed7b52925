//! Answers "my request was slow at this time: was the JVM frozen, and by whom?".

use serde::Serialize;

use super::stall::{Kind, Stall};
use super::verdict::NOTICEABLE_NS;
use super::window::{Moment, Window};
use super::{Report, View};
use crate::model::{Inputs, Safepoint};
use crate::units::time;

/// A request is usually logged when it ends, so a freeze this long before may still be what slowed it.
const NEARBY_NS: u64 = 60_000_000_000;

#[derive(Serialize)]
pub struct Answer {
    /// A safepoint of at least the threshold overlaps the time. `None` if the inputs cannot tell.
    pub frozen: Option<bool>,
    pub label: &'static str,
    pub headline: String,
    /// The last noticeable freeze before the time and the first after it, a sentence each.
    pub nearby: Vec<String>,
}

pub fn report<'a>(inputs: &'a Inputs, threshold_ns: u64, moment: &Moment) -> anyhow::Result<Report<'a>> {
    let window = Window::new(Some(moment), Some(moment), inputs)?;
    let mut report = Report::within(inputs, threshold_ns, &window);
    let overlapping = report.runs.iter().flat_map(|view| view.safepoints().map(move |(index, s)| (view, index, s)));
    let longest = overlapping.max_by_key(|(_, _, safepoint)| safepoint.total_ns);
    let at = &moment.text;
    let (frozen, label, headline) = match longest {
        Some((view, index, safepoint)) if safepoint.total_ns >= threshold_ns => {
            (Some(true), "FROZEN", format!("At {at} the JVM was in a freeze of {}", describe(view, index, safepoint)))
        }
        _ if !report.unfinished.is_empty() => {
            (Some(true), "FROZEN", format!("At {at} the JVM was in a wait that had not ended when the trace did."))
        }
        Some((_, _, safepoint)) => {
            (Some(false), "NOT FROZEN", format!("At {at} the longest safepoint took {}.", time(safepoint.total_ns)))
        }
        None if report.runs.iter().all(View::sees_safepoints) => {
            (Some(false), "NOT FROZEN", format!("At {at} the inputs show no safepoint."))
        }
        None => (None, "TOO LITTLE DATA", "These inputs have no safepoints.".into()),
    };
    let nearby = nearby(&report.runs, &window, threshold_ns.max(NOTICEABLE_NS));
    report.instant = Some(Answer { frozen, label, headline, nearby });
    Ok(report)
}

fn nearby(views: &[View], window: &Window, least_ns: u64) -> Vec<String> {
    let gaps = views.iter().flat_map(|view| {
        let bounds_ns = window.bounds_ns(view.run);
        let long = view.run.safepoints.iter().enumerate().filter(|(_, safepoint)| safepoint.total_ns >= least_ns);
        long.filter_map(move |(index, safepoint)| {
            let (bounds, span) = (bounds_ns.as_ref()?, safepoint.span()?);
            let (side, gap_ns) = match (span.last_ns < bounds.start, span.first_ns >= bounds.end) {
                (true, _) => ("earlier", bounds.start.abs_diff(span.last_ns)),
                (_, true) => ("later", span.first_ns.abs_diff(bounds.end)),
                _ => return None,
            };
            (gap_ns <= NEARBY_NS).then_some((side, gap_ns, view, index, safepoint))
        })
    });
    let nearest = |wanted| {
        let (side, gap_ns, view, index, safepoint) =
            gaps.clone().filter(|gap| gap.0 == wanted).min_by_key(|gap| gap.1)?;
        Some(format!("{} {side}: a freeze of {}", time(gap_ns), describe(view, index, safepoint)))
    };
    ["earlier", "later"].into_iter().filter_map(nearest).collect()
}

fn describe(view: &View, index: usize, safepoint: &Safepoint) -> String {
    let stall = Stall::new(0, safepoint, view.run.evidence.get(&index));
    let began = view.clock(safepoint, false).map(|clock| format!(" that began at {clock}")).unwrap_or_default();
    let operation =
        if safepoint.provoked { "a provoked safepoint" } else { view.operation(safepoint).unwrap_or("VM work") };
    let whom = stall.offender().unwrap_or_else(|| match stall.kind() {
        Kind::Unexplained => "threads".into(),
        _ => format!("threads ({})", stall.cause().in_words()),
    });
    let waiting = safepoint.reaching_ns.map(|ns| format!("{} waiting for {whom}, then ", time(ns))).unwrap_or_default();
    format!("{}{began}: {waiting}{} of {operation}.", time(safepoint.total_ns), time(safepoint.work_ns()))
}
