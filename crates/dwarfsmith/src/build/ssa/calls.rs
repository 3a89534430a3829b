//! Arguments and results: the function's own, its variadic ones, and those of its calls.
//!
//! The code generator knows how each target's C ABI passes them. This file only checks the
//! client's values against a signature.

use codegen::c_abi::LoweredSignature;
use ir_core::ssa::{self, Intrinsic, Opcode, TailCall, Terminator};
use ir_core::{BlockId, ValueId};

use super::{Layout, Signature, SsaBuilder};
use crate::{ConventionId, Module, Scope, Symbol, Type, Value};

/// A call whose results are still in the values that carried them.
pub(super) struct MadeCall {
    lowered: LoweredSignature,
    arguments: Vec<ValueId>,
    carriers: Vec<ValueId>,
}

/// # Parameters and calls
impl SsaBuilder {
    /// Begins a function that C can call with this signature. [`parameters`](Self::parameters)
    /// gives its arguments. Without a scope, it has no debug information.
    pub fn with_signature(
        module: &Module,
        symbol: Symbol,
        scope: Option<Scope>,
        signature: &Signature,
    ) -> Self {
        let mut this = Self::new(module, symbol, scope, &[]);
        let fixed_count = signature.inner.fixed_count;
        if fixed_count.is_some_and(|count| count < signature.inner.parameters.len()) {
            this.draft
                .fail("only a call's signature can have parameters after `variadic`");
        }
        let Some(lowered) = this.lower(signature) else {
            this.parameters = this.stand_ins(&signature.inner.parameters);
            return this;
        };
        this.draft.header.convention = signature.inner.convention;
        let parameters = this.emit(|code, abi| abi.receive_parameters(code, &lowered));
        this.unbound_parameters.extend(&parameters);
        this.parameters = parameters.into_iter().map(Value).collect();
        this.signature = Some(lowered);
        this
    }

    /// Makes the function follow this calling convention, and not the target's default one.
    pub fn set_convention(&mut self, convention: ConventionId) {
        if self.signature.is_some() {
            self.draft
                .fail("the function has its convention from its signature");
        }
        self.draft.header.convention = convention.0;
    }

    /// Adds a parameter after the existing ones, and returns its value.
    pub fn parameter(&mut self, ty: Type) -> Value {
        if self.signature.is_some() {
            self.draft
                .fail("the function has its parameters from its signature");
        }
        let value = self.draft.values.opaque(ty.0);
        self.function.blocks[BlockId::ENTRY].params.push(value);
        self.parameters.push(Value(value));
        self.unbound_parameters.insert(value);
        Value(value)
    }

    /// Returns the value of each parameter. For a struct, that is the address of the function's own
    /// copy, which it may change, and which suits [`bind_memory`](Self::bind_memory).
    pub fn parameters(&self) -> Vec<Value> {
        self.parameters.clone()
    }

    /// Calls the function at an address, with the target's default calling convention.
    ///
    /// Each value is passed as it is. To give C a struct or an integer of fewer than 32 bits, use
    /// [`call_as`](Self::call_as).
    pub fn call(&mut self, callee: Value, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        self.plain_call(ssa::Call::default(), callee, arguments, results)
    }

    /// Calls the function at an address, with the given calling convention.
    pub fn call_with(
        &mut self,
        convention: ConventionId,
        callee: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let call = ssa::Call {
            convention: convention.0,
            ..ssa::Call::default()
        };
        self.plain_call(call, callee, arguments, results)
    }

    /// Calls a variadic function such as `printf`, with `more` arguments after its `fixed` ones.
    pub fn call_variadic(
        &mut self,
        callee: Value,
        fixed: &[Value],
        more: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let mut call = ssa::Call::default();
        call.signature.fixed_arguments = Some(fixed.len() as u32);
        let arguments = [fixed, more].concat();
        self.plain_call(call, callee, &arguments, results)
    }

    /// Calls the function at an address, as C calls one with this signature.
    ///
    /// For a struct, give its address. A struct result comes back as the address of a slot, which
    /// this call overwrites when it runs again.
    pub fn call_as(
        &mut self,
        signature: &Signature,
        callee: Value,
        arguments: &[Value],
    ) -> Vec<Value> {
        let made = self.make_call(signature, callee, arguments, None);
        self.call_results(signature, made)
    }

    /// Ends the current block with a call that replaces this function's frame, so that a chain of
    /// such calls takes no stack. No argument may point into the frame.
    ///
    /// The callee must have this function's convention and results. If any argument goes on the
    /// stack, it must have the same parameters too. Anything else is an error, and never an
    /// ordinary call. On Wasm this uses the tail-call feature.
    pub fn tail_call(&mut self, signature: &Signature, callee: Value, arguments: &[Value]) {
        let Some(lowered) = self.lower(signature) else {
            return;
        };
        let Some(caller) = self.own_signature() else {
            return;
        };
        let Some(arguments) = self.expect("the call", arguments, &lowered.parameter_types()) else {
            return;
        };
        if signature.inner.fixed_count.is_some() && caller.signature.fixed_arguments.is_some() {
            let message = "a variadic function cannot make a tail call to a variadic one";
            return self.draft.fail(message);
        }
        let arguments = self.emit(|code, _| lowered.pass_tail_arguments(code, &caller, &arguments));
        let Some(arguments) = self.accept(arguments) else {
            return;
        };
        let call = ssa::Call {
            tail: TailCall::Required,
            ..signature.call(&lowered)
        };
        let results = self.add_call(call, callee, &arguments, &lowered.result_carrier_types());
        self.terminate(Terminator::Return(results.into()), &[]);
    }

