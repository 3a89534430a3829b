//! Memory: the frame, loads and stores, blocks of bytes, and atomic operations.

use ir_core::ssa::{self, Access, Intrinsic, Opcode};
use ir_core::{Recipe, Slot, SlotRole, check_align};

use super::SsaBuilder;
use crate::value::mirror;
use crate::{Type, Value};

mirror! {
    /// How an access to memory is ordered with others. All but the first are C11's orders, and make
    /// the access atomic.
    ///
    /// An atomic access has 8, 16, 32, 64 or 128 bits, and its address has to be aligned to that
    /// size. One of 128 bits may call libatomic.
    Order for ssa::Order {
        /// The load or store is never removed, merged, or moved past another such access. It is not
        /// atomic.
        Volatile,
        /// The access orders no others.
        Relaxed,
        /// Later accesses stay after this one. A store cannot have this order.
        Acquire,
        /// Earlier accesses stay before this one. A load cannot have this order.
        Release,
        /// The operation both acquires and releases. No load or store can have this order.
        AcquireRelease,
        /// All threads see all such accesses in one order.
        Sequential,
    }
}

mirror! {
    /// How [`SsaBuilder::atomic`] combines the `old` contents of memory with a `value`.
    Atomic for ssa::Atomic {
        /// Stores `value`, which may be an integer or a float.
        Exchange,
        /// Stores `old + value`.
        Add,
        /// Stores `old - value`.
        Sub,
        /// Stores `old & value`.
        And,
        /// Stores `!(old & value)`.
        Nand,
        /// Stores `old | value`.
        Or,
        /// Stores `old ^ value`.
        Xor,
        /// Stores the greater of the two signed integers.
        SMax,
        /// Stores the lesser of the two signed integers.
        SMin,
        /// Stores the greater of the two unsigned integers.
        UMax,
        /// Stores the lesser of the two unsigned integers.
        UMin,
        /// Stores `old + value` on floats.
        FAdd,
        /// Stores `old - value` on floats.
        FSub,
    }
}

/// # Memory
///
/// An address, and a size that is a [`Value`], have the target's
/// [`address_type`](crate::Target::address_type).
impl SsaBuilder {
    /// Reserves `size` bytes in the function's frame, and returns their address.
    pub fn stack_slot(&mut self, size: u64, align: u32) -> Value {
        let slot = Slot::new(SlotRole::Local, size, align);
        let slot = self.function.frame.slots.push(slot);
        self.draft.intern(self.address_type, Recipe::Slot(slot, 0))
    }

