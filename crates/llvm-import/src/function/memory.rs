//! Address arithmetic, stack allocation, loads and stores.
//!
//! A load or a store becomes one access for each part, or for each scalar where alignment matters.
//! A volatile vector is moved in the largest pieces that the machine has an access for.

use ir_core::ssa::{Access, Intrinsic, Opcode, Order, Space};
use ir_core::target::VectorAbi;
use ir_core::{BlockId, Op, Recipe, Slot, SlotRole, Type, ValueId};
use smallvec::smallvec;

use super::Body;
use crate::Result;
use crate::types::{Indexer, Leaf, Leaves, Scalars, Shape, Ty};

/// The keywords that may follow `load` or `store`.
#[derive(Clone, Copy)]
struct Qualifiers {
    is_atomic: bool,
    is_volatile: bool,
}

impl Body<'_, '_> {
    /// Computes one address, or a vector of them. The constant part is added last, where an
    /// addressing mode can take it.
    pub(super) fn get_element_ptr(&mut self) -> Result<Scalars> {
        self.cursor.skip_flags()?;
        let mut indexer = Indexer::new(self.parse_type()?);
        self.cursor.expect(b',')?;
        let base_at = self.cursor;
        let mut addresses = self.integer_lanes()?;
        if self.code.ty(addresses[0]) != self.address_type {
            return Err(base_at.expected("`ptr`"));
        }

        let mut offset = 0i64;
        while self.cursor.eat_operand_comma() {
            let at = self.cursor;
            let indices = self.integer_lanes()?;
            // A scalar base or index applies to every lane.
            if addresses.len() == 1 {
                addresses.resize(indices.len(), addresses[0]);
            }
            self.require(indices.len() == 1 || indices.len() == addresses.len())?;

            let is_splat = indices.iter().all(|&index| index == indices[0]);
            if is_splat && let Some(index) = self.values().as_signed(indices[0]) {
                let step = indexer.step(Some(index), &at)?;
                offset = offset.wrapping_add(step);
                continue;
            }
            let stride = indexer.step(None, &at)?;
            for (address, &index) in addresses.iter_mut().zip(indices.iter().cycle()) {
                let index = self.code.resize(index, self.address_type, true);
                let scaled = self.code.binary_with(Op::Mul, index, stride);
                *address = self.code.binary(Op::Add, *address, scaled);
            }
        }
        for address in &mut addresses {
            *address = self.add_offset(*address, offset as u64);
        }
        Ok(self.parts_of_lanes(&addresses))
    }

    pub(super) fn add_offset(&mut self, address: ValueId, offset: u64) -> ValueId {
        if offset == 0 {
            return address;
        }
        self.code.binary_with(Op::Add, address, offset as i64)
    }

    /// An `alloca` of constant size in the entry block becomes a slot. Any other is dynamic.
    pub(super) fn alloca(&mut self) -> Result<Scalars> {
        let ty = self.parse_type()?;
        let mut count = self.code.constant(self.address_type, 1);
        let mut align = ty.align;
        while self.cursor.eat_operand_comma() {
            if self.cursor.eat_word("align") {
                align = self.cursor.alignment()?;
            } else {
                let stated = self.integer()?;
                count = self.code.resize(stated, self.address_type, false);
            }
        }

        let address = if self.code.block == BlockId::ENTRY
            && let Some(count) = self.values().as_constant(count)
        {
            let address = self.new_slot(ty.size.saturating_mul(count), align);
            self.note_risk(address, &ty, count)?;
            address
        } else {
            let size = self.code.binary_with(Op::Mul, count, ty.size as i64);
            let align = self.code.constant(self.address_type, align.into());
            let opcode = Opcode::Intrinsic(Intrinsic::Allocate);
            let address = self.code.produce(opcode, self.address_type, &[size, align]);
            self.save_allocation(address, count);
            address
        };
        Ok(smallvec![address])
    }

    /// Adds a slot to the frame, and returns its address.
    pub(super) fn new_slot(&mut self, size: u64, align: u32) -> ValueId {
        let function = &mut *self.code.function;
        let slot = Slot::new(SlotRole::Local, size, align);
        let address = Recipe::Slot(function.frame.slots.push(slot), 0);
        function.values.intern(self.address_type, address)
    }

