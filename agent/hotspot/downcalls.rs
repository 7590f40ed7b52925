//! The stubs through which Java calls foreign functions, and whether any of them is critical.
//!
//! A critical downcall leaves its thread `_thread_in_Java`, so a late thread may be about to make any system call.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::code::CodeCache;
use crate::os::memory::Memory;

/// The name of each such stub's blob.
pub const DOWNCALL: &str = "nep_invoker_blob";
const MOST_QUEUED: usize = 256;

pub struct Downcalls {
    /// The addresses of stubs that have yet to be looked at.
    sender: Sender<u64>,
    receiver: Receiver<u64>,
    /// Counts each stub until it is shown to be an ordinary one.
    suspects: AtomicUsize,
    exist: AtomicBool,
}

impl Default for Downcalls {
    fn default() -> Self {
        let (sender, receiver) = bounded(MOST_QUEUED);
        Self { sender, receiver, suspects: 0.into(), exist: false.into() }
    }
}

impl Downcalls {
    /// The JVM announces a stub before any thread calls it.
    pub fn add(&self, code: u64) {
        self.exist.store(true, SeqCst);
        self.suspects.fetch_add(1, SeqCst);
        // One that does not fit stays a suspect.
        let _ = self.sender.try_send(code);
    }

    /// Clears the new stubs that let a safepoint pass. Only those tell the collector where their references are.
    pub fn examine(&self, cache: &CodeCache, memory: &impl Memory) {
        let ordinary = self.receiver.try_iter().filter(|&code| cache.has_oop_maps(memory, code)).count();
        self.suspects.fetch_sub(ordinary, SeqCst);
    }

    pub fn exist(&self) -> bool {
        self.exist.load(SeqCst)
    }

    pub fn may_be_critical(&self) -> bool {
        self.suspects.load(SeqCst) > 0
    }
}
