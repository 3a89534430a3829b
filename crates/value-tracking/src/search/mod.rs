//! Describes a value in terms of what a debugger can read at one point, or says why it cannot.
//!
//! The search goes depth first through the graph of values. For each it tries, in this order:
//!
//! 1. a constant that the output can state;
//! 2. a place that holds the value, or a vector that it is a lane of;
//! 3. a value that a branch showed it to equal;
//! 4. what an argument's register held on entry to the function;
//! 5. the value's recipe, which LLVM calls salvaging;
//! 6. the inverse of a recipe that used the value;
//! 7. memory that the value was loaded from or stored to;
//! 8. for a block parameter, what its edges pass.
//!
//! An entry value is the last resort, since the caller may not have recorded it. So a first
//! *attempt* leaves out step 4, and a second one is made only if that could help.
//!
//! A `ValueId` here belongs to one of two tables. What is searched for is in the program's, and
//! what is found is in `Search::expressions`.
//!
//! An attempt terminates although inverses and equalities make cycles: it visits each value once,
//! and a value whose visit is under way counts as not found.

mod failure;
mod inverse;
mod joins;
mod lanes;
mod memory;

use ir_core::graph::Lists;
use ir_core::target::RegSet;
use ir_core::{Op, Place, Recipe, SecondaryMap, Storage, SymbolId, Type, ValueId, Values};
use smallvec::SmallVec;

pub(crate) use failure::Failure;
use joins::Joins;
use lanes::is_upper_lane;

use crate::aliases::aliases;
use crate::equalities::Equalities;
use crate::holdings::Holdings;
use crate::memory::Memory;
use crate::pointees::is_implicit_pointer;
use crate::program::{Action, Program, WORD_BITS, value_map};
use crate::{HasOperation, Request};

/// An expression with more operations and leaves than this is dropped.
const MAX_EXPRESSION_SIZE: u32 = 64;
/// How many values one attempt looks at before it gives up.
const MAX_VISITS: u32 = 4 * MAX_EXPRESSION_SIZE;

/// What an expression may read.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// Whether it may read a place. One for a call site must avoid what the callee overwrites.
    pub is_usable: &'a dyn Fn(Place) -> bool,
    /// Whether it may read what a register held on entry to the function.
    pub allows_entry_values: bool,
}

/// An expression for a value.
#[derive(Clone, Copy)]
struct Found {
    expression: ValueId,
    /// The number of its operations and leaves, before simplification.
    size: u32,
}

/// The latest visit to a value.
#[derive(Clone, Copy, Default)]
struct Visit {
    /// The number of the attempt that made it. A new number invalidates all visits at once.
    attempt: u32,
    /// `None` if the visit failed, or is still under way.
    found: Option<Found>,
}

