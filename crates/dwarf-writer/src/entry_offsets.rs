//! Finds where gimli has put some entries.
//!
//! gimli does not tell its offsets, but it does fill them into references from other units. So it
//! is given one more unit, which refers to each entry and is written to sections that we throw away.

use gimli::write::{
    AttributeValue, DebugInfoRef, Dwarf, Expression, LineProgram, Result, Sections, Unit,
    UnitEntryId, UnitId,
};
use gimli::{Encoding, SectionId};
use object_writer::{Anchor, DebugSection};

use crate::recorder::Recorder;

/// The distance of each entry from the start of its unit, which must have been written.
pub(crate) fn entry_offsets(
    dwarf: &mut Dwarf,
    unit: UnitId,
    entries: impl Iterator<Item = UnitEntryId>,
) -> Result<Vec<u64>> {
    let encoding = dwarf.units.get(unit).encoding();
    let root = dwarf.units.get(unit).root();
    let mut references = Expression::new();
    for entry in std::iter::once(root).chain(entries) {
        references.op_call_ref(DebugInfoRef::Entry(unit, entry));
    }
    let offsets = resolve(references, dwarf, encoding)?;
    let start = offsets[0] - header_size(encoding);
    Ok(offsets[1..].iter().map(|offset| offset - start).collect())
}

/// The offset in `.debug_info` of each entry that an expression refers to, in order.
fn resolve(references: Expression, dwarf: &mut Dwarf, encoding: Encoding) -> Result<Vec<u64>> {
    let mut probe = Unit::new(encoding, LineProgram::none());
    let root = probe.get_mut(probe.root());
    root.set(gimli::DW_AT_location, AttributeValue::Exprloc(references));
    dwarf.units.add(probe);

    // This skips the units that have been written already.
    let mut scratch = Sections::new(Recorder::new());
    let units = &mut dwarf.units;
    units.write(&mut scratch, &mut dwarf.line_strings, &mut dwarf.strings)?;
    let info = scratch.debug_info.take(SectionId::DebugInfo);
    let mut relocations = info.expect("the probe has been written").relocations;
    relocations.retain(|relocation| relocation.anchor == Anchor::Debug(DebugSection::Info));
    Ok(relocations.iter().map(|it| it.addend as u64).collect())
}

/// gimli's header has the length, the version, the size of an address and the offset of the
/// abbreviations. Since version 5 it also has the unit's type (DWARF 5, section 7.5.1.1).
fn header_size(encoding: Encoding) -> u64 {
    let format = encoding.format;
    let common_size = format.initial_length_size() + 2 + 1 + format.word_size();
    let has_unit_type = encoding.version >= 5;
    u64::from(common_size) + u64::from(has_unit_type)
}
