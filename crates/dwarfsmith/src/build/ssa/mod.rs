//! Builds a function in SSA form, for dwarfsmith's own code generator.
//!
//! The client sees mutable locals and no block parameters. `locals` turns the one into the other.

mod arithmetic;
mod calls;
mod control;
mod exceptions;
mod intrinsics;
mod locals;
mod memory;
mod properties;
mod signature;

use std::mem;

pub use arithmetic::{Checked, Math};
use codegen::c_abi::{CAbi, LoweredSignature};
use control::IndirectJumps;
pub use exceptions::Clause;
use exceptions::Unwinding;
pub use intrinsics::Intrinsic;
use ir_core::ssa::{self, Inst, Opcode};
use ir_core::target::Features;
use ir_core::{BlockId, Bound, EntityRef, Error, Function, Module, Recipe, SecondaryMap, ValueId};
pub use locals::Local;
use locals::{Declaration, Locals};
pub use memory::{Atomic, Order};
pub use properties::{Definition, FrameOption, Inlining};
use rustc_hash::FxHashSet;
pub use signature::{Layout, Signature};

use super::draft::Draft;
use super::{Builder, Given, sealed};
use crate::{Label, Position, Scope, Symbol, Type, Value, Variable};

/// Builds a function for dwarfsmith to compile.
///
/// Begin with [`new`](Self::new), and say which line the code is on with [`at`](Self::at). Code
/// goes into the current block, which at first is the entry block. A value can be used wherever
/// every path has passed through the instruction that made it. To carry values between other
/// blocks, [`declare`](Self::declare) a [`Local`].
///
/// Values are integers and floats. A struct lies in memory, or is split among several locals, each
/// of which stands for a [fragment](Variable::fragment) of its variable. To pass one to or from C,
/// use a [`Signature`].
///
/// ```
/// use dwarfsmith::{Encoding, Linkage, Module, Op, Options, SsaBuilder, Target, Type};
///
/// let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
/// let file = module.file("square.c", ".");
/// let int = module.base_type("int", Encoding::Signed, 4);
/// let scope = module.function_scope("square", file, 1, Some(int));
/// let symbol = module.declare_function("square", Linkage::External);
///
/// let mut function = SsaBuilder::new(&module, symbol, Some(scope), &[Type::I32]);
/// let x = function.declare(Type::I32, Some(module.parameter(scope, "x", int, 1)));
/// let argument = function.parameter(Type::I32);
/// function.set(x, argument);
/// function.at(scope.at(2, 12));
/// let factor = function.get(x);
/// let square = function.compute(Op::Mul, &[factor, factor]);
/// function.ret(&[square]);
/// module.define(function)?;
/// let object = module.write_object(&Options::default())?;
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SsaBuilder {
    draft: Draft,
    /// The draft holds this function's header and values until the end.
    function: ssa::Function,
    address_type: ir_core::Type,
    current: BlockId,
    has_terminator: SecondaryMap<BlockId, bool>,
    /// The block in which a client's block goes on, after a call that may unwind has ended it.
    continuations: SecondaryMap<BlockId, Option<BlockId>>,
    locals: Locals,
    features: Features,
    c_abi: CAbi,
    /// How the function's own arguments and results travel, if it was begun with a signature.
    signature: Option<LoweredSignature>,
    parameters: Vec<Value>,
    /// The parameters that no variable has received yet.
    unbound_parameters: FxHashSet<ValueId>,
    unwinding: Unwinding,
    indirect_jumps: IndirectJumps,
    /// Placeholders for the addresses of the C library's functions, which a module has to declare.
    library_callees: Vec<(ValueId, String)>,
}

impl SsaBuilder {
    /// Begins a function that returns these types. Without a scope, it has no debug information.
    pub fn new(
        module: &crate::Module,
        symbol: Symbol,
        scope: Option<Scope>,
        results: &[Type],
    ) -> Self {
        let draft = Draft::new(symbol, scope);
        let mut function = ssa::Function::new(draft.header.clone());
        function.results = results.iter().map(|ty| ty.0).collect();
        let target = &module.inner.target;
        Self {
            draft,
            function,
            address_type: target.address_type(),
            current: BlockId::ENTRY,
            has_terminator: SecondaryMap::new(),
            continuations: SecondaryMap::new(),
            locals: Locals::default(),
            features: target.features,
            c_abi: CAbi::of(target),
            signature: None,
            parameters: Vec::new(),
            unbound_parameters: FxHashSet::default(),
            unwinding: Unwinding::default(),
            indirect_jumps: IndirectJumps::default(),
            library_callees: Vec::new(),
        }
    }

