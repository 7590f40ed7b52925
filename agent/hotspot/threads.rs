//! Java threads: the list, their states, and HotSpot's own record of which have reached the safepoint.

use super::structs::{Field, Structs};
use crate::os::memory::Memory;
use crate::stack::Position;

/// More threads than a process can have: the bound on a walk of a list that changed underfoot.
const MOST_THREADS: u64 = 1 << 22;

/// A `JavaThreadState`. The numbers have never changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State(u32);

impl State {
    pub fn name(self) -> &'static str {
        match self.0 {
            2 | 3 => "_thread_new",
            4 => "_thread_in_native",
            5 => "_thread_in_native_trans",
            6 => "_thread_in_vm",
            7 => "_thread_in_vm_trans",
            8 => "_thread_in_Java",
            9 => "_thread_in_Java_trans",
            10 => "_thread_blocked",
            11 => "_thread_blocked_trans",
            _ => "_thread_uninitialized",
        }
    }

    pub fn is_in_java(self) -> bool {
        self.0 == 8
    }

    pub fn is_in_native(self) -> bool {
        self.0 == 4
    }

    /// A thread in such a state keeps no safepoint waiting.
    pub fn is_safe(self) -> bool {
        matches!(self.0, 4 | 10)
    }
}

enum List {
    /// Up to JDK 12.
    Linked {
        head: u64,
        next: Field,
    },
    Array {
        current: u64,
        length: Field,
        threads: Field,
    },
}

pub struct Threads {
    list: List,
    state: Field,
    os_thread: Field,
    tid: Field,
    stack_base: Field,
    stack_size: Field,
    size: u64,
    anchor: Field,
    pub anchors: Anchors,
}

/// The layout of a `JavaFrameAnchor`: where a thread left Java code.
#[derive(Clone, Copy)]
pub struct Anchors {
    sp: Field,
    fp: Field,
    pc: Field,
}

impl Anchors {
    pub fn new(structs: &Structs) -> Result<Self, String> {
        Ok(Self {
            sp: structs.field("JavaFrameAnchor::_last_Java_sp")?,
            fp: structs.field("JavaFrameAnchor::_last_Java_fp")?,
            pc: structs.field("JavaFrameAnchor::_last_Java_pc")?,
        })
    }

    /// An anchor that is not set has an `sp` of 0.
    pub fn read(&self, memory: &impl Memory, anchor: u64) -> Option<Position> {
        Some(Position {
            sp: self.sp.get(memory, anchor)?,
            fp: self.fp.get(memory, anchor)?,
            pc: self.pc.get(memory, anchor)?,
        })
    }
}

impl Threads {
    pub fn new(structs: &Structs) -> Result<Self, String> {
        let list = match structs.address("Threads::_thread_list") {
            Ok(head) => List::Linked { head, next: structs.field("JavaThread::_next")? },
            Err(_) => List::Array {
                current: structs.address("ThreadsSMRSupport::_java_thread_list")?,
                length: Field { width: 4, ..structs.field("ThreadsList::_length")? },
                threads: structs.field("ThreadsList::_threads")?,
            },
        };
        Ok(Self {
            list,
            state: structs.field("JavaThread::_thread_state")?,
            os_thread: structs.either("JavaThread::_osthread", "Thread::_osthread")?,
            tid: structs.field("OSThread::_thread_id")?,
            stack_base: structs.either("JavaThread::_stack_base", "Thread::_stack_base")?,
            stack_size: structs.either("JavaThread::_stack_size", "Thread::_stack_size")?,
            size: structs.size("JavaThread")?,
            anchor: structs.field("JavaThread::_anchor")?,
            anchors: Anchors::new(structs)?,
        })
    }

    /// Up to JDK 12 the VM thread spins before it pauses, and keeps its books differently.
    pub fn is_old_protocol(&self) -> bool {
        matches!(self.list, List::Linked { .. })
    }

    /// The list holds still only while a safepoint is armed.
    pub fn all<'a>(&'a self, memory: &'a impl Memory) -> impl Iterator<Item = u64> + 'a {
        let (mut cursor, count) = match self.list {
            List::Linked { head, .. } => (Some(head), MOST_THREADS),
            List::Array { current, length, threads } => match memory.pointer(current) {
                Some(list) => (threads.pointer(memory, list), length.get(memory, list).unwrap_or(0).min(MOST_THREADS)),
                None => (None, 0),
            },
        };
        (0..count).map_while(move |_| {
            let thread = memory.pointer(cursor?)?;
            cursor = match self.list {
                List::Linked { next, .. } => Some(next.at(thread)),
                List::Array { .. } => cursor?.checked_add(8),
            };
            Some(thread)
        })
    }

    pub fn state(&self, memory: &impl Memory, thread: u64) -> Option<State> {
        memory.u32(self.state.at(thread)).map(State)
    }

    pub fn tid(&self, memory: &impl Memory, thread: u64) -> Option<u64> {
        memory.u32(self.tid.at(self.os_thread.pointer(memory, thread)?)).map(u64::from)
    }

    pub fn stack(&self, memory: &impl Memory, thread: u64) -> Option<std::ops::Range<u64>> {
        let base = self.stack_base.get(memory, thread)?;
        Some(base.checked_sub(self.stack_size.get(memory, thread)?)?..base)
    }

    pub fn anchor(&self, memory: &impl Memory, thread: u64) -> Option<Position> {
        self.anchors.read(memory, self.anchor.at(thread)).filter(|anchor| anchor.sp != 0)
    }
}

/// Reads `ThreadSafepointState`, in which the VM thread ticks each thread off.
///
/// A thread's state alone would blame the innocent: one that was ticked off in native code or while blocked passes
/// through `_thread_in_vm` on its way to stopping, and can lose its CPU there. VMStructs does not describe the class:
///
/// ```text
///  +0  bool _at_poll_safepoint
///  +1  bool _has_called_back       up to JDK 12
///  +8  JavaThread* _thread
/// +16  bool _safepoint_safe        from JDK 13; before, an int: 0 running, 1 safe, 2 will call back
/// ```
#[derive(Clone, Copy)]
pub struct Arrivals {
    record: Field,
    old_protocol: bool,
}

impl Arrivals {
    /// Finds the field of `JavaThread` that points at a record which points back, just after the thread's state.
    /// It must fit every one of `samples`, which are live threads.
    pub fn probe(threads: &Threads, memory: &impl Memory, samples: &[u64]) -> Result<Self, String> {
        let near_state = (threads.state.offset.next_multiple_of(8)..threads.size).step_by(8).take(8);
        let fits = |record: &Field| {
            let points_back = |&thread: &u64| {
                let record = record.pointer(memory, thread)?;
                Some(memory.u8(record)? <= 1 && memory.word(record + 8)? == thread && memory.u8(record + 16)? <= 2)
            };
            !samples.is_empty() && samples.iter().all(|thread| points_back(thread) == Some(true))
        };
        let record = near_state.map(|offset| Field { offset, width: 8 }).find(fits);
        let record = record.ok_or("cannot find where this JVM records a thread's arrival at a safepoint")?;
        Ok(Self { record, old_protocol: threads.is_old_protocol() })
    }

    /// Meaningful while a safepoint is armed. Between safepoints no thread has arrived.
    #[inline]
    pub fn has_arrived(&self, memory: &impl Memory, thread: u64) -> Option<bool> {
        let record = self.record.pointer(memory, thread)?;
        let safe = memory.u8(record.wrapping_add(16))? == 1;
        Some(safe || (self.old_protocol && memory.u16(record)? != 0))
    }
}
