//! The Mach-O container.
//!
//! A Mach-O linker cuts each section at its symbols, and then keeps, drops and orders the
//! *subsections* one by one. So every function, pool and piece of data begins with a symbol, and a
//! relocation names the symbol of the subsection that it means.
//!
//! The linker leaves debug sections in the object, and only lists where it put each symbol. From
//! that *debug map*, dsymutil or lldb translates the object's own addresses.
//!
//! `headers` chooses the Mach-O section for each of the layout's, and `sections` joins those that
//! get the same one. `symbols` makes the symbol table, and `relocations` then fills in the fields.

mod headers;
mod relocations;
mod sections;
mod symbols;

use ir_core::target::{Isa, MachO};
use ir_core::{Error, Module};
use object::write::{MachOBuildVersion, Mangling, Object};
use object::{Architecture, BinaryFormat, Endianness, macho};

pub(crate) use self::headers::Header;
use self::relocations::Relocator;
use self::sections::Sections;
use self::symbols::SymbolTable;
use crate::capabilities::{Capabilities, DebugCapabilities, UnwindFormat};
use crate::layout::Layout;

pub(crate) const CAPABILITIES: Capabilities = Capabilities {
    has_shared_sections: true,
    has_subsections: true,
    has_named_code_sections: true,
    has_zero_filled_sections: true,
    has_unloaded_data: false,
    has_common_symbols: true,
    has_got_references_in_data: true,
    loads_init_array: true,
    allows_external_code: true,
    unwind_format: UnwindFormat::EhFrame,
    debug: DebugCapabilities {
        required_version: None,
        is_linked: false,
        has_string_table: true,
        // dsymutil makes its own.
        has_aranges: false,
        has_compression: false,
        has_64_bit_offsets: false,
        has_split_units: false,
        has_compact_forms: false,
        // dsymutil drops a table that only this attribute refers to.
        has_gnu_macros: false,
        has_call_sites: true,
        // dsymutil cannot copy their references to types, and lldb does not evaluate them.
        has_typed_operations: false,
        has_implicit_pointers: false,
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

/// Apple's linker aligns nothing to more bytes than this.
const MAX_ALIGN: u64 = 1 << 15;

/// The bytes of a relocatable Mach-O file with the layout's sections.
pub(crate) fn write(module: &Module, system: &MachO, mut layout: Layout) -> Result<Vec<u8>, Error> {
    let architecture = match module.target.isa {
        Some(Isa::X86_64) => Architecture::X86_64,
        Some(Isa::Aarch64) => Architecture::Aarch64,
        Some(Isa::Nvptx | Isa::Wasm32) | None => unreachable!("Apple has no such systems"),
    };
    let mut file = Object::new(BinaryFormat::MachO, architecture, Endianness::Little);
    // Not every symbol gets the same prefix, so `symbols` adds them.
    file.set_mangling(Mangling::None);
    file.set_subsections_via_symbols();
    file.set_macho_build_version(build_version(system));

    for section in layout.sections.values_mut() {
        section.resolve_debug_offsets(&module.target);
    }
    let descriptors = symbols::add_thread_descriptors(module, &mut layout);
    let sections = Sections::new(&mut file, &layout)?;
    let symbols = SymbolTable::new(&mut file, module, &layout, &sections, descriptors)?;
    let mut relocator = Relocator {
        file: &mut file,
        module,
        layout: &layout,
        sections: &sections,
        symbols: &symbols,
    };
    relocator.relocate_all()?;
    file.write().map_err(write_error)
}

fn build_version(system: &MachO) -> MachOBuildVersion {
    let (major, minor, patch) = system.minimum_version;
    let mut version = MachOBuildVersion::default();
    version.platform = macho::Platform(system.platform as u32);
    version.minos = macho::Version::new(major, minor, patch);
    version
}

fn write_error(error: object::write::Error) -> Error {
    Error::new(format!("cannot write the Mach-O object: {error}"))
}