    pub(super) fn load(&mut self) -> Result<Scalars> {
        let qualifiers = self.qualifiers();
        let ty = self.parse_type()?;
        let (address, access) = self.address_and_access(&ty, qualifiers)?;
        let start = self.point();
        if let Some(vector) = self.accessed_whole(&ty, access) {
            return Ok(smallvec![self.code.load(vector, address, 0, access)]);
        }
        let align = self.peek_access_alignment(&ty)?;
        let mut scalars = Scalars::new();
        for unit in self.access_units(&ty, access)? {
            let carrier = self.access_type(unit, access);
            let loaded = self.load_aligned(carrier, address, unit.offset, align, access);
            if unit.lanes == 1 {
                scalars.push(self.code.reinterpret(loaded, unit.element));
            } else {
                let code = &mut self.code;
                let joined = code.reinterpret_as_int(loaded);
                code.split_lanes(joined, unit.element, unit.lanes, &mut scalars);
            }
        }
        self.promise_if_constant(address, start);
        self.parts_of(&ty, scalars)
    }

    pub(super) fn store(&mut self) -> Result<()> {
        let qualifiers = self.qualifiers();
        let ty = self.parse_type()?;
        let parts = self.parts(&ty)?;
        let (address, access) = self.address_and_access(&ty, qualifiers)?;
        if self.accessed_whole(&ty, access).is_some() {
            self.code.store(parts[0], address, 0, access);
            return Ok(());
        }
        let scalars = self.scalars_of(parts);
        let align = self.peek_access_alignment(&ty)?;
        let mut remaining = &scalars[..];
        for unit in self.access_units(&ty, access)? {
            let (lanes, rest) = remaining.split_at(unit.lanes as usize);
            let value = self.scalar_or_joined(lanes);
            let carrier = self.access_type(unit, access);
            let value = self.code.reinterpret(value, carrier);
            self.store_aligned(value, address, unit.offset, align, access);
            remaining = rest;
        }
        Ok(())
    }

    /// The type of a vector that one load or store moves as it is.
    fn accessed_whole(&self, ty: &Ty, access: Access) -> Option<Type> {
        let Shape::Vector(lane, count) = ty.shape else {
            return None;
        };
        Type::vector(lane, count).filter(|_| self.keeps_vectors_whole(access))
    }

    fn keeps_vectors_whole(&self, access: Access) -> bool {
        access.order == Order::Plain && !self.context.target.features.needs_aligned_access
    }

    /// One value that stores all of `lanes`. A single float stays a float.
    pub(super) fn scalar_or_joined(&mut self, lanes: &[ValueId]) -> ValueId {
        match lanes {
            &[scalar] => scalar,
            _ => self.code.join_lanes(lanes),
        }
    }

    fn qualifiers(&mut self) -> Qualifiers {
        let is_atomic = self.cursor.eat_word("atomic");
        let is_volatile = self.cursor.eat_word("volatile");
        Qualifiers {
            is_atomic,
            is_volatile,
        }
    }

    /// Reads the address of a load or a store, and its ordering if it is atomic.
    fn address_and_access(&mut self, ty: &Ty, qualifiers: Qualifiers) -> Result<(ValueId, Access)> {
        self.cursor.expect(b',')?;
        let (address, space) = self.pointer_and_space()?;
        let mut access = Access {
            space,
            ..Access::PLAIN
        };
        if qualifiers.is_atomic {
            if ty.scalar_count != 1 {
                let what = "an atomic access to anything but a scalar";
                return Err(self.start.unsupported(what));
            }
            access = self.atomic_access(space)?;
            self.check_atomic_size(ty.size)?;
            // Whether it is a load or a store already says which half of the ordering applies.
            if matches!(access.order, Order::Acquire | Order::Release) {
                access.order = Order::AcquireRelease;
            }
        } else if qualifiers.is_volatile {
            access.order = Order::Volatile;
        }
        Ok((address, access))
    }

