//! Loads, stores and stack memory. A region is filled before its address is handed on.

use super::Generator;
use super::values::integer;
use crate::program::{Action, Bound, Op, Operand, REGION, Symbol, Type};

impl Generator {
    /// Somewhere with room for 16 bytes, and aligned to 8 if that is asked for.
    pub(super) fn address(&mut self, is_aligned: bool) -> Operand {
        let offset = if is_aligned {
            self.random.pick(&[0, 8])
        } else {
            self.random.pick(&[0, 0, 1, 4, 8])
        };
        let mut base = self.operand(self.pointer);
        if self.random.chance(25) {
            let scale = if is_aligned {
                3
            } else {
                self.random.below(4) as u64
            };
            let index = self.masked(self.size, 1);
            let index = self.apply(Op::Shl, self.size, &[index, integer(self.size, scale)]);
            base = self.apply(Op::Add, self.pointer, &[base, index]);
        }
        match base {
            Operand::Symbol(symbol, _) => Operand::Symbol(symbol, offset),
            Operand::Slot(slot, _) => Operand::Slot(slot, offset),
            _ if offset == 0 => base,
            _ => self.apply(Op::Add, self.pointer, &[base, integer(self.size, offset)]),
        }
    }

    fn access(&mut self, ty: Type) -> (&'static str, Operand) {
        let may_be_atomic = matches!(ty, Type::Int(8 | 16 | 32 | 64));
        let access = match self.random.below(20) {
            0..3 => "volatile ",
            3 if may_be_atomic => self.random.pick(&["relaxed ", "acq_rel ", "seq_cst "]),
            _ => "",
        };
        (access, self.address(!access.is_empty()))
    }

    /// A type with no bits of padding in memory.
    fn stored_type(&mut self) -> Type {
        match self.number_type() {
            Type::Int(bits) => Type::Int(bits.next_multiple_of(8)),
            float => float,
        }
    }

    pub(super) fn load_from(
        &mut self,
        ty: Type,
        address: Operand,
        access: &'static str,
    ) -> Operand {
        let result = self.new_value(ty);
        if self.random.chance(10) {
            self.bind(ty, Bound::NextLoad { result, address });
        }
        self.emit(Action::Load {
            result,
            address,
            access,
        });
        Operand::Value(result)
    }

    pub(super) fn load(&mut self) {
        let ty = self.stored_type();
        let (access, address) = self.access(ty);
        let value = self.load_from(ty, address, access);
        self.body.pool.push(value);
        self.describe(value);
    }

    pub(super) fn store(&mut self) {
        let ty = self.stored_type();
        let (value, (access, address)) = (self.operand(ty), self.access(ty));
        let value = self.without_nan(value);
        // As an assignment to a variable in memory is described: first by the value, and then by the address.
        let variable = self
            .random
            .chance(40)
            .then(|| self.bind(ty, Bound::Value(value)))
            .flatten();
        self.emit(Action::Store {
            value,
            address,
            access,
        });
        if let Some(variable) = variable {
            self.bind_variable(variable, None, Bound::Memory(address));
        }
    }

    /// Makes some values matter to the program's result.
    pub(super) fn absorb(&mut self, most: usize) {
        let (address, sum) = (
            Operand::Symbol(Symbol::Global(0), REGION as u64 - 8),
            self.checksum(most),
        );
        let (op, before) = (
            self.random.pick(&[Op::Add, Op::Sub, Op::Xor]),
            self.load_from(Type::I64, address, ""),
        );
        self.describe(before);
        let value = self.apply(op, Type::I64, &[before, sum]);
        self.describe(value);
        self.emit(Action::Store {
            value,
            address,
            access: "",
        });
    }

    pub(super) fn change_memory(&mut self) {
        let to = self.address(false);
        let is_fixed = self.random.chance(70);
        let size = if is_fixed {
            integer(self.size, self.random.bits() % 17)
        } else {
            self.masked(self.size, 7)
        };
        let action = if self.random.chance(50) {
            Action::Copy {
                to,
                from: self.address(false),
                size,
                may_overlap: true,
            }
        } else {
            Action::Fill {
                to,
                byte: self.operand(Type::Int(8)),
                size,
            }
        };
        self.emit(action);
    }

    pub(super) fn stack_memory(&mut self) {
        let (size, align) = (
            integer(self.size, REGION as u64),
            self.random.pick(&[8, 8, 16, 16, 64]),
        );
        let to = if self.random.chance(15) {
            let extra = self.masked(self.size, 40);
            let (size, result) = (
                self.apply(Op::Add, self.size, &[extra, size]),
                self.new_value(self.pointer),
            );
            self.emit(Action::Allocate {
                result,
                size,
                align,
            });
            Operand::Value(result)
        } else {
            self.body.function.slot_alignments.push(align as u32);
            Operand::Slot(self.body.function.slot_alignments.len() - 1, 0)
        };
        self.emit(Action::Reveal(to));
        let from = self.constant(self.pointer);
        self.emit(Action::Copy {
            to,
            from,
            size,
            may_overlap: false,
        });
        self.body.pool.push(to);
        let ty = self.number_type();
        self.bind(ty, Bound::Memory(to));
    }
}