    /// Returns the type of a value.
    pub fn type_of(&mut self, value: Value) -> Type {
        let value = self.draft.check(value);
        Type(self.draft.values.ty(value))
    }

    /// Sets the source position of the code that follows.
    ///
    /// A line such as `x = 0` or `x = y` may need no machine code, and a breakpoint on it then
    /// moves to a later line. To have every line stop, turn on
    /// [`optimise`](crate::Options::optimise), or give each an [`Intrinsic::Nop`].
    pub fn at(&mut self, position: Position) {
        self.draft.set_position(Some(position));
    }

    /// Adds a local. If it stands for a source `variable`, a debugger shows that variable as
    /// whatever the local was last set to.
    pub fn declare(&mut self, ty: Type, variable: Option<Variable>) -> Local {
        self.locals.declare(Declaration { ty: ty.0, variable })
    }

    /// Assigns a value to a local of the same type.
    pub fn set(&mut self, local: Local, value: Value) {
        let Some(Declaration { ty, variable }) = self.check_local(local) else {
            return;
        };
        let value = self.draft.check(value);
        let value_type = self.draft.values.ty(value);
        if value_type != ty {
            let message = format!("a local of type {ty} is set to an {value_type}");
            self.draft.fail(message);
            return;
        }
        self.locals.set(self.current, local, value);
        if let Some(variable) = variable {
            // Receiving an argument is part of the prologue, and no statement.
            if !self.unbound_parameters.contains(&value) {
                self.mark_as_code();
            }
            self.add_binding(variable, Bound::Value(value));
        }
    }

    /// Returns what a local holds at this point.
    pub fn get(&mut self, local: Local) -> Value {
        let ty = match self.check_local(local) {
            Some(declaration) => declaration.ty,
            // The function will be refused, so any type will do.
            None => self.address_type,
        };
        let values = &mut self.draft.values;
        Value(self.locals.get(self.current, local, ty, values))
    }

    /// Says that from here on a variable has this value. [`set`](Self::set) does that for a local
    /// which was declared with its variable.
    ///
    /// This makes no code and keeps no value alive. For a struct that lies at an address, use
    /// [`bind_memory`](Self::bind_memory).
    pub fn bind(&mut self, variable: Variable, value: Value) {
        self.add_binding(variable, Bound::Value(value.0));
    }

    /// Says that from here on a variable has no value, as after a move. A debugger shows it as
    /// "optimized out".
    pub fn unbind(&mut self, variable: Variable) {
        self.add_binding(variable, Bound::Unknown);
    }

    /// Says that from here on a variable lives in memory at this address, such as that of a
    /// [`stack_slot`](Self::stack_slot).
    ///
    /// [`optimise`](crate::Options::optimise) may move the variable to registers, unless it holds a
    /// tagged union. It then knows the value from before this call only if the current block stored
    /// that, or if nothing else is ever stored there. So bind a variable as early as you can.
    pub fn bind_memory(&mut self, variable: Variable, address: Value) {
        self.add_binding(variable, Bound::Memory(address.0));
    }

    /// Says that a label of the source is here.
    pub fn label(&mut self, label: Label) {
        self.add_inst(Opcode::Label(label.0), &[], &[]);
    }

