//! Encodes the access sequences of thread-local storage (TLS).
//!
//! Invariant: the instructions are exactly those of the ABI, because a linker that knows more about
//! a variable rewrites them to a faster model.

use ir_core::target::Reg;
use ir_core::target::aarch64::x;
use ir_core::{RelocationKind, RelocationTarget, SymbolId, ThreadLocal, TlsRelocation as Tls};

use super::emit::{Emitter, TEMP};
use super::words::{self, MOVK, MOVZ, MRS_TPIDR_EL0, Size, with_registers};

impl Emitter<'_, '_> {
    pub(super) fn thread_pointer(&mut self, to: Reg) {
        self.emit(with_registers(MRS_TPIDR_EL0, [to]));
    }

    /// Gives `to` a variable's offset from the thread pointer. That is a 32-bit constant in the
    /// local-exec model, and is loaded from the global offset table in the initial-exec model.
    pub(super) fn thread_offset(&mut self, to: Reg, symbol: SymbolId) {
        if self.assembler.tls_model(symbol) == Some(ThreadLocal::LocalExec) {
            let high_half = words::move_wide(MOVZ, Size::X, TEMP, 1, 0);
            let low_half = words::move_wide(MOVK, Size::X, TEMP, 0, 0);
            self.emit_tls(high_half, Tls::OffsetHigh, symbol);
            self.emit_tls(low_half, Tls::OffsetLow, symbol);
        } else {
            let load = words::load_at_page_offset(TEMP, TEMP);
            self.emit_tls(words::adrp(TEMP), Tls::GotPage, symbol);
            self.emit_tls(load, Tls::GotPageOffset, symbol);
        }
        self.mov(Size::X, to, TEMP);
    }

    /// Calls a variable's TLS descriptor, which takes its own address in `x0` and leaves the
    /// variable's offset there.
    pub(super) fn call_descriptor(&mut self, symbol: SymbolId) {
        let descriptor = x(0);
        self.emit_tls(words::adrp(descriptor), Tls::DescriptorPage, symbol);
        self.assembler.clobber(descriptor);
        let load_function = words::load_at_page_offset(TEMP, descriptor);
        self.emit_tls(load_function, Tls::DescriptorLoad, symbol);
        let add = words::add_page_offset(descriptor);
        self.emit_tls(add, Tls::DescriptorAdd, symbol);
        self.emit_tls(words::blr(TEMP), Tls::DescriptorCall, symbol);
    }

    fn emit_tls(&mut self, word: u32, kind: Tls, symbol: SymbolId) {
        let kind = RelocationKind::ThreadLocal(kind);
        self.emit_relocated(word, kind, RelocationTarget::Symbol(symbol), 0);
    }
}
