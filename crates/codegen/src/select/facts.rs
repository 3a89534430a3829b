//! What selection needs to know about a value before it reaches that value's definition.
//!
//! One backward pass finds it all. The pass sees a value's uses before its definition, because it
//! visits each block before that block's dominators.

use ir_core::native::Native;
use ir_core::ssa::{Access, Block, Function, Inst, Opcode, Promise};
use ir_core::{BlockId, EntityRef, Op, Recipe, ValueId, Values};
use rustc_hash::FxHashMap;

use super::pressure::values_to_pin;
use crate::order::Order;

/// A point in a block, counted in the instructions with side effects that come before it.
///
/// Memory does not change within one epoch, so a load may move to any point of its own.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Epoch(u32);

impl Epoch {
    pub(super) const FIRST: Self = Self(0);

    /// The epoch that follows these instructions, which are at the start of their block.
    pub(super) fn after(insts: &[Inst]) -> Self {
        Self(insts.iter().filter(|inst| inst.has_effect()).count() as u32)
    }

    pub(super) fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

/// The facts about one value.
#[derive(Clone, Copy, Default)]
pub(super) struct Definition {
    /// The block that defines it, or `None` if nothing does, as for a constant.
    pub(super) block: Option<BlockId>,
    pub(super) epoch: Epoch,
    /// How many times live code uses it. Bindings do not count.
    pub(super) uses: u32,
    /// The address that it was loaded from, if it is the result of a plain load.
    pub(super) loaded_from: Option<ValueId>,
    pub(super) promise: Promise,
    /// Live code extends it in these ways.
    pub(super) is_sign_extended: bool,
    pub(super) is_zero_extended: bool,
    /// The definition dominates a call that returns twice, or `pressure` has picked the value.
    needs_reserved_slot: bool,
}

pub(super) struct Facts {
    /// The facts about each value, by index.
    definitions: Vec<Definition>,
    /// The halves of each result of a [`Native::CONSTANT`].
    vector_constants: FxHashMap<ValueId, [u64; 2]>,
    /// The function has a call that returns twice.
    pub(super) calls_setjmp: bool,
}

impl Facts {
    pub(super) fn of(function: &Function, order: &Order) -> Self {
        let mut facts = Self {
            definitions: vec![Definition::default(); function.values.len()],
            vector_constants: FxHashMap::default(),
            calls_setjmp: false,
        };
        // For each block, whether it dominates a call of `setjmp` in the blocks seen so far.
        let mut dominates_setjmp = vec![false; function.blocks.len()];
        for &id in order.blocks.iter().rev() {
            let block = &function.blocks[id];
            let from_end = dominates_setjmp[id.index()];
            let from_start = facts.scan_block(id, block, &function.values, from_end);
            dominates_setjmp[order.dominators.parent(id).index()] |= from_start;
        }
        facts.calls_setjmp = dominates_setjmp[BlockId::ENTRY.index()];
        for value in values_to_pin(function, order, &facts) {
            facts.pin(value, &function.values);
        }
        facts
    }

    /// Reserves a slot for a value, and for the operands that selection may read in its place.
    fn pin(&mut self, mut value: ValueId, values: &Values) {
        while self.get(value).block.is_some() && !self.needs_reserved_slot(value) {
            self.definitions[value.index()].needs_reserved_slot = true;
            value = match values.recipe(value) {
                Recipe::Op(Op::Trunc | Op::Copy | Op::ZExt | Op::SExt, [operand, ..]) => operand,
                Recipe::Op(Op::Add, [base, addend, _]) if values.as_signed(addend).is_some() => {
                    base
                }
                _ => return,
            };
        }
    }

    /// Records a block's uses and definitions. `dominates_setjmp` says whether the end of the
    /// block dominates a call that returns twice, and the result says whether its start does.
    fn scan_block(
        &mut self,
        id: BlockId,
        block: &Block,
        values: &Values,
        mut dominates_setjmp: bool,
    ) -> bool {
        self.count_uses(block.terminator.args());
        for edge in &block.edges {
            self.count_uses(&edge.args);
        }
        let mut epoch = Epoch::after(&block.insts);
        for inst in block.insts.iter().rev() {
            if inst.has_effect() {
                epoch = epoch.previous();
            }
            let is_plain_load = inst.opcode == Opcode::Load(Access::PLAIN);
            for result in inst.results() {
                let definition = &mut self.definitions[result.index()];
                definition.block = Some(id);
                definition.epoch = epoch;
                definition.loaded_from = is_plain_load.then(|| inst.args()[0]);
                definition.promise = inst.promise;
                definition.needs_reserved_slot = dominates_setjmp;
            }
            if matches!(inst.opcode, Opcode::Native(native) if native == Native::CONSTANT) {
                let half = |index: usize| values.as_constant(inst.args()[index]);
                let halves = [0, 1].map(|index| half(index).expect("it is an immediate"));
                self.vector_constants.insert(inst.results()[0], halves);
            }
            let is_dead = inst.is_removable() && self.get(inst.results()[0]).uses == 0;
            if !is_dead {
                self.count_uses(inst.uses(values));
                if inst.opcode == Opcode::Compute {
                    self.note_extension(values.recipe(inst.results()[0]));
                }
            }
            dominates_setjmp |= matches!(&inst.opcode, Opcode::Call(call) if call.returns_twice);
        }
        for param in &block.params {
            let definition = &mut self.definitions[param.index()];
            definition.block = Some(id);
            definition.needs_reserved_slot = dominates_setjmp;
        }
        dominates_setjmp
    }

    fn note_extension(&mut self, recipe: Recipe) {
        if let Recipe::Op(op, [operand, ..]) = recipe {
            let definition = &mut self.definitions[operand.index()];
            definition.is_sign_extended |= op == Op::SExt;
            definition.is_zero_extended |= op == Op::ZExt;
        }
    }

    fn count_uses(&mut self, used: &[ValueId]) {
        for value in used {
            self.definitions[value.index()].uses += 1;
        }
    }

    pub(super) fn get(&self, value: ValueId) -> Definition {
        self.definitions[value.index()]
    }

    pub(super) fn vector_constant(&self, value: ValueId) -> Option<[u64; 2]> {
        self.vector_constants.get(&value).copied()
    }

    pub(super) fn is_used_once(&self, value: ValueId) -> bool {
        self.get(value).uses == 1
    }

    /// Whether the value lives in a slot that nothing shares. One that is needed after a second
    /// return from `setjmp` must, since the allocator may have reused its register or spill slot.
    pub(super) fn needs_reserved_slot(&self, value: ValueId) -> bool {
        self.get(value).needs_reserved_slot
    }

    /// Notes that the caller has put this argument in a slot, so it needs no other.
    pub(super) fn mark_stack_argument(&mut self, value: ValueId) {
        self.definitions[value.index()].needs_reserved_slot = false;
    }
}
