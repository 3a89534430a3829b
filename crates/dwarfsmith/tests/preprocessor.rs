//! Macros and embedded source from the public API, read back with gimli.

use dwarfsmith::{DwarfVersion, File, Linkage, Module, Options, RangeBuilder, Target};
use gimli::{EndianSlice, LittleEndian, MacroEntry};
use object::{Object, ObjectSection};

/// A module with one function, and its main file.
fn begin() -> (Module, File) {
    let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu").unwrap());
    let file = module.file("main.c", "/project");
    let scope = module.function_scope("f", file, 1, None);
    let symbol = module.declare_function("f", Linkage::External);
    let ranges = RangeBuilder::new(symbol, Some(scope), &[0xc3]);
    module.define(ranges).unwrap();
    (module, file)
}

/// A line for each directive of each unit, which shows a file with any text that it has.
fn directives(module: Module, options: &Options) -> Vec<String> {
    let image = module.write_image(options, |_| Some(0x1000)).unwrap();
    let image = object::File::parse(&image[..]).unwrap();
    let dwarf = gimli::Dwarf::load(|id| {
        let section = image.section_by_name(id.name());
        let bytes = section.map_or(Ok(&[][..]), |section| section.data());
        bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
    });
    let dwarf = dwarf.unwrap();
    let mut lines = Vec::new();
    for header in dwarf.units() {
        let unit = dwarf.unit(header.unwrap()).unwrap();
        let unit = unit.unit_ref(&dwarf);
        let show = |value| unit.attr_string(value).unwrap().escape_ascii().to_string();
        let root = unit.entry(unit.header.root_offset()).unwrap();
        let mut attributes = [gimli::DW_AT_macros, gimli::DW_AT_GNU_macros].into_iter();
        let table = attributes.find_map(|name| root.attr(name)).unwrap();
        let offset = gimli::DebugMacroOffset(table.raw_value().offset_value().unwrap());
        let mut entries = unit.macros(offset).unwrap();
        while let Some(entry) = entries.next().unwrap() {
            lines.push(match entry {
                MacroEntry::Define { line, text } => {
                    format!(
                        "{line}: define {}",
                        text.string(unit).unwrap().escape_ascii()
                    )
                }
                MacroEntry::Undef { line, name } => {
                    format!(
                        "{line}: undef {}",
                        name.string(unit).unwrap().escape_ascii()
                    )
                }
                MacroEntry::StartFile { line, file } => {
                    let files = unit.line_program.as_ref().unwrap().header();
                    let file = files.file(file).unwrap();
                    let text = file.source().map(show).unwrap_or_default();
                    format!("{line}: {} [{text}]", show(file.path_name()))
                }
                MacroEntry::EndFile => "end".into(),
                other => panic!("we write no {other:?}"),
            });
        }
    }
    lines
}

#[test]
fn each_unit_has_its_own_macros() {
    for version in [DwarfVersion::V4, DwarfVersion::V5] {
        let (mut module, main) = begin();
        let header = module.file("max.h", "/project");
        let other = module.file("other.c", "/project");
        module.begin_include(header, 1);
        module.define_macro("MAX(a,b)", "(a > b ? a : b)", 3);
        module.end_include();
        module.switch_to_unit(other);
        module.define_macro("A", "", 1);
        module.switch_to_unit(main);
        module.undefine_macro("MAX", 9);
        module.define_macro("NDEBUG", "1", 0);

        let mut options = Options::default();
        options.dwarf_version = Some(version);
        let expected = [
            "0: define NDEBUG 1",
            "0: main.c []",
            "1: max.h []",
            "3: define MAX(a,b) (a > b ? a : b)",
            "end",
            "9: undef MAX",
            "end",
            "0: other.c []",
            "1: define A ",
            "end",
        ];
        assert_eq!(directives(module, &options), expected);
    }
}

#[test]
fn text_is_embedded_byte_for_byte() {
    let (mut module, _) = begin();
    let header = module.file("latin.h", "/project");
    module.set_source_text(header, b"caf\xe9\r\n");
    module.begin_include(header, 1);
    module.end_include();
    let expected = ["0: main.c []", r"1: latin.h [caf\xe9\r\n]", "end", "end"];
    assert_eq!(directives(module, &Options::default()), expected);
}

#[track_caller]
fn assert_refused(words: &str, mistake: impl FnOnce(&mut Module, File)) {
    let (mut module, file) = begin();
    mistake(&mut module, file);
    let error = module.write_sections(&Options::default()).unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn mistakes_are_reported() {
    assert_refused("has not begun", |module, _| module.end_include());
    assert_refused("does not end", |module, file| module.begin_include(file, 1));
    assert_refused("no name", |module, _| module.define_macro("", "1", 1));
    assert_refused("zero byte", |module, _| module.undefine_macro("A\0", 1));
    assert_refused("zero byte", |module, it| module.set_source_text(it, b"\0"));
    let foreign = begin().0.file("other.c", "/");
    assert_refused("does not exist", |module, _| {
        module.begin_include(foreign, 1);
        module.end_include();
    });
}
