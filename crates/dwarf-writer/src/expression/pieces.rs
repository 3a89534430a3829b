//! Location descriptions (DWARF 5, section 2.6): where a variable is, whole or piece by piece.
//!
//! A *simple* description names a register, gives an address in memory, or computes a value and
//! ends with `DW_OP_stack_value`. We prefer the first two, through which a debugger can also
//! assign. A *composite* description is a series of simple ones, each followed by its size.

use std::ops::Range;

use gimli::DW_OP_stack_value;
use gimli::write::{DebugInfoRef, Expression};
use ir_core::source::EntityId;
use ir_core::{Location, Op, Piece, Place, PointeeId, Recipe, Storage, ValueId};
use object_writer::Anchor;
use smallvec::SmallVec;

use super::addresses::push_wasm_global;
use super::integer::UpperBits;
use super::lanes::Lane;
use super::padding::is_padding;
use super::{BaseValidity, Encoder};

/// The most bytes that we spell out in a `DW_OP_implicit_value`.
const MAX_IMPLICIT_BYTES: u64 = 64;

/// Consecutive bits of a variable that one simple description covers. A piece makes one span, or
/// several if its value is too wide for the stack.
#[derive(Clone, Copy)]
struct Span {
    offset: u64,
    bits: u64,
    content: Content,
}

/// Where the bits of a span come from.
#[derive(Clone, Copy)]
enum Content {
    /// The bits are in memory, at the address that this value gives.
    Memory(ValueId),
    Value(ValueId),
    /// The bits are an implicit pointer.
    Pointer(PointeeId),
    Zeros,
    /// The bits are copies of this value's sign bit.
    SignOf(ValueId),
}

/// A way to cut a wide value in two.
struct Cut {
    low_bits: u64,
    low: Content,
    high: Content,
}

type Spans = SmallVec<[Span; 4]>;

