//! What the code generator asks of a register machine, beyond what legalisation asks of every target.

use ir_core::allocated::{Address, Opcode, Operand};
use ir_core::target::{Reg, RegSet};
use ir_core::{Op, Type};
use smallvec::SmallVec;

use crate::assemble::{Encoder, Jump};
use crate::legalise::Legality;

/// Where the register allocator may put an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constraint {
    Register,
    /// A register or a spill slot.
    Anywhere,
    Fixed(Reg),
    /// A result that overwrites the operand with this index.
    Overwrites(usize),
    /// Shares no register with the other side: a result written early, or an input read late.
    Apart,
}

pub(crate) type Constrained = SmallVec<[(Operand, Constraint); 6]>;

/// An operand that stands for a scratch register yet to be made.
pub(crate) const SCRATCH: Operand = Operand::Result(Reg::number(u32::MAX), None);

pub(crate) trait Machine: Legality {
    /// The registers to allocate for integers and for floats. The frame pointer may be among them.
    fn allocatable(&self) -> [RegSet; 2];

    /// Whether a comparison has to be made with its operands the other way round.
    fn mirrors(&self, comparison: Op) -> bool;

    /// Whether the last operand of `op`, or of a store if it is `None`, may be this constant.
    fn accepts_immediate(&self, op: Option<Op>, ty: Type, immediate: i64) -> bool;

    /// Whether the last operand of `op` may be in memory.
    fn accepts_memory(&self, op: Op, ty: Type) -> bool;

    fn accepts_address(&self, address: &Address) -> bool;

    /// Whether `op` can change memory in place.
    fn updates_memory(&self, op: Op, ty: Type) -> bool;

    /// Tightens or loosens the operands' constraints, and adds any [`SCRATCH`] registers.
    fn constrain(&self, opcode: Opcode, ty: Type, operands: &mut Constrained);

    /// Registers that could carry the address of a callee, best first.
    fn callee_registers(&self) -> &'static [Reg];

    /// The register that tells a variadic callee how many float registers carry arguments.
    fn float_count_register(&self) -> Option<Reg>;

    /// The alignment that every instruction needs.
    fn code_align(&self) -> u32 {
        1
    }

    fn encoder(&self) -> Box<dyn Encoder>;

    /// How many bytes a jump takes to land `distance` bytes from its own start.
    fn jump_size(&self, jump: Jump, distance: i64) -> u32;

    fn encode_jump(&self, jump: Jump, distance: i64, size: u32, bytes: &mut Vec<u8>);

    /// Appends instructions that do nothing.
    fn encode_padding(&self, size: u32, bytes: &mut Vec<u8>);
}
