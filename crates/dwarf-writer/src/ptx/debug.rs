//! What ptxas and NVIDIA's debuggers allow of DWARF, and the debug sections as text.

use std::collections::BTreeSet;

use gimli::SectionId;
use ir_core::ssa::Space;
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{Error, Module, Type};

use super::names::{depot, identifier, label};
use crate::Function;
use crate::debug::{self, AddressClasses, Dialect};
use crate::layout::{Definition, Layout};
use crate::section::{Anchor, Field, Relocation};

const DIALECT: Dialect = Dialect {
    version: 2,
    has_typed_operations: false,
    has_call_sites: false,
    has_string_table: false,
    has_address_table: false,
    may_widen: false,
    has_function_addresses: true,
    has_addresses: false,
    register_of_local: Some(register_number),
    address_classes: Some(AddressClasses {
        register: 2,
        of_space: address_class,
    }),
};

/// A register's number is its name in ASCII, with the first letter highest. A longer name has none.
fn register_number(local: u32, ty: Type) -> Option<u64> {
    let name = VirtualRegister { local, ty }.to_string();
    (name.len() <= 8).then(|| {
        name.bytes()
            .fold(0, |number, byte| number << 8 | u64::from(byte))
    })
}

fn address_class(space: Space) -> u8 {
    match space {
        Space::Constant => 4,
        Space::Generic | Space::Global => 5,
        Space::Local => 6,
        Space::Shared => 8,
    }
}

/// Adds to `labels` the offsets in each function that the sections name.
pub(super) fn sections(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    labels: &mut [BTreeSet<u32>],
) -> Result<String, Error> {
    let mut text = String::new();
    for section in debug::sections(module, functions, layout, DIALECT)? {
        if section.name == SectionId::DebugLine.name() {
            continue;
        }
        text += &format!("\n.section {}\n{{\n", section.name);
        let mut done = 0;
        for relocation in &section.relocations {
            let Field::Absolute(size) = relocation.field else {
                unreachable!("debug sections hold plain addresses")
            };
            bytes(&section.bytes[done..relocation.offset as usize], &mut text);
            text += &format!(
                "\t.b{} {}\n",
                8 * size,
                address(module, functions, layout, relocation, labels)
            );
            done = relocation.offset as usize + usize::from(size);
        }
        bytes(&section.bytes[done..], &mut text);
        text += "}\n";
    }
    Ok(text)
}

fn bytes(bytes: &[u8], text: &mut String) {
    for line in bytes.chunks(32) {
        *text += &format!(
            "\t.b8 {}\n",
            line.iter().map(u8::to_string).collect::<Vec<_>>().join(",")
        );
    }
}

/// ptxas silently takes a name that is not defined as zero, so each is checked here.
fn address(
    module: &Module,
    functions: &[Function],
    layout: &Layout,
    relocation: &Relocation,
    labels: &mut [BTreeSet<u32>],
) -> String {
    let plus = |name: String| {
        if relocation.addend == 0 {
            name
        } else {
            format!("{name}+{}", relocation.addend)
        }
    };
    match relocation.anchor {
        // There is one line table for all units.
        Anchor::Debug(id @ SectionId::DebugLine) => id.name().into(),
        Anchor::Debug(id) => plus(id.name().into()),
        Anchor::StackPointer => unreachable!("only Wasm has it in a global"),
        Anchor::Symbol(symbol) => {
            assert!(
                layout.symbols[symbol] != Definition::Unused,
                "debug information names only what is declared"
            );
            plus(identifier(&module.symbols[symbol].name))
        }
        Anchor::Site(site) => {
            let (index, offset) = (site.section / 2, relocation.addend as u32);
            let code = &functions[index].code;
            if site.section % 2 == 1 {
                assert!(
                    code.frame.stack_depth > 0,
                    "debug information names only a depot that there is"
                );
                return plus(depot(index));
            }
            assert!(
                offset <= code.size(),
                "debug information names only instructions that there are"
            );
            labels[index].insert(offset);
            label(index, offset)
        }
    }
}
