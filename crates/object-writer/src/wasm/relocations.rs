//! Fills in relocated fields with provisional values, and lists them for a `reloc.*` section.

use ir_core::target::Container;
use ir_core::target::wasm32::{PADDED_LEB_SIZE, STACK_POINTER};
use ir_core::{Error, Module, RelocationKind, SymbolId, SymbolKind};
use wasm_encoder::Encode;

use super::index::{Index, WasmSymbol};
use crate::section::{Anchor, Relocation, Section};

const R_WASM_TABLE_INDEX_I32: u32 = 2;
const R_WASM_FUNCTION_OFFSET_I32: u32 = 8;
const R_WASM_SECTION_OFFSET_I32: u32 = 9;
const R_WASM_GLOBAL_INDEX_I32: u32 = 13;

/// A type of Wasm relocation. Wasm has several for a 32-bit word, by what the word refers to.
#[derive(Clone, Copy)]
enum RelocationType {
    /// The type that the target's description gives for this kind.
    Described(RelocationKind),
    /// A word with a function's index in the table.
    TableIndexWord,
    /// A word with the index of a global.
    GlobalIndexWord,
    /// A word with an offset in the Code section.
    FunctionOffset,
    /// A word with an offset in a debug section.
    SectionOffset,
}

impl RelocationType {
    fn number(self) -> u32 {
        match self {
            Self::Described(kind) => {
                let number = Container::Wasm.relocation_number(kind);
                number.expect("Wasm has this relocation")
            }
            Self::TableIndexWord => R_WASM_TABLE_INDEX_I32,
            Self::GlobalIndexWord => R_WASM_GLOBAL_INDEX_I32,
            Self::FunctionOffset => R_WASM_FUNCTION_OFFSET_I32,
            Self::SectionOffset => R_WASM_SECTION_OFFSET_I32,
        }
    }

    /// Addresses and offsets have addends, and indices do not.
    fn has_addend(self) -> bool {
        use RelocationKind::{Absolute32, Address, MemoryAddress, MemoryOffset, Relative32};
        match self {
            Self::Described(kind) => {
                matches!(
                    kind,
                    Address | Absolute32 | Relative32 | MemoryAddress | MemoryOffset
                )
            }
            Self::FunctionOffset | Self::SectionOffset => true,
            Self::TableIndexWord | Self::GlobalIndexWord => false,
        }
    }

    /// Writes a value at the start of `field`, or returns `None` if there is no room for it.
    fn store(self, value: u32, field: &mut [u8]) -> Option<()> {
        use RelocationKind::{
            FunctionIndex, GlobalIndex, MemoryAddress, MemoryOffset, TableIndex, TypeIndex,
        };
        match self {
            // The operand of `i32.const` is signed.
            Self::Described(TableIndex | MemoryAddress) => {
                *field.first_chunk_mut()? = padded_leb((value as i32).into());
            }
            Self::Described(FunctionIndex | TypeIndex | GlobalIndex | MemoryOffset) => {
                *field.first_chunk_mut()? = padded_leb(value.into());
            }
            _ => *field.first_chunk_mut()? = value.to_le_bytes(),
        }
        Some(())
    }
}

/// What a relocation refers to, in Wasm's terms.
struct Resolved {
    ty: RelocationType,
    /// The number of a symbol. For a type index it is that index instead.
    index: u32,
    /// The provisional value of what `index` names.
    value: u64,
    addend: i64,
}

/// Collects the relocations of one section of the file, which may hold many of the layout's.
pub(super) struct Relocator<'a> {
    module: &'a Module,
    index: &'a Index<'a>,
    count: usize,
    entries: Vec<u8>,
}

impl<'a> Relocator<'a> {
    pub(super) fn new(module: &'a Module, index: &'a Index) -> Self {
        Self {
            module,
            index,
            count: 0,
            entries: Vec::new(),
        }
    }

    /// Relocates a section of the layout, whose bytes lie at `start` in the file's section.
    pub(super) fn apply(&mut self, section: &mut Section, start: usize) -> Result<(), Error> {
        let mut relocations = std::mem::take(&mut section.relocations);
        relocations.sort_by_key(|relocation| relocation.offset);
        for relocation in &relocations {
            let offset = relocation.offset as usize;
            let refuse = || {
                let name = &section.name;
                Error::new(format!(
                    "Wasm cannot relocate byte {offset} of `{name}` as asked"
                ))
            };
            let resolved = self.resolve(relocation, section).ok_or_else(refuse)?;
            if resolved.addend != 0 && !resolved.ty.has_addend() {
                return Err(refuse());
            }
            let value = resolved.value.wrapping_add_signed(resolved.addend) as u32;
            let field = &mut section.bytes[offset..];
            resolved.ty.store(value, field).ok_or_else(refuse)?;
            self.add_entry(&resolved, start + offset);
        }
        Ok(())
    }

