//! The entries for x86-64. Its table has no codes for epilogues: the unwinder tells one by its
//! bytes, and then runs it.

mod codes;
mod epilogues;

use ir_core::{Error, UnwindTrailer, WindowsUnwindEntry};

use self::codes::Prologue;
use self::epilogues::Epilogues;
use super::point::{Point, Subject};
use super::runs::{self, Run};

/// A code has one byte for its offset.
const MAX_PROLOGUE_SIZE: u32 = 255;

pub(super) fn entries(subject: &Subject) -> Result<Vec<WindowsUnwindEntry>, Error> {
    let (length, prologue) = longest_prologue(subject)?;
    let epilogues = Epilogues::find(subject);
    // The unwinder looks for no epilogue where there is no code to undo.
    let is_in_epilogue = |index| !prologue.is_empty() && epilogues.is_run_at(index);
    let runs = runs::cut(subject, length, is_in_epilogue)?;
    epilogues.check(&runs)?;

    let mut entries = Vec::new();
    for run in &runs {
        let (info, trailer) = match run {
            Run { is_body: false, .. } if subject.is_frameless(run.first.row) => continue,
            Run { is_body: false, .. } => {
                let own = stated_outright(subject, run.first)?;
                (own.encode(UnwindTrailer::None), UnwindTrailer::None)
            }
            _ if subject.has_personality() => {
                let trailer = UnwindTrailer::Personality;
                (prologue.encode(trailer), trailer)
            }
            _ if prologue.is_empty() => continue,
            _ if run.code.start == 0 => (prologue.encode(UnwindTrailer::None), UnwindTrailer::None),
            _ => (prologue.encode_continuation(), UnwindTrailer::Chain),
        };
        entries.push(WindowsUnwindEntry {
            code: run.code.clone(),
            info,
            trailer,
        });
    }
    Ok(entries)
}

/// The most of the frame's growth that one entry can describe, and how many instructions that takes.
fn longest_prologue(subject: &Subject) -> Result<(usize, Prologue), Error> {
    let points = &subject.points;
    let mut lengths = Vec::new();
    let mut row = points[0].row;
    let in_range = points
        .iter()
        .take_while(|it| it.offset() <= MAX_PROLOGUE_SIZE);
    for (index, point) in in_range.enumerate() {
        if point.is_dead() || point.row.has_same_rules(row) {
            continue;
        }
        if !point.row.builds_on(row, subject.target) {
            break;
        }
        lengths.push(index);
        row = point.row;
    }
    let describe = |length| Some((length, Prologue::of(&points[..=length])?));
    match lengths.into_iter().rev().find_map(describe) {
        Some(longest) => Ok(longest),
        None => Ok((0, stated_outright(subject, &points[0])?)),
    }
}

/// A prologue that takes no code, and gives the frame that an instruction has.
fn stated_outright(subject: &Subject, point: &Point) -> Result<Prologue, Error> {
    Prologue::of(std::slice::from_ref(point)).ok_or_else(|| {
        subject.error(
            point,
            "Windows' unwind table cannot describe the frame here. Move the stack by multiples of \
             8, and save registers at multiples of their size above the stack pointer, or at most \
             240 bytes below the frame pointer",
        )
    })
}
