//! Runs a program one instruction at a time, and knows the true bits of each variable in each
//! frame.
//!
//! Invariant: a frame stands just before an instruction or exit. It stays at a call until the step
//! after the callee has returned.

mod arithmetic;
mod frame;
mod regions;
mod variables;
mod vectors;

use std::ops::Range;

use frame::Frame;
pub(crate) use regions::Region;
use regions::Regions;
use rustc_hash::FxHashMap;
use variables::Source;

use crate::bits::Bits;
use crate::program::{
    Action, Binding, Block, Bound, ByValue, Exit, Fragment, Function, Inst, Operand, Program,
    Symbol, Type, ValueId, VariableId, little_endian, low_bits,
};

/// The program has undefined behaviour, which is not the compiler's fault.
pub(crate) struct Undefined;

/// The state of a program, as its source defines it.
pub(crate) struct Interpreter<'a> {
    program: &'a Program,
    /// The address of each symbol in the real program, so that pointers have the same bits in both.
    addresses: FxHashMap<Symbol, u64>,
    /// The bytes that have been written. Reading any other is undefined.
    memory: FxHashMap<u64, u8>,
    pub(crate) regions: Regions,
    /// The call stack, outermost first.
    pub(crate) frames: Vec<Frame<'a>>,
    /// What the outermost function returned.
    pub(crate) results: Vec<u128>,
}

impl<'a> Interpreter<'a> {
    /// An interpreter at the start of `main`, or `None` if `address_of` does not know some symbol.
    pub(crate) fn new(
        program: &'a Program,
        address_of: impl Fn(Symbol) -> Option<u64>,
    ) -> Option<Self> {
        let mut addresses = FxHashMap::default();
        let symbols = program.function_symbols().chain(program.global_symbols());
        for symbol in symbols.chain([Symbol::Table, Symbol::Revealed]) {
            addresses.insert(symbol, address_of(symbol)?);
        }
        let main = program.functions.last()?;
        let mut interpreter = Self {
            program,
            addresses,
            memory: FxHashMap::default(),
            regions: Regions::default(),
            frames: Vec::new(),
            results: Vec::new(),
        };
        interpreter.initialise_data();
        interpreter.push_frame(main, Vec::new());
        Some(interpreter)
    }

    /// Writes the globals and the table of functions into memory.
    fn initialise_data(&mut self) {
        let program = self.program;
        for (global, bytes) in program.global_symbols().zip(&program.globals) {
            self.write(self.address_of(global), bytes);
        }
        let mut table = Vec::new();
        for function in program.function_symbols() {
            let bytes = self.address_of(function).to_le_bytes();
            table.extend(&bytes[..program.address_size()]);
        }
        self.write(self.address_of(Symbol::Table), &table);
    }

    pub(crate) fn address_of(&self, symbol: Symbol) -> u64 {
        self.addresses[&symbol]
    }

