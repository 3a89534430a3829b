//! Atomic instructions, and their orderings and scopes.
//!
//! Invariant: an ordering or a scope that SSA code cannot express becomes a stronger one.

use ir_core::ssa::{Access, Atomic, Opcode, Order, Space, Threads};
use ir_core::{Op, Type, ValueId};
use smallvec::smallvec;

use super::Body;
use crate::Result;
use crate::types::Scalars;

impl Body<'_, '_> {
    pub(super) fn read_modify_write(&mut self) -> Result<Scalars> {
        self.cursor.eat_word("volatile");
        let at = self.cursor;
        let name = self.cursor.word();
        // `Atomic` lists the read-modify-write operations before all others.
        let operation = match Atomic::from_name(name) {
            Some(operation) if operation < Atomic::CompareExchange => operation,
            _ => return Err(at.unsupported(format_args!("`atomicrmw {name}`"))),
        };
        let (address, space) = self.pointer_and_space()?;
        let value = self.atomic_operand()?;
        let access = self.atomic_access(space)?;
        let ty = self.code.ty(value);
        self.check_atomic_size(ty.bytes().into())?;

        let opcode = Opcode::Atomic(operation, access);
        let previous = self.code.produce(opcode, ty, &[address, value]);
        Ok(smallvec![previous])
    }

    /// Returns the value that was in memory, and whether it was the expected one.
    pub(super) fn compare_exchange(&mut self) -> Result<Scalars> {
        let is_qualifier = |word: &str| matches!(word, "weak" | "volatile");
        self.cursor.skip_words(is_qualifier);
        let (address, space) = self.pointer_and_space()?;
        let expected = self.atomic_operand()?;
        let replacement = self.atomic_operand()?;
        let mut access = self.atomic_access(space)?;
        let on_failure = self.ordering()?;
        // One ordering that is as strong as both serves for success and for failure.
        access.order = match (access.order, on_failure) {
            (Order::Release, Order::Acquire) => Order::AcquireRelease,
            (on_success, _) => on_success.max(on_failure),
        };
        let ty = self.code.ty(expected);
        self.check_atomic_size(ty.bytes().into())?;

        let opcode = Opcode::Atomic(Atomic::CompareExchange, access);
        let operands = [address, expected, replacement];
        let previous = self.code.produce(opcode, ty, &operands);
        let succeeded = self.compute_checked(Op::Eq, Type::BOOL, &[previous, expected])?;
        Ok(smallvec![previous, succeeded])
    }

    pub(super) fn fence(&mut self) -> Result<()> {
        let access = self.atomic_access(Space::Generic)?;
        let opcode = Opcode::Atomic(Atomic::Fence, access);
        self.code.push(opcode, &[], &[]);
        Ok(())
    }

    /// Adds a sequentially consistent fence among these threads.
    pub(super) fn sequential_fence(&mut self, among: Threads) {
        let access = Access {
            order: Order::Sequential,
            among,
            ..Access::PLAIN
        };
        let opcode = Opcode::Atomic(Atomic::Fence, access);
        self.code.push(opcode, &[], &[]);
    }

    /// Refuses an atomic access that is too wide for the target, or whose `align` is too small.
    pub(super) fn check_atomic_size(&self, size: u64) -> Result<()> {
        if size > self.context.target.features.max_atomic_bytes.into() {
            let what = format!("an atomic access to {size} bytes");
            return Err(self.start.unsupported(what));
        }
        if let Some(align) = self.peek_alignment()?
            && u64::from(align) < size
        {
            let what = "an atomic access that is less aligned than its size";
            return Err(self.start.unsupported(what));
        }
        Ok(())
    }

    fn atomic_operand(&mut self) -> Result<ValueId> {
        let [scalar] = self.next_operand()?[..] else {
            let what = "an atomic operation on anything but a scalar";
            return Err(self.start.unsupported(what));
        };
        Ok(scalar)
    }

    /// Reads a `syncscope`, if there is one, and an ordering.
    pub(super) fn atomic_access(&mut self, space: Space) -> Result<Access> {
        let among = self.sync_scope()?;
        let order = self.ordering()?;
        Ok(Access {
            order,
            space,
            among,
        })
    }

    fn sync_scope(&mut self) -> Result<Threads> {
        if !self.cursor.eat_word("syncscope") {
            return Ok(Threads::System);
        }
        self.cursor.expect(b'(')?;
        let name = self.cursor.text()?;
        self.cursor.expect(b')')?;
        Ok(match name.as_str() {
            "singlethread" => Threads::Own,
            "block" => Threads::Block,
            "cluster" | "device" => Threads::Device,
            // Synchronising with more threads than were asked for is always correct.
            _ => Threads::System,
        })
    }

    fn ordering(&mut self) -> Result<Order> {
        let at = self.cursor;
        let word = self.cursor.word();
        if matches!(word, "unordered" | "monotonic") {
            return Ok(Order::Relaxed);
        }
        // The stronger orderings have the same names as in LLVM.
        match Order::from_name(word) {
            Some(order) if order > Order::Relaxed => Ok(order),
            _ => Err(at.expected("an atomic ordering")),
        }
    }
}
