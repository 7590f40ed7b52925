//! A compiled method's debug information: which inlined methods, at which bytecodes, an instruction belongs to.

use super::code::Blob;
use super::structs::{Field, Structs};
use crate::os::memory::Memory;

const DEEPEST_INLINING: usize = 256;

/// Reads HotSpot's variable-length integers: low bytes end a number, and each high byte adds six bits.
pub struct Numbers<'a, M> {
    pub memory: &'a M,
    pub at: u64,
    /// 1 where bytes are stored one higher, to keep 0 out of the stream.
    pub bias: u8,
}

impl<M: Memory> Numbers<'_, M> {
    pub fn byte(&mut self) -> Option<u8> {
        let byte = self.memory.u8(self.at)?;
        self.at = self.at.checked_add(1)?;
        Some(byte)
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for shift in [0, 6, 12, 18, 24] {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.bias)?) << shift);
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
    }
}

/// The one thing that no field reveals: JDK 20 (JDK-8292758) changed the encoding of numbers.
pub fn number_bias(structs: &Structs, memory: &impl Memory) -> Result<u8, String> {
    let major =
        memory.u32(structs.address("Abstract_VM_Version::_vm_major_version")?).ok_or("cannot read the version")?;
    // JDK 8 calls its JVM version 25, and has no security version.
    Ok(u8::from(major >= 20 && structs.field("Abstract_VM_Version::_vm_security_version").is_ok()))
}

/// How a pc relates to the instruction of interest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PcRole {
    /// The thread was interrupted at it.
    Sampled,
    /// The instruction ends there, as a call does at its return address.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    pub method: u64,
    pub bci: Option<u32>,
}

/// Where an nmethod keeps its tables.
enum Storage {
    /// Up to JDK 22, inside itself. From JDK 9, `scopes` is an address.
    Inside { scopes: Field, pcs_end: Field, metadata: Field },
    /// In blocks of their own, the scopes right after the pcs.
    Outside { block: Field, scopes: Field, metadata: Metadata },
}

enum Metadata {
    /// JDK 23 and 24.
    InData {
        data: Field,
        offset: Field,
    },
    AfterRelocations {
        block: Field,
        relocations_size: Field,
    },
}

pub struct Scopes {
    method: Field,
    compile_id: Field,
    original_pc: Field,
    pcs: Field,
    storage: Storage,
    pc_size: u64,
    pc_offset: Field,
    pc_scope: Field,
    bias: u8,
}

struct Tables {
    pcs: u64,
    pcs_end: u64,
    scopes: u64,
    metadata: u64,
}

impl Scopes {
    pub fn new(structs: &Structs, bias: u8) -> Result<Self, String> {
        let scopes = structs.either("CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset")?;
        let storage = match (structs.field("nmethod::_immutable_data"), structs.field("CodeBlob::_mutable_data")) {
            (Err(_), _) => Storage::Inside {
                scopes,
                pcs_end: structs.field("nmethod::_dependencies_offset")?,
                metadata: structs.field("nmethod::_metadata_offset")?,
            },
            (Ok(block), Ok(mutable)) => {
                let relocations_size = structs.field("CodeBlob::_relocation_size")?;
                Storage::Outside {
                    block,
                    scopes,
                    metadata: Metadata::AfterRelocations { block: mutable, relocations_size },
                }
            }
            (Ok(block), Err(_)) => {
                let (data, offset) =
                    (structs.field("CodeBlob::_data_offset")?, structs.field("nmethod::_metadata_offset")?);
                Storage::Outside { block, scopes, metadata: Metadata::InData { data, offset } }
            }
        };
        Ok(Self {
            method: structs.either("nmethod::_method", "CompiledMethod::_method")?,
            compile_id: structs.field("nmethod::_compile_id")?,
            original_pc: structs.field("nmethod::_orig_pc_offset")?,
            pcs: structs.field("nmethod::_scopes_pcs_offset")?,
            storage,
            pc_size: structs.size("PcDesc")?,
            pc_offset: structs.field("PcDesc::_pc_offset")?,
            pc_scope: structs.field("PcDesc::_scope_decode_offset")?,
            bias,
        })
    }

