//! The register save area and `va_list` of the System V ABI, section 3.5.7.

use ir_core::ssa::{Access, Builder};
use ir_core::target::Target;
use ir_core::{BlockId, Recipe, Slot, SlotRole, Type, ValueId};

use crate::abi::Arguments;

/// The unused argument registers become further parameters, which are stored like any other value.
pub(super) fn prepare(builder: &mut Builder, target: &Target) -> Vec<(ValueId, i64)> {
    let named = Arguments::of_entry(builder.function, target);
    let convention = &target.conventions[builder.function.header.convention];
    let (integers, floats) = (
        convention.integer_arguments.len(),
        convention.float_arguments.len(),
    );
    let mut address_of = |slot| {
        let slot = builder.function.frame.slots.push(slot);
        builder
            .function
            .values
            .intern(Type::I64, Recipe::Slot(slot, 0))
    };
    let saved = address_of(Slot::new(
        SlotRole::Local,
        (8 * integers + 16 * floats) as u64,
        16,
    ));
    let overflow = address_of(Slot {
        offset: named.stack_size as i64,
        ..Slot::new(SlotRole::Incoming, 0, 8)
    });
    let mut fields = vec![(overflow, 8), (saved, 16)];
    for (class, ty, start, count) in [
        (0, Type::I64, 0, integers),
        (1, Type::F128, 8 * integers, floats),
    ] {
        let offset = |index: usize| (start + index * ty.bytes() as usize) as i64;
        fields.push((
            builder.constant(Type::I32, offset(named.register_counts[class]) as u64),
            4 * class as i64,
        ));
        for index in named.register_counts[class]..count {
            let register = builder.add_param(BlockId::ENTRY, ty);
            builder.store(register, saved, offset(index), Access::PLAIN);
        }
    }
    fields
}
