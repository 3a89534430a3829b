//! The register save area and `va_list` of the System V ABI, section 3.5.7.
//!
//! One area has room for all argument registers, integers first. The list points to its start, and
//! holds for each class the offset of the next register that `va_arg` reads.

use ir_core::ssa::Builder;
use ir_core::target::Target;
use ir_core::{Slot, SlotRole, Type};

use crate::abi::{Arguments, argument_registers};
use crate::legality::VaListField;
use crate::register_class::{PerClass, RegisterClass};
use crate::va_list;

const SAVE_AREA_ALIGN: u32 = 16;

/// Saves the argument registers that no named argument takes. Returns what `va_start` stores:
/// values, and their offsets in the list.
pub(super) fn prepare(builder: &mut Builder, target: &Target) -> Vec<VaListField> {
    let layout = va_list::Layout::of(target);
    let named = Arguments::of_entry(builder.function, target);
    let convention = &target.conventions[builder.function.header.convention];
    let register_count = |class| argument_registers(convention, class).len();
    let size_of_class = |class| register_count(class) as i64 * layout.areas[class].stride;
    let starts = PerClass {
        integer: 0,
        float: size_of_class(RegisterClass::Integer),
    };
    let size = starts.float + size_of_class(RegisterClass::Float);

    let save_area = Slot::new(SlotRole::Local, size as u64, SAVE_AREA_ALIGN);
    let save_area = va_list::add_slot(builder, target, save_area, 0);
    let stack_arguments = va_list::first_stack_argument(builder, target, &named);
    // Both classes have the same base field.
    let mut fields = vec![
        VaListField::new(layout.stack_field, stack_arguments),
        VaListField::new(layout.areas.integer.base_field, save_area),
    ];
    for class in RegisterClass::ALL {
        let area = layout.areas[class];
        let offset_of = |index: usize| starts[class] + index as i64 * area.stride;
        let first_unnamed = named.register_counts[class];
        let next_offset = builder.constant(Type::I32, offset_of(first_unnamed) as u64);
        fields.push(VaListField::new(area.offset_field, next_offset));
        for index in first_unnamed..register_count(class) {
            layout.save_next_register(builder, class, save_area, offset_of(index));
        }
    }
    fields
}
