//! The builder that both steps of lowering the extra floats use, and its access to the x87.
//!
//! Invariant: the x87's stack is empty between operations, and no other instruction touches it. So
//! it needs no register allocation. Operands and results pass through the first scratch cell.

use ir_core::ssa::{Access, Builder, Intrinsic, X87};
use ir_core::{Type, ValueId, Values};

use crate::context::Context;
use crate::legalise::edit::push_intrinsic;
use crate::legalise::scratch::Scratch;

/// The widest integer that the runtime converts to or from a float.
pub(super) const RUNTIME_INTEGER_BITS: u16 = 128;

pub(super) fn is_extra_float(ty: Type) -> bool {
    ty.is_float() && !matches!(ty, Type::F32 | Type::F64)
}

pub(super) fn is_too_wide_for_runtime(ty: Type) -> bool {
    ty.bits() > RUNTIME_INTEGER_BITS.into()
}

/// Whether a floating-point operation that takes or gives this type has to be lowered.
pub(super) fn needs_lowering(ty: Type) -> bool {
    is_extra_float(ty) || is_too_wide_for_runtime(ty)
}

pub(super) struct Lowering<'a, 'f> {
    pub(super) builder: &'a mut Builder<'f>,
    pub(super) context: Context<'a>,
    scratch: &'a mut Scratch,
}

impl<'a, 'f> Lowering<'a, 'f> {
    pub(super) fn new(
        builder: &'a mut Builder<'f>,
        context: Context<'a>,
        scratch: &'a mut Scratch,
    ) -> Self {
        Self {
            builder,
            context,
            scratch,
        }
    }

    pub(super) fn ty(&self, value: ValueId) -> Type {
        self.builder.ty(value)
    }

    pub(super) fn values(&mut self) -> &mut Values {
        &mut self.builder.function.values
    }

    /// The address of a scratch cell.
    pub(super) fn cell(&mut self, index: u32) -> ValueId {
        self.scratch.cell(self.builder, self.context.target, index)
    }

    /// Emits an x87 instruction. If it has a memory operand, that is the first scratch cell.
    pub(super) fn x87(&mut self, instruction: X87) {
        let cell = self.cell(0);
        self.x87_at(instruction, cell);
    }

    /// Emits an x87 instruction whose memory operand is at `address`.
    pub(super) fn x87_at(&mut self, instruction: X87, address: ValueId) {
        let number = self.builder.constant(Type::I8, instruction as u64);
        push_intrinsic(self.builder, Intrinsic::X87, &[number, address]);
    }

    /// Pushes a float, an `i64` to be converted, or the bits of an `f80`.
    pub(super) fn push_x87(&mut self, value: ValueId) {
        let cell = self.cell(0);
        self.builder.store(value, cell, 0, Access::PLAIN);
        let push = match self.ty(value) {
            Type::F32 => X87::PushSingle,
            Type::F64 => X87::PushDouble,
            Type::I64 => X87::PushInteger,
            _ => X87::Push,
        };
        self.x87(push);
    }

    /// Pops the top of the stack as a float, as a rounded `i64`, or as the bits of an `f80`.
    pub(super) fn pop_x87(&mut self, ty: Type) -> ValueId {
        let pop = match ty {
            Type::F32 => X87::PopSingle,
            Type::F64 => X87::PopDouble,
            Type::I64 => X87::PopInteger,
            _ => X87::Pop,
        };
        self.load_from_x87(pop, ty)
    }

    pub(super) fn x87_status_word(&mut self) -> ValueId {
        self.load_from_x87(X87::StoreStatus, Type::I16)
    }

    fn load_from_x87(&mut self, store: X87, ty: Type) -> ValueId {
        self.x87(store);
        let cell = self.cell(0);
        self.builder.load(ty, cell, 0, Access::PLAIN)
    }
}
