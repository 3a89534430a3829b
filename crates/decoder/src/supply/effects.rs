//! Turns the writes and calls of an instruction into effects.

use ir_core::finished::{Call, Callee, Effect, FrameEffect, Function};
use ir_core::target::{ConventionId, RegSet};
use ir_core::{Place, Recipe, Storage, Type, ValueId};

use super::Code;
use super::slots::Slots;
use super::unwinding::frame_effects;
use crate::frame::State;
use crate::instruction::{Cell, Destination, Flow, Instruction, Term, Write};

/// The functions of the C library that may return twice, without their leading underscores.
const RETURNING_TWICE: [&str; 5] = ["setjmp", "sigsetjmp", "savectx", "vfork", "getcontext"];

/// Appends the effects of instructions to a function.
pub(super) struct Describer<'a> {
    code: &'a Code<'a>,
    /// `None` in an outermost frame that loses its CFA, where no debugger could find a slot.
    slots: Option<Slots<'a>>,
    /// The client says what memory holds, perhaps at addresses that we take for those of spills.
    tells_contents: bool,
}

impl<'a> Describer<'a> {
    pub(super) fn new(code: &'a Code<'a>) -> Self {
        let mut reached = code.frames.reached(code.listing);
        let keeps_cfa = reached.all(|(.., state)| state.finds_cfa());
        Self {
            code,
            slots: keeps_cfa.then(|| Slots::new(code)),
            tells_contents: code.outline.function.tells_contents(),
        }
    }

    /// The effect that has to come before a call, so that it holds while the callee runs.
    pub(super) fn prelude(&mut self, index: usize, function: &mut Function) -> Option<Effect> {
        let Flow::Call(_) = self.code.listing.instructions[index].flow else {
            return None;
        };
        let state = self.code.frames.before[index].as_ref()?;
        let slots = self.slots.as_mut()?;
        let bytes = slots.lost_in_call(index, state)?;
        Some(Effect::Clobber(slots.place(bytes, &mut function.frame)))
    }

    /// Appends an instruction's effects, and those that the client has `given` it.
    pub(super) fn describe(&mut self, index: usize, given: &[Effect], function: &mut Function) {
        let code = self.code;
        let target = &code.module.target;
        let instruction = &code.listing.instructions[index];
        let before = code.frames.before[index].as_ref().expect("it can run");
        let after = code.frames.rules.after(instruction, before);
        let changes = frame_effects(instruction, before, &after, target);
        for write in &instruction.writes {
            let register = write.to.as_register();
            let is_covered = changes.iter().any(|change| match change {
                FrameEffect::MoveStack(_) | FrameEffect::ResetStack(_) => {
                    register == Some(target.stack_pointer)
                }
                FrameEffect::SetFramePointer(_) => register == target.frame_pointer,
                _ => false,
            });
            if !is_covered {
                self.add_write(write, before, &after, given, function);
            }
        }
        let has_call = given.iter().any(|it| matches!(it, Effect::Call(_)));
        if !has_call && let Some(call) = self.call(instruction, before, function) {
            function.effects.push(Effect::Call(Box::new(call)));
        }
        if instruction.fault.is_some() || (self.tells_contents && instruction.is_system_call) {
            function.effects.push(Effect::Store);
        }
        let is_signed = function.header.protection.signing_key.is_some();
        let changes = changes.into_iter();
        let changes = changes.filter(|&it| is_signed || it != FrameEffect::Authenticate);
        function.effects.extend(changes.map(Effect::Frame));
        let kept = given.iter().filter(|it| !matches!(it, Effect::Frame(_)));
        function.effects.extend(kept.cloned());
    }

