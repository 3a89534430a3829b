//! Where we cannot keep a guarantee of LLVM's language reference, the input is refused.

use crate::{assert_refused, contains, object};

#[test]
fn a_function_of_the_runtime_never_calls_itself() {
    let division = "define i128 @__udivti3(i128 %a, i128 %b) {
        %quotient = udiv i128 %a, %b
        %remainder = urem i128 %quotient, %b
        ret i128 %remainder
    }";
    assert!(!contains(&object(division), "__umodti3"));

    let sum = "define fp128 @__addtf3(fp128 %a, fp128 %b) {
        →%sum = fadd fp128 %a, %b
        ret fp128 %sum
    }";
    assert_refused(sum, "a call of this very function");
}

#[test]
fn the_processor_implies_its_math_instructions() {
    let calls = |attributes: &str| {
        let object = object(&format!(
            "define double @f(double %a) {attributes} {{
                %whole = call double @llvm.floor.f64(double %a)
                %sum = call double @llvm.fma.f64(double %whole, double %a, double %a)
                ret double %sum
            }}"
        ));
        ["floor", "fma"].map(|name| contains(&object, name))
    };
    assert_eq!(calls(r#""target-cpu"="x86-64""#), [true, true]);
    assert_eq!(calls(r#""target-cpu"="x86-64-v2""#), [false, true]);
    assert_eq!(calls(r#""target-cpu"="x86-64-v3""#), [false, false]);
    let without_fma = r#""target-cpu"="haswell" "target-features"="-fma""#;
    assert_eq!(calls(without_fma), [false, true]);
}

#[test]
fn a_gpu_function_never_calls_itself_for_want_of_a_library() {
    let remainder = r#"target triple = "nvptx64-nvidia-cuda"
    define double @fmod(double %a, double %b) {
        %remainder = →frem double %a, %b
        ret double %remainder
    }"#;
    assert_refused(remainder, "within `fmod` itself");
}

#[test]
fn a_volatile_vector_is_not_split_where_the_processor_has_the_access() {
    let load = r#"define void @f(ptr %p) "target-features"="+avx" {
        %v = →load volatile <8 x i32>, ptr %p
        ret void
    }"#;
    assert_refused(load, "a volatile access to a vector");
}

#[test]
fn a_constrained_operation_is_not_rounded_in_the_wrong_mode() {
    let narrowing = r#"define half @f(float %a) strictfp {
        %h = →call half @llvm.experimental.constrained.fptrunc.f16.f32(float %a, metadata !"round.dynamic", metadata !"fpexcept.strict")
        ret half %h
    }"#;
    assert_refused(narrowing, "a constrained `fptrunc` that gives f16");
}

#[test]
fn a_distance_needs_a_start_that_the_linker_cannot_move() {
    let distance = "@a = external global i8\n@b = external global i8
        →@d = global i64 sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @b to i64))";
    assert_refused(distance, "no relocation can express");
}

#[test]
fn a_result_is_never_wider_than_the_library_gives() {
    let exponent = "define void @f(double %x) {
        %parts = →call { double, i64 } @llvm.frexp.f64.i64(double %x)
        ret void
    }";
    assert_refused(exponent, "llvm.frexp");

    let wide = "define void @f(double %x) {
        %rounded = →call i128 @llvm.llround.i128.f64(double %x)
        ret void
    }";
    assert_refused(wide, "llvm.llround");

    let wider_than_long = r#"target triple = "wasm32-unknown-wasi"
    define i64 @f(fp128 %x) {
        %rounded = call i64 @llvm.lround.i64.f128(fp128 %x)
        ret i64 %rounded
    }"#;
    assert!(contains(&object(wider_than_long), "llroundl"));
}

#[test]
fn a_masked_access_needs_generic_addresses() {
    let gather = r#"target triple = "nvptx64-nvidia-cuda"
    define void @f(ptr addrspace(3) %p) {
        %each = getelementptr i32, ptr addrspace(3) %p, <2 x i64> <i64 0, i64 2>
        %v = →call <2 x i32> @llvm.masked.gather.v2i32.v2p3(<2 x ptr addrspace(3)> %each, <2 x i1> splat (i1 1), <2 x i32> poison)
        ret void
    }"#;
    assert_refused(gather, "llvm.masked.gather");
}

#[test]
fn no_other_object_relies_on_the_registers_that_coldcc_preserves() {
    assert_refused("define →coldcc void @f() { ret void }", "`coldcc`");
}
