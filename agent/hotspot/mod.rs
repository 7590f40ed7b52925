//! HotSpot's data structures. Each part asks which fields exist, once, and a part that lacks one is left out.

pub(crate) mod calls;
pub(crate) mod code;
pub(crate) mod downcalls;
pub(crate) mod flags;
pub mod image;
pub(crate) mod methods;
pub(crate) mod natives;
pub(crate) mod safepoint;
pub(crate) mod scopes;
pub(crate) mod structs;
pub(crate) mod stubs;
pub(crate) mod threads;
pub(crate) mod virtual_threads;

use crate::os::memory::Guarded;
use crate::os::{self, Pinned};
use crate::switches::unless_disabled;
use crate::trace::feature;
use image::{Image, Symbols};
use structs::Structs;

/// The running JVM's library, and what it says of itself.
pub(crate) struct HotSpot {
    pub memory: &'static Guarded,
    pub structs: Structs,
    pub image: Result<Image, String>,
    pub symbols: Symbols,
    /// Why `symbols` is empty.
    pub no_symbols: Option<String>,
}

impl HotSpot {
    /// `function` is the address of any function in libjvm.
    pub fn find(function: u64) -> Result<Self, String> {
        unless_disabled(feature::SAFEPOINTS)?;
        let memory = Guarded::shared().ok_or("cannot open a pipe to read the JVM's memory through")?;
        let loaded = os::loaded_at(function).ok_or("cannot find the JVM's library")?;
        let library = Pinned::new(&loaded).ok_or("cannot open the JVM's library")?;
        let structs = Structs::load(&library).ok_or("this JVM is not HotSpot: it exports no VMStructs")?;
        let image = Image::open(&loaded, memory);
        let symbols = unless_disabled(feature::SYMBOLS).and_then(|()| {
            let symbols = image.as_ref().map_err(String::clone)?.symbols();
            symbols.safepoint_state.map(|_| symbols).ok_or_else(|| "libjvm is stripped of its symbols".to_owned())
        });
        Ok(Self {
            memory,
            structs,
            image,
            no_symbols: symbols.as_ref().err().cloned(),
            symbols: symbols.unwrap_or_default(),
        })
    }
}
