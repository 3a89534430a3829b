//! Moves the commonest source positions from entries into abbreviations, as `DW_FORM_implicit_const`.
//!
//! Each such constant takes an abbreviation of its own, and only 127 of those have a code of one
//! byte. So few are moved: the file that most declarations are in, and the positions of the calls
//! that are inlined most often.

use gimli::write::{AttributeValue, DebuggingInformationEntry, Unit, UnitEntryId};
use gimli::{DW_AT_call_column, DW_AT_call_file, DW_AT_call_line, DW_AT_decl_file, DwAt};
use rustc_hash::FxHashSet;

use super::attributes::Uses;

const CALL_POSITION: [DwAt; 3] = [DW_AT_call_file, DW_AT_call_line, DW_AT_call_column];
const FILE_ATTRIBUTES: [DwAt; 2] = [DW_AT_decl_file, DW_AT_call_file];

/// A position saves about four bytes in each entry, and its abbreviation takes about 25.
const MIN_POSITION_USES: u32 = 24;
const MAX_POSITIONS: usize = 32;

pub(super) fn make_implicit(unit: &mut Unit, entries: &[UnitEntryId]) {
    let mut position_uses = Uses::new();
    let mut file_uses = Uses::new();
    let mut declaration_count: u32 = 0;
    for &entry in entries {
        let entry = unit.get(entry);
        if let Some(position) = call_position(entry) {
            position_uses.count(position);
        } else if let Some(file) = number(entry, DW_AT_decl_file) {
            file_uses.count(file);
            declaration_count += 1;
        }
    }
    let positions = position_uses.commonest_first(MIN_POSITION_USES);
    let positions: FxHashSet<_> = positions.into_iter().take(MAX_POSITIONS).collect();
    let main_file = file_uses.commonest_first(declaration_count / 2 + 1).pop();

    for &entry in entries {
        let entry = unit.get_mut(entry);
        let has_common_position = call_position(entry).is_some_and(|it| positions.contains(&it));
        for attribute in entry.attrs_mut() {
            let AttributeValue::Udata(value) = *attribute.get() else {
                continue;
            };
            let name = attribute.name();
            let is_main_file = Some(value) == main_file && FILE_ATTRIBUTES.contains(&name);
            if is_main_file || (has_common_position && CALL_POSITION.contains(&name)) {
                attribute.set(AttributeValue::ImplicitConst(value as i64));
            }
        }
    }
}

/// The file, line and column of an inlined call.
fn call_position(entry: &DebuggingInformationEntry) -> Option<[Option<u64>; 3]> {
    let is_call = entry.tag() == gimli::DW_TAG_inlined_subroutine;
    is_call.then(|| CALL_POSITION.map(|name| number(entry, name)))
}

fn number(entry: &DebuggingInformationEntry, name: DwAt) -> Option<u64> {
    match entry.get(name)? {
        &AttributeValue::Udata(number) => Some(number),
        _ => None,
    }
}