    fn add_write(
        &mut self,
        write: &Write,
        before: &State,
        after: &State,
        given: &[Effect],
        function: &mut Function,
    ) {
        let place = self.place(write.to, before, function);
        let may_be_the_programs = match write.to {
            Cell::Memory(_) => self.tells_contents || place.is_none(),
            Cell::Register(_) => false,
        };
        if may_be_the_programs && !given.iter().any(Effect::is_store) {
            function.effects.push(Effect::Store);
        }
        let Some(to) = place else {
            return;
        };
        // The client may know better, as when a JIT patches a constant later on.
        let mut overridden = given.iter().filter_map(Effect::written);
        if overridden.any(|place| place.overlaps(to)) || self.is_unsafe(to, after, function) {
            function.effects.push(Effect::Clobber(to));
            return;
        }
        let is_zero_extended = matches!(write.to, Cell::Register(_)) && to.bits <= 64;
        let first_effect = function.effects.len();
        if let Term::Read(cell) = write.from
            && let Some(from) = self.place(cell, before, function)
        {
            function.effects.push(Effect::Copy { to, from });
            // A copy brings along values of any width, but does not say that the rest is zero.
            if !is_zero_extended || from.bits >= to.bits {
                return;
            }
        }
        if let Some(value) = self.value(&write.from, before, function) {
            function.effects.push(Effect::Define {
                place: to,
                value,
                is_zero_extended,
            });
        }
        if function.effects.len() == first_effect {
            function.effects.push(Effect::Clobber(to));
        }
    }

    /// Whether a place lies where a signal handler may overwrite it.
    fn is_unsafe(&self, place: Place, state: &State, function: &Function) -> bool {
        let (Storage::Slot(slot), Some(top)) = (place.storage, state.stack_pointer) else {
            return false;
        };
        function.frame.slots[slot].offset < top - self.code.frames.rules.red_zone()
    }

    /// The place that a cell is, unless it is memory that is not known to be in the frame.
    fn place(&mut self, cell: Cell, state: &State, function: &mut Function) -> Option<Place> {
        match cell {
            Cell::Register(place) => Some(place),
            Cell::Memory(memory) => {
                let bytes = self.code.frames.rules.locate(memory, state)?;
                Some(self.slots.as_mut()?.place(bytes, &mut function.frame))
            }
        }
    }

    fn value(&mut self, term: &Term, state: &State, function: &mut Function) -> Option<ValueId> {
        let ty = term.ty()?;
        let recipe = match *term {
            Term::Constant(_, number) => Recipe::Const(number),
            Term::Symbol(symbol, offset) => Recipe::Symbol(symbol, offset),
            Term::Read(cell) => Recipe::Held(self.place(cell, state, function)?),
            Term::Operation(op, _, ref operands) => {
                let operands = operands.iter().map(|it| self.value(it, state, function));
                Recipe::op(op, &operands.collect::<Option<Vec<_>>>()?)
            }
            Term::Unknown | Term::Relative => return None,
        };
        Some(function.values.intern(ty, recipe))
    }

    /// The call that an instruction makes, under the default convention.
    fn call(
        &self,
        instruction: &Instruction,
        state: &State,
        function: &mut Function,
    ) -> Option<Call> {
        let module = self.code.module;
        let target = &module.target;
        let (destination, is_tail) = match instruction.flow {
            Flow::Call(destination) => (destination, false),
            flow if flow.jumps_out() && self.code.frames.is_torn_down(state) => {
                (flow.jump_destination()?, true)
            }
            _ => return None,
        };
        let whole = |register| Place::low(Storage::Register(register), 64);
        let values = &mut function.values;
        let callee = match destination {
            Destination::Symbol(symbol) => Callee::Symbol(symbol),
            Destination::Offset(0) => Callee::Symbol(function.header.symbol),
            Destination::Register(register) => {
                Callee::Value(values.intern(Type::I64, Recipe::Held(whole(register))))
            }
            _ => Callee::Value(values.opaque(Type::I64)),
        };
        let symbol = match callee {
            Callee::Symbol(symbol) => module.symbols.get(symbol),
            Callee::Value(_) => None,
        };
        let name = symbol.map(|symbol| symbol.name.trim_start_matches('_'));
        // What a register holds at the call is true whether or not the callee reads it.
        let registers = &target.conventions[ConventionId::DEFAULT].integer_arguments;
        // A function with a convention of its own is likely to call others that have it too.
        let clobbers = target.clobbered_by(ConventionId::DEFAULT)
            | target.clobbered_by(function.header.convention);
        Some(Call {
            callee,
            arguments: registers.iter().copied().map(whole).collect(),
            clobbers: if is_tail { RegSet::EMPTY } else { clobbers },
            is_tail,
            has_delay_slot: false,
            returns_twice: name.is_some_and(|name| RETURNING_TWICE.contains(&name)),
            is_frame_setup: false,
        })
    }
}
