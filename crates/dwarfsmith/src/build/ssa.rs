use ir_core::graph::{Assignment, Dominators, Lists, Reach, Reaching};
use ir_core::ssa::{self, Access, Inst, Opcode, Terminator};
use ir_core::{
    BlockId, Bound, Edge, EntityRef, Error, Function, Module, Recipe, Slot, SlotRole, ValueId,
};
use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::{Builder, Given, sealed};
use crate::{Block, ConventionId, Conversion, Op, Position, Scope, Symbol, Type, Value, Variable};

/// A mutable variable of an [`SsaBuilder`]. It is zero until it is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local(usize);

/// Builds a function for dwarfsmith to compile.
///
/// Code goes into the current block, which at first is the entry. A value can be used wherever every path has
/// passed the instruction that made it. To carry values between other blocks, use a [`Local`].
///
/// ```
/// use dwarfsmith::{Encoding, Linkage, Module, Op, Options, SsaBuilder, Target, Type};
///
/// let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
/// let (file, int) = (module.file("square.c", "."), module.base_type("int", Encoding::Signed, 4));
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
    /// Its header and values are the draft's until the end.
    function: ssa::Function,
    address_type: ir_core::Type,
    block: BlockId,
    has_ended: Vec<bool>,
    locals: Vec<(ir_core::Type, Option<Variable>)>,
    /// What each local holds at the end of a block so far, if the block has set or read it.
    latest: FxHashMap<(BlockId, usize), ValueId>,
    assignments: Vec<(usize, Assignment<ValueId>)>,
    /// Values that stand for what a local holds on entry to a block.
    placeholders: Vec<(BlockId, usize, ValueId)>,
}

impl SsaBuilder {
    /// Begins a function that returns these types. Without a scope it has no debug information.
    pub fn new(
        module: &crate::Module,
        symbol: Symbol,
        scope: Option<Scope>,
        results: &[Type],
    ) -> Self {
        let mut draft = Draft::new(symbol, scope);
        draft.header.align = 16;
        let function = ssa::Function {
            results: results.iter().map(|ty| ty.0).collect(),
            ..ssa::Function::new(draft.header.clone())
        };
        let (address_type, block, has_ended) = (
            module.inner.target.address_type(),
            BlockId::ENTRY,
            vec![false],
        );
        let (locals, latest, assignments, placeholders) = Default::default();
        Self {
            draft,
            function,
            address_type,
            block,
            has_ended,
            locals,
            latest,
            assignments,
            placeholders,
        }
    }

    /// Uses this calling convention in place of the target's usual one.
    pub fn set_convention(&mut self, convention: ConventionId) {
        self.draft.header.convention = convention.0;
    }

    /// Adds a parameter, after those that there are.
    pub fn parameter(&mut self, ty: Type) -> Value {
        let value = self.draft.values.opaque(ty.0);
        self.function.blocks[BlockId::ENTRY].params.push(value);
        Value(value)
    }

    /// Gives the code that follows a position in the source.
    pub fn at(&mut self, position: Position) {
        self.draft.move_to(Some(position));
    }

    /// Adds a mutable variable. If it stands for one of the source, a debugger shows whatever it was last set to.
    pub fn declare(&mut self, ty: Type, variable: Option<Variable>) -> Local {
        self.locals.push((ty.0, variable));
        Local(self.locals.len() - 1)
    }

    /// Assigns to a local.
    pub fn set(&mut self, local: Local, value: Value) {
        let (Some((ty, variable)), given) = (self.local(local), self.draft.type_of(value)) else {
            return;
        };
        if given != ty {
            return self
                .draft
                .fail(format_args!("a local of type {ty} is set to an {given}"));
        }
        let value = self.draft.check(value);
        self.latest.insert((self.block, local.0), value);
        self.assignments.push((
            self.block.index(),
            Assignment {
                key: local.0,
                value: Some(value),
            },
        ));
        variable
            .into_iter()
            .for_each(|variable| self.bind(variable, Bound::Value(value)));
    }

    /// What a local holds now.
    pub fn get(&mut self, local: Local) -> Value {
        let ty = self.local(local).map_or(self.address_type, |(ty, _)| ty);
        Value(
            *self.latest.entry((self.block, local.0)).or_insert_with(|| {
                let placeholder = self.draft.values.opaque(ty);
                self.placeholders.push((self.block, local.0, placeholder));
                placeholder
            }),
        )
    }

    /// Says that from here on a variable lives at an address, such as that of a [`stack_slot`](Self::stack_slot).
    pub fn bind_memory(&mut self, variable: Variable, address: Value) {
        self.bind(variable, Bound::Memory(address.0));
    }

