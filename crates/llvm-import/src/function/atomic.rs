//! Atomic instructions, and their orderings and scopes.

use ir_core::ssa::{Access, Atomic, Opcode, Order, Space, Threads};
use ir_core::{Op, ValueId};
use smallvec::smallvec;

use super::{Body, Scalars};
use crate::Result;

impl Body<'_, '_> {
    pub(super) fn read_modify_write(&mut self) -> Result<Scalars> {
        self.cursor.eat_word("volatile");
        let (start, name) = (self.cursor, self.cursor.word());
        let atomic = Atomic::from_name(name).filter(|&atomic| atomic < Atomic::CompareExchange);
        let atomic = atomic.ok_or_else(|| start.unsupported(format_args!("`atomicrmw {name}`")))?;
        let ((address, space), value) = (self.pointer_and_space()?, self.atomic_operand()?);
        let opcode = Opcode::Atomic(atomic, self.atomic_access(space)?);
        self.check_atomic_size(self.code.ty(value).bytes().into())?;
        Ok(smallvec![self.code.produce(
            opcode,
            self.code.ty(value),
            &[address, value]
        )])
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Scalars> {
        self.cursor
            .skip_words(|word| matches!(word, "weak" | "volatile"));
        let (address, space) = self.pointer_and_space()?;
        let (expected, replacement) = (self.atomic_operand()?, self.atomic_operand()?);
        let access = self.atomic_access(space)?;
        // One order that is as strong as both serves for success and for failure.
        let order = match (access.order, self.order()?) {
            (Order::Release, Order::Acquire) => Order::AcquireRelease,
            (success, failure) => success.max(failure),
        };
        self.check_atomic_size(self.code.ty(expected).bytes().into())?;
        let opcode = Opcode::Atomic(Atomic::CompareExchange, Access { order, ..access });
        let found = self.code.produce(
            opcode,
            self.code.ty(expected),
            &[address, expected, replacement],
        );
        Ok(smallvec![
            found,
            self.checked(Op::Eq, ir_core::Type::BOOL, &[found, expected])?
        ])
    }

    pub(super) fn fence(&mut self) -> Result<()> {
        let access = self.atomic_access(Space::Generic)?;
        self.code
            .push(Opcode::Atomic(Atomic::Fence, access), &[], &[]);
        Ok(())
    }

    /// Looks at the alignment that follows, if there is one.
    pub(super) fn check_atomic_size(&self, size: u64) -> Result<()> {
        let mut ahead = self.cursor;
        if size > self.context.target.features.max_atomic_bytes.into() {
            Err(self
                .start
                .unsupported(format_args!("an atomic access to {size} bytes")))
        } else if ahead.eat(b',') && ahead.eat_word("align") && u64::from(ahead.alignment()?) < size
        {
            Err(self
                .start
                .unsupported("an atomic access that is less aligned than its size"))
        } else {
            Ok(())
        }
    }

    fn atomic_operand(&mut self) -> Result<ValueId> {
        match self.next_operand()?[..] {
            [scalar] => Ok(scalar),
            _ => Err(self
                .start
                .unsupported("an atomic operation on anything but a scalar")),
        }
    }

    /// Reads a scope, if there is one, and an ordering.
    pub(super) fn atomic_access(&mut self, space: Space) -> Result<Access> {
        let mut among = Threads::System;
        if self.cursor.eat_word("syncscope") {
            self.cursor.expect(b'(')?;
            among = match &*self.cursor.text()? {
                "singlethread" => Threads::Own,
                "block" => Threads::Block,
                "cluster" | "device" => Threads::Device,
                // More threads than were asked for are always right.
                _ => Threads::System,
            };
            self.cursor.expect(b')')?;
        }
        Ok(Access {
            order: self.order()?,
            space,
            among,
        })
    }

    fn order(&mut self) -> Result<Order> {
        let start = self.cursor;
        match self.cursor.word() {
            "unordered" | "monotonic" => Ok(Order::Relaxed),
            word if let Some(order) =
                Order::from_name(word).filter(|&order| order > Order::Relaxed) =>
            {
                Ok(order)
            }
            _ => Err(start.expected("an atomic ordering")),
        }
    }
}
