//! Call frame information (DWARF 5, section 6.4), by which an unwinder finds a function's caller.
//!
//! Each function gets a *frame description entry* (FDE), whose instructions `instructions` makes
//! from its unwind rows. The state on entry is in a *common information entry* (CIE), which gimli
//! shares among the functions that agree. `exceptions` makes the table of a function's landing
//! pads, to which its FDE points.

mod b_key;
mod exceptions;
mod instructions;

use frame_lowering::UnwindRow;
use gimli::write::{
    CallFrameInstruction, CommonInformationEntry, DebugFrame, EhFrame, FrameDescriptionEntry,
    FrameTable,
};
use gimli::{Encoding, Format, Register, SectionId};
use ir_core::target::{ConventionId, Target};
use ir_core::{Error, Header, Module, SigningKey};
use object_writer::{
    Anchor, Capabilities, Definition, Layout, PlacedFunction, Section, Site, TableSite,
    UnwindFormat,
};

pub(crate) use self::exceptions::exception_table;
use self::instructions::{add_instructions, column};
use crate::input::Function;
use crate::recorder::{Recorder, anchor_address, site_address};

/// Code offsets in the instructions count single bytes.
const CODE_ALIGNMENT_FACTOR: u8 = 1;

/// The section that call frame information goes into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FrameSection {
    /// `.eh_frame`, which the program itself reads too. It holds distances to the code.
    Eh,
    /// `.debug_frame`, which only a debugger reads. It holds the code's addresses.
    Debug,
    /// Like `.eh_frame`, but with addresses of eight bytes, so that a JIT may keep it anywhere.
    Absolute,
}

/// The call frame information that goes into an object, if the container has a use for any.
pub(crate) fn for_object(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    has_debug_info: bool,
) -> Result<Option<Section>, Error> {
    let kind = match Capabilities::of(&module.target.container).unwind_format {
        UnwindFormat::EhFrame => FrameSection::Eh,
        // gdb finds no CFA by Windows' own table, and on AArch64 does not read that at all.
        UnwindFormat::Windows if has_debug_info => FrameSection::Debug,
        UnwindFormat::Windows | UnwindFormat::None => return Ok(None),
    };
    section(kind, module, functions, layout)
}

/// The call frame information of all functions, unless none of them has code.
pub(crate) fn section(
    kind: FrameSection,
    module: &Module,
    functions: &[Function],
    layout: &Layout,
) -> Result<Option<Section>, Error> {
    let target = &module.target;
    let mut table = FrameTable::default();
    for (function, placed) in functions.iter().zip(layout.functions()) {
        let machine_code = &function.code.code;
        let size = machine_code.bytes.len() as u32;
        // A row that begins at the function's end covers no instruction.
        let row_count = function.unwind.partition_point(|row| row.offset < size);
        let rows = &function.unwind[..row_count];
        // An exception must not pass a function's landing pads without entering them.
        if rows.is_empty() || (kind == FrameSection::Absolute && lacks_its_table(placed, layout)) {
            continue;
        }
        let header = &function.code.header;
        let mut cie = common_entry(kind, target, header, rows);
        let mut fde = FrameDescriptionEntry::new(site_address(placed.start), size);
        if let (Some(sites), Some(exceptions)) = (placed.exceptions, &header.exceptions) {
            let symbol = anchor_address(Anchor::Symbol(exceptions.personality), 0);
            cie.personality = match kind {
                FrameSection::Eh => {
                    Some((exceptions::INDIRECT, anchor_address(sites.personality, 0)))
                }
                FrameSection::Absolute => Some((gimli::DW_EH_PE_udata8, symbol)),
                // A debugger calls no personality.
                FrameSection::Debug => None,
            };
            if let Some(table) = sites.table
                && cie.personality.is_some()
            {
                let name = &module.symbols[header.symbol].name;
                let start = table_start(table, module, layout)
                    .map_err(|error| error.in_function(name, header.text_offset))?;
                cie.lsda_encoding = Some(cie.fde_address_encoding);
                fde.lsda = Some(site_address(start));
            }
        }
        let is_signed = rows.iter().any(|row| row.is_signed);
        if is_signed && header.protection.signing_key == Some(SigningKey::B) {
            b_key::request(&mut cie);
        }
        if header.is_outermost {
            add_instructions(&mut fde, target, &without_return_address(rows, target));
        } else {
            add_instructions(&mut fde, target, rows);
        }
        let cie = table.add_cie(cie);
        table.add_fde(cie, fde);
    }

    let mut section = serialise(kind, &table)
        .map_err(|error| Error::new(format!("cannot write unwind tables: {error}")))?;
    if let Some(section) = &mut section {
        b_key::patch_augmentations(kind, &mut section.bytes);
        section.align = target.address_type().bytes().into();
    }
    Ok(section)
}

