//! Copies the debug sections and their relocations into a Mach-O object.
//!
//! A field of a debug section has to hold its target's address in the object, and its relocation
//! names only the target's section. A distance in `__eh_frame` is the difference of two symbols.

use std::collections::HashMap;

use cranelift_module::FuncOrDataId;
use cranelift_object::ObjectProduct;
use dwarfsmith::{RelocationTarget, Section};
use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, Object as _, ObjectSymbol as _, RelocationFlags, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, macho,
};

use crate::Error;
use crate::object::{missing_definition, object_symbol, unsupported};

/// Adds the sections. `id_of` gives Cranelift's name for each symbol that they refer to.
pub(crate) fn add_sections(
    product: &mut ObjectProduct,
    sections: &[Section],
    id_of: impl Fn(dwarfsmith::Symbol) -> Option<FuncOrDataId>,
) -> Result<(), Error> {
    // Zero-filled data lies after all other sections, so its address is known only once they exist.
    let mut section_ids = Vec::new();
    for section in sections {
        section_ids.push(add_section(&mut product.object, section));
    }
    let addresses = symbol_addresses(&product.object)?;

    for (section, section_id) in sections.iter().zip(section_ids) {
        let start = section
            .is_loaded
            .then(|| add_label(&mut product.object, section_id));
        for relocation in &section.relocations {
            let symbol = match relocation.target {
                RelocationTarget::Symbol(symbol) => {
                    id_of(symbol).and_then(|id| object_symbol(product, id))
                }
                // That would be a table of landing pads that we made, and Cranelift's are its user's.
                RelocationTarget::Section(_) => None,
            };
            let symbol = symbol.ok_or_else(missing_definition)?;
            let object = &mut product.object;
            let mut entry = Relocation {
                offset: relocation.offset,
                symbol,
                addend: relocation.addend,
                flags: flags(relocation, object.architecture()),
            };
            let mut subtractor = None;
            if !section.is_loaded {
                entry.symbol = section_symbol(object, symbol).ok_or_else(missing_definition)?;
                entry.addend += addresses[&object.symbol(symbol).name] as i64;
            } else if !relocation.is_got_entry {
                subtractor = start;
                entry.addend -= relocation.offset as i64;
            }
            let added = object.add_relocation_with_subtractor(section_id, entry, subtractor);
            added.map_err(unsupported)?;
        }
    }
    Ok(())
}

/// Adds a debug section, or `__eh_frame`, which is the only one that is loaded.
fn add_section(object: &mut Object, section: &Section) -> SectionId {
    let segment = section.segment.clone().unwrap_or_default();
    let id = object.add_section(
        segment.into(),
        section.name.clone().into(),
        SectionKind::Debug,
    );
    if section.is_loaded {
        object.section_mut(id).flags = SectionFlags::MachO {
            flags: macho::S_COALESCED
                | macho::S_ATTR_NO_TOC
                | macho::S_ATTR_STRIP_STATIC_SYMS
                | macho::S_ATTR_LIVE_SUPPORT,
        };
    }
    object.append_section_data(id, &section.bytes, section.align);
    id
}

/// The address of each symbol, by its name. An object works those out only as it is written.
fn symbol_addresses(object: &Object) -> Result<HashMap<Vec<u8>, u64>, Error> {
    let bytes = object.write().map_err(unsupported)?;
    let file = object::File::parse(&*bytes).map_err(unsupported)?;
    let mut addresses = HashMap::new();
    for symbol in file.symbols() {
        let name = symbol.name_bytes().map_err(unsupported)?;
        addresses.insert(name.to_vec(), symbol.address());
    }
    Ok(addresses)
}

/// The symbol by which a relocation names the section that defines `symbol`.
fn section_symbol(object: &mut Object, symbol: SymbolId) -> Option<SymbolId> {
    let section = object.symbol(symbol).section.id()?;
    let id = object.section_symbol(section);
    // On AArch64 it is written as a label, after the other local symbols. At the start of the code,
    // lld would give it the size of a local function there. No relocation uses its address.
    if object.symbol(symbol).kind == SymbolKind::Text {
        object.symbol_mut(id).value = object.section(section).data().len() as u64;
    }
    Some(id)
}

/// Adds a symbol at the start of a section. The linker drops one whose name begins with `l`.
fn add_label(object: &mut Object, section: SectionId) -> SymbolId {
    object.add_symbol(Symbol {
        name: b"l.eh_frame".into(),
        value: 0,
        size: 0,
        // A symbol of this kind gets no underscore.
        kind: SymbolKind::Unknown,
        scope: SymbolScope::Compilation,
        weak: false,
        section: SymbolSection::Section(section),
        flags: SymbolFlags::None,
    })
}

fn flags(relocation: &dwarfsmith::Relocation, architecture: Architecture) -> RelocationFlags {
    let r_type = match architecture {
        // This has the same number on both architectures.
        _ if !relocation.is_got_entry => macho::X86_64_RELOC_UNSIGNED,
        Architecture::X86_64 => macho::X86_64_RELOC_GOT,
        _ => macho::ARM64_RELOC_POINTER_TO_GOT,
    };
    RelocationFlags::MachO {
        r_type,
        r_pcrel: relocation.is_got_entry,
        r_length: relocation.size.ilog2() as u8,
    }
}
