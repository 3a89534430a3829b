//! Function bodies: control flow, addresses and calls.

use ir_core::ssa::{Opcode, Passing, TailCall, Terminator};
use ir_core::{BlockId, EntityRef, Op, Origin, Recipe, Type};

use crate::{function, module};

#[test]
fn a_phi_gets_one_argument_for_a_repeated_predecessor() {
    let function = function(
        "define i32 @f(i32 %x) {
           switch i32 %x, label %other [ i32 1, label %end  i32 -2, label %end ]
         other:
           br label %end
         end:
           %r = phi i32 [ 7, %0 ], [ 7, %0 ], [ %x, %other ]
           ret i32 %r
         }",
    );
    let entry = &function.blocks[BlockId::ENTRY];
    assert_eq!(
        entry.terminator,
        Terminator::Switch(
            entry.params[0],
            [1, 0xffff_fffe]
                .map(|number| ir_core::ssa::Case { number, edge: 1 })
                .into()
        )
    );
    assert_eq!(
        entry.edges[1]
            .args
            .iter()
            .map(|&arg| function.values.as_constant(arg))
            .collect::<Vec<_>>(),
        [Some(7)]
    );
}

#[test]
fn a_value_may_be_used_above_its_definition() {
    let function = function(
        "define i8 @f(ptr %p) { br label %b
         a: ret i8 %v
         b: %v = load i8, ptr %p
            br label %a }",
    );
    let returned = function
        .values
        .resolve(function.blocks[BlockId::new(1)].terminator.args()[0]);
    assert_eq!(
        function.blocks[BlockId::new(2)].insts[0].results(),
        [returned]
    );
}

#[test]
fn an_address_ends_with_its_constant() {
    let function = function(
        "%pair = type { i8, i64 }
         define ptr @f(ptr %p, i32 %i) {
           %q = getelementptr inbounds %pair, ptr %p, i32 %i, i32 1
           ret ptr %q
         }",
    );
    let values = &function.values;
    let entry = &function.blocks[BlockId::ENTRY];
    let [sum, offset, _] = values.made_by(Op::Add, entry.terminator.args()[0]).unwrap();
    let [base, scaled, _] = values.made_by(Op::Add, sum).unwrap();
    let [index, shift, _] = values.made_by(Op::Shl, scaled).unwrap();
    assert_eq!(
        (base, values.as_constant(offset), values.as_constant(shift)),
        (entry.params[0], Some(8), Some(4))
    );
    assert!(values.made_by(Op::SExt, index).is_some());
}

#[test]
fn arguments_travel_as_the_abi_says() {
    let function = function(
        "declare void @g(<2 x float>, i8 signext, ...) returns_twice
         define zeroext i1 @f(ptr sret(i64) %out, <2 x float> %v, <4 x i32> %w, i8 signext %c) {
           tail call void (<2 x float>, i8, ...) @g(<2 x float> %v, i8 %c,
             ptr byval([3 x i64]) %out) nounwind
           ret i1 true
         }",
    );
    let types = |values: &[_]| {
        values
            .iter()
            .map(|&value| function.values.ty(value))
            .collect::<Vec<_>>()
    };
    let entry = &function.blocks[BlockId::ENTRY];
    assert_eq!(
        types(&entry.params),
        [Type::I64, Type::F64, Type::F128, Type::I32]
    );
    assert_eq!(
        (function.signature.passing(0), &function.results[..]),
        (Some(Passing::StructReturn), &[Type::I32][..])
    );
    let inst = entry.insts.last().unwrap();
    let Opcode::Call(call) = &inst.opcode else {
        panic!("not a call")
    };
    assert_eq!(types(&inst.args()[1..]), [Type::F64, Type::I32, Type::I64]);
    assert_eq!(
        call.signature.passing(2),
        Some(Passing::ByValue { size: 24, align: 8 })
    );
    assert_eq!(
        (
            call.signature.fixed_arguments,
            call.tail,
            call.returns_twice
        ),
        (Some(2), TailCall::Allowed, true)
    );
}

