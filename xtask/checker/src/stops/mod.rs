//! Holds an optimised program against the unoptimised one, stop for stop. A *stop* is where a
//! breakpoint on a line would fire: in the source at a statement, and in the machine at an address
//! whose row in the line table is marked `is_stmt`.
//!
//! Invariant: whenever the machine reaches a stop, the interpreter runs to its own next stop, and
//! the two must then look the same to a debugger. Nothing is assumed about the code between stops.

mod backtrace;
mod variables;

use rustc_hash::FxHashMap;

use crate::compiled::{Compiled, Entry, MAX_INSTRUCTIONS};
use crate::debugger::Subprogram;
use crate::interpret::{Interpreter, Undefined};
use crate::machine::{Memory, Process, Registers};
use crate::program::{EntityKind, Program};
use crate::report::{Counts, Fault, FaultKind};

/// A real call of one of the program's functions, which has not returned yet.
struct Activation<'a> {
    function: &'a Subprogram,
    entry: Entry,
}

/// The state of one run.
struct Run<'a> {
    compiled: Compiled<'a>,
    interpreter: Interpreter<'a>,
    /// The real call stack, outermost first.
    activations: Vec<Activation<'a>>,
    /// Every variable that has been set has to be shown.
    shows_everything: bool,
    counts: &'a mut Counts,
    faults: &'a mut Vec<Fault>,
}

/// Runs a program to its end, and adds each wrong or missing reading to `faults`. Returns any fault
/// after which the machine and the interpreter cannot go on together.
pub(crate) fn check(
    compiled: Compiled,
    process: &mut dyn Process,
    shows_everything: bool,
    counts: &mut Counts,
    faults: &mut Vec<Fault>,
) -> Result<(), Fault> {
    let mut run = Run {
        compiled,
        interpreter: compiled.interpreter(process)?,
        activations: Vec::new(),
        shows_everything,
        counts,
        faults,
    };
    run.check_to_end(process)
}

/// The line of each stop in the machine's code, by its address. Of two rows with one address, a
/// debugger uses only the second.
fn find_stops(compiled: Compiled) -> FxHashMap<u64, u32> {
    let rows = compiled.image.lines.iter().filter(|row| row.is_statement);
    let mut stops: FxHashMap<_, _> = rows.map(|row| (row.address, row.line)).collect();
    // A function's first row only says where the function is, and debuggers stop after it.
    stops.retain(|address, line| {
        let name = compiled.image.function_names.get(address);
        name.is_none_or(|name| opening_line(compiled.program, name) != Some(*line))
    });
    stops
}

/// The line on which the function with this name is declared.
fn opening_line(program: &Program, name: &str) -> Option<u32> {
    let mut entities = program.entities.iter();
    let function = entities.find(|it| it.kind == EntityKind::Function && it.name == name)?;
    Some(function.line)
}

/// A stop, as a message names it.
fn describe(line: Option<u32>) -> String {
    match line {
        Some(line) => format!("a stop on line {line}"),
        None => "the end of the program".into(),
    }
}

impl Run<'_> {
    fn check_to_end(&mut self, process: &mut dyn Process) -> Result<(), Fault> {
        let compiled = self.compiled;
        let stops = find_stops(compiled);
        for _ in 0..MAX_INSTRUCTIONS {
            let registers = process.registers().map_err(Fault::behaviour)?;
            let memory = Memory::of(process);
            self.follow_call_or_return(&registers, &memory)?;
            if self.activations.is_empty() {
                self.expect_stop(None, registers.pc, &memory)?;
                return compiled.compare_results(&self.interpreter, &registers, &memory);
            }
            self.counts.instructions += 1;
            if let Some(&line) = stops.get(&registers.pc) {
                self.expect_stop(Some(line), registers.pc, &memory)?;
                self.counts.optimised().stops += 1;
                self.check_stack(&registers, &memory)?;
                self.interpreter.step(|| compiled.revealed(&memory))?;
            }
            if let Err(error) = process.step() {
                // A program that has been reduced too far may have every right to crash.
                self.interpret_to_stop(|| 0)?;
                return Err(compiled.fault(FaultKind::Behaviour, registers.pc, error));
            }
        }
        self.interpret_to_stop(|| 0)?;
        Err(Fault::new(FaultKind::Undefined, "the program does not end"))
    }

    /// Keeps the activations up to date. Optimised code makes no tail calls, and the runtime
    /// library has no stops.
    fn follow_call_or_return(&mut self, now: &Registers, memory: &Memory) -> Result<(), Fault> {
        let Compiled { machine, image, .. } = self.compiled;
        let current = self.activations.last().map(|it| it.entry.return_point);
        if current.is_some_and(|point| machine.has_returned(point, now)) {
            self.activations.pop();
            return Ok(());
        }
        let mut functions = image.functions.iter();
        let Some(function) = functions.find(|function| function.code.start == now.pc) else {
            return Ok(());
        };
        let Some(return_point) = machine.return_point(now, memory) else {
            return Err(Fault::behaviour("the stack is lost"));
        };
        // A loop may lead back to a function's first instruction.
        if current != Some(return_point) {
            let entry = Entry {
                registers: now.clone(),
                return_point,
            };
            self.activations.push(Activation { function, entry });
        }
        Ok(())
    }

    /// Checks that the source's next stop is on the line that the machine has `reached` at `pc`.
    /// `None` stands for the program's end.
    fn expect_stop(&mut self, reached: Option<u32>, pc: u64, memory: &Memory) -> Result<(), Fault> {
        let compiled = self.compiled;
        let expected = self.interpret_to_stop(|| compiled.revealed(memory))?;
        if expected == reached {
            return Ok(());
        }
        let message = format!("expected {}, saw {}", describe(expected), describe(reached));
        Err(compiled.fault(FaultKind::Stop, pc, message))
    }

    /// Runs the interpreter to a statement, and returns its line, or `None` at the program's end.
    fn interpret_to_stop(&mut self, revealed: impl Fn() -> u64) -> Result<Option<u32>, Undefined> {
        for _ in 0..MAX_INSTRUCTIONS {
            let Some(frame) = self.interpreter.frames.last() else {
                return Ok(None);
            };
            if frame.is_at_statement() {
                return Ok(frame.position().map(|position| position.line));
            }
            if frame.is_about_to_call() {
                self.interpreter.call()?;
            } else {
                self.interpreter.step(&revealed)?;
            }
        }
        Err(Undefined)
    }
}
