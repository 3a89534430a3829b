//! The intrinsics that are one instruction of Wasm's `simd128`: those of `<wasm_simd128.h>`, and a
//! few of LLVM's own that no [`Op`](ir_core::Op) stands for.

use ir_core::Lane::{F32, F64, I8, I16, I32, I64};
use ir_core::native::wasm32::*;
use ir_core::native::{Kind, Native};
use ir_core::ssa::Opcode;
use ir_core::target::Extension;
use ir_core::{Lane, Type, ValueId};

use super::Body;
use crate::Result;
use crate::types::Scalars;

/// The instruction for an intrinsic, given the lanes of its first argument and of its result.
fn instruction(name: &str, lane: Lane, result: Lane) -> Option<&'static Native> {
    Some(match (name, lane, result) {
        ("wasm.shuffle", I8, I8) => I8X16_SHUFFLE,
        ("wasm.swizzle", I8, I8) => I8X16_SWIZZLE,
        ("wasm.bitselect", ..) => V128_BITSELECT,
        ("wasm.anytrue", _, I32) => V128_ANY_TRUE,
        ("wasm.alltrue", I8, I32) => I8X16_ALL_TRUE,
        ("wasm.alltrue", I16, I32) => I16X8_ALL_TRUE,
        ("wasm.alltrue", I32, I32) => I32X4_ALL_TRUE,
        ("wasm.alltrue", I64, I32) => I64X2_ALL_TRUE,
        ("wasm.bitmask", I8, I32) => I8X16_BITMASK,
        ("wasm.bitmask", I16, I32) => I16X8_BITMASK,
        ("wasm.bitmask", I32, I32) => I32X4_BITMASK,
        ("wasm.bitmask", I64, I32) => I64X2_BITMASK,
        ("wasm.avgr.unsigned", I8, I8) => I8X16_AVGR_U,
        ("wasm.avgr.unsigned", I16, I16) => I16X8_AVGR_U,
        ("wasm.sub.sat.signed", I8, I8) => I8X16_SUB_SAT_S,
        ("wasm.sub.sat.signed", I16, I16) => I16X8_SUB_SAT_S,
        ("wasm.sub.sat.unsigned", I8, I8) => I8X16_SUB_SAT_U,
        ("wasm.sub.sat.unsigned", I16, I16) => I16X8_SUB_SAT_U,
        ("wasm.q15mulr.sat.signed", I16, I16) => I16X8_Q15MULR_SAT_S,
        ("wasm.dot", I16, I32) => I32X4_DOT_I16X8_S,
        ("wasm.narrow.signed", I16, I8) => I8X16_NARROW_I16X8_S,
        ("wasm.narrow.signed", I32, I16) => I16X8_NARROW_I32X4_S,
        ("wasm.narrow.unsigned", I16, I8) => I8X16_NARROW_I16X8_U,
        ("wasm.narrow.unsigned", I32, I16) => I16X8_NARROW_I32X4_U,
        ("wasm.extadd.pairwise.signed", I8, I16) => I16X8_EXTADD_PAIRWISE_I8X16_S,
        ("wasm.extadd.pairwise.signed", I16, I32) => I32X4_EXTADD_PAIRWISE_I16X8_S,
        ("wasm.extadd.pairwise.unsigned", I8, I16) => I16X8_EXTADD_PAIRWISE_I8X16_U,
        ("wasm.extadd.pairwise.unsigned", I16, I32) => I32X4_EXTADD_PAIRWISE_I16X8_U,
        ("wasm.pmin", F32, F32) => F32X4_PMIN,
        ("wasm.pmin", F64, F64) => F64X2_PMIN,
        ("wasm.pmax", F32, F32) => F32X4_PMAX,
        ("wasm.pmax", F64, F64) => F64X2_PMAX,
        ("minimum", F32, F32) => F32X4_MIN,
        ("minimum", F64, F64) => F64X2_MIN,
        ("maximum", F32, F32) => F32X4_MAX,
        ("maximum", F64, F64) => F64X2_MAX,
        ("fptosi.sat", F32, I32) => I32X4_TRUNC_SAT_F32X4_S,
        ("fptosi.sat", F64, I32) => I32X4_TRUNC_SAT_F64X2_S_ZERO,
        ("fptoui.sat", F32, I32) => I32X4_TRUNC_SAT_F32X4_U,
        ("fptoui.sat", F64, I32) => I32X4_TRUNC_SAT_F64X2_U_ZERO,
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// Returns `None` for a call that is no such instruction, or that is ill-typed.
    pub(super) fn simd128_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Result<Option<Scalars>> {
        if name.starts_with("wasm.relaxed.") {
            let what = format_args!("Wasm's relaxed SIMD (`llvm.{name}`)");
            return Err(self.start.unsupported(what));
        }
        let extensions = self.code.function.header.extensions;
        if !extensions.contains(Extension::Simd128) {
            return Ok(None);
        }
        Ok(self.simd128_instruction(name, args, results))
    }

    fn simd128_instruction(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        let lane = Lane::of(self.code.ty(*args.first()?.first()?))?;
        let result_lane = Lane::of(*results.first()?)?;
        let native = instruction(name, lane, result_lane)?;
        if args.len() != native.args.len() {
            return None;
        }
        let mut operands = Scalars::new();
        for (lanes, form) in args.iter().zip(native.args) {
            operands.push(self.simd128_operand(lanes, form.kind)?);
        }
        let mut scalars = Scalars::new();
        let opcode = Opcode::Native(native);
        if let Kind::Scalar(ty) = native.results[0].kind {
            let scalar = self.code.produce(opcode, ty, &operands);
            scalars.push(self.code.resize(scalar, Type::I32, false));
        } else {
            let ty = Type::vector(result_lane.ty(), result_lane.per_register().into())?;
            let vector = self.code.produce(opcode, ty, &operands);
            self.code.extract_lanes(vector, &mut scalars);
            // A conversion of two `f64`s fills only half of the register.
            scalars.truncate(results.len());
        }
        Some(scalars)
    }

    fn simd128_operand(&mut self, lanes: &[ValueId], kind: Kind) -> Option<ValueId> {
        let Kind::Immediate(max) = kind else {
            let vector = self.code.vector(lanes)?;
            return (self.code.ty(vector).bits() == Type::V128.bits()).then_some(vector);
        };
        // LLVM takes an index that is out of range for zero.
        let index = self.values().as_constant(*lanes.first()?)?;
        let index = if index <= max { index } else { 0 };
        Some(self.code.constant(Type::I8, index))
    }
}
