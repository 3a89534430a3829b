//! Compares what a debugger would show of each variable at a stop with the truth.
//!
//! In a front end's program, a byte that has not been set may show anything. A pointer to a slot
//! has other bits in the machine than in the interpreter, so it is judged by what it points to.

use super::backtrace::SourceFrame;
use crate::bits::Bits;
use crate::compiled::Compiled;
use crate::debugger::{self, FrameView, ImplicitPointer};
use crate::interpret::{Interpreter, Region};
use crate::program::{REGION_SIZE, Style, Type, VariableId, little_endian, low_bits};
use crate::report::{Counts, Fault, FaultKind};

/// Where the findings at one stop go.
pub(super) struct Findings<'a> {
    pub(super) counts: &'a mut Counts,
    pub(super) faults: &'a mut Vec<Fault>,
    /// The address and line of the stop.
    pub(super) stop: u64,
    pub(super) line: u32,
}

/// Checks the variables of one frame.
pub(super) struct Inspector<'a> {
    pub(super) compiled: Compiled<'a>,
    pub(super) interpreter: &'a Interpreter<'a>,
    pub(super) view: FrameView<'a>,
    /// The address that is looked up in scopes and location lists.
    pub(super) pc: u64,
    pub(super) is_outer: bool,
    pub(super) shows_everything: bool,
    pub(super) findings: Findings<'a>,
}

/// How much there is to see of a variable that shows nothing wrong.
#[derive(Default)]
struct Reading {
    is_set: bool,
    is_shown: bool,
    /// Some bits have been set, but are not shown.
    has_gaps: bool,
}

