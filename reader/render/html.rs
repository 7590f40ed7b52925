//! One offline page. The user's text reaches it only as JSON, which the scripts put into text nodes, or escaped.

use std::collections::HashMap;
use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use serde_json::{Value, json};

use super::page::{Page, printable};
use super::text::{self, stalls};
use super::{Output, collapsed};
use crate::analysis::summary::PERCENTILES;
use crate::analysis::{Report, View};
use crate::model::Safepoint;

const PAGE: &str = include_str!("html/page.html");
const STYLES: [&str; 2] = [include_str!("html/vendor/uPlot.min.css"), include_str!("html/page.css")];
const SCRIPTS: [&str; 8] = [
    "/*! uPlot\n",
    include_str!("html/vendor/uPlot.LICENSE"),
    "*/\n",
    include_str!("html/vendor/uPlot.iife.min.js"),
    include_str!("html/data.js"),
    include_str!("html/flame.js"),
    include_str!("html/charts.js"),
    include_str!("html/page.js"),
];

/// No stall has this path.
const NO_PATH: u32 = u32::MAX;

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
            Some("appendix") => preformatted(out, |page| text::appendix(report, page))?,
            Some("data") => {
                let data = data(report, &axis, json!(paths));
                out.write_all(data.to_string().replace('<', "\\u003c").as_bytes())?;
            }
            Some(_) => safepoints(report, &axis, &path_of_stall, out)?,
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

/// The timeline, in milliseconds. Runs lie end to end on it.
struct Axis {
    runs: Vec<Stretch>,
}

#[derive(serde::Serialize)]
struct Stretch {
    from: f64,
    to: f64,
    /// Add this to a position to get a reading of `clock`.
    shift: f64,
    /// Positions at which the wall clock was set, each with the shift from there on.
    steps: Vec<(f64, f64)>,
    /// `wall`, `uptime`, or `count` for a run without times: its safepoints are a millisecond apart.
    clock: &'static str,
    name: String,
    #[serde(skip)]
    first_ns: i64,
}

fn ms(ns: u64) -> f64 {
    ns as f64 / 1e6
}

impl Axis {
    fn new(report: &Report) -> Self {
        let mut runs: Vec<Stretch> = Vec::new();
        for view in &report.runs {
            let spans = view
                .safepoints()
                .filter_map(|(_, at)| Some((at.begin_ns?, at.begin_ns?.saturating_add_unsigned(at.total_ns))));
            let span_ns = spans.chain(view.span_ns()).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            let (clock, reading, length) = match (span_ns, view.run.origin_unix_ns) {
                (Some((first, last)), Some(origin)) => {
                    ("wall", (origin as f64 + first as f64) / 1e6, ms(last.abs_diff(first)))
                }
                (Some((first, last)), None) => ("uptime", first as f64 / 1e6, ms(last.abs_diff(first))),
                (None, _) => ("count", 1.0, view.safepoints().count() as f64),
            };
            let from = runs.last().map_or(reading, |previous| previous.to);
            let name = printable(view.run.sources.first().map_or("", String::as_str)).into();
            let first_ns = span_ns.map_or(0, |(first, _)| first);
            let step = |&(at, origin): &(i64, i64)| {
                (from + (at as f64 - first_ns as f64) / 1e6, (origin as f64 + first_ns as f64) / 1e6 - from)
            };
            let steps = view.run.clock_steps.iter().map(step).collect();
            runs.push(Stretch {
                steps,
                from,
                to: from + length.max(1.0),
                shift: reading - from,
                clock,
                name,
                first_ns,
            });
        }
        Self { runs }
    }
}

/// 26 bytes a safepoint, in base64, in the order of the timeline. `data.js` has the layout.
fn safepoints(report: &Report, axis: &Axis, path_of_stall: &[u32], out: &mut dyn Write) -> io::Result<()> {
    let rows: HashMap<_, _> =
        report.operations.iter().zip(0..=u16::MAX).map(|(row, number)| ((row.name, row.provoked), number)).collect();
    let mut stalls = report.stalls.iter().zip(path_of_stall).peekable();
    let mut encoder = io::BufWriter::with_capacity(3 << 14, EncoderWriter::new(out, &STANDARD));
    for (view, stretch) in report.runs.iter().zip(&axis.runs) {
        let mut row_by_number = std::collections::BTreeMap::new();
        let mut position = stretch.from;
        for (count, (_, safepoint)) in view.safepoints().enumerate() {
            let &Safepoint { begin_ns, reaching_ns, total_ns, gc_pause_ns, operation, provoked } = safepoint;
            let offset = match stretch.clock {
                "count" => count as f64,
                _ => begin_ns.map_or(0.0, |ns| ms(ns.abs_diff(stretch.first_ns))),
            };
            position = position.max(stretch.from + offset);
            let row = row_by_number.entry((operation, provoked));
            let row =
                *row.or_insert_with(|| rows.get(&(view.operation(safepoint), provoked)).copied().unwrap_or(u16::MAX));
            let path = stalls
                .next_if(|(stall, _)| std::ptr::eq(stall.safepoint, safepoint))
                .map_or(NO_PATH, |(_, &path)| path);
            encoder.write_all(&position.to_le_bytes())?;
            for ns in [reaching_ns, Some(total_ns), gc_pause_ns] {
                encoder.write_all(&ns.map_or(f32::NAN, |ns| ms(ns) as f32).to_le_bytes())?;
            }
            encoder.write_all(&path.to_le_bytes())?;
            encoder.write_all(&row.to_le_bytes())?;
        }
    }
    encoder.into_inner()?.finish().map(drop)
}
