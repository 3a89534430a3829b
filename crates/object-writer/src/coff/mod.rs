//! The COFF container, as the linkers of `windows-gnu` read it: GNU ld, and lld in its MinGW mode.
//!
//! `sections` gives each section its name and flags, and `comdats` says which of them the linker
//! may drop. `symbols` makes the symbol table, `relocations` puts each addend into its field, and
//! `directives` adds what only options to the linker can say. `object` then writes the file.

mod comdats;
mod directives;
mod relocations;
mod sections;
mod symbols;

use ir_core::target::{Coff, Isa};
use ir_core::{Error, Module, PrimaryMap};
use object::{Architecture, BinaryFormat, Endianness, write};

use self::comdats::Comdats;
pub(crate) use self::sections::name_with;
use self::symbols::SymbolTable;
use crate::capabilities::{Capabilities, DebugCapabilities, UnwindFormat};
use crate::layout::Layout;
use crate::section::SectionId;

/// The linkers and debuggers are those of ELF, so only the differences are listed.
pub(crate) const CAPABILITIES: Capabilities = Capabilities {
    unwind_format: UnwindFormat::Windows,
    debug: DebugCapabilities {
        has_compression: false,
        has_64_bit_offsets: false,
        has_split_units: false,
        has_compact_forms: false,
        ..crate::elf::CAPABILITIES.debug
    },
    ..crate::elf::CAPABILITIES
};

/// The flags of a section have no room for a greater alignment.
const MAX_ALIGN: u64 = 8192;

/// What each section of the layout is in the file.
type FileSections = PrimaryMap<SectionId, write::SectionId>;

/// The bytes of a relocatable COFF file with the layout's sections.
pub(crate) fn write(module: &Module, numbers: &Coff, mut layout: Layout) -> Result<Vec<u8>, Error> {
    let architecture = match module.target.isa {
        Some(Isa::X86_64) => Architecture::X86_64,
        Some(Isa::Aarch64) => Architecture::Aarch64,
        Some(Isa::Nvptx | Isa::Wasm32) | None => unreachable!("Windows has no such systems"),
    };
    let mut file = write::Object::new(BinaryFormat::Coff, architecture, Endianness::Little);
    if !module.name.is_empty() {
        // The folder is left out, because no prefix map has been applied to it.
        let name = module.name.rsplit(['/', '\\']).next().unwrap_or_default();
        file.add_file_symbol(name.into());
    }
    let comdats = Comdats::new(module, &layout);
    let sections = sections::add_all(&mut file, &mut layout, &comdats)?;
    let mut symbols = SymbolTable::new(&mut file, module, &layout, &sections, &comdats)?;
    comdats.add_all(&mut file, &sections, &symbols);
    comdats
        .add_roots(&mut file, &layout, &symbols)
        .map_err(write_error)?;
    relocations::add_all(&mut file, module, numbers, &layout, &mut symbols)?;
    directives::add(&mut file, module, &layout)?;
    file.write().map_err(write_error)
}

fn write_error(cause: write::Error) -> Error {
    Error::new(format!("cannot write the COFF object: {cause}"))
}
