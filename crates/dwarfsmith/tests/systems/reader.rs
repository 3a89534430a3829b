//! Reads what DWARF says of one address, as a debugger would.

use std::collections::BTreeMap;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation, UnwindSection};
use object::{Object, ObjectSection};

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'a, 'u> = gimli::UnitRef<'u, Reader<'a>>;

/// What a debugger learns at an address.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Stop {
    pub line: u64,
    /// The variables that are in registers, with DWARF's numbers for those.
    pub registers: BTreeMap<String, u16>,
}

/// Sections with their final bytes, by their names without any dot or underscores in front.
#[derive(Default)]
pub(crate) struct Sections(BTreeMap<String, Vec<u8>>);

impl Sections {
    /// No relocation is applied, which suits an image, or an object whose code is at address 0.
    pub(crate) fn of_file(file: &object::File) -> Self {
        let mut sections = Self::default();
        for section in file.sections() {
            sections.insert(section.name().unwrap(), section.data().unwrap().to_vec());
        }
        sections
    }

    pub(crate) fn insert(&mut self, name: &str, bytes: Vec<u8>) {
        self.0.insert(bare_name(name).into(), bytes);
    }

    fn reader(&self, id: gimli::SectionId) -> Reader<'_> {
        let bytes = self.0.get(bare_name(id.name()));
        Reader::new(bytes.map_or(&[], Vec::as_slice), LittleEndian)
    }

    pub(crate) fn stop(&self, address: u64) -> gimli::Result<Stop> {
        let dwarf = gimli::Dwarf::load(|id| Ok::<_, gimli::Error>(self.reader(id)))?;
        let unit = dwarf.unit(dwarf.units().next()?.expect("there is a unit"))?;
        let unit = unit.unit_ref(&dwarf);
        let mut registers = BTreeMap::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_formal_parameter
                && let Some(location) = entry.attr_value(gimli::DW_AT_location)
                && let Some(register) = register_at(unit, location, address)?
            {
                let name = unit.attr_string(entry.attr_value(gimli::DW_AT_name).unwrap())?;
                registers.insert(name.to_string_lossy().into_owned(), register);
            }
        }
        let line = line_at(unit, address)?;
        Ok(Stop { line, registers })
    }

    /// How far the CFA lies above its register. Every section counts as being at address 0.
    pub(crate) fn frame_depth(&self, address: u64) -> gimli::Result<i64> {
        let debug_frame = self.reader(gimli::SectionId::DebugFrame);
        if debug_frame.is_empty() {
            let eh_frame = self.reader(gimli::SectionId::EhFrame);
            frame_depth(gimli::EhFrame::from(eh_frame), address)
        } else {
            frame_depth(gimli::DebugFrame::from(debug_frame), address)
        }
    }
}

fn bare_name(name: &str) -> &str {
    name.trim_start_matches(['.', '_'])
}

fn register_at<'a>(
    unit: Unit<'a, '_>,
    location: AttributeValue<Reader<'a>>,
    address: u64,
) -> gimli::Result<Option<u16>> {
    let mut expression = location.exprloc_value();
    if let Some(mut list) = unit.attr_locations(location)? {
        while let Some(entry) = list.next()? {
            if (entry.range.begin..entry.range.end).contains(&address) {
                expression = Some(entry.data);
            }
        }
    }
    let Some(expression) = expression else {
        return Ok(None);
    };
    Ok(match expression.operations(unit.encoding()).next()? {
        Some(Operation::Register { register }) => Some(register.0),
        _ => None,
    })
}

fn line_at(unit: Unit, address: u64) -> gimli::Result<u64> {
    let mut rows = unit.line_program.clone().expect("it has lines").rows();
    let mut line = 0;
    while let Some((_, row)) = rows.next_row()? {
        if row.address() <= address {
            line = row.line().map_or(0, u64::from);
        }
    }
    Ok(line)
}

fn frame_depth<'a, S: UnwindSection<Reader<'a>>>(section: S, address: u64) -> gimli::Result<i64> {
    let bases = gimli::BaseAddresses::default().set_eh_frame(0);
    let mut context = gimli::UnwindContext::new();
    let row = section.unwind_info_for_address(&bases, &mut context, address, S::cie_from_offset)?;
    match *row.cfa() {
        gimli::CfaRule::RegisterAndOffset { offset, .. } => Ok(offset),
        gimli::CfaRule::Expression(_) => panic!("the CFA is an expression"),
    }
}
