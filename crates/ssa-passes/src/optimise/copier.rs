//! Copies a function's code into another function, with new values, slots and blocks.

use ir_core::ssa::{Block, Function, Inst, Opcode};
use ir_core::{BlockId, Recipe, SecondaryMap, SlotId, SlotRole, ValueId};
use smallvec::SmallVec;

pub(super) struct Copier<'a> {
    from: &'a Function,
    pub(super) to: &'a mut Function,
    values: SecondaryMap<ValueId, Option<ValueId>>,
    slots: SecondaryMap<SlotId, Option<SlotId>>,
    blocks: SecondaryMap<BlockId, Option<BlockId>>,
    /// The values whose copies wait for those of their operands.
    pending: Vec<ValueId>,
}

impl<'a> Copier<'a> {
    /// Makes the slots that the code uses, and an empty block for each of `blocks`.
    pub(super) fn new(from: &'a Function, to: &'a mut Function, blocks: &[BlockId]) -> Self {
        let mut copier = Self {
            values: SecondaryMap::with_capacity(from.values.len()),
            slots: SecondaryMap::new(),
            blocks: SecondaryMap::with_capacity(from.blocks.len()),
            pending: Vec::new(),
            from,
            to,
        };
        let is_used = slots_in_code(from);
        for (id, &slot) in &from.frame.slots {
            if is_used[id] {
                copier.slots[id] = Some(copier.to.frame.slots.push(slot));
            }
        }
        for &block in blocks {
            copier.blocks[block] = Some(copier.to.blocks.push(Block::default()));
        }
        copier
    }

    /// Has the copy use `value` wherever the original has the parameter.
    pub(super) fn substitute(&mut self, param: ValueId, value: ValueId) {
        self.values[param] = Some(value);
    }

    pub(super) fn block_id(&self, block: BlockId) -> BlockId {
        self.blocks[block].expect("an edge leads to a block that is copied")
    }

    /// A copy of a block, with the positions and handlers of the original.
    pub(super) fn block(&mut self, id: BlockId) -> Block {
        let original = &self.from.blocks[id];
        let mut block = Block {
            label: original.label,
            is_cold: original.is_cold,
            is_synthetic: original.is_synthetic,
            params: original.params.iter().map(|&it| self.value(it)).collect(),
            insts: original.insts.iter().map(|inst| self.inst(inst)).collect(),
            terminator: original.terminator.clone(),
            terminator_position: original.terminator_position,
            terminator_origin: original.terminator_origin,
            edges: original.edges.clone(),
        };
        for arg in block.terminator.args_mut() {
            *arg = self.value(*arg);
        }
        for edge in &mut block.edges {
            edge.target = self.block_id(edge.target);
            for arg in &mut edge.args {
                *arg = self.value(*arg);
            }
        }
        block
    }

    fn inst(&mut self, inst: &Inst) -> Inst {
        let mut opcode = inst.opcode.clone();
        if let Opcode::Bind(binding) = &mut opcode {
            binding.to = binding.to.map(|value| self.value(value));
        }
        let mut copy_all = |values: &[ValueId]| -> SmallVec<[ValueId; 4]> {
            values.iter().map(|&value| self.value(value)).collect()
        };
        let args = copy_all(inst.args());
        let results = copy_all(inst.results());
        Inst::new(opcode, &results, &args, inst.position).with_origin(inst.origin)
    }

    /// Copies a value with all of its recipe, which may be too deep for recursion.
    fn value(&mut self, root: ValueId) -> ValueId {
        let values = &self.from.values;
        let root = values.resolve(root);
        if let Some(copy) = self.values[root] {
            return copy;
        }
        self.pending.push(root);
        while let Some(&value) = self.pending.last() {
            let mut operands = values.operands(value).iter().map(|&it| values.resolve(it));
            if let Some(missing) = operands.find(|&operand| self.values[operand].is_none()) {
                self.pending.push(missing);
                continue;
            }
            self.values[value] = Some(self.add_copy(value));
            self.pending.pop();
        }
        self.values[root].expect("it was just copied")
    }

    /// Copies a value whose operands have their copies.
    fn add_copy(&mut self, value: ValueId) -> ValueId {
        let values = &self.from.values;
        let recipe = match values.recipe(value) {
            Recipe::Slot(slot, offset) => match self.slot(slot) {
                Some(slot) => Recipe::Slot(slot, offset),
                // Promotion has not found a variable that this pointer leads to.
                None => Recipe::Undefined,
            },
            Recipe::Lanes(id) => {
                let lanes = values.lane_list(id).iter().copied();
                self.to.values.lanes_recipe(values.ty(value), lanes)
            }
            recipe => recipe.map_operands(|operand| {
                self.values[values.resolve(operand)].expect("operands are copied first")
            }),
        };
        if recipe.is_constant() {
            self.to.values.intern(values.ty(value), recipe)
        } else {
            self.to.values.add(values.ty(value), recipe)
        }
    }

    /// A slot's copy. One that only bindings name survives if it is a mirror.
    fn slot(&mut self, id: SlotId) -> Option<SlotId> {
        let slot = self.from.frame.slots[id];
        if self.slots[id].is_none() && slot.role == SlotRole::Mirror {
            self.slots[id] = Some(self.to.frame.slots.push(slot));
        }
        self.slots[id]
    }
}

/// Whether an instruction, terminator or edge names each slot.
fn slots_in_code(function: &Function) -> SecondaryMap<SlotId, bool> {
    let mut is_used = SecondaryMap::new();
    if function.frame.slots.is_empty() {
        return is_used;
    }
    for block in function.blocks.values() {
        for value in block.uses(&function.values) {
            if let Recipe::Slot(slot, _) = function.values.recipe(value) {
                is_used[slot] = true;
            }
        }
    }
    is_used
}
