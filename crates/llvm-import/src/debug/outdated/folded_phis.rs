//! Finds the records of phis that now compute something else.
//!
//! InstCombine folds an operation into the phi that it uses: `phi(a, 3) + 1` becomes `phi(a + 1, 4)`.
//! It gives the old phi's records to the new one, so the variable appears to be the sum. Two things
//! give such a *folded* phi away:
//!
//! - The operation was a comparison, and a record extends the sign of its one bit.
//! - A predecessor ends with a copy of the operation, which belongs to a later line. Either that line
//!   is outside the statement whose arms the phi joins, or the arm assigned something else.

use ir_core::source::{Position, Source};
use ir_core::ssa::{Opcode, Terminator};
use ir_core::{BlockId, Edge, Instance, Op, Recipe, ValueId, Values};
use rustc_hash::FxHashMap;

use super::code::{Code, frames, in_frame_of};
use crate::debug::assignments::ValueRecord;
use crate::debug::expression::{Expression, Operation};
use crate::debug::notes::Notes;

/// How many instructions at the end of a block may be copies of folded operations.
const MAX_COPIES: usize = 4;

/// How many records are looked at on each side of an edge.
const MAX_RECORDS: usize = 16;

/// How deep two recipes are compared.
const MAX_DEPTH: usize = 4;

/// What is known of the operation that was folded into a phi.
#[derive(Clone, Copy)]
struct Fold<'a> {
    position: &'a Position,
    /// The position of the phi.
    merged: &'a Position,
    /// The operation assigned a variable, and so has records of its own after the old phi's.
    is_assignment: bool,
}

impl Fold<'_> {
    /// Whether a variable is in a call that was inlined elsewhere, and may have been passed the result.
    fn may_be_passed_to(self, source: &Source, variable: Instance) -> bool {
        let mut around = frames(source, self.position).chain(frames(source, self.merged));
        around.all(|it| it.inlined_at != variable.inlined_at)
    }
}

/// The indices of the records that were made for other phis than those that they name.
pub(super) fn records(code: Code<'_>, notes: &Notes<'_>) -> Vec<usize> {
    let mut folded = FxHashMap::default();
    for (from, block) in &code.function.blocks {
        if let (Terminator::Jump, [edge]) = (&block.terminator, &block.edges[..])
            && !edge.args.is_empty()
        {
            let jump = Jump { code, from, edge };
            jump.find_copies(notes, &mut folded);
        }
    }
    if folded.is_empty() {
        return Vec::new();
    }

    let mut found = Vec::new();
    let mut first_records = FxHashMap::default();
    for (index, record) in code.records.iter().enumerate() {
        let Some(value) = code.value_of(record) else {
            continue;
        };
        let phi = unconverted(&code.function.values, value);
        let Some(fold) = folded.get(&phi) else {
            continue;
        };
        if fold.is_assignment {
            let first = *first_records.entry(phi).or_insert(index);
            found.extend((first != index).then_some(first));
        } else if !fold.may_be_passed_to(code.source, record.binding.variable) {
            found.push(index);
        }
    }
    found
}

/// Whether an expression makes -1 of a true comparison. That is how a signed variable is described
/// once a comparison of it has been folded into its phi. The source itself seldom negates a truth.
pub(in crate::debug) fn negates_a_truth(expression: &Expression) -> bool {
    const SIGNED_BIT: Operation = Operation::Convert {
        bits: 1,
        is_signed: true,
    };
    expression.operations.contains(&SIGNED_BIT)
}

/// Whether a value only changes the width of another, which a pair of shifts may do too.
fn is_conversion(values: &Values, value: ValueId) -> bool {
    match values.recipe(value) {
        Recipe::Op(Op::AShr, [shifted, count, _]) => {
            matches!(values.recipe(shifted), Recipe::Op(Op::Shl, [_, it, _]) if it == count)
        }
        recipe => matches!(recipe, Recipe::Op(Op::ZExt | Op::SExt | Op::Trunc, _)),
    }
}

/// The operand of an extension or a truncation that only a record makes, or else the value itself.
fn unconverted(values: &Values, value: ValueId) -> ValueId {
    if is_conversion(values, value) && values.is_shared(value) {
        return values.resolve(values.operands(value)[0]);
    }
    value
}

