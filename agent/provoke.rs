//! Asks for safepoints at intervals, so that a test finds the gaps that a collection would hit only by luck.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crate::jvmti::Java;
use crate::watch::Watch;

/// What the JVM calls a provoked safepoint.
pub const OPERATION: &str = "GetThreadListStackTraces";

pub struct Provoker {
    pub interval: Duration,
    pub due: Instant,
}

impl Provoker {
    pub fn new(interval: Duration) -> Self {
        Self { interval, due: Instant::now() + interval }
    }

    /// The interval counts from the end of each safepoint, so that the application runs however long the stalls are.
    pub fn provoke_if_due(&mut self, java: &Java, watch: Option<&Watch>) {
        if Instant::now() < self.due {
            return;
        }
        watch.inspect(|watch| watch.provoking.store(true, SeqCst));
        // It fails only once the JVM is shutting down.
        let _ = java.force_safepoint();
        watch.inspect(|watch| watch.provoking.store(false, SeqCst));
        self.due = Instant::now() + self.interval;
    }
}
