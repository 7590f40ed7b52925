//! Which stage of a safepoint the JVM is in, and what the safepoint is for.

use super::HotSpot;
use super::image::Symbols;
use super::natives::Natives;
use super::threads::Arrivals;
use crate::os::memory::Memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// No safepoint, or one whose polls are not armed yet. A handshake leaves the JVM in this stage.
    Running,
    Waiting,
    Stopped,
    /// Waiting or stopped: the threads have to tell which.
    Armed,
}

pub enum Gauge {
    /// `SafepointSynchronize::_state` and `_safepoint_counter`.
    Variables { state: u64, counter: u64 },
    /// For a libjvm without symbols: two system threads that never end and are nearly always blocked. The VM thread
    /// ticks them off in its first pass, and clears the marks when the safepoint ends.
    Sentinels { arrivals: Arrivals, threads: [u64; 2] },
}

impl Gauge {
    pub fn from_symbols(symbols: &Symbols) -> Option<Self> {
        Some(Self::Variables { state: symbols.safepoint_state?, counter: symbols.safepoint_counter? })
    }

    #[inline]
    pub fn stage(&self, memory: &impl Memory) -> Stage {
        match self {
            Self::Variables { state, .. } => match memory.u32(*state) {
                Some(1) => Stage::Waiting,
                Some(2) => Stage::Stopped,
                _ => Stage::Running,
            },
            Self::Sentinels { arrivals, threads } => {
                let armed = threads.iter().any(|&thread| arrivals.has_arrived(memory, thread) == Some(true));
                if armed { Stage::Armed } else { Stage::Running }
            }
        }
    }

    /// The number of the safepoint under way, or else of the next. The counter rises twice in each.
    #[inline]
    pub fn id(&self, memory: &impl Memory) -> Option<u64> {
        match self {
            Self::Variables { counter, .. } => Some(u64::from(memory.u32(*counter)?) / 2 + 1),
            Self::Sentinels { .. } => None,
        }
    }
}

/// What a safepoint is for, in a form that the VM thread can read with two loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operation {
    #[default]
    Unknown,
    /// An index into `VM_Operation::_names`.
    Type(u32),
    /// Up to JDK 12: the vtable of the operation's class.
    Class(u64),
    /// Up to JDK 12: a safepoint only for cleaning up.
    None,
}

impl Operation {
    pub fn current(symbols: &Symbols, memory: &impl Memory) -> Self {
        let read = || match (symbols.operation_type, symbols.operation) {
            (Some(at), _) => memory.u32(at).map(Self::Type),
            (_, at) => {
                memory.pointer(at?).map_or(Some(Self::None), |operation| memory.word(operation).map(Self::Class))
            }
        };
        read().unwrap_or_default()
    }

    pub fn name(self, vm: &'static HotSpot) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::None => Some("no vm operation".into()),
            Self::Type(index) => {
                let name = vm.memory.pointer(vm.symbols.operation_names? + 8 * u64::from(index))?;
                String::from_utf8(vm.memory.c_string(name, 100)?).ok()
            }
            Self::Class(vtable) => {
                let mut natives = Natives::new(vm);
                natives.learn([vtable].into_iter());
                // The demangler writes `{vtable(VM_Name)}`.
                let class = natives.name(vtable)?.strip_prefix("{vtable(")?.strip_suffix(")}")?;
                Some(class.strip_prefix("VM_").unwrap_or(class).to_owned())
            }
        }
    }
}
