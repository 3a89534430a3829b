//! The sections that describe the code: which there are, and what the unwind table says.

use dwarfsmith_dwarf_writer::{SeparateSections, write_object};
use frame_lowering::UnwindRow;
use gimli::{CfaRule, Register, RegisterRule, UnwindSection};
use ir_core::target::x86_64::{RBP, RBX, RSP, r};
use ir_core::target::{Reg, Target};
use object::{Object, ObjectSection};

use crate::program::{Program, narrow_target, row, x86_64};
use crate::reader::Loaded;

#[test]
fn debug_information_changes_no_loaded_byte() {
    let mut program = Program::new(x86_64());
    let entity = program.subprogram("f");
    program.function(entity, &[None; 3]);
    let plain = program.object(None);
    let plain = object::File::parse(&plain[..]).unwrap();
    let described = program.object(Some(5));
    let described = object::File::parse(&described[..]).unwrap();
    for name in [".text", ".eh_frame", ".note.GNU-stack"] {
        assert_eq!(
            plain.section_by_name(name).unwrap().data(),
            described.section_by_name(name).unwrap().data()
        );
    }
    assert!(!plain.has_debug_symbols() && described.has_debug_symbols());
}

#[test]
fn an_unknown_version_is_refused() {
    let program = Program::new(x86_64());
    let dwarf = crate::program::with_version(3);
    let result = write_object(
        &program.module,
        &[],
        Some(&dwarf),
        SeparateSections::default(),
    );
    let expected = "DWARF version 3 is not supported: we write 4 and 5";
    assert_eq!(result.unwrap_err().message, expected);
}

#[test]
fn unwind_tables_give_back_every_row_where_a_call_pushes() {
    check_unwind_table(&x86_64(), RBP);
}

#[test]
fn unwind_tables_give_back_every_row_with_a_link_register() {
    check_unwind_table(&narrow_target(), r(15));
}

/// Checks a function that saves `first_saved` and then `rbx`, and that has three epilogues.
fn check_unwind_table(target: &Target, first_saved: Reg) {
    let saved = [(first_saved, -16), (RBX, -24)];
    let no_frame = |offset| row(offset, RSP, target.call_pushes as i32, &[]);
    let half_frame = |offset| row(offset, RSP, 16, &saved[..1]);
    let full_frame = |offset| row(offset, RBP, 16, &saved);
    let rows = vec![
        no_frame(0),
        half_frame(1),
        full_frame(2),
        half_frame(5),
        no_frame(6),
        full_frame(7),
        half_frame(8),
        no_frame(9),
        full_frame(10),
        no_frame(11),
    ];
    let mut program = Program::new(target.clone());
    let before = program.subprogram("before");
    program.function(before, &[None]);
    let entity = program.subprogram("f");
    program.function(entity, &[None; 12]).unwind = rows.clone();

    let loaded = program.load(5);
    for offset in 0..12 {
        let row = rows.iter().rfind(|row| row.offset <= offset).unwrap();
        check_row(&loaded, target, 0x1010 + u64::from(offset), row);
    }
    let restore = [
        gimli::DW_CFA_advance_loc.0 | 1,
        gimli::DW_CFA_restore_state.0,
    ];
    let table = loaded.section(".eh_frame");
    assert!(table.slice().windows(2).any(|pair| pair == restore));
}

/// Checks that the unwind table says at `address` just what `row` does.
fn check_row(loaded: &Loaded, target: &Target, address: u64, row: &UnwindRow) {
    let mut table = gimli::EhFrame::from(loaded.section(".eh_frame"));
    table.set_address_size(target.address_type().bytes() as u8);
    let bases = gimli::BaseAddresses::default().set_eh_frame(loaded.address(".eh_frame"));
    let mut context = gimli::UnwindContext::new();
    let get_cie = UnwindSection::cie_from_offset;
    let found = table.unwind_info_for_address(&bases, &mut context, address, get_cie);
    let found = found.unwrap();

    let column = |register| Register(target.registers[register].dwarf);
    let cfa = CfaRule::RegisterAndOffset {
        register: column(row.cfa_register),
        offset: row.cfa_offset.into(),
    };
    assert_eq!(*found.cfa(), cfa, "at {address:x}");

    let mut expected = Vec::new();
    for &(register, offset) in &row.saved {
        expected.push((column(register), RegisterRule::Offset(offset.into())));
    }
    if target.call_pushes != 0 {
        let rule = RegisterRule::Offset(-i64::from(target.call_pushes));
        expected.push((Register(target.return_address), rule));
    }
    expected.sort_by_key(|(register, _)| *register);
    let mut rules: Vec<_> = found.registers().cloned().collect();
    rules.sort_by_key(|(register, _)| *register);
    assert_eq!(rules, expected, "at {address:x}");
}
