//! `ttsp diff`.

use std::io;
use std::path::PathBuf;

use super::times::Threshold;
use crate::analysis::Report;
use crate::analysis::compare::{self, ALPHA, Change, Comparison, MARGIN, Outcome, Side, Stalls};
use crate::output::{keep_status, to_stream};
use crate::render::json;
use crate::render::page::{BAD, DIM, DOUBTFUL, GOOD, PLAIN, Page};
use crate::units::{counted, number, time};
use crate::{Status, failure, input};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 no regression, 1 a regression, 2 bad usage or input, 3 inconclusive.")]
pub struct Args {
    /// A trace or a log, or a directory with those of one or several runs
    before: PathBuf,
    /// The same, after the change
    after: PathBuf,
    #[command(flatten)]
    threshold: Threshold,
    /// A table, or the same as JSON
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (before, after) = (input::read(&[args.before])?, input::read(&[args.after])?);
    before.notes.iter().chain(&after.notes).for_each(failure::note);
    let comparison =
        compare::compare(&Report::new(&before, args.threshold.ns), &Report::new(&after, args.threshold.ns));
    let written = to_stream(io::stdout(), |output| match args.format {
        Format::Json => json::line(&comparison, output.out),
        Format::Text => write(&comparison, &mut Page::new(output)),
    });
    let status = match comparison.outcome {
        Outcome::Regression => Status::CHECK_FAILED,
        Outcome::Inconclusive => Status::INCONCLUSIVE,
        Outcome::Improvement | Outcome::NoChange => Status::FINE,
    };
    keep_status(status, written)
}

fn write(comparison: &Comparison, page: &mut Page) -> io::Result<()> {
    let (style, label) = match comparison.outcome {
        Outcome::Regression => (BAD, "REGRESSION  "),
        Outcome::Inconclusive => (DOUBTFUL, "INCONCLUSIVE  "),
        Outcome::Improvement => (GOOD, "IMPROVED  "),
        Outcome::NoChange => (GOOD, "NO CHANGE  "),
    };
    page.paragraph(style, label, &comparison.headline)?;
    let side = |side: &Side| {
        format!(
            "{}, {} ({} provoked)",
            counted(side.runs as u64, "run"),
            counted(side.safepoints, "safepoint"),
            number(side.provoked)
        )
    };
    page.line(DIM, &format!("Before: {}. After: {}.", side(&comparison.before), side(&comparison.after)))?;
    if comparison.sites.is_empty() {
        return Ok(());
    }
    let mut rows = vec![["", "safepoints", "stalls", "median", "worst", "p", "call site"].map(String::from).into()];
    for site in &comparison.sites {
        let change = match site.change {
            Change::Worse => "WORSE",
            Change::MaybeWorse => "worse?",
            Change::Better => "BETTER",
            Change::MaybeBetter => "better?",
            Change::Same => "same",
        };
        let both = |show: fn(&Stalls) -> String| format!("{} -> {}", show(&site.before), show(&site.after));
        rows.push(vec![
            change.into(),
            if site.provoked { "provoked" } else { "natural" }.into(),
            both(|stalls| number(stalls.stalls)),
            both(|stalls| stalls.median_ns.map_or("none".into(), time)),
            both(|stalls| stalls.max_ns.map_or("none".into(), time)),
            if site.p < 0.001 { format!("{:.0e}", site.p) } else { format!("{:.3}", site.p) },
            site.site.clone(),
        ]);
    }
    page.blank()?;
    page.table(0, "<<>>>><", &rows)?;
    page.blank()?;
    let test = format!(
        "A change of over {MARGIN} times, in stalls per safepoint (exact test of Poisson rates) or in their length \
         (Mann-Whitney). It counts at p <= {:.5}: {}% over all tests.",
        comparison.significance,
        ALPHA * 100.0
    );
    page.paragraph(DIM, "Test  ", &test)?;
    if !comparison.by_site {
        page.paragraph(
            PLAIN,
            "Note  ",
            "Not every run has a trace, so all stalls are compared as one, the machine's noise included.",
        )?;
    }
    Ok(())
}
