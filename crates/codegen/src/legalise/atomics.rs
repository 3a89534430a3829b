//! Builds the atomic operations that a machine lacks from those that it has.
//!
//! Most become a loop around a compare-exchange. One of 128 bits calls the `__atomic` library, and where
//! only one thread runs, all are plain loads and stores.

use ir_core::ssa::{Access, Atomic, Builder, Function, Inst, Opcode, Order, Terminator};
use ir_core::{Edge, Error, Op, Recipe, Slot, SlotRole, Type, ValueId};

use super::{call_runtime, rewrite, split_block};
use crate::Context;

/// The most bits that one instruction accesses atomically.
const WORD_BITS: u32 = 64;

pub(super) fn expand_atomics(function: &mut Function, context: Context) -> Result<(), Error> {
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    if !insts.any(|inst| lacked(function, inst, context).is_some()) {
        return Ok(());
    }
    let mut verdict = Ok(());
    rewrite(function, |builder, inst| {
        match lacked(builder.function, &inst, context) {
            Some(access) => {
                verdict = verdict.clone().and(
                    Expander {
                        builder,
                        context,
                        access,
                    }
                    .inst(&inst),
                )
            }
            None => builder.append(inst),
        }
    });
    verdict
}

/// The access of an atomic instruction that the machine cannot do as it stands.
fn lacked(function: &Function, inst: &Inst, context: Context) -> Option<Access> {
    let ty = || {
        inst.results()
            .iter()
            .chain(inst.args())
            .next()
            .map(|&value| function.values.ty(value))
    };
    let is_wide = || ty().is_some_and(|ty| ty.bits() > WORD_BITS);
    match inst.opcode {
        Opcode::Load(access) | Opcode::Store(access) if access.is_atomic() && is_wide() => {
            Some(access)
        }
        Opcode::Atomic(atomic, access)
            if is_wide() || !context.machine.has_atomic(atomic, ty()) =>
        {
            Some(access)
        }
        _ => None,
    }
}

struct Expander<'a, 'f> {
    builder: &'a mut Builder<'f>,
    context: Context<'a>,
    access: Access,
}

impl Expander<'_, '_> {
    fn inst(&mut self, inst: &Inst) -> Result<(), Error> {
        let found = match (&inst.opcode, inst.args()) {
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
                self.update(atomic, address, operands)?
            }
            // A fence, with no other thread to order anything for.
            _ => return Ok(()),
        };
        self.builder
            .function
            .values
            .replace(inst.results()[0], found);
        Ok(())
    }

    fn has(&self, atomic: Atomic, ty: Type) -> bool {
        ty.bits() <= WORD_BITS && self.context.machine.has_atomic(atomic, Some(ty))
    }

    fn native(&mut self, atomic: Atomic, args: &[ValueId]) -> ValueId {
        self.builder.produce(
            Opcode::Atomic(atomic, self.access),
            self.builder.ty(args[1]),
            args,
        )
    }

    fn update(
        &mut self,
        atomic: Atomic,
        address: ValueId,
        operands: &[ValueId],
    ) -> Result<ValueId, Error> {
        let (value, ty) = (operands[0], self.builder.ty(operands[0]));
        Ok(match atomic {
            _ if !self.context.target.features.has_threads => {
                let old = self.builder.load(ty, address, 0, Access::PLAIN);
                let new = updated(self.builder, atomic, old, operands);
                self.builder.store(new, address, 0, Access::PLAIN);
                old
            }
            Atomic::Sub if self.has(Atomic::Add, ty) => {
                let zero = self.builder.constant(ty, 0);
                let negated = self.builder.binary(Op::Sub, zero, value);
                self.native(Atomic::Add, &[address, negated])
            }
            Atomic::Exchange if self.has(atomic, ty.as_int()) => {
                let bits = reinterpret(self.builder, value, ty.as_int());
                let old = self.native(atomic, &[address, bits]);
                reinterpret(self.builder, old, ty)
            }
            _ if ty.bits() <= WORD_BITS && !self.has(Atomic::CompareExchange, ty.as_int()) => {
                let what = format!("the atomic operation `{atomic}` on {ty}");
                return Err(Error::new(format!(
                    "{what} is not supported on this target"
                )));
            }
            Atomic::CompareExchange => self.compare_exchange(address, value, operands[1]),
            _ => self.retry(atomic, address, value),
        })
    }

    /// Computes the new value from the last one seen, until no other thread has got in between.
    fn retry(&mut self, atomic: Atomic, address: ValueId, value: ValueId) -> ValueId {
        let ty = self.builder.ty(value);
        let first = self.load(ty.as_int(), address, Order::Relaxed);
        let (attempt, done) = split_block(self.builder, [first]);
        let expected = self.builder.add_param(attempt, ty.as_int());
        let old = reinterpret(self.builder, expected, ty);
        let new = updated(self.builder, atomic, old, &[value]);
        let new = reinterpret(self.builder, new, ty.as_int());
        let found = self.compare_exchange(address, expected, new);
        let has_succeeded = self.builder.binary(Op::Eq, found, expected);
        let again = Edge {
            target: attempt,
            args: [found].into_iter().collect(),
        };
        self.builder
            .terminate(Terminator::Branch(has_succeeded), [Edge::to(done), again]);
        self.builder.block = done;
        old
    }

    fn load(&mut self, ty: Type, address: ValueId, order: Order) -> ValueId {
        if !self.context.target.features.has_threads {
            self.builder.load(ty, address, 0, Access::PLAIN)
        } else if ty.bits() <= WORD_BITS {
            self.builder.load(
                ty,
                address,
                0,
                Access {
                    order,
                    ..self.access
                },
            )
        } else {
            let order = self.sequential();
            call_runtime(
                self.builder,
                self.context,
                "__atomic_load_16",
                &[ty],
                &[address, order],
            )[0]
        }
    }

    fn store(&mut self, value: ValueId, address: ValueId) {
        if self.context.target.features.has_threads {
            let args = [
                address,
                reinterpret(self.builder, value, Type::I128),
                self.sequential(),
            ];
            call_runtime(self.builder, self.context, "__atomic_store_16", &[], &args);
        } else {
            self.builder.store(value, address, 0, Access::PLAIN);
        }
    }

    fn compare_exchange(&mut self, address: ValueId, expected: ValueId, new: ValueId) -> ValueId {
        let ty = self.builder.ty(expected);
        if ty.bits() <= WORD_BITS {
            return self.native(Atomic::CompareExchange, &[address, expected, new]);
        }
        // The library takes what is expected in memory, and leaves there what it found.
        let slot = self
            .builder
            .function
            .frame
            .slots
            .push(Slot::new(SlotRole::Local, 16, 16));
        let cell = self
            .builder
            .function
            .values
            .intern(self.builder.ty(address), Recipe::Slot(slot, 0));
        self.builder.store(expected, cell, 0, Access::PLAIN);
        let args = [address, cell, new, self.sequential(), self.sequential()];
        call_runtime(
            self.builder,
            self.context,
            "__atomic_compare_exchange_16",
            &[],
            &args,
        );
        self.builder.load(ty, cell, 0, Access::PLAIN)
    }

    /// C's `memory_order_seq_cst`, which serves for every order.
    fn sequential(&mut self) -> ValueId {
        self.builder.constant(Type::I32, 5)
    }
}

