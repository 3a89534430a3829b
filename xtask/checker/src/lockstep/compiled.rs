//! A compiled program, and how its functions and variables match those of its debug information.

use std::fmt::Display;

use rustc_hash::FxHashMap;

use crate::debugger::{self, Image, Subprogram};
use crate::listing::Instruction;
use crate::machine::{Machine, Memory, Process};
use crate::program::{Function, Program, Symbol, Variable};
use crate::report::{Fault, FaultKind};

/// A compiled program, and all that is known of it before it runs.
#[derive(Clone, Copy)]
pub(crate) struct Compiled<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) program: &'a Program,
    pub(crate) image: &'a Image,
    /// The machine instructions, by address.
    pub(crate) instructions: &'a FxHashMap<u64, Instruction>,
}

/// A function of the program, and its debug information.
pub(super) struct CompiledFunction<'a> {
    pub(super) source: &'a Function,
    pub(super) subprogram: &'a Subprogram,
    /// For each variable of the source, its DIE if it has one.
    pub(super) dies: Vec<Option<&'a debugger::Variable>>,
}

impl<'a> Compiled<'a> {
    /// Finds the debug information of each function.
    pub(super) fn match_functions(self) -> Result<Vec<CompiledFunction<'a>>, String> {
        let functions = self.program.functions.iter();
        functions
            .map(|source| self.match_function(source))
            .collect()
    }

    fn match_function(self, source: &'a Function) -> Result<CompiledFunction<'a>, String> {
        let name = self.program.name_of(source);
        let mut subprograms = self.image.functions.iter();
        let Some(subprogram) = subprograms.find(|subprogram| subprogram.name == name) else {
            return Err(format!("{name} is not described"));
        };
        let mut dies = vec![None; source.variables.len()];
        for die in &subprogram.variables {
            // The line of the inlined call distinguishes the instances of one variable.
            let is_described = |variable: &Variable| {
                let call = source.scopes[variable.scope].inlined_at;
                let has_name = self.program.entities[variable.entity].name == die.name;
                has_name && call.map(|call| call.line) == die.call_line
            };
            match source.variables.iter().position(is_described) {
                Some(index) if dies[index].is_none() => dies[index] = Some(die),
                _ => return Err(format!("{name} has an entry too many for {}", die.name)),
            }
        }
        Ok(CompiledFunction {
            source,
            subprogram,
            dies,
        })
    }

    /// What a pointer to a symbol holds. A pointer to a Wasm function is not the address of its
    /// code, so function pointers are read from the program's table.
    pub(super) fn address_of(self, symbol: Symbol, process: &dyn Process) -> Option<u64> {
        let Symbol::Function(index) = symbol else {
            return self.image.symbols.get(&symbol.to_string()).copied();
        };
        let table = self.address_of(Symbol::Table, process)?;
        let size = self.program.address_size();
        let pointer = Memory::of(process).read(table + (index * size) as u64, size)?;
        Some(pointer as u64)
    }

    /// A fault whose message begins with an address, its function and its line.
    pub(super) fn fault(self, kind: FaultKind, address: u64, message: impl Display) -> Fault {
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
}
