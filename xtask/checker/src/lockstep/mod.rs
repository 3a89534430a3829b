//! Steps the real program, keeps the interpreter at the same point, and compares the two at each instruction.
//!
//! Invariant: while the machine runs code of an SSA instruction, the interpreter stands just before that
//! instruction. While it runs code that stands for nothing, the interpreter waits where it was.

mod calls;
mod variables;

use calls::Call;
use rustc_hash::FxHashMap;
use variables::{Described, Reading};

use crate::debugger::{Image, View};
use crate::interpret::{Interpreter, Undefined};
use crate::listing::Instruction;
use crate::machine::{Convention, Machine, Memory, Process, Registers, ReturnPoint};
use crate::program::{Program, REGION, Symbol, Type};
use crate::report::{Counts, Fault, Kind};

/// No generated program comes near this many instructions.
const MOST_INSTRUCTIONS: u64 = 100_000;

/// A compiled program, and what is known of it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) program: &'a Program,
    pub(crate) image: &'a Image,
    pub(crate) instructions: &'a FxHashMap<u64, Instruction>,
}

impl<'a> Subject<'a> {
    fn view(
        self,
        memory: &'a Memory,
        frame: &'a Frame<'a>,
        registers: &'a Registers,
    ) -> Option<View<'a>> {
        let Self { machine, image, .. } = self;
        let (function, entry, cfa) = (
            frame.described?.subprogram,
            &frame.entry,
            frame.return_point.cfa,
        );
        Some(View {
            machine,
            image,
            memory,
            function,
            registers,
            entry,
            cfa,
        })
    }

    /// What a pointer to a symbol holds. For a Wasm function that is no address of code, so the program is asked.
    fn address_of(self, symbol: Symbol, process: &dyn Process) -> Option<u64> {
        let Symbol::Function(index) = symbol else {
            return self.image.symbols.get(&symbol.to_string()).copied();
        };
        let (table, size) = (
            self.address_of(Symbol::Table, process)?,
            self.program.address_size(),
        );
        Memory::of(process)
            .read(table + (index * size) as u64, size)
            .map(|pointer| pointer as u64)
    }

    /// A fault at an address of the program.
    fn fault(self, kind: Kind, address: u64, message: impl std::fmt::Display) -> Fault {
        let function = self
            .image
            .entries
            .iter()
            .filter(|&(&start, _)| start <= address)
            .max();
        let place = function.map_or(String::new(), |(start, name)| {
            format!("{name}+{:#x}, ", address - start)
        });
        let line = self
            .instructions
            .get(&address)
            .and_then(|instruction| instruction.line);
        let line = line.map_or(String::new(), |line| format!(", line {line}"));
        Fault {
            kind,
            message: format!("at {place}{address:#x}{line}: {message}"),
        }
    }
}

/// A real call that has yet to return, as it was seen to begin.
struct Frame<'a> {
    /// `None` in the runtime library.
    described: Option<&'a Described<'a>>,
    entry: Registers,
    return_point: ReturnPoint,
    /// The interpreter's frame for it.
    index: usize,
    /// How many of the interpreter's frames outlast it. The others have made tail calls.
    outer_count: usize,
    call: Option<Call<'a>>,
    /// The frames that tail calls have replaced, each with its call.
    replaced: Vec<(Frame<'a>, Option<Call<'a>>)>,
}

struct Lockstep<'a> {
    subject: Subject<'a>,
    described: &'a [Described<'a>],
    interpreter: Interpreter<'a>,
    /// Outermost first.
    frames: Vec<Frame<'a>>,
    /// Readings at code that stands for nothing, which no point so far has borne out.
    doubts: Vec<Reading>,
    counts: &'a mut Counts,
    faults: &'a mut Vec<Fault>,
}

/// Adds each wrong reading to `faults`, and ends with any fault after which the two cannot go on together.
pub(crate) fn check(
    subject: Subject,
    process: &mut dyn Process,
    counts: &mut Counts,
    faults: &mut Vec<Fault>,
) -> Result<(), Fault> {
    let Subject { program, image, .. } = subject;
    let described = &variables::match_up(program, image).map_err(Kind::Build.with())?;
    let interpreter = Interpreter::new(program, |symbol| subject.address_of(symbol, process));
    let interpreter = interpreter
        .ok_or("a symbol is missing")
        .map_err(Kind::Build.with())?;
    let mut this = Lockstep {
        subject,
        described,
        interpreter,
        frames: Vec::new(),
        doubts: Vec::new(),
        counts,
        faults,
    };
    let mut before = None;
    for _ in 0..MOST_INSTRUCTIONS {
        let (registers, memory) = (
            process.registers().map_err(Kind::Behaviour.with())?,
            Memory::of(process),
        );
        let pc = registers.pc;
        this.follow(before.as_ref(), &registers, &memory)?;
        if this.frames.is_empty() {
            return this.compare_results(&registers, &memory);
        }
        this.inspect(&registers, &memory)?;
        before = Some(registers);
        process
            .step()
            .map_err(|error| subject.fault(Kind::Behaviour, pc, error))?;
    }
    Err(Kind::Undefined.with()("the program does not end"))
}

impl From<Undefined> for Fault {
    fn from(_: Undefined) -> Self {
        Kind::Undefined.with()("the interpreter met an undefined operation")
    }
}

