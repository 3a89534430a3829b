//! Macros and embedded source that cannot be written.

use crate::{DSIR_HEADER, assert_refused, contains, object};

/// LLVM IR whose unit has the macros that `!2` lists.
fn unit_with(nodes: &str) -> String {
    format!(
        "!llvm.dbg.cu = !{{!0}}
        !0 = distinct !DICompileUnit(language: 29, file: !1, emissionKind: FullDebug, macros: !2)
        !1 = !DIFile(filename: \"a.c\", directory: \"/\")
        {nodes}"
    )
}

#[test]
fn macros_may_be_written_in_place_and_without_a_file() {
    let ir = unit_with(r#"!2 = !{!DIMacro(type: 1, name: "ANSWER", value: "42")}"#);
    assert!(contains(&object(&ir), "ANSWER 42\0"));
}

#[test]
fn wrong_nodes_are_refused() {
    let cycle = "!2 = !{→!3}\n!3 = !DIMacroFile(file: !1, nodes: !2)";
    assert_refused(&unit_with(cycle), "includes itself");
    assert_refused(&unit_with("!2 = !{→!1}"), "`!DIFile` in this place");
    let vendor = r#"!2 = !{!DIMacro(type: →DW_MACINFO_vendor_ext, name: "A")}"#;
    assert_refused(&unit_with(vendor), "DW_MACINFO_vendor_ext");
    assert_refused(&unit_with("!2 = !{→!DIMacroFile(line: 1)}"), "no `file`");
}

#[test]
fn includes_cannot_multiply_without_bound() {
    let body = "x".repeat(1 << 20);
    let mut nodes =
        format!("!2 = !{{!50}}\n!10 = !DIMacro(type: 1, name: \"A\", value: \"{body}\")\n");
    for inner in 10..50 {
        let outer = inner + 1;
        nodes += &format!("!{outer} = !DIMacroFile(file: !1, nodes: !{{!{inner}, !{inner}}})\n");
    }
    let error = crate::compile(&unit_with(&nodes)).unwrap_err();
    assert!(error.to_string().contains("more than 256 MiB"), "{error}");
}

#[test]
fn a_zero_byte_cuts_no_text_short() {
    let ir = unit_with(
        r#"!2 = !{!DIMacroFile(file: !3, nodes: !{!4})}
        !3 = !DIFile(filename: "b.h", source: "before\00after")
        !4 = !DIMacro(type: 1, name: "ZERO(x)", value: "before\00after")
        !llvm.module.flags = !{!{i32 7, !"Dwarf Version", i32 5}}"#,
    );
    let object = object(&ir);
    assert!(contains(&object, "b.h\0") && contains(&object, "ZERO\0"));
    assert!(!contains(&object, "before"));

    let file = format!(r#"{DSIR_HEADER}file0 = "a.c" text=→"a\x00b""#);
    assert_refused(&file, "zero byte");
    let body = format!("{DSIR_HEADER}→!u = unit\nmacros !u {{\ndefine \"A\" \"a\\x00b\"\n}}");
    assert_refused(&body, "the body of `A` has a zero byte");
}

#[test]
fn macros_belong_to_one_unit_and_end() {
    let twice = format!("{DSIR_HEADER}!u = unit\nmacros !u {{\n}}\nmacros →!u {{\n}}");
    assert_refused(&twice, "has its macros already");
    let of_a_type = format!("{DSIR_HEADER}→!t = base\nmacros !t {{\n}}");
    assert_refused(&of_a_type, "where a unit must");
    let unknown = format!("{DSIR_HEADER}!u = unit\nmacros !u {{\n→pragma\n}}");
    assert_refused(&unknown, "expected `define`");
}