    /// Returns the address of a function or of data. For a thread-local, that is the address of the
    /// running thread's copy.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        let address = Recipe::Symbol(symbol.0, 0);
        self.draft.intern(self.address_type, address)
    }

    fn check_local(&mut self, local: Local) -> Option<Declaration> {
        let declaration = self.locals.declaration(local);
        if declaration.is_none() {
            self.draft.fail("a local belongs to another function");
        }
        declaration
    }

    /// Adds an unused copy at the current position. The optimiser finds statements by the positions
    /// of instructions, and an assignment may have no other.
    fn mark_as_code(&mut self) {
        let zero = self.integer(Type::I32, 0);
        let copy = self.draft.compute(ir_core::Op::Copy, None, &[zero]);
        self.add_inst(Opcode::Compute, &[copy.0], &[]);
    }

    fn add_binding(&mut self, variable: Variable, to: Bound) {
        if let Some(value) = to.value() {
            self.unbound_parameters.remove(&value);
        }
        let binding = self.draft.binding(variable, to);
        self.add_inst(Opcode::Bind(binding), &[], &[]);
    }

    fn add_inst(&mut self, opcode: Opcode, results: &[ValueId], operands: &[Value]) {
        let operands = self.draft.check_all(operands);
        let inst = Inst::new(opcode, results, &operands, self.draft.position);
        self.open_block().insts.push(inst);
    }

    /// Adds an instruction that has one result.
    fn produce(&mut self, opcode: Opcode, ty: ir_core::Type, operands: &[Value]) -> Value {
        let result = self.draft.values.opaque(ty);
        self.add_inst(opcode, &[result], operands);
        Value(result)
    }

    /// Adds code through the cursor that passes use, which assumes that its operands are well typed.
    fn emit<T>(&mut self, add: impl FnOnce(&mut ssa::Builder, &CAbi) -> T) -> T {
        self.open_block();
        mem::swap(&mut self.draft.values, &mut self.function.values);
        let mut code = ssa::Builder::new(&mut self.function, self.current);
        code.position = self.draft.position;
        let result = add(&mut code, &self.c_abi);
        mem::swap(&mut self.draft.values, &mut self.function.values);
        result
    }

    /// Returns the ids of some values if they have these types, and otherwise records a misuse.
    fn expect(
        &mut self,
        what: &str,
        values: &[Value],
        wanted: &[ir_core::Type],
    ) -> Option<Vec<ValueId>> {
        let ids = self.draft.check_all(values);
        let types: Vec<_> = ids.iter().map(|&id| self.draft.values.ty(id)).collect();
        if types == wanted {
            return Some(ids);
        }
        let wanted = comma_separated(wanted);
        let given = comma_separated(&types);
        let message = format!("{what} takes ({wanted}), and is given ({given})");
        self.draft.fail(message);
        None
    }

    /// Records an error as a misuse.
    fn accept<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result
            .map_err(|error| self.draft.fail(error.to_string()))
            .ok()
    }

    /// A value for a method to return after a misuse.
    fn stand_in(&mut self, ty: ir_core::Type) -> Value {
        Value(self.draft.values.undefined(ty))
    }

    /// The current block, for adding code to. Doing so after its terminator is a misuse.
    fn open_block(&mut self) -> &mut ssa::Block {
        if self.has_terminator[self.current] {
            let number = self.current.index();
            let message = format!("code is added to block {number}, which has ended");
            self.draft.fail(message);
        }
        &mut self.function.blocks[self.current]
    }
}

fn comma_separated(types: &[ir_core::Type]) -> String {
    let names: Vec<String> = types.iter().map(ToString::to_string).collect();
    names.join(", ")
}

impl Builder for SsaBuilder {}

impl sealed::Finish for SsaBuilder {
    fn symbol(&self) -> Symbol {
        self.draft.symbol()
    }

    fn declare_callees(&mut self, module: &mut crate::Module) {
        for (address, name) in mem::take(&mut self.library_callees) {
            let callee = module.library_function(&name);
            if callee == self.symbol() {
                let message = format!("`math` would make `{name}` call itself");
                self.draft.fail(message);
            }
            let recipe = Recipe::Symbol(callee.0, 0);
            self.draft.values.set_recipe(address, recipe);
        }
    }

    fn finish(mut self, module: &mut Module) -> Result<(Function, Option<Given>), Error> {
        // What is found from here on is a mistake in the whole function, and on no line.
        self.draft.position = None;
        self.finish_unwinding();
        self.finish_indirect_jumps();
        let mut function = self.function;
        let positions = function.blocks.values_mut().flat_map(|block| {
            let of_insts = block.insts.iter_mut().map(|inst| &mut inst.position);
            of_insts.chain([&mut block.terminator_position])
        });
        let (header, values) = self.draft.finish(&mut module.source, positions)?;
        function.header = header;
        function.values = values;

        // Only reachable blocks need a terminator, since the others are emptied.
        for &block in function.cfg().reverse_postorder() {
            if !self.has_terminator[block] {
                let number = block.index();
                let message = format!("block {number} has no jump, branch or return at its end");
                return Err(Error::new(message));
            }
        }
        self.locals.construct_ssa(&mut function);
        ssa::verify_naming_lines(&function, &module.target, &module.source)?;
        Ok((Function::Ssa(function), None))
    }
}
