//! Shows that each comparison can fail. Each test edits one small dump, and compares the result
//! with the original, which stands for llc's.

use super::compare;
use crate::dwarfdump::Dump;

const DUMP: &str = r#"
0x0000000c: DW_TAG_compile_unit
0x00000020:   DW_TAG_subprogram
                DW_AT_name ("f")
                DW_AT_decl_line (1)
                DW_AT_low_pc (0x0000)
                DW_AT_high_pc (0x0050)
                DW_AT_frame_base (DW_OP_reg7 RSP)
0x00000030:     DW_TAG_formal_parameter
                  DW_AT_name ("x")
                  DW_AT_decl_line (1)
                  DW_AT_location (0x0000000c:
                     [0x0000, 0x0018): DW_OP_reg5 RDI
                     [0x0018, 0x0050): DW_OP_reg3 RBX)
0x00000040:     DW_TAG_call_site
                  DW_AT_call_origin (0x00000070 "g")
                  DW_AT_call_return_pc (0x0015)
0x00000048:       DW_TAG_call_site_parameter
                    DW_AT_location (DW_OP_reg4 RSI)
                    DW_AT_call_value (DW_OP_lit7)
0x00000050:     DW_TAG_call_site
                  DW_AT_call_origin (0x00000070 "g")
                  DW_AT_call_return_pc (0x0025)
0x00000060:     DW_TAG_call_site
                  DW_AT_call_target (DW_OP_reg3 RBX)
                  DW_AT_call_return_pc (0x0035)
0x00000070:   DW_TAG_subprogram
                DW_AT_name ("g")
0x00000080:   DW_TAG_subprogram
                DW_AT_name ("h")
.debug_line contents:
file_names[  1]:
           name: "./f.c"
file_names[  2]:
           name: "./f.h"
0x0000  1 0  1 0 0 0  is_stmt
0x0010  2 5  1 0 0 0  is_stmt prologue_end
0x0020  3 5  1 0 0 0  is_stmt
0x0030  4 5  1 0 0 0  is_stmt
0x0040  5 1  1 0 0 0  is_stmt epilogue_begin
0x0050  5 1  1 0 0 0  is_stmt end_sequence
"#;

const BASE: &str = "DW_OP_reg7 RSP";
const WASM_LOCAL: &str = "DW_OP_WASM_location 0x0 0x1, DW_OP_stack_value";
const WASM_GLOBAL: &str = "DW_OP_WASM_location 0x3 0x0, DW_OP_stack_value";

/// The dump with the first `from` replaced.
#[track_caller]
fn edited(from: &str, to: &str) -> String {
    assert!(DUMP.contains(from), "the dump has no `{from}`");
    DUMP.replacen(from, to, 1)
}

/// The message with which the comparison fails, or the empty string if it passes.
fn failure(theirs: &str, ours: &str, is_wasm: bool, exceptions: &[&str]) -> String {
    let theirs = Dump::parse(theirs).unwrap();
    let ours = Dump::parse(ours).unwrap();
    let exceptions: Vec<String> = exceptions.iter().map(|&word| word.into()).collect();
    match compare(&theirs, &ours, is_wasm, &exceptions) {
        Ok(()) => String::new(),
        Err(failure) => failure.message().unwrap().to_owned(),
    }
}

#[track_caller]
fn assert_passes(ours: &str, exceptions: &[&str]) {
    assert_eq!(failure(DUMP, ours, false, exceptions), "");
}

#[track_caller]
fn assert_fails(ours: &str, exceptions: &[&str], words: &str) {
    let message = failure(DUMP, ours, false, exceptions);
    assert!(message.contains(words), "the failure was `{message}`");
}

#[test]
fn equal_dumps_pass() {
    assert_passes(DUMP, &[]);
}

#[test]
fn an_unused_exception_fails() {
    assert_fails(DUMP, &["coverage:f/x"], "`coverage:f/x` is not needed");
}

#[test]
fn a_different_tree_fails() {
    assert_fails(&edited("\"x\"", "\"y\""), &[], "tree (<) and ours (>)");
}

#[test]
fn an_attribute_or_a_tag_that_no_table_names_is_compared() {
    let ours = edited(
        "DW_AT_decl_line (1)",
        "DW_AT_decl_line (1)\nDW_AT_novel (1)",
    );
    assert_fails(&ours, &[], "novel=1");
    assert_fails(
        &edited("DW_TAG_call_site\n", "DW_TAG_novel\n"),
        &[],
        "novel",
    );
}

#[test]
fn a_missing_discriminator_fails() {
    let theirs = edited("0x0020  3 5  1 0 0", "0x0020  3 5  1 0 2");
    assert_eq!(failure(&theirs, &theirs, false, &[]), "");
    assert!(failure(&theirs, DUMP, false, &[]).contains("discriminator 2 at f.c:3"));
}

#[test]
fn a_variable_with_no_location_fails() {
    let ours = edited("DW_AT_location", "DW_AT_ranges");
    assert_fails(&ours, &[], "only llc has a location");
}

#[test]
fn another_kind_of_frame_base_needs_an_exception() {
    for base in ["DW_OP_reg6 RBP", "DW_OP_call_frame_cfa"] {
        let ours = edited(BASE, base);
        assert_fails(&ours, &[], "[frame_base:f]");
        assert_passes(&ours, &["frame_base:f"]);
    }
}

