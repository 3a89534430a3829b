//! Selects the pure operations, and keeps track of which narrow results are zero-extended, so that
//! extending them takes no instruction.

use ir_core::{Op, Recipe, Type, ValueId};
use wasm_encoder::Instruction::*;

use super::instructions::{by_operand_width, instruction};
use super::selector::Selector;
use crate::wasm32::code::wasm_type;

impl Selector<'_> {
    pub(super) fn compute(&mut self, result: ValueId) {
        let Recipe::Op(op, operands @ [a, b, c]) = self.values.recipe(result) else {
            return;
        };
        let ty = self.ty(result);
        let operand_type = self.ty(a);
        self.code.is_zero_extended[result] = self.gives_zero_extended(op, operands);
        match op {
            Op::Trunc if wasm_type(ty) == wasm_type(operand_type) => self.alias(result, a),
            Op::Trunc => self.define(result, I32WrapI64, &[a]),
            Op::ZExt | Op::SExt => self.extend(result, op, a),
            Op::Select => {
                let condition = self.condition(a);
                self.define(result, Select, &[b, c, condition]);
            }
            Op::Eq if self.values.as_constant(b) == Some(0) => {
                let is_zero = match wasm_type(operand_type) {
                    Type::I64 => I64Eqz,
                    _ => I32Eqz,
                };
                self.define(result, is_zero, &[a]);
            }
            _ if op.is_float_comparison() => self.compare_floats(result, op, a, b),
            _ => {
                let instruction = instruction(op, ty, operand_type);
                self.define(result, instruction, &operands[..op.arity()]);
            }
        }
    }

    fn gives_zero_extended(&self, op: Op, [a, b, c]: [ValueId; 3]) -> bool {
        match op {
            Op::And => self.is_zero_extended(a) || self.is_zero_extended(b),
            Op::Or | Op::Xor => self.is_zero_extended(a) && self.is_zero_extended(b),
            Op::Select => self.is_zero_extended(b) && self.is_zero_extended(c),
            _ => op == Op::ZExt || op.is_comparison(),
        }
    }

    /// Whether a value's Wasm type has no bits above it, or only zeros.
    fn is_zero_extended(&self, value: ValueId) -> bool {
        let ty = self.ty(value);
        wasm_type(ty) == ty
            || self.code.is_zero_extended[value]
            || self.values.as_constant(value).is_some()
    }

    /// An `i32` that is zero exactly if the condition is false, as `br_if` and `select` take it.
    pub(super) fn condition(&mut self, condition: ValueId) -> ValueId {
        if let Some([tested, other, _]) = self.values.made_by(Op::Ne, condition)
            && self.ty(tested) == Type::I32
            && self.values.as_constant(other) == Some(0)
        {
            return tested;
        }
        self.extend_to_wasm_type(Op::ZExt, condition)
    }

    /// The value, extended to fill the whole of its Wasm type.
    fn extend_to_wasm_type(&mut self, op: Op, value: ValueId) -> ValueId {
        let ty = self.ty(value);
        if wasm_type(ty) == ty || (op == Op::ZExt && self.is_zero_extended(value)) {
            return value;
        }
        let extended = self.values.add(wasm_type(ty), Recipe::op(op, &[value]));
        self.extend(extended, op, value);
        extended
    }

    /// Defines `result` as the zero or sign extension of a value.
    fn extend(&mut self, result: ValueId, op: Op, value: ValueId) {
        let is_signed = op == Op::SExt;
        if wasm_type(self.ty(result)) != wasm_type(self.ty(value)) {
            let word = self.extend_to_wasm_type(op, value);
            let widen = if is_signed {
                I64ExtendI32S
            } else {
                I64ExtendI32U
            };
            self.define(result, widen, &[word]);
        } else if is_signed {
            self.sign_extend_in_place(result, value);
        } else {
            self.zero_extend_in_place(result, value);
        }
    }

    fn zero_extend_in_place(&mut self, result: ValueId, value: ValueId) {
        if self.is_zero_extended(value) {
            return self.alias(result, value);
        }
        let ty = self.ty(value);
        let word = wasm_type(ty);
        let mask = self.values.constant(word, ty.mask());
        self.define(result, instruction(Op::And, word, word), &[value, mask]);
    }

    fn sign_extend_in_place(&mut self, result: ValueId, value: ValueId) {
        match self.ty(value) {
            Type::I8 => self.define(result, I32Extend8S, &[value]),
            Type::I16 => self.define(result, I32Extend16S, &[value]),
            ty => {
                let word = wasm_type(ty);
                let bits_above = word.bits() - ty.bits();
                let count = self.values.constant(word, bits_above.into());
                let shift_left = instruction(Op::Shl, word, word);
                let raised = self.temporary(shift_left, word, &[value, count]);
                let shift_right = instruction(Op::AShr, word, word);
                self.define(result, shift_right, &[raised, count]);
            }
        }
    }

    /// Wasm has six of the comparisons of floats, and the others are built from those.
    fn compare_floats(&mut self, result: ValueId, op: Op, a: ValueId, b: ValueId) {
        match op {
            Op::FONe => {
                let is_less = self.native_comparison(Op::FOLt, a, b);
                let is_greater = self.native_comparison(Op::FOGt, a, b);
                self.define(result, I32Or, &[is_less, is_greater]);
            }
            Op::FOrdered => {
                let a_is_number = self.native_comparison(Op::FOEq, a, a);
                let b_is_number = self.native_comparison(Op::FOEq, b, b);
                self.define(result, I32And, &[a_is_number, b_is_number]);
            }
            _ if by_operand_width(op).is_some() => {
                self.define(result, instruction(op, Type::BOOL, self.ty(a)), &[a, b]);
            }
            _ => {
                let negated = op.negated().expect("it is a comparison");
                let opposite = self.values.opaque(Type::I32);
                self.compare_floats(opposite, negated, a, b);
                self.define(result, I32Eqz, &[opposite]);
            }
        }
    }

    fn native_comparison(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        self.temporary(instruction(op, Type::BOOL, self.ty(a)), Type::I32, &[a, b])
    }
}
