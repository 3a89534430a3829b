//! Selected code: Wasm instructions whose operands and results are still values.

use ir_core::finished::Effect;
use ir_core::source::PositionId;
use ir_core::{BlockId, SecondaryMap, SymbolId, ValueId};
use smallvec::SmallVec;
use wasm_encoder::Instruction;

#[derive(Clone)]
pub(super) enum Action {
    /// Can go if nothing uses its result.
    Pure(Instruction<'static>),
    /// A volatile load, or a trap.
    Ordered(Instruction<'static>),
    Store(Instruction<'static>),
    Call {
        callee: SymbolId,
        is_tail: bool,
    },
    /// The symbol has the callee's type as its prototype. The callee is the last operand.
    CallIndirect {
        ty: SymbolId,
        is_tail: bool,
    },
    GetStackPointer,
    SetStackPointer,
    /// Takes no code, but its operand has to be in its local until here.
    Keep,
    /// Ends the block. A jump's operands go to these parameters of its target.
    Terminator(Vec<ValueId>),
    /// A binding or a label.
    Debug(Effect),
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) action: Action,
    pub(super) operands: SmallVec<[ValueId; 3]>,
    pub(super) result: Option<ValueId>,
    pub(super) position: Option<PositionId>,
    /// The locals and constants to push before it, last first. Some may be for later nodes.
    pub(super) pushes: SmallVec<[ValueId; 3]>,
}

impl Node {
    pub(super) fn is_code(&self) -> bool {
        !matches!(self.action, Action::Keep | Action::Debug(_))
    }

    pub(super) fn is_plain_exit(&self) -> bool {
        matches!(self.action, Action::Terminator(_)) && self.operands.is_empty()
    }
}

/// Where a result waits for its uses.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Home {
    #[default]
    Local,
    Stack,
    Nowhere,
}

#[derive(Default)]
pub(super) struct Code {
    pub(super) blocks: SecondaryMap<BlockId, Vec<Node>>,
    /// The stack pointer as the prologue leaves it, in a function with a frame. It is defined once, and always
    /// gets a local of its own, so that a debugger can find the frame by it.
    pub(super) frame_base: Option<ValueId>,
    /// Whether the bits above a value are zero.
    pub(super) is_clean: SecondaryMap<ValueId, bool>,
    /// For a value that shares its local with others so that jumps need not move it, the one that stands for all.
    pub(super) webs: SecondaryMap<ValueId, Option<ValueId>>,
    pub(super) homes: SecondaryMap<ValueId, Home>,
}
