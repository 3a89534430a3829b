//! Computes with a 16-bit float as an `f32`, with an `f80` on the x87, and with an `f128` by calls to the runtime.

use ir_core::Op::{self, *};
use ir_core::ssa::{Inst, Opcode, X87};
use ir_core::{Recipe, Type, ValueId};

use super::{Lowering, conversions, is_huge, is_unusual};
use crate::legalise::call_runtime;
use crate::runtime::mode;

/// The bits of the x87's status word that a comparison sets. Unordered operands set all three.
const LESS: i64 = 0x100;
const UNORDERED: i64 = 0x400;
const EQUAL: i64 = 0x4000;

impl Lowering<'_, '_> {
    pub(super) fn arithmetic(&mut self, inst: Inst) {
        if let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results())
            && let Recipe::Op(op, [a, b, _]) = self.code.function.values.recipe(result)
            && let Some(lowered) = self.lower(op, self.code.ty(result), a, b)
        {
            return self.code.function.values.replace(result, lowered);
        }
        self.code.append(inst);
    }

    /// An operation with one operand has it twice.
    fn compute(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        self.lower(op, ty, a, b)
            .unwrap_or_else(|| self.code.compute(op, ty, &[a, b][..op.arity()]))
    }

    fn convert(&mut self, op: Op, ty: Type, value: ValueId) -> ValueId {
        if self.code.ty(value) == ty {
            value
        } else {
            self.compute(op, ty, value, value)
        }
    }

    /// `None` for what later steps can do as it is.
    fn lower(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> Option<ValueId> {
        let from = self.code.ty(a);
        if !op.is_floating()
            || ![ty, from]
                .into_iter()
                .any(|ty| is_unusual(ty) || is_huge(ty))
        {
            return None;
        }
        Some(match op {
            FNeg | FAbs => {
                let (bits, sign) = (
                    self.code.compute(Bitcast, ty.as_int(), &[a]),
                    1 << (ty.bits() - 1),
                );
                let mask = self
                    .code
                    .bits(ty.as_int(), if op == FNeg { sign } else { sign - 1 });
                let bits = self
                    .code
                    .binary(if op == FNeg { Xor } else { And }, bits, mask);
                self.code.compute(Bitcast, ty, &[bits])
            }
            SIntToFloat | UIntToFloat => self.integer_to_float(op, ty, a),
            // An `f32` has over twice the precision, so rounding its result again changes nothing.
            _ if from.bits() == 16 => {
                let x = conversions::widen(self.code, a);
                let y = if a == b {
                    x
                } else {
                    conversions::widen(self.code, b)
                };
                match op {
                    FConvert => self.convert(op, ty, x),
                    _ if !ty.is_float() => self.compute(op, ty, x, y),
                    _ => {
                        let result = self.compute(op, Type::F32, x, y);
                        conversions::narrow(self.code, result, ty)
                    }
                }
            }
            FloatToSInt | FloatToUInt => conversions::truncate(self.code, a, ty),
            FConvert if ty.bits() == 16 => conversions::narrow(self.code, a, ty),
            FConvert if ty == Type::F128 => {
                self.call(&format!("__extend{}tf2", mode(from)), ty, &[a])
            }
            FConvert if from == Type::F128 => {
                self.call(&format!("__trunctf{}2", mode(ty)), ty, &[a])
            }
            _ if op.is_comparison() => self.compare(op, a, b),
            FSqrt if ty == Type::F128 => self.call(
                &format!("sqrt{}", self.context.target.abi.math_suffix(ty)),
                ty,
                &[a],
            ),
            _ if ty == Type::F128 => self.call(&format!("__{}tf3", &op.name()[1..]), ty, &[a, b]),
            _ => {
                [a, b][..op.arity()]
                    .iter()
                    .for_each(|&operand| self.push_x87(operand));
                X87::from_name(op.name())
                    .into_iter()
                    .for_each(|instruction| self.x87(instruction));
                self.pop_x87(ty)
            }
        })
    }

    fn call(&mut self, name: &str, result: Type, args: &[ValueId]) -> ValueId {
        call_runtime(self.code, self.context, name, &[result], args)[0]
    }

    fn integer_to_float(&mut self, op: Op, ty: Type, value: ValueId) -> ValueId {
        let from = self.code.ty(value);
        match ty {
            _ if is_huge(from) => self.scaled(op, ty, value, 128),
            // By way of an `f64` that is exact, or that rounds the same way.
            Type::F16 | Type::BF16 => {
                let double = if from.bits() > 53 {
                    self.scaled(op, Type::F64, value, 53)
                } else {
                    self.convert(op, Type::F64, value)
                };
                conversions::narrow(self.code, double, ty)
            }
            Type::F80 if from.bits() < 64 + u32::from(op.is_signed()) => {
                let word = self.code.resize(value, Type::I64, op.is_signed());
                self.push_x87(word);
                self.pop_x87(ty)
            }
            _ => {
                let wide = self.code.resize(value, Type::I128, op.is_signed());
                self.call(
                    &format!(
                        "__float{}ti{}",
                        if op.is_signed() { "" } else { "un" },
                        mode(ty)
                    ),
                    ty,
                    &[wide],
                )
            }
        }
    }

    /// Converts an integer's top `bits`, and multiplies by a power of two for the rest.
    fn scaled(&mut self, op: Op, ty: Type, value: ValueId, bits: u16) -> ValueId {
        let (top, dropped) = conversions::top_bits(self.code, value, op.is_signed(), bits);
        let (top, exponent) = (
            self.convert(op, ty, top),
            self.code.binary_with(Add, dropped, ty.bias().into()),
        );
        let scale = self.code.float_with_exponent(ty, exponent);
        self.compute(FMul, ty, top, scale)
    }

    fn compare(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let (name, test, mask, wanted) = match op {
            FOEq => ("__eqtf2", Eq, EQUAL | UNORDERED, EQUAL),
            FOGt => ("__gttf2", SGt, LESS | EQUAL, 0),
            FOGe => ("__getf2", SGe, LESS, 0),
            FOrdered => ("__unordtf2", Eq, UNORDERED, 0),
            FOLt | FOLe => return self.compare(op.swapped().expect("it is a comparison"), b, a),
            FONe => {
                let (above, below) = (self.compare(FOGt, a, b), self.compare(FOGt, b, a));
                return self.code.binary(Or, above, below);
            }
            _ => {
                let opposite = self.compare(op.negated().expect("it is a comparison"), a, b);
                return self.code.binary_with(Xor, opposite, 1);
            }
        };
        if self.code.ty(a) == Type::F128 {
            let order = self.call(name, Type::I32, &[a, b]);
            return self.code.binary_with(test, order, 0);
        }
        [b, a]
            .into_iter()
            .for_each(|operand| self.push_x87(operand));
        self.x87(X87::Compare);
        let status = self.pop_x87(Type::I16);
        let flags = self.code.binary_with(And, status, mask);
        self.code.binary_with(Eq, flags, wanted)
    }
}
