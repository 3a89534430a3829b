//! Checks the arguments, results and instructions that concern the wide registers of AVX.

use super::Checker;
use crate::ssa::{Inst, Signature};
use crate::target::VectorAbi;
use crate::verify::Verdict;
use crate::{Type, ValueId};

/// How many `f128`s the widest register holds.
const MAX_PARTS: u64 = 4;
const ARGUMENT_REGISTERS: u64 = 8;
const RESULT_REGISTERS: usize = 4;

impl Checker<'_> {
    /// Checks the arguments that share one vector register.
    pub(super) fn check_vector(&self, parts: &[ValueId]) -> Verdict {
        self.check_part_count(parts.len() as u64)?;
        for &part in parts {
            let ty = self.recipes.ty(part)?;
            let is_short = parts.len() == 1 && ty == Type::F64;
            require!(ty == Type::F128 || is_short, "{ty} is no part of a vector");
        }
        Ok(())
    }

    pub(super) fn check_vector_results(&self, signature: &Signature, types: &[Type]) -> Verdict {
        let Some(count) = signature.vector_results else {
            return Ok(());
        };
        self.check_part_count(count.into())?;
        let count = count as usize;
        let fills_registers = types.len().is_multiple_of(count)
            && types.len() / count <= RESULT_REGISTERS
            && types.iter().all(|&ty| ty == Type::F128);
        require!(fills_registers, "the results do not fill vector registers");
        Ok(())
    }

    /// Checks a `load_upper` or a `store_upper`.
    pub(super) fn check_upper_move(&self, inst: &Inst) -> Verdict {
        self.expect(inst, &[], &[Type::I8, Type::I8, self.target.address_type()])?;
        let constant = |index: usize| self.function.values.as_constant(inst.args()[index]);
        let exists = constant(0).is_some_and(|register| register < ARGUMENT_REGISTERS);
        require!(exists, "there is no such register");
        self.check_part_count(constant(1).unwrap_or(0))
    }

    pub(super) fn check_has_avx(&self) -> Verdict {
        let has_avx = self.target.abi.vectors == VectorAbi::Sse;
        require!(has_avx, "the target has no such vector registers");
        Ok(())
    }

    fn check_part_count(&self, count: u64) -> Verdict {
        self.check_has_avx()?;
        require!(
            (1..=MAX_PARTS).contains(&count),
            "no vector register has {count} parts"
        );
        Ok(())
    }
}