impl Inspector<'_> {
    /// Checks each variable that the source or the debugger has in scope. The debugger's are those
    /// of `inlined_call`.
    pub(super) fn check_variables(&mut self, source: &SourceFrame, inlined_call: Option<usize>) {
        let mut dies: Vec<_> = self.view.function.variables.iter().collect();
        dies.retain(|die| die.inlined_call == inlined_call && die.is_in_scope(self.pc));
        let function = self.interpreter.frames[source.interpreter_frame].function;
        for (id, variable) in function.variable_ids().zip(&function.variables) {
            if !source.scopes.contains(&variable.scope) {
                continue;
            }
            let entity = &self.compiled.program.entities[variable.entity];
            let index = dies.iter().position(|die| die.name == entity.name);
            let die = index.map(|index| dies.swap_remove(index));
            // A loop leaves a value in a variable that is yet to be declared again.
            let is_declared = entity.line < source.line();
            let is_owed = is_declared && !entity.is_system;
            let reading = self.read_variable(die, source.interpreter_frame, id);
            self.record(&entity.name, reading, is_owed);
        }
        for die in dies {
            self.record(&die.name, Err("it is not in scope here".into()), false);
        }
    }

    /// Checks the globals, which only a front end's program describes.
    pub(super) fn check_globals(&mut self) {
        let Compiled { program, image, .. } = self.compiled;
        if program.style != Style::FrontEnd {
            return;
        }
        for global in program.global_symbols() {
            let name = global.to_string();
            let die = image.globals.iter().find(|die| die.name == name);
            let address = self.interpreter.address_of(global);
            let interpreter = self.interpreter;
            let truth_from = |start: u32| {
                let bytes = interpreter.read(address + u64::from(start / 8), 16);
                let mut bits = Bits::default();
                if let Ok(bytes) = bytes {
                    bits.set(u128::MAX, little_endian(&bytes));
                }
                bits
            };
            match self.read(die, Type::Int(8 * REGION_SIZE as u32), truth_from) {
                Ok(Reading { has_gaps: true, .. }) => self.report_missing(&name),
                reading => self.record(&name, reading, false),
            }
        }
    }

    fn read_variable(
        &mut self,
        die: Option<&debugger::Variable>,
        frame: usize,
        variable: VariableId,
    ) -> Result<Reading, String> {
        let interpreter = self.interpreter;
        let ty = interpreter.frames[frame].function.variables[variable].ty;
        self.read(die, ty, |start| {
            interpreter.truth_from(frame, variable, start)
        })
    }

    /// Reads a variable, whose true bits from some bit on `truth_from` gives. Fails if what is
    /// shown is wrong.
    fn read(
        &mut self,
        die: Option<&debugger::Variable>,
        ty: Type,
        truth_from: impl Fn(u32) -> Bits,
    ) -> Result<Reading, String> {
        let address_mask = low_bits(self.compiled.machine.address_bits());
        let mut reading = Reading::default();
        for start in (0..ty.bits()).step_by(Bits::CAPACITY as usize) {
            let truth = truth_from(start);
            let mut shown = Bits::default();
            if let Some(die) = die {
                let read = self.view.read_from(die, self.pc, ty.bits(), start);
                shown = read.map_err(|error| error.to_string())?;
            }
            if self.compiled.program.style == Style::FrontEnd {
                shown = shown.within(truth.mask);
            }
            let mut numbers = shown;
            if ty.is_pointer() && shown.mask & truth.mask & address_mask == address_mask {
                let address = |bits: Bits| (bits.value & address_mask) as u64;
                self.compare_pointers(address(truth), address(shown))?;
                numbers = shown.within(!address_mask);
            } else if let Some(die) = die
                && ty.is_pointer()
                && truth.mask & address_mask == address_mask
            {
                let implicit = self.view.implicit_pointer(die, self.pc);
                if let Some(implicit) = implicit.map_err(|error| error.to_string())? {
                    self.compare_implicit_pointer((truth.value & address_mask) as u64, implicit)?;
                    shown.set(address_mask, truth.value);
                }
            }
            if !truth.allows(numbers, ty) {
                return Err(format!("from bit {start}: expected {truth}, saw {shown}"));
            }
            reading.is_set |= truth.mask != 0;
            reading.is_shown |= shown.mask != 0;
            reading.has_gaps |= shown.mask != truth.mask;
        }
        Ok(reading)
    }

    /// Checks that a pointer in the machine stands for one in the interpreter.
    fn compare_pointers(&mut self, truth: u64, shown: u64) -> Result<(), String> {
        match self.interpreter.regions.containing(truth) {
            Some(region) => {
                self.findings.counts.optimised().pointers_followed += 1;
                self.compare_region(region, shown.wrapping_sub(truth - region.start))
            }
            None if truth == shown => Ok(()),
            None => Err(format!("expected {truth:#x}, saw {shown:#x}")),
        }
    }

    /// Checks that an implicit pointer leads to the right byte of an object with the right contents.
    fn compare_implicit_pointer(
        &mut self,
        truth: u64,
        shown: ImplicitPointer,
    ) -> Result<(), String> {
        let interpreter = self.interpreter;
        let Some(region) = interpreter.regions.containing(truth) else {
            return Err(format!("expected {truth:#x}, saw an implicit pointer"));
        };
        let offset = truth - region.start;
        if shown.offset != offset as i64 {
            return Err(format!("it points to byte {}, not {offset}", shown.offset));
        }
        self.findings.counts.optimised().implicit_pointers += 1;
        let bits = 8 * region.size as u32;
        let ty = if region.holds_pointer {
            Type::Pointer(bits)
        } else {
            Type::Int(bits)
        };
        let truth_from = |start: u32| {
            let mut truth = Bits::default();
            for shift in (0..Bits::CAPACITY.min(bits - start)).step_by(8) {
                let address = region.start + u64::from((start + shift) / 8);
                if let Some(byte) = interpreter.byte(address) {
                    truth.set(0xff << shift, u128::from(byte) << shift);
                }
            }
            truth
        };
        let reading = self.read(Some(shown.object), ty, truth_from);
        reading.map_err(|message| format!("what it points to, {message}"))?;
        Ok(())
    }

    /// Checks that the machine has at `real_start` each byte that has been set in a region.
    fn compare_region(&mut self, region: Region, real_start: u64) -> Result<(), String> {
        let memory = self.view.memory;
        let unreadable = || format!("it points to {real_start:#x}, where there is no memory");
        let mut first_number = 0;
        if region.holds_pointer {
            first_number = self.compiled.program.address_size() as u64;
            if let Ok(truth) = self.interpreter.read(region.start, first_number) {
                let shown = memory.read(real_start, truth.len());
                let shown = shown.ok_or_else(unreadable)?;
                self.compare_pointers(little_endian(&truth) as u64, shown as u64)?;
            }
        }
        for offset in first_number..region.size {
            let Some(truth) = self.interpreter.byte(region.start + offset) else {
                continue;
            };
            let shown = memory.byte(real_start.wrapping_add(offset));
            let shown = shown.ok_or_else(unreadable)?;
            if shown != truth {
                let byte = format!("byte {offset} of the slot that it points to");
                return Err(format!("{byte}: expected {truth:#x}, saw {shown:#x}"));
            }
        }
        Ok(())
    }

    /// Counts a reading, and reports it if it is wrong, or if it lacks what it has to show.
    fn record(&mut self, name: &str, reading: Result<Reading, String>, is_owed: bool) {
        let counts = &mut *self.findings.counts;
        let reading = match reading {
            Ok(reading) => reading,
            Err(message) => {
                counts.wrong_readings += 1;
                return self.report(FaultKind::Variable, name, &message);
            }
        };
        counts.correct_readings += u64::from(reading.is_shown);
        if !is_owed || !reading.is_set {
            return;
        }
        let share = if self.is_outer {
            &mut counts.outer
        } else {
            &mut counts.innermost
        };
        share.count(!reading.has_gaps);
        if reading.has_gaps && self.shows_everything {
            self.report_missing(name);
        }
    }

    fn report_missing(&mut self, name: &str) {
        self.report(
            FaultKind::Missing,
            name,
            "it has been set, but is not shown",
        );
    }

    /// Reports a variable's first fault, and no later one.
    fn report(&mut self, kind: FaultKind, name: &str, message: &str) {
        let Findings { stop, line, .. } = self.findings;
        let mention = format!("variable {name}, ");
        let faults = &mut *self.findings.faults;
        if faults.iter().any(|fault| fault.message.contains(&mention)) {
            return;
        }
        let message = format!("{mention}when stopped on line {line}: {message}");
        faults.push(self.compiled.fault(kind, stop, message));
    }
}
