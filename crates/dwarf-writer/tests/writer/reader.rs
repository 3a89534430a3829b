//! Links one object as a linker would, and prints its DWARF in a short form.

use std::collections::HashMap;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation};
use ir_core::target::{Container, Target};
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};

pub(crate) type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type UnitRef<'a, 'b> = gimli::UnitRef<'b, Bytes<'a>>;

/// Each loaded section begins at its number times this, so the first is at `0x1000`.
const SPACING: u64 = 0x1000;

/// Each section's address and relocated bytes.
pub(crate) struct Loaded(pub HashMap<String, (u64, Vec<u8>)>);

impl Loaded {
    pub(crate) fn new(bytes: &[u8], target: &Target) -> Self {
        let (file, Container::Elf(numbers)) =
            (object::File::parse(bytes).unwrap(), &target.container)
        else {
            panic!("the target is not for ELF")
        };
        let address_of = |index: object::SectionIndex| {
            let is_debug = file
                .section_by_index(index)
                .unwrap()
                .name()
                .unwrap()
                .starts_with(".debug");
            if is_debug {
                0
            } else {
                index.0 as u64 * SPACING
            }
        };
        let sections = file.sections().map(|section| {
            let (address, mut data) = (
                address_of(section.index()),
                section.data().unwrap().to_vec(),
            );
            for (offset, relocation) in section.relocations() {
                let RelocationFlags::Elf { r_type } = relocation.flags() else {
                    unreachable!()
                };
                let RelocationTarget::Symbol(symbol) = relocation.target() else {
                    unreachable!()
                };
                let symbol = file.symbol_by_index(symbol).unwrap();
                let size = if r_type.0 == numbers.address {
                    usize::from(target.address_bits / 8)
                } else {
                    4
                };
                let (field, mut word) = (&mut data[offset as usize..][..size], [0; 8]);
                word[..size].copy_from_slice(field);
                let addend = if numbers.has_addends {
                    relocation.addend()
                } else {
                    i64::from_le_bytes(word)
                };
                let origin = if r_type.0 == numbers.relative32 {
                    address + offset
                } else {
                    0
                };
                let value = (symbol.section_index().map_or(0, address_of) + symbol.address())
                    as i64
                    + addend;
                field.copy_from_slice(&(value - origin as i64).to_le_bytes()[..size]);
            }
            (section.name().unwrap().to_owned(), (address, data))
        });
        Self(sections.collect())
    }

    pub(crate) fn section(&self, name: &str) -> Bytes<'_> {
        Bytes::new(
            self.0.get(name).map_or(&[], |(_, bytes)| bytes),
            LittleEndian,
        )
    }

    pub(crate) fn dwarf(&self) -> gimli::Dwarf<Bytes<'_>> {
        gimli::Dwarf::load(|id| gimli::Result::Ok(self.section(id.name()))).unwrap()
    }

    /// One line for each entry, indented by its depth, with no `DW_*_` prefixes and no files.
    pub(crate) fn tree(&self) -> Vec<String> {
        let (dwarf, mut lines) = (self.dwarf(), Vec::new());
        let mut headers = dwarf.units();
        while let Some(header) = headers.next().unwrap() {
            let unit = dwarf.unit(header).unwrap();
            let (unit, mut entries) = (unit.unit_ref(&dwarf), unit.entries());
            while let Some(entry) = entries.next_dfs().unwrap() {
                let mut line = " ".repeat(entry.depth() as usize) + &entry.tag().to_string()[7..];
                let skipped = [
                    gimli::DW_AT_decl_file,
                    gimli::DW_AT_call_file,
                    gimli::DW_AT_stmt_list,
                ];
                for attr in entry
                    .attrs()
                    .iter()
                    .filter(|attr| !skipped.contains(&attr.name()))
                {
                    line += &format!(
                        " {}{}",
                        &attr.name().to_string()[6..],
                        show(unit, attr.value())
                    );
                }
                lines.push(line);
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

fn show<'a>(unit: UnitRef<'a, '_>, value: AttributeValue<Bytes<'a>>) -> String {
    let shown = match value {
        AttributeValue::Flag(true) => return String::new(),
        AttributeValue::Addr(address) => format!("{address:x}"),
        AttributeValue::Sdata(number) => number.to_string(),
        AttributeValue::Language(language) => language.to_string(),
        AttributeValue::Encoding(encoding) => encoding.to_string()[7..].into(),
        AttributeValue::Inline(inline) => inline.0.to_string(),
        AttributeValue::Exprloc(expression) => format!("({})", operations(unit, expression)),
        AttributeValue::UnitRef(offset) => {
            let entry = unit.entry(offset).unwrap();
            let name = entry
                .attr_value(gimli::DW_AT_name)
                .map(|name| show(unit, name)[1..].to_owned());
            format!(
                "<{}>",
                name.unwrap_or_else(|| entry.tag().to_string()[7..].into())
            )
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
