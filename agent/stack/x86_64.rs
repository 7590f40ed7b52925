//! Frames on x86-64.

#![allow(dead_code, reason = "both CPUs are compiled, and tested, everywhere")]

use super::{Cpu, Position, Registers, digest};

pub const CPU: Cpu = Cpu { call_wrapper_slot: -6, c_frame_above: 0, filler_after_call, builds_frame };

/// An eight-byte `nop`.
fn filler_after_call(code: [u8; 8]) -> u64 {
    if code.starts_with(&[0x0f, 0x1f, 0x84, 0x00]) { 8 } else { 0 }
}

/// `push rbp`.
fn builds_frame(code: [u8; 16]) -> bool {
    code[0] == 0x55
}

pub fn registers(pc: u64, sp: u64, fp: u64, [rbx, r13, r14]: [u64; 3]) -> Registers {
    Registers { at: Position { pc, sp, fp }, link: None, bytecode: r13, preserved: digest([rbx, r13, r14]) }
}
