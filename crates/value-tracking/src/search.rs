//! Describes a value in terms of what a debugger can read at one point.
//!
//! It tries, in this order: a constant, a place that holds the value, what a branch showed it to equal, the value's
//! recipe, the inverse of a recipe that used it, and what a register held on entry to the function.

use ir_core::graph::Lists;
use ir_core::{EntityRef, Op, Place, Recipe, Storage, Type, ValueId, Values};

use crate::holdings::{Holdings, aliases};
use crate::numbering::{Action, Program};
use crate::premises::Premises;
use crate::{EntryValues, Vocabulary};

/// An expression with more operations and leaves than this is dropped.
pub const MAX_EXPRESSION_SIZE: u32 = 64;
/// How many values one search looks at before it gives up.
const MAX_VISITS: u32 = 4 * MAX_EXPRESSION_SIZE;

#[derive(Clone, Copy)]
struct Found {
    expression: ValueId,
    size: u32,
}

pub(crate) struct Search<'a> {
    program: &'a Program<'a>,
    pub(crate) premises: Premises<'a>,
    vocabulary: Vocabulary,
    /// For each value, the values that it can be worked out from backwards, and that may be in some place.
    users: Lists<ValueId>,
    entry_places: Vec<Option<Place>>,
    /// Whether a value is ever in a place, or known from a branch.
    is_placed: Vec<bool>,
    pub(crate) expressions: Values,
    /// The values whose moving could change the last search's answer.
    pub(crate) consulted: Vec<ValueId>,
    /// For each value, the last attempt that visited it and what that found. Nothing, while it is under way.
    visits: Vec<(u32, Option<Found>)>,
    attempt: u32,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        program: &'a Program<'a>,
        premises: Premises<'a>,
        vocabulary: Vocabulary,
    ) -> Self {
        let values = &program.values;
        let (mut entry_places, mut is_placed) =
            (vec![None; values.len()], vec![false; values.len()]);
        for &(place, value) in &program.arguments {
            if matches!(place.storage, Storage::Register(_))
                && place.offset == 0
                && place.bits <= 64
            {
                entry_places[value.index()] =
                    Some(place).filter(|place| u32::from(place.bits) >= values.ty(value).bits());
            }
        }
        let written = program
            .actions(0..program.function.steps.len())
            .iter()
            .filter_map(|action| match action {
                Action::Name(holding) | Action::Write(holding) => Some(holding.value),
                _ => None,
            });
        let parameters = program
            .parameters
            .iter()
            .flatten()
            .map(|parameter| parameter.value);
        for value in written
            .chain(parameters)
            .chain(premises.subjects())
            .chain(program.arguments.iter().map(|argument| argument.1))
        {
            aliases(values, value).for_each(|(alias, _)| is_placed[alias.index()] = true);
        }
        // Operands are numbered before their users, so this sees all users of a value before the value.
        let (mut leads_to_place, mut users) = (is_placed.clone(), Vec::new());
        for user in values.ids().rev() {
            for operand in invertible_operands(values, user)
                .iter()
                .filter(|&&operand| !values.recipe(operand).is_constant())
            {
                if leads_to_place[user.index()] {
                    leads_to_place[operand.index()] = true;
                    users.push((operand.index(), user));
                }
            }
        }
        let users = Lists::grouped(values.len(), users.iter().copied());
        let (expressions, consulted, attempt) = Default::default();
        let visits = vec![(0, None); values.len()];
        Self {
            program,
            premises,
            vocabulary,
            users,
            entry_places,
            is_placed,
            expressions,
            consulted,
            visits,
            attempt,
        }
    }

    /// An expression for the low `bits` of a value that reads only usable places.
    pub(crate) fn describe(
        &mut self,
        value: ValueId,
        bits: u16,
        holdings: &Holdings,
        is_usable: &dyn Fn(Place) -> bool,
        is_inlined: bool,
    ) -> Option<ValueId> {
        self.consulted.clear();
        let has_entry_values = match self.vocabulary.entry_values {
            EntryValues::Nowhere => false,
            EntryValues::OutsideInlinedCalls => !is_inlined,
            EntryValues::Everywhere => true,
        };
        // An entry value is the last resort, since the caller may not have recorded it.
        for may_use_entry in [false, true] {
            self.attempt += 1;
            let mut attempt = Attempt {
                search: self,
                holdings,
                is_usable,
                may_use_entry,
                wanted_entry: false,
                visits: 0,
            };
            match attempt.low_bits(value, bits) {
                Some(found) => return Some(found.expression),
                None if attempt.wanted_entry && has_entry_values => {}
                None => break,
            }
        }
        None
    }
}

