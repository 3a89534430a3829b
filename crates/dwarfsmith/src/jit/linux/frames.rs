//! Cuts an image's unwind table into its functions' entries, and makes new tables of them.
//!
//! The format is that of `.eh_frame`, in the Linux Standard Base. Each function has a *frame
//! description entry* (FDE), which points back to a *common information entry* (CIE).

use std::ops::Range;

use dwarf_writer::UNWIND_SECTION;
use gimli::{DW_CFA_def_cfa, DW_CFA_nop, EndianSlice, LittleEndian, Reader};
use gimli::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_sdata8, DW_EH_PE_udata4};

use crate::jit::image::Image;

// Each entry begins with its length. The others of these offsets are those of an FDE's fields.
const LENGTH_SIZE: usize = 4;
const CIE_POINTER: usize = 4;
const CODE_START: usize = 8;
const CODE_SIZE: usize = 16;
/// The size of the augmentation data, that data, and then the instructions.
const RULES: usize = 24;
/// The offset of a CIE's augmentation string.
const AUGMENTATION: usize = 9;

/// The instruction that gives the CFA on entry to a function: the stack pointer's DWARF number, and
/// the number of bytes that a call pushes.
const CFA_ON_ENTRY: [u8; 3] = if cfg!(target_arch = "x86_64") {
    [DW_CFA_def_cfa.0, 7, 8]
} else if cfg!(target_arch = "aarch64") {
    [DW_CFA_def_cfa.0, 31, 0]
} else {
    // RISC-V is the only other machine whose images are read.
    [DW_CFA_def_cfa.0, 2, 0]
};

/// An entry of length zero ends a table.
pub(super) const TERMINATOR: [u8; LENGTH_SIZE] = [0; LENGTH_SIZE];

/// The size of an `.eh_frame_hdr` that lists one function.
pub(super) const HEADER_SIZE: usize = 20;

/// The two entries of one function.
pub(super) struct Frame<'a> {
    pub code: Range<u64>,
    cie: &'a [u8],
    fde: &'a [u8],
}

/// The frames of an image in the order of their addresses, or `None` if it has no valid table.
pub(super) fn read<'a>(image: &Image<'a>) -> Option<Vec<Frame<'a>>> {
    let table = image.section(UNWIND_SECTION)?;
    let entry_at = |offset: usize| {
        let length = u32::from_le_bytes(field(table, offset)?);
        table[offset..].get(..LENGTH_SIZE + length as usize)
    };
    let mut frames = Vec::new();
    let mut offset = 0;
    while offset < table.len() {
        let entry = entry_at(offset)?;
        // A CIE has zero in this field.
        let distance = u32::from_le_bytes(field(entry, CIE_POINTER)?) as usize;
        if distance != 0 {
            let start = u64::from_le_bytes(field(entry, CODE_START)?);
            let size = u64::from_le_bytes(field(entry, CODE_SIZE)?);
            frames.push(Frame {
                code: start..start.checked_add(size)?,
                cie: entry_at((offset + CIE_POINTER).checked_sub(distance)?)?,
                fde: entry,
            });
        }
        offset += entry.len();
    }
    frames.sort_by_key(|frame| frame.code.start);
    Some(frames)
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

impl Frame<'_> {
    /// Whether the entries say more than that the frame stays as it was on entry.
    pub(super) fn has_rules(&self) -> bool {
        let initial = self.initial_instructions_offset();
        let starts_as_usual = initial.is_ok_and(|at| self.cie[at..].starts_with(&CFA_ON_ENTRY));
        let is_empty = self.fde[RULES..].iter().all(|&byte| byte == DW_CFA_nop.0);
        !(starts_as_usual && is_empty)
    }

    /// Appends both entries to a table, and returns the offset of the FDE.
    pub(super) fn append_to(&self, table: &mut Vec<u8>) -> usize {
        table.extend_from_slice(self.cie);
        let offset = table.len();
        table.extend_from_slice(self.fde);
        let distance = (self.cie.len() + CIE_POINTER) as u32;
        table[offset + CIE_POINTER..offset + CODE_START].copy_from_slice(&distance.to_le_bytes());
        offset
    }

    /// An `.eh_frame` and then an `.eh_frame_hdr` for this function alone, which are to lie
    /// `distance` bytes after the start of its code, wherever that is.
    pub(super) fn relative_tables(&self, distance: u64) -> Option<Vec<u8>> {
        let mut tables = Vec::new();
        let fde = self.append_to(&mut tables);
        tables.extend(TERMINATOR);
        let code = -(distance as i64);
        let start = code - (fde + CODE_START) as i64;
        tables[fde + CODE_START..fde + CODE_SIZE].copy_from_slice(&start.to_le_bytes());
        // The writer ends the CIE's augmentation data with the encoding of the FDE's addresses.
        let address_encoding = self.initial_instructions_offset().ok()? - 1;
        tables[address_encoding] = (DW_EH_PE_pcrel | DW_EH_PE_sdata8).0;

        let header = tables.len() as i64;
        let version = 1;
        let table_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
        let count_encoding = DW_EH_PE_udata4;
        let entry_encoding = DW_EH_PE_datarel | DW_EH_PE_sdata4;
        tables.extend([
            version,
            table_encoding.0,
            count_encoding.0,
            entry_encoding.0,
        ]);
        let to_table = -(tables.len() as i64);
        let entry_count = 1;
        for number in [to_table, entry_count, code - header, fde as i64 - header] {
            tables.extend(i32::try_from(number).ok()?.to_le_bytes());
        }
        Some(tables)
    }

    /// Where the CIE's instructions begin, which is just after its augmentation data.
    fn initial_instructions_offset(&self) -> gimli::Result<usize> {
        let mut rest = EndianSlice::new(self.cie, LittleEndian);
        rest.skip(AUGMENTATION)?;
        rest.read_null_terminated_slice()?;
        let _code_alignment = rest.read_uleb128()?;
        let _data_alignment = rest.read_sleb128()?;
        let _return_address = rest.read_u8()?;
        let data_size = rest.read_uleb128()?;
        rest.skip(data_size as usize)?;
        Ok(self.cie.len() - rest.len())
    }
}
