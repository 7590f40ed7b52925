//! The walk up a copied stack.
//!
//! Java frames follow from one another exactly. What is uncertain is the first of them, when the thread was in a stub,
//! in C, or in the middle of building a frame. The walker tries each place that `guess` offers for it, and believes
//! the first from which the rest of the stack follows to its end.
//!
//! ```text
//!   compiled or stub frame              interpreted frame
//!   sp + size - 8    return address     fp + 8    return address
//!   sp + size - 16   caller's fp        fp        caller's fp
//!   ...                                 fp - 8    caller's sp
//!   sp                                  fp - 24   Method*
//!                                       below     the bytecode's address, in a slot that varies with CPU and release
//! ```

use std::ops::Range;

use super::compiled::Arrival;
use super::guess::Guess;
use super::{Layouts, Position, Snapshot, digest};
use crate::hotspot::code::{Blob, BlobKind};
use crate::hotspot::scopes::Scope;
use crate::hotspot::stubs::Stubs;
use crate::os::ADDRESS_BITS;
use crate::os::memory::Memory;
use crate::trace::{FrameKind, StackEnd};

pub const MOST_FRAMES: usize = 1024;
const MOST_ATTEMPTS: usize = 128;
const BYTECODE_SLOTS: Range<i64> = -10..-6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Native(u64),
    Stub(String),
    Java(Scope, FrameKind),
    /// The older frames of a virtual thread, which are still in the heap from its last yield.
    Frozen,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Walk {
    /// Innermost first.
    pub steps: Vec<Step>,
    pub end: StackEnd,
    pub caller_digest: Option<u32>,
}

impl Walk {
    /// Every frame but the first has to sit at a described call, so a wrong start does not get far.
    fn is_convincing(&self) -> bool {
        match self.end {
            StackEnd::Root | StackEnd::Elsewhere => self.steps.iter().any(|step| matches!(step, Step::Java(..))),
            StackEnd::Limit => self.steps.len() >= 8,
            StackEnd::Lost => false,
        }
    }
}

pub struct Walker<'a, M> {
    pub layouts: &'a Layouts,
    pub stubs: &'a Stubs,
    pub memory: &'a M,
    pub snapshot: &'a Snapshot<'a>,
}