#[test]
fn nothing_excuses_a_missing_frame_base() {
    let ours = edited("DW_AT_frame_base", "DW_AT_inline");
    assert_fails(&ours, &["frame_base:f"], "ours Other");
}

#[test]
fn any_wasm_local_will_do_but_a_global_will_not() {
    let theirs = edited(BASE, WASM_LOCAL);
    let other_local = edited(BASE, &WASM_LOCAL.replace("0x1", "0x5"));
    assert_eq!(failure(&theirs, &other_local, true, &[]), "");
    let message = failure(&theirs, &edited(BASE, WASM_GLOBAL), true, &[]);
    assert!(message.contains("WasmLocal, ours WasmGlobal"), "{message}");
}

#[test]
fn another_call_of_the_same_callee_does_not_stand_in() {
    let second_call = "0x00000050:     DW_TAG_call_site";
    let ours = edited(second_call, "0x00000050:     DW_TAG_subprogram");
    assert_fails(&ours, &[], "call of g at line 3 is described only by llc");
}

#[test]
fn another_callee_fails() {
    let ours = edited("0x00000070 \"g\"", "0x00000080 \"h\"");
    assert_fails(&ours, &[], "[call:f/g:2]");
}

#[test]
fn another_overload_fails() {
    let name = "DW_AT_name (\"g\")";
    let theirs = edited(name, &format!("{name}\nDW_AT_linkage_name (\"_Z1gi\")"));
    let ours = theirs.replace("_Z1gi", "_Z1gl");
    assert!(failure(&theirs, &ours, false, &[]).contains("[call:f/g:2]"));
}

#[test]
fn a_call_marked_as_a_tail_call_fails() {
    let attribute = "DW_AT_call_return_pc (0x0025)";
    let ours = edited(
        attribute,
        &format!("{attribute}\nDW_AT_call_tail_call (true)"),
    );
    assert_fails(&ours, &[], "[call:f/g:3]");
}

#[test]
fn a_clobbered_target_says_less_than_a_lasting_one() {
    let clobbered = edited("DW_AT_call_target", "DW_AT_call_target_clobbered");
    assert_fails(&clobbered, &[], "[call:f/*:4]");
    assert_eq!(failure(&clobbered, DUMP, false, &[]), "");
}

#[test]
fn a_parameter_may_be_added_but_not_lost() {
    let without_value = edited("DW_AT_call_value", "DW_AT_description");
    assert_fails(&without_value, &[], "[parameters:f/g:2]");
    assert_eq!(failure(&without_value, DUMP, false, &[]), "");
}

#[test]
fn constants_are_compared_by_value() {
    assert_passes(&edited("DW_OP_lit7", "DW_OP_constu 0x7"), &[]);
    assert_passes(&edited("DW_OP_lit7", "DW_OP_consts +7"), &[]);
    assert_passes(&edited("DW_OP_lit7", "DW_OP_breg3 RBX+0"), &[]);
    let wrong = edited("DW_OP_lit7", "DW_OP_consts -7");
    assert_fails(&wrong, &["parameters:f/g:2"], "other constants");
}

#[test]
fn gnu_call_sites_mean_the_same() {
    let gnu = DUMP
        .replace("TAG_call_site", "TAG_GNU_call_site")
        .replace("call_origin", "abstract_origin")
        .replace("call_return_pc", "low_pc")
        .replace("call_value", "GNU_call_site_value")
        .replace("call_target", "GNU_call_site_target");
    assert_passes(&gnu, &[]);
    assert_fails(&gnu.replace("lit7", "lit8"), &[], "other constants");
}

#[test]
fn in_wasm_only_calls_with_parameters_are_required() {
    let without_calls = DUMP.replace("TAG_call_site", "TAG_subprogram");
    let message = failure(DUMP, &without_calls, true, &[]);
    let expected = "f:1: the call of g at line 2 is described only by llc [call:f/g:2]";
    assert_eq!(message, expected);
}

#[test]
fn one_lost_line_needs_an_exception() {
    let ours = edited("[0x0018, 0x0050)", "[0x0018, 0x0030)");
    assert_fails(&ours, &[], "llc covers lines [2, 3, 4], we [2, 3]");
    assert_passes(&ours, &["coverage:f/x"]);
}

#[test]
fn nothing_excuses_two_lost_lines() {
    let ours = edited("[0x0018, 0x0050)", "[0x0018, 0x0020)");
    assert_fails(&ours, &["coverage:f/x"], "we [2]");
}

#[test]
fn a_line_of_another_file_does_not_stand_in() {
    let theirs = edited("0x0030  4 5  1", "0x0030  2 5  2");
    let ours = theirs.replace("[0x0018, 0x0050)", "[0x0018, 0x0030)");
    assert!(failure(&theirs, &ours, false, &[]).contains("[coverage:f/x]"));
}

#[test]
fn prologues_and_epilogues_are_not_measured() {
    assert_passes(&edited("[0x0000, 0x0018)", "[0x0010, 0x0018)"), &[]);
    assert_passes(&edited("[0x0018, 0x0050)", "[0x0018, 0x0040)"), &[]);
}
