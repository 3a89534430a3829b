//! Named bytes with relocations, from which every container is made.

mod kind;
mod relocation;

use ir_core::SymbolId;
use ir_core::assembly::SectionHeader;
use ir_core::target::Target;

pub use self::kind::{DebugSection, SectionKind};
pub use self::relocation::{Anchor, Relocation};

/// A section of a [`Layout`](crate::Layout). It is not the section's number in the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(u32);
cranelift_entity::entity_impl!(SectionId, "section");

/// One section of an object.
///
/// A section that the program names may be given anything. So the flags for code, writing and
/// threads follow from what was put into it, and not from its kind alone.
#[derive(Clone, Debug)]
pub struct Section {
    pub kind: SectionKind,
    /// The name is only written out and shown in messages. No decision depends on it.
    pub name: String,
    /// The group with which the linker keeps it or drops it.
    pub comdat: Option<String>,
    /// The linker keeps it for as long as it keeps the definition of this symbol.
    pub associated: Option<SymbolId>,
    /// The linker keeps it even if nothing uses it.
    pub is_retained: bool,
    pub is_writable: bool,
    pub is_code: bool,
    /// It is the image from which each thread's own data is made.
    pub is_thread_local: bool,
    /// It holds nothing but zero-terminated strings, which the linker may merge and move.
    pub is_strings: bool,
    /// Its bytes are ELF's compression header, and then its compressed contents.
    pub is_compressed: bool,
    /// What the assembler has said of it, if it comes from assembly.
    pub assembled: Option<SectionHeader>,
    /// Its address if it is already in memory, and otherwise zero.
    pub address: u64,
    pub align: u64,
    pub size: u64,
    /// The first bytes. The rest, up to `size`, are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The offsets at which the linker may cut it, in order, if the container has subsections.
    pub subsections: Vec<u64>,
}

impl Section {
    /// A section that holds just `bytes`, under the standard name of its kind.
    pub fn new(kind: SectionKind, bytes: Vec<u8>) -> Self {
        Self::named(kind, kind.standard_name().into(), bytes)
    }

    /// A section that holds just `bytes`. It is unaligned, and in no comdat.
    pub(crate) fn named(kind: SectionKind, name: String, bytes: Vec<u8>) -> Self {
        Self {
            kind,
            name,
            comdat: None,
            associated: None,
            is_retained: false,
            is_writable: kind.is_always_writable(),
            is_code: false,
            is_thread_local: false,
            is_strings: false,
            is_compressed: false,
            assembled: None,
            address: 0,
            align: 1,
            size: bytes.len() as u64,
            bytes,
            relocations: Vec::new(),
            subsections: Vec::new(),
        }
    }

    /// The priority of the constructors or destructors that it lists, if it is such a list.
    pub(crate) fn priority(&self) -> Option<u32> {
        self.kind.priority(&self.name)
    }

    /// Writes each offset in a debug section into its field, for an object in which no linker will
    /// move those sections.
    pub fn resolve_debug_offsets(&mut self, target: &Target) {
        self.relocations.retain(|relocation| {
            let Anchor::Debug(_) = relocation.anchor else {
                return true;
            };
            let size = usize::from(relocation.plain_size(target).expect("an offset is plain"));
            let field = &mut self.bytes[relocation.offset as usize..][..size];
            field.copy_from_slice(&relocation.addend.to_le_bytes()[..size]);
            false
        });
    }

    /// Whether it is meant for zeros and holds nothing else, so that a file need not store it.
    pub(crate) fn is_zero_filled(&self) -> bool {
        let is_for_zeros = matches!(self.kind, SectionKind::Bss | SectionKind::ThreadBss);
        is_for_zeros && self.bytes.is_empty()
    }
}

/// A byte of a section: an address that only the linker can turn into a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub section: SectionId,
    pub offset: u64,
}

impl Site {
    pub fn start_of(section: SectionId) -> Self {
        Self { section, offset: 0 }
    }

    pub fn plus(self, distance: impl Into<u64>) -> Self {
        Self {
            section: self.section,
            offset: self.offset + distance.into(),
        }
    }
}
