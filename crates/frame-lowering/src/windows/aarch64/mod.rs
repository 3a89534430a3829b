//! The entries for AArch64. Its table has one code for each instruction of the prologue and of the
//! epilogues, so the unwinder tells how far those have come by counting.

mod codes;
mod record;

use std::ops::Range;

use ir_core::{Error, UnwindTrailer, WindowsUnwindEntry};

use self::codes::{Code, Frame};
use self::record::{Epilogue, Record};
use super::point::{Point, Subject};
use super::runs::{self, Run};

const INSTRUCTION_SIZE: u32 = 4;
/// A longer prologue or epilogue is mostly other code, and is cheaper to state in runs.
const MAX_SEQUENCE_LENGTH: usize = 64;

/// The instructions of an epilogue in which the body's rules no longer hold, and their codes.
struct Exit {
    points: Range<usize>,
    codes: Vec<Code>,
}

impl Exit {
    /// Where its last instruction is.
    fn last_offset(&self, subject: &Subject) -> u32 {
        subject.points[self.points.end - 1].offset()
    }

    /// Its part in the run where it ends. The run before may have served its first instructions.
    fn part_in(&self, subject: &Subject, run: &Run) -> Epilogue<'_> {
        let start = subject.points[self.points.start].offset();
        let start = start.max(run.code.start);
        let code_count = (self.last_offset(subject) - start) / INSTRUCTION_SIZE;
        Epilogue {
            offset: start - run.code.start,
            codes: &self.codes[..code_count as usize],
        }
    }
}

pub(super) fn entries(subject: &Subject) -> Result<Vec<WindowsUnwindEntry>, Error> {
    let prologue = longest_prologue(subject);
    let exits = find_exits(subject, prologue.len());
    let is_in_epilogue = |index| {
        let next = exits.partition_point(|exit| exit.points.end <= index);
        exits.get(next).is_some_and(|it| it.points.contains(&index))
    };
    let runs = runs::cut(subject, prologue.len(), is_in_epilogue)?;
    // Without a prologue, the body has whatever frame its first row says.
    let begins_with_frame = !subject.is_frameless(subject.points[0].row);
    let body_codes = if begins_with_frame {
        stated_outright(subject, &subject.points[0])?
    } else {
        prologue
    };

    let mut entries = Vec::new();
    let mut exits = exits.iter().peekable();
    for run in &runs {
        let is_first = run.code.start == 0;
        let has_personality = is_first && subject.has_personality();
        let mut record = Record {
            size: run.code.len() as u32,
            prologue: body_codes.clone(),
            has_prologue_code: is_first && !begins_with_frame,
            epilogues: Vec::new(),
            has_personality,
        };
        if !run.is_body {
            record.prologue = stated_outright(subject, run.first)?;
        }
        while let Some(exit) = exits.next_if(|exit| exit.last_offset(subject) < run.code.end) {
            record.epilogues.push(exit.part_in(subject, run));
        }
        if has_personality || !record.prologue.is_empty() {
            entries.push(entry(subject, run, &record)?);
        }
    }
    Ok(entries)
}

fn entry(subject: &Subject, run: &Run, record: &Record) -> Result<WindowsUnwindEntry, Error> {
    if !run.code.start.is_multiple_of(INSTRUCTION_SIZE) {
        return Err(subject.error(run.first, "the frame changes inside an instruction"));
    }
    let Some(info) = record.encode() else {
        return Err(subject.error(
            run.first,
            "an entry of Windows' unwind table has room for 1 MiB of code, 65,535 epilogues and \
             1,020 bytes of unwind codes, and the code from here on needs more. Split the function",
        ));
    };
    Ok(WindowsUnwindEntry {
        code: run.code.clone(),
        info,
        trailer: if record.has_personality {
            UnwindTrailer::Personality
        } else {
            UnwindTrailer::None
        },
    })
}

/// The codes of the function's first instructions, for as far as those build its frame.
fn longest_prologue(subject: &Subject) -> Vec<Code> {
    let points = &subject.points;
    let mut codes = Vec::new();
    if !subject.is_frameless(points[0].row) {
        return codes;
    }
    let mut frame = Frame::on_entry(points[0].row);
    let mut length = 0;
    for pair in points.windows(2).take(MAX_SEQUENCE_LENGTH) {
        let Some(code) = frame.step_to(&pair[1]).filter(|_| is_countable(&pair[0])) else {
            break;
        };
        codes.push(code);
        if code != Code::NOP && frame.is_settled() {
            length = codes.len();
        }
    }
    codes.truncate(length);
    codes
}

/// Each stretch that the body's rules do not serve, and that takes the frame apart step by step.
fn find_exits(subject: &Subject, prologue_length: usize) -> Vec<Exit> {
    let points = &subject.points[prologue_length..];
    let body = points[0].row;
    let leaves_body = |point: &Point| !point.is_dead() && !point.is_served_by(body);
    let mut exits = Vec::new();
    let mut start = prologue_length;
    for stretch in points.chunk_by(|a, b| leaves_body(a) == leaves_body(b)) {
        let end = start + stretch.len();
        if prologue_length > 0
            && leaves_body(&stretch[0])
            && let Some(codes) = epilogue_codes(subject, stretch)
        {
            let points = start..end;
            exits.push(Exit { points, codes });
        }
        start = end;
    }
    exits
}

/// Read backwards, an epilogue is a prologue. Its last instruction has no code but the end's.
fn epilogue_codes(subject: &Subject, points: &[Point]) -> Option<Vec<Code>> {
    let (last, rest) = points.split_last()?;
    let stack_pointer = subject.target.stack_pointer;
    let is_plain = |point: &Point| is_countable(point) && point.row.cfa_register == stack_pointer;
    if points.len() > MAX_SEQUENCE_LENGTH
        || !subject.is_frameless(last.row)
        || !points.iter().all(is_plain)
    {
        return None;
    }
    // Windows calls no personality for an epilogue.
    if subject.has_personality() && points.iter().any(|it| subject.may_throw(it)) {
        return None;
    }
    let mut frame = Frame::on_entry(last.row);
    rest.iter().rev().map(|it| frame.step_to(it)).collect()
}

fn is_countable(point: &Point) -> bool {
    let code = &point.instruction.code;
    code.len() == INSTRUCTION_SIZE as usize && code.start.is_multiple_of(INSTRUCTION_SIZE)
}

/// The codes of a prologue that would give the frame that an instruction has.
fn stated_outright(subject: &Subject, point: &Point) -> Result<Vec<Code>, Error> {
    codes::of_row(point.row).ok_or_else(|| {
        subject.error(
            point,
            "Windows' unwind table cannot describe the frame here. Find the CFA from `sp` or `x29`, \
             move the stack by multiples of 16, and save only `x19` to `x30` and `d8` to `d15`, \
             above `sp` and at most 2,040 bytes below `x29`",
        )
    })
}
