//! Lowers vector operations to Advanced SIMD, which is also called NEON.
//!
//! Only instructions of ARMv8.0 are used. The table has no entry for an arrangement that the
//! machine lacks, such as `mul.2d`, so the operation is then left to the shared expansion.

mod comparisons;
mod lanewise;
mod moves;
mod reductions;
mod shuffles;
mod widths;

use ir_core::native::Native;
use ir_core::native::aarch64::{Arrangement, find};
use ir_core::ssa::Opcode;
use ir_core::{Header, Lane, Op, Type, ValueId};

use super::Aarch64;
use crate::legalise::vectors::lowering::{Sign, VectorCode, VectorLowering, VectorOp};

const REGISTER: Type = Type::F128;

impl VectorLowering for Aarch64 {
    fn register_type(&self, _header: &Header) -> Option<Type> {
        Some(REGISTER)
    }

    fn lower(
        &self,
        code: &mut dyn VectorCode<'_>,
        op: VectorOp,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId> {
        Neon { code }.lower(op, lane, args)
    }
}

/// Emits one operation. The other files of this folder add its methods.
struct Neon<'a, 'f> {
    code: &'a mut dyn VectorCode<'f>,
}

impl Neon<'_, '_> {
    fn lower(&mut self, op: VectorOp, lane: Lane, args: &[ValueId]) -> Option<ValueId> {
        use VectorOp::*;
        Some(match (op, args) {
            (Constant(bits), _) => self.constant(bits),
            (Lanewise(op), &[a, b]) if op.is_comparison() => self.compare(op, lane, a, b),
            (Lanewise(op), _) => self.lanewise(op, lane, args)?,
            (Math(math), _) => self.math(math, lane, args)?,
            (Not, _) => self.bytes("mvn", args),
            (AndNot, _) => self.bytes("bic", args),
            (Shift(op), &[a, count]) => self.shift(op, lane, a, count),
            (LesserOrSecond, &[a, b]) => self.choose(Op::FOLt, lane, a, b),
            (GreaterOrSecond, &[a, b]) => self.choose(Op::FOGt, lane, a, b),
            (AbsoluteDifference(sign), _) => {
                self.try_whole(by_sign(sign, "sabd", "uabd"), lane, args)?
            }

            (Splat, &[scalar]) => self.splat(lane, scalar),
            (FromScalar, &[scalar]) => self.move_scalar(lane, scalar),
            (Extract(index), &[a]) => self.extract(lane, a, index),
            (Insert(index), &[a, scalar]) => self.insert(lane, a, index, scalar),
            (Shuffle(selection), &[a, b]) => self.shuffle(selection, lane, a, b),

            (Widen(half, sign), &[a]) => self.widen(half, sign, lane, a),
            (Narrow(narrowing), &[a, b]) => self.narrow(narrowing, lane, a, b),
            (ConvertLow(op), &[a]) => self.convert_low(op, lane, a),
            (MultiplyWide(half, sign), _) => self.multiply_wide(half, sign, lane, args),
            (AddPairs(sign), _) => self.whole(by_sign(sign, "saddlp", "uaddlp"), lane, args),
            (MultiplyAddPairs, _) => self.multiply_add_pairs(args),
            (SumOfDifferences, _) => self.sum_of_differences(args),

            (SignBits, &[a]) => self.sign_bits(lane.as_int(), a),
            (AnyTrue, &[mask]) => self.test_mask("umaxp", mask, Op::Ne, 0),
            (AllTrue, &[mask]) => self.test_mask("uminp", mask, Op::Eq, -1),
            (Reduce(op), &[a]) => self.reduce(op, lane, a)?,
            (FromScalars | MultiplyLowHalves(_), _) => return None,
            _ => unreachable!("{op:?} does not take {} operands", args.len()),
        })
    }

    fn native(&mut self, native: &'static Native, ty: Type, args: &[ValueId]) -> ValueId {
        let opcode = Opcode::Native(native);
        self.code.builder().produce(opcode, ty, args)
    }

    /// Emits an instruction that has this arrangement, and gives a register.
    fn arranged(&mut self, mnemonic: &str, arrangement: Arrangement, args: &[ValueId]) -> ValueId {
        self.native(entry(mnemonic, arrangement), REGISTER, args)
    }

    /// Emits an instruction on all the lanes of a register.
    fn whole(&mut self, mnemonic: &str, lane: Lane, args: &[ValueId]) -> ValueId {
        self.arranged(mnemonic, Arrangement::whole(lane), args)
    }

    /// Like [`Self::whole`], for an instruction that may not exist for these lanes.
    fn try_whole(&mut self, mnemonic: &str, lane: Lane, args: &[ValueId]) -> Option<ValueId> {
        let native = find(mnemonic, Arrangement::whole(lane))?;
        Some(self.native(native, REGISTER, args))
    }

    fn bytes(&mut self, mnemonic: &str, args: &[ValueId]) -> ValueId {
        self.whole(mnemonic, Lane::I8, args)
    }

    fn immediate(&mut self, number: impl Into<u64>) -> ValueId {
        self.code.builder().constant(Type::I8, number.into())
    }

    /// The value that every lane has, if the register is such a constant.
    fn uniform_constant(&self, lane: Lane, register: ValueId) -> Option<u64> {
        let bits = self.code.as_constant(register)?;
        (bits.rotate_left(lane.bits()) == bits).then_some(bits as u64 & lane.ty().mask())
    }
}

fn entry(mnemonic: &str, arrangement: Arrangement) -> &'static Native {
    let native = find(mnemonic, arrangement);
    native.unwrap_or_else(|| unreachable!("the table has no `{mnemonic}.{arrangement}`"))
}

fn by_sign<T>(sign: Sign, signed: T, unsigned: T) -> T {
    match sign {
        Sign::Signed => signed,
        Sign::Unsigned => unsigned,
    }
}

/// The integer lanes that are narrower than `lane`, from bytes up.
fn narrower_than(lane: Lane) -> impl DoubleEndedIterator<Item = Lane> {
    let lanes = [Lane::I8, Lane::I16, Lane::I32].into_iter();
    lanes.filter(move |narrow| narrow.bits() < lane.bits())
}
