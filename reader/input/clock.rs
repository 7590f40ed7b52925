//! The limits of the times in an input, and how far two readings of one instant can differ. All are nanoseconds.

pub const MS: i64 = 1_000_000;
pub const SECOND: i64 = 1_000_000_000;

/// Every time in an input is below this, about 126 years, so that sums of two or three cannot overflow.
pub const MOST_NS: i64 = 4_000_000_000_000_000_000;
/// Every length of time is below this, about 11 days.
pub const LONGEST_NS: u64 = 1_000_000_000_000_000;

/// Stamps are whole milliseconds, and so is the wall clock that they are compared by.
pub const STAMP_SLACK: i64 = 3 * MS;
/// The VM thread stamps a record after it has woken every thread, and can lose its CPU to them first.
pub const LATE_STAMP: i64 = 250 * MS;
/// Two lines of one JVM agree this closely on when it started, unless the wall clock was set between them.
pub const ORIGIN_SLACK: i64 = 5 * MS;

/// `time` on a clock that reads `shift` more.
pub fn moved(time: i64, shift: i64) -> i64 {
    time.saturating_add(shift).clamp(-MOST_NS, MOST_NS)
}

pub fn same_origin(a: i64, b: i64) -> bool {
    a.abs_diff(b) <= ORIGIN_SLACK as u64
}
