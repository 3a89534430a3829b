use ir_core::finished::{self, Callee, Effect, FrameEffect, Step};
use ir_core::{
    BlockId, Bound, Edge, EntityRef, Error, Function, Module, Recipe, Relocation, RelocationTarget,
    Slot, SlotRole, Storage,
};

use super::draft::Draft;
use super::{Builder, Given, sealed};
use crate::{
    Block, ConventionId, Conversion, Op, Place, Position, Register, Scope, Symbol, Type, Value,
    Variable,
};

/// Takes machine code of your own, with what each instruction does, and works out where variables are, what calls
/// pass, and how to unwind.
///
/// Say everything that an instruction writes: a place that you leave out is believed to keep its value. You need
/// no SSA. A variable can be bound to the [`contents`](Self::contents) of a place, and is followed from there.
///
/// ```
/// use dwarfsmith::{CodeBuilder, Encoding, Linkage, Module, Op, Options, Target, Type};
///
/// let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
/// let (rax, rdi) = (target.register("rax")?, target.register("rdi")?);
/// let mut module = Module::new(target);
/// let (file, long) = (module.file("next.c", "."), module.base_type("long", Encoding::Signed, 8));
/// let scope = module.function_scope("next", file, 1, Some(long));
/// let symbol = module.declare_function("next", Linkage::External);
///
/// let mut code = CodeBuilder::new(&module, symbol, Some(scope));
/// let x = code.argument(rdi);
/// code.bind(module.parameter(scope, "x", long, 1), x);
/// code.at(scope.at(2, 3));
/// let one = code.constant(Type::I64, 1);
/// let sum = code.compute(Op::Add, &[x, one]);
/// code.instruction(&[0x48, 0xff, 0xc7]).define(rdi, sum); // inc rdi: from here `x` is shown as rdi - 1
/// code.instruction(&[0x48, 0x89, 0xf8]).copy(rax, rdi); // mov rax, rdi
/// code.instruction(&[0xc3]); // ret
/// module.define(code)?;
/// let object = module.write_object(&Options::default())?;
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CodeBuilder {
    draft: Draft,
    /// Its header and values are the draft's until the end, and its edges name the user's blocks.
    function: finished::Function,
    address_type: ir_core::Type,
    /// For each of the user's blocks, its parameters, and its place in the code once it has begun.
    blocks: Vec<(Vec<ir_core::ValueId>, Option<BlockId>)>,
    /// The effects that are calls, and their conventions.
    calls: Vec<(usize, ir_core::target::ConventionId)>,
}

impl CodeBuilder {
    /// Begins a function, in its entry block. Without a scope it gets unwind tables only.
    pub fn new(module: &crate::Module, symbol: Symbol, scope: Option<Scope>) -> Self {
        let mut draft = Draft::new(symbol, scope);
        draft.header.align = 16;
        let mut function = finished::Function::new(draft.header.clone());
        function.blocks.push(finished::Block::default());
        Self {
            draft,
            function,
            address_type: module.inner.target.address_type(),
            blocks: Vec::new(),
            calls: Vec::new(),
        }
    }

    /// Says that the function follows this calling convention, and not the target's usual one.
    pub fn set_convention(&mut self, convention: ConventionId) {
        self.draft.header.convention = convention.0;
    }

    /// The integer that a place holds on entry. Once it is overwritten, a debugger can still ask the caller.
    pub fn argument(&mut self, place: impl Into<Place>) -> Value {
        let Place(place) = place.into();
        let value = self.draft.values.opaque(ir_core::Type::Int(place.bits));
        self.function.arguments.push((place, value));
        Value(value)
    }

    /// A slot of the frame that only the instructions which say so write, `offset` bytes from the CFA: the stack
    /// pointer's value before the call. One at an offset of 0 or more is the caller's, and may hold an argument.
    pub fn spill_slot(&mut self, offset: i64, size: u16) -> Place {
        let role = if offset < 0 {
            SlotRole::Spill
        } else {
            SlotRole::Incoming
        };
        let slot = self.function.frame.slots.push(Slot {
            offset,
            ..Slot::new(role, size.into(), 1)
        });
        Place(ir_core::Place::low(
            Storage::Slot(slot),
            size.saturating_mul(8).into(),
        ))
    }

