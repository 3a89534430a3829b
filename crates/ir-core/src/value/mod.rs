//! Values, and the recipes that say what each one is.
//!
//! One table serves code and debug information alike. A pure instruction only *schedules* a value
//! whose recipe is already here, so deleting the instruction loses nothing: the value keeps its id
//! and recipe, and a variable bound to it can still be computed. An expression in a binding is
//! simply a value that was never scheduled.

mod evaluate;
mod op;
mod simplify;
mod vectors;

pub use evaluate::evaluate;
pub use op::Op;
pub use simplify::Simplified;
use vectors::LaneLists;
pub use vectors::{LaneBits, LanesId};

use crate::{IdSet, Place, PrimaryMap, SlotId, SymbolId, Type, VariableAddress};

index!(ValueId, "%");

/// How a value is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Recipe {
    /// The value has no formula, and is known only by where it is defined. It is a parameter, or
    /// the result of a load or call.
    Opaque,
    /// Any bits will do for the code, and none may be shown in a debugger.
    Undefined,
    /// These bits, zero-extended. A wider constant is an [`Op::Concat`] of narrower ones.
    Const(u64),
    /// A constant vector, whose lanes [`Values::lane_list`] gives. Legalisation leaves none.
    Lanes(LanesId),
    /// The address of a symbol, plus an offset.
    Symbol(SymbolId, i64),
    /// The address of a frame slot, plus an offset.
    Slot(SlotId, i64),
    /// An implicit pointer to a variable that has no address. Only bindings use it.
    Variable(VariableAddress),
    /// A pure operation. Operands past its arity repeat the first, so that equal recipes compare
    /// equal. Build it with [`Recipe::op`].
    Op(Op, [ValueId; 3]),
    /// Whatever a place holds at the moment. Only finished code and locations use it.
    Held(Place),
    /// What a place held when the function was entered. Only locations use it.
    Entry(Place),
}

impl Recipe {
    #[inline]
    pub fn op(op: Op, operands: &[ValueId]) -> Self {
        let padded = match *operands {
            [a] => [a, a, a],
            [a, b] => [a, b, a],
            [a, b, c] => [a, b, c],
            _ => unreachable!("an operation has one to three operands"),
        };
        Self::Op(op, padded)
    }

    #[inline]
    pub fn operands(&self) -> &[ValueId] {
        match self {
            Self::Op(op, operands) => &operands[..op.arity()],
            _ => &[],
        }
    }

    /// Replaces each operand, and keeps the operation.
    #[inline]
    pub fn map_operands(self, mut change: impl FnMut(ValueId) -> ValueId) -> Self {
        let Self::Op(op, [a, b, c]) = self else {
            return self;
        };
        match op.arity() {
            1 => Self::op(op, &[change(a)]),
            2 => Self::op(op, &[change(a), change(b)]),
            _ => Self::op(op, &[change(a), change(b), change(c)]),
        }
    }

    /// Whether code can use the value anywhere, with no instruction to define it.
    pub fn is_constant(self) -> bool {
        matches!(
            self,
            Self::Undefined | Self::Const(_) | Self::Lanes(_) | Self::Symbol(..) | Self::Slot(..)
        )
    }
}

/// The type and recipe of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Definition {
    ty: Type,
    recipe: Recipe,
}

/// The table of a function's values. Values are added and changed, but never removed.
#[derive(Clone, Debug, Default)]
pub struct Values {
    table: PrimaryMap<ValueId, Definition>,
    /// The *shared* values, which are hash-consed: there is one for each definition.
    interned: IdSet<ValueId>,
    lane_lists: LaneLists,
}

