//! Runs a program one instruction at a time, and knows the true bits of each variable in each frame.
//!
//! Invariant: a frame stands just before an instruction or exit. It stays at a call until the step after
//! the callee has returned.

mod arithmetic;
mod variables;

use std::ops::Range;

use rustc_hash::FxHashMap;
pub(crate) use variables::Bits;
use variables::{Contents, Source};

use crate::program::{
    Action, Binding, Block, Bound, Exit, Function, Inst, Operand, Position, Program, Symbol, Type,
};

/// The program did something that has no meaning, which is no fault of the compiler.
pub(crate) struct Undefined;

pub(crate) struct Interpreter<'a> {
    program: &'a Program,
    addresses: FxHashMap<Symbol, u64>,
    memory: FxHashMap<u64, u8>,
    /// Outermost first.
    pub(crate) frames: Vec<Frame<'a>>,
    /// What the outermost function returned.
    pub(crate) results: Vec<u128>,
}

pub(crate) struct Frame<'a> {
    pub(crate) function: &'a Function,
    block: &'a Block,
    next: usize,
    has_called: bool,
    values: Vec<u128>,
    slots: Vec<u64>,
    variables: Vec<Contents>,
}

impl<'a> Frame<'a> {
    /// `None` at what is only debug information.
    pub(crate) fn position(&self) -> Option<Position> {
        match self.block.insts.get(self.next) {
            Some(&Inst::Code(_, position)) => Some(position),
            Some(_) => None,
            None => Some(self.block.exit_position),
        }
    }

    fn action(&self) -> Option<&'a Action> {
        if let Inst::Code(action, _) = self.block.insts.get(self.next)? {
            Some(action)
        } else {
            None
        }
    }

    pub(crate) fn is_about_to_call(&self) -> bool {
        matches!(self.action(), Some(Action::Call { .. })) && !self.has_called
    }

    pub(crate) fn is_about_to_return(&self) -> bool {
        self.next == self.block.insts.len() && matches!(self.block.exit, Exit::Return(_))
    }
}

impl<'a> Interpreter<'a> {
    /// Stands at the start of `main`. Symbols are where the linker has put them.
    pub(crate) fn new(
        program: &'a Program,
        address_of: impl Fn(Symbol) -> Option<u64>,
    ) -> Option<Self> {
        let functions = (0..program.functions.len()).map(Symbol::Function);
        let globals = (0..program.globals.len()).map(Symbol::Global);
        let symbols = functions
            .clone()
            .chain(globals)
            .chain([Symbol::Table, Symbol::Revealed]);
        let addresses = symbols
            .map(|symbol| Some((symbol, address_of(symbol)?)))
            .collect::<Option<_>>()?;
        let (memory, frames, results) = Default::default();
        let mut this = Self {
            program,
            addresses,
            memory,
            frames,
            results,
        };
        for (index, bytes) in program.globals.iter().enumerate() {
            this.write(this.address_of(Symbol::Global(index)), *bytes);
        }
        let entry = |function| {
            this.address_of(function)
                .to_le_bytes()
                .into_iter()
                .take(program.address_size())
        };
        let table: Vec<_> = functions.flat_map(entry).collect();
        this.write(this.address_of(Symbol::Table), table);
        this.push(program.functions.last()?, &[]);
        Some(this)
    }

    pub(crate) fn address_of(&self, symbol: Symbol) -> u64 {
        self.addresses[&symbol]
    }

