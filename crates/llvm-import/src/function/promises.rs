//! Turns what the IR says about memory into promises, by which a debugger reads values from there.
//!
//! Type-based alias metadata is not used. It says which accesses may be reordered, but a store of
//! another type may well reuse memory that is never loaded again, and a debugger would still look.

use std::ops::Range;

use ir_core::ssa::{CallPromise, Inst, Opcode, Promise, Unaliased};
use ir_core::{Op, Recipe, ValueId};

use super::Body;
use super::abi::ArgumentList;
use crate::Result;
use crate::attributes::FunctionAttributes;
use crate::debug::Point;
use crate::effects::PointerUse;
use crate::types::Scalars;

/// How many additions we look through for the object that an address points into.
const MAX_ADDITIONS: usize = 8;

impl ArgumentList {
    /// Notes what the callee does with the pointer that is about to be added.
    pub(super) fn promise_pointer(&mut self, usage: PointerUse) {
        let index = self.carriers.len();
        if usage.is_borrowed {
            self.promise.borrowed.insert(index);
        }
        if usage.is_never_written {
            self.promise.unwritten.insert(index);
        }
    }
}

impl Body<'_, '_> {
    /// Only a function with debug information has any use for promises.
    fn wants_promises(&self) -> bool {
        self.code.function.header.entity.is_some()
    }

    pub(super) fn promise_parameter(&mut self, parameter: ValueId, usage: PointerUse) {
        if usage.is_unaliased && self.wants_promises() {
            self.code.function.unaliased.push(Unaliased {
                parameter,
                is_read_only: usage.is_never_written,
                is_lasting: usage.is_dereferenceable,
            });
        }
    }

    /// Translates `inttoptr`. Unlike `getelementptr`, it may lead from one object into another, as a
    /// relative pointer does.
    pub(super) fn int_to_ptr(&mut self) -> Result<Scalars> {
        let addresses = self.convert(Op::Copy)?;
        self.leaves_constants |= addresses.iter().any(|&it| self.is_in_constant(it));
        Ok(addresses)
    }

    /// Translates `ptrtoint`.
    pub(super) fn ptr_to_int(&mut self) -> Result<Scalars> {
        let numbers = self.convert(Op::Copy)?;
        if !self.code.function.unaliased.is_empty() {
            self.addresses_as_numbers.extend_from_slice(&numbers);
        }
        Ok(numbers)
    }

    /// Withdraws the promise about each parameter whose address has become a number. The code
    /// generator would take any sum of that for an address in the same object.
    pub(super) fn withdraw_promises(&mut self) {
        for address in std::mem::take(&mut self.addresses_as_numbers) {
            let base = self.base_of(address);
            let unaliased = &mut self.code.function.unaliased;
            match base {
                Some(base) => unaliased.retain(|it| it.parameter != base),
                None => unaliased.clear(),
            }
        }
    }

    /// The first term of an address, or `None` if it has too many.
    fn base_of(&self, mut address: ValueId) -> Option<ValueId> {
        for _ in 0..=MAX_ADDITIONS {
            address = self.values().resolve(address);
            match self.values().made_by(Op::Add, address) {
                Some([base, ..]) => address = base,
                None => return Some(address),
            }
        }
        None
    }

    /// Whether an address is that of a constant global, plus anything.
    fn is_in_constant(&self, address: ValueId) -> bool {
        let Some(base) = self.base_of(address) else {
            return false;
        };
        match self.values().recipe(base) {
            Recipe::Symbol(symbol, _) => self.context.symbols.is_constant[symbol],
            _ => false,
        }
    }

    /// Marks the loads from `start` on, if they read a constant global at this address.
    pub(super) fn promise_if_constant(&mut self, address: ValueId, start: Point) {
        if !self.leaves_constants && self.is_in_constant(address) {
            self.promise_loads(start, Promise::Immutable);
        }
    }

    /// Gives a promise to the loads from `start` on that have none.
    pub(super) fn promise_loads(&mut self, start: Point, promise: Promise) {
        if !self.wants_promises() {
            return;
        }
        let insts = &mut self.code.function.blocks[start.block].insts[start.index as usize..];
        let is_bare_load = |inst: &&mut Inst| {
            matches!(inst.opcode, Opcode::Load(_)) && inst.promise == Promise::None
        };
        for load in insts.iter_mut().filter(is_bare_load) {
            load.promise = promise;
        }
    }

    /// Marks the call that was just added. `promise` is what the attributes of its arguments say,
    /// and `declared` are the indices of the arguments that the text has.
    pub(super) fn promise_call(
        &mut self,
        mut promise: CallPromise,
        declared: Range<usize>,
        attributes: FunctionAttributes,
    ) {
        let spares_arguments = attributes.has(FunctionAttributes::WRITES_NO_ARGUMENT_MEMORY);
        if spares_arguments {
            declared.for_each(|index| promise.unwritten.insert(index));
        }
        // It takes a write to let another thread go ahead.
        let writes_nothing =
            spares_arguments && attributes.has(FunctionAttributes::WRITES_NO_HIDDEN_MEMORY);
        promise.is_confined = attributes.has(FunctionAttributes::WRITES_NO_OTHER_MEMORY)
            && (writes_nothing || attributes.has(FunctionAttributes::NEVER_SYNCHRONISES));
        if promise != CallPromise::default() && self.wants_promises() {
            let insts = &mut self.code.function.blocks[self.code.block].insts;
            insts.last_mut().expect("it was just added").promise = Promise::Call(promise);
        }
    }
}
