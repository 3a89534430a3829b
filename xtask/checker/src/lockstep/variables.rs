//! Compares what a debugger would show of each variable with the truth.
//!
//! At code of an SSA instruction, and in every outer frame, a variable must read as it does just before that
//! instruction. At code that stands for nothing, it may read as at any point from the last instruction with code
//! to the next.

use super::Lockstep;
use crate::debugger::{Image, Subprogram};
use crate::interpret::Bits;
use crate::machine::{Memory, Registers};
use crate::program::{Function, Program, Variable};
use crate::report::Kind;

/// A function of the program, and its debug information.
pub(super) struct Described<'a> {
    pub(super) source: &'a Function,
    pub(super) subprogram: &'a Subprogram,
    /// For each variable of the source, its entry in the subprogram.
    entries: Vec<Option<usize>>,
}

pub(super) struct Reading {
    /// The interpreter's frame.
    frame: usize,
    variable: usize,
    /// The address that was looked up, and the one at which the machine stood.
    pc: u64,
    stop: u64,
    shown: Bits,
    /// At the first point that it might have stood for.
    truth: Bits,
    name: String,
}

pub(super) fn match_up<'a>(
    program: &'a Program,
    image: &'a Image,
) -> Result<Vec<Described<'a>>, String> {
    let describe = |source: &'a Function| {
        let name = &program.entities[source.scopes[0].entity].name;
        let subprogram = image
            .functions
            .iter()
            .find(|subprogram| subprogram.name == *name);
        let subprogram = subprogram.ok_or_else(|| format!("{name} is not described"))?;
        let mut entries = vec![None; source.variables.len()];
        for (index, entry) in subprogram.variables.iter().enumerate() {
            let is_meant = |variable: &Variable| {
                program.entities[variable.entity].name == entry.name
                    && source.scopes[variable.scope].site.map(|site| site.line) == entry.call_line
            };
            let variable = source.variables.iter().position(is_meant);
            if variable.is_none_or(|variable| entries[variable].replace(index).is_some()) {
                return Err(format!("{name} has an entry too many for {}", entry.name));
            }
        }
        Ok(Described {
            source,
            subprogram,
            entries,
        })
    };
    program.functions.iter().map(describe).collect()
}

impl Lockstep<'_> {
    pub(super) fn check_variables(
        &mut self,
        depth: usize,
        pc: u64,
        stop: u64,
        registers: &Registers,
        memory: &Memory,
    ) {
        let (subject, frame, is_outer) = (
            self.subject,
            &self.frames[depth],
            depth + 1 < self.frames.len(),
        );
        let (Some(described), Some(view)) =
            (frame.described, subject.view(memory, frame, registers))
        else {
            return;
        };
        let is_exact = is_outer || subject.instructions[&pc].line.is_some();
        let position = self.interpreter.frames[frame.index]
            .position()
            .filter(|_| is_exact);
        self.counts.inexact_instructions += u64::from(!is_exact);
        let mut wrong = Vec::new();
        for (variable, entry) in described.entries.iter().enumerate() {
            let entry = entry.map(|index| &described.subprogram.variables[index]);
            let entry = entry.filter(|entry| entry.scope.iter().any(|code| code.contains(&pc)));
            let is_visible =
                position.map(|position| described.source.is_visible(variable, position.scope));
            if entry.is_none() && is_visible != Some(true) {
                continue;
            }
            let ty = described.source.variables[variable].ty;
            let truth = self
                .interpreter
                .truth(frame.index, variable, |address| memory.byte(address));
            let mut shown = Bits::default();
            if let Some(entry) = entry {
                let read = view.read(entry, pc, ty.bits());
                match if is_visible == Some(false) {
                    Err("it is not in scope here".into())
                } else {
                    read
                } {
                    Ok(bits) => shown = bits,
                    Err(error) => wrong.push((entry.name.clone(), error.to_string())),
                }
                if !truth.allows(shown, ty) {
                    let reading = Reading {
                        frame: frame.index,
                        variable,
                        pc,
                        stop,
                        shown,
                        truth,
                        name: entry.name.clone(),
                    };
                    if is_exact {
                        wrong.push(reading.complaint())
                    } else {
                        self.doubts.push(reading)
                    }
                    continue;
                }
                self.counts.right += u64::from(shown.mask != 0);
            }
            if is_visible == Some(true) && truth.mask != 0 {
                let share = if is_outer {
                    &mut self.counts.outer
                } else {
                    &mut self.counts.innermost
                };
                share.known += 1;
                share.read += u64::from(shown.mask == truth.mask);
            }
        }
        for (name, message) in wrong {
            self.wrong(pc, stop, &name, &message);
        }
    }

    /// Accepts the doubtful readings that are true at this point.
    pub(super) fn settle_doubts(&mut self, memory: &Memory) {
        self.doubts.retain(|doubt| {
            let ty = self.interpreter.frames[doubt.frame].function.variables[doubt.variable].ty;
            let truth = self
                .interpreter
                .truth(doubt.frame, doubt.variable, |address| memory.byte(address));
            let is_right = truth.allows(doubt.shown, ty);
            self.counts.right += u64::from(is_right);
            !is_right
        });
    }

    /// There are no more points that could bear them out.
    pub(super) fn condemn_doubts(&mut self) {
        for doubt in std::mem::take(&mut self.doubts) {
            let (name, message) = doubt.complaint();
            self.wrong(
                doubt.pc,
                doubt.stop,
                &name,
                &format!("{message}, which no point nearby explains"),
            );
        }
    }

    /// Counts every wrong reading, but reports only a variable's first.
    fn wrong(&mut self, pc: u64, stop: u64, name: &str, message: &str) {
        self.counts.wrong += 1;
        let subject = format!(": variable {name}: ");
        if !self
            .faults
            .iter()
            .any(|fault| fault.message.contains(&subject))
        {
            let frame = if pc == stop {
                String::new()
            } else {
                format!(", when stopped at {stop:#x}")
            };
            self.faults.push(self.subject.fault(
                Kind::Variable,
                pc,
                format!("variable {name}: {message}{frame}"),
            ));
        }
    }
}

impl Reading {
    fn complaint(&self) -> (String, String) {
        (
            self.name.clone(),
            format!("expected {}, saw {}", self.truth, self.shown),
        )
    }
}
