//! Links one object as a linker would, and prints its DWARF in a short form.

use std::collections::HashMap;

use gimli::{AttributeValue, DebuggingInformationEntry, EndianSlice, LittleEndian, Operation};
use ir_core::target::{Container, Target};
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};

pub(crate) type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type UnitRef<'a, 'b> = gimli::UnitRef<'b, Bytes<'a>>;

/// Each loaded section begins at its number times this, so the first is at `0x1000`.
const SPACING: u64 = 0x1000;

/// An object's sections by name, as they are after linking.
pub(crate) struct Loaded(HashMap<String, LoadedSection>);

struct LoadedSection {
    address: u64,
    bytes: Vec<u8>,
}

fn address_of(section: &object::Section) -> u64 {
    if section.name().unwrap().starts_with(".debug") {
        0
    } else {
        section.index().0 as u64 * SPACING
    }
}

/// The address of the symbol that a relocation names.
fn target_of(file: &object::File, relocation: &object::Relocation) -> u64 {
    let RelocationTarget::Symbol(index) = relocation.target() else {
        unreachable!()
    };
    let symbol = file.symbol_by_index(index).unwrap();
    match symbol.section_index() {
        Some(index) => address_of(&file.section_by_index(index).unwrap()) + symbol.address(),
        None => symbol.address(),
    }
}

fn relocate(file: &object::File, section: &object::Section, target: &Target) -> LoadedSection {
    let Container::Elf(numbers) = &target.container else {
        panic!("the target is not for ELF")
    };
    let address = address_of(section);
    let mut bytes = section.data().unwrap().to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            unreachable!()
        };
        let size = if r_type.0 == numbers.address {
            usize::from(target.address_bits / 8)
        } else {
            4
        };
        let field = &mut bytes[offset as usize..][..size];
        let mut stored = [0; 8];
        stored[..size].copy_from_slice(field);
        let addend = if numbers.has_addends {
            relocation.addend()
        } else {
            i64::from_le_bytes(stored)
        };
        let mut value = target_of(file, &relocation) as i64 + addend;
        if r_type.0 == numbers.relative32 {
            value -= (address + offset) as i64;
        }
        field.copy_from_slice(&value.to_le_bytes()[..size]);
    }
    LoadedSection { address, bytes }
}

impl Loaded {
    pub(crate) fn new(bytes: &[u8], target: &Target) -> Self {
        let file = object::File::parse(bytes).unwrap();
        let mut sections = HashMap::new();
        for section in file.sections() {
            let name = section.name().unwrap().to_owned();
            sections.insert(name, relocate(&file, &section, target));
        }
        Self(sections)
    }

    /// A section's bytes, which are empty if there is no such section.
    pub(crate) fn section(&self, name: &str) -> Bytes<'_> {
        let bytes = self.0.get(name).map_or(&[][..], |section| &section.bytes);
        Bytes::new(bytes, LittleEndian)
    }

    pub(crate) fn address(&self, name: &str) -> u64 {
        self.0[name].address
    }

    pub(crate) fn dwarf(&self) -> gimli::Dwarf<Bytes<'_>> {
        gimli::Dwarf::load(|id| gimli::Result::Ok(self.section(id.name()))).unwrap()
    }

    /// One line for each entry, indented by its depth, with no `DW_*_` prefixes and no files.
    pub(crate) fn tree(&self) -> Vec<String> {
        let dwarf = self.dwarf();
        let mut lines = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next().unwrap() {
            let unit = dwarf.unit(header).unwrap();
            let mut entries = unit.entries();
            let unit = unit.unit_ref(&dwarf);
            while let Some(entry) = entries.next_dfs().unwrap() {
                lines.push(show_entry(unit, entry));
            }
        }
        lines
    }

    /// The first line of the tree that holds `part`, without its indentation.
    pub(crate) fn entry(&self, part: &str) -> String {
        let tree = self.tree();
        tree.iter()
            .find(|line| line.contains(part))
            .unwrap_or_else(|| panic!("no `{part}` in {tree:#?}"))
            .trim()
            .into()
    }
}

