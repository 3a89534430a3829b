//! Splits misaligned loads and stores, for a target on which they fault, and short volatile copies.
//!
//! SSA code records neither alignment nor that a copy is volatile, so this has to happen while
//! LLVM's text is at hand.
//!
//! Invariant: on such a target, every access that is not atomic is aligned to its size, or to 8
//! if it is a wider integer.

use ir_core::ssa::{Access, Opcode, Order};
use ir_core::{Op, Type, ValueId};

use super::Body;
use crate::Result;
use crate::types::Ty;

/// The size of the widest piece.
const MAX_PIECE_BYTES: u32 = 8;

/// A copy or a fill is expanded inline only if it takes about this many pieces or fewer.
const MAX_PIECES: u64 = 32;

/// Multiplying a byte by this repeats it in every byte of a word.
const REPEAT_BYTE: i64 = 0x0101_0101_0101_0101;

/// One aligned access within a larger one.
#[derive(Clone, Copy)]
struct Piece {
    offset: i64,
    ty: Type,
}

/// The pieces that cover `size` bytes at an address with this alignment, the widest first.
fn pieces(size: u64, align: u64) -> impl Iterator<Item = Piece> {
    let widest = align.min(MAX_PIECE_BYTES.into());
    let mut offset = 0;
    std::iter::from_fn(move || {
        let remaining = size - offset;
        let bytes = widest.min(1 << remaining.checked_ilog2()?);
        let piece = Piece {
            offset: offset as i64,
            ty: Type::Int(8 * bytes as u16),
        };
        offset += bytes;
        Some(piece)
    })
}

/// Returns the alignment at `offset` from an address aligned to `base_align`, if that is too
/// little for one access of this type.
fn insufficient_alignment(
    base_align: Option<u32>,
    offset: u64,
    ty: Type,
    access: Access,
) -> Option<u64> {
    let base_align = u64::from(base_align?);
    let align = 1 << (base_align | offset).trailing_zeros();
    // A wide integer is split into words, but a float moves whole.
    let needed = match ty {
        Type::F128 => u64::from(ty.bytes()),
        _ => u64::from(ty.bytes().min(MAX_PIECE_BYTES)),
    };
    (align < needed && !access.is_atomic()).then_some(align)
}

impl Body<'_, '_> {
    /// Looks ahead for the alignment of a load or a store. Returns `None` if the target allows
    /// misaligned accesses.
    pub(super) fn peek_access_alignment(&self, ty: &Ty) -> Result<Option<u32>> {
        if !self.context.target.features.needs_aligned_access {
            return Ok(None);
        }
        let stated = self.peek_alignment()?;
        Ok(Some(stated.unwrap_or(ty.align)))
    }

    /// Loads a scalar at `offset` from `base`, in pieces if `align` is too little.
    pub(super) fn load_aligned(
        &mut self,
        ty: Type,
        base: ValueId,
        offset: u64,
        align: Option<u32>,
        access: Access,
    ) -> ValueId {
        let address = self.add_offset(base, offset);
        let code = &mut self.code;
        let Some(align) = insufficient_alignment(align, offset, ty, access) else {
            return code.produce(Opcode::Load(access), ty, &[address]);
        };
        let mut bits = code.constant(ty.as_int(), 0);
        for piece in pieces(ty.bytes().into(), align) {
            let loaded = code.load(piece.ty, address, piece.offset, access);
            let widened = code.resize(loaded, ty.as_int(), false);
            let shifted = code.binary_with(Op::Shl, widened, 8 * piece.offset);
            bits = code.binary(Op::Or, bits, shifted);
        }
        code.reinterpret(bits, ty)
    }

    /// Stores a scalar at `offset` from `base`, in pieces if `align` is too little.
    pub(super) fn store_aligned(
        &mut self,
        value: ValueId,
        base: ValueId,
        offset: u64,
        align: Option<u32>,
        access: Access,
    ) {
        let address = self.add_offset(base, offset);
        let code = &mut self.code;
        let ty = code.ty(value);
        let Some(align) = insufficient_alignment(align, offset, ty, access) else {
            code.push(Opcode::Store(access), &[], &[value, address]);
            return;
        };
        let bits = code.reinterpret_as_int(value);
        for piece in pieces(ty.bytes().into(), align) {
            let shifted = code.binary_with(Op::LShr, bits, 8 * piece.offset);
            let stored = code.resize(shifted, piece.ty, false);
            code.store(stored, address, piece.offset, access);
        }
    }

    /// Expands a short `memcpy`, `memmove` or `memset` into loads and stores, if they have to be
    /// aligned or volatile. Returns `None`, and adds no code, if not, or if the call is long or
    /// ill-typed. The optimiser never looks into a long one, so that is volatile enough.
    pub(super) fn expand_memory_intrinsic(
        &mut self,
        name: &str,
        args: &[ValueId],
        align: u32,
    ) -> Option<()> {
        let &[destination, source, size, is_volatile] = args else {
            return None;
        };
        let mut access = Access::PLAIN;
        if self.values().as_constant(is_volatile) == Some(1) {
            access.order = Order::Volatile;
        }
        let align = if self.context.target.features.needs_aligned_access {
            align
        } else if access.order == Order::Volatile {
            MAX_PIECE_BYTES
        } else {
            return None;
        };
        let is_fill = name.starts_with("memset");
        let source_type = if is_fill { Type::I8 } else { self.address_type };
        if !self.have_types(&[destination, source], &[self.address_type, source_type]) {
            return None;
        }
        let size = self.values().as_constant(size)?;
        if size / u64::from(align.min(MAX_PIECE_BYTES)) > MAX_PIECES {
            return None;
        }

        // All loads come before all stores, because the two ranges of a `memmove` may overlap.
        let code = &mut self.code;
        let mut contents = Vec::new();
        for piece in pieces(size, align.into()) {
            let value = if is_fill {
                let byte = code.resize(source, piece.ty, false);
                code.binary_with(Op::Mul, byte, REPEAT_BYTE)
            } else {
                code.load(piece.ty, source, piece.offset, access)
            };
            contents.push(value);
        }
        for (piece, value) in pieces(size, align.into()).zip(contents) {
            code.store(value, destination, piece.offset, access);
        }
        Some(())
    }
}
