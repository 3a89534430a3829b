//! Checks the lines, locations, calls and unwind rows that a client gave in place of effects.
//!
//! Such a client gives no edges. So code that only an indirect jump or an exception reaches is not
//! decoded, and nothing is checked there.

use frame_lowering::UnwindRow;
use ir_core::finished::Function;
use ir_core::target::Target;
use ir_core::{CallSite, Error, Locations};

use super::{Subject, platform, relocations, row_at};
use crate::frame::{Frames, Rules};
use crate::instruction::{Cell, Fault, Flow, Term};
use crate::listing::Listing;
use crate::machine::Machine;
use crate::outline::Outline;

/// Checks a function that has a step for each line. It does nothing on a target without a decoder.
pub fn check_ranges(
    function: &Function,
    locations: &Locations,
    rows: &[UnwindRow],
    target: &Target,
) -> Result<(), Error> {
    let Some(machine) = Machine::of(target) else {
        return Ok(());
    };
    let outline = Outline::of_ranges(function);
    let mut listing = Listing::new(&outline, machine, target)?;
    add_unseen_stack_moves(&mut listing, rows, target);
    let frames = Frames::new(&mut listing, Rules::new(function, machine, target));
    let subject = Subject {
        outline: &outline,
        listing: &listing,
        frames: &frames,
        machine,
        target,
    };
    relocations::check_types(&subject)?;
    platform::check(&subject)?;
    let checker = Checker {
        outline: &outline,
        listing: &listing,
        frames: &frames,
    };
    checker.check_boundaries(locations, rows)?;
    if let Some(calls) = &locations.calls {
        checker.check_calls(calls)?;
    }
    if function.header.is_outermost {
        return Ok(());
    }
    checker.check_rows_at_calls(rows, target)
}

/// Trusts the rows about a callee that pops its arguments, and trusts no bytes that do not decode.
pub(crate) fn add_unseen_stack_moves(listing: &mut Listing, rows: &[UnwindRow], target: &Target) {
    let stack_pointer = target.stack_pointer;
    for instruction in &mut listing.instructions {
        let before = row_at(rows, instruction.code.start);
        let after = row_at(rows, instruction.code.end);
        let uses_stack_pointer = [before, after].map(|row| row.cfa_register) == [stack_pointer; 2];
        if instruction.fault.is_some() {
            instruction.write(Cell::register(stack_pointer, 64), Term::Unknown);
        } else if matches!(instruction.flow, Flow::Call(_)) && uses_stack_pointer {
            let popped = i64::from(before.cfa_offset) - i64::from(after.cfa_offset);
            instruction.write_sum(stack_pointer, stack_pointer, popped);
        }
    }
}

struct Checker<'a> {
    outline: &'a Outline<'a>,
    listing: &'a Listing,
    frames: &'a Frames<'a>,
}

impl Checker<'_> {
    fn check_boundaries(&self, locations: &Locations, rows: &[UnwindRow]) -> Result<(), Error> {
        for (_, instruction, _) in self.frames.reached(self.listing) {
            if instruction.fault == Some(Fault::Cut) {
                let inner = instruction.code.end;
                let message = format!("a line begins at {inner:#x}, inside this instruction");
                return Err(self.outline.error(instruction.code.start, message));
            }
        }
        for row in rows {
            self.check_boundary(row.offset, "an unwind row begins")?;
        }
        for range in locations.variables.iter().flat_map(|it| &it.ranges) {
            for offset in [range.code.start, range.code.end] {
                // A call's last byte stands for the time while the callee runs. An instruction's
                // second byte stands for the time after it, as Cranelift has it.
                let is_second_byte = self.listing.index_at(offset.wrapping_sub(1)).is_some();
                if !is_second_byte && !self.is_return_address(offset + 1) {
                    self.check_boundary(offset, "a variable's range begins or ends")?;
                }
            }
        }
        Ok(())
    }

    /// The index of the instruction that has the byte before an offset, if that was decoded.
    fn instruction_before(&self, offset: u32) -> Option<usize> {
        let index = self.listing.within(&(0..offset)).next_back()?;
        let instruction = &self.listing.instructions[index];
        let is_decoded = instruction.fault.is_none() && self.frames.before[index].is_some();
        (is_decoded && offset <= instruction.code.end).then_some(index)
    }

    fn is_return_address(&self, offset: u32) -> bool {
        self.instruction_before(offset).is_some_and(|index| {
            let instruction = &self.listing.instructions[index];
            let flow = instruction.flow;
            let may_call = matches!(flow, Flow::Call(_)) || flow.jump_destination().is_some();
            may_call && instruction.code.end == offset
        })
    }

    fn check_boundary(&self, offset: u32, what: &str) -> Result<(), Error> {
        let Some(index) = self.instruction_before(offset) else {
            return Ok(());
        };
        let code = &self.listing.instructions[index].code;
        if offset == code.end {
            return Ok(());
        }
        let message = format!("{what} at {offset:#x}, inside this instruction");
        Err(self.outline.error(code.start, message))
    }

    /// The `calls` are in address order.
    fn check_calls(&self, calls: &[CallSite]) -> Result<(), Error> {
        for call in calls {
            let end = call.code.end;
            if let Some(index) = self.instruction_before(end)
                && !self.is_return_address(end)
            {
                let message =
                    format!("a listed call ends at {end:#x}, and no call instruction does");
                let offset = self.listing.instructions[index].code.start;
                return Err(self.outline.error(offset, message));
            }
        }
        for (_, instruction, state) in self.frames.reached(self.listing) {
            let is_tail = instruction.flow.always_jumps_out() && self.frames.is_torn_down(state);
            if !is_tail && !matches!(instruction.flow, Flow::Call(_)) {
                continue;
            }
            // A call that sets up the frame has an effect in place of a call site.
            let step = self.outline.step_at(instruction.code.start);
            let is_setup = self.outline.call(step).is_some_and(|it| it.is_frame_setup);
            if is_setup && self.outline.has_effects_for(step, &instruction.code) {
                continue;
            }
            let listed = calls.binary_search_by_key(&instruction.code.end, |call| call.code.end);
            if !listed.is_ok_and(|index| calls[index].is_tail == is_tail) {
                let kind = if is_tail { "tail call" } else { "call" };
                let message = format!("the instruction is a {kind}, and is not among those listed");
                return Err(self.outline.error(instruction.code.start, message));
            }
        }
        Ok(())
    }

    /// Many backends give rows that are right only at calls, which is all that exceptions need.
    fn check_rows_at_calls(&self, rows: &[UnwindRow], target: &Target) -> Result<(), Error> {
        for (_, instruction, state) in self.frames.reached(self.listing) {
            let row = row_at(rows, instruction.code.start);
            if let Flow::Call(_) = instruction.flow
                && let Some(pointee) = self.frames.rules.pointee(row.cfa_register, state)
                && -pointee != row.cfa_offset.into()
            {
                let name = &target.registers[row.cfa_register].name;
                let message = format!(
                    "at this call `{name}` lies {} bytes below the CFA, and the unwind row says {}",
                    -pointee, row.cfa_offset
                );
                return Err(self.outline.error(instruction.code.start, message));
            }
        }
        Ok(())
    }
}
