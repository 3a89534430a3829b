//! What a container, its linker and its debuggers allow, as one record of data.
//!
//! Invariant: the layout and the DWARF writer read this record, and never ask which container they
//! are in. Each container's folder fills in every field, so a new field has no silent default. Only
//! COFF, which has ELF's tools, starts from ELF's record.

use ir_core::Type;
use ir_core::ssa::Space;

/// Everything that differs between containers before the file is written.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Several functions or data objects may share a section. If not, each gets its own.
    pub has_shared_sections: bool,
    /// The linker may part or drop the functions and data objects that share a section.
    pub has_subsections: bool,
    /// A function may ask for a section by name. If not, that request is ignored.
    pub has_named_code_sections: bool,
    /// A section of zeros takes no room in the file.
    pub has_zero_filled_sections: bool,
    /// Data may lie in a section that is not loaded. If not, such a section is loaded after all.
    pub has_unloaded_data: bool,
    /// The linker allocates common symbols. If not, they are weak definitions.
    pub has_common_symbols: bool,
    /// Data may hold the distance to a symbol's GOT entry. If not, exception tables get words of
    /// their own that hold the addresses of personalities and types.
    pub has_got_references_in_data: bool,
    /// The lists of constructors are in the program's memory, and not only read by the linker.
    pub loads_init_array: bool,
    /// We can describe code that a client stores in an object of its own, or in memory.
    pub allows_external_code: bool,
    pub unwind_format: UnwindFormat,
    pub debug: DebugCapabilities,
}

/// How an object tells an unwinder to find a function's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnwindFormat {
    /// The object has no unwind table: the virtual machine or the assembler provides for it.
    None,
    /// Call frame information in `.eh_frame`.
    EhFrame,
    /// Windows' `.pdata` and `.xdata`. Debuggers also get call frame information in `.debug_frame`.
    Windows,
}

/// What the tools of a container accept in its debug sections.
#[derive(Clone, Copy, Debug)]
pub struct DebugCapabilities {
    /// The only version of DWARF that they read, if they leave no choice.
    pub required_version: Option<u16>,
    /// The linker joins and relocates debug sections.
    ///
    /// If not, they stay in the object, and offsets between them are final. A later tool translates
    /// the addresses of code and of static variables, which it knows by their symbols.
    pub is_linked: bool,
    /// An attribute may refer to `.debug_str`. If not, each string is written inline.
    pub has_string_table: bool,
    /// The object may have `.debug_aranges`.
    pub has_aranges: bool,
    /// Linkers and debuggers read debug sections that are compressed.
    pub has_compression: bool,
    /// The linker relocates the offsets of 64-bit DWARF, if addresses have that size.
    pub has_64_bit_offsets: bool,
    /// A unit may be split off into a `.dwo` file.
    pub has_split_units: bool,
    /// All readers know DWARF 5's indexed forms and implicit constants, so we use them to save room.
    pub has_compact_forms: bool,
    /// The tools know GNU's attribute for macros. If not, version 4 borrows that of version 5.
    pub has_gnu_macros: bool,
    /// Debuggers read call sites, and so can evaluate entry values.
    pub has_call_sites: bool,
    /// Debuggers evaluate expressions on typed stack entries, if the version has those.
    pub has_typed_operations: bool,
    /// Some debugger follows `DW_OP_implicit_pointer`, and every tool keeps its reference right.
    pub has_implicit_pointers: bool,
    /// Debuggers read `DW_OP_bit_piece` wherever they read `DW_OP_piece`.
    pub has_bit_pieces: bool,
    /// The program may be loaded at other addresses than it was linked for.
    pub may_be_relocated: bool,
    /// Debuggers can compute only with integers of up to 32 bits.
    pub computes_in_32_bits: bool,
    /// A debugger may compute with more bits than an address has, as one does that rewrites
    /// expressions for its host.
    pub may_widen: bool,
    /// A debug section can hold a function's address without changing the linked program.
    pub has_function_addresses: bool,
    /// We know how far apart instructions are, so an address may be a base plus an offset.
    ///
    /// If not, only an assembler knows. Each address is then a label of its own, and the assembler
    /// makes the line table from [`LineDirective`](crate::LineDirective)s.
    pub has_code_offsets: bool,
    /// An engine compiles the code again, and drops the line rows that it makes no code for.
    pub drops_empty_rows: bool,
    /// Gives the debugger's register number for a local of some type, where locals are registers.
    pub register_of_local: Option<fn(u32, Type) -> Option<u64>>,
    pub address_classes: Option<AddressClasses>,
}

/// The numbers by which a variable with a single location says what kind of storage it is in.
/// Any other address is generic.
#[derive(Clone, Copy, Debug)]
pub struct AddressClasses {
    pub register: u8,
    pub of_space: fn(Space) -> u8,
}