/// What all searches in one function share.
pub(crate) struct Search<'a> {
    pub(crate) program: &'a Program<'a>,
    pub(crate) equalities: Equalities<'a>,
    pub(crate) memory: Memory<'a>,
    has_operation: HasOperation,
    can_name: &'a SecondaryMap<SymbolId, bool>,
    joins: Joins<'a>,
    /// For each value, the users whose recipes can be inverted to give it.
    invertible_users: Lists<ValueId>,
    /// For an argument that has an entry value, its place on entry.
    entry_places: SecondaryMap<ValueId, Option<Place>>,
    /// Whether a value is ever in a place or has an equation. No other value can move.
    can_move: SecondaryMap<ValueId, bool>,
    /// The table of all expressions that were built.
    pub(crate) expressions: Values,
    /// The values whose moving could change the last search's answer.
    pub(crate) consulted: Vec<ValueId>,
    visits: SecondaryMap<ValueId, Visit>,
    /// The number of the latest attempt, from 1.
    attempt: u32,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        program: &'a Program<'a>,
        equalities: Equalities<'a>,
        memory: Memory<'a>,
        request: Request<'a>,
        has_entry_value: impl Fn(Place) -> bool,
    ) -> Self {
        let mut entry_places = SecondaryMap::new();
        for argument in &program.arguments {
            if has_entry_value(argument.place) {
                let is_whole = argument.place.bits >= program.bits(argument.value);
                entry_places[argument.value] = is_whole.then_some(argument.place);
            }
        }
        let mut can_move = values_that_can_move(program, &equalities);
        for value in memory.values() {
            can_move[value] = true;
        }
        Self {
            program,
            joins: Joins::new(program, equalities.cfg, equalities.dominators),
            equalities,
            memory,
            has_operation: request.has_operation,
            can_name: request.can_name,
            invertible_users: inverse::invertible_users(&program.values, &can_move),
            entry_places,
            can_move,
            expressions: Values::default(),
            consulted: Vec::new(),
            visits: value_map(&program.values),
            attempt: 0,
        }
    }

    /// An integer expression for the low `bits` of a value. If there is none, [`Self::failure`]
    /// says why.
    pub(crate) fn describe(
        &mut self,
        value: ValueId,
        bits: u16,
        holdings: &Holdings,
        limits: Limits,
    ) -> Option<ValueId> {
        self.consulted.clear();
        let without_entry_values = Limits {
            allows_entry_values: false,
            ..limits
        };
        let mut first = Attempt::new(self, holdings, without_entry_values);
        let found = first.find_low_bits(value, bits);
        let is_worth_retrying = first.met_entry_value && limits.allows_entry_values;
        if found.is_some() || !is_worth_retrying {
            return found;
        }
        Attempt::new(self, holdings, limits).find_low_bits(value, bits)
    }

    /// The place that any search reads a value from, however many of its bits it wants, if there is
    /// one. While that stays the same, no search can notice that the value has moved.
    pub(crate) fn settled_place(&self, value: ValueId, holdings: &Holdings) -> Option<Place> {
        let places = holdings.own_places(value);
        let best = self.best_place(places.iter().copied())?;
        let is_widest = places.iter().all(|place| place.bits <= best.bits);
        (is_widest && best.bits >= self.program.bits(value)).then_some(best)
    }

    /// Whether a recipe is a constant that the output can state, so that it needs no place.
    fn is_literal(&self, recipe: Recipe) -> bool {
        match recipe {
            Recipe::Symbol(symbol, _) => self.can_name[symbol],
            Recipe::Variable(_) => true,
            _ => recipe.is_constant(),
        }
    }

    fn best_place(&self, places: impl Iterator<Item = Place>) -> Option<Place> {
        let program = self.program;
        let convention = &program.target.conventions[program.function.header.convention];
        places.min_by_key(|place| Preference::of(place.storage, convention.preserved))
    }
}

fn values_that_can_move(program: &Program, equalities: &Equalities) -> SecondaryMap<ValueId, bool> {
    let mut can_move = value_map(&program.values);
    let mut mark = |value| {
        for alias in aliases(&program.values, value) {
            can_move[alias.value] = true;
        }
    };
    for argument in &program.arguments {
        mark(argument.value);
    }
    for parameter in program.parameters.values().flatten() {
        mark(parameter.value);
    }
    for action in &program.actions {
        if let Action::Name(holding) | Action::Write(holding) = action {
            mark(holding.value);
        }
    }
    equalities.values_with_equations().for_each(mark);
    can_move
}

/// One depth-first pass over the values.
struct Attempt<'s, 'a> {
    search: &'s mut Search<'a>,
    values: &'a Values,
    holdings: &'s Holdings,
    limits: Limits<'s>,
    /// Whether it came to a value that has an entry value, allowed or not.
    met_entry_value: bool,
    visit_count: u32,
}

impl<'s, 'a> Attempt<'s, 'a> {
    fn new(search: &'s mut Search<'a>, holdings: &'s Holdings, limits: Limits<'s>) -> Self {
        search.attempt += 1;
        Self {
            values: &search.program.values,
            search,
            holdings,
            limits,
            met_entry_value: false,
            visit_count: 0,
        }
    }

