//! Compares two sets of runs, call site by call site. `docs/reports.md` states the test.

mod significance;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::significance::MARGIN;
use self::significance::{p_longer, p_more_often};
use super::Report;
use super::stall::Stall;
use super::verdict::{ENOUGH_SAFEPOINTS, NOTICEABLE_NS};
use crate::model::Safepoint;

/// The chance of a false alarm, over all the tests of one comparison.
pub const ALPHA: f64 = 0.01;

#[derive(Serialize)]
pub struct Comparison {
    pub outcome: Outcome,
    pub headline: String,
    pub before: Side,
    pub after: Side,
    /// The greatest p-value that counts.
    pub significance: f64,
    /// Without a trace of every run there are no call sites, and one row holds all stalls.
    pub by_site: bool,
    /// Regressions first.
    pub sites: Vec<Site>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Regression,
    Inconclusive,
    Improvement,
    NoChange,
}

#[derive(Serialize)]
pub struct Side {
    pub runs: usize,
    pub safepoints: u64,
    pub provoked: u64,
}

#[derive(Serialize)]
pub struct Site {
    pub site: String,
    pub change: Change,
    /// Its figures are those of the provoked safepoints, not the natural ones.
    pub provoked: bool,
    /// The least of its four tests: more often, longer, less often, shorter.
    pub p: f64,
    pub before: Stalls,
    pub after: Stalls,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Worse,
    /// It looks so, on too little data to show it.
    MaybeWorse,
    Better,
    MaybeBetter,
    Same,
}

#[derive(Default, Serialize)]
pub struct Stalls {
    pub stalls: u64,
    pub stalls_by_run: Vec<u64>,
    pub median_ns: Option<u64>,
    pub max_ns: Option<u64>,
    /// Rising.
    #[serde(skip)]
    lengths_ns: Vec<u64>,
}

/// One side's stalls by site, and each run's count of safepoints: the chances that a site had to stall one.
///
/// Provoked and natural safepoints are sampled apart. A change in how often the JVM collects would otherwise pass for
/// a change in every site's rate.
struct Census {
    provoked: bool,
    sites: BTreeMap<String, Stalls>,
    safepoints: Vec<u64>,
}

impl Census {
    fn of(report: &Report, by_site: bool, provoked: bool) -> Self {
        let mut sites: BTreeMap<String, Stalls> = BTreeMap::new();
        let names: Vec<_> = report.findings.iter().map(|finding| finding.key.describe()).collect();
        let counts = |stall: &Stall, finding: u32| {
            stall.held_ns() >= report.threshold_ns && !report.findings[finding as usize].maybe_noise
        };
        for stall in report.stalls.iter().filter(|stall| stall.safepoint.provoked == provoked) {
            let (name, length_ns) = match (by_site, stall.finding) {
                (false, _) => ("all stalls", stall.waited_ns()),
                (true, Some(finding)) if counts(stall, finding) => (&*names[finding as usize], stall.held_ns()),
                _ => continue,
            };
            let site = sites.entry(name.into()).or_insert_with(|| Stalls::none(report.runs.len()));
            site.stalls_by_run[stall.run] += 1;
            site.lengths_ns.push(length_ns);
        }
        for site in sites.values_mut() {
            site.lengths_ns.sort_unstable();
            site.stalls = site.lengths_ns.len() as u64;
            site.median_ns = site.lengths_ns.get(site.lengths_ns.len() / 2).copied();
            site.max_ns = site.lengths_ns.last().copied();
        }
        let counts =
            |(_, safepoint): &(_, &Safepoint)| safepoint.provoked == provoked && safepoint.reaching_ns.is_some();
        let safepoints = report.runs.iter().map(|view| view.safepoints().filter(counts).count() as u64).collect();
        Self { provoked, sites, safepoints }
    }

    fn take(&mut self, site: &str) -> Stalls {
        self.sites.remove(site).unwrap_or_else(|| Stalls::none(self.safepoints.len()))
    }
}

impl Stalls {
    fn none(runs: usize) -> Self {
        Self { stalls_by_run: vec![0; runs], ..Self::default() }
    }

    /// Pearson's chi-square of the runs' counts about their common rate, and its degrees of freedom.
    fn scatter(&self, safepoints: &[u64]) -> (f64, usize) {
        let rate = self.stalls as f64 / safepoints.iter().sum::<u64>().max(1) as f64;
        let pairs =
            self.stalls_by_run.iter().zip(safepoints).map(|(&seen, &chances)| (seen as f64, rate * chances as f64));
        let terms: Vec<_> = pairs.filter(|&(_, due)| due > 0.0).map(|(seen, due)| (seen - due).powi(2) / due).collect();
        (terms.iter().sum(), terms.len().saturating_sub(1))
    }
}

