//! Copies the debug sections and their relocations into a `cranelift-object` product.

use cranelift_module::FuncOrDataId;
use cranelift_object::ObjectProduct;
use cranelift_object::object::write::{Object, Relocation, SectionId, SymbolId};
use cranelift_object::object::{RelocationEncoding, RelocationFlags, RelocationKind, SectionKind};
use dwarfsmith::{Options, RelocationTarget, Section};

use crate::{DebugInfo, Error};

impl DebugInfo {
    /// Adds the DWARF and `.eh_frame` to a finished module. Leave `ObjectBuilder::unwind_info` off.
    pub fn add_to_object(
        self,
        product: &mut ObjectProduct,
        options: &Options,
    ) -> Result<(), Error> {
        let sections = self.module.write_sections(options)?;
        // A relocation may refer to a later section, so all sections are added first.
        let mut section_ids = Vec::new();
        for section in &sections {
            section_ids.push(add_section(&mut product.object, section));
        }
        for (section, &section_id) in sections.iter().zip(&section_ids) {
            for relocation in &section.relocations {
                let target = match relocation.target {
                    RelocationTarget::Section(index) => SectionOffset {
                        section: product.object.section_symbol(section_ids[index]),
                        offset: 0,
                    },
                    RelocationTarget::Symbol(symbol) => {
                        let id = self.cranelift_ids.get(&symbol);
                        let definition = id.and_then(|&id| find_definition(product, id));
                        definition.ok_or_else(missing_definition)?
                    }
                };
                add_relocation(&mut product.object, section_id, relocation, target)?;
            }
        }
        Ok(())
    }
}

/// An address in the object, as the symbol of a section and an offset from it.
struct SectionOffset {
    section: SymbolId,
    offset: u64,
}

fn add_section(object: &mut Object, section: &Section) -> SectionId {
    let kind = if section.is_loaded {
        SectionKind::ReadOnlyData
    } else {
        SectionKind::Debug
    };
    let id = object.add_section(Vec::new(), section.name.clone().into(), kind);
    object.append_section_data(id, &section.bytes, section.align);
    id
}

/// Where a function or a data object is defined. Relocations go through its section and not its own
/// symbol, because another library may interpose on the name.
fn find_definition(product: &mut ObjectProduct, id: FuncOrDataId) -> Option<SectionOffset> {
    let (symbol, _) = match id {
        FuncOrDataId::Func(id) => product.functions[id]?,
        FuncOrDataId::Data(id) => product.data_objects[id]?,
    };
    let (section, offset) = product.object.symbol_section_and_offset(symbol)?;
    Some(SectionOffset { section, offset })
}

fn missing_definition() -> Error {
    Error::Mismatch("the object does not define all that is described".into())
}

fn add_relocation(
    object: &mut Object,
    section: SectionId,
    relocation: &dwarfsmith::Relocation,
    target: SectionOffset,
) -> Result<(), Error> {
    let kind = if relocation.is_relative {
        RelocationKind::Relative
    } else {
        RelocationKind::Absolute
    };
    let flags = RelocationFlags::Generic {
        kind,
        encoding: RelocationEncoding::Generic,
        size: 8 * relocation.size,
    };
    let relocation = Relocation {
        offset: relocation.offset,
        symbol: target.section,
        addend: relocation.addend + target.offset as i64,
        flags,
    };
    let unsupported = |error| Error::Unsupported(format!("this object ({error})"));
    object
        .add_relocation(section, relocation)
        .map_err(unsupported)
}