    /// In a [variadic](Signature::variadic) function, makes a `va_list` of the arguments after the
    /// fixed ones, and returns its address. The list needs no `va_end`.
    pub fn va_start(&mut self) -> Value {
        let list = self.new_va_list();
        self.add_inst(Opcode::Intrinsic(Intrinsic::VaStart), &[], &[list]);
        list
    }

    /// Copies the `va_list` at an address, and returns the address of the copy.
    pub fn va_copy(&mut self, list: Value) -> Value {
        let copy = self.new_va_list();
        self.add_inst(Opcode::Intrinsic(Intrinsic::VaCopy), &[], &[copy, list]);
        copy
    }

    /// Takes the next argument from the `va_list` at an address. C passes a `float` there as a
    /// [`Type::F64`].
    ///
    /// A struct comes back as the address of a slot, which this overwrites when it runs again.
    pub fn va_arg(&mut self, layout: impl Into<Layout>, list: Value) -> Value {
        let Some(layout) = self.accept(layout.into().0) else {
            return self.stand_in(self.address_type);
        };
        let list = self.expect("`va_arg`", &[list], &[self.address_type]);
        let read = list.map(|list| self.emit(|code, abi| abi.va_arg(code, list[0], &layout)));
        match read.and_then(|read| self.accept(read)) {
            Some(argument) => Value(argument),
            None => self.stand_in(self.address_type),
        }
    }

    fn new_va_list(&mut self) -> Value {
        let list = self.emit(|code, abi| abi.new_va_list(code));
        match self.accept(list) {
            Some(list) => Value(list),
            None => self.stand_in(self.address_type),
        }
    }

    fn lower(&mut self, signature: &Signature) -> Option<LoweredSignature> {
        let lowered = match &signature.first_misuse {
            Some(error) => Err(error.clone()),
            None => self.c_abi.lower(&signature.inner),
        };
        self.accept(lowered)
    }

    /// The function's signature, or if it was begun without one, a signature with its results.
    fn own_signature(&mut self) -> Option<LoweredSignature> {
        if self.signature.is_some() {
            return self.signature.clone();
        }
        let results = self.function.results.iter().map(|&ty| Type(ty));
        let signature = results.fold(Signature::new(), Signature::result);
        self.lower(&signature)
    }

    /// The values that a return instruction gives for these results.
    pub(super) fn result_carriers(&mut self, results: &[Value]) -> Vec<ValueId> {
        let Some(lowered) = self.signature.clone() else {
            return self.draft.check_all(results);
        };
        match self.expect("`ret`", results, &lowered.result_types()) {
            Some(results) => self.emit(|code, _| lowered.pass_results(code, &results)),
            None => Vec::new(),
        }
    }

    /// Adds a call, with the code that prepares its arguments. Returns `None` after a misuse.
    pub(super) fn make_call(
        &mut self,
        signature: &Signature,
        callee: Value,
        arguments: &[Value],
        handler: Option<ir_core::HandlerId>,
    ) -> Option<MadeCall> {
        let lowered = self.lower(signature)?;
        let arguments = self.expect("the call", arguments, &lowered.parameter_types())?;
        let arguments = self.emit(|code, _| lowered.pass_arguments(code, &arguments));
        let call = ssa::Call {
            handler,
            ..signature.call(&lowered)
        };
        let carriers = self.add_call(call, callee, &arguments, &lowered.result_carrier_types());
        Some(MadeCall {
            lowered,
            arguments,
            carriers,
        })
    }

    /// Adds the code that takes a call's results out of their carriers.
    pub(super) fn call_results(
        &mut self,
        signature: &Signature,
        made: Option<MadeCall>,
    ) -> Vec<Value> {
        let Some(call) = made else {
            return self.stand_ins(&signature.inner.results);
        };
        let results = self.emit(|code, abi| {
            abi.receive_results(code, &call.lowered, &call.arguments, &call.carriers)
        });
        results.into_iter().map(Value).collect()
    }

    /// One value for each item of a list. The function will be refused, so any type will do.
    fn stand_ins<T>(&mut self, items: &[T]) -> Vec<Value> {
        vec![self.stand_in(self.address_type); items.len()]
    }

    fn plain_call(
        &mut self,
        call: ssa::Call,
        callee: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let arguments = self.draft.check_all(arguments);
        let result_types: Vec<_> = results.iter().map(|ty| ty.0).collect();
        let results = self.add_call(call, callee, &arguments, &result_types);
        results.into_iter().map(Value).collect()
    }

    fn add_call(
        &mut self,
        call: ssa::Call,
        callee: Value,
        arguments: &[ValueId],
        result_types: &[ir_core::Type],
    ) -> Vec<ValueId> {
        let values = &mut self.draft.values;
        let results: Vec<ValueId> = result_types.iter().map(|&ty| values.opaque(ty)).collect();
        let mut operands = vec![callee];
        operands.extend(arguments.iter().copied().map(Value));
        self.add_inst(Opcode::Call(Box::new(call)), &results, &operands);
        results
    }
}
