//! Finds or computes the values to keep, and adds the `keep`s and block parameters for them.

use std::collections::VecDeque;

use ir_core::graph::{Cfg, Dominators, JoinId, Reach, Reaching};
use ir_core::ssa::{Builder, Function, Inst, Opcode};
use ir_core::{
    BlockId, Bound, EntityRef, Op, PrimaryMap, Recipe, SecondaryMap, Type, ValueId, Values,
};
use smallvec::{SmallVec, smallvec};

use super::visibility::{Part, PartId};

/// How many operations of a binding's expression are looked through, or computed again.
const MAX_OPERATIONS: usize = 64;

/// Stands for the end of a block, as the index of an instruction.
const BLOCK_END: usize = usize::MAX;

/// The point from which a value may be used.
#[derive(Clone, Copy)]
struct Definition {
    block: BlockId,
    /// The index of the first instruction that may use it.
    first_use: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Keep {
    /// The index of the instruction that the `keep` goes before.
    before: usize,
    value: ValueId,
}

pub(super) struct Keeper<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    reaching: &'a Reaching<Bound>,
    parts: &'a PrimaryMap<PartId, Part>,
    definitions: SecondaryMap<ValueId, Option<Definition>>,
    /// What a part is bound to after each join that has been asked for.
    joined: SecondaryMap<JoinId, Option<Bound>>,
    /// The joins whose parameters still lack their arguments, in the order of those parameters.
    unfilled: VecDeque<JoinId>,
    keeps: SecondaryMap<BlockId, Vec<Keep>>,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(
        function: &'a mut Function,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
        reaching: &'a Reaching<Bound>,
        parts: &'a PrimaryMap<PartId, Part>,
    ) -> Self {
        Self {
            definitions: definitions(function),
            joined: SecondaryMap::new(),
            unfilled: VecDeque::new(),
            keeps: SecondaryMap::new(),
            function,
            cfg,
            dominators,
            reaching,
            parts,
        }
    }

    /// Whether an instruction at this index of the block may use the value.
    fn is_available(&self, value: ValueId, block: BlockId, index: usize) -> bool {
        let Some(definition) = self.definitions[value] else {
            return false;
        };
        if definition.block == block {
            definition.first_use <= index
        } else {
            self.dominators.dominates(definition.block, block)
        }
    }

    /// What a part is bound to. A join gets its parameter the first time that it is asked for.
    pub(super) fn bound(&mut self, reach: Reach<Bound>) -> Bound {
        let id = match reach {
            Reach::Nothing => return Bound::Unknown,
            Reach::Value(bound) => return bound,
            Reach::Join(id) => id,
        };
        if let Some(bound) = self.joined[id] {
            return bound;
        }
        let bound = self.add_param(id);
        self.joined[id] = Some(bound);
        bound
    }

    /// Gives a join a parameter, of the same kind as the binding on its first path.
    fn add_param(&mut self, id: JoinId) -> Bound {
        let model = self.first_binding(id);
        let Some(value) = model.value() else {
            return Bound::Unknown;
        };
        let join = self.reaching.join(id);
        let variable_bits = self.parts[PartId::new(join.key)].bits;
        let ty = match (model, self.function.values.ty(value), variable_bits) {
            // Each path may bind an integer of another width.
            (Bound::Value(_), Type::Int(_), Some(bits @ 1..=128)) => Type::Int(bits as u16),
            (_, ty, _) => ty,
        };
        let param = Builder::new(self.function, join.block).add_param(join.block, ty);
        self.definitions[param] = Some(Definition {
            block: join.block,
            first_use: 0,
        });
        self.unfilled.push_back(id);
        model.map(|_| param)
    }

    /// Follows first predecessors back to a binding. Each comes earlier, so this ends.
    fn first_binding(&self, mut id: JoinId) -> Bound {
        loop {
            match self.reaching.join(id).incoming[0] {
                Reach::Nothing => return Bound::Unknown,
                Reach::Value(bound) => return bound,
                Reach::Join(earlier) => match self.joined[earlier] {
                    Some(bound) => return bound,
                    None => id = earlier,
                },
            }
        }
    }

    /// Keeps a value until the instruction at `before`. One that the code does not compute, or
    /// that a debugger derives easily, is kept through its operands.
    pub(super) fn keep(&mut self, value: ValueId, block: BlockId, before: usize) {
        let values = &self.function.values;
        let mut pending: SmallVec<[ValueId; 4]> = smallvec![value];
        for _ in 0..2 * MAX_OPERATIONS {
            let Some(value) = pending.pop() else { break };
            if self.is_available(value, block, before) && !is_offset_or_resize(value, values) {
                self.keeps[block].push(Keep { before, value });
            } else {
                pending.extend_from_slice(values.operands(value));
            }
        }
    }

    pub(super) fn finish(mut self) {
        // An argument may itself be a join, which then joins the queue.
        while let Some(id) = self.unfilled.pop_front() {
            self.pass_arguments(id);
        }
        for (id, block) in &mut self.function.blocks {
            let keeps = std::mem::take(&mut self.keeps[id]);
            insert_keeps(&mut block.insts, keeps);
        }
    }

