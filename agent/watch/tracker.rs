//! Follows each safepoint from its request to its release, and notes which threads are late.
//!
//! It runs on the VM thread, inside the pause that it measures: it never allocates, waits for a lock, touches the disk
//! or walks a stack. Without the hook, the sampler's timer runs it instead.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::{MOST_LATE, ThreadIds, Watch};
use crate::events::{Event, Sighting};
use crate::hotspot::safepoint::{Operation, Stage};
use crate::os;
use crate::os::memory::Memory;
use crate::switches::panic_wanted;
use crate::trace::{OsState, Safepoint, Seen, Wait};

/// Reading a thread's CPU clock is a system call.
const MOST_CPU_CLOCKS: usize = 16;

#[derive(Clone, Copy)]
pub enum Blocker {
    GcWorkers,
    Lock,
}

#[derive(Clone, Copy)]
struct Late {
    thread: u64,
    arrived: bool,
    sighting: Sighting,
    /// Its CPU clock when it was first seen late.
    first_cpu_ns: Option<u64>,
}

/// The safepoint under way.
#[derive(Default)]
struct Passage {
    id: u64,
    operation: Operation,
    provoked: bool,
    reaching_ns: Option<u64>,
    seen: Seen,
    ticks: u32,
    last_sleep_ns: Option<u64>,
    /// Every thread that is still late has a place in `late`.
    all_listed: bool,
    sampling: bool,
}

#[derive(Default)]
pub struct Tracker {
    /// The last clock reading before the polls were armed, which is when HotSpot says that the safepoint began.
    begin_ns: u64,
    /// Time blocked since then, by [`Blocker`].
    blocked_ns: [u64; 2],
    passage: Option<Passage>,
    late: [Option<Late>; MOST_LATE],
    panic_wanted: bool,
}

impl Tracker {
    pub fn new() -> Self {
        Self { panic_wanted: panic_wanted("hook"), ..Self::default() }
    }

    /// The VM thread has just read the clock.
    #[inline]
    pub fn on_clock(&mut self, watch: &Watch, memory: &impl Memory, reading_ns: u64) {
        let Some(gauge) = watch.gauge.get() else { return };
        let stage = gauge.stage(memory);
        // A timer can sleep through the end of one safepoint and the start of the next.
        let missed = |id| !watch.hooked.load(Relaxed) && gauge.id(memory).is_some_and(|now| now != id);
        let over = |passage: &Passage| stage == Stage::Running || missed(passage.id);
        if self.passage.as_ref().is_some_and(over) {
            self.close(watch, reading_ns);
            self.may_begin(watch, reading_ns);
        }
        if stage == Stage::Running {
            // Logging and JFR can read the clock again before the polls are armed.
            if watch.vm.symbols.safepoint_begin_time.and_then(|at| memory.pointer(at)) != Some(self.begin_ns) {
                self.may_begin(watch, reading_ns);
            }
        } else if self.open(watch, memory).is_some_and(|passage| passage.seen.stopped_ns.is_none())
            && (stage == Stage::Stopped || (stage == Stage::Armed && !self.anyone_late(watch, memory)))
        {
            self.stop(watch, memory, reading_ns);
        }
    }

    /// The VM thread is about to sleep for `sleep_ns`, or to block until a thread wakes it.
    pub fn on_pause(&mut self, watch: &Watch, memory: &impl Memory, sleep_ns: Option<u64>) {
        if watch.waiting(memory).is_none() || self.open(watch, memory).is_none() {
            return;
        }
        let at_ns = os::now_ns().saturating_sub(self.begin_ns);
        if let (None, Some(passage)) = (sleep_ns, &mut self.passage)
            && !watch.board.spinning_over.swap(true, SeqCst)
        {
            // A thread that left Java code early may have gone into the VM and be late there.
            let left_early =
                |late: &mut Late| late.arrived && late.sighting.last_ns * 2 < at_ns + watch.threshold_ns.load(Relaxed);
            self.late
                .iter_mut()
                .for_each(|late| _ = late.take_if(|late| left_early(late) && watch.is_late(memory, late.thread)));
            passage.all_listed = false;
        }
        self.note_late(watch, memory, at_ns);
        let Some(passage) = &mut self.passage else { return };
        passage.ticks = passage.ticks.saturating_add(1);
        passage.last_sleep_ns = sleep_ns;
        passage.seen.armed_ns.get_or_insert(at_ns);
        passage.seen.waiting_ns = Some(at_ns);

        // Starting at half the threshold leaves time for a sample of a wait that only just reaches it.
        let due = at_ns * 2 >= watch.threshold_ns.load(Relaxed);
        if sleep_ns.is_none() || (!passage.sampling && due && passage.ticks > 1) {
            passage.sampling = true;
            let id = passage.id;
            self.sample_busy_threads(watch, memory, id, at_ns);
            watch.sampler.ring();
        }
    }

