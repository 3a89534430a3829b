//! What legalisation asks of a code generator.
//!
//! No method has a default, so a new target has to answer every question.

use ir_core::native::Native;
use ir_core::ssa::{Atomic, Builder, Function};
use ir_core::target::Target;
use ir_core::{Error, Op, Type, ValueId};

use crate::legalise::vectors::lowering::VectorLowering;

/// The operations that a target's instruction selector accepts. Legalisation expands the rest.
pub(crate) trait Legality: Sync {
    /// Whether one instruction does `op`, given the types of its result and its first operand.
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool;

    /// The instruction of an extension that counts the bits of an integer as `op` does, if any.
    fn bit_count(&self, op: Op, ty: Type) -> Option<&'static Native>;

    /// Whether the machine has this atomic operation at a type. A fence has no type.
    fn has_atomic(&self, atomic: Atomic, ty: Option<Type>) -> bool;

    /// The target's vector instructions, or `None` if it computes one lane at a time.
    fn vectors(&self) -> Option<&dyn VectorLowering>;

    fn block_moves(&self) -> BlockMoves;

    /// How many bytes one load or store can move: 8 or 16.
    fn widest_move(&self) -> u64;

    /// Whether division by a constant becomes a multiplication. A target may leave that to an
    /// optimising compiler that takes our code further.
    fn expands_constant_division(&self) -> bool;

    /// Writes out the parts of the calling convention that go through memory. Wide integers have
    /// been split by then, and whatever this adds is legalised like other code.
    fn lower_convention(&self, function: &mut Function, target: &Target) -> Result<(), Error>;

    /// Saves whatever carries variadic arguments, at the start of the entry block. Returns what
    /// `va_start` stores.
    fn prepare_va_list(&self, builder: &mut Builder, target: &Target) -> Vec<VaListField>;
}

/// One field of a `va_list` from which no argument has been taken.
pub(crate) struct VaListField {
    pub(crate) offset: i64,
    pub(crate) value: ValueId,
}

impl VaListField {
    pub(crate) fn new(offset: i64, value: ValueId) -> Self {
        Self { offset, value }
    }
}

/// How a target copies, moves and fills blocks of memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BlockMoves {
    /// A small block becomes loads and stores, and any other a call to the C library.
    Library,
    /// A small block becomes loads and stores, and one instruction handles any other.
    Instruction,
    /// The code generator expands every block itself, so legalisation leaves them alone.
    Custom,
}
