//! Reports each instruction of a function, and the frame before it, for Windows' unwind table.

use frame_lowering::{Observed, Reach, UnwindRow};
use ir_core::Error;
use ir_core::finished::Function;
use ir_core::target::Target;

use crate::check::{add_unseen_stack_moves, end_at_last_calls, row_at};
use crate::frame::{Frames, Rules, State};
use crate::instruction::{Destination, Flow, Instruction};
use crate::listing::{Listing, Reader};
use crate::machine::Machine;
use crate::outline::Outline;

/// What a client has given besides a function's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Description {
    /// Effects and edges, so all code that can run is known.
    Effects,
    Ranges,
}

/// Instructions that cover all of a function's code, in order. The target needs to have a decoder.
pub fn observe(
    function: &Function,
    description: Description,
    rows: &[UnwindRow],
    target: &Target,
) -> Result<Vec<Observed>, Error> {
    let machine = Machine::of(target).expect("each target for Windows has a decoder");
    let outline = match description {
        Description::Effects => Outline::new(function),
        Description::Ranges => Outline::of_ranges(function),
    };
    let mut listing = Listing::new(&outline, machine, target)?;
    match description {
        Description::Effects => end_at_last_calls(&mut listing, &outline),
        Description::Ranges => add_unseen_stack_moves(&mut listing, rows, target),
    }
    let frames = Frames::new(&mut listing, Rules::new(function, machine, target));
    let mut observer = Observer {
        outline: &outline,
        reader: Reader::new(&outline, machine, target),
        description,
        rows,
        observed: Vec::with_capacity(listing.instructions.len()),
    };
    // The analysis starts from a call. A part that is split off a function begins with a frame, of
    // which only the rows know.
    let is_called = *row_at(rows, 0) == UnwindRow::on_entry(target);
    for (_, instruction, state) in frames.reached(&listing) {
        observer.sweep_to(instruction.code.start);
        observer.add(instruction, Reach::Certain, is_called.then_some(state));
    }
    observer.sweep_to(function.size());
    Ok(observer.observed)
}

struct Observer<'a> {
    outline: &'a Outline<'a>,
    reader: Reader<'a>,
    description: Description,
    rows: &'a [UnwindRow],
    observed: Vec<Observed>,
}

impl Observer<'_> {
    fn end(&self) -> u32 {
        self.observed.last().map_or(0, |last| last.code.end)
    }

    /// Decodes the bytes up to an offset, to which no known path leads.
    fn sweep_to(&mut self, end: u32) {
        while self.end() < end {
            let offset = self.end();
            let mut instruction = self.reader.read(offset);
            // An instruction begins at each row, also if data has put the sweep out of step.
            let later_rows = &self.rows[self.rows.partition_point(|row| row.offset <= offset)..];
            let limit = later_rows.first().map_or(end, |row| row.offset.min(end));
            if instruction.code.end > limit {
                instruction = Instruction::new(offset..limit);
            }
            let is_filler = instruction.is_padding || instruction.flow == Flow::Trap;
            let only_pads = is_filler && row_at(self.rows, offset).offset < offset;
            let reach = if self.description == Description::Ranges && !only_pads {
                Reach::Possible
            } else {
                Reach::Never
            };
            self.add(&instruction, reach, None);
        }
    }

    fn add(&mut self, instruction: &Instruction, reach: Reach, state: Option<&State>) {
        let call = self
            .outline
            .call(self.outline.step_at(instruction.code.start));
        let stack_pointer = state.and_then(|state| state.stack_pointer);
        self.observed.push(Observed {
            code: instruction.code.clone(),
            reach,
            is_call: matches!(instruction.flow, Flow::Call(_)),
            is_frame_setup: call.is_some_and(|call| call.is_frame_setup),
            jumps_to: match instruction.flow {
                Flow::Jump(Destination::Offset(offset)) => Some(offset as u32),
                _ => None,
            },
            stack_depth: stack_pointer.map(|from_cfa| -from_cfa as i32),
            intact: state.map(|state| state.intact).unwrap_or_default(),
            stored: state.map(|state| state.stored.clone()).unwrap_or_default(),
        });
    }
}
