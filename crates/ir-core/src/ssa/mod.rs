//! Code in SSA form, with block parameters for phis.
//!
//! Invariant: every value that an instruction, terminator or edge uses is a constant, or is defined
//! by a parameter or instruction that dominates the use, or is a copy of such a value.

mod builder;
mod call;
mod gpu;
mod memory;
mod va_arg;
mod verify;
mod x87;

pub use builder::Builder;
pub use call::{Call, Passing, Signature, TailCall};
pub use gpu::Gpu;
pub use memory::{Access, Atomic, Order, Space, Threads};
use smallvec::SmallVec;
pub use verify::verify;
pub use x87::X87;

use crate::graph::{Cfg, Lists};
use crate::source::PositionId;
use crate::{
    Binding, BlockId, Edge, Frame, HandlerId, Header, Instance, Op, PrimaryMap, SecondaryMap,
    SymbolId, Type, ValueId, Values,
};

#[derive(Clone, Debug)]
pub struct Function {
    pub header: Header,
    /// How the entry block's parameters arrive.
    pub signature: Signature,
    pub results: Vec<Type>,
    pub values: Values,
    pub frame: Frame,
    /// The first is the entry, which no edge leads to.
    pub blocks: PrimaryMap<BlockId, Block>,
}

impl Function {
    /// A function with an empty entry block.
    pub fn new(header: Header) -> Self {
        let (signature, results, values, frame) = Default::default();
        Self {
            header,
            signature,
            results,
            values,
            frame,
            blocks: [Block::default()].into_iter().collect(),
        }
    }

    /// For each block that only one edge leads to, the condition under which that edge is taken.
    pub fn premises(&mut self, cfg: &Cfg) -> SecondaryMap<BlockId, Option<ValueId>> {
        let mut premises = SecondaryMap::with_capacity(self.blocks.len());
        for block in cfg
            .reverse_postorder()
            .iter()
            .map(|&block| &self.blocks[block])
        {
            let conditions: SmallVec<[_; 2]> = match block.terminator {
                Terminator::Branch(condition) => {
                    [Some(condition), Some(self.values.negation(condition))].into()
                }
                Terminator::Table(index, ref table) => {
                    let entries = Lists::grouped(
                        block.edges.len(),
                        (0..)
                            .zip(table)
                            .map(|(number, &edge)| (edge as usize, number)),
                    );
                    let condition = |edge| {
                        let &[only] = &entries[edge] else { return None };
                        let number = self.values.constant(self.values.ty(index), only);
                        Some(self.values.expression(Op::Eq, Type::BOOL, &[index, number]))
                    };
                    (0..entries.len()).map(condition).collect()
                }
                _ => continue,
            };
            for (edge, condition) in block.edges.iter().zip(conditions) {
                premises[edge.target] =
                    condition.filter(|_| cfg.predecessors(edge.target).len() == 1);
            }
        }
        premises
    }

    pub fn cfg(&self) -> Cfg {
        Cfg::new(self.blocks.values().map(|block| &block.edges[..]))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The symbol whose address is this block's.
    pub label: Option<SymbolId>,
    /// The front end expects it to run rarely.
    pub is_cold: bool,
    pub params: Vec<ValueId>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    pub terminator_position: Option<PositionId>,
    pub edges: SmallVec<[Edge; 2]>,
}

impl Block {
    /// The index of the call that may unwind to the second edge.
    pub fn invoke(&self) -> Option<usize> {
        if self.terminator == Terminator::Invoke {
            self.insts.iter().rposition(|inst| inst.handler().is_some())
        } else {
            None
        }
    }

    /// Makes everything in the block name the original of each copy.
    pub fn resolve_copies(&mut self, values: &mut Values) {
        for inst in &mut self.insts {
            inst.resolve_copies(values);
        }
        let passed = self.edges.iter_mut().flat_map(|edge| &mut edge.args);
        self.terminator
            .args_mut()
            .iter_mut()
            .chain(passed)
            .for_each(|arg| *arg = values.resolve(*arg));
    }
}

/// How a block chooses among its edges.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    #[default]
    Unreachable,
    Return(SmallVec<[ValueId; 2]>),
    Jump,
    /// The first edge if the condition is true, or else the second.
    Branch(ValueId),
    /// The edge of the case that equals the value. The first edge is the default.
    Switch(ValueId, Vec<Case>),
    /// Entry `n` is the index of the edge for `n`, which is known to be in range. Legalisation makes these.
    Table(ValueId, Vec<u32>),
    /// The edge whose target's label has this address. Each target has a label and no other predecessor.
    Indirect(ValueId),
    /// One call of the block has a handler. If it returns, the rest of the block runs and takes the first edge.
    /// If it unwinds, it takes the second, to its pad. Neither target has parameters or another predecessor.
    Invoke,
}

/// One case of a [`Terminator::Switch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Case {
    pub number: u64,
    /// An index into the block's edges.
    pub edge: u32,
}

