//! Reads a program's DWARF with gimli, following each skeleton to its `.dwo` file, and writes it as
//! text in which no form, index or offset shows.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use gimli::constants::*;
use gimli::{Attribute, AttributeValue, Dwarf, DwarfFileType, RangeIter, UnitOffset, UnitRef};
use object::{Object, ObjectSection};

use super::expressions::describe_expression;
use crate::Result;

pub(super) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// The attributes of a root that only lead to other sections, or that a skeleton takes over.
const STRUCTURAL: [DwAt; 10] = [
    DW_AT_addr_base,
    DW_AT_comp_dir,
    DW_AT_dwo_name,
    DW_AT_high_pc,
    DW_AT_low_pc,
    DW_AT_macros,
    DW_AT_ranges,
    DW_AT_stmt_list,
    DW_AT_str_offsets_base,
    DW_AT_use_UTF8,
];

pub(super) fn describe(program: &Path) -> Result<String> {
    let bytes = std::fs::read(program)?;
    let dwarf = load(&bytes, |id| Some(id.name()))?;
    let mut text = String::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let unit = unit.unit_ref(&dwarf);
        describe_code(unit, &mut text)?;
        match unit.dwo_name()? {
            Some(name) => describe_split_unit(unit, name, &mut text)?,
            None => Tree::new(unit)?.describe(&mut text)?,
        }
    }
    Ok(text)
}

fn load(
    bytes: &[u8],
    name: fn(gimli::SectionId) -> Option<&'static str>,
) -> Result<Dwarf<Reader<'_>>> {
    let file = object::File::parse(bytes)?;
    Ok(Dwarf::load(|id| {
        let section = name(id).and_then(|name| file.section_by_name(name));
        let contents = section.map_or(Ok(&[][..]), |section| section.data());
        contents.map(|it| Reader::new(it, gimli::LittleEndian))
    })?)
}

/// Describes what stays in the object: a unit's folder, its addresses, its files and its lines.
fn describe_code(unit: UnitRef<Reader>, text: &mut String) -> Result {
    writeln!(
        text,
        "unit with addresses of {} bytes",
        unit.encoding().address_size
    )?;
    writeln!(
        text,
        "in {:?}",
        unit.comp_dir.map(|it| it.to_string_lossy())
    )?;
    writeln!(text, "{}", describe_ranges(unit.unit_ranges()?)?)?;
    let Some(program) = unit.line_program.clone() else {
        return Ok(());
    };
    for file in program.header().file_names().iter().skip(1) {
        writeln!(
            text,
            "{}",
            unit.attr_string(file.path_name())?.to_string_lossy()
        )?;
    }
    let mut rows = program.rows();
    while let Some((_, row)) = rows.next_row()? {
        if !row.end_sequence() {
            writeln!(text, "{row:?}")?;
        }
    }
    Ok(())
}

fn describe_split_unit<'a>(
    skeleton: UnitRef<Reader<'a>>,
    name: AttributeValue<Reader<'a>>,
    text: &mut String,
) -> Result {
    let bytes = std::fs::read(skeleton.attr_string(name)?.to_string()?)?;
    let mut dwarf = load(&bytes, gimli::SectionId::dwo_name)?;
    dwarf.file_type = DwarfFileType::Dwo;
    dwarf.debug_addr = skeleton.dwarf.debug_addr;
    let header = dwarf.units().next()?.ok_or("the file has no unit")?;
    let mut unit = dwarf.unit(header)?;
    if unit.dwo_id.is_none() || unit.dwo_id != skeleton.dwo_id {
        return Err("the skeleton and the split unit have different ids".into());
    }
    unit.low_pc = skeleton.low_pc;
    unit.addr_base = skeleton.addr_base;
    Tree::new(unit.unit_ref(&dwarf))?.describe(text)
}

fn describe_ranges(mut ranges: RangeIter<Reader>) -> Result<String> {
    let mut text = String::new();
    while let Some(range) = ranges.next()? {
        write!(text, " {:x}..{:x}", range.begin, range.end)?;
    }
    Ok(text)
}

/// The entries of a unit.
pub(super) struct Tree<'a, 'data> {
    pub unit: UnitRef<'a, Reader<'data>>,
    /// Each entry's position in the unit, which stands for it in references.
    pub numbers: HashMap<UnitOffset, usize>,
}

impl<'a, 'data> Tree<'a, 'data> {
    fn new(unit: UnitRef<'a, Reader<'data>>) -> Result<Self> {
        let mut numbers = HashMap::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            numbers.insert(entry.offset(), numbers.len());
        }
        Ok(Self { unit, numbers })
    }

    fn describe(&self, text: &mut String) -> Result {
        let mut entries = self.unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            writeln!(text, "{} {}", entry.depth(), entry.tag())?;
            for attribute in entry.attrs() {
                let name = attribute.name();
                if entry.depth() == 0 && STRUCTURAL.contains(&name) {
                    continue;
                }
                let value = self.describe_value(attribute)?;
                // A split unit cannot name the stack pointer, which is the base of no slot.
                if name != DW_AT_frame_base || !value.starts_with("WasmGlobal") {
                    writeln!(text, "  {name} {value}")?;
                }
            }
        }
        Ok(())
    }

    fn describe_value(&self, attribute: &Attribute<Reader<'data>>) -> Result<String> {
        let unit = self.unit;
        let value = attribute.value();
        if let Ok(text) = unit.attr_string(value) {
            return Ok(format!("{:?}", text.to_string_lossy()));
        }
        if let Some(address) = unit.attr_address(value)? {
            return Ok(format!("{address:x}"));
        }
        if let Some(offset) = unit.attr_ranges_offset(value)? {
            let mut list = unit.ranges(offset)?;
            let mut ranges = Vec::new();
            while let Some(range) = list.next()? {
                ranges.push(range.begin..range.end);
            }
            return Ok(format!("{ranges:x?}"));
        }
        if let Some(mut list) = unit.attr_locations(value)? {
            let mut text = String::new();
            while let Some(entry) = list.next()? {
                let expression = describe_expression(entry.data, self)?;
                write!(text, "\n    {:x?} {expression}", entry.range)?;
            }
            return Ok(text);
        }
        Ok(match value {
            AttributeValue::Exprloc(expression) => describe_expression(expression, self)?,
            AttributeValue::UnitRef(entry) => format!("entry {}", self.numbers[&entry]),
            AttributeValue::Block(bytes) => format!("{:x?}", bytes.slice()),
            other => format!("{other:?}"),
        })
    }
}
