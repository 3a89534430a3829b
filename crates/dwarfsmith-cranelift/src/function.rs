use cranelift_codegen::ir::{Block, Inst, SourceLoc, StackSlot, Value};
use cranelift_frontend::FunctionBuilder;
use dwarfsmith::{Position, Scope, Variable};

/// What one function's instructions and values stand for in the source.
///
/// It takes over the function's source locations and value labels, so set none of your own.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub(crate) scope: Scope,
    /// By the number in an instruction's source location.
    pub(crate) positions: Vec<Position>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) slots: Vec<(Variable, StackSlot)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub(crate) block: Option<Block>,
    /// `None` at the start of the block.
    pub(crate) after: Option<Inst>,
    pub(crate) variable: Variable,
    pub(crate) value: Value,
}

impl FunctionInfo {
    /// For the function that `scope` describes.
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            positions: Vec::new(),
            bindings: Vec::new(),
            slots: Vec::new(),
        }
    }

    /// The instructions that are built next stand for this position.
    pub fn at(&mut self, builder: &mut FunctionBuilder, position: Position) {
        builder.set_srcloc(SourceLoc::new(self.positions.len() as u32));
        self.positions.push(position);
    }

    /// From here on the variable has this value. Call it beside each `def_var`, and for each parameter.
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

    /// The variable lives in this stack slot throughout.
    pub fn bind_slot(&mut self, variable: Variable, slot: StackSlot) {
        self.slots.push((variable, slot));
    }
}
