//! The table of `-XX` flags.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::ffi::CStr;

use super::structs::Structs;
use crate::os::memory::{Direct, Memory};
use crate::trace::Flag;

/// The flags that advice depends on, and nothing else of the command line. The numbers are the bytes to read: a flag
/// that has changed its type is read by its narrower width.
const RECORDED: &[(&str, usize)] = &[
    ("UseCountedLoopSafepoints", 1),
    ("LoopStripMiningIter", 4),
    ("AlwaysPreTouch", 1),
    ("InitialHeapSize", 8),
    ("MaxHeapSize", 8),
    ("UseTransparentHugePages", 1),
    ("UsePerfData", 1),
    ("PerfDisableSharedMem", 1),
    ("ParallelGCThreads", 4),
    ("ConcGCThreads", 4),
    ("ActiveProcessorCount", 4),
    ("TieredStopAtLevel", 4),
    ("UseCompiler", 1),
    ("UseJVMCICompiler", 1),
    ("ZGenerational", 1),
];

const COLLECTORS: [(&str, &str); 7] = [
    ("UseSerialGC", "Serial"),
    ("UseParallelGC", "Parallel"),
    ("UseG1GC", "G1"),
    ("UseZGC", "ZGC"),
    ("UseShenandoahGC", "Shenandoah"),
    ("UseConcMarkSweepGC", "CMS"),
    ("UseEpsilonGC", "Epsilon"),
];

const ORIGIN_MASK: u32 = 0xf;
const ORIGIN_DEFAULT: u32 = 0;
const ORIGIN_ERGONOMIC: u32 = 5;
/// Stays set when ergonomics adjusts a value from the command line.
const WAS_ON_COMMAND_LINE: u32 = 1 << 17;

/// By name, the addresses of a flag's value and of its origin.
#[derive(Default)]
pub struct Flags(HashMap<&'static [u8], (u64, u64)>);

impl Flags {
    pub fn load(structs: &Structs) -> Option<Self> {
        let table = structs.either("JVMFlag::flags", "Flag::flags").ok()?.offset;
        let count = structs.either("JVMFlag::numFlags", "Flag::numFlags").ok()?.offset;
        let name = structs.either("JVMFlag::_name", "Flag::_name").ok()?;
        let value = structs.either("JVMFlag::_addr", "Flag::_addr").ok()?;
        let origin = structs.either("JVMFlag::_flags", "Flag::_flags").ok()?;
        let stride = structs.size("JVMFlag").or(structs.size("Flag")).ok()?;

        let memory = Self::memory();
        let first = memory.pointer(table)?;
        let rows = (0..memory.word(count)?).map(|index| first + index * stride).filter_map(|row| {
            // SAFETY: a flag's name is a string literal in libjvm, which is pinned.
            let name = unsafe { CStr::from_ptr(name.pointer(&memory, row)? as *const _) }.to_bytes();
            Some((name, (value.pointer(&memory, row)?, origin.at(row))))
        });
        Some(Self(rows.collect()))
    }

    fn memory() -> Direct {
        // SAFETY: this module reads only the flag table and the variables that it points at, all static in libjvm.
        unsafe { Direct::new() }
    }

    fn get(&self, name: &str, width: usize) -> Option<Flag> {
        let &(value, origin) = self.0.get(name.as_bytes())?;
        let mut bytes = [0; 8];
        Self::memory().read(value, &mut bytes[..width])?;
        let origin = Self::memory().u32(origin)?;
        let by_user =
            origin & WAS_ON_COMMAND_LINE != 0 || !matches!(origin & ORIGIN_MASK, ORIGIN_DEFAULT | ORIGIN_ERGONOMIC);
        Some(Flag { value: u64::from_le_bytes(bytes), by_user })
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name, 1).is_some_and(|flag| flag.value != 0)
    }

    pub fn collector(&self) -> Option<&'static str> {
        COLLECTORS.iter().find(|(flag, _)| self.is_on(flag)).map(|&(_, name)| name)
    }

    pub fn recorded(&self) -> BTreeMap<String, Flag> {
        let collector = COLLECTORS.iter().filter(|(flag, _)| self.is_on(flag)).map(|&(flag, _)| (flag, 1));
        let wanted = RECORDED.iter().copied().chain(collector);
        let found = wanted.filter_map(|(name, width)| Some((name.to_owned(), self.get(name, width)?)));
        // -1 is how `ActiveProcessorCount` says that it is not set.
        found.filter(|(_, flag)| flag.value != u64::from(u32::MAX)).collect()
    }

    /// Has the compilers describe every instruction, not only those at polls, unless the user has said otherwise.
    /// It changes no generated code. Returns whether the flag is now on.
    pub fn describe_all_instructions(&self) -> bool {
        const NAME: &str = "DebugNonSafepoints";
        if self.get(NAME, 1).is_some_and(|flag| !flag.by_user) {
            // SAFETY: the flag is a static `bool`, which a compiler reads once for each method.
            unsafe { (self.0[NAME.as_bytes()].0 as *mut u8).write_volatile(1) };
        }
        self.is_on(NAME)
    }
}
