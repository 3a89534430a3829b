//! How a debugger finds a frame slot, at each point of a function.
//!
//! A frame base in a register is wrong in a prologue, in an epilogue, and wherever the function has no
//! frame. It *holds* exactly where the unwind rows put that register at the frame's own depth.

use std::ops::Range;

use frame_lowering::{FrameBase, WasmLocation};
use gimli::Register;
use gimli::write::Expression;
use ir_core::{Frame, Relocation, RelocationTarget, SlotId, SlotRole, SymbolId, finished};
use rustc_hash::FxHashSet;

use super::Context;
use crate::function::{Function, sets_local};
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
    /// How far the base lies below the CFA.
    depth: u32,
    /// The offsets at which the base starts and stops holding, in turn.
    changes: Vec<u32>,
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
        let register = match function.frame_base {
            _ if named.is_some() => context.module.target.stack_pointer,
            FrameBase::Cfa => {
                return Self {
                    frame,
                    named,
                    depth: 0,
                    changes: vec![0],
                    symbols,
                };
            }
            FrameBase::Wasm(base) => {
                let changes = base_local_set(&function.code, base).into_iter().collect();
                return Self {
                    frame,
                    named,
                    depth: frame.stack_depth,
                    changes,
                    symbols,
                };
            }
            FrameBase::Register(register) => register,
        };
        let (_, depth) = frame.base(&context.module.target);
        let mut changes = Vec::new();
        for row in &function.unwind {
            let holds =
                row.cfa_register == register && i64::from(row.cfa_offset) == i64::from(depth);
            if holds != (changes.len() % 2 == 1) {
                changes.push(row.offset);
            }
        }
        Self {
            frame,
            named,
            depth,
            changes,
            symbols,
        }
    }

    /// Whether a linker that keeps the function has to keep this symbol too.
    pub(super) fn uses(&self, symbol: SymbolId) -> bool {
        self.symbols.contains(&symbol)
    }

    /// Cuts `code` into runs, and says whether the base holds in each.
    pub(super) fn split(&self, mut code: Range<u32>) -> impl Iterator<Item = (Range<u32>, bool)> {
        std::iter::from_fn(move || {
            let passed = self.changes.partition_point(|&offset| offset <= code.start);
            let run = code.start
                ..self
                    .changes
                    .get(passed)
                    .map_or(code.end, |&next| next.min(code.end));
            code.start = run.end;
            (!run.is_empty()).then_some((run, passed % 2 == 1))
        })
    }

    pub(super) fn holds_throughout(&self, code: Range<u32>) -> bool {
        self.split(code).all(|(_, holds)| holds)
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
                .map(|base| SlotAddress::Local(base, slot.offset + i64::from(self.depth))),
            _ if base_holds => Some(SlotAddress::Base(
                slot.offset.wrapping_add(self.depth.into()),
            )),
            _ if is_held || slot.role == SlotRole::Incoming => Some(SlotAddress::Cfa(slot.offset)),
            _ => None,
        }
    }
}

/// The offset from which a Wasm frame's base is in its local. The prologue writes that once and for all.
fn base_local_set(code: &finished::Function, base: WasmLocation) -> Option<u32> {
    let WasmLocation::Local(local) = base else {
        return None;
    };
    let sets_base = |effect| sets_local(effect, local);
    code.steps
        .iter()
        .find(|step| code.effects_of(step).iter().any(sets_base))
        .map(|step| step.code.end)
}

/// The value of `DW_AT_frame_base`.
pub(super) fn base_expression(context: &Context, base: FrameBase) -> Expression {
    let mut expression = Expression::new();
    match base {
        FrameBase::Register(register) => {
            expression.op_reg(Register(context.module.target.registers[register].dwarf))
        }
        FrameBase::Cfa => expression.op(gimli::DW_OP_call_frame_cfa),
        FrameBase::Wasm(WasmLocation::Local(index)) => expression.op_wasm_local(index),
        FrameBase::Wasm(WasmLocation::StackPointer) => {
            // Kind 3 takes a relocated 4-byte index. `DW_OP_addr` has the same number and operand.
            expression.op(gimli::DW_OP_WASM_location);
            expression.op_addr(stack_pointer_address());
        }
    }
    if matches!(base, FrameBase::Wasm(_)) {
        expression.op(gimli::DW_OP_stack_value);
    }
    expression
}
