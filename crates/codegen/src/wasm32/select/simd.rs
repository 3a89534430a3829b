//! Selects native instructions.

use ir_core::ValueId;
use ir_core::native::{Kind, Native};
use ir_core::ssa::Inst;
use smallvec::SmallVec;
use wasm_encoder::Instruction::V128Const;

use super::selector::Selector;
use crate::wasm32::code::{Action, Simd};

impl Selector<'_> {
    pub(super) fn native(&mut self, native: &'static Native, inst: &Inst) {
        let result = inst.results()[0];
        let mut operands = SmallVec::<[ValueId; 3]>::new();
        let mut immediates = SmallVec::<[u64; 2]>::new();
        for (&arg, form) in inst.args().iter().zip(native.args) {
            match form.kind {
                Kind::Immediate(_) => immediates.extend(self.values.as_constant(arg)),
                _ => operands.push(arg),
            }
        }
        if native == Native::CONSTANT {
            let bits = i128::from(immediates[1]) << 64 | i128::from(immediates[0]);
            return self.define(result, V128Const(bits), &[]);
        }
        let lanes = immediates.iter().map(|&lane| lane as u8).collect();
        let simd = Simd { native, lanes };
        self.code.is_zero_extended[result] = true;
        self.add(Action::Simd(simd), &operands, Some(result));
    }
}
