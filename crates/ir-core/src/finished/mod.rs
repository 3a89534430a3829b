//! Machine code, and what each instruction does to the places that a debugger can read.
//!
//! Nothing here knows an opcode. A function is its bytes, its blocks and edges, and one *step* per
//! machine instruction. A step that takes no bytes carries bindings, or says more about its
//! neighbours.
//!
//! Invariant: all effects of a step read the state before it. An opaque value is defined once: as
//! an argument, as a block parameter, as a name, or by the steps that put it in a place.

mod places;
mod scopes;
mod stops;
mod verify;
mod wasm_locals;

use std::ops::Range;

pub use scopes::{Scope, ScopeId, Scopes};
use smallvec::SmallVec;
pub use stops::{Stop, StopCursor};
pub use verify::verify;
pub use wasm_locals::wasm_locals;

use crate::assembly::PieceId;
use crate::graph::Cfg;
use crate::source::PositionId;
use crate::target::{Reg, RegSet};
use crate::{
    Binding, BlockId, Edge, Frame, HandlerId, Header, Instance, MemoryEffect, Origin, Place,
    PrimaryMap, Relocation, SymbolId, ValueId, Values,
};

/// A function whose code is encoded.
#[derive(Clone, Debug)]
pub struct Function {
    pub header: Header,
    pub values: Values,
    pub frame: Frame,
    pub code: Chunk,
    /// Read-only data that only this function uses, such as constants and jump tables. It is
    /// aligned to 16 bytes.
    pub pool: Chunk,
    /// Where each argument is on entry.
    pub arguments: Vec<(Place, ValueId)>,
    /// The blocks in the order of their code. The first is the entry, which no edge leads to.
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The steps of all blocks, in order. Each begins where the one before it ends.
    pub steps: Vec<Step>,
    /// The effects of all steps, in order.
    pub effects: Vec<Effect>,
    /// The calls that may unwind to a pad, in the order of their steps.
    pub landings: Vec<Landing>,
    /// The origin of each step, if the function was read from text. Otherwise it is empty.
    pub step_origins: Vec<Origin>,
}

/// Where a call goes if it unwinds. The call's block needs an edge to the pad, and the effects of
/// the call's step and of the steps after it must hold along that edge too. Results are therefore
/// best defined in the target of the other edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Landing {
    /// The index of the call in [`Function::steps`].
    pub step: usize,
    pub pad: BlockId,
    pub handler: HandlerId,
}

/// Bytes for the object, and the relocations that patch them.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The symbol whose address is this block's.
    pub label: Option<SymbolId>,
    /// A condition that is true whenever the block is entered.
    pub premise: Option<ValueId>,
    pub params: Vec<ValueId>,
    /// A range of [`Function::steps`].
    pub steps: Range<usize>,
    /// The edges leave after the last step. One may lead to a block with no bytes, which the code
    /// jumps past.
    pub edges: SmallVec<[Edge; 2]>,
}

/// One machine instruction, or a marker that takes no bytes.
#[derive(Clone, Debug)]
pub struct Step {
    pub code: Range<u32>,
    /// Code that stands for nothing in the source has no position, and counts towards whatever ran
    /// before it.
    pub position: Option<PositionId>,
    /// A range of [`Function::effects`].
    pub effects: Range<u32>,
}

