//! Import slots in an ELF library.

use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolIndex};

/// `GLOB_DAT` and `JUMP_SLOT`, on x86-64 and on aarch64.
const SLOT_TYPES: [u64; 4] = [6, 7, 1025, 1026];
/// `RELATIVE`, likewise.
const RELATIVE_TYPES: [u64; 2] = [8, 1027];

pub fn visit_import_slots(file: &object::File, visit: &mut impl FnMut(&[u8], u64)) -> Option<()> {
    let symbols = file.dynamic_symbol_table()?;
    for section in [".rela.plt", ".rela.dyn"].into_iter().filter_map(|name| file.section_by_name(name)) {
        // Each relocation is three words: the place, the symbol and type, and an addend.
        let (relocations, _) = section.data().ok()?.as_chunks::<8>().0.as_chunks::<3>();
        let kind = |[_, info, _]: &[[u8; 8]; 3]| u64::from_le_bytes(*info) & 0xffff_ffff;
        // Linkers put the relative ones first, and libjvm has megabytes of them.
        let rest = &relocations[relocations.partition_point(|relocation| RELATIVE_TYPES.contains(&kind(relocation)))..];
        for [place, info, _] in rest.iter().filter(|relocation| SLOT_TYPES.contains(&kind(relocation))) {
            let symbol = symbols.symbol_by_index(SymbolIndex((u64::from_le_bytes(*info) >> 32) as usize)).ok()?;
            visit(symbol.name_bytes().ok()?, u64::from_le_bytes(*place));
        }
    }
    Some(())
}
