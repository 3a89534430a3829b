//! The ELF container. The target supplies the numbers of its machine and of its relocations.
//!
//! `symbols` makes the symbol table. `relocations`, `mapping` and `groups` add the local symbols
//! that they need. `properties` adds a note, `compression` may shrink the debug sections, and
//! `file` then writes all of it out.

mod compression;
mod file;
mod groups;
mod mapping;
mod properties;
mod relocations;
mod symbols;

use ir_core::target::Elf;
use ir_core::{Error, Module, finished};

pub use self::compression::Compressor;
use self::file::Contents;
use self::symbols::SymbolTable;
use crate::capabilities::{Capabilities, DebugCapabilities, UnwindFormat};
use crate::layout::Layout;
use crate::section::{Section, SectionKind};

pub(crate) const CAPABILITIES: Capabilities = Capabilities {
    has_shared_sections: true,
    has_subsections: false,
    has_named_code_sections: true,
    has_zero_filled_sections: true,
    has_unloaded_data: true,
    has_common_symbols: true,
    has_got_references_in_data: false,
    loads_init_array: true,
    allows_external_code: true,
    unwind_format: UnwindFormat::EhFrame,
    debug: DebugCapabilities {
        required_version: None,
        is_linked: true,
        has_string_table: true,
        has_aranges: true,
        has_compression: true,
        has_64_bit_offsets: true,
        has_split_units: true,
        has_compact_forms: true,
        has_gnu_macros: true,
        has_call_sites: true,
        has_typed_operations: true,
        has_implicit_pointers: true,
        has_bit_pieces: true,
        may_be_relocated: true,
        computes_in_32_bits: false,
        may_widen: false,
        has_function_addresses: true,
        has_code_offsets: true,
        drops_empty_rows: false,
        register_of_local: None,
        address_classes: None,
    },
};

/// This text in `.comment` tells which objects of a program are ours.
const COMMENT: &str = concat!("dwarfsmith ", env!("CARGO_PKG_VERSION"), "\0");

/// The bytes of a relocatable ELF file with the layout's sections.
pub(crate) fn write(
    module: &Module,
    numbers: &Elf,
    functions: &[&finished::Function],
    mut layout: Layout,
    compressor: Option<Compressor>,
) -> Result<Vec<u8>, Error> {
    add_metadata(&mut layout);
    properties::add_note(module, numbers, &mut layout);
    let mut symbols = SymbolTable::new(module, &layout)?;
    let relocations = relocations::translate(module, numbers, &mut layout, &mut symbols)?;
    mapping::add_symbols(module, numbers, functions, &layout, &mut symbols);
    groups::label_comdat_code(&layout, &mut symbols);
    let groups = groups::collect(module, &layout, &mut symbols);
    check_names(&symbols, &layout)?;
    let is_64 = module.target.address_bits > 32;
    if let Some(compressor) = compressor {
        compression::compress_debug_sections(layout.sections.values_mut(), compressor, is_64);
    }

    let contents = Contents {
        numbers,
        is_64,
        sections: &layout.sections,
        definitions: &layout.symbols,
        relocations: &relocations,
        groups: &groups,
        symbols: &symbols,
    };
    write_file(&contents)
}

/// The bytes of an ELF file that has nothing but these sections.
pub(crate) fn write_bare(
    module: &Module,
    numbers: &Elf,
    mut sections: Vec<Section>,
    compressor: Option<Compressor>,
) -> Result<Vec<u8>, Error> {
    let is_64 = module.target.address_bits > 32;
    if let Some(compressor) = compressor {
        compression::compress_debug_sections(sections.iter_mut(), compressor, is_64);
    }
    write_file(&Contents {
        numbers,
        is_64,
        sections: &sections.into_iter().collect(),
        definitions: &Default::default(),
        relocations: &Default::default(),
        groups: &[],
        symbols: &SymbolTable::default(),
    })
}

fn write_file(contents: &Contents) -> Result<Vec<u8>, Error> {
    file::write(contents)
        .map_err(|error| Error::new(format!("cannot write the ELF object: {error}")))
}

/// Adds the sections that every ELF object of ours has.
fn add_metadata(layout: &mut Layout) {
    let metadata = |name: &str, bytes| Section::named(SectionKind::Metadata, name.into(), bytes);
    // Without this section, linkers make the stack executable.
    layout
        .sections
        .push(metadata(".note.GNU-stack", Vec::new()));
    layout.sections.push(Section {
        is_strings: true,
        ..metadata(".comment", COMMENT.into())
    });
}

/// A zero byte ends a name in ELF's string tables, so no name may hold one.
fn check_names(symbols: &SymbolTable, layout: &Layout) -> Result<(), Error> {
    let symbol_names = symbols.iter().map(|symbol| &*symbol.name);
    let section_names = layout.sections.values().map(|section| &*section.name);
    let mut names = symbol_names.chain(section_names);
    match names.find(|name| name.contains('\0')) {
        Some(name) => Err(Error::new(format!(
            "the name {name:?} holds a zero byte, which ELF cannot store"
        ))),
        None => Ok(()),
    }
}
