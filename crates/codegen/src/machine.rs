//! What instruction selection and register allocation ask of a register machine.
//!
//! No method of [`Machine`] has a default, so a new target has to state every fact. The shared
//! passes rely on only three more, which a target's encoder must make true, with several machine
//! instructions if need be:
//!
//! - An integer that is narrower than its register may have any bits above it, unless
//!   [`Machine::zeroes_upper_bits`] says otherwise. So truncation takes no instruction.
//! - An address may add a base register, a shifted index and an offset, within [`AddressLimits`].
//! - A branch or a select may test the lowest bit of a register, as `Op::And` with the immediate 1.

use ir_core::allocated::{Address, Opcode, Operand};
use ir_core::assembly::{Piece, PieceId};
use ir_core::source::{Position, PositionId};
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{Op, PrimaryMap, Symbol, SymbolId, Type};
use smallvec::SmallVec;

use crate::legality::Legality;
use crate::register_class::PerClass;

/// A target with a fixed set of registers. Its `Encoder` turns the instructions into bytes.
pub(crate) trait Machine: Legality {
    /// The registers that the allocator may use. The frame pointer may be among them.
    fn allocatable(&self) -> PerClass<RegSet>;

    /// The registers that some instructions name in fewer bytes than they do the others.
    fn compact_registers(&self) -> RegSet;

    /// Whether a comparison has to be made with its operands swapped.
    fn swaps_comparison(&self, comparison: Op) -> bool;

    /// Whether the last operand of `op` may be this constant.
    fn accepts_immediate(&self, op: Op, ty: Type, immediate: i64) -> bool;

    /// Whether a store can write this constant without an allocated register.
    fn stores_immediate(&self, ty: Type, immediate: i64) -> bool;

    /// Whether the last operand of `op` may be in memory.
    fn accepts_memory(&self, op: Op, ty: Type) -> bool;

    /// The ranges of the offset and the index shift in a memory operand.
    fn address_limits(&self) -> AddressLimits;

    /// Whether this address, whose base is a slot or a symbol, may be a memory operand. If not,
    /// selection puts the base in a register.
    fn accepts_address(&self, address: &Address) -> bool;

    /// Whether a vector constant is made anew at each use, rather than kept in a register.
    fn rematerialises_vectors(&self) -> bool;

    /// Whether `op` can change memory in place.
    fn updates_memory(&self, op: Op, ty: Type) -> bool;

    /// Whether an instruction leaves zeros in its register above a result of this type.
    ///
    /// Selection then drops a zero-extension of the result, and value tracking lets the debugger
    /// read the whole register. A wrong `true` therefore gives wrong code.
    fn zeroes_upper_bits(&self, opcode: Opcode, result: Type) -> bool;

    /// Changes the operands' constraints from [`Constraint::Register`] where an instruction needs
    /// something else, and appends any [`SCRATCH`] registers.
    fn constrain(&self, opcode: Opcode, ty: Type, operands: &mut OperandList);

    /// The registers that may carry the address of an indirect callee, best first.
    fn callee_registers(&self) -> &'static [Reg];

    /// The register that tells a variadic callee how many float registers carry arguments.
    fn float_count_register(&self) -> Option<Reg>;
}

/// What selection, allocation and assembly know about the module and its target.
#[derive(Clone, Copy)]
pub(crate) struct MachineContext<'a> {
    pub(crate) target: &'a Target,
    pub(crate) symbols: &'a PrimaryMap<SymbolId, Symbol>,
    pub(crate) positions: &'a PrimaryMap<PositionId, Position>,
    pub(crate) pieces: &'a PrimaryMap<PieceId, Piece>,
    pub(crate) machine: &'static dyn Machine,
}

/// How much selection may fold into an [`Address`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct AddressLimits {
    /// The largest magnitude of an offset. It must stay well within 32 bits, because the offset of
    /// a slot or a symbol is added to it later.
    pub(crate) max_offset: u64,
    /// The largest left shift of an index.
    pub(crate) max_index_shift: u8,
}

impl AddressLimits {
    /// Narrows an offset to the type of [`Address::offset`], if it is within the limit.
    pub(crate) fn offset(self, offset: i64) -> Option<i32> {
        (offset.unsigned_abs() <= self.max_offset).then_some(offset as i32)
    }
}

/// Where the register allocator may put an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constraint {
    /// Any register of the operand's class.
    Register,
    /// A register or a spill slot.
    RegisterOrSlot,
    /// This physical register.
    Fixed(Reg),
    /// A result that overwrites the operand with this index.
    TiedTo(usize),
    /// A result that is written before the inputs are read, so it shares no register with them.
    EarlyClobber,
    /// An input that is read after the results are written, so it shares no register with them.
    LateUse,
}

impl Constraint {
    pub(crate) fn fixed(self) -> Option<Reg> {
        match self {
            Self::Fixed(register) => Some(register),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ConstrainedOperand {
    pub(crate) operand: Operand,
    pub(crate) constraint: Constraint,
}

impl ConstrainedOperand {
    /// An operand with the usual constraint: any register will do for each one that it names.
    pub(crate) fn new(operand: Operand) -> Self {
        Self {
            operand,
            constraint: Constraint::Register,
        }
    }

    /// An operand that has to be in a given physical register.
    pub(crate) fn fixed(operand: Operand, register: Reg) -> Self {
        Self {
            operand,
            constraint: Constraint::Fixed(register),
        }
    }
}

/// The operands of one instruction, results first.
pub(crate) type OperandList = SmallVec<[ConstrainedOperand; 6]>;

/// A placeholder operand, which selection replaces with a new integer register.
pub(crate) const SCRATCH: Operand = Operand::Result(Reg::number(u32::MAX), None);
