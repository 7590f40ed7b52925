//! Long calls that are known by the frames above the user's code.

use ttsp::trace::Frame;

use crate::analysis::blame::Culprit;
use crate::analysis::site::{Owner, owner};

pub struct Work {
    /// Parts of frame names.
    marks: &'static [&'static str],
    pub title: &'static str,
    pub code: &'static str,
    /// The memory that it writes is Java heap, so that touching the heap in advance spares it page faults.
    pub on_heap: bool,
}

/// A loop with a constant step is a counted loop, which polls once in a thousand rounds at best.
pub const IN_CHUNKS: &str =
    "work in chunks of 1 MB or so, stepping by each chunk's length: the JVM can stop between them.";

/// The first match wins.
const WORKS: &[Work] = &[
    Work {
        marks: &["Unsafe.freeMemory"],
        title: "Freeing a large direct buffer",
        code: "reuse the buffer, or allocate several small ones.",
        on_heap: false,
    },
    Work {
        marks: &["DirectByteBuffer.<init>", "allocateDirect"],
        title: "Zeroing a large direct buffer",
        code: "reuse the buffer, or allocate several small ones.",
        on_heap: false,
    },
    Work {
        marks: &["setMemory", "SetMemory", "setmemory"],
        title: "Filling a large block of memory",
        code: IN_CHUNKS,
        on_heap: false,
    },
    Work {
        marks: &["copyMemory", "CopyMemory", "unsafe_arraycopy"],
        title: "Copying a large block of memory",
        code: IN_CHUNKS,
        on_heap: false,
    },
    Work {
        marks: &["ArrayRegion", "ArrayElements"],
        title: "Copying a large array through JNI",
        code: IN_CHUNKS,
        on_heap: false,
    },
    Work {
        marks: &["Object.clone", "Arrays.copyOf"],
        title: "Copying a large array",
        code: "stream the data instead of holding it in one array, or copy in chunks.",
        on_heap: true,
    },
    Work {
        marks: &["[]", "Array.newInstance", "Array.newArray", "allocateUninitializedArray", "ArrayKlass::allocate"],
        title: "Allocating a large array",
        code: "stream the data, reuse the array, or use several small ones.",
        on_heap: true,
    },
    Work { marks: &["arraycopy"], title: "Copying a large array", code: IN_CHUNKS, on_heap: true },
    Work { marks: &["Arrays.fill", "_fill"], title: "Filling a large array", code: IN_CHUNKS, on_heap: true },
    Work {
        marks: &["CRC32", "Adler32", "implCompress"],
        title: "Hashing a large array",
        code: IN_CHUNKS,
        on_heap: true,
    },
    Work { marks: &["Mismatch", "Arrays.equals"], title: "Comparing large arrays", code: IN_CHUNKS, on_heap: true },
];

pub fn work_of(culprit: &Culprit) -> Option<&'static Work> {
    let is_platform = |frame: &&Frame| owner(frame) == Owner::Platform;
    let frames = || culprit.stack.iter().take_while(is_platform);
    WORKS.iter().find(|work| frames().any(|frame| work.marks.iter().any(|mark| frame.name.contains(mark))))
}
