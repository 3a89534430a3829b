//! Puts the client's code and data, and the sections that describe them, into an ELF object.

use std::collections::HashMap;

use dwarfsmith::{Module, Options, Relocation, RelocationTarget, Section};
use object::write::{self, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};

use crate::Result;
use crate::functions::{Definition, Kind, PERSONALITY, Program, parsed_guard};

pub(crate) fn write(program: Program) -> Result<Vec<u8>> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    // This empty section tells the linker that the stack need not be executable.
    object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    let personality = declare(&mut object, PERSONALITY, SymbolKind::Text);
    add_module(
        &mut object,
        program.module,
        &program.definitions,
        personality,
    )?;
    let (module, guard) = parsed_guard()?;
    add_module(&mut object, module, &[guard], personality)?;
    Ok(object.write()?)
}

fn add_module(
    object: &mut Object,
    module: Module,
    definitions: &[Definition],
    personality: SymbolId,
) -> Result {
    let mut symbols = HashMap::new();
    symbols.extend(
        module
            .symbol(PERSONALITY)
            .map(|symbol| (symbol, personality)),
    );
    for definition in definitions {
        symbols.insert(definition.symbol, define(object, definition));
    }

    let mut options = Options::default();
    options.thread_local_relocations = true;
    let sections = module.write_sections(&options)?;
    let ids: Vec<_> = sections.iter().map(|it| add_section(object, it)).collect();
    for (section, &id) in sections.iter().zip(&ids) {
        for relocation in &section.relocations {
            let symbol = match relocation.target {
                RelocationTarget::Symbol(symbol) => symbols[&symbol],
                RelocationTarget::Section(index) => object.section_symbol(ids[index]),
            };
            object.add_relocation(id, convert(relocation, symbol))?;
        }
    }
    Ok(())
}

fn declare(object: &mut Object, name: &str, kind: SymbolKind) -> SymbolId {
    object.add_symbol(write::Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    })
}

fn define(object: &mut Object, definition: &Definition) -> SymbolId {
    let (kind, section) = match definition.kind {
        Kind::Code => (SymbolKind::Text, StandardSection::Text),
        Kind::Data => (SymbolKind::Data, StandardSection::ReadOnlyData),
        Kind::ThreadLocal => (SymbolKind::Tls, StandardSection::Tls),
    };
    let symbol = declare(object, definition.name, kind);
    let section = object.section_id(section);
    object.add_symbol_data(symbol, section, definition.bytes, definition.align.into());
    symbol
}

fn add_section(object: &mut Object, section: &Section) -> SectionId {
    let kind = if section.is_writable {
        SectionKind::Data
    } else if section.is_loaded {
        SectionKind::ReadOnlyData
    } else {
        SectionKind::Debug
    };
    let id = object.add_section(Vec::new(), section.name.clone().into(), kind);
    object.append_section_data(id, &section.bytes, section.align);
    id
}

fn convert(relocation: &Relocation, symbol: SymbolId) -> write::Relocation {
    let r_type = if relocation.is_thread_local {
        elf::R_X86_64_DTPOFF64
    } else if relocation.is_relative {
        elf::R_X86_64_PC32
    } else if relocation.size == 4 {
        elf::R_X86_64_32
    } else {
        elf::R_X86_64_64
    };
    write::Relocation {
        offset: relocation.offset,
        symbol,
        addend: relocation.addend,
        flags: RelocationFlags::Elf { r_type },
    }
}
