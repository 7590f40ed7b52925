//! The Java methods and bytecodes that one compiled frame stands for.

use super::Position;
use super::walk::{Step, Walker};
use crate::hotspot::code::Blob;
use crate::hotspot::scopes::{PcRole, Scope};
use crate::os::memory::Memory;
use crate::trace::FrameKind;

/// How far before a call the code that sets up its arguments may begin.
const ARGUMENT_BYTES: u64 = 128;

/// How the walk came to a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The thread was interrupted in it.
    Sampled,
    /// From a stub or a C function. The JVM never looks at such a call, so its description can be missing or wrong.
    AfterLeafCall,
    /// The same, from a stub that stands for a loop and not for a Java call.
    AfterFill,
    /// From a Java call or a call into the VM, which is always described.
    AfterCall,
}

impl<M: Memory> Walker<'_, M> {
    /// Innermost first, and never empty. `None` if no call returns to `at`.
    pub(super) fn compiled(&self, nmethod: &Blob, at: Position, arrival: Arrival) -> Option<Vec<Step>> {
        let scopes = &self.layouts.scopes;
        let ending_at = |pc| scopes.at(self.memory, nmethod, pc, PcRole::End);
        let found = if arrival == Arrival::AfterCall {
            let original_pc = || self.return_address(scopes.original_pc_slot(self.memory, nmethod, at.sp)?, 0);
            ending_at(at.pc).or_else(|| ending_at(original_pc()?))?
        } else {
            let found = match arrival {
                _ if scopes.compile_id(self.memory, nmethod)? <= self.layouts.described_after => ending_at(at.pc),
                Arrival::Sampled => scopes.at(self.memory, nmethod, at.pc, PcRole::Sampled),
                _ => {
                    // What comes after the call may be the next statement, but what comes before works out its arguments.
                    let end =
                        at.pc.saturating_add(self.memory.array(at.pc).map_or(0, self.layouts.cpu.filler_after_call));
                    // A fill has no bytecode of its own, and may have been given that of the code after it.
                    let borrowed = arrival == Arrival::AfterFill
                        && ending_at(end) == scopes.at(self.memory, nmethod, end, PcRole::Sampled);
                    let last = end.saturating_sub(borrowed.into());
                    let nearest = || (end.saturating_sub(ARGUMENT_BYTES)..=last).rev().filter_map(ending_at);
                    let call =
                        nearest().take_while(|_| arrival != Arrival::AfterFill).find(|found| self.is_call(found[0]));
                    // A run of instructions from one bytecode, as in an unrolled loop, is described only where it ends.
                    let covering = || scopes.at(self.memory, nmethod, at.pc, PcRole::Sampled);
                    call.or_else(|| nearest().next()).or_else(covering)
                }
            };
            found.or_else(|| Some(vec![Scope { method: scopes.method(self.memory, nmethod)?, bci: None }]))?
        };
        let outermost = found.len() - 1;
        let kind = |index| if index == outermost { FrameKind::Compiled } else { FrameKind::Inlined };
        Some(found.into_iter().enumerate().map(|(index, scope)| Step::Java(scope, kind(index))).collect())
    }

    fn is_call(&self, scope: Scope) -> bool {
        self.layouts.call_at(self.memory, scope).is_some()
    }
}
