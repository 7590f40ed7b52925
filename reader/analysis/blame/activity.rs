//! What a late thread was doing, read from its stacks.

use ttsp::trace::{Frame, FrameKind, Sample};

use super::Activity;

/// Calls that the compiler turns into one uninterruptible loop in place, with no stub to name it.
const INLINED_BULK_CALLS: &[&str] = &[
    "java.lang.Object.clone",
    "java.lang.System.arraycopy",
    "java.lang.String.compareTo",
    "java.lang.String.equals",
    "java.lang.String.indexOf",
    "java.lang.StringCoding.",
    "java.lang.StringLatin1.",
    "java.lang.StringUTF16.",
    "java.util.Arrays.copyOf",
    "java.util.Arrays.equals",
    "jdk.internal.util.ArraysSupport.vectorized",
    "sun.nio.cs.ISO_8859_1$Encoder.",
    "new ",
];

/// Parts of the names of stubs whose running time grows with their input. Any other stub is short.
const BULK_STUBS: &[&str] = &[
    "arraycopy",
    "fill",
    "copy_",
    "zero_",
    "setmemory",
    "CRC32",
    "Adler32",
    "MB",
    "AESCrypt",
    "ghash",
    "poly1305",
    "Mismatch",
    "ToLen",
    "mulAdd",
    "montgomery",
    "Block",
    "Shift",
    "sort",
    "partition",
    "large_",
    "compare_long",
    "indexof",
    "indexOf",
    "count_positives",
    "has_negatives",
];

pub struct Reading<'a> {
    pub activity: Activity,
    /// The sample that best stands for the wait.
    pub sample: &'a Sample,
    pub stack: Vec<Frame>,
}

/// `samples` are one thread's, oldest first, and it was late until `late_ns`. `None` if none of them has a stack.
pub fn read<'a>(samples: &[&'a Sample], late_ns: u64) -> Option<Reading<'a>> {
    let samples: Vec<_> = samples.iter().copied().filter(|sample| !sample.stack.is_empty()).collect();
    // Samples are taken ever further apart, and each stands for the time that is nearest to it.
    let between = samples.windows(2).map(|pair| pair[0].waited_ns.midpoint(pair[1].waited_ns));
    let edges: Vec<u64> = [0].into_iter().chain(between).chain([late_ns]).collect();
    let spans: Vec<u64> = edges.windows(2).map(|edges| edges[1].saturating_sub(edges[0])).collect();
    let support = |site| {
        let alike = samples.iter().zip(&spans).filter(|(sample, _)| java_frames(sample).eq(java_frames(site)));
        (java_frames(site).next().is_some(), alike.map(|(_, span_ns)| span_ns).sum::<u64>())
    };
    let sample = samples.iter().copied().max_by_key(|sample| support(sample))?;

    let mut activity = of_sample(sample);
    if activity == Activity::Intrinsic && called_repeatedly(sample, &samples) {
        activity = Activity::CountedLoop;
    }
    let mut stack = sample.stack.clone();
    if let Some(at) = stack.iter().position(|frame| frame.kind.is_java())
        && let Some(call) = call_under_way(sample, at, activity)
    {
        stack.insert(at, Frame { name: call.into(), kind: FrameKind::Stub, file: None, line: None });
    }
    Some(Reading { activity, sample, stack })
}

/// The Java call or allocation that the frames above `innermost_java` are carrying out.
fn call_under_way(sample: &Sample, innermost_java: usize, activity: Activity) -> Option<&str> {
    let (above, caller) = (&sample.stack[..innermost_java], &sample.stack[innermost_java]);
    let copies = above.last().is_some_and(|frame| frame.name.contains("arraycopy")) && !caller.name.contains("Unsafe.");
    match sample.call.as_deref() {
        Some(call) if is_bulk_call(call) && activity == Activity::Intrinsic => Some(call),
        // A stub's caller is known to the line, but the bytecode may be one that works out an argument.
        _ if copies => Some("java.lang.System.arraycopy"),
        call => call.filter(|_| !above.is_empty()),
    }
}

fn is_bulk_call(call: &str) -> bool {
    INLINED_BULK_CALLS.iter().any(|bulk| call.starts_with(bulk))
}

