//! Loads and stores of odd sizes, block copies, and stack space with more alignment than the stack has.

use ir_core::ssa::{Access, Builder, Function, Inst, Intrinsic, Opcode};
use ir_core::target::VaList;
use ir_core::{BlockId, Op, Recipe, Slot, SlotRole, Type, ValueId};
use smallvec::SmallVec;

use super::{BlockMoves, Legaliser, call_runtime, insert_at_start};
use crate::Context;

/// The most bytes that are copied or set without a call.
const INLINE_LIMIT: u64 = 128;
/// The same for a move, which holds them all in registers at once.
const INLINE_MOVE_LIMIT: u64 = 64;

/// Offsets and types that cover `size` bytes. The last may overlap the one before.
fn chunks(size: u64, widest: u64) -> impl Iterator<Item = (i64, Type)> {
    let step = widest.min(1 << size.max(1).ilog2());
    (0..size).step_by(step as usize).map(move |offset| {
        let bytes = step.min((size - offset).next_power_of_two());
        (
            offset.min(size - bytes) as i64,
            if bytes == 16 {
                Type::F128
            } else {
                Type::Int(8 * bytes as u16)
            },
        )
    })
}

/// Offsets and types that cover an integer exactly.
fn parts(ty: Type) -> impl Iterator<Item = (u32, Type)> {
    let bytes = ty.bytes();
    let sizes = [8, 4, 2, 1]
        .into_iter()
        .filter(move |size| bytes & size != 0);
    sizes.map(move |size| (bytes & !(2 * size - 1), Type::Int(8 * size as u16)))
}

fn is_whole(ty: Type) -> bool {
    ty.bits() >= 8 && ty.bits().is_power_of_two()
}

impl Legaliser<'_, '_> {
    pub(super) fn load(&mut self, inst: Inst, access: Access) {
        let (result, address) = (inst.results()[0], inst.args()[0]);
        let ty = self.ty(result);
        if is_whole(ty) {
            return self.builder.append(inst);
        }
        let mut whole = self.builder.constant(ty, 0);
        for (offset, part_type) in parts(ty) {
            let part = self.builder.load(part_type, address, offset.into(), access);
            let part = self.builder.resize(part, ty, false);
            let part = self.binary_with(Op::Shl, part, (8 * offset).into());
            whole = self.binary(Op::Or, whole, part);
        }
        self.builder.function.values.replace(result, whole);
    }

    pub(super) fn store(&mut self, inst: Inst, access: Access) {
        let (value, address) = (inst.args()[0], inst.args()[1]);
        if is_whole(self.ty(value)) {
            return self.builder.append(inst);
        }
        let whole = self.promote(value, false);
        for (offset, part_type) in parts(self.ty(value)) {
            let part = self.binary_with(Op::LShr, whole, (8 * offset).into());
            let part = self.builder.resize(part, part_type, false);
            self.builder.store(part, address, offset.into(), access);
        }
    }

