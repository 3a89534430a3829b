//! Helpers for targets on which a variadic function saves its argument registers in its frame.
//!
//! The field offsets come from the target's description, which the expansion of `va_arg` reads
//! too, so `va_start` and `va_arg` cannot disagree.

use ir_core::ssa::{Access, Builder};
use ir_core::target::{SaveArea, Target, VaList};
use ir_core::{BlockId, Recipe, Slot, SlotRole, Type, ValueId};

use crate::abi::Arguments;
use crate::register_class::{PerClass, RegisterClass};

/// The fields of a [`VaList::SavedRegisters`].
pub(crate) struct Layout {
    /// The offset of the field that points to the next argument on the stack.
    pub(crate) stack_field: i64,
    pub(crate) areas: PerClass<SaveArea>,
}

impl Layout {
    pub(crate) fn of(target: &Target) -> Self {
        match target.abi.va_list {
            Some(VaList::SavedRegisters {
                stack_field,
                integers,
                floats,
                ..
            }) => Self {
                stack_field,
                areas: PerClass {
                    integer: integers,
                    float: floats,
                },
            },
            Some(VaList::Pointer) | None => unreachable!("the target has register save areas"),
        }
    }

    /// Saves the next unused argument register of a class at `base + offset`.
    ///
    /// The register becomes one more parameter of the function, stored like any other value.
    pub(crate) fn save_next_register(
        &self,
        builder: &mut Builder,
        class: RegisterClass,
        base: ValueId,
        offset: i64,
    ) {
        let bits = 8 * self.areas[class].stride as u16;
        let ty = match class {
            RegisterClass::Integer => Type::Int(bits),
            RegisterClass::Float => Type::Float(bits),
        };
        let register = builder.add_param(BlockId::ENTRY, ty);
        builder.store(register, base, offset, Access::PLAIN);
    }
}

/// Adds a slot to the frame, and returns the address `offset` bytes into it.
pub(crate) fn add_slot(builder: &mut Builder, target: &Target, slot: Slot, offset: i64) -> ValueId {
    let function = &mut *builder.function;
    let slot = function.frame.slots.push(slot);
    let address = Recipe::Slot(slot, offset);
    function.values.intern(target.address_type(), address)
}

/// The address of the first variadic argument on the stack, which follows the `named` arguments.
pub(crate) fn first_stack_argument(
    builder: &mut Builder,
    target: &Target,
    named: &Arguments,
) -> ValueId {
    let slot = Slot {
        role: SlotRole::Incoming,
        size: 0,
        align: target.address_type().bytes(),
        offset: named.stack_size as i64,
        risk: None,
    };
    add_slot(builder, target, slot, 0)
}
