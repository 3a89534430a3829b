//! What one instruction does, in terms that belong to no architecture.
//!
//! Invariant: the writes leave out nothing but the flags, and registers that the target does not
//! describe. All of them read the state from before the instruction.

use std::ops::Range;

use ir_core::target::{Reg, RegSet};
use ir_core::{Op, Place, SigningKey, Storage, SymbolId, Type};

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) code: Range<u32>,
    pub(crate) flow: Flow,
    /// Those of a call leave out the return address on the stack, and all that the callee does.
    pub(crate) writes: Vec<Write>,
    pub(crate) loads: Vec<Memory>,
    /// The registers that it reads, other than as the base of a [`Memory`] with a known address.
    pub(crate) inputs: RegSet,
    pub(crate) signing: Option<Signing>,
    /// It is a no-op, such as assemblers align code with.
    pub(crate) is_padding: bool,
    /// It calls the kernel, which may end the thread.
    pub(crate) is_system_call: bool,
    /// Why nothing is known of the bytes, if that is so.
    pub(crate) fault: Option<Fault>,
}

/// Why bytes could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// They are no instruction that the decoder knows.
    Unknown,
    /// The instruction runs past the end of its step.
    Cut,
}

/// Where control goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Call(Destination),
    Jump(Destination),
    /// A conditional jump.
    Branch(Destination),
    Return,
    /// A breakpoint, after which the program may or may not go on.
    Trap,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    /// An offset from the function's start. In a `Listing` it lies within the function.
    Offset(i64),
    Symbol(SymbolId),
    /// A place outside the function that has no name.
    Outside,
    Register(Reg),
    /// The address is loaded from memory, or has a signature.
    Computed,
}

/// A change to the signature of the return address.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Signing {
    Sign(SigningKey),
    Authenticate,
}

/// Where `to` is wider than `from`, the rest is zero in a register of at most 64 bits, and unknown
/// elsewhere.
#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(crate) to: Cell,
    pub(crate) from: Term,
}

/// Bits that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    Register(Place),
    Memory(Memory),
}

/// `size` bytes at `base + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Memory {
    /// `None` if the address has any other form, or the size is unknown.
    pub(crate) base: Option<Reg>,
    pub(crate) offset: i64,
    pub(crate) size: u16,
}

/// An integer expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    Unknown,
    Constant(Type, u64),
    Read(Cell),
    Operation(Op, Type, Vec<Term>),
    /// An address relative to the instruction's end, which only a relocation can name.
    Relative,
    Symbol(SymbolId, i64),
}

impl Instruction {
    /// An instruction that does nothing.
    pub(crate) fn new(code: Range<u32>) -> Self {
        Self {
            code,
            flow: Flow::Next,
            writes: Vec::new(),
            loads: Vec::new(),
            inputs: RegSet::EMPTY,
            signing: None,
            is_padding: false,
            is_system_call: false,
            fault: None,
        }
    }

    /// Adds a write, in place of any earlier one to the same cell.
    pub(crate) fn write(&mut self, to: Cell, from: Term) {
        self.writes.retain(|write| write.to != to);
        self.writes.push(Write { to, from });
    }

    /// Adds a write of `base + offset` to all of a 64-bit register.
    pub(crate) fn write_sum(&mut self, to: Reg, base: Reg, offset: i64) {
        let base = Term::Read(Cell::register(base, 64));
        let sum = base.with_constant(Op::Add, offset as u64);
        self.write(Cell::register(to, 64), sum);
    }

    /// Whether control may never get past the instruction, though it is no jump.
    pub(crate) fn may_never_return(&self) -> bool {
        self.is_system_call || matches!(self.flow, Flow::Call(_) | Flow::Trap)
    }

    /// What the instruction writes to a register, if anything.
    pub(crate) fn written_to(&self, register: Reg) -> Option<&Term> {
        let mut writes = self.writes.iter();
        let write = writes.find(|write| write.to.as_register() == Some(register))?;
        Some(&write.from)
    }
}

impl Flow {
    /// Where a jump or a branch goes.
    pub(crate) fn jump_destination(self) -> Option<Destination> {
        match self {
            Self::Jump(destination) | Self::Branch(destination) => Some(destination),
            _ => None,
        }
    }

    pub(crate) fn is_indirect_jump(self) -> bool {
        matches!(
            self,
            Self::Jump(Destination::Register(_) | Destination::Computed)
        )
    }

    /// Whether it is a jump or a branch that certainly leaves the function.
    pub(crate) fn jumps_out(self) -> bool {
        matches!(
            self.jump_destination(),
            Some(Destination::Symbol(_) | Destination::Outside)
        )
    }

