//! Sections and images leave out what only a whole object can hold, and describe all the rest.

use dwarfsmith::{Module, Options, RelocationTarget, Section};

fn module(items: &str) -> Module {
    let text = format!("dsir 1\ntarget \"x86_64-unknown-linux-gnu\"\n{items}");
    Module::parse(&text).unwrap()
}

fn sections(items: &str) -> Vec<Section> {
    module(items).write_sections(&Options::default()).unwrap()
}

/// How many fields refer to a function or to data.
fn symbol_references(sections: &[Section]) -> usize {
    let relocations = sections.iter().flat_map(|section| &section.relocations);
    let to_symbols = relocations.filter(|it| matches!(it.target, RelocationTarget::Symbol(_)));
    to_symbols.count()
}

fn contains(bytes: &[u8], wanted: &[u8]) -> bool {
    bytes.windows(wanted.len()).any(|window| window == wanted)
}

#[test]
fn a_function_with_landing_pads_can_be_unwound() {
    let items = "declare function @g
        finished function @f() personality=@g handlers=[[cleanup]] {
        entry:
          <e8 00 00 00 00> call @g(), unwind pad handler=0
          -> done, pad
        done:
          <c3>
        pad:
          <0f 0b>
        }";
    let sections = sections(items);
    assert_eq!(sections[0].name, ".eh_frame");
    // One is to the function, and one to its personality.
    assert_eq!(symbol_references(&sections), 2);
    assert_eq!(sections[1].name, ".gcc_except_table");

    let image = module(items).write_image(&Options::default(), |_| Some(0x1000));
    assert!(contains(&image.unwrap(), b".debug_frame"));
}

#[test]
fn a_thread_local_has_a_name_and_no_location() {
    let items = |storage| {
        format!(
            "file0 = \"t.c\"
            !unit = unit file=file0 language=29 [!count]
            !int = base name=\"int\" size=4 encoding=5
            !count = variable in !unit name=\"count\" type=!int
            data @count {storage} size=4 writable
            global !count at @count"
        )
    };
    assert_ne!(symbol_references(&sections(&items(""))), 0);
    let thread_local = items("thread_local=local_exec");
    assert_eq!(symbol_references(&sections(&thread_local)), 0);

    let image = module(&thread_local).write_image(&Options::default(), |_| None);
    assert!(contains(&image.unwrap(), b"count\0"));
}
