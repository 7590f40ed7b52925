//! The trace format: one JSON object a line, tagged by `type`. `docs/trace-format.md` is its manual.
//!
//! `at_ns` and `begin_ns` are readings of the JVM's monotonic clock (`System.nanoTime`). Every other
//! `_ns` field is a length of time, or an offset from the `begin_ns` of its safepoint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Raised only by a change that an older reader would misread. New types and fields do not raise it.
pub const FORMAT_VERSION: u32 = 1;

/// One line of a trace. `type` is always its first key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    Header(Box<Header>),
    ThreadStart(ThreadEvent),
    ThreadEnd(ThreadEvent),
    ThreadName(ThreadName),
    GcStart {
        at_ns: u64,
    },
    GcFinish {
        at_ns: u64,
    },
    Safepoint(Safepoint),
    Sample(Box<Sample>),
    Throttle(Throttle),
    /// Records that never reached the file since the previous `lost` record.
    Lost {
        at_ns: u64,
        records: u64,
    },
    /// The recording ended in good order. A killed JVM leaves none.
    End {
        at_ns: u64,
    },
    #[serde(other)]
    Unknown,
}

/// The first line of every segment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub format: u32,
    pub agent_version: String,
    /// The same in every segment of one recording, and different in every other.
    pub recording: String,
    /// Counts from 0. A number missing from a set of files is a segment that rotation dropped.
    pub segment: u64,
    pub pid: u32,
    /// Main class, or the file name of the jar. Never the arguments.
    pub main: Option<String>,
    pub vm_name: Option<String>,
    /// `java.vm.specification.version` as a feature release: 8, 17, 25.
    pub jdk: Option<u32>,
    pub vm_version: Option<String>,
    pub os: String,
    pub arch: String,
    /// `Serial`, `Parallel`, `G1`, `ZGC`, `Shenandoah`, `CMS` or `Epsilon`.
    pub collector: Option<String>,
    /// The HotSpot flags that advice depends on, where this JVM has them.
    pub flags: BTreeMap<String, Flag>,
    /// `Runtime.availableProcessors`.
    pub cpus: Option<u32>,
    /// The cgroup's CPU quota, in CPUs.
    pub cpu_quota: Option<f64>,
    /// Read when the recording began, and repeated in every segment.
    pub clock: ClockPair,
    /// Loaded into a JVM that was already running.
    pub attached: bool,
    pub threshold_ns: u64,
    pub provoke_ns: Option<u64>,
    /// Features that are off in this JVM, each with the reason. The keys are those of [`feature`].
    pub off: BTreeMap<String, String>,
}

/// The keys of [`Header::off`].
pub mod feature {
    /// No `safepoint` or `sample` records at all: only JVMTI events.
    pub const SAFEPOINTS: &str = "safepoints";
    /// A timer stands in for the hook: short safepoints go unrecorded, and times are approximate.
    pub const HOOK: &str = "hook";
    /// No operation names, and no names for frames inside the JVM.
    pub const SYMBOLS: &str = "symbols";
    /// Late threads are named, without stacks.
    pub const STACKS: &str = "stacks";
    /// In compiled code, the innermost frame is the compiled method, without inlined callees or a line.
    pub const EXACT_LINES: &str = "exact_lines";
    /// A virtual thread is known by its carrier only.
    pub const VIRTUAL_NAMES: &str = "virtual_names";

    pub const ALL: [&str; 6] = [SAFEPOINTS, HOOK, SYMBOLS, STACKS, EXACT_LINES, VIRTUAL_NAMES];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flag {
    /// 0 or 1 for a boolean flag.
    pub value: u64,
    /// Set by the user, not by default or by the JVM's ergonomics.
    pub by_user: bool,
}

/// One instant on three clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockPair {
    pub monotonic_ns: u64,
    pub unix_ns: u64,
    /// The log's `uptime` decorator. Unknown when libjvm has no symbols.
    pub uptime_ns: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadEvent {
    pub at_ns: u64,
    /// The operating system's id of the thread.
    pub tid: u64,
    pub name: String,
}

/// Corrects the name of a thread in one safepoint: the thread had been renamed since it was last seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadName {
    pub safepoint: u64,
    pub tid: u64,
    pub name: String,
}

/// Written when the safepoint ends. Its samples and its `throttle` may come before or after it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Safepoint {
    /// Rises by one with each safepoint of the JVM, recorded or not.
    pub id: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// This and the next two are HotSpot's own clock readings, so they join a trace to a log and check
    /// nothing. From JDK 13 they mostly equal the log's figures to the nanosecond.
    pub begin_ns: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reaching_ns: Option<u64>,
    pub total_ns: u64,
    /// Time between JVMTI's GC start and finish callbacks, all pairs together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gc_ns: Option<u64>,
    /// The agent asked for this safepoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provoked: bool,
    pub seen: Seen,
    /// Present when the wait reached the agent's threshold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Box<Wait>>,
}

