//! The checker's own small SSA form, so that a misreading in the compiler's cannot hide in both.
//!
//! Invariant: every instruction and exit has a line number of its own.

mod operation;
mod print;

pub(crate) use operation::{Op, Type, low_bits};

/// How many bytes each global and slot has. Every pointer that is passed around points to that many.
pub(crate) const REGION: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Program {
    /// Each calls only earlier ones. The last is `main`, which returns the checksum.
    pub(crate) functions: Vec<Function>,
    pub(crate) globals: Vec<[u8; REGION]>,
    pub(crate) entities: Vec<Entity>,
}

impl Program {
    /// How many bytes an address takes.
    pub(crate) fn address_size(&self) -> usize {
        self.functions[0].address_bits as usize / 8
    }
}

#[derive(Clone)]
pub(crate) struct Entity {
    pub(crate) name: String,
    pub(crate) kind: EntityKind,
    pub(crate) parent: Option<usize>,
    pub(crate) line: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EntityKind {
    Function,
    Block,
    Variable { ty: Type, argument: Option<usize> },
}

#[derive(Clone, Default)]
pub(crate) struct Function {
    pub(crate) results: Vec<Type>,
    pub(crate) values: Vec<Value>,
    pub(crate) slot_alignments: Vec<u32>,
    pub(crate) blocks: Vec<Block>,
    /// The first is the function's own.
    pub(crate) scopes: Vec<Scope>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) has_frame_pointer: bool,
    pub(crate) address_bits: u32,
}

impl Function {
    pub(crate) fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Value(value) | Operand::Recomputed(value) => self.values[value].ty,
            Operand::Constant(ty, _) => ty,
            Operand::Symbol(..) | Operand::Slot(..) | Operand::Label(_) => {
                Type::Pointer(self.address_bits)
            }
        }
    }

    pub(crate) fn parameters(&self) -> Vec<Type> {
        self.blocks[0]
            .params
            .iter()
            .map(|&param| self.values[param].ty)
            .collect()
    }

    pub(crate) fn is_visible(&self, variable: usize, scope: usize) -> bool {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
            .any(|scope| scope == self.variables[variable].scope)
    }
}

/// A function or lexical block, in the function's own body or in one inlined call.
#[derive(Clone, Copy)]
pub(crate) struct Scope {
    pub(crate) entity: usize,
    /// For an inlined function, the scope of the call.
    pub(crate) parent: Option<usize>,
    /// The innermost inlined call.
    pub(crate) site: Option<Position>,
}

#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub(crate) entity: usize,
    pub(crate) scope: usize,
    pub(crate) ty: Type,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) scope: usize,
}

#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) ty: Type,
    pub(crate) recipe: Option<(Op, Vec<Operand>)>,
    /// It has no name, and is written as an expression wherever it is used.
    pub(crate) is_inline: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Function(usize),
    Global(usize),
    /// The addresses of all functions.
    Table,
    /// See [`Action::Reveal`].
    Revealed,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    /// What a definition that dominates this use last gave.
    Value(usize),
    /// What a value's recipe gives here: no instruction computes it, or one does later or on another path.
    Recomputed(usize),
    Constant(Type, u64),
    Symbol(Symbol, u64),
    Slot(usize, u64),
    /// The address of the block whose label has this number.
    Label(u32),
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub(crate) label: Option<u32>,
    pub(crate) is_cold: bool,
    pub(crate) params: Vec<usize>,
    pub(crate) insts: Vec<Inst>,
    pub(crate) exit: Exit,
    pub(crate) exit_position: Position,
    pub(crate) edges: Vec<Edge>,
}

#[derive(Clone)]
pub(crate) enum Inst {
    Code(Action, Position),
    /// Names a value that no instruction defines.
    Let(usize),
    Bind(Binding),
}

#[derive(Clone)]
#[rustfmt::skip]
pub(crate) enum Action {
    Compute(usize),
    Load { result: usize, address: Operand, access: &'static str },
    Store { value: Operand, address: Operand, access: &'static str },
    Call { results: Vec<usize>, callee: Operand, args: Vec<Operand>, is_tail: bool },
    Copy { to: Operand, from: Operand, size: Operand, may_overlap: bool },
    Fill { to: Operand, byte: Operand, size: Operand },
    Allocate { result: usize, size: Operand, align: u64 },
    /// Stores a stack address in [`Symbol::Revealed`], where the interpreter learns what the compiler chose.
    Reveal(Operand),
}

#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub(crate) variable: usize,
    /// An offset and a size, in bits.
    pub(crate) fragment: Option<(u32, u32)>,
    pub(crate) to: Bound,
}

#[derive(Clone, Copy)]
pub(crate) enum Bound {
    Unknown,
    Undefined(Type),
    /// A value of which nothing is known.
    Lost(usize),
    Value(Operand),
    Memory(Operand),
    /// The result of the load that comes next.
    NextLoad {
        result: usize,
        address: Operand,
    },
    /// A result of the call that comes next.
    NextResult(usize),
}

#[derive(Clone, Default)]
pub(crate) enum Exit {
    #[default]
    Jump,
    Return(Vec<Operand>),
    Branch(Operand),
    /// The cases of each edge. The first edge is the default.
    Switch(Operand, Vec<Vec<u64>>),
    /// The cases of each edge, one of which is sure to match.
    Table(Operand, Vec<Vec<u64>>),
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
    pub(crate) target: usize,
    pub(crate) args: Vec<Operand>,
}
