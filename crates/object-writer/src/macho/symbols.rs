//! The Mach-O symbol table.
//!
//! A name gets an underscore in front. Private symbols are listed too, since dsymutil drops the
//! description of whatever has no symbol. A subsection without a name gets a *label*: a symbol that
//! begins with `l`, which the linker leaves out of the program.

use ir_core::{Error, Linkage, Module, SecondaryMap, Symbol, SymbolId, SymbolKind, Visibility};
use object::write::{self, Object, SymbolSection};
use object::{SymbolFlags, SymbolScope, macho};
use rustc_hash::FxHashMap;

use super::MAX_ALIGN;
use super::headers::THREAD_DESCRIPTORS;
use super::sections::Sections;
use crate::layout::{Definition, Layout};
use crate::section::{Section, SectionKind, Site};

/// A descriptor has three words: a function that finds the thread's copy, a key for that function,
/// and the address of the first value.
const DESCRIPTOR_SIZE: u64 = 24;
pub(super) const DESCRIPTOR_IMAGE_OFFSET: u64 = 16;
/// The function that each descriptor begins with. The loader replaces it.
const BOOTSTRAP: &str = "__tlv_bootstrap";

/// The descriptor for which a thread-local's symbol stands, and the image of its first value.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    pub site: Site,
    pub image: Site,
}

/// Adds a descriptor for each thread-local that is defined, and makes that its definition.
pub(super) fn add_thread_descriptors(module: &Module, layout: &mut Layout) -> Vec<Descriptor> {
    let mut section = Section::named(SectionKind::Other, THREAD_DESCRIPTORS.into(), Vec::new());
    section.align = 8;
    let start = Site::start_of(layout.sections.next_key());
    let mut descriptors = Vec::new();
    let mut by_image = FxHashMap::default();
    for id in module.symbols.keys() {
        let Definition::Placed { site: image, .. } = layout.symbols[id] else {
            continue;
        };
        if !layout.sections[image.section].is_thread_local {
            continue;
        }
        let site = *by_image.entry(image).or_insert_with(|| {
            let site = start.plus(section.size);
            section.subsections.push(site.offset);
            section.size += DESCRIPTOR_SIZE;
            descriptors.push(Descriptor { site, image });
            site
        });
        let size = DESCRIPTOR_SIZE;
        layout.symbols[id] = Definition::Placed { site, size };
    }
    if !descriptors.is_empty() {
        layout.sections.push(section);
    }
    descriptors
}

/// The file's symbols, by what they stand for.
#[derive(Default)]
pub(super) struct SymbolTable {
    named: SecondaryMap<SymbolId, Option<write::SymbolId>>,
    /// For the start of each subsection, a symbol that no other object's can replace.
    starts: FxHashMap<Site, write::SymbolId>,
    pub descriptors: Vec<Descriptor>,
    pub bootstrap: Option<write::SymbolId>,
}

impl SymbolTable {
    pub(super) fn new(
        file: &mut Object,
        module: &Module,
        layout: &Layout,
        sections: &Sections,
        descriptors: Vec<Descriptor>,
    ) -> Result<Self, Error> {
        let mut table = Self::default();
        for (id, symbol) in layout.used_symbols(module) {
            check(symbol, layout.symbols[id])?;
            // A relocation reaches such a block from the start of its function.
            if symbol.linkage == Linkage::Private && symbol.kind == SymbolKind::Label {
                continue;
            }
            let name = format!("_{}", symbol.name);
            let entry = file.add_symbol(entry(name, symbol, layout.symbols[id], sections));
            table.named[id] = Some(entry);
            let Definition::Placed { site, .. } = layout.symbols[id] else {
                continue;
            };
            if symbol.is_retained || symbol.associated.is_some() {
                add_description(file, entry, macho::N_NO_DEAD_STRIP);
            }
            if layout.subsection_of(site) != site {
                add_description(file, entry, macho::N_ALT_ENTRY);
            } else if !is_weak(symbol) {
                table.starts.entry(site).or_insert(entry);
            }
        }
        table.label_subsections(file, layout, sections);
        if !descriptors.is_empty() {
            table.bootstrap = Some(file.add_symbol(undefined(BOOTSTRAP.into())));
        }
        table.descriptors = descriptors;
        Ok(table)
    }

