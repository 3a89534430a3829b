//! The instructions that speak to the processor, the debugger or the compiler itself.

use ir_core::ssa::{self, Opcode};
use ir_core::target::Features;

use super::SsaBuilder;
use crate::{Type, Value};

/// A special instruction, for [`SsaBuilder::intrinsic`]. Unless it says otherwise, each takes
/// nothing and gives nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Intrinsic {
    /// Stops in a debugger, which can then go on.
    Breakpoint,
    /// Does nothing, but gives the current line an instruction to stop at. PTX lacks it.
    Nop,
    /// Tells the processor that this thread is spinning until another acts.
    Pause,
    /// Takes an address, and starts to bring its memory into the cache. Wasm and PTX lack it.
    Prefetch,
    /// Takes a value, and gives it back as one that the compiler knows nothing about, like Rust's
    /// `black_box`. Wasm and PTX lack it.
    Conceal,
    /// Takes a value, and keeps it in a register or the frame until here, for a debugger to find.
    /// A Wasm engine may still drop it.
    Keep,
    /// Gives the function's frame pointer.
    FrameAddress,
    /// Gives the address that the function will return to. Wasm and PTX lack it.
    ReturnAddress,
    /// Gives the running thread's pointer. Wasm and PTX lack it.
    ThreadPointer,
}

/// # Special instructions
impl SsaBuilder {
    /// Adds a special instruction, and returns its result if it has one.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Option<Value> {
        let mut operands = operands.to_vec();
        let address = Some(self.address_type);
        let (inner, result_type) = match intrinsic {
            Intrinsic::Breakpoint => (ssa::Intrinsic::Breakpoint, None),
            Intrinsic::Nop => (ssa::Intrinsic::Nop, None),
            Intrinsic::Pause => (ssa::Intrinsic::Pause, None),
            Intrinsic::FrameAddress => (ssa::Intrinsic::FrameAddress, address),
            Intrinsic::ReturnAddress => (ssa::Intrinsic::ReturnAddress, address),
            Intrinsic::ThreadPointer => (ssa::Intrinsic::ThreadPointer, address),
            Intrinsic::Conceal => {
                let ty = operands.first().map(|&operand| self.type_of(operand).0);
                (ssa::Intrinsic::Conceal, ty.or(address))
            }
            Intrinsic::Prefetch => {
                self.expect("a prefetch", &operands, &[self.address_type]);
                let locality = self.constant(Type::I8, Features::MAX_LOCALITY.into());
                let is_for_writing = self.constant(Type::BOOL, 0);
                operands.extend([locality, is_for_writing]);
                (ssa::Intrinsic::Prefetch, None)
            }
            Intrinsic::Keep => {
                self.add_inst(Opcode::Keep, &[], &operands);
                return None;
            }
        };
        let opcode = Opcode::Intrinsic(inner);
        match result_type {
            Some(ty) => Some(self.produce(opcode, ty, &operands)),
            None => {
                self.add_inst(opcode, &[], &operands);
                None
            }
        }
    }
}
