//! A builder that only ever emits operations that the machine has.
//!
//! An expansion is written with [`Legaliser::compute`] and its shorthands, which expand in turn
//! whatever the machine lacks. The expansions themselves are in the sibling modules.

use ir_core::ssa::{Builder, Inst, Opcode};
use ir_core::{EntityRef, Op, Recipe, Simplified, Type, ValueId, Values};

use super::scalings::Scalings;
use super::vectors::LaneMove;
use crate::context::Context;

/// The recipes that values had before they were expanded. They make far shorter expressions for a
/// debugger, so they are put back once instructions have been selected.
#[derive(Default)]
pub struct PlainRecipes {
    expanded: Vec<(ValueId, Recipe)>,
    pub(super) lane_moves: Vec<LaneMove>,
}

impl PlainRecipes {
    pub(crate) fn restore(self, values: &mut Values) {
        for (value, recipe) in self.expanded {
            values.set_recipe(value, recipe);
        }
        for lane_move in self.lane_moves {
            lane_move.set_recipe(values);
        }
    }
}

pub(super) struct Legaliser<'a, 'f> {
    pub(super) builder: &'a mut Builder<'f>,
    pub(super) context: Context<'a>,
    pub(super) recipes: &'a mut PlainRecipes,
    pub(super) scalings: &'a mut Scalings,
}

impl Legaliser<'_, '_> {
    /// Puts back a `Compute` instruction, or its expansion.
    pub(super) fn compute_inst(&mut self, inst: Inst) {
        let result = inst.results()[0];
        let recipe = self.values().recipe(result);
        let ty = self.ty(result);
        if let Some(earlier) = self.scalings.find(self.builder.block, recipe) {
            return self.replace(result, earlier);
        }
        let computed = match self.expand(ty, recipe) {
            Some(expansion) => {
                self.replace(result, expansion);
                expansion
            }
            None => {
                self.builder.append(inst);
                result
            }
        };
        if self.context.target.features.has_registers {
            self.scalings.add(self.builder.block, recipe, computed);
        }
    }

    pub(super) fn values(&self) -> &Values {
        &self.builder.function.values
    }

    pub(super) fn ty(&self, value: ValueId) -> Type {
        self.builder.ty(value)
    }

    pub(super) fn replace(&mut self, value: ValueId, replacement: ValueId) {
        self.builder.function.values.replace(value, replacement);
    }

    /// Simplifies an operation, and emits what is left of it as legal code.
    pub(super) fn compute(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        let recipe = match self.builder.function.values.simplify(op, ty, operands) {
            Simplified::Value(value) => return value,
            // Promoting the narrower comparison would only lead back here.
            Simplified::Recipe(recipe) if self.is_narrowed_too_far(recipe, ty, operands[0]) => {
                Recipe::op(op, operands).map_operands(|operand| self.values().resolve(operand))
            }
            Simplified::Recipe(recipe) => recipe,
        };
        if let Some(expansion) = self.expand(ty, recipe) {
            return expansion;
        }
        let result = self.builder.function.values.add(ty, recipe);
        self.builder.push(Opcode::Compute, &[result], &[]);
        result
    }

    /// Whether a comparison of `original` has been simplified to one that the machine lacks, of a
    /// narrower type.
    fn is_narrowed_too_far(&self, simplified: Recipe, ty: Type, original: ValueId) -> bool {
        let Recipe::Op(op @ (Op::Eq | Op::Ne), [narrow, ..]) = simplified else {
            return false;
        };
        let is_narrower = self.ty(narrow).bits() < self.ty(original).bits();
        is_narrower && !self.context.machine.supports(op, ty, self.ty(narrow))
    }

    /// Emits arithmetic or a comparison.
    pub(super) fn binary(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let ty = if op.is_comparison() {
            Type::BOOL
        } else {
            self.ty(a)
        };
        self.compute(op, ty, &[a, b])
    }

    /// Emits arithmetic or a comparison whose second operand is the constant with these bits.
    pub(super) fn binary_with(&mut self, op: Op, a: ValueId, bits: u64) -> ValueId {
        let b = self.builder.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub(super) fn truncate(&mut self, value: ValueId, ty: Type) -> ValueId {
        self.compute(Op::Trunc, ty, &[value])
    }

    /// Extends an integer to 32 or 64 bits.
    pub(super) fn promote(&mut self, value: ValueId, is_signed: bool) -> ValueId {
        let ty = promoted_type(self.ty(value));
        self.builder.resize(value, ty, is_signed)
    }

    /// Emits code that gives what the recipe does, or returns `None` if one instruction is best.
    fn expand(&mut self, ty: Type, recipe: Recipe) -> Option<ValueId> {
        let Recipe::Op(op, operands @ [a, b, _]) = recipe else {
            return None;
        };
        let machine = self.context.machine;
        if matches!(op, Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros)
            && let Some(native) = machine.bit_count(op, ty)
            && native.is_available(self.builder.function.header.extensions)
        {
            let count = self.builder.produce(Opcode::Native(native), ty, &[a]);
            self.recipes.expanded.push((count, recipe));
            return Some(count);
        }
        let first_new = self.values().len();
        let result = if !machine.supports(op, ty, self.ty(a)) {
            self.expand_unsupported(op, ty, operands)
        } else if op.is_division() && machine.expands_constant_division() {
            let divisor = self.values().as_constant(b)?;
            self.divide_by_constant(op, a, divisor)?
        } else if self.context.target.features.has_registers {
            // These keep their new recipes, which name what the registers hold.
            return self.cheaper(op, a, self.values().as_constant(b)?);
        } else {
            return None;
        };
        if result.index() >= first_new && self.takes_an_instruction(result) {
            self.recipes.expanded.push((result, recipe));
        }
        Some(result)
    }

    /// Whether a value is sure to be put in a place of its own. A truncation or zero extension may
    /// be no instruction at all, and then a debugger can find it only through its own recipe.
    fn takes_an_instruction(&self, value: ValueId) -> bool {
        match self.values().recipe(value) {
            Recipe::Op(op, _) => !matches!(op, Op::Trunc | Op::ZExt),
            _ => false,
        }
    }
}

/// The narrower of `i32` and `i64` that holds an integer. Every machine computes with those two.
pub(super) fn promoted_type(ty: Type) -> Type {
    if ty.bits() <= 32 {
        Type::I32
    } else {
        Type::I64
    }
}
