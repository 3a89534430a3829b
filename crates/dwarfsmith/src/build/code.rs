//! Builds finished code from a client's own machine instructions and their effects.
//!
//! A client may name a block long before it begins, but finished code numbers its blocks in address
//! order. So edges name the client's blocks until the function is finished.

use frame_lowering::unwind_rows;
use ir_core::finished::{self, Callee, Effect, FrameEffect, Step};
use ir_core::target::{self, Target};
use ir_core::{
    BlockId, Bound, Edge, EntityRef, Error, Function, Module, Recipe, Slot, SlotId, SlotRole,
    Storage, ValueId,
};

use super::call::Call;
use super::draft::Draft;
use super::machine_code::{measure_frame, name_relocations, numbered_relocation};
use super::{Builder, Given, sealed, wasm};
use crate::{
    Block, ConventionId, Conversion, Op, Place, Position, Register, Scope, Symbol, Type, Value,
    Variable,
};

/// Builds a function from machine code of your own, given what each instruction does. dwarfsmith
/// works out where the variables are, what the calls pass, and how to unwind.
///
/// Report everything that an instruction writes, because a place that you leave out is assumed to
/// keep its value. On x86-64 and AArch64, [`Options::verify`](crate::Options::verify) finds what
/// you have left out, and with [`set_decoding`](Self::set_decoding) you need not report anything.
///
/// The code need not be in SSA form: a variable can be bound to the
/// [`contents`](Self::contents) of a place, and is tracked from there.
///
/// ```
/// use dwarfsmith::{CodeBuilder, Encoding, Linkage, Module, Op, Options, Target, Type};
///
/// let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
/// let rax = target.register("rax")?;
/// let rdi = target.register("rdi")?;
/// let mut module = Module::new(target);
/// let file = module.file("next.c", ".");
/// let long = module.base_type("long", Encoding::Signed, 8);
/// let scope = module.function_scope("next", file, 1, Some(long));
/// let symbol = module.declare_function("next", Linkage::External);
///
/// let mut code = CodeBuilder::new(&module, symbol, Some(scope));
/// let x = code.argument(rdi);
/// code.bind(module.parameter(scope, "x", long, 1), x);
/// code.at(scope.at(2, 3));
/// let one = code.constant(Type::I64, 1);
/// let sum = code.compute(Op::Add, &[x, one]);
/// // After this instruction, a debugger shows `x` as rdi - 1.
/// code.instruction(&[0x48, 0xff, 0xc7]).define(rdi, sum); // inc rdi
/// code.instruction(&[0x48, 0x89, 0xf8]).copy(rax, rdi); // mov rax, rdi
/// code.instruction(&[0xc3]); // ret
/// module.define(code)?;
/// let object = module.write_object(&Options::default())?;
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CodeBuilder {
    pub(super) draft: Draft,
    /// The draft holds this function's header and values until the end.
    function: finished::Function,
    address_type: ir_core::Type,
    /// The blocks that the client has named, by the number in their handles.
    client_blocks: Vec<ClientBlock>,
    calls: Vec<PendingCall>,
    /// Whether the decoder supplies the effects and edges that the client leaves out.
    pub(super) is_decoding: bool,
}

/// A block as the client knows it.
#[derive(Clone, Debug, Default)]
struct ClientBlock {
    params: Vec<ValueId>,
    /// The block's id in the finished code, once it has begun.
    begun_as: Option<BlockId>,
}

/// A call whose clobbers are yet to be filled in from its convention.
#[derive(Clone, Debug)]
struct PendingCall {
    /// The index of the call among the function's effects.
    effect: usize,
    convention: target::ConventionId,
}

impl CodeBuilder {
    /// Begins a function, in its entry block. Without a scope, it gets only unwind tables.
    pub fn new(module: &crate::Module, symbol: Symbol, scope: Option<Scope>) -> Self {
        let draft = Draft::new(symbol, scope);
        let mut function = finished::Function::new(draft.header.clone());
        function.blocks.push(finished::Block::default());
        Self {
            draft,
            function,
            address_type: module.inner.target.address_type(),
            client_blocks: Vec::new(),
            calls: Vec::new(),
            is_decoding: false,
        }
    }

    /// Says that the function follows this calling convention, and not the target's default one.
    pub fn set_convention(&mut self, convention: ConventionId) {
        self.draft.header.convention = convention.0;
    }

    /// Returns the integer that a place holds on entry to the function. After the place is
    /// overwritten, a debugger can still get the value from the caller.
    pub fn argument(&mut self, place: impl Into<Place>) -> Value {
        let Place(place) = place.into();
        let value = self.draft.values.opaque(ir_core::Type::Int(place.bits));
        self.function.arguments.push((place, value));
        Value(value)
    }

