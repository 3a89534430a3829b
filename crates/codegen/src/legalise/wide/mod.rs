//! Splits each integer of more than 64 bits into *limbs*: words from the low end, and a last one with what is left.
//!
//! The wide value stays, unscheduled, as the concatenation of its limbs. So a variable bound to it is found
//! in pieces, and its users find the limbs in its recipe.

mod arithmetic;
mod words;

use ir_core::ssa::{Builder, Function, Inst, Opcode, Passing, Signature, Terminator};
use ir_core::{BlockId, Op, Recipe, Type, ValueId, Values};
use smallvec::SmallVec;

use super::rewrite;
use super::scratch::Scratch;
use crate::Context;

type Limbs = SmallVec<[ValueId; 4]>;

fn is_wide(ty: Type) -> bool {
    matches!(ty, Type::Int(65..))
}

/// Any type but a wide integer is its own only limb.
pub(crate) fn limb_types(ty: Type) -> impl Iterator<Item = Type> {
    let whole_words = if is_wide(ty) { (ty.bits() - 1) / 64 } else { 0 };
    let last = if is_wide(ty) {
        Type::Int((ty.bits() - 64 * whole_words) as u16)
    } else {
        ty
    };
    std::iter::repeat_n(Type::I64, whole_words as usize).chain([last])
}

/// The limbs of a constant, or of a value that has been split.
fn limbs(values: &mut Values, mut value: ValueId) -> Limbs {
    let mut limbs = Limbs::new();
    while let Type::Int(bits @ 65..) = values.ty(value) {
        let above = Type::Int(bits - 64);
        let [low, high] = match values.recipe(values.resolve(value)) {
            Recipe::Op(Op::Concat, [low, high, _]) => [low, high],
            Recipe::Const(bits) => [values.constant(Type::I64, bits), values.constant(above, 0)],
            Recipe::Undefined => [values.undefined(Type::I64), values.undefined(above)],
            other => unreachable!("{other:?} is used before it was split"),
        };
        limbs.push(low);
        value = high;
    }
    limbs.push(value);
    limbs
}

fn set_limbs(values: &mut Values, value: ValueId, limbs: &[ValueId]) {
    let join = |high, low| {
        values.add(
            Type::Int(64 + values.ty(high).bits() as u16),
            Recipe::op(Op::Concat, &[low, high]),
        )
    };
    let high = limbs[1..]
        .iter()
        .copied()
        .rev()
        .reduce(join)
        .expect("it is wide");
    values.set_recipe(value, Recipe::op(Op::Concat, &[limbs[0], high]));
}

/// The values, with each wide one in limbs.
fn split_uses(values: &mut Values, list: &[ValueId]) -> Limbs {
    list.iter()
        .flat_map(|&value| limbs(values, value))
        .collect()
}

/// The same for values being defined, whose limbs are new.
fn split_definitions(values: &mut Values, list: &[ValueId]) -> Limbs {
    for &value in list {
        if is_wide(values.ty(value)) {
            let limbs: Limbs = limb_types(values.ty(value))
                .map(|ty| values.opaque(ty))
                .collect();
            set_limbs(values, value, &limbs);
        }
    }
    split_uses(values, list)
}

/// The signature for the same arguments once they are split. C passes no more than two limbs as a value.
fn split_signature(values: &Values, signature: &Signature, args: &[ValueId]) -> Signature {
    let count = |&arg: &ValueId| limb_types(values.ty(arg)).count() as u32;
    let moved = |index: u32| args.iter().take(index as usize).map(count).sum();
    let passing = (0..).zip(args).filter_map(|(index, arg)| {
        let pair = (count(arg) == 2).then_some(Passing::Together {
            count: 2,
            align: 16,
        });
        pair.or(signature.passing(index as usize))
            .map(|passing| (moved(index), passing))
    });
    Signature {
        passing: passing.collect(),
        fixed_arguments: signature.fixed_arguments.map(moved),
    }
}

pub(super) fn split_wide_integers(function: &mut Function, context: Context) {
    if !function
        .values
        .ids()
        .any(|value| is_wide(function.values.ty(value)))
        && !function.results.iter().copied().any(is_wide)
    {
        return;
    }
    function.signature = split_signature(
        &function.values,
        &function.signature,
        &function.blocks[BlockId::ENTRY].params,
    );
    function.results = function
        .results
        .iter()
        .copied()
        .flat_map(limb_types)
        .collect();
    for block in function.blocks.values_mut() {
        block.params = split_definitions(&mut function.values, &block.params).into_vec();
    }
    let scratch = &mut Scratch::default();
    rewrite(function, |builder, inst| {
        Splitter {
            builder,
            context,
            scratch,
        }
        .inst(inst)
    });
    for block in function.blocks.values_mut() {
        if let Terminator::Return(results) = &mut block.terminator {
            *results = split_uses(&mut function.values, results)
                .into_iter()
                .collect();
        }
        for edge in &mut block.edges {
            edge.args = split_uses(&mut function.values, &edge.args);
        }
    }
}

struct Splitter<'a, 'f> {
    builder: &'a mut Builder<'f>,
    context: Context<'a>,
    scratch: &'a mut Scratch,
}

impl Splitter<'_, '_> {
    fn inst(&mut self, inst: Inst) {
        let values = &mut self.builder.function.values;
        if !inst
            .results()
            .iter()
            .chain(inst.uses(values))
            .any(|&value| is_wide(values.ty(value)))
        {
            return self.builder.append(inst);
        }
        match &inst.opcode {
            Opcode::Compute => self.compute(inst.results()[0]),
            &Opcode::Load(access) => {
                for (limb, index) in split_definitions(values, inst.results())
                    .into_iter()
                    .zip(0..)
                {
                    let address = self.builder.binary_with(Op::Add, inst.args()[0], 8 * index);
                    self.builder.push(Opcode::Load(access), &[limb], &[address]);
                }
            }
            &Opcode::Store(access) => {
                for (limb, index) in limbs(values, inst.args()[0]).into_iter().zip(0..) {
                    self.builder.store(limb, inst.args()[1], 8 * index, access);
                }
            }
            Opcode::Keep => limbs(values, inst.args()[0])
                .into_iter()
                .for_each(|limb| self.builder.push(Opcode::Keep, &[], &[limb])),
            Opcode::Call(call) => {
                let mut call = call.clone();
                call.signature = split_signature(values, &call.signature, &inst.args()[1..]);
                let (results, args) = (
                    split_definitions(values, inst.results()),
                    split_uses(values, inst.args()),
                );
                self.builder.push(Opcode::Call(call), &results, &args);
            }
            other => unreachable!("the verifier allows no wide integer in {other:?}"),
        }
    }

    fn limbs(&mut self, value: ValueId) -> Limbs {
        limbs(&mut self.builder.function.values, value)
    }
}
