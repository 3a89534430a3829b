//! Finds the records of loop steps that were moved above the loop's test.
//!
//! In `while (*p == ' ') p++;`, loop rotation computes `p + 1` before it branches, and moves the
//! record there too. So `p` appears to be one too far after the loop. Such a record stands between a
//! condition and its branch, and the next pass begins with a record of the same value. Without it, the
//! variable keeps its old value on the way out, which is right.
//!
//! The source itself can put a step there, as in `do { more = *p; p++; } while (more)`. Where that
//! cannot be ruled out, neither value is shown.

use ir_core::Edge;
use ir_core::ssa::Block;

use super::code::{Code, in_frame_of};
use crate::debug::assignments::ValueRecord;
use crate::debug::conditions::Condition;

/// How many records are looked at on each side of an edge.
const MAX_RECORDS: usize = 16;

/// The indices of the records between conditions and their branches, in order.
#[derive(Default)]
pub(super) struct Steps {
    /// LLVM moved these there.
    pub early: Vec<usize>,
    /// The source may have these there.
    pub doubtful: Vec<usize>,
}

pub(super) fn find(code: Code<'_>) -> Steps {
    let mut steps = Steps::default();
    for (id, block) in &code.function.blocks {
        if code.records_in(id).is_empty() {
            continue;
        }
        let Some(test) = Test::of(code, block) else {
            continue;
        };
        let last_few = code.indices_in(id).rev().take(MAX_RECORDS);
        for index in last_few.rev() {
            let record = &code.records[index];
            if !test.is_followed_by_step(record) {
                continue;
            }
            if test.belongs_to_branch() || test.is_on_another_line_than(record) {
                steps.early.push(index);
            } else {
                steps.doubtful.push(index);
            }
        }
    }
    steps
}

/// The instruction that computes the condition of its block's branch, on the branch's line.
struct Test<'a> {
    code: Code<'a>,
    block: &'a Block,
    condition: Condition<'a>,
}

impl<'a> Test<'a> {
    fn of(code: Code<'a>, block: &'a Block) -> Option<Self> {
        let condition = Condition::of(block, code.source)?;
        Some(Self {
            code,
            block,
            condition,
        })
    }

    /// Whether a record comes after the test, is not of its result, and is repeated past the branch.
    fn is_followed_by_step(&self, record: &ValueRecord) -> bool {
        let code = self.code;
        let is_of_result = |value| code.uses(value, self.condition.value);
        let mut edges = self.block.edges.iter();
        record.point.index as usize > self.condition.index
            && record.marker.is_none()
            && edges.any(|edge| is_repeated(code, record, edge))
            && !code.value_of(record).is_some_and(is_of_result)
    }

    /// Whether atoms say that the test is the statement's own condition, and was not kept in a variable.
    /// That of a loop is a key instruction, and that of an `if` is in the atom of its branch.
    fn belongs_to_branch(&self) -> bool {
        let (Some(own), Some(branch)) = (self.condition.position.atom, self.condition.branch.atom)
        else {
            return false;
        };
        own.rank == 1 || own.group == branch.group
    }

    /// Whether the instruction before a record belongs to another line than the test and the branch.
    fn is_on_another_line_than(&self, record: &ValueRecord) -> bool {
        let step = &self.block.insts[record.point.index as usize - 1];
        let position = self.code.position(step.position);
        let in_frame =
            position.and_then(|it| in_frame_of(self.code.source, it, self.condition.position));
        in_frame.is_some_and(|it| it.line != self.condition.position.line)
    }
}

/// Whether the target of an edge begins by giving a record's variable the same value.
fn is_repeated(code: Code<'_>, record: &ValueRecord, edge: &Edge) -> bool {
    let mut first_few = code.records_in(edge.target).iter().take(MAX_RECORDS);
    let next = first_few.find(|it| it.point.index == 0 && it.has_same_subject(record));
    let Some(value) = next.and_then(|it| code.value_of(it)) else {
        return false;
    };
    let mut parameters = code.function.blocks[edge.target].params.iter();
    let index = parameters.position(|&it| it == value);
    let passed = index.and_then(|index| edge.args.get(index));
    let value = passed.map_or(value, |&it| code.function.values.resolve(it));
    code.value_of(record) == Some(value)
}