    /// Whether it leaves the function on every path. Code that leaves by a branch is as likely to go
    /// to a trap or to its own cold part as to another function.
    pub(crate) fn always_jumps_out(self) -> bool {
        self.jumps_out() && !self.may_fall_through()
    }

    pub(crate) fn may_fall_through(self) -> bool {
        matches!(
            self,
            Self::Next | Self::Call(_) | Self::Branch(_) | Self::Trap
        )
    }
}

impl Cell {
    /// The low bits of a register.
    pub(crate) fn register(register: Reg, bits: u16) -> Self {
        Self::Register(Place::low(Storage::Register(register), bits.into()))
    }

    /// The eight bytes at `base + offset`.
    pub(crate) fn word_at(base: Reg, offset: i64) -> Self {
        Self::Memory(Memory {
            base: Some(base),
            offset,
            size: 8,
        })
    }

    pub(crate) fn as_register(self) -> Option<Reg> {
        match self {
            Self::Register(Place {
                storage: Storage::Register(register),
                ..
            }) => Some(register),
            _ => None,
        }
    }

    pub(crate) fn bits(self) -> u16 {
        match self {
            Self::Register(place) => place.bits,
            Self::Memory(memory) => memory.size.saturating_mul(8),
        }
    }
}

impl Memory {
    pub(crate) const ANYWHERE: Self = Self {
        base: None,
        offset: 0,
        size: 0,
    };
}

impl Term {
    pub(crate) fn constant(bits: u16, number: u64) -> Self {
        let ty = Type::Int(bits);
        Self::Constant(ty, number & ty.mask())
    }

    pub(crate) fn ty(&self) -> Option<Type> {
        match *self {
            Self::Constant(ty, _) | Self::Operation(_, ty, _) => Some(ty),
            Self::Read(cell) if cell.bits() > 0 => Some(Type::Int(cell.bits())),
            Self::Symbol(..) => Some(Type::I64),
            Self::Read(_) | Self::Unknown | Self::Relative => None,
        }
    }

    /// An operation, or `Unknown` unless it is well typed.
    fn operation(op: Op, ty: Type, operands: Vec<Self>) -> Self {
        let types: Option<Vec<Type>> = operands.iter().map(Self::ty).collect();
        if types.is_some_and(|types| op.accepts(ty, &types)) {
            Self::Operation(op, ty, operands)
        } else {
            Self::Unknown
        }
    }

    /// `self op other`, for an operation on integers of one width.
    pub(crate) fn with(self, op: Op, other: Self) -> Self {
        match self.ty() {
            Some(ty) => Self::operation(op, ty, vec![self, other]),
            None => Self::Unknown,
        }
    }

    pub(crate) fn with_constant(self, op: Op, number: u64) -> Self {
        let is_identity = number == 0 && !matches!(op, Op::And | Op::Mul);
        match self.ty() {
            _ if is_identity => self,
            Some(ty) => self.with(op, Self::Constant(ty, number & ty.mask())),
            None => Self::Unknown,
        }
    }

    /// Widens the term with `Op::ZExt` or `Op::SExt`, unless it has that many bits already.
    pub(crate) fn extend(self, op: Op, bits: u16) -> Self {
        let ty = Type::Int(bits);
        if self.ty() == Some(ty) {
            return self;
        }
        Self::operation(op, ty, vec![self])
    }

    /// The low bits of a cell or a constant.
    pub(crate) fn low(self, bits: u16) -> Self {
        match self {
            Self::Constant(_, number) => Self::constant(bits, number),
            Self::Read(cell) if cell.bits() <= bits => self,
            Self::Read(Cell::Register(place)) => {
                Self::Read(Cell::Register(Place { bits, ..place }))
            }
            Self::Read(Cell::Memory(memory)) => Self::Read(Cell::Memory(Memory {
                size: bits / 8,
                ..memory
            })),
            _ => Self::Unknown,
        }
    }

    /// The term as a 64-bit register plus a number, if it is one.
    pub(crate) fn as_sum(&self) -> Option<(Reg, i64)> {
        match self {
            Self::Read(cell) if cell.bits() == 64 => Some((cell.as_register()?, 0)),
            Self::Operation(op @ (Op::Add | Op::Sub), _, operands) => {
                let [left, Self::Constant(_, number)] = &operands[..] else {
                    return None;
                };
                let (register, offset) = left.as_sum()?;
                let sign = if *op == Op::Add { 1 } else { -1 };
                let addend = (*number as i64).wrapping_mul(sign);
                Some((register, offset.wrapping_add(addend)))
            }
            _ => None,
        }
    }
}
