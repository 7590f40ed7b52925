//! Turns a walk's addresses into names and lines.

use std::collections::HashMap;

use super::Layouts;
use super::walk::{Step, Walk};
use crate::hotspot::scopes::Scope;
use crate::os::memory::Memory;
use crate::trace::{Frame, FrameKind, Sample, StackEnd, VirtualThread};

/// The oldest frame of a virtual thread. Below it are its carrier's.
const CONTINUATION_ENTRY: &str = "jdk.internal.vm.Continuation.enterSpecial";
/// In bytes of bytecode: the call and the cast that follows it.
const CLONE_REACH: u32 = 6;

/// Fills in the stack of `sample`. `native` names an address in C or C++.
pub fn name_frames(
    layouts: &Layouts,
    memory: &impl Memory,
    walk: &Walk,
    native: impl Fn(u64) -> Option<Frame>,
    sample: &mut Sample,
) {
    (sample.stack_end, sample.caller_digest) = (walk.end, walk.caller_digest);
    let mut known = HashMap::new();
    for step in &walk.steps {
        let frame = match step {
            Step::Native(pc) => match native(*pc) {
                // Functions without symbols all have their library's name.
                Some(frame) if sample.stack.last() != Some(&frame) => frame,
                _ => continue,
            },
            Step::Frozen => {
                sample.virtual_thread.get_or_insert_with(VirtualThread::default);
                break;
            }
            Step::Stub(name) => Frame { name: name.clone(), kind: FrameKind::Stub, file: None, line: None },
            Step::Java(scope, kind) => {
                let named =
                    known.entry((scope.method, scope.bci)).or_insert_with(|| java_frame(layouts, memory, *scope));
                let Some(frame) = named else {
                    sample.stack_end = StackEnd::Lost;
                    break;
                };
                Frame { kind: *kind, ..frame.clone() }
            }
        };
        if frame.name == CONTINUATION_ENTRY {
            sample.stack_end = StackEnd::Root;
            sample.virtual_thread.get_or_insert_with(VirtualThread::default);
            break;
        }
        sample.stack.push(frame);
    }
    let innermost = walk.steps.iter().find_map(|step| if let Step::Java(scope, _) = step { Some(scope) } else { None });
    let copying = walk.steps.iter().any(|step| matches!(step, Step::Stub(name) if name.contains("arraycopy")));
    sample.call = innermost.and_then(|&scope| {
        layouts.call_at(memory, scope).or_else(|| copying.then(|| clone_near(layouts, memory, scope))?)
    });
}

/// A compiled clone calls the same stub as `System.arraycopy`, and is described by a bytecode beside its own.
fn clone_near(layouts: &Layouts, memory: &impl Memory, scope: Scope) -> Option<String> {
    let bci = scope.bci?;
    let near = (bci.saturating_sub(CLONE_REACH)..=bci.saturating_add(CLONE_REACH))
        .map(|bci| Scope { bci: Some(bci), ..scope });
    near.filter_map(|scope| layouts.call_at(memory, scope)).find(|call| call == "java.lang.Object.clone")
}

fn java_frame(layouts: &Layouts, memory: &impl Memory, scope: Scope) -> Option<Frame> {
    let methods = &layouts.methods;
    let method = methods.read(memory, scope.method)?;
    Some(Frame {
        name: methods.name(memory, &method)?,
        kind: FrameKind::Compiled,
        file: methods.source_file(memory, &method),
        line: scope.bci.and_then(|bci| methods.line(memory, &method, bci)),
    })
}
