//! Builds the atomic operations that a machine lacks from those that it has.
//!
//! Most become a loop around a compare-exchange. One of 128 bits calls the `__atomic` library, and
//! on a target without threads all are plain loads and stores.

use ir_core::ssa::{Access, Atomic, Builder, Function, Inst, Opcode, Order, Terminator};
use ir_core::{Edge, Error, Op, Slot, SlotRole, Type, ValueId};

use super::edit::{add_slot, all_insts, call_runtime, edge_with, rewrite, split_block};
use crate::context::Context;

/// The most bits that one instruction accesses atomically.
const WORD_BITS: u32 = 64;
/// C's `memory_order_seq_cst`, which is strong enough for every order.
const MEMORY_ORDER_SEQ_CST: u64 = 5;

pub(super) fn expand_atomics(function: &mut Function, context: Context) -> Result<(), Error> {
    let is_unsupported = |inst| unsupported_access(function, inst, context).is_some();
    if !all_insts(function).any(is_unsupported) {
        return Ok(());
    }
    let mut first_error = None;
    rewrite(function, |builder, inst| {
        let Some(access) = unsupported_access(builder.function, &inst, context) else {
            return builder.append(inst);
        };
        let mut expander = Expander {
            builder,
            context,
            access,
        };
        if let Err(error) = expander.expand(&inst) {
            first_error.get_or_insert(inst.origin.blame(error));
        }
    });
    first_error.map_or(Ok(()), Err)
}

/// The access of an instruction, if that is atomic and the machine cannot do it as it stands.
fn unsupported_access(function: &Function, inst: &Inst, context: Context) -> Option<Access> {
    let (atomic, access) = match inst.opcode {
        Opcode::Load(access) | Opcode::Store(access) if access.is_atomic() => (None, access),
        Opcode::Atomic(atomic, access) => (Some(atomic), access),
        _ => return None,
    };
    // A store has no result, and takes its value first. A fence has no value at all.
    let accessed = inst.results().first().or(inst.args().first());
    let ty = accessed.map(|&value| function.values.ty(value));
    let is_wide = ty.is_some_and(|ty| ty.bits() > WORD_BITS);
    let is_lacking = atomic.is_some_and(|atomic| !context.machine.has_atomic(atomic, ty));
    (is_wide || is_lacking).then_some(access)
}

/// Expands one atomic instruction.
struct Expander<'a, 'f> {
    builder: &'a mut Builder<'f>,
    context: Context<'a>,
    /// The order, scope and address space of that instruction.
    access: Access,
}

impl Expander<'_, '_> {
    fn expand(&mut self, inst: &Inst) -> Result<(), Error> {
        let old = match (&inst.opcode, inst.args()) {
            (Opcode::Load(_), &[address]) => {
                let ty = self.builder.ty(inst.results()[0]);
                let bits = self.load(ty.as_int(), address, self.access.order);
                reinterpret(self.builder, bits, ty)
            }
            (Opcode::Store(_), &[value, address]) => {
                self.store(value, address);
                return Ok(());
            }
            (&Opcode::Atomic(atomic, _), &[address, ref operands @ ..]) => {
                self.read_modify_write(atomic, address, operands)?
            }
            // Only a target without threads lacks fences, and it has nothing to order.
            _ => return Ok(()),
        };
        let result = inst.results()[0];
        self.builder.function.values.replace(result, old);
        Ok(())
    }

    fn has_threads(&self) -> bool {
        self.context.target.features.has_threads
    }

    fn has_native(&self, atomic: Atomic, ty: Type) -> bool {
        ty.bits() <= WORD_BITS && self.context.machine.has_atomic(atomic, Some(ty))
    }

    /// Emits an operation that the machine has. `args` are the address and then the operands.
    fn native(&mut self, atomic: Atomic, args: &[ValueId]) -> ValueId {
        let ty = self.builder.ty(args[1]);
        let opcode = Opcode::Atomic(atomic, self.access);
        self.builder.produce(opcode, ty, args)
    }

