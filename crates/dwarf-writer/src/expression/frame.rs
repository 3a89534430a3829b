//! How a debugger finds a slot of the frame, at each point of a function.
//!
//! Every slot lies at a fixed distance from the CFA. An expression counts from the function's
//! frame base where that holds, since this is shortest, and from the CFA elsewhere.

use frame_lowering::BaseLocation;
use gimli::Register;
use gimli::write::Expression;
use ir_core::{Frame, RelocationTarget, SlotId, SlotRole, SymbolId};
use object_writer::Anchor;
use rustc_hash::FxHashSet;

use super::addresses::push_wasm_global;
use super::virtual_registers::{name_virtual_register, virtual_register};
use crate::context::Context;
use crate::input::Function;

/// Whether the frame base is right throughout the code that an expression is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BaseValidity {
    Holds,
    /// The code is in a prologue or an epilogue, or outside the part that has a frame.
    Unusable,
}

/// Why an expression needs a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SlotUse {
    /// The slot is known to hold a value here, so it exists.
    Contents,
    /// A value is the slot's address, which is meaningless while there is no frame.
    Address,
}

/// Where a slot begins, as an offset from the frame base, the CFA or a local.
pub(super) enum SlotAddress {
    Base(i64),
    Cfa(i64),
    /// The offset counts from the address in a virtual register.
    Local {
        local: u32,
        offset: i64,
    },
}

/// What expressions need to know about the function that they are in.
pub(crate) struct FrameView<'a> {
    pub(super) frame: &'a Frame,
    /// The start of a named frame. Such a frame and its CFA lie in an address space of their own.
    /// An expression cannot say which space it means, so it has to count from `Frame::base_local`,
    /// which holds the frame's address in the default space.
    pub(super) named_start: Option<Anchor>,
    /// How far the frame base lies below the CFA.
    base_depth: i64,
    /// Whether a debugger can compute the CFA. In Wasm it has no unwind table to do so.
    has_cfa: bool,
    /// The symbols that the function's code refers to.
    symbols: FxHashSet<SymbolId>,
}

impl<'a> FrameView<'a> {
    pub(crate) fn new(function: &'a Function, named_start: Option<Anchor>) -> Self {
        let mut symbols = FxHashSet::default();
        for relocation in &function.code.code.relocations {
            if let RelocationTarget::Symbol(symbol) = relocation.target {
                symbols.insert(symbol);
            }
        }
        Self {
            frame: &function.code.frame,
            named_start,
            base_depth: function.frame_base.depth.into(),
            has_cfa: !matches!(
                function.frame_base.location,
                BaseLocation::WasmLocal(_)
                    | BaseLocation::WasmGlobal(_)
                    | BaseLocation::WasmStackPointer
            ),
            symbols,
        }
    }

    /// Whether a linker that keeps the function has to keep this symbol too.
    pub(super) fn keeps_alive(&self, symbol: SymbolId) -> bool {
        self.symbols.contains(&symbol)
    }

    /// Returns `None` if the slot may not exist here, or if a debugger cannot find it.
    pub(super) fn slot_address(
        &self,
        slot: SlotId,
        base: BaseValidity,
        usage: SlotUse,
    ) -> Option<SlotAddress> {
        let slot = self.frame.slots[slot];
        // An outgoing slot moves with the stack pointer.
        if slot.role == SlotRole::Outgoing {
            return None;
        }
        let offset = slot.offset.wrapping_add(self.base_depth);
        match (base, self.named_start) {
            (BaseValidity::Holds, None) => Some(SlotAddress::Base(offset)),
            (BaseValidity::Holds, Some(_)) => {
                let local = self.frame.base_local?;
                Some(SlotAddress::Local { local, offset })
            }
            (BaseValidity::Unusable, None) if self.has_cfa => {
                // The frame may not exist here, but the caller's part of the stack always does.
                let exists = usage == SlotUse::Contents || slot.role == SlotRole::Incoming;
                exists.then_some(SlotAddress::Cfa(slot.offset))
            }
            (BaseValidity::Unusable, _) => None,
        }
    }
}

/// The value of a function's `DW_AT_frame_base`. A Wasm function without a frame has none in a
/// client's own module, which may lack a stack pointer, or in split DWARF, which cannot name it.
pub(crate) fn frame_base_expression(context: &Context, function: &Function) -> Option<Expression> {
    let target = &context.module.target;
    let mut expression = Expression::new();
    match function.frame_base.location {
        BaseLocation::Register(register) => {
            expression.op_reg(Register(target.registers[register].dwarf));
        }
        BaseLocation::Cfa => expression.op(gimli::DW_OP_call_frame_cfa),
        BaseLocation::VirtualRegister(local) => {
            match virtual_register(context, &function.code.frame, local) {
                Some(register) => name_virtual_register(&mut expression, register),
                // The register's name is too long for a number.
                None => expression.op(gimli::DW_OP_call_frame_cfa),
            }
        }
        BaseLocation::WasmLocal(index) => {
            expression.op_wasm_local(index);
            expression.op(gimli::DW_OP_stack_value);
        }
        BaseLocation::WasmGlobal(symbol) => {
            push_wasm_global(&mut expression, Anchor::Symbol(symbol));
            expression.op(gimli::DW_OP_stack_value);
        }
        BaseLocation::WasmStackPointer if context.layout.is_external() => return None,
        BaseLocation::WasmStackPointer if context.options.split.is_some() => return None,
        BaseLocation::WasmStackPointer => {
            push_wasm_global(&mut expression, Anchor::StackPointer);
            expression.op(gimli::DW_OP_stack_value);
        }
    }
    Some(expression)
}
