//! Constants, for data and for code.
//!
//! An aggregate is never built as a whole. Its scalars go to a [`Sink`] one at a time, in the order
//! of their offsets.

mod literal;
mod parse;

use ir_core::ssa::Space;
use ir_core::{Op, SymbolId, Type};
pub(crate) use literal::parse_double;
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
}

/// Receives the scalars of a constant.
pub(crate) trait Sink {
    /// Receives the scalar that lies `offset` bytes into the constant.
    fn scalar(&mut self, offset: u64, ty: Type, constant: Constant, at: &Cursor<'_>) -> Result<()>;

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

    fn fill(&mut self, ty: &Ty, filler: Constant, at: &Cursor<'_>) -> Result<()> {
        let leaves = ty.leaves(at)?;
        self.extend(scalar_types(&leaves).map(|ty| (ty, filler.clone())));
        Ok(())
    }
}
