//! Connects gimli's writer to the sections and relocations of `object-writer`.
//!
//! To gimli, a relocated address is a symbol's number and an addend. We pack an [`Anchor`] into
//! that number with [`anchor_address`], and the [`Recorder`] unpacks it when gimli writes it out.

use gimli::LittleEndian;
use gimli::write::{Address, AttributeValue, EndianVec, RelocateWriter, RelocationTarget};
use ir_core::{EntityRef, RelocationKind, SymbolId};
use object_writer::{Anchor, DebugSection, Relocation, Section, SectionId, SectionKind, Site};

/// The low bits of gimli's number say which kind of anchor it is, and the rest are its index.
const TAG_BITS: u32 = 2;
const TAG_MASK: usize = (1 << TAG_BITS) - 1;
const TAG_SECTION: usize = 0;
const TAG_SYMBOL: usize = 1;
const TAG_NAMED_FRAME: usize = 2;
const TAG_STACK_POINTER: usize = 3;

/// The address that gimli is to write for a site.
pub(crate) fn site_address(site: Site) -> Address {
    anchor_address(Anchor::Site(site), 0)
}

/// The address that gimli is to write for `anchor` plus `addend`.
pub(crate) fn anchor_address(anchor: Anchor, mut addend: i64) -> Address {
    let (tag, index) = match anchor {
        Anchor::Site(site) => {
            addend += site.offset as i64;
            (TAG_SECTION, site.section.index())
        }
        Anchor::Symbol(symbol) => (TAG_SYMBOL, symbol.index()),
        Anchor::NamedFrame(section) => (TAG_NAMED_FRAME, section.index()),
        Anchor::StackPointer => (TAG_STACK_POINTER, 0),
        Anchor::Debug(_) => unreachable!("gimli makes the references to debug sections itself"),
    };
    Address::Symbol {
        symbol: index << TAG_BITS | tag,
        addend,
    }
}

fn unpack_anchor(number: usize) -> Anchor {
    let index = number >> TAG_BITS;
    match number & TAG_MASK {
        TAG_SECTION => Anchor::Site(Site::start_of(SectionId::new(index))),
        TAG_SYMBOL => Anchor::Symbol(SymbolId::new(index)),
        TAG_NAMED_FRAME => Anchor::NamedFrame(SectionId::new(index)),
        TAG_STACK_POINTER => Anchor::StackPointer,
        _ => unreachable!("a tag has only two bits"),
    }
}

/// The value that gimli is to write for an offset in `.debug_addr`. It has none for that section, so
/// `.debug_macinfo` stands in, which we never write.
pub(crate) fn address_table_reference(offset: usize) -> AttributeValue {
    AttributeValue::DebugMacinfoRef(gimli::DebugMacinfoOffset(offset))
}

/// Translates gimli's name for a section into that of `object-writer`.
fn debug_section(id: gimli::SectionId) -> DebugSection {
    match id {
        gimli::SectionId::DebugAbbrev => DebugSection::Abbrev,
        gimli::SectionId::DebugAddr | gimli::SectionId::DebugMacinfo => DebugSection::Addr,
        gimli::SectionId::DebugAranges => DebugSection::Aranges,
        gimli::SectionId::DebugFrame => DebugSection::Frame,
        gimli::SectionId::DebugGnuPubNames => DebugSection::GnuPubNames,
        gimli::SectionId::DebugGnuPubTypes => DebugSection::GnuPubTypes,
        gimli::SectionId::DebugInfo => DebugSection::Info,
        gimli::SectionId::DebugLine => DebugSection::Line,
        gimli::SectionId::DebugLineStr => DebugSection::LineStr,
        gimli::SectionId::DebugLoc => DebugSection::Loc,
        gimli::SectionId::DebugLocLists => DebugSection::LocLists,
        gimli::SectionId::DebugMacro => DebugSection::Macro,
        gimli::SectionId::DebugNames => DebugSection::Names,
        gimli::SectionId::DebugRanges => DebugSection::Ranges,
        gimli::SectionId::DebugRngLists => DebugSection::RngLists,
        gimli::SectionId::DebugStr => DebugSection::Str,
        gimli::SectionId::DebugStrOffsets => DebugSection::StrOffsets,
        _ => unreachable!("we put nothing into {}", id.name()),
    }
}

/// Collects the bytes and relocations that gimli writes for one section.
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

    pub(crate) fn last_byte(&self) -> Option<u8> {
        self.bytes.slice().last().copied()
    }

    /// Moves out what was written as the section `id`, unless nothing was.
    pub(crate) fn take(&mut self, id: gimli::SectionId) -> Option<Section> {
        let bytes = self.bytes.take();
        if bytes.is_empty() {
            return None;
        }
        let kind = match id {
            gimli::SectionId::EhFrame => SectionKind::EhFrame,
            _ => SectionKind::Debug(debug_section(id)),
        };
        let mut section = Section::new(kind, bytes);
        section.is_strings = matches!(
            kind,
            SectionKind::Debug(DebugSection::Str | DebugSection::LineStr)
        );
        // gimli fills in some references only after it has written what follows them.
        self.relocations.sort_by_key(|relocation| relocation.offset);
        section.relocations = std::mem::take(&mut self.relocations);
        Some(section)
    }
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    #[inline]
    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    #[inline]
    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        let anchor = match relocation.target {
            RelocationTarget::Section(id) => Anchor::Debug(debug_section(id)),
            RelocationTarget::Symbol(number) => unpack_anchor(number),
        };
        let application = relocation.eh_pe.map(|encoding| encoding.application());
        let is_indirect = relocation
            .eh_pe
            .is_some_and(|encoding| encoding.is_indirect());
        let kind = if is_indirect && matches!(anchor, Anchor::Symbol(_)) {
            RelocationKind::GotRelative32
        } else if application == Some(gimli::DW_EH_PE_pcrel) {
            RelocationKind::Relative32
        } else if relocation.size == 4 {
            RelocationKind::Absolute32
        } else {
            RelocationKind::Address
        };
        self.relocations.push(Relocation {
            offset: relocation.offset as u64,
            kind,
            anchor,
            addend: relocation.addend,
        });
    }
}
