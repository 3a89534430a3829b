//! Tests `evaluate` against Rust's own operators, and the simplifier against `evaluate`.

use dwarfsmith_ir_core::Op::{self, *};
use dwarfsmith_ir_core::{
    EntityRef, Lane, Recipe, Simplified, SymbolId, Type, ValueId, Values, evaluate,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const SYMBOL_ADDRESS: u64 = 0x7f00_0000_1000;

fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

/// Mostly the numbers that rules look for, and those at the edges of a type.
fn bits() -> impl Strategy<Value = u64> {
    prop_oneof![
        3 => 0..3u64,
        1 => 0..130u64,
        2 => (0..3u64).prop_map(|below| u64::MAX - below),
        2 => (0..64u32, 0..2u64).prop_map(|(shift, less)| (1 << shift) - less),
        2 => any::<u64>(),
    ]
}

fn float() -> impl Strategy<Value = f64> {
    let special = [
        0.0,
        -0.0,
        1.0,
        -0.5,
        255.9,
        256.0,
        -128.9,
        -129.0,
        2f64.powi(63),
        f64::INFINITY,
        f64::NAN,
    ];
    prop_oneof![
        select(special.to_vec()),
        -300.0..300.0,
        any::<f64>(),
        any::<f32>().prop_map(f64::from)
    ]
}

/// Integer operations at any width, in 128 bits. Those on floats are left to `evaluate`.
fn reference(op: Op, result: Type, operands: &[(Type, u128)]) -> Option<u128> {
    let (ty, a) = operands[0];
    let b = operands.get(1).map_or(0, |&(_, bits)| bits);
    let width = ty.bits();
    let signed = |bits: u128| ((bits << (128 - width)) as i128) >> (128 - width);
    let count = (b < width.into()).then_some(b as u32);
    let is_set = |bit: &u32| (a >> bit) & 1 == 1;
    let bits = match op {
        Copy | Trunc | ZExt | Bitcast => a,
        SExt => signed(a) as u128,
        Concat => a + (b << width),
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UMulHigh => a.checked_mul(b)?.unbounded_shr(width),
        SMulHigh => signed(a).checked_mul(signed(b))?.unbounded_shr(width) as u128,
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        SDiv | SRem if signed(b) == -1 && a == 1 << (width - 1) => return None,
        SDiv => signed(a).checked_div(signed(b))? as u128,
        SRem => signed(a).checked_rem(signed(b))? as u128,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count?,
        LShr => a >> count?,
        AShr => (signed(a) >> count?) as u128,
        RotateLeft => (0..width)
            .filter(is_set)
            .map(|bit| 1 << ((bit + (b % u128::from(width)) as u32) % width))
            .sum(),
        CountOnes => (0..width).filter(is_set).count() as u128,
        LeadingZeros => (0..width).rev().take_while(|bit| !is_set(bit)).count() as u128,
        TrailingZeros => (0..width).take_while(|bit| !is_set(bit)).count() as u128,
        SwapBytes => a.to_le_bytes()[..width as usize / 8]
            .iter()
            .fold(0, |sum, &byte| sum << 8 | u128::from(byte)),
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        ULt => (a < b).into(),
        ULe => (a <= b).into(),
        UGt => (a > b).into(),
        UGe => (a >= b).into(),
        SLt => (signed(a) < signed(b)).into(),
        SLe => (signed(a) <= signed(b)).into(),
        SGt => (signed(a) > signed(b)).into(),
        SGe => (signed(a) >= signed(b)).into(),
        Select => operands[if a == 1 { 1 } else { 2 }].1,
        _ => {
            let narrow: Vec<_> = operands
                .iter()
                .map(|&(ty, bits)| (ty, bits as u64))
                .collect();
            evaluate(op, result, &narrow)?.into()
        }
    };
    Some(bits & mask(result.bits()))
}

macro_rules! check_integers {
    ($unsigned:ty, $signed:ty, $a:expr, $b:expr) => {{
        let a = $a as $unsigned;
        let b = $b as $unsigned;
        let ty = Type::Int(<$unsigned>::BITS as u16);
        let signed_a = a as $signed;
        let signed_b = b as $signed;
        let count = u32::try_from(b).unwrap_or(u32::MAX);
        let arithmetic: [(Op, Option<$unsigned>); _] = [
            (Add, Some(a.wrapping_add(b))),
            (Sub, Some(a.wrapping_sub(b))),
            (Mul, Some(a.wrapping_mul(b))),
            (UDiv, a.checked_div(b)),
            (URem, a.checked_rem(b)),
            (
                SDiv,
                signed_a.checked_div(signed_b).map(|quotient| quotient as _),
            ),
            (
                SRem,
                signed_a
                    .checked_rem(signed_b)
                    .map(|remainder| remainder as _),
            ),
            (Shl, a.checked_shl(count)),
            (LShr, a.checked_shr(count)),
            (
                AShr,
                signed_a.checked_shr(count).map(|shifted| shifted as _),
            ),
            (RotateLeft, Some(a.rotate_left(b as u32))),
            (CountOnes, Some(a.count_ones() as _)),
            (LeadingZeros, Some(a.leading_zeros() as _)),
            (TrailingZeros, Some(a.trailing_zeros() as _)),
            (SwapBytes, Some(a.swap_bytes())),
        ];
        let operands = [(ty, u64::from(a)), (ty, u64::from(b))];
        for (op, expected) in arithmetic {
            assert_eq!(
                evaluate(op, ty, &operands[..op.arity()]),
                expected.map(u64::from),
                "{op} {operands:?}"
            );
        }
        let others = [
            (ULt, Type::BOOL, u64::from(a < b)),
            (SLt, Type::BOOL, u64::from(signed_a < signed_b)),
            (SExt, Type::I64, signed_a as u64),
            (SIntToFloat, Type::F32, (signed_a as f32).to_bits().into()),
            (UIntToFloat, Type::F32, (a as f32).to_bits().into()),
            (SIntToFloat, Type::F64, (signed_a as f64).to_bits()),
            (UIntToFloat, Type::F64, (a as f64).to_bits()),
        ];
        for (op, result, expected) in others {
            assert_eq!(
                evaluate(op, result, &operands[..op.arity()]),
                Some(expected),
                "{op} {operands:?}"
            );
        }
    }};
}

macro_rules! check_floats {
    ($float:ty, $ty:expr, $a:expr, $b:expr) => {{
        let a = $a as $float;
        let b = $b as $float;
        let operands = [($ty, u64::from(a.to_bits())), ($ty, u64::from(b.to_bits()))];
        let check = |op: Op, result, expected: Option<u64>| {
            assert_eq!(
                evaluate(op, result, &operands[..op.arity()]),
                expected,
                "{op} {a} {b}"
            );
        };
        for (op, number) in [
            (FAdd, a + b),
            (FSub, a - b),
            (FMul, a * b),
            (FDiv, a / b),
            (FSqrt, a.sqrt()),
        ] {
            check(
                op,
                $ty,
                (!number.is_nan()).then_some(number.to_bits().into()),
            );
        }
        check(FNeg, $ty, Some((-a).to_bits().into()));
        check(FAbs, $ty, Some(a.abs().to_bits().into()));
        check(
            FConvert,
            Type::F32,
            (!a.is_nan()).then_some((a as f32).to_bits().into()),
        );
        check(
            FConvert,
            Type::F64,
            (!a.is_nan()).then_some((a as f64).to_bits()),
        );
        let is_unordered = a.partial_cmp(&b).is_none();
        let comparisons = [
            (FOEq, FUEq, a == b),
            (
                FONe,
                FUNe,
                a.partial_cmp(&b).is_some_and(|order| order.is_ne()),
            ),
            (FOLt, FULt, a < b),
            (FOLe, FULe, a <= b),
            (FOGt, FUGt, a > b),
            (FOGe, FUGe, a >= b),
        ];
        for (ordered, unordered, holds) in comparisons {
            check(ordered, Type::BOOL, Some(holds.into()));
            check(unordered, Type::BOOL, Some((holds || is_unordered).into()));
        }
        check(FOrdered, Type::BOOL, Some((!is_unordered).into()));
        check(FUnordered, Type::BOOL, Some(is_unordered.into()));
        let whole = (!a.is_nan()).then_some(a as i128);
        check(
            FloatToSInt,
            Type::I8,
            whole
                .and_then(|whole| i8::try_from(whole).ok())
                .map(|fit| u64::from(fit as u8)),
        );
        check(
            FloatToUInt,
            Type::I8,
            whole
                .and_then(|whole| u8::try_from(whole).ok())
                .map(u64::from),
        );
        check(
            FloatToSInt,
            Type::I64,
            whole
                .and_then(|whole| i64::try_from(whole).ok())
                .map(|fit| fit as u64),
        );
        check(
            FloatToUInt,
            Type::I64,
            whole.and_then(|whole| u64::try_from(whole).ok()),
        );
    }};
}

/// The choices that add one value to a growing expression.
#[derive(Clone, Debug)]
struct Choice {
    op: Op,
    operands: [(Index, Option<u64>); 3],
    result: Index,
    manner: Manner,
}

/// How an operation is added to the table of values.
#[derive(Clone, Copy, Debug)]
enum Manner {
    Unsimplified,
    Simplified,
    Shared,
}

fn choice() -> impl Strategy<Value = Choice> {
    let with_rules = [
        Add, Add, Sub, Mul, And, Or, Xor, Xor, Eq, Select, Trunc, Trunc, ZExt, SExt, Concat,
        Bitcast,
    ];
    let mut for_scalars = Op::ALL.to_vec();
    for_scalars.retain(|op| !op.is_only_for_vectors());
    let op = prop_oneof![select(for_scalars), select(with_rules.to_vec())];
    let operand = || (any::<Index>(), prop::option::weighted(0.3, bits()));
    let operands = [operand(), operand(), operand()];
    let manner = select(vec![
        Manner::Unsimplified,
        Manner::Simplified,
        Manner::Shared,
        Manner::Shared,
    ]);
    (op, operands, any::<Index>(), manner).prop_map(|(op, operands, result, manner)| Choice {
        op,
        operands,
        result,
        manner,
    })
}

/// Values, with what each should come to when the opaque ones hold the given inputs.
#[derive(Default)]
struct Expressions {
    values: Values,
    expected: Vec<(ValueId, u128)>,
}

impl Expressions {
    /// Evaluates a value from its recipe.
    fn run(&self, value: ValueId) -> Option<u128> {
        match self.values.recipe(value) {
            Recipe::Opaque => {
                let &(_, bits) = self.expected.iter().find(|&&(input, _)| input == value)?;
                Some(bits)
            }
            Recipe::Const(bits) => Some(bits.into()),
            Recipe::Symbol(_, offset) => Some(SYMBOL_ADDRESS.wrapping_add_signed(offset).into()),
            Recipe::Op(op, _) => {
                let ty = self.values.ty(value);
                let operands = self.values.operands(value);
                let types: Vec<Type> = operands
                    .iter()
                    .map(|&operand| self.values.ty(operand))
                    .collect();
                assert!(op.accepts(ty, &types), "{op} makes {ty} from {types:?}");
                let operands = operands
                    .iter()
                    .map(|&operand| Some((self.values.ty(operand), self.run(operand)?)));
                reference(op, ty, &operands.collect::<Option<Vec<_>>>()?)
            }
            other => panic!("no operand was {other:?}"),
        }
    }

    /// A constant or a recent value, so that chains form and an operand can meet itself.
    fn operand(
        &mut self,
        ty: Option<Type>,
        (index, constant): (Index, Option<u64>),
    ) -> (ValueId, u128) {
        let fitting = self
            .expected
            .iter()
            .rev()
            .filter(|known| ty.is_none_or(|ty| self.values.ty(known.0) == ty));
        let recent: Vec<_> = fitting.take(4).copied().collect();
        let Some(bits) = constant else {
            return *index.get(&recent);
        };
        let ty = ty.unwrap_or(self.values.ty(index.get(&recent).0));
        (self.values.constant(ty, bits), (bits & ty.mask()).into())
    }

    /// Adds one operation, and checks that simplifying it has kept its value.
    fn grow(&mut self, choice: &Choice, types: &[Type]) {
        let Choice {
            op,
            operands: [first, second, third],
            result,
            manner,
        } = *choice;
        let a = self.operand(None, first);
        let ty = self.values.ty(a.0);
        let operands = match op {
            Select => vec![
                self.operand(Some(Type::BOOL), second),
                a,
                self.operand(Some(ty), third),
            ],
            Concat => vec![a, self.operand(None, second)],
            _ => [a, self.operand(Some(ty), second)][..op.arity()].to_vec(),
        };
        let (ids, known): (Vec<_>, Vec<_>) = operands
            .iter()
            .map(|&(id, bits)| (id, (self.values.ty(id), bits)))
            .unzip();
        let operand_types: Vec<Type> = known.iter().map(|known| known.0).collect();
        let results: Vec<Type> = types
            .iter()
            .copied()
            .filter(|&result| op.accepts(result, &operand_types))
            .collect();
        if results.is_empty() {
            return;
        }
        let ty = *result.get(&results);
        let Some(expected) = reference(op, ty, &known) else {
            return;
        };
        let value = match (manner, self.values.simplify(op, ty, &ids)) {
            (Manner::Unsimplified, _) => self.values.add(ty, Recipe::op(op, &ids)),
            (Manner::Simplified, Simplified::Value(value)) => value,
            (Manner::Simplified, Simplified::Recipe(recipe)) => self.values.add(ty, recipe),
            (Manner::Shared, _) => self.values.expression(op, ty, &ids),
        };
        assert_eq!(
            (self.values.ty(value), self.run(value)),
            (ty, Some(expected)),
            "{op} of {known:?}"
        );
        self.expected.push((value, expected));
    }

    fn check_extract(&mut self, offset: u32, bits: u16) {
        let &(value, whole) = self.expected.last().expect("there are inputs");
        let part = self.values.extract(value, offset, bits);
        let expected = whole.unbounded_shr(offset) & mask(bits.into());
        assert_eq!(
            (self.values.ty(part), self.run(part)),
            (Type::Int(bits), Some(expected)),
            "{offset}, {bits}"
        );
    }
}

#[test]
fn bits_of_a_converted_vector_are_not_taken_from_its_operand() {
    let words = Type::Vector(Lane::I32, 4);
    for (op, from) in [(ZExt, Lane::I16), (SExt, Lane::I16), (Trunc, Lane::I64)] {
        let mut values = Values::default();
        let operand = values.opaque(Type::Vector(from, 4));
        let converted = values.expression(op, words, &[operand]);
        let bits = values.expression(Bitcast, Type::I128, &[converted]);
        let first_lane = values.expression(Trunc, Type::I32, &[bits]);
        assert_eq!(values.extract(converted, 0, 32), first_lane, "{op}");
        assert_eq!(values.extract(bits, 0, 32), first_lane, "{op}");
    }
}

fn width() -> impl Strategy<Value = u16> {
    prop_oneof![select(vec![8, 16, 32, 64]), 1..=64u16]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn integers_evaluate_as_in_rust(a in bits(), b in bits()) {
        check_integers!(u8, i8, a, b);
        check_integers!(u16, i16, a, b);
        check_integers!(u32, i32, a, b);
        check_integers!(u64, i64, a, b);
    }

    #[test]
    fn floats_evaluate_as_in_rust(a in float(), b in float()) {
        check_floats!(f32, Type::F32, a, b);
        check_floats!(f64, Type::F64, a, b);
    }

    #[test]
    fn integers_of_any_width_evaluate_as_wide_ones_do(
        from in width(),
        to in width(),
        a in bits(),
        b in bits(),
    ) {
        let ty = Type::Int(from);
        let operands = [(ty, a & ty.mask()), (ty, b & ty.mask())];
        let wide = operands.map(|(ty, bits)| (ty, u128::from(bits)));
        for &op in Op::ALL.iter().filter(|op| op.arity() <= 2) {
            for result in [ty, Type::BOOL, Type::Int(to), Type::Int(64.min(2 * from))] {
                if !op.accepts(result, &[ty; 2][..op.arity()]) {
                    continue;
                }
                let found = evaluate(op, result, &operands[..op.arity()]).map(u128::from);
                assert_eq!(found, reference(op, result, &wide[..op.arity()]), "{op} to {result}");
            }
        }
    }

    #[test]
    fn simplifying_and_extracting_keep_the_value(
        (narrow, other) in (width(), width()),
        inputs in prop::collection::vec((bits(), bits()), 7),
        first in any::<Index>(),
        choices in prop::collection::vec((choice(), 0..80u32, width()), 0..30),
    ) {
        let mut types = [narrow, other, narrow + other, 1, 64].map(Type::Int).to_vec();
        types.extend([Type::F32, Type::F64]);
        let mut expressions = Expressions::default();
        let symbol = expressions.values.intern(Type::I64, Recipe::Symbol(SymbolId::new(0), 0));
        for (&ty, (low, high)) in types.iter().zip(inputs) {
            let bits = (u128::from(high) << 64 | u128::from(low)) & mask(ty.bits());
            expressions.expected.push((expressions.values.opaque(ty), bits));
        }
        expressions.expected.push((symbol, SYMBOL_ADDRESS.into()));
        expressions.expected.rotate_left(first.index(types.len()));
        for (choice, offset, bits) in choices {
            expressions.grow(&choice, &types);
            expressions.check_extract(offset, bits);
        }
    }
}