impl Terminator {
    pub fn args(&self) -> &[ValueId] {
        match self {
            Self::Unreachable | Self::Jump | Self::Invoke => &[],
            Self::Return(values) => values,
            Self::Branch(value)
            | Self::Switch(value, _)
            | Self::Table(value, _)
            | Self::Indirect(value) => std::slice::from_ref(value),
        }
    }

    pub fn args_mut(&mut self) -> &mut [ValueId] {
        match self {
            Self::Unreachable | Self::Jump | Self::Invoke => &mut [],
            Self::Return(values) => values,
            Self::Branch(value)
            | Self::Switch(value, _)
            | Self::Table(value, _)
            | Self::Indirect(value) => std::slice::from_mut(value),
        }
    }
}

keywords! {
    /// Operations with an effect and no detail but their values. Sizes and results are address-sized.
    Intrinsic {
        /// Takes the destination, the source and a size.
        MemCopy = "memcopy",
        MemMove = "memmove",
        /// Takes the destination, a byte and a size.
        MemSet = "memset",
        /// Takes a size and a constant alignment, and gives that much of the stack.
        Allocate = "allocate",
        SaveStack = "save_stack",
        /// Frees what was allocated since the `save_stack` that gave its argument.
        RestoreStack = "restore_stack",
        /// Initialises the `va_list` at its argument.
        VaStart = "va_start",
        /// Takes the addresses of the new `va_list` and of the old.
        VaCopy = "va_copy",
        FrameAddress = "frame_address",
        ReturnAddress = "return_address",
        /// In a pad, gives the address of the exception and the `i32` selector.
        Caught = "caught",
        Trap = "trap",
        /// Stops in the debugger, and can be resumed.
        Breakpoint = "breakpoint",
        /// An instruction that does nothing, for a debugger to stop at.
        Nop = "nop",
        /// Tells the processor that this thread is waiting for another.
        Pause = "pause",
        ThreadPointer = "thread_pointer",
        /// Takes a thread-local symbol, and gives its distance from the thread pointer. Legalisation makes these.
        ThreadOffset = "thread_offset",
        /// Takes the `i8` number of an [`X87`] instruction, and an address. Legalisation makes these.
        X87 = "x87",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// Computes its one result from that value's recipe. It has no arguments of its own.
    Compute,
    /// Takes an address.
    Load(Access),
    /// Takes a value and an address.
    Store(Access),
    /// Takes the callee's address and then the arguments.
    Call(Box<Call>),
    Intrinsic(Intrinsic),
    Atomic(Atomic, Access),
    /// Takes an address in the first space, and gives that of the same byte in the second. One is generic.
    Cast(Space, Space),
    Gpu(Gpu),
    /// Takes no code, but its argument has to be in some place until here, for the debugger to find.
    Keep,
    Bind(Binding),
    /// A source label stands here.
    Label(Instance),
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    pub position: Option<PositionId>,
    result_count: u32,
    values: SmallVec<[ValueId; 4]>,
}

impl Inst {
    pub fn new(
        opcode: Opcode,
        results: &[ValueId],
        args: &[ValueId],
        position: Option<PositionId>,
    ) -> Self {
        let values = results.iter().chain(args).copied().collect();
        Self {
            opcode,
            position,
            result_count: results.len() as u32,
            values,
        }
    }

    pub fn results(&self) -> &[ValueId] {
        &self.values[..self.result_count as usize]
    }

    pub fn args(&self) -> &[ValueId] {
        &self.values[self.result_count as usize..]
    }

    pub fn args_mut(&mut self) -> &mut [ValueId] {
        &mut self.values[self.result_count as usize..]
    }

    /// The values that running it needs.
    pub fn uses<'a>(&'a self, values: &'a Values) -> &'a [ValueId] {
        if matches!(self.opcode, Opcode::Compute) {
            values.operands(self.values[0])
        } else {
            self.args()
        }
    }

    pub fn resolve_copies(&mut self, values: &mut Values) {
        match &mut self.opcode {
            Opcode::Compute => {
                let result = self.values[0];
                values.set_recipe(
                    result,
                    values
                        .recipe(result)
                        .map_operands(|operand| values.resolve(operand)),
                );
            }
            Opcode::Bind(binding) => binding.to = binding.to.map(|value| values.resolve(value)),
            _ => self
                .args_mut()
                .iter_mut()
                .for_each(|arg| *arg = values.resolve(*arg)),
        }
    }

    pub fn handler(&self) -> Option<HandlerId> {
        if let Opcode::Call(call) = &self.opcode {
            call.handler
        } else {
            None
        }
    }

    /// Whether it is debug information, which no decision about code may depend on.
    pub fn is_debug(&self) -> bool {
        matches!(self.opcode, Opcode::Bind(_) | Opcode::Label(_))
    }

    /// Whether it can go when nothing uses its results.
    pub fn is_removable(&self) -> bool {
        matches!(
            self.opcode,
            Opcode::Compute
                | Opcode::Load(Access {
                    order: Order::Plain,
                    ..
                })
                | Opcode::Cast(..)
        )
    }
}
