//! Generates loads, stores and stack memory.
//!
//! Invariant: an available pointer points to the start of a region, all of whose bytes have been
//! written. Every access stays within its region.

use super::Generator;
use super::values::integer;
use crate::program::{Access, Action, Bound, Op, Operand, REGION_SIZE, Slot, Symbol, Type};

/// The most bytes that one access touches. An address is at most this far into its region.
const MAX_ACCESS_SIZE: u64 = 16;

/// The last word of the first global, which collects the values that the program computes.
const CHECKSUM_ADDRESS: Operand = Operand::Symbol(Symbol::Global(0), REGION_SIZE as u64 - 8);

impl Generator {
    pub(super) fn unaligned_address(&mut self) -> Operand {
        self.address(false)
    }

    /// An address with room for any access, which is a multiple of 8 if `is_aligned`.
    fn address(&mut self, is_aligned: bool) -> Operand {
        let offsets: &[u64] = if is_aligned {
            &[0, 8]
        } else {
            &[0, 0, 1, 4, 8]
        };
        let offset = self.random.pick(offsets);
        let mut base = self.operand(self.pointer_type);
        if self.random.chance(25) {
            let shift = if is_aligned { 3 } else { self.random.below(4) };
            base = self.add_scaled_index(base, shift as u64);
        }
        self.plus(base, offset)
    }

    /// Computes `base + (index << shift)` for an index that is 0 or 1.
    pub(super) fn add_scaled_index(&mut self, base: Operand, shift: u64) -> Operand {
        let index = self.masked(self.size_type, 1);
        let shift = integer(self.size_type, shift);
        let scaled = self.apply(Op::Shl, self.size_type, &[index, shift]);
        self.apply(Op::Add, self.pointer_type, &[base, scaled])
    }

    /// Chooses the ordering of a load or store. Any but a plain one needs an aligned address.
    fn access(&mut self, ty: Type) -> Access {
        const ATOMIC: [Access; 3] = [Access::Relaxed, Access::AcquireRelease, Access::Sequential];
        let may_be_atomic = matches!(ty, Type::Int(8 | 16 | 32 | 64));
        match self.random.below(20) {
            // No machine has one access for every vector.
            0..3 if !ty.is_vector() => Access::Volatile,
            3 if may_be_atomic => self.random.pick(&ATOMIC),
            _ => Access::Plain,
        }
    }

    /// A type with no bits of padding in memory.
    fn stored_type(&mut self) -> Type {
        if let Some(vector) = self.maybe_vector_type(35) {
            return vector;
        }
        match self.number_type() {
            Type::Int(bits) => Type::Int(bits.next_multiple_of(8)),
            float => float,
        }
    }

    /// Adds a load. Sometimes a variable is bound to its result beforehand.
    pub(super) fn load_from(&mut self, ty: Type, address: Operand, access: Access) -> Operand {
        let result = self.new_value(ty);
        if self.random.chance(10) {
            self.bind_some_variable(ty, Bound::NextLoad { result, address });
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
        let access = self.access(ty);
        let address = self.address(access != Access::Plain);
        let value = self.load_from(ty, address, access);
        self.body.available.push(value);
        self.maybe_bind(value);
    }

    pub(super) fn store(&mut self) {
        let ty = self.stored_type();
        let value = self.operand(ty);
        let access = self.access(ty);
        let address = self.address(access != Access::Plain);
        let value = self.without_nan(value);
        // Assignment tracking binds a variable to the value before the store, and to the address
        // after it.
        let variable = if self.random.chance(40) {
            self.bind_some_variable(ty, Bound::Value(value))
        } else {
            None
        };
        self.emit(Action::Store {
            value,
            address,
            access,
        });
        if let Some(variable) = variable {
            self.bind(variable, None, Bound::Memory(address));
        }
    }

    /// Mixes up to `most` values into the checksum, so that the program's result depends on them.
    pub(super) fn update_checksum(&mut self, most: usize) {
        let sum = self.sum_of_values(most);
        let op = self.random.pick(&[Op::Add, Op::Sub, Op::Xor]);
        let before = self.load_from(Type::I64, CHECKSUM_ADDRESS, Access::Plain);
        self.maybe_bind(before);
        let after = self.apply(op, Type::I64, &[before, sum]);
        self.maybe_bind(after);
        self.emit(Action::Store {
            value: after,
            address: CHECKSUM_ADDRESS,
            access: Access::Plain,
        });
    }

    /// Adds a `memmove` or `memset`, of a constant or computed size.
    pub(super) fn copy_or_fill(&mut self) {
        let to = self.unaligned_address();
        let size = if self.random.chance(70) {
            integer(self.size_type, self.random.bits() % (MAX_ACCESS_SIZE + 1))
        } else {
            self.masked(self.size_type, 7)
        };
        if self.random.chance(50) {
            let from = self.unaligned_address();
            self.emit(Action::Copy {
                to,
                from,
                size,
                may_overlap: true,
            });
        } else {
            let byte = self.operand(Type::Int(8));
            self.emit(Action::Fill { to, byte, size });
        }
    }

    /// Adds a region on the stack, fills it from a global, and puts a variable in it.
    pub(super) fn stack_memory(&mut self) {
        let size = integer(self.size_type, REGION_SIZE as u64);
        let align = self.random.pick(&[8, 8, 16, 16, 64]);
        let region = if self.random.chance(15) {
            self.allocate_at_least(size, align)
        } else {
            self.new_slot(align)
        };
        self.emit(Action::Reveal(region));
        let from = self.constant(self.pointer_type);
        self.emit(Action::Copy {
            to: region,
            from,
            size,
            may_overlap: false,
        });
        self.body.available.push(region);
        let ty = self.number_type();
        self.bind_some_variable(ty, Bound::Memory(region));
    }

    /// Allocates a size that is known only when the program runs.
    fn allocate_at_least(&mut self, size: Operand, align: u32) -> Operand {
        let extra = self.masked(self.size_type, 40);
        let size = self.apply(Op::Add, self.size_type, &[extra, size]);
        let result = self.new_value(self.pointer_type);
        let align = align.into();
        self.emit(Action::Allocate {
            result,
            size,
            align,
        });
        Operand::Value(result)
    }

    fn new_slot(&mut self, align: u32) -> Operand {
        self.add_slot(Slot {
            size: REGION_SIZE as u64,
            align,
            holds_pointer: false,
        })
    }
}