/// Whether a client has put the function in memory, where the table that we made for it is not.
fn lacks_its_table(placed: &PlacedFunction, layout: &Layout) -> bool {
    let table = placed.exceptions.and_then(|sites| sites.table);
    let is_external = layout.external_symbol(placed.start.section).is_some();
    is_external && matches!(table, Some(TableSite::Generated(_)))
}

/// Where an exception table begins. An FDE holds the distance to it, which a linker can work out in
/// a shared library only if it counts to a section and not to a symbol.
fn table_start(table: TableSite, module: &Module, layout: &Layout) -> Result<Site, Error> {
    match table {
        TableSite::Generated(site) => Ok(site),
        TableSite::Data(symbol) => match layout.definition(symbol) {
            Definition::Placed { site, .. } => Ok(site),
            _ => Err(Error::new(format!(
                "its exception table `{}` is not defined in this module",
                module.symbols[symbol].name
            ))),
        },
    }
}

/// The rows of an outermost frame, whose return address must stay undefined even if it is saved.
fn without_return_address(rows: &[UnwindRow], target: &Target) -> Vec<UnwindRow> {
    let return_address = Register(target.return_address);
    let mut rows = rows.to_vec();
    for row in &mut rows {
        let saved = &mut row.saved;
        saved.retain(|&mut (register, _)| column(target, register) != return_address);
    }
    rows
}

fn serialise(kind: FrameSection, table: &FrameTable) -> gimli::write::Result<Option<Section>> {
    match kind {
        FrameSection::Eh | FrameSection::Absolute => {
            let mut output = EhFrame(Recorder::new());
            table.write_eh_frame(&mut output)?;
            Ok(output.0.take(SectionId::EhFrame))
        }
        FrameSection::Debug => {
            let mut output = DebugFrame(Recorder::new());
            table.write_debug_frame(&mut output)?;
            Ok(output.0.take(SectionId::DebugFrame))
        }
    }
}

/// The CIE for a function with these rows. It gives the CFA and the return address on entry.
fn common_entry(
    kind: FrameSection,
    target: &Target,
    header: &Header,
    rows: &[UnwindRow],
) -> CommonInformationEntry {
    let return_address = Register(target.return_address);
    let encoding = Encoding {
        address_size: target.address_type().bytes() as u8,
        format: Format::Dwarf32,
        // A CIE has its own version. Version 1 has only a byte for the return address's column.
        version: if return_address.0 > 0xff { 3 } else { 1 },
    };
    let data_factor = data_alignment_factor(target, rows);
    let mut cie =
        CommonInformationEntry::new(encoding, CODE_ALIGNMENT_FACTOR, data_factor, return_address);
    cie.fde_address_encoding = match kind {
        FrameSection::Eh => gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4,
        FrameSection::Debug => gimli::DW_EH_PE_absptr,
        FrameSection::Absolute => gimli::DW_EH_PE_udata8,
    };

    let cfa_register = column(target, rows[0].cfa_register);
    cie.add_instruction(CallFrameInstruction::Cfa(cfa_register, rows[0].cfa_offset));
    let pushed = target.call_pushes as i32;
    if header.is_outermost {
        cie.add_instruction(CallFrameInstruction::Undefined(return_address));
    } else if pushed != 0 {
        // Where a call pushes the return address, that lies just below the CFA.
        cie.add_instruction(CallFrameInstruction::Offset(return_address, -pushed));
    }
    // lldb takes a register without a rule as lost, unless the default convention preserves it.
    let usually_lost = target.clobbered_by(ConventionId::DEFAULT);
    let kept = usually_lost - target.clobbered_by(header.convention);
    for register in kept.iter() {
        let is_word = target.registers[register].bits <= target.address_bits;
        let number = column(target, register);
        if is_word && number != return_address {
            cie.add_instruction(CallFrameInstruction::SameValue(number));
        }
    }
    cie
}

/// The unit in which instructions count the offsets of saved registers. It is a word if that
/// divides them all, and it is negative because the stack grows downwards.
fn data_alignment_factor(target: &Target, rows: &[UnwindRow]) -> i8 {
    let word = target.address_type().bytes() as i32;
    let mut saves = rows.iter().flat_map(|row| &row.saved);
    let saves_are_aligned = saves.all(|&(_, offset)| offset % word == 0);
    if saves_are_aligned && target.call_pushes as i32 % word == 0 {
        -word as i8
    } else {
        -1
    }
}
