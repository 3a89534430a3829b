//! Brings a value into the shape that an instruction wants: a register, an immediate, or an address.

use ir_core::allocated::{Address, Base, Opcode, Operand, Simple};
use ir_core::target::Reg;
use ir_core::{Op, Recipe, Slot, SlotRole, Type, ValueId};

use super::Selector;

/// Offsets stay well within 32 bits, since those of slots and symbols are added later.
const MAX_OFFSET: u64 = 1 << 24;

impl Selector<'_> {
    /// Whether some later instruction reads the value from its register or home.
    pub(super) fn is_needed(&self, value: ValueId) -> bool {
        self.registers[value].is_some() || self.homes[value].is_some()
    }

    /// The register that the value's definition writes.
    pub(super) fn own_register(&mut self, value: ValueId) -> Reg {
        *self.registers[value]
            .get_or_insert_with(|| self.output.new_register(self.values.ty(value)))
    }

    /// The value whose register serves for this one: truncating takes no instruction, and nor does
    /// zero-extending what already has zeros above it.
    pub(super) fn source(&self, mut value: ValueId) -> ValueId {
        loop {
            match self.values.recipe(value) {
                Recipe::Op(Op::Trunc | Op::Copy, [operand, ..]) => value = operand,
                Recipe::Op(Op::ZExt, [operand, ..]) if self.has_zeros_above(operand) => {
                    value = operand
                }
                _ => return value,
            }
        }
    }

    /// Agrees with what the assembler reports of the value's instruction.
    fn has_zeros_above(&self, value: ValueId) -> bool {
        match self.values.recipe(value) {
            Recipe::Op(Op::Trunc | Op::Copy, _) => false,
            Recipe::Op(op, _) => {
                crate::assemble::zeroes_upper_bits(Opcode::Compute(op), self.values.ty(value))
            }
            _ => self.facts.get(value).loaded_from.is_some(),
        }
    }

    /// A register that holds the value, for the instruction about to be emitted to read.
    pub(super) fn register(&mut self, value: ValueId) -> Reg {
        let value = self.source(value);
        let (is_constant, home) = (self.values.recipe(value).is_constant(), self.home(value));
        if !is_constant && home.is_none() {
            let own = self.own_register(value);
            let (here, new) = ((self.block, self.epoch), || {
                self.output.new_register(self.values.ty(value))
            });
            let copy = self
                .slow_path
                .as_mut()
                .zip(self.facts.get(value).block)
                .and_then(|(path, home)| path.copy(value, home, here, new));
            return copy.unwrap_or(own);
        }
        let register = self.output.new_register(self.values.ty(value));
        match home {
            Some(slot) => self.define_in(
                register,
                Opcode::Simple(Simple::Move),
                self.container(value),
                None,
                &[slot],
            ),
            None => {
                let (opcode, operand) = self
                    .constant(value)
                    .unwrap_or_else(|| self.displaced_symbol(value));
                self.define_in(
                    register,
                    opcode,
                    self.values.ty(value),
                    Some(value),
                    operand.as_slice(),
                );
            }
        }
        register
    }

    pub(super) fn home(&mut self, value: ValueId) -> Option<Operand> {
        if self.homes[value].is_none() && self.facts.outlives_setjmp(value) {
            let size = self.container(value).bytes();
            self.homes[value] = Some(self.frame.slots.push(Slot::new(
                SlotRole::Reserved,
                size.into(),
                size,
            )));
        }
        self.homes[value].map(Operand::Slot)
    }

    /// The instruction that makes a constant from nothing, if one does.
    pub(super) fn constant(&self, value: ValueId) -> Option<(Opcode, Option<Operand>)> {
        let (opcode, operand) = match self.values.recipe(value) {
            Recipe::Undefined => (Simple::Constant, None),
            Recipe::Const(bits) => (Simple::Constant, Some(Operand::Immediate(bits as i64))),
            Recipe::Symbol(symbol, 0) if !self.backend.symbols[symbol].is_near => {
                (Simple::Address, Some(Operand::Symbol(symbol)))
            }
            _ => (
                Simple::Address,
                Some(Operand::Memory(self.fixed_address(value)?)),
            ),
        };
        Some((Opcode::Simple(opcode), operand))
    }

    /// Emits the address of a far symbol, or of anything with a huge offset, and returns the sum to emit next.
    fn displaced_symbol(&mut self, value: ValueId) -> (Opcode, Option<Operand>) {
        let (start, offset) = match self.values.recipe(value) {
            Recipe::Symbol(symbol, offset) if !self.backend.symbols[symbol].is_near => {
                (Operand::Symbol(symbol), offset)
            }
            Recipe::Symbol(symbol, offset) => (
                Operand::Memory(Address::new(Base::Symbol(symbol), 0)),
                offset,
            ),
            Recipe::Slot(slot, offset) => {
                (Operand::Memory(Address::new(Base::Slot(slot), 0)), offset)
            }
            other => unreachable!("{other:?} is no address"),
        };
        let mut make = |opcode, operand| {
            let register = self.output.new_register(self.address_type());
            self.define_in(
                register,
                Opcode::Simple(opcode),
                self.address_type(),
                None,
                &[operand],
            );
            register
        };
        let mut sum = Address::new(Base::Register(make(Simple::Address, start)), 0);
        match small_offset(offset) {
            Some(offset) => sum.offset = offset,
            None => sum.index = Some(make(Simple::Constant, Operand::Immediate(offset))),
        }
        (Opcode::Simple(Simple::Address), Some(Operand::Memory(sum)))
    }

    /// The address of a slot or a near symbol, which needs no register.
    fn fixed_address(&self, value: ValueId) -> Option<Address> {
        let (base, offset) = match self.values.recipe(value) {
            Recipe::Slot(slot, offset) => (Base::Slot(slot), offset),
            Recipe::Symbol(symbol, offset) if self.backend.symbols[symbol].is_near => {
                (Base::Symbol(symbol), offset)
            }
            _ => return None,
        };
        Some(Address::new(base, small_offset(offset)?))
    }

    pub(super) fn immediate(&self, op: Option<Op>, ty: Type, value: ValueId) -> Option<Operand> {
        let immediate = self.values.as_signed(value)?;
        self.backend
            .machine
            .accepts_immediate(op, ty, immediate)
            .then_some(Operand::Immediate(immediate))
    }

    /// The address that a load reads, if its one user may as well read that itself, now.
    pub(super) fn foldable_load(&self, value: ValueId) -> Option<ValueId> {
        let load = self.facts.get(value);
        load.loaded_from.filter(|_| {
            load.uses == 1 && load.block == Some(self.block) && load.epoch == self.epoch
        })
    }

    /// The last operand of `op`, in the cheapest shape that the machine takes.
    pub(super) fn last_operand(&mut self, op: Op, value: ValueId) -> Operand {
        let ty = self.values.ty(value);
        self.immediate(Some(op), ty, value)
            .unwrap_or_else(|| self.register_or_memory(op, value))
    }

    pub(super) fn register_or_memory(&mut self, op: Op, value: ValueId) -> Operand {
        match self.foldable_load(value) {
            Some(address)
                if self
                    .backend
                    .machine
                    .accepts_memory(op, self.values.ty(value)) =>
            {
                Operand::Memory(self.address(address))
            }
            _ => Operand::Register(self.register(value)),
        }
    }

    /// The operands of an operation in this block that nothing has asked for in a register.
    pub(super) fn foldable(&self, op: Op, value: ValueId) -> Option<[ValueId; 3]> {
        self.values
            .made_by(op, value)
            .filter(|_| self.facts.get(value).block == Some(self.block) && !self.is_needed(value))
    }

    pub(super) fn address(&mut self, value: ValueId) -> Address {
        let (rest, offset) = self.split_offset(value, 0);
        match self.foldable(Op::Add, rest) {
            Some([a, b, _]) => self.sum(a, b, offset),
            None => self.based_on(rest, Address::new(Base::None, offset)),
        }
    }

    /// `a + b + offset`, with a shift of either folded in.
    pub(super) fn sum(&mut self, a: ValueId, b: ValueId, offset: i32) -> Address {
        let is_fixed = |value| self.values.recipe(value).is_constant();
        let (base, index) = if is_fixed(b) || self.scaled(a).is_some() && !is_fixed(a) {
            (b, a)
        } else {
            (a, b)
        };
        let ((base, offset), (index, shift)) = (
            self.split_offset(base, offset),
            self.scaled(index).unwrap_or((index, 0)),
        );
        let index = Some(self.register(index));
        self.based_on(
            base,
            Address {
                base: Base::None,
                index,
                shift,
                offset,
            },
        )
    }

    /// An index and its shift, if the value is one that an address can scale.
    pub(super) fn scaled(&self, value: ValueId) -> Option<(ValueId, u8)> {
        let [index, shift, _] = self.foldable(Op::Shl, value)?;
        self.values
            .as_constant(shift)
            .filter(|&shift| shift <= 3)
            .map(|shift| (index, shift as u8))
    }

    fn based_on(&mut self, base: ValueId, rest: Address) -> Address {
        let fixed = self.fixed_address(base).map(|fixed| Address {
            base: fixed.base,
            offset: fixed.offset + rest.offset,
            ..rest
        });
        fixed
            .filter(|address| self.backend.machine.accepts_address(address))
            .unwrap_or_else(|| Address {
                base: Base::Register(self.register(base)),
                ..rest
            })
    }

    /// Moves a constant addend into the offset, unless that would keep a second register busy.
    fn split_offset(&self, value: ValueId, offset: i32) -> (ValueId, i32) {
        let split = || {
            let [base, addend, _] = self.values.made_by(Op::Add, value)?;
            let offset = small_offset(self.values.as_signed(addend)?.checked_add(offset.into())?)?;
            (!self.is_needed(value) || self.is_needed(self.source(base))).then_some((base, offset))
        };
        split().unwrap_or((value, offset))
    }
}

pub(super) fn small_offset(offset: i64) -> Option<i32> {
    (offset.unsigned_abs() <= MAX_OFFSET).then_some(offset as i32)
}