    /// The VM thread has been blocked since `since_ns`.
    pub fn on_blocked(&mut self, blocker: Blocker, since_ns: u64) {
        if self.passage.is_none() {
            self.blocked_ns[blocker as usize] += os::now_ns().saturating_sub(since_ns);
        }
    }

    fn may_begin(&mut self, watch: &Watch, reading_ns: u64) {
        (self.begin_ns, self.blocked_ns) = (reading_ns, [0; 2]);
        watch.board.begin_ns.store(reading_ns, Release);
    }

    /// `None` for a safepoint that was already under way when the recording began.
    #[inline]
    fn open(&mut self, watch: &Watch, memory: &impl Memory) -> Option<&Passage> {
        if self.passage.is_none() && self.begin_ns != 0 {
            assert!(!self.panic_wanted, "as TTSP_PANIC asks");
            if let Some(begin_ns) = watch.vm.symbols.safepoint_begin_time.and_then(|at| memory.word(at)) {
                self.begin_ns = begin_ns;
                watch.board.begin_ns.store(begin_ns, Release);
            }
            self.passage = Some(Passage {
                id: watch.gauge.get()?.id(memory).unwrap_or_else(|| watch.board.id.load(Relaxed)),
                operation: Operation::current(&watch.vm.symbols, memory),
                provoked: watch.provoking.load(Relaxed),
                ..Passage::default()
            });
        }
        self.passage.as_ref()
    }

    fn still_late(&mut self) -> impl Iterator<Item = &mut Late> {
        self.late.iter_mut().flatten().filter(|late| !late.arrived)
    }

    fn anyone_late(&mut self, watch: &Watch, memory: &impl Memory) -> bool {
        self.still_late().any(|late| watch.is_late(memory, late.thread))
            || (self.passage.as_ref().is_some_and(|passage| !passage.all_listed)
                && watch.threads.all(memory).any(|thread| watch.is_late(memory, thread)))
    }

    /// No thread becomes late once the polls are armed, so after one pass over the list only the late ones are read.
    fn note_late(&mut self, watch: &Watch, memory: &impl Memory, at_ns: u64) {
        let Some(passage) = &mut self.passage else { return };
        // The VM thread has only just looked. A timer comes between its looks, so it has to judge the state too.
        let just_checked = watch.hooked.load(Relaxed) && !watch.threads.is_old_protocol();
        let state_if_late = |thread| {
            let state = watch.is_late(memory, thread).then(|| watch.threads.state(memory, thread))??;
            (just_checked || !state.is_safe()).then_some(state)
        };
        let mut waited_for = 0;
        for late in self.late.iter_mut().flatten().filter(|late| !late.arrived) {
            match state_if_late(late.thread) {
                Some(state) => {
                    waited_for += 1;
                    late.sighting.last_ns = at_ns;
                    late.sighting.state = if state.is_safe() { late.sighting.state } else { state };
                }
                None => late.arrive(watch, memory, at_ns),
            }
        }
        if passage.all_listed || waited_for > MOST_LATE / 2 {
            return;
        }
        passage.all_listed = true;
        for (thread, state) in watch.threads.all(memory).filter_map(|thread| Some((thread, state_if_late(thread)?))) {
            if self.late.iter().flatten().any(|late| late.thread == thread) {
                continue;
            }
            let room = self
                .late
                .iter()
                .position(Option::is_none)
                .or_else(|| self.late.iter().position(|late| late.is_some_and(|late| late.arrived)));
            let (Some(room), Some(tid)) = (room, watch.threads.tid(memory, thread)) else {
                passage.all_listed = false;
                break;
            };
            waited_for += 1;
            self.late[room] = Some(Late {
                thread,
                arrived: false,
                sighting: Sighting { tid, state, first_ns: at_ns, last_ns: at_ns, cpu_ns: None },
                first_cpu_ns: (waited_for <= MOST_CPU_CLOCKS).then(|| os::cpu_ns(tid)).flatten(),
            });
        }
        for (shown, late) in watch.board.late.iter().zip(&self.late) {
            shown.store(late.map_or(0, |late| late.thread), Relaxed);
        }
        watch.board.late_in.store(passage.id, SeqCst);
    }