    pub(super) fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) {
        use Intrinsic::*;
        self.builder.function.header.wants_frame_pointer |=
            matches!(intrinsic, Allocate | RestoreStack | FrameAddress);
        // Where a call pushes nothing, it is the frame record that keeps the return address.
        self.builder.function.header.wants_frame_pointer |=
            intrinsic == ReturnAddress && self.context.target.call_pushes == 0;
        match (intrinsic, inst.args()) {
            (MemCopy | MemMove | MemSet, _)
                if self.context.machine.block_moves() == BlockMoves::Custom =>
            {
                self.builder.append(inst)
            }
            (MemCopy | MemMove, &[to, from, size]) => {
                self.copy(to, from, size, intrinsic == MemMove)
            }
            (MemSet, &[to, byte, size]) => self.fill(to, byte, size),
            (VaCopy, &[to, from]) => {
                let target = self.context.target;
                let layout = target.abi.va_list.unwrap_or(VaList::Pointer);
                let size = layout.size(target.address_type());
                let size = self.builder.constant(self.ty(to), size);
                self.copy(to, from, size, false);
            }
            (Allocate, &[size, align]) => {
                let address = self.allocate(size, align);
                self.builder
                    .function
                    .values
                    .replace(inst.results()[0], address);
            }
            _ => self.builder.append(inst),
        }
    }

    fn small_size(&self, size: ValueId, limit: u64) -> Option<u64> {
        self.builder
            .function
            .values
            .as_constant(size)
            .filter(|&size| size <= limit)
    }

    pub(super) fn copy(&mut self, to: ValueId, from: ValueId, size: ValueId, may_overlap: bool) {
        let (intrinsic, name, limit) = match may_overlap {
            true => (Intrinsic::MemMove, "memmove", INLINE_MOVE_LIMIT),
            false => (Intrinsic::MemCopy, "memcpy", INLINE_LIMIT),
        };
        let Some(size) = self.small_size(size, limit) else {
            return self.large_block(intrinsic, name, [to, from, size]);
        };
        let widest = self.context.machine.widest_move();
        let load = |(offset, ty)| (self.builder.load(ty, from, offset, Access::PLAIN), offset);
        for (value, offset) in chunks(size, widest).map(load).collect::<SmallVec<[_; 8]>>() {
            self.builder.store(value, to, offset, Access::PLAIN);
        }
    }

    fn fill(&mut self, to: ValueId, byte: ValueId, size: ValueId) {
        let Some(size) = self.small_size(size, INLINE_LIMIT) else {
            let byte = if self.context.machine.block_moves() == BlockMoves::Instruction {
                byte
            } else {
                self.promote(byte, false)
            };
            return self.large_block(Intrinsic::MemSet, "memset", [to, byte, size]);
        };
        let word = self.builder.resize(byte, Type::I64, false);
        let word = self.binary_with(Op::Mul, word, u64::MAX / 255);
        let is_zero = self.builder.function.values.as_constant(word) == Some(0);
        for (offset, ty) in chunks(
            size,
            if is_zero {
                self.context.machine.widest_move()
            } else {
                8
            },
        ) {
            let value = if is_zero {
                self.builder.constant(ty, 0)
            } else {
                self.builder.resize(word, ty, false)
            };
            self.builder.store(value, to, offset, Access::PLAIN);
        }
    }

    fn large_block(&mut self, intrinsic: Intrinsic, function: &str, args: [ValueId; 3]) {
        if self.context.machine.block_moves() == BlockMoves::Instruction {
            self.builder.push(Opcode::Intrinsic(intrinsic), &[], &args);
        } else {
            call_runtime(self.builder, self.context, function, &[], &args);
        }
    }

    fn allocate(&mut self, size: ValueId, align: ValueId) -> ValueId {
        let stack_align = u64::from(self.context.target.stack_align);
        let wanted = self
            .builder
            .function
            .values
            .as_constant(align)
            .expect("the verifier wants a constant");
        let padded = self.binary_with(Op::Add, size, wanted.saturating_sub(stack_align));
        let (size, ty) = (round_up(self.builder, padded, stack_align), self.ty(size));
        let args = [size, self.builder.constant(ty, stack_align)];
        let space = self
            .builder
            .produce(Opcode::Intrinsic(Intrinsic::Allocate), ty, &args);
        if wanted > stack_align {
            round_up(self.builder, space, wanted)
        } else {
            space
        }
    }
}

fn round_up(builder: &mut Builder, value: ValueId, align: u64) -> ValueId {
    let raised = builder.binary_with(Op::Add, value, align as i64 - 1);
    builder.binary_with(Op::And, raised, -(align as i64))
}

/// Pads each over-aligned slot and rounds its address up, so that the stack never has to be realigned. A
/// debugger does the same sum, from the same recipe.
pub(super) fn align_slots(function: &mut Function, context: Context) {
    let (stack_align, ty) = (context.target.stack_align, context.target.address_type());
    let is_over_aligned = |slot: &Slot| slot.role == SlotRole::Local && slot.align > stack_align;
    let slots: Vec<_> = function
        .frame
        .slots
        .iter()
        .filter(|(_, slot)| is_over_aligned(slot))
        .map(|(id, _)| id)
        .collect();
    if slots.is_empty() {
        return;
    }
    let address_in_slot = |value| match function.values.recipe(value) {
        Recipe::Slot(slot, offset) => Some((slots.binary_search(&slot).ok()?, offset, value)),
        _ => None,
    };
    let mut addresses: Vec<_> = function.values.ids().filter_map(address_in_slot).collect();
    addresses.sort_unstable();
    insert_at_start(function, BlockId::ENTRY, |builder| {
        let pad = |&id| {
            let frame = &mut builder.function.frame;
            let wanted = std::mem::replace(&mut frame.slots[id], Slot::new(SlotRole::Local, 0, 1));
            let size = wanted
                .size
                .saturating_add((wanted.align - stack_align).into());
            let padded = frame
                .slots
                .push(Slot::new(SlotRole::Local, size, stack_align));
            let start = builder.function.values.intern(ty, Recipe::Slot(padded, 0));
            round_up(builder, start, wanted.align.into())
        };
        let aligned: Vec<_> = slots.iter().map(pad).collect();
        // An address that only a binding names costs nothing, since selection skips what no code needs.
        for (slot, offset, value) in addresses {
            let address = builder.binary_with(Op::Add, aligned[slot], offset);
            builder.function.values.replace(value, address);
        }
    });
}
