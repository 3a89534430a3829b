//! Locations on a machine whose locals are virtual registers and whose addresses have classes.
//!
//! PTX is such a machine. On any other, the methods here return `None`.

use gimli::DwOp;
use gimli::leb128::write::Leb128;
use gimli::write::Expression;
use ir_core::ssa::Space;
use ir_core::{Frame, Location, Piece, Recipe, Storage};
use object_writer::AddressClasses;

use super::Encoder;
use crate::context::Context;
use crate::recorder::anchor_address;

/// The DWARF number of the virtual register that a local is.
pub(super) fn virtual_register(context: &Context, frame: &Frame, local: u32) -> Option<u64> {
    let register_of_local = context.capabilities.register_of_local?;
    register_of_local(local, frame.locals[local as usize])
}

pub(super) fn name_virtual_register(expression: &mut Expression, register: u64) {
    expression.op(gimli::DW_OP_regx);
    emit_operand(expression, Leb128::unsigned(register));
}

/// gimli's register numbers have only 16 bits, so we pass each byte off as an operation.
fn emit_operand(expression: &mut Expression, operand: Leb128) {
    for &byte in operand.bytes() {
        expression.op(DwOp(byte));
    }
}

impl Encoder<'_> {
    /// Pushes the contents of a virtual register, plus `offset`.
    pub(super) fn push_virtual_register(&mut self, local: u32, offset: i64) -> Option<()> {
        let register = virtual_register(self.context, self.frame?.frame, local)?;
        self.emit([gimli::DW_OP_bregx]);
        emit_operand(&mut self.output, Leb128::unsigned(register));
        emit_operand(&mut self.output, Leb128::signed(offset));
        Some(())
    }

    /// Says that a variable is in a virtual register. If it fails, it has emitted nothing.
    pub(super) fn describe_virtual_register(&mut self, local: u32) -> Option<()> {
        let register = virtual_register(self.context, self.frame?.frame, local)?;
        name_virtual_register(&mut self.output, register);
        Some(())
    }

    /// The `DW_AT_address_class` of a variable that is in one register, or at symbols of one space.
    pub(crate) fn address_class(&self, pieces: &[Piece]) -> Option<u8> {
        let classes = self.context.capabilities.address_classes?;
        let (first, rest) = pieces.split_first()?;
        let class = self.class_of(first, classes)?;
        let agrees = |piece| self.class_of(piece, classes) == Some(class);
        rest.iter().all(agrees).then_some(class)
    }

    fn class_of(&self, piece: &Piece, classes: AddressClasses) -> Option<u8> {
        match piece.location {
            Location::Value(value) => {
                let Recipe::Held(place) = self.values.recipe(value) else {
                    return None;
                };
                let is_register = matches!(place.storage, Storage::Local(_)) && place.offset == 0;
                (is_register && piece.fragment.is_none()).then_some(classes.register)
            }
            Location::Pointer(_) => None,
            Location::Memory(address) => {
                let Recipe::Symbol(symbol, _) = self.values.recipe(address) else {
                    return None;
                };
                let space = self.context.module.symbols[symbol].space;
                Some((classes.of_space)(space))
            }
        }
    }

    /// The location and address class of a variable that lies whole in a frame that has a name.
    /// That location needs no frame base, so it holds throughout the function.
    pub(crate) fn in_named_frame(&self, pieces: &[Piece]) -> Option<(Expression, u8)> {
        let view = self.frame?;
        let frame_start = view.named_start?;
        let classes = self.context.capabilities.address_classes?;
        let [piece] = pieces else { return None };
        let (None, Location::Memory(address)) = (piece.fragment, piece.location) else {
            return None;
        };
        let Recipe::Slot(slot, offset_in_slot) = self.values.recipe(address) else {
            return None;
        };
        // A slot's offset counts from the CFA, which lies `stack_depth` bytes above the start.
        let slot_start = view.frame.slots[slot].offset + i64::from(view.frame.stack_depth);
        let offset = slot_start.checked_add(offset_in_slot)?;

        let mut expression = Expression::new();
        expression.op_addr(anchor_address(frame_start, 0));
        expression.op_plus_uconst(offset.try_into().ok()?);
        Some((expression, (classes.of_space)(Space::Local)))
    }
}
