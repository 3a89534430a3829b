//! Gives references between entries four bytes in 64-bit DWARF, where gimli gives them eight.
//!
//! Such a reference counts from the start of its own unit, which stays small when a program's
//! sections pass 4 GiB.

use gimli::Format;
use gimli::write::{AttributeValue, Dwarf, Error, Result, UnitEntryId, UnitId, Writer};

use super::attributes::entries_of;
use super::{Destination, IndexWriter};
use crate::entry_offsets::entry_offsets;

/// A stand-in in `.debug_info`.
#[derive(Clone, Copy)]
pub(crate) struct ReferenceField {
    pub offset: usize,
    /// The number of the reference among those of all units.
    pub number: u32,
}

/// The references that have been replaced by stand-ins.
pub(crate) struct ShortReferences {
    /// For each unit, the entry that each reference leads to, in the order of their numbers.
    targets: Vec<(UnitId, Vec<UnitEntryId>)>,
}

impl ShortReferences {
    /// Replaces the references of all 64-bit units, and has `info` note where they are written.
    pub(crate) fn replace(
        dwarf: &mut Dwarf,
        destination: Destination,
        info: &mut IndexWriter,
    ) -> Self {
        let mut targets = Vec::new();
        let mut number = 0;
        for (id, unit) in dwarf.units.iter_mut() {
            if unit.format() == Format::Dwarf32 {
                continue;
            }
            let entries: Vec<_> = entries_of(unit, destination).map(|it| it.id()).collect();
            let mut referred = Vec::new();
            for entry in entries {
                for attribute in unit.get_mut(entry).attrs_mut() {
                    if let AttributeValue::UnitRef(target) = *attribute.get() {
                        referred.push(target);
                        attribute.set(AttributeValue::Data4(number));
                        number += 1;
                    }
                }
            }
            targets.push((id, referred));
        }
        info.reference_fields = (!targets.is_empty()).then(Vec::new);
        Self { targets }
    }

    /// Fills in the references, once `dwarf` has been written.
    pub(crate) fn resolve(self, dwarf: &mut Dwarf, info: &mut IndexWriter) -> Result<()> {
        let mut offsets = Vec::new();
        for (unit, referred) in self.targets {
            offsets.extend(entry_offsets(dwarf, unit, referred.into_iter())?);
        }
        let fields = info.reference_fields.take().unwrap_or_default();
        assert_eq!(fields.len(), offsets.len(), "each stand-in is written once");
        for field in fields {
            let offset = offsets[field.number as usize];
            let offset = u32::try_from(offset).map_err(|_| Error::ValueTooLarge)?;
            info.write_u32_at(field.offset, offset)?;
        }
        Ok(())
    }
}