    /// An integer, which is truncated or sign-extended to its type.
    pub fn integer(&mut self, ty: Type, number: i64) -> Value {
        let narrow = if ty.0.bits() > 64 {
            Type::I64
        } else {
            Type(ty.0.as_int())
        };
        let value = Value(self.draft.values.constant(narrow.0, number as u64));
        if narrow == ty {
            value
        } else {
            self.convert(Conversion::SignExtend, ty, value)
        }
    }

    /// A [`Type::F64`], which can be converted to other widths at no cost.
    pub fn float(&mut self, number: f64) -> Value {
        Value(
            self.draft
                .values
                .constant(ir_core::Type::F64, number.to_bits()),
        )
    }

    /// The address of a function or of data.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        Value(
            self.draft
                .values
                .intern(self.address_type, Recipe::Symbol(symbol.0, 0)),
        )
    }

    /// The address of `size` new bytes in the function's frame.
    pub fn stack_slot(&mut self, size: u64, align: u32) -> Value {
        let slot = self
            .function
            .frame
            .slots
            .push(Slot::new(SlotRole::Local, size, align));
        Value(
            self.draft
                .values
                .intern(self.address_type, Recipe::Slot(slot, 0)),
        )
    }

    /// Applies an operation.
    pub fn compute(&mut self, op: Op, operands: &[Value]) -> Value {
        let result = self.draft.compute(op.inner(), None, operands);
        self.push(Opcode::Compute, &[result.0], &[]);
        result
    }

    /// Makes a value of another type.
    pub fn convert(&mut self, conversion: Conversion, to: Type, value: Value) -> Value {
        let result = self.draft.compute(conversion.inner(), Some(to.0), &[value]);
        self.push(Opcode::Compute, &[result.0], &[]);
        result
    }

    /// Reads memory.
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        let result = self.draft.values.opaque(ty.0);
        self.push(Opcode::Load(Access::PLAIN), &[result], &[address]);
        Value(result)
    }

    /// Writes memory.
    pub fn store(&mut self, value: Value, address: Value) {
        self.push(Opcode::Store(Access::PLAIN), &[], &[value, address]);
    }

    /// Calls the function at an address, by the target's usual convention. C wants any integer argument that is
    /// narrower than 32 bits extended.
    pub fn call(&mut self, callee: Value, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        self.add_call(ssa::Call::default(), callee, arguments, results)
    }

    /// The same by another convention.
    pub fn call_with(
        &mut self,
        convention: ConventionId,
        callee: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        self.add_call(
            ssa::Call {
                convention: convention.0,
                ..ssa::Call::default()
            },
            callee,
            arguments,
            results,
        )
    }

    /// Calls a function like `printf`, which takes `more` arguments after its `fixed` ones.
    pub fn call_variadic(
        &mut self,
        callee: Value,
        fixed: &[Value],
        more: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let mut call = ssa::Call::default();
        call.signature.fixed_arguments = Some(fixed.len() as u32);
        self.add_call(call, callee, &[fixed, more].concat(), results)
    }

    /// Adds an empty block.
    pub fn block(&mut self) -> Block {
        self.has_ended.push(false);
        Block(self.function.blocks.push(ssa::Block::default()))
    }

    /// Makes a block the current one.
    pub fn switch_to(&mut self, block: Block) {
        match self.function.blocks.is_valid(block.0) {
            true => self.block = block.0,
            false => self.draft.fail("a block belongs to another function"),
        }
    }

    /// Ends the current block by going to another.
    pub fn jump(&mut self, to: Block) {
        self.end(Terminator::Jump, &[to]);
    }

    /// Ends the current block by choosing between two.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        let condition = self.draft.check(condition);
        self.end(Terminator::Branch(condition), &[then, otherwise]);
    }

    /// Ends the current block by choosing the one paired with the value, whose bits are read as unsigned.
    pub fn switch(&mut self, value: Value, cases: &[(u64, Block)], otherwise: Block) {
        let exit = Terminator::Switch(
            self.draft.check(value),
            cases
                .iter()
                .zip(1..)
                .map(|(&(number, _), edge)| ssa::Case { number, edge })
                .collect(),
        );
        self.end(
            exit,
            &[otherwise]
                .into_iter()
                .chain(cases.iter().map(|case| case.1))
                .collect::<Vec<_>>(),
        );
    }

    /// Ends the current block by returning.
    pub fn ret(&mut self, results: &[Value]) {
        let results = self.draft.check_all(results);
        self.end(Terminator::Return(results.into()), &[]);
    }

    /// Ends the current block with the promise that no run gets here.
    pub fn unreachable(&mut self) {
        self.end(Terminator::Unreachable, &[]);
    }

    fn local(&mut self, local: Local) -> Option<(ir_core::Type, Option<Variable>)> {
        let found = self.locals.get(local.0).copied();
        if found.is_none() {
            self.draft.fail("a local belongs to another function");
        }
        found
    }

    fn bind(&mut self, variable: Variable, to: Bound) {
        let binding = self.draft.binding(variable, to);
        self.push(Opcode::Bind(binding), &[], &[]);
    }

    fn add_call(
        &mut self,
        call: ssa::Call,
        callee: Value,
        arguments: &[Value],
        results: &[Type],
    ) -> Vec<Value> {
        let results: Vec<_> = results
            .iter()
            .map(|ty| self.draft.values.opaque(ty.0))
            .collect();
        self.push(
            Opcode::Call(Box::new(call)),
            &results,
            &[&[callee], arguments].concat(),
        );
        results.into_iter().map(Value).collect()
    }

    fn current(&mut self) -> &mut ssa::Block {
        if self.has_ended[self.block.index()] {
            self.draft.fail(format_args!(
                "code is added to block {}, which has ended",
                self.block.index()
            ));
        }
        &mut self.function.blocks[self.block]
    }

    fn push(&mut self, opcode: Opcode, results: &[ValueId], args: &[Value]) {
        let inst = Inst::new(
            opcode,
            results,
            &self.draft.check_all(args),
            self.draft.position,
        );
        self.current().insts.push(inst);
    }

    fn end(&mut self, terminator: Terminator, successors: &[Block]) {
        if !successors
            .iter()
            .all(|block| self.function.blocks.is_valid(block.0))
        {
            return self.draft.fail("a block belongs to another function");
        }
        let (position, block) = (self.draft.position, self.current());
        (block.terminator, block.terminator_position) = (terminator, position);
        block.edges = successors.iter().map(|block| Edge::to(block.0)).collect();
        self.has_ended[self.block.index()] = true;
    }
}

