//! The sections, symbols and relocations of ELF objects.

use dwarfsmith_object_writer::Object;
use ir_core::Linkage::{Common, External, Internal, Private, Weak};
use ir_core::target::{Container, Elf};
use ir_core::{BlockId, Relocation, RelocationKind, RelocationTarget, SymbolKind, Visibility};
use object::read::elf::{ElfFile64, SectionHeader as _};
use object::{Endianness, Object as _, ObjectComdat, ObjectSection, ObjectSymbol, elf};

use crate::program::{Program, to_symbol};

fn x86_64() -> Program {
    Program::new("x86_64-unknown-linux-gnu")
}

/// A client's 32-bit target, with the numbers of MIPS o32. Its relocations have no addends.
fn without_addends() -> Program {
    let mut program = x86_64();
    let target = &mut program.module.target;
    target.isa = None;
    target.address_bits = 32;
    target.container = Container::Elf(Elf {
        machine: 8,
        flags: 0x1000,
        has_addends: false,
        address: 2,
        absolute32: 2,
        relative32: 248,
        other_relocations: &[],
    });
    program
}

fn section_of(file: &object::File, symbol: &object::Symbol) -> String {
    match symbol.section() {
        object::SymbolSection::Section(index) => {
            file.section_by_index(index).unwrap().name().unwrap().into()
        }
        other => format!("{other:?}"),
    }
}

/// Each symbol but those of sections: its name, its section, `st_info` in hex, and `st_other`.
fn symbols(bytes: &[u8]) -> Vec<String> {
    let file = object::File::parse(bytes).unwrap();
    let mut lines = Vec::new();
    for symbol in file.symbols() {
        let object::SymbolFlags::Elf { st_info, st_other } = symbol.flags() else {
            unreachable!()
        };
        if symbol.kind() != object::SymbolKind::Section {
            let name = symbol.name().unwrap();
            let section = section_of(&file, &symbol);
            lines.push(format!("{name} {section} {:02x} {}", st_info.0, st_other.0));
        }
    }
    lines
}

/// Each relocation of a section: its offset, its type's number, and its symbol with the addend.
fn relocations(bytes: &[u8], section: &str) -> Vec<String> {
    let file = object::File::parse(bytes).unwrap();
    let mut lines = Vec::new();
    for (offset, relocation) in file.section_by_name(section).unwrap().relocations() {
        let object::RelocationFlags::Elf { r_type } = relocation.flags() else {
            unreachable!()
        };
        let object::RelocationTarget::Symbol(index) = relocation.target() else {
            unreachable!()
        };
        let symbol = file.symbol_by_index(index).unwrap();
        let name = match symbol.kind() {
            object::SymbolKind::Section => section_of(&file, &symbol),
            _ => symbol.name().unwrap().into(),
        };
        let addend = relocation.addend();
        lines.push(format!("{offset} {} {name}{addend:+}", r_type.0));
    }
    lines
}

#[test]
fn data_goes_to_the_section_that_suits_it() {
    let mut program = x86_64();
    program.symbol("unused", SymbolKind::Function, External);
    let optional = program.symbol("optional", SymbolKind::Function, Weak);
    program.data("zeros", Internal, &[0; 8]).is_writable = true;
    program.data("numbers", Weak, &[1, 0]).is_writable = true;
    program.data("private", Private, &[1]);
    program.data("greeting", Internal, b"hi\0").is_mergeable = true;
    program.data("two", Internal, b"a\0b\0").is_mergeable = true;
    program.data("common", Common, &[0; 4]).is_writable = true;
    program.data("named", External, &[1]).section = Some("mine".into());
    let table = program.pointer("table", optional).symbol;
    program.module.symbols[table].visibility = Visibility::Protected;
    let expected = [
        "main.c None 04 0",
        "zeros .bss 01 0",
        "greeting .rodata.str1.1 01 0",
        "two .rodata 01 0",
        "numbers .data 21 0",
        "common Common 11 0",
        "named mine 11 0",
        "table .data.rel.ro 11 3",
        "optional Undefined 20 0",
    ];
    assert_eq!(symbols(&program.write()), expected);
}

#[test]
fn a_name_that_the_program_chose_selects_the_type_of_its_section() {
    let cases = [
        (".init_array.101", elf::SHT_INIT_ARRAY),
        (".fini_array", elf::SHT_FINI_ARRAY),
        (".preinit_array", elf::SHT_PREINIT_ARRAY),
        (".note.mine", elf::SHT_NOTE),
        (".bss.mine", elf::SHT_NOBITS),
        (".bssmine", elf::SHT_PROGBITS),
    ];
    let mut program = x86_64();
    for (name, _) in cases {
        program.data(name, Private, &[0; 8]).section = Some(name.into());
    }
    let bytes = program.write();
    let file = ElfFile64::<Endianness>::parse(&bytes[..]).unwrap();
    for (name, expected) in cases {
        let section = file.section_by_name(name).unwrap();
        let found = section.elf_section_header().sh_type(file.endian());
        assert_eq!(found, expected, "{name}");
    }
}

