//! Reads the list of images as a debugger does, while many come and go.

use std::collections::BTreeSet;

use dwarfsmith::{Encoding, Linkage, Module, Options, RangeBuilder, Registration, Target};
use gimli::{AttributeValue, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};

use crate::{RELAY, load, take_turn};

#[repr(C)]
struct Descriptor {
    version_and_action: [u32; 2],
    relevant: *const Entry,
    first: *const Entry,
}

#[repr(C)]
struct Entry {
    next: *const Entry,
    previous: *const Entry,
    image: *const u8,
    size: usize,
}

/// A copy of each image on the list.
fn listed() -> Vec<Vec<u8>> {
    unsafe extern "C" {
        static mut __jit_debug_descriptor: Descriptor;
    }
    let mut images = Vec::new();
    // SAFETY: the list changes only in the test whose turn it is.
    unsafe {
        let mut next = __jit_debug_descriptor.first;
        while let Some(entry) = next.as_ref() {
            images.push(std::slice::from_raw_parts(entry.image, entry.size).to_vec());
            next = entry.next;
        }
    }
    images
}

fn address(number: u64) -> u64 {
    0x1000 + 16 * number
}

/// Registers a function that is in the file `NUMBER.c`. It never runs.
fn register(number: u64) -> Registration {
    let mut module = Module::new(Target::host().unwrap());
    let file = module.file(&format!("{number}.c"), ".");
    module.define_macro("NUMBER", &number.to_string(), 1);
    module.set_source_text(file, format!("text {number}").as_bytes());
    let long = module.base_type("long", Encoding::Signed, 8);
    let name = format!("f{number}");
    let scope = module.function_scope(&name, file, 1, Some(long));
    let symbol = module.declare_function(&name, Linkage::External);
    let ranges = RangeBuilder::new(symbol, Some(scope), &[0; 4]);
    module.define(ranges).unwrap();
    // Images of both widths are merged with each other.
    let mut options = Options::default();
    options.dwarf64 = number.is_multiple_of(3);
    let image = module.write_image(&options, |_| Some(address(number)));
    Registration::new(image.unwrap())
}

/// The numbers of the listed functions. Each one's unit, lines, macros, text and symbol have to agree.
fn listed_numbers() -> BTreeSet<u64> {
    let mut numbers = BTreeSet::new();
    for image in listed() {
        let file = object::File::parse(&image[..]).unwrap();
        let dwarf = gimli::Dwarf::load(|id| {
            let section = file.section_by_name(id.name());
            let bytes = section.map_or(Ok(&[][..]), |section| section.data());
            bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
        });
        let dwarf = dwarf.unwrap();
        for header in dwarf.units() {
            let unit = dwarf.unit(header.unwrap()).unwrap();
            let name = unit.name.unwrap().to_string_lossy();
            let number = name.trim_end_matches(".c").parse().unwrap();
            check_macro_and_text(unit.unit_ref(&dwarf), number);
            let mut rows = unit.line_program.unwrap().rows();
            let (_, first_row) = rows.next_row().unwrap().unwrap();
            assert_eq!(first_row.address(), address(number));
            let symbol = file.symbol_by_name(&format!("f{number}")).unwrap();
            let section = object::ObjectSymbol::section_index(&symbol).unwrap();
            let section = file.section_by_index(section).unwrap();
            assert_eq!(section.address(), address(number));
            assert!(numbers.insert(number));
        }
    }
    numbers
}

fn check_macro_and_text(unit: gimli::UnitRef<EndianSlice<LittleEndian>>, number: u64) {
    let root = unit.entry(unit.header.root_offset()).unwrap();
    let Some(AttributeValue::DebugMacroRef(table)) = root.attr_value(gimli::DW_AT_macros) else {
        panic!("unit {number} has no macros");
    };
    let mut entries = unit.macros(table).unwrap();
    let _main_file = entries.next();
    let Ok(Some(gimli::MacroEntry::Define { text, .. })) = entries.next() else {
        panic!("unit {number} defines no macro");
    };
    let definition = text.string(unit).unwrap().to_string_lossy();
    assert_eq!(definition, format!("NUMBER {number}"));

    let file = unit
        .line_program
        .as_ref()
        .unwrap()
        .header()
        .file(0)
        .unwrap();
    let text = unit.attr_string(file.source().unwrap()).unwrap();
    assert_eq!(text.to_string_lossy(), format!("text {number}"));
}

#[test]
fn the_list_stays_short_and_exact() {
    const COUNT: u64 = 400;
    let _turn = take_turn();
    let mut live = Vec::from_iter((0..COUNT).map(|number| (number, register(number))));
    assert!(listed().len() < 32);

    // As in a cache of code, most functions that go are replaced.
    for round in 0.. {
        if round % 50 == 0 {
            assert_eq!(listed_numbers(), live.iter().map(|it| it.0).collect());
            assert!(listed().len() < 64);
        }
        if live.is_empty() {
            break;
        }
        drop(live.swap_remove(round as usize * 7919 % live.len()));
        if round < COUNT / 2 {
            live.push((COUNT + round, register(COUNT + round)));
        }
    }
    assert!(listed().is_empty());
}

#[test]
fn other_bytes_are_listed_as_they_are() {
    let _turn = take_turn();
    let ours = register(0);
    let image = listed().remove(0);
    drop(ours);
    let prefixes = (0..image.len())
        .step_by(50)
        .map(|end| image[..end].to_vec());
    let prefixes = Vec::from_iter(prefixes);
    let _registrations = Vec::from_iter(prefixes.iter().rev().cloned().map(Registration::new));
    assert_eq!(listed(), prefixes);
}

#[test]
fn running_code_is_not_merged() {
    extern "C-unwind" fn compile_more(_: i64) -> i64 {
        let before = listed().remove(0);
        let _more = Vec::from_iter((0..40).map(register));
        assert!(listed().len() < 16);
        assert!(listed().contains(&before));
        0
    }
    let _turn = take_turn();
    let program = load(RELAY, compile_more).unwrap();
    assert_eq!((program.entry)(0), 1);
}
