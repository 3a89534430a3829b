//! The register save areas and `va_list` of AAPCS64, from its appendix on variable argument lists.

use ir_core::ssa::{Access, Builder};
use ir_core::target::Target;
use ir_core::{BlockId, Recipe, Slot, SlotRole, Type, ValueId};

use crate::abi::Arguments;

/// The unused argument registers become further parameters, which are stored like any other value. The
/// list has the next argument on the stack, the top of each area, and the next offset below each top.
pub(super) fn prepare(builder: &mut Builder, target: &Target) -> Vec<(ValueId, i64)> {
    let named = Arguments::of_entry(builder.function, target);
    let convention = &target.conventions[builder.function.header.convention];
    let address_of = |builder: &mut Builder, slot, offset| {
        let slot = builder.function.frame.slots.push(slot);
        builder
            .function
            .values
            .intern(Type::I64, Recipe::Slot(slot, offset))
    };
    let stack = Slot {
        offset: named.stack_size as i64,
        ..Slot::new(SlotRole::Incoming, 0, 8)
    };
    let mut fields = vec![(address_of(builder, stack, 0), 0)];
    let classes = [
        (Type::I64, &convention.integer_arguments),
        (Type::F128, &convention.float_arguments),
    ];
    for ((class, (ty, registers)), used) in (0..).zip(classes).zip(named.register_counts) {
        let size = i64::from(ty.bytes()) * (registers.len() - used) as i64;
        // `va_arg` aligns a pair of integers by its offset, so the top has to be aligned.
        let room = (size as u64).next_multiple_of(16);
        let top = address_of(builder, Slot::new(SlotRole::Local, room, 16), room as i64);
        fields.extend([
            (top, 8 + 8 * class),
            (builder.signed(Type::I32, -size), 24 + 4 * class),
        ]);
        for offset in (-size..0).step_by(ty.bytes() as usize) {
            let register = builder.add_param(BlockId::ENTRY, ty);
            builder.store(register, top, offset, Access::PLAIN);
        }
    }
    fields
}
