//! How a debugger finds a frame slot, at each point of a function.

use std::ops::Range;

use frame_lowering::{BaseLocation, FrameBase};
use gimli::Register;
use gimli::write::Expression;
use ir_core::{Frame, Relocation, RelocationTarget, SlotId, SlotRole, SymbolId};
use rustc_hash::FxHashSet;

use super::Context;
use crate::function::Function;
use crate::section::{Site, stack_pointer_address};

pub(super) enum SlotAddress {
    Base(i64),
    Cfa(i64),
    Local(u32, i64),
}

pub(super) struct FrameView<'a> {
    pub frame: &'a Frame,
    /// Where the frame is a variable with a name. It then lies in a space of its own, as the CFA does, and
    /// only the frame's local has its generic address.
    pub named: Option<Site>,
    base: &'a FrameBase,
    /// The symbols that the function's code names.
    symbols: FxHashSet<SymbolId>,
}

impl<'a> FrameView<'a> {
    pub(super) fn new(context: &Context, function: &'a Function) -> Self {
        let frame = &function.code.frame;
        let named = context.frames[function.code.header.symbol];
        let symbol = |relocation: &Relocation| match relocation.target {
            RelocationTarget::Symbol(symbol) => Some(symbol),
            _ => None,
        };
        let symbols = function
            .code
            .code
            .relocations
            .iter()
            .filter_map(symbol)
            .collect();
        Self {
            frame,
            named,
            base: &function.frame_base,
            symbols,
        }
    }

    /// Whether a linker that keeps the function has to keep this symbol too.
    pub(super) fn uses(&self, symbol: SymbolId) -> bool {
        self.symbols.contains(&symbol)
    }

    /// Cuts `code` into runs, and says whether the base holds in each.
    pub(super) fn split(&self, code: Range<u32>) -> impl Iterator<Item = (Range<u32>, bool)> {
        self.base.split(code)
    }

    pub(super) fn holds_throughout(&self, code: Range<u32>) -> bool {
        self.base.holds_throughout(code)
    }

    /// Where the base does not hold, the frame may not exist. The caller's part of the stack always does, and
    /// so does a slot that is known to hold a value.
    pub(super) fn address(
        &self,
        slot: SlotId,
        base_holds: bool,
        is_held: bool,
    ) -> Option<SlotAddress> {
        let slot = self.frame.slots[slot];
        match slot.role {
            SlotRole::Outgoing => None,
            _ if self.named.is_some() => self
                .frame
                .base_local
                .filter(|_| base_holds)
                .map(|base| SlotAddress::Local(base, slot.offset + i64::from(self.base.depth))),
            _ if base_holds => Some(SlotAddress::Base(
                slot.offset.wrapping_add(self.base.depth.into()),
            )),
            _ if is_held || slot.role == SlotRole::Incoming => Some(SlotAddress::Cfa(slot.offset)),
            _ => None,
        }
    }
}

/// The value of `DW_AT_frame_base`.
pub(super) fn base_expression(context: &Context, base: BaseLocation) -> Expression {
    let mut expression = Expression::new();
    match base {
        BaseLocation::Register(register) => {
            expression.op_reg(Register(context.module.target.registers[register].dwarf))
        }
        BaseLocation::Cfa => expression.op(gimli::DW_OP_call_frame_cfa),
        BaseLocation::WasmLocal(index) => expression.op_wasm_local(index),
        BaseLocation::WasmStackPointer => {
            // Kind 3 takes a relocated 4-byte index. `DW_OP_addr` has the same number and operand.
            expression.op(gimli::DW_OP_WASM_location);
            expression.op_addr(stack_pointer_address());
        }
    }
    if matches!(
        base,
        BaseLocation::WasmLocal(_) | BaseLocation::WasmStackPointer
    ) {
        expression.op(gimli::DW_OP_stack_value);
    }
    expression
}