/// The operands that a value determines, given its other operand.
fn invertible_operands(values: &Values, value: ValueId) -> &[ValueId] {
    let operands = values.operands(value);
    match values.recipe(value) {
        Recipe::Op(Op::Add | Op::Sub | Op::Xor, [a, b, _]) if a != b => operands,
        Recipe::Op(Op::ZExt | Op::SExt | Op::Bitcast | Op::SwapBytes | Op::RotateLeft, _) => {
            &operands[..1]
        }
        Recipe::Op(Op::Mul, [_, factor, _])
            if values
                .as_constant(factor)
                .is_some_and(|factor| factor % 2 == 1) =>
        {
            &operands[..1]
        }
        _ => &[],
    }
}

/// An over-aligned slot's address is as good as a constant: the frame outlasts any place that holds it.
fn is_aligned_slot(values: &Values, recipe: Recipe) -> bool {
    let Recipe::Op(Op::And, [raised, mask, _]) = recipe else {
        return false;
    };
    let start = values
        .made_by(Op::Add, raised)
        .filter(|sum| values.as_constant(sum[1]).is_some());
    matches!(
        values.recipe(start.map_or(raised, |sum| sum[0])),
        Recipe::Slot(..)
    ) && values.as_constant(mask).is_some()
}

/// The number that an odd one has to be multiplied by to give 1, modulo 2^64. Each round doubles the right bits.
fn reciprocal(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| {
        guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)))
    })
}

struct Attempt<'s, 'a> {
    search: &'s mut Search<'a>,
    holdings: &'s Holdings,
    is_usable: &'s dyn Fn(Place) -> bool,
    may_use_entry: bool,
    wanted_entry: bool,
    visits: u32,
}

