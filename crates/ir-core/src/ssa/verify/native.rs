//! Checks the values of a native instruction against its entry in the target's table.

use super::Checker;
use crate::native::{Kind, Native, NativeOperand};
use crate::ssa::Inst;
use crate::verify::{Context, Verdict};
use crate::{Type, ValueId};

impl Checker<'_> {
    pub(super) fn check_native(&self, native: &Native, inst: &Inst) -> Verdict {
        self.check_native_values("result", inst.results(), native.results)?;
        self.check_native_values("operand", inst.args(), native.args)?;
        if native == Native::CONSTANT {
            let ty = self.recipes.ty(inst.results()[0])?;
            require!(ty.bits() == 128, "its result must have 128 bits");
        }
        Ok(())
    }

    fn check_native_values(
        &self,
        role: &str,
        values: &[ValueId],
        wanted: &[NativeOperand],
    ) -> Verdict {
        require!(
            values.len() == wanted.len(),
            "the number of {role}s is {}, and must be {}",
            values.len(),
            wanted.len()
        );
        for (number, (&value, operand)) in (1..).zip(values.iter().zip(wanted)) {
            self.check_kind(value, operand.kind)
                .with_context(|| format!("{role} {number}"))?;
        }
        Ok(())
    }

    fn check_kind(&self, value: ValueId, kind: Kind) -> Verdict {
        let ty = self.recipes.ty(value)?;
        match kind {
            Kind::Vector => {
                let is_whole = ty.bits() == 128 && ty != Type::I128;
                let is_short =
                    matches!(ty, Type::F32 | Type::F64) || (ty.is_vector() && ty.bits() == 64);
                let is_low_part = is_short && self.target.features.has_registers;
                require!(is_whole || is_low_part, "{ty} is no vector of 128 bits");
            }
            Kind::Scalar(wanted) => require!(ty == wanted, "it is {ty}, and must be {wanted}"),
            Kind::Narrow => require!(
                matches!(ty, Type::Int(..=32)),
                "{ty} is no integer of at most 32 bits"
            ),
            Kind::Immediate(max) => {
                let number = self.function.values.as_constant(value);
                require!(
                    matches!(ty, Type::Int(..=64)) && number.is_some_and(|number| number <= max),
                    "it must be a constant from 0 to {max}"
                );
            }
            Kind::Address => self.recipes.check_address(value)?,
        }
        Ok(())
    }
}
