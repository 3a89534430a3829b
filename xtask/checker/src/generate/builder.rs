//! Adds entities, values, instructions and blocks to the program. Nothing here is random.

use super::{Generator, Scheduling};
use crate::program::{
    Action, Block, BlockId, Edge, Entity, EntityId, EntityKind, Exit, Inst, Op, Operand, Position,
    Recipe, Slot, Style, Type, Value, ValueId,
};

impl Generator {
    pub(super) fn next_line(&mut self) -> u32 {
        self.line += 1;
        self.line
    }

    /// Gives a new instruction or exit its line, and adds it to the function's cost.
    fn next_position(&mut self) -> Position {
        self.body.cost += self.body.frequency;
        let line = match self.program.style {
            Style::Ssa => self.next_line(),
            Style::FrontEnd => self.body.statement_line,
        };
        Position {
            line,
            scope: self.body.scope,
        }
    }

    /// A name for the next entity that no other has.
    pub(super) fn fresh_name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.program.entities.len())
    }

    pub(super) fn declare(
        &mut self,
        name: String,
        kind: EntityKind,
        parent: Option<EntityId>,
    ) -> EntityId {
        let id = EntityId(self.program.entities.len());
        let line = self.next_line();
        self.program.entities.push(Entity {
            name,
            kind,
            parent,
            line,
            is_system: self.is_in_system_code,
        });
        id
    }

    pub(super) fn type_of(&self, operand: Operand) -> Type {
        self.body.function.type_of(operand)
    }

    /// Adds a value with no recipe.
    pub(super) fn new_value(&mut self, ty: Type) -> ValueId {
        let values = &mut self.body.function.values;
        values.push(Value {
            ty,
            recipe: None,
            is_inline: false,
        });
        ValueId(values.len() - 1)
    }

    /// Adds a slot, and returns its address.
    pub(super) fn add_slot(&mut self, slot: Slot) -> Operand {
        let slots = &mut self.body.function.slots;
        slots.push(slot);
        Operand::Slot(slots.len() - 1, 0)
    }

    /// The instructions of the current block.
    pub(super) fn insts(&mut self) -> &mut Vec<Inst> {
        &mut self.body.function.blocks[self.body.block].insts
    }

    pub(super) fn emit(&mut self, action: Action) {
        let position = self.next_position();
        self.insts().push(Inst::Code(action, position));
    }

    /// Adds a pure operation, in the way that the current [`Scheduling`] says.
    pub(super) fn apply(&mut self, op: Op, ty: Type, operands: &[Operand]) -> Operand {
        let value = self.new_value(ty);
        let operands = operands.to_vec();
        self.body.function.values[value].recipe = Some(Recipe { op, operands });
        match self.body.scheduling {
            Scheduling::Instruction => {
                self.emit(Action::Compute(value));
                // A computed address may point into the middle of a region, so it is not reused.
                if !ty.is_pointer() {
                    self.body.available.push(Operand::Value(value));
                }
                Operand::Value(value)
            }
            Scheduling::Let => {
                self.insts().push(Inst::Let(value));
                Operand::Recomputed(value)
            }
            Scheduling::Inline => {
                self.body.function.values[value].is_inline = true;
                Operand::Recomputed(value)
            }
        }
    }

    /// Adds an empty block whose parameters have these types.
    pub(super) fn new_block(&mut self, types: &[Type]) -> BlockId {
        let params = types.iter().map(|&ty| self.new_value(ty)).collect();
        let blocks = &mut self.body.function.blocks;
        blocks.push(Block {
            params,
            ..Block::default()
        });
        BlockId(blocks.len() - 1)
    }

    /// Makes a block the current one, and returns its parameters.
    pub(super) fn switch_to(&mut self, block: BlockId) -> Vec<Operand> {
        self.body.block = block;
        let params = &self.body.function.blocks[block].params;
        let params: Vec<_> = params.iter().copied().map(Operand::Value).collect();
        self.body.available.extend(&params);
        params
    }

    pub(super) fn end_block(&mut self, exit: Exit, edges: Vec<Edge>) {
        let position = self.next_position();
        let block = &mut self.body.function.blocks[self.body.block];
        block.exit = exit;
        block.exit_position = position;
        block.edges = edges;
    }
}
