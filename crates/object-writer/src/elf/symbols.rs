//! The ELF symbol table.
//!
//! Private symbols are left out, and a relocation names their section instead. Where that would
//! change its meaning, the relocation gets a temporary label, which linkers drop.

use std::borrow::Cow;

use ir_core::source::path;
use ir_core::{Error, Linkage, Module, SecondaryMap, SymbolId, SymbolKind, Visibility};
use object::elf;
use object::write::elf::SymbolIndex;
use rustc_hash::FxHashMap;

use crate::layout::{Definition, Layout};
use crate::section::{SectionId, Site};

/// An entry of the table, with the fields of `Elf64_Sym`.
pub(super) struct Symbol<'a> {
    pub name: Cow<'a, str>,
    pub info: elf::SymbolInfo,
    pub other: elf::SymbolOther,
    pub section: SymbolSection,
    pub value: u64,
    pub size: u64,
}

/// What a symbol's value counts from.
#[derive(Clone, Copy)]
pub(super) enum SymbolSection {
    Section(SectionId),
    /// A reserved number, such as `SHN_UNDEF`.
    Special(elf::SymbolSection),
}

/// Identifies a symbol while the table is still growing. ELF wants all locals before the globals,
/// so a global has no final index until the last local is added.
#[derive(Clone, Copy)]
pub(super) enum SymbolRef {
    Local(u32),
    Global(u32),
}

/// The symbols of the file, and the ways to find one that is already there.
#[derive(Default)]
pub(super) struct SymbolTable<'a> {
    locals: Vec<Symbol<'a>>,
    globals: Vec<Symbol<'a>>,
    named: SecondaryMap<SymbolId, Option<SymbolRef>>,
    section_symbols: SecondaryMap<SectionId, Option<SymbolRef>>,
    temporary_labels: FxHashMap<Site, SymbolRef>,
}

impl<'a> SymbolTable<'a> {
    /// A table with the source file's name and the module's own symbols.
    pub(super) fn new(module: &'a Module, layout: &Layout) -> Result<Self, Error> {
        let mut table = Self::default();
        if !module.name.is_empty() {
            // The folder is left out, because no prefix map has been applied to it.
            let name = path::file_name(&module.name);
            let absolute = SymbolSection::Special(elf::SHN_ABS);
            table.add_local(name.into(), elf::STT_FILE, absolute, 0);
        }
        for (id, symbol) in layout.used_symbols(module) {
            table.add_named(id, symbol, layout)?;
        }
        Ok(table)
    }

    /// Adds one of the module's symbols, unless the object has no need of it.
    fn add_named(
        &mut self,
        id: SymbolId,
        symbol: &'a ir_core::Symbol,
        layout: &Layout,
    ) -> Result<(), Error> {
        let definition = layout.symbols[id];
        let binding = binding(symbol.linkage);
        let kind = symbol_type(symbol, definition, layout);
        let is_local = binding == elf::STB_LOCAL;
        let mut entry = Symbol {
            name: symbol.name.as_str().into(),
            info: binding | kind,
            other: visibility(symbol.visibility).into(),
            section: SymbolSection::Special(elf::SHN_UNDEF),
            value: 0,
            size: 0,
        };
        // A thread-local relocation needs a thread-local symbol, so its section would not do.
        let is_left_out = symbol.linkage == Linkage::Private && kind != elf::STT_TLS;
        match definition {
            Definition::Unused => return Ok(()),
            Definition::Imported if is_local => {
                let name = &symbol.name;
                return Err(Error::new(format!(
                    "`{name}` is local to the module, but is never defined"
                )));
            }
            Definition::Imported => {}
            Definition::Common { size, align } => {
                entry.section = SymbolSection::Special(elf::SHN_COMMON);
                entry.value = align.into();
                entry.size = size;
            }
            Definition::Absolute(value) => {
                entry.section = SymbolSection::Special(elf::SHN_ABS);
                entry.value = value;
            }
            Definition::Placed { .. } if is_left_out => return Ok(()),
            Definition::Placed { site, size } => {
                entry.section = SymbolSection::Section(site.section);
                entry.value = site.offset;
                entry.size = size;
            }
        }
        self.named[id] = Some(self.push(entry, is_local));
        Ok(())
    }

