//! `invoke`, `landingpad` and `resume`.
//!
//! Each `invoke` gets a pad of its own, which takes the exception and jumps to the block of the `landingpad`.
//! That block has the exception and the selector as its last two parameters.

use ir_core::ssa::{Call, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Clause, Edge, Exceptions, HandlerId, Recipe, SymbolId, Type, ValueId};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::control::Successor;
use super::{Body, Scalars};
use crate::Result;
use crate::syntax::Cursor;
use crate::types::scalar_types;

#[derive(Default)]
pub(super) struct Unwinding<'a> {
    invokes: Vec<Invoke<'a>>,
    /// The blocks that have a `landingpad`.
    handlers: FxHashMap<BlockId, HandlerId>,
    type_numbers: FxHashMap<Option<SymbolId>, u32>,
}

struct Invoke<'a> {
    block: BlockId,
    pad: BlockId,
    caught: [ValueId; 2],
    to: Successor<'a>,
}

impl<'a> Body<'a, '_> {
    fn exceptions(&mut self) -> Result<&mut Exceptions> {
        if self.code.function.header.exceptions.is_none() {
            let lacking = || {
                self.start
                    .error("this instruction needs its function to have a `personality`")
            };
            let place = self.definition.prototype.personality.ok_or_else(lacking)?;
            let resume = std::mem::replace(&mut self.cursor, place);
            let address = self.pointer()?;
            let personality = self
                .symbol_at(address)?
                .ok_or_else(|| place.expected("a function"))?;
            self.cursor = resume;
            self.code.function.header.exceptions = Some(Box::new(Exceptions::new(personality)));
        }
        Ok(self
            .code
            .function
            .header
            .exceptions
            .as_mut()
            .expect("it was just made"))
    }

    /// `None` for the null pointer.
    fn symbol_at(&self, address: ValueId) -> Result<Option<SymbolId>> {
        match self.code.function.values.recipe(address) {
            Recipe::Symbol(symbol, 0) => Ok(Some(symbol)),
            _ if self.code.function.values.as_constant(address) == Some(0) => Ok(None),
            _ => Err(self
                .start
                .error("a personality or an exception's type must be a global or `null`")),
        }
    }

    /// The selector for the type that is described at this address.
    pub(super) fn type_number(&mut self, address: ValueId) -> Result<u32> {
        let ty = self.symbol_at(address)?;
        let next = self.unwinding.type_numbers.len() as u32 + 1;
        let number = *self.unwinding.type_numbers.entry(ty).or_insert(next);
        if number == next {
            self.exceptions()?.types.push(ty);
        }
        Ok(number)
    }

    pub(super) fn invoke(&mut self) -> Result<Option<Scalars>> {
        if !self.context.target.features.has_exceptions {
            return Err(self
                .start
                .error("exceptions are not supported on this target"));
        }
        self.latest_call = None;
        let result = self.call("invoke")?;
        let call = self.latest_call.ok_or_else(|| {
            self.start
                .unsupported("an `invoke` of anything but a function")
        })?;
        let (_, normal) = (self.cursor.expect_word("to")?, self.successor()?);
        let (_, to) = (self.cursor.expect_word("unwind")?, self.successor()?);
        let Opcode::Call(call) =
            &mut self.code.function.blocks[call.block].insts[call.index as usize].opcode
        else {
            unreachable!("the latest call is a call")
        };
        // The real one is known once the `landingpad` has been read.
        call.handler = Some(HandlerId::from_u32(0));
        let (block, landings) = (self.code.block, self.landings(vec![normal, to.clone()]));
        let (pad, caught) = (
            landings[1],
            [self.address, Type::I32].map(|ty| self.code.function.values.opaque(ty)),
        );
        self.code
            .terminate(Terminator::Invoke, landings.into_iter().map(Edge::to));
        self.unwinding.invokes.push(Invoke {
            block,
            pad,
            caught,
            to,
        });
        Ok(result)
    }

    pub(super) fn landing_pad(&mut self) -> Result<Scalars> {
        let (block, ty) = (self.code.block, self.types.parse(&mut self.cursor)?);
        self.require(scalar_types(&ty.leaves(&self.start)?).eq([self.address, Type::I32]))?;
        let is_cleanup = self.eat_clause("cleanup");
        let mut clauses = Vec::new();
        loop {
            if self.eat_clause("catch") {
                let address = self.pointer()?;
                clauses.push(Clause::Catch(self.type_number(address)?));
            } else if self.eat_clause("filter") {
                let numbers = self
                    .operand()?
                    .into_iter()
                    .map(|address| self.type_number(address));
                clauses.push(Clause::Filter(numbers.collect::<Result<_>>()?));
            } else {
                break;
            }
        }
        clauses.extend((is_cleanup || clauses.is_empty()).then_some(Clause::Cleanup));
        let handler = self.exceptions()?.handlers.push(clauses);
        if block == BlockId::ENTRY || self.unwinding.handlers.insert(block, handler).is_some() {
            return Err(self
                .start
                .error("a `landingpad` must begin a block that an `invoke` unwinds to"));
        }
        Ok(smallvec![
            self.code.add_param(block, self.address),
            self.code.add_param(block, Type::I32)
        ])
    }

    fn eat_clause(&mut self, word: &str) -> bool {
        !self.cursor.is_label() && self.cursor.eat_word(word)
    }

    pub(super) fn resume(&mut self) -> Result<()> {
        let &[exception, _] = &self.operand()?[..] else {
            return Err(self.ill_typed());
        };
        self.require(self.code.ty(exception) == self.address)?;
        let callee = self.code.function.values.opaque(self.address);
        self.runtime.push((callee, "_Unwind_Resume".into()));
        self.code.push(
            Opcode::Call(Box::<Call>::default()),
            &[],
            &[callee, exception],
        );
        Ok(())
    }

    /// Gives each `invoke` its handler, once the pads' edges have their targets and the inputs of phis.
    pub(super) fn link_pads(&mut self) -> Result<()> {
        for Invoke {
            block,
            pad,
            caught,
            to,
        } in std::mem::take(&mut self.unwinding.invokes)
        {
            let blocks = &mut self.code.function.blocks;
            let edge = &mut blocks[pad].edges[0];
            let lacking =
                |place: Cursor| place.error(format!("block `%{}` has no `landingpad`", to.name));
            let &handler = self
                .unwinding
                .handlers
                .get(&edge.target)
                .ok_or_else(|| lacking(to.place))?;
            edge.args.extend(caught);
            // Unwinding is no part of the call's line.
            (blocks[pad].is_cold, blocks[pad].terminator_position) = (true, None);
            for inst in &mut blocks[block].insts {
                if let Opcode::Call(call) = &mut inst.opcode {
                    call.handler = call.handler.and(Some(handler));
                }
            }
            (self.code.block, self.code.position) = (pad, None);
            self.code
                .push(Opcode::Intrinsic(Intrinsic::Caught), &caught, &[]);
        }
        Ok(())
    }
}
