//! Selected code: Wasm instructions whose operands and results are still values.
//!
//! Invariant: each reachable block's last node, and no other, is an [`Action::Terminator`].

use ir_core::finished::Effect;
use ir_core::native::Native;
use ir_core::source::PositionId;
use ir_core::{BlockId, MemoryEffect, SecondaryMap, SymbolId, Type, ValueId};
use smallvec::SmallVec;
use wasm_encoder::Instruction;

/// The one of Wasm's five types that holds a value of this type.
pub(super) fn wasm_type(ty: Type) -> Type {
    match ty {
        Type::Int(..=32) => Type::I32,
        Type::Int(_) => Type::I64,
        float_or_vector => float_or_vector,
    }
}

/// A native instruction with its immediates.
#[derive(Clone)]
pub(super) struct Simd {
    pub(super) native: &'static Native,
    pub(super) lanes: SmallVec<[u8; 16]>,
}

/// What a node does.
#[derive(Clone)]
pub(super) enum Action {
    /// An instruction that can be removed if nothing uses its result.
    Pure(Instruction<'static>),
    /// A native instruction. All of Wasm's are pure.
    Simd(Simd),
    /// An instruction that has to stay although it writes no memory, such as a volatile load.
    Pinned(Instruction<'static>),
    /// An instruction that writes memory.
    Store(Instruction<'static>),
    Call {
        callee: SymbolId,
        is_tail: bool,
    },
    /// A call through the table, whose last operand is the callee. The symbol `ty` has the callee's
    /// type as its prototype.
    CallIndirect {
        ty: SymbolId,
        is_tail: bool,
    },
    GetStackPointer,
    SetStackPointer,
    /// This takes no code, but its operands have to stay in their locals until here.
    Keep,
    /// A `nop` at which a statement begins. An engine makes no code for it.
    Statement,
    /// The end of the block. A jump's operands go to these parameters of its target.
    Terminator {
        params: Vec<ValueId>,
    },
    /// A binding or a label.
    Debug(Effect),
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) action: Action,
    pub(super) operands: SmallVec<[ValueId; 3]>,
    pub(super) result: Option<ValueId>,
    pub(super) position: Option<PositionId>,
    /// Without this, a node that writes memory may change all of it.
    pub(super) memory: Option<MemoryEffect>,
    /// The locals and constants to push just before this node, in reverse order. Some may be
    /// operands of later nodes. `stackify` fills this in.
    pub(super) pushes: SmallVec<[ValueId; 3]>,
}

impl Node {
    /// Whether the node takes its operands from the operand stack, as an instruction does.
    pub(super) fn is_code(&self) -> bool {
        !matches!(self.action, Action::Keep | Action::Debug(_))
    }

    /// Whether the node does nothing but give its result.
    pub(super) fn is_pure(&self) -> bool {
        matches!(
            self.action,
            Action::Pure(_) | Action::Simd(_) | Action::GetStackPointer
        )
    }

    /// Whether the node is a terminator that tests, returns and moves nothing.
    pub(super) fn is_bare_terminator(&self) -> bool {
        matches!(self.action, Action::Terminator { .. }) && self.operands.is_empty()
    }
}

/// What becomes of a result, which its instruction leaves on the operand stack.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Destination {
    /// It is written to a local.
    #[default]
    Local,
    /// It stays on the stack for its only use.
    Stack,
    /// It has no use, and is dropped.
    Dropped,
}

#[derive(Default)]
pub(super) struct Code {
    pub(super) blocks: SecondaryMap<BlockId, Vec<Node>>,
    /// The frame's lowest address, in a function with a frame. It is defined once, and always gets
    /// a local of its own, so that a debugger can find the frame by it.
    pub(super) frame_base: Option<ValueId>,
    /// Whether the bits above a value in its Wasm type are known to be zero.
    pub(super) is_zero_extended: SecondaryMap<ValueId, bool>,
    /// For a value that `coalesce` has put in another's web, the value that stands for that web.
    pub(super) web_leaders: SecondaryMap<ValueId, Option<ValueId>>,
    /// `stackify` fills this in.
    pub(super) destinations: SecondaryMap<ValueId, Destination>,
}

impl Code {
    /// The value whose local this one shares, which may be the value itself.
    pub(super) fn web_leader(&self, value: ValueId) -> ValueId {
        self.web_leaders[value].unwrap_or(value)
    }
}