    /// The address of memory in the frame that anything may write, `offset` bytes from the CFA.
    pub fn stack_memory(&mut self, offset: i64, size: u64) -> Value {
        let role = if offset < 0 {
            SlotRole::Local
        } else {
            SlotRole::Incoming
        };
        let slot = self.function.frame.slots.push(Slot {
            offset,
            ..Slot::new(role, size, 1)
        });
        Value(
            self.draft
                .values
                .intern(self.address_type, Recipe::Slot(slot, 0)),
        )
    }

    /// The integer that a place holds just before whichever instruction or binding uses this.
    pub fn contents(&mut self, place: impl Into<Place>) -> Value {
        let Place(place) = place.into();
        Value(
            self.draft
                .values
                .intern(ir_core::Type::Int(place.bits), Recipe::Held(place)),
        )
    }

    /// A value that nothing is known about, such as what a load or a call gives. One instruction defines it.
    pub fn opaque(&mut self, ty: Type) -> Value {
        Value(self.draft.values.opaque(ty.0))
    }

    /// The value with these bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        Value(self.draft.values.constant(ty.0, bits))
    }

    /// The address of a function or of data.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        Value(
            self.draft
                .values
                .intern(self.address_type, Recipe::Symbol(symbol.0, 0)),
        )
    }

    /// The result of an operation. No instruction need compute it: a debugger can.
    pub fn compute(&mut self, op: Op, operands: &[Value]) -> Value {
        self.draft.compute(op.inner(), None, operands)
    }

    /// The same for a conversion.
    pub fn convert(&mut self, conversion: Conversion, to: Type, value: Value) -> Value {
        self.draft.compute(conversion.inner(), Some(to.0), &[value])
    }

    /// From here on a variable has this value, wherever the code moves it.
    pub fn bind(&mut self, variable: Variable, value: Value) {
        self.add_binding(variable, Bound::Value(value.0));
    }

    /// From here on a variable lives at this address.
    pub fn bind_memory(&mut self, variable: Variable, address: Value) {
        self.add_binding(variable, Bound::Memory(address.0));
    }

    /// From here on nothing is known of a variable.
    pub fn unbind(&mut self, variable: Variable) {
        self.add_binding(variable, Bound::Unknown);
    }

    /// Gives the instructions that follow a position in the source, or with `None` marks them as standing for
    /// nothing in it, like a prologue or a spill.
    pub fn at(&mut self, position: impl Into<Option<Position>>) {
        self.draft.move_to(position.into());
    }

    /// Appends a machine instruction. Say what it does on the result.
    pub fn instruction(&mut self, bytes: &[u8]) -> Instruction<'_> {
        let function = &mut self.function;
        let (start, effects) = (
            function.code.bytes.len() as u32,
            function.effects.len() as u32,
        );
        function.code.bytes.extend_from_slice(bytes);
        let position = self.draft.position.filter(|_| !bytes.is_empty());
        function.steps.push(Step {
            code: start..function.code.bytes.len() as u32,
            position,
            effects: effects..effects,
        });
        self.current().steps.end += 1;
        Instruction {
            builder: self,
            start,
        }
    }

    /// Names a block, which can be [begun](Self::begin) later.
    pub fn block(&mut self) -> Block {
        self.blocks.push((Vec::new(), None));
        Block(BlockId::new(self.blocks.len() - 1))
    }

    /// Adds a value that each [`edge`](Self::edge) to a block passes it, like a phi. Only code that is in SSA form
    /// has a use for one: variables are followed through joins without.
    pub fn block_parameter(&mut self, block: Block, ty: Type) -> Value {
        let value = self.opaque(ty);
        match self.blocks.get_mut(block.0.index()) {
            Some((parameters, _)) => parameters.push(value.0),
            None => self.draft.fail("a block belongs to another function"),
        }
        value
    }

    /// Says that the current block may go on to another after its last instruction, by a jump or by falling through.
    pub fn edge(&mut self, to: Block, arguments: &[Value]) {
        let args = self.draft.check_all(arguments).into();
        self.current().edges.push(Edge { target: to.0, args });
    }

    /// Ends the current block, and begins this one at the next byte.
    pub fn begin(&mut self, block: Block) {
        let steps = self.function.steps.len()..self.function.steps.len();
        let id = self.function.blocks.push(finished::Block {
            steps,
            ..finished::Block::default()
        });
        match self.blocks.get_mut(block.0.index()) {
            Some((_, place @ None)) => *place = Some(id),
            _ => self.draft.fail(format_args!(
                "block {} is begun twice, or belongs to another function",
                block.0.index()
            )),
        }
    }

    fn current(&mut self) -> &mut finished::Block {
        self.function
            .blocks
            .last_mut()
            .expect("there is an entry block")
            .1
    }

    fn add_binding(&mut self, variable: Variable, to: Bound) {
        let binding = self.draft.binding(variable, to);
        self.instruction(&[]).effect(Effect::Bind(binding));
    }
}

