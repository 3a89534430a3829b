//! Assembly text, which only a real assembler turns into bytes.
//!
//! A [`Statement`] is an instruction of SSA code, whose text still names its operands by number. A
//! [`Piece`] is text that is ready for the assembler: module-level assembly, or a statement whose
//! operands have been written out. What the assembler makes of all pieces is [`Linked`] into the
//! module's own object.

mod constraint;
mod statement;
mod words;

pub use constraint::{CodeKind, Constraint, Role};
pub use statement::{Allocation, Statement};
pub use words::{mentioned_symbols, symbols_in};

use crate::target::{Container, Isa, Target};
use crate::{Origin, PrimaryMap, Relocation, SymbolId};

index!(PieceId, "piece");

/// All of a module's assembly but the statements that are still in its SSA code.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    /// In the order in which the assembler reads them.
    pub pieces: PrimaryMap<PieceId, Piece>,
    /// The ELF object that the assembler has made of the pieces. It is empty until then.
    pub object: Vec<u8>,
    pub linked: Linked,
}

#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub text: String,
    /// The function that this is a statement of, or `None` for module-level assembly.
    pub function: Option<SymbolId>,
    pub origin: Origin,
    /// A statement's machine code, once the assembler has run.
    pub code: Vec<u8>,
    /// The alignment that this code assumes of its first byte.
    pub align: u32,
}

/// The assembler's object, in terms of the module's own symbols.
#[derive(Clone, Debug, Default)]
pub struct Linked {
    pub sections: Vec<Section>,
    /// The symbols that lie in no section.
    pub unplaced: Vec<(SymbolId, Unplaced)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Unplaced {
    /// The assembly asks the linker for the symbol, whether or not anything refers to it.
    Imported,
    Absolute(u64),
    Common {
        size: u64,
        align: u32,
    },
}

#[derive(Clone, Debug)]
pub struct Section {
    pub placement: Placement,
    pub name: String,
    pub header: SectionHeader,
    pub align: u64,
    pub size: u64,
    /// Empty if the section takes no room in the file.
    pub bytes: Vec<u8>,
    /// A private symbol for its first byte, which also says what group the section is in and which
    /// other it is associated with.
    pub start: SymbolId,
    pub labels: Vec<Label>,
    pub relocations: Vec<Relocation>,
}

/// The fields of an ELF section header that the assembler has chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectionHeader {
    pub kind: u32,
    pub flags: u64,
    pub entry_size: u64,
}

/// Where the bytes of one of the assembler's sections go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// They make a section of the object.
    Own,
    /// They are in the code of the function that has this statement.
    Statement(PieceId),
    /// There are none. The section only stood in for the module's definition of this symbol.
    StandIn(SymbolId),
}

/// A symbol that the assembly defines within a section.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub symbol: SymbolId,
    pub offset: u64,
    pub size: u64,
}

/// The architecture of a target whose assembly we take.
pub fn isa_of(target: &Target) -> Option<Isa> {
    // We read the assembler's output as ELF.
    let is_elf = matches!(target.container, Container::Elf(_));
    target.isa.filter(|_| is_elf)
}
