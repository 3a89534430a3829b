//! Finds or makes the values to keep, and adds the instructions and parameters for them.

use ir_core::graph::{Cfg, Dominators, Reach, Reaching};
use ir_core::ssa::{Builder, Function, Inst, Opcode};
use ir_core::{BlockId, Bound, EntityRef, Op, Recipe, SecondaryMap, Type, ValueId};
use smallvec::SmallVec;

use super::visibility::Part;

/// How many operations of a binding's expression are looked through, or computed anew.
const MAX_OPERATIONS: usize = 64;

pub(super) struct Supply<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    reaching: &'a Reaching<Bound>,
    parts: &'a [Part],
    /// A value's block, and the index of the first instruction that may use it.
    definitions: SecondaryMap<ValueId, Option<(BlockId, usize)>>,
    joined: Vec<Option<Bound>>,
    /// The joins whose parameters still lack their arguments, in the order of those parameters.
    unfilled: std::collections::VecDeque<ir_core::graph::JoinId>,
    /// For each block, what to keep before which instruction.
    keeps: Vec<Vec<(usize, ValueId)>>,
}

impl<'a> Supply<'a> {
    pub(super) fn new(
        function: &'a mut Function,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
        reaching: &'a Reaching<Bound>,
        parts: &'a [Part],
    ) -> Self {
        let mut definitions = SecondaryMap::with_capacity(function.values.len());
        for (id, block) in &function.blocks {
            block
                .params
                .iter()
                .for_each(|&param| definitions[param] = Some((id, 0)));
            let invoke = block.invoke().unwrap_or(usize::MAX);
            for (index, inst) in block.insts.iter().enumerate() {
                let start = if index < invoke {
                    (id, index + 1)
                } else {
                    (block.edges[0].target, 0)
                };
                inst.results()
                    .iter()
                    .for_each(|&result| definitions[result] = Some(start));
            }
        }
        let (joined, keeps) = (
            vec![None; reaching.join_limit()],
            vec![Vec::new(); function.blocks.len()],
        );
        Self {
            function,
            cfg,
            dominators,
            reaching,
            parts,
            definitions,
            joined,
            unfilled: Default::default(),
            keeps,
        }
    }

    fn is_available(&self, value: ValueId, block: BlockId, index: usize) -> bool {
        self.definitions[value].is_some_and(|(home, from)| {
            if home == block {
                from <= index
            } else {
                self.dominators.dominates(home, block)
            }
        })
    }

    /// What a part is bound to. A join gets its parameter the first time that it is asked for.
    pub(super) fn bound(&mut self, reach: Reach<Bound>) -> Bound {
        let index = match reach {
            Reach::Nothing => return Bound::Unknown,
            Reach::Value(bound) => return bound,
            Reach::Join(index) => index,
        };
        if let Some(bound) = self.joined[index.index()] {
            return bound;
        }
        // The first predecessor comes earlier than the join, so following those ends at a binding.
        let join = self.reaching.join(index);
        let mut earlier = std::iter::successors(Some(reach), |&reach| match reach {
            Reach::Join(index) => Some(self.reaching.join(index).incoming[0]),
            _ => None,
        });
        let known = |reach| match reach {
            Reach::Value(bound) => Some(bound),
            Reach::Join(index) => self.joined[index.index()],
            Reach::Nothing => None,
        };
        let model = earlier.find_map(known).unwrap_or(Bound::Unknown);
        let bound = model.map(|value| {
            let ty = match (
                model,
                self.function.values.ty(value),
                self.parts[join.key].bits,
            ) {
                (Bound::Value(_), Type::Int(_), Some(bits @ 1..=128)) => Type::Int(bits as u16),
                (_, ty, _) => ty,
            };
            let param = Builder::new(self.function, join.block).add_param(join.block, ty);
            self.definitions[param] = Some((join.block, 0));
            self.unfilled.push_back(index);
            param
        });
        *self.joined[index.index()].insert(bound)
    }

