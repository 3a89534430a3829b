//! Relocations in a laid-out section.
//!
//! Invariant: a relocation says what it means. Its number is looked up only when the container is
//! written, unless a client gave that number itself.

use ir_core::target::Target;
use ir_core::{RelocationKind, SymbolId};

use super::{DebugSection, SectionId, Site};

/// A field of a section that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field begins in its section.
    pub offset: u64,
    pub kind: RelocationKind,
    pub anchor: Anchor,
    pub addend: i64,
}

/// What a relocation refers to, before its addend is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    Symbol(SymbolId),
    Site(Site),
    /// The start of this object's part of a debug section.
    Debug(DebugSection),
    /// Wasm: the index of the global that holds the stack pointer.
    StackPointer,
    /// PTX: the array that is the frame of the function in this section.
    NamedFrame(SectionId),
}

impl Relocation {
    /// The size in bytes of a field that is a plain integer: an address or a distance. It is `None`
    /// for any other kind, whose bits only the linker knows how to encode.
    pub fn plain_size(&self, target: &Target) -> Option<u8> {
        match self.kind {
            RelocationKind::Address => Some(target.address_type().bytes() as u8),
            RelocationKind::Absolute32 | RelocationKind::Relative32 => Some(4),
            RelocationKind::ImageOffset32 | RelocationKind::SectionOffset32 => Some(4),
            RelocationKind::Relative64 => Some(8),
            _ => None,
        }
    }
}
