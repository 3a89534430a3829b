//! Computes the bits of a value in DWARF's generic type.
//!
//! A narrow value has further bits above it on the stack, which in a register are garbage. We track what
//! is known of them, and clean them only for an operation that reads them. A value that is wider than the
//! generic type yields its low bits.
//!
//! lldb takes each entry's signedness from wherever it came from. So we use no `shra`, `abs` or ordering
//! comparison, and `mod` only on numbers whose top bit is clear.

use gimli::{
    DW_OP_and, DW_OP_div, DW_OP_drop, DW_OP_dup, DW_OP_eq, DW_OP_minus, DW_OP_mod, DW_OP_mul,
    DW_OP_ne, DW_OP_neg, DW_OP_not, DW_OP_or, DW_OP_over, DW_OP_plus, DW_OP_rot, DW_OP_shl,
    DW_OP_shr, DW_OP_swap, DW_OP_xor,
};
use ir_core::target::Reg;
use ir_core::{Op, Place, Recipe, Storage, Type, ValueId};

use super::{BaseType, Encoder};

/// What is known, or wanted, of the bits above a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Upper {
    is_zero: bool,
    is_sign: bool,
}

impl Upper {
    pub(super) const UNKNOWN: Self = Self {
        is_zero: false,
        is_sign: false,
    };
    pub(super) const ZERO: Self = Self {
        is_zero: true,
        is_sign: false,
    };
    pub(super) const SIGN: Self = Self {
        is_zero: false,
        is_sign: true,
    };
    const BOTH: Self = Self {
        is_zero: true,
        is_sign: true,
    };

    fn for_operands_of(op: Op) -> Self {
        if op.is_signed() {
            Self::SIGN
        } else {
            Self::ZERO
        }
    }
}

