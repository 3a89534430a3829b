//! Spells out the bytes of the index (DWARF 5, section 6.1.1.4).
//!
//! After the header and the list of units come a hash table of the names, the abbreviations and the
//! *pool*. For each name, the pool has a list of *records*, each of which leads to one entry.

use gimli::constants::*;
use gimli::write::{EndianVec, Result, Writer};
use gimli::{Format, LittleEndian, SectionId};
use object_writer::Section;

use super::{IndexedUnit, Name, Parent};
use crate::recorder::Recorder;

const VERSION: u16 = 5;
/// The size of `DW_FORM_ref4`, in which a record has its entry and its parent.
const REFERENCE_SIZE: u8 = 4;

/// gdb 13 takes any index for one of its own, which has qualified names and enumerators and covers
/// the whole program, and then finds little. It ignores an index whose abbreviations are followed by
/// padding, which section 6.1.1.4.7 allows.
const PADDING_AGAINST_GDB: [u8; 1] = [0];

type Bytes = EndianVec<LittleEndian>;

/// One name of one entry. The order of the fields is the order within a bucket.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Record {
    name: Name,
    /// A position in the index's list of units.
    unit: usize,
    /// A position among that unit's indexed entries.
    entry: usize,
}

/// The section, unless there are no names. `unit_offsets` has each unit of `.debug_info`.
pub(crate) fn section(
    units: &[IndexedUnit],
    unit_offsets: &[usize],
    format: Format,
) -> Result<Option<Section>> {
    let records = sorted_records(units);
    // Each group is the records of one name. Names with equal hashes stay next to each other.
    let mut groups: Vec<&[Record]> = records.chunk_by(|a, b| a.name == b.name).collect();
    if groups.is_empty() {
        return Ok(None);
    }
    let bucket_count = bucket_count(groups.len());
    let bucket_of = |name: Name| name.hash as usize % bucket_count;
    groups.sort_by_key(|group| bucket_of(group[0].name));
    let names: Vec<Name> = groups.iter().map(|group| group[0].name).collect();
    let pool = Pool::new(units, &groups)?;
    let abbreviations = pool.abbreviation_table()?;

    let mut output = Recorder::new();
    let length_field = output.write_initial_length(format)?;
    let start = output.len();
    write_header(&mut output, units, bucket_count, &names, &abbreviations)?;
    let offset_size = format.word_size();
    for unit in units {
        let offset = unit_offsets[unit.position];
        output.write_offset(offset, SectionId::DebugInfo, offset_size)?;
    }
    // A bucket has the number of its first name, counted from 1, or else zero.
    let mut buckets = vec![0; bucket_count];
    for (index, &name) in names.iter().enumerate().rev() {
        buckets[bucket_of(name)] = index + 1;
    }
    for number in buckets {
        write_count(&mut output, number)?;
    }
    for name in &names {
        output.write_u32(name.hash)?;
    }
    for name in &names {
        output.write_offset(name.offset, SectionId::DebugStr, offset_size)?;
    }
    for &offset in &pool.list_offsets {
        output.write_udata(offset as u64, offset_size)?;
    }
    output.write(&abbreviations)?;
    output.write(pool.bytes.slice())?;
    output.write_initial_length_at(length_field, (output.len() - start) as u64, format)?;
    Ok(output.take(SectionId::DebugNames))
}

fn sorted_records(units: &[IndexedUnit]) -> Vec<Record> {
    let mut records = Vec::new();
    for (unit, indexed) in units.iter().enumerate() {
        for (entry, indexed) in indexed.entries.iter().enumerate() {
            let names = indexed.names.into_iter().flatten();
            records.extend(names.map(|name| Record { name, unit, entry }));
        }
    }
    records.sort_unstable();
    records
}

/// A bucket's hashes lie next to each other, so a debugger scans four of them at little cost.
fn bucket_count(name_count: usize) -> usize {
    name_count.div_ceil(4)
}

/// Writes what follows the length.
fn write_header(
    output: &mut Recorder,
    units: &[IndexedUnit],
    bucket_count: usize,
    names: &[Name],
    abbreviations: &[u8],
) -> Result<()> {
    const PADDING: u16 = 0;
    const LOCAL_TYPE_UNIT_COUNT: usize = 0;
    const FOREIGN_TYPE_UNIT_COUNT: usize = 0;
    const AUGMENTATION_SIZE: usize = 0;
    output.write_u16(VERSION)?;
    output.write_u16(PADDING)?;
    write_count(output, units.len())?;
    write_count(output, LOCAL_TYPE_UNIT_COUNT)?;
    write_count(output, FOREIGN_TYPE_UNIT_COUNT)?;
    write_count(output, bucket_count)?;
    write_count(output, names.len())?;
    write_count(output, abbreviations.len())?;
    write_count(output, AUGMENTATION_SIZE)
}