    /// Adds a frame slot that is written only by the instructions that say so.
    ///
    /// The slot lies `offset` bytes from the CFA, which is the stack pointer's value before the
    /// call. A slot at an offset of 0 or more belongs to the caller, and may hold an argument.
    /// Slots may overlap, and a write to one then overwrites the bytes that it shares with others.
    pub fn spill_slot(&mut self, offset: i64, size: u16) -> Place {
        let slot = self.add_slot(SlotRole::Spill, offset, size.into());
        let bits = size.saturating_mul(8);
        Place(ir_core::Place::low(Storage::Slot(slot), bits.into()))
    }

    /// Returns the address of memory in the frame, `offset` bytes from the CFA, that any
    /// instruction may write.
    ///
    /// The CFA is the stack pointer's value before the call. On x86-64 the return address lies at
    /// -8, so after `push rbx; sub rsp, 32` the memory at `rsp` has the offset -48.
    pub fn stack_memory(&mut self, offset: i64, size: u64) -> Value {
        let slot = self.add_slot(SlotRole::Local, offset, size);
        self.draft.intern(self.address_type, Recipe::Slot(slot, 0))
    }

    /// Returns a value that stands for the integer in a place, as it is just before each
    /// instruction or binding that uses the value. To read the place only once, use
    /// [`snapshot`](Self::snapshot).
    pub fn contents(&mut self, place: impl Into<Place>) -> Value {
        let Place(place) = place.into();
        let ty = ir_core::Type::Int(place.bits);
        self.draft.intern(ty, Recipe::Held(place))
    }

    /// Returns the integer that a place holds now. Unlike its [`contents`](Self::contents), the
    /// value stays the same when the place is overwritten.
    pub fn snapshot(&mut self, place: impl Into<Place>) -> Value {
        let Place(place) = place.into();
        let value = self.draft.values.opaque(ir_core::Type::Int(place.bits));
        self.instruction(&[]).effect(Effect::Name { place, value });
        Value(value)
    }

    /// Adds a value that nothing is known about, such as the result of a load or a call. One
    /// instruction defines it.
    pub fn opaque(&mut self, ty: Type) -> Value {
        Value(self.draft.values.opaque(ty.0))
    }

