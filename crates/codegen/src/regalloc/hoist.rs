//! Moves the few instructions of an edge's own block above the branch that leads to it, where the
//! branch's other way does not mind. The block is then bypassed, which saves its jump.

use ir_core::BlockId;
use ir_core::allocated::{Function, Inst, Opcode, Operand, Simple};
use ir_core::target::RegSet;

/// A block that follows a two-way branch and jumps to a join.
#[derive(Clone, Copy)]
pub(super) struct EdgeBlock {
    pub(super) block: BlockId,
    pub(super) branch: BlockId,
    /// The registers that must not be written before the branch.
    pub(super) protected: RegSet,
    /// How many instructions are worth running on the other way too.
    pub(super) limit: usize,
}

/// Hoists the block's instructions, if they all can be.
pub(super) fn hoist(function: &mut Function, edge: EdgeBlock) {
    let branch = function.blocks[edge.branch].insts.last();
    let branch = branch.expect("a block ends with its exit");
    let position = branch.position;
    let mut protected = edge.protected;
    for mut operand in function.operands(branch).iter().copied() {
        operand.for_each_register(|register| protected.insert(*register));
    }
    let insts = &function.blocks[edge.block].insts;
    let mut moving = insts.iter().filter(|inst| !stays(inst));
    if moving.clone().count() > edge.limit
        || !moving.all(|inst| only_sets_register(function, inst, protected))
    {
        return;
    }

    let insts = std::mem::take(&mut function.blocks[edge.block].insts);
    let (staying, moving): (Vec<_>, Vec<_>) = insts.into_iter().partition(stays);
    function.blocks[edge.block].insts = staying;
    let insts = &mut function.blocks[edge.branch].insts;
    let at = insts.len() - 1;
    let hoisted = moving.into_iter().map(|inst| Inst { position, ..inst });
    insts.splice(at..at, hoisted);
}

/// Whether an instruction stays in its block. Debug information must not keep the others there.
fn stays(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        Opcode::Bind(_) | Opcode::Label(_) | Opcode::Simple(Simple::Jump)
    )
}

/// Whether an instruction copies a register or a constant to a register that is not protected.
fn only_sets_register(function: &Function, inst: &Inst, protected: RegSet) -> bool {
    let &[Operand::Result(register, _), input] = function.operands(inst) else {
        return false;
    };
    let is_cheap = matches!(
        (inst.opcode, input),
        (Opcode::Simple(Simple::Move), Operand::Register(_))
            | (Opcode::Simple(Simple::Constant), Operand::Immediate(_))
    );
    is_cheap && !protected.contains(register)
}
