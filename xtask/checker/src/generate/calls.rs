//! Signatures, calls and returns.

use super::Generator;
use crate::program::{Action, Bound, Exit, Op, Operand, Symbol, Type};

impl Generator {
    /// Parameters and results. They often repeat an earlier function's, which allows indirect and tail calls.
    pub(super) fn signature(&mut self) -> (Vec<Type>, Vec<Type>) {
        let count = self.random.pick(&[0, 1, 2, 2, 3, 3, 4, 6, 8, 12]);
        let mut parameters: Vec<_> = (0..count).map(|_| self.any_type()).collect();
        let count = self.random.pick(&[0, 1, 1, 1, 1, 2]);
        let mut results: Vec<_> = (0..count).map(|_| self.number_type()).collect();
        if results.iter().any(|ty| ty.bits() > 64) {
            results.truncate(1);
        }
        if let Some(earlier) = self
            .program
            .functions
            .last()
            .filter(|_| self.random.chance(60))
        {
            results.clone_from(&earlier.results);
            if self.random.chance(40) {
                parameters = earlier.parameters();
            }
        }
        (parameters, results)
    }

    pub(super) fn call(&mut self) {
        let left = self.body.budget.saturating_sub(self.body.cost);
        let affordable = (0..self.costs.len())
            .filter(|&callee| self.costs[callee] * self.body.weight <= left + 30);
        let Some(callee) = self.random.pick_recent(&affordable.collect::<Vec<_>>()) else {
            return;
        };
        for result in self.call_function(callee, false) {
            self.body.pool.push(result);
            self.describe(result);
        }
    }

    fn call_function(&mut self, index: usize, is_tail: bool) -> Vec<Operand> {
        self.body.cost += self.costs[index] * self.body.weight;
        let target = &self.program.functions[index];
        let (parameters, results) = (target.parameters(), target.results.clone());
        // A tail call must not be handed this frame's memory.
        let argument = |&ty: &Type| {
            if is_tail && ty.is_pointer() {
                self.constant(ty)
            } else {
                self.operand(ty)
            }
        };
        let args = parameters.iter().map(argument).collect();
        let callee = self.callee(index);
        let values: Vec<_> = results.iter().map(|&ty| self.new_value(ty)).collect();
        if !results.is_empty() && self.random.chance(15) {
            self.bind(results[0], Bound::NextResult(values[0]));
        }
        self.emit(Action::Call {
            results: values.clone(),
            callee,
            args,
            is_tail,
        });
        values.into_iter().map(Operand::Value).collect()
    }

    fn callee(&mut self, index: usize) -> Operand {
        let functions = &self.program.functions;
        let signature = |index: usize| (functions[index].parameters(), &functions[index].results);
        let twin = (0..index).rfind(|&other| signature(other) == signature(index));
        let address = |index| Operand::Symbol(Symbol::Function(index), 0);
        match twin {
            Some(twin) if self.random.chance(50) => {
                let condition = self.condition();
                self.apply(
                    Op::Select,
                    self.pointer,
                    &[condition, address(index), address(twin)],
                )
            }
            _ if self.random.chance(20) => self.load_from(
                self.pointer,
                Operand::Symbol(Symbol::Table, self.pointer.bytes() * index as u64),
                "",
            ),
            _ => address(index),
        }
    }

    /// Ends the block with a return, which depends on up to this many values.
    pub(super) fn leave(&mut self, most: usize) {
        if most > 0 {
            self.absorb(most);
        }
        let types = self.body.function.results.clone();
        let tail = self
            .program
            .functions
            .iter()
            .rposition(|callee| callee.results == types);
        let results = match tail {
            Some(callee) if self.random.chance(50) => {
                // A return inside a loop still runs only once.
                let weight = std::mem::replace(&mut self.body.weight, 1);
                let results = self.call_function(callee, true);
                self.body.weight = weight;
                results
            }
            _ => types.iter().map(|&ty| self.operand(ty)).collect(),
        };
        self.end_block(Exit::Return(results), Vec::new());
    }
}