fn show_entry<'a>(unit: UnitRef<'a, '_>, entry: &DebuggingInformationEntry<Bytes<'a>>) -> String {
    let skipped = [
        gimli::DW_AT_decl_file,
        gimli::DW_AT_call_file,
        gimli::DW_AT_stmt_list,
    ];
    let mut line = " ".repeat(entry.depth() as usize) + &short_name(entry.tag());
    for attr in entry.attrs() {
        if !skipped.contains(&attr.name()) {
            line += &format!(" {}{}", short_name(attr.name()), show(unit, attr.value()));
        }
    }
    line
}

/// The name of a DWARF constant without its prefix, such as `DW_TAG_`.
fn short_name(constant: impl ToString) -> String {
    constant.to_string().splitn(3, '_').last().unwrap().into()
}

/// An attribute's value with `=` before it, or nothing for a flag.
fn show<'a>(unit: UnitRef<'a, '_>, value: AttributeValue<Bytes<'a>>) -> String {
    let shown = match value {
        AttributeValue::Flag(true) => return String::new(),
        AttributeValue::Addr(address) => format!("{address:x}"),
        AttributeValue::Sdata(number) => number.to_string(),
        AttributeValue::Language(language) => language.to_string(),
        AttributeValue::Encoding(encoding) => short_name(encoding),
        AttributeValue::Inline(inline) => inline.0.to_string(),
        AttributeValue::Exprloc(expression) => format!("({})", operations(unit, expression)),
        AttributeValue::UnitRef(offset) => {
            let entry = unit.entry(offset).unwrap();
            let name = entry
                .attr_value(gimli::DW_AT_name)
                .map(|name| show(unit, name)[1..].to_owned());
            format!("<{}>", name.unwrap_or_else(|| short_name(entry.tag())))
        }
        AttributeValue::LocationListsRef(_) => {
            let entries = unit
                .attr_locations(value)
                .unwrap()
                .unwrap()
                .map(Result::unwrap);
            let entries = entries
                .map(|entry| format!("{}: {}", span(entry.range), operations(unit, entry.data)));
            format!("[{}]", entries.collect::<Vec<_>>().join("; "))
        }
        AttributeValue::RangeListsRef(_) => {
            let ranges = unit
                .attr_ranges(value)
                .unwrap()
                .unwrap()
                .map(|range| span(range.unwrap()));
            format!("[{}]", ranges.collect::<Vec<_>>().join("; "))
        }
        _ if let Some(number) = value.udata_value() => number.to_string(),
        _ => unit
            .attr_string(value)
            .unwrap()
            .to_string_lossy()
            .into_owned(),
    };
    format!("={shown}")
}

fn span(range: gimli::Range) -> String {
    format!("{:x}..{:x}", range.begin, range.end)
}

fn operations(unit: UnitRef, expression: gimli::Expression<Bytes>) -> String {
    let shown = expression
        .operations(unit.encoding())
        .map(|operation| match operation.unwrap() {
            Operation::Register { register } => format!("reg{}", register.0),
            Operation::RegisterOffset {
                register, offset, ..
            } => format!("breg{}{offset:+}", register.0),
            Operation::FrameOffset { offset } => format!("fbreg{offset:+}"),
            Operation::Address { address } => format!("addr {address:x}"),
            Operation::UnsignedConstant { value } => value.to_string(),
            Operation::SignedConstant { value } => value.to_string(),
            Operation::PlusConstant { value } => format!("+{value}"),
            Operation::Deref { size, .. } => format!("deref{size}"),
            Operation::Piece { size_in_bits, .. } => format!("piece{size_in_bits}"),
            Operation::ImplicitValue { data } => format!("{:?}", data.slice()),
            Operation::EntryValue { expression } => {
                format!("entry({})", operations(unit, gimli::Expression(expression)))
            }
            other => format!("{other:?}"),
        });
    shown.collect::<Vec<_>>().join(" ")
}