/// The expected flags and types are those that llc writes.
#[test]
fn a_name_makes_data_thread_local_but_does_not_make_code_writable() {
    let mut program = x86_64();
    program.function("f", &[0xc3]).header.section = Some(".data.f".into());
    program.data("each", External, &[1]).section = Some(".tdata.each".into());
    let bytes = program.write();
    assert_eq!(
        symbols(&bytes)[1..],
        ["f .data.f 12 0", "each .tdata.each 16 0"]
    );

    let file = ElfFile64::<Endianness>::parse(&bytes[..]).unwrap();
    let flags = |name| {
        let section = file.section_by_name(name).unwrap();
        section.elf_section_header().sh_flags(file.endian())
    };
    assert_eq!(flags(".data.f"), elf::SHF_ALLOC | elf::SHF_EXECINSTR);
    assert_eq!(
        flags(".tdata.each"),
        elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_TLS
    );
}

#[test]
fn separate_functions_and_comdats_get_sections_of_their_own() {
    let mut program = x86_64();
    program.separate.functions = true;
    program.function("f", &[0xc3]);
    program.data("plain", External, &[1]);
    let shared = program.data("shared", Weak, &[1]).symbol;
    program.module.symbols[shared].comdat = Some("shared".into());
    let bytes = program.write();
    let expected = [
        "f .text.f 12 0",
        "plain .rodata 11 0",
        "shared .rodata.shared 21 0",
    ];
    assert_eq!(symbols(&bytes)[1..], expected);

    let file = object::File::parse(&bytes[..]).unwrap();
    let comdat = file.comdats().next().unwrap();
    assert_eq!(comdat.name().unwrap(), "shared");
    assert_eq!(comdat.sections().count(), 1);
}

#[test]
fn code_reaches_its_pool_labels_and_merged_strings() {
    let mut program = x86_64();
    program.data("first", Private, b"one\0").is_mergeable = true;
    let second = program.data("second", Private, b"two\0");
    second.is_mergeable = true;
    let second = RelocationTarget::Symbol(second.symbol);
    let label = program.symbol("label", SymbolKind::Label, Private);
    program.pointer("pointer", label);
    program.function("before", &[0xc3; 16]);

    let distance = |offset, target, addend| Relocation {
        offset,
        kind: RelocationKind::Relative32,
        target,
        addend,
    };
    let function = program.function("f", &[0; 8]);
    function.blocks[BlockId::ENTRY].label = Some(label);
    function.code.relocations = vec![
        distance(0, RelocationTarget::Pool, -4),
        distance(4, second, -4),
    ];
    function.pool.bytes = vec![0; 4];
    function.pool.relocations = vec![distance(0, RelocationTarget::Code, 8)];

    let bytes = program.write();
    // Against its section, the string's relocation would pick the first string.
    let expected = ["16 2 .rodata-4", "20 2 .L0-4"];
    assert_eq!(relocations(&bytes, ".text"), expected);
    assert!(symbols(&bytes).contains(&".L0 .rodata.str1.1 00 0".into()));
    assert_eq!(relocations(&bytes, ".rodata"), ["0 2 .text+24"]);
    assert_eq!(relocations(&bytes, ".data.rel.ro"), ["0 1 .text+16"]);
}

#[test]
fn a_kind_of_relocation_gets_the_number_of_its_target() {
    for (triple, call) in [
        ("x86_64-unknown-linux-gnu", elf::R_X86_64_PLT32),
        ("aarch64-unknown-linux-gnu", elf::R_AARCH64_CALL26),
    ] {
        let mut program = Program::new(triple);
        let callee = program.symbol("callee", SymbolKind::Function, External);
        program.function("f", &[0; 8]).code.relocations = vec![
            to_symbol(0, RelocationKind::Call, callee),
            to_symbol(4, RelocationKind::Numbered(999), callee),
        ];
        let expected = [format!("0 {} callee+0", call.0), "4 999 callee+0".into()];
        assert_eq!(relocations(&program.write(), ".text"), expected);
    }
}

#[test]
fn without_addends_a_plain_field_holds_its_own() {
    let mut program = without_addends();
    let outside = program.symbol("outside", SymbolKind::Data, External);
    program.pointer("pointer", outside).relocations[0].addend = 0x1234;
    let bytes = program.write();
    let file = object::File::parse(&bytes[..]).unwrap();
    let section = file.section_by_name(".data.rel.ro").unwrap();
    assert_eq!(section.data().unwrap(), [0x34, 0x12, 0, 0]);
}

#[test]
fn loaded_code_has_its_address() {
    let mut program = x86_64();
    program.function("f", &[0xc3]);
    let functions = program.functions.iter().collect();
    let image = Object::loaded(&program.module, functions, |_| Ok(0x7000)).unwrap();
    let bytes = image.write().unwrap();
    let file = object::File::parse(&bytes[..]).unwrap();
    assert_eq!(file.section_by_name(".text.f").unwrap().address(), 0x7000);
}

#[test]
fn what_cannot_be_written_is_refused() {
    let mut program = without_addends();
    let callee = program.symbol("callee", SymbolKind::Function, External);
    let call = Relocation {
        addend: 4,
        ..to_symbol(0, RelocationKind::Numbered(4), callee)
    };
    program.function("f", &[0; 4]).code.relocations = vec![call];
    assert!(program.refusal().contains("has an addend"));

    program.data("huge", External, &[1]).size = 1 << 40;
    let expected = "in `huge`: the object's code and data would be larger than 2147483648 bytes";
    assert_eq!(program.refusal(), expected);
}
