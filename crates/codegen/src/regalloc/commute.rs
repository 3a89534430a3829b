//! Chooses which input a commutative two-address instruction overwrites.

use ir_core::allocated::{Opcode, Operand};

use super::code::Code;
use super::liveness::Liveness;
use super::worth::Worths;
use crate::machine::Constraint;
use crate::selected::Mention;

pub(super) fn choose_overwritten_inputs(code: &mut Code, liveness: &Liveness, worths: &Worths) {
    for inst in 0..code.insts.len() as u32 {
        let &[result, first, second] = code.mentions(inst) else {
            continue;
        };
        if result.constraint != Constraint::TiedTo(1) || !commutes(code, inst) {
            continue;
        }
        // An input that dies needs no copy. An accumulator then stays in its register all around
        // its loop, and otherwise the input that would be missed less gives way.
        let is_passed = |mention: Mention| liveness.registers[mention.register].is_passed;
        let reluctance = |input: Mention| {
            let is_accumulator = is_passed(input) && is_passed(result);
            (!input.is_last, !is_accumulator, worths[input.register])
        };
        if second.is_last && reluctance(second) < reluctance(first) {
            swap_inputs(code, inst);
        }
    }
}

/// Whether the instruction has two inputs that are plain registers, and may be swapped.
fn commutes(code: &Code, inst: u32) -> bool {
    let inst = &code.inst(inst).inst;
    let operands = inst.operands.start as usize..inst.operands.end as usize;
    let is_commutative = matches!(inst.opcode, Opcode::Compute(op) if op.swapped() == Some(op));
    let operands = &code.selected.operands[operands];
    is_commutative && matches!(operands, [_, Operand::Register(_), Operand::Register(_)])
}

/// Swaps the two inputs. Each constraint stays with its position.
fn swap_inputs(code: &mut Code, inst: u32) {
    let result = code.inst(inst).inst.operands.start as usize;
    code.selected.operands.swap(result + 1, result + 2);
    let range = code.mention_range(inst);
    if let [_, first, second] = &mut code.selected.mentions[range] {
        std::mem::swap(first, second);
        std::mem::swap(&mut first.constraint, &mut second.constraint);
    }
}
