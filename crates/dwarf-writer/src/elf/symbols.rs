//! The ELF symbol table, and relocations in terms of it.
//!
//! Private symbols are left out: a relocation names their section instead. Where that would change its
//! meaning, it gets a temporary label, which linkers drop.

use std::borrow::Cow;

use ir_core::target::Elf;
use ir_core::{Error, Linkage, Module, SecondaryMap, SymbolId, SymbolKind, Visibility};
use object::elf;
use object::write::elf::Rel;
use rustc_hash::FxHashMap;

use crate::layout::{Definition, Layout};
use crate::section::{Anchor, Field, Relocation, Section, Site};

pub(super) struct Symbol<'a> {
    pub name: Cow<'a, str>,
    pub info: elf::SymbolInfo,
    pub other: elf::SymbolOther,
    /// One of the layout's sections, or else a reserved number.
    pub section: Result<usize, elf::SymbolSection>,
    pub value: u64,
    pub size: u64,
}

impl<'a> Symbol<'a> {
    fn local(name: Cow<'a, str>, kind: elf::SymbolType, site: Site) -> Self {
        let (info, other) = (elf::STB_LOCAL | kind, elf::STV_DEFAULT.into());
        Self {
            name,
            info,
            other,
            section: Ok(site.section),
            value: site.offset,
            size: 0,
        }
    }
}

/// A place in one of the table's two lists. The locals come first, and grow until the last relocation.
#[derive(Clone, Copy)]
enum Entry {
    Local(usize),
    Global(usize),
}

pub(super) struct SymbolTable<'a> {
    pub locals: Vec<Symbol<'a>>,
    pub globals: Vec<Symbol<'a>>,
    /// For each section.
    pub relocations: Vec<Vec<Rel>>,
    pub groups: Vec<Group>,
}

/// The sections of one comdat.
pub(super) struct Group {
    /// The number of a symbol that has the comdat's name.
    pub signature: u32,
    pub sections: Vec<usize>,
}

impl<'a> SymbolTable<'a> {
    /// Takes the layout's relocations. Where they have no room for addends, it adds those to the bytes.
    pub(super) fn new(
        module: &'a Module,
        numbers: &Elf,
        layout: &mut Layout,
    ) -> Result<Self, Error> {
        let mut builder = Builder {
            numbers,
            table: Self {
                locals: Vec::new(),
                globals: Vec::new(),
                relocations: Vec::new(),
                groups: Vec::new(),
            },
            named: SecondaryMap::new(),
            sections: vec![None; layout.sections.len()],
            labels: FxHashMap::default(),
        };
        if !module.name.is_empty() {
            // Without its folder, which no prefix map has been applied to.
            let name = module.name.rsplit('/').next().unwrap_or_default();
            let file = Symbol::local(
                name.into(),
                elf::STT_FILE,
                Site {
                    section: 0,
                    offset: 0,
                },
            );
            builder.add_local(Symbol {
                section: Err(elf::SHN_ABS),
                ..file
            });
        }
        // Imports go by name: their order in the module depends on who thought of declaring them first.
        let mut symbols: Vec<_> = module.symbols.iter().collect();
        symbols.sort_by_key(|&(id, symbol)| {
            (layout.symbols[id] == Definition::Imported).then_some(&symbol.name)
        });
        for (id, symbol) in symbols {
            builder.add_named(id, symbol, layout.symbols[id])?;
        }
        let mut pending = Vec::new();
        for index in 0..layout.sections.len() {
            let relocations = std::mem::take(&mut layout.sections[index].relocations);
            let mut translated = Vec::with_capacity(relocations.len());
            for relocation in relocations {
                let relocation = thread_relative(relocation, &mut layout.sections[index], module);
                let (entry, addend) = builder.resolve(relocation, layout);
                translated.push((
                    entry,
                    builder.encode(relocation, addend, &mut layout.sections[index])?,
                ));
            }
            pending.push(translated);
        }
        builder.mark_copies(&layout.sections);
        let groups = builder.groups(module, &layout.sections);
        let mut table = builder.table;
        let number = |entry| match entry {
            Entry::Local(index) => 1 + index as u32,
            Entry::Global(index) => 1 + (table.locals.len() + index) as u32,
        };
        let finish = |(entry, rel)| Rel {
            r_sym: number(entry),
            ..rel
        };
        table.relocations = pending
            .into_iter()
            .map(|list| list.into_iter().map(finish).collect())
            .collect();
        table.groups = groups
            .into_iter()
            .map(|(entry, sections)| Group {
                signature: number(entry),
                sections,
            })
            .collect();
        Ok(table)
    }
}

