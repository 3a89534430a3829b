//! Encodes atomic read-modify-write operations and fences.
//!
//! On x86-64 every locked instruction is sequentially consistent, and the only accesses that can be
//! reordered are a store and a later load.

use iced_x86::{Code, Instruction};
use ir_core::Type;
use ir_core::allocated::Operand;
use ir_core::ssa::{Atomic, Order};

use super::emit::{Arg, Emitter};
use super::forms::{CMPXCHG, Size, XADD, XCHG};

impl Emitter<'_, '_> {
    pub(super) fn fence(&mut self, order: Order) {
        if order == Order::Sequential {
            self.emit(Code::Mfence, &[]);
        }
    }

    /// The old contents of `memory` end up in the register of `value`. A compare-and-exchange
    /// instead takes the expected contents in `rax`, and leaves the old ones there.
    pub(super) fn atomic(&mut self, atomic: Atomic, ty: Type, memory: Operand, value: Operand) {
        let size = Size::of(ty);
        let code = match atomic {
            Atomic::Exchange => XCHG[size],
            Atomic::Add => XADD[size],
            Atomic::CompareExchange => CMPXCHG[size],
            _ => unreachable!("legalisation expands `{atomic}`"),
        };
        let Arg::Memory(memory) = self.arg(memory, size) else {
            unreachable!("the address of `{atomic}` is in a register")
        };
        let Arg::Register(value) = self.arg(value, size) else {
            unreachable!("the value of `{atomic}` is in a register")
        };
        let mut instruction = Instruction::with2(code, memory, value).expect("the operands fit");
        // `xchg` with memory is locked without a prefix.
        instruction.set_has_lock_prefix(atomic != Atomic::Exchange);
        self.encode(&instruction, None);
    }
}
