//! The calls that a client reports to a [`RangeBuilder`], and their call sites.
//!
//! Invariant: the description of an argument reads no register that the callee may overwrite, and
//! at a tail call nothing of the caller at all.

use std::ops::Range;

use call_site::parameter_register;
use ir_core::finished::{self, Callee};
use ir_core::source::PositionId;
use ir_core::target::{ConventionId, RegSet};
use ir_core::{CallSite, CallTarget, Error, Module, Place};

use super::RangeBuilder;
use super::expressions::{Expression, ExpressionTable};
use crate::{Call, Symbol, Value};

/// A call instruction that the client reported.
#[derive(Clone, Debug)]
pub(super) struct GivenCall {
    pub(super) code: Range<u32>,
    /// `None` if the client does not say. An address is the number in the client's handle.
    callee: Option<Callee>,
    pub(super) is_tail: bool,
    pub(super) is_frame_setup: bool,
    convention: ConventionId,
    arguments: Vec<(Place, Value)>,
}

/// # Calls
///
/// While a callee runs, no variable is shown from a register that it may overwrite. If you report
/// any call, report them all, including the tail calls, because debuggers are told that the list is
/// complete.
impl RangeBuilder {
    /// Says that the range is a call instruction, which ends at its return address. `callee` is the
    /// function that it calls, if that is known. It follows the target's default convention.
    pub fn call(&mut self, code: Range<u32>, callee: Option<Symbol>) {
        self.add_call(GivenCall::plain(code, callee));
    }

    /// Does the same for a callee that follows another convention.
    pub fn call_with_convention(
        &mut self,
        code: Range<u32>,
        callee: Option<Symbol>,
        convention: crate::ConventionId,
    ) {
        self.add_call(GivenCall {
            convention: convention.0,
            ..GivenCall::plain(code, callee)
        });
    }

    /// Says that the range is a jump to another function, which returns to this one's caller.
    pub fn tail_call(&mut self, code: Range<u32>, callee: Option<Symbol>) {
        self.add_call(GivenCall {
            is_tail: true,
            ..GivenCall::plain(code, callee)
        });
    }

    /// Describes a call in full: its target, its convention and its arguments. The range ends at
    /// the return address, and so includes any delay slot.
    ///
    /// `values` has an [expression](#expressions) for each [argument](Call::argument) of the call.
    /// These give the callee its [entry values](Self::entry_value). A debugger evaluates them while
    /// the callee runs, so they must [`load`](Self::load) only memory that the callee leaves alone.
    /// An argument is left out if its value reads a register that the callee may overwrite, or if
    /// it is not passed in the low 64 bits of a register.
    ///
    /// ```
    /// # use dwarfsmith::*;
    /// # let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    /// # let rbx = target.register("rbx")?;
    /// # let rdi = target.register("rdi")?;
    /// # let mut module = Module::new(target);
    /// # let file = module.file("f.c", ".");
    /// # let scope = module.function_scope("f", file, 1, None);
    /// # let symbol = module.declare_function("f", Linkage::External);
    /// # let notify = module.declare_function("notify", Linkage::External);
    /// // mov rdi, rbx; call notify
    /// let code = [0x48, 0x89, 0xdf, 0xe8, 0, 0, 0, 0];
    /// let mut ranges = RangeBuilder::new(symbol, Some(scope), &code);
    /// let kept = ranges.contents(rbx);
    /// ranges.call_site(3..8, Call::direct(notify).argument(rdi), &[kept]);
    /// module.define(ranges)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn call_site(&mut self, code: Range<u32>, call: Call, values: &[Value]) {
        let Call { inner, convention } = call;
        if inner.arguments.len() != values.len() {
            self.draft.fail(format_args!(
                "the call at {:#x} has {} arguments, and {} values for them",
                code.start,
                inner.arguments.len(),
                values.len()
            ));
        }
        if let Callee::Value(address) = inner.callee {
            self.check_value(Value(address));
        }
        for &value in values {
            self.check_value(value);
        }
        let places = inner.arguments.into_iter();
        self.add_call(GivenCall {
            code,
            callee: Some(inner.callee),
            is_tail: inner.is_tail,
            is_frame_setup: inner.is_frame_setup,
            convention,
            arguments: places.zip(values.iter().copied()).collect(),
        });
    }

    fn add_call(&mut self, call: GivenCall) {
        self.check_range(&call.code);
        if !call.code.is_empty() {
            self.calls.push(call);
        }
    }
}

