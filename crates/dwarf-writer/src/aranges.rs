//! `.debug_aranges`, which leads a debugger from an address to its unit (DWARF 5, section 6.1.2).
//!
//! gimli does not write this section, so its fields are spelled out here.

use gimli::write::{Result, Writer};
use gimli::{Encoding, SectionId};
use object_writer::Section;

use crate::code_ranges::{CodeRun, UnitCode};
use crate::recorder::{Recorder, site_address};

/// The table has a version of its own, which is the same in every version of DWARF.
const VERSION: u16 = 2;
const SEGMENT_SELECTOR_SIZE: u8 = 0;

/// The section, unless no unit has code. The units are at these offsets in `.debug_info`.
pub(crate) fn section(
    units: &[UnitCode],
    unit_offsets: &[usize],
    encoding: Encoding,
) -> Result<Option<Section>> {
    let mut output = Recorder::new();
    for (unit, &offset) in units.iter().zip(unit_offsets) {
        if !unit.runs.is_empty() {
            write_table(&mut output, offset, &unit.runs, encoding)?;
        }
    }
    Ok(output.take(SectionId::DebugAranges))
}

/// Writes one unit's table: a header, an address and a size for each run, and a pair of zeros.
fn write_table(
    output: &mut Recorder,
    unit_offset: usize,
    runs: &[CodeRun],
    encoding: Encoding,
) -> Result<()> {
    let Encoding {
        address_size,
        format,
        ..
    } = encoding;
    let pair_size = 2 * usize::from(address_size);
    let length_field = output.write_initial_length(format)?;
    let start = output.len();
    output.write_u16(VERSION)?;
    output.write_offset(unit_offset, SectionId::DebugInfo, format.word_size())?;
    output.write(&[address_size, SEGMENT_SELECTOR_SIZE])?;
    // Every table is a whole number of pairs long, so this aligns the first pair within its table.
    let padding = output.len().next_multiple_of(pair_size) - output.len();
    output.write(&vec![0; padding])?;
    for run in runs {
        output.write_address(site_address(run.start), address_size)?;
        output.write_udata(run.size, address_size)?;
    }
    output.write(&vec![0; pair_size])?;
    output.write_initial_length_at(length_field, (output.len() - start) as u64, format)
}
