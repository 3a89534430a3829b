//! The Wasm container: a relocatable object, as "Linking" in the tool conventions describes it.
//!
//! Each section of code in the layout is one function's body, each other loaded section is a data
//! segment, and each debug section is a custom section. `index` numbers them all. `declarations`,
//! `linking` and `relocations` encode the sections that tell of them.
//!
//! Invariant: a relocated field holds what it would if the object were linked alone, so that the
//! object validates.

mod declarations;
mod index;
mod linking;
mod relocations;

use ir_core::{Error, Module, finished};
use wasm_encoder::{CodeSection, ConstExpr, CustomSection, DataSection, Section as _};

use self::index::{Index, encoded_size};
use self::relocations::Relocator;
use crate::capabilities::{Capabilities, DebugCapabilities, UnwindFormat};
use crate::layout::Layout;
use crate::section::Section;

pub(crate) const CAPABILITIES: Capabilities = Capabilities {
    // A body holds one function, and the linker drops unused segments unless told not to.
    has_shared_sections: false,
    has_subsections: false,
    has_named_code_sections: false,
    has_zero_filled_sections: false,
    has_unloaded_data: false,
    has_common_symbols: false,
    has_got_references_in_data: false,
    loads_init_array: false,
    allows_external_code: false,
    unwind_format: UnwindFormat::None,
    debug: DebugCapabilities {
        required_version: None,
        is_linked: true,
        has_string_table: true,
        has_aranges: false,
        has_compression: false,
        has_64_bit_offsets: false,
        has_split_units: true,
        has_compact_forms: false,
        has_gnu_macros: true,
        has_call_sites: false,
        has_typed_operations: false,
        has_implicit_pointers: false,
        has_bit_pieces: false,
        may_be_relocated: false,
        computes_in_32_bits: true,
        may_widen: true,
        // A function's address is an entry of the table, which the linker would have to add.
        has_function_addresses: false,
        has_code_offsets: true,
        drops_empty_rows: true,
        register_of_local: None,
        address_classes: None,
    },
};

/// The bytes of a Wasm object, whose sections come in the order that the format prescribes.
pub(crate) fn write(
    module: &Module,
    functions: &[&finished::Function],
    mut layout: Layout,
) -> Result<Vec<u8>, Error> {
    let index = Index::new(module, &layout)?;
    let mut file = FileWriter {
        module,
        index: &index,
        encoder: wasm_encoder::Module::new(),
        section_count: 0,
        relocation_sections: Vec::new(),
    };
    file.add(&declarations::types(&index)?);
    file.add(&declarations::imports(module, &index));
    file.add(&declarations::functions(module, &index));
    if !index.defined_globals.is_empty() {
        file.add(&declarations::globals(module, &index));
    }
    file.add(&declarations::exports(module, &index));
    file.add_code(&mut layout)?;
    file.add_data(&mut layout)?;
    let first_debug_section = file.section_count;
    file.add_debug_sections(&mut layout)?;

    let linking = linking::section(module, &layout, &index, first_debug_section)?;
    file.add_custom("linking", &linking);
    for section in std::mem::take(&mut file.relocation_sections) {
        file.add(&section);
    }
    file.add(&declarations::producers());
    file.add_custom(
        "target_features",
        &declarations::features(module, functions),
    );
    Ok(file.encoder.finish())
}

/// The bytes of a module that has nothing but these custom sections.
pub(crate) fn write_bare(sections: &[Section]) -> Vec<u8> {
    let mut bytes = wasm_encoder::Module::new().finish();
    bytes.extend(wasm_custom_sections(sections));
    bytes
}

/// Encodes sections that have no relocations left, so that they can be appended to a module.
pub fn wasm_custom_sections(sections: &[Section]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for section in sections {
        let custom = CustomSection {
            name: section.name.as_str().into(),
            data: section.bytes.as_slice().into(),
        };
        custom.append_to(&mut bytes);
    }
    bytes
}

/// Adds sections to the file and counts them, since the linker refers to a section by its number.
struct FileWriter<'a> {
    module: &'a Module,
    index: &'a Index<'a>,
    encoder: wasm_encoder::Module,
    section_count: u32,
    /// The `reloc.*` sections, which have to wait until `linking` is written.
    relocation_sections: Vec<CustomSection<'static>>,
}

impl FileWriter<'_> {
    fn add(&mut self, section: &impl wasm_encoder::Section) {
        self.encoder.section(section);
        self.section_count += 1;
    }

    fn add_custom(&mut self, name: &str, bytes: &[u8]) {
        self.add(&CustomSection {
            name: name.into(),
            data: bytes.into(),
        });
    }

    /// Keeps the relocations of the section that was added last.
    fn keep_relocations(&mut self, name: &str, relocator: Relocator) {
        if let Some(bytes) = relocator.finish(self.section_count - 1) {
            self.relocation_sections.push(CustomSection {
                name: format!("reloc.{name}").into(),
                data: bytes.into(),
            });
        }
    }

    /// Adds the Code section. The offsets of its relocations count from the number of its bodies.
    fn add_code(&mut self, layout: &mut Layout) -> Result<(), Error> {
        let mut code = CodeSection::new();
        let mut relocator = Relocator::new(self.module, self.index);
        let count_size = encoded_size(&self.index.functions.len());
        for function in &self.index.functions {
            let body = &mut layout.sections[function.section];
            let body_offset = count_size + code.byte_len() + encoded_size(&body.bytes.len());
            relocator.apply(body, body_offset)?;
            code.raw(&body.bytes);
        }
        self.add(&code);
        self.keep_relocations("CODE", relocator);
        Ok(())
    }

    /// Adds the Data section. A segment has to spell out all its bytes, even trailing zeros.
    fn add_data(&mut self, layout: &mut Layout) -> Result<(), Error> {
        let mut data = DataSection::new();
        let mut relocator = Relocator::new(self.module, self.index);
        let mut offset = encoded_size(&self.index.segments.len());
        for segment in &self.index.segments {
            let section = &mut layout.sections[segment.section];
            let size = section.size as usize;
            section.bytes.resize(size, 0);
            let address = ConstExpr::i32_const(segment.address as i32);
            // A segment has a byte of flags, its address and its size before its contents.
            offset += 1 + encoded_size(&address) + encoded_size(&size);
            relocator.apply(section, offset)?;
            offset += size;
            data.active(0, &address, std::mem::take(&mut section.bytes));
        }
        self.add(&data);
        self.keep_relocations("DATA", relocator);
        Ok(())
    }

    fn add_debug_sections(&mut self, layout: &mut Layout) -> Result<(), Error> {
        for custom in &self.index.debug_sections {
            let section = &mut layout.sections[custom.section];
            let mut relocator = Relocator::new(self.module, self.index);
            relocator.apply(section, 0)?;
            self.add_custom(&section.name, &section.bytes);
            self.keep_relocations(&section.name, relocator);
        }
        Ok(())
    }
}
