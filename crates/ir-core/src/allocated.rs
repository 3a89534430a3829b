//! Code whose instructions are selected and whose registers are chosen, but that is not yet
//! encoded.
//!
//! Opcodes are the same for every target. Which operand shapes an opcode may have is up to the
//! target's encoder. Blocks are in layout order, and no edge leads from a block with several
//! successors to one with several predecessors.

use std::ops::Range;

use smallvec::SmallVec;

use crate::graph::Cfg;
use crate::native::Native;
use crate::source::PositionId;
use crate::ssa::{Atomic, Math, Order};
use crate::target::{ConventionId, Reg};
use crate::{
    Binding, BlockId, Edge, Frame, HandlerId, Header, Instance, MemoryEffect, Op, PrimaryMap,
    SlotId, SymbolId, Type, ValueId, Values,
};

/// A function after register allocation.
#[derive(Clone, Debug)]
pub struct Function {
    pub header: Header,
    pub values: Values,
    pub frame: Frame,
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The operands of all instructions.
    pub operands: Vec<Operand>,
}

impl Function {
    pub fn cfg(&self) -> Cfg {
        Cfg::new(self.blocks.values().map(|block| &block.edges[..]))
    }

    /// The operands of one instruction.
    pub fn operands(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands.start as usize..inst.operands.end as usize]
    }

    /// Whether the code allocates stack space as it runs.
    pub fn moves_stack(&self) -> bool {
        let mut insts = self.blocks.values().flat_map(|block| &block.insts);
        insts.any(|inst| {
            matches!(
                inst.opcode,
                Opcode::Simple(Simple::Allocate | Simple::RestoreStack)
            )
        })
    }

    /// Makes blocks that jump to one target go through a new block, which gets this code.
    pub fn join_jumps(&mut self, sources: &[BlockId], mut insts: Vec<Inst>) {
        let mut onward = self.blocks[sources[0]].edges[0].clone();
        let joined = self.blocks.next_key();
        let take_edge = |&source: &BlockId| {
            std::mem::replace(&mut self.blocks[source].edges[0], Edge::to(joined))
        };
        let originals: Vec<Edge> = sources.iter().map(take_edge).collect();
        // Only the arguments that differ need a parameter.
        let mut params = Vec::new();
        for (index, arg) in onward.args.iter_mut().enumerate() {
            if originals.iter().all(|edge| edge.args[index] == *arg) {
                continue;
            }
            *arg = self.values.opaque(self.values.ty(*arg));
            params.push(*arg);
            for (&source, original) in sources.iter().zip(&originals) {
                self.blocks[source].edges[0].args.push(original.args[index]);
            }
        }
        insts.push(self.inst(Opcode::Simple(Simple::Jump), Type::I64, &[], None));
        let frequencies = sources.iter().map(|&source| self.blocks[source].frequency);
        self.blocks.push(Block {
            frequency: frequencies.sum(),
            is_synthetic: true,
            params,
            insts,
            edges: [onward].into_iter().collect(),
            ..Block::default()
        });
    }

    /// Makes an instruction, which the caller has to insert into a block.
    pub fn inst(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Operand],
        position: Option<PositionId>,
    ) -> Inst {
        let start = self.operands.len() as u32;
        self.operands.extend_from_slice(operands);
        Inst {
            opcode,
            ty,
            position,
            operands: start..self.operands.len() as u32,
            memory: None,
        }
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The symbol whose address is this block's.
    pub label: Option<SymbolId>,
    /// A condition that is true whenever the block is entered.
    pub premise: Option<ValueId>,
    /// The block is the top of a loop that is worth aligning.
    pub is_aligned: bool,
    /// A guess at how often the block runs for each call of the function.
    pub frequency: f32,
    /// The code generator made the block, so it has no statement or binding of the source.
    pub is_synthetic: bool,
    /// Parameters and the edges' arguments only name values, since moves have already put them in
    /// place.
    pub params: Vec<ValueId>,
    /// The last instruction is the terminator.
    pub insts: Vec<Inst>,
    pub edges: SmallVec<[Edge; 2]>,
}

