//! Computes with a 16-bit float as an `f32`, with an `f80` on the x87, and with an `f128` by calls
//! to the runtime.
//!
//! As in a recipe, an operation with one operand is given that operand twice.

use ir_core::Op::{self, *};
use ir_core::ssa::{Inst, Math, Opcode, Order, X87};
use ir_core::{Recipe, Type, ValueId};

use super::conversions;
use super::lowering::{Lowering, RUNTIME_INTEGER_BITS, is_too_wide_for_runtime, needs_lowering};
use crate::legalise::edit::call_runtime;
use crate::runtime::{integer_to_float_name, mode};

// The bits of the x87's status word that a comparison sets. Unordered operands set all three.
const LESS: i64 = 0x100;
const UNORDERED: i64 = 0x400;
const EQUAL: i64 = 0x4000;

/// The widest integer that an `f64` holds exactly.
const F64_PRECISION: u16 = 53;

/// The two ways to make one of the comparisons that all others are built from.
struct BasicComparison {
    /// The function of the runtime that compares two `f128`s.
    function: &'static str,
    /// How that function's result compares with zero if the comparison holds.
    result_test: Op,
    /// The bits of the x87's status word that matter.
    status_mask: i64,
    /// What those bits are if the comparison holds.
    status: i64,
}

impl BasicComparison {
    fn of(op: Op) -> Option<Self> {
        let (function, result_test, status_mask, status) = match op {
            FOEq => ("__eqtf2", Eq, EQUAL | UNORDERED, EQUAL),
            FOGt => ("__gttf2", SGt, LESS | EQUAL, 0),
            FOGe => ("__getf2", SGe, LESS, 0),
            FOrdered => ("__unordtf2", Eq, UNORDERED, 0),
            _ => return None,
        };
        Some(Self {
            function,
            result_test,
            status_mask,
            status,
        })
    }
}

