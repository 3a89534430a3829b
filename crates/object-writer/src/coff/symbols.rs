//! The symbol table: the module's symbols, and the labels that relocations need.

use ir_core::{Error, Linkage, Module, SecondaryMap, Symbol, SymbolId, SymbolKind};
use object::write::{self, SymbolSection};
use object::{SymbolFlags, SymbolScope};
use rustc_hash::FxHashMap;

use super::comdats::{Comdats, Leader};
use super::{FileSections, MAX_ALIGN};
use crate::layout::{Definition, Layout};
use crate::section::{SectionId, Site};

/// Finds the symbols that the file has.
pub(super) struct SymbolTable<'a> {
    pub sections: &'a FileSections,
    named: SecondaryMap<SymbolId, Option<write::SymbolId>>,
    leaders: SecondaryMap<SectionId, Option<write::SymbolId>>,
    labels: FxHashMap<Site, write::SymbolId>,
}

impl<'a> SymbolTable<'a> {
    /// Adds the module's symbols to the file. A comdat's leader has to be the first of its section.
    pub(super) fn new(
        file: &mut write::Object,
        module: &Module,
        layout: &Layout,
        sections: &'a FileSections,
        comdats: &Comdats,
    ) -> Result<Self, Error> {
        let mut table = Self {
            sections,
            named: SecondaryMap::new(),
            leaders: SecondaryMap::new(),
            labels: FxHashMap::default(),
        };
        let add_named = |table: &mut Self, file: &mut write::Object, id| {
            let entry = table.entry(&module.symbols[id], layout.symbols[id], comdats)?;
            let added = file.add_symbol(entry);
            table.named[id] = Some(added);
            Ok::<_, Error>(added)
        };
        for section in sections.keys() {
            table.leaders[section] = match comdats.leader(section) {
                Some(Leader::Symbol(id)) => Some(add_named(&mut table, file, id)?),
                Some(Leader::Group) => {
                    let name = comdats.suffix(section).unwrap_or_default().into();
                    let mut entry = table.local(name, Site::start_of(section));
                    entry.scope = SymbolScope::Linkage;
                    Some(file.add_symbol(entry))
                }
                None => None,
            };
        }
        for (id, symbol) in layout.used_symbols(module) {
            let is_placed = matches!(layout.symbols[id], Definition::Placed { .. });
            let is_left_out = symbol.linkage == Linkage::Private && is_placed;
            if table.named[id].is_none() && !is_left_out {
                add_named(&mut table, file, id)?;
            }
        }
        Ok(table)
    }

    /// What the file says of one of the module's symbols.
    fn entry(
        &self,
        symbol: &Symbol,
        definition: Definition,
        comdats: &Comdats,
    ) -> Result<write::Symbol, Error> {
        if symbol.is_indirect {
            return Err(symbol.error("is an indirect function, which Windows does not have"));
        }
        let mut entry = write::Symbol {
            name: symbol.name.clone().into(),
            value: 0,
            size: 0,
            kind: match symbol.kind {
                SymbolKind::Function => object::SymbolKind::Text,
                _ => object::SymbolKind::Data,
            },
            scope: if symbol.linkage.is_local() {
                SymbolScope::Compilation
            } else {
                SymbolScope::Linkage
            },
            weak: symbol.linkage == Linkage::Weak,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        };
        match definition {
            Definition::Imported | Definition::Unused => {}
            Definition::Common { size, .. } if size > i32::MAX as u64 => {
                return Err(symbol.error("is larger than the 2 GiB that a Windows program may be"));
            }
            Definition::Common { align, .. } if u64::from(align) > MAX_ALIGN => {
                return Err(symbol.error("is aligned to more than COFF allows"));
            }
            Definition::Common { size, .. } => {
                entry.section = SymbolSection::Common;
                // With no size it would be a reference.
                entry.size = size.max(1);
            }
            Definition::Absolute(value) => {
                entry.section = SymbolSection::Absolute;
                entry.value = value;
            }
            Definition::Placed { site, .. } => {
                entry.section = SymbolSection::Section(self.sections[site.section]);
                entry.value = site.offset;
                // The linker drops all copies but one, so their names do not clash.
                entry.weak &= !comdats.is_merged(site.section);
            }
        }
        Ok(entry)
    }

    fn local(&self, name: Vec<u8>, site: Site) -> write::Symbol {
        write::Symbol {
            name,
            value: site.offset,
            size: 0,
            kind: object::SymbolKind::Data,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(self.sections[site.section]),
            flags: SymbolFlags::None,
        }
    }

    /// The file's symbol for one of the module's, unless that is private.
    pub(super) fn named(&self, id: SymbolId) -> Option<write::SymbolId> {
        self.named[id]
    }

    pub(super) fn leader(&self, section: SectionId) -> write::SymbolId {
        self.leaders[section].expect("the section leads a comdat")
    }

    /// A local symbol at a site, for a field that has no room for the site's offset.
    pub(super) fn label(&mut self, file: &mut write::Object, site: Site) -> write::SymbolId {
        if let Some(&label) = self.labels.get(&site) {
            return label;
        }
        let name = format!(".L{}", self.labels.len());
        let label = file.add_symbol(self.local(name.into(), site));
        self.labels.insert(site, label);
        label
    }
}
