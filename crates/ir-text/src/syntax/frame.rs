//! A function's frame: the `frame` line, its slots, and Wasm's locals.
//!
//! Invariant: slots and locals are defined in the order of their numbers, so the number in the text
//! is the id.

use ir_core::{Frame, Risk, Slot, SlotRole};

use crate::parser::Parser;
use crate::printer::{Printer, defaulted, optional};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `frame`.
    pub(super) fn frame_attributes(&mut self) -> Parsed {
        while let Some(attribute) = self.input.attribute() {
            let frame = &mut self.body.frame;
            match attribute {
                "base_global" => self.body.frame.base_global = Some(self.assigned(Self::symbol)?),
                "stack_depth" => frame.stack_depth = self.input.assigned_number()?,
                "pointer_depth" => frame.pointer_depth = Some(self.input.assigned_number()?),
                "base_local" => frame.base_local = Some(self.input.assigned_number()?),
                "operand_depth" => frame.operand_depth = self.input.assigned_number()?,
                _ => return Err(self.input.unknown_attribute("a frame")),
            }
        }
        Ok(())
    }

    /// Reads a line such as `slot0 = local size=8 align=8`.
    pub(super) fn slot_definition(&mut self) -> Parsed {
        let id = self.body.frame.slots.next_key();
        self.input.expect(&id.to_string())?;
        self.input.expect("=")?;
        let wanted = "a role, such as `local`";
        let role = self.input.require(wanted, SlotRole::from_name)?;
        let mut slot = Slot::new(role, 0, 1);
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "size" => slot.size = self.input.assigned_number()?,
                "align" => slot.align = self.input.assigned_number()?,
                "offset" => slot.offset = self.input.assigned_number()?,
                "risk" => slot.risk = Some(self.assigned(Self::risk)?),
                _ => return Err(self.input.unknown_attribute("a slot")),
            }
        }
        self.body.frame.slots.push(slot);
        Ok(())
    }

    fn risk(&mut self) -> Parsed<Risk> {
        let wanted = "a risk, such as `buffer`";
        self.input.require(wanted, Risk::from_name)
    }

    /// Reads a line such as `local0 = i32`.
    pub(super) fn local_definition(&mut self) -> Parsed {
        let index = self.body.frame.locals.len();
        self.input.expect(&format!("local{index}"))?;
        let ty = self.assigned(Self::ty)?;
        self.body.frame.locals.push(ty);
        Ok(())
    }
}

impl Printer<'_> {
    pub(super) fn frame(&mut self, frame: &Frame) {
        let mut attributes = defaulted("stack_depth", frame.stack_depth, 0);
        attributes += &optional("pointer_depth", frame.pointer_depth);
        attributes += &optional("base_local", frame.base_local);
        attributes += &optional("base_global", frame.base_global.map(|id| self.symbol(id)));
        attributes += &defaulted("operand_depth", frame.operand_depth, 0);
        if !attributes.is_empty() {
            self.indented(format!("frame{attributes}"));
        }
        for (id, slot) in &frame.slots {
            let mut line = format!("{id} = {} size={}", slot.role, slot.size);
            line += &defaulted("align", slot.align, 1);
            line += &defaulted("offset", slot.offset, 0);
            line += &optional("risk", slot.risk);
            self.indented(line);
        }
        for (index, ty) in frame.locals.iter().enumerate() {
            self.indented(format!("local{index} = {ty}"));
        }
    }
}
