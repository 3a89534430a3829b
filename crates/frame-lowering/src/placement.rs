//! Shrink-wrapping: where the prologue and the epilogues go.
//!
//! The prologue opens the *save point*, a block that is in no loop and dominates every block that needs the
//! frame. The frame stands in exactly the blocks that the save point dominates, and an epilogue closes each
//! way out of them. So the epilogues together post-dominate every use, and none is in a loop.

use ir_core::allocated::{Function, Inst, Opcode, Operand, Simple};
use ir_core::graph::{Cfg, Dominators};
use ir_core::source::PositionId;
use ir_core::target::{RegSet, Target};
use ir_core::{BlockId, EntityRef, Type};

use crate::layout::Needs;
use crate::targets::FrameInst;

/// The save point for these blocks, or `None` if there are none.
pub fn save_point(
    cfg: &Cfg,
    dominators: &Dominators,
    users: impl Iterator<Item = BlockId>,
) -> Option<BlockId> {
    let mut point = users.reduce(|a, b| {
        if dominators.dominates(a, b) {
            a
        } else {
            dominators.common(cfg, a, b)
        }
    })?;
    if point != BlockId::ENTRY {
        let is_in_cycle = cfg.cyclic_blocks();
        while is_in_cycle[point.index()] {
            point = dominators.parent(point);
        }
    }
    Some(point)
}

pub(crate) fn insert(
    function: &mut Function,
    target: &Target,
    needs: &Needs,
    prologue: &[FrameInst],
    epilogue: &[FrameInst],
) {
    if prologue.is_empty() {
        return;
    }
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let guarded = needs.save_set(target) | RegSet::of(target.stack_pointer);
    let blocks = cfg.reverse_postorder().iter().copied();
    let users = blocks.filter(|&block| {
        function.blocks[block]
            .insts
            .iter()
            .any(|inst| needs_frame(function, inst, guarded))
    });
    // A frame that was asked for is set up even if nothing uses it.
    let save = save_point(&cfg, &dominators, users).unwrap_or(BlockId::ENTRY);
    let ty = target.address_type();
    for &block in cfg
        .reverse_postorder()
        .iter()
        .filter(|&&block| dominators.dominates(save, block))
    {
        let insts = &function.blocks[block].insts;
        let exit = insts
            .last()
            .expect("a block ends with an instruction that leaves it");
        let leaves_frame = cfg
            .successors(block)
            .iter()
            .any(|&next| !dominators.dominates(save, next));
        if leaves_frame || returns(exit) {
            splice(
                function,
                block,
                insts.len() - 1,
                epilogue,
                ty,
                exit.position,
            );
        }
    }
    // Bindings of the arguments stay in front, so that they hold from the first byte.
    let takes_no_bytes =
        |inst: &&Inst| matches!(inst.opcode, Opcode::Bind(_) | Opcode::Simple(Simple::Entry));
    let start = function.blocks[save]
        .insts
        .iter()
        .take_while(takes_no_bytes)
        .count();
    splice(function, save, start, prologue, ty, None);
}

fn returns(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        Opcode::Simple(Simple::Return) | Opcode::Call { is_tail: true, .. }
    )
}

/// Whether an instruction has to run between the prologue and an epilogue.
fn needs_frame(function: &Function, inst: &Inst, guarded: RegSet) -> bool {
    use Simple::*;
    let touches_frame = |mut operand: Operand| {
        let mut is_guarded = false;
        operand.for_each_register(|register| is_guarded |= guarded.contains(*register));
        is_guarded || operand.slot().is_some()
    };
    match inst.opcode {
        // It runs after the epilogue anyway, and reads what that leaves.
        _ if returns(inst) => false,
        Opcode::Simple(Entry) => false,
        Opcode::Call { .. }
        | Opcode::Simple(Allocate | SaveStack | RestoreStack | FrameAddress | ReturnAddress) => {
            true
        }
        _ => function.operands(inst).iter().copied().any(touches_frame),
    }
}

fn splice(
    function: &mut Function,
    block: BlockId,
    at: usize,
    code: &[FrameInst],
    ty: Type,
    position: Option<PositionId>,
) {
    let make = |(opcode, operands): &FrameInst| {
        function.inst(Opcode::Simple(*opcode), ty, operands, position)
    };
    let insts: Vec<_> = code.iter().map(make).collect();
    function.blocks[block].insts.splice(at..at, insts);
}
