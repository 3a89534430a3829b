//! Keeps each access at a multiple of its size, for a target that faults otherwise.
//!
//! SSA code says nothing of alignment, so an access that has too little is cut up here, where that is known.

use ir_core::ssa::{Access, Opcode};
use ir_core::{Op, Type, ValueId};

use super::Body;
use crate::Result;
use crate::types::Ty;

/// The most accesses that a copy or a fill is written out as.
const MAX_PIECES: u64 = 32;

/// Offsets and types that cover `size` bytes at an address with this alignment.
fn pieces(size: u64, align: u64) -> impl Iterator<Item = (u64, Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let bytes = align.min(8).min(1 << (size - offset).checked_ilog2()?);
        offset += bytes;
        Some((offset - bytes, Type::Int(8 * bytes as u16)))
    })
}

impl Body<'_, '_> {
    /// The alignment that follows a load or store, if the target minds.
    pub(super) fn stated_alignment(&self, ty: &Ty) -> Result<Option<u32>> {
        let mut ahead = self.cursor;
        if !self.context.target.features.needs_aligned_access {
            return Ok(None);
        }
        if ahead.eat(b',') && ahead.eat_word("align") {
            ahead.alignment().map(Some)
        } else {
            Ok(Some(ty.align))
        }
    }

    pub(super) fn load_aligned(
        &mut self,
        ty: Type,
        base: ValueId,
        offset: u64,
        align: Option<u32>,
        access: Access,
    ) -> ValueId {
        let address = self.displace(base, offset);
        let Some(align) = too_little(align, offset, ty, access) else {
            return self.code.produce(Opcode::Load(access), ty, &[address]);
        };
        let mut whole = self.code.constant(ty.as_int(), 0);
        for (offset, piece) in pieces(ty.bytes().into(), align) {
            let piece = self.code.load(piece, address, offset as i64, access);
            let widened = self.code.resize(piece, ty.as_int(), false);
            let shifted = self.code.binary_with(Op::Shl, widened, 8 * offset as i64);
            whole = self.code.binary(Op::Or, whole, shifted);
        }
        self.reinterpret(whole, ty)
    }

    pub(super) fn store_aligned(
        &mut self,
        value: ValueId,
        base: ValueId,
        offset: u64,
        align: Option<u32>,
        access: Access,
    ) {
        let (address, ty) = (self.displace(base, offset), self.code.ty(value));
        let Some(align) = too_little(align, offset, ty, access) else {
            return self
                .code
                .push(Opcode::Store(access), &[], &[value, address]);
        };
        let whole = self.reinterpret(value, ty.as_int());
        for (offset, piece) in pieces(ty.bytes().into(), align) {
            let shifted = self.code.binary_with(Op::LShr, whole, 8 * offset as i64);
            let piece = self.code.resize(shifted, piece, false);
            self.code.store(piece, address, offset as i64, access);
        }
    }

    /// Writes out a short `memcpy`, `memmove` or `memset`, and says whether it did.
    pub(super) fn transfer_aligned(&mut self, name: &str, args: &[ValueId], align: u32) -> bool {
        let values = &self.code.function.values;
        let &[to, source, size, _] = args else {
            return false;
        };
        let is_fill = name.starts_with("memset");
        let is_well_typed = [values.ty(to), values.ty(source)]
            == [self.address, if is_fill { Type::I8 } else { self.address }];
        let is_short = |size: &u64| size / u64::from(align.min(8)) <= MAX_PIECES;
        let Some(size) = values
            .as_constant(size)
            .filter(is_short)
            .filter(|_| is_well_typed)
        else {
            return false;
        };
        let read = |(offset, ty)| {
            if !is_fill {
                return (
                    offset,
                    self.code.load(ty, source, offset as i64, Access::PLAIN),
                );
            }
            let byte = self.code.resize(source, ty, false);
            (
                offset,
                self.code
                    .binary_with(Op::Mul, byte, (u64::MAX / 255) as i64),
            )
        };
        for (offset, value) in pieces(size, align.into()).map(read).collect::<Vec<_>>() {
            self.code.store(value, to, offset as i64, Access::PLAIN);
        }
        true
    }
}

/// The alignment at an offset from an aligned address, if one access of this type needs more.
fn too_little(align: Option<u32>, offset: u64, ty: Type, access: Access) -> Option<u64> {
    let align = 1 << (u64::from(align?) | offset).trailing_zeros();
    (align < u64::from(ty.bytes().min(8)) && !access.is_atomic()).then_some(align)
}
