//! The names of generated stubs, as JVMTI announces them. One code blob holds many.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::downcalls::{DOWNCALL, Downcalls};

const CAPACITY: usize = 1024;

pub struct Stub {
    pub extent: Range<u64>,
    pub name: Box<str>,
}

/// Only ever added to, so neither the JVM's threads nor the sampler need a lock.
pub struct Stubs {
    stubs: Box<[OnceLock<Stub>]>,
    count: AtomicUsize,
    pub downcalls: Downcalls,
}

impl Default for Stubs {
    fn default() -> Self {
        Self {
            stubs: (0..CAPACITY).map(|_| OnceLock::new()).collect(),
            count: 0.into(),
            downcalls: Downcalls::default(),
        }
    }
}

impl Stubs {
    pub fn add(&self, name: &str, extent: Range<u64>) {
        if name.contains(DOWNCALL) {
            self.downcalls.add(extent.start);
        }
        // These come without end, each alone in a blob that names it or in one that needs no finer name.
        let endless = ["adapters", "I2C", "table stub", "table chunks", DOWNCALL, "upcall", "Upcall"];
        if endless.iter().any(|part| name.contains(part)) {
            return;
        }
        if let Some(slot) = self.stubs.get(self.count.fetch_add(1, Ordering::Relaxed)) {
            // JDK 26 puts the name of the stub's maker first, and `_stub` last.
            let name = name.strip_prefix("Stub Generator ").map_or(name, |name| name.trim_end_matches("_stub"));
            slot.get_or_init(|| Stub { extent, name: name.into() });
        }
    }

    /// The smallest stub that holds `pc`.
    pub fn find(&self, pc: u64) -> Option<&Stub> {
        let holding = self.stubs.iter().filter_map(OnceLock::get).filter(|stub| stub.extent.contains(&pc));
        holding.min_by_key(|stub| stub.extent.end - stub.extent.start)
    }
}
