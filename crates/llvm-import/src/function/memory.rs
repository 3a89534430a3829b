//! Addresses, stack allocation, loads and stores.

use ir_core::ssa::{Access, Intrinsic, Opcode};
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
        let load = |(offset, ty)| {
            let address = self.displace(address, offset);
            self.code.produce(Opcode::Load(access), ty, &[address])
        };
        Ok(parts.into_iter().map(load).collect())
    }

    pub(super) fn store(&mut self) -> Result<()> {
        let (is_atomic, is_volatile) = (self.cursor.eat_word("atomic"), self.cursor.eat_word("volatile"));
        let ty = self.types.parse(&mut self.cursor)?;
        let scalars = self.value(&ty)?;
        let (address, access) = self.target(&ty, is_atomic, is_volatile)?;
        for ((offset, _), value) in self.parts(&ty)?.into_iter().zip(scalars) {
            let address = self.displace(address, offset);
            self.code.push(Opcode::Store(access), &[], &[value, address]);
        }
        Ok(())
    }

    fn displace(&mut self, address: ValueId, offset: u64) -> ValueId {
        if offset == 0 { address } else { self.code.binary_with(Op::Add, address, offset as i64) }
    }

    /// Reads the address of a load or a store, and its ordering.
    fn target(&mut self, ty: &Ty, is_atomic: bool, is_volatile: bool) -> Result<(ValueId, Access)> {
        self.cursor.expect(b',')?;
        let address = self.pointer()?;
        if !is_atomic {
            return Ok((address, if is_volatile { Access::Volatile } else { Access::Plain }));
        }
        if ty.scalars != 1 || ty.size > self.address.bytes().into() {
            return Err(self.start.unsupported("an atomic access to anything but a scalar that fits a register"));
        }
        if self.cursor.eat_word("syncscope") {
            self.cursor.skip_group(b'(')?;
        }
        let start = self.cursor;
        match self.cursor.word() {
            "unordered" | "monotonic" => Ok((address, Access::Relaxed)),
            "acquire" | "release" => Ok((address, Access::AcquireRelease)),
            "seq_cst" => Ok((address, Access::Sequential)),
            _ => Err(start.expected("an atomic ordering")),
        }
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