impl GivenCall {
    fn plain(code: Range<u32>, callee: Option<Symbol>) -> Self {
        Self {
            code,
            callee: callee.map(|symbol| Callee::Symbol(symbol.0)),
            is_tail: false,
            is_frame_setup: false,
            convention: ConventionId::DEFAULT,
            arguments: Vec::new(),
        }
    }

    /// Checks whatever the call refers to. The other methods rely on that.
    pub(super) fn check(&self, table: &ExpressionTable, module: &Module) -> Result<(), Error> {
        let target = &module.target;
        if !target.conventions.is_valid(self.convention) {
            return Err(Error::new("a call's convention belongs to another target"));
        }
        let places = self.arguments.iter().map(|&(place, _)| place);
        let mut registers = places.filter_map(parameter_register);
        if !registers.all(|register| target.registers.is_valid(register)) {
            return Err(Error::new("a register belongs to another target"));
        }
        match self.callee {
            Some(Callee::Symbol(symbol)) if !module.symbols.is_valid(symbol) => {
                Err(Error::new("a callee belongs to another module"))
            }
            Some(Callee::Value(address)) => table.check_address(table.get(Value(address)).value),
            Some(Callee::Symbol(_)) | None => Ok(()),
        }
    }

    /// The registers that the callee may overwrite.
    pub(super) fn clobbers(&self, module: &Module) -> RegSet {
        module.target.clobbered_by(self.convention)
    }

    /// Whether something else than its site has to tell of the call: the graph of tail calls reads
    /// effects, and a call that sets up the frame has no site.
    pub(super) fn has_effect(&self) -> bool {
        self.is_tail || self.is_frame_setup
    }

    pub(super) fn effect(
        &self,
        function: &mut finished::Function,
        module: &Module,
    ) -> finished::Effect {
        let callee = match self.callee {
            Some(callee @ Callee::Symbol(_)) => callee,
            Some(Callee::Value(_)) | None => {
                Callee::Value(function.values.opaque(module.target.address_type()))
            }
        };
        finished::Effect::Call(Box::new(finished::Call {
            callee,
            arguments: Default::default(),
            clobbers: self.clobbers(module),
            is_tail: self.is_tail,
            has_delay_slot: false,
            returns_twice: false,
            is_frame_setup: self.is_frame_setup,
        }))
    }

    /// Describes the call, as far as a debugger can evaluate that while the callee runs.
    pub(super) fn site(
        &self,
        position: Option<PositionId>,
        table: &ExpressionTable,
        module: &Module,
    ) -> CallSite {
        let clobbers = self.clobbers(module);
        let survives = |expression: Expression| {
            // After a tail call there is no caller's frame to unwind to.
            if self.is_tail {
                expression.registers.is_empty() && !expression.uses_frame
            } else {
                (expression.registers & clobbers).is_empty()
            }
        };
        let target = match self.callee {
            Some(Callee::Symbol(symbol)) => CallTarget::Symbol(symbol),
            Some(Callee::Value(address)) => match table.get(Value(address)) {
                address if survives(address) => CallTarget::Surviving(address.value),
                address => CallTarget::Clobbered(address.value),
            },
            None => CallTarget::Unknown,
        };
        let mut site = CallSite {
            code: self.code.clone(),
            position,
            target,
            is_tail: self.is_tail,
            is_dead_end: false,
            arguments: Default::default(),
        };
        for &(place, value) in &self.arguments {
            let expression = table.get(value);
            if let Some(register) = parameter_register(place)
                && survives(expression)
            {
                site.arguments.push((register, expression.value));
            }
        }
        site
    }
}
