//! Which sections the linker may drop. In COFF only a *comdat* section can be dropped, whether as a
//! duplicate or as unused, and it has either a symbol that leads it or a section that it follows.
//!
//! GNU ld keeps every section that only follows another. So, as with GCC, each section of a group
//! that defines a name for other modules leads itself.

use ir_core::{Module, SecondaryMap, SymbolId};
use object::{ComdatKind, RelocationEncoding, RelocationFlags, RelocationKind, write};
use rustc_hash::{FxHashMap, FxHashSet};

use super::FileSections;
use super::symbols::SymbolTable;
use crate::layout::{Definition, Layout};
use crate::section::{Section, SectionId, SectionKind};

/// The symbol that names a comdat.
#[derive(Clone, Copy)]
pub(super) enum Leader {
    Symbol(SymbolId),
    /// The group defines no name for other modules, so it gets a symbol of its own.
    Group,
}

#[derive(Clone, Copy, Default)]
enum Role {
    /// The linker always keeps it.
    #[default]
    Plain,
    Leads(Leader, ComdatKind),
    Follows(SectionId),
    /// It is the unwind table of this section of code. GNU ld drops it with that code only if it is
    /// a comdat without a leader, and lld pairs such a one with the code by their names.
    Unwinds(SectionId),
}

/// The role of each section.
#[derive(Default)]
pub(super) struct Comdats {
    roles: SecondaryMap<SectionId, Role>,
    /// The name of each section's leader, if it leads.
    names: SecondaryMap<SectionId, Option<String>>,
}

impl Comdats {
    pub(super) fn new(module: &Module, layout: &Layout) -> Self {
        let mut comdats = Self::default();
        let owners = owners(module, layout);
        let members = module.symbols.values().filter(|it| it.keeps_duplicates);
        let plain_groups: FxHashSet<_> = members.flat_map(|symbol| &symbol.comdat).collect();
        let is_merged = |group: &&String| !plain_groups.contains(group);

        let mut group_leaders = FxHashMap::default();
        for (id, section) in &layout.sections {
            let Some(owner) = owners[id] else {
                continue;
            };
            let symbol = &module.symbols[owner];
            let kind = match section.comdat.as_ref().filter(is_merged) {
                Some(group) if !symbol.linkage.is_local() => {
                    group_leaders.entry(group).or_insert(id);
                    ComdatKind::Any
                }
                None if is_dropped_if_unused(section, layout) && !is_weak(symbol) => {
                    ComdatKind::NoDuplicates
                }
                _ => continue,
            };
            comdats.lead(id, Leader::Symbol(owner), kind, symbol.name.clone());
        }

        for (id, section) in &layout.sections {
            if let Some(group) = section.comdat.as_ref().filter(is_merged)
                && comdats.leader(id).is_none()
            {
                let first = *group_leaders.entry(group).or_insert(id);
                if first == id {
                    comdats.lead(
                        id,
                        Leader::Group,
                        ComdatKind::Any,
                        format!(".comdat.{group}"),
                    );
                } else {
                    comdats.roles[id] = Role::Follows(first);
                }
            }
        }
        for (id, section) in &layout.sections {
            if let (Role::Plain, Some(symbol)) = (comdats.roles[id], section.associated)
                && let Definition::Placed { site, .. } = layout.symbols[symbol]
            {
                let is_table = matches!(
                    section.kind,
                    SectionKind::FunctionTable | SectionKind::UnwindInfo
                );
                comdats.roles[id] = if is_table && comdats.is_merged(site.section) {
                    Role::Unwinds(site.section)
                } else {
                    comdats.role_beside(site.section)
                };
            }
        }
        comdats
    }

    fn lead(&mut self, id: SectionId, leader: Leader, kind: ComdatKind, name: String) {
        self.roles[id] = Role::Leads(leader, kind);
        self.names[id] = Some(name);
    }

    /// The role of a section that is to be kept for as long as `other` is.
    fn role_beside(&self, other: SectionId) -> Role {
        match self.roles[other] {
            Role::Leads(..) => Role::Follows(other),
            role => role,
        }
    }

    pub(super) fn leader(&self, id: SectionId) -> Option<Leader> {
        match self.roles[id] {
            Role::Leads(leader, _) => Some(leader),
            _ => None,
        }
    }

