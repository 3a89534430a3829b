//! Marks the places at which an indirect call or jump may arrive, for a processor that checks this.
//!
//! Those are the function's entry, the blocks with labels, the landing pads, the place after a call
//! that returns twice, and the targets of a jump table if the processor checks that jump.
//!
//! Invariant: a block's mark is its first instruction, even before a shrink-wrapped prologue. It
//! has no position, so a breakpoint on a function or a line lies after it.

use ir_core::allocated::{Function, Inst, Opcode, Simple};
use ir_core::{BlockId, SecondaryMap, Type};

use super::jumps::{JumpTargets, takes_bytes};
use super::{Assembler, Encoder};

/// The mark that each block begins with, if it needs one.
pub(super) type Marks = SecondaryMap<BlockId, Option<Simple>>;

pub(super) fn of_blocks<E: Encoder>(function: &Function, targets: &JumpTargets) -> Marks {
    let mut marks = Marks::new();
    let protection = function.header.protection;
    if !protection.marks_targets {
        return marks;
    }
    for (id, block) in &function.blocks {
        if block.label.is_some() {
            marks[id] = Some(Simple::JumpTarget);
        }
        let indirect_edges = match block.insts.last().map(|exit| exit.opcode) {
            Some(Opcode::Simple(Simple::Table)) if E::CHECKS_TABLE_JUMPS => &block.edges[..],
            Some(Opcode::Call {
                handler: Some(_), ..
            }) => &block.edges[1..],
            _ => &[],
        };
        for edge in indirect_edges {
            marks[targets.resolve(edge.target)] = Some(Simple::JumpTarget);
        }
    }
    if !protection.has_unmarked_entry && !begins_by_signing(function) {
        marks[BlockId::ENTRY] = Some(Simple::CallTarget);
    }
    marks
}

/// The instruction that signs the return address also counts as a mark for calls.
fn begins_by_signing(function: &Function) -> bool {
    let mut insts = function.blocks[BlockId::ENTRY].insts.iter();
    let first = insts.find(|inst| takes_bytes(function, inst));
    first.is_some_and(|inst| inst.opcode == Opcode::Simple(Simple::Sign))
}

impl Assembler<'_> {
    pub(super) fn add_mark(&mut self, mark: Simple, encoder: &mut impl Encoder) {
        self.begin_inst(None);
        encoder.encode(Opcode::Simple(mark), Type::I64, &[], self);
    }

    /// If `inst` is a call like `setjmp`, marks the place to which `longjmp` jumps.
    pub(super) fn mark_second_return(&mut self, inst: &Inst, encoder: &mut impl Encoder) {
        if let Opcode::Call {
            returns_twice: true,
            is_tail: false,
            ..
        } = inst.opcode
            && self.protection().marks_targets
        {
            self.add_mark(Simple::JumpTarget, encoder);
        }
    }
}
