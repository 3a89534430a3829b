//! Selects calls. Wasm checks a direct call's type when it validates the module, and an indirect
//! call's when it runs.
//!
//! Old C may call a function with too many arguments or too few, or take a result that it does not
//! have, so such a call is adapted to its callee. A call with other types goes through the table,
//! where it traps.

use ir_core::ssa::{Call, Inst, TailCall};
use ir_core::{Prototype, Recipe, Type, ValueId};
use wasm_encoder::Instruction::Unreachable;

use super::selector::Selector;
use crate::wasm32::code::Action;
use crate::wasm32::prototypes::prototype_of_call;

impl Selector<'_> {
    pub(super) fn call(&mut self, inst: &Inst, call: &Call) {
        let expected = prototype_of_call(inst, self.values).expect("the call has been verified");
        let address = inst.args()[0];
        let mut operands = inst.args()[1..].to_vec();
        let result = inst.results().first().copied();
        // Only a required tail call is made as one, since not every engine has them. The code that
        // follows it is never run.
        let is_tail = call.tail == TailCall::Required;
        if is_tail {
            self.add_epilogue();
        }

        if let Recipe::Symbol(callee, 0) = self.values.recipe(address)
            && let Some(actual) = &self.context.symbols[callee].wasm.prototype
            && can_call_directly(actual, &expected, is_tail)
        {
            self.adapt_arguments(&mut operands, &actual.params);
            let result = self.adapt_result(result, actual.results.first().copied());
            return self.add(Action::Call { callee, is_tail }, &operands, result);
        }
        operands.push(address);
        match self.context.runtime.wasm().types.get(&expected) {
            Some(&ty) => self.add(Action::CallIndirect { ty, is_tail }, &operands, result),
            // Only a call that legalisation added has a type without a symbol. It gets here if the
            // module declares that function of the runtime with another type.
            None => self.add(Action::Pinned(Unreachable), &[], result),
        }
    }

    /// Drops surplus arguments, and passes undefined values for missing ones.
    fn adapt_arguments(&mut self, args: &mut Vec<ValueId>, params: &[Type]) {
        args.truncate(params.len());
        for &ty in &params[args.len()..] {
            args.push(self.values.undefined(ty));
        }
    }

    /// The value that a call defines, given what the caller takes and what the callee returns.
    fn adapt_result(&mut self, taken: Option<ValueId>, returned: Option<Type>) -> Option<ValueId> {
        match (taken, returned) {
            (Some(result), Some(_)) => Some(result),
            (None, Some(ty)) => Some(self.values.opaque(ty)),
            (Some(result), None) => {
                let undefined = self.values.undefined(self.ty(result));
                self.alias(result, undefined);
                None
            }
            (None, None) => None,
        }
    }
}

/// Whether the types agree as far as both sides have them. A tail call cannot be adapted.
fn can_call_directly(actual: &Prototype, expected: &Prototype, is_tail: bool) -> bool {
    let agree = |a: &[Type], b: &[Type]| {
        let common_part_agrees = a.iter().zip(b).all(|(a, b)| a == b);
        common_part_agrees && (!is_tail || a.len() == b.len())
    };
    agree(&actual.params, &expected.params) && agree(&actual.results, &expected.results)
}