#[test]
fn only_the_first_indirect_jump_stays_one() {
    let function = function(
        "@table = constant [2 x ptr] [ptr blockaddress(@f, %a), ptr blockaddress(@f, %b)]
         define i32 @f(ptr %p, ptr %q) {
           entry: indirectbr ptr %p, [label %a, label %b, label %a]
           a: indirectbr ptr %q, [label %a, label %b]
           b: %r = phi i32 [ 1, %entry ], [ 2, %a ]
           ret i32 %r
         }",
    );
    let entry = &function.blocks[BlockId::ENTRY];
    assert_eq!(
        function
            .blocks
            .values()
            .filter(|block| matches!(block.terminator, Terminator::Indirect(_)))
            .count(),
        1
    );
    assert_eq!(
        entry
            .edges
            .iter()
            .filter(|edge| function.blocks[edge.target].label.is_some())
            .count(),
        2
    );
}

#[test]
fn a_wide_switch_becomes_comparisons() {
    let function = function(
        "define void @f(i128 %x) { switch i128 %x, label %a [ i128 -1, label %b  i128 3, label %b ]
         a: ret void
         b: ret void }",
    );
    assert_eq!(
        function
            .blocks
            .values()
            .filter(|block| matches!(block.terminator, Terminator::Branch(_)))
            .count(),
        2
    );
}

#[test]
fn library_functions_are_declared_when_needed() {
    let text = "define float @f(float %x) {
        %y = call float @llvm.floor.f32(float %x)
        %r = frem float %y, %x
        ret float %r
    }";
    let names: Vec<_> = module(text)
        .symbols
        .values()
        .map(|symbol| symbol.name.clone())
        .collect();
    assert_eq!(names, ["f", "floorf", "fmodf"]);
    let function = function(text);
    let callee = function.blocks[BlockId::ENTRY].insts[1].args()[0];
    assert_eq!(
        function.values.recipe(callee),
        Recipe::Symbol(ir_core::SymbolId::new(2), 0)
    );
}

#[test]
fn unlikely_blocks_are_cold() {
    let function = function(
        "declare void @fail() cold
         define void @f(i1 %c, i1 %d) {
           br i1 %c, label %likely, label %rare, !prof !0
           likely: br i1 %d, label %failing, label %end
           rare: br label %end
           failing: call void @fail()
           unreachable
           end: ret void
         }
         !0 = !{!\"branch_weights\", !\"expected\", i32 2000, i32 1}",
    );
    assert_eq!(
        function
            .blocks
            .values()
            .map(|block| block.is_cold)
            .collect::<Vec<_>>(),
        [false, false, true, true, false]
    );
}

#[test]
fn spacing_does_not_matter() {
    let clean = "@\"é;}\" = global [2 x i8] c\";}\"\n\
        define { i8 } @f() {\n  %1 = load { i8 }, ptr @\"é;}\"\n  ret { i8 } %1\n}\n";
    let messy = "\u{feff}; a \"comment\r\n\t@\"é;}\"=global [ 2 x i8 ]\r\n c\";}\" ; }\r\n  \
        define{i8}@f(){ ; }\r\n%1=load{i8},ptr @\"é;}\" ret{i8}%1}";
    let names = |text| {
        module(text)
            .symbols
            .values()
            .map(|symbol| symbol.name.clone())
            .collect::<Vec<_>>()
    };
    // An origin is an offset in the text, so it alone may differ.
    let blocks = |text| {
        let mut blocks = function(text).blocks;
        for block in blocks.values_mut() {
            block.terminator_origin = Origin::NONE;
            for inst in &mut block.insts {
                inst.origin = Origin::NONE;
            }
        }
        blocks
    };
    let describe = |text| format!("{:?}", (module(text).data, names(text), blocks(text)));
    assert_eq!(describe(clean), describe(messy));
}
