//! Pieces that lie above the low bits of a vector register.
//!
//! DWARF names those with the offset of `DW_OP_bit_piece`, which gdb reads and assigns through. But
//! lldb takes the bits of such a piece for an address. It can shift them down instead, because its
//! `DW_OP_bregx` pushes the whole register, where DWARF's pushes only a word. So the description of
//! a lane above that word tests the width of the stack, and has a branch for each kind of debugger.

use gimli::{DW_OP_dup, DW_OP_eq, DW_OP_not, DW_OP_or, DW_OP_shr, DW_OP_stack_value, Register};
use ir_core::{Op, Place, Recipe, Storage, ValueId};

use super::Encoder;

/// Whole bytes of a vector register, which do not start at its lowest bit.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    register: Register,
    offset: u64,
    bits: u64,
}

impl Encoder<'_> {
    /// The lane that holds the low `bits` of a value, if one does.
    pub(super) fn lane_of(&self, value: ValueId, bits: u64) -> Option<Lane> {
        let same_bits = self.values.made_by(Op::Bitcast, value);
        let value = same_bits.map_or(value, |[original, ..]| original);
        let Recipe::Held(Place {
            storage: Storage::Register(register),
            offset: offset @ 1..,
            ..
        }) = self.values.recipe(value)
        else {
            return None;
        };
        let is_filled = u64::from(self.values.ty(value).bits()) >= bits;
        let is_lane = is_filled && bits.is_multiple_of(8) && !self.fits_on_stack(register);
        is_lane.then(|| Lane {
            register: self.dwarf_register(register),
            offset: offset.into(),
            bits,
        })
    }

    /// Describes a lane as the next piece of a variable.
    pub(super) fn describe_lane(&mut self, lane: Lane) -> Option<()> {
        if lane.offset + lane.bits <= self.generic_bits.into() {
            return self.shift_lane_down(lane);
        }
        // This leaves any ones that lie above the first word. gdb warns of a shift by a whole word.
        self.output.op_breg(lane.register, 0);
        self.emit([DW_OP_dup, DW_OP_not, DW_OP_or]);
        self.apply_constant(DW_OP_shr, self.generic_bits - 1);
        self.apply_constant(DW_OP_shr, 1u8);
        // gimli refuses a skip after the last piece, so the branch that it takes has to come last.
        self.apply_constant(DW_OP_eq, 0u8);
        self.if_else(
            |this| {
                this.output.op_reg(lane.register);
                this.output.op_bit_piece(lane.bits, lane.offset);
                Some(())
            },
            |this| this.shift_lane_down(lane),
        )
    }

    fn shift_lane_down(&mut self, lane: Lane) -> Option<()> {
        self.output.op_breg(lane.register, 0);
        self.apply_constant(DW_OP_shr, lane.offset);
        self.emit([DW_OP_stack_value]);
        self.output.op_piece(lane.bits / 8);
        Some(())
    }
}
