//! An error that is found after parsing points at its instruction.

use dwarfsmith::{Module, Options};

use crate::{DSIR_HEADER, assert_refused, object};

fn function_for(triple: &str, body: &str) -> String {
    format!(
        "target triple = \"{triple}\"
        declare void @g(i32)
        define void @f(ptr %p, i1 %c) {{
            store i8 0, ptr %p
            {body}
            ret void
        }}"
    )
}

fn function(body: &str) -> String {
    function_for("x86_64-unknown-linux-gnu", body)
}

#[test]
fn the_verifier_points_at_a_use_in_llvm_ir() {
    let diamond = "br i1 %c, label %a, label %b  a: %x = load i32, ptr %p  br label %b  b:";
    for user in [
        "→store i32 %x, ptr %p",
        "→%y = phi i32 [%x, %a], [%x, %0]",
        "→switch i32 %x, label %end [i32 1, label %a]  end:",
    ] {
        assert_refused(&function(&format!("{diamond} {user}")), "not on every path");
    }
}

#[test]
fn the_verifiers_point_at_a_line_of_dsir() {
    let ssa = |lines| format!("{DSIR_HEADER}function @f(%a: i32) -> i32 {{\nentry:\n{lines}\n}}");
    assert_refused(&ssa("→%b: i32 = add %a, i64 1\nreturn %b"), "instruction 1");
    assert_refused(&ssa("%b: i64 = zext %a\n→return %b"), "exit");

    let steps = "<90>\n→<c3> bind !int = i32 1";
    let finished =
        format!("{DSIR_HEADER}!int = base\nfinished function @f() {{\nentry:\n{steps}\n}}");
    assert_refused(&finished, "variable");
}

#[test]
fn the_code_generators_point_at_what_they_lack() {
    let tail_call = "→musttail call void @g(i32 1)  store i8 1, ptr %p";
    assert_refused(&function(tail_call), "`musttail`");
    let x87 = "→%x = load volatile x86_fp80, ptr %p";
    assert_refused(&function_for("aarch64-linux-gnu", x87), "f80");
    let setjmp = "→call void @g(i32 1) returns_twice";
    assert_refused(&function_for("wasm32-wasi", setjmp), "returns twice");
    let atomic = "→%x = atomicrmw nand ptr %p, i8 1 seq_cst";
    assert_refused(
        &function_for("nvptx64-nvidia-cuda", atomic),
        "not supported",
    );
}

#[test]
fn an_inlined_instruction_keeps_its_place() {
    let marked = "declare void @no() \"dontcall-error\"=\"never\"
        define internal void @inner() alwaysinline { →call void @no() ret void }
        define void @f() { call void @inner() ret void }";
    let mut options = Options::default();
    options.optimise = true;
    let module = Module::parse(&marked.replace('→', "")).unwrap();
    let error = module.write_object(&options).unwrap_err();
    assert_eq!(error.function(), Some("f"));
    assert_eq!(error.offset(), marked.find('→'));
}

#[test]
fn only_a_call_that_can_be_reached_is_forbidden() {
    let llvm = |condition| {
        let body =
            format!("br i1 {condition}, label %a, label %b  a: →call void @no() br label %b  b:");
        function(&body)
            + "\ndeclare void @no() #0\nattributes #0 = { \"dontcall-error\"=\"never\" }"
    };
    object(&llvm("false").replace('→', ""));
    assert_refused(&llvm("%c"), "`error` attribute: never");

    let body = "function @f() {\nentry:\n→call @no()\nreturn\n}";
    let dsir = format!("{DSIR_HEADER}declare function @no call_error=\"never\"\n{body}");
    assert_refused(&dsir, "`error` attribute: never");
}
