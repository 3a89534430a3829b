//! The description of a call instruction in a client's own machine code.

use ir_core::finished::{self, Callee};
use ir_core::target::{self, RegSet};

use crate::{ConventionId, Place, Symbol, Value};

/// What a call instruction calls, and how.
///
/// Give it to [`Instruction::call`](crate::Instruction::call).
#[derive(Clone, Debug)]
#[must_use]
pub struct Call {
    /// Its clobbers stay empty until the function is finished, when the target is at hand.
    pub(super) inner: finished::Call,
    pub(super) convention: target::ConventionId,
}

impl Call {
    /// Describes a call to a named function.
    pub fn direct(callee: Symbol) -> Self {
        Self::to(Callee::Symbol(callee.0))
    }

    /// Describes a call to an address, such as the [`contents`](crate::CodeBuilder::contents) of a
    /// register.
    pub fn indirect(address: Value) -> Self {
        Self::to(Callee::Value(address.0))
    }

    /// Adds a place that carries an argument, so a debugger can find the callee's entry values.
    pub fn argument(mut self, place: impl Into<Place>) -> Self {
        self.inner.arguments.push(place.into().0);
        self
    }

    /// Says that the callee follows this calling convention, and not the target's default one.
    pub fn convention(mut self, convention: ConventionId) -> Self {
        self.convention = convention.0;
        self
    }

    /// Marks a tail call: the instruction jumps, and the callee returns to this function's caller.
    pub fn tail(mut self) -> Self {
        self.inner.is_tail = true;
        self
    }

    /// Says that the call has a delay slot: the next instruction runs before the callee does.
    pub fn delay_slot(mut self) -> Self {
        self.inner.has_delay_slot = true;
        self
    }

    /// Says that the callee may return twice, as `setjmp` does. Nothing is then assumed about
    /// registers and spill slots after the call.
    pub fn returns_twice(mut self) -> Self {
        self.inner.returns_twice = true;
        self
    }

    /// Marks a call that is part of setting up the frame, such as a stack probe, and that stands
    /// for no call in the source.
    pub fn frame_setup(mut self) -> Self {
        self.inner.is_frame_setup = true;
        self
    }

    fn to(callee: Callee) -> Self {
        let inner = finished::Call {
            callee,
            arguments: Default::default(),
            clobbers: RegSet::EMPTY,
            is_tail: false,
            has_delay_slot: false,
            returns_twice: false,
            is_frame_setup: false,
        };
        Self {
            inner,
            convention: target::ConventionId::DEFAULT,
        }
    }
}
