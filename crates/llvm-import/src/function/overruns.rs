//! Says of each `alloca` how likely it is to be overrun, by LLVM's rules for stack protectors.

use ir_core::{Recipe, Risk, Type, ValueId};

use super::Body;
use crate::Result;
use crate::types::{Shape, Ty};

/// The size from which an array is large, unless `"stack-protector-buffer-size"` gives another.
const DEFAULT_BUFFER_SIZE: u64 = 8;

/// Structs that share members can have far more of them than their text has bytes. One that has
/// more than this is taken for a buffer.
const MAX_MEMBERS: usize = 10_000;

impl Body<'_, '_> {
    /// Records the risk of the slot at `address`, which holds `count` values of a type.
    pub(super) fn note_risk(&mut self, address: ValueId, ty: &Ty, count: u64) -> Result<()> {
        let Recipe::Slot(slot, _) = self.values().recipe(address) else {
            unreachable!("the address is a slot's")
        };
        if self.code.function.header.protector.is_none() {
            return Ok(());
        }
        let risk = match &ty.shape {
            _ if count != 1 && count >= self.buffer_size()? => Risk::Buffer,
            _ if count != 1 => Risk::SmallArray,
            Shape::Array(..) | Shape::Struct(_) => risk_of_aggregate(ty, self.buffer_size()?),
            _ => Risk::Low,
        };
        self.code.function.frame.slots[slot].risk = Some(risk);
        Ok(())
    }

    fn buffer_size(&self) -> Result<u64> {
        let key = "stack-protector-buffer-size";
        let stated = self
            .context
            .group_texts
            .number(&self.definition.prototype, key)?;
        Ok(stated.unwrap_or(DEFAULT_BUFFER_SIZE))
    }
}

/// The greatest risk of any array in a type. An array's own elements are not searched.
fn risk_of_aggregate(ty: &Ty, buffer_size: u64) -> Risk {
    let mut risk = Risk::Low;
    let mut pending = vec![ty];
    let mut member_count = 0;
    while let Some(ty) = pending.pop() {
        match &ty.shape {
            Shape::Array(..) if ty.size < buffer_size => risk = risk.max(Risk::SmallArray),
            Shape::Array(element, _) if element.is_scalar(Type::I8) => return Risk::Buffer,
            Shape::Array(..) => risk = Risk::LargeArray,
            Shape::Struct(_) if member_count > MAX_MEMBERS => return Risk::Buffer,
            Shape::Struct(members) => {
                member_count += members.len();
                pending.extend(members.iter().map(|member| &member.ty));
            }
            Shape::Void | Shape::Scalar(_) | Shape::Vector(..) | Shape::Unsupported(_) => {}
        }
    }
    risk
}
