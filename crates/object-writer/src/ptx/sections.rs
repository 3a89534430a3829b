//! Prints the debug sections as `.b8` directives, with a name in place of each relocated field.
//!
//! Invariant: every name that is printed is defined. ptxas would silently take any other as zero.

use std::collections::BTreeSet;

use ir_core::{EntityRef, Module, finished};

use super::names::{depot, identifier, label, with_addend};
use crate::layout::{Definition, Layout};
use crate::section::{Anchor, DebugSection, Relocation, Section, SectionKind};

const BYTES_PER_LINE: usize = 32;

/// The text of the debug sections, and what it requires of the functions' text.
pub(super) struct PrintedSections {
    pub text: String,
    /// For each function, the offsets at which the text expects a label.
    pub labels: Vec<BTreeSet<u32>>,
}

pub(super) fn print(
    module: &Module,
    functions: &[&finished::Function],
    layout: &Layout,
) -> PrintedSections {
    let mut printer = Printer {
        module,
        functions,
        layout,
        output: PrintedSections {
            text: String::new(),
            labels: vec![BTreeSet::new(); functions.len()],
        },
    };
    for section in layout.sections.values() {
        if let SectionKind::Debug(_) = section.kind {
            printer.print_section(section);
        }
    }
    printer.output
}

struct Printer<'a> {
    module: &'a Module,
    functions: &'a [&'a finished::Function],
    layout: &'a Layout,
    output: PrintedSections,
}

impl Printer<'_> {
    /// Prints a section, whose relocations must be in the order of their offsets.
    fn print_section(&mut self, section: &Section) {
        self.output.text += &format!("\n.section {}\n{{\n", section.name);
        let mut printed = 0;
        for relocation in &section.relocations {
            let offset = relocation.offset as usize;
            let size = relocation.plain_size(&self.module.target);
            let size = size.expect("debug sections hold plain addresses");
            self.print_bytes(&section.bytes[printed..offset]);
            let address = self.address(relocation);
            self.output.text += &format!("\t.b{} {address}\n", 8 * size);
            printed = offset + usize::from(size);
        }
        self.print_bytes(&section.bytes[printed..]);
        self.output.text += "}\n";
    }

    fn print_bytes(&mut self, bytes: &[u8]) {
        for line in bytes.chunks(BYTES_PER_LINE) {
            let numbers: Vec<_> = line.iter().map(u8::to_string).collect();
            self.output.text += &format!("\t.b8 {}\n", numbers.join(","));
        }
    }

    /// The expression for what a relocation refers to.
    fn address(&mut self, relocation: &Relocation) -> String {
        let addend = relocation.addend;
        match relocation.anchor {
            // The assembler makes one line table for all units.
            Anchor::Debug(line @ DebugSection::Line) => line.standard_name().into(),
            Anchor::Debug(section) => with_addend(section.standard_name().into(), addend),
            Anchor::Symbol(symbol) => {
                let is_declared = self.layout.symbols[symbol] != Definition::Unused;
                assert!(is_declared, "debug information names only what is declared");
                with_addend(identifier(&self.module.symbols[symbol].name), addend)
            }
            Anchor::NamedFrame(section) => with_addend(depot(section.index()), addend),
            Anchor::Site(site) => {
                let function = site.section.index();
                let offset = site.offset.wrapping_add_signed(addend) as u32;
                let exists = offset <= self.functions[function].size();
                assert!(exists, "debug information names only existing instructions");
                self.output.labels[function].insert(offset);
                label(function, offset)
            }
            Anchor::StackPointer => unreachable!("PTX has no stack pointer global"),
        }
    }
}
