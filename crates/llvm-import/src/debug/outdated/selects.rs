//! Finds what went wrong when a branch became a `select`, which keeps the branch's atom.
//!
//! - The `#dbg_assign` of an arm is moved up with its code, and so holds whether or not the arm ran.
//!   The variable is really what the `select` gives. But a variable may also equal an arm by chance, so
//!   it is withheld unless the `select` is clearly its own.
//! - Other records of the arm are dropped. If the arm was the closed form of a loop, those were the
//!   records that ended the loop's variables.

use std::ops::Range;

use ir_core::source::Atom;
use ir_core::ssa::{Inst, Opcode};
use ir_core::{BlockId, Bound, Op, Recipe, Type, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::OUTDATED;
use super::code::Code;
use super::starts::{Form, RewrittenLoop};
use crate::debug::assignments::ValueRecord;
use crate::debug::notes::{Notes, Point};

/// How many instructions before a `select` are searched for its condition, and for records.
const MAX_DISTANCE: usize = 12;

/// With more records than this around a `select`, it is not searched for its variable.
const MAX_RECORDS: usize = 16;

/// A `select` that was a branch.
pub(super) struct Select<'a> {
    code: Code<'a>,
    block: BlockId,
    index: usize,
    atom: Option<Atom>,
    /// Its name says that it gives what a loop computed.
    is_loop_result: bool,
    result: ValueId,
    condition: ValueId,
    arms: [ValueId; 2],
}

pub(super) fn find<'a>(code: Code<'a>, notes: &Notes<'_>) -> Vec<Select<'a>> {
    let mut found = Vec::new();
    for (id, block) in &code.function.blocks {
        let insts = block.insts.iter().enumerate();
        found.extend(insts.filter_map(|(index, inst)| Select::new(code, notes, id, index, inst)));
    }
    found
}

/// The index of each marker that may have been moved out of an arm, and what its variable should be.
pub(super) fn speculated_records(code: Code<'_>, selects: &[Select<'_>]) -> Vec<(usize, Bound)> {
    let mut suspects = FxHashMap::default();
    for select in selects {
        suspects.extend(select.markers_of_arms().map(|index| (index, select)));
    }
    if suspects.is_empty() {
        return Vec::new();
    }

    let mut found = Vec::new();
    // Each value that the markers so far have given each part of a variable.
    let mut given = FxHashSet::default();
    let markers = code.records.iter().enumerate();
    for (index, record) in markers.filter(|(_, it)| it.marker.is_some()) {
        let Some(mut value) = code.value_of(record) else {
            continue;
        };
        let subject = (record.binding.variable, record.binding.fragment);
        if let Some(select) = suspects.get(&index) {
            let had_other_arm = given.contains(&(subject, select.other_arm(value)));
            let is_from_arm = select.is_from_arm(record);
            if had_other_arm && is_from_arm && select.serves_only(record) {
                value = select.result;
                found.push((index, Bound::Value(value)));
            } else if had_other_arm || is_from_arm {
                found.push((index, OUTDATED));
            }
        }
        given.insert((subject, value));
    }
    found
}

impl<'a> Select<'a> {
    fn new(
        code: Code<'a>,
        notes: &Notes<'_>,
        block: BlockId,
        index: usize,
        inst: &Inst,
    ) -> Option<Self> {
        let (Opcode::Compute, &[result]) = (&inst.opcode, inst.results()) else {
            return None;
        };
        let Recipe::Op(Op::Select, [condition, first, second]) =
            code.function.values.recipe(result)
        else {
            return None;
        };
        let atom = code.position(inst.position)?.atom;
        let is_key = atom.is_some_and(|it| it.rank == 1);
        let is_loop_result = notes.loop_results.contains(&result);
        let is_branch = is_key && code.function.values.ty(result) != Type::BOOL;
        (is_branch || is_loop_result).then_some(Self {
            code,
            block,
            index,
            atom,
            is_loop_result,
            result,
            condition,
            arms: [first, second],
        })
    }

