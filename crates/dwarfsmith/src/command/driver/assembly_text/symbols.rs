//! The directives that declare an object's symbols, and the labels that define them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

use object::SectionIndex;
use object::elf::{self, Sym64};
use object::read::elf::Sym;

use super::{LE, LittleEndian, Object, Result, quoted, string};

/// What the text of the sections needs to know about symbols.
pub(super) struct Symbols {
    /// Each symbol's name in the text, by its index.
    pub(super) names: Vec<String>,
    /// The labels of each section, by their offsets.
    pub(super) labels: Vec<BTreeMap<u64, BTreeSet<String>>>,
    /// Where each section changes to instructions (`true`) or to data, by AArch64's mapping symbols.
    pub(super) mappings: Vec<BTreeMap<u64, bool>>,
}

impl Symbols {
    pub(super) fn add_label(&mut self, section: SectionIndex, offset: u64, name: String) {
        let labels = self.labels[section.0].entry(offset).or_default();
        labels.insert(name);
    }
}

pub(super) fn declare(object: &Object, text: &mut String) -> Result<Symbols> {
    let section_count = object.sections.len();
    let mut symbols = Symbols {
        names: vec![String::new(); object.symbols.len()],
        labels: vec![BTreeMap::new(); section_count],
        mappings: vec![BTreeMap::new(); section_count],
    };
    let mut taken_names = HashSet::new();
    for symbol in object.symbols.iter().filter(|it| !it.is_local()) {
        taken_names.insert(object.symbols.symbol_name(LE, symbol)?.to_vec());
    }
    for (index, symbol) in object.symbols.enumerate().skip(1) {
        let mut name = object.symbols.symbol_name(LE, symbol)?.to_vec();
        let section = object.symbols.symbol_section(LE, symbol, index)?;
        let value = symbol.st_value(LE);
        if symbol.st_type() == elf::STT_SECTION {
            continue;
        }
        if symbol.st_type() == elf::STT_FILE {
            writeln!(text, "\t.file {}", string(&name))?;
            continue;
        }
        // The assembler makes its own mapping symbols.
        if let (elf::EM_AARCH64, b"$x" | b"$d", Some(section)) =
            (object.machine, &name[..], section)
        {
            symbols.mappings[section.0].insert(value, name == b"$x");
            continue;
        }
        // The assembler would drop this label, by which a linker tells copies of a comdat apart.
        if name.starts_with(b".Lcopy.") {
            name.drain(..".L".len());
        }
        // Local symbols may share a name in an object, but not in text.
        while symbol.is_local() && !taken_names.insert(name.clone()) {
            name.extend(format!(".{}", index.0).bytes());
        }
        let name = quoted(&name)?;
        write_attributes(symbol, &name, text)?;
        if let Some(section) = section {
            symbols.add_label(section, value, name.clone());
        } else if symbol.is_common(LE) {
            writeln!(text, "\t.comm {name}, {}, {value}", symbol.st_size(LE))?;
        } else if symbol.is_absolute(LE) {
            writeln!(text, "\t.set {name}, {value}")?;
        }
        symbols.names[index.0] = name;
    }
    Ok(symbols)
}

fn write_attributes(symbol: &Sym64<LittleEndian>, name: &str, text: &mut String) -> Result<()> {
    let unsupported = || Err(format!("{name} is an unusual kind of symbol").into());
    match symbol.st_bind() {
        elf::STB_LOCAL => {}
        elf::STB_GLOBAL => writeln!(text, "\t.globl {name}")?,
        elf::STB_WEAK => writeln!(text, "\t.weak {name}")?,
        _ => return unsupported(),
    }
    match symbol.st_visibility() {
        visibility if symbol.st_other() != visibility.into() => return unsupported(),
        elf::STV_HIDDEN => writeln!(text, "\t.hidden {name}")?,
        elf::STV_PROTECTED => writeln!(text, "\t.protected {name}")?,
        elf::STV_INTERNAL => writeln!(text, "\t.internal {name}")?,
        _ => {}
    }
    match symbol.st_type() {
        elf::STT_NOTYPE => {}
        elf::STT_FUNC => writeln!(text, "\t.type {name}, @function")?,
        elf::STT_OBJECT => writeln!(text, "\t.type {name}, @object")?,
        elf::STT_TLS => writeln!(text, "\t.type {name}, @tls_object")?,
        elf::STT_GNU_IFUNC => writeln!(text, "\t.type {name}, @gnu_indirect_function")?,
        _ => return unsupported(),
    }
    if symbol.st_size(LE) != 0 && !symbol.is_common(LE) {
        writeln!(text, "\t.size {name}, {}", symbol.st_size(LE))?;
    }
    Ok(())
}
