//! Decides, from the evidence of one wait, what it was for and who held it up.

use serde::Serialize;
use ttsp::trace::Frame;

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

impl Culprit {
    fn is_innocent(&self) -> bool {
        let lacked_cpu = |cause| matches!(cause, &SlowedBy::CpuStarved | &SlowedBy::CpuThrottled);
        matches!(self.activity, Activity::Java | Activity::Unknown) && self.slowed_by.iter().any(lacked_cpu)
    }
}
