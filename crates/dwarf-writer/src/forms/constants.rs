//! Moves the commonest source positions from entries into abbreviations, as `DW_FORM_implicit_const`.
//!
//! Each such constant takes an abbreviation of its own, and only 127 of those have a code of one
//! byte. So few are moved: the file that most declarations are in, and the positions of the calls
//! that are inlined most often.

use gimli::write::{AttributeValue, DebuggingInformationEntry};
use gimli::{DW_AT_call_column, DW_AT_call_file, DW_AT_call_line, DW_AT_decl_file, DwAt};
use rustc_hash::FxHashSet;

use super::attributes::Uses;

const CALL_POSITION: [DwAt; 3] = [DW_AT_call_file, DW_AT_call_line, DW_AT_call_column];
const FILE_ATTRIBUTES: [DwAt; 2] = [DW_AT_decl_file, DW_AT_call_file];

/// A position saves about four bytes in each entry, and its abbreviation takes about 25.
const MIN_POSITION_USES: u32 = 24;
const MAX_POSITIONS: usize = 32;

/// The file, line and column of an inlined call.
type CallPosition = [Option<u64>; 3];

/// How often the entries of one unit use each candidate for a constant.
pub(super) struct ConstantUses {
    positions: Uses<CallPosition>,
    files: Uses<u64>,
    declaration_count: u32,
}

impl ConstantUses {
    pub(super) fn new() -> Self {
        Self {
            positions: Uses::new(),
            files: Uses::new(),
            declaration_count: 0,
        }
    }

    pub(super) fn count(&mut self, entry: &DebuggingInformationEntry) {
        if let Some(position) = call_position(entry) {
            self.positions.count(position);
        } else if let Some(file) = number(entry, DW_AT_decl_file) {
            self.files.count(file);
            self.declaration_count += 1;
        }
    }

    pub(super) fn choose(self) -> Constants {
        let positions = self.positions.commonest_first(MIN_POSITION_USES);
        let majority = self.declaration_count / 2 + 1;
        Constants {
            positions: positions.into_iter().take(MAX_POSITIONS).collect(),
            main_file: self.files.commonest_first(majority).pop(),
        }
    }
}

/// What one unit keeps in its abbreviations.
pub(super) struct Constants {
    positions: FxHashSet<CallPosition>,
    main_file: Option<u64>,
}

impl Constants {
    pub(super) fn make_implicit(&self, entry: &mut DebuggingInformationEntry) {
        let position = call_position(entry);
        let has_common_position = position.is_some_and(|it| self.positions.contains(&it));
        for attribute in entry.attrs_mut() {
            let AttributeValue::Udata(value) = *attribute.get() else {
                continue;
            };
            let name = attribute.name();
            let is_main_file = Some(value) == self.main_file && FILE_ATTRIBUTES.contains(&name);
            if is_main_file || (has_common_position && CALL_POSITION.contains(&name)) {
                attribute.set(AttributeValue::ImplicitConst(value as i64));
            }
        }
    }
}

fn call_position(entry: &DebuggingInformationEntry) -> Option<CallPosition> {
    let is_call = entry.tag() == gimli::DW_TAG_inlined_subroutine;
    is_call.then(|| CALL_POSITION.map(|name| number(entry, name)))
}

fn number(entry: &DebuggingInformationEntry, name: DwAt) -> Option<u64> {
    match entry.get(name)? {
        &AttributeValue::Udata(number) => Some(number),
        _ => None,
    }
}
