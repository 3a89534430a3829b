//! Generated inputs that once made a pass panic, cut down.

use crate::{assert_refused, compile};

fn dsir(target: &str, items: &str) -> String {
    format!(
        "dsir 1\ntarget \"{target}\"\n{}\n",
        items.replace(" / ", "\n")
    )
}

#[test]
fn a_table_takes_no_wide_index() {
    let function = "→function @f(%i: i65) { / entry: / table %i, next [0] / next: / return / }";
    assert_refused(&dsir("x86_64-linux-gnu", function), "at most 64 bits");
}

#[test]
fn a_call_has_one_address_for_its_result() {
    let function =
        "→function @f(%p: i64, %q: i64) { / entry: / call %p(%p sret, %q sret) / return / }";
    assert_refused(
        &dsir("aarch64-linux-gnu", function),
        "more than one argument is `sret`",
    );
}

#[test]
fn results_in_memory_displace_another_such_address() {
    let object = |passing: &str| {
        let function = format!(
            "function @f(%p: i64) {{ / entry: / %r: i1024 = call %p(%p {passing}) / return / }}"
        );
        compile(&dsir("aarch64-linux-gnu", &function)).unwrap()
    };
    assert_eq!(object("sret"), object(""));
}

#[test]
fn a_convention_that_code_cannot_follow_is_refused() {
    let cases = [
        (
            "odd { / integer_arguments $x0",
            "no register for the address of a result",
        ),
        (
            "odd { / integer_results $v0",
            "integers in a register for floats",
        ),
        (
            "odd { / float_arguments $x0",
            "floats in a register for integers",
        ),
        (
            "odd { / integer_arguments $x0 / struct_return $x0",
            "apart for `struct_return`",
        ),
        ("c { / integer_results $x0", "two integer results"),
    ];
    for (convention, words) in cases {
        let items =
            format!("convention {convention} / }} / →function @f() {{ / entry: / return / }}");
        assert_refused(&dsir("aarch64-linux-gnu", &items), words);
    }
}

#[test]
fn wasm_has_no_thread_pointer() {
    let function = "→function @f() -> i32 { / entry: / %p: i32 = thread_pointer / return %p / }";
    assert_refused(&dsir("wasm32-wasi", function), "thread pointer");
}

#[test]
fn a_nop_or_a_pause_is_one_byte_of_wasm() {
    let size = |line| {
        compile(&dsir(
            "wasm32-wasi",
            &format!("function @f() {{ / entry: / {line} / return / }}"),
        ))
        .unwrap()
        .len()
    };
    assert_eq!([size("nop"), size("pause")], [size("") + 1; 2]);
}

#[test]
fn an_atomic_sum_of_quads_calls_the_runtime() {
    let text = "define void @f(ptr %p, fp128 %x) { atomicrmw fadd ptr %p, fp128 %x seq_cst, align 16 ret void }";
    assert!(
        compile(text)
            .unwrap()
            .windows(8)
            .any(|name| name == b"__addtf3")
    );
}
