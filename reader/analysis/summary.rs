//! Sums and exact percentiles, over all safepoints and by operation.

use std::collections::HashMap;

use serde::Serialize;

use super::View;
use crate::model::{Safepoint, Span, Tally};

#[derive(Default)]
pub struct Summary {
    /// The time that the inputs cover, all runs together.
    pub span_ns: Option<u64>,
    /// The safepoints that the JVM needed.
    pub natural: Sums,
    /// Those that the agent asked for.
    pub provoked: Sums,
    /// Over all safepoints.
    pub reaching: Distribution,
    pub total: Distribution,
    /// Time stopped in natural safepoints beyond the pauses that the GC log gives. `None` without a GC log.
    pub hidden_ns: Option<u64>,
    /// Time stopped in the natural safepoints of those runs that have a GC log.
    pub logged_ns: u64,
    /// GC pauses of JVMs whose safepoints could not be seen.
    pub jvmti_pauses: Tally,
    pub handshakes: Tally,
}

#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub total: Tally,
    /// Counts only the safepoints whose wait is known.
    pub reaching: Tally,
    /// Total less reaching.
    pub work: Tally,
    pub gc_pause: Tally,
}

pub struct Operation<'a> {
    pub name: Option<&'a str>,
    pub provoked: bool,
    pub sums: Sums,
    pub reaching_p99_ns: Option<u64>,
}

/// Nearest-rank values at each of [`PERCENTILES`]. Empty if there were no values.
#[derive(Default, Serialize)]
pub struct Distribution(Vec<u64>);

/// In millionths, rising.
pub const PERCENTILES: [u64; 16] = [
    0, 250_000, 500_000, 750_000, 900_000, 950_000, 980_000, 990_000, 995_000, 998_000, 999_000, 999_500, 999_900,
    999_990, 999_999, 1_000_000,
];

impl Distribution {
    /// Each selection leaves only the values above it to the next, so all of them together take linear time.
    fn of(values: &mut [u64]) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        let mut from = 0;
        let select = |millionths| {
            let index = rank(values.len(), millionths);
            let value = *values[from..].select_nth_unstable(index - from).1;
            from = index;
            value
        };
        Self(PERCENTILES.map(select).into())
    }

    pub fn at(&self, millionths: u64) -> Option<u64> {
        self.0.get(PERCENTILES.iter().position(|&known| known == millionths)?).copied()
    }
}

fn rank(count: usize, millionths: u64) -> usize {
    (count as u64 * millionths).div_ceil(1_000_000).saturating_sub(1) as usize
}

impl Sums {
    fn of(safepoint: &Safepoint) -> Self {
        Self {
            total: Tally::of(safepoint.total_ns),
            reaching: safepoint.reaching_ns.map(Tally::of).unwrap_or_default(),
            work: Tally::of(safepoint.work_ns()),
            gc_pause: safepoint.gc_pause_ns.map(Tally::of).unwrap_or_default(),
        }
    }

    fn add(&mut self, other: Self) {
        self.total += other.total;
        self.reaching += other.reaching;
        self.work += other.work;
        self.gc_pause += other.gc_pause;
    }
}

impl Summary {
    pub fn all(&self) -> Sums {
        let mut all = self.natural;
        all.add(self.provoked);
        all
    }
}

pub fn summarise<'a>(views: &[View<'a>]) -> (Summary, Vec<Operation<'a>>) {
    let mut summary = Summary::default();
    let mut rows: Vec<(Operation, Vec<u64>)> = Vec::new();
    let mut row_by_name = HashMap::new();
    let mut values = Vec::with_capacity(views.iter().map(|view| view.run.safepoints.len()).sum());
    let mut span_ns = Some(0u64);
    for view in views {
        // Spares hashing a name for every safepoint. The last entry is for those without an operation.
        let mut row_by_number = vec![[None; 2]; view.run.operations.len() + 1];
        let (unnamed, mut hidden_ns) = (view.run.operations.len(), 0u64);
        for (_, safepoint) in view.safepoints() {
            let provoked = safepoint.provoked;
            let number = safepoint.operation.map_or(unnamed, usize::from).min(unnamed);
            let row = *row_by_number[number][usize::from(provoked)].get_or_insert_with(|| {
                let name = view.operation(safepoint);
                *row_by_name.entry((name, provoked)).or_insert_with(|| {
                    rows.push((Operation { name, provoked, sums: Sums::default(), reaching_p99_ns: None }, Vec::new()));
                    rows.len() - 1
                })
            });
            rows[row].0.sums.add(Sums::of(safepoint));
            rows[row].1.extend(safepoint.reaching_ns);
            values.push(safepoint.total_ns);
            if !provoked && view.has_gc_log() {
                summary.logged_ns = summary.logged_ns.saturating_add(safepoint.total_ns);
                let claimed_ns = safepoint.gc_pause_ns.unwrap_or(0);
                hidden_ns = hidden_ns.saturating_add(safepoint.total_ns.saturating_sub(claimed_ns));
            }
        }
        if view.has_gc_log() {
            summary.hidden_ns = Some(summary.hidden_ns.unwrap_or(0).saturating_add(hidden_ns));
        }
        let length_ns = view.span().map(Span::length_ns);
        span_ns = span_ns.zip(length_ns).map(|(sum, length)| sum.saturating_add(length));
        // These two have no times, so no window can select from them.
        if !view.is_narrowed() {
            summary.handshakes += view.run.handshakes;
            if view.run.safepoints.is_empty() {
                summary.jvmti_pauses += view.run.jvmti_pauses;
            }
        }
    }
    summary.span_ns = span_ns.filter(|&ns| ns > 0);
    summary.total = Distribution::of(&mut values);

    values.clear();
    let mut operations = Vec::with_capacity(rows.len());
    for (mut operation, mut waits) in rows {
        let p99 = rank(waits.len(), 990_000);
        operation.reaching_p99_ns = (!waits.is_empty()).then(|| *waits.select_nth_unstable(p99).1);
        values.append(&mut waits);
        if operation.provoked { &mut summary.provoked } else { &mut summary.natural }.add(operation.sums);
        operations.push(operation);
    }
    summary.reaching = Distribution::of(&mut values);
    operations.sort_by_key(|operation| (operation.provoked, std::cmp::Reverse(operation.sums.total.sum_ns)));
    (summary, operations)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 64, ..Default::default()
        })]

        #[test]
        fn percentiles_are_the_least_values_that_cover_their_share(values in prop::collection::vec(0..500u64, 1..3000)) {
            let distribution = Distribution::of(&mut values.clone());
            for millionths in PERCENTILES {
                let value = distribution.at(millionths).unwrap();
                let needed = (values.len() as u64 * millionths).max(1);
                prop_assert!(values.iter().filter(|&&other| other <= value).count() as u64 * 1_000_000 >= needed);
                prop_assert!((values.iter().filter(|&&other| other < value).count() as u64) * 1_000_000 < needed);
            }
        }
    }
}
