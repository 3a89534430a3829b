//! Records what a client says about a function while Cranelift's builder builds it.

use cranelift_codegen::ir::{Block, Function, Inst, SourceLoc, StackSlot, Value};
use cranelift_frontend::FunctionBuilder;
use dwarfsmith::{Position, Scope, Symbol, Variable};

use crate::architecture::ADDRESS_TYPE;

/// What one function's instructions and values stand for in the source.
///
/// It takes over the function's source locations and value labels, so set none of your own. When
/// the function is built, give this to
/// [`DebugInfo::define_function`](crate::DebugInfo::define_function), or call
/// [`prepare`](Self::prepare) and compile the function yourself.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub(crate) scope: Scope,
    /// The number in an instruction's source location is an index into these.
    positions: Vec<Position>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) slot_bindings: Vec<SlotBinding>,
    pub(crate) keeps_values: bool,
    pub(crate) personality: Option<Personality>,
}

/// The arguments of [`FunctionInfo::set_personality`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Personality {
    pub(crate) function: Symbol,
    pub(crate) table: Option<Symbol>,
}

/// What is known of a variable changes at some point in the code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    /// This is `None` if the builder had no current block yet, which stands for the entry block.
    pub(crate) block: Option<Block>,
    /// The instruction that the binding follows, or `None` at the start of the block.
    pub(crate) after: Option<Inst>,
    /// The source location of the statement that made the binding.
    pub(crate) statement: SourceLoc,
    pub(crate) variable: Variable,
    /// This is `None` if the variable becomes unknown.
    pub(crate) bound: Option<Bound>,
}

/// What a binding says of its variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bound {
    pub(crate) role: Role,
    pub(crate) holder: Holder,
}

/// What some bits are to a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Value,
    Address,
}

/// What has the bits of a variable's value or address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Value(Value),
    /// A stack slot that the code writes at each binding, and that only a debugger reads.
    Mirror(StackSlot),
}

impl Bound {
    /// The Cranelift value that holds the bits, if one does.
    pub(crate) fn value(self) -> Option<Value> {
        match self.holder {
            Holder::Value(value) => Some(value),
            Holder::Mirror(_) => None,
        }
    }

    /// The same role, with the bits in this value.
    pub(crate) fn with_value(self, value: Value) -> Self {
        let holder = Holder::Value(value);
        Self { holder, ..self }
    }
}

/// A variable lives in a stack slot for the whole function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotBinding {
    pub(crate) variable: Variable,
    pub(crate) slot: StackSlot,
}

impl FunctionInfo {
    /// Begins the information for the function that `scope` describes.
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            positions: Vec::new(),
            bindings: Vec::new(),
            slot_bindings: Vec::new(),
            keeps_values: false,
            personality: None,
        }
    }

    /// Keeps every variable of the function visible from its binding to the end of its scope, and
    /// makes a debugger step through the statements in the source's order, at any `opt_level`.
    ///
    /// This changes the code: each binding stores to a stack slot, and no access to memory moves
    /// or is removed across a statement's start. Without it, a variable is visible only while the
    /// code still needs its value.
    pub fn keep_values(&mut self) {
        self.keeps_values = true;
    }

    /// Names the function that an unwinder calls when an exception reaches this one, such as
    /// `__gxx_personality_v0`, so that a `try_call` can catch it.
    ///
    /// `table` is the data that the personality reads, if it needs any. You encode it from the
    /// compiled code's `call_sites`, and define it in your module. The symbols come from
    /// [`function_symbol`](crate::DebugInfo::function_symbol) and
    /// [`data_symbol`](crate::DebugInfo::data_symbol).
    ///
    /// On Windows the table is copied into the unwind table, so define it on the
    /// [`source`](crate::DebugInfo::source) too.
    pub fn set_personality(&mut self, personality: Symbol, table: Option<Symbol>) {
        let function = personality;
        self.personality = Some(Personality { function, table });
    }

    /// Sets the source position of the instructions that are built next.
    pub fn at(&mut self, builder: &mut FunctionBuilder, position: Position) {
        self.positions.push(position);
        builder.set_srcloc(self.current_statement());
    }

    /// Says that from here on the variable has this value. Call this beside each `def_var`, and for
    /// each parameter.
    ///
    /// A binding ends all earlier ones that share any bits of the variable.
    pub fn bind(&mut self, builder: &FunctionBuilder, variable: Variable, value: Value) {
        let bound = Bound {
            role: Role::Value,
            holder: Holder::Value(value),
        };
        self.add_binding(builder, variable, Some(bound));
    }

    /// Says that from here on the variable lives in memory at this address, as an argument that is
    /// passed by reference or a closure's capture does.
    pub fn bind_memory(&mut self, builder: &FunctionBuilder, variable: Variable, address: Value) {
        let bound = Bound {
            role: Role::Address,
            holder: Holder::Value(address),
        };
        self.add_binding(builder, variable, Some(bound));
    }

    /// Says that from here on the variable's value is unknown, as when it is moved from or its
    /// memory is freed.
    pub fn unbind(&mut self, builder: &FunctionBuilder, variable: Variable) {
        self.add_binding(builder, variable, None);
    }

    /// Says that the variable lives in this stack slot for the whole function. For part of it, give
    /// the slot's `stack_addr` to [`bind_memory`](Self::bind_memory).
    pub fn bind_slot(&mut self, variable: Variable, slot: StackSlot) {
        self.slot_bindings.push(SlotBinding { variable, slot });
    }

    fn add_binding(&mut self, builder: &FunctionBuilder, variable: Variable, bound: Option<Bound>) {
        let block = builder.current_block();
        let after = block.and_then(|block| builder.func.layout.last_inst(block));
        self.bindings.push(Binding {
            block,
            after,
            statement: self.current_statement(),
            variable,
            bound,
        });
    }

    fn current_statement(&self) -> SourceLoc {
        match self.positions.len().checked_sub(1) {
            Some(index) => SourceLoc::new(index as u32),
            None => SourceLoc::default(),
        }
    }

    /// The position that [`Self::at`] gave to instructions with this source location.
    pub(crate) fn position(&self, location: SourceLoc) -> Option<Position> {
        self.positions.get(location.bits() as usize).copied()
    }

    /// Checks that `function` has all that the bindings refer to, and otherwise says what it lacks.
    pub(crate) fn check(&self, function: &Function) -> Result<(), &'static str> {
        let bounds = self.bindings.iter().filter_map(|binding| binding.bound);
        let mut values = bounds.filter_map(Bound::value);
        let mut slots = self.slot_bindings.iter().map(|binding| binding.slot);
        if !values.all(|value| function.dfg.value_is_valid(value))
            || !slots.all(|slot| function.sized_stack_slots.is_valid(slot))
        {
            return Err("a value or a stack slot belongs to another function");
        }
        for binding in &self.bindings {
            if let Some(inst) = binding.after
                && function.layout.inst_block(inst) != binding.block
            {
                return Err("a binding follows an instruction that was since moved or removed");
            }
            if let Some(bound) = binding.bound
                && bound.role == Role::Address
                && let Some(address) = bound.value()
                && function.dfg.value_type(address) != ADDRESS_TYPE
            {
                return Err("the address of a variable is not an `i64`");
            }
        }
        Ok(())
    }
}
