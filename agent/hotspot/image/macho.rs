//! Import slots in a Mach-O library.

use object::read::macho::{MachOFile64, Section};
use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex};

pub fn visit_import_slots(file: &MachOFile64, visit: &mut impl FnMut(&[u8], u64)) -> Option<()> {
    let endian = file.endian();
    let mut commands = file.macho_load_commands().ok()?;
    let table = std::iter::from_fn(|| commands.next().ok()?).find_map(|command| command.dysymtab().ok()?)?;
    let indirect = table.indirect_symbols(endian, file.data()).ok()?;
    for section in file.sections().filter(|section| matches!(section.name(), Ok("__la_symbol_ptr" | "__got"))) {
        let entries = section.macho_section().indirect_symbols(endian, indirect).ok()?;
        for (entry, slot) in entries.iter().zip((section.address()..).step_by(8)) {
            // The entry of a slot that holds a local address is a flag, which is no valid index.
            if let Ok(symbol) = file.symbol_by_index(SymbolIndex(entry.get(endian).0 as usize)) {
                visit(symbol.name_bytes().ok()?.get(1..)?, slot);
            }
        }
    }
    Some(())
}