impl Encoder<'_> {
    /// Pushes a value with the `wanted` upper bits, and returns all that is known of them.
    pub(super) fn push(&mut self, value: ValueId, wanted: Upper) -> Option<Upper> {
        self.visit()?;
        let ty = self.values.ty(value);
        let known = match self.values.recipe(value) {
            Recipe::Opaque | Recipe::Undefined => return None,
            Recipe::Const(bits) => self.push_constant(ty, bits, wanted),
            Recipe::Symbol(symbol, offset) => {
                self.push_symbol(symbol, offset).map(|()| Upper::UNKNOWN)?
            }
            Recipe::Slot(slot, offset) => self
                .push_slot(slot, offset, false)
                .map(|()| Upper::UNKNOWN)?,
            Recipe::Held(place) => self.push_held(ty, place)?,
            Recipe::Entry(place) => {
                let Storage::Register(register) = place.storage else {
                    return None;
                };
                self.output.op_entry_value(self.register_location(register));
                self.shift_down(place)?
            }
            Recipe::Op(op, operands) => self.push_operation(op, ty, operands, wanted)?,
        };
        Some(self.extend(ty, known, wanted))
    }

    fn extend(&mut self, ty: Type, known: Upper, wanted: Upper) -> Upper {
        let may_widen = self.context.dialect.may_widen;
        if ty.bits() >= self.width + u32::from(may_widen) {
            Upper::BOTH
        } else if wanted.is_zero && !known.is_zero {
            self.with(DW_OP_and, ty.mask());
            Upper::ZERO
        } else if wanted.is_sign && !known.is_sign {
            let unused = self.width - ty.bits();
            if ty.bits() == 1 {
                self.with(DW_OP_and, 1u8);
                self.ops([DW_OP_neg]);
            } else if may_widen {
                let sign = 1u64 << (ty.bits() - 1);
                self.extend(ty, known, Upper::ZERO);
                self.with(DW_OP_xor, sign);
                self.with(DW_OP_minus, sign);
            } else {
                // Division is signed for every debugger, and this one is exact.
                self.with(DW_OP_shl, unused);
                self.with(DW_OP_div, 1u64 << unused);
            }
            Upper::SIGN
        } else {
            known
        }
    }

    fn push_constant(&mut self, ty: Type, bits: u64, wanted: Upper) -> Upper {
        let is_negative = ty.signed(bits) < 0;
        if wanted.is_zero {
            self.unsigned(bits & self.target.address_type().mask())
        } else {
            self.number(ty.signed(bits) as u64)
        }
        Upper {
            is_zero: !is_negative || wanted.is_zero,
            is_sign: !is_negative || !wanted.is_zero,
        }
    }

    fn push_held(&mut self, ty: Type, place: Place) -> Option<Upper> {
        if let Storage::Local(local) = place.storage
            && self.context.dialect.register_of_local.is_some()
        {
            self.push_local_register(local, 0)?;
            return self.shift_down(place);
        }
        if self.push_wasm(place.storage).is_some() {
            return self.shift_down(place);
        }
        let Storage::Register(register) = place.storage else {
            self.push_address_of(place)?;
            return Some(self.read(ty));
        };
        // lldb would compute with the whole of a vector register. A typed read makes it give up instead.
        if !self.is_word(register)
            && let Some(ty) = self.base_type(BaseType::Unsigned)
        {
            self.output.op_regval_type(self.column(register), ty);
            self.output.op_convert(None);
        } else {
            self.output.op_breg(self.column(register), 0);
        }
        self.shift_down(place)
    }

    fn is_word(&self, register: Reg) -> bool {
        u32::from(self.target.registers[register].bits) <= self.width
    }

    /// Replaces a register's low bits with those of a place in it.
    fn shift_down(&mut self, place: Place) -> Option<Upper> {
        if place.offset != 0 {
            (place.end() <= self.width).then(|| self.with(DW_OP_shr, place.offset))?;
        }
        Some(Upper::UNKNOWN)
    }

    fn read(&mut self, ty: Type) -> Upper {
        if ty.bytes() * 8 >= self.width && !self.context.dialect.may_widen {
            self.output.op_deref();
        } else {
            self.output
                .op_deref_size(ty.bytes().min(self.width / 8) as u8);
        }
        Upper {
            is_zero: ty.bits().is_multiple_of(8),
            is_sign: false,
        }
    }

    /// The operations whose low bits depend only on their operands' low bits, so that any width will do.
    fn push_operation(
        &mut self,
        op: Op,
        ty: Type,
        [a, b, c]: [ValueId; 3],
        wanted: Upper,
    ) -> Option<Upper> {
        let operand = self.values.ty(a);
        match op {
            Op::Copy | Op::Bitcast => self.push(a, wanted),
            Op::Trunc => self.push(a, Upper::UNKNOWN).map(|_| Upper::UNKNOWN),
            // The low bits of a value that is too wide are all that anything reads.
            Op::ZExt | Op::SExt if operand.bits() >= self.width => self.push(a, Upper::UNKNOWN),
            Op::ZExt => self.push(a, Upper::ZERO).map(|_| Upper::BOTH),
            Op::SExt => self.push(a, Upper::SIGN).map(|_| Upper::SIGN),
            Op::Concat if operand.bits() >= self.width => self.push(a, Upper::UNKNOWN),
            Op::Concat => {
                self.push(a, Upper::ZERO)?;
                let known = self.push(b, Upper::UNKNOWN)?;
                self.with(DW_OP_shl, operand.bits());
                self.ops([DW_OP_or]);
                Some(known)
            }
            Op::Read => self.push(a, Upper::UNKNOWN).map(|_| self.read(ty)),
            Op::Select => {
                self.push(a, Upper::ZERO)?;
                self.either(
                    |this| this.push(b, wanted).map(drop),
                    |this| this.push(c, wanted).map(drop),
                )?;
                Some(wanted)
            }
            Op::Add if let Some(amount) = self.values.as_signed(b) => {
                self.push_sum(a, amount).map(|()| Upper::UNKNOWN)
            }
            Op::Add => self
                .binary(DW_OP_plus, a, b, Upper::UNKNOWN)
                .map(|_| Upper::UNKNOWN),
            Op::Sub => self
                .binary(DW_OP_minus, a, b, Upper::UNKNOWN)
                .map(|_| Upper::UNKNOWN),
            Op::Mul => self
                .binary(DW_OP_mul, a, b, Upper::UNKNOWN)
                .map(|_| Upper::UNKNOWN),
            Op::And => {
                let first = self.push(a, Upper::UNKNOWN)?;
                let is_mask = self.values.as_constant(b).is_some() && wanted.is_zero;
                let second = self.push(b, if is_mask { Upper::ZERO } else { Upper::UNKNOWN })?;
                self.ops([DW_OP_and]);
                let is_sign = first.is_sign && second.is_sign
                    || first == Upper::BOTH
                    || second == Upper::BOTH;
                Some(Upper {
                    is_zero: first.is_zero || second.is_zero,
                    is_sign,
                })
            }
            Op::Or => self.binary(DW_OP_or, a, b, Upper::UNKNOWN),
            Op::Xor => self.binary(DW_OP_xor, a, b, Upper::UNKNOWN),
            _ if op.is_floating() => self.push_from_floats(op, ty, a, b),
            _ if operand.bits() > self.width => None,
            _ if op.is_comparison() => self.push_comparison(op, a, b).map(|()| Upper::ZERO),
            _ if op.is_division() => self.push_division(op, ty, a, b),
            _ if op.arity() == 1 => self.push_bit_count(op, ty, a).map(|()| Upper::ZERO),
            _ => self.push_shift(op, ty, a, b),
        }
    }

    /// Applies one operation to two values, and returns what was known of both.
    fn binary(
        &mut self,
        operation: gimli::DwOp,
        a: ValueId,
        b: ValueId,
        wanted: Upper,
    ) -> Option<Upper> {
        let (first, second) = (self.push(a, wanted)?, self.push(b, wanted)?);
        self.ops([operation]);
        Some(Upper {
            is_zero: first.is_zero && second.is_zero,
            is_sign: first.is_sign && second.is_sign,
        })
    }

    fn push_sum(&mut self, value: ValueId, amount: i64) -> Option<()> {
        match self.values.recipe(value) {
            Recipe::Held(Place {
                storage: Storage::Register(register),
                offset: 0,
                ..
            }) if self.is_word(register) => {
                self.output.op_breg(
                    self.column(register),
                    self.target.address_type().signed(amount as u64),
                );
            }
            _ => self.push(value, Upper::UNKNOWN).map(|_| self.add(amount))?,
        }
        Some(())
    }

    fn push_comparison(&mut self, op: Op, a: ValueId, b: ValueId) -> Option<()> {
        let (a, b, is_negated) = match op {
            Op::Eq | Op::Ne => {
                self.binary(
                    if op == Op::Eq { DW_OP_eq } else { DW_OP_ne },
                    a,
                    b,
                    Upper::ZERO,
                )?;
                // lldb's truth values are 32 bits wide until they meet something wider.
                self.with(DW_OP_or, 0u8);
                return Some(());
            }
            Op::ULt | Op::SLt => (a, b, false),
            Op::UGt | Op::SGt => (b, a, false),
            Op::UGe | Op::SGe => (a, b, true),
            _ => (b, a, true),
        };
        let wanted = Upper::for_operands_of(op);
        self.push(a, wanted)?;
        if op.is_signed() && self.values.as_constant(b) == Some(0) {
            self.top_bit();
        } else if self.values.ty(a).bits() < self.width {
            self.push(b, wanted)?;
            self.ops([DW_OP_minus]);
            self.top_bit();
        } else {
            self.push(b, wanted)?;
            self.is_less(op.is_signed());
        }
        if is_negated {
            self.with(DW_OP_xor, 1u8);
        }
        Some(())
    }

    pub(super) fn top_bit(&mut self) {
        self.with(DW_OP_shr, self.width - 1);
        if self.context.dialect.may_widen {
            self.with(DW_OP_and, 1u8);
        }
    }

    /// Replaces `a b` with `a < b`. That is the top bit of their difference, unless their own top bits differ:
    /// then it is that of `a` for signed numbers, and that of `b` for unsigned ones.
    fn is_less(&mut self, is_signed: bool) {
        self.ops([DW_OP_over, DW_OP_over, DW_OP_minus, DW_OP_rot]);
        if !is_signed {
            self.ops([DW_OP_swap]);
        }
        self.ops([DW_OP_over, DW_OP_xor, DW_OP_swap]);
        self.output.op_pick(2);
        self.ops([DW_OP_xor, DW_OP_and, DW_OP_xor]);
        self.top_bit();
    }

    fn push_division(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> Option<Upper> {
        let wanted = Upper::for_operands_of(op);
        self.push(a, wanted)?;
        self.push(b, wanted)?;
        let is_remainder = matches!(op, Op::URem | Op::SRem);
        if op == Op::URem && ty.bits() < self.width {
            self.ops([DW_OP_mod]);
            return Some(wanted);
        }
        if is_remainder {
            self.ops([DW_OP_over, DW_OP_over]);
        }
        if op.is_signed() || ty.bits() < self.width {
            self.ops([DW_OP_div]);
        } else {
            self.divide_unsigned(self.values.as_signed(b).is_some_and(|divisor| divisor > 0));
        }
        if is_remainder {
            self.ops([DW_OP_mul, DW_OP_minus]);
        }
        // Dividing the least number by -1 gives one that does not fit.
        Some(if op == Op::SDiv {
            Upper::UNKNOWN
        } else {
            wanted
        })
    }

    /// Replaces `a b` with their unsigned quotient. Half of `a` can be divided as a signed number, and twice
    /// that quotient is at most one too small.
    fn divide_unsigned(&mut self, is_divisor_small: bool) {
        self.ops([DW_OP_over]);
        self.with(DW_OP_shr, 1u8);
        self.ops([DW_OP_over, DW_OP_div]);
        self.with(DW_OP_shl, 1u8);
        if !is_divisor_small {
            // A divisor with its top bit set fits once or not at all, so the estimate is zero.
            self.ops([DW_OP_over]);
            self.top_bit();
            self.add(-1);
            self.ops([DW_OP_and]);
        }
        // From `a b estimate` to `estimate remainder b`.
        self.ops([DW_OP_rot, DW_OP_dup]);
        self.output.op_pick(3);
        self.ops([
            DW_OP_mul,
            DW_OP_rot,
            DW_OP_rot,
            DW_OP_swap,
            DW_OP_minus,
            DW_OP_swap,
        ]);
        self.is_less(false);
        self.ops([DW_OP_minus]);
        self.add(1);
    }

    fn push_shift(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> Option<Upper> {
        let has_room = 2 * ty.bits() <= self.width;
        match op {
            Op::UMulHigh | Op::SMulHigh if has_room => {
                self.binary(DW_OP_mul, a, b, Upper::for_operands_of(op))?;
                self.with(DW_OP_shr, ty.bits());
                return Some(if op.is_signed() {
                    Upper::UNKNOWN
                } else {
                    Upper::ZERO
                });
            }
            Op::Shl => self.shift(DW_OP_shl, a, b, Upper::UNKNOWN)?,
            Op::LShr => {
                return self
                    .shift(DW_OP_shr, a, b, Upper::ZERO)
                    .map(|()| Upper::ZERO);
            }
            Op::AShr if has_room => self.shift(DW_OP_shr, a, b, Upper::SIGN)?,
            Op::AShr => {
                // Flipping the sign bit adds a bias that makes the number unsigned. It is shifted and taken off.
                let sign = 1u64 << (ty.bits() - 1);
                self.push(a, Upper::ZERO)?;
                self.with(DW_OP_xor, sign);
                self.push_count(b)?;
                self.unsigned(sign);
                self.ops([
                    DW_OP_over,
                    DW_OP_shr,
                    DW_OP_rot,
                    DW_OP_shr,
                    DW_OP_swap,
                    DW_OP_minus,
                ]);
                return Some(Upper::SIGN);
            }
            Op::RotateLeft => {
                self.push(a, Upper::ZERO)?;
                match ty.bits() {
                    bits if bits.is_power_of_two() => self
                        .push(b, Upper::UNKNOWN)
                        .map(|_| self.with(DW_OP_and, bits - 1))?,
                    bits => self
                        .push(b, Upper::ZERO)
                        .map(|_| self.with(DW_OP_mod, bits))?,
                }
                self.ops([DW_OP_over, DW_OP_over, DW_OP_shl, DW_OP_rot]);
                // In two steps, so that neither shifts by the full width.
                self.number((ty.bits() - 1).into());
                self.ops([DW_OP_swap, DW_OP_minus, DW_OP_shr]);
                self.with(DW_OP_shr, 1u8);
                self.ops([DW_OP_or]);
            }
            _ => return None,
        }
        Some(Upper::UNKNOWN)
    }

    fn shift(
        &mut self,
        operation: gimli::DwOp,
        value: ValueId,
        count: ValueId,
        wanted: Upper,
    ) -> Option<()> {
        self.push(value, wanted)?;
        self.push_count(count).map(|()| self.ops([operation]))
    }

    /// A count of the width or more is undefined, so a short mask will do.
    fn push_count(&mut self, count: ValueId) -> Option<()> {
        if self.values.as_constant(count).is_some() {
            return self.push(count, Upper::ZERO).map(drop);
        }
        self.push(count, Upper::UNKNOWN)?;
        self.with(
            DW_OP_and,
            self.values.ty(count).bits().next_power_of_two() - 1,
        );
        Some(())
    }

    /// The operations that look at each bit or byte of their one operand.
    fn push_bit_count(&mut self, op: Op, ty: Type, a: ValueId) -> Option<()> {
        self.push(a, Upper::ZERO)?;
        match op {
            Op::CountOnes => self.count_until_zero(|this| {
                this.ops([DW_OP_dup]);
                this.add(-1);
                this.ops([DW_OP_and]);
            }),
            Op::LeadingZeros => {
                self.count_until_zero(|this| this.with(DW_OP_shr, 1u8));
                self.ops([DW_OP_neg]);
                self.add(ty.bits().into());
            }
            Op::TrailingZeros => {
                // Ones in just the trailing zeros.
                self.ops([DW_OP_dup, DW_OP_not, DW_OP_swap]);
                self.add(-1);
                self.ops([DW_OP_and]);
                self.extend(ty, Upper::UNKNOWN, Upper::ZERO);
                self.count_until_zero(|this| this.with(DW_OP_shr, 1u8));
            }
            Op::SwapBytes => {
                self.number(0);
                for byte in 0..ty.bytes() {
                    self.with(DW_OP_shl, 8u8);
                    self.ops([DW_OP_over]);
                    self.with(DW_OP_shr, byte * 8);
                    self.with(DW_OP_and, 0xffu8);
                    self.ops([DW_OP_or]);
                }
                self.ops([DW_OP_swap, DW_OP_drop]);
            }
            _ => return None,
        }
        Some(())
    }

    /// Replaces a number with how many times `step` must change it to leave zero.
    fn count_until_zero(&mut self, step: impl FnOnce(&mut Self)) {
        self.number(0);
        self.ops([DW_OP_swap]);
        let enter = self.output.op_skip();
        let body = self.output.next_index();
        step(self);
        self.ops([DW_OP_swap]);
        self.add(1);
        self.ops([DW_OP_swap]);
        self.land(enter);
        self.ops([DW_OP_dup]);
        let again = self.output.op_bra();
        self.output.set_target(again, body);
        self.ops([DW_OP_drop]);
    }
}
