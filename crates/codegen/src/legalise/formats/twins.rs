//! The *twin* of a float that fits no register is the integer with the same bits, which code moves
//! in its place. Any other value is its own twin.
//!
//! Invariant: the float stays, unscheduled, with a bitcast of its twin as its recipe. So its users
//! find the twin there, and a debugger finds the float in the twin's place.

use ir_core::target::Target;
use ir_core::{Op, Recipe, Type, ValueId, Values};

use super::lowering::is_extra_float;

pub(super) fn needs_twin(ty: Type, target: &Target) -> bool {
    let fits_vector_register = ty == Type::F128 && target.features.has_registers;
    is_extra_float(ty) && !fits_vector_register
}

/// The twin of a constant, or of a value whose definition has been lowered.
pub(super) fn twin(values: &mut Values, value: ValueId, target: &Target) -> ValueId {
    let ty = values.ty(value);
    let value = values.resolve(value);
    if !needs_twin(ty, target) {
        return value;
    }
    match values.recipe(value) {
        Recipe::Op(Op::Bitcast, [bits, ..]) => twin(values, bits, target),
        constant @ (Recipe::Const(_) | Recipe::Undefined) => values.intern(ty.as_int(), constant),
        other => unreachable!("{other:?} is used before it has a twin"),
    }
}

pub(super) fn set_twin(values: &mut Values, value: ValueId, twin: ValueId) {
    values.set_recipe(value, Recipe::op(Op::Bitcast, &[twin]));
}

/// Makes the twin of a result or a parameter. The caller has to define it in the value's stead.
pub(super) fn new_twin(values: &mut Values, value: ValueId, target: &Target) -> ValueId {
    let ty = values.ty(value);
    if needs_twin(ty, target) {
        let twin = values.opaque(ty.as_int());
        set_twin(values, value, twin);
    }
    twin(values, value, target)
}
