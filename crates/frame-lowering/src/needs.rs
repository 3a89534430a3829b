//! What a function's code and its calling convention ask of its frame, apart from slots.

use ir_core::allocated::{Function, Opcode, Operand, Simple};
use ir_core::target::{Reg, RegSet, Target};

use crate::padding::Filler;

/// What decides the shape of a prologue and an epilogue.
pub(crate) struct Needs {
    pub(crate) frame_pointer: bool,
    /// Registers that the convention wants in the frame, and that the epilogue does not restore.
    pub(crate) spilled: Vec<Reg>,
    /// Preserved registers that the code overwrites, other than a frame pointer that is in use.
    pub(crate) saved: Vec<Reg>,
    /// Whether the code allocates stack space as it runs.
    pub(crate) moves_stack: bool,
    /// Whether the code makes a call that is not a tail call.
    pub(crate) makes_calls: bool,
    /// Whether each page of new stack space must be touched in turn.
    pub(crate) probes_stack: bool,
    /// Whether the prologue signs the return address.
    pub(crate) signs: bool,
    /// What to push in place of padding. This is known only after layout.
    pub(crate) filler: Option<Filler>,
}

impl Needs {
    pub(crate) fn of(function: &Function, target: &Target) -> Self {
        let usage = Usage::of(function, target);
        let convention = &target.conventions[function.header.convention];
        let frame_pointer = function.header.wants_frame_pointer;
        // The prologue saves the frame pointer as it sets it up, and not with the others.
        let saved = (usage.written & convention.preserved) - pointer_set(frame_pointer, target);
        let protection = function.header.protection;
        let saves_return = frame_pointer || usage.makes_calls;
        Self {
            frame_pointer,
            spilled: convention.spilled_on_entry.clone(),
            saved: saved.iter().collect(),
            moves_stack: function.moves_stack(),
            makes_calls: usage.makes_calls,
            probes_stack: function.header.probes_stack,
            signs: protection.signing_key.is_some() && (saves_return || protection.always_signs),
            filler: None,
        }
    }

    /// Every register that the prologue stores. None may be touched before it has.
    pub(crate) fn save_set(&self, target: &Target) -> RegSet {
        let pushed: RegSet = self.spilled.iter().chain(&self.saved).copied().collect();
        pushed | pointer_set(self.frame_pointer, target)
    }
}

/// The frame pointer if it is in use, and otherwise the empty set.
fn pointer_set(is_used: bool, target: &Target) -> RegSet {
    match target.frame_pointer {
        Some(register) if is_used => RegSet::of(register),
        _ => RegSet::EMPTY,
    }
}

/// What a function's instructions do to registers.
struct Usage {
    /// The registers that they or their callees may write.
    written: RegSet,
    makes_calls: bool,
}

impl Usage {
    fn of(function: &Function, target: &Target) -> Self {
        let mut written = RegSet::EMPTY;
        let mut makes_calls = false;
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            match inst.opcode {
                // Its results are the arguments, which it names but does not write.
                Opcode::Simple(Simple::Entry) => continue,
                Opcode::Call {
                    convention,
                    is_tail: false,
                    ..
                } => {
                    makes_calls = true;
                    written = written | target.clobbered_by(convention);
                }
                Opcode::Simple(Simple::CallingAssembly) => makes_calls = true,
                _ => {}
            }
            for operand in function.operands(inst) {
                if let &Operand::Result(register, _) = operand {
                    written.insert(register);
                }
            }
        }
        Self {
            written,
            makes_calls,
        }
    }
}