fn java_frames(sample: &Sample) -> impl Iterator<Item = (&str, Option<u32>)> {
    sample.stack.iter().filter(|frame| frame.kind.is_java()).map(|frame| (frame.name.as_str(), frame.line))
}

fn of_sample(sample: &Sample) -> Activity {
    let above_java = || sample.stack.iter().take_while(|frame| !frame.kind.is_java());
    let is_stub = |parts: &[&str]| {
        above_java().any(|frame| frame.kind == FrameKind::Stub && parts.iter().any(|part| frame.name.contains(part)))
    };
    let bulk_call = sample.call.as_deref().is_some_and(is_bulk_call);
    let caller = sample.stack.iter().find(|frame| frame.kind.is_java()).map(|frame| frame.kind);
    if is_stub(&["SafepointBlob", "polling_page"]) {
        // It has reached its poll, and is on its way to stopping.
        Activity::Java
    } else if !sample.state.starts_with("_thread_in_Java") {
        Activity::VmRuntime
    } else if is_stub(&["nep_invoker_blob"]) {
        Activity::CriticalNative
    } else if is_stub(BULK_STUBS) || above_java().any(is_bulk_function) {
        Activity::Intrinsic
    } else {
        match caller {
            None => Activity::Unknown,
            Some(_) if bulk_call && (above_java().count() > 0 || caller != Some(FrameKind::Interpreted)) => {
                Activity::Intrinsic
            }
            Some(FrameKind::Interpreted) => Activity::Java,
            Some(_) => Activity::CountedLoop,
        }
    }
}

/// Some intrinsics call a copy or fill routine of libjvm or libc without leaving `_thread_in_Java`.
fn is_bulk_function(frame: &Frame) -> bool {
    matches!(frame.kind, FrameKind::Vm | FrameKind::Native)
        && ["Copy_", "Copy::", "arraycopy", "clone", "memmove", "memcpy", "memset"]
            .iter()
            .any(|part| frame.name.contains(part))
}

/// A stub on top of the stack does not prove one long call: a loop without a poll may be making many short ones.
fn called_repeatedly(sample: &Sample, samples: &[&Sample]) -> bool {
    let alike = samples.iter().filter(|other| java_frames(other).eq(java_frames(sample)));
    let mut digests: Vec<_> = alike.filter_map(|other| other.caller_digest).collect();
    digests.dedup();
    // One change can be two long calls in a row.
    let in_loop_body = samples.iter().filter(|other| of_sample(other) == Activity::CountedLoop).count();
    digests.len() > 2 || in_loop_body >= 2
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In `method`, and in `stub` if there is one.
    fn sample(waited_ms: u64, state: &str, stub: Option<&str>, method: &str) -> Sample {
        let frame = |name: &str, kind| Frame { name: name.into(), kind, file: None, line: None };
        let stub = stub.map(|name| frame(name, FrameKind::Stub));
        let stack = stub.into_iter().chain([frame(method, FrameKind::Compiled)]).collect();
        Sample { waited_ns: waited_ms * 1_000_000, state: state.into(), stack, ..Sample::default() }
    }

    fn answer(samples: &[Sample], late_ms: u64) -> (Activity, String) {
        let reading = read(&samples.iter().collect::<Vec<_>>(), late_ms * 1_000_000).unwrap();
        (reading.activity, reading.stack.last().unwrap().name.clone())
    }

    #[test]
    fn the_last_sample_counts_for_as_long_as_the_thread_stayed_late() {
        let mut samples = [2, 4, 8, 15].map(|ms| sample(ms, "_thread_in_Java", None, "App.sum")).to_vec();
        samples.push(sample(31, "_thread_in_vm", Some("_new_array_Java"), "App.store"));
        assert_eq!(answer(&samples, 31), (Activity::CountedLoop, "App.sum".into()));
        assert_eq!(answer(&samples, 60), (Activity::VmRuntime, "App.store".into()));
    }

    #[test]
    fn a_thread_at_its_poll_is_not_at_work_in_the_vm() {
        assert_eq!(answer(&[sample(2, "_thread_in_vm", Some("SafepointBlob"), "App.run")], 2).0, Activity::Java);
    }
}