/// Something that a step does, or says about the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The low bits of a place now hold a value. Any other bits of the place are zero if
    /// `is_zero_extended`, and unknown if not. The storage outside the place is kept.
    Define {
        place: Place,
        value: ValueId,
        is_zero_extended: bool,
    },
    /// A move, spill or reload. Where `to` is the wider, the rest of it is unknown.
    Copy {
        to: Place,
        from: Place,
    },
    /// The place's contents become unknown.
    Clobber(Place),
    /// The opaque value is what the place's low bits hold before the step. Nothing is written.
    Name {
        place: Place,
        value: ValueId,
    },
    /// Memory changes, in any region. That may include any local slot.
    Store,
    /// A load, or a change to memory of which more is known.
    Memory(MemoryEffect),
    Call(Box<Call>),
    Frame(FrameEffect),
    Bind(Binding),
    /// Marks the address of a source label.
    Label(Instance),
    /// A statement begins with this step, which has bytes and a position. In a function with such
    /// steps, a debugger stops at no others.
    Statement,
    /// The instruction cannot fault, changes nothing that the source can see, and runs exactly once
    /// whenever its block does. So a statement that has no instruction may borrow it to stop at.
    Harmless,
    /// The step is part of a statement of inline assembly, whose first step takes this piece's
    /// labels and relocations. Its other effects are trusted, and not compared with its bytes.
    Assembly(PieceId),
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Symbol(SymbolId),
    /// The address that is called: usually what a register holds.
    Value(ValueId),
}

/// A call. The callee runs after this step, or after the next if that is a delay slot. The step's
/// other effects come after the callee has returned if there is no delay slot, and before the delay
/// slot if there is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub callee: Callee,
    pub arguments: SmallVec<[Place; 4]>,
    pub clobbers: RegSet,
    pub is_tail: bool,
    pub has_delay_slot: bool,
    /// The callee is like `setjmp`. When it returns again, only reserved and incoming slots still
    /// hold what they did.
    pub returns_twice: bool,
    /// The call is part of setting up the frame, such as a stack probe, and is not in the source.
    pub is_frame_setup: bool,
}

/// A change that the unwind tables have to describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameEffect {
    /// This is added to the stack pointer. Once a frame pointer is set, other changes need no
    /// effect.
    MoveStack(i32),
    /// The frame pointer becomes the stack pointer plus this.
    SetFramePointer(i32),
    /// The stack pointer becomes the frame pointer plus this.
    ResetStack(i32),
    /// The caller's value of a register is saved this far from the CFA.
    Save(Reg, i32),
    /// The register holds the caller's value again.
    Restore(Reg),
    /// The return address is signed from here on, with the key in the function's header.
    Sign,
    /// The return address is plain again.
    Authenticate,
}

impl Function {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            values: Values::default(),
            frame: Frame::default(),
            code: Chunk::default(),
            pool: Chunk::default(),
            arguments: Vec::new(),
            blocks: PrimaryMap::new(),
            steps: Vec::new(),
            effects: Vec::new(),
            landings: Vec::new(),
            step_origins: Vec::new(),
        }
    }

    pub fn step_origin(&self, index: usize) -> Origin {
        self.step_origins.get(index).copied().unwrap_or_default()
    }

    /// The origin of the step with this index within its block.
    pub fn origin_in(&self, block: BlockId, index: usize) -> Origin {
        self.step_origin(self.blocks[block].steps.start + index)
    }

    /// The origin of a block's last step, from which its edges lead.
    pub fn exit_origin(&self, block: BlockId) -> Origin {
        let last = self.blocks[block].steps.clone().next_back();
        last.map_or(Origin::NONE, |step| self.step_origin(step))
    }

    pub fn cfg(&self) -> Cfg {
        Cfg::new(self.blocks.values().map(|block| &block.edges[..]))
    }

    /// The offset at which the code ends.
    pub fn size(&self) -> u32 {
        self.steps.last().map_or(0, |step| step.code.end)
    }

    /// The offset at which a block's code begins.
    pub fn start_of(&self, block: BlockId) -> u32 {
        let first_step = self.blocks[block].steps.start;
        match self.steps.get(first_step) {
            Some(step) => step.code.start,
            None => self.size(),
        }
    }

    pub fn steps_of(&self, block: BlockId) -> &[Step] {
        &self.steps[self.blocks[block].steps.clone()]
    }

    pub fn effects_of(&self, step: &Step) -> &[Effect] {
        &self.effects[step.effects.start as usize..step.effects.end as usize]
    }
}