    /// The sampler may be slow to get a CPU, so the first signal goes from here, to threads that are plainly running.
    fn sample_busy_threads(&mut self, watch: &Watch, memory: &impl Memory, id: u64, at_ns: u64) {
        let Some(captures) = watch.captures.get() else { return };
        let begin_ns = self.begin_ns;
        for late in self.still_late().filter(|late| at_ns > late.sighting.first_ns) {
            if late.cpu_used_ns().is_some_and(|ns| ns * 2 >= at_ns - late.sighting.first_ns)
                && watch.waiting(memory) == Some(id)
                && !watch.may_be_in_foreign_code(memory, late.thread)
                && let Some(signal) = captures.request(id, begin_ns, late.thread, late.sighting.tid, OsState::Running)
            {
                signal.send(late.sighting.tid, || watch.is_running(memory, late.thread));
            }
        }
    }

    fn stop(&mut self, watch: &Watch, memory: &impl Memory, reading_ns: u64) {
        let at_ns = os::now_ns().saturating_sub(self.begin_ns);
        let Some(passage) = &mut self.passage else { return };
        passage.reaching_ns = Some(reading_ns.saturating_sub(self.begin_ns));
        passage.seen.stopped_ns = Some(at_ns);
        watch.board.stopped.store(passage.id, SeqCst);
        if at_ns >= watch.threshold_ns.load(Relaxed) {
            watch.board.long_wait_begin_ns.store(self.begin_ns, Relaxed);
            watch.board.long_wait.store(passage.id, SeqCst);
            self.still_late().for_each(|late| late.arrive(watch, memory, at_ns));
        }
    }

    /// The threads are running again, so this costs the application nothing.
    fn close(&mut self, watch: &Watch, reading_ns: u64) {
        let Some(mut passage) = self.passage.take() else { return };
        passage.seen.released_ns = os::now_ns().saturating_sub(self.begin_ns);
        watch.board.stopped.store(passage.id, Release);
        watch.board.id.store(passage.id + 1, Release);
        watch.board.spinning_over.store(false, Release);

        let long = passage
            .seen
            .stopped_ns
            .or(passage.seen.waiting_ns)
            .is_some_and(|ns| ns >= watch.threshold_ns.load(Relaxed));
        if passage.ticks > 0 {
            for late in self.late.iter_mut().filter_map(Option::take).filter(|_| long) {
                watch.events.send(Event::Late { safepoint: passage.id, late: late.sighting });
                // If the namer is that far behind, the thread keeps the name that it had.
                let _ = watch.to_name.try_send(ThreadIds { address: late.thread, tid: late.sighting.tid });
            }
        }
        if long {
            let wait = Wait {
                hooked: watch.hooked.load(Relaxed)
                    && watch.arrivals.get().is_some()
                    && !watch.threads.is_old_protocol(),
                gc_workers_ns: self.blocked_ns[Blocker::GcWorkers as usize],
                threads_lock_ns: self.blocked_ns[Blocker::Lock as usize],
                ticks: passage.ticks,
                last_sleep_ns: passage.last_sleep_ns,
                late: Vec::new(),
            };
            watch.events.send(Event::Wait { safepoint: passage.id, wait });
        }
        let safepoint = Safepoint {
            id: passage.id,
            begin_ns: self.begin_ns,
            reaching_ns: passage.reaching_ns,
            total_ns: reading_ns.saturating_sub(self.begin_ns),
            gc_ns: watch.gc.take_ns(),
            provoked: passage.provoked,
            seen: passage.seen,
            operation: None,
            wait: None,
        };
        watch.events.send(Event::Safepoint(safepoint, passage.operation));
        if long {
            watch.sampler.ring();
        }
        if long && passage.ticks > 0 {
            watch.namer.ring();
        }
    }
}

impl Late {
    fn cpu_used_ns(&self) -> Option<u64> {
        let first_ns = self.first_cpu_ns?;
        os::cpu_ns(self.sighting.tid)?.checked_sub(first_ns)
    }

    fn arrive(&mut self, watch: &Watch, memory: &impl Memory, at_ns: u64) {
        self.arrived = true;
        if at_ns * 2 < watch.threshold_ns.load(Relaxed) {
            return;
        }
        // A thread that became safe by entering native code has run on since, and that time does not count.
        let ran_on = watch.threads.state(memory, self.thread).is_some_and(|state| state.is_in_native());
        let most_ns = if ran_on { self.sighting.last_ns } else { at_ns } - self.sighting.first_ns;
        self.sighting.cpu_ns = self.cpu_used_ns().map(|ns| ns.min(most_ns));
    }
}
