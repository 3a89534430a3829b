//! Reads the next variadic argument, by the target's layout of a `va_list`.

use super::{Access, Builder};
use crate::target::{SaveArea, VaList};
use crate::{Op, Type, ValueId};

/// The room that an argument of at most 64 bits takes on the stack of a register machine.
const STACK_SLOT_SIZE: i64 = 8;

/// The least room that an argument takes in a caller's buffer.
const MIN_BUFFER_SLOT_SIZE: u32 = 4;

impl Builder<'_> {
    /// Takes a scalar of at most 64 bits from the `va_list` at the address `list`.
    pub fn va_arg(&mut self, layout: VaList, list: ValueId, ty: Type) -> ValueId {
        let address = match layout {
            VaList::Pointer => self.next_in_buffer(list, ty),
            VaList::SavedRegisters {
                stack_field,
                integers,
                floats,
                ..
            } => {
                let area = if ty.is_float() { floats } else { integers };
                self.next_saved_or_on_stack(list, stack_field, area)
            }
        };
        self.load(ty, address, 0, Access::PLAIN)
    }

    /// Advances the list past one argument, and returns that argument's address.
    fn next_in_buffer(&mut self, list: ValueId, ty: Type) -> ValueId {
        let size = i64::from(ty.bytes().next_power_of_two().max(MIN_BUFFER_SLOT_SIZE));
        let next = self.load(self.ty(list), list, 0, Access::PLAIN);
        let raised = self.binary_with(Op::Add, next, size - 1);
        let address = self.binary_with(Op::And, raised, -size);
        let after = self.binary_with(Op::Add, address, size);
        self.store(after, list, 0, Access::PLAIN);
        address
    }

    /// Advances the list past one argument, which is in the save area while that has any left and
    /// on the stack afterwards. Returns the argument's address.
    fn next_saved_or_on_stack(
        &mut self,
        list: ValueId,
        stack_field: i64,
        area: SaveArea,
    ) -> ValueId {
        let pointer = self.ty(list);
        let on_stack = self.load(pointer, list, stack_field, Access::PLAIN);
        let base = self.load(pointer, list, area.base_field, Access::PLAIN);
        let offset = self.load(Type::I32, list, area.offset_field, Access::PLAIN);
        let is_saved = self.binary_with(Op::SLt, offset, area.limit);

        let offset_after = self.binary_with(Op::Add, offset, area.stride);
        let stack_after = self.binary_with(Op::Add, on_stack, STACK_SLOT_SIZE);
        let next_offset = self.select(is_saved, offset_after, offset);
        self.store(next_offset, list, area.offset_field, Access::PLAIN);
        let next_on_stack = self.select(is_saved, on_stack, stack_after);
        self.store(next_on_stack, list, stack_field, Access::PLAIN);

        let offset = self.resize(offset, pointer, true);
        let saved = self.binary(Op::Add, base, offset);
        self.select(is_saved, saved, on_stack)
    }
}
