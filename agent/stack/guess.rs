//! Where the first Java frame may be, when a thread is in a stub, in C, or in the middle of building a frame.

use super::Position;
use super::walk::{Step, Walker};
use crate::hotspot::code::{Blob, BlobKind};
use crate::hotspot::downcalls::DOWNCALL;
use crate::os::ADDRESS_BITS;
use crate::os::memory::Memory;

const MOST_NATIVE_FRAMES: usize = 48;
/// How far up the stack a return address is looked for: as a last resort, and under a foreign function.
const NEAR_WORDS: u64 = 64;
const MOST_SCANNED_WORDS: u64 = 4096;

/// A place where the first Java frame may be, and the frames above it if so.
pub(super) struct Guess {
    pub above: Vec<Step>,
    pub at: Position,
}

impl Guess {
    /// `at`, then each place up to `slack` bytes higher on the stack.
    fn up_from(at: Option<Position>, above: Vec<Step>, slack: u64) -> impl Iterator<Item = Self> {
        let places =
            (0..=slack).step_by(16).filter_map(move |extra| Some(Position { sp: at?.sp.checked_add(extra)?, ..at? }));
        places.map(move |at| Self { above: above.clone(), at })
    }
}

impl<M: Memory> Walker<'_, M> {
    fn has_frame_at(&self, return_address: u64) -> bool {
        let blob = self.layouts.code.find(self.memory, return_address);
        blob.is_some_and(|blob| blob.frame_size > 0 || blob.kind == BlobKind::Interpreter)
    }

    /// The C functions and stubs from the top on, as far as frame pointers link them, and the frame that called them.
    pub(super) fn frame_pointer_chain(&self) -> (Vec<Step>, Option<Position>) {
        let top = self.snapshot.registers.at;
        let (mut steps, mut fp) = (self.frameless(top.pc), top.fp);
        // On aarch64 the copy and fill stubs leave their main loop to a helper, which has no frame.
        if let Some(link) = self.snapshot.registers.link.map(|link| link & ADDRESS_BITS)
            && let (Some(helper), Some(caller)) = (self.stubs.find(top.pc), self.stubs.find(link))
            && helper.extent != caller.extent
            && !self.has_frame_at(link)
        {
            steps.extend(self.frameless(link));
        }
        // A function that leaves the register alone may still hold the frame pointer of a Java frame far above.
        while steps.len() < MOST_NATIVE_FRAMES && self.interpreted(fp, None).is_none() {
            let (Some(caller_fp), Some(pc)) = (self.slot(fp, 0), self.return_address(fp, 1)) else { break };
            if self.has_frame_at(pc) {
                return (steps, Some(Position { pc, sp: fp + 16, fp: caller_fp }));
            }
            // A call can be a function's last instruction.
            steps.extend(self.frameless(pc.saturating_sub(1)));
            if caller_fp <= fp {
                break;
            }
            fp = caller_fp;
        }
        (steps, None)
    }

    /// Likeliest first.
    pub(super) fn guesses(&self, blob: Option<&Blob>) -> impl Iterator<Item = Guess> {
        let top = self.snapshot.registers.at;
        let above = self.frameless(top.pc);
        let leaf = match self.snapshot.registers.link {
            Some(link) => Some(Position { pc: link & ADDRESS_BITS, ..top }),
            None => self.return_address(top.sp, 0).map(|pc| Position { pc, sp: top.sp + 8, ..top }),
        };
        // A return address in a register does not tell how much the callee has pushed.
        let in_leaf = matches!(above.last(), Some(Step::Native(_) | Step::Stub(_)));
        let leaf = leaf.filter(|at| self.has_frame_at(at.pc));
        let leaf = Guess::up_from(leaf, above.clone(), if in_leaf { self.layouts.cpu.c_frame_above } else { 0 });

        let (chain, caller) = self.frame_pointer_chain();
        let slack = if matches!(chain.last(), Some(Step::Native(_))) { self.layouts.cpu.c_frame_above } else { 0 };
        let linked = Guess::up_from(caller, chain, slack);

        let stub_code = self.stubs.find(top.pc).and_then(|stub| self.memory.array(stub.extent.start));
        let framed = stub_code.is_some_and(self.layouts.cpu.builds_frame);
        let (before, after) = if framed { (None, Some(leaf)) } else { (Some(leaf), None) };
        // A foreign function need not keep frame pointers, and the chain would then skip the frame that tells of it.
        let foreign = blob.is_none() && self.stubs.downcalls.exist();
        let downcall = self.scan(above.clone(), if foreign { MOST_SCANNED_WORDS } else { 0 }).filter(|guess| {
            let blob = self.layouts.code.find(self.memory, guess.at.pc);
            matches!(blob, Some(Blob { kind: BlobKind::Stub(name), .. }) if name.contains(DOWNCALL))
        });
        let [before, after] = [before, after].map(|guesses| guesses.into_iter().flatten());
        before.chain(downcall).chain(linked).chain(after).chain(self.scan(above, NEAR_WORDS))
    }

    /// Every word near the top of the stack that could be a return address into a Java frame.
    fn scan(&self, above: Vec<Step>, words: u64) -> impl Iterator<Item = Guess> {
        let top = self.snapshot.registers.at;
        let found = (0..words as i64).map_while(move |index| Some((index, self.return_address(top.sp, index)?)));
        found.filter(|&(_, pc)| self.has_frame_at(pc)).flat_map(move |(index, pc)| {
            let (sp, above) = (top.sp + 8 * (index as u64 + 1), above.clone());
            let slack = if matches!(above.last(), Some(Step::Native(_))) { self.layouts.cpu.c_frame_above } else { 0 };
            let frame_pointers = [self.slot(top.sp, index - 1).unwrap_or(top.fp), top.fp];
            let places = (0..=slack)
                .step_by(16)
                .flat_map(move |extra| frame_pointers.map(|fp| Position { pc, sp: sp + extra, fp }));
            places.map(move |at| Guess { above: above.clone(), at })
        })
    }
}