    /// Looks ahead for `, align N`.
    pub(super) fn peek_alignment(&self) -> Result<Option<u32>> {
        let mut ahead = self.cursor;
        if ahead.eat(b',') && ahead.eat_word("align") {
            return ahead.alignment().map(Some);
        }
        Ok(None)
    }

    /// The type that moves a unit in one access.
    pub(super) fn access_type(&self, unit: Leaf, access: Access) -> Type {
        let ty = unit.joined_type();
        if self.keeps_vectors_whole(access)
            && let Some(vector) = unit.vector_type()
        {
            return vector;
        }
        let is_volatile_vector = unit.is_vector && access.order == Order::Volatile;
        let register = self.vector_register_type();
        register
            .filter(|_| ty == Type::I128 && is_volatile_vector)
            .unwrap_or(ty)
    }

    /// The type that fills a vector register, if the function has any.
    fn vector_register_type(&self) -> Option<Type> {
        let target = &self.context.target;
        match target.abi.vectors {
            VectorAbi::Simd128 => Some(Type::V128),
            _ => target.features.has_registers.then_some(Type::F128),
        }
    }

    /// The most bytes of a volatile vector that one access moves. It is an error if the processor
    /// has a wider access for the vector, which we lack.
    fn widest_volatile_access(&self, vector: Leaf) -> Result<u32> {
        let features = &self.context.target.features;
        let widest = self.vector_register_type().map_or(8, Type::bytes);
        let is_wider_on_machine = match vector.lanes * vector.element.bytes() {
            16 if features.has_kernels => self.peek_alignment()?.is_none_or(|align| align >= 16),
            bytes => bytes >= 2 * widest && self.has_wider_registers()?,
        };
        if is_wider_on_machine {
            let what = format!("a volatile access to a vector of more than {widest} bytes");
            return Err(self.start.unsupported(what));
        }
        Ok(widest)
    }

    /// Divides a value into what single accesses move. Such a unit is one scalar, a whole vector,
    /// or several lanes of a volatile one. Lanes that are not whole bytes are packed in memory.
    pub(super) fn access_units(&self, ty: &Ty, access: Access) -> Result<Leaves> {
        let mut units = Leaves::new();
        for leaf in ty.leaves(&self.start)? {
            if leaf.vector_type().is_some() && self.keeps_vectors_whole(access) {
                units.push(leaf);
            } else if leaf.element.bits() % 8 == 0 {
                let lane_bytes = leaf.element.bytes();
                let mut most_lanes = 1;
                if leaf.is_vector && access.order == Order::Volatile && lane_bytes.is_power_of_two()
                {
                    most_lanes = (self.widest_volatile_access(leaf)? / lane_bytes).max(1);
                }
                let mut done = 0;
                while done < leaf.lanes {
                    let lanes = most_lanes.min(1 << (leaf.lanes - done).ilog2());
                    let offset = leaf.offset + u64::from(done * lane_bytes);
                    units.push(Leaf {
                        offset,
                        lanes,
                        ..leaf
                    });
                    done += lanes;
                }
            } else if leaf.lanes * leaf.element.bits() <= Type::MAX_BITS {
                units.push(leaf);
            } else {
                let what = "so long a vector of lanes that are not whole bytes, in memory,";
                return Err(self.start.unsupported(what));
            }
        }
        Ok(units)
    }

    pub(super) fn addr_space_cast(&mut self) -> Result<Scalars> {
        let (address, from) = self.pointer_and_space()?;
        self.cursor.expect_word("to")?;
        let to = self.parse_type()?.space;
        let converted = self.convert_address(address, from, to);
        Ok(smallvec![converted])
    }

    /// Converts an address between address spaces, by way of the generic one.
    pub(super) fn convert_address(&mut self, address: ValueId, from: Space, to: Space) -> ValueId {
        let mut converted = address;
        if from != Space::Generic {
            let opcode = Opcode::Cast(from, Space::Generic);
            converted = self.code.produce(opcode, self.address_type, &[converted]);
        }
        if to != Space::Generic {
            let opcode = Opcode::Cast(Space::Generic, to);
            converted = self.code.produce(opcode, self.address_type, &[converted]);
        }
        converted
    }
}
