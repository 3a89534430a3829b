//! Splits each integer of more than 64 bits into [`limbs`].
//!
//! Invariant: afterwards no instruction, parameter, edge or result has a wide integer.

mod arithmetic;
mod limbs;
mod words;

use arithmetic::Arithmetic;
use ir_core::ssa::{
    Builder, Function, Inst, Intrinsic, Opcode, Passing, Signature, SizeLimit, Terminator,
};
use ir_core::{BlockId, Error, Op, ValueId, Values};
pub(crate) use limbs::limb_types;
use limbs::{WORD_BYTES, is_wide, limbs_of, split_definitions, split_uses};

use super::edit::{edge_args, mentioned_values, rewrite};
use super::scratch::Scratch;
use crate::context::Context;

/// How C passes an integer of two limbs. It passes no wider one as a value.
const LIMB_PAIR: Passing = Passing::Together {
    count: 2,
    align: 16,
};

pub(super) fn split_wide_integers(
    function: &mut Function,
    context: Context,
    limit: SizeLimit,
) -> Result<(), Error> {
    let value_types = function.values.ids().map(|value| function.values.ty(value));
    let mut types = value_types.chain(function.results.iter().copied());
    if !types.any(is_wide) {
        return Ok(());
    }
    check_limb_count(function, limit)?;
    let params = &function.blocks[BlockId::ENTRY].params;
    function.signature = split_signature(&function.values, &function.signature, params);
    let result_types = function.results.iter().copied();
    function.results = result_types.flat_map(limb_types).collect();

    // Parameters come first, so that every value has its limbs before its uses are seen.
    for block in function.blocks.values_mut() {
        block.params = split_definitions(&mut function.values, &block.params).into_vec();
    }
    let mut scratch = Scratch::default();
    // A product takes far more operations than it has limbs, so the new values are counted too.
    let first_new = function.values.len();
    let mut outcome = Ok(());
    rewrite(function, |builder, inst| {
        if outcome.is_ok() {
            split_inst(builder, inst, context, &mut scratch);
            outcome = limit.check(builder.function.values.len() - first_new, builder.origin);
        }
    });
    outcome?;
    for block in function.blocks.values_mut() {
        if let Terminator::Return(results) = &mut block.terminator {
            let limbs = split_uses(&mut function.values, results);
            *results = limbs.into_iter().collect();
        }
        for edge in &mut block.edges {
            edge.args = split_uses(&mut function.values, &edge.args);
        }
    }
    Ok(())
}

/// Fails if the operands and results alone have too many limbs.
fn check_limb_count(function: &Function, limit: SizeLimit) -> Result<(), Error> {
    let values = &function.values;
    let extra_limbs = |value| limb_types(values.ty(value)).count() - 1;
    let mut count = 0;
    for block in function.blocks.values() {
        count += block.params.iter().copied().map(extra_limbs).sum::<usize>();
        for inst in &block.insts {
            count += mentioned_values(inst, values)
                .map(extra_limbs)
                .sum::<usize>();
            limit.check(count, inst.origin)?;
        }
        let passed = edge_args(block).chain(block.terminator.args().iter().copied());
        count += passed.map(extra_limbs).sum::<usize>();
        limit.check(count, block.terminator_origin)?;
    }
    Ok(())
}

/// The signature for the same arguments once they are split.
fn split_signature(values: &Values, signature: &Signature, args: &[ValueId]) -> Signature {
    let limb_count = |&arg: &ValueId| limb_types(values.ty(arg)).count() as u32;
    let mut limbs_before = vec![0];
    let mut split = Signature {
        vector_results: signature.vector_results,
        ..Signature::default()
    };
    for (index, arg) in args.iter().enumerate() {
        limbs_before.push(limbs_before[index] + limb_count(arg));
        let passing = match limb_count(arg) {
            2 => Some(LIMB_PAIR),
            _ => signature.passing(index),
        };
        if let Some(passing) = passing {
            split.passing.push((limbs_before[index], passing));
        }
    }
    if let Some(count) = signature.fixed_arguments {
        split.fixed_arguments = Some(limbs_before[count as usize]);
    }
    split
}

/// Puts back an instruction, or does the same to the limbs of its wide operands and results.
fn split_inst(builder: &mut Builder, inst: Inst, context: Context, scratch: &mut Scratch) {
    let values = &mut builder.function.values;
    if !mentioned_values(&inst, values).any(|value| is_wide(values.ty(value))) {
        return builder.append(inst);
    }
    let args = inst.args();
    let limb_offsets = (0..).map(|index| index * WORD_BYTES);
    match &inst.opcode {
        Opcode::Compute => {
            let mut arithmetic = Arithmetic {
                builder,
                context,
                scratch,
            };
            arithmetic.compute(inst.results()[0]);
        }
        &Opcode::Load(access) => {
            let limbs = split_definitions(values, inst.results());
            for (limb, offset) in limbs.into_iter().zip(limb_offsets) {
                let address = builder.binary_with(Op::Add, args[0], offset);
                builder.push(Opcode::Load(access), &[limb], &[address]);
            }
        }
        &Opcode::Store(access) => {
            let limbs = limbs_of(values, args[0]);
            for (limb, offset) in limbs.into_iter().zip(limb_offsets) {
                builder.store(limb, args[1], offset, access);
            }
        }
        Opcode::Keep => {
            for limb in limbs_of(values, args[0]) {
                builder.push(Opcode::Keep, &[], &[limb]);
            }
        }
        Opcode::Intrinsic(Intrinsic::Conceal) => {
            let limbs = limbs_of(values, args[0]);
            let results = split_definitions(values, inst.results());
            for (result, limb) in results.into_iter().zip(limbs) {
                builder.push(inst.opcode.clone(), &[result], &[limb]);
            }
        }
        Opcode::Call(call) => {
            let mut call = call.clone();
            call.signature = split_signature(values, &call.signature, &args[1..]);
            let results = split_definitions(values, inst.results());
            let operands = split_uses(values, args);
            builder.push(Opcode::Call(call), &results, &operands);
        }
        other => unreachable!("the verifier allows no wide integer in {other:?}"),
    }
}