    /// Reads a value from memory.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        let result = self.draft.values.opaque(ty.0);
        self.add_inst(Opcode::Load(Access::PLAIN), &[result], &[address]);
        Value(result)
    }

    /// Writes a value to memory.
    pub fn store(&mut self, value: Value, address: Value) {
        self.add_inst(Opcode::Store(Access::PLAIN), &[], &[value, address]);
    }

    /// Reads a value from memory, with a volatile or an atomic load.
    pub fn load_with(&mut self, order: Order, ty: Type, address: Value) -> Value {
        let access = self.one_way_access("load", order, Order::Acquire, ty);
        self.produce(Opcode::Load(access), ty.0, &[address])
    }

    /// Writes a value to memory, with a volatile or an atomic store.
    pub fn store_with(&mut self, order: Order, value: Value, address: Value) {
        let ty = self.type_of(value);
        let access = self.one_way_access("store", order, Order::Release, ty);
        self.add_inst(Opcode::Store(access), &[], &[value, address]);
    }

    /// Combines a value with the one at an address, in one atomic step. Returns what was there.
    ///
    /// ```
    /// use dwarfsmith::{Atomic, Contents, Linkage, Module, Order, SsaBuilder, Target, Type};
    ///
    /// let mut module = Module::new(Target::from_triple("aarch64-unknown-linux-gnu")?);
    /// let tickets = module.declare_data("tickets", Linkage::Internal);
    /// module.define_data(tickets, Contents::zeros(8, 8).writable());
    /// let symbol = module.declare_function("take_ticket", Linkage::External);
    ///
    /// let mut function = SsaBuilder::new(&module, symbol, None, &[Type::I64]);
    /// let one = function.integer(Type::I64, 1);
    /// let address = function.address_of(tickets);
    /// let ticket = function.atomic(Order::Relaxed, Atomic::Add, one, address);
    /// function.ret(&[ticket]);
    /// module.define(function)?;
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn atomic(&mut self, order: Order, op: Atomic, value: Value, address: Value) -> Value {
        let ty = self.type_of(value);
        let opcode = Opcode::Atomic(op.inner(), self.access(order, ty));
        self.produce(opcode, ty.0, &[address, value])
    }

    /// Stores `replacement` if the integer at an address is the `expected` one, in one atomic step.
    ///
    /// Returns what was there. That equals `expected` exactly if the store was made.
    pub fn compare_exchange(
        &mut self,
        order: Order,
        expected: Value,
        replacement: Value,
        address: Value,
    ) -> Value {
        let ty = self.type_of(expected);
        let opcode = Opcode::Atomic(ssa::Atomic::CompareExchange, self.access(order, ty));
        self.produce(opcode, ty.0, &[address, expected, replacement])
    }

    /// Orders the accesses before this point with those after it, as C's `atomic_thread_fence` does.
    pub fn fence(&mut self, order: Order) {
        if matches!(order, Order::Volatile | Order::Relaxed) {
            let message = format!("a fence cannot have the order `{order:?}`");
            self.draft.fail(message);
        }
        let opcode = Opcode::Atomic(ssa::Atomic::Fence, self.access(order, Type::I8));
        self.add_inst(opcode, &[], &[]);
    }

    /// Copies `size` bytes, as `memcpy` does. The two blocks must not overlap.
    ///
    /// A small constant size gives loads and stores, and any other may call the C library.
    pub fn copy_memory(&mut self, to: Value, from: Value, size: Value) {
        self.add_inst(
            Opcode::Intrinsic(Intrinsic::MemCopy),
            &[],
            &[to, from, size],
        );
    }

    /// Copies `size` bytes between blocks that may overlap, as `memmove` does.
    pub fn move_memory(&mut self, to: Value, from: Value, size: Value) {
        self.add_inst(
            Opcode::Intrinsic(Intrinsic::MemMove),
            &[],
            &[to, from, size],
        );
    }

    /// Sets `size` bytes to a value of [`Type::I8`], as `memset` does.
    pub fn fill_memory(&mut self, to: Value, byte: Value, size: Value) {
        self.add_inst(Opcode::Intrinsic(Intrinsic::MemSet), &[], &[to, byte, size]);
    }

    /// Takes `size` bytes of the stack each time it runs, as `alloca` does, and returns their
    /// address. They last until the function returns, or until
    /// [`restore_stack`](Self::restore_stack).
    pub fn allocate(&mut self, size: Value, align: u32) -> Value {
        self.accept(check_align(align));
        let align = self.integer(Type(self.address_type), align.into());
        let opcode = Opcode::Intrinsic(Intrinsic::Allocate);
        self.produce(opcode, self.address_type, &[size, align])
    }

    /// Returns a mark of how much the function has [allocated](Self::allocate) so far.
    pub fn save_stack(&mut self) -> Value {
        let opcode = Opcode::Intrinsic(Intrinsic::SaveStack);
        self.produce(opcode, self.address_type, &[])
    }

    /// Frees what was allocated since [`save_stack`](Self::save_stack) gave this mark.
    pub fn restore_stack(&mut self, mark: Value) {
        self.add_inst(Opcode::Intrinsic(Intrinsic::RestoreStack), &[], &[mark]);
    }

    fn access(&mut self, order: Order, Type(ty): Type) -> Access {
        let access = Access {
            order: order.inner(),
            ..Access::PLAIN
        };
        if access.is_atomic() && ty.bytes() > self.features.max_atomic_bytes {
            let message = format!("an atomic access to {ty} is not supported on this target");
            self.draft.fail(message);
        }
        access
    }

    /// The access of a load or a store. Of acquiring and releasing, it can only do `own_half`.
    fn one_way_access(&mut self, what: &str, order: Order, own_half: Order, ty: Type) -> Access {
        let order = match order {
            Order::Volatile | Order::Relaxed | Order::Sequential => order,
            // SSA has one word for the order that suits each of them.
            _ if order == own_half => Order::AcquireRelease,
            _ => {
                let message = format!("a {what} cannot have the order `{order:?}`");
                self.draft.fail(message);
                order
            }
        };
        self.access(order, ty)
    }
}
