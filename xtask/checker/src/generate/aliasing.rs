//! Generates code in which variables can be shown only from memory, and code that changes that
//! memory behind their backs: stores through other pointers, callees, and slots that escape.
//!
//! A *private* slot is not revealed, so the interpreter does not know its real address. No variable
//! is therefore bound to a pointer into one.
//!
//! Invariant: every promise to the compiler is true by construction, and stays so if code is removed.

use super::values::integer;
use super::{Generator, Signature};
use crate::program::{
    Access, Accessor, Action, Bound, Exit, Op, Operand, REGION_SIZE, ScopeId, Slot, Symbol, Type,
};

const WORD_SIZE: u64 = 8;
/// The types that are loaded and stored. Each function has a variable of each.
pub(super) const WORD_TYPES: [Type; 4] = [Type::Int(8), Type::Int(16), Type::Int(32), Type::I64];
const ACCESSOR_BUDGET: usize = 20;

impl Generator {
    /// Adds the program's first functions, one of each kind. Each takes a pointer and a number.
    pub(super) fn accessors(&mut self) {
        for is_confined in [true, false] {
            for writes in [false, true] {
                self.accessor(Accessor {
                    writes,
                    is_confined,
                });
            }
        }
    }

    /// Its pointer reaches only the first half of a region, and so never the checksum.
    fn accessor(&mut self, accessor: Accessor) {
        let signature = Signature {
            parameters: vec![self.pointer_type, Type::I64],
            results: vec![Type::I64],
        };
        let params = self.begin_function(signature, ACCESSOR_BUDGET);
        let pointer = self.body.available.remove(0);
        self.body.function.accessor = Some(accessor);
        let entity = self.body.function.scopes[ScopeId::ROOT].entity;
        let stand_in = self.constant(self.pointer_type);
        self.declare_locals(entity, &[stand_in, params[1]]);

        for _ in 0..2 {
            let address = self.within(pointer);
            let digest = self.load_and_forget(Type::I64, address, Access::Plain);
            self.body.available.push(digest);
        }
        // An earlier accessor does no more than this one may.
        if let Some(callee) = self.program.functions.len().checked_sub(1) {
            let callee = if accessor.writes { callee } else { 0 };
            self.call_accessor(callee, pointer);
        }
        if accessor.writes {
            self.invert_word(pointer);
            let address = self.within(pointer);
            self.store_and_forget(address);
        }
        if !accessor.is_confined {
            self.update_checksum(2);
        }
        let result = self.sum_of_values(4);
        self.end_block(Exit::Return(vec![result]), Vec::new());
        self.finish_function();
    }

    /// Changes every byte of a word, which most other accesses overlap.
    fn invert_word(&mut self, pointer: Operand) {
        let address = self.plus(pointer, 2);
        let old = self.load_from(Type::I64, address, Access::Plain);
        let new = self.apply(Op::Xor, Type::I64, &[old, integer(Type::I64, u64::MAX)]);
        self.plain_store(new, address);
    }

    /// Gives the function its private slots, and fills them.
    pub(super) fn private_slots(&mut self) {
        for _ in 0..2 {
            let slot = self.add_private_slot(REGION_SIZE as u64);
            self.body.private_slots.push(slot);
            for offset in (0..REGION_SIZE as u64).step_by(WORD_SIZE as usize) {
                let address = self.plus(slot, offset);
                let value = self.operand(Type::I64);
                self.plain_store(value, address);
            }
        }
    }

    fn add_private_slot(&mut self, size: u64) -> Operand {
        self.add_slot(Slot {
            size,
            align: WORD_SIZE as u32,
            holds_pointer: false,
        })
    }

    pub(super) fn aliasing_statement(&mut self) {
        let pointer = self.private_or_shared_pointer();
        match self.random.below(100) {
            0..30 => {
                let address = self.indexed(pointer);
                self.consume_load(address, Access::Plain);
            }
            30..38 => {
                let loaded_pointer = self.through_memory(pointer);
                let address = self.within(loaded_pointer);
                self.consume_load(address, Access::Plain);
            }
            38..45 => {
                let index = self.masked(self.size_type, 3);
                let table = Operand::Symbol(Symbol::Table, 0);
                let address = self.apply(Op::Add, self.pointer_type, &[table, index]);
                self.consume_load(address, Access::Immutable);
            }
            45..65 => {
                let address = self.indexed(pointer);
                self.store_and_forget(address);
            }
            65..95 => {
                let address = self.within(pointer);
                self.consume_load(address, Access::Plain);
                let callee = self.random.below(4);
                self.call_accessor(callee, pointer);
            }
            _ => {
                let alias = self.alias_of(pointer);
                let address = self.within(alias);
                self.store_and_forget(address);
            }
        }
    }

