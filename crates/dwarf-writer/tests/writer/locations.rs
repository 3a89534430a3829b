//! Location lists, frame bases, pieces and constants.

use std::ops::Range;

use ir_core::Location::{Memory, Value};
use ir_core::source::{EntityId, Global, GlobalValue, Tag};
use ir_core::target::x86_64::{RBP, RBX, RDI, RSI, RSP};
use ir_core::*;

use crate::program::{Program, held, narrow_target, row, whole, x86_64};

/// A function of ten bytes.
fn program() -> (Program, EntityId) {
    let mut program = Program::new(x86_64());
    let function = program.subprogram("f");
    program.function(function, &[None; 10]);
    (program, function)
}

/// What the entry of `x` says after its type, which must not depend on the DWARF version.
fn location_of_x(program: &Program) -> String {
    let entry = program.load(5).entry("name=x");
    assert_eq!(entry, program.load(4).entry("name=x"));
    entry.split_once('>').unwrap().1.trim().into()
}

fn locate(program: &mut Program, scope: EntityId, ranges: &[(Range<u32>, Location)]) -> String {
    let variable = program.declare(Tag::Variable, scope, "x", program.int);
    program.locations().variables = vec![whole(variable, ranges)];
    let found = location_of_x(program);
    program.get(variable).parent = None;
    found
}

#[test]
fn a_plain_location_or_constant_must_cover_the_whole_scope() {
    let (mut program, f) = program();
    let values = &mut program.locations().expressions;
    let rdi = Value(held(values, Type::I32, Storage::Register(RDI)));
    let minus_two = Value(values.constant(Type::I32, !1));
    assert_eq!(
        locate(&mut program, f, &[(0..4, rdi), (4..10, rdi)]),
        "location=(reg5)"
    );
    assert_eq!(
        locate(&mut program, f, &[(0..4, rdi), (4..9, rdi)]),
        "location=[1000..1009: reg5]"
    );
    assert_eq!(
        locate(&mut program, f, &[(0..10, minus_two)]),
        "const_value=-2"
    );
    assert_eq!(
        locate(&mut program, f, &[(1..10, minus_two)]),
        "location=[1001..100a: -2 StackValue]"
    );
    assert_eq!(locate(&mut program, f, &[]), "");
}

#[test]
fn ranges_are_clipped_to_their_scope() {
    let mut program = Program::new(narrow_target());
    let f = program.subprogram("f");
    let block = program.entity(Tag::Block, Some(f), &[]);
    let outer = program.position(f, 2, None);
    let inner = program.position(block, 3, None);
    program.function(f, &[outer, inner, inner, outer, outer, inner, outer]);
    let values = &mut program.locations().expressions;
    let [rdi, rsi] =
        [RDI, RSI].map(|register| Value(held(values, Type::I32, Storage::Register(register))));
    assert_eq!(
        locate(
            &mut program,
            block,
            &[(0..3, rdi), (3..5, rsi), (5..7, rdi)]
        ),
        "location=(reg5)"
    );
    let expected = "location=[1001..1002: reg5; 1002..1006: reg4]";
    assert_eq!(
        locate(&mut program, block, &[(0..2, rdi), (2..7, rsi)]),
        expected
    );
}

#[test]
fn the_frame_base_is_used_only_where_it_holds() {
    let (mut program, f) = program();
    let function = program.latest();
    function.unwind = vec![
        row(0, RSP, 8, &[]),
        row(1, RSP, 16, &[]),
        row(2, RBP, 16, &[]),
        row(9, RSP, 8, &[]),
    ];
    function.code.frame.pointer_depth = Some(16);
    function.code.frame.stack_depth = 48;
    let [local, spill, incoming] = [
        (SlotRole::Local, -24),
        (SlotRole::Spill, -32),
        (SlotRole::Incoming, 8),
    ]
    .map(|(role, offset)| {
        function.code.frame.slots.push(Slot {
            offset,
            ..Slot::new(role, 8, 8)
        })
    });
    let mut target = program.module.target.clone();
    program.choose_frame_base(&target);
    let values = &mut program.locations().expressions;
    let [local, incoming] =
        [local, incoming].map(|slot| Memory(values.intern(Type::I64, Recipe::Slot(slot, 4))));
    let spill = Value(held(values, Type::I32, Storage::Slot(spill)));

    assert_eq!(
        locate(&mut program, f, &[(0..10, local)]),
        "location=[1002..1009: fbreg-4]"
    );
    let expected = "location=[1003..1009: fbreg-16; 1009..100a: CallFrameCFA 32 Minus]";
    assert_eq!(locate(&mut program, f, &[(3..10, spill)]), expected);
    let expected = "location=[1000..1002: CallFrameCFA +12; 1002..1005: fbreg+28]";
    assert_eq!(locate(&mut program, f, &[(0..5, incoming)]), expected);
    assert!(
        program
            .load(5)
            .entry("name=f")
            .ends_with("frame_base=(reg6)")
    );

    target.frame_base = ir_core::target::FrameBaseKind::Cfa;
    program.choose_frame_base(&target);
    assert_eq!(
        locate(&mut program, f, &[(0..10, local)]),
        "location=(fbreg-20)"
    );
    assert!(
        program
            .load(5)
            .entry("name=f")
            .ends_with("frame_base=(CallFrameCFA)")
    );
    program.latest().code.frame.base_local = Some(2);
    program.choose_frame_base(&ir_core::target::Target::from_triple("wasm32-wasi").unwrap());
    // No step of this function sets that local, so the base never holds.
    assert_eq!(locate(&mut program, f, &[(0..10, local)]), "");
    assert!(
        program
            .load(5)
            .entry("name=f")
            .ends_with("frame_base=(WasmLocal { index: 2 } StackValue)")
    );
}

