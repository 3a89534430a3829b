//! Builds a function in SSA form, for dwarfsmith's own code generator.
//!
//! The client sees mutable locals and no block parameters. `locals` turns the one into the other.

use ir_core::ssa::{self, Access, Case, Inst, Opcode, Terminator};
use ir_core::{
    BlockId, Bound, Edge, EntityRef, Error, Function, Module, Recipe, SecondaryMap, Slot, SlotRole,
    ValueId,
};

use super::draft::Draft;
use super::locals::{Declaration, Local, Locals};
use super::{Builder, Given, sealed};
use crate::{Block, ConventionId, Conversion, Op, Position, Scope, Symbol, Type, Value, Variable};

/// Builds a function for dwarfsmith to compile.
///
/// Code goes into the current block, which at first is the entry block. A value can be used
/// wherever every path has passed through the instruction that made it. To carry values between
/// other blocks, use a [`Local`].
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
    locals: Locals,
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
        Self {
            draft,
            function,
            address_type: module.inner.target.address_type(),
            current: BlockId::ENTRY,
            has_terminator: SecondaryMap::new(),
            locals: Locals::default(),
        }
    }

    /// Makes the function follow this calling convention, and not the target's default one.
    pub fn set_convention(&mut self, convention: ConventionId) {
        self.draft.header.convention = convention.0;
    }

    /// Adds a parameter after the existing ones, and returns its value.
    pub fn parameter(&mut self, ty: Type) -> Value {
        let value = self.draft.values.opaque(ty.0);
        self.function.blocks[BlockId::ENTRY].params.push(value);
        Value(value)
    }

    /// Sets the source position of the code that follows.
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

    /// Says that from here on a variable lives in memory at this address, such as that of a
    /// [`stack_slot`](Self::stack_slot).
    pub fn bind_memory(&mut self, variable: Variable, address: Value) {
        self.add_binding(variable, Bound::Memory(address.0));
    }

    /// Says that a label of the source is here.
    pub fn label(&mut self, label: crate::Label) {
        self.add_inst(Opcode::Label(label.0), &[], &[]);
    }

    /// Returns an integer constant. `number` is truncated or sign-extended to the type, which must
    /// be an integer type.
    pub fn integer(&mut self, ty: Type, number: i64) -> Value {
        if ty.0.is_float() {
            let message = format!(
                "`integer` cannot make a constant of type {}: use `float`",
                ty.0
            );
            self.draft.fail(message);
            return Value(self.draft.values.undefined(ty.0));
        }
        // A constant has at most 64 bits, so a wider one is made by extending it.
        let constant_type = if ty.0.bits() > 64 { Type::I64 } else { ty };
        let constant = Value(self.draft.values.constant(constant_type.0, number as u64));
        if constant_type == ty {
            return constant;
        }
        self.convert(Conversion::SignExtend, ty, constant)
    }

    /// Returns a [`Type::F64`] constant, which can be converted to other widths at no cost.
    pub fn float(&mut self, number: f64) -> Value {
        Value(self.draft.values.constant(Type::F64.0, number.to_bits()))
    }

    /// Returns the address of a function or of data.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        let address = Recipe::Symbol(symbol.0, 0);
        self.draft.intern(self.address_type, address)
    }

    /// Reserves `size` bytes in the function's frame, and returns their address.
    pub fn stack_slot(&mut self, size: u64, align: u32) -> Value {
        let slot = Slot::new(SlotRole::Local, size, align);
        let slot = self.function.frame.slots.push(slot);
        self.draft.intern(self.address_type, Recipe::Slot(slot, 0))
    }

    /// Applies an operation, and returns its result.
    pub fn compute(&mut self, op: Op, operands: &[Value]) -> Value {
        let result = self.draft.compute(op.inner(), None, operands);
        self.add_inst(Opcode::Compute, &[result.0], &[]);
        result
    }

    /// Converts a value to another type.
    pub fn convert(&mut self, conversion: Conversion, to: Type, value: Value) -> Value {
        let result = self.draft.compute(conversion.inner(), Some(to.0), &[value]);
        self.add_inst(Opcode::Compute, &[result.0], &[]);
        result
    }

    /// Reads a value from memory.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        let result = self.draft.values.opaque(ty.0);
        self.add_inst(Opcode::Load(Access::PLAIN), &[result], &[address]);
        Value(result)
    }

    /// Writes a value to memory.
    pub fn store(&mut self, value: Value, address: Value) {
        self.add_inst(Opcode::Store(Access::PLAIN), &[], &[value, address]);
    }

    /// Calls the function at an address, with the target's default calling convention.
    ///
    /// A callee written in C expects you to extend any integer argument of fewer than 32 bits.
    pub fn call(&mut self, callee: Value, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        self.add_call(ssa::Call::default(), callee, arguments, results)
    }

    /// Calls the function at an address, with the given calling convention.
    pub fn call_with(
        &mut self,
        convention: ConventionId,
        callee: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let call = ssa::Call {
            convention: convention.0,
            ..ssa::Call::default()
        };
        self.add_call(call, callee, arguments, results)
    }

    /// Calls a variadic function such as `printf`, with `more` arguments after its `fixed` ones.
    pub fn call_variadic(
        &mut self,
        callee: Value,
        fixed: &[Value],
        more: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let mut call = ssa::Call::default();
        call.signature.fixed_arguments = Some(fixed.len() as u32);
        let arguments = [fixed, more].concat();
        self.add_call(call, callee, &arguments, results)
    }

    /// Adds an empty block. The current block stays the same.
    pub fn block(&mut self) -> Block {
        Block(self.function.blocks.push(ssa::Block::default()))
    }

    /// Makes a block the current one.
    pub fn switch_to(&mut self, block: Block) {
        if self.function.blocks.is_valid(block.0) {
            self.current = block.0;
        } else {
            self.draft.fail("a block belongs to another function");
        }
    }

    /// Ends the current block with a jump to another.
    pub fn jump(&mut self, to: Block) {
        self.terminate(Terminator::Jump, &[to]);
    }

    /// Ends the current block with a branch: to `then` if the condition holds, and else to
    /// `otherwise`.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        let condition = self.draft.check(condition);
        self.terminate(Terminator::Branch(condition), &[then, otherwise]);
    }

    /// Ends the current block with a jump to the block that `cases` pairs with the value, or else
    /// to `otherwise`. The value's bits are read as unsigned.
    pub fn switch(&mut self, value: Value, cases: &[(u64, Block)], otherwise: Block) {
        let value = self.draft.check(value);
        // The first edge of a switch is its default.
        let mut successors = vec![otherwise];
        let mut numbered_edges = Vec::with_capacity(cases.len());
        for &(number, block) in cases {
            let edge = successors.len() as u32;
            successors.push(block);
            numbered_edges.push(Case { number, edge });
        }
        let terminator = Terminator::Switch(value, numbered_edges);
        self.terminate(terminator, &successors);
    }

    /// Ends the current block by returning from the function.
    pub fn ret(&mut self, results: &[Value]) {
        let results = self.draft.check_all(results);
        self.terminate(Terminator::Return(results.into()), &[]);
    }

    /// Ends the current block with the promise that control never reaches this point.
    pub fn unreachable(&mut self) {
        self.terminate(Terminator::Unreachable, &[]);
    }

    fn check_local(&mut self, local: Local) -> Option<Declaration> {
        let declaration = self.locals.declaration(local);
        if declaration.is_none() {
            self.draft.fail("a local belongs to another function");
        }
        declaration
    }

    fn add_binding(&mut self, variable: Variable, to: Bound) {
        let binding = self.draft.binding(variable, to);
        self.add_inst(Opcode::Bind(binding), &[], &[]);
    }

    fn add_call(
        &mut self,
        call: ssa::Call,
        callee: Value,
        arguments: &[Value],
        result_types: &[Type],
    ) -> Vec<Value> {
        let values = &mut self.draft.values;
        let results: Vec<ValueId> = result_types.iter().map(|ty| values.opaque(ty.0)).collect();
        let operands = [&[callee], arguments].concat();
        self.add_inst(Opcode::Call(Box::new(call)), &results, &operands);
        results.into_iter().map(Value).collect()
    }

    fn add_inst(&mut self, opcode: Opcode, results: &[ValueId], operands: &[Value]) {
        let operands = self.draft.check_all(operands);
        let inst = Inst::new(opcode, results, &operands, self.draft.position);
        self.open_block().insts.push(inst);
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

    fn terminate(&mut self, terminator: Terminator, successors: &[Block]) {
        let is_ours = |block: &Block| self.function.blocks.is_valid(block.0);
        if !successors.iter().all(is_ours) {
            self.draft.fail("a block belongs to another function");
            return;
        }
        let position = self.draft.position;
        let block = self.open_block();
        block.terminator = terminator;
        block.terminator_position = position;
        block.edges = successors.iter().map(|block| Edge::to(block.0)).collect();
        self.has_terminator[self.current] = true;
    }
}

impl Builder for SsaBuilder {}

impl sealed::Finish for SsaBuilder {
    fn symbol(&self) -> Symbol {
        self.draft.symbol()
    }

    fn finish(self, module: &mut Module) -> Result<(Function, Option<Given>), Error> {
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
        ssa::verify(&function, &module.target)?;
        Ok((Function::Ssa(function), None))
    }
}