impl Block {
    /// The instruction that leaves the block.
    pub fn exit(&self) -> &Inst {
        self.insts.last().expect("a block ends with its exit")
    }
}

/// One machine instruction, or a marker that takes no bytes.
#[derive(Clone, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    /// The type that the instruction reads, such as that of the compared operands, of a
    /// conversion's source or of the bytes in memory.
    pub ty: Type,
    pub position: Option<PositionId>,
    /// A range of [`Function::operands`]. Results come first, and scratch registers last.
    pub operands: Range<u32>,
    /// Without this, an instruction that writes memory may change all of it.
    pub memory: Option<MemoryEffect>,
}

impl Inst {
    /// Whether this is a load without operands. It takes no bytes, and marks where a load stood
    /// that the next computation or branch performs.
    pub fn is_folded_load(&self) -> bool {
        self.opcode == Opcode::Load && self.operands.is_empty()
    }
}

/// What an instruction does. A *condition* is a comparison of two operands, or [`Op::And`] to test
/// whether they share a set bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Compute(Op),
    Math(Math),
    /// Its operands are the results, the arguments and the clobbered registers of its entry.
    Native(&'static Native),
    /// Loads, zero-extending. Its operands are a result and memory.
    Load,
    /// Its operands are memory and a value.
    Store,
    /// Applies an operation to memory and a value, in place.
    Update(Op),
    /// Its operands are a result, memory that a register points to, and values. A fence has none.
    Atomic(Atomic, Order),
    /// Takes the two sides of a condition, the result if it holds, and the result if it does not.
    Select(Op),
    /// Takes the two sides of a condition, and follows the first edge if it holds.
    Branch(Op),
    /// Its operands are the results, the callee, and the arguments. A thread-local callee stands
    /// for the function of its descriptor, which gives its distance from the thread pointer.
    Call {
        convention: ConventionId,
        is_tail: bool,
        returns_twice: bool,
        /// If the call is indirect, the processor does not check that its target is marked.
        is_untracked: bool,
        /// A call with a handler ends its block. It takes the first edge if it returns, and the
        /// second if it unwinds.
        handler: Option<HandlerId>,
    },
    Simple(Simple),
    Bind(Binding),
    /// Marks the address of a source label.
    Label(Instance),
}