fn reinterpret(builder: &mut Builder, value: ValueId, ty: Type) -> ValueId {
    if builder.ty(value) == ty {
        value
    } else {
        builder.compute(Op::Bitcast, ty, &[value])
    }
}

/// What an operation leaves in memory that held `old`.
fn updated(builder: &mut Builder, atomic: Atomic, old: ValueId, operands: &[ValueId]) -> ValueId {
    let (value, ty) = (operands[0], builder.ty(old));
    let choose = |builder: &mut Builder, comparison, then, otherwise| {
        let holds = builder.binary(comparison, old, value);
        builder.select(holds, then, otherwise)
    };
    match atomic {
        Atomic::Exchange => value,
        Atomic::CompareExchange => choose(builder, Op::Eq, operands[1], old),
        Atomic::Add => builder.binary(Op::Add, old, value),
        Atomic::Sub => builder.binary(Op::Sub, old, value),
        Atomic::And => builder.binary(Op::And, old, value),
        Atomic::Or => builder.binary(Op::Or, old, value),
        Atomic::Xor => builder.binary(Op::Xor, old, value),
        Atomic::FAdd => builder.binary(Op::FAdd, old, value),
        Atomic::FSub => builder.binary(Op::FSub, old, value),
        Atomic::Nand => {
            let both = builder.binary(Op::And, old, value);
            builder.binary_with(Op::Xor, both, -1)
        }
        Atomic::SMax => choose(builder, Op::SGt, old, value),
        Atomic::SMin => choose(builder, Op::SLt, old, value),
        Atomic::UMax => choose(builder, Op::UGt, old, value),
        Atomic::UMin => choose(builder, Op::ULt, old, value),
        Atomic::Increment => {
            let (next, zero) = (
                builder.binary_with(Op::Add, old, 1),
                builder.constant(ty, 0),
            );
            choose(builder, Op::ULt, next, zero)
        }
        Atomic::Decrement => {
            // Below zero it wraps to the largest number, which is less than no value.
            let next = builder.binary_with(Op::Sub, old, 1);
            let is_in_range = builder.binary(Op::ULt, next, value);
            builder.select(is_in_range, next, value)
        }
        Atomic::SubIfEnough | Atomic::SaturatingSub => {
            let difference = builder.binary(Op::Sub, old, value);
            let otherwise = if atomic == Atomic::SubIfEnough {
                old
            } else {
                builder.constant(ty, 0)
            };
            choose(builder, Op::UGe, difference, otherwise)
        }
        Atomic::FMax | Atomic::FMin => {
            let extreme = choose(
                builder,
                if atomic == Atomic::FMax {
                    Op::FOGe
                } else {
                    Op::FOLe
                },
                old,
                value,
            );
            let is_nan = builder.binary(Op::FUnordered, value, value);
            builder.select(is_nan, old, extreme)
        }
        Atomic::FMaximum | Atomic::FMinimum => {
            let (comparison, merge) = if atomic == Atomic::FMaximum {
                (Op::FOGt, Op::And)
            } else {
                (Op::FOLt, Op::Or)
            };
            let extreme = choose(builder, comparison, old, value);
            // Equal numbers differ only in the sign of a zero.
            let [a, b] = [old, value].map(|float| reinterpret(builder, float, ty.as_int()));
            let merged = builder.binary(merge, a, b);
            let merged = reinterpret(builder, merged, ty);
            let ordered = choose(builder, Op::FOEq, merged, extreme);
            let nan = builder.binary(Op::FAdd, old, value);
            choose(builder, Op::FUnordered, nan, ordered)
        }
        Atomic::Fence => unreachable!("a fence has no operands"),
    }
}