impl<M: Memory> Walker<'_, M> {
    pub fn walk(&self) -> Walk {
        let top = self.snapshot.registers.at;
        if let Some(anchor) = self.snapshot.anchor {
            let mut walk = self.at_anchor(anchor).map(|at| self.java(at, Arrival::AfterCall)).unwrap_or_default();
            walk.steps
                .splice(..0, self.frame_pointer_chain().0.into_iter().filter(|step| matches!(step, Step::Native(_))));
            return walk;
        }
        let blob = self.layouts.code.find(self.memory, top.pc);
        let has_frame = blob.as_ref().is_some_and(|blob| match blob.kind {
            BlobKind::Interpreter => true,
            _ => blob.frame_size > 0 && top.pc >= blob.frame_complete,
        });
        let direct = if has_frame {
            self.java(top, Arrival::Sampled)
        } else {
            Walk { steps: self.frameless(top.pc), ..Walk::default() }
        };
        if direct.is_convincing() {
            return direct;
        }
        let from_guess = |guess: Guess| {
            let arrival = match guess.above.last() {
                // The thread was building or leaving a Java frame.
                Some(Step::Java(..)) => Arrival::AfterCall,
                Some(Step::Stub(name)) if name.ends_with("fill") => Arrival::AfterFill,
                _ => Arrival::AfterLeafCall,
            };
            let mut walk = Some(self.java(guess.at, arrival)).filter(Walk::is_convincing)?;
            walk.caller_digest = self.caller_digest(&guess);
            walk.steps.splice(..0, guess.above);
            Some(walk)
        };
        self.guesses(blob.as_ref()).take(MOST_ATTEMPTS).find_map(from_guess).unwrap_or(direct)
    }

    pub(super) fn slot(&self, base: u64, words: i64) -> Option<u64> {
        self.snapshot.stack.word(base.checked_add_signed(8 * words)?)
    }

    pub(super) fn return_address(&self, base: u64, words: i64) -> Option<u64> {
        self.slot(base, words).map(|address| address & ADDRESS_BITS)
    }

    /// An anchor may leave its pc where the call pushed it.
    fn at_anchor(&self, anchor: Position) -> Option<Position> {
        Some(Position { pc: if anchor.pc == 0 { self.return_address(anchor.sp, -1)? } else { anchor.pc }, ..anchor })
    }

    /// The step for code that has no frame to walk through.
    pub(super) fn frameless(&self, pc: u64) -> Vec<Step> {
        let step = match self.layouts.code.find(self.memory, pc) {
            None => (!self.layouts.code.contains(pc)).then_some(Step::Native(pc)),
            Some(Blob { kind: BlobKind::Stub(name), .. }) => Some(self.stub(pc, &name)),
            Some(blob @ Blob { kind: BlobKind::Compiled, .. }) => {
                return self
                    .compiled(&blob, Position { pc, ..Position::default() }, Arrival::Sampled)
                    .unwrap_or_default();
            }
            Some(Blob { kind: BlobKind::Interpreter, .. }) => Some(self.stub(pc, "Interpreter")),
            Some(blob) => (self.layouts.scopes.method(self.memory, &blob))
                .map(|method| Step::Java(Scope { method, bci: None }, FrameKind::Compiled)),
        };
        step.into_iter().collect()
    }

    fn stub(&self, pc: u64, blob_name: &str) -> Step {
        Step::Stub(self.stubs.find(pc).map_or(blob_name, |stub| &stub.name).to_owned())
    }

    fn caller_digest(&self, guess: &Guess) -> Option<u32> {
        let Some(Step::Stub(stub)) = guess.above.last() else { return None };
        let caller = self.layouts.code.find(self.memory, guess.at.pc).filter(|blob| blob.kind == BlobKind::Compiled)?;
        let spilled = (0..caller.frame_size as i64 / 8).filter_map(|index| self.slot(guess.at.sp, index));
        let leaves_registers = stub.contains("arraycopy") || stub.contains("fill");
        let preserved = leaves_registers.then_some(self.snapshot.registers.preserved);
        Some((digest(spilled.chain([guess.at.fp]).chain(preserved)) >> 32) as u32)
    }

    fn java(&self, mut at: Position, mut arrival: Arrival) -> Walk {
        let mut steps = Vec::new();
        let end = loop {
            match self.step(at, arrival, &mut steps) {
                Err(end) => break end,
                Ok(_) if steps.len() >= MOST_FRAMES => break StackEnd::Limit,
                // A guessed sp can be too high, so an interpreted frame is measured by its fp.
                Ok(caller) if caller.sp <= at.sp && caller.fp <= at.fp => break StackEnd::Lost,
                Ok(caller) => at = caller,
            }
            // A stub that makes a leaf call was called as a leaf itself.
            if arrival != Arrival::AfterLeafCall || matches!(steps.last(), Some(Step::Java(..))) {
                arrival = Arrival::AfterCall;
            }
        };
        Walk { steps, end, caller_digest: None }
    }

    /// Why a slot of the stack could not be read.
    fn beyond(&self, at: u64) -> StackEnd {
        let copy = self.snapshot.stack;
        let past_copy = at.saturating_add(16).saturating_sub(copy.base.saturating_add(copy.bytes.len() as u64));
        if self.snapshot.cut && (1..1 << 16).contains(&past_copy) { StackEnd::Limit } else { StackEnd::Lost }
    }

    /// Adds the frame at `at`, and returns its caller or why there is none. Each call adds a step, or is followed by
    /// one that does.
    fn step(&self, at: Position, arrival: Arrival, steps: &mut Vec<Step>) -> Result<Position, StackEnd> {
        let at = if at.pc == self.layouts.call_stub_return { self.before_call_from_vm(at)? } else { at };
        let blob = self.layouts.code.find(self.memory, at.pc).ok_or(StackEnd::Lost)?;
        match &blob.kind {
            BlobKind::Interpreter => {
                let current = (arrival == Arrival::Sampled).then_some(self.snapshot.registers.bytecode);
                let caller = || {
                    Some(Position {
                        pc: self.return_address(at.fp, 1)?,
                        sp: self.slot(at.fp, -1)?,
                        fp: self.slot(at.fp, 0)?,
                    })
                };
                let (scope, caller) = self.interpreted(at.fp, current).zip(caller()).ok_or(self.beyond(at.fp))?;
                steps.push(Step::Java(scope, FrameKind::Interpreted));
                return Ok(caller);
            }
            BlobKind::Stub(name) if blob.frame_size == 0 || name.to_lowercase().contains("upcall") => {
                let Step::Stub(stub) = self.stub(at.pc, name) else { return Err(StackEnd::Lost) };
                let stub = stub.to_lowercase();
                let frozen = stub.contains("cont") && stub.contains("barrier");
                steps.extend(frozen.then_some(Step::Frozen));
                return Err(if frozen || stub.contains("upcall") { StackEnd::Elsewhere } else { StackEnd::Lost });
            }
            BlobKind::Stub(name) => steps.push(Step::Stub(name.clone())),
            BlobKind::NativeWrapper => steps.push(self.frameless(at.pc).pop().ok_or(StackEnd::Lost)?),
            BlobKind::Compiled => {
                steps.extend(self.compiled(&blob, at, arrival).ok_or(StackEnd::Lost)?);
            }
        }
        let sp = at.sp.checked_add(blob.frame_size).ok_or(StackEnd::Lost)?;
        let caller = || Some(Position { pc: self.return_address(sp, -1)?, sp, fp: self.slot(sp, -2)? });
        caller().ok_or(self.beyond(sp))
    }

    /// Where the thread had left Java code before the VM called back into it, as it does to initialise a class.
    fn before_call_from_vm(&self, at: Position) -> Result<Position, StackEnd> {
        let wrapper = self.slot(at.fp, self.layouts.cpu.call_wrapper_slot).ok_or(self.beyond(at.fp))?;
        let anchor = self.layouts.anchors.read(&self.snapshot.stack, self.layouts.wrapper_anchor.at(wrapper));
        match anchor.ok_or(self.beyond(wrapper.saturating_add(64)))? {
            _ if wrapper <= at.fp => Err(StackEnd::Lost),
            Position { sp: 0, .. } => Err(StackEnd::Root),
            anchor => self.at_anchor(anchor).ok_or(self.beyond(anchor.sp)),
        }
    }

    pub(super) fn interpreted(&self, fp: u64, current: Option<u64>) -> Option<Scope> {
        let method = self.slot(fp, -3)?;
        let bytecodes = self.layouts.methods.read(self.memory, method)?.bytecodes;
        let in_method = |address: &u64| bytecodes.contains(address);
        match BYTECODE_SLOTS.rev().filter_map(|slot| self.slot(fp, slot)).find(in_method) {
            Some(saved) => {
                Some(Scope { method, bci: Some((current.filter(in_method).unwrap_or(saved) - bytecodes.start) as u32) })
            }
            // A native method has no bytecodes, so its name has to show that it is a method.
            None if bytecodes.is_empty() => {
                let methods = &self.layouts.methods;
                methods.name(self.memory, &methods.read(self.memory, method)?).map(|_| Scope { method, bci: None })
            }
            None => None,
        }
    }
}
