//! Encodes a native instruction from its entry in the table, and the constants of vector registers.

use ir_core::allocated::{Address, Base, Operand};
use ir_core::native::{Kind, Native, aarch64};
use ir_core::target::Reg;
use ir_core::{RelocationTarget, Type};

use super::emit::{Emitter, TEMP, register};
use super::words::{self, Transfer};

impl Emitter<'_, '_> {
    pub(super) fn native(&mut self, native: &Native, operands: &[Operand]) {
        // Only a move into a vector register may read memory, and it then becomes a load.
        let loaded_type = || match native.args[0].kind {
            Kind::Scalar(Type::I32) => Type::F32,
            _ => Type::F64,
        };
        match *operands {
            [to, Operand::Memory(address)] => {
                self.transfer(Transfer::load(loaded_type()), to, address);
            }
            [to, slot @ Operand::Slot(_)] => self.copy(loaded_type(), to, slot),
            _ => {
                let numbers = operands.iter().map(|&operand| match operand {
                    Operand::Immediate(number) => number as u32,
                    _ => words::register_number(register(operand)),
                });
                self.emit(aarch64::encode(native, numbers));
            }
        }
    }

    /// Sets all 128 bits of a register, from an immediate or else from the pool.
    pub(super) fn vector_constant(&mut self, to: Reg, halves: [u64; 2]) {
        if halves[0] == halves[1]
            && let Some(word) = words::move_vector_immediate(to, halves[0])
        {
            self.emit(word);
            return;
        }
        let offset = self.assembler.pool_vector(halves);
        self.near_address(TEMP, RelocationTarget::Pool, offset.into());
        let address = Address::new(Base::Register(TEMP), 0);
        self.transfer(Transfer::load(Type::F128), Operand::Register(to), address);
    }
}