    /// Updates memory, and returns what it held before.
    fn read_modify_write(
        &mut self,
        atomic: Atomic,
        address: ValueId,
        operands: &[ValueId],
    ) -> Result<ValueId, Error> {
        let value = operands[0];
        let ty = self.builder.ty(value);
        if !self.has_threads() {
            let old = self.builder.load(ty, address, 0, Access::PLAIN);
            let new = updated(self.builder, atomic, old, operands);
            self.builder.store(new, address, 0, Access::PLAIN);
            return Ok(old);
        }
        if atomic == Atomic::Sub && self.has_native(Atomic::Add, ty) {
            let zero = self.builder.constant(ty, 0);
            let negated = self.builder.binary(Op::Sub, zero, value);
            return Ok(self.native(Atomic::Add, &[address, negated]));
        }
        if atomic == Atomic::Exchange && self.has_native(atomic, ty.as_int()) {
            let bits = reinterpret(self.builder, value, ty.as_int());
            let old = self.native(atomic, &[address, bits]);
            return Ok(reinterpret(self.builder, old, ty));
        }
        if ty.bits() <= WORD_BITS && !self.has_native(Atomic::CompareExchange, ty.as_int()) {
            return Err(Error::new(format!(
                "the atomic operation `{atomic}` on {ty} is not supported on this target"
            )));
        }
        if atomic == Atomic::CompareExchange {
            return Ok(self.compare_exchange(address, value, operands[1]));
        }
        Ok(self.compare_exchange_loop(atomic, address, value))
    }

    /// Computes the new value from the last one seen, until no other thread has written in between.
    fn compare_exchange_loop(
        &mut self,
        atomic: Atomic,
        address: ValueId,
        value: ValueId,
    ) -> ValueId {
        let ty = self.builder.ty(value);
        let first_seen = self.load(ty.as_int(), address, Order::Relaxed);
        let split = split_block(self.builder, [first_seen]);

        let expected = self.builder.add_param(split.middle, ty.as_int());
        let old = reinterpret(self.builder, expected, ty);
        let new = updated(self.builder, atomic, old, &[value]);
        let new_bits = reinterpret(self.builder, new, ty.as_int());
        let found = self.compare_exchange(address, expected, new_bits);
        let has_succeeded = self.builder.binary(Op::Eq, found, expected);
        let edges = [Edge::to(split.end), edge_with(split.middle, [found])];
        self.builder
            .terminate(Terminator::Branch(has_succeeded), edges);

        self.builder.block = split.end;
        old
    }

    fn load(&mut self, ty: Type, address: ValueId, order: Order) -> ValueId {
        if !self.has_threads() {
            return self.builder.load(ty, address, 0, Access::PLAIN);
        }
        if ty.bits() <= WORD_BITS {
            let access = Access {
                order,
                ..self.access
            };
            return self.builder.load(ty, address, 0, access);
        }
        let args = [address, self.library_order()];
        call_runtime(self.builder, self.context, "__atomic_load_16", &[ty], &args)[0]
    }

    /// Stores a value of 128 bits. Every machine stores narrower ones itself.
    fn store(&mut self, value: ValueId, address: ValueId) {
        if !self.has_threads() {
            return self.builder.store(value, address, 0, Access::PLAIN);
        }
        let bits = reinterpret(self.builder, value, Type::I128);
        let args = [address, bits, self.library_order()];
        call_runtime(self.builder, self.context, "__atomic_store_16", &[], &args);
    }

    /// Stores `new` if memory holds `expected`, and returns what it held.
    fn compare_exchange(&mut self, address: ValueId, expected: ValueId, new: ValueId) -> ValueId {
        let ty = self.builder.ty(expected);
        if ty.bits() <= WORD_BITS {
            return self.native(Atomic::CompareExchange, &[address, expected, new]);
        }
        // The library takes what is expected in memory, and leaves there what it found.
        let address_type = self.builder.ty(address);
        let slot = Slot::new(SlotRole::Local, 16, 16);
        let cell = add_slot(self.builder.function, slot, address_type);
        self.builder.store(expected, cell, 0, Access::PLAIN);
        let success_order = self.library_order();
        let failure_order = self.library_order();
        let args = [address, cell, new, success_order, failure_order];
        let name = "__atomic_compare_exchange_16";
        call_runtime(self.builder, self.context, name, &[], &args);
        self.builder.load(ty, cell, 0, Access::PLAIN)
    }

    /// The memory order to pass to the `__atomic` library.
    fn library_order(&mut self) -> ValueId {
        self.builder.constant(Type::I32, MEMORY_ORDER_SEQ_CST)
    }
}

/// Bitcasts a value to a type of the same width, unless it has that type already.
fn reinterpret(builder: &mut Builder, value: ValueId, ty: Type) -> ValueId {
    if builder.ty(value) == ty {
        return value;
    }
    builder.compute(Op::Bitcast, ty, &[value])
}

