//! Gives each statement of the source an instruction to begin at.
//!
//! The first machine instruction after the statement's mark serves, whatever it was made for. Only
//! a statement that has none gets a `nop`.
//!
//! Invariant: at that instruction, no binding that comes after the mark has taken effect. So a
//! debugger that stops there shows the variables as they were before the statement.

use ir_core::Type;
use ir_core::allocated::{Opcode, Simple};
use ir_core::finished::Effect;
use ir_core::source::PositionId;

use super::{Assembler, Encoder};

/// A statement that is waiting for its first instruction.
pub(super) struct OpenStatement {
    position: PositionId,
    /// The bindings since its mark.
    pub(super) bindings: Vec<Effect>,
}

impl Assembler<'_> {
    /// Opens a statement. Without a position there is nothing to stop at.
    pub(super) fn open_statement(&mut self, position: Option<PositionId>) {
        let bindings = Vec::new();
        self.statement = position.map(|position| OpenStatement { position, bindings });
    }

    /// Begins the open statement, if there is one, at the step that was just added.
    pub(super) fn begin_statement(&mut self) {
        let Some(statement) = self.statement.take() else {
            return;
        };
        let step = self.function.steps.last_mut().expect("it was just added");
        step.position = Some(statement.position);
        self.effect(Effect::Statement);
        for binding in statement.bindings {
            self.effect(binding);
        }
    }

    /// Begins the open statement, if there is one, at a `nop`.
    pub(super) fn begin_statement_at_nop(&mut self, encoder: &mut impl Encoder) {
        if self.statement.is_some() {
            self.begin_inst(None);
            encoder.encode(Opcode::Simple(Simple::Nop), Type::I64, &[], self);
        }
    }
}