    /// Returns the constant with these bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        Value(self.draft.values.constant(ty.0, bits))
    }

    /// Returns the address of a function or of data.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        let address = Recipe::Symbol(symbol.0, 0);
        self.draft.intern(self.address_type, address)
    }

    /// Returns the result of an operation. No instruction has to compute it, since a debugger can.
    pub fn compute(&mut self, op: Op, operands: &[Value]) -> Value {
        self.draft.compute(op.inner(), None, operands)
    }

    /// Returns the result of a conversion. No instruction has to compute it, since a debugger can.
    pub fn convert(&mut self, conversion: Conversion, to: Type, value: Value) -> Value {
        self.draft.compute(conversion.inner(), Some(to.0), &[value])
    }

    /// Says that from here on a variable has this value, wherever the code moves the value.
    ///
    /// A binding belongs to the instruction before it. So a jump to the instruction after it, such
    /// as the head of a loop, does not bind again. For a binding that applies on every path,
    /// [`begin`](Self::begin) a block first.
    pub fn bind(&mut self, variable: Variable, value: Value) {
        self.add_binding(variable, Bound::Value(value.0));
    }

    /// Says that from here on a variable lives in memory at this address.
    pub fn bind_memory(&mut self, variable: Variable, address: Value) {
        self.add_binding(variable, Bound::Memory(address.0));
    }

    /// Says that from here on a variable's value is unknown.
    pub fn unbind(&mut self, variable: Variable) {
        self.add_binding(variable, Bound::Unknown);
    }

    /// Says that a label of the source is here.
    pub fn label(&mut self, label: crate::Label) {
        self.instruction(&[]).effect(Effect::Label(label.0));
    }

    /// Sets the source position of the instructions that follow. `None` marks them as standing for
    /// nothing in the source, like a prologue or a spill.
    pub fn at(&mut self, position: impl Into<Option<Position>>) {
        self.draft.set_position(position.into());
    }

    /// Appends a machine instruction. Use the result's methods to say what the instruction does.
    pub fn instruction(&mut self, bytes: &[u8]) -> Instruction<'_> {
        let code = &mut self.function.code.bytes;
        let start = code.len() as u32;
        code.extend_from_slice(bytes);
        let end = code.len() as u32;
        let next_effect = self.function.effects.len() as u32;
        // A step without bytes only carries effects, and gets no row in the line table.
        let position = if bytes.is_empty() {
            None
        } else {
            self.draft.position
        };
        self.function.steps.push(Step {
            code: start..end,
            position,
            effects: next_effect..next_effect,
        });
        self.current_block().steps.end += 1;
        Instruction {
            builder: self,
            start,
        }
    }

    /// Names a new block, which edges can refer to before it is [begun](Self::begin).
    pub fn block(&mut self) -> Block {
        let block = Block(BlockId::new(self.client_blocks.len()));
        self.client_blocks.push(ClientBlock::default());
        block
    }

    /// Adds a parameter to a block. Like a phi, it gets its value from each [`edge`](Self::edge) to
    /// the block.
    ///
    /// Only code in SSA form needs parameters. Variables are tracked through joins without them.
    pub fn block_parameter(&mut self, block: Block, ty: Type) -> Value {
        let value = self.opaque(ty);
        match self.client_blocks.get_mut(block.0.index()) {
            Some(block) => block.params.push(value.0),
            None => self.draft.fail("a block belongs to another function"),
        }
        value
    }

    /// Says that control may pass from the end of the current block to another, by a jump or by
    /// falling through.
    pub fn edge(&mut self, to: Block, arguments: &[Value]) {
        let args = self.draft.check_all(arguments).into();
        self.current_block().edges.push(Edge { target: to.0, args });
    }

    /// Ends the current block, and begins `block` at the next byte.
    pub fn begin(&mut self, block: Block) {
        let next_step = self.function.steps.len();
        let id = self.function.blocks.push(finished::Block {
            steps: next_step..next_step,
            ..finished::Block::default()
        });
        let number = block.0.index();
        match self.client_blocks.get_mut(number) {
            Some(block) if block.begun_as.is_none() => block.begun_as = Some(id),
            _ => self.draft.fail(format_args!(
                "block {number} is begun twice, or belongs to another function"
            )),
        }
    }

    fn current_block(&mut self) -> &mut finished::Block {
        let last = self.function.blocks.last_mut();
        let (_, block) = last.expect("there is an entry block");
        block
    }

    /// Adds a slot `offset` bytes from the CFA. It has `role` unless it lies in the caller's frame.
    fn add_slot(&mut self, role: SlotRole, offset: i64, size: u64) -> SlotId {
        let role = if offset < 0 { role } else { SlotRole::Incoming };
        let mut slot = Slot::new(role, size, 1);
        slot.offset = offset;
        self.function.frame.slots.push(slot)
    }

    fn add_binding(&mut self, variable: Variable, to: Bound) {
        let binding = self.draft.binding(variable, to);
        self.instruction(&[]).effect(Effect::Bind(binding));
    }
}

/// The latest instruction of a [`CodeBuilder`]. Each method adds an effect, and all the effects
/// read the state from before the instruction.
#[derive(Debug)]
pub struct Instruction<'a> {
    pub(super) builder: &'a mut CodeBuilder,
    /// The offset of the instruction's first byte in the function.
    start: u32,
}

