//! Shrink-wrapping: puts the prologue and the epilogues so that paths which need no frame run
//! without one.
//!
//! The prologue opens the *save point*, a block that is in no loop and dominates every block that
//! needs the frame.
//!
//! Invariant: the frame exists in exactly the blocks that the save point dominates, and an epilogue
//! closes each way out of them. So the epilogues together post-dominate every use, and none is in a
//! loop.

use ir_core::allocated::{Function, Inst, Opcode, Operand, Simple};
use ir_core::graph::{Cfg, Dominators};
use ir_core::source::PositionId;
use ir_core::target::{RegSet, Target};
use ir_core::{BlockId, EntityRef, Slot, SlotRole};

use crate::needs::Needs;
use crate::prologue::FrameInst;

/// The nearest block that dominates all these blocks and is in no loop, or `None` if there are no
/// blocks.
pub fn save_point(
    cfg: &Cfg,
    dominators: &Dominators,
    mut users: impl Iterator<Item = BlockId>,
) -> Option<BlockId> {
    let mut point = users.next()?;
    for user in users {
        if !dominators.dominates(point, user) {
            point = dominators.common(cfg, point, user);
        }
    }
    // No edge leads to the entry, so it is in no loop and the climb ends there at the latest.
    if point != BlockId::ENTRY {
        let is_in_cycle = cfg.cyclic_blocks();
        while is_in_cycle[point.index()] {
            point = dominators.parent(point);
        }
    }
    Some(point)
}

/// Inserts the prologue once, and the epilogue on each way out of the frame.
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
    let frame_registers = needs.save_set(target) | RegSet::of(target.stack_pointer);
    // A debugger that stops at a statement reads the variables that live in the frame.
    let holds_variable = |slot: &Slot| matches!(slot.role, SlotRole::Local | SlotRole::Mirror);
    let has_variables = function.frame.slots.values().any(holds_variable);
    let blocks = cfg.reverse_postorder().iter().copied();
    let users = blocks.filter(|&block| {
        let mut insts = function.blocks[block].insts.iter();
        insts.any(|inst| {
            needs_frame(function, inst, frame_registers) || has_variables && is_statement(inst)
        })
    });
    // A frame that was asked for is set up even if nothing uses it.
    let mut save = save_point(&cfg, &dominators, users).unwrap_or(BlockId::ENTRY);
    if function.header.protection.always_signs {
        save = BlockId::ENTRY;
    }

    let has_frame = |block: BlockId| dominators.dominates(save, block);
    for &block in cfg.reverse_postorder() {
        if has_frame(block) {
            if leaves_function(function.blocks[block].exit()) {
                add_epilogue(function, block, target, epilogue);
            }
            continue;
        }
        // The jumps that leave the frame for one block share an epilogue.
        let mut leaving = cfg.predecessors(block).to_vec();
        leaving.retain(|&from| has_frame(from));
        match leaving[..] {
            [] => {}
            [only] => add_epilogue(function, only, target, epilogue),
            _ => {
                let epilogue = instantiate(function, target, epilogue, None);
                function.join_jumps(&leaving, epilogue);
            }
        }
    }

    // Bindings of the arguments stay in front, so that they hold from the first byte.
    let insts = function.blocks[save].insts.iter();
    let at = insts.take_while(|inst| precedes_prologue(inst)).count();
    let prologue = instantiate(function, target, prologue, None);
    function.blocks[save].insts.splice(at..at, prologue);
}

/// Inserts the epilogue before a block's exit.
fn add_epilogue(function: &mut Function, block: BlockId, target: &Target, epilogue: &[FrameInst]) {
    let position = function.blocks[block].exit().position;
    let epilogue = instantiate(function, target, epilogue, position);
    let insts = &mut function.blocks[block].insts;
    let at = insts.len() - 1;
    insts.splice(at..at, epilogue);
}

fn is_statement(inst: &Inst) -> bool {
    inst.opcode == Opcode::Simple(Simple::Statement)
}

fn precedes_prologue(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Bind(_) | Opcode::Simple(Simple::Entry))
}

fn leaves_function(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        Opcode::Simple(Simple::Return) | Opcode::Call { is_tail: true, .. }
    )
}

/// Whether an instruction has to run between the prologue and an epilogue.
fn needs_frame(function: &Function, inst: &Inst, frame_registers: RegSet) -> bool {
    use Simple::{Allocate, Entry, FrameAddress, RestoreStack, ReturnAddress, SaveStack};
    // A return or a tail call runs after the epilogue anyway, and reads what that leaves.
    if leaves_function(inst) {
        return false;
    }
    match inst.opcode {
        Opcode::Simple(Entry) => false,
        Opcode::Call { .. } | Opcode::Simple(Simple::CallingAssembly) => true,
        Opcode::Simple(Allocate | SaveStack | RestoreStack | FrameAddress | ReturnAddress) => true,
        _ => {
            let mut operands = function.operands(inst).iter();
            operands.any(|&operand| touches_frame(operand, frame_registers))
        }
    }
}

/// Whether an operand names a slot, the stack pointer or a register that the prologue saves.
fn touches_frame(mut operand: Operand, frame_registers: RegSet) -> bool {
    let mut registers = RegSet::EMPTY;
    operand.for_each_register(|register| registers.insert(*register));
    operand.slot().is_some() || !(registers & frame_registers).is_empty()
}

/// Makes instructions of this function from a prologue or an epilogue.
fn instantiate(
    function: &mut Function,
    target: &Target,
    code: &[FrameInst],
    position: Option<PositionId>,
) -> Vec<Inst> {
    let ty = target.address_type();
    let mut insts = Vec::with_capacity(code.len());
    for FrameInst { opcode, operands } in code {
        insts.push(function.inst(Opcode::Simple(*opcode), ty, operands, position));
    }
    insts
}
