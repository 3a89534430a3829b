//! `.debug_aranges`, which leads a debugger from an address to its unit (DWARF 5, section 6.1.2).
//!
//! gimli does not write this section, so its fields are spelled out here.

use gimli::SectionId;
use gimli::write::{Result, Writer};
use object_writer::Section;

use crate::code_ranges::{CodeRun, UnitCode};
use crate::recorder::{Recorder, site_address};

/// The table has a version of its own, which is the same in every version of DWARF.
const VERSION: u16 = 2;
/// The size of the length that begins a unit or a table, and that of an offset in a section.
const LENGTH_SIZE: usize = 4;
const OFFSET_SIZE: u8 = 4;
/// A header has the length, the version, the unit's offset, and the sizes of an address and of a
/// segment selector.
const HEADER_SIZE: usize = 12;
const SEGMENT_SELECTOR_SIZE: u8 = 0;

/// The section, unless no unit has code. `info` is the contents of `.debug_info`, which has these
/// units in this order. We find each unit's offset there by following their lengths.
pub(crate) fn section(
    units: &[UnitCode],
    info: &[u8],
    address_size: u8,
) -> Result<Option<Section>> {
    let mut output = Recorder::new();
    let mut unit_offset = 0;
    for unit in units {
        if !unit.runs.is_empty() {
            write_table(&mut output, unit_offset, &unit.runs, address_size)?;
        }
        let length = info[unit_offset..].first_chunk();
        let length = length.expect("a unit begins with its length");
        unit_offset += LENGTH_SIZE + u32::from_le_bytes(*length) as usize;
    }
    Ok(output.take(SectionId::DebugAranges))
}

/// Writes one unit's table: a header, an address and a size for each run, and a pair of zeros.
fn write_table(
    output: &mut Recorder,
    unit_offset: usize,
    runs: &[CodeRun],
    address_size: u8,
) -> Result<()> {
    let pair_size = 2 * usize::from(address_size);
    let padded_header_size = HEADER_SIZE.next_multiple_of(pair_size);
    let table_size = padded_header_size + pair_size * (runs.len() + 1);

    output.write_u32((table_size - LENGTH_SIZE) as u32)?;
    output.write_u16(VERSION)?;
    output.write_offset(unit_offset, SectionId::DebugInfo, OFFSET_SIZE)?;
    output.write(&[address_size, SEGMENT_SELECTOR_SIZE])?;
    output.write(&vec![0; padded_header_size - HEADER_SIZE])?;
    for run in runs {
        output.write_address(site_address(run.start), address_size)?;
        output.write_udata(run.size, address_size)?;
    }
    output.write(&vec![0; pair_size])
}
