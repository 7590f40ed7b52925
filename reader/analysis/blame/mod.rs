//! Decides, from the evidence of one wait, what it was for and who held it up.

mod activity;
mod thread;

use serde::Serialize;
use ttsp::trace::{Frame, Sample, Wait};

use super::site;
use crate::model::{Evidence, Safepoint};
use thread::LateThread;

/// How much longer than asked a short sleep takes on a machine with a CPU to spare.
const OVERSLEEP_NS: u64 = 150_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitedFor {
    Thread,
    GcWorkers,
    ThreadsLock,
    VmThread,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    CountedLoop,
    Intrinsic,
    VmRuntime,
    CriticalNative,
    /// Code that polls normally.
    Java,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SlowedBy {
    MinorFaults,
    MajorFaults,
    CpuStarved,
    CpuThrottled,
}

#[derive(Clone, Debug, Default)]
pub struct Blame {
    pub waited_for: WaitedFor,
    /// Last to arrive first. Empty unless `waited_for` is `Thread`.
    pub culprits: Vec<Culprit>,
    /// How much of the wait the evidence accounts for.
    pub seen_ns: Option<u64>,
    /// The cgroup's quota held the JVM back during the wait.
    pub throttled: bool,
}

#[derive(Clone, Debug)]
pub struct Culprit {
    /// For a virtual thread, its own name or id where known.
    pub thread: String,
    /// The platform thread under a virtual one.
    pub carrier: Option<String>,
    pub state: Option<String>,
    pub activity: Activity,
    pub slowed_by: Vec<SlowedBy>,
    /// Innermost first. Above the innermost Java frame stands the Java call or allocation that a stub
    /// or the VM was carrying out, with the kind `Stub`.
    pub stack: Vec<Frame>,
    /// The stack's oldest frames are missing.
    pub truncated: bool,
    /// How long it is known to have been late.
    pub late_ns: Option<u64>,
    /// The part of that time which its own code accounts for: all but the time spent waiting for a CPU.
    pub own_ns: Option<u64>,
}

impl Blame {
    /// The machine made this wait, not the code: it must never become a finding against a call site.
    pub fn is_noise(&self) -> bool {
        match self.waited_for {
            WaitedFor::VmThread => true,
            WaitedFor::Thread => self.culprits.first().is_some_and(Culprit::is_innocent),
            _ => false,
        }
    }
}

impl Activity {
    /// The thread could not stop, however much CPU it had.
    pub fn has_no_poll(self) -> bool {
        !matches!(self, Self::Java | Self::Unknown)
    }
}

impl SlowedBy {
    fn is_lack_of_cpu(&self) -> bool {
        matches!(self, Self::CpuStarved | Self::CpuThrottled)
    }
}

impl Culprit {
    pub fn lacked_cpu(&self) -> bool {
        self.slowed_by.iter().any(SlowedBy::is_lack_of_cpu)
    }

    /// The frame that its stalls are grouped by.
    pub fn site(&self) -> Option<&Frame> {
        self.stack.get(site::site_frame(&self.stack)?)
    }

    fn is_innocent(&self) -> bool {
        !self.activity.has_no_poll() && self.lacked_cpu()
    }
}

/// Explains one wait. A cause is named only if it accounts for at least half of it.
pub fn blame(safepoint: &Safepoint, evidence: Option<&Evidence>) -> Blame {
    let Some(evidence) = evidence else { return Blame::default() };
    let Some(wait) = &evidence.wait else { return blame_timed_out(&evidence.timed_out) };
    let waited_ns = evidence.seen.stopped_ns.or(safepoint.reaching_ns).unwrap_or(safepoint.total_ns);
    let throttled_ns = evidence.throttled_ns.unwrap_or(0);
    let threads = LateThread::all(&wait.late, &evidence.samples);

    let armed_ns = evidence.seen.armed_ns.or(threads.iter().map(|thread| thread.first_ns).min());
    let held_ns = |thread: &LateThread| {
        let until_ns = arrival_ns(thread, wait, evidence.seen.waiting_ns, waited_ns);
        // A thread in Java code has been late since the polls were armed. So has any other, if every look was complete.
        let from_start = armed_ns.filter(|_| wait.hooked || thread.is_in_java());
        until_ns.saturating_sub(from_start.map_or(thread.first_ns, |armed_ns| armed_ns.min(thread.first_ns)))
    };
    let threads_ns = threads.iter().map(held_ns).max().unwrap_or(0);
    // Only the hook can tell that nobody was late: a timer misses what happens between its looks.
    let accounted_ns = threads_ns + wait.gc_workers_ns + wait.threads_lock_ns;
    let vm_thread_ns = if wait.hooked { waited_ns.saturating_sub(accounted_ns) } else { 0 };

    let (waited_for, seen_ns) = [
        (WaitedFor::VmThread, vm_thread_ns),
        (WaitedFor::ThreadsLock, wait.threads_lock_ns),
        (WaitedFor::GcWorkers, wait.gc_workers_ns),
        (WaitedFor::Thread, threads_ns),
    ]
    .into_iter()
    .max_by_key(|&(_, ns)| ns)
    .unwrap_or_default();
    let waited_for = if seen_ns * 2 >= waited_ns { waited_for } else { WaitedFor::Unknown };

    let mut culprits: Vec<_> = threads
        .iter()
        .filter(|thread| waited_for == WaitedFor::Thread && held_ns(thread) * 2 >= threads_ns)
        .map(|thread| thread.culprit(held_ns(thread), throttled_ns))
        .collect();
    // Among threads that arrived in the same pause of the VM thread, the one whose code did the most leads.
    culprits.sort_by_key(|culprit| std::cmp::Reverse((culprit.late_ns, culprit.own_ns)));
    // A thread that merely queued for a CPU behind the one that would not stop is its victim.
    let decisive =
        |culprit: &Culprit| culprit.late_ns == Some(threads_ns) || culprit.own_ns.unwrap_or(0) * 2 >= threads_ns;
    if culprits.iter().any(|culprit| !culprit.is_innocent() && decisive(culprit)) {
        culprits.retain(|culprit| !culprit.is_innocent());
    }
    Blame { waited_for, culprits, seen_ns: Some(seen_ns.min(waited_ns)), throttled: throttled_ns * 2 >= waited_ns }
}

/// Explains a wait that had not ended when the trace did.
pub fn blame_unfinished(samples: &[Sample]) -> Blame {
    let threads = LateThread::all(&[], samples);
    let Some(seen_ns) = threads.iter().map(|thread| thread.last_ns).max() else { return Blame::default() };
    let still_late = threads.iter().filter(|thread| thread.last_ns * 2 >= seen_ns);
    let culprits = still_late.map(|thread| thread.culprit(thread.last_ns, 0)).collect();
    Blame { waited_for: WaitedFor::Thread, culprits, seen_ns: Some(seen_ns), throttled: false }
}

/// The offset until which `thread` kept the VM thread waiting.
///
/// A thread that is late at the last look also answers for the pause that follows it, unless the VM thread overslept:
/// the rest of the wait is then the thread's only as far as it went on using a CPU.
fn arrival_ns(thread: &LateThread, wait: &Wait, last_look_ns: Option<u64>, waited_ns: u64) -> u64 {
    let seen_ns = thread.last_ns.max(thread.first_ns + thread.cpu_ns.unwrap_or(0));
    let until_ns = match (last_look_ns, wait.last_sleep_ns) {
        (Some(look_ns), _) if thread.last_ns < look_ns => seen_ns,
        (Some(look_ns), Some(sleep_ns)) => seen_ns.max(look_ns + sleep_ns + OVERSLEEP_NS),
        _ => seen_ns + OVERSLEEP_NS,
    };
    until_ns.min(waited_ns)
}

fn blame_timed_out(threads: &[String]) -> Blame {
    let culprit = |name: &String| Culprit {
        thread: name.clone(),
        carrier: None,
        state: None,
        activity: Activity::Unknown,
        slowed_by: Vec::new(),
        stack: Vec::new(),
        truncated: false,
        late_ns: None,
        own_ns: None,
    };
    let waited_for = if threads.is_empty() { WaitedFor::Unknown } else { WaitedFor::Thread };
    Blame { waited_for, culprits: threads.iter().map(culprit).collect(), ..Blame::default() }
}
