//! Location descriptions (DWARF 5, section 2.6): where a variable is, whole or piece by piece.

use gimli::write::Expression;
use ir_core::{Location, Op, Piece, Place, Recipe, Storage, ValueId};
use smallvec::SmallVec;

use super::Encoder;
use super::integer::Upper;

/// A run of a variable's bits that one simple description covers.
#[derive(Clone, Copy)]
struct Part {
    offset: u64,
    bits: u64,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Located(Location),
    Zero,
    /// Copies of this value's sign bit.
    SignOf(ValueId),
}

type Parts = SmallVec<[Part; 4]>;

impl Encoder<'_> {
    /// Describes a variable of `size` bits. Pieces that cannot be encoded are left empty.
    pub(in crate::debug) fn location(
        &mut self,
        pieces: &[Piece],
        size: Option<u64>,
    ) -> Option<Expression> {
        self.begin();
        let mut parts = Parts::new();
        for &Piece { fragment, location } in pieces {
            let (offset, bits) = match (fragment, location) {
                (Some(fragment), _) => (fragment.offset.into(), fragment.bits.into()),
                (None, Location::Value(value)) => {
                    (0, size.unwrap_or(self.values.ty(value).bits().into()))
                }
                (None, Location::Memory(_)) => (0, size.unwrap_or(0)),
            };
            let bits = size.map_or(bits, |size| bits.min(size.saturating_sub(offset)));
            self.split(
                Part {
                    offset,
                    bits,
                    content: Content::Located(location),
                },
                &mut parts,
            );
        }
        match parts[..] {
            [part]
                if part.offset == 0
                    && size.map_or(pieces[0].fragment.is_none(), |size| part.bits == size) =>
            {
                self.describe(part)?;
            }
            _ => self.compose(&parts, size)?,
        }
        Some(std::mem::take(&mut self.output))
    }

    fn compose(&mut self, parts: &[Part], size: Option<u64>) -> Option<()> {
        let mut end = 0;
        for &part in parts.iter().filter(|part| part.bits != 0) {
            self.attempt(|this| {
                this.visit()?;
                this.end_piece(part.offset.checked_sub(end)?);
                this.describe(part)?;
                this.end_piece(part.bits);
                end = part.offset + part.bits;
                Some(())
            });
        }
        // gdb takes a missing last piece for a synthetic pointer.
        (end != 0).then(|| self.end_piece(size.map_or(0, |size| size - end)))
    }

    fn end_piece(&mut self, bits: u64) {
        match bits {
            0 => {}
            _ if bits.is_multiple_of(8) => self.output.op_piece(bits / 8),
            _ => self.output.op_bit_piece(bits, 0),
        }
    }

    /// Cuts a value that is too wide for the stack along the seams of its expression.
    fn split(&mut self, part: Part, parts: &mut Parts) {
        let word = u64::from(self.width);
        let Content::Located(Location::Value(value)) = part.content else {
            return parts.push(part);
        };
        let Recipe::Op(op, [a, b, _]) = self.values.recipe(value) else {
            return parts.push(part);
        };
        if part.bits <= word || self.visit().is_none() {
            return parts.push(part);
        }
        let of = |value| Content::Located(Location::Value(value));
        let low_bits = u64::from(self.values.ty(a).bits());
        let (seam, low, high) = match op {
            Op::Copy | Op::Bitcast => (part.bits, of(a), Content::Zero),
            Op::Concat => (low_bits, of(a), of(b)),
            Op::ZExt => (low_bits.max(word), of(a), Content::Zero),
            Op::SExt if low_bits <= word && part.bits <= 2 * word => {
                (word, of(value), Content::SignOf(a))
            }
            _ => return parts.push(part),
        };
        self.split(
            Part {
                bits: seam.min(part.bits),
                content: low,
                ..part
            },
            parts,
        );
        if seam < part.bits {
            self.split(
                Part {
                    offset: part.offset + seam,
                    bits: part.bits - seam,
                    content: high,
                },
                parts,
            );
        }
    }

    fn describe(&mut self, part: Part) -> Option<()> {
        match part.content {
            Content::Located(Location::Memory(address)) => {
                self.push(address, Upper::UNKNOWN).map(drop)
            }
            Content::Located(Location::Value(value)) => self.describe_value(value, part.bits),
            Content::Zero => self.describe_constant(0, part.bits),
            Content::SignOf(value) => {
                self.push(value, Upper::SIGN)?;
                self.top_bit();
                self.ops([gimli::DW_OP_neg, gimli::DW_OP_stack_value]);
                Some(())
            }
        }
    }

    fn describe_value(&mut self, value: ValueId, bits: u64) -> Option<()> {
        let ty = self.values.ty(value);
        let is_wide_enough = u64::from(ty.bits()) >= bits;
        match self.values.recipe(value) {
            Recipe::Const(number) if bits > self.width.into() => {
                return self.describe_constant(number, bits);
            }
            Recipe::Op(Op::Copy | Op::Bitcast, [same, ..]) => {
                return self.visit().and_then(|()| self.describe_value(same, bits));
            }
            Recipe::Held(Place {
                storage: Storage::Register(register),
                offset: 0,
                ..
            }) if is_wide_enough => {
                self.output.op_reg(self.column(register));
                return Some(());
            }
            Recipe::Held(Place {
                storage: Storage::Local(local),
                offset: 0,
                ..
            }) if is_wide_enough && let Some(register) = self.register_of(local) => {
                self.wide_register_operation(gimli::DW_OP_regx, register, None);
                return Some(());
            }
            Recipe::Held(Place {
                storage: storage @ (Storage::Local(_) | Storage::Operand(_)),
                offset: 0,
                ..
            }) if is_wide_enough => {
                return self
                    .push_wasm(storage)
                    .map(|()| self.ops([gimli::DW_OP_stack_value]));
            }
            Recipe::Held(
                place @ Place {
                    storage: Storage::Slot(_),
                    ..
                },
            ) if is_wide_enough => {
                return self.push_address_of(place);
            }
            Recipe::Op(Op::Read, [address, ..]) if is_wide_enough => {
                return self.push(address, Upper::UNKNOWN).map(drop);
            }
            _ => {}
        }
        let wanted = if is_wide_enough {
            Upper::UNKNOWN
        } else {
            Upper::ZERO
        };
        let as_bits = |this: &mut Self| {
            (bits <= this.width.into())
                .then(|| this.push(value, wanted))?
                .map(drop)
        };
        self.attempt(as_bits)
            .or_else(|| (ty.is_float() && is_wide_enough).then(|| self.push_float(value))?)?;
        self.ops([gimli::DW_OP_stack_value]);
        Some(())
    }

    fn describe_constant(&mut self, number: u64, bits: u64) -> Option<()> {
        if bits <= self.width.into() {
            self.number(number);
            self.ops([gimli::DW_OP_stack_value]);
        } else {
            let size = u8::try_from(bits.div_ceil(8))
                .ok()
                .filter(|&size| size <= 64)?;
            let bytes = number.to_le_bytes().into_iter().chain(std::iter::repeat(0));
            self.output
                .op_implicit_value(bytes.take(size.into()).collect());
        }
        Some(())
    }
}
