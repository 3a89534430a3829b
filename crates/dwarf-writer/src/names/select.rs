//! Chooses the entries and names of a unit that go into the index.
//!
//! The rules are those of DWARF 5, section 6.1.1.1, as lldb expects them: a variable is also found
//! by its linkage name, a constant is found like a variable, and so is the alias of a namespace.

use gimli::constants::*;
use gimli::write::{AttributeValue, DebuggingInformationEntry, StringTable, Unit, UnitEntryId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{IndexedEntry, Name, Names, Parent};

const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";

/// An entry may inherit its name from an abstract entry, and that one from a declaration.
const MAX_INHERITANCE: usize = 2;

/// The tables of strings that selecting needs.
pub(crate) struct Strings<'a> {
    /// The table that the index refers to. It gains the names that it lacks.
    pub object: &'a mut StringTable,
    /// The table that the unit refers to, if that is the one of a `.dwo` file.
    pub split: Option<&'a StringTable>,
}

/// The entries to index. Only the variables among `statics` can be found from outside their scope.
pub(crate) fn select(
    unit: &Unit,
    statics: &FxHashSet<UnitEntryId>,
    strings: Strings,
) -> Vec<IndexedEntry> {
    let mut namer = Namer {
        unit,
        strings,
        by_origin: FxHashMap::default(),
    };
    let mut indexed = Vec::new();
    // Each entry whose children are still to be visited, and what it is to them.
    let mut pending = vec![(unit.get(unit.root()), Parent::Unindexed)];
    while let Some((owner, parent)) = pending.pop() {
        for &id in owner.children() {
            let entry = unit.get(id);
            let mut as_parent = Parent::Unindexed;
            if entry.get(DW_AT_declaration).is_some() {
                as_parent = Parent::Unknown;
            } else if is_wanted(entry, statics)
                && let names = namer.names(entry)
                && names != [None, None]
            {
                as_parent = Parent::Indexed(indexed.len());
                // Most records are of inlined calls, and no debugger looks for one by its parent.
                let is_call = entry.tag() == DW_TAG_inlined_subroutine;
                let parent = if is_call { Parent::Unknown } else { parent };
                indexed.push(IndexedEntry {
                    id,
                    offset: 0,
                    tag: entry.tag(),
                    parent,
                    names,
                });
            }
            if entry.children().len() != 0 {
                pending.push((entry, as_parent));
            }
        }
    }
    indexed
}

/// Whether a definition belongs in the index, if it has a name.
#[allow(non_upper_case_globals)]
fn is_wanted(entry: &DebuggingInformationEntry, statics: &FxHashSet<UnitEntryId>) -> bool {
    let has = |name| entry.get(name).is_some();
    match entry.tag() {
        DW_TAG_subprogram | DW_TAG_inlined_subroutine | DW_TAG_label => {
            has(DW_AT_low_pc) || has(DW_AT_ranges)
        }
        DW_TAG_variable => {
            statics.contains(&entry.id()) && (has(DW_AT_location) || has(DW_AT_const_value))
        }
        // These are found through what they are a part of.
        DW_TAG_formal_parameter
        | DW_TAG_member
        | DW_TAG_enumerator
        | DW_TAG_module
        | DW_TAG_template_type_parameter
        | DW_TAG_template_value_parameter
        | DW_TAG_GNU_template_template_param
        | DW_TAG_GNU_template_parameter_pack => false,
        _ => true,
    }
}

/// Finds the names of entries.
struct Namer<'a> {
    unit: &'a Unit,
    strings: Strings<'a>,
    /// The names of abstract entries, which many inlined calls share.
    by_origin: FxHashMap<UnitEntryId, Names>,
}

impl<'a> Namer<'a> {
    fn names(&mut self, entry: &'a DebuggingInformationEntry) -> Names {
        let Some(&AttributeValue::UnitRef(origin)) = entry.get(DW_AT_abstract_origin) else {
            return self.find_names(entry);
        };
        if let Some(&names) = self.by_origin.get(&origin) {
            return names;
        }
        let names = self.find_names(entry);
        self.by_origin.insert(origin, names);
        names
    }

    fn find_names(&mut self, entry: &'a DebuggingInformationEntry) -> Names {
        let mut name = self.name(entry, DW_AT_name);
        if name.is_none() && entry.tag() == DW_TAG_namespace {
            name = self.add(&AttributeValue::String(ANONYMOUS_NAMESPACE.into()));
        }
        let linkage_name = self.name(entry, DW_AT_linkage_name);
        [name, linkage_name.filter(|_| linkage_name != name)]
    }

    /// The name that an entry has or inherits as this attribute.
    fn name(&mut self, mut entry: &'a DebuggingInformationEntry, attribute: DwAt) -> Option<Name> {
        for _ in 0..=MAX_INHERITANCE {
            if let Some(value) = entry.get(attribute) {
                return self.add(value);
            }
            let origin = entry.get(DW_AT_abstract_origin);
            let &AttributeValue::UnitRef(next) = origin.or(entry.get(DW_AT_specification))? else {
                return None;
            };
            entry = self.unit.get(next);
        }
        None
    }

    /// Makes sure that the object's table has a text, unless that is empty.
    fn add(&mut self, value: &AttributeValue) -> Option<Name> {
        let object = &mut *self.strings.object;
        let id = match (value, self.strings.split) {
            (AttributeValue::String(text), _) if !text.is_empty() => object.add(text.as_slice()),
            (&AttributeValue::StringRef(id), Some(split)) => object.add(split.get(id)),
            (&AttributeValue::StringRef(id), None) => id,
            _ => return None,
        };
        let text = str::from_utf8(object.get(id)).expect("names are made from Rust's strings");
        Some(Name {
            hash: gimli::case_folding_djb_hash(text),
            offset: object.offset(id).0,
        })
    }
}
