//! What selection needs to know about a value before it reaches that value's definition.

use ir_core::ssa::{Access, Function, Inst, Opcode};
use ir_core::{BlockId, EntityRef, ValueId};

use crate::order::Order;

#[derive(Clone, Copy, Default)]
pub(super) struct Definition {
    pub(super) block: Option<BlockId>,
    /// How many instructions with effects come before it in its block. A load may move while that is the same.
    pub(super) epoch: u32,
    pub(super) uses: u32,
    /// For a plain load, its address.
    pub(super) loaded_from: Option<ValueId>,
    is_before_setjmp: bool,
}

pub(super) struct Facts {
    definitions: Vec<Definition>,
    pub(super) calls_setjmp: bool,
}

pub(super) fn has_effect(inst: &Inst) -> bool {
    !inst.is_removable() && !inst.is_debug() && inst.opcode != Opcode::Keep
}

impl Facts {
    pub(super) fn of(function: &Function, order: &Order) -> Self {
        let mut definitions = vec![Definition::default(); function.values.len()];
        let mut dominates_setjmp = vec![false; function.blocks.len()];
        for &id in order.blocks.iter().rev() {
            let block = &function.blocks[id];
            for used in block
                .terminator
                .args()
                .iter()
                .chain(block.edges.iter().flat_map(|edge| &edge.args))
            {
                definitions[used.index()].uses += 1;
            }
            let mut epoch = block.insts.iter().filter(|inst| has_effect(inst)).count() as u32;
            let mut is_before_setjmp = dominates_setjmp[id.index()];
            for inst in block.insts.iter().rev() {
                epoch -= u32::from(has_effect(inst));
                let loaded_from =
                    (inst.opcode == Opcode::Load(Access::PLAIN)).then(|| inst.args()[0]);
                for result in inst.results() {
                    let uses = definitions[result.index()].uses;
                    definitions[result.index()] = Definition {
                        block: Some(id),
                        epoch,
                        uses,
                        loaded_from,
                        is_before_setjmp,
                    };
                }
                if !inst.is_removable() || definitions[inst.results()[0].index()].uses > 0 {
                    inst.uses(&function.values)
                        .iter()
                        .for_each(|used| definitions[used.index()].uses += 1);
                }
                is_before_setjmp |=
                    matches!(&inst.opcode, Opcode::Call(call) if call.returns_twice);
            }
            for param in &block.params {
                let definition = &mut definitions[param.index()];
                (definition.block, definition.is_before_setjmp) = (Some(id), is_before_setjmp);
            }
            dominates_setjmp[order.dominators.parent(id).index()] |= is_before_setjmp;
        }
        Self {
            definitions,
            calls_setjmp: dominates_setjmp[BlockId::ENTRY.index()],
        }
    }

    pub(super) fn get(&self, value: ValueId) -> Definition {
        self.definitions[value.index()]
    }

    /// Whether the value may be needed after a second return from `setjmp`. By then the allocator could
    /// have given its register or spill slot to another, so it gets a slot that is shared with none.
    pub(super) fn outlives_setjmp(&self, value: ValueId) -> bool {
        self.get(value).is_before_setjmp
    }

    /// For an argument that the caller already put in a slot of its own.
    pub(super) fn needs_no_home(&mut self, value: ValueId) {
        self.definitions[value.index()].is_before_setjmp = false;
    }
}
