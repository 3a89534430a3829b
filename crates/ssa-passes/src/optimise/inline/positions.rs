//! Gives a callee's positions, variables and labels their identity within one inlined call.

use ir_core::source::{Position, PositionId, Source};
use ir_core::ssa::{Block, Function, Opcode};
use ir_core::{Instance, Recipe, ValueId, Values, VariableAddress};
use rustc_hash::FxHashMap;

pub(super) enum InlinedPositions<'a> {
    /// Both functions have debug information.
    Nested(Site<'a>),
    /// One of them has none, so all of the callee's code counts as the call.
    Flat(Option<PositionId>),
}

pub(super) struct Site<'a> {
    source: &'a mut Source,
    /// The position of the call. It is a new one, because its id tells two calls apart.
    call: PositionId,
    copies: FxHashMap<PositionId, PositionId>,
}

impl<'a> InlinedPositions<'a> {
    pub(super) fn new(
        caller: &Function,
        callee: &Function,
        call: Option<PositionId>,
        source: &'a mut Source,
    ) -> Self {
        let (Some(call), Some(_), Some(_)) = (call, caller.header.entity, callee.header.entity)
        else {
            return Self::Flat(call);
        };
        let call = source.positions.push(source.positions[call]);
        let copies = FxHashMap::default();
        Self::Nested(Site {
            source,
            call,
            copies,
        })
    }

    /// Rewrites a copy of one of the callee's blocks.
    pub(super) fn rewrite(&mut self, block: &mut Block, values: &mut Values) {
        match self {
            Self::Nested(site) => site.rewrite(block, values),
            Self::Flat(call) => {
                block
                    .insts
                    .retain(|inst| !inst.is_debug() && !inst.is_statement());
                for inst in &mut block.insts {
                    inst.position = *call;
                }
                block.terminator_position = *call;
            }
        }
    }
}

impl Site<'_> {
    fn rewrite(&mut self, block: &mut Block, values: &mut Values) {
        for inst in &mut block.insts {
            inst.position = inst.position.map(|position| self.position(position));
            match &mut inst.opcode {
                Opcode::Bind(binding) => {
                    self.move_instance(&mut binding.variable);
                    binding.to = binding.to.map(|value| self.move_pointer(value, values));
                }
                Opcode::Label(label) => self.move_instance(label),
                _ => {}
            }
        }
        block.terminator_position = block.terminator_position.map(|it| self.position(it));
    }

    /// Makes an implicit pointer lead to this call's copy of its variable.
    fn move_pointer(&mut self, value: ValueId, values: &mut Values) -> ValueId {
        let Recipe::Variable(address) = values.recipe(value) else {
            return value;
        };
        let mut variable = address.variable();
        self.move_instance(&mut variable);
        let moved = VariableAddress::new(variable, address.offset);
        values.intern(values.ty(value), Recipe::Variable(moved))
    }

    fn move_instance(&mut self, instance: &mut Instance) {
        instance.inlined_at = Some(self.inline_site(instance.inlined_at));
    }

    /// The site of what the callee had inlined at `inner`, or of the callee's own code.
    fn inline_site(&mut self, inner: Option<PositionId>) -> PositionId {
        match inner {
            Some(inner) => self.position(inner),
            None => self.call,
        }
    }

    fn position(&mut self, id: PositionId) -> PositionId {
        if let Some(&copy) = self.copies.get(&id) {
            return copy;
        }
        let original = self.source.positions[id];
        let inlined_at = Some(self.inline_site(original.inlined_at));
        let copy = self.source.positions.push(Position {
            inlined_at,
            ..original
        });
        self.copies.insert(id, copy);
        copy
    }
}
