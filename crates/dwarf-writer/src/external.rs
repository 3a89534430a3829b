//! Unwind tables and DWARF for code that a client stores, in an object of its own or in memory.
//!
//! We do not know how far one function lies from another, so every address counts from a symbol.

use ir_core::source::GlobalValue;
use ir_core::{EntityRef, Error, Module, RelocationKind, SymbolId};
use object_writer::{Anchor, Capabilities, Layout, Relocation, Section, SectionKind};

use crate::expression::{THREAD_LOCAL_OFFSET, relocate_thread_locals};
use crate::input::Function;
use crate::options::DwarfOptions;
use crate::sections::debug_sections;
use crate::{unwind, with_all_tables};

/// A section in terms that any object writer can use.
pub struct PlainSection {
    pub segment: Option<String>,
    pub name: String,
    pub is_loaded: bool,
    pub is_writable: bool,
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
    /// Whether the address is that of the target's GOT entry.
    pub is_got_entry: bool,
    pub is_image_offset: bool,
    pub is_section_offset: bool,
    /// Whether the field holds an offset in the module's thread-local block, and no address.
    pub is_thread_local: bool,
    pub target: PlainTarget,
    pub addend: i64,
}

/// What a [`PlainRelocation`] refers to.
pub enum PlainTarget {
    Symbol(SymbolId),
    /// The start of the section with this index among those returned.
    Section(usize),
}

/// Whether thread-local variables get locations, which takes a relocation of another kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadLocals {
    Located,
    Unlocated,
}

/// Returns the unwind table, the debug sections and what exceptions need, for the client to put into its
/// own object.
pub fn write_sections(
    module: &Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    thread_locals: ThreadLocals,
) -> Result<Vec<PlainSection>, Error> {
    let layout = external_layout(module, &with_all_tables(module, functions)?, thread_locals)?;
    let mut sections = describe(module, functions, &layout, dwarf)?;
    let restater = Restater::new(module, &layout, &sections);
    sections.extend(layout.stored_sections().cloned());
    let plain = sections.into_iter().map(|it| restater.restate_section(it));
    plain.collect()
}

/// The unwind table and the debug sections, with relocations against an external layout.
fn describe(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    dwarf: Option<&DwarfOptions>,
) -> Result<Vec<Section>, Error> {
    let frames = unwind::for_object(module, functions, layout, dwarf.is_some())?;
    let mut sections = Vec::from_iter(frames);
    if let Some(options) = dwarf {
        options.check_without_object()?;
        for mut section in debug_sections(module, functions, layout, options)? {
            relocate_thread_locals(&mut section, module);
            sections.push(section);
        }
    }
    Ok(sections)
}

/// The layout of code that a client stores in an object of its own or in memory.
pub(crate) fn external_layout(
    module: &Module,
    functions: &[object_writer::Function],
    thread_locals: ThreadLocals,
) -> Result<Layout, Error> {
    let target = &module.target;
    if !Capabilities::of(&target.container).allows_external_code {
        let name = &target.name;
        return Err(Error::new(format!(
            "target `{name}` has no sections or images for code of your own"
        )));
    }
    layout_of_symbols(module, functions, thread_locals)
}

/// A layout in which these count as defined: the functions, their own exception tables, the data of
/// the source's variables, and the symbols that are marked as used.
pub(crate) fn layout_of_symbols(
    module: &Module,
    functions: &[object_writer::Function],
    thread_locals: ThreadLocals,
) -> Result<Layout, Error> {
    let headers = functions.iter().map(|function| &function.code.header);
    let tables = headers.filter_map(|header| header.exceptions.as_ref()?.own_table());
    let globals = module.source.globals.iter();
    let variables = globals.filter_map(|global| match global.value {
        GlobalValue::At(symbol, _) => Some(symbol),
        GlobalValue::Constant(_) | GlobalValue::Address(..) | GlobalValue::Flag { .. } => None,
    });
    let symbols = &module.symbols;
    let used = symbols.keys().filter(|&symbol| symbols[symbol].is_used);
    let data = tables.chain(variables).chain(used).filter(|&symbol| {
        thread_locals == ThreadLocals::Located || symbols[symbol].thread_local.is_none()
    });
    Layout::external(module, functions, data)
}

/// Restates relocations against symbols, or against the sections that the client gets.
struct Restater<'a> {
    module: &'a Module,
    layout: &'a Layout,
    /// The kinds of the sections that describe the code. The layout's own sections follow them.
    kinds: Vec<SectionKind>,
}

impl<'a> Restater<'a> {
    fn new(module: &'a Module, layout: &'a Layout, sections: &[Section]) -> Self {
        Self {
            module,
            layout,
            kinds: sections.iter().map(|section| section.kind).collect(),
        }
    }

    fn restate_section(&self, mut section: Section) -> Result<PlainSection, Error> {
        let target = &self.module.target;
        if !Capabilities::of(&target.container).debug.is_linked {
            section.resolve_debug_offsets(target);
        }
        let (segment, name) = section.names_in(&target.container)?;
        let relocations = section.relocations.into_iter();
        Ok(PlainSection {
            segment,
            name,
            is_loaded: section.kind.is_loaded(),
            is_writable: section.is_writable,
            align: section.align,
            bytes: section.bytes,
            relocations: relocations.map(|it| self.restate(it)).collect(),
        })
    }

    fn restate(&self, relocation: Relocation) -> PlainRelocation {
        let mut addend = relocation.addend;
        let target = match relocation.anchor {
            Anchor::Symbol(symbol) => PlainTarget::Symbol(symbol),
            Anchor::Site(site) => {
                addend += site.offset as i64;
                match self.layout.external_symbol(site.section) {
                    Some(symbol) => PlainTarget::Symbol(symbol),
                    None => PlainTarget::Section(self.kinds.len() + site.section.index()),
                }
            }
            Anchor::Debug(section) => {
                let wanted = SectionKind::Debug(section);
                let index = self.kinds.iter().position(|&kind| kind == wanted);
                let index = index.expect("a debug section that is referred to has contents");
                PlainTarget::Section(index)
            }
            Anchor::StackPointer | Anchor::NamedFrame(_) => {
                unreachable!("no container with such anchors allows external code")
            }
        };
        let target_machine = &self.module.target;
        let is_thread_local = relocation.kind == THREAD_LOCAL_OFFSET;
        let is_got_entry = relocation.kind == RelocationKind::GotRelative32;
        // Where a linker has such a relocation, it gives debug sections addresses.
        let container = &target_machine.container;
        let section_offset = container.relocation_number(RelocationKind::SectionOffset32);
        let is_offset = is_thread_local || matches!(relocation.anchor, Anchor::Debug(_));
        let is_section_offset = is_offset && section_offset.is_some();
        let size = if is_got_entry || is_section_offset {
            4
        } else if is_thread_local {
            target_machine.address_type().bytes() as u8
        } else {
            let size = relocation.plain_size(target_machine);
            size.expect("gimli writes only addresses, offsets and distances")
        };
        PlainRelocation {
            offset: relocation.offset,
            size,
            is_relative: is_got_entry || relocation.kind == RelocationKind::Relative32,
            is_got_entry,
            is_image_offset: relocation.kind == RelocationKind::ImageOffset32,
            is_section_offset,
            is_thread_local,
            target,
            addend,
        }
    }
}
