//! A Java method's name, source file and lines, read from its metadata.
//!
//! Some collectors free metadata while the JVM waits, so nothing read here is trusted.

use std::ops::Range;

use super::scopes::Numbers;
use super::structs::{Field, Structs};
use crate::os::memory::Memory;

const HAS_LINE_TABLE: u64 = 1;
const LONGEST_NAME: u64 = 4096;

enum SourceFile {
    /// Up to JDK 14.
    InClass(Field),
    InPool(Field),
}

pub struct Methods {
    body: Field,
    body_size: u64,
    pool: Field,
    flags: Field,
    code_size: Field,
    name_index: Field,
    pool_size: u64,
    pool_length: Field,
    holder: Field,
    class_name: Field,
    source_file: SourceFile,
    symbol_length: Field,
    symbol_text: Field,
    bias: u8,
}

/// A method whose pointers hold together.
#[derive(Clone, Debug)]
pub struct Method {
    body: u64,
    pub pool: u64,
    pub bytecodes: Range<u64>,
}

impl Methods {
    pub fn new(structs: &Structs, bias: u8) -> Result<Self, String> {
        Ok(Self {
            body: structs.field("Method::_constMethod")?,
            body_size: structs.size("ConstMethod")?,
            pool: structs.field("ConstMethod::_constants")?,
            flags: structs.either("ConstMethod::_flags._flags", "ConstMethod::_flags")?,
            code_size: structs.field("ConstMethod::_code_size")?,
            name_index: structs.field("ConstMethod::_name_index")?,
            pool_size: structs.size("ConstantPool")?,
            pool_length: structs.field("ConstantPool::_length")?,
            holder: structs.field("ConstantPool::_pool_holder")?,
            class_name: structs.field("Klass::_name")?,
            source_file: (structs.field("ConstantPool::_source_file_name_index").map(SourceFile::InPool))
                .or_else(|_| structs.field("InstanceKlass::_source_file_name_index").map(SourceFile::InClass))?,
            symbol_length: Field { width: 2, ..structs.field("Symbol::_length")? },
            symbol_text: structs.field("Symbol::_body")?,
            bias,
        })
    }

    pub fn read(&self, memory: &impl Memory, method: u64) -> Option<Method> {
        let body = self.body.pointer(memory, method)?;
        let start = body.checked_add(self.body_size)?;
        let bytecodes = start..start.checked_add(self.code_size.get(memory, body)?)?;
        Some(Method { body, pool: self.pool.pointer(memory, body)?, bytecodes })
    }

    /// `java.util.Arrays.fill`.
    pub fn name(&self, memory: &impl Memory, method: &Method) -> Option<String> {
        let class = self.class_name(memory, self.holder.pointer(memory, method.pool)?)?;
        Some(format!("{class}.{}", self.pool_text(memory, method.pool, self.name_index.get(memory, method.body)?)?))
    }

    pub fn source_file(&self, memory: &impl Memory, method: &Method) -> Option<String> {
        let index = match self.source_file {
            SourceFile::InPool(index) => index.get(memory, method.pool)?,
            SourceFile::InClass(index) => index.get(memory, self.holder.pointer(memory, method.pool)?)?,
        };
        self.pool_text(memory, method.pool, index)
    }

    /// The table follows the bytecodes: steps in bytecode and line, one byte for a small pair, and 0 at the end.
    pub fn line(&self, memory: &impl Memory, method: &Method, bci: u32) -> Option<u32> {
        if self.flags.get(memory, method.body)? & HAS_LINE_TABLE == 0 {
            return None;
        }
        let mut numbers = Numbers { memory, at: method.bytecodes.end, bias: self.bias };
        let (mut start, mut line, mut best) = (0i32, 0i32, None);
        for _ in 0..=u16::MAX {
            let (start_step, line_step) = match numbers.byte()? {
                0 => return u32::try_from(best.map(|(_, line)| line)?).ok(),
                0xff => (numbers.signed()?, numbers.signed()?),
                small => (i32::from(small >> 3), i32::from(small & 7)),
            };
            (start, line) = (start.checked_add(start_step)?, line.checked_add(line_step)?);
            if i64::from(start) <= i64::from(bci) && best.is_none_or(|(best_start, _)| start > best_start) {
                best = Some((start, line));
            }
        }
        None
    }

    pub fn class_name(&self, memory: &impl Memory, class: u64) -> Option<String> {
        self.symbol(memory, self.class_name.pointer(memory, class)?)
    }

    pub fn pool_entry(&self, memory: &impl Memory, pool: u64, index: u64) -> Option<u64> {
        let index = Some(index).filter(|&index| index > 0 && Some(index) < self.pool_length.get(memory, pool))?;
        memory.word(pool.checked_add(self.pool_size + 8 * index)?)
    }

    pub fn pool_text(&self, memory: &impl Memory, pool: u64, index: u64) -> Option<String> {
        self.symbol(memory, self.pool_entry(memory, pool, index)?)
    }

    /// With dots between the parts of a package. `None` for anything that cannot be a name.
    pub fn symbol(&self, memory: &impl Memory, symbol: u64) -> Option<String> {
        let length = self.symbol_length.get(memory, symbol).filter(|length| (1..=LONGEST_NAME).contains(length))?;
        let bytes = memory.bytes(self.symbol_text.at(symbol), length as usize).filter(|bytes| !bytes.contains(&0))?;
        Some(simd_cesu8::mutf8::decode(&bytes).ok()?.replace('/', "."))
    }
}