    /// Keeps the defined values that this one is made of. A plain offset or resizing is left to the debugger.
    pub(super) fn keep(&mut self, value: ValueId, block: BlockId, index: usize) {
        let values = &self.function.values;
        let is_slight = |value| match values.recipe(value) {
            Recipe::Op(Op::Trunc | Op::ZExt | Op::SExt, [operand, ..]) => {
                values.operands(operand).is_empty()
            }
            Recipe::Op(Op::Add, [operand, addend, _]) => {
                values.operands(operand).is_empty() && values.as_constant(addend).is_some()
            }
            _ => false,
        };
        let mut pending = SmallVec::<[_; 4]>::from_slice(&[value]);
        for _ in 0..2 * MAX_OPERATIONS {
            let Some(value) = pending.pop() else { break };
            if self.is_available(value, block, index) && !is_slight(value) {
                self.keeps[block.index()].push((index, value));
            } else {
                pending.extend_from_slice(values.operands(value));
            }
        }
    }

    pub(super) fn finish(mut self) {
        while let Some(index) = self.unfilled.pop_front() {
            let (join, bound) = (self.reaching.join(index), self.bound(Reach::Join(index)));
            let ty = self
                .function
                .values
                .ty(bound.value().expect("it has a parameter"));
            let mut sources: Vec<_> = self
                .cfg
                .predecessors(join.block)
                .iter()
                .zip(&join.incoming)
                .collect();
            sources.dedup();
            for (&from, &reach) in sources {
                let brought = self.bound(reach);
                let argument = brought
                    .value()
                    .filter(|&value| bound.map(|_| value) == brought)
                    .and_then(|value| self.pass(value, ty, from));
                // Value tracking finds no place for the variable then, so it shows nothing.
                let argument = argument.unwrap_or_else(|| self.function.values.undefined(ty));
                let edges = self.function.blocks[from].edges.iter_mut();
                edges
                    .filter(|edge| edge.target == join.block)
                    .for_each(|edge| edge.args.push(argument));
            }
        }
        for (block, mut keeps) in self.function.blocks.values_mut().zip(self.keeps) {
            keeps.sort_unstable();
            keeps.dedup();
            let mut keeps = keeps.into_iter().peekable();
            let insts = std::mem::take(&mut block.insts)
                .into_iter()
                .map(Some)
                .chain([None]);
            for (index, inst) in insts.enumerate() {
                while let Some((_, value)) = keeps.next_if(|keep| keep.0 == index) {
                    block
                        .insts
                        .push(Inst::new(Opcode::Keep, &[], &[value], None));
                }
                block.insts.extend(inst);
            }
        }
    }

    /// The value as an argument of this type, at the end of a block.
    fn pass(&mut self, value: ValueId, ty: Type, block: BlockId) -> Option<ValueId> {
        let value = self.compute(value, block, &mut 0)?;
        let mut builder = Builder::new(self.function, block);
        let bits = builder.compute(Op::Bitcast, builder.ty(value).as_int(), &[value]);
        let bits = builder.resize(bits, ty.as_int(), false);
        Some(builder.compute(Op::Bitcast, ty, &[bits]))
    }

    fn compute(
        &mut self,
        value: ValueId,
        block: BlockId,
        operations: &mut usize,
    ) -> Option<ValueId> {
        let (ty, recipe) = (
            self.function.values.ty(value),
            self.function.values.recipe(value),
        );
        *operations += 1;
        match recipe {
            _ if recipe.is_constant() || self.is_available(value, block, usize::MAX) => Some(value),
            Recipe::Op(op, [_, last, _]) if *operations <= MAX_OPERATIONS && op != Op::Read => {
                let is_safe_divisor = |divisor: i64| divisor != 0 && divisor != -1;
                if op.is_division()
                    && !self
                        .function
                        .values
                        .as_signed(last)
                        .is_some_and(is_safe_divisor)
                {
                    return None;
                }
                let operands = recipe
                    .operands()
                    .iter()
                    .map(|&operand| self.compute(operand, block, operations));
                let operands: SmallVec<[_; 3]> = operands.collect::<Option<_>>()?;
                Some(Builder::new(self.function, block).compute(op, ty, &operands))
            }
            _ => None,
        }
    }
}
