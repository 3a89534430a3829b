//! A compiled program, and the checks that do not depend on where it is stopped: of its unwind
//! tables, and of its results.

use std::fmt::Display;

use rustc_hash::FxHashMap;

use crate::debugger::{FrameView, Image, Subprogram};
use crate::interpret::Interpreter;
use crate::listing::Instruction;
use crate::machine::{Convention, Machine, Memory, Process, Registers, ReturnPoint};
use crate::program::{Program, REGION_SIZE, Symbol, Type};
use crate::report::{Fault, FaultKind};

/// No generated program runs nearly this many instructions.
pub(crate) const MAX_INSTRUCTIONS: u64 = 100_000;

/// A compiled program, and all that is known of it before it runs.
#[derive(Clone, Copy)]
pub(crate) struct Compiled<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) program: &'a Program,
    pub(crate) image: &'a Image,
    /// The machine instructions, by address.
    pub(crate) instructions: &'a FxHashMap<u64, Instruction>,
}

/// How a real call was seen to begin.
pub(crate) struct Entry {
    /// The registers at the function's first instruction.
    pub(crate) registers: Registers,
    pub(crate) return_point: ReturnPoint,
}

impl<'a> Compiled<'a> {
    /// An interpreter at the start of `main`, whose symbols are where the real program has them.
    pub(crate) fn interpreter(self, process: &dyn Process) -> Result<Interpreter<'a>, Fault> {
        let address_of = |symbol| self.address_of(symbol, process);
        let interpreter = Interpreter::new(self.program, address_of);
        interpreter.ok_or_else(|| Fault::build("a symbol is missing"))
    }

    /// What a pointer to a symbol holds. A pointer to a Wasm function is not the address of its
    /// code, so function pointers are read from the program's table.
    fn address_of(self, symbol: Symbol, process: &dyn Process) -> Option<u64> {
        let Symbol::Function(index) = symbol else {
            return self.image.symbols.get(&symbol.to_string()).copied();
        };
        let table = self.address_of(Symbol::Table, process)?;
        let size = self.program.address_size();
        let pointer = Memory::of(process).read(table + (index * size) as u64, size)?;
        Some(pointer as u64)
    }

    /// A fault whose message begins with an address, its function and its line.
    pub(crate) fn fault(self, kind: FaultKind, address: u64, message: impl Display) -> Fault {
        let functions = self.image.function_names.iter();
        let containing = functions.filter(|&(&start, _)| start <= address).max();
        let function = match containing {
            Some((start, name)) => format!("{name}+{:#x}, ", address - start),
            None => String::new(),
        };
        let instruction = self.instructions.get(&address);
        let line = match instruction.and_then(|instruction| instruction.line) {
            Some(line) => format!(", line {line}"),
            None => String::new(),
        };
        Fault::new(kind, format!("at {function}{address:#x}{line}: {message}"))
    }

    /// The last stack address that the real program has revealed.
    pub(crate) fn revealed(self, memory: &Memory) -> u64 {
        let address = self.image.symbols[&Symbol::Revealed.to_string()];
        let word = memory.read(address, self.program.address_size());
        word.unwrap_or(0) as u64
    }

    /// A frame of `function`, as a debugger sees it with these registers.
    pub(crate) fn view(
        self,
        function: &'a Subprogram,
        entry: &'a Entry,
        registers: &'a Registers,
        memory: &'a Memory,
    ) -> FrameView<'a> {
        FrameView {
            machine: self.machine,
            image: self.image,
            memory,
            function,
            registers,
            entry: &entry.registers,
            cfa: entry.return_point.cfa,
        }
    }

    /// The address at which a debugger looks up a frame. Unwinding gives the address after a call,
    /// so it takes the byte before that. A Wasm engine gives the address of the call itself.
    pub(crate) fn lookup_address(self, registers: &Registers, is_outer: bool) -> u64 {
        let has_registers = self.machine.convention().is_some();
        registers.pc - u64::from(is_outer && has_registers)
    }

    /// Finds and checks the registers of the caller of a frame that is looked up at `pc`, while the
    /// machine stands at `stop`.
    pub(crate) fn unwind(
        self,
        entry: &Entry,
        pc: u64,
        stop: u64,
        registers: &Registers,
        memory: &Memory,
    ) -> Result<Registers, Fault> {
        let fault = |error: &dyn Display| {
            let message = format!("unwinding {pc:#x}: {error}");
            self.fault(FaultKind::Unwinding, stop, message)
        };
        let Some(convention) = self.machine.convention() else {
            let caller = registers.wasm_caller();
            return caller.ok_or_else(|| fault(&"the engine shows no caller"));
        };
        let unwound = self.image.unwind(convention, pc, registers, memory);
        let caller = unwound.map_err(|error| fault(&error))?;
        check_caller(entry, &caller, convention).map_err(|error| fault(&error))?;
        Ok(caller)
    }

    /// Compares what `main` returns, and all that the program leaves in its globals.
    pub(crate) fn compare_results(
        self,
        interpreter: &Interpreter,
        registers: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        for global in self.program.global_symbols() {
            let start = interpreter.address_of(global);
            let expected = interpreter.read(start, REGION_SIZE as u64)?;
            for (offset, byte) in (0..).zip(expected) {
                // A byte that cannot be read gets a value that no byte has.
                let seen = memory.read(start + offset, 1).unwrap_or(u128::MAX);
                compare_result(&format!("{global}+{offset}"), byte.into(), seen)?;
            }
        }
        let Some(returned) = self.machine.result(registers) else {
            return Err(Fault::behaviour("there is no result"));
        };
        compare_result("the result", interpreter.results[0], returned)
    }
}

/// Checks that the registers which unwinding gave agree with how the frame was seen to begin.
fn check_caller(
    entry: &Entry,
    caller: &Registers,
    convention: &dyn Convention,
) -> Result<(), String> {
    let expected = entry.return_point;
    let seen = convention.point_of(caller);
    if seen != expected {
        return Err(format!("expected {expected:x?}, saw {seen:x?}"));
    }
    for &register in convention.preserved() {
        let expected = entry.registers.values[usize::from(register)];
        let seen = caller.values[usize::from(register)];
        if seen != expected {
            return Err(format!(
                "register {register}: expected {expected:#x}, saw {seen:#x}"
            ));
        }
    }
    Ok(())
}

fn compare_result(what: &str, expected: u128, seen: u128) -> Result<(), Fault> {
    if Type::I64.agree(expected, seen) {
        return Ok(());
    }
    let message = format!("{what} at the end: expected {expected:#x}, saw {seen:#x}");
    Err(Fault::behaviour(message))
}
