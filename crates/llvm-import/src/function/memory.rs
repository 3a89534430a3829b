//! Addresses, stack allocation, loads and stores.

use ir_core::ssa::{Access, Intrinsic, Opcode, Order, Space};
use ir_core::{BlockId, Op, Recipe, Slot, SlotRole, Type, ValueId};
use smallvec::smallvec;

use super::{Body, Scalars};
use crate::Result;
use crate::constant::{Indexer, skip_flags};
use crate::types::{Leaf, Leaves, Ty};

impl Body<'_, '_> {
    /// Adds the constant part last, where an addressing mode can take it.
    pub(super) fn element_address(&mut self) -> Result<Scalars> {
        skip_flags(&mut self.cursor)?;
        let mut indexer = Indexer::new(self.types.parse(&mut self.cursor)?);
        self.cursor.expect(b',')?;
        let (start, mut addresses, mut offset) = (self.cursor, self.integers()?, 0i64);
        if self.code.ty(addresses[0]) != self.address {
            return Err(start.expected("`ptr`"));
        }
        while self.cursor.eat_operand_comma() {
            let (place, indices) = (self.cursor, self.integers()?);
            if addresses.len() == 1 {
                addresses.resize(indices.len(), addresses[0]);
            }
            self.require(indices.len() == 1 || indices.len() == addresses.len())?;
            let is_uniform = indices.iter().all(|&index| index == indices[0]);
            let known = self
                .code
                .function
                .values
                .as_signed(indices[0])
                .filter(|_| is_uniform);
            let step = indexer.step(known, &place)?;
            if known.is_some() {
                offset = offset.wrapping_add(step);
                continue;
            }
            for (address, &index) in addresses.iter_mut().zip(indices.iter().cycle()) {
                let index = self.code.resize(index, self.address, true);
                let scaled = self.code.binary_with(Op::Mul, index, step);
                *address = self.code.binary(Op::Add, *address, scaled);
            }
        }
        Ok(addresses
            .into_iter()
            .map(|address| self.displace(address, offset as u64))
            .collect())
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
        if let (BlockId::ENTRY, Some(count)) = (
            self.code.block,
            self.code.function.values.as_constant(count),
        ) {
            return Ok(smallvec![self.slot(ty.size.saturating_mul(count), align)]);
        }
        let size = self.code.binary_with(Op::Mul, count, ty.size as i64);
        let align = self.code.constant(self.address, align.into());
        Ok(smallvec![self.code.produce(
            Opcode::Intrinsic(Intrinsic::Allocate),
            self.address,
            &[size, align]
        )])
    }

    /// The address of a new slot.
    pub(super) fn slot(&mut self, size: u64, align: u32) -> ValueId {
        let slot = self
            .code
            .function
            .frame
            .slots
            .push(Slot::new(SlotRole::Local, size, align));
        self.code
            .function
            .values
            .intern(self.address, Recipe::Slot(slot, 0))
    }

    pub(super) fn load(&mut self) -> Result<Scalars> {
        let (is_atomic, is_volatile) = (
            self.cursor.eat_word("atomic"),
            self.cursor.eat_word("volatile"),
        );
        let ty = self.types.parse(&mut self.cursor)?;
        let (address, access) = self.target(&ty, is_atomic, is_volatile)?;
        let (align, mut scalars) = (self.stated_alignment(&ty)?, Scalars::new());
        for part in self.parts(&ty)? {
            let loaded = self.load_aligned(part.whole(), address, part.offset, align, access);
            if part.lanes == 1 {
                scalars.push(loaded);
            } else {
                self.split(loaded, part.element, part.lanes, &mut scalars);
            }
        }
        Ok(scalars)
    }

    pub(super) fn store(&mut self) -> Result<()> {
        let (is_atomic, is_volatile) = (
            self.cursor.eat_word("atomic"),
            self.cursor.eat_word("volatile"),
        );
        let ty = self.types.parse(&mut self.cursor)?;
        let scalars = self.value(&ty)?;
        let (address, access) = self.target(&ty, is_atomic, is_volatile)?;
        let align = self.stated_alignment(&ty)?;
        let mut rest = &scalars[..];
        for part in self.parts(&ty)? {
            let lanes;
            (lanes, rest) = rest.split_at(part.lanes as usize);
            let value = if let &[scalar] = lanes {
                scalar
            } else {
                self.join(lanes)
            };
            self.store_aligned(value, address, part.offset, align, access);
        }
        Ok(())
    }

    pub(super) fn displace(&mut self, address: ValueId, offset: u64) -> ValueId {
        if offset == 0 {
            address
        } else {
            self.code.binary_with(Op::Add, address, offset as i64)
        }
    }

    /// Reads the address of a load or a store, and its ordering.
    fn target(&mut self, ty: &Ty, is_atomic: bool, is_volatile: bool) -> Result<(ValueId, Access)> {
        self.cursor.expect(b',')?;
        let (address, space) = self.pointer_and_space()?;
        if !is_atomic {
            let order = if is_volatile {
                Order::Volatile
            } else {
                Order::Plain
            };
            return Ok((
                address,
                Access {
                    order,
                    space,
                    ..Access::PLAIN
                },
            ));
        }
        if ty.scalars != 1 {
            return Err(self
                .start
                .unsupported("an atomic access to anything but a scalar"));
        }
        let access = self.atomic_access(space)?;
        self.check_atomic_size(ty.size)?;
        let is_one_way = matches!(access.order, Order::Acquire | Order::Release);
        Ok((
            address,
            if is_one_way {
                Access {
                    order: Order::AcquireRelease,
                    ..access
                }
            } else {
                access
            },
        ))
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
                address = self
                    .code
                    .produce(Opcode::Cast(from, to), self.address, &[address]);
            }
        }
        address
    }

    /// What each access to a value moves: one scalar, or all the lanes of a vector that packs them into bits.
    fn parts(&self, ty: &Ty) -> Result<Leaves> {
        let mut parts = Leaves::new();
        for leaf in ty.leaves(&self.start)? {
            if leaf.element.bits() % 8 == 0 {
                let offsets = (0..leaf.lanes)
                    .map(|lane| leaf.offset + u64::from(lane * leaf.element.bytes()));
                parts.extend(offsets.map(|offset| Leaf {
                    offset,
                    lanes: 1,
                    ..leaf
                }));
            } else if leaf.lanes * leaf.element.bits() <= Type::MAX_BITS {
                parts.push(leaf);
            } else {
                return Err(self.start.unsupported(
                    "so long a vector of lanes that are not whole bytes, in memory,",
                ));
            }
        }
        Ok(parts)
    }
}
