//! `ttsp check`: a gate for CI that fails on code, not on a noisy machine.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use super::times::{Range, parse_ns};
use crate::analysis::Report;
use crate::analysis::stall::{Kind, Stall};
use crate::analysis::verdict::ENOUGH_SAFEPOINTS;
use crate::output::{keep_status, to_stream};
use crate::render::page::{BAD, DOUBTFUL, GOOD, Page};
use crate::render::text::{appendix, stalls};
use crate::units::{counted, time};
use crate::{Status, input};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 passed, 1 failed, 2 bad usage or input, 3 too few safepoints or only noise.")]
pub struct Args {
    /// The longest that a safepoint may wait
    #[arg(long, value_name = "TIME", value_parser = parse_ns)]
    max_wait: u64,
    /// The fewest safepoints that can pass
    #[arg(long, value_name = "N", default_value_t = ENOUGH_SAFEPOINTS)]
    min_safepoints: u64,
    #[command(flatten)]
    range: Range,
    /// Traces, logs, directories of them, or - for stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let inputs = input::read(&args.inputs)?;
    let report = args.range.report(&inputs, args.max_wait.saturating_add(1))?;
    let (status, headline) = judge(&report, &args);
    let written = to_stream(io::stdout(), |output| explain(&report, &args, status, &headline, &mut Page::new(output)));
    keep_status(status, written)
}

/// With a trace, only a wait that is shown not to be the machine's fails. A log can excuse none.
fn fails(report: &Report, stall: &Stall, limit_ns: u64) -> bool {
    match stall.kind() {
        Kind::Finding => {
            let doubtful = stall.finding.is_some_and(|index| report.findings[index as usize].maybe_noise)
                || (stall.blame().throttled && !stall.cause().has_site());
            stall.held_ns() > limit_ns && !doubtful
        }
        Kind::Unexplained => report.runs[stall.run].run.trace.is_none(),
        Kind::Noise => false,
    }
}

fn judge(report: &Report, args: &Args) -> (Status, String) {
    let (limit, all) = (time(args.max_wait), report.summary.all().reaching);
    let safepoints = counted(all.count, "safepoint");
    let failures = report.stalls.iter().filter(|stall| fails(report, stall, args.max_wait));
    let hang = report.unfinished.iter().find(|wait| wait.waited_ns > args.max_wait);
    if let Some(worst_ns) = failures.clone().map(Stall::waited_ns).max() {
        let headline =
            format!("{} of {safepoints} waited over {limit}, at worst {}.", failures.count(), time(worst_ns));
        (Status::CHECK_FAILED, headline)
    } else if let Some(hang) = hang {
        let status = if hang.blame.is_noise() { Status::INCONCLUSIVE } else { Status::CHECK_FAILED };
        (status, format!("The JVM was still waiting after {}, over the limit of {limit}.", time(hang.waited_ns)))
    } else if !report.stalls.is_empty() {
        let why = match report.unexplained.all().count == 0 && report.findings.is_empty() {
            true => "only for want of CPU. Run it again on a quieter machine",
            false => "but no code was seen to hold one that long. Run it again",
        };
        (Status::INCONCLUSIVE, format!("{} of {safepoints} waited over {limit}, {why}.", report.stalls.len()))
    } else if all.count < args.min_safepoints {
        let remedy = "Record for longer, or with ttsp run --provoke 50ms";
        (
            Status::INCONCLUSIVE,
            format!("Only {safepoints} with a known wait, and {} are needed. {remedy}.", args.min_safepoints),
        )
    } else {
        (Status::FINE, format!("None of {safepoints} waited over {limit}. The longest wait was {}.", time(all.max_ns)))
    }
}

fn explain(report: &Report, args: &Args, status: Status, headline: &str, page: &mut Page) -> io::Result<()> {
    match status {
        Status::FINE => page.paragraph(GOOD, "PASSED  ", headline)?,
        Status::CHECK_FAILED => page.paragraph(BAD, "FAILED  ", headline)?,
        _ => page.paragraph(DOUBTFUL, "INCONCLUSIVE  ", headline)?,
    }
    report
        .unfinished
        .iter()
        .filter(|wait| wait.waited_ns > args.max_wait)
        .try_for_each(|wait| stalls::unfinished(wait, page))?;
    let failures = report.stalls.iter().filter(|stall| fails(report, stall, args.max_wait));
    let findings: BTreeSet<_> = failures.filter_map(|stall| stall.finding).collect();
    findings.iter().try_for_each(|&index| stalls::finding(report, index as usize, page))?;
    let others = report.worst(5, |stall| stall.finding.is_none_or(|index| !findings.contains(&index)));
    if !others.is_empty() && (findings.is_empty() || others.iter().any(|stall| fails(report, stall, args.max_wait))) {
        page.blank()?;
        others.iter().try_for_each(|stall| stalls::brief(&report.runs[stall.run], stall, page))?;
    }
    appendix::notes(report, page)
}
