//! Split DWARF through the library, and what refuses it and 64-bit DWARF.

use dwarfsmith::{Linkage, Module, Options, RangeBuilder, Target};
use object::{Object, ObjectSection};

fn module(triple: &str) -> Module {
    let mut module = Module::new(Target::from_triple(triple).unwrap());
    let file = module.file("one.c", ".");
    let scope = module.function_scope("only_function", file, 1, None);
    let symbol = module.declare_function("f", Linkage::External);
    let ranges = RangeBuilder::new(symbol, Some(scope), &[0; 4]);
    module.define(ranges).unwrap();
    module
}

fn elf() -> Module {
    module("x86_64-unknown-linux-gnu")
}

fn splitting() -> Options {
    let mut options = Options::default();
    options.split_dwarf_file = Some("/build/one.dwo".into());
    options
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|it| it == text.as_bytes())
}

#[test]
fn the_object_names_the_file_that_has_the_entries() {
    let mut options = splitting();
    options.prefix_map = vec![("/build".into(), "/elsewhere".into())];
    let files = elf().write_split_object(&options).unwrap();
    assert!(contains(&files.object, "/elsewhere/one.dwo"));
    assert!(!contains(&files.object, "only_function"));
    assert!(contains(&files.dwo, "only_function"));

    let dwo = object::File::parse(&files.dwo[..]).unwrap();
    assert!(dwo.section_by_name(".debug_info.dwo").is_some());
    assert!(dwo.sections().all(|it| it.relocations().next().is_none()));
}

#[test]
fn a_client_gets_the_sections_of_both_files() {
    let sections = elf().write_sections(&splitting()).unwrap();
    let named = |name| sections.iter().find(|it| it.name == name).unwrap();
    assert_eq!(named(".debug_addr").relocations.len(), 1);
    assert!(named(".debug_info.dwo").relocations.is_empty());
    assert!(contains(&named(".debug_str.dwo").bytes, "only_function"));
}

#[test]
fn what_cannot_be_written_is_refused_by_name() {
    let mut wide = Options::default();
    wide.dwarf64 = true;
    let mut refusals = vec![
        (
            elf().write_image(&splitting(), |_| Some(0x1000)).err(),
            "split DWARF",
        ),
        (
            elf().write_split_object(&Options::default()).err(),
            "split_dwarf_file",
        ),
    ];
    for triple in ["aarch64-apple-darwin", "x86_64-pc-windows-gnu"] {
        refusals.push((
            module(triple).write_object(&splitting()).err(),
            "split DWARF",
        ));
        refusals.push((module(triple).write_object(&wide).err(), "64-bit DWARF"));
    }
    for (error, expected) in refusals {
        let message = error.expect(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[cfg(feature = "text")]
#[test]
fn a_modules_requests_survive_as_text() {
    let requests = "dwarf64\ngnu_pubnames\nsplit_dwarf single inlining\n";
    let text = format!("dsir 1\ntarget \"x86_64-unknown-linux-gnu\"\n{requests}");
    let module = Module::parse(&text).unwrap();
    let printed = module.print_after(dwarfsmith::Pass::Import, &Options::default());
    assert!(printed.unwrap().contains(requests));
}
