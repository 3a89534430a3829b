//! Expands the instructions that touch memory: loads and stores of odd sizes, and the intrinsics
//! that copy, fill or allocate a block.

use ir_core::native::Native;
use ir_core::ssa::{Access, CallPromise, Inst, Intrinsic, Opcode, Promise};
use ir_core::target::VaList;
use ir_core::{Op, Type, ValueId};
use smallvec::SmallVec;

use super::edit::{call_runtime, push_intrinsic};
use super::legaliser::Legaliser;
use super::self_calls;
use super::stack_align::allocate_aligned;
use crate::legality::BlockMoves;

/// The most bytes that are copied or filled by loads and stores in line.
const INLINE_LIMIT: u64 = 128;
/// The limit is lower for `memmove`, which has to hold all its bytes in registers at once.
const INLINE_MOVE_LIMIT: u64 = 64;

/// The functions of the C library that copy, move and fill.
const LIBRARY: [&str; 3] = ["memcpy", "memmove", "memset"];

/// The part of an object that one load or store covers.
#[derive(Clone, Copy)]
struct Piece {
    offset: i64,
    ty: Type,
}

/// Covers a block with pieces of at most `widest` bytes. The last may overlap the one before.
fn block_pieces(size: u64, widest: u64) -> impl Iterator<Item = Piece> {
    let largest_fitting = 1 << size.max(1).ilog2();
    let stride = widest.min(largest_fitting);
    (0..size).step_by(stride as usize).map(move |start| {
        let remaining = size - start;
        let bytes = stride.min(remaining.next_power_of_two());
        let offset = start.min(size - bytes) as i64;
        // `f128` is the type that lives in a vector register.
        let ty = match bytes {
            16 => Type::F128,
            _ => Type::Int(8 * bytes as u16),
        };
        Piece { offset, ty }
    })
}

/// Covers an integer exactly, with one piece for each bit of its size in bytes, the largest first.
fn integer_pieces(ty: Type) -> impl Iterator<Item = Piece> {
    let total = ty.bytes();
    let sizes = [8, 4, 2, 1].into_iter();
    sizes
        .filter(move |size| total & size != 0)
        .map(move |size| {
            let larger_pieces = total & !(2 * size - 1);
            Piece {
                offset: larger_pieces.into(),
                ty: Type::Int(8 * size as u16),
            }
        })
}

/// Whether one instruction loads or stores exactly this type.
fn is_access_size(ty: Type) -> bool {
    ty.bits() >= 8 && ty.bits().is_power_of_two()
}

impl Legaliser<'_, '_> {
    pub(super) fn load(&mut self, inst: Inst, access: Access) {
        let result = inst.results()[0];
        let address = inst.args()[0];
        let ty = self.ty(result);
        if is_access_size(ty) {
            return self.builder.append(inst);
        }
        let mut whole = self.builder.constant(ty, 0);
        for piece in integer_pieces(ty) {
            let loaded = self.builder.load(piece.ty, address, piece.offset, access);
            let resized = self.builder.resize(loaded, ty, false);
            let shifted = self.binary_with(Op::Shl, resized, 8 * piece.offset as u64);
            whole = self.binary(Op::Or, whole, shifted);
        }
        self.replace(result, whole);
    }

    pub(super) fn store(&mut self, inst: Inst, access: Access) {
        let value = inst.args()[0];
        let address = inst.args()[1];
        let ty = self.ty(value);
        if is_access_size(ty) {
            return self.builder.append(inst);
        }
        let whole = self.promote(value, false);
        for piece in integer_pieces(ty) {
            let shifted = self.binary_with(Op::LShr, whole, 8 * piece.offset as u64);
            let resized = self.builder.resize(shifted, piece.ty, false);
            self.builder.store(resized, address, piece.offset, access);
        }
    }