impl Lockstep<'_> {
    /// Notes a call or return that has just happened, and brings the interpreter to the next instruction's line.
    fn follow(
        &mut self,
        before: Option<&Registers>,
        now: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        let Subject {
            machine,
            image,
            instructions,
            ..
        } = self.subject;
        if let Some(returned) = self
            .frames
            .pop_if(|frame| machine.has_returned(frame.return_point, now))
        {
            let pc = before.map_or(now.pc, |before| before.pc);
            self.run_until(pc, memory, true, |interpreter| {
                interpreter.frames.len() == returned.outer_count
            })?;
        } else if image.entries.contains_key(&now.pc) {
            self.enter(before, now, memory)?;
        }
        if self
            .frames
            .last()
            .is_none_or(|frame| frame.described.is_none())
        {
            return Ok(());
        }
        let fault = |message| self.subject.fault(Kind::Line, now.pc, message);
        let instruction = instructions
            .get(&now.pc)
            .ok_or_else(|| fault("no instruction starts here".into()))?;
        let Some(line) = instruction.line else {
            return Ok(());
        };
        if image.line(now.pc) != Some(line) {
            return Err(fault(format!(
                "the line table says {:?}",
                image.line(now.pc)
            )));
        }
        self.run_until(now.pc, memory, false, |interpreter| {
            interpreter
                .top()
                .position()
                .is_some_and(|at| at.line == line)
        })
    }

    /// Passes over the instructions that have run or have no code. Each point on the way may settle doubts.
    fn run_until(
        &mut self,
        pc: u64,
        memory: &Memory,
        may_return: bool,
        has_arrived: impl Fn(&Interpreter) -> bool,
    ) -> Result<(), Fault> {
        let revealed = self.interpreter.address_of(Symbol::Revealed);
        for _ in 0..MOST_INSTRUCTIONS {
            if has_arrived(&self.interpreter) {
                self.condemn_doubts();
                return Ok(());
            }
            let frame = self.interpreter.top();
            if frame.is_about_to_call() || frame.is_about_to_return() && !may_return {
                let line = frame.position().map_or(0, |position| position.line);
                let message = format!(
                    "the program should not get here before the call or return of line {line}"
                );
                return Err(self.subject.fault(Kind::Behaviour, pc, message));
            }
            if frame.is_about_to_return() {
                self.condemn_doubts();
            }
            self.interpreter.step(|| {
                memory
                    .read(revealed, self.subject.program.address_size())
                    .unwrap_or(0) as u64
            })?;
            self.settle_doubts(memory);
        }
        Err(Undefined.into())
    }

    /// Walks the stack as a debugger would, and checks what it finds in each frame.
    fn inspect(&mut self, innermost: &Registers, memory: &Memory) -> Result<(), Fault> {
        let (convention, stop) = (self.subject.machine.convention(), innermost.pc);
        self.counts.instructions += 1;
        let mut registers = innermost.clone();
        for depth in (0..self.frames.len()).rev() {
            // Unwinding gives the address after a call, and a Wasm engine that of the call.
            let pc =
                registers.pc - u64::from(depth + 1 < self.frames.len() && convention.is_some());
            self.check_variables(depth, pc, stop, &registers, memory);
            let caller = match convention {
                Some(convention) => self.unwind(convention, depth, pc, &registers, memory),
                None => registers
                    .wasm_caller()
                    .ok_or("the engine shows no caller".into()),
            };
            let fault = |message| {
                self.subject.fault(
                    Kind::Unwinding,
                    stop,
                    format!("unwinding {pc:#x}: {message}"),
                )
            };
            registers = caller.map_err(fault)?;
            self.counts.frames += 1;
            self.check_calls(depth, stop, &registers, memory)?;
        }
        Ok(())
    }

    /// The caller's registers by the unwind table, which must agree with how the frame was seen to begin.
    fn unwind(
        &self,
        convention: &dyn Convention,
        depth: usize,
        pc: u64,
        callee: &Registers,
        memory: &Memory,
    ) -> Result<Registers, String> {
        let caller = self
            .subject
            .image
            .unwind(convention, pc, callee, memory)
            .map_err(|error| error.to_string())?;
        let (frame, point) = (&self.frames[depth], convention.point_of(&caller));
        if point != frame.return_point {
            return Err(format!(
                "expected {:x?}, saw {point:x?}",
                frame.return_point
            ));
        }
        for &register in convention.preserved() {
            let [expected, seen] =
                [&frame.entry, &caller].map(|registers| registers.values[usize::from(register)]);
            if expected != seen {
                return Err(format!(
                    "register {register}: expected {expected:#x}, saw {seen:#x}"
                ));
            }
        }
        Ok(caller)
    }

    /// The program's result is what `main` returns, and all that it leaves in its globals.
    fn compare_results(&self, registers: &Registers, memory: &Memory) -> Result<(), Fault> {
        let differ =
            |what: String, expected: u128, seen: u128| match Type::I64.agree(expected, seen) {
                true => Ok(()),
                false => Err(Kind::Behaviour.with()(format!(
                    "{what} at the end: expected {expected:#x}, saw {seen:#x}"
                ))),
            };
        for global in (0..self.subject.program.globals.len()).map(Symbol::Global) {
            let start = self.interpreter.address_of(global);
            for (offset, byte) in (0..).zip(self.interpreter.read(start, REGION as u64)?) {
                differ(
                    format!("{global}+{offset}"),
                    byte.into(),
                    memory.read(start + offset, 1).unwrap_or(u128::MAX),
                )?;
            }
        }
        let returned = self
            .subject
            .machine
            .result(registers)
            .ok_or("there is no result")
            .map_err(Kind::Behaviour.with())?;
        differ("the result".into(), self.interpreter.results[0], returned)
    }
}
