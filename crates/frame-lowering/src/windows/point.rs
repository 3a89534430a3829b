//! A function as the Windows table sees it: each instruction, with its row and what its bytes show.

use std::ops::Range;

use ir_core::finished::Function;
use ir_core::target::{Reg, RegSet, Target};
use ir_core::{Error, ExceptionTable};
use smallvec::SmallVec;

use crate::UnwindRow;

/// Whether an instruction can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Certain,
    /// No direct jump leads there, and the client has given no edges. It may also be data.
    Possible,
    Never,
}

/// What decoding shows of an instruction, and of the frame before it.
#[derive(Clone, Debug)]
pub struct Observed {
    pub code: Range<u32>,
    pub reach: Reach,
    pub is_call: bool,
    /// The client has said that it is a call which sets up the frame.
    pub is_frame_setup: bool,
    /// Where it leads, if it is a direct jump within the function.
    pub jumps_to: Option<u32>,
    /// How far below the CFA the stack pointer is, if that is known.
    pub stack_depth: Option<i32>,
    /// The preserved registers that are known to hold the caller's value.
    pub intact: RegSet,
    /// Where the frame is known to have the caller's value of a register, from the CFA.
    pub stored: SmallVec<[(Reg, i32); 8]>,
}

/// The moment before an instruction.
#[derive(Clone, Copy)]
pub(super) struct Point<'a> {
    pub instruction: &'a Observed,
    pub row: &'a UnwindRow,
}

impl Point<'_> {
    pub(super) fn offset(&self) -> u32 {
        self.instruction.code.start
    }

    pub(super) fn is_dead(&self) -> bool {
        self.instruction.reach == Reach::Never
    }

    /// Whether another row's rules find the caller here too. They may read a register from the
    /// frame after it has been restored, for as long as it is still there.
    pub(super) fn is_served_by(&self, rules: &UnwindRow) -> bool {
        let row = self.row;
        let is_there = |save| row.saved.contains(save) || self.instruction.stored.contains(save);
        rules.cfa_register == row.cfa_register
            && rules.cfa_offset == row.cfa_offset
            && rules.is_signed == row.is_signed
            && row.saved.iter().all(|save| rules.saved.contains(save))
            && rules.saved.iter().all(is_there)
    }
}

/// The function whose table is being made.
pub(super) struct Subject<'a> {
    pub function: &'a Function,
    pub target: &'a Target,
    /// They cover all the code, and the first can run.
    pub points: Vec<Point<'a>>,
    on_entry: UnwindRow,
}

impl<'a> Subject<'a> {
    pub(super) fn new(
        function: &'a Function,
        rows: &'a [UnwindRow],
        instructions: &'a [Observed],
        target: &'a Target,
    ) -> Self {
        let point = |instruction: &'a Observed| Point {
            instruction,
            row: row_at(rows, instruction.code.start),
        };
        Self {
            function,
            target,
            points: instructions.iter().map(point).collect(),
            on_entry: UnwindRow::on_entry(target),
        }
    }

    /// Whether a row says what Windows assumes of code that has no entry.
    pub(super) fn is_frameless(&self, row: &UnwindRow) -> bool {
        row.has_same_rules(&self.on_entry)
    }

    pub(super) fn has_personality(&self) -> bool {
        has_personality(self.function)
    }

    /// Whether an instruction is a call that an exception can come out of.
    pub(super) fn may_throw(&self, point: &Point) -> bool {
        match point.instruction.reach {
            Reach::Certain => point.instruction.is_call,
            Reach::Possible => point.instruction.is_call && !self.is_frameless(point.row),
            Reach::Never => false,
        }
    }

    /// The calls that are certain to be code, each with its index.
    pub(super) fn calls(&self) -> impl Iterator<Item = (usize, &Point<'a>)> {
        let all = self.points.iter().enumerate();
        all.filter(|(_, it)| it.instruction.is_call && it.instruction.reach == Reach::Certain)
    }

    /// An error about an instruction.
    pub(super) fn error(&self, point: &Point, message: &str) -> Error {
        let offset = point.offset();
        let steps = &self.function.steps;
        let step = steps.partition_point(|step| step.code.end <= offset);
        let origin = self.function.step_origin(step);
        origin.error(format!("at offset {offset:#x}: {message}"))
    }
}

/// The row that holds at an offset.
pub(super) fn row_at(rows: &[UnwindRow], offset: u32) -> &UnwindRow {
    &rows[rows.partition_point(|row| row.offset <= offset) - 1]
}

/// Whether a function has a use for a personality.
pub(super) fn has_personality(function: &Function) -> bool {
    let Some(exceptions) = &function.header.exceptions else {
        return false;
    };
    exceptions.table != ExceptionTable::Generated || !function.landings.is_empty()
}
