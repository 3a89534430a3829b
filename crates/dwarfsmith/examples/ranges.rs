//! Gives a `RangeBuilder` the variables' locations, and puts the debug sections in an object that
//! the example writes itself. The code stands for this function:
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
use object::write::{self, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[rustfmt::skip]
const CODE: &[u8] = &[
    0x50,                            //  0: push rax
    0xc7, 0x04, 0x24, 7, 0, 0, 0,    //  1: mov dword [rsp], 7
    0x8d, 0x47, 0xff,                //  8: lea eax, [rdi - 1]
    0x59,                            // 11: pop rcx
    0xc3,                            // 12: ret
];

fn main() -> Result {
    let output = std::env::args().nth(1).ok_or("name the object to write")?;
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let main = add_code(&mut object);
    let sections = debug_sections()?;
    add_debug_sections(&mut object, &sections, main)?;
    std::fs::write(output, object.write()?)?;
    Ok(())
}

/// Describes the code to dwarfsmith, and returns the DWARF and `.eh_frame`.
fn debug_sections() -> Result<Vec<Section>> {
    let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
    let rsp = target.register("rsp")?;
    let rdi = target.register("rdi")?;
    let mut module = Module::new(target);
    let file = module.file("stored.c", ".");
    let int = module.base_type("int", Encoding::Signed, 4);
    let scope = module.function_scope("main", file, 1, Some(int));
    let count = module.parameter(scope, "count", int, 1);
    let stored = module.variable(scope, "stored", int, 2);
    let symbol = module.declare_function("main", Linkage::External);

    let mut ranges = RangeBuilder::new(symbol, Some(scope), CODE);
    ranges.line(1, scope.at(2, 9));
    ranges.line(8, scope.at(3, 5));
    ranges.variable(count, 0..13, Location::Register(rdi));
    ranges.variable(stored, 8..12, Location::Frame(-16));
    // The CFA is rsp + 16 after the push, and rsp + 8 again after the pop.
    ranges.unwind(1, rsp, 16, &[]);
    ranges.unwind(12, rsp, 8, &[]);
    module.define(ranges)?;
    Ok(module.write_sections(&Options::default())?)
}

/// Puts the code in the object, and returns its symbol.
fn add_code(object: &mut Object) -> SymbolId {
    // This empty section tells the linker that the stack need not be executable.
    object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    let main = object.add_symbol(write::Symbol {
        name: "main".into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Text,
        scope: SymbolScope::Linkage,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    });
    let text = object.section_id(StandardSection::Text);
    object.add_symbol_data(main, text, CODE, 16);
    main
}

fn add_debug_sections(object: &mut Object, sections: &[Section], main: SymbolId) -> Result {
    // A relocation may refer to a later section, so all sections are added first.
    let mut ids = Vec::new();
    for section in sections {
        ids.push(add_section(object, section));
    }
    for (section, &id) in sections.iter().zip(&ids) {
        for relocation in &section.relocations {
            let symbol = match relocation.target {
                // The module has no other symbol.
                RelocationTarget::Symbol(_) => main,
                RelocationTarget::Section(index) => object.section_symbol(ids[index]),
            };
            object.add_relocation(id, convert_relocation(relocation, symbol))?;
        }
    }
    Ok(())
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

fn convert_relocation(relocation: &dwarfsmith::Relocation, symbol: SymbolId) -> write::Relocation {
    let kind = if relocation.is_relative {
        RelocationKind::Relative
    } else {
        RelocationKind::Absolute
    };
    write::Relocation {
        offset: relocation.offset,
        symbol,
        addend: relocation.addend,
        flags: RelocationFlags::Generic {
            kind,
            encoding: RelocationEncoding::Generic,
            size: 8 * relocation.size,
        },
    }
}
