//! Selects loads, stores, and the instructions that copy and fill blocks.

use ir_core::ssa::Access;
use ir_core::{Recipe, Type, ValueId};
use wasm_encoder::Instruction::*;
use wasm_encoder::{MemArg, MemArgTarget};

use super::selector::Selector;
use crate::wasm32::code::Action;

/// The index of the module's only memory.
const MEMORY: u32 = 0;

/// An address as a load or store takes it.
struct Address {
    operand: ValueId,
    immediate: MemArg,
}

impl Selector<'_> {
    pub(super) fn load(&mut self, result: ValueId, address: ValueId, access: Access) {
        let ty = self.ty(result);
        let Address { operand, immediate } = self.address(address, ty);
        let load = match ty {
            Type::I8 => I32Load8U(immediate),
            Type::I16 => I32Load16U(immediate),
            Type::I32 => I32Load(immediate),
            Type::I64 => I64Load(immediate),
            Type::F32 => F32Load(immediate),
            Type::F64 => F64Load(immediate),
            Type::V128 => V128Load(immediate),
            _ => unreachable!("legalisation leaves no load of {ty}"),
        };
        self.code.is_zero_extended[result] = true;
        let action = if access == Access::PLAIN {
            Action::Pure(load)
        } else {
            Action::Pinned(load)
        };
        self.add(action, &[operand], Some(result));
    }

    pub(super) fn store(&mut self, value: ValueId, address: ValueId) {
        let ty = self.ty(value);
        let Address { operand, immediate } = self.address(address, ty);
        let store = match ty {
            Type::I8 => I32Store8(immediate),
            Type::I16 => I32Store16(immediate),
            Type::I32 => I32Store(immediate),
            Type::I64 => I64Store(immediate),
            Type::F32 => F32Store(immediate),
            Type::F64 => F64Store(immediate),
            Type::V128 => V128Store(immediate),
            _ => unreachable!("legalisation leaves no store of {ty}"),
        };
        self.add(Action::Store(store), &[operand, value], None);
    }

    /// An instruction's own offset does not wrap around as a sum does, so only a slot's offset from
    /// the frame base is put there.
    fn address(&self, address: ValueId, accessed: Type) -> Address {
        let mut operand = address;
        let mut offset = 0;
        if let Recipe::Slot(slot, within_slot) = self.values.recipe(address)
            && let Ok(distance) = u32::try_from(self.frame.above_base(slot, within_slot))
        {
            operand = self.frame_base();
            offset = distance.into();
        }
        let immediate = MemArg {
            offset,
            align: accessed.bytes().ilog2(),
            target: MemArgTarget::Memory(MEMORY),
            ordering: None,
        };
        Address { operand, immediate }
    }

    /// Copies a block, which may overlap its copy.
    pub(super) fn copy_block(&mut self, to: ValueId, from: ValueId, size: ValueId) {
        let to = self.null_if_empty(to, size);
        let from = self.null_if_empty(from, size);
        let copy = MemoryCopy {
            src_mem: MEMORY,
            dst_mem: MEMORY,
        };
        self.add(Action::Store(copy), &[to, from, size], None);
    }

    pub(super) fn fill_block(&mut self, to: ValueId, byte: ValueId, size: ValueId) {
        let to = self.null_if_empty(to, size);
        self.add(Action::Store(MemoryFill(MEMORY)), &[to, byte, size], None);
    }

    /// A program may give any address for a block of no bytes, but Wasm checks it all the same. So
    /// an address that could be out of bounds is replaced with zero then.
    fn null_if_empty(&mut self, address: ValueId, size: ValueId) -> ValueId {
        let is_size_known = self.values.as_constant(size).is_some();
        if is_size_known || self.values.recipe(address).is_constant() {
            return address;
        }
        let null = self.values.constant(Type::I32, 0);
        self.temporary(Select, Type::I32, &[address, null, size])
    }
}
