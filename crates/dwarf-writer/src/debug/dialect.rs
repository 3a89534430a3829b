//! What a container and its readers allow, as data.

use ir_core::Type;
use ir_core::ssa::Space;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub version: u16,
    pub has_typed_operations: bool,
    pub has_call_sites: bool,
    pub has_string_table: bool,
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
    pub(crate) fn standard(version: u16) -> Self {
        Self {
            version,
            // Before version 5 they are a GNU extension, which LLVM's tools reject.
            has_typed_operations: version >= 5,
            has_call_sites: true,
            has_string_table: true,
            has_addresses: true,
            register_of_local: None,
            address_classes: None,
        }
    }
}
