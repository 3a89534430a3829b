//! What ptxas and NVIDIA's debuggers allow, and their numbers for registers and address spaces.

use ir_core::Type;
use ir_core::ssa::Space;
use ir_core::target::nvptx::VirtualRegister;

use crate::capabilities::{AddressClasses, Capabilities, DebugCapabilities, UnwindFormat};

/// PTX has a layout of its own, so the fields about sections only record what ptxas does.
pub(crate) const CAPABILITIES: Capabilities = Capabilities {
    has_shared_sections: false,
    has_subsections: false,
    has_named_code_sections: false,
    has_zero_filled_sections: true,
    has_unloaded_data: false,
    has_common_symbols: false,
    has_got_references_in_data: false,
    loads_init_array: true,
    allows_external_code: false,
    unwind_format: UnwindFormat::None,
    debug: DebugCapabilities {
        required_version: Some(2),
        is_linked: true,
        has_string_table: false,
        has_aranges: false,
        has_compression: false,
        has_64_bit_offsets: false,
        has_split_units: false,
        has_compact_forms: false,
        has_gnu_macros: false,
        has_call_sites: false,
        has_typed_operations: false,
        has_implicit_pointers: false,
        has_bit_pieces: false,
        may_be_relocated: false,
        computes_in_32_bits: false,
        may_widen: false,
        has_function_addresses: true,
        has_code_offsets: false,
        drops_empty_rows: false,
        register_of_local: Some(register_number),
        address_classes: Some(AddressClasses {
            register: REGISTER_CLASS,
            of_space: address_class,
        }),
    },
};

/// The address class of a variable that is in a register.
const REGISTER_CLASS: u8 = 2;

fn address_class(space: Space) -> u8 {
    match space {
        Space::Constant => 4,
        Space::Generic | Space::Global => 5,
        Space::Local => 6,
        Space::Shared => 8,
    }
}

/// A register's number is its name in ASCII, with the first letter in the highest byte. A name
/// that does not fit in 64 bits has no number.
fn register_number(local: u32, ty: Type) -> Option<u64> {
    let name = VirtualRegister { local, ty }.to_string();
    if name.len() > size_of::<u64>() {
        return None;
    }
    let append = |number: u64, byte: u8| number << 8 | u64::from(byte);
    Some(name.bytes().fold(0, append))
}