    pub(crate) fn top(&self) -> &Frame<'a> {
        self.frames.last().expect("the program is still running")
    }

    fn top_mut(&mut self) -> &mut Frame<'a> {
        self.frames
            .last_mut()
            .expect("the program is still running")
    }

    fn push(&mut self, function: &'a Function, arguments: &[u128]) {
        let (block, mut values) = (&function.blocks[0], vec![0; function.values.len()]);
        block
            .params
            .iter()
            .zip(arguments)
            .for_each(|(&param, &argument)| values[param] = argument);
        let slots = vec![0; function.slot_alignments.len()];
        let variables = vec![Contents::default(); function.variables.len()];
        self.frames.push(Frame {
            function,
            block,
            next: 0,
            has_called: false,
            values,
            slots,
            variables,
        });
    }

    /// Makes the call that the innermost frame is about to. Returns the callee.
    pub(crate) fn call(&mut self) -> Result<&'a Function, Undefined> {
        let Some(Action::Call { callee, args, .. }) = self.top().action() else {
            return Err(Undefined);
        };
        let (address, arguments) = (self.word(*callee)?, self.operands(args)?);
        let is_callee = |&index: &usize| self.address_of(Symbol::Function(index)) == address;
        let index = (0..self.program.functions.len())
            .find(is_callee)
            .ok_or(Undefined)?;
        self.top_mut().has_called = true;
        self.push(&self.program.functions[index], &arguments);
        Ok(self.top().function)
    }

    /// Runs one instruction or exit, which is no call yet to be made. `revealed` gives the last stack address
    /// that the real program has revealed.
    pub(crate) fn step(&mut self, revealed: impl FnOnce() -> u64) -> Result<(), Undefined> {
        let &Frame { block, next, .. } = self.top();
        match block.insts.get(next) {
            None => return self.exit(block),
            Some(Inst::Code(action, _)) => self.act(action, revealed)?,
            Some(Inst::Bind(binding)) => self.bind(binding)?,
            Some(Inst::Let(_)) => {}
        }
        self.top_mut().next += 1;
        Ok(())
    }

    fn act(&mut self, action: &Action, revealed: impl FnOnce() -> u64) -> Result<(), Undefined> {
        let function = self.top().function;
        match *action {
            Action::Compute(value) => {
                self.top_mut().values[value] = self.operand(Operand::Recomputed(value))?
            }
            Action::Load {
                result, address, ..
            } => {
                self.top_mut().values[result] = self.load(function.values[result].ty, address)?;
            }
            Action::Store { value, address, .. } => {
                let bytes = self.operand(value)?.to_le_bytes().into_iter();
                self.write(
                    self.word(address)?,
                    bytes.take(function.type_of(value).bytes() as usize),
                );
            }
            Action::Call { .. } => self.top_mut().has_called = false,
            Action::Copy { to, from, size, .. } => {
                let bytes = self.read(self.word(from)?, self.word(size)?)?;
                self.write(self.word(to)?, bytes);
            }
            Action::Fill { to, byte, size } => {
                let bytes =
                    std::iter::repeat_n(self.operand(byte)? as u8, self.word(size)? as usize);
                self.write(self.word(to)?, bytes);
            }
            Action::Allocate { .. } => {}
            Action::Reveal(Operand::Slot(slot, _)) => self.top_mut().slots[slot] = revealed(),
            Action::Reveal(Operand::Value(value)) => {
                self.top_mut().values[value] = revealed().into()
            }
            Action::Reveal(_) => return Err(Undefined),
        }
        Ok(())
    }

    fn bind(
        &mut self,
        &Binding {
            variable,
            fragment,
            to,
        }: &Binding,
    ) -> Result<(), Undefined> {
        let function = self.top().function;
        let source = match to {
            Bound::Unknown | Bound::Undefined(_) | Bound::Lost(_) => Source::Unknown,
            Bound::Value(operand) => Source::Value(self.operand(operand)?),
            Bound::Memory(address) => Source::Memory(self.word(address)?),
            Bound::NextLoad { result, address } => {
                Source::Value(self.load(function.values[result].ty, address)?)
            }
            Bound::NextResult(result) => Source::Awaited(result),
        };
        let (offset, bits) = fragment.unwrap_or((0, function.variables[variable].ty.bits()));
        let contents = &mut self.top_mut().variables[variable];
        contents.bind((offset, bits), source);
        // A narrower value is zero-extended, so the bits above it are known even when it is not.
        if let Bound::Lost(value) | Bound::NextResult(value) = to
            && let width = function.values[value].ty.bits()
            && width < bits
        {
            contents.bind((offset + width, bits - width), Source::Value(0));
        }
        Ok(())
    }

    fn exit(&mut self, block: &'a Block) -> Result<(), Undefined> {
        let function = self.top().function;
        let case =
            |cases: &[Vec<u64>], number| cases.iter().position(|cases| cases.contains(&number));
        let taken = match &block.exit {
            Exit::Return(results) => {
                self.leave(self.operands(results)?);
                return Ok(());
            }
            Exit::Jump => 0,
            Exit::Branch(condition) => usize::from(self.operand(*condition)? == 0),
            Exit::Switch(number, cases) => case(cases, self.word(*number)?).unwrap_or(0),
            Exit::Table(number, cases) => case(cases, self.word(*number)?).ok_or(Undefined)?,
            Exit::Indirect(address) => {
                let label = Some(self.operand(*address)? as u32);
                block
                    .edges
                    .iter()
                    .position(|edge| function.blocks[edge.target].label == label)
                    .ok_or(Undefined)?
            }
        };
        let edge = &block.edges[taken];
        let (arguments, frame) = (self.operands(&edge.args)?, self.top_mut());
        (frame.block, frame.next) = (&function.blocks[edge.target], 0);
        frame
            .block
            .params
            .iter()
            .zip(arguments)
            .for_each(|(&param, argument)| frame.values[param] = argument);
        Ok(())
    }

    fn leave(&mut self, returned: Vec<u128>) {
        self.frames.pop();
        let Some(caller) = self.frames.last_mut() else {
            self.results = returned;
            return;
        };
        let Some(Action::Call { results, .. }) = caller.action() else {
            unreachable!("a caller waits at its call")
        };
        for (&result, value) in results.iter().zip(returned) {
            caller.values[result] = value;
            caller
                .variables
                .iter_mut()
                .for_each(|contents| contents.resolve(result, value));
        }
    }

    fn operand(&self, operand: Operand) -> Result<u128, Undefined> {
        let frame = self.top();
        Ok(match operand {
            Operand::Value(value) => frame.values[value],
            Operand::Recomputed(value) => {
                let value = &frame.function.values[value];
                let (op, operands) = value.recipe.as_ref().ok_or(Undefined)?;
                let mut inputs = [0; 3];
                for (input, &operand) in inputs.iter_mut().zip(operands) {
                    *input = self.operand(operand)?;
                }
                arithmetic::compute(*op, value.ty, frame.function.type_of(operands[0]), inputs)
                    .ok_or(Undefined)?
            }
            Operand::Constant(_, bits) => bits.into(),
            Operand::Symbol(symbol, offset) => (self.address_of(symbol) + offset).into(),
            Operand::Slot(slot, offset) => (frame.slots[slot] + offset).into(),
            Operand::Label(label) => label.into(),
        })
    }

    fn operands(&self, operands: &[Operand]) -> Result<Vec<u128>, Undefined> {
        operands
            .iter()
            .map(|&operand| self.operand(operand))
            .collect()
    }

    fn word(&self, operand: Operand) -> Result<u64, Undefined> {
        Ok(self.operand(operand)? as u64)
    }

    pub(crate) fn read(&self, address: u64, size: u64) -> Result<Vec<u8>, Undefined> {
        (address..address + size)
            .map(|address| self.memory.get(&address).copied().ok_or(Undefined))
            .collect()
    }

    fn load(&self, ty: Type, address: Operand) -> Result<u128, Undefined> {
        let bytes = self.read(self.word(address)?, ty.bytes())?;
        Ok(bytes
            .iter()
            .rfold(0, |value, &byte| value << 8 | u128::from(byte)))
    }

    fn write(&mut self, address: u64, bytes: impl IntoIterator<Item = u8>) {
        self.memory.extend((address..).zip(bytes));
    }

    /// The bytes that the next instruction changes.
    fn about_to_write(&self) -> Option<Range<u64>> {
        let (to, size) = match *self.top().action()? {
            Action::Store { value, address, .. } => {
                (address, self.top().function.type_of(value).bytes())
            }
            Action::Copy { to, size, .. } | Action::Fill { to, size, .. } => {
                (to, self.word(size).ok()?)
            }
            _ => return None,
        };
        let start = self.word(to).ok()?;
        Some(start..start + size)
    }

    /// What a variable holds. A store can take the machine several instructions, so the bytes that one is in
    /// the middle of changing are whatever `real_byte` finds at their true address.
    pub(crate) fn truth(
        &self,
        frame: usize,
        variable: usize,
        real_byte: impl Fn(u64) -> Option<u8>,
    ) -> Bits {
        self.frames[frame].variables[variable].bits(|address| match self.about_to_write() {
            Some(changing) if changing.contains(&address) => real_byte(address),
            _ => self.memory.get(&address).copied(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_programs_end_and_do_nothing_undefined() {
        for seed in 0..100 {
            let program = crate::generate::generate(seed, if seed % 2 == 0 { 64 } else { 32 });
            let address_of = |symbol| match symbol {
                Symbol::Function(index) => Some(0x1000 + index as u64),
                Symbol::Global(index) => Some(0x2000 + 0x100 * index as u64),
                _ => Some(0x3000),
            };
            let mut interpreter = Interpreter::new(&program, address_of).unwrap();
            for steps in 1.. {
                let Some(frame) = interpreter.frames.last() else {
                    break;
                };
                let is_defined = if frame.is_about_to_call() {
                    interpreter.call().is_ok()
                } else {
                    interpreter.step(|| 0x10000 * steps).is_ok()
                };
                assert!(is_defined && steps < 20_000, "seed {seed}, step {steps}");
            }
            assert_eq!(interpreter.results.len(), 1);
        }
    }
}