/// The latest instruction of a [`CodeBuilder`]. All its effects read the state from before it.
#[derive(Debug)]
pub struct Instruction<'a> {
    builder: &'a mut CodeBuilder,
    start: u32,
}

impl Instruction<'_> {
    /// A place gets a value in its low bits. Any other bits of the place become unknown.
    pub fn define(self, place: impl Into<Place>, value: Value) -> Self {
        let value = self.builder.draft.check(value);
        self.effect(Effect::Define {
            place: place.into().0,
            value,
            is_zero_extended: false,
        })
    }

    /// A move, spill or reload. If `to` is the wider, the rest of it becomes unknown.
    pub fn copy(self, to: impl Into<Place>, from: impl Into<Place>) -> Self {
        self.effect(Effect::Copy {
            to: to.into().0,
            from: from.into().0,
        })
    }

    /// A place gets something of no interest.
    pub fn clobber(self, place: impl Into<Place>) -> Self {
        self.effect(Effect::Clobber(place.into().0))
    }

    /// It calls, and so overwrites all registers that the convention does not preserve. Define any result as well.
    pub fn call(self, call: Call) -> Self {
        let Call {
            mut inner,
            convention,
        } = call;
        if let Callee::Value(address) = &mut inner.callee {
            *address = self.builder.draft.check(Value(*address));
        }
        self.builder
            .calls
            .push((self.builder.function.effects.len(), convention));
        self.effect(Effect::Call(Box::new(inner)))
    }

    /// It adds `bytes` to the stack pointer. Once a frame pointer is set, only the prologue and epilogues need say so.
    pub fn move_stack(self, bytes: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::MoveStack(bytes)))
    }

    /// It sets the frame pointer to the stack pointer plus `offset`.
    pub fn set_frame_pointer(self, offset: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::SetFramePointer(offset)))
    }

    /// It sets the stack pointer to the frame pointer plus `offset`.
    pub fn reset_stack(self, offset: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::ResetStack(offset)))
    }

    /// It stores the caller's value of a register `offset` bytes from the CFA.
    pub fn save(self, register: Register, offset: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::Save(register.id, offset)))
    }

    /// It gives a register the caller's value again.
    pub fn restore(self, register: Register) -> Self {
        self.effect(Effect::Frame(FrameEffect::Restore(register.id)))
    }

    /// The linker has to apply an ELF relocation of type `kind`, `offset` bytes into it.
    pub fn relocate(self, offset: u32, kind: u32, symbol: Symbol, addend: i64) -> Self {
        let (offset, target) = (
            u64::from(self.start) + u64::from(offset),
            RelocationTarget::Symbol(symbol.0),
        );
        self.builder.function.code.relocations.push(Relocation {
            offset,
            kind: ir_core::RelocationKind::Numbered(kind),
            target,
            addend,
        });
        self
    }

    fn effect(self, effect: Effect) -> Self {
        let function = &mut self.builder.function;
        function.effects.push(effect);
        function
            .steps
            .last_mut()
            .expect("an instruction has a step")
            .effects
            .end += 1;
        self
    }
}