/// Gives each local a parameter wherever paths bring it different values, and fills in the placeholders.
fn connect_locals(function: &mut ssa::Function, builder: &SsaBuilder) {
    let (cfg, values) = (function.cfg(), &mut function.values);
    let zeros: Vec<_> = builder
        .locals
        .iter()
        .map(|&(ty, _)| values.constant(ty, 0))
        .collect();
    let initial = zeros.iter().enumerate().map(|(local, zero)| {
        (
            BlockId::ENTRY.index(),
            Assignment {
                key: local,
                value: Some(*zero),
            },
        )
    });
    let assignments = Lists::grouped(
        cfg.block_count(),
        initial.chain(builder.assignments.iter().copied()),
    );
    let reaching = Reaching::new(&cfg, &Dominators::new(&cfg), zeros.len(), &assignments);
    let params: FxHashMap<_, _> = reaching
        .joins()
        .map(|(index, join)| (index, values.opaque(builder.locals[join.key].0)))
        .collect();
    let value_of = |reach, local: usize| match reach {
        Reach::Nothing => zeros[local],
        Reach::Value(value) => value,
        Reach::Join(index) => params[&index],
    };
    for &(block, local, placeholder) in &builder.placeholders {
        values.replace(
            placeholder,
            value_of(reaching.at_entry(block, local), local),
        );
    }
    for (index, join) in reaching.joins() {
        function.blocks[join.block].params.push(params[&index]);
        let mut sources: Vec<_> = cfg
            .predecessors(join.block)
            .iter()
            .zip(&join.incoming)
            .collect();
        sources.dedup();
        for (&from, &reach) in sources {
            let edges = function.blocks[from]
                .edges
                .iter_mut()
                .filter(|edge| edge.target == join.block);
            edges.for_each(|edge| edge.args.push(value_of(reach, join.key)));
        }
    }
    // Code after a `return` may jump anywhere, and has no arguments to give.
    for (_, block) in function
        .blocks
        .iter_mut()
        .filter(|&(id, _)| !cfg.is_reachable(id))
    {
        *block = ssa::Block::default();
    }
}

impl Builder for SsaBuilder {}

impl sealed::Finish for SsaBuilder {
    fn symbol(&self) -> Symbol {
        Symbol(self.draft.header.symbol)
    }

    fn finish(mut self, module: &mut Module) -> Result<(Function, Option<Given>), Error> {
        let blank = Draft::new(self.symbol(), None);
        let mut function =
            std::mem::replace(&mut self.function, ssa::Function::new(blank.header.clone()));
        let positions = function.blocks.values_mut().flat_map(|block| {
            block
                .insts
                .iter_mut()
                .map(|inst| &mut inst.position)
                .chain([&mut block.terminator_position])
        });
        (function.header, function.values) =
            std::mem::replace(&mut self.draft, blank).finish(&mut module.source, positions)?;
        if let Some(open) = function
            .cfg()
            .reverse_postorder()
            .iter()
            .find(|block| !self.has_ended[block.index()])
        {
            return Err(Error::new(format!(
                "block {} has no jump, branch or return at its end",
                open.index()
            )));
        }
        connect_locals(&mut function, &self);
        ssa::verify(&function, &module.target)?;
        Ok((Function::Ssa(function), None))
    }
}