#[test]
fn gaps_and_the_tail_get_empty_pieces() {
    let (mut program, f) = program();
    let wide = program.base("wide", 16, gimli::DW_ATE_unsigned);
    let variable = program.declare(Tag::Variable, f, "x", wide);
    let values = &mut program.locations().expressions;
    let [rbx, rdi] =
        [RBX, RDI].map(|register| held(values, Type::I64, Storage::Register(register)));
    let unknown = values.opaque(Type::I32);
    let joined = values.expression(Op::Concat, Type::I128, &[rbx, rdi]);
    let [zero, sign] = [Op::ZExt, Op::SExt].map(|op| values.expression(op, Type::I128, &[rbx]));
    let seven = values.constant(Type::I128, 7);
    let mut describe = |pieces: &[(Option<(u32, u32)>, ValueId)]| {
        let piece = |&(bits, value): &(Option<_>, _)| Piece {
            fragment: bits.map(|(offset, bits)| Fragment { offset, bits }),
            location: Value(value),
        };
        let ranges = vec![VariableRange {
            code: 0..10,
            pieces: pieces.iter().map(piece).collect(),
        }];
        program.locations().variables = vec![VariableRanges {
            ranges: ranges.into(),
            ..whole(variable, &[])
        }];
        location_of_x(&program)
    };
    let pieces = [
        (Some((8, 24)), rbx),
        (Some((32, 32)), unknown),
        (Some((64, 3)), rdi),
    ];
    assert_eq!(
        describe(&pieces),
        "location=(piece8 reg3 piece24 piece32 reg5 piece3 piece61)"
    );
    assert_eq!(describe(&[(Some((0, 32)), unknown)]), "");
    assert_eq!(
        describe(&[(None, joined)]),
        "location=(reg3 piece64 reg5 piece64)"
    );
    assert_eq!(
        describe(&[(None, zero)]),
        "location=(reg3 piece64 0 StackValue piece64)"
    );
    assert_eq!(
        describe(&[(None, sign)]),
        "location=(breg3+0 StackValue piece64 breg3+0 63 Shr Neg StackValue piece64)"
    );
    assert_eq!(
        describe(&[(None, seven)]),
        "location=([7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])"
    );
}

#[test]
fn a_symbol_of_another_library_has_no_address() {
    let (mut program, f) = program();
    let outside = program.symbol("outside", SymbolKind::Data, Linkage::External);
    let inside = program.data("inside", Linkage::Private, &[1; 8]).symbol;
    let values = &mut program.locations().expressions;
    let [outside, inside] =
        [outside, inside].map(|symbol| Memory(values.intern(Type::I64, Recipe::Symbol(symbol, 4))));
    assert_eq!(
        locate(&mut program, f, &[(0..5, outside), (5..10, inside)]),
        "location=[1005..100a: addr 2004]"
    );
}

#[test]
fn globals_may_be_split_folded_or_shrunk() {
    let mut program = Program::new(x86_64());
    let variable = program.declare(Tag::Variable, program.unit, "x", program.int);
    program.module.source.entities[program.unit]
        .members
        .push(variable);
    let symbol = program.data("storage", Linkage::Internal, &[1; 8]).symbol;
    let mut describe = |parts: &[(Option<Fragment>, GlobalValue)]| {
        program.module.source.globals = parts
            .iter()
            .map(|&(fragment, value)| Global {
                variable,
                fragment,
                value,
            })
            .collect();
        location_of_x(&program)
    };
    assert_eq!(
        describe(&[(None, GlobalValue::At(symbol, 2))]),
        "location=(addr 1002)"
    );
    assert_eq!(
        describe(&[(None, GlobalValue::Constant(u64::MAX))]),
        "const_value=-1"
    );
    let flag = GlobalValue::Flag {
        symbol,
        scale: 5,
        base: 3,
    };
    assert_eq!(
        describe(&[(None, flag)]),
        "location=(addr 1000 deref1 1 And 5 Mul +3 StackValue)"
    );
    let [low, high] = [0, 16].map(|offset| Some(Fragment { offset, bits: 8 }));
    let expected = "location=(9 StackValue piece8 piece8 addr 1000 piece8 piece8)";
    assert_eq!(
        describe(&[
            (high, GlobalValue::At(symbol, 0)),
            (low, GlobalValue::Constant(9))
        ]),
        expected
    );
}

#[test]
fn past_the_bound_on_epilogues_the_frame_base_is_not_used() {
    // Every other instruction is an epilogue, which cuts each variable's range into 400 runs.
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let function = program.function(f, &[None; 400]);
    let rows = (0..200).flat_map(|n| [row(2 * n, RSP, 8, &[]), row(2 * n + 1, RBP, 16, &[])]);
    function.unwind = rows.collect();
    function.code.frame.pointer_depth = Some(16);
    let slot = function.code.frame.slots.push(Slot {
        offset: -24,
        ..Slot::new(SlotRole::Local, 8, 8)
    });
    program.choose_frame_base(&x86_64());
    let values = &mut program.locations().expressions;
    let in_slot = Memory(values.intern(Type::I64, Recipe::Slot(slot, 0)));
    for name in ["other"; 250].into_iter().chain(["x"]) {
        let variable = program.declare(Tag::Variable, f, name, program.int);
        let ranges = whole(variable, &[(0..400, in_slot)]);
        program.locations().variables.push(ranges);
    }
    let entry = |n| format!("{:x}..{:x}: fbreg-8", 0x1001 + 2 * n, 0x1002 + 2 * n);
    let entries: Vec<_> = (0..16).map(entry).collect();
    let expected = format!("location=[{}]", entries.join("; "));
    let found = program.load(5).entry("name=x");
    assert!(found.ends_with(&expected), "{found}");
}
