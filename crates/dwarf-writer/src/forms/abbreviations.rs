//! Corrects the forms of stand-ins in a finished `.debug_abbrev` (DWARF 5, section 7.5.3).
//!
//! A stand-in is known by its form, which its attribute never has otherwise. Each
//! correction replaces one byte by another.

use gimli::Format;
use gimli::constants::*;

use super::Destination;

/// The attributes that may have an index in place of their address or string.
pub(super) const ADDRESS_ATTRIBUTES: [DwAt; 3] =
    [DW_AT_low_pc, DW_AT_call_return_pc, DW_AT_call_pc];
pub(super) const STRING_ATTRIBUTES: [DwAt; 5] = [
    DW_AT_name,
    DW_AT_linkage_name,
    DW_AT_GNU_template_name,
    DW_AT_producer,
    DW_AT_dwo_name,
];

/// The header of a skeleton or a split unit has eight more bytes than gimli writes. To make room
/// for them, the unit's first attribute is this one, as `DW_FORM_data8`. It ends up as a flag, which
/// takes no room and is true.
pub(crate) const DWO_ID_PLACEHOLDER: DwAt = DW_AT_use_UTF8;

/// Corrects all tables of the section.
pub(crate) fn correct_abbreviations(section: &mut [u8], destination: Destination, format: Format) {
    let mut cursor = Cursor { section, next: 0 };
    while cursor.next < cursor.section.len() {
        let is_end_of_table = cursor.number() == 0;
        if !is_end_of_table {
            correct_abbreviation(&mut cursor, destination, format);
        }
    }
}

/// Corrects the abbreviation whose code has just been read.
fn correct_abbreviation(cursor: &mut Cursor, destination: Destination, format: Format) {
    let tag_offset = cursor.next;
    let _tag = cursor.number();
    let _has_children = cursor.number();
    loop {
        let name = DwAt(cursor.number() as u16);
        let form_offset = cursor.next;
        let form = DwForm(cursor.number() as u16);
        if name == DW_AT_null {
            return;
        }
        if form == DW_FORM_implicit_const {
            cursor.number();
        }
        if let Some(wanted) = wanted_form(name, form, destination, format) {
            cursor.section[form_offset] = wanted.0 as u8;
        }
        if name == DWO_ID_PLACEHOLDER && destination == Destination::Object {
            cursor.section[tag_offset] = DW_TAG_skeleton_unit.0 as u8;
        }
    }
}

/// The form that a stand-in stands for.
fn wanted_form(
    name: DwAt,
    form: DwForm,
    destination: Destination,
    format: Format,
) -> Option<DwForm> {
    if form == DW_FORM_udata && ADDRESS_ATTRIBUTES.contains(&name) {
        Some(DW_FORM_addrx)
    } else if form == DW_FORM_udata && STRING_ATTRIBUTES.contains(&name) {
        Some(DW_FORM_strx)
    } else if form == DW_FORM_data4 && format == Format::Dwarf64 {
        Some(DW_FORM_ref4)
    } else if name == DW_AT_ranges && destination == Destination::SplitFile {
        Some(DW_FORM_rnglistx)
    } else if name == DWO_ID_PLACEHOLDER {
        Some(DW_FORM_flag_present)
    } else {
        None
    }
}

struct Cursor<'a> {
    section: &'a mut [u8],
    next: usize,
}

impl Cursor<'_> {
    /// Reads a ULEB128 number. It also skips a signed one, whose length is marked in the same way.
    fn number(&mut self) -> u64 {
        let rest = &self.section[self.next..];
        let last = rest.iter().position(|byte| byte & 0x80 == 0);
        let bytes = &rest[..=last.expect("gimli writes whole numbers")];
        self.next += bytes.len();
        let digits = bytes.iter().rev().map(|byte| u64::from(byte & 0x7f));
        digits.fold(0, |number, digit| number << 7 | digit)
    }
}
