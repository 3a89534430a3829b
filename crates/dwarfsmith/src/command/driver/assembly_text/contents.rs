//! The bytes of a section, with its labels and relocations.

use std::collections::BTreeSet;
use std::fmt::Write;

use object::read::elf::{Rela, SectionHeader};
use object::{SectionIndex, SymbolIndex, elf};

use super::symbols::Symbols;
use super::{LE, Object, Result, label, string};
use crate::command::explain::assembly;

const BYTES_IN_A_LINE: usize = 16;
const LONGEST_STRING: usize = 64;

/// A `.reloc` directive.
#[derive(Clone)]
pub(super) struct Relocation {
    offset: u64,
    /// The operands after the offset: the type, and the target.
    operands: String,
}

/// The relocations of each section, in the order of their offsets. It adds the labels they need.
pub(super) fn read_relocations(
    object: &Object,
    symbols: &mut Symbols,
) -> Result<Vec<Vec<Relocation>>> {
    let type_names = elf::machine_names(object.machine).r;
    let mut all = vec![Vec::new(); object.sections.len()];
    for table in object.sections.iter() {
        let Some((entries, _)) = table.rela(LE, object.bytes)? else {
            continue;
        };
        let relocations = &mut all[table.info_link(LE).0];
        for entry in entries {
            let kind = type_names.name(entry.r_type(LE, false));
            let kind = kind.ok_or("a relocation has an unknown type")?;
            let symbol = entry
                .symbol(LE, false)
                .ok_or("a relocation has no symbol")?;
            let target = target(object, symbol, entry.r_addend(LE), symbols)?;
            relocations.push(Relocation {
                offset: entry.r_offset(LE),
                operands: format!("{kind}, {target}"),
            });
        }
        relocations.sort_by_key(|relocation| relocation.offset);
    }
    Ok(all)
}

fn target(
    object: &Object,
    index: SymbolIndex,
    addend: i64,
    symbols: &mut Symbols,
) -> Result<String> {
    let symbol = object.symbols.symbol(index)?;
    let name = match object.symbols.symbol_section(LE, symbol, index)? {
        Some(section) if symbol.st_type() == elf::STT_SECTION => {
            // Among merged strings, the addend of a section picks the string, as only a label can.
            let flags = object.sections.section(section)?.sh_flags(LE);
            if flags.contains(elf::SHF_MERGE) && addend != 0 {
                let offset = u64::try_from(addend)?;
                symbols.add_label(section, offset, label(section, offset));
                return Ok(label(section, offset));
            }
            label(section, 0)
        }
        _ => symbols.names[index.0].clone(),
    };
    Ok(match addend {
        0 => name,
        _ => format!("{name}{addend:+}"),
    })
}

pub(super) fn write(
    object: &Object,
    index: SectionIndex,
    symbols: &Symbols,
    relocations: &[Relocation],
    text: &mut String,
) -> Result<()> {
    let section = object.sections.section(index)?;
    let flags = section.sh_flags(LE);
    let bytes = section.data(LE, object.bytes)?;
    let size = section.sh_size(LE);
    let labels = &symbols.labels[index.0];
    let mappings = &symbols.mappings[index.0];
    // No line reaches across one of these offsets.
    let mut stops: BTreeSet<u64> = labels.keys().chain(mappings.keys()).copied().collect();
    stops.insert(size);
    if stops.last() != Some(&size) {
        return Err("a symbol lies outside its section".into());
    }

    let mut is_code = flags.contains(elf::SHF_EXECINSTR);
    let mut relocations = relocations.iter().peekable();
    let mut offset = 0;
    for stop in stops {
        while offset < stop {
            // GNU as cannot relocate what `.zero` writes.
            let plain_end = relocations.peek().map_or(stop, |it| it.offset.min(stop));
            let plain_length = (plain_end - offset) as usize;
            let (line, length) = match bytes.get(offset as usize..stop as usize) {
                None => zeros((stop - offset) as usize),
                Some(rest) => match padding(&rest[..plain_length], plain_end == stop) {
                    Some(count) => zeros(count),
                    None if is_code => instruction(object.machine, rest, offset),
                    None => data(rest, flags.contains(elf::SHF_STRINGS)),
                },
            };
            let end = offset + length as u64;
            while let Some(relocation) = relocations.next_if(|it| it.offset < end) {
                let distance = relocation.offset - offset;
                writeln!(text, "\t.reloc .+{distance}, {}", relocation.operands)?;
            }
            writeln!(text, "\t{line}")?;
            offset = end;
        }
        is_code = mappings.get(&stop).copied().unwrap_or(is_code);
        for name in labels.get(&stop).into_iter().flatten() {
            writeln!(text, "{name}:")?;
        }
    }
    Ok(())
}

/// The line for the first instruction in `bytes`, and its length.
fn instruction(machine: elf::Machine, bytes: &[u8], offset: u64) -> (String, usize) {
    let (directive, length, mnemonic) = if machine == elf::EM_AARCH64 {
        let Some(word) = bytes.first_chunk() else {
            return data(bytes, false);
        };
        let directive = format!(".inst {:#010x}", u32::from_le_bytes(*word));
        (directive, word.len(), assembly::aarch64(word))
    } else {
        let mut decoder = iced_x86::Decoder::new(64, bytes, iced_x86::DecoderOptions::NONE);
        let code = &bytes[..decoder.decode().len().max(1)];
        let mnemonic = assembly::x86_64(code, offset as u32);
        (byte_list(code), code.len(), mnemonic)
    };
    let mnemonic = mnemonic.unwrap_or_else(|| "?".into());
    let line = format!("{directive:<44} /* {offset:#06x}  {mnemonic} */");
    (line, length)
}

/// The line for the first of these bytes, and how many it holds.
fn data(bytes: &[u8], is_strings: bool) -> (String, usize) {
    if is_strings {
        let most = &bytes[..bytes.len().min(LONGEST_STRING)];
        let first = most.split_inclusive(|&byte| byte == 0).next();
        let first = first.unwrap_or(most);
        return (format!(".ascii {}", string(first)), first.len());
    }
    let line = &bytes[..bytes.len().min(BYTES_IN_A_LINE)];
    (byte_list(line), line.len())
}

/// How many zeros begin `bytes`, if they are many or reach to the next label.
fn padding(bytes: &[u8], ends_at_label: bool) -> Option<usize> {
    let count = bytes.iter().take_while(|&&byte| byte == 0).count();
    let reaches_label = ends_at_label && count == bytes.len();
    (reaches_label || count >= BYTES_IN_A_LINE).then_some(count)
}

fn zeros(count: usize) -> (String, usize) {
    (format!(".zero {count}"), count)
}

fn byte_list(bytes: &[u8]) -> String {
    let numbers: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
    format!(".byte {}", numbers.join(","))
}
