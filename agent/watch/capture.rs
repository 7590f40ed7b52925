//! The signal handler, in which a late thread copies its own registers and stack into a waiting slot.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::Watch;
use crate::hotspot::threads::State;
use crate::os;
use crate::os::memory::{Copied, Direct, Memory};
use crate::os::signal::{self, Signal};
use crate::stack::{Position, Registers, Snapshot};
use crate::switches::unless_disabled;
use crate::trace::{OsState, Usage, feature};

const SLOTS: usize = 8;
/// Enough for about a thousand frames. Pages are touched only as deep as stacks go.
const STACK_BYTES: usize = 128 << 10;

// A slot's tag is one of these, plus the thread's id times 4. Whoever sets `BUSY` owns the slot's contents.
const FREE: u64 = 0;
const BUSY: u64 = 1;
const REQUESTED: u64 = 2;
const READY: u64 = 3;

static WATCH: OnceLock<&Watch> = OnceLock::new();

pub struct Capture {
    pub safepoint: u64,
    pub begin_ns: u64,
    pub thread: u64,
    pub tid: u64,
    pub os_state: OsState,
    pub at_ns: u64,
    pub state: State,
    pub usage: Usage,
    registers: Registers,
    anchor: Option<Position>,
    stack: Box<[u8]>,
    copied: usize,
    cut: bool,
}

impl Capture {
    pub fn new() -> Self {
        Self {
            safepoint: 0,
            begin_ns: 0,
            thread: 0,
            tid: 0,
            os_state: OsState::Unknown,
            at_ns: 0,
            state: State::default(),
            usage: Usage::default(),
            registers: Registers::default(),
            anchor: None,
            stack: vec![0; STACK_BYTES].into(),
            copied: 0,
            cut: false,
        }
    }

    /// Copies the thread, which has to hold still. `None` unless it is holding up this very safepoint.
    pub fn fill(&mut self, watch: &Watch, memory: &impl Memory, registers: Option<Registers>) -> Option<()> {
        self.at_ns = os::now_ns();
        if watch.waiting(memory) != Some(self.safepoint) || !watch.is_late(memory, self.thread) {
            return None;
        }
        self.state = watch.threads.state(memory, self.thread).filter(|state| !state.is_safe())?;
        self.anchor = watch.threads.anchor(memory, self.thread);
        self.registers = registers.unwrap_or_default();
        let (bounds, sp) = (watch.threads.stack(memory, self.thread)?, self.registers.at.sp);
        let depth = if bounds.contains(&sp) { (bounds.end - sp) as usize } else { 0 };
        (self.copied, self.cut) = (depth.min(STACK_BYTES), depth > STACK_BYTES);
        if depth > 0 { memory.read(sp, self.stack.get_mut(..self.copied)?) } else { Some(()) }
    }

    pub fn snapshot(&self) -> Option<Snapshot<'_>> {
        let stack = Copied { base: self.registers.at.sp, bytes: &self.stack[..self.copied] };
        (self.copied > 0).then_some(Snapshot { registers: self.registers, anchor: self.anchor, stack, cut: self.cut })
    }
}

struct Slot {
    tag: AtomicU64,
    capture: UnsafeCell<Capture>,
}

// SAFETY: `capture` is touched only in `Slot::with`, by the one thread that has set the tag to `BUSY`.
unsafe impl Sync for Slot {}

impl Slot {
    /// If the tag is `from`, lets `work` have the contents for thread `tid` and choose the next state.
    fn with(&self, from: u64, tid: u64, work: impl FnOnce(&mut Capture) -> u64) -> bool {
        let won = self.tag.compare_exchange(from, tid * 4 + BUSY, SeqCst, SeqCst).is_ok();
        if won {
            // SAFETY: the exchange has made this thread the only owner.
            let next = work(unsafe { &mut *self.capture.get() });
            self.tag.store(if next == FREE { FREE } else { tid * 4 + next }, SeqCst);
        }
        won
    }

    fn in_state(&self, state: u64, work: impl FnOnce(&mut Capture) -> u64) {
        let tag = self.tag.load(SeqCst);
        if tag % 4 == state {
            self.with(tag, tag / 4, work);
        }
    }
}

pub struct Captures {
    signal: Signal,
    slots: [Slot; SLOTS],
    /// The safepoint of each slot's request, readable without owning the slot.
    requested_in: [AtomicU64; SLOTS],
}

impl Captures {
    pub fn new(watch: &'static Watch) -> Result<Self, String> {
        unless_disabled(feature::STACKS)?;
        WATCH.get_or_init(|| watch);
        Ok(Self {
            signal: Signal::take(on_signal).ok_or("every signal that the agent could use has a handler already")?,
            slots: std::array::from_fn(|_| Slot { tag: FREE.into(), capture: Capture::new().into() }),
            requested_in: Default::default(),
        })
    }

    /// Sets a slot aside and returns the signal to send, unless the thread has yet to answer an earlier request.
    pub fn request(&self, safepoint: u64, begin_ns: u64, thread: u64, tid: u64, os_state: OsState) -> Option<&Signal> {
        if self.slots.iter().any(|slot| [BUSY, REQUESTED].map(|state| tid * 4 + state).contains(&slot.tag.load(SeqCst)))
        {
            return None;
        }
        let claimed = self.slots.iter().zip(&self.requested_in).any(|(slot, requested_in)| {
            slot.with(FREE, tid, |capture| {
                (capture.safepoint, capture.begin_ns, capture.thread) = (safepoint, begin_ns, thread);
                (capture.tid, capture.os_state) = (tid, os_state);
                requested_in.store(safepoint, SeqCst);
                REQUESTED
            })
        });
        claimed.then_some(&self.signal)
    }

    /// Whether a capture of the thread is on its way or waiting to be collected.
    pub fn holds(&self, tid: u64) -> bool {
        self.slots.iter().any(|slot| slot.tag.load(SeqCst) / 4 == tid)
    }

    /// Hands over each finished capture, and frees the slots of requests that came too late to be answered.
    /// Returns whether any slot is still in use.
    pub fn collect(&self, is_over: impl Fn(u64) -> bool, mut take: impl FnMut(&Capture)) -> bool {
        for (slot, requested_in) in self.slots.iter().zip(&self.requested_in) {
            slot.in_state(READY, |capture| {
                take(capture);
                FREE
            });
            if slot.tag.load(SeqCst) % 4 == REQUESTED && is_over(requested_in.load(SeqCst)) {
                slot.in_state(REQUESTED, |_| FREE);
            }
        }
        self.slots.iter().any(|slot| slot.tag.load(SeqCst) != FREE)
    }
}

/// A signal that the agent did not send finds no request, and does nothing.
extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Some((watch, captures)) = WATCH.get().and_then(|watch| Some((watch, watch.captures.get()?))) else { return };
    let answer = |capture: &mut Capture| {
        // SAFETY: `context` is this handler's. `fill` reads libjvm's static variables and system threads that never end.
        // It goes on only if the safepoint of the request still holds the thread list, so the `JavaThread` is this
        // thread's, which nobody else frees. The stack that it copies is this thread's, from the stack pointer up.
        let filled = unsafe {
            !signal::interrupted_a_handler(context)
                && capture.fill(watch, &Direct::new(), Some(signal::registers(context))).is_some()
        };
        if !filled {
            return FREE;
        }
        capture.usage = os::own_usage();
        READY
    };
    os::keeping_errno(|| {
        let tid = os::current_tid();
        captures.slots.iter().any(|slot| slot.with(tid * 4 + REQUESTED, tid, answer))
    });
}
