//! Which virtual thread a carrier has mounted.
//!
//! JVMTI would say, but only after the safepoint, when the thread may have moved on, and only at a cost to every
//! switch. So the object is read from the heap during the wait, when no stop-the-world collector moves it.

use super::flags::Flags;
use super::structs::{Field, Structs};
use crate::os::memory::Memory;
use crate::trace::VirtualThread;

const LONGEST_NAME: u32 = 1024;

/// The offsets of Java fields, as JNI gives them.
pub struct FieldOffsets {
    pub thread_id: u64,
    pub thread_name: u64,
    pub string_bytes: u64,
    pub string_coder: u64,
}

pub struct VirtualThreads {
    carrier: Field,
    mounted: Field,
    offsets: FieldOffsets,
    /// The base and the shift of compressed references.
    compression: Option<(u64, u32)>,
    /// The offsets of the length and of the first element in a `byte[]`.
    array_length: u64,
    array_elements: u64,
}

impl VirtualThreads {
    pub fn exist_in(structs: &Structs) -> bool {
        structs.field("JavaThread::_vthread").is_ok()
    }

    /// Finds the layout with which the name of `thread` reads as `name`.
    pub fn probe(
        structs: &Structs,
        flags: &Flags,
        memory: &impl Memory,
        offsets: FieldOffsets,
        thread: u64,
        name: &str,
    ) -> Result<Self, String> {
        if flags.is_on("UseZGC") {
            return Err("ZGC moves objects while the agent would read them".into());
        }
        let base = structs.either("CompressedOops::_base", "CompressedOops::_narrow_oop._base")?.offset;
        let shift = structs.either("CompressedOops::_shift", "CompressedOops::_narrow_oop._shift")?.offset;
        let mut layout = Self {
            carrier: structs.field("JavaThread::_threadObj")?,
            mounted: structs.field("JavaThread::_vthread")?,
            offsets,
            compression: memory.word(base).zip(memory.u32(shift)).filter(|_| flags.is_on("UseCompressedOops")),
            array_length: 0,
            array_elements: 0,
        };
        // With compressed class pointers, with compact headers, and the two ways with neither.
        for offsets in [(12, 16), (8, 12), (16, 20), (16, 24)] {
            (layout.array_length, layout.array_elements) = offsets;
            if Self::object(memory, layout.carrier, thread).and_then(|object| layout.name(memory, object)).as_deref()
                == Some(name)
            {
                return Ok(layout);
            }
        }
        Err("cannot read a thread's name from this JVM's heap".into())
    }

    /// The answer holds only if the JVM is still waiting for `thread` afterwards.
    pub fn mounted_on(&self, memory: &impl Memory, thread: u64) -> Option<VirtualThread> {
        let object = Self::object(memory, self.mounted, thread)?;
        (object != Self::object(memory, self.carrier, thread)?).then(|| VirtualThread {
            id: memory.word(object.wrapping_add(self.offsets.thread_id)),
            name: self.name(memory, object),
        })
    }

    fn object(memory: &impl Memory, handle: Field, thread: u64) -> Option<u64> {
        memory.pointer(handle.pointer(memory, thread)?)
    }

    fn reference(&self, memory: &impl Memory, object: u64, offset: u64) -> Option<u64> {
        let at = object.checked_add(offset)?;
        let Some((base, shift)) = self.compression else { return memory.pointer(at) };
        base.checked_add(u64::from(memory.u32(at).filter(|&narrow| narrow != 0)?).checked_shl(shift)?)
    }

    fn name(&self, memory: &impl Memory, thread: u64) -> Option<String> {
        let string = self.reference(memory, thread, self.offsets.thread_name)?;
        let array = self.reference(memory, string, self.offsets.string_bytes)?;
        let length = memory.u32(array.checked_add(self.array_length)?).filter(|&length| length <= LONGEST_NAME)?;
        let bytes = memory.bytes(array.checked_add(self.array_elements)?, length as usize)?;
        match memory.u8(string.checked_add(self.offsets.string_coder)?)? {
            0 => Some(bytes.into_iter().map(char::from).collect()),
            _ => String::from_utf16(&bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect::<Vec<_>>())
                .ok(),
        }
    }
}
