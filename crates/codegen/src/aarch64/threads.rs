//! Encodes atomic operations, and the way to a thread-local variable.
//!
//! A linker that knows more about a variable rewrites its instructions, so they must be exactly the ABI's.

use ir_core::allocated::{Address, Base, Operand};
use ir_core::finished::Effect;
use ir_core::ssa::{Atomic, Order};
use ir_core::target::Reg;
use ir_core::target::aarch64::*;
use ir_core::{RelocationKind, RelocationTarget, SymbolId, ThreadLocal, TlsRelocation, Type};

use super::emit::{CONSTANT, Emitter, PARTIAL, register};
use super::words::{self, ADD, ADRP, MOVK, MOVZ, ORR, SUB, Size, Test, Transfer, ZERO, with};

impl Emitter<'_, '_> {
    /// An exclusive load and store, repeated until the store succeeds. The loop writes only registers that
    /// never hold a value, so what is known of the others is right on every round.
    pub(super) fn atomic(&mut self, atomic: Atomic, order: Order, ty: Type, operands: &[Operand]) {
        let &[
            result,
            Operand::Memory(Address {
                base: Base::Register(base),
                ..
            }),
            ref values @ ..,
        ] = operands
        else {
            return self.emit(if order == Order::Acquire {
                words::DMB_ISHLD
            } else {
                words::DMB_ISH
            });
        };
        let (size, result, value) = (Size::of(ty), register(result), register(values[0]));
        let branch = |test: Test, words: i64| test.branch(4 * words).expect("the loop is short");
        self.emit(words::load_exclusive(
            !matches!(order, Order::Relaxed | Order::Release),
            ty,
            PARTIAL,
            base,
        ));
        let (stored, words_between) = match atomic {
            Atomic::Exchange => (value, 0),
            Atomic::Add => {
                self.sized(ADD, size, [PARTIAL, PARTIAL, value]);
                (PARTIAL, 1)
            }
            Atomic::CompareExchange => {
                self.emit(words::compare_extended(ty, PARTIAL, value));
                self.emit(branch(Test::flags(words::NOT_EQUAL), 3));
                (register(values[1]), 2)
            }
            _ => unreachable!("legalisation expands `{atomic}`"),
        };
        self.emit(words::store_exclusive(
            order >= Order::Release,
            ty,
            CONSTANT,
            stored,
            base,
        ));
        self.assembler.effect(Effect::Store);
        let has_failed = Test::from(Test::is_zero(Size::W, CONSTANT).code(true));
        self.emit(branch(has_failed, -2 - words_between));
        match atomic {
            Atomic::Add => self.sized(SUB, size, [result, PARTIAL, value]),
            _ => self.sized(ORR, size, [result, ZERO, PARTIAL]),
        }
    }

    pub(super) fn thread_offset(&mut self, to: Reg, symbol: SymbolId) {
        let (first, second) = if self.assembler.backend.symbols[symbol].thread_local
            == Some(ThreadLocal::LocalExec)
        {
            (
                (
                    words::move_wide(MOVZ, Size::X, PARTIAL, 1, 0),
                    RelocationKind::ThreadLocal(TlsRelocation::OffsetHigh),
                ),
                (
                    words::move_wide(MOVK, Size::X, PARTIAL, 0, 0),
                    RelocationKind::ThreadLocal(TlsRelocation::OffsetLow),
                ),
            )
        } else {
            (
                (
                    with(ADRP, [PARTIAL]),
                    RelocationKind::ThreadLocal(TlsRelocation::GotPage),
                ),
                (
                    load(PARTIAL, PARTIAL),
                    RelocationKind::ThreadLocal(TlsRelocation::GotPageOffset),
                ),
            )
        };
        for (word, kind) in [first, second] {
            self.relocated(word, kind, RelocationTarget::Symbol(symbol), 0);
        }
        self.sized(ORR, Size::X, [to, ZERO, PARTIAL]);
    }

    /// Leaves the variable's offset in `x0`.
    pub(super) fn call_descriptor(&mut self, symbol: SymbolId) {
        let add = words::add_immediate(Size::X, false, x(0), x(0), 0).expect("zero fits");
        let target = RelocationTarget::Symbol(symbol);
        self.relocated(
            with(ADRP, [x(0)]),
            RelocationKind::ThreadLocal(TlsRelocation::DescriptorPage),
            target,
            0,
        );
        self.assembler.clobber(x(0));
        self.relocated(
            load(PARTIAL, x(0)),
            RelocationKind::ThreadLocal(TlsRelocation::DescriptorLoad),
            target,
            0,
        );
        self.relocated(
            add,
            RelocationKind::ThreadLocal(TlsRelocation::DescriptorAdd),
            target,
            0,
        );
        self.relocated(
            words::branch_to_register(true, PARTIAL),
            RelocationKind::ThreadLocal(TlsRelocation::DescriptorCall),
            target,
            0,
        );
    }
}

fn load(to: Reg, base: Reg) -> u32 {
    Transfer::load(Type::I64)
        .at_offset(to, base, 0)
        .expect("zero fits")
}
