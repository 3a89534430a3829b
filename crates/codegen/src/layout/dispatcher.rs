//! Keeps the dispatcher free of the allocator's moves, so that its jump can be copied.
//!
//! A move defines no value. So it can as well run before the edge, at the end of each predecessor.

use ir_core::allocated::{Block, Function, Inst, Opcode, Simple};

use crate::assemble::takes_bytes;

/// More moves than this would cost more space than the jumps that they save are worth.
const MAX_MOVES: usize = 4;

pub(super) fn hoist_moves(function: &mut Function) {
    let is_dispatcher = |block: &Block| block.is_synthetic && block.edges.len() > 2;
    let Some((id, dispatcher)) = function
        .blocks
        .iter()
        .find(|(_, block)| is_dispatcher(block))
    else {
        return;
    };
    let before_jump = dispatcher.insts.len() - 1;
    let code = dispatcher.insts[..before_jump].iter();
    let moves: Vec<Inst> = code
        .filter(|inst| takes_bytes(function, inst))
        .cloned()
        .collect();
    let is_move = |inst: &Inst| inst.opcode == Opcode::Simple(Simple::Move);
    if moves.len() > MAX_MOVES || !moves.iter().all(is_move) {
        return;
    }
    function.blocks[id].insts.drain(..before_jump);
    for block in function.blocks.values_mut() {
        if block.edges.first().is_some_and(|edge| edge.target == id) {
            let at = block.insts.len() - 1;
            block.insts.splice(at..at, moves.iter().cloned());
        }
    }
}
