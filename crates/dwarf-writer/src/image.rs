//! The *image* of code that is in memory: an ELF file with nothing left to relocate, which a JIT
//! gives to debuggers.
//!
//! It has a section for each function, at that function's address, and the debug sections. Two more
//! sections, which debuggers ignore, are for the code that registers it.

use std::collections::BTreeSet;

use ir_core::{Error, Module, SymbolId, SymbolKind};
use object_writer::{
    Anchor, Capabilities, Layout, Object, Program, Section, SectionKind, UnwindFormat,
};
use rustc_hash::FxHashSet;

use crate::external::{ThreadLocals, external_layout};
use crate::input::Function;
use crate::options::DwarfOptions;
use crate::sections::debug_sections;
use crate::unwind::{self, FrameSection};

/// The unwind table for the running program. It has the form of `.eh_frame`, with no terminator and
/// with absolute addresses of eight bytes. Only a 64-bit target has it, and Windows does not.
pub const UNWIND_SECTION: &str = ".dwarfsmith.unwind";

/// Lists the fields of debug sections that hold an offset in a debug section, which change when
/// images are merged. Each entry is three 32-bit numbers: the section that has the field, the
/// field's offset there, and the section that it refers to. Debug sections are numbered from zero.
/// In 64-bit DWARF this is the field's low half, which holds all of any offset in an image.
pub const OFFSETS_SECTION: &str = ".dwarfsmith.offsets";

/// The image of code that a client has put in memory.
pub fn write_image(
    module: &Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    address_of: &dyn Fn(SymbolId) -> Option<u64>,
) -> Result<Vec<u8>, Error> {
    let target = &module.target;
    let with_tables: Vec<_> = functions.iter().map(crate::with_exception_table).collect();
    // A debugger finds thread-local blocks only for what the dynamic linker has loaded.
    let layout = external_layout(module, &with_tables, ThreadLocals::Unlocated)?;
    let checked_address = |symbol: SymbolId| match address_of(symbol) {
        Some(address) if address <= target.address_type().mask() => Ok(address),
        _ => Err(Error::new(format!(
            "`{}` has no address that the target can hold",
            module.symbols[symbol].name
        ))),
    };
    let locate = |anchor| match anchor {
        Anchor::Symbol(symbol) => checked_address(symbol),
        Anchor::Site(site) => {
            let symbol = layout.external_symbol(site.section);
            let start = checked_address(symbol.expect("an image refers to no table of ours"))?;
            Ok(start.wrapping_add(site.offset))
        }
        Anchor::Debug(_) | Anchor::StackPointer | Anchor::NamedFrame(_) => {
            unreachable!("only symbols and sites have addresses in ELF")
        }
    };
    write(module, functions, dwarf, &layout, &locate)
}

/// The image of a program that has been linked in memory.
pub fn write_program_image(
    module: &Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    program: &Program,
) -> Result<Vec<u8>, Error> {
    let locate = |anchor| {
        let address = program.address(anchor);
        address.ok_or_else(|| Error::new("something that is described is not loaded"))
    };
    write(module, functions, dwarf, program.layout(), &locate)
}

/// `locate` gives the address of a symbol, or of a site of `layout`.
fn write(
    module: &Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    layout: &Layout,
    locate: &dyn Fn(Anchor) -> Result<u64, Error>,
) -> Result<Vec<u8>, Error> {
    let target = &module.target;
    let code = functions.iter().map(|function| &function.code).collect();
    let mut image = Object::loaded(module, code, |symbol| locate(Anchor::Symbol(symbol)))?;

    // `.eh_frame` would have to lie near the code, and the image may be anywhere.
    let frames = |kind| unwind::section(kind, module, functions, layout);
    let mut sections = Vec::from_iter(frames(FrameSection::Debug)?);
    if let Some(options) = dwarf {
        options.check_without_object()?;
        options.check_for_image()?;
        sections.extend(debug_sections(module, functions, layout, options)?);
    }
    let offsets = list_offsets(&sections);
    let markers = data_markers(module, layout, &sections, locate)?;
    let unwind_format = Capabilities::of(&target.container).unwind_format;
    if target.address_bits == 64 && unwind_format == UnwindFormat::EhFrame {
        let table = frames(FrameSection::Absolute)?;
        sections.extend(table.map(|table| as_metadata(table, UNWIND_SECTION)));
    }
    sections.push(offsets);
    sections.extend(markers);

    for mut section in sections {
        for relocation in std::mem::take(&mut section.relocations) {
            let base = match relocation.anchor {
                // No linker will put another object's part of the section before ours.
                Anchor::Debug(_) => 0,
                anchor => locate(anchor)?,
            };
            let value = base.wrapping_add_signed(relocation.addend).to_le_bytes();
            let size = relocation.plain_size(target);
            let size = usize::from(size.expect("gimli writes only addresses and offsets"));
            section.bytes[relocation.offset as usize..][..size].copy_from_slice(&value[..size]);
        }
        // The offsets of strings are final, so nothing may merge them.
        section.is_strings = false;
        image.add_section(section);
    }
    image.write()
}

/// For each address of data that the debug sections hold, a section without contents that covers the
/// byte there. lldb reads a variable only at an address that lies in some section of its image.
fn data_markers(
    module: &Module,
    layout: &Layout,
    sections: &[Section],
    locate: &dyn Fn(Anchor) -> Result<u64, Error>,
) -> Result<Vec<Section>, Error> {
    let functions = layout.functions().iter();
    let code: FxHashSet<_> = functions.map(|placed| placed.start.section).collect();
    let is_data = |anchor| match anchor {
        Anchor::Symbol(symbol) => module.symbols[symbol].kind == SymbolKind::Data,
        Anchor::Site(site) => !code.contains(&site.section),
        Anchor::Debug(_) | Anchor::StackPointer | Anchor::NamedFrame(_) => false,
    };
    let mut addresses = BTreeSet::new();
    for relocation in sections.iter().flat_map(|section| &section.relocations) {
        if is_data(relocation.anchor) {
            addresses.insert(locate(relocation.anchor)?.wrapping_add_signed(relocation.addend));
        }
    }
    let marker = |address| Section {
        address,
        size: 1,
        ..Section::new(SectionKind::Bss, Vec::new())
    };
    Ok(addresses.into_iter().map(marker).collect())
}

/// Makes the [`OFFSETS_SECTION`] for these debug sections.
fn list_offsets(sections: &[Section]) -> Section {
    let mut bytes = Vec::new();
    for (holder, section) in sections.iter().enumerate() {
        for relocation in &section.relocations {
            let Anchor::Debug(kind) = relocation.anchor else {
                continue;
            };
            let mut kinds = sections.iter().map(|section| section.kind);
            let target = kinds.position(|it| it == SectionKind::Debug(kind));
            let target = target.expect("a debug section that is referred to has contents");
            for number in [holder as u32, relocation.offset as u32, target as u32] {
                bytes.extend(number.to_le_bytes());
            }
        }
    }
    as_metadata(Section::new(SectionKind::Metadata, bytes), OFFSETS_SECTION)
}

fn as_metadata(section: Section, name: &str) -> Section {
    Section {
        kind: SectionKind::Metadata,
        name: name.into(),
        ..section
    }
}
