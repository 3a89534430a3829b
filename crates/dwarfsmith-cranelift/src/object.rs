//! Copies the debug sections and their relocations into a `cranelift-object` product.

use cranelift_module::FuncOrDataId;
use cranelift_object::ObjectProduct;
use cranelift_object::object::write::{Object, Relocation, SectionId, SymbolId};
use cranelift_object::object::{
    Architecture, BinaryFormat, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind,
    elf,
};
use dwarfsmith::{Options, RelocationTarget, Section};

use crate::{DebugInfo, Error, macho};

impl DebugInfo {
    /// Adds the DWARF and `.eh_frame` to a finished module. Leave `ObjectBuilder::unwind_info` off.
    pub fn add_to_object(
        self,
        product: &mut ObjectProduct,
        options: &Options,
    ) -> Result<(), Error> {
        let mut options = options.clone();
        let is_macho = product.object.format() == BinaryFormat::MachO;
        options.thread_local_relocations =
            is_macho || product.object.architecture() == Architecture::X86_64;
        let sections = self.module.write_sections(&options)?;
        if is_macho {
            let id_of = |symbol| self.cranelift_ids.get(&symbol).copied();
            return macho::add_sections(product, &sections, id_of);
        }
        // A relocation may refer to a later section, so all sections are added first.
        let mut section_ids = Vec::new();
        for section in &sections {
            section_ids.push(add_section(&mut product.object, section));
        }
        for (section, &section_id) in sections.iter().zip(&section_ids) {
            for relocation in &section.relocations {
                let target = match relocation.target {
                    RelocationTarget::Section(index) => Address {
                        symbol: product.object.section_symbol(section_ids[index]),
                        offset: 0,
                    },
                    RelocationTarget::Symbol(symbol) => {
                        let id = self.cranelift_ids.get(&symbol);
                        let address = id.and_then(|&id| address(product, id, section, relocation));
                        address.ok_or_else(missing_definition)?
                    }
                };
                add_relocation(&mut product.object, section_id, relocation, target)?;
            }
        }
        Ok(())
    }
}

/// An address in the object, as a symbol and an offset from it.
struct Address {
    symbol: SymbolId,
    offset: u64,
}

fn add_section(object: &mut Object, section: &Section) -> SectionId {
    let kind = if section.is_writable {
        SectionKind::Data
    } else if section.is_loaded {
        SectionKind::ReadOnlyData
    } else {
        SectionKind::Debug
    };
    let id = object.add_section(Vec::new(), section.name.clone().into(), kind);
    object.append_section_data(id, &section.bytes, section.align);
    id
}

/// How a relocation in `section` refers to a function or a data object.
fn address(
    product: &mut ObjectProduct,
    id: FuncOrDataId,
    section: &Section,
    relocation: &dwarfsmith::Relocation,
) -> Option<Address> {
    let symbol = object_symbol(product, id)?;
    // Only a thread-local's own symbol says that it is one. A writable section holds the address of
    // a personality, which another library may define.
    if relocation.is_thread_local || section.is_writable {
        return Some(Address { symbol, offset: 0 });
    }
    // The rest go through the section, because another library may interpose on the name. Windows'
    // unwind table also names a personality and the types that it reads, which may be imported.
    let in_section = product.object.symbol_section_and_offset(symbol);
    let imported = (section.name == ".xdata").then_some((symbol, 0));
    let (symbol, offset) = in_section.or(imported)?;
    Some(Address { symbol, offset })
}

pub(crate) fn object_symbol(product: &ObjectProduct, id: FuncOrDataId) -> Option<SymbolId> {
    let (symbol, _) = match id {
        FuncOrDataId::Func(id) => product.functions[id]?,
        FuncOrDataId::Data(id) => product.data_objects[id]?,
    };
    Some(symbol)
}

pub(crate) fn unsupported(cause: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("this object ({cause})"))
}

pub(crate) fn missing_definition() -> Error {
    Error::Mismatch("the object does not define all that is described".into())
}

fn add_relocation(
    object: &mut Object,
    section: SectionId,
    relocation: &dwarfsmith::Relocation,
    target: Address,
) -> Result<(), Error> {
    let kind = if relocation.is_relative {
        RelocationKind::Relative
    } else if relocation.is_image_offset {
        RelocationKind::ImageOffset
    } else if relocation.is_section_offset {
        RelocationKind::SectionOffset
    } else {
        RelocationKind::Absolute
    };
    let flags = if relocation.is_thread_local && !relocation.is_section_offset {
        RelocationFlags::Elf {
            r_type: elf::R_X86_64_DTPOFF64,
        }
    } else {
        RelocationFlags::Generic {
            kind,
            encoding: RelocationEncoding::Generic,
            size: 8 * relocation.size,
        }
    };
    let relocation = Relocation {
        offset: relocation.offset,
        symbol: target.symbol,
        addend: relocation.addend + target.offset as i64,
        flags,
    };
    object
        .add_relocation(section, relocation)
        .map_err(unsupported)
}