    fn insts(&self) -> &'a [Inst] {
        &self.code.function.blocks[self.block].insts
    }

    /// The index of the instruction that computes the condition, if that is near.
    fn test(&self) -> Option<usize> {
        let mut nearest_first = (0..self.index).rev().take(MAX_DISTANCE);
        nearest_first.find(|&it| self.insts()[it].results() == [self.condition])
    }

    /// The indices of the records between the condition and the instruction with index `end`.
    fn records_before(&self, end: usize) -> Range<usize> {
        // An arm's own code has lost its position.
        let previous = self.index.checked_sub(1);
        let arm = previous.filter(|&it| self.insts()[it].position.is_none());
        let start = self.test().or(arm).unwrap_or(self.index);
        let up_to = |index: usize| {
            let point = Point {
                block: self.block,
                index: index as u32,
            };
            self.code.indices_in(self.block).start + self.code.records_up_to(point).len()
        };
        up_to(start)..up_to(end)
    }

    /// The indices of the markers that stand after the condition and name one of the arms.
    fn markers_of_arms(&self) -> impl Iterator<Item = usize> {
        self.records_before(self.index).filter(|&index| {
            let record = &self.code.records[index];
            let value = self.code.value_of(record);
            record.marker.is_some() && value.is_some_and(|it| self.arms.contains(&it))
        })
    }

    fn other_arm(&self, arm: ValueId) -> ValueId {
        let [first, second] = self.arms;
        if arm == first { second } else { first }
    }

    /// Whether a marker after the condition must be an arm's. The source has no room for it there if the
    /// condition is in the branch's own atom. Otherwise its value must have been hoisted with it.
    fn is_from_arm(&self, marker: &ValueRecord) -> bool {
        let atom_of = |index: usize| self.code.position(self.insts()[index].position)?.atom;
        let atoms = self.test().and_then(atom_of).zip(self.atom);
        let has_no_room = atoms.is_some_and(|(test, branch)| test.group == branch.group);
        let previous = &self.insts()[marker.point.index as usize - 1];
        let computes_value = previous.results().first().copied() == self.code.value_of(marker);
        has_no_room || (computes_value && previous.position.is_none())
    }

    /// Whether no other variable than a marker's takes an arm or the result, as in a conditional swap.
    fn serves_only(&self, marker: &ValueRecord) -> bool {
        let nearby = &self.code.records[self.records_before(self.index + 1)];
        if nearby.len() > MAX_RECORDS {
            return false;
        }
        let is_involved = |value| value == self.result || self.arms.contains(&value);
        let mut others = nearby.iter().filter(|it| !it.has_same_subject(marker));
        !others.any(|it| self.code.value_of(it).is_some_and(is_involved))
    }

    /// Whether the instruction with this index is a loop's condition. Unlike that of an `if`, clang
    /// makes it the key instruction of an atom of its own.
    fn is_loop_test(&self, index: usize) -> bool {
        let position = self.code.position(self.insts()[index].position);
        let (Some(own), Some(branch)) = (position.and_then(|it| it.atom), self.atom) else {
            return false;
        };
        let recipe = self.code.function.values.recipe(self.condition);
        let compares = matches!(recipe, Recipe::Op(op, _) if op.is_comparison());
        compares && own.rank == 1 && own.group != branch.group
    }

    /// The loop that the `select` stands for, if it was the branch that skipped a loop.
    pub(super) fn replaced_loop(&self) -> Option<RewrittenLoop<'a>> {
        let test = self.test()?;
        (self.is_loop_result || self.is_loop_test(test)).then(|| RewrittenLoop {
            start: Point {
                block: self.block,
                index: self.index as u32,
            },
            insts: self.insts()[test..=self.index].iter().collect(),
            form: Form::Closed,
        })
    }
}
