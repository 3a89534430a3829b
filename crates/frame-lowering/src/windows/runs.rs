//! Cuts a function into the runs that each get one entry.

use std::ops::Range;

use ir_core::Error;

use super::point::{Point, Subject};
use crate::UnwindRow;

/// A stretch of code with one entry.
pub(super) struct Run<'a> {
    pub code: Range<u32>,
    pub first: &'a Point<'a>,
    /// It has the prologue's frame. The first run does, and begins with the prologue itself.
    pub is_body: bool,
}

/// The runs of a function whose first `prologue_length` instructions are its prologue.
/// `is_in_epilogue` says whether an entry for the body can serve the instruction with some index,
/// although its frame is no longer whole.
pub(super) fn cut<'a>(
    subject: &'a Subject<'a>,
    prologue_length: usize,
    is_in_epilogue: impl Fn(usize) -> bool,
) -> Result<Vec<Run<'a>>, Error> {
    let points = &subject.points;
    let body = points[prologue_length].row;
    let mut runs = Vec::new();
    let mut run = Run {
        code: 0..subject.function.size(),
        first: &points[0],
        is_body: true,
    };
    for (index, point) in points.iter().enumerate().skip(prologue_length) {
        if point.is_dead() || point.is_served_by(run.rules(body)) {
            continue;
        }
        let is_body = point.is_served_by(body) || is_in_epilogue(index);
        if is_body && run.is_body {
            continue;
        }
        let next = Run {
            code: point.offset()..run.code.end,
            first: point,
            is_body,
        };
        run.code.end = point.offset();
        runs.push(std::mem::replace(&mut run, next));
    }
    runs.push(run);
    if subject.has_personality() {
        check_personality(subject, prologue_length, &runs)?;
    }
    Ok(runs)
}

impl Run<'_> {
    fn rules<'r>(&'r self, body: &'r UnwindRow) -> &'r UnwindRow {
        if self.is_body { body } else { self.first.row }
    }
}

/// A personality is called only for the body, and counts its table's offsets from the start of the
/// entry. So the first run has to hold all the body, and every call.
fn check_personality(subject: &Subject, prologue_length: usize, runs: &[Run]) -> Result<(), Error> {
    let prologue = &subject.points[..prologue_length];
    let is_early = |it: &&Point| it.instruction.is_call && !it.instruction.is_frame_setup;
    if let Some(call) = prologue.iter().find(is_early) {
        return Err(subject.error(
            call,
            "Windows calls no personality for a call in the prologue. Build the whole frame first, \
             or mark the call as setting it up",
        ));
    }
    let Some(second) = runs.get(1) else {
        return Ok(());
    };
    let mut later = subject
        .points
        .iter()
        .filter(|it| it.offset() >= second.code.start);
    if runs[1..].iter().any(|run| run.is_body) || later.any(|it| subject.may_throw(it)) {
        return Err(subject.error(
            second.first,
            "the frame here is neither the prologue's nor that of an epilogue which Windows knows, \
             and with a personality such code has to come last and make no call. Keep the frame \
             as it is throughout, or move this code to the function's end",
        ));
    }
    Ok(())
}