keywords! {
    /// The opcodes that carry no data besides their operands.
    Simple {
        /// Takes no bytes. Its results are the function's arguments.
        Entry = "entry",
        /// Takes no bytes. It gives new values to registers that are filled already, such as by the
        /// call in the predecessor. It lists them first as results and then as inputs.
        Receive = "receive",
        /// Takes no bytes, and keeps its operand alive.
        Keep = "keep",
        /// Copies a register or slot to another.
        Move = "move",
        /// Sets its result to an immediate. With no immediate, the result is undefined.
        Constant = "constant",
        /// Gives its result the address of its memory operand, or of a symbol that may be far.
        Address = "address",
        /// A load that sign-extends to the whole register.
        SignedLoad = "signed_load",
        /// A load that no later access may pass.
        AcquireLoad = "acquire_load",
        /// A store that may pass no earlier access.
        ReleaseStore = "release_store",
        /// A store that may pass no earlier access, and that no later load may pass.
        SequentialStore = "sequential_store",
        /// Moves the stack pointer down by its operand, and gives the address of the new space.
        Allocate = "allocate",
        SaveStack = "save_stack",
        RestoreStack = "restore_stack",
        FrameAddress = "frame_address",
        ReturnAddress = "return_address",
        Trap = "trap",
        Breakpoint = "breakpoint",
        Nop = "nop",
        /// A statement of inline assembly. Its one immediate is the number of its piece.
        Assembly = "assembly",
        /// The same, for one that needs the frame of a function that makes calls.
        CallingAssembly = "calling_assembly",
        /// Takes no bytes, unless the statement that begins here would have no instruction.
        Statement = "statement",
        Pause = "pause",
        /// Takes the hint's number.
        Hint = "hint",
        /// Takes memory that a register points to, the locality, and whether it will be written.
        Prefetch = "prefetch",
        /// Takes memory that a register points to.
        StoreFloatControl = "store_float_control",
        ThreadPointer = "thread_pointer",
        /// Gives its result a symbol's distance from the thread pointer, which is the same in every
        /// thread.
        ThreadOffset = "thread_offset",
        /// Takes the number of an instruction, and the memory that it may read or write.
        X87 = "x87",
        SegmentGuard = "segment_guard",
        /// Takes the number of a vector register, a count of its parts, and an address.
        LoadUpper = "load_upper",
        StoreUpper = "store_upper",
        ClearUpper = "clear_upper",
        Jump = "jump",
        /// Jumps through a table. It takes an index and then, as immediates, the edge for each
        /// index.
        Table = "table",
        Indirect = "indirect",
        Return = "return",
        Unreachable = "unreachable",
        /// Pushes a register, or a pair, that the caller expects back.
        Save = "save",
        Restore = "restore",
        /// Pushes a register that the epilogue does not restore. A slot before it names its place.
        Push = "push",
        SetFramePointer = "set_frame_pointer",
        /// Adds an immediate to the stack pointer.
        MoveStack = "move_stack",
        /// Sets the stack pointer to the frame pointer plus an immediate.
        ResetStack = "reset_stack",
        /// Touches the top of the stack.
        Probe = "probe",
        /// Moves the stack pointer down by this many pages, touching each. It needs a frame
        /// pointer, and may overwrite the word below the saved registers.
        ProbePages = "probe_pages",
        /// Signs the return address in its register, with the function's key.
        Sign = "sign",
        /// Checks the signature of the return address, and removes it.
        Authenticate = "authenticate",
        /// Marks a place at which an indirect call may arrive.
        CallTarget = "call_target",
        /// Marks a place at which an indirect jump may arrive.
        JumpTarget = "jump_target",
    }
}

/// Something that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A register that is written, and the value that it gets. Without a value it is a scratch
    /// register.
    Result(Reg, Option<ValueId>),
    /// A slot that holds an argument on entry.
    Incoming(SlotId, ValueId),
    Register(Reg),
    /// A register that carries an argument, of this many bits, to a callee.
    Argument(Reg, u16),
    /// A slot that stands in for a register.
    Slot(SlotId),
    Immediate(i64),
    /// A constant of 128 bits, the low half first.
    Vector([u64; 2]),
    /// The address of a symbol.
    Symbol(SymbolId),
    Memory(Address),
}

/// What an [`Address`] is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    None,
    Register(Reg),
    Slot(SlotId),
    Symbol(SymbolId),
}

/// The memory address `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub index: Option<Reg>,
    pub shift: u8,
    pub offset: i32,
}

impl Address {
    pub fn new(base: Base, offset: i32) -> Self {
        Self {
            base,
            index: None,
            shift: 0,
            offset,
        }
    }
}

impl Operand {
    /// Visits each register that the operand names, in a fixed order.
    pub fn for_each_register(&mut self, mut visit: impl FnMut(&mut Reg)) {
        match self {
            Self::Result(register, _) | Self::Register(register) | Self::Argument(register, _) => {
                visit(register)
            }
            Self::Memory(address) => {
                if let Base::Register(base) = &mut address.base {
                    visit(base);
                }
                if let Some(index) = &mut address.index {
                    visit(index);
                }
            }
            Self::Incoming(..)
            | Self::Slot(_)
            | Self::Immediate(_)
            | Self::Vector(_)
            | Self::Symbol(_) => {}
        }
    }

    /// The slot that the operand reads, writes or takes the address of.
    pub fn slot(self) -> Option<SlotId> {
        match self {
            Self::Slot(slot)
            | Self::Memory(Address {
                base: Base::Slot(slot),
                ..
            }) => Some(slot),
            _ => None,
        }
    }
}