impl Lowering<'_, '_> {
    /// Puts back an instruction, or lowers it if it computes with an extra float.
    pub(super) fn arithmetic(&mut self, inst: Inst) {
        if let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results())
            && let Recipe::Op(op, [a, b, _]) = self.values().recipe(result)
            && self.must_lower(op, self.ty(result), a)
        {
            let lowered = self.lower(op, self.ty(result), a, b);
            return self.values().replace(result, lowered);
        }
        match (&inst.opcode, inst.results(), inst.args()) {
            (Opcode::Math(Math::Lrint), &[result], &[value]) if self.ty(value) == Type::F80 => {
                self.push_x87(value);
                let word = self.pop_x87(Type::I64);
                let rounded = self.builder.resize(word, self.ty(result), false);
                self.values().replace(result, rounded);
            }
            // Only the x87 reaches all ten bytes in one access.
            (Opcode::Load(access), &[result], &[address])
                if access.order == Order::Volatile && self.ty(result) == Type::F80 =>
            {
                self.x87_at(X87::Push, address);
                let loaded = self.pop_x87(Type::F80);
                self.values().replace(result, loaded);
            }
            (Opcode::Store(access), _, &[value, address])
                if access.order == Order::Volatile && self.ty(value) == Type::F80 =>
            {
                self.push_x87(value);
                self.x87_at(X87::Pop, address);
            }
            _ => self.builder.append(inst),
        }
    }

    fn must_lower(&self, op: Op, ty: Type, operand: ValueId) -> bool {
        op.is_floating() && (needs_lowering(ty) || needs_lowering(self.ty(operand)))
    }

    /// Emits an operation, lowered if it needs that.
    fn compute(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        if self.must_lower(op, ty, a) {
            return self.lower(op, ty, a, b);
        }
        self.builder.compute(op, ty, &[a, b][..op.arity()])
    }

    /// Emits a conversion, unless the value has that type already.
    fn convert(&mut self, op: Op, ty: Type, value: ValueId) -> ValueId {
        if self.ty(value) == ty {
            return value;
        }
        self.compute(op, ty, value, value)
    }

    fn lower(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        let from = self.ty(a);
        match op {
            FNeg | FAbs => self.change_sign(op, ty, a),
            SIntToFloat | UIntToFloat => self.integer_to_float(op, ty, a),
            _ if from.bits() == 16 => self.compute_as_f32(op, ty, a, b),
            FloatToSInt | FloatToUInt => conversions::float_to_integer(self.builder, a, ty),
            FConvert if ty.bits() == 16 => conversions::narrow(self.builder, a, ty),
            _ if op.is_comparison() => self.compare(op, a, b),
            _ if ty == Type::F128 || from == Type::F128 => self.compute_in_runtime(op, ty, a, b),
            _ => self.compute_on_x87(op, ty, a, b),
        }
    }

    /// Flips or clears the sign bit.
    fn change_sign(&mut self, op: Op, ty: Type, value: ValueId) -> ValueId {
        let bits = self.builder.compute(Bitcast, ty.as_int(), &[value]);
        let sign_bit = 1 << (ty.bits() - 1);
        let changed = if op == FNeg {
            conversions::binary_with_bits(self.builder, Xor, bits, sign_bit)
        } else {
            conversions::binary_with_bits(self.builder, And, bits, sign_bit - 1)
        };
        self.builder.compute(Bitcast, ty, &[changed])
    }

    /// Widens 16-bit operands first. An `f32` has over twice their precision, so rounding its
    /// result a second time changes nothing.
    fn compute_as_f32(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        let wide_a = conversions::widen(self.builder, a);
        let wide_b = if a == b {
            wide_a
        } else {
            conversions::widen(self.builder, b)
        };
        if op == FConvert {
            return self.convert(op, ty, wide_a);
        }
        if !ty.is_float() {
            return self.compute(op, ty, wide_a, wide_b);
        }
        let result = self.compute(op, Type::F32, wide_a, wide_b);
        conversions::narrow(self.builder, result, ty)
    }

    /// Does arithmetic on `f128`s, or converts one to or from another float.
    fn compute_in_runtime(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        let name = match op {
            FConvert if ty == Type::F128 => format!("__extend{}tf2", mode(self.ty(a))),
            FConvert => format!("__trunctf{}2", mode(ty)),
            FSqrt => format!("sqrt{}", self.context.target.abi.math_suffix(ty)),
            // `fadd` becomes `__addtf3`, and so on.
            _ => format!("__{}tf3", &op.name()[1..]),
        };
        self.call(&name, ty, &[a, b][..op.arity()])
    }

    fn compute_on_x87(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        for &operand in &[a, b][..op.arity()] {
            self.push_x87(operand);
        }
        // A conversion takes no instruction, since the push and the pop convert.
        if let Some(instruction) = X87::from_name(op.name()) {
            self.x87(instruction);
        }
        self.pop_x87(ty)
    }

    fn call(&mut self, name: &str, result: Type, args: &[ValueId]) -> ValueId {
        call_runtime(self.builder, self.context, name, &[result], args)[0]
    }

    fn integer_to_float(&mut self, op: Op, ty: Type, value: ValueId) -> ValueId {
        let from = self.ty(value);
        let is_signed = op.is_signed();
        if is_too_wide_for_runtime(from) {
            return self.convert_top_bits(op, ty, value, RUNTIME_INTEGER_BITS);
        }
        if ty.bits() == 16 {
            // This goes by way of an `f64` that is exact, or that rounds the same way.
            let double = if from.bits() > F64_PRECISION.into() {
                self.convert_top_bits(op, Type::F64, value, F64_PRECISION)
            } else {
                self.convert(op, Type::F64, value)
            };
            return conversions::narrow(self.builder, double, ty);
        }
        let fits_i64 = from.bits() < 64 + u32::from(is_signed);
        if ty == Type::F80 && fits_i64 {
            let word = self.builder.resize(value, Type::I64, is_signed);
            self.push_x87(word);
            return self.pop_x87(ty);
        }
        if ty == Type::F80 && from == Type::I64 {
            return self.u64_to_f80(value);
        }
        let wide = self.builder.resize(value, Type::I128, is_signed);
        self.call(&integer_to_float_name(is_signed, ty), ty, &[wide])
    }

    /// Converts a word as signed, and adds 2^64 if that made it negative. Both steps are exact.
    fn u64_to_f80(&mut self, word: ValueId) -> ValueId {
        let is_large = self.builder.binary_with(SLt, word, 0);
        let wrap = self
            .builder
            .constant(Type::F32, 2f32.powi(64).to_bits().into());
        let zero = self.builder.constant(Type::F32, 0);
        let correction = self.builder.select(is_large, wrap, zero);
        self.push_x87(word);
        self.push_x87(correction);
        self.x87(X87::Add);
        self.pop_x87(Type::F80)
    }

    /// Converts an integer's top `bits`, and multiplies by a power of two for the rest.
    fn convert_top_bits(&mut self, op: Op, ty: Type, value: ValueId, bits: u16) -> ValueId {
        let top = conversions::top_bits(self.builder, value, op.is_signed(), bits);
        let converted = self.convert(op, ty, top.value);
        let exponent = self.builder.binary_with(Add, top.shift, ty.bias().into());
        let scale = self.builder.float_with_exponent(ty, exponent);
        self.compute(FMul, ty, converted, scale)
    }

    /// Compares two `f80`s or two `f128`s.
    fn compare(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        if let Some(basic) = BasicComparison::of(op) {
            return self.compare_basic(&basic, a, b);
        }
        match op {
            FOLt | FOLe => {
                let swapped = op.swapped().expect("it is a comparison");
                self.compare(swapped, b, a)
            }
            FONe => {
                // The runtime's other comparisons raise an exception for a quiet NaN.
                let is_ordered = self.compare(FOrdered, a, b);
                let is_unequal = self.compare(FUNe, a, b);
                self.builder.binary(And, is_ordered, is_unequal)
            }
            _ => {
                let negated = op.negated().expect("it is a comparison");
                let opposite = self.compare(negated, a, b);
                self.builder.binary_with(Xor, opposite, 1)
            }
        }
    }

    fn compare_basic(&mut self, comparison: &BasicComparison, a: ValueId, b: ValueId) -> ValueId {
        if self.ty(a) == Type::F128 {
            let ordering = self.call(comparison.function, Type::I32, &[a, b]);
            return self
                .builder
                .binary_with(comparison.result_test, ordering, 0);
        }
        self.push_x87(b);
        self.push_x87(a);
        self.x87(X87::Compare);
        let status = self.x87_status_word();
        let flags = self
            .builder
            .binary_with(And, status, comparison.status_mask);
        self.builder.binary_with(Eq, flags, comparison.status)
    }
}
