//! Constants, for data and for code.
//!
//! An aggregate is never built as a whole. Its scalars go to a [`Sink`] one at a time, in the order
//! of their offsets.

mod literal;
mod parse;
mod vector;

use ir_core::ssa::Space;
use ir_core::{Op, SymbolId, Type};
pub(crate) use literal::parse as parse_literal;
use smallvec::SmallVec;

use crate::Result;
use crate::syntax::Cursor;
use crate::types::{Ty, scalar_types};

/// A scalar constant. Whoever holds one also knows its type.
#[derive(Clone)]
pub(crate) enum Constant {
    Undefined,
    /// The bits of a number. Those past the type's width are zero.
    Bits(u128),
    /// The bits of a number of more than 128 bits, with the lowest word first.
    Words(Vec<u64>),
    /// The address of a symbol, plus an offset.
    Symbol(SymbolId, i64),
    /// The address of a function that may be far away, or of a stub nearby that jumps to it.
    Stub(SymbolId),
    /// A constant of the given type, which is truncated, zero-extended or reinterpreted.
    Cast(Type, Box<Constant>),
    /// Integer arithmetic on two constants of the result's type.
    Binary(Op, Box<[Constant; 2]>),
    /// An operation that only code can compute. Before LLVM 19, a constant could hold nearly any.
    Computed(Op, Vec<(Type, Constant)>),
    /// An address in the first space, converted to one in the second.
    AddressSpaceCast(Space, Space, Box<Constant>),
}

impl Constant {
    /// The words of a plain number, with the lowest first. There are at least two.
    pub(crate) fn words(&self) -> Option<SmallVec<[u64; 2]>> {
        match self {
            &Self::Bits(bits) => Some([bits as u64, (bits >> 64) as u64].into()),
            Self::Words(words) => Some(words[..].into()),
            _ => None,
        }
    }

    /// Truncates or zero-extends an integer, or reinterprets a constant as a type of its width.
    fn cast(self, from: Type, to: Type) -> Self {
        match self {
            _ if from == to => self,
            Self::Bits(bits) => Self::Bits(literal::truncate(bits, to)),
            _ => Self::Cast(from, Box::new(self)),
        }
    }

    /// Does integer arithmetic, and folds it if both operands are plain numbers.
    fn binary(op: Op, ty: Type, left: Self, right: Self) -> Self {
        if let (&Self::Bits(a), &Self::Bits(b)) = (&left, &right)
            && ty.bits() <= u128::BITS
            && let Some(bits) = fold(op, a, b)
        {
            return Self::Bits(literal::truncate(bits, ty));
        }
        Self::Binary(op, Box::new([left, right]))
    }

    /// How many operations the constant is made with.
    fn operation_count(&self) -> usize {
        match self {
            Self::Undefined | Self::Bits(_) | Self::Words(_) | Self::Symbol(..) | Self::Stub(_) => {
                0
            }
            Self::Cast(_, operand) | Self::AddressSpaceCast(_, _, operand) => {
                1 + operand.operation_count()
            }
            Self::Binary(_, operands) => {
                1 + operands.iter().map(Self::operation_count).sum::<usize>()
            }
            Self::Computed(_, operands) => {
                let counts = operands
                    .iter()
                    .map(|(_, operand)| operand.operation_count());
                1 + counts.sum::<usize>()
            }
        }
    }
}

fn fold(op: Op, a: u128, b: u128) -> Option<u128> {
    match op {
        Op::Add => Some(a.wrapping_add(b)),
        Op::Sub => Some(a.wrapping_sub(b)),
        Op::Mul => Some(a.wrapping_mul(b)),
        Op::And => Some(a & b),
        Op::Or => Some(a | b),
        Op::Xor => Some(a ^ b),
        Op::Shl => a.checked_shl(b.try_into().ok()?),
        Op::LShr => a.checked_shr(b.try_into().ok()?),
        _ => None,
    }
}

/// Receives the scalars of a constant.
pub(crate) trait Sink {
    /// Receives the scalar that lies `offset` bytes into the constant.
    fn scalar(&mut self, offset: u64, ty: Type, constant: Constant, at: &Cursor<'_>) -> Result<()>;

    /// Receives a whole vector. In memory its lanes are packed bit by bit.
    fn vector(
        &mut self,
        offset: u64,
        element: Type,
        lanes: Vec<Constant>,
        at: &Cursor<'_>,
    ) -> Result<()>;

    /// Receives a member of type `ty` whose scalars are all `filler`, which is zero or undefined.
    fn fill(&mut self, ty: &Ty, filler: Constant, at: &Cursor<'_>) -> Result<()>;
}

/// The scalars of a constant operand, each with its type.
pub(crate) type Constants = SmallVec<[(Type, Constant); 1]>;

impl Sink for Constants {
    fn scalar(&mut self, _: u64, ty: Type, constant: Constant, _: &Cursor<'_>) -> Result<()> {
        self.push((ty, constant));
        Ok(())
    }

    fn vector(
        &mut self,
        _: u64,
        element: Type,
        lanes: Vec<Constant>,
        _: &Cursor<'_>,
    ) -> Result<()> {
        self.extend(lanes.into_iter().map(|lane| (element, lane)));
        Ok(())
    }

    fn fill(&mut self, ty: &Ty, filler: Constant, at: &Cursor<'_>) -> Result<()> {
        let leaves = ty.leaves(at)?;
        self.extend(scalar_types(&leaves).map(|ty| (ty, filler.clone())));
        Ok(())
    }
}
