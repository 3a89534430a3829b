//! Reads a value from the program's memory, where a load found it or a store left it.
//!
//! Invariant: the result is an [`Op::Peek`], so a debugger that assigns to the variable cannot
//! write to the program's data by it.

use ir_core::{Op, Recipe, Type, ValueId};

use super::{Attempt, Found};

impl Attempt<'_, '_> {
    pub(super) fn try_memory(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        if !self.search.memory.is_ever_in_memory(value) {
            return None;
        }
        // `find` borrows all of `self`, so the list cannot stay borrowed across it.
        (0..self.search.memory.cells().len()).find_map(|index| {
            let cell = self.search.memory.cells()[index];
            if cell.value != value {
                return None;
            }
            let base = self.find(cell.base)?;
            if self.has_preemptible_symbol(base.expression) {
                return None;
            }
            let bits = self.peek(base, cell.offset.into(), ty.bits() as u16)?;
            self.operation(Op::Bitcast, ty, &[bits])
        })
    }

    /// Whether an expression names a symbol that the loader may bind to another module's copy. The
    /// code then uses that copy, while a debugger would read this module's own.
    fn has_preemptible_symbol(&self, expression: ValueId) -> bool {
        match self.search.expressions.recipe(expression) {
            Recipe::Symbol(symbol, _) => !self.search.program.symbols[symbol].is_near,
            recipe => {
                let mut operands = recipe.operands().iter();
                operands.any(|&operand| self.has_preemptible_symbol(operand))
            }
        }
    }

    /// The integer at `base + offset`. A debugger reads no more than an address's width at once.
    fn peek(&mut self, base: Found, offset: i64, bits: u16) -> Option<Found> {
        let address_type = self.search.program.target.address_type();
        let word_bits = address_type.bits() as u16;
        if bits > word_bits {
            let low = self.peek(base, offset, word_bits)?;
            let high = self.peek(base, offset + i64::from(word_bits / 8), bits - word_bits)?;
            return self.operation(Op::Concat, Type::Int(bits), &[low, high]);
        }
        let offset = Recipe::Const(offset as u64 & address_type.mask());
        let offset = self.leaf(address_type, offset);
        let address = self.operation(Op::Add, address_type, &[base, offset])?;
        self.operation(Op::Peek, Type::Int(bits), &[address])
    }
}
