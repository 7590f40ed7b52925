//! Collapsed stacks, `root;...;leaf microseconds`, for flame-graph tools. Each stall's wait is counted once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::page::printable;
use crate::analysis::stall::{Cause, Stall};
use crate::analysis::{Report, site};

/// From the root to where a stall's time went. Code that is not to blame stays out of it.
#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Path<'a> {
    names: Vec<Cow<'a, str>>,
    /// Which of the names is the user's frame.
    own: Option<usize>,
}

fn path<'a>(stall: &'a Stall) -> Path<'a> {
    let cause = stall.cause();
    let mut names: Vec<Cow<str>> = stall.safepoint.provoked.then_some("[provoked]".into()).into_iter().collect();
    let culprit = stall.culprit().filter(|_| cause.has_site() || cause == Cause::LateThread);
    names.extend(culprit.map(|culprit| printable(&site::pool(&culprit.thread)).into_owned().into()));
    let stack = culprit.filter(|_| cause.has_site()).map_or(&[][..], |culprit| &culprit.stack);
    names.extend(stack.iter().rev().map(|frame| printable(site::stable_name(frame))));
    if stack.is_empty() {
        names.push(format!("[{}]", cause.key()).into());
    }
    Path { own: site::user_frame(stack).map(|index| names.len() - 1 - index), names }
}

/// Stalls without a culprit share a path if they share this, which spares building millions of equal paths.
fn plain_path_key(stall: &Stall) -> Option<(bool, Cause)> {
    stall.culprit().is_none().then(|| (stall.safepoint.provoked, stall.cause()))
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (paths, of_stall) = paths(report);
    let mut waited_ns = vec![0u64; paths.len()];
    for (stall, path) in report.stalls.iter().zip(of_stall) {
        waited_ns[path as usize] = waited_ns[path as usize].saturating_add(stall.waited_ns());
    }
    let line = |path: &Path| path.names.iter().map(|name| name.replace(';', ":")).collect::<Vec<_>>().join(";");
    let mut lines: Vec<_> = paths.iter().map(line).zip(waited_ns).collect();
    lines.sort();
    // To flame-graph tools, a line that starts with `# ` is a comment.
    lines
        .iter()
        .try_for_each(|(line, ns)| writeln!(out, "{} {}", line.trim_start_matches(['#', ' ']), ns.div_ceil(1000)))
}

/// The distinct paths, and which of them each stall has.
pub fn paths<'a>(report: &'a Report) -> (Vec<Path<'a>>, Vec<u32>) {
    let (mut numbers, mut plain_numbers) = (BTreeMap::new(), BTreeMap::new());
    let mut number_of = |stall| {
        let next = numbers.len() as u32;
        *numbers.entry(path(stall)).or_insert(next)
    };
    let of_stall = (report.stalls.iter())
        .map(|stall| match plain_path_key(stall) {
            Some(key) => *plain_numbers.entry(key).or_insert_with(|| number_of(stall)),
            None => number_of(stall),
        })
        .collect();
    let mut paths: Vec<_> = numbers.into_iter().collect();
    paths.sort_by_key(|&(_, number)| number);
    (paths.into_iter().map(|(path, _)| path).collect(), of_stall)
}