impl Encoder<'_> {
    /// Describes a variable. Pieces that cannot be encoded are left empty, and if
    /// none can be, there is no description.
    pub(crate) fn location(
        &mut self,
        pieces: &[Piece],
        variable: EntityId,
        base: BaseValidity,
    ) -> Option<Expression> {
        self.begin(base);
        let size = self.context.module.source.size_in_bits(variable);
        let mut spans = Spans::new();
        for piece in pieces {
            let span = self.span_of(piece, size);
            self.split(span, &mut spans);
        }
        let is_whole = |span: Span| match size {
            Some(size) => span.offset == 0 && span.bits == size,
            None => span.offset == 0 && pieces[0].fragment.is_none(),
        };
        match spans[..] {
            [only] if is_whole(only) && self.lane(only).is_none() && !self.needs_pieces => {
                self.describe_simple(only)?;
            }
            _ => self.describe_composite(&spans, variable, size)?,
        }
        Some(self.finish())
    }

    /// The bits that a piece covers, as far as they lie within a variable of `size` bits.
    fn span_of(&self, piece: &Piece, size: Option<u64>) -> Span {
        let (content, own_bits) = match piece.location {
            Location::Value(value) => (Content::Value(value), self.values.ty(value).bits()),
            Location::Memory(address) => (Content::Memory(address), 0),
            Location::Pointer(pointee) => (Content::Pointer(pointee), self.generic_bits),
        };
        let Some(fragment) = piece.fragment else {
            return Span {
                offset: 0,
                bits: size.unwrap_or(own_bits.into()),
                content,
            };
        };
        let offset = u64::from(fragment.offset);
        let room = size.map_or(u64::MAX, |size| size.saturating_sub(offset));
        Span {
            offset,
            bits: room.min(fragment.bits.into()),
            content,
        }
    }

    /// Adds a span to `spans`, after cutting it as often as is needed and possible.
    fn split(&mut self, span: Span, spans: &mut Spans) {
        let Some(cut) = self.find_cut(span) else {
            spans.push(span);
            return;
        };
        let low = Span {
            offset: span.offset,
            bits: cut.low_bits.min(span.bits),
            content: cut.low,
        };
        self.split(low, spans);
        if cut.low_bits < span.bits {
            let high = Span {
                offset: span.offset + cut.low_bits,
                bits: span.bits - cut.low_bits,
                content: cut.high,
            };
            self.split(high, spans);
        }
    }

    /// Finds the seam of a value that is too wide for the stack, if it was made of narrower ones.
    fn find_cut(&mut self, span: Span) -> Option<Cut> {
        let word = u64::from(self.generic_bits);
        let Content::Value(value) = span.content else {
            return None;
        };
        let Recipe::Op(op, [a, b, _]) = self.values.recipe(value) else {
            return None;
        };
        if span.bits <= word {
            return None;
        }
        self.count_operand()?;
        let operand_bits = u64::from(self.values.ty(a).bits());
        let cut = |low_bits, low, high| Cut {
            low_bits,
            low: Content::Value(low),
            high,
        };
        match op {
            // The low half is everything, so this only looks through the copy.
            Op::Copy | Op::Bitcast => Some(cut(span.bits, a, Content::Zeros)),
            Op::Concat => Some(cut(operand_bits, a, Content::Value(b))),
            Op::ZExt => Some(cut(operand_bits.max(word), a, Content::Zeros)),
            // The low half is the same value cut to a word, which is too narrow to be cut again.
            Op::SExt if operand_bits <= word && span.bits <= 2 * word => {
                Some(cut(word, value, Content::SignOf(a)))
            }
            _ => None,
        }
    }

    /// Describes the spans one after another, and fails only if none of them can be encoded.
    fn describe_composite(
        &mut self,
        spans: &[Span],
        variable: EntityId,
        size: Option<u64>,
    ) -> Option<()> {
        let mut described_bits = 0;
        for &span in spans.iter().filter(|span| span.bits != 0) {
            let described = self.rehearse(|this| {
                this.count_operand()?;
                if span.offset < described_bits {
                    return None;
                }
                this.leave_out(described_bits..span.offset, variable);
                if let Some(lane) = this.lane(span) {
                    return this.describe_lane(lane);
                }
                this.describe_simple(span)?;
                this.end_piece(span.bits);
                Some(())
            });
            if described.is_some() {
                described_bits = span.offset + span.bits;
            }
        }
        if described_bits == 0 {
            return None;
        }
        // gdb would take a missing last piece for a synthetic pointer.
        if let Some(size) = size {
            self.leave_out(described_bits..size, variable);
        }
        Some(())
    }

    fn lane(&self, span: Span) -> Option<Lane> {
        match span.content {
            Content::Value(value) => self.lane_of(value, span.bits),
            Content::Memory(_) | Content::Pointer(_) | Content::Zeros | Content::SignOf(_) => None,
        }
    }

    /// Says that some bits of the variable are unknown, by a piece with no description.
    ///
    /// lldb shows an empty `DW_OP_piece` as zeros, which only padding can afford. It refuses an
    /// empty `DW_OP_bit_piece`, and gdb reads the two alike.
    fn leave_out(&mut self, bits: Range<u64>, variable: EntityId) {
        let count = bits.end - bits.start;
        let source = &self.context.module.source;
        let has_choice = count != 0 && self.context.capabilities.has_bit_pieces;
        if has_choice && !is_padding(source, variable, bits) {
            self.output.op_bit_piece(count, 0);
        } else {
            self.end_piece(count);
        }
    }

    /// Says that the description so far is of the next `bits` bits of the variable.
    fn end_piece(&mut self, bits: u64) {
        if !bits.is_multiple_of(8) {
            self.output.op_bit_piece(bits, 0);
        } else if bits != 0 {
            self.output.op_piece(bits / 8);
        }
    }

    fn describe_simple(&mut self, span: Span) -> Option<()> {
        match span.content {
            Content::Memory(address) => self.describe_memory(address),
            Content::Value(value) => self.describe_value(value, span.bits),
            Content::Pointer(pointee) => self.describe_pointer(pointee, span.bits),
            Content::Zeros => self.describe_constant(0, span.bits),
            Content::SignOf(value) => {
                self.push(value, UpperBits::SIGN)?;
                self.take_top_bit();
                self.emit([gimli::DW_OP_neg, DW_OP_stack_value]);
                Some(())
            }
        }
    }

    /// An expression that just leaves an address on the stack describes the memory there.
    fn describe_memory(&mut self, address: ValueId) -> Option<()> {
        self.push_memory_address(address)
    }

    /// gdb can follow an implicit pointer only if one piece has all of it.
    fn describe_pointer(&mut self, pointee: PointeeId, bits: u64) -> Option<()> {
        let pointee = self.pointees[pointee].filter(|_| bits == self.generic_bits.into())?;
        let entry = DebugInfoRef::Entry(pointee.unit, pointee.entry);
        self.output
            .op_implicit_pointer(entry, pointee.offset.into());
        Some(())
    }

    /// Describes `bits` bits of a variable that has this value.
    fn describe_value(&mut self, value: ValueId, bits: u64) -> Option<()> {
        // If the value is narrower than the span, the storage around it must not show.
        let fills_span = u64::from(self.values.ty(value).bits()) >= bits;
        match self.values.recipe(value) {
            Recipe::Const(number) if bits > self.generic_bits.into() => {
                self.describe_constant(number, bits)
            }
            Recipe::Op(Op::Copy | Op::Bitcast, [original, ..]) => {
                self.count_operand()?;
                self.describe_value(original, bits)
            }
            Recipe::Held(place) if fills_span && can_be_named(place) => self.describe_place(place),
            Recipe::Op(Op::Read, [address, ..]) if fills_span => self.describe_memory(address),
            _ => self.describe_computed(value, bits, fills_span),
        }
    }

    /// Names the place that holds a value. Wasm's places can only be read as values.
    fn describe_place(&mut self, place: Place) -> Option<()> {
        match place.storage {
            Storage::Slot(_) => return self.push_address_of(place),
            Storage::Register(register) => self.output.op_reg(self.dwarf_register(register)),
            Storage::Local(local) if self.context.capabilities.register_of_local.is_some() => {
                return self.describe_virtual_register(local);
            }
            Storage::Local(local) => {
                self.output.op_wasm_local(local);
                self.emit([DW_OP_stack_value]);
            }
            Storage::Operand(index) => {
                self.output.op_wasm_stack(index);
                self.emit([DW_OP_stack_value]);
            }
            Storage::Global(symbol) => {
                push_wasm_global(&mut self.output, Anchor::Symbol(symbol));
                self.emit([DW_OP_stack_value]);
            }
        }
        Some(())
    }

    /// Computes a value on the stack: as generic bits if we can, and else as a typed number.
    fn describe_computed(&mut self, value: ValueId, bits: u64, fills_span: bool) -> Option<()> {
        let wanted = if fills_span {
            UpperBits::UNKNOWN
        } else {
            UpperBits::ZERO
        };
        let mut pushed = None;
        if bits <= self.generic_bits.into() {
            if fills_span {
                pushed = self.push_whole_entry_value(value);
            }
            pushed = pushed.or_else(|| self.attempt(|this| this.push(value, wanted).map(drop)));
        }
        if pushed.is_none() && fills_span && self.values.ty(value).is_float() {
            pushed = self.push_float(value);
        }
        pushed?;
        self.emit([DW_OP_stack_value]);
        Some(())
    }

    /// Describes `bits` bits that are a number with zeros above it.
    fn describe_constant(&mut self, number: u64, bits: u64) -> Option<()> {
        if bits <= self.generic_bits.into() {
            self.push_number(number);
            self.emit([DW_OP_stack_value]);
            return Some(());
        }
        let size = bits.div_ceil(8);
        if size > MAX_IMPLICIT_BYTES {
            return None;
        }
        let mut bytes = number.to_le_bytes().to_vec();
        bytes.resize(size as usize, 0);
        self.output.op_implicit_value(bytes.into());
        Some(())
    }
}

/// Whether a description can point at a place itself. It can at any byte of a slot, but only at
/// the low bits of other storage.
fn can_be_named(place: Place) -> bool {
    place.offset == 0 || matches!(place.storage, Storage::Slot(_))
}
