//! Jumps between blocks: their kinds, their final targets, and the gaps that stand in for them.
//!
//! A block that would hold nothing but a jump is *bypassed*: it gets no bytes, and jumps to it go
//! straight to its target. It stays in the finished code, because its bindings still apply.
//!
//! A *dispatcher* is a synthetic block that holds nothing but an indirect jump. It gets no bytes
//! either: each jump to it is encoded as that indirect jump.

use ir_core::allocated::{Block, Function, Inst, Opcode, Operand, Simple};
use ir_core::{BlockId, EntityRef};

/// A target's own code for the condition of a jump. Codes come in pairs: flipping the lowest bit
/// must give the opposite condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Condition(pub(crate) u64);

impl Condition {
    pub(crate) fn inverted(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Always,
    If(Condition),
}

/// A step whose size depends on where the code ends up. It has no bytes until relaxation.
pub(super) struct Gap {
    /// The index of its step.
    pub(super) step: usize,
    pub(super) kind: GapKind,
    /// Its size in bytes, as far as relaxation has found it.
    pub(super) size: u32,
}

#[derive(Clone, Copy)]
pub(super) enum GapKind {
    Jump(Jump, BlockId),
    /// No-ops that align the loop header that follows.
    Padding,
    /// No-ops up to the next multiple of this many bytes.
    Alignment(u32),
}

pub(crate) struct JumpTargets {
    /// For each block, by index, the block that a jump to it lands on.
    landings: Vec<BlockId>,
    pub(super) dispatcher: Option<BlockId>,
}

impl JumpTargets {
    /// Follows each chain of bypassed blocks to its end, visiting every block once.
    pub(crate) fn of(function: &Function) -> Self {
        let mut blocks = function.blocks.keys();
        let dispatcher = blocks.find(|&id| is_dispatcher(function, &function.blocks[id]));
        let can_bypass = |block: &Block| {
            only_jumps(function, block) && Some(block.edges[0].target) != dispatcher
        };
        let mut targets = vec![None; function.blocks.len()];
        targets[BlockId::ENTRY.index()] = Some(BlockId::ENTRY);
        let mut chain = Vec::new();
        for mut block in function.blocks.keys() {
            while targets[block.index()].is_none() {
                // A block is its own target until the chain's end is known. So a chain that is
                // an empty infinite loop ends too, and one of its blocks keeps the jump.
                targets[block.index()] = Some(block);
                if can_bypass(&function.blocks[block]) {
                    chain.push(block);
                    block = function.blocks[block].edges[0].target;
                }
            }
            let end = targets[block.index()];
            for bypassed in chain.drain(..) {
                targets[bypassed.index()] = end;
            }
        }
        Self {
            landings: targets.into_iter().flatten().collect(),
            dispatcher,
        }
    }

    pub(crate) fn resolve(&self, block: BlockId) -> BlockId {
        self.landings[block.index()]
    }

    /// The block that each edge of a block lands on.
    pub(crate) fn successors(&self, block: &Block) -> impl Iterator<Item = BlockId> {
        block.edges.iter().map(|edge| self.resolve(edge.target))
    }

    /// Whether a block is neither bypassed nor the dispatcher.
    pub(crate) fn has_bytes(&self, block: BlockId) -> bool {
        self.resolve(block) == block && self.dispatcher != Some(block)
    }

    /// The block whose code directly follows that of `block`, if both have any.
    pub(super) fn fall_through(&self, block: BlockId) -> Option<BlockId> {
        if !self.has_bytes(block) {
            return None;
        }
        let mut later = (block.index() + 1..self.landings.len()).map(BlockId::new);
        later.find(|&next| self.has_bytes(next))
    }
}

/// Whether a block has no code but its final jump, and no label that needs an address.
fn only_jumps(function: &Function, block: &Block) -> bool {
    let is_jump_or_empty =
        |inst: &Inst| inst.opcode == Opcode::Simple(Simple::Jump) || !takes_bytes(function, inst);
    block.label.is_none() && block.insts.iter().all(is_jump_or_empty)
}

fn is_dispatcher(function: &Function, block: &Block) -> bool {
    let exit = block.exit().opcode;
    let code = block
        .insts
        .iter()
        .filter(|inst| takes_bytes(function, inst));
    block.is_synthetic
        && matches!(exit, Opcode::Simple(Simple::Indirect | Simple::Table))
        && code.count() == 1
}

/// Whether an instruction needs any machine code.
pub(crate) fn takes_bytes(function: &Function, inst: &Inst) -> bool {
    match (inst.opcode, function.operands(inst)) {
        (Opcode::Bind(_) | Opcode::Label(_), _) => false,
        _ if inst.is_folded_load() => false,
        (Opcode::Simple(Simple::Entry | Simple::Receive | Simple::Keep), _) => false,
        // An undefined constant is whatever its register happens to hold.
        (Opcode::Simple(Simple::Constant), [_result]) => false,
        (Opcode::Simple(Simple::Move), &[Operand::Result(to, _), Operand::Register(from)]) => {
            to != from
        }
        _ => true,
    }
}