/// A count has four bytes, also in 64-bit DWARF.
fn write_count(output: &mut Recorder, count: usize) -> Result<()> {
    output.write_udata(count as u64, 4)
}

/// What the records of one abbreviation have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Abbreviation {
    tag: DwTag,
    /// The form of `DW_IDX_parent`, if the records have it.
    parent: Option<DwForm>,
}

/// The form and size in which a record names its unit.
#[derive(Clone, Copy)]
struct UnitField {
    form: DwForm,
    size: u8,
}

impl UnitField {
    /// A record need not name the only unit of an index.
    fn for_count(unit_count: usize) -> Option<Self> {
        let (form, size) = match unit_count {
            ..=1 => return None,
            2..=0x100 => (DW_FORM_data1, 1),
            0x101..=0x1_0000 => (DW_FORM_data2, 2),
            _ => (DW_FORM_data4, 4),
        };
        Some(Self { form, size })
    }
}

/// The records of all names, and the abbreviations that they use.
struct Pool {
    bytes: Bytes,
    /// Where the list of each name begins.
    list_offsets: Vec<usize>,
    /// An abbreviation's code is its position plus 1. There are only a few for each tag.
    abbreviations: Vec<Abbreviation>,
    unit_field: Option<UnitField>,
}

impl Pool {
    fn new(units: &[IndexedUnit], groups: &[&[Record]]) -> Result<Self> {
        let mut pool = Self {
            bytes: Bytes::new(LittleEndian),
            list_offsets: Vec::with_capacity(groups.len()),
            abbreviations: Vec::new(),
            unit_field: UnitField::for_count(units.len()),
        };
        // The offset of a record for each entry of each unit. An entry with two names has two.
        let zeros = |unit: &IndexedUnit| vec![0; unit.entries.len()];
        let mut record_offsets: Vec<Vec<usize>> = units.iter().map(zeros).collect();
        let mut parent_fields = Vec::new();
        for &group in groups {
            pool.list_offsets.push(pool.bytes.len());
            for &record in group {
                let unit = &units[record.unit];
                record_offsets[record.unit][record.entry] = pool.bytes.len();
                pool.write_record(record, unit)?;
                if let Parent::Indexed(parent) = unit.entries[record.entry].parent {
                    parent_fields.push((pool.bytes.len(), record.unit, parent));
                    pool.bytes.write_udata(0, REFERENCE_SIZE)?;
                }
            }
            pool.bytes.write_u8(0)?;
        }
        for (field, unit, parent) in parent_fields {
            let offset = record_offsets[unit][parent] as u64;
            pool.bytes.write_udata_at(field, offset, REFERENCE_SIZE)?;
        }
        Ok(pool)
    }

    /// Writes all of a record but its parent.
    fn write_record(&mut self, record: Record, unit: &IndexedUnit) -> Result<()> {
        let entry = &unit.entries[record.entry];
        let code = self.code_of(Abbreviation {
            tag: entry.tag,
            parent: match entry.parent {
                Parent::Indexed(_) => Some(DW_FORM_ref4),
                Parent::Unindexed => Some(DW_FORM_flag_present),
                Parent::Unknown => None,
            },
        });
        self.bytes.write_uleb128(code)?;
        if let Some(field) = self.unit_field {
            self.bytes.write_udata(record.unit as u64, field.size)?;
        }
        self.bytes.write_udata(entry.offset, REFERENCE_SIZE)
    }

    fn code_of(&mut self, abbreviation: Abbreviation) -> u64 {
        let known = self.abbreviations.iter().position(|&it| it == abbreviation);
        let position = known.unwrap_or_else(|| {
            self.abbreviations.push(abbreviation);
            self.abbreviations.len() - 1
        });
        position as u64 + 1
    }

    fn abbreviation_table(&self) -> Result<Vec<u8>> {
        let mut table = Bytes::new(LittleEndian);
        for (abbreviation, code) in self.abbreviations.iter().zip(1..) {
            table.write_uleb128(code)?;
            table.write_uleb128(abbreviation.tag.0.into())?;
            let fields = [
                self.unit_field.map(|it| (DW_IDX_compile_unit, it.form)),
                Some((DW_IDX_die_offset, DW_FORM_ref4)),
                abbreviation.parent.map(|form| (DW_IDX_parent, form)),
            ];
            for (name, form) in fields.into_iter().flatten() {
                table.write_uleb128(name.0.into())?;
                table.write_uleb128(form.0.into())?;
            }
            table.write(&[0, 0])?;
        }
        table.write_u8(0)?;
        table.write(&PADDING_AGAINST_GDB)?;
        Ok(table.into_vec())
    }
}
