//! Constants, and the operations that compute with values.

use ir_core::check_width;
use ir_core::ssa::{self, Opcode};

use super::SsaBuilder;
use crate::value::mirror;
use crate::{Conversion, Op, Type, Value};

/// An operation on integers that can overflow, for [`SsaBuilder::checked`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Checked {
    /// Computes the signed `a + b`.
    SAdd,
    /// Computes the unsigned `a + b`.
    UAdd,
    /// Computes the signed `a - b`.
    SSub,
    /// Computes the unsigned `a - b`.
    USub,
    /// Computes the signed `a * b`.
    SMul,
    /// Computes the unsigned `a * b`.
    UMul,
}

mirror! {
    /// A function of C's math library that some processors have an instruction for.
    Math for ssa::Math {
        /// Rounds `a` down to an integer.
        Floor,
        /// Rounds `a` up to an integer.
        Ceil,
        /// Rounds `a` towards zero.
        Trunc,
        /// Rounds `a` to the nearest integer, with ties away from zero.
        Round,
        /// Rounds `a` to an integer in the current mode, which unless the program changes it is to
        /// the nearest, with ties to even.
        Rint,
        /// Gives the lesser of `a` and `b`. If only one is a NaN, it gives the other.
        Min,
        /// Gives the greater of `a` and `b`. If only one is a NaN, it gives the other.
        Max,
        /// Computes `a * b + c`, and rounds only once.
        Fma,
    }
}

/// # Constants and arithmetic
impl SsaBuilder {
    /// Returns an integer constant. `number` is truncated or sign-extended to the type, which must
    /// be an integer type.
    pub fn integer(&mut self, ty: Type, number: i64) -> Value {
        if ty.0.is_float() {
            let message = format!(
                "`integer` cannot make a constant of type {}: use `float`",
                ty.0
            );
            self.draft.fail(message);
            return Value(self.draft.values.undefined(ty.0));
        }
        // A constant has at most 64 bits, so a wider one is made by extending it.
        let constant_type = if ty.0.bits() > 64 { Type::I64 } else { ty };
        let constant = Value(self.draft.values.constant(constant_type.0, number as u64));
        if constant_type == ty {
            return constant;
        }
        self.convert(Conversion::SignExtend, ty, constant)
    }

    /// Returns a [`Type::F64`] constant, which can be converted to other widths at no cost.
    pub fn float(&mut self, number: f64) -> Value {
        Value(self.draft.values.constant(Type::F64.0, number.to_bits()))
    }

    /// Returns the integer or float constant that has these bits, truncated or zero-extended to the
    /// type. For example, `constant(Type::F32, 1.5f32.to_bits().into())`.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        if self.accept(check_width(ty.0)).is_none() {
            return self.stand_in(ty.0);
        }
        if ty.0.bits() <= 64 {
            return Value(self.draft.values.constant(ty.0, bits as u64));
        }
        Value(self.emit(|code, _| code.bits(ty.0, bits)))
    }

    /// Returns a value whose bits do not matter, such as the payload of an empty variant. A
    /// debugger shows it as "optimized out".
    pub fn undefined(&mut self, ty: Type) -> Value {
        Value(self.draft.values.undefined(ty.0))
    }

    /// Applies an operation, and returns its result.
    pub fn compute(&mut self, op: Op, operands: &[Value]) -> Value {
        let result = self.draft.compute(op.inner(), None, operands);
        self.add_inst(Opcode::Compute, &[result.0], &[]);
        result
    }

    /// Converts a value to another type.
    pub fn convert(&mut self, conversion: Conversion, to: Type, value: Value) -> Value {
        let result = self.draft.compute(conversion.inner(), Some(to.0), &[value]);
        self.add_inst(Opcode::Compute, &[result.0], &[]);
        result
    }

    /// Applies an operation to two integers of one type. Returns the wrapped result, and a
    /// [`Type::BOOL`] that says whether it overflowed.
    pub fn checked(&mut self, op: Checked, a: Value, b: Value) -> (Value, Value) {
        let ty = self.type_of(a).0.as_int();
        let is_supported = self.accept(check_width(ty)).is_some();
        let operands = self.expect("`checked`", &[a, b], &[ty, ty]);
        let Some(operands) = operands.filter(|_| is_supported) else {
            return (self.stand_in(ty), self.stand_in(Type::BOOL.0));
        };
        let is_signed = matches!(op, Checked::SAdd | Checked::SSub | Checked::SMul);
        let op = match op {
            Checked::SAdd | Checked::UAdd => ir_core::Op::Add,
            Checked::SSub | Checked::USub => ir_core::Op::Sub,
            Checked::SMul | Checked::UMul => ir_core::Op::Mul,
        };
        let result =
            self.emit(|code, _| code.with_overflow(op, is_signed, operands[0], operands[1]));
        (Value(result.wrapped), Value(result.overflowed))
    }

    /// Applies a math function to floats of one type, which has 32 bits or more.
    ///
    /// Where the target has no instruction for it, this calls C's math library, and the module then
    /// declares that function. Link with `-lm`, and give its name to no data or internal function.
    pub fn math(&mut self, function: Math, operands: &[Value]) -> Value {
        let math = function.inner();
        let first_type = operands.first().map(|&first| self.type_of(first).0);
        let is_supported = |ty: &ir_core::Type| ty.is_float() && ty.bits() >= 32;
        let ty = first_type.filter(is_supported).unwrap_or(Type::F64.0);
        let wanted = vec![ty; math.arity()];
        if self
            .expect(&format!("`{math}`"), operands, &wanted)
            .is_none()
        {
            return self.stand_in(ty);
        }
        if self.features.has_math(math, ty) {
            return self.produce(Opcode::Math(math), ty, operands);
        }
        if !self.features.has_linker {
            let message = format!("`{math}` of {ty} is not supported on this target");
            self.draft.fail(message);
        }
        let name = format!("{math}{}", self.c_abi.abi.math_suffix(ty));
        let callee = self.draft.values.opaque(self.address_type);
        self.library_callees.push((callee, name));
        self.call(Value(callee), operands, &[Type(ty)])[0]
    }
}
