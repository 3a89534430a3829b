//! Comdats as ELF section groups. Of the groups with one signature, the linker keeps the first,
//! unless they are plain groups, which only tie their sections together.

use ir_core::Module;
use rustc_hash::{FxHashMap, FxHashSet};

use super::symbols::{SymbolRef, SymbolTable};
use crate::layout::Layout;
use crate::section::{SectionId, Site};

/// The sections of one comdat.
pub(super) struct Group {
    /// A symbol that has the comdat's name.
    pub signature: SymbolRef,
    pub sections: Vec<SectionId>,
    pub keeps_duplicates: bool,
}

/// The groups in the order of their first sections.
pub(super) fn collect(module: &Module, layout: &Layout, symbols: &mut SymbolTable) -> Vec<Group> {
    let mut signatures = FxHashMap::default();
    for (id, symbol) in &module.symbols {
        if symbol.comdat.as_ref() == Some(&symbol.name)
            && let Some(entry) = symbols.named(id)
        {
            signatures.insert(&symbol.name, entry);
        }
    }

    let members = module.symbols.values().filter(|it| it.keeps_duplicates);
    let plain_groups: FxHashSet<_> = members.flat_map(|symbol| &symbol.comdat).collect();

    let mut groups = Vec::new();
    let mut group_indices = FxHashMap::default();
    for (id, section) in &layout.sections {
        let Some(comdat) = &section.comdat else {
            continue;
        };
        let index = *group_indices.entry(comdat).or_insert(groups.len());
        if index == groups.len() {
            // A comdat that is named after none of its symbols gets a local one.
            let signature = match signatures.get(comdat) {
                Some(&symbol) => symbol,
                None => symbols.add_label(comdat.clone(), Site::start_of(id)),
            };
            groups.push(Group {
                signature,
                sections: Vec::new(),
                keeps_duplicates: plain_groups.contains(comdat),
            });
        }
        groups[index].sections.push(id);
    }
    groups
}

/// Gives the code of each comdat a label that depends on its bytes.
///
/// When GNU ld drops a comdat's code, it points that code's debug information at the copy that it
/// keeps, if the two have the same size and symbols. Another compiler's copy has its variables
/// elsewhere, so ours must not look the same.
pub(super) fn label_comdat_code(layout: &Layout, symbols: &mut SymbolTable) {
    for (id, section) in &layout.sections {
        if section.is_code && section.comdat.is_some() {
            let name = format!(".Lcopy.{:x}", fingerprint(&section.bytes));
            symbols.add_label(name, Site::start_of(id));
        }
    }
}

/// The FNV-1a hash, which unlike that of a hash table is the same on every machine.
fn fingerprint(bytes: &[u8]) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(PRIME);
    bytes.iter().fold(OFFSET_BASIS, step)
}