    pub(super) fn intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) {
        use Intrinsic::*;
        if self.needs_frame_pointer(intrinsic) {
            self.builder.function.header.wants_frame_pointer = true;
        }
        self.builder.function.frame.is_dynamic |= intrinsic == Allocate;
        match (intrinsic, inst.args()) {
            (MemCopy | MemMove | MemSet | InlineCopy | InlineFill, &[to, source, size]) => {
                self.block_move(intrinsic, [to, source, size]);
            }
            (Resume, &[exception, _]) => {
                call_runtime(
                    self.builder,
                    self.context,
                    "_Unwind_Resume",
                    &[],
                    &[exception],
                );
            }
            (VaCopy, &[to, from]) => self.copy_va_list(to, from),
            (Allocate, &[size, align]) => {
                let align = self.values().as_constant(align);
                let align = align.expect("the verifier wants a constant");
                let space = allocate_aligned(self, size, align);
                self.replace(inst.results()[0], space);
            }
            _ => self.builder.append(inst),
        }
    }

    fn needs_frame_pointer(&self, intrinsic: Intrinsic) -> bool {
        match intrinsic {
            Intrinsic::Allocate | Intrinsic::RestoreStack | Intrinsic::FrameAddress => true,
            // Where a call pushes nothing, the return address is read from the frame record.
            Intrinsic::ReturnAddress => self.context.target.call_pushes == 0,
            _ => false,
        }
    }

    fn block_moves(&self) -> BlockMoves {
        self.context.machine.block_moves()
    }

    pub(super) fn needs_aligned_access(&self) -> bool {
        self.context.target.features.needs_aligned_access
    }

    /// The size of a block, if that is a constant of at most `limit`, and the block can be covered
    /// with pieces whatever its alignment.
    fn small_size(&self, size: ValueId, limit: u64) -> Option<u64> {
        if self.needs_aligned_access() {
            return None;
        }
        self.values()
            .as_constant(size)
            .filter(|&size| size <= limit)
    }

    fn copy_va_list(&mut self, to: ValueId, from: ValueId) {
        let target = self.context.target;
        // A target without variadic functions can still be handed a list, as a pointer.
        let layout = target.abi.va_list.unwrap_or(VaList::Pointer);
        let bytes = layout.size(target.address_type());
        let widest = if self.needs_aligned_access() {
            target.address_type().bytes().into()
        } else {
            self.context.machine.widest_move()
        };
        self.copy(to, from, bytes, widest);
    }

    /// Expands a copy, a move or a fill. The source of a fill is a byte.
    fn block_move(&mut self, intrinsic: Intrinsic, args: [ValueId; 3]) {
        let [to, source, size] = args;
        let plain = match intrinsic {
            Intrinsic::InlineCopy => Intrinsic::MemCopy,
            Intrinsic::InlineFill => Intrinsic::MemSet,
            plain => plain,
        };
        let limit = match plain {
            Intrinsic::MemMove => INLINE_MOVE_LIMIT,
            _ => INLINE_LIMIT,
        };
        // The library's functions may be written in terms of each other.
        let is_library = self_calls::implements(self.builder.function, self.context, &LIBRARY);
        let may_call = plain == intrinsic && !is_library;
        match (self.block_moves(), self.small_size(size, limit)) {
            (BlockMoves::Custom, _) | (BlockMoves::Instruction, None) => {
                push_intrinsic(self.builder, plain, &args);
            }
            (_, Some(size)) if plain == Intrinsic::MemSet => self.fill(to, source, size),
            (_, Some(size)) => self.copy(to, source, size, self.context.machine.widest_move()),
            (BlockMoves::Library, None) if may_call => self.call_library(plain, args),
            (BlockMoves::Library, None) => self.block_loops(plain, args),
        }
    }

    fn copy(&mut self, to: ValueId, from: ValueId, size: u64, widest: u64) {
        // All loads come before the first store, so the blocks may overlap.
        let mut loaded = SmallVec::<[_; 8]>::new();
        for piece in block_pieces(size, widest) {
            let value = self
                .builder
                .load(piece.ty, from, piece.offset, Access::PLAIN);
            loaded.push((value, piece.offset));
        }
        for (value, offset) in loaded {
            self.builder.store(value, to, offset, Access::PLAIN);
        }
    }

    fn fill(&mut self, to: ValueId, byte: ValueId, size: u64) {
        let word = self.repeat_byte(byte);
        // Zero is the only pattern that is cheap to put in a vector register.
        let is_zero = self.values().as_constant(word) == Some(0);
        let widest = if is_zero {
            self.context.machine.widest_move()
        } else {
            8
        };
        // A plain constant would be made again for each store.
        let zero_vector = (widest == 16 && size >= 2 * widest).then(|| {
            let opcode = Opcode::Native(Native::CONSTANT);
            self.builder.produce(opcode, Type::F128, &[word, word])
        });
        for piece in block_pieces(size, widest) {
            let value = if is_zero {
                let shared = zero_vector.filter(|_| piece.ty == Type::F128);
                shared.unwrap_or_else(|| self.builder.constant(piece.ty, 0))
            } else {
                self.builder.resize(word, piece.ty, false)
            };
            self.builder.store(value, to, piece.offset, Access::PLAIN);
        }
    }

    fn call_library(&mut self, intrinsic: Intrinsic, [to, source, size]: [ValueId; 3]) {
        let (function, source) = match intrinsic {
            // `memset` takes its byte as an `int`.
            Intrinsic::MemSet => ("memset", self.promote(source, false)),
            Intrinsic::MemMove => ("memmove", source),
            _ => ("memcpy", source),
        };
        call_runtime(
            self.builder,
            self.context,
            function,
            &[],
            &[to, source, size],
        );
        let insts = &mut self.builder.function.blocks[self.builder.block].insts;
        insts.last_mut().expect("it was just added").promise = block_move_promise();
    }
}

/// The library's function keeps neither pointer, and writes only through the first.
fn block_move_promise() -> Promise {
    let mut promise = CallPromise {
        is_confined: true,
        ..CallPromise::default()
    };
    promise.borrowed.insert(0);
    promise.borrowed.insert(1);
    promise.unwritten.insert(1);
    promise.unwritten.insert(2);
    Promise::Call(promise)
}
