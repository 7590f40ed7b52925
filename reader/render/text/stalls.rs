//! Findings and single stalls, as text.

use std::io;

use ttsp::trace::{Frame, FrameKind};

use crate::analysis::advice::Advice;
use crate::analysis::blame::Culprit;
use crate::analysis::findings::Finding;
use crate::analysis::site::{self, Owner};
use crate::analysis::stall::{Cause, Kind, Stall};
use crate::analysis::{Report, Unfinished, View, findings};
use crate::render::page::{BAD, BOLD, DIM, PLAIN, Page};
use crate::units::{counted, percent, time};

/// What lines up under a label.
const INDENT: &str = "            ";

pub fn cost(report: &Report, finding: &Finding) -> String {
    let (natural, provoked) = (finding.waits.natural, finding.waits.provoked);
    let mut costs = Vec::new();
    if natural.count > 0 {
        let share = percent(natural.sum_ns, report.summary.natural.reaching.sum_ns);
        costs.push(format!("{} in {}, {share} of waiting", time(natural.sum_ns), counted(natural.count, "stall")));
    }
    if provoked.count > 0 {
        let all = counted(report.summary.provoked.total.count, "provoked safepoint");
        costs.push(format!("risk: {} of {all}, up to {}", provoked.count, time(provoked.max_ns)));
    }
    if report.runs.len() > 1 {
        costs.push(format!("in {} of {} runs", finding.runs, report.runs.len()));
    }
    costs.join("; ")
}

pub fn threads(finding: &Finding) -> Option<String> {
    let mut names = finding.threads[..finding.threads.len().min(4)].join(", ");
    if finding.threads.len() > 4 {
        names += &format!(" and {} more", finding.threads.len() - 4);
    }
    Some(with_state(&names, finding.culprit.as_ref()?))
}

fn with_state(names: &str, culprit: &Culprit) -> String {
    let carrier = culprit.carrier.iter().map(|carrier| format!("carried by {carrier}"));
    let facts = culprit.state.iter().cloned().chain(carrier).collect::<Vec<_>>().join(", ");
    if facts.is_empty() { names.into() } else { format!("{names}  ({facts})") }
}

pub fn finding(report: &Report, index: usize, page: &mut Page) -> io::Result<()> {
    let finding = &report.findings[index];
    page.blank()?;
    page.line(BOLD, &format!("#{:<2} {}", index + 1, finding.explanation.title))?;
    page.paragraph(DIM, "    cost    ", &cost(report, finding))?;
    if let Some(threads) = threads(finding) {
        page.paragraph(DIM, "    thread  ", &threads)?;
    }
    if let Some(culprit) = finding.culprit.as_ref().filter(|_| finding.site().is_some()) {
        stack(culprit, page)?;
    }
    page.paragraph(DIM, "    why     ", &finding.explanation.why)?;
    advice("    fix     ", &finding.explanation.advice, page)?;
    if !finding.also_late.is_empty() {
        let sites = finding.also_late[..finding.also_late.len().min(3)].join(", ");
        page.paragraph(DIM, "    also    ", &format!("Other threads were late too, in {sites}."))?;
    }
    page.blank()?;
    table(report, &report.worst(3, |stall| stall.finding == Some(index as u32)), page)
}

pub fn unfinished(wait: &Unfinished, page: &mut Page) -> io::Result<()> {
    page.blank()?;
    page.line(BAD, &format!("Still waiting after {}, when last seen", time(wait.waited_ns)))?;
    if wait.blame.is_noise() {
        return page.paragraph(DIM, "    why     ", Cause::of(&wait.blame).in_words());
    }
    wait.blame.culprits.iter().take(3).try_for_each(|culprit| {
        page.paragraph(DIM, "    thread  ", &with_state(&culprit.thread, culprit))?;
        stack(culprit, page)
    })
}

pub fn advice(lead: &str, advice: &Advice, page: &mut Page) -> io::Result<()> {
    let mut lead = lead.to_string();
    for (kind, text) in advice.lines() {
        page.paragraph(DIM, &format!("{lead}{:<7}", format!("{kind}: ")), &text)?;
        lead = " ".repeat(lead.len());
    }
    Ok(())
}

fn stack(culprit: &Culprit, page: &mut Page) -> io::Result<()> {
    for (number, (marked, text)) in stack_lines(culprit).into_iter().enumerate() {
        match (number, marked) {
            (0, false) => page.paragraph(DIM, "    where   ", &text)?,
            (0, true) => page.line(BOLD, &format!("    where > {text}"))?,
            (_, false) => page.paragraph(DIM, INDENT, &text)?,
            (_, true) => page.line(BOLD, &format!("          > {text}"))?,
        }
    }
    Ok(())
}

