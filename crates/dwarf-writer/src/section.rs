//! Named bytes with relocations: what every container is made from.

use gimli::write::{Address, EndianVec, RelocateWriter, RelocationTarget};
use gimli::{LittleEndian, SectionId};
use ir_core::{EntityRef, SymbolId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    pub name: String,
    /// The group that the linker keeps it or drops it with.
    pub comdat: Option<String>,
    /// The linker keeps it even if nothing uses it.
    pub is_retained: bool,
    pub is_loaded: bool,
    pub is_writable: bool,
    pub is_code: bool,
    /// The image from which each thread's own data is made.
    pub is_thread_local: bool,
    /// Nothing but zero-terminated strings, which the linker may merge and move.
    pub is_strings: bool,
    /// Where it is in memory, if that is settled.
    pub address: u64,
    pub align: u64,
    pub size: u64,
    /// The first bytes. The rest, up to `size`, are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// A byte of one of the layout's sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub section: usize,
    pub offset: u64,
}

impl Site {
    pub(crate) fn plus(self, distance: impl Into<u64>) -> Self {
        Self {
            offset: self.offset + distance.into(),
            ..self
        }
    }

    pub(crate) fn address(self) -> Address {
        Address::Symbol {
            symbol: self.section * 2,
            addend: self.offset as i64,
        }
    }
}

/// gimli's number for [`Anchor::StackPointer`].
const STACK_POINTER: usize = usize::MAX;

pub(crate) fn stack_pointer_address() -> Address {
    Address::Symbol {
        symbol: STACK_POINTER,
        addend: 0,
    }
}

/// gimli knows one kind of symbol. Ours take its odd numbers, and the layout's sections the even ones.
pub(crate) fn symbol_address(symbol: SymbolId, addend: i64) -> Address {
    Address::Symbol {
        symbol: symbol.index() * 2 + 1,
        addend,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    Symbol(SymbolId),
    Site(Site),
    /// The start of this object's part of a debug section.
    Debug(SectionId),
    /// The index of the Wasm global that holds the stack pointer.
    StackPointer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    /// An address, or an offset in a debug section, of so many bytes.
    Absolute(u8),
    /// A 32-bit distance from the field itself.
    Relative,
    /// One that only the target understands, by the container's own number.
    Native(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relocation {
    pub offset: u64,
    pub field: Field,
    pub anchor: Anchor,
    pub addend: i64,
}

/// Collects what gimli writes for one section.
#[derive(Clone, Debug)]
pub(crate) struct Recorder {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Recorder {
    pub(crate) fn new() -> Self {
        Self {
            bytes: EndianVec::new(LittleEndian),
            relocations: Vec::new(),
        }
    }

    /// Moves out what was written, if anything was.
    pub(crate) fn take(&mut self, id: SectionId) -> Option<Section> {
        let (bytes, mut relocations) = (self.bytes.take(), std::mem::take(&mut self.relocations));
        relocations.sort_by_key(|relocation| relocation.offset);
        (!bytes.is_empty()).then(|| Section {
            name: id.name().into(),
            is_strings: matches!(id, SectionId::DebugStr | SectionId::DebugLineStr),
            align: 1,
            size: bytes.len() as u64,
            bytes,
            relocations,
            ..Section::default()
        })
    }
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        let gimli::write::Relocation {
            offset,
            size,
            target,
            addend,
            eh_pe,
        } = relocation;
        let is_relative =
            eh_pe.is_some_and(|encoding| encoding.application() == gimli::DW_EH_PE_pcrel);
        let field = if is_relative {
            Field::Relative
        } else {
            Field::Absolute(size)
        };
        let anchor = match target {
            RelocationTarget::Section(id) => Anchor::Debug(id),
            RelocationTarget::Symbol(STACK_POINTER) => Anchor::StackPointer,
            RelocationTarget::Symbol(number) if number % 2 == 1 => {
                Anchor::Symbol(SymbolId::new(number / 2))
            }
            RelocationTarget::Symbol(number) => Anchor::Site(Site {
                section: number / 2,
                offset: 0,
            }),
        };
        self.relocations.push(Relocation {
            offset: offset as u64,
            field,
            anchor,
            addend,
        });
    }
}
