//! Lowers operations on 128-bit vectors to SSE2, and to the later extensions that a function has.
//!
//! This file sends each operation to the method that lowers it. A method that returns `None` has
//! emitted nothing, and leaves the operation to the shared expansion.

mod comparisons;
mod floats;
mod integers;
mod permutations;
mod scalars;
mod shifts;
mod shuffles;
mod widths;

use ir_core::native::Native;
use ir_core::native::x86_64::*;
use ir_core::ssa::Opcode;
use ir_core::target::Extensions;
use ir_core::{Header, Lane, Op, Type, ValueId};

use super::X86_64;
use crate::legalise::vectors::lowering::{Sign, VectorCode, VectorLowering, VectorOp};

const REGISTER: Type = Type::F128;

impl VectorLowering for X86_64 {
    fn register_type(&self, _: &Header) -> Option<Type> {
        Some(REGISTER)
    }

    fn lower(
        &self,
        code: &mut dyn VectorCode<'_>,
        op: VectorOp,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId> {
        let extensions = code.builder().function.header.extensions;
        Sse { code, extensions }.lower(op, lane, args)
    }
}

struct Sse<'a, 'f> {
    code: &'a mut dyn VectorCode<'f>,
    extensions: Extensions,
}

impl Sse<'_, '_> {
    fn lower(&mut self, op: VectorOp, lane: Lane, args: &[ValueId]) -> Option<ValueId> {
        use VectorOp::*;
        match (op, args) {
            (Constant(bits), _) => Some(self.code.builder().vector_bits(REGISTER, bits)),
            (Lanewise(op), _) => self.lanewise(op, lane, args),
            (Math(math), _) => self.math(math, lane, args),
            (Not, _) => None,
            (AndNot, &[a, b]) => Some(self.native(by_domain(lane, PANDN, ANDNPS), &[b, a])),
            (Shift(op), &[a, count]) => Some(self.shift(op, lane, a, count)),
            (LesserOrSecond, _) => Some(self.native(by_precision(lane, MINPS, MINPD), args)),
            (GreaterOrSecond, _) => Some(self.native(by_precision(lane, MAXPS, MAXPD), args)),
            (AbsoluteDifference(sign), &[a, b]) => self.absolute_difference(sign, lane, a, b),

            (Splat, &[scalar]) => Some(self.splat(lane, scalar)),
            (FromScalar, &[scalar]) => Some(self.move_in(lane, scalar)),
            (FromScalars, _) => self.build(lane, args),
            (Extract(index), &[a]) => Some(self.extract(lane, a, index)),
            (Insert(index), &[a, scalar]) => self.insert(lane, a, scalar, index),
            (Shuffle(selection), &[a, b]) => Some(self.shuffle(selection, a, b)),

            (Widen(half, sign), &[a]) => Some(self.widen(half, sign, lane, a)),
            (Narrow(narrowing), &[a, b]) => self.narrow(narrowing, lane, a, b),
            (ConvertLow(op), &[a]) => self.convert_low(op, lane, a),
            (MultiplyWide(half, sign), &[a, b]) => self.multiply_wide(half, sign, lane, a, b),
            (MultiplyLowHalves(Sign::Unsigned), _) => Some(self.native(PMULUDQ, args)),
            (MultiplyLowHalves(Sign::Signed), _) => self.try_native(PMULDQ, args),
            (AddPairs(sign), &[a]) => self.add_pairs(sign, lane, a),
            (MultiplyAddPairs, _) => Some(self.native(PMADDWD, args)),
            (SumOfDifferences, _) => Some(self.native(PSADBW, args)),

            (SignBits, &[a]) => Some(self.sign_bits(lane, a)),
            (AnyTrue, &[mask]) => Some(self.compare_sign_bits(Op::Ne, mask, 0)),
            (AllTrue, &[mask]) => Some(self.compare_sign_bits(Op::Eq, mask, 0xffff)),
            (Reduce(op), &[a]) => self.reduce(op, lane, a),
            _ => unreachable!("{op:?} does not take {} operands", args.len()),
        }
    }

