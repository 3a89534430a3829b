//! The third way in: you know where your variables are, and write the object yourself. The code stands for
//!
//! ```c
//! 1  int main(int count) {
//! 2      int stored = 7;
//! 3      return count - 1;
//! 4  }
//! ```
//!
//! ```sh
//! cargo run --example ranges -- stored.o && cc stored.o -o stored && gdb stored
//! ```

use dwarfsmith::{
    Encoding, Linkage, Location, Module, Options, RangeBuilder, RelocationTarget, Section, Target,
};
use object::write::{self, Object, StandardSection, SymbolId};
use object::{RelocationFlags, RelocationKind, SectionKind};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[rustfmt::skip]
const CODE: &[u8] = &[
    0x50,                            //  0: push rax
    0xc7, 0x04, 0x24, 7, 0, 0, 0,    //  1: mov dword [rsp], 7
    0x8d, 0x47, 0xff,                //  8: lea eax, [rdi - 1]
    0x59,                            // 11: pop rcx
    0xc3,                            // 12: ret
];

fn debug_sections() -> Result<Vec<Section>> {
    let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    let (rsp, rdi) = (target.register("rsp")?, target.register("rdi")?);
    let mut module = Module::new(target);
    let (file, int) = (
        module.file("stored.c", "."),
        module.base_type("int", Encoding::Signed, 4),
    );
    let scope = module.function_scope("main", file, 1, Some(int));

    let mut ranges = RangeBuilder::new(
        module.declare_function("main", Linkage::External),
        Some(scope),
        CODE,
    );
    ranges.line(1, scope.at(2, 9));
    ranges.line(8, scope.at(3, 5));
    ranges.variable(
        module.parameter(scope, "count", int, 1),
        0..13,
        Location::Register(rdi),
    );
    ranges.variable(
        module.variable(scope, "stored", int, 2),
        8..12,
        Location::Frame(-16),
    );
    ranges.unwind(1, rsp, 16, &[]);
    ranges.unwind(12, rsp, 8, &[]);
    module.define(ranges)?;
    Ok(module.write_sections(&Options::default())?)
}

fn main() -> Result {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let mut object = Object::new(
        object::BinaryFormat::Elf,
        object::Architecture::X86_64,
        object::Endianness::Little,
    );
    object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    let main = object.add_symbol(write::Symbol {
        name: "main".into(),
        value: 0,
        size: 0,
        kind: object::SymbolKind::Text,
        scope: object::SymbolScope::Linkage,
        weak: false,
        section: write::SymbolSection::Undefined,
        flags: object::SymbolFlags::None,
    });
    let text = object.section_id(StandardSection::Text);
    object.add_symbol_data(main, text, CODE, 16);
    add_sections(&mut object, &debug_sections()?, main)?;
    Ok(std::fs::write(output, object.write()?)?)
}

fn add_sections(object: &mut Object, sections: &[Section], main: SymbolId) -> Result {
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
        for relocation in &section.relocations {
            let symbol = match relocation.target {
                RelocationTarget::Symbol(_) => main,
                RelocationTarget::Section(index) => object.section_symbol(ids[index]),
            };
            let kind = if relocation.is_relative {
                RelocationKind::Relative
            } else {
                RelocationKind::Absolute
            };
            let flags = RelocationFlags::Generic {
                kind,
                encoding: object::RelocationEncoding::Generic,
                size: 8 * relocation.size,
            };
            object.add_relocation(
                id,
                write::Relocation {
                    offset: relocation.offset,
                    symbol,
                    addend: relocation.addend,
                    flags,
                },
            )?;
        }
    }
    Ok(())
}
