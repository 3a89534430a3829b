//! Call frame information: each function's unwind rows as the shortest instructions we know for them.

use frame_lowering::UnwindRow;
use gimli::write::CallFrameInstruction::{self, Cfa, CfaOffset, CfaRegister, Offset, Restore};
use gimli::write::{
    CommonInformationEntry, DebugFrame, EhFrame, FrameDescriptionEntry, FrameTable,
};
use gimli::{Encoding, Format, Register, SectionId};
use ir_core::Error;
use ir_core::target::{Reg, Target};
use smallvec::SmallVec;

use crate::Function;
use crate::layout::Layout;
use crate::section::{Recorder, Section};

/// How many rows back we look for a state to remember. An epilogue is never longer.
const LOOK_BACK: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    /// For the program itself too, with distances to the code.
    EhFrame,
    /// For a debugger only, with the code's addresses.
    DebugFrame,
}

/// The unwind table, unless no function has code.
pub(crate) fn section(
    kind: Table,
    target: &Target,
    functions: &[Function],
    layout: &Layout,
) -> Result<Option<Section>, Error> {
    let mut table = FrameTable::default();
    for (function, site) in functions.iter().zip(&layout.functions) {
        let size = function.code.code.bytes.len() as u32;
        let rows = &function.unwind[..function.unwind.partition_point(|row| row.offset < size)];
        if !rows.is_empty() {
            let (mut common, mut entry) = (
                common_entry(kind, target, rows),
                FrameDescriptionEntry::new(site.address(), size),
            );
            if let Some(sites) = layout.exceptions[function.code.header.symbol] {
                common.personality =
                    Some((crate::exceptions::INDIRECT, sites.personality.address()));
                common.lsda_encoding = Some(common.fde_address_encoding);
                entry.lsda = Some(sites.table.address());
            }
            let common = table.add_cie(common);
            table.add_fde(common, description(target, rows, entry));
        }
    }
    let (mut loaded, mut debug) = (EhFrame(Recorder::new()), DebugFrame(Recorder::new()));
    let (written, section) = match kind {
        Table::EhFrame => (
            table.write_eh_frame(&mut loaded),
            loaded.0.take(SectionId::EhFrame),
        ),
        Table::DebugFrame => (
            table.write_debug_frame(&mut debug),
            debug.0.take(SectionId::DebugFrame),
        ),
    };
    written.map_err(|error| Error::new(format!("cannot write unwind tables: {error}")))?;
    let align = target.address_type().bytes().into();
    Ok(section.map(|section| Section {
        is_loaded: kind == Table::EhFrame,
        align,
        ..section
    }))
}

fn common_entry(kind: Table, target: &Target, rows: &[UnwindRow]) -> CommonInformationEntry {
    let address_size = target.address_type().bytes() as u8;
    // This version is the entry's own. The first has only a byte for the return address's column.
    let version = if target.return_address > 0xff { 3 } else { 1 };
    let pushed = target.call_pushes as i32;
    let mut offsets = rows
        .iter()
        .flat_map(|row| &row.saved)
        .map(|&(_, offset)| offset)
        .chain([pushed]);
    let unit = if offsets.all(|offset| offset % i32::from(address_size) == 0) {
        address_size as i8
    } else {
        1
    };
    let encoding = Encoding {
        address_size,
        format: Format::Dwarf32,
        version,
    };
    let mut entry =
        CommonInformationEntry::new(encoding, 1, -unit, Register(target.return_address));
    if kind == Table::EhFrame {
        entry.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    }
    entry.add_instruction(Cfa(
        column(target, rows[0].cfa_register),
        rows[0].cfa_offset,
    ));
    if pushed != 0 {
        entry.add_instruction(Offset(Register(target.return_address), -pushed));
    }
    entry
}

fn description(
    target: &Target,
    rows: &[UnwindRow],
    mut entry: FrameDescriptionEntry,
) -> FrameDescriptionEntry {
    let initial = UnwindRow {
        saved: SmallVec::new(),
        ..rows[0]
    };
    let before = std::iter::once(&initial).chain(rows);
    let mut changes: Vec<_> = before
        .zip(rows)
        .map(|(from, to)| difference(target, from, to))
        .collect();
    // Code after an epilogue returns to the state before it. These pairs never overlap, so one slot will do.
    let mut floor = 0;
    for index in 1..rows.len() {
        let mut earlier = (floor.max(index.saturating_sub(LOOK_BACK))..index - 1).rev();
        if changes[index].len() > 1
            && let Some(same) =
                earlier.find(|&other| difference(target, &rows[other], &rows[index]).is_empty())
        {
            changes[same + 1].insert(0, CallFrameInstruction::RememberState);
            changes[index] = [CallFrameInstruction::RestoreState].into_iter().collect();
            floor = index;
        }
    }
    for (row, instructions) in rows.iter().zip(changes) {
        instructions
            .into_iter()
            .for_each(|instruction| entry.add_instruction(row.offset, instruction));
    }
    entry
}

fn difference(
    target: &Target,
    from: &UnwindRow,
    to: &UnwindRow,
) -> SmallVec<[CallFrameInstruction; 2]> {
    let cfa = match (
        from.cfa_register == to.cfa_register,
        from.cfa_offset == to.cfa_offset,
    ) {
        (true, true) => None,
        (true, false) => Some(CfaOffset(to.cfa_offset)),
        (false, true) => Some(CfaRegister(column(target, to.cfa_register))),
        (false, false) => Some(Cfa(column(target, to.cfa_register), to.cfa_offset)),
    };
    let saved = to.saved.iter().filter(|save| !from.saved.contains(save));
    let restored = from
        .saved
        .iter()
        .filter(|(register, _)| to.saved.iter().all(|(other, _)| other != register));
    cfa.into_iter()
        .chain(saved.map(|&(register, offset)| Offset(column(target, register), offset)))
        .chain(restored.map(|&(register, _)| Restore(column(target, register))))
        .collect()
}

fn column(target: &Target, register: Reg) -> Register {
    Register(target.registers[register].dwarf)
}
