//! Gives every function, constant pool and piece of data a section and an offset.
//!
//! `builder` makes an object's layout by appending bytes to sections, and `code` and `data` choose
//! which sections. `external` has the layouts of code that someone else stores.
//!
//! Invariant: nothing here reads debug information, so that cannot move a byte of the program.

mod assembly;
mod builder;
mod code;
mod data;
mod distances;
mod external;
mod windows;

use ir_core::{
    Error, Module, PrimaryMap, RelocationKind, SecondaryMap, Symbol, SymbolId, WindowsUnwindEntry,
    finished,
};

pub(crate) use self::code::padded_prefix_size;
pub(crate) use self::data::without_trailing_zeros;
use crate::capabilities::Capabilities;
use crate::section::{Anchor, DebugSection, Section, SectionId, SectionKind, Site};

/// A function to be laid out.
pub struct Function<'a> {
    pub code: &'a finished::Function,
    /// The table of a function that has landing pads.
    pub exception_table: Option<ExceptionTable>,
    pub windows_entries: &'a [WindowsUnwindEntry],
}

/// The encoded table in which a personality function looks up a call that is being unwound.
pub struct ExceptionTable {
    pub bytes: Vec<u8>,
    pub types: Vec<TypeReference>,
}

/// A 32-bit field of an [`ExceptionTable`]. It is to hold the distance to a word that holds the
/// address of `symbol`.
#[derive(Clone, Copy)]
pub struct TypeReference {
    pub offset: u64,
    pub symbol: SymbolId,
}

/// What gets a section of its own, so that the linker can drop it if nothing uses it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SeparateSections {
    pub functions: bool,
    pub data: bool,
}

/// What the object knows of a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    /// The symbol is neither defined here nor needed by code or data.
    #[default]
    Unused,
    /// Code or data refers to the symbol, and another object defines it.
    Imported,
    Placed {
        site: Site,
        size: u64,
    },
    /// The symbol stands for zeros that the linker allocates.
    Common {
        size: u64,
        align: u32,
    },
    /// The symbol stands for a number, which assembly has given it.
    Absolute(u64),
}

/// Where a function and the things that go with it were put.
#[derive(Clone, Copy, Debug)]
pub struct PlacedFunction {
    pub start: Site,
    /// The start of its frame, where that is a variable with a name, as in PTX.
    pub named_frame: Option<Anchor>,
    pub exceptions: Option<ExceptionSites>,
}

impl PlacedFunction {
    pub(crate) fn at(start: Site) -> Self {
        Self {
            start,
            named_frame: None,
            exceptions: None,
        }
    }
}

/// What the unwind table of a function with a personality refers to.
#[derive(Clone, Copy, Debug)]
pub struct ExceptionSites {
    /// The site of a word that holds the personality function's address, or the function's symbol if
    /// that word is its GOT entry.
    pub personality: Anchor,
    pub table: Option<TableSite>,
}

/// Where the table is that a function's personality reads.
#[derive(Clone, Copy, Debug)]
pub enum TableSite {
    Generated(Site),
    /// It is data of the client's, which is placed after all code.
    Data(SymbolId),
}

/// The sections of an object, and where each symbol and function is in them.
#[derive(Debug)]
pub struct Layout {
    pub(crate) capabilities: &'static Capabilities,
    /// What has sections of its own, because the caller asked or because the container insists.
    pub(crate) separate: SeparateSections,
    pub(crate) sections: PrimaryMap<SectionId, Section>,
    pub(crate) symbols: SecondaryMap<SymbolId, Definition>,
    pub(crate) functions: Vec<PlacedFunction>,
    is_external: bool,
}

impl Layout {
    pub(crate) fn empty(module: &Module) -> Self {
        Self {
            capabilities: Capabilities::of(&module.target.container),
            separate: SeparateSections::default(),
            sections: PrimaryMap::new(),
            symbols: SecondaryMap::new(),
            functions: Vec::new(),
            is_external: false,
        }
    }

    /// Where each function is, in the order in which the functions were given.
    pub fn functions(&self) -> &[PlacedFunction] {
        &self.functions
    }

    pub fn definition(&self, symbol: SymbolId) -> Definition {
        self.symbols[symbol]
    }

    /// Whether the linker is expected to drop the functions or data that nothing uses.
    pub fn has_separate_sections(&self) -> bool {
        self.separate.functions || self.separate.data
    }

    /// Whether what was placed at `site` has an address in the running program.
    pub fn is_in_memory(&self, site: Site) -> bool {
        // The imaginary sections of an external layout have no kind.
        let kind = self.sections.get(site.section).map(|section| section.kind);
        self.capabilities.loads_init_array || !matches!(kind, Some(SectionKind::InitArray { .. }))
    }

    /// The start of the stretch that holds a site, and that the linker moves as a whole.
    pub(crate) fn subsection_of(&self, site: Site) -> Site {
        let starts = &self.sections[site.section].subsections;
        let passed = &starts[..starts.partition_point(|&start| start <= site.offset)];
        Site::start_of(site.section).plus(passed.last().copied().unwrap_or(0))
    }

    /// An error about the relocation of a field, which names the function or data that holds it.
    pub(crate) fn relocation_error(
        &self,
        module: &Module,
        field: Site,
        kind: RelocationKind,
        complaint: &str,
    ) -> Error {
        let number = module.target.container.relocation_number(kind);
        let number = number.expect("the target has each relocation that the module uses");
        let message = format!("a relocation of type {number} {complaint}");
        for (id, symbol) in &module.symbols {
            if let Definition::Placed { site, size } = self.symbols[id]
                && site.section == field.section
                && (site.offset..site.offset + size).contains(&field.offset)
            {
                let offset = field.offset - site.offset;
                let error = Error::new(format!("at offset {offset:#x}: {message}"));
                return error.in_function(&symbol.name, symbol.text_offset);
            }
        }
        let name = &self.sections[field.section].name;
        Error::new(format!("in section `{name}`: {message}"))
    }

    /// The section of this kind, if one was added.
    pub(crate) fn debug_section(&self, section: DebugSection) -> Option<SectionId> {
        // Debug sections are added last, so the search from the end is short.
        let mut sections = self.sections.keys().rev();
        sections.find(|&id| self.sections[id].kind == SectionKind::Debug(section))
    }

    /// The symbols that the object defines, in the module's order, and then those that it imports.
    ///
    /// Imports are sorted by name, because their order in the module depends on which pass
    /// declared them first.
    pub(crate) fn used_symbols<'m>(&self, module: &'m Module) -> Vec<(SymbolId, &'m Symbol)> {
        let all = module.symbols.iter();
        let mut used: Vec<_> = all
            .filter(|&(id, _)| self.symbols[id] != Definition::Unused)
            .collect();
        used.sort_by_key(|&(id, symbol)| {
            let is_import = self.symbols[id] == Definition::Imported;
            is_import.then_some(&symbol.name)
        });
        used
    }
}
