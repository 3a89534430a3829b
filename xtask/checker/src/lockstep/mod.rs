//! Steps the real program, keeps the interpreter at the same point, and compares the two at each
//! instruction. A *stop* is the real program's state before one machine instruction.
//!
//! Invariant: while the machine runs code of an SSA instruction, the interpreter stands just before
//! that instruction. While it runs code that stands for nothing in the source, the interpreter
//! waits where it was.

mod calls;
mod functions;
mod stack;
mod variables;

use calls::Call;
use functions::CompiledFunction;
use variables::Reading;

use crate::compiled::{Compiled, Entry, MAX_INSTRUCTIONS};
use crate::debugger::FrameView;
use crate::interpret::{Interpreter, Undefined};
use crate::machine::{Memory, Process, Registers};
use crate::report::{Counts, Fault, FaultKind};

/// A real call that has not returned yet, as it was seen to begin.
struct Frame<'a> {
    /// This is `None` for a function of the runtime library.
    function: Option<&'a CompiledFunction<'a>>,
    entry: Entry,
    /// The index of the interpreter's frame for the same call.
    interpreter_frame: usize,
    /// How many frames the interpreter has once this one returns. It keeps a frame for each tail
    /// call, so it may have to leave several.
    depth_after_return: usize,
    /// The call that the frame below made.
    call: Option<Call<'a>>,
    /// The tail calls that led from that call to this function, in order.
    tail_calls: Vec<TailCall<'a>>,
}

/// A tail call, and the frame that it replaced.
struct TailCall<'a> {
    caller: Frame<'a>,
    call: Option<Call<'a>>,
}

impl Frame<'_> {
    /// The frame as a debugger sees it with these registers, unless it has no debug information.
    fn view<'v>(
        &'v self,
        compiled: Compiled<'v>,
        registers: &'v Registers,
        memory: &'v Memory,
    ) -> Option<FrameView<'v>> {
        let function = self.function?.subprogram;
        Some(compiled.view(function, &self.entry, registers, memory))
    }
}

/// How far the interpreter is to run.
#[derive(Clone, Copy)]
enum Goal {
    /// To the instruction on this line, without leaving the function.
    Line(u32),
    /// Until it has returned to this many frames.
    Depth(usize),
}

/// The state of one run: the real call stack beside the interpreter's.
struct Lockstep<'a> {
    compiled: Compiled<'a>,
    functions: &'a [CompiledFunction<'a>],
    interpreter: Interpreter<'a>,
    /// The real call stack, outermost first.
    frames: Vec<Frame<'a>>,
    /// Readings at code with no line that have matched no point of the source so far.
    unconfirmed: Vec<Reading<'a>>,
    counts: &'a mut Counts,
    faults: &'a mut Vec<Fault>,
}

/// Runs a program to its end, and adds each wrong reading to `faults`. Returns any fault after
/// which the machine and the interpreter cannot go on together.
pub(crate) fn check(
    compiled: Compiled,
    process: &mut dyn Process,
    counts: &mut Counts,
    faults: &mut Vec<Fault>,
) -> Result<(), Fault> {
    let functions = &compiled.match_functions().map_err(Fault::build)?;
    let interpreter = compiled.interpreter(process)?;
    let mut lockstep = Lockstep {
        compiled,
        functions,
        interpreter,
        frames: Vec::new(),
        unconfirmed: Vec::new(),
        counts,
        faults,
    };
    lockstep.run(process)
}

impl Lockstep<'_> {
    /// Checks each stop until `main` returns.
    fn run(&mut self, process: &mut dyn Process) -> Result<(), Fault> {
        let mut previous = None;
        for _ in 0..MAX_INSTRUCTIONS {
            let registers = process.registers().map_err(Fault::behaviour)?;
            let memory = Memory::of(process);
            self.follow_call_or_return(previous.as_ref(), &registers, &memory)?;
            if self.frames.is_empty() {
                return self
                    .compiled
                    .compare_results(&self.interpreter, &registers, &memory);
            }
            self.follow_line(registers.pc, &memory)?;
            self.check_stack(&registers, &memory)?;

            let fault = |error| {
                self.compiled
                    .fault(FaultKind::Behaviour, registers.pc, error)
            };
            process.step().map_err(fault)?;
            previous = Some(registers);
        }
        Err(Fault::new(FaultKind::Undefined, "the program does not end"))
    }

    /// If the machine has just made a call or a return, makes the interpreter do the same.
    fn follow_call_or_return(
        &mut self,
        previous: Option<&Registers>,
        now: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        let Compiled { machine, image, .. } = self.compiled;
        if let Some(frame) = self.frames.last()
            && machine.has_returned(frame.entry.return_point, now)
        {
            let goal = Goal::Depth(frame.depth_after_return);
            self.frames.pop();
            let return_pc = previous.unwrap_or(now).pc;
            return self.interpret_until(goal, return_pc, memory);
        }
        if image.function_names.contains_key(&now.pc) {
            self.enter(previous, now, memory)?;
        }
        Ok(())
    }

    /// Checks the line table at `pc`, and brings the interpreter to that instruction's line.
    fn follow_line(&mut self, pc: u64, memory: &Memory) -> Result<(), Fault> {
        let compiled = self.compiled;
        let function = self.frames.last().and_then(|frame| frame.function);
        if function.is_none() {
            return Ok(());
        }
        let Some(instruction) = compiled.instructions.get(&pc) else {
            return Err(compiled.fault(FaultKind::Line, pc, "no instruction starts here"));
        };
        self.counts.mirror_stores += u64::from(instruction.is_mirror_store);
        let Some(line) = instruction.line else {
            return Ok(());
        };
        let in_table = compiled.image.line(pc);
        if in_table != Some(line) {
            let message = format!("the line table says {in_table:?}");
            return Err(compiled.fault(FaultKind::Line, pc, message));
        }
        self.interpret_until(Goal::Line(line), pc, memory)
    }

    /// Interprets the instructions that the machine has run or that have no code. Each point on the
    /// way may confirm readings. `pc` is the address to blame for a fault.
    fn interpret_until(&mut self, goal: Goal, pc: u64, memory: &Memory) -> Result<(), Fault> {
        let may_return = matches!(goal, Goal::Depth(_));
        let compiled = self.compiled;
        let revealed = || compiled.revealed(memory);
        for _ in 0..MAX_INSTRUCTIONS {
            if self.has_reached(goal) {
                self.reject_unconfirmed();
                return Ok(());
            }
            let frame = self.interpreter.top();
            if frame.is_about_to_call() || (frame.is_about_to_return() && !may_return) {
                let line = frame.position().map_or(0, |position| position.line);
                let message = format!(
                    "the program should not get here before the call or return of line {line}"
                );
                return Err(self.compiled.fault(FaultKind::Behaviour, pc, message));
            }
            if frame.is_about_to_return() {
                self.reject_unconfirmed();
            }
            self.interpreter.step(revealed)?;
            self.confirm_readings(memory);
        }
        Err(Undefined.into())
    }

    fn has_reached(&self, goal: Goal) -> bool {
        match goal {
            Goal::Line(line) => {
                let position = self.interpreter.top().position();
                position.is_some_and(|position| position.line == line)
            }
            Goal::Depth(depth) => self.interpreter.frames.len() == depth,
        }
    }
}
