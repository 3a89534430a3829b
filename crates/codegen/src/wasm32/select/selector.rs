//! The state of instruction selection, and how it adds nodes.

use frame_lowering::WasmPrologue;
use ir_core::source::PositionId;
use ir_core::{BlockId, Frame, SecondaryMap, Type, ValueId, Values};
use smallvec::SmallVec;
use wasm_encoder::Instruction;

use crate::context::Context;
use crate::wasm32::code::{Action, Code, Node};

pub(super) struct Selector<'a> {
    pub(super) values: &'a mut Values,
    pub(super) frame: &'a Frame,
    /// This is `None` for a function without a frame.
    pub(super) prologue: Option<WasmPrologue>,
    pub(super) context: Context<'a>,
    pub(super) code: Code,
    /// The block that new nodes go to, and the position that they get.
    pub(super) block: BlockId,
    pub(super) position: Option<PositionId>,
    /// For a value that takes no instruction, the value with the same bits that its users read.
    aliases: SecondaryMap<ValueId, Option<ValueId>>,
}

impl<'a> Selector<'a> {
    pub(super) fn new(
        values: &'a mut Values,
        frame: &'a Frame,
        prologue: Option<WasmPrologue>,
        context: Context<'a>,
    ) -> Self {
        Self {
            values,
            frame,
            prologue,
            context,
            code: Code::default(),
            block: BlockId::ENTRY,
            position: None,
            aliases: SecondaryMap::new(),
        }
    }

    pub(super) fn ty(&self, value: ValueId) -> Type {
        self.values.ty(value)
    }

    fn resolve(&self, value: ValueId) -> ValueId {
        let value = self.values.resolve(value);
        self.aliases[value].unwrap_or(value)
    }

    /// Defines a result without an instruction: its users will read `original`.
    pub(super) fn alias(&mut self, result: ValueId, original: ValueId) {
        self.aliases[result] = Some(self.resolve(original));
    }

    pub(super) fn add(&mut self, action: Action, operands: &[ValueId], result: Option<ValueId>) {
        let node = Node {
            action,
            operands: operands
                .iter()
                .map(|&operand| self.resolve(operand))
                .collect(),
            result,
            position: self.position,
            memory: None,
            pushes: SmallVec::new(),
        };
        self.code.blocks[self.block].push(node);
    }

    /// Adds a pure instruction that defines `result`.
    pub(super) fn define(
        &mut self,
        result: ValueId,
        instruction: Instruction<'static>,
        operands: &[ValueId],
    ) {
        self.add(Action::Pure(instruction), operands, Some(result));
    }

    /// Adds a pure instruction whose result is no value of the program's, and returns that.
    pub(super) fn temporary(
        &mut self,
        instruction: Instruction<'static>,
        ty: Type,
        operands: &[ValueId],
    ) -> ValueId {
        let result = self.values.opaque(ty);
        self.define(result, instruction, operands);
        result
    }
}
