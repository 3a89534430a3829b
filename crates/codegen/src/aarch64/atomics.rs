//! Encodes atomic loads, stores and read-modify-write operations, and fences.
//!
//! `ldar` and `stlr` are sequentially consistent with each other, so they serve for that order too.

use ir_core::allocated::{Address, Base, Operand};
use ir_core::finished::Effect;
use ir_core::ssa::{Atomic, Order};
use ir_core::target::Reg;
use ir_core::{Op, Type};

use super::emit::{CONSTANT_TEMP, Emitter, TEMP, register};
use super::words::{self, ADD, ConditionCode, ConditionalBranch, SUB, Size, WORD_SIZE};

impl Emitter<'_, '_> {
    pub(super) fn fence(&mut self, order: Order) {
        if order == Order::Acquire {
            self.emit(words::DMB_ISHLD);
        } else {
            self.emit(words::DMB_ISH);
        }
    }

    /// `ldar` loads only general registers, so a float goes through a scratch register.
    pub(super) fn load_acquire(&mut self, ty: Type, to: Reg, address: Address) {
        let base = self.address_in_register(address);
        if ty.is_float() {
            self.emit(words::load_acquire(ty, CONSTANT_TEMP, base));
            self.float_unary(Op::Bitcast, ty.as_int(), ty, to, CONSTANT_TEMP);
        } else {
            self.emit(words::load_acquire(ty, to, base));
        }
    }

    /// `stlr` stores only general registers, so a float goes through a scratch register.
    pub(super) fn store_release(&mut self, ty: Type, value: Operand, address: Address) {
        let base = self.address_in_register(address);
        let value = if ty.is_float() {
            self.float_unary(Op::Bitcast, ty, ty.as_int(), CONSTANT_TEMP, register(value));
            CONSTANT_TEMP
        } else {
            self.in_register(Size::of(ty), value)
        };
        self.emit(words::store_release(ty, value, base));
    }

    /// A register that holds the whole address, since atomic instructions take no offset or index.
    fn address_in_register(&mut self, address: Address) -> Reg {
        if let Base::Register(base) = address.base
            && address.index.is_none()
            && address.offset == 0
        {
            return base;
        }
        self.address(Size::X, TEMP, address);
        TEMP
    }

    /// Emits an exclusive load and store, in a loop that runs until the store succeeds.
    ///
    /// The loop writes only scratch registers, so what value tracking knows of the others is true
    /// in every iteration.
    pub(super) fn atomic(&mut self, atomic: Atomic, order: Order, ty: Type, operands: &[Operand]) {
        let &[result, Operand::Memory(address), ref inputs @ ..] = operands else {
            unreachable!("`{atomic}` does not take {operands:?}")
        };
        let Base::Register(base) = address.base else {
            unreachable!("the address of `{atomic}` is in a register")
        };
        let size = Size::of(ty);
        let result = register(result);
        let value = register(inputs[0]);
        let acquires = !matches!(order, Order::Relaxed | Order::Release);
        let releases = order >= Order::Release;

        let loop_start = self.assembler.offset();
        self.emit(words::load_exclusive(acquires, ty, TEMP, base));
        let stored = match atomic {
            Atomic::Exchange => value,
            Atomic::Add => {
                self.emit_sized(ADD, size, [TEMP, TEMP, value]);
                TEMP
            }
            Atomic::CompareExchange => {
                self.leave_loop_unless_equal(ty, TEMP, value);
                register(inputs[1])
            }
            _ => unreachable!("legalisation expands `{atomic}`"),
        };
        let status = CONSTANT_TEMP;
        self.emit(words::store_exclusive(releases, ty, status, stored, base));
        self.assembler.effect(Effect::Store);
        let if_failed = ConditionalBranch::if_zero(Size::W, status).inverted();
        self.branch_back(if_failed, loop_start);

        // The result is the old contents. After an addition, `TEMP` holds the new ones.
        if atomic == Atomic::Add {
            self.emit_sized(SUB, size, [result, TEMP, value]);
        } else {
            self.mov(size, result, TEMP);
        }
    }

    /// Compares, and on a mismatch skips the store and the backward branch that follow.
    fn leave_loop_unless_equal(&mut self, ty: Type, loaded: Reg, expected: Reg) {
        self.emit(words::compare_extended(ty, loaded, expected));
        let distance = i64::from(3 * WORD_SIZE);
        let leave = ConditionalBranch::on_flags(ConditionCode::Ne).word(distance);
        self.emit(leave.expect("the loop is short"));
    }
}