/// When the agent saw the JVM in each state, by its own clock readings, as offsets from `begin_ns`.
///
/// The true wait is at least `waiting_ns - armed_ns` and at most `stopped_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// First sight of armed polls with a thread still running. Absent if nobody had to be waited for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub armed_ns: Option<u64>,
    /// Last such sight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_ns: Option<u64>,
    /// First sight of every thread stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped_ns: Option<u64>,
    /// First sight of the threads released.
    pub released_ns: u64,
}

/// Where the VM thread spent a long wait.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    /// Seen from the VM thread itself, not by a timer, so a time with nobody late is known to be one.
    pub hooked: bool,
    /// Blocked on concurrent GC workers, before the polls were armed.
    pub gc_workers_ns: u64,
    /// Blocked on `Threads_lock`, before the polls were armed.
    pub threads_lock_ns: u64,
    /// How often the VM thread found a thread late and paused.
    pub ticks: u32,
    /// How long its last pause was meant to take. Absent if it blocked until the last thread woke it.
    pub last_sleep_ns: Option<u64>,
    /// Last to arrive first.
    pub late: Vec<Late>,
}

/// A thread that HotSpot's own bookkeeping showed as not yet safe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Late {
    pub tid: u64,
    pub thread: Option<String>,
    /// HotSpot's name for its state when last seen late, such as `_thread_in_Java`.
    pub state: String,
    /// When it was first and last seen late.
    pub first_ns: u64,
    pub last_ns: u64,
    /// CPU time that it used from `first_ns` until it arrived.
    pub cpu_ns: Option<u64>,
}

/// One look at a late thread, written at once: a wait that never ends leaves samples and no `safepoint`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub safepoint: u64,
    pub at_ns: u64,
    /// How long the JVM had been waiting.
    pub waited_ns: u64,
    pub tid: u64,
    pub thread: Option<String>,
    /// Present when the thread was carrying a virtual thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub virtual_thread: Option<VirtualThread>,
    pub state: String,
    /// What the scheduler had it doing just before the sample.
    pub os_state: Option<OsState>,
    /// The thread's counters since it started. Two samples give a rate.
    pub usage: Usage,
    /// Innermost first. Empty if the thread could not be sampled.
    pub stack: Vec<Frame>,
    pub stack_end: StackEnd,
    /// What the innermost Java frame's current bytecode does, if it is a call or an allocation:
    /// `java.lang.System.arraycopy`, `new byte[]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// For a stub called from compiled code, a hash of the caller's variables. If it differs between
    /// samples of one wait, the stub was called again and again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller_digest: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VirtualThread {
    pub id: Option<u64>,
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OsState {
    Running,
    /// Ready to run, without a CPU.
    Runnable,
    /// Blocked outside a system call, which means in a page fault.
    Faulting,
    /// Blocked in a system call.
    Sleeping,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub cpu_ns: Option<u64>,
    pub system_ns: Option<u64>,
    pub minor_faults: Option<u64>,
    pub major_faults: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// `java.util.Arrays.copyOf`, `jbyte_disjoint_arraycopy` or `MemAllocator::allocate`.
    pub name: String,
    pub kind: FrameKind,
    /// The source file of a Java frame; the library of a native one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    Interpreted,
    Compiled,
    /// Compiled into the frame that follows it.
    Inlined,
    /// Code that the JVM generated and that is no Java method.
    Stub,
    /// C++ inside libjvm.
    Vm,
    /// Any other library.
    Native,
    #[serde(other)]
    Unknown,
}

impl FrameKind {
    pub fn is_java(self) -> bool {
        matches!(self, Self::Interpreted | Self::Compiled | Self::Inlined)
    }
}

/// Why a stack has no more frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StackEnd {
    /// The stack is whole.
    Root,
    /// The stack is deeper than the agent copies or lists.
    Limit,
    /// The older frames are elsewhere: frozen in a continuation, or beyond an upcall.
    Elsewhere,
    /// The next frame could not be found.
    #[default]
    #[serde(other)]
    Lost,
}

/// How long the cgroup's CPU quota held the JVM's threads back, around one long wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Throttle {
    pub safepoint: u64,
    /// Summed over CPUs, from shortly before the wait until just after it.
    pub throttled_ns: u64,
}
