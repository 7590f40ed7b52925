//! The rows of `PrintSafepointStatistics`, beside the records of the same safepoints.

use crate::input::clock::MS;
use crate::model::Safepoint;

/// JDK 8's records name no operation, but its table does. Returns how many rows found their record.
pub fn name_operations(safepoints: &mut [Safepoint], rows: &[Safepoint]) -> usize {
    let (mut next, mut found) = (0, 0);
    for row in rows {
        let Some(begin) = row.begin_ns else { continue };
        // The table keeps its start times in 32-bit floats.
        let slack = 2 * MS + begin.abs() / (1 << 23);
        next += safepoints[next..].partition_point(|safepoint| safepoint.begin_ns < Some(begin - slack));
        let same = |safepoint: &Safepoint| {
            let whole_ms = |ns: Option<u64>| ns.map(|ns| ns / MS as u64);
            safepoint.begin_ns <= Some(begin + slack + 20 * MS)
                && (safepoint.reaching_ns.is_none() || whole_ms(safepoint.reaching_ns) == whole_ms(row.reaching_ns))
                && safepoint.total_ns >= row.total_ns
        };
        if let Some(step) = safepoints[next..].iter().take(16).position(same) {
            let safepoint = &mut safepoints[next + step];
            safepoint.operation = safepoint.operation.or(row.operation);
            (next, found) = (next + step + 1, found + 1);
        }
    }
    found
}
