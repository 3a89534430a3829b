//! Compares what a debugger would show of each variable with the truth.
//!
//! At code of an SSA instruction, and in every outer frame, the comparison is *exact*: a variable
//! must read as it does just before that instruction. At code that stands for nothing in the
//! source, it may read as at any point from the last instruction with code to the next. A reading
//! there that differs from the truth is kept as *unconfirmed* while the interpreter passes those
//! points.

use super::Lockstep;
use crate::bits::Bits;
use crate::debugger::{self, FrameView};
use crate::machine::{Memory, Registers};
use crate::program::{Type, VariableId};
use crate::report::FaultKind;

/// Where a debugger looks up the variables of one frame.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    /// The address that is looked up in scopes and location lists.
    pub(super) pc: u64,
    /// The address at which the machine stands, in the innermost frame.
    pub(super) stop: u64,
    pub(super) is_outer: bool,
}

/// What a debugger showed of one variable at one stop.
pub(super) struct Reading<'a> {
    interpreter_frame: usize,
    variable: VariableId,
    name: &'a str,
    lookup: Lookup,
    shown: Bits,
    /// The truth at the first point that the reading might stand for.
    truth: Bits,
}

impl Reading<'_> {
    fn mismatch(&self) -> String {
        format!("expected {}, saw {}", self.truth, self.shown)
    }
}

/// A variable that is about to be checked in one frame.
struct Probe<'a> {
    interpreter_frame: usize,
    variable: VariableId,
    /// The variable's DIE, if the debugger finds one in scope.
    die: Option<&'a debugger::Variable>,
    /// Whether the source has the variable in scope. That is known only at an exact point.
    is_visible: Option<bool>,
    is_exact: bool,
    lookup: Lookup,
}

/// A reading that is wrong whatever happens later.
struct Mistake<'a> {
    name: &'a str,
    message: String,
}

impl<'a> Probe<'a> {
    /// What the debugger shows of the variable, which is nothing if it finds no DIE.
    fn read(&self, view: &FrameView, ty: Type) -> Result<Bits, Mistake<'a>> {
        let Some(die) = self.die else {
            return Ok(Bits::default());
        };
        let mistake = |message| Mistake {
            name: &die.name,
            message,
        };
        if self.is_visible == Some(false) {
            return Err(mistake("it is not in scope here".into()));
        }
        let shown = view.read(die, self.lookup.pc, ty.bits());
        shown.map_err(|error| mistake(error.to_string()))
    }
}

impl<'a> Lockstep<'a> {
    /// Checks each variable of the frame at `depth` that the debugger or the source has in scope.
    pub(super) fn check_variables(
        &mut self,
        depth: usize,
        lookup: Lookup,
        registers: &Registers,
        memory: &Memory,
    ) {
        let frame = &self.frames[depth];
        let Some(function) = frame.function else {
            return;
        };
        let interpreter_frame = frame.interpreter_frame;
        let is_exact = lookup.is_outer || self.compiled.instructions[&lookup.pc].line.is_some();
        self.counts.inexact_instructions += u64::from(!is_exact);
        let position = self.interpreter.frames[interpreter_frame].position();
        let scope = position.filter(|_| is_exact).map(|position| position.scope);
        for variable in function.source.variable_ids() {
            let die = function.dies[variable].filter(|die| die.is_in_scope(lookup.pc));
            let is_visible = scope.map(|scope| function.source.is_visible(variable, scope));
            if die.is_none() && is_visible != Some(true) {
                continue;
            }
            let probe = Probe {
                interpreter_frame,
                variable,
                die,
                is_visible,
                is_exact,
                lookup,
            };
            let ty = function.source.variables[variable].ty;
            let view = self.frames[depth].view(self.compiled, registers, memory);
            let view = view.expect("the frame has debug information");
            let shown = probe.read(&view, ty).unwrap_or_else(|mistake| {
                self.report_wrong(lookup, mistake.name, &mistake.message);
                Bits::default()
            });
            self.compare_with_truth(&probe, shown, memory);
        }
    }

    /// Counts a reading as correct, reports it as wrong, or keeps it as unconfirmed.
    fn compare_with_truth(&mut self, probe: &Probe<'a>, shown: Bits, memory: &Memory) {
        let &Probe {
            interpreter_frame,
            variable,
            lookup,
            ..
        } = probe;
        let ty = self.interpreter.frames[interpreter_frame]
            .function
            .variables[variable]
            .ty;
        let real_byte = |address| memory.byte(address);
        let truth = self
            .interpreter
            .truth(interpreter_frame, variable, real_byte);
        if let Some(die) = probe.die
            && !truth.allows(shown, ty)
        {
            let reading = Reading {
                interpreter_frame,
                variable,
                name: &die.name,
                lookup,
                shown,
                truth,
            };
            if probe.is_exact {
                self.report_wrong(lookup, reading.name, &reading.mismatch());
            } else {
                self.unconfirmed.push(reading);
            }
            return;
        }
        self.counts.correct_readings += u64::from(shown.mask != 0);
        if probe.is_visible == Some(true) && truth.mask != 0 {
            let share = if lookup.is_outer {
                &mut self.counts.outer
            } else {
                &mut self.counts.innermost
            };
            share.count(shown.mask == truth.mask);
        }
    }

    /// Accepts the unconfirmed readings that are true at the interpreter's current point.
    pub(super) fn confirm_readings(&mut self, memory: &Memory) {
        let interpreter = &self.interpreter;
        let is_true = |reading: &Reading| {
            let frame = reading.interpreter_frame;
            let ty = interpreter.frames[frame].function.variables[reading.variable].ty;
            let truth = interpreter.truth(frame, reading.variable, |address| memory.byte(address));
            truth.allows(reading.shown, ty)
        };
        let count_before = self.unconfirmed.len();
        self.unconfirmed.retain(|reading| !is_true(reading));
        self.counts.correct_readings += (count_before - self.unconfirmed.len()) as u64;
    }

    /// Reports the unconfirmed readings, once no point is left that could confirm them.
    pub(super) fn reject_unconfirmed(&mut self) {
        let readings = std::mem::take(&mut self.unconfirmed);
        for reading in readings {
            let message = format!("{}, which no point nearby explains", reading.mismatch());
            self.report_wrong(reading.lookup, reading.name, &message);
        }
    }

    /// Counts every wrong reading, but reports only a variable's first.
    fn report_wrong(&mut self, Lookup { pc, stop, .. }: Lookup, name: &str, message: &str) {
        self.counts.wrong_readings += 1;
        let mention = format!(": variable {name}: ");
        if self
            .faults
            .iter()
            .any(|fault| fault.message.contains(&mention))
        {
            return;
        }
        let mut message = format!("variable {name}: {message}");
        if pc != stop {
            message += &format!(", when stopped at {stop:#x}");
        }
        let fault = self.compiled.fault(FaultKind::Variable, pc, message);
        self.faults.push(fault);
    }
}
