//! Lengths of time, counts and shares, as people read them.

/// Three significant digits in the unit that suits: `940 ns`, `27.3 ms`, `2.09 s`, `3.5 h`.
pub fn time(ns: u64) -> String {
    const UNITS: [(&str, f64, f64); 5] =
        [("us", 1e3, 999.5), ("ms", 1e6, 999.5), ("s", 1e9, 599.5), ("min", 6e10, 179.5), ("h", 3.6e12, f64::MAX)];
    if ns < 1000 {
        return format!("{ns} ns");
    }
    let (unit, size, _) = UNITS.into_iter().find(|(_, size, limit)| ns as f64 / size < *limit).unwrap_or(UNITS[4]);
    format!("{} {unit}", three_digits(ns as f64 / size))
}

pub fn time_or_unknown(ns: Option<u64>) -> String {
    ns.map_or_else(|| "?".into(), time)
}

pub fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

/// `1,204`.
pub fn number(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// `1 stall`, `1,204 stalls`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// Never rounds something to nothing.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        _ if part == 0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        share @ ..9.95 => format!("{share:.1}%"),
        99.5.. if part < whole => ">99%".into(),
        share => format!("{share:.0}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_three_digits_across_unit_boundaries() {
        let times = [0, 999, 1000, 999_600, 27_340_000, 100_000_000, 2_094_000_000, 900_000_000_000, u64::MAX];
        let expected = ["0 ns", "999 ns", "1 us", "1 ms", "27.3 ms", "100 ms", "2.09 s", "15 min", "5124096 h"];
        assert_eq!(times.map(time), expected);
    }

    #[test]
    fn counts_and_shares() {
        assert_eq!([counted(1, "stall"), counted(1_002_003, "stall")], ["1 stall", "1,002,003 stalls"]);
        assert_eq!([percent(0, 0), percent(1, 5000), percent(1, 40), percent(2, 3)], ["0%", "<0.1%", "2.5%", "67%"]);
    }
}
