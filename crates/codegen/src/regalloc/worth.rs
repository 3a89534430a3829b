//! Guesses how much a debugger would miss each value if it were overwritten after its last use.
//!
//! The guess is made from the code alone. A value is likely to be a variable's if it has several
//! uses, and it is hard to recover if it has no recipe.

use ir_core::SecondaryMap;
use ir_core::allocated::{Opcode, Simple};

use super::code::Code;
use super::liveness::{Liveness, Usage};
use crate::selected::Virtual;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Worth {
    /// A constant, or a step in the middle of an expression.
    #[default]
    Nothing,
    /// A load with one use, or a shared value that its operands may give back.
    Little,
    /// A shared load, a call's result, or a parameter of a block.
    Much,
    /// An argument of the function, which stays in scope to its end.
    Most,
}

impl Worth {
    /// What a debugger loses if a dead value of this worth is overwritten by a new one.
    ///
    /// A register that survives calls keeps a value for longer, and for a backtrace. So more is
    /// lost there, but a new value that is worth having there makes up for some or all of it.
    pub(super) fn loss_to(self, new: Self, survives_calls: bool) -> i32 {
        if survives_calls {
            1 + 4 * self as i32 - 2 * new.min(Self::Much) as i32
        } else {
            self as i32
        }
    }
}

pub(super) type Worths = SecondaryMap<Virtual, Worth>;

pub(super) fn estimate(code: &Code, liveness: &Liveness) -> Worths {
    // Only the parameters of blocks are left at this.
    let mut worths = SecondaryMap::with_default(Worth::Much);
    worths.resize(code.register_count());
    for inst in 0..code.insts.len() as u32 {
        let mentions = code.mentions(inst);
        for result in mentions.iter().filter(|mention| mention.is_result) {
            worths[result.register] = match (code.opcode(inst), mentions) {
                (Opcode::Simple(Simple::Move), [_, original]) => worths[original.register],
                (opcode, _) => of_result(opcode, liveness.registers[result.register]),
            };
        }
    }
    worths
}

fn of_result(opcode: Opcode, usage: Usage) -> Worth {
    let is_shared = usage.uses > 1 || usage.is_passed;
    match opcode {
        Opcode::Simple(Simple::Entry) => Worth::Most,
        _ if usage.uses == 0 => Worth::Nothing,
        Opcode::Call { .. } | Opcode::Simple(Simple::Receive) => Worth::Much,
        Opcode::Simple(Simple::Constant | Simple::Move) => Worth::Nothing,
        Opcode::Load | Opcode::Simple(Simple::SignedLoad) if is_shared => Worth::Much,
        Opcode::Load | Opcode::Simple(Simple::SignedLoad) => Worth::Little,
        _ if is_shared => Worth::Little,
        _ => Worth::Nothing,
    }
}
