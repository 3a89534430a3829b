//! Sections, symbols, relocations and unwind tables.

use dwarfsmith_dwarf_writer::write_object;
use gimli::{CfaRule, Register, RegisterRule, UnwindSection};
use ir_core::target::x86_64::{RBP, RBX, RSP, r};
use ir_core::{
    BlockId, EntityRef, Linkage, Relocation, RelocationKind, RelocationTarget, SymbolKind,
    Visibility,
};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::program::{Program, narrow_target, row, x86_64};

fn relocation(
    offset: u64,
    kind: RelocationKind,
    target: RelocationTarget,
    addend: i64,
) -> Relocation {
    Relocation {
        offset,
        kind,
        target,
        addend,
    }
}

/// Each symbol but those of sections, as its name, section, and `st_info` and `st_other` in hexadecimal.
fn symbols(bytes: &[u8]) -> Vec<String> {
    let file = object::File::parse(bytes).unwrap();
    let named = file
        .symbols()
        .filter(|symbol| symbol.kind() != object::SymbolKind::Section);
    let shown = named.map(|symbol| {
        let object::SymbolFlags::Elf { st_info, st_other } = symbol.flags() else {
            unreachable!()
        };
        let section = match symbol.section() {
            object::SymbolSection::Section(index) => {
                file.section_by_index(index).unwrap().name().unwrap().into()
            }
            other => format!("{other:?}"),
        };
        format!(
            "{} {section} {:02x} {}",
            symbol.name().unwrap(),
            st_info.0,
            st_other.0
        )
    });
    shown.collect()
}

#[test]
fn data_goes_to_the_section_that_suits_it() {
    let mut program = Program::new(x86_64());
    program.symbol("unused", SymbolKind::Function, Linkage::External);
    let optional =
        RelocationTarget::Symbol(program.symbol("optional", SymbolKind::Function, Linkage::Weak));
    program
        .data("zeros", Linkage::Internal, &[0; 8])
        .is_writable = true;
    program.data("numbers", Linkage::Weak, &[1, 0]).is_writable = true;
    program.data("private", Linkage::Private, &[1]);
    program
        .data("greeting", Linkage::Internal, b"hi\0")
        .is_mergeable = true;
    program
        .data("two_strings", Linkage::Internal, b"a\0b\0")
        .is_mergeable = true;
    program.data("common", Linkage::Common, &[0; 4]).is_writable = true;
    program.data("named", Linkage::External, &[1]).section = Some("mine".into());
    let table = program.data("table", Linkage::External, &[0; 8]);
    table
        .relocations
        .push(relocation(0, RelocationKind::Address, optional, 0));
    let table = table.symbol;
    program.module.symbols[table].visibility = Visibility::Protected;
    let expected = [
        "main.c None 04 0",
        "zeros .bss 01 0",
        "greeting .rodata.str1.1 01 0",
        "two_strings .rodata 01 0",
        "numbers .data 21 0",
        "common Common 11 0",
        "named mine 11 0",
        "table .data.rel.ro 11 3",
        "optional Undefined 20 0",
    ];
    assert_eq!(symbols(&program.object(None)), expected);
}

#[test]
fn code_reaches_its_pool_labels_and_merged_strings() {
    let mut program = Program::new(x86_64());
    program
        .data("first", Linkage::Private, b"one\0")
        .is_mergeable = true;
    let second = program.data("second", Linkage::Private, b"two\0");
    second.is_mergeable = true;
    let second = RelocationTarget::Symbol(second.symbol);
    let label = program.symbol("label", SymbolKind::Label, Linkage::Private);
    let pointer = relocation(
        0,
        RelocationKind::Address,
        RelocationTarget::Symbol(label),
        0,
    );
    program
        .data("pointer", Linkage::Private, &[0; 8])
        .relocations
        .push(pointer);
    let (before, entity) = (program.subprogram("before"), program.subprogram("f"));
    program.function(before, &[None]);
    let code = &mut program
        .blocks(entity, &[(&[None; 8], &[1]), (&[None], &[])])
        .code;
    code.blocks[BlockId::new(1)].label = Some(label);
    code.code.relocations = vec![
        relocation(0, RelocationKind::Relative32, RelocationTarget::Pool, -4),
        relocation(4, RelocationKind::Relative32, second, -4),
    ];
    code.pool.bytes = vec![0; 4];
    code.pool.relocations = vec![relocation(
        0,
        RelocationKind::Relative32,
        RelocationTarget::Code,
        8,
    )];

    let loaded = program.load(5);
    let word = |name: &str, at: usize| {
        i64::from(i32::from_le_bytes(
            loaded.0[name].1[at..at + 4].try_into().unwrap(),
        ))
    };
    let address = |name: &str| loaded.0[name].0 as i64;
    let start = address(".text") + 16;
    assert_eq!(start + 4 + word(".text", 16), address(".rodata"));
    assert_eq!(start + 8 + word(".text", 20), address(".rodata.str1.1") + 4);
    assert_eq!(address(".rodata") + word(".rodata", 0), start + 8);
    assert_eq!(word(".data.rel.ro", 0), start + 8);
    // Against the section, the addend would pick the first string.
    assert!(symbols(&program.object(None)).contains(&".L0 .rodata.str1.1 00 0".into()));
}

