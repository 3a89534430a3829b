//! Makes each binding that depends on a vector name an expression over that vector's parts.
//!
//! A vector that the code computes is the concatenation of its parts. One that it does not is
//! computed lane by lane. So later passes meet no operation on vectors, except for the insertions
//! that [`lane_moves`](super::lane_moves) adds after selection.

use ir_core::ssa::{Function, Opcode};
use ir_core::{EntityRef, Op, Recipe, Type, ValueId, Values};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::lanes::{LaneCode, constant_lanes};
use super::{Parts, REGISTER_BITS, Registers, ValueList};

/// Each value of the function allows for this many new ones. Past that, nothing is recomputed.
const VALUES_PER_VALUE: usize = 64;

struct Describer<'a> {
    values: &'a mut Values,
    parts: FxHashMap<ValueId, Parts>,
    /// Values from this index on were made by the lowering, and need no description.
    first_new: usize,
    max_values: usize,
    seen: FxHashSet<ValueId>,
}

pub(super) fn describe_by_parts(
    function: &mut Function,
    parts: FxHashMap<ValueId, Parts>,
    first_new: usize,
) {
    let mut describer = Describer {
        max_values: function.values.len() + VALUES_PER_VALUE * first_new,
        values: &mut function.values,
        parts,
        first_new,
        seen: FxHashSet::default(),
    };
    for inst in function
        .blocks
        .values_mut()
        .flat_map(|block| &mut block.insts)
    {
        if let Opcode::Bind(binding) = &mut inst.opcode {
            binding.to = binding.to.map(|value| describer.describe(value));
        }
    }
    describer.forget_operations();
}

impl Describer<'_> {
    /// A value with the same bits, in whose recipe no vector is computed.
    fn describe(&mut self, root: ValueId) -> ValueId {
        // Recipes may be too deep for recursion.
        let mut pending = vec![root];
        while let Some(&value) = pending.last() {
            let is_done = |it: &ValueId| it.index() >= self.first_new || self.seen.contains(it);
            let is_split = self.parts.contains_key(&value);
            let mut operands = self.values.operands(value).iter().copied();
            if is_done(&value) {
                pending.pop();
            } else if !is_split && let Some(operand) = operands.find(|it| !is_done(it)) {
                pending.push(operand);
            } else {
                if !is_split {
                    self.recompute(value);
                }
                self.seen.insert(value);
            }
        }
        self.bits(root)
    }

    /// Describes a value that no code computes, and whose operands have been described.
    fn recompute(&mut self, value: ValueId) {
        let ty = self.values.ty(value);
        let recipe = self.values.recipe(value);
        let Recipe::Op(op, [first, ..]) = recipe else {
            return;
        };
        if op == Op::Read || !(ty.is_vector() || self.values.ty(first).is_vector()) {
            return;
        }
        if op == Op::Copy
            && let Some(parts) = self.parts.get(&first)
        {
            self.parts.insert(value, parts.clone());
            return;
        }
        if op == Op::Bitcast
            && let Some(registers) = self.reinterpreted(first, ty)
        {
            self.parts.insert(value, Parts::Registers(registers));
            return;
        }
        let lanes = if self.values.len() > self.max_values {
            smallvec![self.values.opaque(ty.lane()); ty.lane_count() as usize]
        } else if op == Op::Bitcast && !ty.is_vector() {
            let bits = self.bits(first);
            smallvec![self.values.expression(op, ty, &[bits])]
        } else {
            let operands = recipe.operands().iter().map(|&operand| self.lanes(operand));
            let operands: SmallVec<[ValueList; 3]> = operands.collect();
            self.values.by_lanes(op, ty, &operands)
        };
        if ty.is_vector() {
            self.parts.insert(value, Parts::Lanes(lanes));
        } else if lanes[0] != value {
            self.values.replace(value, lanes[0]);
        }
    }

    /// The registers of a value's bits as the vector `ty`, if it is in registers itself.
    fn reinterpreted(&self, value: ValueId, ty: Type) -> Option<Registers> {
        let from = self.values.ty(value);
        let Type::Vector(lane, _) = ty else {
            return None;
        };
        let list = match self.parts.get(&value) {
            _ if [from.lane(), ty.lane()].contains(&Type::BOOL) => return None,
            Some(Parts::Registers(registers)) => registers.list.clone(),
            None if from == Type::F128 => smallvec![value],
            _ => return None,
        };
        Some(Registers { lane, list })
    }

    fn lanes(&mut self, value: ValueId) -> ValueList {
        let ty = self.values.ty(value);
        if !ty.is_vector() {
            return smallvec![value];
        }
        let lane = ty.lane();
        let (stride, per_source, sources) = match self.parts.get(&value) {
            Some(Parts::Lanes(lanes)) => return lanes.clone(),
            Some(Parts::Registers(Registers { lane, list })) => {
                (lane.bits(), lane.per_register().into(), list.clone())
            }
            Some(&Parts::Bits(bits)) => (1, ty.lane_count(), smallvec![bits]),
            None if let Some(lanes) = constant_lanes(self.values, value) => return lanes,
            None => (lane.bits(), ty.lane_count(), smallvec![value]),
        };
        let cut = |index: u32| {
            let source = sources[(index / per_source) as usize];
            let offset = index % per_source * stride;
            let bits = self.values.extract(source, offset, lane.bits() as u16);
            self.values.expression(Op::Bitcast, lane, &[bits])
        };
        (0..ty.lane_count()).map(cut).collect()
    }

    /// A value that has all the bits of a vector, and is no vector operation.
    fn bits(&mut self, value: ValueId) -> ValueId {
        let ty = self.values.ty(value);
        let pieces = match self.parts.get(&value) {
            Some(Parts::Registers(registers)) if ty.lane() != Type::BOOL => {
                let mut pieces = registers.list.clone();
                let rest = ty.bits() % REGISTER_BITS;
                if let Some(last) = pieces.last_mut().filter(|_| rest > 0) {
                    *last = self.values.extract(*last, 0, rest as u16);
                }
                pieces
            }
            Some(&Parts::Bits(bits)) => return bits,
            None if !ty.is_vector() || !self.values.recipe(value).is_constant() => return value,
            _ => self.lanes(value),
        };
        match pieces[..] {
            [only] => only,
            _ if self.values.recipe(value) == Recipe::Undefined => {
                self.values.undefined(ty.as_int())
            }
            _ => self.values.join(&pieces),
        }
    }

    /// Makes opaque what is left of the vector operations, which nothing names any more.
    fn forget_operations(&mut self) {
        for value in self.values.ids().take(self.first_new) {
            let is_vector = |value| self.values.ty(value).is_vector();
            let is_obsolete = match self.values.recipe(value) {
                Recipe::Lanes(_) => true,
                Recipe::Op(Op::Read, _) => false,
                // The bits of a vector that nothing defines stay as they are.
                Recipe::Op(Op::Bitcast, _) if self.seen.contains(&value) => is_vector(value),
                Recipe::Op(_, [first, ..]) => is_vector(value) || is_vector(first),
                _ => false,
            };
            if is_obsolete {
                self.values.set_recipe(value, Recipe::Opaque);
            }
        }
    }
}