    fn private_or_shared_pointer(&mut self) -> Operand {
        if self.random.chance(50) {
            self.random.pick(&self.body.private_slots)
        } else {
            self.operand(self.pointer_type)
        }
    }

    /// The same pointer, or perhaps another, in a way that makes a slot escape.
    fn alias_of(&mut self, pointer: Operand) -> Operand {
        if self.random.chance(50) {
            return self.through_memory(pointer);
        }
        let operands = [self.condition(), pointer, self.constant(self.pointer_type)];
        self.apply(Op::Select, self.pointer_type, &operands)
    }

    /// Stores a pointer, and loads it again.
    fn through_memory(&mut self, pointer: Operand) -> Operand {
        let address = self.add_private_slot(WORD_SIZE);
        self.plain_store(pointer, address);
        let result = self.new_value(self.pointer_type);
        self.emit(Action::Load {
            result,
            address,
            access: Access::Plain,
        });
        Operand::Value(result)
    }

    /// An address with room for a word, in the first half of a region.
    fn within(&mut self, pointer: Operand) -> Operand {
        let offset = self.random.pick(&[0, 0, 3, 4, 8]);
        self.plus(pointer, offset)
    }

    fn indexed(&mut self, mut pointer: Operand) -> Operand {
        if self.random.chance(25) {
            pointer = self.add_scaled_index(pointer, 3);
        }
        self.within(pointer)
    }

    pub(super) fn plus(&mut self, base: Operand, offset: u64) -> Operand {
        match base {
            Operand::Symbol(symbol, _) => Operand::Symbol(symbol, offset),
            Operand::Slot(slot, _) => Operand::Slot(slot, offset),
            _ if offset == 0 => base,
            _ => {
                let offset = integer(self.size_type, offset);
                self.apply(Op::Add, self.pointer_type, &[base, offset])
            }
        }
    }

    fn word_type(&mut self) -> Type {
        self.random.pick(&WORD_TYPES)
    }

    /// Adds a load whose value is used at once, by a store that changes no other memory.
    fn consume_load(&mut self, address: Operand, access: Access) {
        let ty = self.word_type();
        let digest = self.load_and_forget(ty, address, access);
        let sink = self.add_private_slot(WORD_SIZE);
        self.plain_store(digest, sink);
    }

    /// Binds a variable to a loaded value, and returns one from which that cannot be recovered.
    fn load_and_forget(&mut self, ty: Type, address: Operand, access: Access) -> Operand {
        let loaded = self.load_from(ty, address, access);
        self.bind_some_variable(ty, Bound::Value(loaded));
        let other = self.value(ty);
        self.apply(Op::Or, ty, &[other, loaded])
    }

    /// Stores a value that a variable has, and that no later code uses.
    fn store_and_forget(&mut self, address: Operand) {
        let ty = self.word_type();
        let value = self.compute(ty);
        self.body.available.retain(|&other| other != value);
        self.bind_some_variable(ty, Bound::Value(value));
        self.plain_store(value, address);
    }

    fn plain_store(&mut self, value: Operand, address: Operand) {
        self.emit(Action::Store {
            value,
            address,
            access: Access::Plain,
        });
    }

    /// The number that it passes is often one that only memory keeps during the call.
    fn call_accessor(&mut self, index: usize, pointer: Operand) {
        self.body.cost += self.costs[index] * self.body.frequency;
        let number = if self.body.private_slots.is_empty() {
            self.operand(Type::I64)
        } else {
            let source = self.private_or_shared_pointer();
            let address = self.within(source);
            self.load_from(Type::I64, address, Access::Plain)
        };
        let result = self.new_value(Type::I64);
        self.emit(Action::Call {
            results: vec![result],
            callee: Operand::Symbol(Symbol::Function(index), 0),
            args: vec![pointer, number],
            is_tail: false,
        });
        self.body.available.push(Operand::Value(result));
    }
}
