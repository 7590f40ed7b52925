//! Frames on aarch64, under Linux and macOS alike.

#![allow(dead_code, reason = "both CPUs are compiled, and tested, everywhere")]

use super::{Cpu, Position, Registers, digest};

/// GCC puts a C function's frame record below its locals, so the caller's stack pointer has to be searched for.
pub const CPU: Cpu = Cpu { call_wrapper_slot: -8, c_frame_above: 512, filler_after_call, builds_frame };

/// A `nop`, then two `movk xzr`.
fn filler_after_call(code: [u8; 8]) -> u64 {
    if u64::from_le_bytes(code) & 0xff80_001f_ffff_ffff == 0xf280_001f_d503_201f { 12 } else { 0 }
}

/// `stp x29, x30, [sp, #-16]!`, which pointer authentication may put an instruction or two before.
fn builds_frame(code: [u8; 16]) -> bool {
    code.as_chunks().0.iter().any(|&instruction| u32::from_le_bytes(instruction) == 0xa9bf_7bfd)
}

pub fn registers(pc: u64, sp: u64, fp: u64, lr: u64, x: &[u64; 29]) -> Registers {
    Registers {
        at: Position { pc, sp, fp },
        link: Some(lr),
        bytecode: x[22],
        preserved: digest(x[19..27].iter().copied()),
    }
}