#[test]
fn debug_information_changes_no_loaded_byte() {
    let mut program = Program::new(x86_64());
    let entity = program.subprogram("f");
    program.function(entity, &[None; 3]);
    let [plain, described] = [None, Some(5)].map(|version| program.object(version));
    let [plain, described] =
        [&plain, &described].map(|bytes| object::File::parse(&bytes[..]).unwrap());
    for name in [".text", ".eh_frame", ".note.GNU-stack"] {
        assert_eq!(
            plain.section_by_name(name).unwrap().data(),
            described.section_by_name(name).unwrap().data()
        );
    }
    assert!(!plain.has_debug_symbols() && described.has_debug_symbols());
}

#[test]
fn unwind_tables_give_back_every_row() {
    for (target, link) in [(x86_64(), None), (narrow_target(), Some(r(15)))] {
        let (pushed, mut program) = (target.call_pushes as i32, Program::new(target.clone()));
        let [before, entity] = ["before", "f"].map(|name| program.subprogram(name));
        program.function(before, &[None]);
        let saved = [(link.unwrap_or(RBP), -16), (RBX, -24)];
        let body = |offset| row(offset, RBP, 16, &saved);
        let (entry, half) = (
            |offset| row(offset, RSP, pushed, &[]),
            |offset| row(offset, RSP, 16, &saved[..1]),
        );
        let rows = vec![
            entry(0),
            half(1),
            body(2),
            half(5),
            entry(6),
            body(7),
            half(8),
            entry(9),
            body(10),
            entry(11),
        ];
        program.function(entity, &[None; 12]).unwind = rows.clone();

        let loaded = program.load(5);
        let mut table = gimli::EhFrame::from(loaded.section(".eh_frame"));
        table.set_address_size(target.address_type().bytes() as u8);
        let bases = gimli::BaseAddresses::default().set_eh_frame(loaded.0[".eh_frame"].0);
        let column = |register| Register(target.registers[register].dwarf);
        for offset in 0..12 {
            let (mut context, address) = (gimli::UnwindContext::new(), 0x1010 + u64::from(offset));
            let found = table
                .unwind_info_for_address(
                    &bases,
                    &mut context,
                    address,
                    UnwindSection::cie_from_offset,
                )
                .unwrap();
            let row = rows.iter().rfind(|row| row.offset <= offset).unwrap();
            let cfa = CfaRule::RegisterAndOffset {
                register: column(row.cfa_register),
                offset: row.cfa_offset.into(),
            };
            assert_eq!(*found.cfa(), cfa, "at {offset}");
            let saves = row
                .saved
                .iter()
                .map(|&(register, offset)| (column(register), offset));
            let mut expected: Vec<_> = saves
                .chain(link.is_none().then_some((Register(16), -8)))
                .collect();
            expected.sort();
            let mut rules: Vec<_> = found.registers().cloned().collect();
            rules.sort_by_key(|(register, _)| *register);
            let expected = expected
                .into_iter()
                .map(|(register, offset)| (register, RegisterRule::Offset(offset.into())));
            assert_eq!(rules, expected.collect::<Vec<_>>(), "at {offset}");
        }
        let restore = [
            gimli::DW_CFA_advance_loc.0 | 1,
            gimli::DW_CFA_restore_state.0,
        ];
        assert!(
            loaded.0[".eh_frame"]
                .1
                .windows(2)
                .any(|pair| pair == restore)
        );
    }
}

#[test]
fn what_cannot_be_written_is_refused() {
    let refusal = |program: &Program, version| {
        write_object(
            &program.module,
            &program.functions,
            version,
            Default::default(),
        )
        .unwrap_err()
        .message
    };
    let mut program = Program::new(narrow_target());
    assert_eq!(
        refusal(&program, Some(3)),
        "DWARF version 3 is not supported: we write 4 and 5"
    );
    let callee =
        RelocationTarget::Symbol(program.symbol("callee", SymbolKind::Function, Linkage::External));
    let entity = program.subprogram("f");
    program
        .function(entity, &[None; 4])
        .code
        .code
        .relocations
        .push(relocation(0, RelocationKind::Call, callee, 4));
    assert!(refusal(&program, None).contains("has an addend"));
    program.data("huge", Linkage::External, &[1]).size = 1 << 40;
    assert_eq!(
        refusal(&program, None),
        "in `huge`: the object's code and data would be larger than 2147483648 bytes"
    );
}
