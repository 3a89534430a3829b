//! Unwind tables and DWARF for code that a client stores, in an object of its own or in memory.
//!
//! We do not know how far one function lies from another, so every address counts from a symbol.

use ir_core::source::GlobalValue;
use ir_core::{Error, Module, RelocationKind, SymbolId};
use object_writer::{Anchor, Capabilities, Layout, Object, Relocation, Section, SectionKind};

use crate::input::Function;
use crate::sections::debug_sections;
use crate::unwind::{self, FrameSection};

/// A section in terms that any object writer can use.
pub struct PlainSection {
    pub name: String,
    pub is_loaded: bool,
    pub align: u64,
    pub bytes: Vec<u8>,
    pub relocations: Vec<PlainRelocation>,
}

/// A field of `size` bytes that is to hold the address of `target`, plus `addend`.
pub struct PlainRelocation {
    pub offset: u64,
    pub size: u8,
    /// Whether the field's own address is subtracted.
    pub is_relative: bool,
    pub target: PlainTarget,
    pub addend: i64,
}

/// What a [`PlainRelocation`] refers to.
pub enum PlainTarget {
    Symbol(SymbolId),
    /// The start of the section with this index among those returned.
    Section(usize),
}

/// Returns `.eh_frame` and the debug sections, for the client to put into its own object.
pub fn write_sections(
    module: &Module,
    functions: &[Function],
    dwarf_version: Option<u16>,
) -> Result<Vec<PlainSection>, Error> {
    let sections = describe(module, functions, dwarf_version, FrameSection::Eh)?;
    let kinds: Vec<_> = sections.iter().map(|section| section.kind).collect();
    let simplify = |relocation| plain_relocation(relocation, module, &kinds);
    let plain = sections.into_iter().map(|section| PlainSection {
        name: section.name,
        is_loaded: section.kind.is_loaded(),
        align: section.align,
        bytes: section.bytes,
        relocations: section.relocations.into_iter().map(simplify).collect(),
    });
    Ok(plain.collect())
}

/// Returns an object with nothing left to relocate, which says where the functions are in memory.
pub fn write_image(
    module: &Module,
    functions: &[Function],
    dwarf_version: Option<u16>,
    address_of: &dyn Fn(SymbolId) -> Option<u64>,
) -> Result<Vec<u8>, Error> {
    let checked_address = |symbol: SymbolId| match address_of(symbol) {
        Some(address) if address <= module.target.address_type().mask() => Ok(address),
        _ => Err(Error::new(format!(
            "`{}` has no address that the target can hold",
            module.symbols[symbol].name
        ))),
    };
    let code = functions.iter().map(|function| &function.code).collect();
    let mut image = Object::loaded(module, code, checked_address)?;

    // `.eh_frame` would have to lie near the code, and the image may be anywhere.
    let sections = describe(module, functions, dwarf_version, FrameSection::Debug)?;
    let kinds: Vec<_> = sections.iter().map(|section| section.kind).collect();
    for mut section in sections {
        for relocation in std::mem::take(&mut section.relocations) {
            let plain = plain_relocation(relocation, module, &kinds);
            let base = match plain.target {
                PlainTarget::Symbol(symbol) => checked_address(symbol)?,
                // No linker will put another object's part of the section before ours.
                PlainTarget::Section(_) => 0,
            };
            let value = base.wrapping_add_signed(plain.addend).to_le_bytes();
            let size = usize::from(plain.size);
            section.bytes[plain.offset as usize..][..size].copy_from_slice(&value[..size]);
        }
        // The offsets of strings are final, so nothing may merge them.
        section.is_strings = false;
        image.add_section(section);
    }
    image.write()
}

/// The unwind table and the debug sections, with relocations against an external layout.
fn describe(
    module: &Module,
    functions: &[Function],
    dwarf_version: Option<u16>,
    frame_section: FrameSection,
) -> Result<Vec<Section>, Error> {
    let target = &module.target;
    if !Capabilities::of(&target.container).allows_external_code {
        let name = &target.name;
        return Err(Error::new(format!(
            "target `{name}` has whole objects only"
        )));
    }
    let layout = external_layout(module, functions);
    let mut sections = Vec::new();
    sections.extend(unwind::section(frame_section, target, functions, &layout)?);
    if let Some(version) = dwarf_version {
        sections.extend(debug_sections(module, functions, &layout, version)?);
    }
    Ok(sections)
}

/// A layout in which the functions, and the data of the source's variables, count as defined.
///
/// Thread-local data does not, and so gets no location: that needs an offset, which no
/// [`PlainRelocation`] can ask for.
fn external_layout(module: &Module, functions: &[Function]) -> Layout {
    let code = functions.iter().map(|function| function.code.header.symbol);
    let globals = module.source.globals.iter();
    let data = globals.filter_map(|global| match global.value {
        GlobalValue::At(symbol, _) => Some(symbol),
        GlobalValue::Constant(_) | GlobalValue::Flag { .. } => None,
    });
    let data = data.filter(|&symbol| module.symbols[symbol].thread_local.is_none());
    Layout::external(module, code, data)
}

/// Restates a relocation against a symbol, or against one of the sections that the client gets,
/// whose kinds are `kinds`. In an external layout each symbol has a section to itself.
fn plain_relocation(
    relocation: Relocation,
    module: &Module,
    kinds: &[SectionKind],
) -> PlainRelocation {
    let mut addend = relocation.addend;
    let target = match relocation.anchor {
        Anchor::Symbol(symbol) => PlainTarget::Symbol(symbol),
        Anchor::Site(site) => {
            addend += site.offset as i64;
            PlainTarget::Symbol(Layout::external_symbol(site.section))
        }
        Anchor::Debug(section) => {
            let wanted = SectionKind::Debug(section);
            let index = kinds.iter().position(|&kind| kind == wanted);
            PlainTarget::Section(index.expect("a debug section that is referred to has contents"))
        }
        Anchor::StackPointer | Anchor::NamedFrame(_) => {
            unreachable!("no container with such anchors allows external code")
        }
    };
    let size = relocation.plain_size(&module.target);
    PlainRelocation {
        offset: relocation.offset,
        size: size.expect("gimli writes only addresses, offsets and distances"),
        is_relative: relocation.kind == RelocationKind::Relative32,
        target,
        addend,
    }
}
