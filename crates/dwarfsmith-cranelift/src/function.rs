//! Records what a client says about a function while Cranelift's builder builds it.

use cranelift_codegen::ir::{Block, Function, Inst, SourceLoc, StackSlot, Value};
use cranelift_frontend::FunctionBuilder;
use dwarfsmith::{Position, Scope, Variable};

/// What one function's instructions and values stand for in the source.
///
/// It takes over the function's source locations and value labels, so set none of your own.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub(crate) scope: Scope,
    /// The number in an instruction's source location is an index into these.
    positions: Vec<Position>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) slot_bindings: Vec<SlotBinding>,
}

/// A variable gets a value at some point in the code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    /// This is `None` if the builder had no current block yet, which stands for the entry block.
    pub(crate) block: Option<Block>,
    /// The instruction that the binding follows, or `None` at the start of the block.
    pub(crate) after: Option<Inst>,
    pub(crate) variable: Variable,
    pub(crate) value: Value,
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
        }
    }

    /// Sets the source position of the instructions that are built next.
    pub fn at(&mut self, builder: &mut FunctionBuilder, position: Position) {
        builder.set_srcloc(SourceLoc::new(self.positions.len() as u32));
        self.positions.push(position);
    }

    /// Says that from here on the variable has this value. Call this beside each `def_var`, and for
    /// each parameter.
    pub fn bind(&mut self, builder: &FunctionBuilder, variable: Variable, value: Value) {
        let block = builder.current_block();
        let after = block.and_then(|block| builder.func.layout.last_inst(block));
        self.bindings.push(Binding {
            block,
            after,
            variable,
            value,
        });
    }

    /// Says that the variable lives in this stack slot for the whole function.
    pub fn bind_slot(&mut self, variable: Variable, slot: StackSlot) {
        self.slot_bindings.push(SlotBinding { variable, slot });
    }

    /// The position that [`Self::at`] gave to instructions with this source location.
    pub(crate) fn position(&self, location: SourceLoc) -> Option<Position> {
        self.positions.get(location.bits() as usize).copied()
    }

    /// Whether `function` has every value and stack slot that was bound.
    pub(crate) fn belongs_to(&self, function: &Function) -> bool {
        let has_value = |binding: &Binding| function.dfg.value_is_valid(binding.value);
        let has_slot = |binding: &SlotBinding| function.sized_stack_slots.is_valid(binding.slot);
        self.bindings.iter().all(has_value) && self.slot_bindings.iter().all(has_slot)
    }
}
