//! What all units and functions of one object share, and the questions that they ask of it.

use gimli::write::Address;
use gimli::{Encoding, Format};
use ir_core::{Module, SymbolId, SymbolKind};
use object_writer::{DebugCapabilities, Definition, Layout};

use crate::code_ranges::UnitCode;
use crate::expression::THREAD_LOCAL_OFFSET;
use crate::forms::AddressTable;
use crate::options::DwarfOptions;

/// The module, its layout, and the rules that its debug information has to keep to.
pub(crate) struct Context<'a> {
    pub module: &'a Module,
    pub layout: &'a Layout,
    pub options: DwarfOptions,
    pub capabilities: DebugCapabilities,
    /// The addresses that lists and expressions name by an index, if the object uses indices.
    pub addresses: Option<AddressTable>,
}

impl Context<'_> {
    pub(crate) fn address_size(&self) -> u8 {
        self.module.target.address_type().bytes() as u8
    }

    pub(crate) fn encoding(&self) -> Encoding {
        let format = if self.options.is_64_bit {
            Format::Dwarf64
        } else {
            Format::Dwarf32
        };
        Encoding {
            address_size: self.address_size(),
            format,
            version: self.options.version,
        }
    }

    /// Whether the module asks for GNU's tables of names, in a container whose units may be split.
    pub(crate) fn has_gnu_pubnames(&self) -> bool {
        self.module.source.wants_gnu_pubnames && self.capabilities.has_split_units
    }

    pub(crate) fn address_index(&self, address: Address) -> Option<u64> {
        self.addresses.as_ref()?.index_of(address)
    }

    /// Whether expressions may compute on typed stack entries. Before DWARF 5 that is a GNU
    /// extension, which LLVM's tools reject. In a split unit gdb looks for the type at the wrong
    /// offset, and may find another.
    pub(crate) fn has_typed_operations(&self, unit: &UnitCode) -> bool {
        self.capabilities.has_typed_operations && self.options.version >= 5 && !unit.is_split
    }

    /// Whether the linker will put a symbol's address, or a thread-local's offset, into a debug section.
    pub(crate) fn has_address(&self, id: SymbolId) -> bool {
        let symbol = &self.module.symbols[id];
        if symbol.kind == SymbolKind::Function && !self.capabilities.has_function_addresses {
            return false;
        }
        let container = &self.module.target.container;
        if symbol.thread_local.is_some()
            && container.relocation_number(THREAD_LOCAL_OFFSET).is_none()
        {
            return false;
        }
        // What an indirect function stands for is chosen only when the program is loaded.
        if symbol.is_indirect {
            return false;
        }
        match self.layout.definition(id) {
            Definition::Placed { site, .. } => self.layout.is_in_memory(site),
            Definition::Common { .. } | Definition::Absolute(_) => true,
            // Without a linker, only what this object defines is translated.
            Definition::Imported if !self.capabilities.is_linked => false,
            // If the code that uses it is dropped, nothing need define it. GNU ld would then fail
            // on our reference.
            Definition::Imported if self.layout.has_separate_sections() => false,
            // For a symbol that turns out to be in another library, the linker puts zero.
            Definition::Imported => symbol.is_in_this_library(),
            // A reference from debug information alone must not change what is linked.
            Definition::Unused => false,
        }
    }

    /// Whether the linker is expected to drop a symbol if no code uses it. Its address in a debug
    /// section then reads as zero.
    pub(crate) fn may_be_dropped(&self, id: SymbolId) -> bool {
        self.layout.has_separate_sections() || self.module.symbols[id].comdat.is_some()
    }
}