    fn lanewise(&mut self, op: Op, lane: Lane, args: &[ValueId]) -> Option<ValueId> {
        match (op, args) {
            (Op::And, _) => Some(self.native(by_domain(lane, PAND, ANDPS), args)),
            (Op::Or, _) => Some(self.native(by_domain(lane, POR, ORPS), args)),
            (Op::Xor, _) => Some(self.native(by_domain(lane, PXOR, XORPS), args)),
            (Op::Select, &[mask, if_set, if_clear]) => {
                self.try_native(PBLENDVB, &[if_clear, if_set, mask])
            }
            (_, &[a, b]) if op.is_comparison() => self.compare(op, lane, a, b),
            (Op::Shl | Op::LShr | Op::AShr, &[a, counts]) => {
                Some(self.shift_each(op, lane, a, counts))
            }
            _ if op.is_floating() => self.float_operation(op, lane, args),
            _ => self.integer_operation(op, lane, args),
        }
    }

    /// Whether the function may use an instruction.
    fn has(&self, native: &Native) -> bool {
        native.is_available(self.extensions)
    }

    /// Emits an instruction whose result has this type.
    fn produce(&mut self, native: &'static Native, ty: Type, args: &[ValueId]) -> ValueId {
        debug_assert!(self.has(native), "the function lacks `{native:?}`");
        let builder = self.code.builder();
        builder.produce(Opcode::Native(native), ty, args)
    }

    /// Emits an instruction whose result is a register.
    fn native(&mut self, native: &'static Native, args: &[ValueId]) -> ValueId {
        self.produce(native, REGISTER, args)
    }

    fn try_native(&mut self, native: &'static Native, args: &[ValueId]) -> Option<ValueId> {
        self.has(native).then(|| self.native(native, args))
    }

    /// Emits an instruction whose last argument is an immediate.
    fn native_with(&mut self, native: &'static Native, args: &[ValueId], byte: u8) -> ValueId {
        let immediate = self.immediate(byte);
        self.native(native, &[args, &[immediate]].concat())
    }

    fn immediate(&mut self, byte: u8) -> ValueId {
        self.code.builder().constant(Type::I8, byte.into())
    }

    /// Emits an operation on each lane, by whatever means.
    fn binary(&mut self, op: Op, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        self.code.emit(VectorOp::Lanewise(op), lane, &[a, b])
    }

    /// The same, with a constant in each lane of the second operand.
    fn binary_with(&mut self, op: Op, lane: Lane, a: ValueId, bits: u64) -> ValueId {
        let b = self.repeated(lane, bits);
        self.binary(op, lane, a, b)
    }

    /// A constant with these bits in each lane.
    fn repeated(&mut self, lane: Lane, bits: u64) -> ValueId {
        self.code.constant(repeat(lane, bits))
    }

    fn zero(&mut self) -> ValueId {
        self.code.constant(0)
    }
}

fn repeat(lane: Lane, bits: u64) -> u128 {
    let mask = u128::from(lane.ty().mask());
    (u128::from(bits) & mask) * (u128::MAX / mask)
}

/// The highest bit of a lane.
fn sign_bit(lane: Lane) -> u64 {
    1 << (lane.bits() - 1)
}

/// Chooses the form of an instruction for lanes of 8, 16, 32 or 64 bits.
fn by_width<T: Copy>(lane: Lane, forms: [T; 4]) -> T {
    forms[lane.bits().ilog2() as usize - 3]
}

fn by_precision<T>(lane: Lane, single: T, double: T) -> T {
    if lane.bits() == 32 { single } else { double }
}

/// Chooses between two instructions that do the same. Some processors take a cycle to pass a value
/// between their integer and float units.
fn by_domain<T>(lane: Lane, integer: T, float: T) -> T {
    if lane.is_float() { float } else { integer }
}
