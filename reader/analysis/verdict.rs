//! The first thing that a report says. In real applications GC usually costs more than waiting, and it must say so.

use serde::Serialize;

use super::Report;
use super::advice::{self, Advice};
use super::findings::{Finding, Key};
use super::stall::Kind;
use crate::model::Tally;
use crate::units::{counted, percent, time};

/// A single wait that someone could notice.
pub const NOTICEABLE_NS: u64 = 10_000_000;
/// Fewer safepoints than this are too few to call a JVM fine.
pub const ENOUGH_SAFEPOINTS: u64 = 10;

/// When lost time starts to matter: so much at once, or such a share of all the time.
pub struct Bar {
    single_ns: u64,
    percent: u64,
}

pub const WAITING: Bar = Bar { single_ns: NOTICEABLE_NS, percent: 1 };
const WORK: Bar = Bar { single_ns: 50_000_000, percent: 5 };

impl Bar {
    pub fn is_reached(&self, lost: Tally, span_ns: Option<u64>) -> bool {
        // In a very short run any share is reached.
        let adds_up = |span_ns: u64| lost.sum_ns >= (span_ns / 100 * self.percent).max(2 * NOTICEABLE_NS);
        lost.max_ns >= self.single_ns || span_ns.is_some_and(adds_up)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Stalls,
    VmWork,
    CpuShortage,
    Ok,
    #[default]
    TooLittleData,
}

#[derive(Debug, Default, Serialize)]
pub struct Conclusion {
    pub verdict: Verdict,
    /// The verdict in capitals.
    pub label: &'static str,
    pub headline: String,
    pub detail: Option<String>,
    pub advice: Option<Advice>,
}

pub fn conclude(report: &Report) -> Conclusion {
    let summary = &report.summary;
    let work = summary.natural.work + summary.jvmti_pauses;
    let costly_work = WORK.is_reached(work, summary.span_ns);
    // Waiting is not the story if the JVM's own work dwarfs it, both in all and at its worst.
    let holds_its_own =
        |waits: Tally| !costly_work || waits.sum_ns >= work.sum_ns / 10 || waits.max_ns >= work.max_ns / 2;
    let matters = |waits: Tally| WAITING.is_reached(waits, summary.span_ns) && holds_its_own(waits);

    let major: Vec<_> = report.findings.iter().filter(|finding| !finding.minor).collect();
    let found = major.iter().map(|finding| finding.waits.all()).sum::<Tally>();
    let (noise, unexplained) = (report.noise.waits.all(), report.unexplained.all());

    if let Some(conclusion) = never_ended(report, found.max_ns) {
        conclusion
    } else if found.count > 0 && holds_its_own(found) {
        stalls_found(report, &major)
    } else if matters(noise) && noise.sum_ns >= unexplained.sum_ns {
        cpu_shortage(report)
    } else if matters(unexplained) {
        stalls_unexplained(report)
    } else if costly_work {
        vm_work(report, work)
    } else if summary.all().reaching.count < ENOUGH_SAFEPOINTS {
        too_little_data(report)
    } else {
        fine(report)
    }
}

fn conclusion(verdict: Verdict, label: &'static str, headline: String, detail: Option<String>) -> Conclusion {
    Conclusion { verdict, label, headline, detail, advice: None }
}

/// ` in 16 s`, if the inputs have times.
fn during(report: &Report, preposition: &str) -> String {
    report.summary.span_ns.map(|ns| format!(" {preposition} {}", time(ns))).unwrap_or_default()
}

fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { counted(count, "time") }
}

/// Any recording may happen to end in an ordinary wait. One that outlasts all the others may be a hang.
fn never_ended(report: &Report, worst_found_ns: u64) -> Option<Conclusion> {
    let least_ns = worst_found_ns.saturating_mul(2).max(NOTICEABLE_NS);
    let waits = report.unfinished.iter().filter(|wait| wait.waited_ns >= least_ns && !wait.blame.is_noise());
    let wait = waits.max_by_key(|wait| wait.waited_ns)?;
    let thread = wait.blame.culprits.first().map(|c| format!(" for thread {}", c.thread)).unwrap_or_default();
    let headline = format!("The trace ends with the JVM still waiting{thread}, after {}.", time(wait.waited_ns));
    Some(conclusion(Verdict::Stalls, "STALLS FOUND", headline, None))
}

fn stalls_found(report: &Report, major: &[&Finding]) -> Conclusion {
    let sum = |part: fn(&Finding) -> Tally| major.iter().map(|finding| part(finding)).sum::<Tally>();
    let (natural, provoked) = (sum(|finding| finding.waits.natural), sum(|finding| finding.waits.provoked));
    let subject = |findings: Vec<&&Finding>| {
        let noun = if findings.iter().all(|f| matches!(f.key, Key::Site { .. })) { "call site" } else { "cause" };
        if findings.len() == 1 { format!("One {noun}") } else { counted(findings.len() as u64, noun) }
    };
    let risk = format!("{}, for up to {}", counted(provoked.count, "provoked safepoint"), time(provoked.max_ns));
    if natural.count == 0 {
        let headline = format!("{} held up {risk}.", subject(major.iter().collect()));
        let detail = "No safepoint that the JVM needed has hit it yet. One that does will wait as long.";
        return conclusion(Verdict::Stalls, "STALL RISK", headline, Some(detail.into()));
    }
    // Until the polls are armed, Java threads run on.
    let verb = if major.iter().all(|finding| finding.culprit.is_some()) { "froze" } else { "held up" };
    let headline = format!(
        "{} {verb} the JVM {}{}, for up to {}.",
        subject(major.iter().filter(|finding| finding.waits.natural.count > 0).collect()),
        times(natural.count),
        during(report, "in"),
        time(natural.max_ns)
    );
    let detail = (provoked.count > 0).then(|| format!("Also held up, as a measure of risk: {risk}."));
    conclusion(Verdict::Stalls, "STALLS FOUND", headline, detail)
}

