//! Finds what went wrong when a branch became a `select`, which keeps the branch's atom.
//!
//! - The `#dbg_assign` of an arm is moved up with its code, and so holds whether or not the arm ran.
//!   The variable is really what the `select` gives.
//! - Other records of the arm are dropped. If the arm was the closed form of a loop, those were the
//!   records that ended the loop's variables.

use ir_core::source::Atom;
use ir_core::ssa::{Inst, Opcode};
use ir_core::{BlockId, Op, Recipe, Type, ValueId};

use super::Code;
use super::starts::{Form, RewrittenLoop};
use crate::debug::notes::{Notes, Point};

/// How many instructions before a `select` are searched for its condition, and for records.
const MAX_DISTANCE: usize = 12;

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

    /// The records that stand after the condition and name one of the arms, each by its index and with
    /// the value that it should have.
    pub(super) fn speculated_records(&self) -> impl Iterator<Item = (usize, ValueId)> {
        let code = self.code;
        // An arm's own code has lost its position.
        let previous = self.index.checked_sub(1);
        let arm = previous.filter(|&it| self.insts()[it].position.is_none());
        let start = self.test().or(arm).unwrap_or(self.index);
        let up_to = |index: usize| {
            let point = Point {
                block: self.block,
                index: index as u32,
            };
            code.indices_in(self.block).start + code.records_up_to(point).len()
        };
        let is_speculated = move |&index: &usize| {
            let record = &code.records[index];
            record.marker.is_some()
                && code
                    .value_of(record)
                    .is_some_and(|it| self.arms.contains(&it))
        };
        let between = up_to(start)..up_to(self.index);
        between
            .filter(is_speculated)
            .map(|index| (index, self.result))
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