/// What was running, the call that the user wrote, the user's frame (marked) and who called that.
pub fn stack_lines(culprit: &Culprit) -> Vec<(bool, String)> {
    let stack = &culprit.stack[..];
    let java = stack.iter().position(|frame| frame.kind.is_java()).unwrap_or(stack.len());
    let site = site::site_frame(stack).unwrap_or(stack.len());
    let plain = |frame| (false, site::located(frame));

    // The frame just above Java is the call in Java's terms, if that was known.
    let is_call = |frame: &Frame| frame.kind == FrameKind::Stub && frame.name.contains(['.', '[', ' ']);
    let call = java - usize::from(java > 0 && is_call(&stack[java - 1]));
    let mut lines: Vec<_> = machinery(&stack[..call]).map(|text| (false, text)).into_iter().collect();
    match &stack[call..site] {
        [first, second, folded @ .., entry] if folded.len() > 1 => {
            lines.extend([plain(first), plain(second), (false, format!("... {}", fold(folded))), plain(entry)]);
        }
        frames => lines.extend(frames.iter().map(plain)),
    }
    if let Some((frame, callers)) = stack[site..].split_first() {
        lines.push((site::owner(frame) == Owner::User, site::located(frame)));
        let callers = callers.iter().filter(|frame| frame.kind.is_java() && site::owner(frame) != Owner::Generated);
        lines.extend(callers.take_while(|caller| site::owner(caller) != Owner::Platform).take(2).map(plain));
    }
    if culprit.truncated && site::user_frame(stack).is_none() {
        lines.push((false, "... older frames were not recorded".into()));
    }
    lines
}

/// The frames above Java in one line: where the time went, and the way in.
fn machinery(frames: &[Frame]) -> Option<String> {
    let name =
        |frame: &Frame| frame.name.split(['(', '<']).next().filter(|n| !n.is_empty()).unwrap_or(&frame.name).to_owned();
    let inside: Vec<_> = frames.iter().filter(|frame| frame.kind == FrameKind::Vm).collect();
    let mut names: Vec<_> = match inside[..] {
        [] => frames.iter().take(2).map(name).collect(),
        [innermost, .., outermost] if frames[0].kind != FrameKind::Vm => {
            [&frames[0], innermost, outermost].map(name).into()
        }
        [.., outermost] => [&frames[0], outermost].map(name).into(),
    };
    names.dedup();
    (!names.is_empty()).then(|| format!("[{}]", names.join(" <- ")))
}

fn fold(frames: &[Frame]) -> String {
    let owners = frames.iter().filter_map(|frame| match site::owner(frame) {
        Owner::Library(package) => Some((package, 1)),
        Owner::Platform => Some(("the JDK", 1)),
        _ => None,
    });
    let owners: Vec<_> = findings::by_weight(owners).into_iter().map(|(owner, _)| owner).collect();
    let whose = if owners.is_empty() { "generated code".into() } else { owners.join(" and ") };
    format!("{} of {whose}", counted(frames.len() as u64, "frame"))
}

pub fn table(report: &Report, stalls: &[&Stall], page: &mut Page) -> io::Result<()> {
    let with_date = report.spans_days();
    let has_wall_clock = stalls.iter().any(|stall| report.runs[stall.run].began(stall.safepoint).is_some());
    let heading = [if has_wall_clock { "began (UTC)" } else { "began" }, "waited", "+ work", "= frozen"];
    let mut rows = vec![heading.map(String::from).into()];
    for stall in stalls {
        let (view, safepoint) = (&report.runs[stall.run], stall.safepoint);
        let mut row = vec![view.clock(safepoint, with_date).unwrap_or_else(|| "?".into())];
        row.extend([stall.waited_ns(), safepoint.work_ns(), safepoint.total_ns].map(time));
        row.push(purpose(view, stall));
        if let Some(seen_ns) = stall.blame().seen_ns.filter(|_| stall.kind() == Kind::Unexplained) {
            row[4] += &format!("; {} of the wait was seen", percent(seen_ns, stall.waited_ns()));
        }
        row.extend(view.run.sources.first().filter(|_| report.runs.len() > 1).cloned());
        rows.push(row);
    }
    page.table(4, "<>>><<", &rows)
}

/// What the safepoint was for, and what the GC log makes of it.
fn purpose(view: &View, stall: &Stall) -> String {
    let safepoint = stall.safepoint;
    let claim = match (safepoint.gc_pause_ns, view.has_gc_log()) {
        _ if safepoint.provoked => return "provoked".into(),
        (Some(ns), true) => format!("(the GC log says {})", time(ns)),
        (None, true) => "(not in the GC log)".into(),
        (Some(ns), false) => format!("(GC took {})", time(ns)),
        (None, false) => String::new(),
    };
    format!("{} {claim}", view.operation(safepoint).unwrap_or_default()).trim().into()
}

/// One stall in two lines, for `--follow`.
pub fn brief(view: &View, stall: &Stall, page: &mut Page) -> io::Result<()> {
    let safepoint = stall.safepoint;
    let [waited, work, frozen] = [stall.waited_ns(), safepoint.work_ns(), safepoint.total_ns].map(time);
    let began = view.clock(safepoint, false).unwrap_or_else(|| "?".into());
    let style = if stall.kind() == Kind::Noise { DIM } else { PLAIN };
    page.line(style, &format!("{began}  waited {waited} + work {work} = frozen {frozen}  {}", purpose(view, stall)))?;
    let cause = stall.cause();
    match stall.offender() {
        Some(offender) => page.line(BOLD, &format!("    {offender}: {}", cause.in_words())),
        None if view.run.trace.is_some() => page.line(style, &format!("    {}", cause.in_words())),
        None => Ok(()),
    }
}