    /// Adds the argument for a join's parameter to each edge that leads to it.
    fn pass_arguments(&mut self, id: JoinId) {
        let join = self.reaching.join(id);
        let joined = self.bound(Reach::Join(id));
        let param = joined.value().expect("an unfilled join has a parameter");
        let ty = self.function.values.ty(param);
        let predecessors = self.cfg.predecessors(join.block).iter();
        let mut sources: Vec<_> = predecessors.zip(&join.incoming).collect();
        sources.dedup();
        for (&from, &reach) in sources {
            let argument = match (joined, self.bound(reach)) {
                (Bound::Value(_), Bound::Value(value))
                | (Bound::Memory(_), Bound::Memory(value)) => self.argument(value, ty, from),
                _ => None,
            };
            // Value tracking finds no place for an undefined value, so the variable shows nothing.
            let argument = argument.unwrap_or_else(|| self.function.values.undefined(ty));
            for edge in &mut self.function.blocks[from].edges {
                if edge.target == join.block {
                    edge.args.push(argument);
                }
            }
        }
    }

    /// Computes a value at the end of a block, and converts it to a parameter's type.
    fn argument(&mut self, value: ValueId, ty: Type, block: BlockId) -> Option<ValueId> {
        let mut operation_count = 0;
        let value = self.compute(value, block, &mut operation_count)?;
        let mut builder = Builder::new(self.function, block);
        let bits = builder.compute(Op::Bitcast, builder.ty(value).as_int(), &[value]);
        let resized = builder.resize(bits, ty.as_int(), false);
        Some(builder.compute(Op::Bitcast, ty, &[resized]))
    }

    /// Schedules whatever a value's recipe needs at the end of a block, unless that might trap.
    fn compute(
        &mut self,
        value: ValueId,
        block: BlockId,
        operation_count: &mut usize,
    ) -> Option<ValueId> {
        let recipe = self.function.values.recipe(value);
        *operation_count += 1;
        if recipe.is_constant() || self.is_available(value, block, BLOCK_END) {
            return Some(value);
        }
        let Recipe::Op(op, _) = recipe else {
            return None;
        };
        if *operation_count > MAX_OPERATIONS || may_trap(recipe, &self.function.values) {
            return None;
        }
        let mut operands = SmallVec::<[ValueId; 3]>::new();
        for &operand in recipe.operands() {
            operands.push(self.compute(operand, block, operation_count)?);
        }
        let ty = self.function.values.ty(value);
        Some(Builder::new(self.function, block).compute(op, ty, &operands))
    }
}

fn definitions(function: &Function) -> SecondaryMap<ValueId, Option<Definition>> {
    let mut definitions = SecondaryMap::with_capacity(function.values.len());
    let start_of = |block| Definition {
        block,
        first_use: 0,
    };
    for (id, block) in &function.blocks {
        for &param in &block.params {
            definitions[param] = Some(start_of(id));
        }
        let invoke = block.invoke().unwrap_or(BLOCK_END);
        for (index, inst) in block.insts.iter().enumerate() {
            // A call that may unwind has its results only along the edge by which it returns.
            let definition = if index < invoke {
                Definition {
                    block: id,
                    first_use: index + 1,
                }
            } else {
                start_of(block.edges[0].target)
            };
            for &result in inst.results() {
                definitions[result] = Some(definition);
            }
        }
    }
    definitions
}

/// Whether a value is just an opaque value or a constant, resized or plus a constant.
fn is_offset_or_resize(value: ValueId, values: &Values) -> bool {
    let is_leaf = |operand| values.operands(operand).is_empty();
    match values.recipe(value) {
        Recipe::Op(Op::Trunc | Op::ZExt | Op::SExt, [operand, ..]) => is_leaf(operand),
        Recipe::Op(Op::Add, [operand, addend, _]) => {
            is_leaf(operand) && values.as_constant(addend).is_some()
        }
        _ => false,
    }
}

/// Whether computing a recipe where the input does not could stop the program.
fn may_trap(recipe: Recipe, values: &Values) -> bool {
    match recipe {
        Recipe::Op(Op::Read, _) => true,
        Recipe::Op(op, [_, divisor, _]) if op.is_division() => {
            matches!(values.as_signed(divisor), None | Some(0 | -1))
        }
        _ => false,
    }
}

fn insert_keeps(insts: &mut Vec<Inst>, mut keeps: Vec<Keep>) {
    keeps.sort_unstable();
    keeps.dedup();
    let mut keeps = keeps.into_iter().peekable();
    let as_inst = |keep: Keep| Inst::new(Opcode::Keep, &[], &[keep.value], None);
    for (index, inst) in std::mem::take(insts).into_iter().enumerate() {
        while let Some(keep) = keeps.next_if(|keep| keep.before == index) {
            insts.push(as_inst(keep));
        }
        insts.push(inst);
    }
    insts.extend(keeps.map(as_inst));
}