impl Values {
    /// An empty table, with room for this many shared values.
    pub fn with_capacity(count: usize) -> Self {
        Self {
            table: PrimaryMap::with_capacity(count),
            interned: IdSet::with_capacity(count),
            lane_lists: LaneLists::default(),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        self.table.keys()
    }

    #[inline]
    pub fn ty(&self, value: ValueId) -> Type {
        self.table[value].ty
    }

    #[inline]
    pub fn recipe(&self, value: ValueId) -> Recipe {
        self.table[value].recipe
    }

    #[inline]
    pub fn operands(&self, value: ValueId) -> &[ValueId] {
        self.table[value].recipe.operands()
    }

    /// Adds a value that is distinct from every other, even from one with the same recipe.
    pub fn add(&mut self, ty: Type, recipe: Recipe) -> ValueId {
        self.table.push(Definition { ty, recipe })
    }

    pub fn opaque(&mut self, ty: Type) -> ValueId {
        self.add(ty, Recipe::Opaque)
    }

    /// The one shared value with this recipe. Shared values are never scheduled, and keep their
    /// recipes.
    pub fn intern(&mut self, ty: Type, recipe: Recipe) -> ValueId {
        let definition = Definition { ty, recipe };
        self.interned.intern(&mut self.table, definition)
    }

    /// Whether [`intern`](Self::intern) returns this value for its recipe.
    pub fn is_shared(&self, value: ValueId) -> bool {
        self.interned.find(&self.table, &self.table[value]) == Some(value)
    }

    /// Makes `value` the shared one with its recipe, unless there already is one.
    pub fn share(&mut self, value: ValueId) {
        self.interned.insert(&self.table, value);
    }

    /// Frees the memory that only [`intern`](Self::intern) needs, once the table is complete.
    pub fn stop_sharing(&mut self) {
        self.interned = IdSet::default();
        self.table.shrink_to_fit();
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> ValueId {
        self.intern(ty, Recipe::Const(bits & ty.mask()))
    }

    pub fn undefined(&mut self, ty: Type) -> ValueId {
        self.intern(ty, Recipe::Undefined)
    }

    /// A simplified, shared expression, for a binding or a location.
    pub fn expression(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        match self.simplify(op, ty, operands) {
            Simplified::Value(value) => value,
            Simplified::Recipe(recipe) => self.intern(ty, recipe),
        }
    }

    /// An expression that is true when the condition is not.
    pub fn negation(&mut self, condition: ValueId) -> ValueId {
        let one = self.constant(Type::BOOL, 1);
        self.expression(Op::Xor, Type::BOOL, &[condition, one])
    }

    /// An expression for `bits` bits of `value`, from bit `offset` on. Bits past its end are zero.
    pub fn extract(&mut self, value: ValueId, offset: u32, bits: u16) -> ValueId {
        // Most callers want all of an integer.
        if offset == 0 && bits <= 64 && self.ty(value) == Type::Int(bits) {
            return self.resolve(value);
        }
        let ty = self.ty(value).as_int();
        if offset >= ty.bits() {
            return self.constant(Type::Int(bits), 0);
        }
        let end = offset + u32::from(bits);
        // Shifts of more than 64 bits are not folded, so look inside a wide value for the bits.
        match self.recipe(value) {
            // On a vector, the operations below extend, cut or shift each lane and not the whole.
            Recipe::Op(op, _)
                if self.ty(value).is_vector() && !matches!(op, Op::Copy | Op::Bitcast) => {}
            Recipe::Op(Op::Concat, [low, high, _]) if offset >= self.ty(low).bits() => {
                return self.extract(high, offset - self.ty(low).bits(), bits);
            }
            Recipe::Op(Op::Concat, [low, ..]) if end <= self.ty(low).bits() => {
                return self.extract(low, offset, bits);
            }
            Recipe::Op(Op::Copy | Op::Bitcast | Op::ZExt, [same, ..]) if ty.bits() > 64 => {
                return self.extract(same, offset, bits);
            }
            Recipe::Op(Op::Trunc, [wide, ..]) if self.ty(wide).bits() > 64 && end <= ty.bits() => {
                return self.extract(wide, offset, bits);
            }
            Recipe::Op(Op::LShr, [wide, count, _])
                if ty.bits() > 64
                    && let Some(count) = self.as_constant(count)
                    && count < ty.bits().into() =>
            {
                return self.extract(wide, offset + count as u32, bits);
            }
            Recipe::Op(Op::SExt, [narrow, ..])
                if ty.bits() > 64 && self.ty(narrow).bits() <= 64 && end <= ty.bits() =>
            {
                let word = self.expression(Op::SExt, Type::I64, &[narrow]);
                let count = self.constant(Type::I64, offset.min(63).into());
                let shifted = self.expression(Op::AShr, Type::I64, &[word, count]);
                let resize = if bits < 64 { Op::Trunc } else { Op::SExt };
                return self.expression(resize, Type::Int(bits), &[shifted]);
            }
            Recipe::Const(number) if ty.bits() > 64 => {
                return self.constant(Type::Int(bits), number.unbounded_shr(offset));
            }
            _ => {}
        }
        let integer = self.expression(Op::Bitcast, ty, &[value]);
        let count = self.constant(ty, offset.into());
        let shifted = self.expression(Op::LShr, ty, &[integer, count]);
        let is_narrower = u32::from(bits) < ty.bits();
        let resize = if is_narrower { Op::Trunc } else { Op::ZExt };
        self.expression(resize, Type::Int(bits), &[shifted])
    }

    /// Gives a type to a value that was named before its definition was read.
    pub fn set_type(&mut self, value: ValueId, ty: Type) {
        self.table[value].ty = ty;
    }

    pub fn set_recipe(&mut self, value: ValueId, recipe: Recipe) {
        self.table[value].recipe = recipe;
    }

    /// Makes `old` stand for `new`, in code and bindings alike.
    pub fn replace(&mut self, old: ValueId, new: ValueId) {
        self.set_recipe(old, Recipe::op(Op::Copy, &[new]));
    }

    /// Follows copies to the value that they stand for.
    #[inline]
    pub fn resolve(&self, mut value: ValueId) -> ValueId {
        // Input that has not been verified yet may have a cycle of copies, so the loop is bounded.
        for _ in 0..self.len() {
            let Recipe::Op(Op::Copy, [original, ..]) = self.recipe(value) else {
                break;
            };
            value = original;
        }
        value
    }

    /// The bits of a value that is a numeric constant.
    pub fn as_constant(&self, value: ValueId) -> Option<u64> {
        match self.recipe(value) {
            Recipe::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The constant as a signed number, if it is a scalar of at most 64 bits.
    pub fn as_signed(&self, value: ValueId) -> Option<i64> {
        let bits = self.as_constant(value)?;
        let ty = self.ty(value);
        (ty.bits() <= 64 && !ty.is_vector()).then(|| ty.signed(bits))
    }

    /// Whether computing the value where the input does not could stop the program.
    pub fn may_trap(&self, value: ValueId) -> bool {
        match self.recipe(value) {
            Recipe::Op(op, [_, divisor, _]) if op.is_division() => {
                matches!(self.as_signed(divisor), None | Some(0 | -1))
            }
            _ => false,
        }
    }
}