fn stalls_unexplained(report: &Report) -> Conclusion {
    let (natural, all) = (report.unexplained.natural, report.unexplained.all());
    let (label, waits) = if natural.count > 0 { ("STALLS FOUND", natural) } else { ("STALL RISK", all) };
    let headline = format!(
        "{}{} took {} or more to reach, at worst {}.",
        counted(waits.count, "safepoint"),
        during(report, "in"),
        time(report.threshold_ns),
        time(waits.max_ns)
    );
    let detail = match report.runs.iter().any(|view| view.run.trace.is_some()) {
        true => "Too little of these waits was seen to name a cause.",
        false => "A log cannot say who was late, or whether the machine was short of CPU. A trace can.",
    };
    conclusion(Verdict::Stalls, label, headline, Some(detail.into()))
}

fn cpu_shortage(report: &Report) -> Conclusion {
    let noise = report.noise.waits.all();
    let reason = match report.noise.is_mostly_throttling() {
        true => "the container's CPU quota was used up",
        false => "threads were waiting for a CPU",
    };
    let headline = format!(
        "{} came late{}, by up to {}: {reason}.",
        counted(noise.count, "safepoint"),
        during(report, "in"),
        time(noise.max_ns)
    );
    let worst = report.worst(1, |stall| stall.kind() == Kind::Noise);
    Conclusion {
        advice: worst.first().map(|stall| advice::for_noise(&report.noise, &report.runs[stall.run].jvm)),
        ..conclusion(
            Verdict::CpuShortage,
            "SHORT OF CPU",
            headline,
            Some("The code that they were running is not to blame.".into()),
        )
    }
}

/// Operation names are an open set, so this goes by their parts.
fn is_gc(operation: &str) -> bool {
    const PARTS: [&str; 7] = ["GC", "Collect", "G1", "CMS", "Shenandoah", "Mark", "Relocate"];
    operation != "GC_HeapInspection" && PARTS.iter().any(|part| operation.contains(part))
}

fn vm_work(report: &Report, work: Tally) -> Conclusion {
    let natural = report.summary.natural;
    let mut gc = report.summary.jvmti_pauses;
    let mut other = None;
    for operation in report.operations.iter().filter(|operation| !operation.provoked) {
        match operation.name {
            Some(name) if is_gc(name) => gc += operation.sums.work,
            Some(name) => other = other.or(Some((name, operation.sums.work))),
            None => gc += operation.sums.gc_pause,
        }
    }
    let (label, what, cost) = match other {
        _ if gc.sum_ns >= work.sum_ns / 2 => ("IT IS GC", "GC", gc),
        Some((name, cost)) => ("IT IS VM WORK", name, cost),
        None => ("IT IS GC OR VM WORK", "GC and other VM work", work),
    };
    let stopped = time(natural.total.sum_ns.saturating_add(report.summary.jvmti_pauses.sum_ns));
    let (headline, mut detail) = match natural.reaching.count {
        0 => (
            format!("Stopped {stopped}{}, at worst {} at a time.", during(report, "of"), time(work.max_ns)),
            "These inputs do not say how much of that was waiting for threads.".to_string(),
        ),
        _ => (
            format!(
                "Stopped {stopped}{}: {what} {} (worst {}), waiting for threads {}.",
                during(report, "of"),
                time(cost.sum_ns),
                time(cost.max_ns),
                time(natural.reaching.sum_ns)
            ),
            match natural.reaching.max_ns >= NOTICEABLE_NS {
                true => "The stalls below are small beside it.".to_string(),
                false => "Safepoint flags will not help.".to_string(),
            },
        ),
    };
    if let Some(why) = report.runs.iter().find_map(|view| view.jvm.why_serial()).filter(|_| what == "GC") {
        detail = format!("{why} {detail}");
    }
    conclusion(Verdict::VmWork, label, headline, Some(detail))
}

fn too_little_data(report: &Report) -> Conclusion {
    let all = report.summary.all();
    if all.reaching.count < all.total.count || !report.runs.iter().any(|view| view.sees_safepoints()) {
        let headline = "These inputs do not say how long the JVM waited for its threads.".into();
        return conclusion(Verdict::TooLittleData, "TOO LITTLE DATA", headline, None);
    }
    let headline = match all.total.count {
        0 => format!("No safepoint{}.", during(report, "in")),
        count => format!(
            "Only {}{}; the longest wait was {}.",
            counted(count, "safepoint"),
            during(report, "in"),
            time(all.reaching.max_ns)
        ),
    };
    let provoking = report.runs.iter().any(|view| view.jvm.header.is_some_and(|header| header.provoke_ns.is_some()));
    let detail = match provoking {
        true => "Record for longer.",
        false => "Record for longer, or ask for safepoints: ttsp run --provoke 50ms -- COMMAND",
    };
    conclusion(Verdict::TooLittleData, "TOO LITTLE DATA", headline, Some(detail.into()))
}

fn fine(report: &Report) -> Conclusion {
    let all = report.summary.all();
    let share = report.summary.span_ns.map(|ns| format!(" ({})", percent(all.total.sum_ns, ns))).unwrap_or_default();
    let headline = format!(
        "{}{} stopped the JVM for {}{share}. The longest wait for threads was {}.",
        counted(all.total.count, "safepoint"),
        during(report, "in"),
        time(all.total.sum_ns),
        time(all.reaching.max_ns)
    );
    conclusion(Verdict::Ok, "FINE", headline, None)
}