/// Whether two values have the same recipe, as the code's and a salvaged record's may.
fn are_alike(values: &Values, a: ValueId, b: ValueId, depth: usize) -> bool {
    let a = values.resolve(a);
    let b = values.resolve(b);
    match (values.recipe(a), values.recipe(b)) {
        (Recipe::Op(op, ours), Recipe::Op(other, theirs)) if a != b && depth > 0 => {
            let mut pairs = ours.into_iter().zip(theirs).take(op.arity());
            op == other && pairs.all(|(a, b)| are_alike(values, a, b, depth - 1))
        }
        _ => a == b,
    }
}

/// Whether a position is outside the scope of a phi's, which has all the assignments that it joins.
fn is_outside(source: &Source, position: &Position, merged: &Position) -> bool {
    let Some(position) = in_frame_of(source, position, merged) else {
        return true;
    };
    let mut scopes = std::iter::successors(Some(position.scope), |&it| source.entities[it].parent);
    scopes.all(|it| it != merged.scope)
}

/// The only edge out of a block.
struct Jump<'a> {
    code: Code<'a>,
    from: BlockId,
    edge: &'a Edge,
}

impl<'a> Jump<'a> {
    /// Adds the phis to which the edge passes the result of a folded operation. A phi that joins a
    /// variable's assignments has their merged position. A change of width does it no harm.
    fn find_copies(&self, notes: &Notes<'_>, folded: &mut FxHashMap<ValueId, Fold<'a>>) {
        let code = self.code;
        let insts = code.function.blocks[self.from].insts.iter().enumerate();
        for (index, inst) in insts.rev().take(MAX_COPIES) {
            let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results()) else {
                return;
            };
            if let Some(phi) = self.receiver(result)
                && !is_conversion(&code.function.values, result)
                && let Some(merged) = notes.position_of_phi(phi)
                && let merged @ Position { line: 0, .. } = &code.source.positions[merged]
                && let Some(position) = code.position(inst.position)
                && self.comes_later(position)
                && (is_outside(code.source, position, merged)
                    || self.contradicts(phi, result, index))
            {
                folded.insert(phi, self.fold(position, merged));
            }
        }
    }

    /// Whether code at a position comes after the jump in the source. A jump that LLVM made may have
    /// taken the position of such code. But if that is in no atom, it may be the other way round.
    fn comes_later(&self, position: &Position) -> bool {
        let code = self.code;
        let Some(jump) = code.position(code.function.blocks[self.from].terminator_position) else {
            return true;
        };
        if jump == position {
            return position.atom.is_some();
        }
        let is_later =
            |jump: &Position| Some(in_frame_of(code.source, position, jump)?.line > jump.line);
        frames(code.source, jump).find_map(is_later) == Some(true)
    }

    /// The parameter that the edge passes a value to.
    fn receiver(&self, value: ValueId) -> Option<ValueId> {
        let function = self.code.function;
        let mut arguments = self.edge.args.iter();
        let index = arguments.position(|&it| function.values.resolve(it) == value)?;
        function.blocks[self.edge.target].params.get(index).copied()
    }

    /// Whether a variable of a phi was assigned something else, before the instruction with this index
    /// computed the phi's argument.
    fn contradicts(&self, phi: ValueId, argument: ValueId, index: usize) -> bool {
        let code = self.code;
        let values = &code.function.values;
        let is_of_phi = |record: &&ValueRecord| {
            let value = code.value_of(record);
            record.point.index == 0 && value.is_some_and(|it| unconverted(values, it) == phi)
        };
        let joined = code.records_in(self.edge.target).iter().take(MAX_RECORDS);
        joined.filter(is_of_phi).any(|joined| {
            let mut earlier = code.records_in(self.from).iter().rev().take(MAX_RECORDS);
            let Some(last) = earlier.find(|it| it.has_same_subject(joined)) else {
                return false;
            };
            let differs = |it| !are_alike(values, unconverted(values, it), argument, MAX_DEPTH);
            last.point.index as usize <= index && code.value_of(last).is_some_and(differs)
        })
    }

    /// An operation that assigned a variable is in an atom, whose key instruction was the store that
    /// has since been removed.
    fn fold(&self, position: &'a Position, merged: &'a Position) -> Fold<'a> {
        let code = self.code;
        let group = |it: &Position| Some((it.atom?.group, it.inlined_at));
        let target = &code.function.blocks[self.edge.target];
        let effects = target.insts.iter().take(MAX_RECORDS);
        let effects = effects.filter(|inst| inst.has_effect());
        let keys = effects.map(|inst| inst.position);
        let mut keys = keys.chain([target.terminator_position]);
        let has_key = keys.any(|it| code.position(it).and_then(group) == group(position));
        Fold {
            position,
            merged,
            is_assignment: position.atom.is_some() && !has_key,
        }
    }
}
