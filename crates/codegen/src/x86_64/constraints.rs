//! Which registers each instruction insists on, and which operands it overwrites.

use ir_core::Op::*;
use ir_core::Type;
use ir_core::allocated::{Opcode, Operand, Simple};
use ir_core::ssa::Atomic;
use ir_core::target::x86_64::{RAX, RCX, RDX};

use crate::machine::Constraint::*;
use crate::machine::{Constrained, SCRATCH};

pub(super) fn constrain(opcode: Opcode, ty: Type, operands: &mut Constrained) {
    let is_immediate =
        |index: usize| matches!(operands.get(index), Some((Operand::Immediate(_), _)));
    let is_memory = |index: usize| matches!(operands.get(index), Some((Operand::Memory(_), _)));
    // One side of a comparison may be in memory: the first, if the second is an immediate.
    let sides = |first: usize| match is_immediate(first + 1) && !ty.is_float() {
        true => [Anywhere, Register],
        false => [Register, Anywhere],
    };
    let (constraints, scratch): (&[_], &[_]) = match opcode {
        Opcode::Branch(_) => (&sides(0), &[]),
        Opcode::Select(_) => (&[Overwrites(4), sides(1)[0], sides(1)[1], Anywhere], &[]),
        Opcode::Compute(op) if op.is_comparison() => (&[Register, sides(1)[0], sides(1)[1]], &[]),
        // `lea` adds into any register, and so does `imul` by an immediate.
        Opcode::Compute(Add) if !is_memory(2) => (&[], &[]),
        Opcode::Compute(Mul) if is_immediate(2) => (&[Register, Anywhere], &[]),
        Opcode::Compute(Add | Sub | Mul | And | Or | Xor | FAdd | FSub | FMul | FDiv) => {
            (&[Overwrites(1), Register, Anywhere], &[])
        }
        Opcode::Compute(Shl | LShr | AShr | RotateLeft) => {
            (&[Overwrites(1), Register, Fixed(RCX)], &[])
        }
        Opcode::Compute(UDiv | SDiv) => (&[Fixed(RAX), Fixed(RAX), Apart], &[Fixed(RDX)]),
        Opcode::Compute(URem | SRem) => (&[Fixed(RDX), Fixed(RAX), Apart], &[Fixed(RAX)]),
        Opcode::Compute(UMulHigh | SMulHigh) => {
            (&[Fixed(RDX), Fixed(RAX), Anywhere], &[Fixed(RAX)])
        }
        Opcode::Compute(SwapBytes | FNeg | FAbs) => (&[Overwrites(1)], &[]),
        Opcode::Compute(LeadingZeros | TrailingZeros) => (&[], &[Apart]),
        Opcode::Compute(ZExt | SExt) => (&[Register, Anywhere], &[]),
        Opcode::Atomic(Atomic::CompareExchange, _) => {
            (&[Fixed(RAX), Register, Fixed(RAX), Register], &[])
        }
        Opcode::Atomic(..) => (&[Overwrites(2)], &[]),
        Opcode::Simple(Simple::Table) => (&[], &[Apart, Apart]),
        _ => return,
    };
    operands
        .iter_mut()
        .zip(constraints)
        .for_each(|(operand, &constraint)| operand.1 = constraint);
    operands.extend(scratch.iter().map(|&constraint| (SCRATCH, constraint)));
}
