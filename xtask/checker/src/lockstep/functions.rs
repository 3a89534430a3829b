//! Matches the functions and variables of a program with those of its debug information.

use crate::compiled::Compiled;
use crate::debugger::{self, Subprogram};
use crate::program::{Function, Variable};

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
}
