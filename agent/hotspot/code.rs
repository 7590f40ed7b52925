//! The code cache: which blob of generated code holds an address.

use std::ops::Range;

use super::structs::{Field, Structs};
use crate::os::memory::Memory;

const FREE_SEGMENT: u8 = 0xff;
const MOST_HEAPS: u64 = 8;
/// Each step through the segment map goes back at least one segment, and a well-kept map needs only a few.
const MOST_STEPS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlobKind {
    Interpreter,
    Compiled,
    /// The compiled wrapper of a native method.
    NativeWrapper,
    Stub(String),
}

#[derive(Clone, Debug)]
pub struct Blob {
    pub address: u64,
    pub kind: BlobKind,
    pub code: u64,
    /// In bytes, with the return address. 0 if the blob's code has no frame of a fixed size.
    pub frame_size: u64,
    /// From this pc on, the frame has been built.
    pub frame_complete: u64,
}

struct Heap {
    extent: Range<u64>,
    segment_map: u64,
    segment_shift: u32,
}

pub struct CodeCache {
    heaps: Vec<Heap>,
    block_header_size: u64,
    name: Field,
    size: Field,
    frame_size: Field,
    frame_complete: Field,
    oop_maps: Option<Field>,
    /// An address from JDK 9 to 22, otherwise an offset.
    code: Field,
}

impl CodeCache {
    /// The JVM has to have started: the heaps are reserved once, and never move.
    pub fn new(structs: &Structs, memory: &impl Memory) -> Result<Self, String> {
        let heaps: Option<Vec<u64>> = match structs.address("CodeCache::_heaps") {
            Err(_) => memory.pointer(structs.address("CodeCache::_heap")?).map(|heap| vec![heap]),
            Ok(heaps) => {
                let length = structs.either("GrowableArrayBase::_len", "GenericGrowableArray::_len")?;
                let data = structs.field("GrowableArray<int>::_data")?;
                memory.pointer(heaps).and_then(|array| {
                    let (first, length) = (data.pointer(memory, array)?, length.get(memory, array)?.min(MOST_HEAPS));
                    (0..length).map(|index| memory.pointer(first + 8 * index)).collect()
                })
            }
        };
        let (space, map) = (structs.field("CodeHeap::_memory")?, structs.field("CodeHeap::_segmap")?);
        let (low, high) =
            (structs.field("VirtualSpace::_low_boundary")?, structs.field("VirtualSpace::_high_boundary")?);
        let shift = structs.field("CodeHeap::_log2_segment_size")?;
        let describe = |heap: u64| {
            Some(Heap {
                extent: low.pointer(memory, space.at(heap))?..high.pointer(memory, space.at(heap))?,
                segment_map: low.pointer(memory, map.at(heap))?,
                segment_shift: shift.get(memory, heap).filter(|&shift| shift < 16)? as u32,
            })
        };
        Ok(Self {
            heaps: heaps
                .and_then(|heaps| heaps.into_iter().map(describe).collect())
                .ok_or("cannot read the code cache")?,
            block_header_size: structs.size("HeapBlock")?,
            name: structs.field("CodeBlob::_name")?,
            size: structs.field("CodeBlob::_size")?,
            frame_size: structs.field("CodeBlob::_frame_size")?,
            frame_complete: structs.field("CodeBlob::_frame_complete_offset")?,
            oop_maps: structs.field("CodeBlob::_oop_maps").ok(),
            code: structs.either("CodeBlob::_code_begin", "CodeBlob::_code_offset")?,
        })
    }

    pub fn contains(&self, pc: u64) -> bool {
        self.heaps.iter().any(|heap| heap.extent.contains(&pc))
    }

    pub fn find(&self, memory: &impl Memory, pc: u64) -> Option<Blob> {
        let address = self.block_at(memory, pc)?.checked_add(self.block_header_size)?;
        let code = if self.code.width == 8 {
            self.code.get(memory, address)?
        } else {
            self.code.past(memory, address, address)?
        };
        if !(address..self.size.past(memory, address, address)?).contains(&pc) {
            return None;
        }
        let kind = match &memory.c_string(self.name.pointer(memory, address)?, 100)?[..] {
            b"Interpreter" => BlobKind::Interpreter,
            b"nmethod" => BlobKind::Compiled,
            b"native nmethod" => BlobKind::NativeWrapper,
            name => BlobKind::Stub(std::str::from_utf8(name).ok()?.to_owned()),
        };
        let frame_size = 8 * self.frame_size.signed(memory, address)?.clamp(0, 1 << 20) as u64;
        Some(Blob { address, kind, code, frame_size, frame_complete: self.frame_complete.past(memory, address, code)? })
    }

    /// Whether the blob that holds `pc` is known to have them.
    pub fn has_oop_maps(&self, memory: &impl Memory, pc: u64) -> bool {
        self.find(memory, pc).and_then(|blob| self.oop_maps?.pointer(memory, blob.address)).is_some()
    }

    /// A segment's byte in the map says how many segments to go back towards the start of its block.
    fn block_at(&self, memory: &impl Memory, pc: u64) -> Option<u64> {
        let heap = self.heaps.iter().find(|heap| heap.extent.contains(&pc))?;
        let mut segment = (pc - heap.extent.start) >> heap.segment_shift;
        for _ in 0..MOST_STEPS {
            match memory.u8(heap.segment_map.checked_add(segment)?)? {
                FREE_SEGMENT => break,
                0 => return Some(heap.extent.start + (segment << heap.segment_shift)),
                back => segment = segment.checked_sub(back.into())?,
            }
        }
        None
    }
}
