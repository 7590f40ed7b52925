//! From registers and a copy of a stack to named frames. It is all safe code over [`Memory`](crate::os::memory::Memory).

pub mod aarch64;
mod compiled;
mod guess;
pub mod names;
#[cfg(test)]
mod tests;
pub mod walk;
pub mod x86_64;

use crate::hotspot::calls::Calls;
use crate::hotspot::code::CodeCache;
use crate::hotspot::methods::Methods;
use crate::hotspot::scopes::{Scope, Scopes, number_bias};
use crate::hotspot::structs::{Field, Structs};
use crate::hotspot::threads::Anchors;
use crate::os::memory::{Copied, Memory};

/// A frame, or the place to look for one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub at: Position,
    /// The link register, on a CPU that has one.
    pub link: Option<u64>,
    /// Where the interpreter keeps its current bytecode's address.
    pub bytecode: u64,
    /// A digest of the registers in which compiled code keeps variables across a call to a copy or fill stub.
    pub preserved: u64,
}

/// A thread at one instant.
pub struct Snapshot<'a> {
    pub registers: Registers,
    /// Where it left Java code, if it has.
    pub anchor: Option<Position>,
    /// From its stack pointer up.
    pub stack: Copied<'a>,
    /// The copy stops short of the stack's base.
    pub cut: bool,
}

/// What differs between CPUs. On both, a frame pointer points at the caller's, with the return address above it.
pub struct Cpu {
    /// In words from the frame pointer, where the frame through which the VM called Java keeps its `JavaCallWrapper`.
    pub call_wrapper_slot: i64,
    /// How many bytes of a C function's or a stub's frame may lie above its return address, or be pushed without it.
    pub c_frame_above: u64,
    /// The length of the marker that JDK 19 and later put after a call, if these bytes are one.
    pub filler_after_call: fn([u8; 8]) -> u64,
    /// Whether a stub whose code begins with these bytes sets up a frame pointer.
    pub builds_frame: fn([u8; 16]) -> bool,
}

/// Everything that a walk has to know of one JVM.
pub struct Layouts {
    pub cpu: &'static Cpu,
    pub code: CodeCache,
    pub scopes: Scopes,
    pub methods: Methods,
    pub calls: Option<Calls>,
    anchors: Anchors,
    wrapper_anchor: Field,
    /// Where Java code that the VM called returns to.
    call_stub_return: u64,
    /// Methods compiled up to this id describe only their calls and polls.
    pub described_after: u64,
}

impl Layouts {
    pub fn new(
        structs: &Structs,
        memory: &impl Memory,
        cpu: &'static Cpu,
        described_after: u64,
    ) -> Result<Self, String> {
        let bias = number_bias(structs, memory)?;
        let call_stub_return = memory.pointer(structs.address("StubRoutines::_call_stub_return_address")?);
        Ok(Self {
            cpu,
            code: CodeCache::new(structs, memory)?,
            scopes: Scopes::new(structs, bias)?,
            methods: Methods::new(structs, bias)?,
            calls: Calls::new(structs).ok(),
            anchors: Anchors::new(structs)?,
            wrapper_anchor: structs.field("JavaCallWrapper::_anchor")?,
            call_stub_return: call_stub_return.ok_or("cannot find the JVM's call stub")?,
            described_after,
        })
    }

    /// What the scope's bytecode calls or allocates.
    fn call_at(&self, memory: &impl Memory, scope: Scope) -> Option<String> {
        self.calls.as_ref()?.at(memory, &self.methods, &self.methods.read(memory, scope.method)?, scope.bci?)
    }
}

fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |digest, word| (digest ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
}
