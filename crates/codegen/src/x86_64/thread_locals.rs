//! Encodes the access sequences of thread-local storage (TLS).
//!
//! Invariant: the instructions are exactly those of the ABI, because a linker that knows more about
//! a variable rewrites them to a faster model.

use iced_x86::Code::{Lea_r64_m, Mov_r64_rm64};
use iced_x86::{MemoryOperand, Register};
use ir_core::allocated::Operand;
use ir_core::target::{GuardBase, Reg};
use ir_core::{
    EntityRef, Relocation, RelocationKind, RelocationTarget, SymbolId, ThreadLocal, TlsRelocation,
};

use super::emit::{ABSOLUTE_DISPLACEMENT, Arg, Emitter, iced_register};
use super::forms::Size;

/// `call [rax]`.
const CALL_THROUGH_RAX: [u8; 2] = [0xff, 0x10];

// The parts of `mov r64, imm32`, which sign-extends its immediate.
const REX_W: u8 = 0x48;
const MOV_IMMEDIATE: u8 = 0xc7;
const MODRM_REGISTER: u8 = 0xc0;

fn relocation(offset: u64, kind: TlsRelocation, symbol: SymbolId) -> Relocation {
    Relocation {
        offset,
        kind: RelocationKind::ThreadLocal(kind),
        target: RelocationTarget::Symbol(symbol),
        addend: 0,
    }
}

impl Emitter<'_, '_> {
    /// The thread pointer is the base of the segment `fs`, whose first word holds a copy of it.
    pub(super) fn thread_pointer(&mut self, result: Operand) {
        self.load_from_segment(result, Register::FS, 0);
    }

    /// Loads the stack protector's guard.
    pub(super) fn segment_guard(&mut self, result: Operand) {
        let guard = self.assembler.target().abi.stack_guard;
        let segment = match guard.base {
            GuardBase::Fs => Register::FS,
            GuardBase::Gs => Register::GS,
            other => unreachable!("`{other}` is no segment"),
        };
        self.load_from_segment(result, segment, guard.offset);
    }

    fn load_from_segment(&mut self, result: Operand, segment: Register, offset: i32) {
        let mut word = MemoryOperand::with_displ(i64::from(offset) as u64, ABSOLUTE_DISPLACEMENT);
        word.segment_prefix = segment;
        let result = self.arg(result, Size::Quad);
        self.emit(Mov_r64_rm64, &[result, Arg::Memory(word)]);
    }

    /// Gives `result` a variable's offset from the thread pointer. That is a constant in the
    /// local-exec model, and is loaded from the global offset table in the initial-exec model.
    pub(super) fn thread_offset(&mut self, result: Reg, symbol: SymbolId) {
        if self.assembler.tls_model(symbol) == Some(ThreadLocal::LocalExec) {
            self.local_exec_offset(result, symbol);
            return;
        }
        let kind = RelocationKind::ThreadLocal(TlsRelocation::GotRelative32);
        let result = Arg::Register(iced_register(result, Size::Quad));
        self.emit(Mov_r64_rm64, &[result, Arg::symbol(kind, symbol)]);
    }

    /// Encodes the `mov` by hand, because [`Self::encode`] relocates only displacements.
    fn local_exec_offset(&mut self, result: Reg, symbol: SymbolId) {
        let number = result.index() as u8;
        let rex = REX_W | (number >> 3);
        let modrm = MODRM_REGISTER | (number & 7);
        let bytes = [rex, MOV_IMMEDIATE, modrm, 0, 0, 0, 0];
        let immediate_offset = 3;
        let relocation = relocation(immediate_offset, TlsRelocation::Offset32, symbol);
        self.assembler.instruction(&bytes, Some(relocation));
    }

    /// Calls a variable's TLS descriptor, which leaves the variable's offset in `rax`.
    pub(super) fn call_descriptor(&mut self, symbol: SymbolId) {
        let kind = RelocationKind::ThreadLocal(TlsRelocation::DescriptorRelative32);
        let descriptor = Arg::symbol(kind, symbol);
        self.emit(Lea_r64_m, &[Arg::Register(Register::RAX), descriptor]);
        let marker = relocation(0, TlsRelocation::DescriptorCall, symbol);
        self.assembler.instruction(&CALL_THROUGH_RAX, Some(marker));
    }
}
