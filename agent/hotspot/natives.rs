//! Names for addresses in C and C++ code.

use std::collections::BTreeMap;

use cpp_demangle::{DemangleOptions, Symbol};

use super::HotSpot;
use crate::os;
use crate::trace::{Frame, FrameKind};

const MOST_REMEMBERED: usize = 2048;

pub struct Natives {
    vm: &'static HotSpot,
    /// libjvm's symbols met so far: by start, the end and the name.
    known: BTreeMap<u64, (u64, Option<String>)>,
}

impl Natives {
    pub fn new(vm: &'static HotSpot) -> Self {
        Self { vm, known: BTreeMap::new() }
    }

    pub fn in_libjvm(&self, address: u64) -> bool {
        self.vm.image.as_ref().is_ok_and(|image| image.contains(address))
    }

    fn entry(&self, address: u64) -> Option<&Option<String>> {
        self.known.range(..=address).next_back().filter(|(_, (end, _))| address < *end).map(|(_, (_, name))| name)
    }

    /// Looks up all of `addresses` that are new in one pass over libjvm's symbols.
    pub fn learn(&mut self, addresses: impl Iterator<Item = u64>) {
        let (Ok(image), None) = (&self.vm.image, &self.vm.no_symbols) else { return };
        if self.known.len() > MOST_REMEMBERED {
            self.known.clear();
        }
        let new: Vec<u64> = addresses.filter(|&at| image.contains(at) && self.entry(at).is_none()).collect();
        if new.is_empty() {
            return;
        }
        for (&address, symbol) in new.iter().zip(image.symbols_at(&new)) {
            match symbol {
                Some((extent, name)) => self.known.insert(extent.start, (extent.end, Some(demangle(&name)))),
                None => self.known.insert(address, (address + 1, None)),
            };
        }
    }

    /// The symbol in libjvm that holds an address given to [`Self::learn`].
    pub fn name(&self, address: u64) -> Option<&str> {
        self.entry(address)?.as_deref()
    }

    /// A function with no symbol is named after its library. `None` if `pc` is in no library.
    pub fn frame(&self, pc: u64) -> Option<Frame> {
        if self.in_libjvm(pc) {
            return Some(Frame {
                name: self.name(pc).unwrap_or("libjvm").into(),
                kind: FrameKind::Vm,
                file: None,
                line: None,
            });
        }
        let loaded = os::loaded_at(pc)?;
        let library = loaded.path.file_name()?.to_string_lossy().into_owned();
        let name = loaded.symbol.map_or_else(|| library.clone(), |symbol| demangle(&symbol));
        Some(Frame { name, kind: FrameKind::Native, file: Some(library), line: None })
    }
}

fn demangle(name: &str) -> String {
    // Compilers add `.part.0`, `.cold` and the like to pieces of a function.
    let name = name.split('.').next().unwrap_or(name);
    let options = DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or_else(|| name.to_owned())
}