    /// The section of code that this one has to be named after, if there is one.
    pub(super) fn namesake(&self, id: SectionId) -> Option<SectionId> {
        match self.roles[id] {
            Role::Unwinds(code) => Some(code),
            _ => None,
        }
    }

    /// Whether the linker keeps only one of all objects' copies of the section.
    pub(super) fn is_merged(&self, id: SectionId) -> bool {
        matches!(self.roles[id], Role::Leads(_, ComdatKind::Any))
    }

    /// What tells a comdat's name from those of other sections of its kind: its leader's name.
    pub(super) fn suffix(&self, id: SectionId) -> Option<&str> {
        match self.roles[id] {
            Role::Follows(other) => self.names[other].as_deref(),
            _ => self.names[id].as_deref(),
        }
    }

    /// Adds a plain section that refers to each comdat which is retained, or which lists
    /// constructors or destructors. lld would otherwise drop those as unused.
    pub(super) fn add_roots(
        &self,
        file: &mut write::Object,
        layout: &Layout,
        symbols: &SymbolTable,
    ) -> write::Result<()> {
        let mut roots = None;
        for (id, section) in &layout.sections {
            let is_list = matches!(
                section.kind,
                SectionKind::InitArray { .. } | SectionKind::FiniArray
            );
            let leading = match self.roles[id] {
                _ if !is_list && !section.is_retained => continue,
                Role::Leads(..) => id,
                Role::Follows(other) => other,
                Role::Plain | Role::Unwinds(_) => continue,
            };
            let kind = write::SectionKind::ReadOnlyData;
            let roots =
                *roots.get_or_insert_with(|| file.add_section(Vec::new(), ".rdata".into(), kind));
            let relocation = write::Relocation {
                offset: file.append_section_data(roots, &[0; 4], 4),
                symbol: symbols.leader(leading),
                addend: 0,
                flags: RelocationFlags::Generic {
                    kind: RelocationKind::ImageOffset,
                    encoding: RelocationEncoding::Generic,
                    size: 32,
                },
            };
            file.add_relocation(roots, relocation)?;
        }
        Ok(())
    }

    pub(super) fn add_all(
        &self,
        file: &mut write::Object,
        sections: &FileSections,
        symbols: &SymbolTable,
    ) {
        for (id, &role) in self.roles.iter() {
            let (symbol, kind) = match role {
                Role::Plain => continue,
                Role::Leads(_, kind) => (symbols.leader(id), kind),
                Role::Follows(other) => match self.roles[other] {
                    Role::Leads(_, kind) => (symbols.leader(other), kind),
                    _ => unreachable!("a section follows only one that leads"),
                },
                Role::Unwinds(_) => (file.section_symbol(sections[id]), ComdatKind::Any),
            };
            file.add_comdat(write::Comdat {
                kind,
                symbol,
                sections: vec![sections[id]],
            });
        }
    }
}

/// The first symbol of each section that other modules see, or else its first symbol.
fn owners(module: &Module, layout: &Layout) -> SecondaryMap<SectionId, Option<SymbolId>> {
    let mut owners = SecondaryMap::<SectionId, Option<SymbolId>>::new();
    let is_local = |id: SymbolId| module.symbols[id].linkage.is_local();
    for id in module.symbols.keys() {
        if let Definition::Placed { site, .. } = layout.symbols[id]
            && owners[site.section].is_none_or(|owner| is_local(owner) && !is_local(id))
        {
            owners[site.section] = Some(id);
        }
    }
    owners
}

/// Whether the section was kept apart so that the linker can drop it if nothing uses it.
fn is_dropped_if_unused(section: &Section, layout: &Layout) -> bool {
    let is_separate = match section.kind {
        SectionKind::Text => layout.separate.functions,
        SectionKind::ReadOnlyData
        | SectionKind::RelocatedReadOnlyData
        | SectionKind::Data
        | SectionKind::Bss
        | SectionKind::ThreadData
        | SectionKind::ThreadBss => layout.separate.data,
        _ => false,
    };
    let has_other_rule = section.comdat.is_some() || section.associated.is_some();
    is_separate && !section.is_retained && !has_other_rule
}

/// A weak symbol is only another name for its definition, and so cannot lead.
fn is_weak(symbol: &ir_core::Symbol) -> bool {
    matches!(
        symbol.linkage,
        ir_core::Linkage::Weak | ir_core::Linkage::Common
    )
}