    fn push(&mut self, symbol: Symbol<'a>, is_local: bool) -> SymbolRef {
        if is_local {
            self.locals.push(symbol);
            SymbolRef::Local(self.locals.len() as u32 - 1)
        } else {
            self.globals.push(symbol);
            SymbolRef::Global(self.globals.len() as u32 - 1)
        }
    }

    fn add_local(
        &mut self,
        name: Cow<'a, str>,
        kind: elf::SymbolType,
        section: SymbolSection,
        value: u64,
    ) -> SymbolRef {
        let symbol = Symbol {
            name,
            info: elf::STB_LOCAL | kind,
            other: elf::STV_DEFAULT.into(),
            section,
            value,
            size: 0,
        };
        self.push(symbol, true)
    }

    /// Adds a local symbol that has no type and no size.
    pub(super) fn add_label(&mut self, name: String, site: Site) -> SymbolRef {
        let section = SymbolSection::Section(site.section);
        self.add_local(name.into(), elf::STT_NOTYPE, section, site.offset)
    }

    /// The entry of one of the module's symbols, unless it was left out.
    pub(super) fn named(&self, symbol: SymbolId) -> Option<SymbolRef> {
        self.named[symbol]
    }

    /// The symbol for the start of a section, which is added on its first use.
    pub(super) fn section_symbol(&mut self, id: SectionId) -> SymbolRef {
        if let Some(symbol) = self.section_symbols[id] {
            return symbol;
        }
        let symbol = self.add_local("".into(), elf::STT_SECTION, SymbolSection::Section(id), 0);
        self.section_symbols[id] = Some(symbol);
        symbol
    }

    /// The `.L` label at a site, which is added on its first use.
    pub(super) fn temporary_label(&mut self, site: Site) -> SymbolRef {
        if let Some(&symbol) = self.temporary_labels.get(&site) {
            return symbol;
        }
        let symbol = self.add_label(format!(".L{}", self.temporary_labels.len()), site);
        self.temporary_labels.insert(site, symbol);
        symbol
    }

    /// All symbols in the file's order, without the null symbol that comes first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.locals.iter().chain(&self.globals)
    }

    /// A symbol's index in the file, once the table is complete.
    pub(super) fn index(&self, symbol: SymbolRef) -> SymbolIndex {
        match symbol {
            SymbolRef::Local(index) => SymbolIndex(1 + index),
            SymbolRef::Global(index) => SymbolIndex(self.first_global() + index),
        }
    }

    /// The index of the first global symbol, which the table's section header states.
    pub(super) fn first_global(&self) -> u32 {
        1 + self.locals.len() as u32
    }
}

fn symbol_type(
    symbol: &ir_core::Symbol,
    definition: Definition,
    layout: &Layout,
) -> elf::SymbolType {
    // The start of an assembler's section is no variable, even among thread-local ones.
    if symbol.kind == SymbolKind::Label && symbol.linkage == Linkage::Private {
        return elf::STT_NOTYPE;
    }
    let is_in_thread_section = matches!(definition, Definition::Placed { site, .. } if layout.sections[site.section].is_thread_local);
    if symbol.thread_local.is_some() || is_in_thread_section {
        return elf::STT_TLS;
    }
    if definition == Definition::Imported {
        return elf::STT_NOTYPE;
    }
    match symbol.kind {
        SymbolKind::Function if symbol.is_indirect => elf::STT_GNU_IFUNC,
        SymbolKind::Function => elf::STT_FUNC,
        SymbolKind::Data => elf::STT_OBJECT,
        SymbolKind::Label => elf::STT_NOTYPE,
        SymbolKind::WasmGlobal => unreachable!("only Wasm has such globals"),
    }
}

fn binding(linkage: Linkage) -> elf::SymbolBind {
    match linkage {
        Linkage::Private | Linkage::Internal => elf::STB_LOCAL,
        Linkage::External | Linkage::Common => elf::STB_GLOBAL,
        Linkage::Weak => elf::STB_WEAK,
    }
}

fn visibility(visibility: Visibility) -> elf::SymbolVisibility {
    match visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    }
}
