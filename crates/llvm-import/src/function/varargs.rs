//! The `va_arg` instruction, for a scalar of at most 64 bits. Front ends write out any other themselves.

use ir_core::ssa::Access;
use ir_core::target::Isa;
use ir_core::{Op, Type, ValueId};
use smallvec::smallvec;

use super::{Body, Scalars};
use crate::Result;
use crate::types::Shape;

impl Body<'_, '_> {
    pub(super) fn next_argument(&mut self) -> Result<Scalars> {
        let list = self.pointer()?;
        self.cursor.expect(b',')?;
        let ty = match self.types.parse(&mut self.cursor)?.shape {
            Shape::Scalar(ty) if ty.bits() <= 64 && !self.context.target.is_gpu() => ty,
            _ => {
                return Err(self
                    .start
                    .unsupported("`va_arg` of this type on this target"));
            }
        };
        // The fields of a `va_list`: the next address on the stack, the area of saved registers and the
        // offset into that. The offset ends at a limit.
        let class = i64::from(ty.is_float());
        let address = match self.context.target.isa {
            Some(Isa::X86_64) => {
                self.saved_or_on_stack(list, ty, [8, 16, 4 * class], 48 + 128 * class)
            }
            Some(Isa::Aarch64) => {
                self.saved_or_on_stack(list, ty, [0, 8 + 8 * class, 24 + 4 * class], 0)
            }
            _ => {
                let size = i64::from(ty.bytes().next_power_of_two().max(4));
                let next = self.code.load(self.address, list, 0, Access::PLAIN);
                let raised = self.code.binary_with(Op::Add, next, size - 1);
                let address = self.code.binary_with(Op::And, raised, -size);
                let after = self.code.binary_with(Op::Add, address, size);
                self.code.store(after, list, 0, Access::PLAIN);
                address
            }
        };
        Ok(smallvec![self.code.load(ty, address, 0, Access::PLAIN)])
    }

    fn saved_or_on_stack(
        &mut self,
        list: ValueId,
        ty: Type,
        fields: [i64; 3],
        limit: i64,
    ) -> ValueId {
        let code = &mut self.code;
        let [stack, area] =
            [fields[0], fields[1]].map(|field| code.load(Type::I64, list, field, Access::PLAIN));
        let offset = code.load(Type::I32, list, fields[2], Access::PLAIN);
        let is_saved = code.binary_with(Op::SLt, offset, limit);
        let next_offset = code.binary_with(Op::Add, offset, if ty.is_float() { 16 } else { 8 });
        let next_stack = code.binary_with(Op::Add, stack, 8);
        for (field, if_saved, otherwise) in [
            (fields[2], next_offset, offset),
            (fields[0], stack, next_stack),
        ] {
            let next = code.select(is_saved, if_saved, otherwise);
            code.store(next, list, field, Access::PLAIN);
        }
        let offset = code.resize(offset, Type::I64, true);
        let saved = code.binary(Op::Add, area, offset);
        code.select(is_saved, saved, stack)
    }
}
