//! The functions of the C math library, as instructions where the machine has them and otherwise as
//! calls. The library itself may be built with us, and its `floor` must not call `floor`.

use ir_core::ssa::{Math, Opcode};
use ir_core::target::Extension;
use ir_core::{Op, Type, ValueId};

use super::{Body, floats};
use crate::Result;
use crate::types::Scalars;

impl Body<'_, '_> {
    /// Computes the version of a math function for the type of the first argument.
    pub(super) fn math(&mut self, name: &str, result: Type, args: &[ValueId]) -> Result<ValueId> {
        let ty = self.code.ty(args[0]);
        self.require(ty.is_float())?;
        // The library has nothing for 16 bits. `fma` needs a type that does not round on the way.
        let library_type = match ty.bits() {
            16 if name == "fma" => Type::F64,
            16 => Type::F32,
            _ => ty,
        };
        let mut args = Scalars::from_slice(args);
        for arg in &mut args {
            if self.code.ty(*arg) == ty {
                *arg = self.code.compute(Op::FConvert, library_type, &[*arg]);
            }
        }
        let library_result = if result == ty { library_type } else { result };
        let returned = match self.inline_math(name, library_result, &args) {
            Some(computed) => computed,
            None => {
                let symbol = self.math_symbol(name, library_type);
                // LLVM makes no call on a GPU, so this is not recursion that the program means.
                let own_name = &self.context.symbols.table[self.definition.symbol].name;
                if self.context.target.features.has_kernels && *own_name == symbol {
                    return Err(self
                        .start
                        .unsupported(format_args!("`{name}` within `{symbol}` itself")));
                }
                self.call_library(symbol, library_result, &args)
            }
        };
        Ok(self.code.compute(Op::FConvert, result, &[returned]))
    }

    fn math_symbol(&self, name: &str, ty: Type) -> String {
        match (name, ty) {
            ("powi", Type::F32) => "__powisf2".into(),
            ("powi", Type::F64) => "__powidf2".into(),
            ("powi", Type::F80) => "__powixf2".into(),
            ("powi", _) => "__powitf2".into(),
            _ => format!("{name}{}", self.context.target.abi.math_suffix(ty)),
        }
    }

    /// Whether the current function may use this instruction on operands of type `ty`.
    pub(super) fn has_math(&self, math: Math, ty: Type) -> bool {
        let features = &self.context.target.features;
        let extension = if math == Math::Fma {
            Extension::Fma
        } else {
            Extension::Sse41
        };
        let has_extension = self.code.function.header.extensions.contains(extension);
        features.has_math(math, ty) || (features.may_have_math(math, ty) && has_extension)
    }

    /// Computes a function without a call. Returns `None`, and adds no code, if it cannot.
    fn inline_math(&mut self, name: &str, result: Type, args: &[ValueId]) -> Option<ValueId> {
        let ty = self.code.ty(args[0]);
        let is_word = matches!(result, Type::I32 | Type::I64);
        let rounding = match (name, args) {
            ("lrint" | "llrint", [_]) if is_word && self.has_math(Math::Lrint, ty) => {
                return Some(self.code.produce(Opcode::Math(Math::Lrint), result, args));
            }
            ("lrint" | "llrint", [_]) if is_word => Math::Rint,
            ("lround" | "llround", [_]) if is_word => Math::Round,
            _ => {
                let math = Math::from_name(name).filter(|&math| math != Math::Lrint)?;
                let is_well_typed = result == ty && args.len() == math.arity();
                return is_well_typed.then(|| self.float_math(math, args))?;
            }
        };
        let rounded = self.float_math(rounding, args)?;
        Some(self.code.compute(Op::FloatToSInt, result, &[rounded]))
    }

    /// Computes a function whose operands and result have one type, if instructions can.
    fn float_math(&mut self, math: Math, args: &[ValueId]) -> Option<ValueId> {
        let ty = self.code.ty(args[0]);
        if self.has_math(math, ty) {
            return Some(self.code.produce(Opcode::Math(math), ty, args));
        }
        if math != Math::Round {
            return None;
        }
        let whole = self.float_math(Math::Trunc, args)?;
        Some(floats::round_half_away(&mut self.code, args[0], whole))
    }
}