    /// Lists a relocation of the field at `offset` in the file's section.
    fn add_entry(&mut self, resolved: &Resolved, offset: usize) {
        self.count += 1;
        for field in [resolved.ty.number(), offset as u32, resolved.index] {
            field.encode(&mut self.entries);
        }
        if resolved.ty.has_addend() {
            (resolved.addend as i32).encode(&mut self.entries);
        }
    }

    /// Returns `None` for a relocation that Wasm does not have.
    fn resolve(&self, relocation: &Relocation, section: &Section) -> Option<Resolved> {
        let Relocation { kind, addend, .. } = *relocation;
        let is_global = |id| self.module.symbols[id].kind == SymbolKind::WasmGlobal;
        match relocation.anchor {
            // Only debug information has a global's index in a word.
            Anchor::Symbol(id) if is_global(id) && !section.kind.is_loaded() => Some(Resolved {
                ty: RelocationType::GlobalIndexWord,
                ..self.resolve_symbol(id, RelocationKind::GlobalIndex, addend)?
            }),
            Anchor::Symbol(id) => self.resolve_symbol(id, kind, addend),
            Anchor::StackPointer => Some(Resolved {
                ty: RelocationType::GlobalIndexWord,
                index: self.index.symbol_number(WasmSymbol::StackPointer)?,
                value: 0,
                addend,
            }),
            Anchor::Debug(section) => Some(Resolved {
                ty: RelocationType::SectionOffset,
                index: self.index.debug_symbol(section)?,
                value: 0,
                addend,
            }),
            Anchor::Site(site) if is_absolute(kind) => {
                let body = self.index.body_in(site.section)?;
                Some(Resolved {
                    ty: RelocationType::FunctionOffset,
                    index: self.index.body_symbol(body)?,
                    value: body.code_offset,
                    addend: addend + site.offset as i64,
                })
            }
            Anchor::Site(_) | Anchor::NamedFrame(_) => None,
        }
    }

    /// Wasm keeps functions and data apart, so a relocation must suit the kind of its symbol.
    fn resolve_symbol(&self, id: SymbolId, kind: RelocationKind, addend: i64) -> Option<Resolved> {
        let symbol = &self.module.symbols[id];
        let mut resolved = Resolved {
            ty: RelocationType::Described(kind),
            index: 0,
            value: 0,
            addend,
        };
        let mut named = WasmSymbol::Named(id);
        match (kind, symbol.kind) {
            (RelocationKind::TypeIndex, _) => {
                resolved.index = self.index.type_of(symbol);
                resolved.value = resolved.index.into();
                return Some(resolved);
            }
            (RelocationKind::GlobalIndex, _) if symbol.name == STACK_POINTER => {
                named = WasmSymbol::StackPointer;
            }
            (RelocationKind::FunctionIndex, SymbolKind::Function)
            | (RelocationKind::GlobalIndex, SymbolKind::WasmGlobal)
            | (
                RelocationKind::Address
                | RelocationKind::Absolute32
                | RelocationKind::Relative32
                | RelocationKind::MemoryAddress
                | RelocationKind::MemoryOffset,
                SymbolKind::Data,
            ) => resolved.value = self.index.values[id],
            // Only the linker gives out entries of the table, so these two have no value yet.
            (RelocationKind::TableIndex, SymbolKind::Function) => {}
            (_, SymbolKind::Function) if is_absolute(kind) => {
                resolved.ty = RelocationType::TableIndexWord;
            }
            _ => return None,
        }
        resolved.index = self.index.symbol_number(named)?;
        Some(resolved)
    }

    /// The contents of the `reloc.*` section for the file's section with this number, if that has
    /// any relocations.
    pub(super) fn finish(self, section_number: u32) -> Option<Vec<u8>> {
        if self.count == 0 {
            return None;
        }
        let mut bytes = Vec::new();
        section_number.encode(&mut bytes);
        self.count.encode(&mut bytes);
        bytes.extend(self.entries);
        Some(bytes)
    }
}

fn is_absolute(kind: RelocationKind) -> bool {
    matches!(kind, RelocationKind::Address | RelocationKind::Absolute32)
}

/// Encodes seven bits in each byte, and sets the top bit of all bytes but the last.
fn padded_leb(value: i64) -> [u8; PADDED_LEB_SIZE] {
    const CONTINUES: u8 = 0x80;
    let mut bytes = std::array::from_fn(|index| (value >> (7 * index)) as u8 | CONTINUES);
    bytes[PADDED_LEB_SIZE - 1] &= !CONTINUES;
    bytes
}
