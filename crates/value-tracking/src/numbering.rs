//! Value numbering: copies values into a new table, in which those with the same recipe are one.
//!
//! A variable bound to `a + 1` is then found in whatever place holds `a + 1`, no matter which
//! instruction computed it. The new table's simplifier also removes copies and folds constants.
//!
//! Invariant: the new table has no `Recipe::Held`. Each reading of a place becomes an opaque value.

use ir_core::{Place, Recipe, SecondaryMap, Type, ValueId, Values};

use crate::program::{Holding, value_map};

/// Maps the values of an original table to those of a new one, on demand.
pub(crate) struct Numbering<'a> {
    original: &'a Values,
    /// The new table.
    pub(crate) values: Values,
    /// For each original value, its number in the new table.
    numbers: SecondaryMap<ValueId, Option<ValueId>>,
    /// The original values that depend on what places hold. Their numbers last for one step.
    place_dependent: Vec<ValueId>,
    /// Whether a value is in `place_dependent`.
    is_place_dependent: SecondaryMap<ValueId, bool>,
    /// The places that the current step reads, each with the value that was made for it.
    pub(crate) names: Vec<Holding>,
    /// The stack of `number`, which is kept to save allocations.
    pending: Vec<ValueId>,
}

impl<'a> Numbering<'a> {
    pub(crate) fn new(original: &'a Values) -> Self {
        Self {
            original,
            values: Values::with_capacity(original.len()),
            numbers: value_map(original),
            place_dependent: Vec::new(),
            is_place_dependent: value_map(original),
            names: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// The new table's value for an original one.
    pub(crate) fn number(&mut self, wanted: ValueId) -> ValueId {
        if let Some(number) = self.numbers[wanted] {
            return number;
        }
        // A chain of recipes can be as long as the function, which rules out recursion.
        self.pending.push(wanted);
        while let Some(&value) = self.pending.last() {
            let mut operands = self.original.operands(value).iter().copied();
            match operands.find(|&operand| self.numbers[operand].is_none()) {
                Some(unnumbered) => self.pending.push(unnumbered),
                None => {
                    self.pending.pop();
                    self.assign_number(value);
                }
            }
        }
        self.numbers[wanted].expect("the loop ends when it has a number")
    }

    /// Numbers a value whose operands all have numbers.
    fn assign_number(&mut self, value: ValueId) {
        let ty = self.original.ty(value);
        let recipe = self.original.recipe(value);
        let number_of = |operand| self.numbers[operand].expect("operands come first");
        let number = match recipe.map_operands(number_of) {
            numbered @ Recipe::Op(op, _) => self.values.expression(op, ty, numbered.operands()),
            // The verifier lets no code name an entry value. Only the search makes those.
            Recipe::Opaque | Recipe::Entry(_) => self.values.opaque(ty),
            Recipe::Held(place) => self.name(place, ty),
            constant => self.values.intern(ty, constant),
        };
        self.numbers[value] = Some(number);

        let mut operands = recipe.operands().iter();
        let reads_place = matches!(recipe, Recipe::Held(_));
        if reads_place || operands.any(|&operand| self.is_place_dependent[operand]) {
            self.is_place_dependent[value] = true;
            self.place_dependent.push(value);
        }
    }

    /// Makes an opaque value that stands for what a place holds before the current step.
    pub(crate) fn name(&mut self, mut place: Place, ty: Type) -> ValueId {
        let value = self.values.opaque(ty);
        place.bits = place.bits.min(ty.bits() as u16);
        self.names.push(Holding { place, value });
        value
    }

    /// Forgets the numbers of readings, since their places may hold something else after the step.
    pub(crate) fn end_step(&mut self) {
        for value in self.place_dependent.drain(..) {
            self.numbers[value] = None;
            self.is_place_dependent[value] = false;
        }
    }
}
