//! The two one-sided tests that a comparison rests on.

use statrs::function::{beta::beta_reg, erf::erfc};

/// Identical runs differ, as JIT compilation and heap growth do. A change must be shown to exceed this factor.
pub const MARGIN: f64 = 1.5;

/// The exact conditional test of two Poisson rates, each a count and its exposure: is `a` over [`MARGIN`] times `b`?
pub fn p_more_often(a: (f64, f64), b: (f64, f64)) -> f64 {
    if a.0 == 0.0 {
        return 1.0;
    }
    beta_reg(a.0, b.0 + 1.0, MARGIN * a.1 / (MARGIN * a.1 + b.1))
}

/// Mann-Whitney, by the normal approximation: do `a` tend to exceed [`MARGIN`] times `b`? `b` rises.
pub fn p_longer(a: &[u64], b: &[u64], dispersion: f64) -> f64 {
    if a.is_empty() || b.is_empty() {
        return 1.0;
    }
    let wins: usize = a.iter().map(|&a| b.partition_point(|&b| b as f64 * MARGIN < a as f64)).sum();
    let (m, n) = (a.len() as f64, b.len() as f64);
    let z = (wins as f64 - 0.5 - m * n / 2.0) / (dispersion * m * n * (m + n + 1.0) / 12.0).sqrt();
    erfc(z / std::f64::consts::SQRT_2) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_test_is_a_binomial_tail() {
        // With equal exposures a stall falls on side a with probability 0.6.
        assert!((p_more_often((12.0, 100.0), (0.0, 100.0)) - 0.6f64.powi(12)).abs() < 1e-12);
        let two_of_three = 0.6f64.powi(3) + 3.0 * 0.6f64.powi(2) * 0.4;
        assert!((p_more_often((2.0, 100.0), (1.0, 100.0)) - two_of_three).abs() < 1e-12);
    }

    #[test]
    fn the_length_test_needs_the_margin() {
        let short: Vec<u64> = (100..110).collect();
        let scaled = |percent: u64| short.iter().map(|ns| ns * percent / 100).collect::<Vec<_>>();
        // U = 100 of 100 gives z = 49.5 / sqrt(175) = 3.742.
        assert!((p_longer(&scaled(300), &short, 1.0) - 9.13e-5).abs() < 1e-6);
        assert!(p_longer(&scaled(130), &short, 1.0) > 0.99);
    }
}