impl Instruction<'_> {
    /// The instruction puts a value in the low bits of a place. The other bits become unknown.
    pub fn define(self, place: impl Into<Place>, value: Value) -> Self {
        let value = self.builder.draft.check(value);
        self.effect(Effect::Define {
            place: place.into().0,
            value,
            is_zero_extended: false,
        })
    }

    /// The instruction is a move, a spill or a reload. If `to` is wider than `from`, the rest of it
    /// becomes unknown.
    pub fn copy(self, to: impl Into<Place>, from: impl Into<Place>) -> Self {
        self.effect(Effect::Copy {
            to: to.into().0,
            from: from.into().0,
        })
    }

    /// The instruction overwrites a place with something that no variable needs.
    pub fn clobber(self, place: impl Into<Place>) -> Self {
        self.effect(Effect::Clobber(place.into().0))
    }

    /// The instruction is a call, and so overwrites every register that the calling convention does
    /// not preserve. Use [`define`](Self::define) as well if the call has a result.
    pub fn call(self, call: Call) -> Self {
        let Call {
            mut inner,
            convention,
        } = call;
        if let Callee::Value(address) = &mut inner.callee {
            *address = self.builder.draft.check(Value(*address));
        }
        let effect = self.builder.function.effects.len();
        self.builder.calls.push(PendingCall { effect, convention });
        self.effect(Effect::Call(Box::new(inner)))
    }

    /// The instruction adds `bytes` to the stack pointer. Once a frame pointer is set, only the
    /// prologue and the epilogues have to report this.
    pub fn move_stack(self, bytes: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::MoveStack(bytes)))
    }

    /// The instruction sets the frame pointer to the stack pointer plus `offset`.
    pub fn set_frame_pointer(self, offset: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::SetFramePointer(offset)))
    }

    /// The instruction sets the stack pointer to the frame pointer plus `offset`.
    pub fn reset_stack(self, offset: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::ResetStack(offset)))
    }

    /// The instruction stores the caller's value of a register, `offset` bytes from the CFA.
    pub fn save(self, register: Register, offset: i32) -> Self {
        self.effect(Effect::Frame(FrameEffect::Save(register.id, offset)))
    }

    /// The instruction puts the caller's value back in a register.
    pub fn restore(self, register: Register) -> Self {
        self.effect(Effect::Frame(FrameEffect::Restore(register.id)))
    }

    /// Has the linker apply a relocation of type `kind`, `offset` bytes into the instruction. The
    /// type is the container's number for it, in ELF, Mach-O, COFF or
    /// [Wasm](crate::Module#your-own-wasm-code). The addend always counts as in ELF.
    /// One that lets the linker shorten the code, such as `R_RISCV_RELAX`, is refused.
    ///
    /// | Instruction | `offset` | `kind` in ELF | In Mach-O | `addend` |
    /// |---|---|---|---|---|
    /// | x86-64's `call` or `jmp` | 1 | 4, `R_X86_64_PLT32` | 2 | -4 |
    /// | An x86-64 operand `[rip + symbol]` | Its displacement's | 2, `R_X86_64_PC32` | 1 | -4, less the size of any immediate |
    /// | AArch64's `bl` | 0 | 283, `R_AARCH64_CALL26` | 2 | 0 |
    /// | AArch64's `adrp` | 0 | 275, `R_AARCH64_ADR_PREL_PG_HI21` | 3 | 0 |
    /// | The `add` after it | 0 | 277, `R_AARCH64_ADD_ABS_LO12_NC` | 4 | 0 |
    pub fn relocate(self, offset: u32, kind: u32, symbol: Symbol, addend: i64) -> Self {
        let offset = u64::from(self.start) + u64::from(offset);
        let relocation = numbered_relocation(offset, kind, symbol, addend);
        self.builder.function.code.relocations.push(relocation);
        self
    }

    pub(super) fn effect(self, effect: Effect) -> Self {
        let function = &mut self.builder.function;
        function.effects.push(effect);
        let step = function
            .steps
            .last_mut()
            .expect("an instruction has a step");
        step.effects.end += 1;
        self
    }
}

impl Builder for CodeBuilder {}

impl sealed::Finish for CodeBuilder {
    fn symbol(&self) -> Symbol {
        self.draft.symbol()
    }

    fn finish(self, module: &mut Module) -> Result<(Function, Option<Given>), Error> {
        let mut function = self.function;
        let positions = function.steps.iter_mut().map(|step| &mut step.position);
        let frame_base = self.draft.frame_base;
        let (header, values) = self.draft.finish(&mut module.source, positions)?;
        function.header = header;
        function.values = values;

        let target = &module.target;
        resolve_blocks(&mut function, self.client_blocks)?;
        fill_in_clobbers(&mut function, &self.calls, target)?;
        name_relocations(&mut function.code, target);
        wasm::describe_frame(&mut function, frame_base, module)?;
        finished::verify(&function, target)?;
        ir_core::verify_wasm_code(&function, module)?;
        if self.is_decoding {
            function = decoder::supply_effects(&function, module)?;
            finished::verify(&function, target)?;
        }
        let rows = unwind_rows(&function, target)?;
        measure_frame(&rows, &mut function.frame, target);
        Ok((Function::Finished(function), None))
    }
}

/// Points each edge at the block that its client block became, and gives blocks their parameters.
fn resolve_blocks(
    function: &mut finished::Function,
    client_blocks: Vec<ClientBlock>,
) -> Result<(), Error> {
    for block in function.blocks.values_mut() {
        for edge in &mut block.edges {
            let number = edge.target.index();
            let Some(id) = client_blocks.get(number).and_then(|block| block.begun_as) else {
                return Err(Error::new(format!("block {number} is never begun")));
            };
            edge.target = id;
        }
    }
    for block in client_blocks {
        if let Some(id) = block.begun_as {
            function.blocks[id].params = block.params;
        }
    }
    Ok(())
}

/// Gives each call the registers that its convention does not preserve.
fn fill_in_clobbers(
    function: &mut finished::Function,
    calls: &[PendingCall],
    target: &Target,
) -> Result<(), Error> {
    for pending in calls {
        if !target.conventions.is_valid(pending.convention) {
            return Err(Error::new("a call's convention belongs to another target"));
        }
        if let Effect::Call(call) = &mut function.effects[pending.effect] {
            call.clobbers = target.clobbered_by(pending.convention);
        }
    }
    Ok(())
}
