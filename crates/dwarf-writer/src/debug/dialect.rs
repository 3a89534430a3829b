//! What a container and its readers allow, as data.

use ir_core::ssa::Space;
use ir_core::target::Container;
use ir_core::{Op, Type};

use super::expression::{can_encode, can_encode_in_32_bits};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub version: u16,
    pub has_typed_operations: bool,
    pub has_call_sites: bool,
    pub has_string_table: bool,
    /// `.debug_aranges`.
    pub has_address_table: bool,
    /// A reader may compute with more bits than an address has, as one does that rewrites expressions for its host.
    pub may_widen: bool,
    /// A function's address is a number that a debug section can hold without changing the program.
    pub has_function_addresses: bool,
    /// Whether we know how far apart instructions are. If not, an assembler does: each address is then a label
    /// of its own, and the assembler makes the line table, with files numbered as the source's are.
    pub has_addresses: bool,
    /// The DWARF register of a local of some type, where locals are registers.
    pub register_of_local: Option<fn(u32, Type) -> Option<u64>>,
    pub address_classes: Option<AddressClasses>,
}

/// The values of `DW_AT_address_class`, by which a variable with one location says what kind of place that is.
/// Any other address is generic.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AddressClasses {
    pub register: u8,
    pub of_space: fn(Space) -> u8,
}

impl Dialect {
    pub(crate) fn wasm(version: u16) -> Self {
        Self {
            has_typed_operations: false,
            has_call_sites: false,
            has_address_table: false,
            may_widen: true,
            has_function_addresses: false,
            ..Self::standard(version)
        }
    }

    pub(crate) fn standard(version: u16) -> Self {
        Self {
            version,
            // Before version 5 they are a GNU extension, which LLVM's tools reject.
            has_typed_operations: version >= 5,
            has_call_sites: true,
            has_string_table: true,
            has_address_table: true,
            may_widen: false,
            has_function_addresses: true,
            has_addresses: true,
            register_of_local: None,
            address_classes: None,
        }
    }
}

/// What is worth looking for, given what a container's readers can evaluate.
#[derive(Clone, Copy)]
pub struct Expressions {
    /// Call sites are looked for only for their sake.
    pub has_entry_values: bool,
    pub has_operation: fn(Op, Type, Type) -> bool,
}

impl Expressions {
    pub fn of(container: &Container) -> Self {
        match container {
            Container::Elf(_) => Self {
                has_entry_values: true,
                has_operation: can_encode,
            },
            Container::Ptx(_) => Self {
                has_entry_values: false,
                has_operation: can_encode,
            },
            Container::Wasm => Self {
                has_entry_values: false,
                has_operation: can_encode_in_32_bits,
            },
        }
    }
}
