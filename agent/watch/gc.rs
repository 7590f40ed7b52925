//! Time between JVMTI's GC callbacks, which come on the VM thread and may nest.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct GcClock {
    depth: AtomicU64,
    started_ns: AtomicU64,
    sum_ns: AtomicU64,
}

impl GcClock {
    pub fn start(&self, at_ns: u64) {
        if self.depth.fetch_add(1, Relaxed) == 0 {
            self.started_ns.store(at_ns, Relaxed);
        }
    }

    pub fn finish(&self, at_ns: u64) {
        // An attach can come between a start and its finish.
        if self.depth.fetch_update(Relaxed, Relaxed, |depth| depth.checked_sub(1)) == Ok(1) {
            self.sum_ns.fetch_add(at_ns.saturating_sub(self.started_ns.load(Relaxed)), Relaxed);
        }
    }

    /// The time in collections since the last call, if there was one.
    pub(super) fn take_ns(&self) -> Option<u64> {
        Some(self.sum_ns.swap(0, Relaxed)).filter(|&ns| ns > 0)
    }
}
