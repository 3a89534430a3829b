//! Blocks, instructions and their operands.

use super::{BlockId, ScopeId, Type, ValueId, VariableId};

/// Where in the source an instruction stands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) scope: ScopeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Function(usize),
    Global(usize),
    /// An array of the addresses of all functions.
    Table,
    /// The word that [`Action::Reveal`] stores to.
    Revealed,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    /// The latest result of a definition that dominates this use.
    Value(ValueId),
    /// What a value's recipe computes here. No instruction computes the value, or one does so later
    /// or on another path.
    Recomputed(ValueId),
    Constant(Type, u64),
    /// A constant vector.
    Lanes(Type, u128),
    /// How many indices a shuffle has, and a byte for each.
    Indices(u32, u128),
    /// The address of a symbol, plus an offset.
    Symbol(Symbol, u64),
    /// The address of the slot with this index, plus an offset.
    Slot(usize, u64),
    /// The address of the block whose label has this number.
    Label(u32),
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub(crate) label: Option<u32>,
    pub(crate) is_cold: bool,
    pub(crate) params: Vec<ValueId>,
    pub(crate) insts: Vec<Inst>,
    pub(crate) exit: Exit,
    pub(crate) exit_position: Position,
    pub(crate) edges: Vec<Edge>,
}

impl Block {
    /// Whether the exit is on a line, or an instruction that does more than begin a statement.
    pub(crate) fn has_code_on(&self, line: u32) -> bool {
        let is_on_line = |inst: &Inst| match inst {
            Inst::Code(Action::Statement, _) | Inst::Let(_) | Inst::Bind(_) => false,
            Inst::Code(_, position) => position.line == line,
        };
        self.exit_position.line == line || self.insts.iter().any(is_on_line)
    }
}

/// One line of a block. Only `Code` runs, and the others are debug information.
#[derive(Clone)]
pub(crate) enum Inst {
    Code(Action, Position),
    /// Names a value that no instruction defines.
    Let(ValueId),
    Bind(Binding),
}

/// What an instruction does when it runs.
#[derive(Clone)]
pub(crate) enum Action {
    /// Begins a statement, where a debugger has to stop.
    Statement,
    /// Computes a value from its recipe.
    Compute(ValueId),
    Load {
        result: ValueId,
        address: Operand,
        access: Access,
    },
    Store {
        value: Operand,
        address: Operand,
        access: Access,
    },
    Call {
        results: Vec<ValueId>,
        callee: Operand,
        args: Vec<Operand>,
        is_tail: bool,
    },
    /// `memcpy` or `memmove`.
    Copy {
        to: Operand,
        from: Operand,
        size: Operand,
        may_overlap: bool,
    },
    /// `memset`.
    Fill {
        to: Operand,
        byte: Operand,
        size: Operand,
    },
    /// `alloca`.
    Allocate {
        result: ValueId,
        size: Operand,
        align: u64,
    },
    /// Stores a stack address in [`Symbol::Revealed`], from which the interpreter learns what
    /// address the compiler chose.
    Reveal(Operand),
}

impl Action {
    /// The operands that the instruction reads. Those of a pure one are in its value's recipe.
    pub(crate) fn operands(&self) -> Vec<Operand> {
        match *self {
            Self::Statement | Self::Compute(_) => vec![],
            Self::Load { address, .. } | Self::Reveal(address) => vec![address],
            Self::Store { value, address, .. } => vec![value, address],
            Self::Call {
                callee, ref args, ..
            } => [&args[..], &[callee]].concat(),
            Self::Copy { to, from, size, .. } => vec![to, from, size],
            Self::Fill { to, byte, size } => vec![to, byte, size],
            Self::Allocate { size, .. } => vec![size],
        }
    }
}

/// The memory ordering of a load or store. It changes the code, but not what one thread computes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Plain,
    /// A plain load from memory that nothing writes.
    Immutable,
    Volatile,
    Relaxed,
    AcquireRelease,
    Sequential,
}

/// From here on, a variable or a fragment of it is as `to` says.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub(crate) variable: VariableId,
    pub(crate) fragment: Option<Fragment>,
    pub(crate) to: Bound,
}

/// A contiguous range of a variable's bits.
#[derive(Clone, Copy)]
pub(crate) struct Fragment {
    pub(crate) offset: u32,
    pub(crate) bits: u32,
}

/// What a binding says about its variable.
#[derive(Clone, Copy)]
pub(crate) enum Bound {
    Unknown,
    Undefined(Type),
    /// A value that has neither a recipe nor a definition, as if its load had been deleted.
    Lost(ValueId),
    Value(Operand),
    /// The variable lives at this address.
    Memory(Operand),
    /// The result of the load that comes next.
    NextLoad {
        result: ValueId,
        address: Operand,
    },
    /// A result of the call that comes next.
    NextResult(ValueId),
}

impl Bound {
    /// The operand that has to stay in the program for the binding to mean anything.
    pub(crate) fn operand(self) -> Option<Operand> {
        match self {
            Self::Value(operand) | Self::Memory(operand) => Some(operand),
            Self::NextLoad { address, .. } => Some(address),
            Self::Lost(value) => Some(Operand::Value(value)),
            Self::Unknown | Self::Undefined(_) | Self::NextResult(_) => None,
        }
    }
}

/// A block's terminator, which chooses among its edges.
#[derive(Clone, Default)]
pub(crate) enum Exit {
    #[default]
    Jump,
    Return(Vec<Operand>),
    /// Takes the first edge if the condition holds, and the second if not.
    Branch(Operand),
    /// Lists the cases of each edge. The first edge is the default.
    Switch(Operand, Vec<Vec<u64>>),
    /// Lists the cases of each edge, one of which is sure to match.
    Table(Operand, Vec<Vec<u64>>),
    /// Takes the edge to the block with this address.
    Indirect(Operand),
}

impl Exit {
    pub(crate) fn operands(&self) -> &[Operand] {
        match self {
            Self::Jump => &[],
            Self::Return(results) => results,
            Self::Branch(only)
            | Self::Switch(only, _)
            | Self::Table(only, _)
            | Self::Indirect(only) => std::slice::from_ref(only),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) target: BlockId,
    pub(crate) args: Vec<Operand>,
}

impl Edge {
    /// An edge with no arguments.
    pub(crate) fn to(target: BlockId) -> Self {
        Self {
            target,
            args: Vec::new(),
        }
    }
}