/// What a call instruction calls, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Call {
    inner: finished::Call,
    convention: ir_core::target::ConventionId,
}

impl Call {
    /// A call to a named function.
    pub fn direct(callee: Symbol) -> Self {
        Self::of(Callee::Symbol(callee.0))
    }

    /// A call to an address, such as the [`contents`](CodeBuilder::contents) of a register.
    pub fn indirect(address: Value) -> Self {
        Self::of(Callee::Value(address.0))
    }

    /// Adds a place that carries an argument, so that the callee's entry values can be worked out.
    pub fn argument(mut self, place: impl Into<Place>) -> Self {
        self.inner.arguments.push(place.into().0);
        self
    }

    /// The callee follows this convention, and not the target's usual one.
    pub fn convention(self, convention: ConventionId) -> Self {
        Self {
            convention: convention.0,
            ..self
        }
    }

    /// It is a jump, and the callee returns to this function's caller.
    pub fn tail(mut self) -> Self {
        self.inner.is_tail = true;
        self
    }

    /// The next instruction runs before the callee does.
    pub fn delay_slot(mut self) -> Self {
        self.inner.has_delay_slot = true;
        self
    }

    /// The callee is `setjmp` or like it, so nothing is believed of registers and spill slots afterwards.
    pub fn returns_twice(mut self) -> Self {
        self.inner.returns_twice = true;
        self
    }

    /// It is part of setting up the frame, such as a stack probe, and no call of the source.
    pub fn frame_setup(mut self) -> Self {
        self.inner.is_frame_setup = true;
        self
    }

    fn of(callee: Callee) -> Self {
        let (arguments, clobbers, is_tail, has_delay_slot, returns_twice, is_frame_setup) =
            Default::default();
        let inner = finished::Call {
            callee,
            arguments,
            clobbers,
            is_tail,
            has_delay_slot,
            returns_twice,
            is_frame_setup,
        };
        Self {
            inner,
            convention: ir_core::target::ConventionId::DEFAULT,
        }
    }
}

impl Builder for CodeBuilder {}

impl sealed::Finish for CodeBuilder {
    fn symbol(&self) -> Symbol {
        Symbol(self.draft.header.symbol)
    }

    fn finish(self, module: &mut Module) -> Result<(Function, Option<Given>), Error> {
        let (
            Self {
                draft,
                mut function,
                blocks,
                calls,
                ..
            },
            target,
        ) = (self, &module.target);
        (function.header, function.values) = draft.finish(
            &mut module.source,
            function.steps.iter_mut().map(|step| &mut step.position),
        )?;
        for edge in function
            .blocks
            .values_mut()
            .flat_map(|block| &mut block.edges)
        {
            let place = blocks.get(edge.target.index()).and_then(|block| block.1);
            edge.target = place.ok_or_else(|| {
                Error::new(format!("block {} is never begun", edge.target.index()))
            })?;
        }
        for (parameters, place) in blocks {
            place
                .into_iter()
                .for_each(|id| function.blocks[id].params = parameters.clone());
        }
        for (index, convention) in calls {
            if !target.conventions.is_valid(convention) {
                return Err(Error::new("a call's convention belongs to another target"));
            }
            if let Effect::Call(call) = &mut function.effects[index] {
                call.clobbers = target.clobbered_by(convention);
            }
        }
        super::name_relocations(&mut function.code, target);
        finished::verify(&function, target)?;
        super::ranges::measure_frame(
            &frame_lowering::unwind_rows(&function, target)?,
            &mut function.frame,
            target,
        );
        Ok((Function::Finished(function), None))
    }
}
