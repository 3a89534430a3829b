//! The instructions of SSA code.
//!
//! A pure operation is not spelled out here. Its instruction only schedules a value, and the
//! value's recipe says what to compute.

use smallvec::SmallVec;

use super::{Access, Atomic, Call, Gpu, Math, Order, Promise, Space, TailCall};
use crate::assembly::Statement;
use crate::native::Native;
use crate::source::PositionId;
use crate::{Binding, HandlerId, Instance, Origin, ValueId, Values};

keywords! {
    /// The operations that have a side effect and carry no data besides their values. Sizes and
    /// results are as wide as an address.
    Intrinsic {
        /// Takes the destination, the source and a size.
        MemCopy = "memcopy",
        MemMove = "memmove",
        /// Takes the destination, a byte and a size.
        MemSet = "memset",
        /// Like `memcopy`, but it never becomes a call.
        InlineCopy = "memcopy_inline",
        /// Like `memset`, but it never becomes a call.
        InlineFill = "memset_inline",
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
        /// Gives the function's own return address. If it is given the frame address of another
        /// call, it gives that call's.
        ReturnAddress = "return_address",
        /// In a pad, gives the address of the exception and the `i32` selector.
        Caught = "caught",
        /// Takes what `caught` gave, and goes on unwinding. It does not return.
        Resume = "resume",
        Trap = "trap",
        /// Stops in the debugger, and can be resumed.
        Breakpoint = "breakpoint",
        /// An instruction that does nothing, for a debugger to stop at.
        Nop = "nop",
        /// A statement of the source begins here. It gets an address of its own for a debugger to
        /// stop at, which takes a `nop` only if the statement has no other code.
        Statement = "statement",
        /// Takes a value, and gives whether the compiler knows it to be a constant.
        IsConstant = "is_constant",
        /// Takes an address, and gives how many bytes of its object lie there and after. If the
        /// compiler does not know, it gives the second argument.
        ObjectSize = "object_size",
        /// Tells the processor that this thread is waiting for another.
        Pause = "pause",
        /// Takes the constant `i8` number of one of the processor's hints, such as `wfi`.
        Hint = "hint",
        /// Takes an address, a constant `i8` locality from 0 to 3, and a constant `i1` that says
        /// whether the memory will be written.
        Prefetch = "prefetch",
        /// Gives its argument, as a value that the compiler knows nothing about. An operation
        /// whose operands and result are concealed is done exactly once, and just there.
        Conceal = "conceal",
        /// Stores the 32 bits that control floating-point arithmetic at its argument.
        StoreFloatControl = "store_float_control",
        ThreadPointer = "thread_pointer",
        /// Takes a thread-local symbol, and gives its distance from the thread pointer.
        /// Legalisation makes these.
        ThreadOffset = "thread_offset",
        /// Takes the `i8` number of an [`X87`](super::X87) instruction, and an address.
        /// Legalisation makes these.
        X87 = "x87",
        /// Gives the stack protector's guard, if that is in a segment. Legalisation makes these.
        SegmentGuard = "segment_guard",
        /// Takes the `i8` number of a vector register, an `i8` count of its 128-bit parts, and an
        /// address from which it loads all parts but the lowest. Legalisation makes these.
        LoadUpper = "load_upper",
        /// Takes the same, and stores those parts.
        StoreUpper = "store_upper",
        /// Zeroes all but the low 128 bits of each vector register.
        ClearUpper = "clear_upper",
    }
}

/// What an instruction does.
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
    Assembly(Box<Statement>),
    Intrinsic(Intrinsic),
    Atomic(Atomic, Access),
    /// Converts an address from the first space to the second. One of the two is generic.
    Cast(Space, Space),
    Gpu(Gpu),
    Math(Math),
    /// An instruction of the processor, from its target's table.
    Native(&'static Native),
    /// Takes no code, but keeps its argument in some place until here, for the debugger to find.
    Keep,
    Bind(Binding),
    /// Marks the address of a source label.
    Label(Instance),
}

/// An instruction other than a terminator.
#[derive(Clone, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    pub position: Option<PositionId>,
    pub origin: Origin,
    pub promise: Promise,
    result_count: u32,
    /// The results, followed by the arguments.
    values: SmallVec<[ValueId; 4]>,
}

impl Inst {
    pub fn new(
        opcode: Opcode,
        results: &[ValueId],
        args: &[ValueId],
        position: Option<PositionId>,
    ) -> Self {
        let mut values = SmallVec::new();
        for &value in results {
            values.push(value);
        }
        for &value in args {
            values.push(value);
        }
        Self {
            opcode,
            position,
            origin: Origin::NONE,
            promise: Promise::None,
            result_count: results.len() as u32,
            values,
        }
    }

    /// The same instruction, as one that came from `origin`.
    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    pub fn results(&self) -> &[ValueId] {
        &self.values[..self.result_count as usize]
    }

    pub fn results_mut(&mut self) -> &mut [ValueId] {
        &mut self.values[..self.result_count as usize]
    }

    pub fn args(&self) -> &[ValueId] {
        &self.values[self.result_count as usize..]
    }

    pub fn args_mut(&mut self) -> &mut [ValueId] {
        &mut self.values[self.result_count as usize..]
    }

    /// The values that the instruction reads when it runs. A binding reads none.
    pub fn uses<'a>(&'a self, values: &'a Values) -> &'a [ValueId] {
        if matches!(self.opcode, Opcode::Compute) {
            values.operands(self.values[0])
        } else {
            self.args()
        }
    }

    /// Makes the instruction name the original of each copy.
    pub fn resolve_copies(&mut self, values: &mut Values) {
        match &mut self.opcode {
            Opcode::Compute => {
                let result = self.values[0];
                let recipe = values.recipe(result);
                let resolved = recipe.map_operands(|operand| values.resolve(operand));
                values.set_recipe(result, resolved);
            }
            Opcode::Bind(binding) => binding.to = binding.to.map(|value| values.resolve(value)),
            _ => {
                for arg in self.args_mut() {
                    *arg = values.resolve(*arg);
                }
            }
        }
    }

    /// The handler of a call that may unwind to a pad.
    pub fn handler(&self) -> Option<HandlerId> {
        match &self.opcode {
            Opcode::Call(call) => call.handler,
            _ => None,
        }
    }

    pub fn is_statement(&self) -> bool {
        self.opcode == Opcode::Intrinsic(Intrinsic::Statement)
    }

    /// Whether no other code may go before the instruction in its block.
    pub fn must_come_first(&self) -> bool {
        self.opcode == Opcode::Intrinsic(Intrinsic::Caught)
    }

    /// Whether the instruction is a call that no code but a return may follow.
    pub fn is_required_tail_call(&self) -> bool {
        matches!(&self.opcode, Opcode::Call(call) if call.tail == TailCall::Required)
    }

    /// Whether the instruction is debug information, which no decision about code may depend on.
    pub fn is_debug(&self) -> bool {
        matches!(self.opcode, Opcode::Bind(_) | Opcode::Label(_))
    }

    /// Whether the instruction has to run even if nothing uses its results.
    pub fn has_effect(&self) -> bool {
        !self.is_removable() && !self.is_debug() && self.opcode != Opcode::Keep
    }

    /// Whether the instruction can be deleted when nothing uses its results.
    pub fn is_removable(&self) -> bool {
        match self.opcode {
            Opcode::Compute | Opcode::Cast(..) => true,
            Opcode::Load(access) => access.order == Order::Plain,
            Opcode::Native(native) => native.is_removable(),
            _ => false,
        }
    }
}
