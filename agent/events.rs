//! The bounded, lock-free channel from the JVM's threads to the writer.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::Thread;

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::hotspot::safepoint::Operation;
use crate::hotspot::threads::State;
use crate::trace::{Record, Safepoint, Wait};

/// Its slots are the largest part of the agent's resident memory.
const CAPACITY: usize = 2560;
/// A sender that finds the ring full can spin on a reader that was descheduled in mid-read, so it is never filled.
const HEADROOM: usize = 256;
const WAKE_WRITER_AT: usize = CAPACITY / 8;

/// What the VM thread sends holds nothing on the heap: the writer puts the record together.
pub enum Event {
    Record(Record),
    /// Comes just before its `Safepoint`, after any `Late`.
    Wait {
        safepoint: u64,
        wait: Wait,
    },
    Late {
        safepoint: u64,
        late: Sighting,
    },
    Safepoint(Safepoint, Operation),
    /// What a thread is called now.
    Name {
        tid: u64,
        name: String,
    },
}

/// [`crate::trace::Late`] before it has names.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub tid: u64,
    pub state: State,
    pub first_ns: u64,
    pub last_ns: u64,
    pub cpu_ns: Option<u64>,
}

/// Wakes one of the agent's threads, without a lock. The thread never parks inside a channel, because a sender would
/// then take the channel's mutex to wake it.
#[derive(Default)]
pub struct Bell(OnceLock<Thread>);

impl Bell {
    pub fn wakes_this_thread(&self) {
        self.0.get_or_init(std::thread::current);
    }

    pub fn ring(&self) {
        if let Some(thread) = self.0.get() {
            thread.unpark();
        }
    }
}

pub struct Events {
    sender: Sender<Event>,
    receiver: Receiver<Event>,
    lost: AtomicU64,
    pub writer: Bell,
}

impl Default for Events {
    fn default() -> Self {
        let (sender, receiver) = bounded(CAPACITY);
        Self { sender, receiver, lost: AtomicU64::new(0), writer: Bell::default() }
    }
}

impl Events {
    /// Never blocks: an event that does not fit is counted and dropped.
    pub fn send(&self, event: Event) {
        let queued = self.sender.len();
        if queued >= CAPACITY - HEADROOM || self.sender.try_send(event).is_err() {
            self.lose(1);
        }
        if queued >= WAKE_WRITER_AT {
            self.writer.ring();
        }
    }

    pub fn record(&self, record: Record) {
        self.send(Event::Record(record));
    }

    /// At most one channel's worth, so that the writer gets to write.
    pub fn drain(&self) -> impl Iterator<Item = Event> {
        self.receiver.try_iter().take(CAPACITY)
    }

    pub fn lose(&self, records: u64) {
        self.lost.fetch_add(records, Ordering::Relaxed);
    }

    pub fn take_lost(&self) -> u64 {
        self.lost.swap(0, Ordering::Relaxed)
    }

    pub fn is_full(&self) -> bool {
        self.sender.len() >= CAPACITY - HEADROOM
    }
}
