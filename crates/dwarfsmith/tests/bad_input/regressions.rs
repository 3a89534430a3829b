//! Reduced inputs from the fuzzers, each of which would make a pass panic if it went unchecked.

use crate::{assert_refused, contains, object};

const X86_64: &str = "x86_64-linux-gnu";
const AARCH64: &str = "aarch64-linux-gnu";
const WASM32: &str = "wasm32-wasi";

fn dsir(target: &str, items: &str) -> String {
    format!("dsir 1\ntarget \"{target}\"\n{items}\n")
}

#[test]
fn a_table_takes_no_wide_index() {
    let function = "function @f(%i: i65) {
        entry:
          →table %i, next [0]
        next:
          return
        }";
    assert_refused(&dsir(X86_64, function), "at most 64 bits");
}

#[test]
fn a_call_has_one_address_for_its_result() {
    let function = "function @f(%p: i64, %q: i64) {
        entry:
          →call %p(%p sret, %q sret)
          return
        }";
    assert_refused(&dsir(AARCH64, function), "more than one argument is `sret`");
}

#[test]
fn a_result_in_memory_overrides_an_sret_argument() {
    let with_sret = "function @f(%p: i64) {
        entry:
          %r: i1024 = call %p(%p sret)
          return
        }";
    let without_sret = with_sret.replace(" sret", "");
    let expected = object(&dsir(AARCH64, &without_sret));
    assert_eq!(object(&dsir(AARCH64, with_sret)), expected);
}

#[test]
fn a_convention_that_code_cannot_follow_is_refused() {
    let assert_convention_refused = |name: &str, lines: &str, words: &str| {
        let convention = format!("convention {name} {{\n{lines}\n}}\n");
        let items = convention + "→function @f() {\nentry:\nreturn\n}";
        assert_refused(&dsir(AARCH64, &items), words);
    };
    let words = "no register for the address of a result";
    assert_convention_refused("odd", "integer_arguments $x0", words);
    let words = "integers in a register for floats";
    assert_convention_refused("odd", "integer_results $v0", words);
    let words = "floats in a register for integers";
    assert_convention_refused("odd", "float_arguments $x0", words);
    let words = "apart for `struct_return`";
    assert_convention_refused("odd", "integer_arguments $x0\nstruct_return $x0", words);
    assert_convention_refused("c", "integer_results $x0", "two integer results");
}

#[test]
fn wasm_has_no_thread_pointer() {
    let function = "function @f() -> i32 {
        entry:
          →%p: i32 = thread_pointer
          return %p
        }";
    assert_refused(&dsir(WASM32, function), "thread pointer");
}

#[test]
fn a_nop_or_a_pause_is_one_byte_of_wasm() {
    let size_with = |line: &str| {
        let function = format!("function @f() {{\nentry:\n{line}\nreturn\n}}");
        object(&dsir(WASM32, &function)).len()
    };
    let empty_size = size_with("");
    assert_eq!(size_with("nop"), empty_size + 1);
    assert_eq!(size_with("pause"), empty_size + 1);
}

#[test]
fn an_atomic_fp128_addition_calls_the_runtime() {
    let module = "define void @f(ptr %p, fp128 %x) {
          atomicrmw fadd ptr %p, fp128 %x seq_cst, align 16
          ret void
        }";
    assert!(contains(&object(module), "__addtf3"));
}
