//! Finds the code that the unwinder takes for an epilogue, where it ignores the table.
//!
//! That is an optional `add rsp` or `lea rsp`, any number of pops, and a return or a jump out of the
//! function. The unwinder runs what is left of it, so it is right wherever that really is an exit.

use ir_core::Error;

use crate::windows::point::{Point, Reach, Subject};
use crate::windows::runs::Run;

/// What an instruction can be in an epilogue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Release,
    Pop,
    Return,
    /// It ends an epilogue if it leaves the function, or might.
    Jump,
}

fn part(bytes: &[u8]) -> Option<Part> {
    Some(match *bytes {
        [0x48, 0x81 | 0x83, 0xc4, ..] => Part::Release,
        [0x48 | 0x49, 0x8d, 0x60..=0x67 | 0xa0..=0xa7, ..] => Part::Release,
        [0x58..=0x5f] | [0x40..=0x4f, 0x58..=0x5f] => Part::Pop,
        [0xc3] | [0xf3, 0xc3] | [0xc2, ..] => Part::Return,
        [0xe9 | 0xeb, ..] | [0xff, 0x25, ..] => Part::Jump,
        // The prefix REX.W, which changes nothing, marks an indirect jump as a tail call.
        [0x48..=0x4f, 0xff, operands, ..] if operands & 0x38 == 0x20 => Part::Jump,
        _ => return None,
    })
}

/// What the unwinder sees from an instruction on.
#[derive(Clone, Copy)]
struct Rest {
    first: Part,
    last: Part,
    /// The index of the last instruction.
    end: usize,
}

pub(super) struct Epilogues<'a> {
    subject: &'a Subject<'a>,
    /// For each instruction, the rest of the epilogue that it may be in.
    rests: Vec<Option<Rest>>,
}

impl<'a> Epilogues<'a> {
    pub(super) fn find(subject: &'a Subject<'a>) -> Self {
        let mut rests = vec![None; subject.points.len()];
        let mut next: Option<Rest> = None;
        for (index, point) in subject.points.iter().enumerate().rev() {
            let code = &point.instruction.code;
            let bytes = &subject.function.code.bytes[code.start as usize..code.end as usize];
            next = part(bytes).and_then(|first| match first {
                Part::Return | Part::Jump => Some(Rest {
                    first,
                    last: first,
                    end: index,
                }),
                Part::Release | Part::Pop => {
                    let rest = next.filter(|rest| rest.first != Part::Release)?;
                    Some(Rest { first, ..rest })
                }
            });
            rests[index] = next;
        }
        Self { subject, rests }
    }

    fn end_of(&self, rest: Rest) -> &Point<'a> {
        &self.subject.points[rest.end]
    }

    /// Whether every unwinder runs the code from this instruction on. They differ on a `lea rsp`.
    pub(super) fn is_run_at(&self, index: usize) -> bool {
        self.rests[index].is_some_and(|rest| {
            rest.first != Part::Release && self.end_of(rest).instruction.jumps_to.is_none()
        })
    }

    /// Fails if the unwinder would take some code for an epilogue to its harm. It looks for one
    /// within the prologue too.
    pub(super) fn check(&self, runs: &[Run]) -> Result<(), Error> {
        let subject = self.subject;
        for (index, point) in subject.points.iter().enumerate() {
            let Some(rest) = self.rests[index] else {
                continue;
            };
            let end = self.end_of(rest);
            let jumps_to = end.instruction.jumps_to;
            if jumps_to.is_some_and(|to| self.is_same_function(runs, point.offset(), to)) {
                continue;
            }
            let is_exit = subject.is_frameless(end.row) || has_left_frame(end);
            let before = index.checked_sub(1).map(|it| &subject.points[it]);
            let call = before.filter(|it| it.instruction.is_call && !it.is_dead());
            let is_code = match point.instruction.reach {
                Reach::Certain => true,
                Reach::Possible => jumps_to.is_some(),
                Reach::Never => false,
            };
            if is_code && rest.last == Part::Jump && !is_exit {
                return Err(subject.error(end, jump_complaint(jumps_to)));
            }
            if let Some(call) = call.filter(|it| it.instruction.reach == Reach::Certain)
                && (!is_exit || subject.has_personality())
            {
                return Err(subject.error(
                    call,
                    "Windows would take the code after this call for an epilogue, and pass over \
                     the frame or its personality. Put a `nop` after the call",
                ));
            }
        }
        Ok(())
    }

    /// Whether the unwinder knows that a jump from one offset to another stays in the function.
    fn is_same_function(&self, runs: &[Run], from: u32, to: u32) -> bool {
        let run_at = |offset| runs.partition_point(|run| run.code.start <= offset) - 1;
        let [from_run, to_run] = [run_at(from), run_at(to)];
        if runs[from_run].is_body {
            // A jump to the start of an entry that is not chained is a recursive tail call.
            runs[to_run].is_body && to != 0
        } else {
            from_run == to_run && to != runs[to_run].code.start
        }
    }
}

/// Whether the code shows that the frame is gone, although the row still has it. A save in the home
/// area outlasts the frame, and counts until its register is restored.
fn has_left_frame(point: &Point) -> bool {
    let instruction = point.instruction;
    let mut in_home_area = point.row.saved.iter().filter(|&&(_, at)| at >= 0);
    instruction.stack_depth == Some(8)
        && in_home_area.all(|&(register, _)| instruction.intact.contains(register))
}

fn jump_complaint(jumps_to: Option<u32>) -> &'static str {
    match jumps_to {
        Some(_) => {
            "Windows would take this jump for a tail call, since the stack moves where the prologue \
             has ended. Set a frame pointer, or make all room in the prologue"
        }
        None => {
            "Windows would take this jump for a tail call, although the frame is still there. \
             Remove the frame first, or jump through a register without the prefix REX.W"
        }
    }
}