    /// The innermost frame.
    pub(crate) fn top(&self) -> &Frame<'a> {
        self.frames.last().expect("the program is still running")
    }

    fn top_mut(&mut self) -> &mut Frame<'a> {
        self.frames
            .last_mut()
            .expect("the program is still running")
    }

    /// Makes the call at which the innermost frame stands, and returns the callee.
    pub(crate) fn call(&mut self) -> Result<&'a Function, Undefined> {
        let Some(Action::Call { callee, args, .. }) = self.top().action() else {
            return Err(Undefined);
        };
        let address = self.word(*callee)?;
        let arguments = self.operands(args)?;
        let mut functions = self.program.function_symbols();
        let index = functions.position(|symbol| self.address_of(symbol) == address);
        let callee = &self.program.functions[index.ok_or(Undefined)?];
        self.top_mut().has_called = true;
        self.push_frame(callee, arguments);
        Ok(callee)
    }

    /// Enters a function, with fresh memory for its slots and for what it takes by value.
    fn push_frame(&mut self, function: &'a Function, mut arguments: Vec<u128>) {
        for &ByValue {
            index,
            size,
            holds_pointer,
        } in &function.by_value
        {
            let copy = self.regions.allocate(size, holds_pointer);
            self.copy(copy, arguments[index] as u64, size);
            arguments[index] = copy.into();
        }
        let slots = function.slots.iter();
        let slots = slots.map(|slot| self.regions.allocate(slot.size, slot.holds_pointer));
        let frame = Frame::new(function, &arguments, slots.collect());
        self.frames.push(frame);
    }

    /// Runs one instruction or exit. A call must have been made by [`Self::call`] and have
    /// returned. `revealed` gives the last stack address that the real program has revealed.
    pub(crate) fn step(&mut self, revealed: impl FnOnce() -> u64) -> Result<(), Undefined> {
        let &Frame { block, next, .. } = self.top();
        match block.insts.get(next) {
            None => return self.run_exit(block),
            Some(Inst::Code(action, _)) => self.run_action(action, revealed)?,
            Some(Inst::Bind(binding)) => self.bind(binding)?,
            Some(Inst::Let(_)) => {}
        }
        self.top_mut().next += 1;
        Ok(())
    }

    /// Runs an instruction. For a call, the callee has already run and stored the results.
    fn run_action(
        &mut self,
        action: &Action,
        revealed: impl FnOnce() -> u64,
    ) -> Result<(), Undefined> {
        let function = self.top().function;
        match *action {
            Action::Statement => {}
            Action::Compute(value) => self.top_mut().values[value] = self.recompute(value)?,
            Action::Load {
                result, address, ..
            } => {
                let loaded = self.load(function.values[result].ty, address)?;
                self.top_mut().values[result] = loaded;
            }
            Action::Store { value, address, .. } => {
                let bytes = self.operand(value)?.to_le_bytes();
                let size = function.type_of(value).bytes() as usize;
                self.write(self.word(address)?, &bytes[..size]);
            }
            Action::Call { .. } => self.top_mut().has_called = false,
            Action::Copy { to, from, size, .. } => {
                self.copy(self.word(to)?, self.word(from)?, self.word(size)?);
            }
            Action::Fill { to, byte, size } => {
                let bytes = vec![self.operand(byte)? as u8; self.word(size)? as usize];
                self.write(self.word(to)?, &bytes);
            }
            // The result gets its value from the `Reveal` that follows.
            Action::Allocate { .. } => {}
            Action::Reveal(Operand::Slot(slot, _)) => self.top_mut().slots[slot] = revealed(),
            Action::Reveal(Operand::Value(value)) => {
                self.top_mut().values[value] = revealed().into()
            }
            Action::Reveal(_) => return Err(Undefined),
        }
        Ok(())
    }

    /// Evaluates a binding at once. Only a binding to memory follows later changes.
    fn bind(&mut self, binding: &Binding) -> Result<(), Undefined> {
        let function = self.top().function;
        let source = match binding.to {
            Bound::Unknown | Bound::Undefined(_) | Bound::Lost(_) => Source::Unknown,
            Bound::Value(operand) => Source::Value(self.operand(operand)?),
            Bound::Memory(address) => Source::Memory(self.word(address)?),
            Bound::NextLoad { result, address } => {
                Source::Value(self.load(function.values[result].ty, address)?)
            }
            Bound::NextResult(result) => Source::PendingResult(result),
        };
        let whole = Fragment {
            offset: 0,
            bits: function.variables[binding.variable].ty.bits(),
        };
        let fragment = binding.fragment.unwrap_or(whole);
        let contents = &mut self.top_mut().variables[binding.variable];
        contents.bind(fragment, source);
        // A narrower value is zero-extended, so the bits above it are known even when it is not.
        if let Bound::Lost(value) | Bound::NextResult(value) = binding.to {
            let width = function.values[value].ty.bits();
            if width < fragment.bits {
                let above = Fragment {
                    offset: fragment.offset + width,
                    bits: fragment.bits - width,
                };
                contents.bind(above, Source::Value(0));
            }
        }
        Ok(())
    }

    /// Leaves a block by one of its edges, or returns.
    fn run_exit(&mut self, block: &'a Block) -> Result<(), Undefined> {
        let function = self.top().function;
        let edge_for =
            |cases: &[Vec<u64>], number| cases.iter().position(|it| it.contains(&number));
        let taken = match &block.exit {
            Exit::Return(results) => {
                let results = self.operands(results)?;
                self.return_to_caller(results);
                return Ok(());
            }
            Exit::Jump => 0,
            Exit::Branch(condition) => usize::from(self.operand(*condition)? == 0),
            Exit::Switch(number, cases) => edge_for(cases, self.word(*number)?).unwrap_or(0),
            Exit::Table(number, cases) => edge_for(cases, self.word(*number)?).ok_or(Undefined)?,
            Exit::Indirect(address) => {
                let label = Some(self.operand(*address)? as u32);
                let mut targets = block.edges.iter().map(|edge| &function.blocks[edge.target]);
                targets
                    .position(|target| target.label == label)
                    .ok_or(Undefined)?
            }
        };
        let edge = &block.edges[taken];
        let arguments = self.operands(&edge.args)?;
        self.top_mut().jump_to(edge.target, &arguments);
        Ok(())
    }

    /// Pops the innermost frame, and gives its results to the call and to the variables that wait
    /// for them.
    fn return_to_caller(&mut self, returned: Vec<u128>) {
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
            for contents in &mut caller.variables {
                contents.resolve(result, value);
            }
        }
    }

    fn operand(&self, operand: Operand) -> Result<u128, Undefined> {
        let frame = self.top();
        Ok(match operand {
            Operand::Value(value) => frame.values[value],
            Operand::Recomputed(value) => self.recompute(value)?,
            Operand::Constant(_, bits) => bits.into(),
            Operand::Lanes(_, bits) | Operand::Indices(_, bits) => bits,
            Operand::Symbol(symbol, offset) => (self.address_of(symbol) + offset).into(),
            Operand::Slot(slot, offset) => (frame.slots[slot] + offset).into(),
            // A label's address only ever chooses an edge, so its number can stand for it.
            Operand::Label(label) => label.into(),
        })
    }

    /// Evaluates a value's recipe on the current values of its operands.
    fn recompute(&self, value: ValueId) -> Result<u128, Undefined> {
        let function = self.top().function;
        let value = &function.values[value];
        let recipe = value.recipe.as_ref().ok_or(Undefined)?;
        let mut inputs = [0; 3];
        for (input, &operand) in inputs.iter_mut().zip(&recipe.operands) {
            *input = self.operand(operand)?;
        }
        let input_type = function.type_of(recipe.operands[0]);
        if value.ty.is_vector() || input_type.is_vector() {
            let types = recipe.operands.iter().map(|&it| function.type_of(it));
            let operands: Vec<_> = types.zip(inputs).collect();
            return vectors::compute(recipe.op, value.ty, &operands).ok_or(Undefined);
        }
        arithmetic::compute(recipe.op, value.ty, input_type, inputs).ok_or(Undefined)
    }

    fn operands(&self, operands: &[Operand]) -> Result<Vec<u128>, Undefined> {
        operands
            .iter()
            .map(|&operand| self.operand(operand))
            .collect()
    }

    /// Evaluates an address, a size or another operand of at most 64 bits.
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
        Ok(little_endian(&bytes))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.memory.extend((address..).zip(bytes.iter().copied()));
    }

    /// Copies bytes. One that was never written makes its copy count as never written.
    fn copy(&mut self, to: u64, from: u64, size: u64) {
        let bytes: Vec<_> = (from..from + size).map(|at| self.byte(at)).collect();
        for (address, byte) in (to..).zip(bytes) {
            match byte {
                Some(byte) => self.memory.insert(address, byte),
                None => self.memory.remove(&address),
            };
        }
    }

    /// The byte at an address, if it has been written.
    pub(crate) fn byte(&self, address: u64) -> Option<u8> {
        self.memory.get(&address).copied()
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

    /// The true bits of a variable in some frame. The machine may take several instructions for one
    /// store, so the bytes that the next instruction changes are taken from the real program,
    /// through `real_byte`.
    pub(crate) fn truth(
        &self,
        frame: usize,
        variable: VariableId,
        real_byte: impl Fn(u64) -> Option<u8>,
    ) -> Bits {
        let contents = &self.frames[frame].variables[variable];
        contents.bits(|address| match self.about_to_write() {
            Some(changing) if changing.contains(&address) => real_byte(address),
            _ => self.byte(address),
        })
    }

    /// The true bits of a variable from bit `start` on, between two instructions. Only a variable
    /// that lies whole in memory can be wider than [`Bits`].
    pub(crate) fn truth_from(&self, frame: usize, variable: VariableId, start: u32) -> Bits {
        let frame = &self.frames[frame];
        let skipped = u64::from(start / 8);
        let bits = frame.variables[variable].bits(|address| self.byte(address + skipped));
        let size = frame.function.variables[variable].ty.bits();
        bits.within(low_bits(size - start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::Style;

    #[test]
    fn generated_programs_end_and_do_nothing_undefined() {
        for seed in 0..200 {
            let address_bits = if seed % 2 == 0 { 64 } else { 32 };
            let style = if seed < 100 {
                Style::Ssa
            } else {
                Style::FrontEnd
            };
            let program = crate::generate::generate(seed, address_bits, style, seed % 3 == 0);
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