/// gimli can relocate only the operand of `DW_OP_addr`. For a thread-local symbol we need its offset, which
/// debuggers must not move with the module, so that operation becomes a constant of the same size.
fn thread_relative(relocation: Relocation, section: &mut Section, module: &Module) -> Relocation {
    match (
        relocation.anchor,
        module
            .target
            .container
            .relocation_number(ir_core::RelocationKind::ThreadLocal(
                ir_core::TlsRelocation::ModuleOffset,
            )),
    ) {
        (Anchor::Symbol(symbol), Some(kind))
            if !section.is_loaded && module.symbols[symbol].thread_local.is_some() =>
        {
            section.bytes[relocation.offset as usize - 1] = gimli::DW_OP_const8u.0;
            Relocation {
                field: Field::Native(kind),
                ..relocation
            }
        }
        _ => relocation,
    }
}

/// FNV-1a, which unlike a table's hash is the same on every machine.
fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

struct Builder<'a, 'n> {
    numbers: &'n Elf,
    table: SymbolTable<'a>,
    named: SecondaryMap<SymbolId, Option<Entry>>,
    sections: Vec<Option<Entry>>,
    labels: FxHashMap<Site, Entry>,
}

impl<'a> Builder<'a, '_> {
    fn add_local(&mut self, symbol: Symbol<'a>) -> Entry {
        self.table.locals.push(symbol);
        Entry::Local(self.table.locals.len() - 1)
    }

    fn add_named(
        &mut self,
        id: SymbolId,
        symbol: &'a ir_core::Symbol,
        definition: Definition,
    ) -> Result<(), Error> {
        let is_local = matches!(symbol.linkage, Linkage::Private | Linkage::Internal);
        let kind = match symbol.kind {
            _ if symbol.thread_local.is_some() => elf::STT_TLS,
            _ if definition == Definition::Imported => elf::STT_NOTYPE,
            SymbolKind::Function if symbol.is_indirect => elf::STT_GNU_IFUNC,
            SymbolKind::Function => elf::STT_FUNC,
            SymbolKind::Data => elf::STT_OBJECT,
            SymbolKind::Label => elf::STT_NOTYPE,
        };
        let (section, value, size) = match definition {
            Definition::Unused => return Ok(()),
            Definition::Placed { .. }
                if symbol.linkage == Linkage::Private && kind != elf::STT_TLS =>
            {
                return Ok(());
            }
            Definition::Imported if is_local => {
                return Err(Error::new(format!(
                    "`{}` is local to the module, but is never defined",
                    symbol.name
                )));
            }
            Definition::Imported => (Err(elf::SHN_UNDEF), 0, 0),
            Definition::Common { size, align } => (Err(elf::SHN_COMMON), align.into(), size),
            Definition::Placed { site, size } => (Ok(site.section), site.offset, size),
        };
        let binding = match symbol.linkage {
            Linkage::Private | Linkage::Internal => elf::STB_LOCAL,
            Linkage::External | Linkage::Common => elf::STB_GLOBAL,
            Linkage::Weak => elf::STB_WEAK,
        };
        let visibility = match symbol.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let name = symbol.name.as_str().into();
        let symbol = Symbol {
            name,
            info: binding | kind,
            other: visibility.into(),
            section,
            value,
            size,
        };
        self.named[id] = Some(if is_local {
            self.add_local(symbol)
        } else {
            self.table.globals.push(symbol);
            Entry::Global(self.table.globals.len() - 1)
        });
        Ok(())
    }

    /// When GNU ld drops a comdat's code, it points that code's DWARF at the copy that it keeps, if the two have
    /// the same size and symbols. Another compiler's copy has its variables elsewhere, so a label tells ours apart.
    fn mark_copies(&mut self, sections: &[Section]) {
        for (index, section) in sections
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_code && it.comdat.is_some())
        {
            let name = format!(".Lcopy.{:x}", fingerprint(&section.bytes));
            self.add_local(Symbol::local(
                name.into(),
                elf::STT_NOTYPE,
                Site {
                    section: index,
                    offset: 0,
                },
            ));
        }
    }

    /// Each comdat's signature and sections. One that is named after no symbol gets a local one.
    fn groups(&mut self, module: &Module, sections: &[Section]) -> Vec<(Entry, Vec<usize>)> {
        let members = module
            .symbols
            .iter()
            .filter(|(_, symbol)| symbol.comdat.as_ref() == Some(&symbol.name));
        let namesakes: FxHashMap<_, _> = members
            .filter_map(|(id, symbol)| Some((&symbol.name, self.named[id]?)))
            .collect();
        let (mut groups, mut numbers) = (Vec::new(), FxHashMap::default());
        for (section, comdat) in sections
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it.comdat.as_ref()?)))
        {
            let number = *numbers.entry(comdat).or_insert_with(|| {
                let stand_in = || {
                    Symbol::local(
                        comdat.clone().into(),
                        elf::STT_NOTYPE,
                        Site { section, offset: 0 },
                    )
                };
                groups.push((
                    namesakes
                        .get(comdat)
                        .copied()
                        .unwrap_or_else(|| self.add_local(stand_in())),
                    Vec::new(),
                ));
                groups.len() - 1
            });
            groups[number].1.push(section);
        }
        groups
    }

    /// The symbol and addend that stand for a relocation's target.
    fn resolve(&mut self, relocation: Relocation, layout: &Layout) -> (Entry, i64) {
        let Relocation {
            field,
            anchor,
            addend,
            ..
        } = relocation;
        let site = match anchor {
            Anchor::Symbol(symbol) => match (self.named[symbol], layout.symbols[symbol]) {
                (Some(entry), _) => return (entry, addend),
                (None, Definition::Placed { site, .. }) => site,
                _ => unreachable!(
                    "debug information refers only to symbols that the object has anyway"
                ),
            },
            Anchor::Site(site) => site,
            Anchor::StackPointer => unreachable!("only a Wasm function has that as its frame base"),
            Anchor::Debug(id) => {
                let section = layout
                    .sections
                    .iter()
                    .rposition(|section| section.name == id.name());
                return (
                    self.section(
                        section.expect("a debug section that is referred to has contents"),
                    ),
                    addend,
                );
            }
        };
        // In merged strings, a section's addend picks the string, so it cannot also be a distance from one.
        // And we cannot know that a native field is a plain sum: it may ask for a table entry, say.
        let is_exact = addend == 0 && self.numbers.has_addends;
        if matches!(field, Field::Native(_))
            || layout.sections[site.section].is_strings && !is_exact
        {
            (self.label(site), addend)
        } else {
            (
                self.section(site.section),
                addend.wrapping_add_unsigned(site.offset),
            )
        }
    }

    fn section(&mut self, section: usize) -> Entry {
        let symbol = || Symbol::local("".into(), elf::STT_SECTION, Site { section, offset: 0 });
        let entry = self.sections[section].unwrap_or_else(|| self.add_local(symbol()));
        *self.sections[section].insert(entry)
    }

    fn label(&mut self, site: Site) -> Entry {
        if let Some(&entry) = self.labels.get(&site) {
            return entry;
        }
        let entry = self.add_local(Symbol::local(
            format!(".L{}", self.labels.len()).into(),
            elf::STT_NOTYPE,
            site,
        ));
        self.labels.insert(site, entry);
        entry
    }

    fn encode(
        &self,
        relocation: Relocation,
        addend: i64,
        section: &mut Section,
    ) -> Result<Rel, Error> {
        let (kind, size) = match relocation.field {
            Field::Absolute(4) => (self.numbers.absolute32, 4),
            Field::Absolute(size) => (self.numbers.address, size.into()),
            Field::Relative => (self.numbers.relative32, 4),
            Field::Native(kind) if addend != 0 && !self.numbers.has_addends => {
                let name = &section.name;
                let why = "this target wants it in the instruction's bytes";
                return Err(Error::new(format!(
                    "a relocation of type {kind} in `{name}` has an addend, but {why}"
                )));
            }
            Field::Native(kind) => (kind, 0),
        };
        if !self.numbers.has_addends {
            let (field, mut word) = (
                &mut section.bytes[relocation.offset as usize..][..size],
                [0; 8],
            );
            word[..size].copy_from_slice(field);
            field.copy_from_slice(
                &i64::from_le_bytes(word).wrapping_add(addend).to_le_bytes()[..size],
            );
        }
        Ok(Rel {
            r_offset: relocation.offset,
            r_sym: 0,
            r_type: elf::RelocationType(kind),
            r_addend: addend,
        })
    }
}
