//! Translates relocations into COFF's terms: a symbol, a type, and an addend in the field itself.
//!
//! Invariant: an addend means what it does in ELF. A distance counts from the field's first byte,
//! and whatever the field held before is overwritten.

use ir_core::target::{Coff, CoffField};
use ir_core::{Error, Module, RelocationKind};
use object::{RelocationFlags, pe, write};

use super::symbols::SymbolTable;
use super::write_error;
use crate::layout::{Definition, Layout};
use crate::section::{Anchor, Relocation, Site};

/// Adds the relocations of all sections, whose bytes the file already has.
pub(super) fn add_all(
    file: &mut write::Object,
    module: &Module,
    numbers: &Coff,
    layout: &Layout,
    symbols: &mut SymbolTable,
) -> Result<(), Error> {
    for (id, section) in &layout.sections {
        let in_file = symbols.sections[id];
        for relocation in &section.relocations {
            let kind = match relocation.anchor {
                // The linker gives a debug section an address, and DWARF wants an offset in it.
                Anchor::Debug(_) => RelocationKind::SectionOffset32,
                _ => relocation.kind,
            };
            let number = module.target.container.relocation_number(kind);
            let number = number.expect("the target has this relocation");
            let field = numbers.field(number).expect("the verifier knows its type");
            let (symbol, addend) = nearest_symbol(file, relocation, field, layout, symbols);

            let bytes = &mut file.section_mut(in_file).data_mut()[relocation.offset as usize..];
            if store_addend(&mut bytes[..field.size().into()], field, addend).is_none() {
                let site = Site::start_of(id).plus(relocation.offset);
                let complaint = format!("cannot hold the addend {addend}");
                return Err(layout.relocation_error(module, site, kind, &complaint));
            }
            let translated = write::Relocation {
                offset: relocation.offset,
                symbol,
                // `object` adds the bias itself, and leaves the field alone if that gives zero.
                addend: -bias(field),
                flags: RelocationFlags::Coff {
                    typ: pe::RelocationType(number as u16),
                },
            };
            file.add_relocation(in_file, translated)
                .map_err(write_error)?;
        }
    }
    Ok(())
}

/// The symbol that stands for a relocation's anchor, and the addend that goes with that.
fn nearest_symbol(
    file: &mut write::Object,
    relocation: &Relocation,
    field: CoffField,
    layout: &Layout,
    symbols: &mut SymbolTable,
) -> (write::SymbolId, i64) {
    let addend = relocation.addend;
    let site = match relocation.anchor {
        Anchor::Site(site) => site,
        Anchor::Symbol(id) => match (symbols.named(id), layout.symbols[id]) {
            (Some(symbol), _) => return (symbol, addend),
            (None, Definition::Placed { site, .. }) => site,
            _ => unreachable!("debug information names only symbols that the object has anyway"),
        },
        Anchor::Debug(section) => {
            let id = layout.debug_section(section);
            Site::start_of(id.expect("a debug section that is referred to has contents"))
        }
        Anchor::StackPointer | Anchor::NamedFrame(_) => {
            unreachable!("COFF has no stack pointer global and no named frames")
        }
    };
    if let CoffField::Integer(_) | CoffField::Distance(_) = field {
        let section = file.section_symbol(symbols.sections[site.section]);
        return (section, addend.wrapping_add_unsigned(site.offset));
    }
    match site.offset.checked_add_signed(addend) {
        Some(offset) if offset <= layout.sections[site.section].size => {
            (symbols.label(file, Site { offset, ..site }), 0)
        }
        _ => (symbols.label(file, site), addend),
    }
}

/// How far past the field's first byte the linker counts a distance from.
fn bias(field: CoffField) -> i64 {
    match field {
        CoffField::Distance(bias) => bias.into(),
        _ => 0,
    }
}

/// Writes an addend into the bytes of its field, or returns `None` if it does not fit.
fn store_addend(bytes: &mut [u8], field: CoffField, addend: i64) -> Option<()> {
    let page_offset = addend as u32 & 0xfff;
    match field {
        CoffField::Integer(8) => bytes.copy_from_slice(&addend.to_le_bytes()),
        CoffField::Integer(_) | CoffField::Distance(_) => {
            let number = i32::try_from(addend.checked_add(bias(field))?).ok()?;
            bytes.copy_from_slice(&number.to_le_bytes());
        }
        CoffField::SectionIndex if addend == 0 => bytes.fill(0),
        CoffField::Operand { shift, bits } if addend == 0 => set_bits(bytes, shift, bits, 0),
        CoffField::Address21 if (-1 << 20..1 << 20).contains(&addend) => {
            set_bits(bytes, 29, 2, addend as u32);
            set_bits(bytes, 5, 19, addend as u32 >> 2);
        }
        CoffField::Add12 => set_bits(bytes, 10, 12, page_offset),
        CoffField::Access12 if page_offset.is_multiple_of(access_size(bytes)) => {
            set_bits(bytes, 10, 12, page_offset / access_size(bytes));
        }
        _ => return None,
    }
    Some(())
}

fn instruction(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(bytes.try_into().expect("an instruction has four bytes"))
}

/// Sets the `bits` of an instruction from `shift` up to the low bits of `value`.
fn set_bits(bytes: &mut [u8], shift: u8, bits: u8, value: u32) {
    let mask = ((1 << bits) - 1) << shift;
    let word = instruction(bytes) & !mask | (value << shift) & mask;
    bytes.copy_from_slice(&word.to_le_bytes());
}

/// How many bytes an AArch64 load or store moves.
fn access_size(bytes: &[u8]) -> u32 {
    const WHOLE_VECTOR: u32 = 1 << 26 | 1 << 23;
    let word = instruction(bytes);
    if word & WHOLE_VECTOR == WHOLE_VECTOR {
        16
    } else {
        1 << (word >> 30)
    }
}