pub fn compare(before: &Report, after: &Report) -> Comparison {
    let by_site = before.runs.iter().chain(&after.runs).all(|view| view.run.trace.is_some());
    let mut samples = [true, false].map(|provoked| [before, after].map(|report| Census::of(report, by_site, provoked)));
    let names = |pair: &[Census; 2]| pair.iter().flat_map(|side| side.sites.keys().cloned()).collect::<BTreeSet<_>>();
    let names = samples.each_ref().map(names);
    // Bonferroni: each of these has two tests that can raise the alarm.
    let significance = ALPHA / (2 * (names[0].len() + names[1].len()).max(1)) as f64;
    let mut sites: BTreeMap<String, Site> = BTreeMap::new();
    for ([old, new], names) in samples.iter_mut().zip(names) {
        for name in names {
            let site = judge(name.clone(), old, new, significance);
            // Natural safepoints hit a site by luck, so they overrule the provoked ones only with proof.
            let overrules =
                |known: &Site| matches!(site.change, Change::Worse | Change::Better) && site.change < known.change;
            if sites.get(&name).is_none_or(overrules) {
                sites.insert(name, site);
            }
        }
    }
    let mut sites: Vec<_> = sites.into_values().collect();
    sites.sort_by(|a, b| a.change.cmp(&b.change).then(a.p.total_cmp(&b.p)));

    let side = |report: &Report| Side {
        runs: report.runs.len(),
        safepoints: report.summary.all().reaching.count,
        provoked: report.summary.provoked.total.count,
    };
    let provoking = |report: &Report| report.summary.provoked.total.count > 0;
    let first = |change| sites.iter().find(|site| site.change == change).map(|site| &site.site);
    let hung = after.unfinished.iter().any(|wait| wait.waited_ns >= NOTICEABLE_NS);
    let more_data = if provoking(after) { "Record for longer" } else { "Record with --provoke, or for longer" };
    let (outcome, headline) = if provoking(before) != provoking(after) {
        (Outcome::Inconclusive, "Only one side has provoked safepoints. Record both in the same way.".into())
    } else if let Some(site) = first(Change::Worse) {
        (Outcome::Regression, format!("Stalls are longer or more frequent: {site}."))
    } else if side(before).safepoints.min(side(after).safepoints) < ENOUGH_SAFEPOINTS {
        (Outcome::Inconclusive, format!("Each side needs at least {ENOUGH_SAFEPOINTS} safepoints. {more_data}."))
    } else if hung {
        (Outcome::Inconclusive, "A trace of AFTER ends in a wait that had not ended. `ttsp report` shows it.".into())
    } else if let Some(site) = first(Change::MaybeWorse) {
        (Outcome::Inconclusive, format!("This looks worse, but chance could explain it: {site}. {more_data}."))
    } else if let Some(site) = first(Change::Better) {
        (Outcome::Improvement, format!("Stalls are shorter or rarer: {site}. Nothing got worse."))
    } else if let Some(site) = first(Change::MaybeBetter) {
        (Outcome::Inconclusive, format!("This looks better, but chance could explain it: {site}. {more_data}."))
    } else {
        (Outcome::NoChange, "No call site's stalls changed by more than runs of the same program do.".into())
    };
    Comparison { outcome, headline, before: side(before), after: side(after), significance, by_site, sites }
}

fn judge(site: String, old: &mut Census, new: &mut Census, significance: f64) -> Site {
    let (before, after) = ((old.take(&site), &old.safepoints[..]), (new.take(&site), &new.safepoints[..]));
    // Where runs of one side differ by more than chance, each stall counts for that much less.
    let (old_scatter, new_scatter) = (before.0.scatter(before.1), after.0.scatter(after.1));
    let dispersion = ((old_scatter.0 + new_scatter.0) / (old_scatter.1 + new_scatter.1).max(1) as f64).max(1.0);
    let chances = |side: &(Stalls, &[u64])| side.1.iter().sum::<u64>().max(1) as f64;
    let p_above = |a: &(Stalls, &[u64]), b: &(Stalls, &[u64])| {
        let rate = |side: &(Stalls, &[u64])| (side.0.stalls as f64 / dispersion, chances(side));
        p_more_often(rate(a), rate(b)).min(p_longer(&a.0.lengths_ns, &b.0.lengths_ns, dispersion))
    };
    let (p_worse, p_better) = (p_above(&after, &before), p_above(&before, &after));

    let cost = |side: &(Stalls, &[u64])| side.0.lengths_ns.iter().map(|&ns| ns as f64).sum::<f64>() / chances(side);
    let looks_above = |a, b| cost(a) > 2.0 * cost(b) && a.0.max_ns >= Some(NOTICEABLE_NS);
    // Rarer but longer, or the reverse: the waiting per safepoint decides.
    let change = if p_worse <= significance && cost(&after) > cost(&before) {
        Change::Worse
    } else if p_better <= significance && cost(&before) > cost(&after) {
        Change::Better
    } else if looks_above(&after, &before) {
        Change::MaybeWorse
    } else if looks_above(&before, &after) {
        Change::MaybeBetter
    } else {
        Change::Same
    };
    Site { site, change, provoked: new.provoked, p: p_worse.min(p_better), before: before.0, after: after.0 }
}