    /// An integer expression for the value, truncated or zero-extended to `bits`.
    fn find_low_bits(&mut self, value: ValueId, bits: u16) -> Option<ValueId> {
        // A place may have the bits that are wanted without having the whole value.
        if u32::from(bits) != self.values.ty(value).bits()
            && let Some(found) = self.try_place(value, Type::Int(bits))
        {
            return Some(found.expression);
        }
        let whole = self.find(value)?;
        Some(self.search.expressions.extract(whole.expression, 0, bits))
    }

    /// An expression for the whole value, from this attempt's earlier visit or from a new one.
    fn find(&mut self, value: ValueId) -> Option<Found> {
        let ty = self.values.ty(value);
        let recipe = self.values.recipe(value);
        let is_too_wide = ty.bits() > WORD_BITS;
        if self.search.is_literal(recipe) {
            let constant = self.leaf(ty, recipe);
            // An undefined value counts as a constant too, but has nothing to show.
            let can_be_shown = recipe != Recipe::Undefined && !is_too_wide;
            return can_be_shown.then_some(constant);
        }

        let attempt = self.search.attempt;
        let visit = &mut self.search.visits[value];
        if visit.attempt == attempt {
            return visit.found;
        }
        *visit = Visit {
            attempt,
            found: None,
        };
        if is_too_wide || self.visit_count >= MAX_VISITS {
            return None;
        }
        let found = self.visit(value, ty, recipe);
        self.search.visits[value].found = found;
        found
    }

    /// Tries each way to describe a value that is not a literal.
    fn visit(&mut self, value: ValueId, ty: Type, recipe: Recipe) -> Option<Found> {
        // Such an address is as good as a constant: the frame outlasts any place that holds it.
        if is_aligned_slot_address(self.values, recipe)
            && let Some(found) = self.try_recipe(ty, recipe)
        {
            return Some(found);
        }
        self.visit_count += 1;
        self.try_place(value, ty)
            .or_else(|| self.try_equal_values(value))
            .or_else(|| self.try_entry_value(value, ty))
            .or_else(|| self.try_recipe(ty, recipe))
            .or_else(|| self.try_inverses(value))
            .or_else(|| self.try_memory(value, ty))
            .or_else(|| self.try_join(value, ty))
    }

    /// Reads the value, or as many of its low bits as `ty` has, from the best usable place.
    fn try_place(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        if self.search.is_literal(self.values.recipe(value)) {
            return None;
        }
        // The answer may change if any alias moves, whether or not it is in a place at present.
        for alias in aliases(self.values, value) {
            if self.search.can_move[alias.value] {
                self.search.consulted.push(alias.value);
            }
        }
        let bits = ty.bits() as u16;
        let places = self.holdings.places_of(self.values, value, bits);
        self.read_best(places, ty)
            .or_else(|| self.try_field(value, ty))
    }

    fn read_best(&mut self, places: impl Iterator<Item = Place>, ty: Type) -> Option<Found> {
        let usable = places.filter(|&place| (self.limits.is_usable)(place));
        let best = self.search.best_place(usable)?;
        Some(self.leaf(ty, Recipe::Held(best)))
    }

    fn try_equal_values(&mut self, value: ValueId) -> Option<Found> {
        // `try_place` has consulted only the operand of such a value, but it has its own equations.
        if let Recipe::Op(Op::Bitcast | Op::ZExt, _) = self.values.recipe(value) {
            self.search.consulted.push(value);
        }
        let equal_values = self.search.equalities.equal_values(value);
        equal_values.into_iter().find_map(|equal| self.find(equal))
    }

    fn try_entry_value(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        let mut place = self.search.entry_places[value]?;
        place.bits = ty.bits() as u16;
        self.met_entry_value = true;
        let found = self.leaf(ty, Recipe::Entry(place));
        self.limits.allows_entry_values.then_some(found)
    }

