//! Says what a finding is, why the JVM had to wait, and what to change in this JVM. `docs/causes.md` has it at length.

mod flags;
mod work;

use serde::Serialize;

use self::flags::pre_touch;
pub use self::flags::{loop_polls, why_no_loop_polls};
use self::work::{IN_CHUNKS, work_of};
use super::Noise;
use super::blame::{Culprit, SlowedBy};
use super::jvm::Jvm;
use super::stall::Cause;
use crate::units::three_digits;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub title: String,
    pub why: String,
    pub advice: Advice,
}

#[derive(Debug, Default, Serialize)]
pub struct Advice {
    pub code: Option<&'static str>,
    /// To add to the JVM's command line. None of them is in effect already.
    pub flags: Vec<String>,
    /// What the flags achieve and cost, or why there are none.
    pub flags_note: Option<&'static str>,
    /// A change outside the application: the machine, the container or the JDK.
    pub system: Option<String>,
}

impl Advice {
    /// Each part that is present, with its label.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let flags = match (self.flags.join(" "), self.flags_note) {
            (flags, note) if flags.is_empty() => note.map(String::from),
            (flags, Some(note)) => Some(format!("{flags} ({note})")),
            (flags, None) => Some(flags),
        };
        let parts = [("Code", self.code.map(String::from)), ("Flags", flags), ("System", self.system.clone())];
        parts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

pub fn explain(cause: Cause, culprit: Option<&Culprit>, slowed_by: &[SlowedBy], jvm: &Jvm) -> Explanation {
    let work = culprit.and_then(work_of).filter(|_| matches!(cause, Cause::Intrinsic | Cause::VmRuntime));
    let code = |code| Advice { code: Some(code), ..Advice::default() };
    let (title, why, mut advice) = match (cause, work) {
        (_, Some(work)) => {
            (work.title, "The JVM cannot interrupt this call, however large its input.", code(work.code))
        }
        (Cause::CountedLoop, _) => (
            "A compiled loop without a safepoint poll",
            "The JIT compiler left the poll out of this counted loop, so the JVM waits for it to end.",
            Advice {
                code: Some("split the loop into short runs, each a call to a method that is not inlined."),
                ..loop_polls(jvm)
            },
        ),
        (Cause::Intrinsic, _) => (
            "One long call to a JVM intrinsic",
            "The JVM replaces this call with machine code that it cannot interrupt.",
            code(IN_CHUNKS),
        ),
        (Cause::VmRuntime, _) => (
            "Long work inside the JVM",
            "A thread cannot stop while it runs the JVM's own code.",
            code("give this call less to do at a time, or make it less often."),
        ),
        (Cause::CriticalNative, _) => (
            "A long critical native call",
            "A critical downcall counts as running Java, so the JVM waits for it to return.",
            code("drop Linker.Option.critical for calls that can be long."),
        ),
        (Cause::PageFaults, _) => {
            ("A thread held up by page faults", "A thread cannot stop during a page fault.", Advice::default())
        }
        (Cause::GcWorkers, _) => (
            "Concurrent GC workers slow to yield",
            "A safepoint first waits for the collector's own threads. Java threads run on meanwhile, and none is \
             to blame.",
            Advice {
                system: Some(match jvm.jdk {
                    Some(..25) => "try a newer JDK, and give the collector's threads enough CPU.".into(),
                    _ => "give the collector's threads enough CPU.".into(),
                }),
                ..code("split very large arrays of references: a worker may not yield in the middle of one.")
            },
        ),
        (Cause::ThreadsLock, _) => (
            "A burst of threads starting or ending",
            "The safepoint queued behind them for Threads_lock. Other Java threads run on meanwhile.",
            Advice { system: threads_lock_release(jvm), ..code("reuse threads from a pool.") },
        ),
        _ => (
            "A late thread",
            "The thread is known, but too little was seen of it to say why it was late.",
            Advice::default(),
        ),
    };
    let (mut title, mut why) = (title.to_string(), why.to_string());
    if cause == Cause::CountedLoop
        && let Some(reason) = why_no_loop_polls(jvm)
    {
        why += &format!(" {reason}");
    }
    let mut delays = Vec::new();
    for slowdown in slowed_by {
        match slowdown {
            SlowedBy::MajorFaults => {
                delays.push("reading pages of a mapped file or swap from disk");
                advice.code.get_or_insert("read the file instead of mapping it, or load the mapping first.");
                advice.system = Some("keep mapped files in the page cache, and turn swap off.".into());
            }
            SlowedBy::MinorFaults if slowed_by.contains(&SlowedBy::MajorFaults) => {}
            SlowedBy::MinorFaults => {
                delays.push("page faults on memory touched for the first time");
                let before = advice.flags.len();
                if cause != Cause::CriticalNative && work.is_none_or(|work| work.on_heap) {
                    advice.flags.extend(pre_touch(jvm));
                }
                if before == 0 && !advice.flags.is_empty() {
                    title += if work.is_some() { " in untouched heap" } else { "" };
                    advice.flags_note = Some("shortens it; the JVM starts slower and takes its whole heap at once");
                }
            }
            SlowedBy::CpuStarved => delays.push("waiting for a CPU"),
            SlowedBy::CpuThrottled => {
                delays.push("the container's CPU quota");
                advice.system.get_or_insert_with(|| raise_quota(jvm));
            }
        }
    }
    if !delays.is_empty() {
        why += &format!(" It was slowed by {}.", delays.join(", and by "));
    }
    if work.is_some() && advice.flags.is_empty() {
        advice.flags_note = Some("none helps.");
    }
    Explanation { title, why, advice }
}

/// JDK-8340547.
fn threads_lock_release(jvm: &Jvm) -> Option<String> {
    let eased = match jvm.jdk? {
        21 => jvm.release() >= [21, 0, 10],
        jdk => jdk >= 25,
    };
    (!eased).then(|| "JDK 21.0.10 and 25 ease this.".into())
}

fn raise_quota(jvm: &Jvm) -> String {
    let quota = jvm.cpu_quota.map(|quota| format!(" (now {})", three_digits(quota))).unwrap_or_default();
    format!("raise the container's CPU limit{quota}, or size thread pools and GC threads to it.")
}

/// What to do when the machine is the cause.
pub fn for_noise(noise: &Noise, jvm: &Jvm) -> Advice {
    let cpus = jvm.cpus.map(|cpus| format!(" than its {cpus}")).unwrap_or_default();
    let system = match noise.is_mostly_throttling() {
        true => raise_quota(jvm),
        false => format!("run fewer busy threads and processes, or give the JVM more CPUs{cpus}."),
    };
    let mut advice = Advice { system: Some(system), ..Advice::default() };
    if noise.vm_thread_ns > noise.waits.all().sum_ns / 2
        && jvm.is_on("PerfDisableSharedMem") == Some(false)
        && jvm.is_on("UsePerfData") != Some(false)
    {
        advice.flags.push("-XX:+PerfDisableSharedMem".into());
        advice.flags_note =
            Some("if CPUs were free: the VM thread can stick on the hsperfdata file; jps and jstat need that file");
    }
    advice
}
