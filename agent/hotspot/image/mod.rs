//! libjvm's file: its local symbols, which the loader does not know, and its import slots.

#![allow(unsafe_code)]

mod elf;
mod macho;

use std::ops::Range;

use memmap2::{Mmap, UncheckedAdvice};
use object::{BinaryFormat, Object, ObjectSegment, ObjectSymbol, SymbolKind};

use crate::os::Loaded;
use crate::os::memory::Memory;

/// The addresses of HotSpot's variables that VMStructs leaves out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbols {
    pub safepoint_state: Option<u64>,
    pub safepoint_counter: Option<u64>,
    /// From JDK 13.
    pub safepoint_begin_time: Option<u64>,
    /// From JDK 13.
    pub operation_type: Option<u64>,
    pub operation_names: Option<u64>,
    pub operation: Option<u64>,
    /// The clock reading from which uptime counts.
    pub start_time: Option<u64>,
    /// Returns the uptime. For macOS, whose compiler merges `start_time` with other variables and drops its name.
    pub uptime_function: Option<u64>,
    pub last_compile_id: Option<u64>,
    /// JDK 8 and 11 call the clock through a pointer of their own, not through an import.
    pub clock_pointer: Option<u64>,
}

impl Symbols {
    /// The clock reading from which the log's uptime counts. Only for the symbols of the running JVM.
    pub(crate) fn started_ns(&self, memory: &impl Memory) -> Option<u64> {
        if let Some(variable) = self.start_time {
            return memory.pointer(variable);
        }
        // SAFETY: its mangled name says that it takes no arguments, and it only reads the clock and subtracts.
        let uptime_ns =
            unsafe { std::mem::transmute::<usize, extern "C" fn() -> u64>(self.uptime_function? as usize)() };
        crate::os::now_ns().checked_sub(uptime_ns)
    }
}

/// A library's file, at the address `slide` bytes above the one that it was linked for.
pub struct Image {
    file: Mmap,
    slide: u64,
    extent: Range<u64>,
}

impl Image {
    /// Maps a library that need not be loaded. Addresses are those that it was linked for.
    pub fn from_file(path: &std::path::Path) -> Result<Self, String> {
        let fail = |error: &dyn std::fmt::Display| format!("cannot read {}: {error}", path.display());
        // SAFETY: the JVM runs from this same file, and would not survive a change to it either.
        let file =
            std::fs::File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).map_err(|error| fail(&error))?;
        let parsed = object::File::parse(&*file).map_err(|error| fail(&error))?;
        let start = parsed.segments().map(|segment| segment.address()).min().unwrap_or(0);
        let end = parsed.segments().map(|segment| segment.address() + segment.size()).max().unwrap_or(0);
        Ok(Self { file, slide: 0, extent: start..end })
    }

    pub(crate) fn open(loaded: &Loaded, memory: &impl Memory) -> Result<Self, String> {
        let image = Self::from_file(&loaded.path)?;
        // The headers hold the build id and the size of every segment.
        if memory.bytes(loaded.base, 1024).as_deref() != image.file.get(..1024) {
            return Err(format!("{} has been replaced since the JVM started", loaded.path.display()));
        }
        let slide = loaded.base - image.extent.start;
        Ok(Self { slide, extent: loaded.base..image.extent.end + slide, ..image })
    }

    pub fn contains(&self, address: u64) -> bool {
        self.extent.contains(&address)
    }

    /// Runs `search` on the parsed file, then gives back the pages that it touched.
    fn search<T: Default>(&self, search: impl FnOnce(&object::File) -> T) -> T {
        let found = object::File::parse(&*self.file).map(|file| search(&file)).unwrap_or_default();
        // SAFETY: the mapping is read-only and backed by the file, so a dropped page comes back the same.
        let _ = unsafe { self.file.unchecked_advise(UncheckedAdvice::DontNeed) };
        found
    }

    pub fn symbols(&self) -> Symbols {
        self.search(|file| {
            let mut symbols = Symbols::default();
            let every_kind = file.format() == BinaryFormat::MachO;
            for symbol in file
                .symbols()
                .filter(|symbol| symbol.kind() == SymbolKind::Data || (every_kind && symbol.is_definition()))
            {
                let wanted = match plain_name(file, &symbol) {
                    b"_ZN20SafepointSynchronize6_stateE" => &mut symbols.safepoint_state,
                    b"_ZN20SafepointSynchronize18_safepoint_counterE" => &mut symbols.safepoint_counter,
                    b"_ZN16SafepointTracing29_last_safepoint_begin_time_nsE" => &mut symbols.safepoint_begin_time,
                    b"_ZN16SafepointTracing13_current_typeE" => &mut symbols.operation_type,
                    b"_ZN12VM_Operation6_namesE" => &mut symbols.operation_names,
                    b"_ZN8VMThread17_cur_vm_operationE" => &mut symbols.operation,
                    b"_ZL18initial_time_count" => &mut symbols.start_time,
                    b"_ZN2os15elapsed_counterEv" => &mut symbols.uptime_function,
                    b"_ZN13CompileBroker15_compilation_idE" => &mut symbols.last_compile_id,
                    b"_ZN2os5Linux14_clock_gettimeE" => &mut symbols.clock_pointer,
                    _ => continue,
                };
                *wanted = Some(symbol.address() + self.slide);
            }
            symbols
        })
    }

    /// The slots through which the library calls each of `names`, as `(index into names, address)`.
    pub fn import_slots(&self, names: &[&str]) -> Vec<(usize, u64)> {
        self.search(|file| {
            let mut slots = Vec::new();
            let mut visit = |name: &[u8], address: u64| {
                slots.extend(
                    names.iter().position(|wanted| wanted.as_bytes() == name).map(|i| (i, address + self.slide)),
                );
            };
            match file {
                object::File::MachO64(file) => macho::visit_import_slots(file, &mut visit),
                _ => elf::visit_import_slots(file, &mut visit),
            };
            slots
        })
    }

    /// The extent and the mangled name of the symbol that holds each of `addresses`. It reads the whole symbol table.
    pub fn symbols_at(&self, addresses: &[u64]) -> Vec<Option<(Range<u64>, String)>> {
        self.search(|file| {
            // Mach-O symbols have no size: each ends where the next begins.
            let mut nearest: Vec<(Option<object::Symbol>, u64)> = addresses.iter().map(|_| (None, u64::MAX)).collect();
            for symbol in file.symbols().filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data)) {
                let start = symbol.address().wrapping_add(self.slide);
                for (&address, (below, next)) in addresses.iter().zip(&mut nearest) {
                    if start > address {
                        *next = start.min(*next);
                    } else if below.as_ref().is_none_or(|below| below.address() < symbol.address()) {
                        *below = file.symbol_by_index(symbol.index()).ok();
                    }
                }
            }
            let named = addresses.iter().zip(nearest).map(|(address, (symbol, next))| {
                let symbol = symbol?;
                let start = symbol.address().wrapping_add(self.slide);
                let extent = start..if symbol.size() == 0 { next } else { start + symbol.size() };
                extent
                    .contains(address)
                    .then(|| (extent, String::from_utf8_lossy(plain_name(file, &symbol)).into_owned()))
            });
            named.collect()
        })
    }
}

/// The name without the underscore that Mach-O puts before each.
fn plain_name<'data>(file: &object::File, symbol: &impl ObjectSymbol<'data>) -> &'data [u8] {
    let name = symbol.name_bytes().unwrap_or_default();
    if file.format() == BinaryFormat::MachO { name.get(1..).unwrap_or_default() } else { name }
}