    fn label_subsections(&mut self, file: &mut Object, layout: &Layout, sections: &Sections) {
        for (id, section) in &layout.sections {
            if !section.kind.is_loaded() {
                continue;
            }
            for &offset in [0].iter().chain(&section.subsections) {
                let site = Site::start_of(id).plus(offset);
                let number = self.starts.len();
                self.starts.entry(site).or_insert_with(|| {
                    file.add_symbol(local(format!("l.{number}"), site, sections))
                });
            }
        }
    }

    /// The entry of one of the module's symbols, unless it was left out.
    pub(super) fn named(&self, symbol: SymbolId) -> Option<write::SymbolId> {
        self.named[symbol]
    }

    /// The symbol of the subsection that holds a site, and how far past that symbol the site is.
    pub(super) fn nearest(&self, site: Site, layout: &Layout) -> (write::SymbolId, i64) {
        let start = layout.subsection_of(site);
        (self.starts[&start], (site.offset - start.offset) as i64)
    }
}

fn check(symbol: &Symbol, definition: Definition) -> Result<(), Error> {
    let complaint = match definition {
        _ if symbol.is_indirect => "is an indirect function, which needs ELF",
        Definition::Common { .. } if symbol.thread_local.is_some() => {
            "is a common thread-local, which Mach-O does not have"
        }
        Definition::Common { align, .. } if u64::from(align) > MAX_ALIGN => {
            "is aligned to more than Mach-O allows"
        }
        _ => return Ok(()),
    };
    Err(symbol.error(complaint))
}

/// Mach-O has no comdats. The linker keeps one of each weak definition, which has the same effect.
fn is_weak(symbol: &Symbol) -> bool {
    let has_copies = symbol.comdat.is_some() && !symbol.keeps_duplicates;
    match symbol.linkage {
        Linkage::Private | Linkage::Internal => false,
        Linkage::External => has_copies,
        Linkage::Weak | Linkage::Common => true,
    }
}

fn entry(
    name: String,
    symbol: &Symbol,
    definition: Definition,
    sections: &Sections,
) -> write::Symbol {
    let scope = match symbol.visibility {
        _ if symbol.linkage.is_local() => SymbolScope::Compilation,
        Visibility::Hidden => SymbolScope::Linkage,
        // A library's references to its own strong definitions are never preempted.
        Visibility::Default | Visibility::Protected => SymbolScope::Dynamic,
    };
    match definition {
        Definition::Placed { site, .. } => write::Symbol {
            scope,
            weak: is_weak(symbol),
            ..local(name, site, sections)
        },
        Definition::Imported => write::Symbol {
            weak: symbol.linkage == Linkage::Weak,
            ..undefined(name)
        },
        Definition::Common { size, align } => write::Symbol {
            scope,
            section: SymbolSection::Common,
            value: align.into(),
            // A size of zero would make it an import.
            size: size.max(1),
            ..undefined(name)
        },
        Definition::Unused | Definition::Absolute(_) => {
            unreachable!("the symbol is used, and there is no assembly")
        }
    }
}

fn undefined(name: String) -> write::Symbol {
    write::Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: object::SymbolKind::Unknown,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}

fn local(name: String, site: Site, sections: &Sections) -> write::Symbol {
    let (section, value) = sections.locate(site);
    write::Symbol {
        value,
        scope: SymbolScope::Compilation,
        section: SymbolSection::Section(section),
        ..undefined(name)
    }
}

fn add_description(file: &mut Object, symbol: write::SymbolId, bit: macho::SymbolDesc) {
    if let SymbolFlags::MachO { n_desc, .. } = file.symbol_flags_mut(symbol) {
        *n_desc |= bit;
    }
}
