//! The table of Wasm's instructions for the operations that are just one instruction.

use ir_core::ssa::Math;
use ir_core::{Op, Type};
use wasm_encoder::Instruction::{self, *};

/// The instruction for 32 bits, and the one for 64.
type ByWidth = [Instruction<'static>; 2];

fn is_64_bits(ty: Type) -> bool {
    ty.bits() > 32
}

/// The instruction for an operation, given the types of its result and its first operand.
pub(super) fn instruction(op: Op, result: Type, operand: Type) -> Instruction<'static> {
    let choices = conversions(op, result).or_else(|| by_operand_width(op));
    let [narrow, wide] = choices.expect("legalisation leaves only what the machine has");
    if is_64_bits(operand) { wide } else { narrow }
}

/// The instruction that rounds a float of type `ty`. The rounding mode is always to the nearest.
pub(super) fn rounding(math: Math, ty: Type) -> Instruction<'static> {
    let [narrow, wide] = match math {
        Math::Floor => [F32Floor, F64Floor],
        Math::Ceil => [F32Ceil, F64Ceil],
        Math::Trunc => [F32Trunc, F64Trunc],
        Math::RoundEven | Math::Rint | Math::NearbyInt => [F32Nearest, F64Nearest],
        _ => unreachable!("no instruction does `{math}`"),
    };
    if is_64_bits(ty) { wide } else { narrow }
}

/// The conversions between integers and floats that give this result, by their operand's width.
fn conversions(op: Op, result: Type) -> Option<ByWidth> {
    Some(match op {
        Op::SIntToFloat if is_64_bits(result) => [F64ConvertI32S, F64ConvertI64S],
        Op::SIntToFloat => [F32ConvertI32S, F32ConvertI64S],
        Op::UIntToFloat if is_64_bits(result) => [F64ConvertI32U, F64ConvertI64U],
        Op::UIntToFloat => [F32ConvertI32U, F32ConvertI64U],
        // These do not trap, which matters where a result that does not fit goes unused.
        Op::FloatToSInt if is_64_bits(result) => [I64TruncSatF32S, I64TruncSatF64S],
        Op::FloatToSInt => [I32TruncSatF32S, I32TruncSatF64S],
        Op::FloatToUInt if is_64_bits(result) => [I64TruncSatF32U, I64TruncSatF64U],
        Op::FloatToUInt => [I32TruncSatF32U, I32TruncSatF64U],
        Op::Bitcast if result.is_float() => [F32ReinterpretI32, F64ReinterpretI64],
        Op::Bitcast => [I32ReinterpretF32, I64ReinterpretF64],
        _ => return None,
    })
}

/// The instructions for an operation whose result's type follows from that of its operands.
pub(super) fn by_operand_width(op: Op) -> Option<ByWidth> {
    Some(match op {
        Op::Add => [I32Add, I64Add],
        Op::Sub => [I32Sub, I64Sub],
        Op::Mul => [I32Mul, I64Mul],
        Op::UDiv => [I32DivU, I64DivU],
        Op::SDiv => [I32DivS, I64DivS],
        Op::URem => [I32RemU, I64RemU],
        Op::SRem => [I32RemS, I64RemS],
        Op::And => [I32And, I64And],
        Op::Or => [I32Or, I64Or],
        Op::Xor => [I32Xor, I64Xor],
        Op::Shl => [I32Shl, I64Shl],
        Op::LShr => [I32ShrU, I64ShrU],
        Op::AShr => [I32ShrS, I64ShrS],
        Op::RotateLeft => [I32Rotl, I64Rotl],
        Op::CountOnes => [I32Popcnt, I64Popcnt],
        Op::LeadingZeros => [I32Clz, I64Clz],
        Op::TrailingZeros => [I32Ctz, I64Ctz],
        Op::Eq => [I32Eq, I64Eq],
        Op::Ne => [I32Ne, I64Ne],
        Op::ULt => [I32LtU, I64LtU],
        Op::ULe => [I32LeU, I64LeU],
        Op::UGt => [I32GtU, I64GtU],
        Op::UGe => [I32GeU, I64GeU],
        Op::SLt => [I32LtS, I64LtS],
        Op::SLe => [I32LeS, I64LeS],
        Op::SGt => [I32GtS, I64GtS],
        Op::SGe => [I32GeS, I64GeS],
        Op::FOEq => [F32Eq, F64Eq],
        Op::FUNe => [F32Ne, F64Ne],
        Op::FOLt => [F32Lt, F64Lt],
        Op::FOLe => [F32Le, F64Le],
        Op::FOGt => [F32Gt, F64Gt],
        Op::FOGe => [F32Ge, F64Ge],
        Op::FAdd => [F32Add, F64Add],
        Op::FSub => [F32Sub, F64Sub],
        Op::FMul => [F32Mul, F64Mul],
        Op::FDiv => [F32Div, F64Div],
        Op::FNeg => [F32Neg, F64Neg],
        Op::FAbs => [F32Abs, F64Abs],
        Op::FSqrt => [F32Sqrt, F64Sqrt],
        Op::FConvert => [F64PromoteF32, F32DemoteF64],
        _ => return None,
    })
}
