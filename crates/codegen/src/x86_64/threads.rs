//! Encodes atomic operations, and the way to a thread-local variable.
//!
//! A linker that knows more about a variable rewrites its instructions, so they must be exactly the ABI's.

use iced_x86::Code::*;
use iced_x86::{MemoryOperand, Register};
use ir_core::allocated::Operand;
use ir_core::ssa::{Atomic, Order};
use ir_core::target::x86_64::RAX;
use ir_core::{
    EntityRef, Relocation, RelocationKind, RelocationTarget, SymbolId, ThreadLocal, TlsRelocation,
    Type,
};

use super::emit::{Arg, Emitter, Size};

impl Emitter<'_, '_> {
    /// Every locked instruction is sequentially consistent, and only a store followed by a load can be reordered.
    pub(super) fn atomic(&mut self, atomic: Atomic, order: Order, ty: Type, operands: &[Operand]) {
        let forms = match atomic {
            Atomic::Exchange => [Xchg_rm8_r8, Xchg_rm16_r16, Xchg_rm32_r32, Xchg_rm64_r64],
            Atomic::Add => [Xadd_rm8_r8, Xadd_rm16_r16, Xadd_rm32_r32, Xadd_rm64_r64],
            Atomic::CompareExchange => [
                Cmpxchg_rm8_r8,
                Cmpxchg_rm16_r16,
                Cmpxchg_rm32_r32,
                Cmpxchg_rm64_r64,
            ],
            Atomic::Fence if order == Order::Sequential => return self.emit(Mfence, &[]),
            Atomic::Fence => return,
            _ => unreachable!("legalisation expands `{atomic}`"),
        };
        let size = Size::of(ty);
        let args =
            [operands[1], operands[operands.len() - 1]].map(|operand| self.arg(operand, size));
        let [Arg::Memory(memory), Arg::Register(value)] = args else {
            unreachable!("`{atomic}` takes registers")
        };
        let mut instruction =
            iced_x86::Instruction::with2(forms[size as usize], memory, value).expect("they fit");
        instruction.set_has_lock_prefix(atomic != Atomic::Exchange);
        self.encode(&instruction, None);
    }

    /// The thread pointer is the base of `fs`, and the word there repeats it.
    pub(super) fn thread_pointer(&mut self, result: Operand) {
        let first_word =
            MemoryOperand::new(Register::None, Register::None, 1, 0, 8, false, Register::FS);
        self.emit(
            Mov_r64_rm64,
            &[self.arg(result, Size::Quad), Arg::Memory(first_word)],
        );
    }

    pub(super) fn thread_offset(&mut self, result: Operand, symbol: SymbolId) {
        let target = RelocationTarget::Symbol(symbol);
        match (self.assembler.backend.symbols[symbol].thread_local, result) {
            (Some(ThreadLocal::LocalExec), Operand::Result(register, _)) => {
                // `mov` of a sign-extended immediate.
                let number = register.index() as u8;
                let relocation = Relocation {
                    offset: 3,
                    kind: RelocationKind::ThreadLocal(TlsRelocation::Offset32),
                    target,
                    addend: 0,
                };
                self.assembler.instruction(
                    &[0x48 | number >> 3, 0xc7, 0xc0 | number & 7, 0, 0, 0, 0],
                    Some(relocation),
                );
            }
            _ => self.emit(
                Mov_r64_rm64,
                &[
                    self.arg(result, Size::Quad),
                    Arg::Relative(
                        RelocationKind::ThreadLocal(TlsRelocation::GotRelative32),
                        target,
                        0,
                    ),
                ],
            ),
        }
    }

    /// Leaves the variable's offset in `rax`.
    pub(super) fn call_descriptor(&mut self, symbol: SymbolId) {
        let (target, rax) = (
            RelocationTarget::Symbol(symbol),
            self.arg(Operand::Register(RAX), Size::Quad),
        );
        self.emit(
            Lea_r64_m,
            &[
                rax,
                Arg::Relative(
                    RelocationKind::ThreadLocal(TlsRelocation::DescriptorRelative32),
                    target,
                    0,
                ),
            ],
        );
        let relocation = Relocation {
            offset: 0,
            kind: RelocationKind::ThreadLocal(TlsRelocation::DescriptorCall),
            target,
            addend: 0,
        };
        // `call [rax]`.
        self.assembler.instruction(&[0xff, 0x10], Some(relocation));
    }
}
