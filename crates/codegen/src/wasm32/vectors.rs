//! Vector operations in the instructions of `simd128`.
//!
//! Each table here has an instruction for each lane, from the narrowest on. It ends where Wasm has
//! no more, and the shared code then expands the operation.

use ir_core::native::Native;
use ir_core::native::wasm32::*;
use ir_core::ssa::Opcode;
use ir_core::target::Extension;
use ir_core::{Header, Lane, Op, Type, ValueId};
use smallvec::SmallVec;

use crate::legalise::vectors::lowering::Half::{High, Low};
use crate::legalise::vectors::lowering::Sign::{Signed, Unsigned};
use crate::legalise::vectors::lowering::{
    Narrowing, Selection, Sign, VectorCode, VectorLowering, VectorOp,
};

type Table = &'static [&'static Native];

pub(super) struct Simd128;

impl VectorLowering for Simd128 {
    fn register_type(&self, header: &Header) -> Option<Type> {
        let has_simd = header.extensions.contains(Extension::Simd128);
        has_simd.then_some(Type::V128)
    }

    fn lower(
        &self,
        code: &mut dyn VectorCode<'_>,
        op: VectorOp,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId> {
        use VectorOp::*;
        Some(match (op, args) {
            (Constant(bits), _) => code.builder().vector_bits(Type::V128, bits),
            (Lanewise(Op::Select), &[mask, a, b]) => emit(code, V128_BITSELECT, &[a, b, mask], &[]),
            (Lanewise(Op::Sub), &[a, b]) if code.as_constant(a) == Some(0) => {
                let negations = &[I8X16_NEG, I16X8_NEG, I32X4_NEG, I64X2_NEG];
                emit(code, by_width(negations, lane)?, &[b], &[])
            }
            (Lanewise(Op::Mul), _) if lane == Lane::I8 => {
                half_products(code, lane, Unsigned, 0, args)
            }
            (Lanewise(Op::UMulHigh), _) if lane != Lane::I64 => {
                half_products(code, lane, Unsigned, 1, args)
            }
            (Lanewise(Op::SMulHigh), _) if lane != Lane::I64 => {
                half_products(code, lane, Signed, 1, args)
            }
            // `pmin` and `pmax` give their first operand on a tie or a NaN.
            (LesserOrSecond | GreaterOrSecond, &[a, b]) => {
                emit(code, instruction(op, lane)?, &[b, a], &[])
            }
            (Extract(index) | Insert(index), _) => {
                emit(code, instruction(op, lane)?, args, &[index])
            }
            (Shuffle(selection), _) => shuffle(code, selection, args),
            (Narrow(Narrowing::Wrap), _) => {
                let count = 2 * lane.per_register();
                let even_halves = Selection::new((0..count).map(|index| Some(2 * index)));
                shuffle(code, even_halves, args)
            }
            _ => emit(code, instruction(op, lane)?, args, &[]),
        })
    }
}

/// Emits an instruction. `lanes` are its immediates.
fn emit(
    code: &mut dyn VectorCode<'_>,
    native: &'static Native,
    operands: &[ValueId],
    lanes: &[u8],
) -> ValueId {
    let builder = code.builder();
    let mut args = SmallVec::<[ValueId; 4]>::from_slice(operands);
    for &lane in lanes {
        args.push(builder.constant(Type::I8, lane.into()));
    }
    builder.produce(Opcode::Native(native), result_type(native), &args)
}

/// Engines look for whole lanes in a shuffle, so a lane that does not matter stays where it is.
fn shuffle(code: &mut dyn VectorCode<'_>, selection: Selection, args: &[ValueId]) -> ValueId {
    let bytes = selection.bytes();
    let indices = std::array::from_fn::<_, 16, _>(|at| bytes.indices()[at].unwrap_or(at as u8));
    emit(code, I8X16_SHUFFLE, args, &indices)
}

/// The low or the high half of each double-width product, where `half` is 0 or 1.
fn half_products(
    code: &mut dyn VectorCode<'_>,
    lane: Lane,
    sign: Sign,
    half: u8,
    args: &[ValueId],
) -> ValueId {
    let products = [Low, High].map(|of| code.emit(VectorOp::MultiplyWide(of, sign), lane, args));
    let indices = (0..lane.per_register()).map(|index| Some(2 * index + half));
    shuffle(code, Selection::new(indices), &products)
}

/// The entry of a table for integers, which begins at 8 bits.
fn by_width(table: &[&'static Native], lane: Lane) -> Option<&'static Native> {
    let index = (lane.bits() / u8::BITS).ilog2();
    table.get(index as usize).copied()
}

/// The one instruction that does an operation, if there is one.
fn instruction(op: VectorOp, lane: Lane) -> Option<&'static Native> {
    use VectorOp::*;
    match op {
        Lanewise(Op::And) => Some(V128_AND),
        Lanewise(Op::Or) => Some(V128_OR),
        Lanewise(Op::Xor) => Some(V128_XOR),
        Not => Some(V128_NOT),
        AndNot => Some(V128_ANDNOT),
        AnyTrue => Some(V128_ANY_TRUE),
        AllTrue | SignBits => by_width(for_integers(op), lane),
        _ if let Some(native) = for_one_lane(op, lane) => Some(native),
        _ if lane.is_float() => for_floats(op).get(usize::from(lane == Lane::F64)).copied(),
        _ => by_width(for_integers(op), lane),
    }
}

/// The instructions that exist for one lane type only, or that begin at a wider one than `i8`.
fn for_one_lane(op: VectorOp, lane: Lane) -> Option<&'static Native> {
    use Narrowing::Saturate;
    use VectorOp::*;
    Some(match (op, lane) {
        (Lanewise(Op::Mul), Lane::I16) => I16X8_MUL,
        (Lanewise(Op::Mul), Lane::I32) => I32X4_MUL,
        (Lanewise(Op::Mul), Lane::I64) => I64X2_MUL,
        (MultiplyAddPairs, Lane::I16) => I32X4_DOT_I16X8_S,
        (Narrow(Saturate(Signed)), Lane::I16) => I8X16_NARROW_I16X8_S,
        (Narrow(Saturate(Signed)), Lane::I32) => I16X8_NARROW_I32X4_S,
        (Narrow(Saturate(Unsigned)), Lane::I16) => I8X16_NARROW_I16X8_U,
        (Narrow(Saturate(Unsigned)), Lane::I32) => I16X8_NARROW_I32X4_U,
        (Lanewise(Op::SIntToFloat), Lane::I32) => F32X4_CONVERT_I32X4_S,
        (Lanewise(Op::UIntToFloat), Lane::I32) => F32X4_CONVERT_I32X4_U,
        (Lanewise(Op::FloatToSInt), Lane::F32) => I32X4_TRUNC_SAT_F32X4_S,
        (Lanewise(Op::FloatToUInt), Lane::F32) => I32X4_TRUNC_SAT_F32X4_U,
        (ConvertLow(Op::SIntToFloat), Lane::I32) => F64X2_CONVERT_LOW_I32X4_S,
        (ConvertLow(Op::UIntToFloat), Lane::I32) => F64X2_CONVERT_LOW_I32X4_U,
        (ConvertLow(Op::FloatToSInt), Lane::F64) => I32X4_TRUNC_SAT_F64X2_S_ZERO,
        (ConvertLow(Op::FloatToUInt), Lane::F64) => I32X4_TRUNC_SAT_F64X2_U_ZERO,
        (ConvertLow(Op::FConvert), Lane::F32) => F64X2_PROMOTE_LOW_F32X4,
        (ConvertLow(Op::FConvert), Lane::F64) => F32X4_DEMOTE_F64X2_ZERO,
        _ => return None,
    })
}

#[rustfmt::skip]
fn for_integers(op: VectorOp) -> Table {
    use VectorOp::*;
    match op {
        Lanewise(Op::Add) => &[I8X16_ADD, I16X8_ADD, I32X4_ADD, I64X2_ADD],
        Lanewise(Op::Sub) => &[I8X16_SUB, I16X8_SUB, I32X4_SUB, I64X2_SUB],
        Lanewise(Op::Abs) => &[I8X16_ABS, I16X8_ABS, I32X4_ABS, I64X2_ABS],
        Lanewise(Op::CountOnes) => &[I8X16_POPCNT],
        Lanewise(Op::UMin) => &[I8X16_MIN_U, I16X8_MIN_U, I32X4_MIN_U],
        Lanewise(Op::UMax) => &[I8X16_MAX_U, I16X8_MAX_U, I32X4_MAX_U],
        Lanewise(Op::SMin) => &[I8X16_MIN_S, I16X8_MIN_S, I32X4_MIN_S],
        Lanewise(Op::SMax) => &[I8X16_MAX_S, I16X8_MAX_S, I32X4_MAX_S],
        Lanewise(Op::UAddSat) => &[I8X16_ADD_SAT_U, I16X8_ADD_SAT_U],
        Lanewise(Op::SAddSat) => &[I8X16_ADD_SAT_S, I16X8_ADD_SAT_S],
        Lanewise(Op::USubSat) => &[I8X16_SUB_SAT_U, I16X8_SUB_SAT_U],
        Lanewise(Op::SSubSat) => &[I8X16_SUB_SAT_S, I16X8_SUB_SAT_S],
        Lanewise(Op::UAverage) => &[I8X16_AVGR_U, I16X8_AVGR_U],
        Lanewise(Op::Eq) => &[I8X16_EQ, I16X8_EQ, I32X4_EQ, I64X2_EQ],
        Lanewise(Op::Ne) => &[I8X16_NE, I16X8_NE, I32X4_NE, I64X2_NE],
        Lanewise(Op::SLt) => &[I8X16_LT_S, I16X8_LT_S, I32X4_LT_S, I64X2_LT_S],
        Lanewise(Op::SLe) => &[I8X16_LE_S, I16X8_LE_S, I32X4_LE_S, I64X2_LE_S],
        Lanewise(Op::SGt) => &[I8X16_GT_S, I16X8_GT_S, I32X4_GT_S, I64X2_GT_S],
        Lanewise(Op::SGe) => &[I8X16_GE_S, I16X8_GE_S, I32X4_GE_S, I64X2_GE_S],
        Lanewise(Op::ULt) => &[I8X16_LT_U, I16X8_LT_U, I32X4_LT_U],
        Lanewise(Op::ULe) => &[I8X16_LE_U, I16X8_LE_U, I32X4_LE_U],
        Lanewise(Op::UGt) => &[I8X16_GT_U, I16X8_GT_U, I32X4_GT_U],
        Lanewise(Op::UGe) => &[I8X16_GE_U, I16X8_GE_U, I32X4_GE_U],
        Shift(Op::Shl) => &[I8X16_SHL, I16X8_SHL, I32X4_SHL, I64X2_SHL],
        Shift(Op::LShr) => &[I8X16_SHR_U, I16X8_SHR_U, I32X4_SHR_U, I64X2_SHR_U],
        Shift(Op::AShr) => &[I8X16_SHR_S, I16X8_SHR_S, I32X4_SHR_S, I64X2_SHR_S],
        Splat | FromScalar => &[I8X16_SPLAT, I16X8_SPLAT, I32X4_SPLAT, I64X2_SPLAT],
        SignBits => &[I8X16_BITMASK, I16X8_BITMASK, I32X4_BITMASK, I64X2_BITMASK],
        AllTrue => &[I8X16_ALL_TRUE, I16X8_ALL_TRUE, I32X4_ALL_TRUE, I64X2_ALL_TRUE],
        Extract(_) => &[
            I8X16_EXTRACT_LANE_U, I16X8_EXTRACT_LANE_U, I32X4_EXTRACT_LANE, I64X2_EXTRACT_LANE,
        ],
        Insert(_) => &[
            I8X16_REPLACE_LANE, I16X8_REPLACE_LANE, I32X4_REPLACE_LANE, I64X2_REPLACE_LANE,
        ],
        Widen(Low, Signed) => &[
            I16X8_EXTEND_LOW_I8X16_S, I32X4_EXTEND_LOW_I16X8_S, I64X2_EXTEND_LOW_I32X4_S,
        ],
        Widen(Low, Unsigned) => &[
            I16X8_EXTEND_LOW_I8X16_U, I32X4_EXTEND_LOW_I16X8_U, I64X2_EXTEND_LOW_I32X4_U,
        ],
        Widen(High, Signed) => &[
            I16X8_EXTEND_HIGH_I8X16_S, I32X4_EXTEND_HIGH_I16X8_S, I64X2_EXTEND_HIGH_I32X4_S,
        ],
        Widen(High, Unsigned) => &[
            I16X8_EXTEND_HIGH_I8X16_U, I32X4_EXTEND_HIGH_I16X8_U, I64X2_EXTEND_HIGH_I32X4_U,
        ],
        MultiplyWide(Low, Signed) => &[
            I16X8_EXTMUL_LOW_I8X16_S, I32X4_EXTMUL_LOW_I16X8_S, I64X2_EXTMUL_LOW_I32X4_S,
        ],
        MultiplyWide(Low, Unsigned) => &[
            I16X8_EXTMUL_LOW_I8X16_U, I32X4_EXTMUL_LOW_I16X8_U, I64X2_EXTMUL_LOW_I32X4_U,
        ],
        MultiplyWide(High, Signed) => &[
            I16X8_EXTMUL_HIGH_I8X16_S, I32X4_EXTMUL_HIGH_I16X8_S, I64X2_EXTMUL_HIGH_I32X4_S,
        ],
        MultiplyWide(High, Unsigned) => &[
            I16X8_EXTMUL_HIGH_I8X16_U, I32X4_EXTMUL_HIGH_I16X8_U, I64X2_EXTMUL_HIGH_I32X4_U,
        ],
        AddPairs(Signed) => &[I16X8_EXTADD_PAIRWISE_I8X16_S, I32X4_EXTADD_PAIRWISE_I16X8_S],
        AddPairs(Unsigned) => &[I16X8_EXTADD_PAIRWISE_I8X16_U, I32X4_EXTADD_PAIRWISE_I16X8_U],
        _ => &[],
    }
}

fn for_floats(op: VectorOp) -> Table {
    use VectorOp::*;
    use ir_core::ssa::Math::{Ceil, Floor, NearbyInt, Rint, RoundEven, Trunc};
    match op {
        Lanewise(Op::FAdd) => &[F32X4_ADD, F64X2_ADD],
        Lanewise(Op::FSub) => &[F32X4_SUB, F64X2_SUB],
        Lanewise(Op::FMul) => &[F32X4_MUL, F64X2_MUL],
        Lanewise(Op::FDiv) => &[F32X4_DIV, F64X2_DIV],
        Lanewise(Op::FNeg) => &[F32X4_NEG, F64X2_NEG],
        Lanewise(Op::FAbs) => &[F32X4_ABS, F64X2_ABS],
        Lanewise(Op::FSqrt) => &[F32X4_SQRT, F64X2_SQRT],
        Lanewise(Op::FOEq) => &[F32X4_EQ, F64X2_EQ],
        Lanewise(Op::FUNe) => &[F32X4_NE, F64X2_NE],
        Lanewise(Op::FOLt) => &[F32X4_LT, F64X2_LT],
        Lanewise(Op::FOLe) => &[F32X4_LE, F64X2_LE],
        Lanewise(Op::FOGt) => &[F32X4_GT, F64X2_GT],
        Lanewise(Op::FOGe) => &[F32X4_GE, F64X2_GE],
        Math(Floor) => &[F32X4_FLOOR, F64X2_FLOOR],
        Math(Ceil) => &[F32X4_CEIL, F64X2_CEIL],
        Math(Trunc) => &[F32X4_TRUNC, F64X2_TRUNC],
        Math(RoundEven | Rint | NearbyInt) => &[F32X4_NEAREST, F64X2_NEAREST],
        LesserOrSecond => &[F32X4_PMIN, F64X2_PMIN],
        GreaterOrSecond => &[F32X4_PMAX, F64X2_PMAX],
        Splat | FromScalar => &[F32X4_SPLAT, F64X2_SPLAT],
        Extract(_) => &[F32X4_EXTRACT_LANE, F64X2_EXTRACT_LANE],
        Insert(_) => &[F32X4_REPLACE_LANE, F64X2_REPLACE_LANE],
        _ => &[],
    }
}
