//! Addresses, stack allocation, loads and stores.

use ir_core::ssa::{Access, Intrinsic, Opcode, Order, Space};
use ir_core::{BlockId, Op, Recipe, Slot, SlotRole, Type, ValueId};
use smallvec::{SmallVec, smallvec};

use super::{Body, Scalars};
use crate::Result;
use crate::constant::{Indexer, skip_flags};
use crate::types::Ty;

impl Body<'_, '_> {
    /// Adds the constant part last, where an addressing mode can take it.
    pub(super) fn element_address(&mut self) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let mut indexer = Indexer::new(self.types.parse(&mut self.cursor)?);
        self.cursor.expect(b',')?;
        let (mut address, mut offset) = (self.pointer()?, 0i64);
        while self.cursor.eat_operand_comma() {
            let (place, index) = (self.cursor, self.integer()?);
            let known = self.code.function.values.as_signed(index);
            let step = indexer.step(known, &place)?;
            if known.is_some() {
                offset = offset.wrapping_add(step);
            } else {
                let index = self.code.resize(index, self.address, true);
                let scaled = self.code.binary_with(Op::Mul, index, step);
                address = self.code.binary(Op::Add, address, scaled);
            }
        }
        Ok(smallvec![if offset == 0 { address } else { self.code.binary_with(Op::Add, address, offset) }])
    }

    pub(super) fn allocate(&mut self) -> Result<Scalars> {
        let ty = self.types.parse(&mut self.cursor)?;
        let (mut count, mut align) = (self.code.constant(self.address, 1), ty.align);
        while self.cursor.eat_operand_comma() {
            if self.cursor.eat_word("align") {
                align = self.cursor.alignment()?;
            } else {
                let stated = self.integer()?;
                count = self.code.resize(stated, self.address, false);
            }
        }
        if let (BlockId::ENTRY, Some(count)) = (self.code.block, self.code.function.values.as_constant(count)) {
            return Ok(smallvec![self.slot(ty.size.saturating_mul(count), align)]);
        }
        let size = self.code.binary_with(Op::Mul, count, ty.size as i64);
        let align = self.code.constant(self.address, align.into());
        Ok(smallvec![self.code.produce(Opcode::Intrinsic(Intrinsic::Allocate), self.address, &[size, align])])
    }

    /// The address of a new slot.
    pub(super) fn slot(&mut self, size: u64, align: u32) -> ValueId {
        let slot = self.code.function.frame.slots.push(Slot::new(SlotRole::Local, size, align));
        self.code.function.values.intern(self.address, Recipe::Slot(slot, 0))
    }

    pub(super) fn load(&mut self) -> Result<Scalars> {
        let (is_atomic, is_volatile) = (self.cursor.eat_word("atomic"), self.cursor.eat_word("volatile"));
        let ty = self.types.parse(&mut self.cursor)?;
        let (address, access) = self.target(&ty, is_atomic, is_volatile)?;
        let parts = self.parts(&ty)?;
        let align = self.stated_alignment(&ty)?;
        let load = |(offset, ty)| self.load_aligned(ty, address, offset, align, access);
        Ok(parts.into_iter().map(load).collect())
    }

    pub(super) fn store(&mut self) -> Result<()> {
        let (is_atomic, is_volatile) = (self.cursor.eat_word("atomic"), self.cursor.eat_word("volatile"));
        let ty = self.types.parse(&mut self.cursor)?;
        let scalars = self.value(&ty)?;
        let (address, access) = self.target(&ty, is_atomic, is_volatile)?;
        let align = self.stated_alignment(&ty)?;
        for ((offset, _), value) in self.parts(&ty)?.into_iter().zip(scalars) {
            self.store_aligned(value, address, offset, align, access);
        }
        Ok(())
    }

    pub(super) fn displace(&mut self, address: ValueId, offset: u64) -> ValueId {
        if offset == 0 { address } else { self.code.binary_with(Op::Add, address, offset as i64) }
    }

    /// Reads the address of a load or a store, and its ordering.
    fn target(&mut self, ty: &Ty, is_atomic: bool, is_volatile: bool) -> Result<(ValueId, Access)> {
        self.cursor.expect(b',')?;
        let (address, space) = self.pointer_and_space()?;
        if !is_atomic {
            let order = if is_volatile { Order::Volatile } else { Order::Plain };
            return Ok((address, Access { order, space, ..Access::PLAIN }));
        }
        if ty.scalars != 1 {
            return Err(self.start.unsupported("an atomic access to anything but a scalar"));
        }
        let access = self.atomic_access(space)?;
        self.check_atomic_size(ty.size)?;
        let is_one_way = matches!(access.order, Order::Acquire | Order::Release);
        Ok((address, if is_one_way { Access { order: Order::AcquireRelease, ..access } } else { access }))
    }

    pub(super) fn change_space(&mut self) -> Result<Scalars> {
        let (address, from) = self.pointer_and_space()?;
        self.cursor.expect_word("to")?;
        let to = self.types.parse(&mut self.cursor)?.space;
        Ok(smallvec![self.cast(address, from, to)])
    }

    pub(super) fn cast(&mut self, mut address: ValueId, from: Space, to: Space) -> ValueId {
        for (from, to) in [(from, Space::Generic), (Space::Generic, to)] {
            if from != to {
                address = self.code.produce(Opcode::Cast(from, to), self.address, &[address]);
            }
        }
        address
    }

    /// Where each scalar of a value lies.
    fn parts(&self, ty: &Ty) -> Result<SmallVec<[(u64, Type); 2]>> {
        let mut parts = SmallVec::new();
        for leaf in ty.leaves(&self.start)? {
            if leaf.lanes > 1 && leaf.element.bits() % 8 != 0 {
                return Err(self.start.unsupported("a vector whose lanes are not whole bytes, in memory,"));
            }
            for lane in 0..leaf.lanes {
                parts.push((leaf.offset + u64::from(lane * leaf.element.bytes()), leaf.element));
            }
        }
        Ok(parts)
    }
}
