//! The thread that looks at late threads while the JVM waits. It never calls JNI or JVMTI, which would stop it too.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::capture::Capture;
use super::throttle::Throttling;
use super::{MOST_LATE, Watch};
use crate::hotspot::natives::Natives;
use crate::os::cgroup::Quota;
use crate::os::memory::Cached;
use crate::os::signal::{Alarm, Signal};
use crate::os::{self, Look};
use crate::stack::names::name_frames;
use crate::stack::walk::{Step, Walker};
use crate::stack::{Position, Registers};
use crate::switches::panic_wanted;
use crate::trace::{OsState, Record, Sample, StackEnd, Throttle, VirtualThread};
use crate::warn;

/// With the hook, the timer is for a VM thread that loses its CPU before its first pause.
const IDLE: Duration = Duration::from_millis(500);
/// A quota's usual period: the throttled time has to be known from shortly before each wait.
const IDLE_UNDER_QUOTA: Duration = Duration::from_millis(100);
/// Up to JDK 12 the VM thread spins unseen, for longer the more threads there are.
const IDLE_WHILE_IT_SPINS: Duration = Duration::from_millis(2);
const IDLE_WITHOUT_HOOK: Duration = Duration::from_millis(1);
/// A capture is written at most this long after it was taken.
const COLLECT_AFTER: Duration = Duration::from_millis(5);
/// A short wait's samples can go out with the writer's next batch. One this long may end in `kill -9`.
const WRITE_AT_ONCE_NS: u64 = 20_000_000;
/// Threads looked at in one round.
const MOST_LOOKS: usize = 8;

/// What the sampler has learnt of a thread in the current wait.
#[derive(Default)]
struct Followed {
    looked: bool,
    /// The signal that is on its way, if it was sent gently.
    alarm: Option<Alarm>,
    mounted: Option<VirtualThread>,
}

struct Sampler {
    watch: &'static Watch,
    natives: Natives,
    throttling: Option<Throttling>,
    /// The last long wait whose throttling has been written.
    accounted: u64,
    /// The wait that it is following, and when its next look is due.
    safepoint: u64,
    due_ns: u64,
    /// By the system's id of the thread.
    followed: HashMap<u64, Followed>,
    panic_wanted: bool,
}

pub fn run(watch: &'static Watch) {
    watch.sampler.wakes_this_thread();
    let throttling = Quota::find().map(Throttling::new);
    let natives = Natives::new(watch.vm);
    let mut sampler = Sampler {
        watch,
        natives,
        throttling,
        accounted: 0,
        safepoint: 0,
        due_ns: 0,
        followed: HashMap::new(),
        panic_wanted: panic_wanted("sampler"),
    };
    let mut outside = Capture::new();
    loop {
        if watch.threshold_ns.load(SeqCst) == 0 {
            std::thread::park();
        } else {
            std::thread::park_timeout(sampler.turn(&mut outside));
        }
    }
}

impl Sampler {
    /// Does what is due, and returns how long to sleep.
    fn turn(&mut self, outside: &mut Capture) -> Duration {
        let (watch, memory) = (self.watch, self.watch.vm.memory);
        let hooked = watch.hooked.load(SeqCst);
        if !hooked && let Ok(mut tracker) = watch.tracker.try_lock() {
            tracker.on_clock(watch, memory, os::now_ns());
            // Up to JDK 12 the VM thread blocks, for threads in the VM, once no other is late.
            let blocks = watch.threads.is_old_protocol()
                && watch.waiting(memory).is_some()
                && !watch.threads.all(memory).any(|thread| watch.is_late(memory, thread));
            tracker.on_pause(watch, memory, (!blocks).then_some(IDLE_WITHOUT_HOOK.as_nanos() as u64));
        }
        let mut sleep = if !hooked {
            IDLE_WITHOUT_HOOK
        } else if watch.threads.is_old_protocol() {
            IDLE_WHILE_IT_SPINS
        } else if self.throttling.is_some() {
            IDLE_UNDER_QUOTA
        } else {
            IDLE
        };

        if let Some(layouts) = watch.layouts.get() {
            watch.stubs.downcalls.examine(&layouts.code, memory);
        }
        let waiting = watch.waiting(memory);
        if let Some(safepoint) = waiting {
            let begin_ns = watch.board.begin_ns.load(SeqCst);
            if safepoint != self.safepoint {
                self.collect();
                self.followed.clear();
                (self.safepoint, self.due_ns) = (safepoint, begin_ns + watch.threshold_ns.load(Relaxed) / 2);
            }
            let now_ns = os::now_ns();
            if now_ns >= self.due_ns && begin_ns != 0 {
                self.look_at_late_threads(begin_ns, outside);
                // Ever further apart: a signal costs the thread microseconds, and must not lengthen what it measures.
                self.due_ns = now_ns + now_ns.saturating_sub(begin_ns).max(watch.threshold_ns.load(Relaxed));
            }
        } else {
            self.followed.values_mut().for_each(|followed| followed.alarm = None);
            self.account_for_throttling();
        }
        if self.collect() {
            sleep = sleep.min(COLLECT_AFTER);
        }
        if watch.events.is_full() {
            warn::once(
                "the trace is not being written fast enough, or its disk hangs; records are being dropped and counted",
            );
        }
        waiting.map_or(sleep, |_| sleep.min(Duration::from_nanos(self.due_ns.saturating_sub(os::now_ns()))))
    }

