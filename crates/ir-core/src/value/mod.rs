//! Values, and the recipes that say what each one is.
//!
//! One table serves code and debug information alike. A pure instruction only *schedules* a value
//! whose recipe is already here, so deleting the instruction loses nothing: the value keeps its id
//! and recipe, and a variable bound to it can still be computed. An expression in a binding is
//! simply a value that was never scheduled.

mod evaluate;
mod op;
mod simplify;

pub use evaluate::evaluate;
pub use op::Op;
use rustc_hash::FxHashMap;
pub use simplify::Simplified;

use crate::{Place, PrimaryMap, SlotId, SymbolId, Type};

index!(ValueId, "%");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Recipe {
    /// Known only by where it is defined: a parameter, or the result of a load or call.
    Opaque,
    /// Any bits will do for the code, and none may be shown in a debugger.
    Undefined,
    /// These bits, zero-extended. A wider constant is a [`Op::Concat`] of such.
    Const(u64),
    /// The address of a symbol, plus an offset.
    Symbol(SymbolId, i64),
    /// The address of a frame slot, plus an offset.
    Slot(SlotId, i64),
    /// Operands past the operation's arity repeat the first. Build it with [`Recipe::op`].
    Op(Op, [ValueId; 3]),
    /// Whatever a place holds now. In finished code and locations only.
    Held(Place),
    /// What a place held when the function was entered. In locations only.
    Entry(Place),
}

impl Recipe {
    pub fn op(op: Op, operands: &[ValueId]) -> Self {
        let mut padded = [operands[0]; 3];
        padded[..operands.len()].copy_from_slice(operands);
        Self::Op(op, padded)
    }

    pub fn operands(&self) -> &[ValueId] {
        match self {
            Self::Op(op, operands) => &operands[..op.arity()],
            _ => &[],
        }
    }

    /// The same operation on other operands.
    pub fn map_operands(self, mut change: impl FnMut(ValueId) -> ValueId) -> Self {
        let Self::Op(op, mut operands) = self else {
            return self;
        };
        let operands = &mut operands[..op.arity()];
        operands
            .iter_mut()
            .for_each(|operand| *operand = change(*operand));
        Self::op(op, operands)
    }

    /// Whether code can use it anywhere, with no instruction to define it.
    pub fn is_constant(self) -> bool {
        matches!(
            self,
            Self::Undefined | Self::Const(_) | Self::Symbol(..) | Self::Slot(..)
        )
    }
}

#[derive(Clone, Debug, Default)]
pub struct Values {
    table: PrimaryMap<ValueId, (Type, Recipe)>,
    interned: FxHashMap<(Type, Recipe), ValueId>,
}

impl Values {
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        self.table.keys()
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.table[value].0
    }

    pub fn recipe(&self, value: ValueId) -> Recipe {
        self.table[value].1
    }

    pub fn operands(&self, value: ValueId) -> &[ValueId] {
        self.table[value].1.operands()
    }

    /// Adds a value with an identity of its own.
    pub fn add(&mut self, ty: Type, recipe: Recipe) -> ValueId {
        self.table.push((ty, recipe))
    }

    pub fn opaque(&mut self, ty: Type) -> ValueId {
        self.add(ty, Recipe::Opaque)
    }

    /// The one shared value with this recipe. Shared values are never scheduled, and keep their recipes.
    pub fn intern(&mut self, ty: Type, recipe: Recipe) -> ValueId {
        *self
            .interned
            .entry((ty, recipe))
            .or_insert_with(|| self.table.push((ty, recipe)))
    }

    pub fn is_shared(&self, value: ValueId) -> bool {
        self.interned.get(&self.table[value]) == Some(&value)
    }

    /// Makes `value` the shared one with its recipe, unless there already is one.
    pub fn share(&mut self, value: ValueId) {
        self.interned.entry(self.table[value]).or_insert(value);
    }

    /// Frees what only [`intern`](Self::intern) needs, in a table that is complete.
    pub fn stop_sharing(&mut self) {
        self.interned = FxHashMap::default();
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
        let ty = self.ty(value).as_int();
        if offset >= ty.bits() {
            return self.constant(Type::Int(bits), 0);
        }
        let end = offset + u32::from(bits);
        match self.recipe(value) {
            Recipe::Op(Op::Concat, [low, high, _]) if offset >= self.ty(low).bits() => {
                return self.extract(high, offset - self.ty(low).bits(), bits);
            }
            Recipe::Op(Op::Concat, [low, ..]) if end <= self.ty(low).bits() => {
                return self.extract(low, offset, bits);
            }
            Recipe::Op(Op::Copy | Op::Bitcast | Op::ZExt, [same, ..]) if ty.bits() > 64 => {
                return self.extract(same, offset, bits);
            }
            Recipe::Const(number) if ty.bits() > 64 => {
                return self.constant(Type::Int(bits), number.unbounded_shr(offset));
            }
            _ => {}
        }
        let (integer, count) = (
            self.expression(Op::Bitcast, ty, &[value]),
            self.constant(ty, offset.into()),
        );
        let shifted = self.expression(Op::LShr, ty, &[integer, count]);
        self.expression(
            if u32::from(bits) < ty.bits() {
                Op::Trunc
            } else {
                Op::ZExt
            },
            Type::Int(bits),
            &[shifted],
        )
    }

    /// For a value that was named before its definition was read.
    pub fn set_type(&mut self, value: ValueId, ty: Type) {
        self.table[value].0 = ty;
    }

    pub fn set_recipe(&mut self, value: ValueId, recipe: Recipe) {
        self.table[value].1 = recipe;
    }

    /// Makes `old` stand for `new`, in code and bindings alike.
    pub fn replace(&mut self, old: ValueId, new: ValueId) {
        self.set_recipe(old, Recipe::op(Op::Copy, &[new]));
    }

    /// Follows copies to the value that they stand for.
    pub fn resolve(&self, mut value: ValueId) -> ValueId {
        // The bound ends a cycle of copies, which only input that the verifier has yet to see can have.
        for _ in 0..self.len() {
            let Recipe::Op(Op::Copy, [original, ..]) = self.recipe(value) else {
                break;
            };
            value = original;
        }
        value
    }

    pub fn as_constant(&self, value: ValueId) -> Option<u64> {
        match self.recipe(value) {
            Recipe::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The constant as a signed number, if it is one of at most 64 bits.
    pub fn as_signed(&self, value: ValueId) -> Option<i64> {
        let ty = self.ty(value);
        self.as_constant(value)
            .filter(|_| ty.bits() <= 64)
            .map(|bits| ty.signed(bits))
    }
}
