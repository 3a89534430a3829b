//! Gives the cautious answer to each question that code asks about itself, such as C's
//! `__builtin_constant_p`, where the optimiser has not found a better one.

use ir_core::ssa::{Function, Inst, Intrinsic, Opcode};
use ir_core::{Type, ValueId, Values};

pub fn answer_queries(function: &mut Function) {
    let values = &mut function.values;
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| {
            let Some(answer) = cautious_answer(inst, values) else {
                return true;
            };
            values.replace(inst.results()[0], answer);
            false
        });
    }
}

fn cautious_answer(inst: &Inst, values: &mut Values) -> Option<ValueId> {
    match (&inst.opcode, inst.args()) {
        (Opcode::Intrinsic(Intrinsic::IsConstant), &[value]) => {
            let is_constant = values.as_constant(values.resolve(value)).is_some();
            Some(values.constant(Type::BOOL, is_constant.into()))
        }
        (Opcode::Intrinsic(Intrinsic::ObjectSize), &[_, if_unknown]) => Some(if_unknown),
        _ => None,
    }
}
