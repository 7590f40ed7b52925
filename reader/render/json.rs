//! The report as JSON. `docs/reports.md` lists the keys. An unknown value is `null`, never 0.

use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use ttsp::trace::FrameKind;

use crate::analysis::blame::{Activity, Culprit, SlowedBy, WaitedFor};
use crate::analysis::findings::Finding;
use crate::analysis::stall::{Kind, Stall};
use crate::analysis::summary::Distribution;
use crate::analysis::{Report, View, Waits, site};
use crate::model::Tally;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        overview: Value,
        #[serde(serialize_with = "stalls")]
        stalls: &'a Report<'a>,
    }
    /// There may be millions, so they are never all held as JSON.
    fn stalls<S: Serializer>(report: &&Report, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(report.stalls.iter().map(|stall| StallJson::new(&report.runs[stall.run], stall)))
    }
    line(&Document { overview: overview(report), stalls: report }, out)
}

pub fn line(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    // A buffer of known type spares a dynamic call for every token.
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, value)?;
    out.write_all(b"\n")?;
    out.flush()
}

/// Everything but the stalls.
fn overview(report: &Report) -> Value {
    let conclusion = &report.conclusion;
    let operations = report.operations.iter().map(|operation| {
        let sums = operation.sums;
        json!({
            "operation": operation.name,
            "provoked": operation.provoked,
            "safepoints": sums.total.count,
            "reaching_sum_ns": known(sums.reaching).map(|tally| tally.sum_ns),
            "reaching_p99_ns": operation.reaching_p99_ns,
            "reaching_max_ns": known(sums.reaching).map(|tally| tally.max_ns),
            "total_sum_ns": sums.total.sum_ns,
            "total_max_ns": sums.total.max_ns,
        })
    });
    let unfinished = report
        .unfinished
        .iter()
        .map(|wait| json!({"run": wait.run, "waited_ns": wait.waited_ns, "culprits": culprits(&wait.blame.culprits)}));
    json!({
        "verdict": conclusion.verdict,
        "headline": conclusion.headline,
        "detail": conclusion.detail,
        "advice": conclusion.advice,
        "at": report.instant,
        "threshold_ns": report.threshold_ns,
        "summary": summary(report),
        "runs": report.runs.iter().map(run).collect::<Value>(),
        "findings": report.findings.iter().map(finding).collect::<Value>(),
        "noise": waits(report.noise.waits),
        "unexplained": waits(report.unexplained),
        "unfinished": unfinished.collect::<Value>(),
        "operations": operations.collect::<Value>(),
        "validation": validation(report),
        "warnings": report.warnings,
        "notes": report.notes,
    })
}

fn known(tally: Tally) -> Option<Tally> {
    (tally.count > 0).then_some(tally)
}

fn tally(tally: Tally) -> Value {
    json!({"count": tally.count, "sum_ns": tally.sum_ns, "max_ns": known(tally).map(|tally| tally.max_ns)})
}

fn waits(waits: Waits) -> Value {
    json!({"natural": tally(waits.natural), "provoked": tally(waits.provoked)})
}

fn summary(report: &Report) -> Value {
    let (summary, all) = (&report.summary, report.summary.all());
    let seen = report.runs.iter().any(View::sees_safepoints);
    let waits_known = seen && (all.reaching.count > 0 || all.total.count == 0);
    let percentiles = |of: &Distribution| {
        let [p50, p90, p99, p999] = [500_000, 900_000, 990_000, 999_000].map(|millionths| of.at(millionths));
        json!({"p50": p50, "p90": p90, "p99": p99, "p99.9": p999})
    };
    json!({
        "safepoints": seen.then_some(all.total.count),
        "span_ns": summary.span_ns,
        "reaching_sum_ns": waits_known.then_some(all.reaching.sum_ns),
        "reaching_max_ns": known(all.reaching).map(|tally| tally.max_ns),
        "reaching_percentiles_ns": percentiles(&summary.reaching),
        "total_sum_ns": seen.then_some(all.total.sum_ns),
        "total_max_ns": known(all.total).map(|tally| tally.max_ns),
        "total_percentiles_ns": percentiles(&summary.total),
        "gc_pause_sum_ns": known(all.gc_pause).or(known(summary.jvmti_pauses)).map(|tally| tally.sum_ns),
        "not_in_gc_log_ns": summary.hidden_ns,
        "provoked": tally(summary.provoked.reaching),
        "jvmti_pauses": known(summary.jvmti_pauses).map(tally),
        "handshakes": known(summary.handshakes).map(tally),
    })
}

fn run(view: &View) -> Value {
    json!({
        "sources": view.run.sources,
        "jvm": view.jvm,
        "has_trace": view.run.trace.is_some(),
        "has_log": view.run.log.is_some(),
        "off": view.run.trace.as_ref().map(|header| &header.off),
        "safepoints": view.sees_safepoints().then(|| view.safepoints().count()),
    })
}