/// Computes what an operation leaves in memory that held `old`.
fn updated(builder: &mut Builder, atomic: Atomic, old: ValueId, operands: &[ValueId]) -> ValueId {
    let value = operands[0];
    let ty = builder.ty(old);
    let mut update = Update {
        builder,
        old,
        value,
    };
    match atomic {
        Atomic::Exchange => value,
        Atomic::CompareExchange => update.choose(Op::Eq, operands[1], old),
        Atomic::Add => update.apply(Op::Add),
        Atomic::Sub => update.apply(Op::Sub),
        Atomic::And => update.apply(Op::And),
        Atomic::Or => update.apply(Op::Or),
        Atomic::Xor => update.apply(Op::Xor),
        Atomic::FAdd => update.apply(Op::FAdd),
        Atomic::FSub => update.apply(Op::FSub),
        Atomic::Nand => {
            let both = update.apply(Op::And);
            builder.binary_with(Op::Xor, both, -1)
        }
        Atomic::SMax => update.choose(Op::SGt, old, value),
        Atomic::SMin => update.choose(Op::SLt, old, value),
        Atomic::UMax => update.choose(Op::UGt, old, value),
        Atomic::UMin => update.choose(Op::ULt, old, value),
        Atomic::Increment => {
            let next = update.builder.binary_with(Op::Add, old, 1);
            let zero = update.builder.constant(ty, 0);
            update.choose(Op::ULt, next, zero)
        }
        Atomic::Decrement => {
            // Zero wraps to the largest number, which is never in range.
            let next = builder.binary_with(Op::Sub, old, 1);
            let is_in_range = builder.binary(Op::ULt, next, value);
            builder.select(is_in_range, next, value)
        }
        Atomic::SubIfEnough => {
            let difference = update.apply(Op::Sub);
            update.choose(Op::UGe, difference, old)
        }
        Atomic::SaturatingSub => {
            let difference = update.apply(Op::Sub);
            let zero = update.builder.constant(ty, 0);
            update.choose(Op::UGe, difference, zero)
        }
        Atomic::FMax => update.extreme_ignoring_nan(Op::FOGe),
        Atomic::FMin => update.extreme_ignoring_nan(Op::FOLe),
        Atomic::FMaximum => update.extreme_propagating_nan(Op::FOGt, Op::And),
        Atomic::FMinimum => update.extreme_propagating_nan(Op::FOLt, Op::Or),
        Atomic::Fence => unreachable!("a fence has no operands"),
    }
}

/// Computes with what memory held and with an atomic operation's first operand.
struct Update<'a, 'f> {
    builder: &'a mut Builder<'f>,
    old: ValueId,
    value: ValueId,
}

impl Update<'_, '_> {
    /// Computes `old op value`.
    fn apply(&mut self, op: Op) -> ValueId {
        self.builder.binary(op, self.old, self.value)
    }

    /// Gives `then` if `old comparison value` holds.
    fn choose(&mut self, comparison: Op, then: ValueId, otherwise: ValueId) -> ValueId {
        let holds = self.apply(comparison);
        self.builder.select(holds, then, otherwise)
    }

    /// C's `fmax` or `fmin`, for which a number beats a NaN.
    fn extreme_ignoring_nan(&mut self, keeps_old: Op) -> ValueId {
        let extreme = self.choose(keeps_old, self.old, self.value);
        let is_nan = self.builder.binary(Op::FUnordered, self.value, self.value);
        self.builder.select(is_nan, self.old, extreme)
    }

    /// IEEE 754's `maximum` or `minimum`, for which a NaN beats a number and -0 is less than +0.
    fn extreme_propagating_nan(&mut self, keeps_old: Op, merge_signs: Op) -> ValueId {
        let ty = self.builder.ty(self.old);
        let extreme = self.choose(keeps_old, self.old, self.value);
        // Equal numbers differ only in the sign of a zero.
        let old_bits = reinterpret(self.builder, self.old, ty.as_int());
        let value_bits = reinterpret(self.builder, self.value, ty.as_int());
        let merged_bits = self.builder.binary(merge_signs, old_bits, value_bits);
        let merged = reinterpret(self.builder, merged_bits, ty);
        let if_ordered = self.choose(Op::FOEq, merged, extreme);
        let nan = self.apply(Op::FAdd);
        self.choose(Op::FUnordered, nan, if_ordered)
    }
}
