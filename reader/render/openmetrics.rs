//! Histograms in the text that both OpenMetrics and Prometheus's older format accept.
//!
//! Labels are bounded: causes are a closed set, operations are capped, and no thread or method name is ever one.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::str::FromStr;

use super::page::printable;
use crate::analysis::View;
use crate::analysis::stall::{Cause, Stall};

const MAX_OPERATIONS: usize = 32;
const MAX_OPERATION_CHARS: usize = 64;
const BUCKETS_NS: [u64; 16] = [
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    25_000_000,
    50_000_000,
    100_000_000,
    250_000_000,
    500_000_000,
    1_000_000_000,
    2_500_000_000,
    5_000_000_000,
    10_000_000_000,
];

/// `name=value`, put on every series.
#[derive(Clone, Debug)]
pub struct Label {
    name: String,
    value: String,
}

impl FromStr for Label {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
        if !name.starts_with(|c: char| c.is_ascii_alphabetic())
            || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        {
            return Err("a label's name is a letter, then letters, digits and underscores");
        }
        if ["operation", "cause", "provoked", "le"].contains(&name) {
            return Err("ttsp sets that label itself");
        }
        Ok(Self { name: name.into(), value: value.into() })
    }
}

#[derive(Default)]
struct Histogram {
    /// Not cumulative. The last is beyond every bound.
    counts: [u64; BUCKETS_NS.len() + 1],
    sum_ns: u64,
}

/// Only ever grows, as Prometheus expects, and stays small however much is added.
pub struct Metrics {
    /// The user's labels, each with a comma after it.
    common: String,
    /// In order of first appearance, so that a series never changes its meaning.
    operations: Vec<String>,
    /// By operation, provoked and cause. Waits under the threshold have no cause.
    waits: BTreeMap<(usize, bool, Option<Cause>), Histogram>,
    totals: BTreeMap<(usize, bool), Histogram>,
}

impl Metrics {
    pub fn new(labels: &[Label]) -> Self {
        let labels: BTreeMap<_, _> = labels.iter().map(|label| (&label.name, &label.value)).collect();
        let common = labels.into_iter().map(|(name, value)| format!("{name}={},", quoted(value))).collect();
        Self {
            common,
            operations: vec!["other".into(), "unknown".into()],
            waits: BTreeMap::new(),
            totals: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, view: &View, threshold_ns: u64) {
        let mut numbers = BTreeMap::new();
        for (index, safepoint) in view.safepoints() {
            let operation =
                *numbers.entry(safepoint.operation).or_insert_with(|| self.number(view.operation(safepoint)));
            self.totals.entry((operation, safepoint.provoked)).or_default().observe(safepoint.total_ns);
            if let Some(ns) = safepoint.reaching_ns {
                let cause =
                    (ns >= threshold_ns).then(|| Stall::new(0, safepoint, view.run.evidence.get(&index)).cause());
                self.waits.entry((operation, safepoint.provoked, cause)).or_default().observe(ns);
            }
        }
    }

    fn number(&mut self, operation: Option<&str>) -> usize {
        let name: String = printable(operation.unwrap_or("unknown")).chars().take(MAX_OPERATION_CHARS).collect();
        self.operations.iter().position(|known| *known == name).unwrap_or_else(|| {
            if self.operations.len() == MAX_OPERATIONS {
                return 0;
            }
            self.operations.push(name);
            self.operations.len() - 1
        })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let labels = |operation: usize, provoked| {
            format!("{}operation={},provoked=\"{provoked}\"", self.common, quoted(&self.operations[operation]))
        };
        let waits = self.waits.iter().map(|(&(operation, provoked, cause), histogram)| {
            let mut labels = labels(operation, provoked);
            let _ = write!(labels, ",cause=\"{}\"", cause.map_or("below_threshold", |cause| cause.key()));
            (labels, histogram)
        });
        family("ttsp_wait_seconds", "Time that the JVM waited for its threads to reach a safepoint.", waits, out)?;
        let totals =
            self.totals.iter().map(|(&(operation, provoked), histogram)| (labels(operation, provoked), histogram));
        family("ttsp_stopped_seconds", "Whole length of a safepoint: the wait and the work.", totals, out)?;
        writeln!(out, "# EOF")
    }
}

impl Histogram {
    fn observe(&mut self, ns: u64) {
        self.counts[BUCKETS_NS.partition_point(|&bound| bound < ns)] += 1;
        self.sum_ns = self.sum_ns.saturating_add(ns);
    }
}

fn family<'a>(
    name: &str,
    help: &str,
    series: impl Iterator<Item = (String, &'a Histogram)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# TYPE {name} histogram\n# UNIT {name} seconds\n# HELP {name} {help}")?;
    for (labels, histogram) in series {
        let bounds = BUCKETS_NS.iter().map(|&ns| format!("{:?}", ns as f64 / 1e9)).chain(["+Inf".into()]);
        let mut count = 0;
        for (bound, within) in bounds.zip(histogram.counts) {
            count += within;
            writeln!(out, "{name}_bucket{{{labels},le=\"{bound}\"}} {count}")?;
        }
        writeln!(out, "{name}_count{{{labels}}} {count}\n{name}_sum{{{labels}}} {}", histogram.sum_ns as f64 / 1e9)?;
    }
    Ok(())
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", printable(value).replace('\\', "\\\\").replace('"', "\\\""))
}