fn finding(finding: &Finding) -> Value {
    let (all, culprit) = (finding.waits.all(), finding.culprit.as_ref());
    json!({
        "title": finding.explanation.title,
        "site": finding.site().map(|frame| json!({"name": frame.name, "file": frame.file, "line": frame.line})),
        "cause": finding.cause.key(),
        "waited_for": finding.waited_for,
        "activity": culprit.map(|culprit| culprit.activity),
        "slowed_by": finding.slowed_by,
        "threads": finding.threads,
        "minor": finding.minor,
        "runs": finding.runs,
        "stalls": all.count,
        "provoked_stalls": finding.waits.provoked.count,
        "reaching_sum_ns": all.sum_ns,
        "reaching_max_ns": all.max_ns,
        "lost_ns": finding.waits.natural.sum_ns,
        "why": finding.explanation.why,
        "advice": finding.explanation.advice,
        "also_late": finding.also_late,
        "stack": culprit.map(|culprit| CulpritJson::new(culprit).stack),
    })
}

fn validation(report: &Report) -> Option<Value> {
    let checked = report.validation()?;
    let disagreements = checked.disagreements.iter().map(|&(run, disagreement)| {
        let view = &report.runs[run];
        let mut value = json!(disagreement);
        value["run"] = run.into();
        value["began"] =
            json!(view.run.safepoints.get(disagreement.safepoint).and_then(|at| view.began(at)).map(Began));
        value
    });
    Some(json!({
        "matched": checked.matched,
        "log_only": checked.log_only,
        "trace_only": checked.trace_only,
        "disagreements": disagreements.collect::<Value>(),
        "explanations": checked.explanations,
    }))
}

struct Began(jiff::Timestamp);

impl Serialize for Began {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.3}", self.0))
    }
}

#[derive(Serialize)]
pub struct StallJson<'a> {
    run: usize,
    operation: Option<&'a str>,
    began: Option<Began>,
    uptime_ns: Option<i64>,
    reaching_ns: Option<u64>,
    total_ns: u64,
    gc_pause_ns: Option<u64>,
    provoked: bool,
    noise: bool,
    seen_ns: Option<u64>,
    waited_for: WaitedFor,
    cause: &'static str,
    finding: Option<u32>,
    culprits: Vec<CulpritJson<'a>>,
}

impl<'a> StallJson<'a> {
    pub fn new(view: &View<'a>, stall: &'a Stall) -> Self {
        let (safepoint, blame) = (stall.safepoint, stall.blame());
        Self {
            run: stall.run,
            operation: view.operation(safepoint),
            began: view.began(safepoint).map(Began),
            uptime_ns: view.uptime_ns(safepoint),
            reaching_ns: safepoint.reaching_ns,
            total_ns: safepoint.total_ns,
            gc_pause_ns: safepoint.gc_pause_ns,
            provoked: safepoint.provoked,
            noise: stall.kind() == Kind::Noise,
            seen_ns: blame.seen_ns,
            waited_for: blame.waited_for,
            cause: stall.cause().key(),
            finding: stall.finding,
            culprits: culprits(&blame.culprits),
        }
    }
}

#[derive(Serialize)]
struct CulpritJson<'a> {
    thread: &'a str,
    carrier: Option<&'a str>,
    state: Option<&'a str>,
    activity: Activity,
    slowed_by: &'a [SlowedBy],
    late_ns: Option<u64>,
    own_ns: Option<u64>,
    truncated: bool,
    stack: Vec<FrameJson<'a>>,
}

#[derive(Serialize)]
struct FrameJson<'a> {
    name: &'a str,
    kind: FrameKind,
    file: Option<&'a str>,
    line: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    user: bool,
}

fn culprits(culprits: &[Culprit]) -> Vec<CulpritJson<'_>> {
    culprits.iter().map(CulpritJson::new).collect()
}

impl<'a> CulpritJson<'a> {
    fn new(culprit: &'a Culprit) -> Self {
        let user = site::user_frame(&culprit.stack);
        let frames = culprit.stack.iter().enumerate().map(|(index, frame)| FrameJson {
            name: &frame.name,
            kind: frame.kind,
            file: frame.file.as_deref(),
            line: frame.line,
            user: Some(index) == user,
        });
        Self {
            thread: &culprit.thread,
            carrier: culprit.carrier.as_deref(),
            state: culprit.state.as_deref(),
            activity: culprit.activity,
            slowed_by: &culprit.slowed_by,
            late_ns: culprit.late_ns,
            own_ns: culprit.own_ns,
            truncated: culprit.truncated,
            stack: frames.collect(),
        }
    }
}
