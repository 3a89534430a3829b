//! Locations on a machine whose locals are virtual registers, and whose addresses have classes.

use gimli::write::Expression;
use gimli::{DwOp, leb128};
use ir_core::ssa::Space;
use ir_core::{Location, Piece, Place, Recipe, Storage};

use super::Encoder;

impl Encoder<'_> {
    pub(super) fn register_of(&self, local: u32) -> Option<u64> {
        self.context.dialect.register_of_local?(local, self.frame?.frame.locals[local as usize])
    }

    pub(super) fn push_local_register(&mut self, local: u32, offset: i64) -> Option<()> {
        self.register_of(local).map(|register| {
            self.wide_register_operation(gimli::DW_OP_bregx, register, Some(offset))
        })
    }

    /// gimli's registers have 16 bits, so the operands go in byte by byte.
    pub(super) fn wide_register_operation(
        &mut self,
        operation: DwOp,
        register: u64,
        offset: Option<i64>,
    ) {
        let (register, offset) = (
            leb128::write::Leb128::unsigned(register),
            offset.map(leb128::write::Leb128::signed),
        );
        self.output.op(operation);
        for &byte in register
            .bytes()
            .iter()
            .chain(offset.iter().flat_map(|offset| offset.bytes()))
        {
            self.output.op(DwOp(byte));
        }
    }

    /// The class of a variable that is in a register, or at symbols of one space.
    pub(in crate::debug) fn address_class(&self, pieces: &[Piece]) -> Option<u8> {
        let classes = self.context.dialect.address_classes?;
        let class_of = |piece: &Piece| match piece.location {
            Location::Value(value) => {
                let is_register = matches!(
                    self.values.recipe(value),
                    Recipe::Held(Place {
                        storage: Storage::Local(_),
                        offset: 0,
                        ..
                    })
                );
                (is_register && piece.fragment.is_none()).then_some(classes.register)
            }
            Location::Memory(address) => match self.values.recipe(address) {
                Recipe::Symbol(symbol, _) => Some((classes.of_space)(
                    self.context.module.symbols[symbol].space,
                )),
                _ => None,
            },
        };
        class_of(pieces.first()?)
            .filter(|&first| pieces.iter().all(|piece| class_of(piece) == Some(first)))
    }

    /// The location and class of a variable that lies whole in a frame that has a name.
    pub(in crate::debug) fn in_named_frame(&self, pieces: &[Piece]) -> Option<(Expression, u8)> {
        let (view, classes) = (self.frame?, self.context.dialect.address_classes?);
        let &[
            Piece {
                fragment: None,
                location: Location::Memory(address),
            },
        ] = pieces
        else {
            return None;
        };
        let Recipe::Slot(slot, offset) = self.values.recipe(address) else {
            return None;
        };
        let offset = (view.frame.slots[slot].offset + i64::from(view.frame.stack_depth))
            .checked_add(offset)?;
        let mut expression = Expression::new();
        expression.op_addr(view.named?.address());
        expression.op_plus_uconst(offset.try_into().ok()?);
        Some((expression, (classes.of_space)(Space::Local)))
    }
}
