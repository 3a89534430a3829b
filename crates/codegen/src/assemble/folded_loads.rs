//! Puts an instruction where its load stood in the source, so that a fault is reported there.
//!
//! Invariant: at that instruction, no binding that comes after the load has taken effect.

use ir_core::Binding;
use ir_core::allocated::{Inst, Opcode};
use ir_core::source::PositionId;

use super::Assembler;

/// A load that is waiting for the instruction that performs it.
pub(super) struct OpenLoad {
    position: Option<PositionId>,
    /// The bindings since its mark.
    pub(super) bindings: Vec<Binding>,
}

impl Assembler<'_> {
    /// Opens a load if `inst` marks one. Returns the position that the instruction's steps get.
    pub(super) fn position_for(&mut self, inst: &Inst) -> Option<PositionId> {
        if inst.is_folded_load() {
            self.load = Some(OpenLoad {
                position: inst.position,
                bindings: Vec::new(),
            });
        }
        match &self.load {
            Some(load) if inst.position.is_some() || can_load(inst) => load.position,
            _ => inst.position,
        }
    }

    /// Closes the open load if `inst`, which has just been encoded, performed it. The jumps of a
    /// branch come after this, and so keep the branch's own position.
    pub(super) fn close_load(&mut self, inst: &Inst) {
        let Some(load) = self.load.take_if(|_| can_load(inst)) else {
            return;
        };
        for binding in load.bindings {
            self.add_binding(binding);
        }
        self.position = inst.position;
    }
}

/// Whether a load can be folded into the instruction. Those that only set up its operands are
/// moves, constants and addresses.
fn can_load(inst: &Inst) -> bool {
    matches!(
        inst.opcode,
        Opcode::Compute(_)
            | Opcode::Native(_)
            | Opcode::Update(_)
            | Opcode::Select(_)
            | Opcode::Branch(_)
    )
}