    fn late_threads(&self) -> Vec<u64> {
        let (watch, memory) = (self.watch, self.watch.vm.memory);
        let running = |&thread: &u64| watch.is_running(memory, thread) && watch.is_late(memory, thread);
        if watch.board.late_in.load(SeqCst) == self.safepoint {
            watch
                .board
                .late
                .iter()
                .map(|thread| thread.load(Relaxed))
                .filter(|&thread| thread != 0)
                .filter(running)
                .collect()
        } else {
            watch.threads.all(memory).filter(running).take(MOST_LATE).collect()
        }
    }

    fn look_at_late_threads(&mut self, begin_ns: u64, outside: &mut Capture) {
        assert!(!self.panic_wanted, "as TTSP_PANIC asks");
        let (watch, memory) = (self.watch, self.watch.vm.memory);
        for thread in self.late_threads().into_iter().take(MOST_LOOKS) {
            let Some(tid) = watch.threads.tid(memory, thread) else { continue };
            let Some(look) = os::look_at(tid) else { continue };
            let mounted =
                watch.virtual_threads.get().and_then(|virtual_threads| virtual_threads.mounted_on(memory, thread));
            if watch.waiting(memory) != Some(self.safepoint) {
                return;
            }
            let followed = self.followed.entry(tid).or_default();
            followed.mounted = followed.mounted.take().or(mounted);
            let first_look = !std::mem::replace(&mut followed.looked, true);
            let Some(captures) = watch.captures.get() else {
                self.look_from_outside(begin_ns, thread, tid, Look { stopped_at: None, ..look }, outside);
                continue;
            };
            // The tracker has only just had a running thread capture itself.
            let captured = first_look && look.state == OsState::Running && captures.holds(tid);
            let send = |signal: &Signal| {
                if !watch.may_be_in_foreign_code(memory, thread) {
                    return signal.send(tid, || watch.is_running(memory, thread));
                }
                followed.alarm = signal.send_gently(tid);
                followed.alarm.is_some()
            };
            let request = || captures.request(self.safepoint, begin_ns, thread, tid, look.state).is_some_and(send);
            if !captured && (look.state == OsState::Sleeping || !request()) {
                self.look_from_outside(begin_ns, thread, tid, look, outside);
            }
        }
    }

    /// A blocked thread holds still, so its stack can be copied from here. Of any other, only the state is written.
    fn look_from_outside(&mut self, begin_ns: u64, thread: u64, tid: u64, look: Look, capture: &mut Capture) {
        (capture.safepoint, capture.begin_ns, capture.thread, capture.tid) = (self.safepoint, begin_ns, thread, tid);
        (capture.os_state, capture.usage) = (look.state, look.usage);
        let (watch, memory) = (self.watch, self.watch.vm.memory);
        let registers =
            look.stopped_at.map(|(sp, pc)| Registers { at: Position { pc, sp, fp: 0 }, ..Registers::default() });
        let copied = registers.is_some()
            && capture.fill(watch, memory, registers).is_some()
            && os::look_at(tid).is_some_and(|again| again.stopped_at == look.stopped_at);
        if (copied || capture.fill(watch, memory, None).is_some()) && watch.waiting(memory) == Some(self.safepoint) {
            self.write(capture);
        }
    }

    fn collect(&mut self) -> bool {
        let (watch, memory) = (self.watch, self.watch.vm.memory);
        let is_over = |safepoint| watch.waiting(memory) != Some(safepoint);
        watch.captures.get().is_some_and(|captures| captures.collect(is_over, |capture| self.write(capture)))
    }

    fn write(&mut self, capture: &Capture) {
        let watch = self.watch;
        let followed = self.followed.get(&capture.tid).filter(|_| capture.safepoint == self.safepoint);
        let mut sample = Sample {
            safepoint: capture.safepoint,
            at_ns: capture.at_ns,
            waited_ns: capture.at_ns.saturating_sub(capture.begin_ns),
            tid: capture.tid,
            virtual_thread: followed.and_then(|followed| followed.mounted.clone()),
            state: capture.state.name().into(),
            os_state: Some(capture.os_state),
            usage: capture.usage,
            ..Sample::default()
        };
        if let (Some(layouts), Some(snapshot)) = (watch.layouts.get(), capture.snapshot()) {
            let memory = Cached::new(watch.vm.memory);
            let walk = Walker { layouts, stubs: watch.stubs, memory: &memory, snapshot: &snapshot }.walk();
            self.natives
                .learn(walk.steps.iter().filter_map(|step| if let Step::Native(pc) = step { Some(*pc) } else { None }));
            name_frames(layouts, &memory, &walk, |pc| self.natives.frame(pc), &mut sample);
            // A compiler thread, or one that is starting or ending, has no Java frames.
            if snapshot.anchor.is_none() && !capture.state.is_in_java() {
                sample.stack_end = StackEnd::Root;
            }
        }
        watch.events.record(Record::Sample(Box::new(sample)));
        if os::now_ns().saturating_sub(capture.begin_ns) > WRITE_AT_ONCE_NS {
            watch.events.writer.ring();
        }
    }

    fn account_for_throttling(&mut self) {
        let Some(throttling) = &mut self.throttling else { return };
        let safepoint = self.watch.board.long_wait.load(SeqCst);
        if std::mem::replace(&mut self.accounted, safepoint) != safepoint
            && let Some(throttled_ns) =
                throttling.since(self.watch.board.long_wait_begin_ns.load(Relaxed)).filter(|&ns| ns > 0)
        {
            self.watch.events.record(Record::Throttle(Throttle { safepoint, throttled_ns }));
        }
        throttling.read_now_and_then();
    }
}
