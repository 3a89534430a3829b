//! Generates signatures, calls and returns.

use super::{Generator, Signature};
use crate::program::{Access, Action, Bound, Exit, Op, Operand, Symbol};

/// By how many instructions a call may exceed what is left of the caller's budget.
const BUDGET_SLACK: usize = 30;

impl Generator {
    /// Chooses a signature. It often repeats the previous function's, which allows indirect and
    /// tail calls.
    pub(super) fn signature(&mut self) -> Signature {
        let count = self.random.pick(&[0, 1, 2, 2, 3, 3, 4, 6, 8, 12]);
        let mut parameters: Vec<_> = (0..count).map(|_| self.any_type()).collect();
        let count = self.random.pick(&[0, 1, 1, 1, 1, 2]);
        let mut results: Vec<_> = (0..count).map(|_| self.number_type()).collect();
        // A wide result takes two registers, so there may be no room for another.
        if results.iter().any(|ty| ty.bits() > 64) {
            results.truncate(1);
        }
        if let Some(previous) = self.program.functions.last()
            && self.random.chance(60)
        {
            results.clone_from(&previous.results);
            if self.random.chance(40) {
                parameters = previous.parameters();
            }
        }
        Signature {
            parameters,
            results,
        }
    }

    /// Calls an earlier function, if the budget allows any.
    pub(super) fn call(&mut self) {
        let allowance = self.body.budget.saturating_sub(self.body.cost) + BUDGET_SLACK;
        let is_affordable = |&callee: &usize| self.costs[callee] * self.body.frequency <= allowance;
        let affordable: Vec<_> = (0..self.costs.len()).filter(is_affordable).collect();
        let Some(callee) = self.random.pick_recent(&affordable) else {
            return;
        };
        for result in self.call_function(callee, false) {
            self.body.available.push(result);
            self.maybe_bind(result);
        }
    }

    /// Calls the function with this index, and returns the results.
    fn call_function(&mut self, index: usize, is_tail: bool) -> Vec<Operand> {
        self.body.cost += self.costs[index] * self.body.frequency;
        let function = &self.program.functions[index];
        let result_types = function.results.clone();
        let mut args = Vec::new();
        for ty in function.parameters() {
            // A tail call must not get an address in this frame.
            let needs_global = is_tail && ty.is_pointer();
            let arg = if needs_global {
                self.constant(ty)
            } else {
                self.operand(ty)
            };
            args.push(arg);
        }
        let callee = self.callee(index);
        let results: Vec<_> = result_types.iter().map(|&ty| self.new_value(ty)).collect();
        if !results.is_empty() && self.random.chance(15) {
            self.bind_some_variable(result_types[0], Bound::NextResult(results[0]));
        }
        self.emit(Action::Call {
            results: results.clone(),
            callee,
            args,
            is_tail,
        });
        results.into_iter().map(Operand::Value).collect()
    }

    /// The address to call for a function: its symbol, a load from the table, or a choice between
    /// it and an earlier function with the same signature.
    fn callee(&mut self, index: usize) -> Operand {
        let functions = &self.program.functions;
        let signature = |index: usize| (functions[index].parameters(), &functions[index].results);
        let alternative = (0..index).rfind(|&other| signature(other) == signature(index));
        let address = |index| Operand::Symbol(Symbol::Function(index), 0);
        if let Some(alternative) = alternative
            && self.random.chance(50)
        {
            let operands = [self.condition(), address(index), address(alternative)];
            return self.apply(Op::Select, self.pointer_type, &operands);
        }
        if self.random.chance(20) {
            let entry = Operand::Symbol(Symbol::Table, self.pointer_type.bytes() * index as u64);
            return self.load_from(self.pointer_type, entry, Access::Plain);
        }
        address(index)
    }

    /// Ends the block with a return or a tail call. Up to `most_alive` values stay alive until
    /// then.
    pub(super) fn end_with_return(&mut self, most_alive: usize) {
        if most_alive > 0 {
            self.update_checksum(most_alive);
        }
        let types = self.body.function.results.clone();
        let mut functions = self.program.functions.iter();
        let tail_callee = functions.rposition(|callee| callee.results == types);
        let results = match tail_callee {
            Some(callee) if self.random.chance(50) => {
                // A return inside a loop still runs only once.
                let frequency = self.body.frequency;
                self.body.frequency = 1;
                let results = self.call_function(callee, true);
                self.body.frequency = frequency;
                results
            }
            _ => types.iter().map(|&ty| self.operand(ty)).collect(),
        };
        self.end_block(Exit::Return(results), Vec::new());
    }
}
