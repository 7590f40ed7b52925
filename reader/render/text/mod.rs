//! The report for a terminal: the verdict, then what to fix, then the figures.

pub mod appendix;
pub mod stalls;

use std::io;

use super::page::{BAD, DIM, DOUBTFUL, GOOD, PLAIN, Page};
use crate::analysis::Report;
use crate::analysis::findings::by_weight;
use crate::analysis::summary::Sums;
use crate::analysis::verdict::{NOTICEABLE_NS, Verdict};
use crate::units::{counted, number, percent, time};

const FULL_FINDINGS: usize = 5;
const ROWS: usize = 10;

pub fn write(report: &Report, page: &mut Page) -> io::Result<()> {
    let style = match (report.instant.as_ref().map(|answer| answer.frozen), report.conclusion.verdict) {
        (Some(Some(true)), _) | (None, Verdict::Stalls) => BAD,
        (Some(Some(false)), _) | (None, Verdict::Ok) => GOOD,
        _ => DOUBTFUL,
    };
    let (label, headline, details) = verdict(report);
    page.paragraph(style, &format!("{label}  "), headline)?;
    details.iter().try_for_each(|detail| page.paragraph(PLAIN, &" ".repeat(label.len() + 2), detail))?;
    jvms(report).iter().try_for_each(|jvm| page.line(DIM, jvm))?;
    if report.instant.is_none() {
        time_stopped(report, page)?;
    }
    unfinished(report, page)?;
    findings(report, page)?;
    if report.instant.is_none() { appendix::write(report, page) } else { appendix::notes(report, page) }
}

/// The label, the headline and the sentences after it.
pub fn verdict<'a>(report: &'a Report) -> (&'a str, &'a str, Vec<String>) {
    if let Some(answer) = &report.instant {
        return (answer.label, &answer.headline, answer.nearby.clone());
    }
    let conclusion = &report.conclusion;
    let advice = conclusion.advice.iter().flat_map(|advice| advice.lines());
    let details = conclusion.detail.iter().cloned().chain(advice.map(|(kind, text)| format!("{kind}: {text}")));
    (conclusion.label, &conclusion.headline, details.collect())
}

/// A line for each kind of JVM.
pub fn jvms(report: &Report) -> Vec<String> {
    let kinds = by_weight(report.runs.iter().map(|view| (view.jvm.describe(), 1)));
    let line = |(jvm, runs): &(String, u64)| match (report.runs.len(), jvm.as_str()) {
        (1, "") => None,
        (1, _) => Some(jvm.clone()),
        (_, "") => Some(counted(*runs, "run")),
        _ => Some(format!("{} of {jvm}", counted(*runs, "run"))),
    };
    let others = kinds.iter().skip(3).map(|&(_, runs)| runs).reduce(|a, b| a + b);
    kinds
        .iter()
        .take(3)
        .filter_map(line)
        .chain(others.map(|runs| format!("and {}", counted(runs, "other run"))))
        .collect()
}

pub fn unfinished(report: &Report, page: &mut Page) -> io::Result<()> {
    let mut long = report.unfinished.iter().filter(|wait| wait.waited_ns >= NOTICEABLE_NS);
    long.try_for_each(|wait| stalls::unfinished(wait, page))
}

fn time_stopped(report: &Report, page: &mut Page) -> io::Result<()> {
    let Sums { total, reaching, work, .. } = report.summary.natural;
    let (stopped, remarks) = (stopped(report), remarks(report));
    if stopped.is_some() || !remarks.is_empty() {
        page.blank()?;
    }
    if let Some(lead) = stopped {
        let row = |lead: &str, what, ns: u64| {
            let bar = "#".repeat((20.0 * ns as f64 / total.sum_ns.max(1) as f64).round().min(20.0) as usize);
            format!("{lead}   {what:<19}  {:>8}  {bar}", time(ns))
        };
        page.line(PLAIN, &row(&lead, "GC and VM work", work.sum_ns))?;
        page.line(PLAIN, &row(&" ".repeat(lead.len()), "waiting for threads", reaching.sum_ns))?;
    }
    remarks.iter().try_for_each(|remark| page.line(PLAIN, remark))
}

/// `Stopped 2.09 s (13%)`, if that time can be split into waiting and work.
pub fn stopped(report: &Report) -> Option<String> {
    let Sums { total, reaching, .. } = report.summary.natural;
    let share = report.summary.span_ns.map(|ns| format!(" ({})", percent(total.sum_ns, ns))).unwrap_or_default();
    (reaching.count > 0).then(|| format!("Stopped {}{share}", time(total.sum_ns)))
}

/// What the GC log leaves out of the time stopped, and what this report does.
pub fn remarks(report: &Report) -> Vec<String> {
    let (summary, provoked) = (&report.summary, report.summary.provoked);
    let hidden = summary.hidden_ns.filter(|_| summary.natural.total.count > 0).map(|hidden_ns| {
        let shown_ns = summary.logged_ns.saturating_sub(hidden_ns);
        let (shown, hidden, share) = (time(shown_ns), time(hidden_ns), percent(hidden_ns, summary.logged_ns));
        format!("The GC log shows {shown} of pauses, and leaves out {hidden}: {share} of the time stopped.")
    });
    let risk = (provoked.total.count > 0).then(|| {
        let (count, waited) = (counted(provoked.total.count, "provoked safepoint"), time(provoked.reaching.sum_ns));
        format!("{count} waited {waited} in all. That shows risk, and is not counted as time lost.")
    });
    hidden.into_iter().chain(risk).collect()
}

fn findings(report: &Report, page: &mut Page) -> io::Result<()> {
    let major = report.findings.iter().take_while(|finding| !finding.minor || report.instant.is_some());
    let full = major.count().min(FULL_FINDINGS);
    for index in 0..full {
        stalls::finding(report, index, page)?;
    }
    let rest = &report.findings[full..];
    if rest.is_empty() {
        return Ok(());
    }
    let heading = if rest[0].minor { "minor findings" } else { "further findings" };
    let mut rows = vec![cells([heading, "stalls", "waited", "worst", ""])];
    let shown = if rest[0].minor { 3 } else { ROWS };
    rows.extend(rest.iter().take(shown).map(|finding| {
        let all = finding.waits.all();
        let title = if finding.culprit.is_some() { finding.explanation.title.clone() } else { String::new() };
        vec![finding.place(), number(all.count), time(all.sum_ns), time(all.max_ns), title]
    }));
    page.blank()?;
    page.table(0, "<>>><", &rows)?;
    more(rest.len(), shown, page)
}

fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).into()
}

fn more(count: usize, shown: usize, page: &mut Page) -> io::Result<()> {
    match count.saturating_sub(shown) {
        0 => Ok(()),
        rest => page.line(DIM, &format!("and {} more: --format json has them all", number(rest as u64))),
    }
}
