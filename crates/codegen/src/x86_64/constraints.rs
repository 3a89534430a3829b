//! The register constraints of x86-64 instructions: fixed registers, two-address forms, and
//! operands that may be spill slots.
//!
//! The encoder relies on these. For a result that is tied to an input, it names only the result.

use ir_core::Op::{self, *};
use ir_core::Type;
use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::ssa::{Atomic, Math};
use ir_core::target::x86_64::{RAX, RCX, RDX};

use super::integers::kept_by_mask;
use crate::machine::Constraint::{self, *};
use crate::machine::{ConstrainedOperand, OperandList, SCRATCH};

pub(super) fn constrain(opcode: Opcode, ty: Type, operands: &mut OperandList) {
    match opcode {
        Opcode::Compute(op) => constrain_operation(op, ty, operands),
        Opcode::Math(Math::Fma) => set(operands, &[TiedTo(1)]),
        Opcode::Branch(_) => constrain_comparison(ty, operands),
        // `cmov` starts from the value for a false condition, and may read the other from memory.
        Opcode::Select(_) => {
            let if_false = 4;
            let constraints = [TiedTo(if_false), Register, Register, RegisterOrSlot];
            set(operands, &constraints);
            constrain_comparison(ty, &mut operands[1..]);
        }
        Opcode::Atomic(Atomic::CompareExchange, _) => {
            set(operands, &[Fixed(RAX), Register, Fixed(RAX), Register]);
        }
        // `xchg` and `xadd` return the old contents in the register of their value.
        Opcode::Atomic(..) => set(operands, &[TiedTo(2)]),
        // A jump through a table needs registers for the table's address and for the target.
        Opcode::Simple(Simple::Table) => {
            add_scratch(operands, EarlyClobber);
            add_scratch(operands, EarlyClobber);
        }
        _ => {}
    }
}

/// Constrains a pure operation, whose operands are its result and then its inputs.
fn constrain_operation(op: Op, ty: Type, operands: &mut OperandList) {
    let second_input = operands.get(2).map(|input| input.operand);
    match (op, second_input) {
        _ if op.is_comparison() => constrain_comparison(ty, &mut operands[1..]),
        // `lea` adds registers and immediates into any register.
        (Add, Some(Operand::Register(_) | Operand::Immediate(_))) => {}
        // `imul` by an immediate has a separate destination too.
        (Mul, Some(Operand::Immediate(_))) => set(operands, &[Register, RegisterOrSlot]),
        (And, Some(mask)) if kept_by_mask(ty, mask).is_some() => {
            set(operands, &[Register, RegisterOrSlot]);
        }
        (Add | Sub | Mul | And | Or | Xor | FAdd | FSub | FMul | FDiv, _) => {
            set(operands, &[TiedTo(1), Register, RegisterOrSlot]);
        }
        (Shl | LShr | AShr | RotateLeft, _) => set(operands, &[TiedTo(1), Register, Fixed(RCX)]),
        // Division and widening multiplication write both `rax` and `rdx`. A division sets up
        // `rdx` before it reads the divisor.
        (UDiv | SDiv, _) => {
            set(operands, &[Fixed(RAX), Fixed(RAX), LateUse]);
            add_scratch(operands, Fixed(RDX));
        }
        (URem | SRem, _) => {
            set(operands, &[Fixed(RDX), Fixed(RAX), LateUse]);
            add_scratch(operands, Fixed(RAX));
        }
        (UMulHigh | SMulHigh, _) => {
            set(operands, &[Fixed(RDX), Fixed(RAX), RegisterOrSlot]);
            add_scratch(operands, Fixed(RAX));
        }
        (SwapBytes | FNeg | FAbs, _) => set(operands, &[TiedTo(1)]),
        // The scratch register holds the result for an input of zero.
        (LeadingZeros | TrailingZeros, _) => add_scratch(operands, EarlyClobber),
        (ZExt | SExt, _) => set(operands, &[Register, RegisterOrSlot]),
        _ => {}
    }
}

/// Lets one of the two sides of a comparison be a spill slot: the first if the second is an
/// integer immediate, and otherwise the second.
fn constrain_comparison(ty: Type, sides: &mut [ConstrainedOperand]) {
    let has_immediate = matches!(sides[1].operand, Operand::Immediate(_)) && !ty.is_float();
    let in_memory = if has_immediate { 0 } else { 1 };
    sides[in_memory].constraint = RegisterOrSlot;
}

/// Sets the constraints of the first operands.
fn set(operands: &mut [ConstrainedOperand], constraints: &[Constraint]) {
    for (operand, &constraint) in operands.iter_mut().zip(constraints) {
        operand.constraint = constraint;
    }
}

fn add_scratch(operands: &mut OperandList, constraint: Constraint) {
    operands.push(ConstrainedOperand {
        operand: SCRATCH,
        constraint,
    });
}
