//! The checker's own small SSA form. It shares nothing with the compiler's, so that one mistake
//! cannot hide in both.
//!
//! Invariant: in [`Style::Ssa`] every instruction and exit has a line number of its own. In
//! [`Style::FrontEnd`] every statement has, and code between statements is on line 0.

mod code;
mod ids;
mod operation;
mod print;

pub(crate) use code::{
    Access, Action, Binding, Block, Bound, Edge, Exit, Fragment, Inst, Operand, Position, Symbol,
};
pub(crate) use ids::{BlockId, EntityId, ScopeId, ValueId, VariableId};
pub(crate) use operation::{Op, Type, little_endian, low_bits};

/// How many bytes each global has. In [`Style::Ssa`] so has each slot, and every pointer that is
/// passed around points to that many.
pub(crate) const REGION_SIZE: usize = 32;

/// The name of the one source file, by which the program's unit is found after linking.
pub(crate) const SOURCE_FILE: &str = "random.c";

/// The folder of the header that holds system code.
pub(crate) const SYSTEM_FOLDER: &str = "/system";

/// The kind of code that a program is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// As an optimiser leaves it: values in SSA form, and bindings of every kind.
    #[default]
    Ssa,
    /// As a front end makes it: statements that load and store variables in slots.
    FrontEnd,
}

/// A whole program, which needs no input and always ends.
#[derive(Clone, Default)]
pub(crate) struct Program {
    /// Each function calls only earlier ones. The last is `main`, which returns the checksum.
    pub(crate) functions: Vec<Function>,
    /// The initial bytes of each global.
    pub(crate) globals: Vec<[u8; REGION_SIZE]>,
    /// The index of the global that nothing writes, if there is one.
    pub(crate) read_only_global: Option<usize>,
    pub(crate) entities: Vec<Entity>,
    pub(crate) style: Style,
    /// The text has no `statement` instructions, so the compiler has to find them by their lines.
    pub(crate) hides_statements: bool,
    /// The extensions of the instruction set that every function may use.
    pub(crate) extensions: &'static str,
}

impl Program {
    /// The same program, with each instruction and exit as a statement of its own.
    pub(crate) fn with_statements(&self) -> Self {
        let mut program = self.clone();
        let functions = program.functions.iter_mut();
        for block in functions.flat_map(|function| &mut function.blocks) {
            for mut inst in std::mem::take(&mut block.insts) {
                match &mut inst {
                    Inst::Code(_, position) => {
                        block.insts.push(Inst::Code(Action::Statement, *position));
                    }
                    // Inlining may show a call's result before the interpreter knows it.
                    Inst::Bind(binding) if matches!(binding.to, Bound::NextResult(_)) => {
                        binding.to = Bound::Unknown;
                    }
                    Inst::Bind(_) | Inst::Let(_) => {}
                }
                block.insts.push(inst);
            }
            let before_exit = Inst::Code(Action::Statement, block.exit_position);
            block.insts.push(before_exit);
        }
        program
    }

    /// How many bytes an address takes.
    pub(crate) fn address_size(&self) -> usize {
        self.functions[0].address_bits as usize / 8
    }

    pub(crate) fn function_symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.functions.len()).map(Symbol::Function)
    }

    pub(crate) fn global_symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.globals.len()).map(Symbol::Global)
    }

    pub(crate) fn entity_ids(&self) -> impl Iterator<Item = EntityId> + use<> {
        (0..self.entities.len()).map(EntityId)
    }

    /// The source name of a function.
    pub(crate) fn name_of(&self, function: &Function) -> &str {
        let entity = function.scopes[ScopeId::ROOT].entity;
        &self.entities[entity].name
    }
}

/// Something that the source declares. Its name is unique in the program.
#[derive(Clone)]
pub(crate) struct Entity {
    pub(crate) name: String,
    pub(crate) kind: EntityKind,
    pub(crate) parent: Option<EntityId>,
    pub(crate) line: u32,
    /// It is declared in system code, which has no statements and need not show its variables.
    pub(crate) is_system: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EntityKind {
    Function,
    Block,
    Variable {
        ty: Type,
        /// A parameter's number in its function's list, from 1.
        argument: Option<usize>,
    },
}

#[derive(Clone, Default)]
pub(crate) struct Function {
    pub(crate) results: Vec<Type>,
    pub(crate) values: Vec<Value>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) by_value: Vec<ByValue>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) scopes: Vec<Scope>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) has_frame_pointer: bool,
    pub(crate) address_bits: u32,
    /// What the function tells the optimiser, such as `inline=never`.
    pub(crate) attribute: Option<&'static str>,
    pub(crate) accessor: Option<Accessor>,
}

/// What a function promises about its first parameter: a pointer that it keeps no copy of, and
/// whose memory it reaches in no other way.
#[derive(Clone, Copy)]
pub(crate) struct Accessor {
    /// It writes through the pointer.
    pub(crate) writes: bool,
    /// It writes nothing else.
    pub(crate) is_confined: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) size: u64,
    pub(crate) align: u32,
    /// It begins with a pointer, and holds no other.
    pub(crate) holds_pointer: bool,
}

/// A parameter that points to the callee's own copy of what the argument points to.
#[derive(Clone, Copy)]
pub(crate) struct ByValue {
    pub(crate) index: usize,
    pub(crate) size: u64,
    pub(crate) holds_pointer: bool,
}

impl Function {
    pub(crate) fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Value(value) | Operand::Recomputed(value) => self.values[value].ty,
            Operand::Constant(ty, _) | Operand::Lanes(ty, _) => ty,
            Operand::Indices(count, _) => Type::Int(8).times(count),
            Operand::Symbol(..) | Operand::Slot(..) | Operand::Label(_) => {
                Type::Pointer(self.address_bits)
            }
        }
    }

    pub(crate) fn parameters(&self) -> Vec<Type> {
        let params = &self.blocks[BlockId::ENTRY].params;
        params.iter().map(|&param| self.values[param].ty).collect()
    }

    pub(crate) fn variable_ids(&self) -> impl Iterator<Item = VariableId> + use<> {
        (0..self.variables.len()).map(VariableId)
    }

    /// A scope and those around it, from the innermost out.
    pub(crate) fn enclosing(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&inner| self.scopes[inner].parent)
    }

    /// Whether a variable is declared in this scope or in one around it.
    pub(crate) fn is_visible(&self, variable: VariableId, scope: ScopeId) -> bool {
        let mut enclosing = self.enclosing(scope);
        enclosing.any(|scope| scope == self.variables[variable].scope)
    }
}

/// A function or lexical block, in the function's own body or in one inlined call.
#[derive(Clone, Copy)]
pub(crate) struct Scope {
    pub(crate) entity: EntityId,
    /// The scope around this one. For an inlined function, that is the scope of the call.
    pub(crate) parent: Option<ScopeId>,
    /// The innermost inlined call that the scope is in.
    pub(crate) inlined_at: Option<Position>,
}

/// One instance of a source variable. Each inlined call has its own.
#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub(crate) entity: EntityId,
    pub(crate) scope: ScopeId,
    pub(crate) ty: Type,
}

#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) ty: Type,
    /// A parameter, and the result of a load or call, have no recipe.
    pub(crate) recipe: Option<Recipe>,
    /// The value has no name, and is written as an expression wherever it is used.
    pub(crate) is_inline: bool,
}

/// The pure operation that computes a value.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(crate) op: Op,
    pub(crate) operands: Vec<Operand>,
}