    fn try_recipe(&mut self, ty: Type, recipe: Recipe) -> Option<Found> {
        let Recipe::Op(op, [a, b, c]) = recipe else {
            return None;
        };
        // `operation` tests this too, but by then the operands have used up visits.
        if !(self.search.has_operation)(op, ty, self.values.ty(a)) {
            return None;
        }
        // Operands past the arity repeat the first, so finding them costs nothing.
        let operands = [self.find(a)?, self.find(b)?, self.find(c)?];
        self.operation(op, ty, &operands[..op.arity()])
    }

    fn leaf(&mut self, ty: Type, recipe: Recipe) -> Found {
        Found {
            expression: self.search.expressions.intern(ty, recipe),
            size: 1,
        }
    }

    /// Builds an operation, unless it is too large or the output cannot express it.
    fn operation(&mut self, op: Op, ty: Type, operands: &[Found]) -> Option<Found> {
        let expressions = &mut self.search.expressions;
        let size = 1 + operands.iter().map(|operand| operand.size).sum::<u32>();
        let operand_ty = expressions.ty(operands[0].expression);
        if size > MAX_EXPRESSION_SIZE || !(self.search.has_operation)(op, ty, operand_ty) {
            return None;
        }
        let has_no_bits = |it: &Found| is_implicit_pointer(expressions.recipe(it.expression));
        if operands.iter().any(has_no_bits) {
            return None;
        }
        let is_upper_lane = |operand: &Found| is_upper_lane(expressions, operand.expression);
        if !matches!(op, Op::Bitcast | Op::Trunc) && operands.iter().any(is_upper_lane) {
            return None;
        }
        let operands: SmallVec<[_; 3]> = operands.iter().map(|found| found.expression).collect();
        // The simplifier makes `and` or `or` of a choice between truths, which evaluates both arms.
        let is_guard = op == Op::Select
            && ty == Type::BOOL
            && operands[1..].iter().any(|&arm| may_fail(expressions, arm));
        let expression = if is_guard {
            expressions.intern(ty, Recipe::op(op, &operands))
        } else {
            expressions.expression(op, ty, &operands)
        };
        Some(Found { expression, size })
    }
}

/// Ranks places by how long they are likely to keep a value, longest first. Choosing the first
/// gives fewer and longer ranges.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Preference {
    Slot,
    LocalOrPreservedRegister,
    OtherRegister,
    OperandStack,
}

impl Preference {
    fn of(storage: Storage, preserved: RegSet) -> Self {
        match storage {
            Storage::Slot(_) => Self::Slot,
            Storage::Local(_) => Self::LocalOrPreservedRegister,
            Storage::Register(register) if preserved.contains(register) => {
                Self::LocalOrPreservedRegister
            }
            Storage::Register(_) | Storage::Global(_) => Self::OtherRegister,
            Storage::Operand(_) => Self::OperandStack,
        }
    }
}

/// Whether a debugger may fail to evaluate an expression, because it divides or follows a pointer.
/// [`MAX_EXPRESSION_SIZE`] bounds the recursion.
fn may_fail(expressions: &Values, expression: ValueId) -> bool {
    let mut operands = expressions.operands(expression).iter();
    expressions.may_trap(expression)
        || expressions.made_by(Op::Read, expression).is_some()
        || operands.any(|&operand| may_fail(expressions, operand))
}

/// Whether a recipe is `(slot + constant) & mask`, which is the address of an over-aligned slot.
fn is_aligned_slot_address(values: &Values, recipe: Recipe) -> bool {
    let Recipe::Op(Op::And, [unaligned, mask, _]) = recipe else {
        return false;
    };
    let is_number = |value| values.as_constant(value).is_some();
    let base = match values.made_by(Op::Add, unaligned) {
        Some(sum) if is_number(sum[1]) => sum[0],
        _ => unaligned,
    };
    matches!(values.recipe(base), Recipe::Slot(..)) && is_number(mask)
}
