//! Watching the JVM wait.
//!
//! The [`hook`] runs the [`tracker`] on the VM thread, which times each safepoint and notes who is late. If the wait
//! goes on it wakes the [`sampler`], which has each late thread [`capture`] its own stack.

mod capture;
mod gc;
pub mod hook;
pub mod sampler;
mod throttle;
mod tracker;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::events::{Bell, Events};
use crate::hotspot::HotSpot;
use crate::hotspot::safepoint::{Gauge, Stage};
use crate::hotspot::stubs::Stubs;
use crate::hotspot::threads::{Arrivals, Threads};
use crate::hotspot::virtual_threads::VirtualThreads;
use crate::os::memory::Memory;
use crate::stack::Layouts;
use capture::Captures;
use gc::GcClock;
use tracker::Tracker;

/// How many late threads are followed at once. Another takes the place of each that arrives.
const MOST_LATE: usize = 32;

pub struct ThreadIds {
    /// Of its `JavaThread`.
    pub address: u64,
    /// The system's id of it.
    pub tid: u64,
}

pub struct Watch {
    vm: &'static HotSpot,
    events: &'static Events,
    stubs: &'static Stubs,
    pub threads: Threads,
    // These need a running JVM to probe, so they come later than the first safepoint may.
    pub gauge: OnceLock<Gauge>,
    pub arrivals: OnceLock<Arrivals>,
    pub layouts: OnceLock<Layouts>,
    pub virtual_threads: OnceLock<VirtualThreads>,
    captures: OnceLock<Captures>,

    /// Only ever tried, never waited for. A panic poisons it, which turns the tracker off.
    tracker: Mutex<Tracker>,
    /// 0 while nothing is being recorded.
    threshold_ns: AtomicU64,
    hooked: AtomicBool,
    pub provoking: AtomicBool,
    pub gc: GcClock,
    board: Board,
    sampler: Bell,
    /// Wakes the thread that can ask the JVM what [`Self::unnamed`] threads are called now.
    pub namer: Bell,
    to_name: Sender<ThreadIds>,
    unnamed: Receiver<ThreadIds>,
}

/// What the tracker tells the sampler.
#[derive(Default)]
struct Board {
    /// Of the safepoint under way, or else of the next.
    id: AtomicU64,
    begin_ns: AtomicU64,
    /// The last safepoint whose wait is over.
    stopped: AtomicU64,
    /// The last whose wait reached the threshold, and when it began.
    long_wait: AtomicU64,
    long_wait_begin_ns: AtomicU64,
    /// Up to JDK 12: only threads in the VM are left to wait for.
    spinning_over: AtomicBool,
    /// The safepoint to which `late` belongs.
    late_in: AtomicU64,
    /// `JavaThread` pointers, or 0.
    late: [AtomicU64; MOST_LATE],
}

impl Watch {
    pub fn new(vm: &'static HotSpot, events: &'static Events, stubs: &'static Stubs) -> Result<Self, String> {
        let (to_name, unnamed) = bounded(4 * MOST_LATE);
        let watch = Self {
            vm,
            events,
            stubs,
            threads: Threads::new(&vm.structs)?,
            gauge: Gauge::from_symbols(&vm.symbols).map_or_else(OnceLock::new, OnceLock::from),
            arrivals: OnceLock::new(),
            layouts: OnceLock::new(),
            virtual_threads: OnceLock::new(),
            captures: OnceLock::new(),
            tracker: Mutex::default(),
            threshold_ns: 0.into(),
            hooked: false.into(),
            provoking: false.into(),
            gc: GcClock::default(),
            board: Board::default(),
            sampler: Bell::default(),
            namer: Bell::default(),
            to_name,
            unnamed,
        };
        watch.board.id.store(1, SeqCst);
        Ok(watch)
    }

    /// Starts to record. If the hook cannot be set, the sampler's timer does its job, and the error says why.
    pub fn start(&'static self, threshold_ns: u64) -> Result<(), String> {
        if let Ok(mut tracker) = self.tracker.lock() {
            *tracker = Tracker::new();
        }
        self.threshold_ns.store(threshold_ns, SeqCst);
        let hooked = hook::install(self);
        self.hooked.store(hooked.is_ok(), SeqCst);
        self.sampler.ring();
        hooked
    }

    pub fn stop(&self) {
        self.threshold_ns.store(0, SeqCst);
        hook::remove(self);
    }

    pub fn enable_stacks(&'static self, layouts: Layouts) -> Result<(), String> {
        let captures = Captures::new(self)?;
        self.layouts.get_or_init(|| layouts);
        self.captures.get_or_init(|| captures);
        Ok(())
    }

    /// The id of the safepoint that is waiting for threads right now.
    fn waiting(&self, memory: &impl Memory) -> Option<u64> {
        let gauge = self.gauge.get()?;
        let id = || gauge.id(memory).unwrap_or_else(|| self.board.id.load(SeqCst));
        let before = id();
        let waiting = match gauge.stage(memory) {
            Stage::Waiting => true,
            Stage::Armed => self.board.stopped.load(SeqCst) < before,
            Stage::Running | Stage::Stopped => false,
        };
        (waiting && id() == before).then_some(before)
    }

    /// Whether `thread` is holding up the safepoint that is armed.
    fn is_late(&self, memory: &impl Memory, thread: u64) -> bool {
        let waited_for = self.arrivals.get().and_then(|arrivals| arrivals.has_arrived(memory, thread)) == Some(false);
        // Up to JDK 12 a thread that has stopped queues, in the VM, for a lock that the VM thread holds while it spins.
        let may_be_queueing = || {
            self.threads.is_old_protocol()
                && !self.board.spinning_over.load(SeqCst)
                && !self.threads.state(memory, thread).is_some_and(|state| state.is_in_java())
        };
        waited_for && !may_be_queueing()
    }

    /// Whether a thread has yet to block or to enter native code. Its state shows that before the VM thread's books do.
    fn is_running(&self, memory: &impl Memory, thread: u64) -> bool {
        self.threads.state(memory, thread).is_some_and(|state| !state.is_safe())
    }

    /// Whether a late thread may be in a foreign function, whose system calls a plain signal would make fail.
    fn may_be_in_foreign_code(&self, memory: &impl Memory, thread: u64) -> bool {
        self.stubs.downcalls.may_be_critical()
            && self.threads.state(memory, thread).is_none_or(|state| state.is_in_java())
    }

    /// Threads that have been late since the last call.
    pub fn unnamed(&self) -> Vec<ThreadIds> {
        self.unnamed.try_iter().collect()
    }
}
