//! Collects bindings and labels, and merges them into a function's code all at once.
//!
//! Invariant: until then the code does not change, so every [`Point`] stays valid.

use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{Binding, Instance};

use super::notes::Point;

struct Insertion {
    point: Point,
    opcode: Opcode,
}

pub(super) struct Insertions(Vec<Insertion>);

impl Insertions {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub(super) fn bind(&mut self, point: Point, binding: Binding) {
        let opcode = Opcode::Bind(binding);
        self.0.push(Insertion { point, opcode });
    }

    pub(super) fn label(&mut self, point: Point, label: Instance) {
        let opcode = Opcode::Label(label);
        self.0.push(Insertion { point, opcode });
    }

    /// Inserts everything. Insertions at the same point keep the order in which they were made.
    pub(super) fn apply(mut self, function: &mut Function) {
        self.0.sort_by_key(|insertion| insertion.point);
        for insertions in self.0.chunk_by(|a, b| a.point.block == b.point.block) {
            let block = &mut function.blocks[insertions[0].point.block];
            let mut merged = Vec::with_capacity(block.insts.len() + insertions.len());
            let mut code = std::mem::take(&mut block.insts).into_iter();
            let mut copied = 0;
            for Insertion { point, opcode } in insertions {
                let preceding = (point.index - copied) as usize;
                merged.extend(code.by_ref().take(preceding));
                copied = point.index;
                merged.push(Inst::new(opcode.clone(), &[], &[], None));
            }
            merged.extend(code);
            block.insts = merged;
        }
    }
}
