//! Split DWARF through the library, and what refuses it and the other forms of DWARF.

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

#[cfg(feature = "compression")]
#[test]
fn only_an_elf_object_is_compressed() {
    let mut options = Options::default();
    options.compression = Some(dwarfsmith::Compression::Zlib);
    let errors = [
        elf().write_sections(&options).err(),
        elf().write_image(&options, |_| Some(0x1000)).err(),
        module("aarch64-apple-darwin").write_object(&options).err(),
        module("x86_64-pc-windows-gnu").write_object(&options).err(),
    ];
    for error in errors {
        let message = error.expect("compression is refused").to_string();
        assert!(message.contains("compress"), "{message}");
    }
}

/// With only lines, PTX gets no debug sections at all, but the request is refused all the same.
#[cfg(all(feature = "text", feature = "compression"))]
#[test]
fn ptx_refuses_each_form() {
    let mut compressing = Options::default();
    compressing.compression = Some(dwarfsmith::Compression::Zstd);
    let mut wide = Options::default();
    wide.dwarf64 = true;
    let mut indexing = Options::default();
    indexing.name_index = true;
    let requests = [
        (compressing, "compressed"),
        (wide, "64-bit DWARF"),
        (indexing, "index of names"),
        (splitting(), "split DWARF"),
    ];
    for kind in ["FullDebug", "LineTablesOnly"] {
        let ir = format!(
            r#"target triple = "nvptx64-nvidia-cuda"
            !llvm.dbg.cu = !{{!0}}
            !llvm.module.flags = !{{!2}}
            !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: {kind})
            !1 = !DIFile(filename: "one.c", directory: ".")
            !2 = !{{i32 2, !"Debug Info Version", i32 3}}"#
        );
        for (options, expected) in &requests {
            let mut options = options.clone();
            options.cpu = Some("sm_80".into());
            let result = Module::parse(&ir).unwrap().write_object(&options);
            let message = result.expect_err(expected).to_string();
            assert!(message.contains(expected), "{message}");
        }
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
