//! Splits each integer of more than 64 bits into a low word and the bits above it.
//!
//! The wide value stays, unscheduled, as the concatenation of the two. So a variable bound to it is found
//! in pieces, and its users find the halves in its recipe.

mod arithmetic;

use ir_core::ssa::{Builder, Exit, Function, Inst, Opcode, Passing, Signature};
use ir_core::{BlockId, Op, Recipe, Type, ValueId, Values};
use smallvec::{SmallVec, smallvec};

use super::rewrite;
use crate::Context;

type Pair = [ValueId; 2];

fn is_wide(ty: Type) -> bool {
    matches!(ty, Type::Int(65..))
}

fn half_types(ty: Type) -> [Type; 2] {
    [Type::I64, Type::Int(ty.bits() as u16 - 64)]
}

/// The halves of a wide constant, or of a value that has been split.
fn halves(values: &mut Values, value: ValueId) -> Pair {
    let [low, high] = half_types(values.ty(value));
    match values.recipe(values.resolve(value)) {
        Recipe::Op(Op::Concat, [low, high, _]) => [low, high],
        Recipe::Const(bits) => [values.constant(low, bits), values.constant(high, 0)],
        Recipe::Undefined => [values.undefined(low), values.undefined(high)],
        other => unreachable!("{other:?} is used before it was split"),
    }
}

/// The values, with each wide one in halves.
fn split_uses(values: &mut Values, list: &[ValueId]) -> SmallVec<[ValueId; 4]> {
    let split = |&value| if is_wide(values.ty(value)) { halves(values, value).to_vec() } else { vec![value] };
    list.iter().flat_map(split).collect()
}

/// The same for values being defined, whose halves are new.
fn split_definitions(values: &mut Values, list: &[ValueId]) -> SmallVec<[ValueId; 4]> {
    for &value in list {
        if is_wide(values.ty(value)) {
            let pair = half_types(values.ty(value)).map(|ty| values.opaque(ty));
            values.set_recipe(value, Recipe::op(Op::Concat, &pair));
        }
    }
    split_uses(values, list)
}

/// The signature for the same arguments once they are split.
fn split_signature(values: &Values, signature: &Signature, args: &[ValueId]) -> Signature {
    let moved =
        |index: u32| index + args.iter().take(index as usize).filter(|&&arg| is_wide(values.ty(arg))).count() as u32;
    let passing = (0..).zip(args).filter_map(|(index, &arg)| {
        let pair = is_wide(values.ty(arg)).then_some(Passing::Together { count: 2, align: 16 });
        Some((moved(index), pair.or(signature.passing(index as usize))?))
    });
    Signature { passing: passing.collect(), fixed_arguments: signature.fixed_arguments.map(moved) }
}

pub(super) fn split_wide_integers(function: &mut Function, context: Context) {
    if !function.values.ids().any(|value| is_wide(function.values.ty(value)))
        && !function.results.iter().copied().any(is_wide)
    {
        return;
    }
    function.signature =
        split_signature(&function.values, &function.signature, &function.blocks[BlockId::ENTRY].params);
    let split_type = |&ty| if is_wide(ty) { half_types(ty).into() } else { smallvec![ty] };
    function.results = function.results.iter().flat_map::<SmallVec<[Type; 2]>, _>(split_type).collect();
    for block in function.blocks.values_mut() {
        block.params = split_definitions(&mut function.values, &block.params).into_vec();
    }
    rewrite(function, |builder, inst| Splitter { builder, context }.inst(inst));
    for block in function.blocks.values_mut() {
        if let Exit::Return(results) = &mut block.exit {
            *results = split_uses(&mut function.values, results).into_iter().collect();
        }
        for edge in &mut block.edges {
            edge.args = split_uses(&mut function.values, &edge.args);
        }
    }
}

struct Splitter<'a, 'f> {
    builder: &'a mut Builder<'f>,
    context: Context<'a>,
}

impl Splitter<'_, '_> {
    fn inst(&mut self, inst: Inst) {
        let values = &mut self.builder.function.values;
        if !inst.results().iter().chain(inst.uses(values)).any(|&value| is_wide(values.ty(value))) {
            return self.builder.keep(inst);
        }
        match &inst.opcode {
            Opcode::Compute => self.compute(inst.results()[0]),
            &Opcode::Load(access) => {
                let pair = split_definitions(values, inst.results());
                for (half, offset) in pair.into_iter().zip([0, 8]) {
                    let address = self.builder.binary_with(Op::Add, inst.args()[0], offset);
                    self.builder.push(Opcode::Load(access), &[half], &[address]);
                }
            }
            &Opcode::Store(access) => {
                for (half, offset) in halves(values, inst.args()[0]).into_iter().zip([0, 8]) {
                    self.builder.store(half, inst.args()[1], offset, access);
                }
            }
            Opcode::Keep => halves(values, inst.args()[0])
                .into_iter()
                .for_each(|half| self.builder.push(Opcode::Keep, &[], &[half])),
            Opcode::Call(call) => {
                let mut call = call.clone();
                call.signature = split_signature(values, &call.signature, &inst.args()[1..]);
                let (results, args) = (split_definitions(values, inst.results()), split_uses(values, inst.args()));
                self.builder.push(Opcode::Call(call), &results, &args);
            }
            other => unreachable!("the verifier allows no wide integer in {other:?}"),
        }
    }

    fn halves(&mut self, value: ValueId) -> Pair {
        halves(&mut self.builder.function.values, value)
    }
}
