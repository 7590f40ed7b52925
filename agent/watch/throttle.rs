//! How much the cgroup's quota cost around each long wait.

use std::collections::VecDeque;

use crate::os::cgroup::Quota;
use crate::os::now_ns;

const REMEMBERED: usize = 64;
const LEAST_SPACING_NS: u64 = 20_000_000;

/// A quota freezes the agent's threads too, so the reading from before a wait has to be there already.
pub struct Throttling {
    quota: Quota,
    /// `(when, throttled so far)`, oldest first.
    readings: VecDeque<(u64, u64)>,
}

impl Throttling {
    pub fn new(quota: Quota) -> Self {
        Self { quota, readings: VecDeque::new() }
    }

    pub fn read_now_and_then(&mut self) {
        if self.readings.back().is_some_and(|&(at_ns, _)| now_ns() - at_ns < LEAST_SPACING_NS) {
            return;
        }
        if self.readings.len() == REMEMBERED {
            self.readings.pop_front();
        }
        self.readings.extend(self.quota.throttled_ns().map(|throttled_ns| (now_ns(), throttled_ns)));
    }

    /// Since the last reading before `begin_ns`, or the oldest there is.
    pub fn since(&self, begin_ns: u64) -> Option<u64> {
        let (_, before_ns) = self.readings.iter().rfind(|&&(at_ns, _)| at_ns <= begin_ns).or(self.readings.front())?;
        self.quota.throttled_ns()?.checked_sub(*before_ns)
    }
}
