//! `.debug_gnu_pubnames` and `.debug_gnu_pubtypes`, from which a linker makes gdb's index.
//!
//! They are the tables of DWARF 4, section 6.1.1, with one more byte for each name, which says what
//! kind of thing it is. A linker has no other way to learn the names in a `.dwo` file.

use gimli::constants::*;
use gimli::write::{
    AttributeValue, DebuggingInformationEntry, Dwarf, Result, StringTable, Unit, UnitEntryId,
    UnitId, Writer,
};
use gimli::{Format, SectionId};
use object_writer::Section;

use crate::entry_offsets::entry_offsets;
use crate::recorder::Recorder;

const VERSION: u16 = 2;

/// The bits of that byte.
const TYPE: u8 = 1 << 4;
const VARIABLE: u8 = 2 << 4;
const FUNCTION: u8 = 3 << 4;
const IS_STATIC: u8 = 1 << 7;

const CXX: [DwLang; 7] = [
    DW_LANG_C_plus_plus,
    DW_LANG_C_plus_plus_03,
    DW_LANG_C_plus_plus_11,
    DW_LANG_C_plus_plus_14,
    DW_LANG_C_plus_plus_17,
    DW_LANG_C_plus_plus_20,
    DW_LANG_C_plus_plus_23,
];

/// The entries whose children are named after them.
const SCOPES: [DwTag; 5] = [
    DW_TAG_namespace,
    DW_TAG_class_type,
    DW_TAG_structure_type,
    DW_TAG_union_type,
    DW_TAG_enumeration_type,
];

/// One unit's part of the tables.
pub(crate) struct PublicUnit {
    /// Its position among the units in the object's `.debug_info`, where it may be a skeleton.
    position: usize,
    id: UnitId,
    names: Vec<PublicName>,
}

impl PublicUnit {
    /// Chooses the names of a finished unit, whose attributes must still have their plain forms.
    pub(crate) fn new(position: usize, id: UnitId, dwarf: &Dwarf) -> Self {
        let names = public_names(dwarf.units.get(id), &dwarf.strings);
        Self {
            position,
            id,
            names,
        }
    }

    /// Fills in the offsets of the entries. `dwarf` has this unit, and has been written.
    pub(crate) fn find_offsets(&mut self, dwarf: &mut Dwarf) -> Result<()> {
        let offsets = entry_offsets(dwarf, self.id, self.names.iter().map(|name| name.entry))?;
        for (name, offset) in self.names.iter_mut().zip(offsets) {
            name.offset = offset;
        }
        Ok(())
    }
}

struct PublicName {
    entry: UnitEntryId,
    /// The entry's distance from the start of its unit, once that has been written.
    offset: u64,
    flags: u8,
    /// The name, with those of the scopes around it.
    text: Vec<u8>,
}

/// The definitions that can be named from outside a function.
fn public_names(unit: &Unit, strings: &StringTable) -> Vec<PublicName> {
    let root = unit.get(unit.root());
    let language = root.get(DW_AT_language);
    let is_language = |it: &DwLang| language == Some(&AttributeValue::Udata(it.0.into()));
    let is_cxx = CXX.iter().any(is_language);

    let mut names = Vec::new();
    let mut pending = vec![root];
    while let Some(scope) = pending.pop() {
        for &id in scope.children() {
            let entry = unit.get(id);
            if SCOPES.contains(&entry.tag()) {
                pending.push(entry);
            }
            // The abstract entry stands for all instances of a function.
            if entry
                .get(DW_AT_declaration)
                .or(entry.get(DW_AT_abstract_origin))
                .is_some()
            {
                continue;
            }
            let declaration = match entry.get(DW_AT_specification) {
                Some(&AttributeValue::UnitRef(declaration)) => unit.get(declaration),
                _ => entry,
            };
            if let Some(flags) = flags(entry.tag(), declaration, is_cxx)
                && let Some(text) = qualified_name(declaration, unit, strings)
            {
                names.push(PublicName {
                    entry: id,
                    offset: 0,
                    flags,
                    text,
                });
            }
        }
    }
    names
}

/// What gdb takes an entry for, or `None` if it is no symbol.
#[allow(non_upper_case_globals)]
fn flags(tag: DwTag, declaration: &DebuggingInformationEntry, is_cxx: bool) -> Option<u8> {
    let is_external = declaration.get(DW_AT_external).is_some();
    let (kind, is_global) = match tag {
        DW_TAG_subprogram => (FUNCTION, is_external),
        DW_TAG_variable => (VARIABLE, is_external),
        DW_TAG_enumerator => (VARIABLE, is_cxx),
        DW_TAG_namespace => (TYPE, true),
        DW_TAG_base_type | DW_TAG_typedef => (TYPE, false),
        _ if SCOPES.contains(&tag) => (TYPE, is_cxx),
        _ => return None,
    };
    Some(if is_global { kind } else { kind | IS_STATIC })
}

fn qualified_name(
    entry: &DebuggingInformationEntry,
    unit: &Unit,
    strings: &StringTable,
) -> Option<Vec<u8>> {
    let mut parts = vec![name(entry, strings)?];
    let mut inner = entry;
    while let Some(scope) = inner.parent().map(|parent| unit.get(parent))
        && SCOPES.contains(&scope.tag())
    {
        // The enumerators of a plain enumeration belong to the scope around it.
        if scope.tag() != DW_TAG_enumeration_type || scope.get(DW_AT_enum_class).is_some() {
            parts.extend(name(scope, strings));
        }
        inner = scope;
    }
    parts.reverse();
    Some(parts.join(&b"::"[..]))
}

fn name<'a>(entry: &'a DebuggingInformationEntry, strings: &'a StringTable) -> Option<&'a [u8]> {
    match entry.get(DW_AT_name) {
        Some(AttributeValue::String(text)) => Some(text),
        Some(&AttributeValue::StringRef(id)) => Some(strings.get(id)),
        _ => (entry.tag() == DW_TAG_namespace).then_some(b"(anonymous namespace)"),
    }
}

/// Both sections, if there are `units`. `.debug_info` has this size, and its units at these
/// offsets.
pub(crate) fn public_sections(
    units: &[PublicUnit],
    unit_offsets: &[usize],
    info_size: usize,
    format: Format,
) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for kind in [SectionId::DebugGnuPubNames, SectionId::DebugGnuPubTypes] {
        let mut output = Recorder::new();
        let is_wanted = |name: &&PublicName| {
            (name.flags & !IS_STATIC == TYPE) == (kind == SectionId::DebugGnuPubTypes)
        };
        for unit in units {
            let end = unit_offsets.get(unit.position + 1).unwrap_or(&info_size);
            let extent = unit_offsets[unit.position]..*end;
            write_table(
                &mut output,
                extent,
                unit.names.iter().filter(is_wanted),
                format,
            )?;
        }
        sections.extend(output.take(kind));
    }
    Ok(sections)
}

fn write_table<'a>(
    output: &mut Recorder,
    unit: std::ops::Range<usize>,
    names: impl Iterator<Item = &'a PublicName>,
    format: Format,
) -> Result<()> {
    let size = format.word_size();
    let length_field = output.write_initial_length(format)?;
    let start = output.len();
    output.write_u16(VERSION)?;
    output.write_offset(unit.start, SectionId::DebugInfo, size)?;
    output.write_udata(unit.len() as u64, size)?;
    for name in names {
        output.write_udata(name.offset, size)?;
        output.write_u8(name.flags)?;
        output.write(&name.text)?;
        output.write_u8(0)?;
    }
    output.write_udata(0, size)?;
    output.write_initial_length_at(length_field, (output.len() - start) as u64, format)
}
