//! Where the memory under a `#dbg_declare` is hidden, because LLVM may have deleted stores to it.

use crate::debug::{summary_of_module, with_metadata};

/// The variable is bound at the start, and again at its declaration.
const ALWAYS_SHOWN: &str = "at slot+0, at slot+0, store, call";

/// An optimised module that stores a pair, and reads only its first half after a call.
fn optimised() -> String {
    let body = "%s = alloca i64
        #dbg_declare(ptr %s, !13, !DIExpression(), !9)
        store i64 7, ptr %s
        call void @use(ptr %p)
        %first = load i32, ptr %s";
    let text = with_metadata(body).replace("FullDebug,", "FullDebug, isOptimized: true,");
    text.replace("internal global", "internal local_unnamed_addr global")
}

#[test]
fn only_the_live_part_is_shown() {
    assert_eq!(
        summary_of_module(&optimised()),
        "stale, store, 0..32 at slot+0, call, stale"
    );
}

#[test]
fn no_lone_part_is_shown_in_wasm() {
    let text = format!("target triple = \"wasm32-unknown-wasi\"\n{}", optimised());
    assert_eq!(summary_of_module(&text), "stale, store, stale, call, stale");
}

#[test]
fn nothing_is_hidden_where_llvm_has_not_optimised() {
    let edits = [
        ("isOptimized: true", "isOptimized: false"),
        ("local_unnamed_addr", ""),
        ("ptr %p) !dbg !2", "ptr %p) noinline optnone !dbg !2"),
    ];
    for (from, to) in edits {
        let text = optimised().replace(from, to);
        assert_eq!(summary_of_module(&text), ALWAYS_SHOWN, "{from}");
    }
}

#[test]
fn an_optimised_unit_hides_nothing_in_another() {
    let mut text = optimised().replace("isOptimized: true", "isOptimized: false");
    text = text.replace("!llvm.dbg.cu = !{!0}", "!llvm.dbg.cu = !{!0, !30}");
    text += "\n!30 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true)";
    assert_eq!(summary_of_module(&text), ALWAYS_SHOWN);
}

#[test]
fn a_value_that_clang_describes_for_a_profiler_is_no_sign_of_optimisation() {
    let record = "#dbg_value(i32 %a, !10, !DIExpression(), !9)\nret void";
    let text = optimised()
        .replace("local_unnamed_addr", "")
        .replace("ret void", record);
    assert!(summary_of_module(&text).starts_with("stale"));
    let text = text.replace("FullDebug,", "FullDebug, debugInfoForProfiling: true,");
    assert!(summary_of_module(&text).starts_with(ALWAYS_SHOWN));
}
