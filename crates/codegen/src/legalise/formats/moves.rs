//! Makes code move each extra float's [twin](super::twins) in its place.
//!
//! Arithmetic has been lowered by now, so only selects, bitcasts, loads, stores, jumps and calls
//! still name such a float.

use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{BlockId, Error, Op, Recipe, ValueId};

use super::calls::{self, ValueList};
use super::lowering::Lowering;
use super::twins::{needs_twin, new_twin, set_twin, twin};
use crate::context::Context;
use crate::legalise::edit::{builder_at_exit, insert_at_start, mentioned_values, rewrite};
use crate::legalise::scratch::Scratch;

pub(super) fn lower_moves(
    function: &mut Function,
    context: Context,
    scratch: &mut Scratch,
) -> Result<(), Error> {
    let target = context.target;
    calls::refuse_groups_on_stack(function, target)?;
    calls::forward_tail_call_results(function, target);

    // Parameters come first, so that every value has its twin before its uses are seen.
    insert_at_start(function, BlockId::ENTRY, |builder| {
        Lowering::new(builder, context, scratch).receive_parameters();
    });
    for block in function.blocks.values_mut().skip(1) {
        for param in &mut block.params {
            *param = new_twin(&mut function.values, *param, target);
        }
    }
    rewrite(function, |builder, inst| {
        Lowering::new(builder, context, scratch).move_twins(inst);
    });
    for block in function.blocks.keys() {
        for edge in &mut function.blocks[block].edges {
            for arg in &mut edge.args {
                *arg = twin(&mut function.values, *arg, target);
            }
        }
        let mut builder = builder_at_exit(function, block);
        Lowering::new(&mut builder, context, scratch).return_results();
    }
    function.results = calls::result_carriers(&function.results, target);
    Ok(())
}

impl Lowering<'_, '_> {
    /// Puts back an instruction, with twins in place of the floats that need them.
    fn move_twins(&mut self, inst: Inst) {
        let target = self.context.target;
        let values = &mut self.builder.function.values;
        if !mentioned_values(&inst, values).any(|value| needs_twin(values.ty(value), target)) {
            return self.builder.append(inst);
        }
        match (&inst.opcode, inst.results()) {
            (Opcode::Compute, &[result]) => self.compute_twin(result),
            (Opcode::Call(call), results) => {
                self.call_with_carriers(call.clone(), results, inst.args())
            }
            (opcode, results) => {
                let define = |&result| new_twin(values, result, target);
                let results: ValueList = results.iter().map(define).collect();
                let find = |&arg| twin(values, arg, target);
                let args: ValueList = inst.args().iter().map(find).collect();
                self.builder.push(opcode.clone(), &results, &args);
            }
        }
    }

    /// Lowers a select, a copy or a bitcast.
    fn compute_twin(&mut self, result: ValueId) {
        let target = self.context.target;
        let values = self.values();
        let bits = match values.recipe(result) {
            Recipe::Op(Op::Select, [condition, a, b]) => {
                let a = twin(values, a, target);
                let b = twin(values, b, target);
                self.builder.select(condition, a, b)
            }
            Recipe::Op(Op::Copy | Op::Bitcast, [source, ..]) => twin(values, source, target),
            other => unreachable!("{other:?} is no move"),
        };
        if self.ty(result).is_float() {
            set_twin(self.values(), result, bits);
        } else {
            self.values().replace(result, bits);
        }
    }
}
