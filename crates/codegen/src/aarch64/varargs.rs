//! The register save areas and `va_list` of AAPCS64, from its appendix on variable argument lists.
//!
//! Each class of registers has its own area, which holds only those that no named argument takes.
//! The list points to the top of each area, and holds the negative offset from there of the next
//! register that `va_arg` reads.

use ir_core::ssa::Builder;
use ir_core::target::Target;
use ir_core::{Slot, SlotRole, Type};

use crate::abi::{Arguments, argument_registers};
use crate::legality::VaListField;
use crate::register_class::RegisterClass;
use crate::va_list;

/// `va_arg` aligns a pair of integers by its offset alone, so the top of an area must be aligned.
const SAVE_AREA_ALIGN: u32 = 16;

/// Saves the argument registers that no named argument takes. Returns what `va_start` stores:
/// values, and their offsets in the list.
pub(super) fn prepare(builder: &mut Builder, target: &Target) -> Vec<VaListField> {
    let layout = va_list::Layout::of(target);
    let named = Arguments::of_entry(builder.function, target);
    let convention = &target.conventions[builder.function.header.convention];

    let stack_arguments = va_list::first_stack_argument(builder, target, &named);
    let mut fields = vec![VaListField::new(layout.stack_field, stack_arguments)];
    for class in RegisterClass::ALL {
        let area = layout.areas[class];
        let count = argument_registers(convention, class).len() - named.register_counts[class];
        let size = area.stride * count as i64;
        let padded_size = (size as u64).next_multiple_of(SAVE_AREA_ALIGN.into());
        let slot = Slot::new(SlotRole::Local, padded_size, SAVE_AREA_ALIGN);
        let top = va_list::add_slot(builder, target, slot, padded_size as i64);
        let next_offset = builder.signed(Type::I32, -size);
        fields.push(VaListField::new(area.base_field, top));
        fields.push(VaListField::new(area.offset_field, next_offset));
        for offset in (-size..0).step_by(area.stride as usize) {
            layout.save_next_register(builder, class, top, offset);
        }
    }
    fields
}
