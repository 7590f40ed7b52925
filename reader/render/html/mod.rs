//! One offline page. The user's text reaches it only as JSON, which the scripts put into text nodes, or escaped.

mod timeline;

use std::io::{self, Write};

use serde_json::{Value, json};

use self::timeline::{Axis, ms};
use super::collapsed;
use super::page::{Page, printable};
use super::text::{self, stalls};
use crate::analysis::summary::PERCENTILES;
use crate::analysis::{Report, View};
use crate::output::Output;

const PAGE: &str = include_str!("page.html");
const STYLES: [&str; 2] = [include_str!("vendor/uPlot.min.css"), include_str!("page.css")];
const SCRIPTS: [&str; 8] = [
    "/*! uPlot\n",
    include_str!("vendor/uPlot.LICENSE"),
    "*/\n",
    include_str!("vendor/uPlot.iife.min.js"),
    include_str!("data.js"),
    include_str!("flame.js"),
    include_str!("charts.js"),
    include_str!("page.js"),
];

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (paths, path_of_stall) = collapsed::paths(report);
    let axis = Axis::new(report);
    // The page's text alternates with the names of what goes into it.
    for (number, part) in PAGE.split("%%").enumerate() {
        match (number % 2 == 1).then_some(part) {
            None => out.write_all(part.as_bytes())?,
            Some("styles") => STYLES.iter().try_for_each(|style| out.write_all(style.as_bytes()))?,
            Some("scripts") => SCRIPTS.iter().try_for_each(|script| out.write_all(script.as_bytes()))?,
            Some("text") => preformatted(out, |page| text::write(report, page))?,
            Some("unfinished") => preformatted(out, |page| text::unfinished(report, page))?,
            Some("appendix") => preformatted(out, |page| text::appendix::write(report, page))?,
            Some("data") => {
                let data = data(report, &axis, json!(paths));
                out.write_all(data.to_string().replace('<', "\\u003c").as_bytes())?;
            }
            Some("safepoints") => timeline::safepoints(report, &axis, &path_of_stall, out)?,
            Some(other) => unreachable!("page.html asks for {other}"),
        }
    }
    Ok(())
}

fn preformatted(out: &mut dyn Write, write: impl FnOnce(&mut Page) -> io::Result<()>) -> io::Result<()> {
    let mut text = Vec::new();
    write(&mut Page::new(Output { out: &mut text, colour: false }))?;
    out.write_all(
        String::from_utf8_lossy(&text).trim_matches('\n').replace('&', "&amp;").replace('<', "&lt;").as_bytes(),
    )
}

fn data(report: &Report, axis: &Axis, paths: Value) -> Value {
    let (label, headline, details) = text::verdict(report);
    let findings = report.findings.iter().map(|finding| {
        let stack = finding.culprit.as_ref().filter(|_| finding.site().is_some()).map(stalls::stack_lines);
        json!({
            "title": finding.explanation.title,
            "place": printable(&finding.place()),
            "minor": finding.minor,
            "cost": stalls::cost(report, finding),
            "thread": stalls::threads(finding).map(|threads| printable(&threads).into_owned()),
            "where": stack.iter().flatten().map(|(user, line)| json!([user, printable(line)])).collect::<Value>(),
            "why": printable(&finding.explanation.why),
            "fix": finding.explanation.advice.lines(),
        })
    });
    let operations = report.operations.iter().map(
        |operation| json!({"name": printable(operation.name.unwrap_or_default()), "provoked": operation.provoked}),
    );
    let lines = |texts: Vec<String>| texts.iter().map(|text| json!(printable(text))).collect::<Value>();
    json!({
        "verdict": report.conclusion.verdict,
        "label": label,
        "headline": printable(headline),
        "details": lines(details),
        "jvms": lines(text::jvms(report)),
        "stopped": text::stopped(report),
        "work": ms(report.summary.natural.work.sum_ns),
        "waiting": ms(report.summary.natural.reaching.sum_ns),
        "remarks": text::remarks(report),
        "findings": findings.collect::<Value>(),
        "operations": operations.collect::<Value>(),
        "runs": axis.runs,
        "gcLog": report.runs.iter().any(View::has_gc_log),
        "paths": paths,
        "millionths": PERCENTILES,
        "waited": report.summary.reaching,
        "frozen": report.summary.total,
    })
}