    pub fn method(&self, memory: &impl Memory, nmethod: &Blob) -> Option<u64> {
        self.method.pointer(memory, nmethod.address)
    }

    pub fn compile_id(&self, memory: &impl Memory, nmethod: &Blob) -> Option<u64> {
        self.compile_id.get(memory, nmethod.address)
    }

    /// Where a frame keeps its true return address once deoptimization has replaced it.
    pub fn original_pc_slot(&self, memory: &impl Memory, nmethod: &Blob, sp: u64) -> Option<u64> {
        self.original_pc.past(memory, nmethod.address, sp)
    }

    /// Innermost first; the last is the compiled method itself.
    pub fn at(&self, memory: &impl Memory, nmethod: &Blob, pc: u64, role: PcRole) -> Option<Vec<Scope>> {
        let tables = self.tables(memory, nmethod.address)?;
        let mut offset = self.describe(memory, &tables, i64::try_from(pc.checked_sub(nmethod.code)?).ok()?, role)?;
        let mut scopes = Vec::new();
        while offset != 0 && scopes.len() < DEEPEST_INLINING {
            let mut numbers = Numbers { memory, at: tables.scopes.checked_add(offset)?, bias: self.bias };
            let (caller, index, bci) = (numbers.unsigned()?, numbers.unsigned()?, numbers.unsigned()?);
            // Both are stored one higher: index 0 is no method, and bytecode -1 is the method's entry.
            let method = memory.pointer(tables.metadata.checked_add(8 * u64::from(index.checked_sub(1)?))?)?;
            scopes.push(Scope { method, bci: Some(bci.saturating_sub(1)) });
            // A caller's scope is written before its callee's.
            offset = Some(u64::from(caller)).filter(|&caller| caller < offset)?;
        }
        (offset == 0 && !scopes.is_empty()).then_some(scopes)
    }

    fn tables(&self, memory: &impl Memory, nmethod: u64) -> Option<Tables> {
        let past = |field: &Field, base| field.past(memory, nmethod, base);
        Some(match &self.storage {
            Storage::Inside { scopes, pcs_end, metadata } => Tables {
                pcs: past(&self.pcs, nmethod)?,
                pcs_end: past(pcs_end, nmethod)?,
                scopes: past(scopes, if scopes.width == 8 { 0 } else { nmethod })?,
                metadata: past(metadata, nmethod)?,
            },
            Storage::Outside { block, scopes, metadata } => {
                let block = block.pointer(memory, nmethod)?;
                let metadata = match metadata {
                    Metadata::InData { data, offset } => {
                        past(data, nmethod)?.checked_add(offset.get(memory, nmethod)?)?
                    }
                    Metadata::AfterRelocations { block, relocations_size } => {
                        past(relocations_size, block.pointer(memory, nmethod)?)?
                    }
                };
                let scopes = past(scopes, block)?;
                Tables { pcs: past(&self.pcs, block)?, pcs_end: scopes, scopes, metadata }
            }
        })
    }

    /// The offset of the innermost scope. The table is sorted, and each entry describes the code that ends at it.
    fn describe(&self, memory: &impl Memory, tables: &Tables, pc: i64, role: PcRole) -> Option<u64> {
        let entry = |index: u64| tables.pcs + index * self.pc_size;
        let count = tables.pcs_end.checked_sub(tables.pcs)?.checked_div(self.pc_size)?;
        let (mut first_after, mut end) = (0, count);
        while first_after < end {
            let middle = first_after.midpoint(end);
            if self.pc_offset.signed(memory, entry(middle))? <= pc { first_after = middle + 1 } else { end = middle }
        }
        let index = if role == PcRole::Sampled {
            Some(first_after).filter(|&i| i < count)?
        } else {
            first_after.checked_sub(1)?
        };
        if role == PcRole::End && self.pc_offset.signed(memory, entry(index))? != pc {
            return None;
        }
        self.pc_scope.get(memory, entry(index))
    }
}
