//! What older versions of LLVM write means the same as what newer ones do.

use ir_core::target::nvptx;

use crate::debug::summary;
use crate::{function, module};

fn assert_same_data(old: &str, new: &str) {
    assert_eq!(
        format!("{:?}", module(old).data),
        format!("{:?}", module(new).data)
    );
}

#[test]
fn a_typed_pointer_is_a_pointer_whatever_it_points_to() {
    let node = "%node = type { %node*, [2 x %node]*, %node (i8*, ...)**, { %node }*,
        <{ %node }>*, void ()*, i8 }";
    assert_same_data(
        &format!("{node}\n@n = global %node zeroinitializer"),
        "@n = global [7 x ptr] zeroinitializer",
    );
}

#[test]
fn casts_of_addresses_change_nothing() {
    let table = "@t = global { [4 x i32] } zeroinitializer\n@p = global";
    let element =
        "getelementptr inbounds ({ [4 x i32] }, { [4 x i32] }* @t, i32 0, inrange i32 0, i32 2)";
    assert_same_data(
        &format!("{table} i8* bitcast (i32* {element} to i8*)"),
        &format!("{table} ptr getelementptr (i8, ptr @t, i64 8)"),
    );
    let aliased = module("@t = global i32 1\n@a = alias i8, bitcast (i32* @t to i8*)");
    assert!(
        aliased
            .symbols
            .values()
            .any(|symbol| symbol.name == "a" && symbol.alias_of.is_some())
    );
}

#[test]
fn a_debug_call_is_a_record() {
    let call = "tail call void @llvm.dbg.value(metadata !DIArgList(i32 %a, i32 %b),
        metadata !10, metadata";
    let sum = "!DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value)";
    let old = summary(&format!("{call} {sum}) #1, !dbg !9"));
    assert!(old.starts_with("is add"), "{old}");
    assert_eq!(
        old,
        summary(&format!(
            "#dbg_value(!DIArgList(i32 %a, i32 %b), !10, {sum}, !9)"
        ))
    );
}

#[test]
fn an_annotation_makes_a_kernel() {
    let kernel = function(
        r#"target triple = "nvptx64-nvidia-cuda"
        define void @k(i32 addrspace(1)* %p) { ret void }
        !nvvm.annotations = !{!0}
        !0 = !{void (i32 addrspace(1)*)* @k, !"kernel", i32 1}"#,
    );
    assert_eq!(kernel.header.convention, nvptx::KERNEL);
}
