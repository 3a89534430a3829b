use cranelift_module::FuncOrDataId;
use cranelift_object::ObjectProduct;
use cranelift_object::object::write::Relocation;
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
        let ObjectProduct {
            object,
            functions,
            data_objects,
        } = product;
        let sections = self.module.write_sections(options)?;
        let mut add = |section: &Section| {
            let kind = if section.is_loaded {
                SectionKind::ReadOnlyData
            } else {
                SectionKind::Debug
            };
            let id = object.add_section(Vec::new(), section.name.clone().into(), kind);
            object.append_section_data(id, &section.bytes, section.align);
            id
        };
        let ids: Vec<_> = sections.iter().map(&mut add).collect();
        for (section, &id) in sections.iter().zip(&ids) {
            for field in &section.relocations {
                let (symbol, offset) = match field.target {
                    RelocationTarget::Section(index) => (object.section_symbol(ids[index]), 0),
                    RelocationTarget::Symbol(symbol) => {
                        let declared = self.ids.get(&symbol).and_then(|&id| match id {
                            FuncOrDataId::Func(id) => functions[id],
                            FuncOrDataId::Data(id) => data_objects[id],
                        });
                        // Through its section, since another library may take the name.
                        let defined = declared
                            .and_then(|(symbol, _)| object.symbol_section_and_offset(symbol));
                        defined.ok_or_else(|| {
                            Error::Mismatch(
                                "the object does not define all that is described".into(),
                            )
                        })?
                    }
                };
                let kind = if field.is_relative {
                    RelocationKind::Relative
                } else {
                    RelocationKind::Absolute
                };
                let flags = RelocationFlags::Generic {
                    kind,
                    encoding: RelocationEncoding::Generic,
                    size: 8 * field.size,
                };
                let relocation = Relocation {
                    offset: field.offset,
                    symbol,
                    addend: field.addend + offset as i64,
                    flags,
                };
                object
                    .add_relocation(id, relocation)
                    .map_err(|error| Error::Unsupported(format!("this object ({error})")))?;
            }
        }
        Ok(())
    }
}
