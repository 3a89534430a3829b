//! An `asm` statement. It always has an effect, and may read and write any memory.

use super::{Constraint, PieceId, words};
use crate::Type;
use crate::target::{Reg, RegSet};
use crate::verify::Verdict;

/// All that the instruction has besides its values. Its results are the outputs that are not in
/// memory. Its arguments are the other operands, in order, with addresses for those in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statement {
    /// The text, in LLVM's notation: `$0` or `${0:w}` for an operand, and `$$` for a dollar sign.
    pub template: String,
    pub constraints: Vec<Constraint>,
    /// The text is in Intel's dialect of x86, and not in AT&T's.
    pub is_intel: bool,
    /// The stack is aligned as for a call.
    pub aligns_stack: bool,
    /// Once it is set, this replaces all of the above.
    pub allocation: Option<Allocation>,
}

/// The registers of a statement whose text has been written out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub piece: PieceId,
    /// The register of each result.
    pub results: Vec<Reg>,
    /// The register of each argument.
    pub args: Vec<Reg>,
    /// The other registers that it overwrites.
    pub clobbers: RegSet,
    /// It needs the frame of a function that makes calls.
    pub may_call: bool,
}

impl Statement {
    /// The operands, which are all constraints but the clobbers, in the order of their numbers.
    pub fn operands(&self) -> impl Iterator<Item = &Constraint> {
        let all = self.constraints.iter();
        all.filter(|it| it.has_result() || it.has_argument())
    }

    /// About how many instructions it has.
    pub fn instruction_count(&self) -> usize {
        words::lines(&self.template).count()
    }

    /// Whether a second copy would define no label or macro that the first has defined.
    pub fn may_be_copied(&self) -> bool {
        !words::lines(&self.template).any(words::defines_fixed_name)
    }

    /// Checks the constraints against the types of the instruction's values.
    pub(crate) fn check(&self, results: &[Type], args: &[Type], address: Type) -> Verdict {
        for &ty in results.iter().chain(args) {
            require!(
                matches!(ty, Type::Int(..=64) | Type::F32 | Type::F64 | Type::F128),
                "no register holds an operand of type {ty}"
            );
        }
        if self.allocation.is_some() {
            return Ok(());
        }
        let operands: Vec<_> = self.operands().collect();
        let result_count = operands.iter().filter(|it| it.has_result()).count();
        require!(
            results.len() == result_count && args.len() == operands.len() - result_count,
            "its constraints do not match its operands"
        );
        let with_arguments = operands.iter().filter(|it| it.has_argument());
        for (constraint, &ty) in with_arguments.zip(args) {
            require!(
                !constraint.is_indirect || ty == address,
                "the operand for `{constraint}` must be an address"
            );
        }
        let mut is_tied = vec![false; operands.len()];
        for constraint in &operands {
            let Some(output) = constraint.tied_to() else {
                continue;
            };
            let is_plain_input = !constraint.is_output() && !constraint.is_indirect;
            let names_result = operands.get(output).is_some_and(|it| it.has_result());
            require!(
                is_plain_input && names_result && !is_tied[output],
                "`{constraint}` must be the only input that is tied to a result"
            );
            is_tied[output] = true;
        }
        Ok(())
    }
}