impl<'a> Attempt<'_, 'a> {
    fn values(&self) -> &'a Values {
        &self.search.program.values
    }

    /// An integer expression for the value, truncated or zero-extended.
    fn low_bits(&mut self, value: ValueId, bits: u16) -> Option<Found> {
        if u32::from(bits) != self.values().ty(value).bits()
            && let Some(found) = self.held(value, Type::Int(bits))
        {
            return Some(found);
        }
        let found = self.find(value)?;
        Some(Found {
            expression: self.search.expressions.extract(found.expression, 0, bits),
            ..found
        })
    }

    fn find(&mut self, value: ValueId) -> Option<Found> {
        let (ty, recipe) = (self.values().ty(value), self.values().recipe(value));
        if recipe.is_constant() {
            return self
                .leaf(ty, recipe)
                .filter(|_| recipe != Recipe::Undefined && ty.bits() <= 64);
        }
        match std::mem::replace(
            &mut self.search.visits[value.index()],
            (self.search.attempt, None),
        ) {
            (attempt, found) if attempt == self.search.attempt => self.remember(value, found),
            _ if ty.bits() > 64 || self.visits == MAX_VISITS => None,
            _ if is_aligned_slot(self.values(), recipe)
                && let found @ Some(_) = self.computed(ty, recipe) =>
            {
                self.remember(value, found)
            }
            _ => {
                self.visits += 1;
                let found = self
                    .held(value, ty)
                    .or_else(|| self.twin(value))
                    .or_else(|| self.on_entry(value, ty));
                let found = found
                    .or_else(|| self.computed(ty, recipe))
                    .or_else(|| self.inverted(value, ty));
                self.remember(value, found)
            }
        }
    }

    fn remember(&mut self, value: ValueId, found: Option<Found>) -> Option<Found> {
        self.search.visits[value.index()].1 = found;
        found
    }

    fn leaf(&mut self, ty: Type, recipe: Recipe) -> Option<Found> {
        Some(Found {
            expression: self.search.expressions.intern(ty, recipe),
            size: 1,
        })
    }

    /// Of several places, a slot is likely to last longest, and then a local or a register that calls preserve.
    fn held(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        let (program, values) = (self.search.program, self.values());
        if values.recipe(value).is_constant() {
            return None;
        }
        let sources = aliases(values, value)
            .map(|alias| alias.0)
            .filter(|source| self.search.is_placed[source.index()]);
        self.search.consulted.extend(sources);
        let preserved = program.target.conventions[program.function.header.convention].preserved;
        let homes = self
            .holdings
            .homes(values, value, ty.bits() as u16)
            .filter(|&place| (self.is_usable)(place));
        let best = homes.min_by_key(|place| match place.storage {
            Storage::Slot(_) => 0,
            Storage::Register(register) if preserved.contains(register) => 1,
            Storage::Local(_) => 1,
            Storage::Register(_) => 2,
            Storage::Operand(_) => 3,
        });
        self.leaf(ty, Recipe::Held(best?))
    }

    fn twin(&mut self, value: ValueId) -> Option<Found> {
        self.search
            .premises
            .twins(value)
            .into_iter()
            .find_map(|twin| self.find(twin))
    }

    fn on_entry(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        let place = self.search.entry_places[value.index()]?;
        self.wanted_entry = true;
        self.leaf(
            ty,
            Recipe::Entry(Place {
                bits: ty.bits() as u16,
                ..place
            }),
        )
        .filter(|_| self.may_use_entry)
    }

    fn computed(&mut self, ty: Type, recipe: Recipe) -> Option<Found> {
        let Recipe::Op(op, [a, b, c]) = recipe else {
            return None;
        };
        if !(self.search.vocabulary.has_operation)(op, ty, self.values().ty(a)) {
            return None;
        }
        let operands = [self.find(a)?, self.find(b)?, self.find(c)?];
        self.apply(op, ty, &operands[..op.arity()])
    }

    fn inverted(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        (0..self.search.users[value.index()].len()).find_map(|nth| {
            let user = self.search.users[value.index()][nth];
            let Recipe::Op(op, [a, b, _]) = self.values().recipe(user) else {
                return None;
            };
            let result = self.find(user)?;
            match op {
                Op::ZExt | Op::SExt => self.apply(Op::Trunc, ty, &[result]),
                Op::Bitcast | Op::SwapBytes => self.apply(op, ty, &[result]),
                Op::Mul => {
                    let factor = self.leaf(
                        ty,
                        Recipe::Const(reciprocal(self.values().as_constant(b)?) & ty.mask()),
                    )?;
                    self.apply(op, ty, &[result, factor])
                }
                Op::RotateLeft => {
                    let width = u64::from(ty.bits());
                    let count = self.leaf(
                        ty,
                        Recipe::Const((width - self.values().as_constant(b)? % width) % width),
                    )?;
                    self.apply(op, ty, &[result, count])
                }
                _ => {
                    let other = self.find(if value == a { b } else { a })?;
                    match op {
                        Op::Add => self.apply(Op::Sub, ty, &[result, other]),
                        Op::Sub if value == a => self.apply(Op::Add, ty, &[result, other]),
                        Op::Sub => self.apply(Op::Sub, ty, &[other, result]),
                        _ => self.apply(Op::Xor, ty, &[result, other]),
                    }
                }
            }
        })
    }

    fn apply(&mut self, op: Op, ty: Type, operands: &[Found]) -> Option<Found> {
        let size = 1 + operands.iter().map(|operand| operand.size).sum::<u32>();
        let expressions = &mut self.search.expressions;
        if size > MAX_EXPRESSION_SIZE
            || !(self.search.vocabulary.has_operation)(
                op,
                ty,
                expressions.ty(operands[0].expression),
            )
        {
            return None;
        }
        let operands: smallvec::SmallVec<[_; 3]> =
            operands.iter().map(|operand| operand.expression).collect();
        Some(Found {
            expression: expressions.expression(op, ty, &operands),
            size,
        })
    }
}
