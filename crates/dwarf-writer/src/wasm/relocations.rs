//! Fills in relocated fields, and lists them for a `reloc.*` section.

use ir_core::target::wasm32::*;
use ir_core::{Error, Module, SymbolKind};
use wasm_encoder::Encode;

use super::index::{Entry, Index};
use crate::section::{Anchor, Field, Relocation, Section};

struct Record {
    kind: u32,
    offset: u64,
    /// Of a symbol, or for a type's relocation, of the type.
    index: u32,
    addend: i64,
}

/// Those of one section of the object, which may hold many of the layout's.
pub(super) struct Relocations<'a> {
    module: &'a Module,
    index: &'a Index<'a>,
    records: Vec<Record>,
    /// How many of them have their final offsets.
    placed: usize,
    /// The size of what comes before the first item.
    head: usize,
}

impl<'a> Relocations<'a> {
    /// For a section that begins with the count of its items.
    pub(super) fn new(module: &'a Module, index: &'a Index, count: usize) -> Self {
        Self {
            head: super::encoded_size(&count),
            ..Self::in_custom_section(module, index)
        }
    }

    pub(super) fn in_custom_section(module: &'a Module, index: &'a Index) -> Self {
        Self {
            module,
            index,
            records: Vec::new(),
            placed: 0,
            head: 0,
        }
    }

    pub(super) fn apply(&mut self, section: &mut Section) -> Result<(), Error> {
        section
            .relocations
            .sort_by_key(|relocation| relocation.offset);
        for relocation in &section.relocations {
            let refuse = || {
                Error::new(format!(
                    "Wasm cannot relocate byte {} of `{}` as asked",
                    relocation.offset, section.name
                ))
            };
            let (record, value) = self.translate(relocation).ok_or_else(refuse)?;
            let (value, field) = (
                value.wrapping_add(record.addend as u64) as u32,
                &mut section.bytes[relocation.offset as usize..],
            );
            match record.kind {
                R_WASM_TABLE_INDEX_SLEB | R_WASM_MEMORY_ADDR_SLEB => {
                    write_padded(field, (value as i32).into())
                }
                R_WASM_FUNCTION_INDEX_LEB | R_WASM_TYPE_INDEX_LEB | R_WASM_GLOBAL_INDEX_LEB => {
                    write_padded(field, value.into())
                }
                _ => field
                    .first_chunk_mut()
                    .map(|field| *field = value.to_le_bytes()),
            }
            .ok_or_else(refuse)?;
            self.records.push(record);
        }
        Ok(())
    }

    /// Says where the bytes that were last relocated lie, counting from the first item.
    pub(super) fn place(&mut self, start: usize) {
        self.records[self.placed..]
            .iter_mut()
            .for_each(|record| record.offset += (self.head + start) as u64);
        self.placed = self.records.len();
    }

    /// The record, and the provisional value of what it names.
    fn translate(
        &self,
        &Relocation {
            offset,
            field,
            anchor,
            mut addend,
        }: &Relocation,
    ) -> Option<(Record, u64)> {
        let index = self.index;
        let (kind, number, value) = match (anchor, field) {
            (Anchor::StackPointer, _) => (
                R_WASM_GLOBAL_INDEX_I32,
                index.entry(Entry::StackPointer)?,
                0,
            ),
            (Anchor::Debug(id), _) => (R_WASM_SECTION_OFFSET_I32, index.debug_entry(id.name())?, 0),
            (Anchor::Site(site), Field::Absolute(_)) => {
                addend += site.offset as i64;
                (
                    R_WASM_FUNCTION_OFFSET_I32,
                    index.body_entry(site.section)?,
                    index.code_offsets[site.section],
                )
            }
            (Anchor::Site(_), _) => return None,
            (Anchor::Symbol(id), Field::Native(kind @ R_WASM_TYPE_INDEX_LEB)) => {
                let ty = index.type_of(self.module, id);
                (kind, ty, ty.into())
            }
            (Anchor::Symbol(id), Field::Native(kind @ R_WASM_GLOBAL_INDEX_LEB)) => (
                kind,
                index
                    .entry(Entry::StackPointer)
                    .filter(|_| self.module.symbols[id].name == STACK_POINTER)?,
                0,
            ),
            (Anchor::Symbol(id), _) => {
                let value = index.values[id];
                let (kind, value) = match (self.module.symbols[id].kind, field) {
                    (SymbolKind::Function, Field::Native(kind @ R_WASM_FUNCTION_INDEX_LEB)) => {
                        (kind, value)
                    }
                    // Only the linker gives out places in the table.
                    (SymbolKind::Function, Field::Native(kind @ R_WASM_TABLE_INDEX_SLEB)) => {
                        (kind, 0)
                    }
                    (SymbolKind::Function, Field::Absolute(_)) => (R_WASM_TABLE_INDEX_I32, 0),
                    (SymbolKind::Data, Field::Native(kind @ R_WASM_MEMORY_ADDR_SLEB)) => {
                        (kind, value)
                    }
                    (SymbolKind::Data, Field::Absolute(_)) => (R_WASM_MEMORY_ADDR_I32, value),
                    (SymbolKind::Data, Field::Relative) => (R_WASM_MEMORY_ADDR_LOCREL_I32, value),
                    _ => return None,
                };
                (kind, index.entry(Entry::Named(id))?, value)
            }
        };
        (addend == 0 || has_addend(kind)).then_some((
            Record {
                kind,
                offset,
                index: number,
                addend,
            },
            value,
        ))
    }

    /// The `reloc.*` section for the object's section with this number, if it needs one.
    pub(super) fn section(self, number: u32) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        number.encode(&mut bytes);
        self.records.len().encode(&mut bytes);
        for record in &self.records {
            [record.kind, record.offset as u32, record.index]
                .iter()
                .for_each(|field| field.encode(&mut bytes));
            if has_addend(record.kind) {
                (record.addend as i32).encode(&mut bytes);
            }
        }
        (!self.records.is_empty()).then_some(bytes)
    }
}

fn has_addend(kind: u32) -> bool {
    let addresses = [
        R_WASM_MEMORY_ADDR_SLEB,
        R_WASM_MEMORY_ADDR_I32,
        R_WASM_MEMORY_ADDR_LOCREL_I32,
    ];
    addresses.contains(&kind)
        || matches!(kind, R_WASM_FUNCTION_OFFSET_I32 | R_WASM_SECTION_OFFSET_I32)
}

/// Writes a LEB128 number of five bytes, if there is room.
fn write_padded(field: &mut [u8], value: i64) -> Option<()> {
    let byte =
        |index: usize| (value >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 };
    field
        .first_chunk_mut::<5>()
        .map(|field| *field = std::array::from_fn(byte))
}
