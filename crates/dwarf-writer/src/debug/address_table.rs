//! `.debug_aranges`, which leads a debugger from an address to its unit (DWARF 5, section 6.1.2).

use gimli::SectionId;
use gimli::write::{Result, Writer};

use super::code::UnitCode;
use crate::section::{Recorder, Section};

/// The table's own, in every version of DWARF.
const VERSION: u16 = 2;
const LENGTH_SIZE: usize = 4;
/// The length, the version, the unit's offset, and the sizes of an address and a segment.
const HEADER_SIZE: usize = 12;

/// `info` is `.debug_info`, which has these units in this order.
pub(super) fn section(
    units: &[UnitCode],
    info: &[u8],
    address_size: u8,
) -> Result<Option<Section>> {
    let (mut table, mut unit_offset) = (Recorder::new(), 0);
    let pair_size = 2 * usize::from(address_size);
    let padding = vec![0; HEADER_SIZE.next_multiple_of(pair_size) - HEADER_SIZE];
    for UnitCode { runs, .. } in units {
        if !runs.is_empty() {
            table.write_u32(
                (HEADER_SIZE - LENGTH_SIZE + padding.len() + pair_size * (runs.len() + 1)) as u32,
            )?;
            table.write_u16(VERSION)?;
            table.write_offset(unit_offset, SectionId::DebugInfo, 4)?;
            table.write(&[address_size, 0])?;
            table.write(&padding)?;
            for run in runs {
                table.write_address(run.start.address(), address_size)?;
                table.write_udata(run.size, address_size)?;
            }
            table.write(&vec![0; pair_size])?;
        }
        let length = info[unit_offset..]
            .first_chunk()
            .expect("a unit begins with its length");
        unit_offset += LENGTH_SIZE + u32::from_le_bytes(*length) as usize;
    }
    Ok(table.take(SectionId::DebugAranges))
}
