//! Groups stalls by what the user would have to change, across threads and runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ttsp::trace::Frame;

use super::advice::{self, Explanation};
use super::blame::{Culprit, SlowedBy, WaitedFor};
use super::stall::{Cause, Kind, Stall};
use super::verdict::WAITING;
use super::{View, Waits, site};
use crate::model::{Span, Tally};

pub struct Finding {
    pub key: Key,
    pub waited_for: WaitedFor,
    /// The cause of most of its waiting.
    pub cause: Cause,
    /// The culprit of the longest stall with that cause.
    pub culprit: Option<Culprit>,
    /// Whatever slowed at least a third of its waiting.
    pub slowed_by: Vec<SlowedBy>,
    /// The longest waited for first, with numbered threads folded into their pools.
    pub threads: Vec<String>,
    /// Sites of other threads that were late in the same stalls: fixing this one uncovers those.
    pub also_late: Vec<String>,
    pub waits: Waits,
    /// How many runs it occurs in.
    pub runs: usize,
    /// Nothing shows whether those that it waited for had a CPU, and the machine's own noise was as bad.
    pub maybe_noise: bool,
    /// Too small for anyone to have noticed, or maybe noise.
    pub minor: bool,
    pub explanation: Explanation,
}

/// What the stalls of one finding have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// A loop is caught on any of its lines, so it has none.
    Site {
        method: String,
        line: Option<u32>,
    },
    /// No stack, or none that may be held against its code.
    Pool(String),
    Jvm(Cause),
}

impl Key {
    fn of(stall: &Stall) -> Self {
        let cause = stall.cause();
        let Some(culprit) = stall.culprit() else { return Self::Jvm(cause) };
        match stall.site() {
            Some(frame) => {
                Self::Site { method: frame.name.clone(), line: frame.line.filter(|_| cause != Cause::CountedLoop) }
            }
            None => Self::Pool(site::pool(&culprit.thread)),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Site { method, .. } => method.clone(),
            Self::Pool(pool) => format!("thread {pool}"),
            Self::Jvm(cause) => cause.in_words().into(),
        }
    }
}

impl Finding {
    pub fn site(&self) -> Option<&Frame> {
        self.culprit.as_ref().filter(|_| matches!(self.key, Key::Site { .. })).and_then(Culprit::site)
    }

    /// Its call site, or else its thread or cause.
    pub fn place(&self) -> String {
        self.site().map_or_else(|| self.key.describe(), site::located)
    }

    /// `stalls` is not empty.
    fn new(key: Key, stalls: &[&Stall], views: &[View], noise: Tally) -> Self {
        let mut waits = Waits::default();
        stalls.iter().for_each(|stall| waits.add(stall));
        let weighed = || stalls.iter().map(|stall| (stall, stall.waited_ns()));
        let cause = by_weight(weighed().map(|(stall, ns)| (stall.cause(), ns)))[0].0;
        let alike = stalls.iter().filter(|stall| stall.cause() == cause);
        let example = alike.max_by_key(|stall| stall.held_ns()).unwrap_or(&stalls[0]);

        let culprits = || weighed().filter_map(|(stall, ns)| Some((stall.culprit()?, ns)));
        let slowdowns =
            by_weight(culprits().flat_map(|(culprit, ns)| culprit.slowed_by.iter().map(move |&by| (by, ns))));
        let slowed_by: Vec<_> =
            slowdowns.into_iter().filter(|&(_, ns)| ns >= waits.all().sum_ns / 3).map(|(by, _)| by).collect();
        let names = by_weight(culprits().map(|(culprit, ns)| (culprit.thread.as_str(), ns)));
        let threads = match names[..] {
            [(only, _)] => vec![only.into()],
            _ => {
                by_weight(names.iter().map(|&(name, ns)| (site::pool(name), ns))).into_iter().map(|(p, _)| p).collect()
            }
        };
        let own_method = example.culprit().and_then(Culprit::site).map(|frame| &frame.name);
        let others = weighed().flat_map(|(stall, ns)| stall.blame().culprits.iter().skip(1).map(move |c| (c, ns)));
        let also_late = others
            .filter(|(culprit, _)| culprit.activity.has_no_poll())
            .filter_map(|(culprit, ns)| Some((&culprit.site()?.name, ns)))
            .filter(|&(method, _)| Some(method) != own_method);

        let runs: BTreeSet<_> = stalls.iter().map(|stall| stall.run).collect();
        let span_ns = runs.iter().filter_map(|&run| views[run].span()).map(Span::length_ns).reduce(u64::saturating_add);
        let held: Tally = stalls.iter().map(|stall| Tally::of(stall.held_ns())).sum();
        let all = waits.all();
        let maybe_noise = !cause.has_site() && all.sum_ns <= noise.sum_ns && all.max_ns / 2 <= noise.max_ns;
        Self {
            key,
            waited_for: example.blame().waited_for,
            cause,
            culprit: example.culprit().cloned(),
            explanation: advice::explain(cause, example.culprit(), &slowed_by, &views[example.run].jvm),
            slowed_by,
            threads,
            also_late: by_weight(also_late).into_iter().map(|(method, _)| method.clone()).collect(),
            waits,
            runs: runs.len(),
            maybe_noise,
            minor: maybe_noise || !WAITING.is_reached(held, span_ns.filter(|&ns| ns > 0)),
        }
    }
}

/// Sums the weights of equal items. The heaviest comes first.
pub fn by_weight<T: Ord>(items: impl Iterator<Item = (T, u64)>) -> Vec<(T, u64)> {
    let mut sums = BTreeMap::new();
    for (item, weight) in items {
        let sum: &mut u64 = sums.entry(item).or_default();
        *sum = sum.saturating_add(weight);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(_, weight)| Reverse(weight));
    sums
}

/// Also tells each stall which finding it is in.
pub fn group(stalls: &mut [Stall], views: &[View], noise: Tally) -> Vec<Finding> {
    let mut groups: BTreeMap<Key, Vec<usize>> = BTreeMap::new();
    for (index, stall) in stalls.iter().enumerate().filter(|(_, stall)| stall.kind() == Kind::Finding) {
        groups.entry(Key::of(stall)).or_default().push(index);
    }
    let finding = |(key, members): (Key, Vec<usize>)| {
        (Finding::new(key, &members.iter().map(|&index| &stalls[index]).collect::<Vec<_>>(), views, noise), members)
    };
    let mut findings: Vec<_> = groups.into_iter().map(finding).collect();
    findings.sort_by_key(|(finding, _)| (finding.minor, Reverse(finding.waits.all().sum_ns)));
    for (number, (_, members)) in (0..).zip(&findings) {
        members.iter().for_each(|&index| stalls[index].finding = Some(number));
    }
    findings.into_iter().map(|(finding, _)| finding).collect()
}
