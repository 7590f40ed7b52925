//! `ttsp report --follow`. It keeps no safepoint once it has shown or counted it, so it can run for ever.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Context;

use super::report::Args;
use crate::analysis::View;
use crate::failure::{self, hinted};
use crate::input::Follower;
use crate::output::{Output, buffered, to_file, to_stream};
use crate::render::Format;
use crate::render::json::{self, StallJson};
use crate::render::openmetrics::Metrics;
use crate::render::page::Page;
use crate::render::text::stalls;
use crate::units::time;

const INTERVAL: Duration = Duration::from_millis(200);

pub fn run(args: &Args) -> anyhow::Result<()> {
    match (args.format(), &args.output) {
        (Format::Html | Format::Collapsed, _) => {
            Err(hinted("--follow cannot write this format", "use --format text, json or openmetrics"))
        }
        (Format::Openmetrics, None) => Err(hinted("--follow keeps metrics in a file", "add -o FILE.prom")),
        (Format::Openmetrics, Some(path)) => keep_metrics(args, path),
        (_, Some(path)) => {
            let fault = || format!("cannot write {}", path.display());
            let mut file = None;
            follow(args, |views| {
                // Not before the inputs are known to be good.
                let file: &mut dyn Write = match &mut file {
                    Some(file) => file,
                    None => file.insert(File::create(path).with_context(fault)?),
                };
                buffered(file, false, |output| print(args, views, output)).with_context(fault)
            })
        }
        (_, None) => follow(args, |views| Ok(to_stream(io::stdout(), |output| print(args, views, output))?)),
    }
}

/// Hands `take` what the inputs hold, then whatever is added to them.
fn follow(args: &Args, mut take: impl FnMut(&[View]) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut follower = Follower::new(&args.inputs)?;
    failure::note(format_args!("watching for waits of {} or more; Ctrl-C stops", time(args.threshold.ns)));
    loop {
        let inputs = follower.poll()?;
        args.refuse_to_overwrite(inputs.runs.iter().flat_map(|run| &run.sources))?;
        inputs.notes.iter().for_each(failure::note);
        take(&inputs.runs.iter().map(|run| View::new(run, None)).collect::<Vec<_>>())?;
        drop(inputs);
        thread::sleep(INTERVAL);
    }
}

fn print(args: &Args, views: &[View], output: Output) -> io::Result<()> {
    let mut found = views.iter().flat_map(|view| view.stalls(0, args.threshold.ns).map(move |stall| (view, stall)));
    if args.format() == Format::Json {
        return found.try_for_each(|(view, stall)| json::line(&StallJson::new(view, &stall), output.out));
    }
    let mut page = Page::new(output);
    found.try_for_each(|(view, stall)| stalls::brief(view, &stall, &mut page))?;
    views.iter().filter_map(|view| view.unfinished(0)).try_for_each(|wait| stalls::unfinished(&wait, &mut page))
}

fn keep_metrics(args: &Args, path: &Path) -> anyhow::Result<()> {
    let mut metrics = Metrics::new(&args.labels);
    let mut written = false;
    follow(args, |views| {
        if written && views.iter().all(|view| view.run.safepoints.is_empty()) {
            return Ok(());
        }
        views.iter().for_each(|view| metrics.add(view, args.threshold.ns));
        written = true;
        to_file(path, |output| metrics.write(output.out))
    })
}
