//! VMStructs: the tables in which libjvm describes its own types to debuggers.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::CStr;

use crate::os::Pinned;
use crate::os::memory::{Direct, Memory};

/// A field of a C++ object.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: u64,
    pub width: u8,
}

impl Field {
    pub fn at(self, object: u64) -> u64 {
        object.wrapping_add(self.offset)
    }

    #[inline]
    pub fn get(self, memory: &impl Memory, object: u64) -> Option<u64> {
        let at = self.at(object);
        match self.width {
            1 => memory.u8(at).map(u64::from),
            2 => memory.u16(at).map(u64::from),
            4 => memory.u32(at).map(u64::from),
            _ => memory.word(at),
        }
    }

    #[inline]
    pub fn pointer(self, memory: &impl Memory, object: u64) -> Option<u64> {
        memory.pointer(self.at(object))
    }

    pub fn signed(self, memory: &impl Memory, object: u64) -> Option<i64> {
        let unused = 64 - 8 * u32::from(self.width.clamp(1, 8));
        Some((self.get(memory, object)? as i64) << unused >> unused)
    }

    /// The address that this field gives as an offset from `base`.
    pub fn past(self, memory: &impl Memory, object: u64, base: u64) -> Option<u64> {
        base.checked_add_signed(self.signed(memory, object)?)
    }
}

/// Keys are as C++ spells them: `JavaThread::_anchor`.
#[derive(Default)]
pub struct Structs {
    /// The type's name, and an offset or, for a static field, an address.
    pub fields: HashMap<(&'static str, &'static str), (&'static str, u64)>,
    pub sizes: HashMap<&'static str, u64>,
}

impl Structs {
    pub fn load(libjvm: &Pinned) -> Option<Self> {
        // SAFETY: only the exported tables are read, by their exported strides, up to their null ends.
        let memory = unsafe { Direct::new() };
        let export = |name: &str| memory.word(libjvm.export(&format!("gHotSpotVM{name}"))?);
        // SAFETY: the tables point at string literals in libjvm, which is pinned.
        let text = |at: u64| unsafe { CStr::from_ptr(memory.pointer(at)? as *const _) }.to_str().ok();
        let rows = |table: &str| {
            let (first, stride) = (export(&format!("{table}s"))?, export(&format!("{table}EntryArrayStride"))?);
            let name = export(&format!("{table}EntryTypeNameOffset"))?;
            Some((0..).map(move |index| first + index * stride).map_while(move |row| Some((text(row + name)?, row))))
        };

        let mut structs = Self { fields: HashMap::with_capacity(1024), sizes: HashMap::with_capacity(1024) };
        let columns = ["FieldName", "TypeString", "IsStatic", "Offset", "Address"];
        let [name, kind, is_static, offset, address] =
            columns.map(|column| export(&format!("StructEntry{column}Offset")));
        for (class, row) in rows("Struct")? {
            let place = if memory.u32(row + is_static?)? == 0 { offset? } else { address? };
            structs
                .fields
                .insert((class, text(row + name?)?), (text(row + kind?).unwrap_or(""), memory.word(row + place)?));
        }
        let size = export("TypeEntrySizeOffset")?;
        for (class, row) in rows("Type")? {
            structs.sizes.insert(class, memory.word(row + size)?);
        }
        Some(structs)
    }

    pub fn field(&self, name: &'static str) -> Result<Field, String> {
        let found = name.rsplit_once("::").and_then(|key| self.fields.get(&key));
        let &(kind, offset) = found.ok_or_else(|| format!("this JVM has no {name}"))?;
        let kind = kind.trim_start_matches("const ").trim_start_matches("volatile ");
        let width = match kind {
            "int16_t" | "uint16_t" => 2,
            "int32_t" | "uint32_t" => 4,
            _ => self.sizes.get(kind).copied().filter(|size| matches!(size, 1 | 2 | 4)).unwrap_or(8),
        };
        Ok(Field { offset, width: width as u8 })
    }

    /// A field that moved or was renamed between releases.
    pub fn either(&self, name: &'static str, other: &'static str) -> Result<Field, String> {
        self.field(name).or_else(|missing| self.field(other).map_err(|_| missing))
    }

    pub fn address(&self, name: &'static str) -> Result<u64, String> {
        self.field(name).map(|field| field.offset)
    }

    pub fn size(&self, class: &str) -> Result<u64, String> {
        self.sizes.get(class).copied().ok_or_else(|| format!("this JVM has no type {class}"))
    }
}
