//! What one bytecode calls or allocates, so that a stub can be named as the Java that the user wrote.

use super::methods::{Method, Methods};
use super::structs::{Field, Structs};
use crate::os::memory::Memory;

const INVOKE: std::ops::RangeInclusive<u8> = 182..=185;
const NEWARRAY: u8 = 188;
const ANEWARRAY: u8 = 189;
const MULTIANEWARRAY: u8 = 197;
/// `newarray`'s operand counts these from 4.
const PRIMITIVES: [&str; 8] = ["boolean", "char", "float", "double", "byte", "short", "int", "long"];

/// Linking replaces a call's index into the constant pool with an index into the pool's cache.
enum Entries {
    /// Up to JDK 21.
    AfterCache {
        cache_size: u64,
    },
    InArray {
        array: Field,
        data: Field,
    },
}

pub struct Calls {
    cache: Field,
    entries: Entries,
    entry_size: u64,
    pool_index: Field,
    /// From JDK 10 a class's entry holds the index of its name. Before, it points at the class or at its name.
    class_by_index: bool,
}

impl Calls {
    pub fn new(structs: &Structs) -> Result<Self, String> {
        let (entries, entry) = match structs.field("ConstantPoolCache::_resolved_method_entries") {
            Ok(array) => (
                Entries::InArray { array, data: structs.field("Array<ResolvedMethodEntry>::_data[0]")? },
                "ResolvedMethodEntry",
            ),
            Err(_) => {
                (Entries::AfterCache { cache_size: structs.size("ConstantPoolCache")? }, "ConstantPoolCacheEntry")
            }
        };
        let pool_index = structs.either("ResolvedMethodEntry::_cpool_index", "ConstantPoolCacheEntry::_indices")?;
        Ok(Self {
            cache: structs.field("ConstantPool::_cache")?,
            entries,
            entry_size: structs.size(entry)?,
            pool_index: Field { width: 2, ..pool_index },
            class_by_index: structs.field("ConstantPool::_resolved_klasses").is_ok(),
        })
    }

    /// `java.lang.System.arraycopy` or `new byte[]`. `None` for any other kind of bytecode.
    pub fn at(&self, memory: &impl Memory, methods: &Methods, method: &Method, bci: u32) -> Option<String> {
        let at = method.bytecodes.start.checked_add(bci.into()).filter(|at| method.bytecodes.contains(at))?;
        let [opcode, operand @ ..] = memory.array::<3>(at)?;
        let class = |index: u64| self.class(memory, methods, method.pool, index);
        match opcode {
            NEWARRAY => Some(format!("new {}[]", PRIMITIVES.get(usize::from(operand[0]).checked_sub(4)?)?)),
            ANEWARRAY => Some(format!("new {}[]", class(u16::from_be_bytes(operand).into())?)),
            MULTIANEWARRAY => Some(format!("new {}", class(u16::from_be_bytes(operand).into())?)),
            _ if INVOKE.contains(&opcode) => {
                let entry = |index| methods.pool_entry(memory, method.pool, index);
                // The low half of a method's entry is its class, the high half its name and type.
                let callee = entry(self.pool_index(memory, method.pool, u16::from_le_bytes(operand))?)?;
                let name = methods.pool_text(memory, method.pool, entry(callee >> 16 & 0xffff)? & 0xffff)?;
                // An array's methods are those of `Object`.
                let class = class(callee & 0xffff)
                    .map(|class| if class.ends_with(']') { "java.lang.Object".into() } else { class })?;
                Some(format!("{class}.{name}"))
            }
            _ => None,
        }
    }

    fn pool_index(&self, memory: &impl Memory, pool: u64, cache_index: u16) -> Option<u64> {
        let cache = self.cache.pointer(memory, pool)?;
        let first = match self.entries {
            Entries::AfterCache { cache_size } => cache.checked_add(cache_size)?,
            Entries::InArray { array, data } => data.at(array.pointer(memory, cache)?),
        };
        self.pool_index.get(memory, first.checked_add(u64::from(cache_index) * self.entry_size)?)
    }

    fn class(&self, memory: &impl Memory, methods: &Methods, pool: u64, index: u64) -> Option<String> {
        let name = match methods.pool_entry(memory, pool, index)? {
            entry if self.class_by_index => methods.pool_text(memory, pool, entry >> 16 & 0xffff)?,
            unresolved if unresolved & 1 == 1 => methods.symbol(memory, unresolved - 1)?,
            class => methods.class_name(memory, class)?,
        };
        Some(as_in_source(&name))
    }
}

/// `[[I` is `int[][]`.
fn as_in_source(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let element = match ["Z", "C", "F", "D", "B", "S", "I", "J"].iter().position(|letter| *letter == element) {
        _ if dimensions == 0 => element,
        Some(primitive) => PRIMITIVES[primitive],
        None => element.strip_prefix('L').unwrap_or(element).trim_end_matches(';'),
    };
    format!("{element}{}", "[]".repeat(dimensions))
}
