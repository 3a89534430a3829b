//! Exception handling: `invoke`, `landingpad` and `resume`.
//!
//! Each `invoke` gets a *pad* of its own: a helper block that receives the exception and jumps to
//! the block of the `landingpad`.
//!
//! Invariant: that block's last two parameters are the exception and the selector.

use ir_core::ssa::{Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Clause, Edge, Exceptions, HandlerId, Recipe, SymbolId, Type, ValueId};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::Body;
use super::edges::Successor;
use crate::Result;
use crate::types::{Scalars, scalar_types};

/// What has been read of a function's exception handling.
#[derive(Default)]
pub(super) struct Unwinding<'a> {
    invokes: Vec<Invoke<'a>>,
    /// The handler of each block that has a `landingpad`.
    handlers: FxHashMap<BlockId, HandlerId>,
    /// The selector for each `type_info` symbol, counted from 1. `None` catches every type.
    selectors: FxHashMap<Option<SymbolId>, u32>,
}

/// An `invoke` whose `landingpad` may not have been read yet.
struct Invoke<'a> {
    block: BlockId,
    pad: BlockId,
    /// The exception and the selector, as the pad receives them.
    caught: [ValueId; 2],
    unwinds_to: Successor<'a>,
}

impl Body<'_, '_> {
    /// The function's exception tables, which are made on first use.
    fn exception_tables(&mut self) -> Result<&mut Exceptions> {
        if self.code.function.header.exceptions.is_none() {
            let tables = Exceptions::new(self.personality()?);
            self.code.function.header.exceptions = Some(Box::new(tables));
        }
        let tables = self.code.function.header.exceptions.as_mut();
        Ok(tables.expect("the tables were just made"))
    }

    /// Reads the `personality` in the function's prototype.
    fn personality(&mut self) -> Result<SymbolId> {
        let Some(at) = self.definition.prototype.personality else {
            let message = "this instruction needs its function to have a `personality`";
            return Err(self.start.error(message));
        };
        let saved = self.cursor;
        self.cursor = at;
        let address = self.pointer()?;
        self.cursor = saved;
        let symbol = self.symbol_or_null(address)?;
        symbol.ok_or_else(|| at.expected("a function"))
    }

    /// The symbol at an address, or `None` for the null pointer.
    fn symbol_or_null(&self, address: ValueId) -> Result<Option<SymbolId>> {
        if let Recipe::Symbol(symbol, 0) = self.values().recipe(address) {
            return Ok(Some(symbol));
        }
        if self.values().as_constant(address) == Some(0) {
            return Ok(None);
        }
        let message = "a personality or an exception's type must be a global or `null`";
        Err(self.start.error(message))
    }

    /// The selector for the type whose `type_info` is at this address.
    pub(super) fn type_selector(&mut self, address: ValueId) -> Result<u32> {
        let type_info = self.symbol_or_null(address)?;
        let selectors = &mut self.unwinding.selectors;
        if let Some(&selector) = selectors.get(&type_info) {
            return Ok(selector);
        }
        let selector = selectors.len() as u32 + 1;
        selectors.insert(type_info, selector);
        self.exception_tables()?.types.push(type_info);
        Ok(selector)
    }

    pub(super) fn invoke(&mut self) -> Result<Option<Scalars>> {
        if !self.context.target.features.has_exceptions {
            let message = "exceptions are not supported on this target";
            return Err(self.start.error(message));
        }
        self.latest_call = None;
        let result = self.call("invoke")?;
        let Some(point) = self.latest_call else {
            let what = "an `invoke` of anything but a function";
            return Err(self.start.unsupported(what));
        };
        self.cursor.expect_word("to")?;
        let returns_to = self.successor()?;
        self.cursor.expect_word("unwind")?;
        let unwinds_to = self.successor()?;

        let inst = &mut self.code.function.blocks[point.block].insts[point.index as usize];
        let Opcode::Call(call) = &mut inst.opcode else {
            unreachable!("`latest_call` points at a call")
        };
        // This only marks the call. `resolve_landing_pads` puts in the real handler.
        call.handler = Some(HandlerId::from_u32(0));

        let targets = self.forwarding_blocks(vec![returns_to, unwinds_to.clone()]);
        let exception = self.code.function.values.opaque(self.address_type);
        let selector = self.code.function.values.opaque(Type::I32);
        self.unwinding.invokes.push(Invoke {
            block: self.code.block,
            pad: targets[1],
            caught: [exception, selector],
            unwinds_to,
        });
        let edges = targets.into_iter().map(Edge::to);
        self.code.terminate(Terminator::Invoke, edges);
        Ok(result)
    }

    pub(super) fn landing_pad(&mut self) -> Result<Scalars> {
        let block = self.code.block;
        let leaves = self.parse_type()?.leaves(&self.start)?;
        self.require(scalar_types(&leaves).eq([self.address_type, Type::I32]))?;
        let clauses = self.clauses()?;
        let handler = self.exception_tables()?.handlers.push(clauses);
        let earlier = self.unwinding.handlers.insert(block, handler);
        if block == BlockId::ENTRY || earlier.is_some() {
            let message = "a `landingpad` must begin a block that an `invoke` unwinds to";
            return Err(self.start.error(message));
        }
        let exception = self.code.add_param(block, self.address_type);
        let selector = self.code.add_param(block, Type::I32);
        Ok(smallvec![exception, selector])
    }

    /// Reads the clauses of a `landingpad`. A cleanup is written first, but is tried last.
    fn clauses(&mut self) -> Result<Vec<Clause>> {
        let is_cleanup = self.eat_clause_keyword("cleanup");
        let mut clauses = Vec::new();
        loop {
            if self.eat_clause_keyword("catch") {
                let address = self.pointer()?;
                clauses.push(Clause::Catch(self.type_selector(address)?));
            } else if self.eat_clause_keyword("filter") {
                let addresses = self.operand()?.into_iter();
                let selectors = addresses.map(|address| self.type_selector(address));
                clauses.push(Clause::Filter(selectors.collect::<Result<_>>()?));
            } else {
                break;
            }
        }
        if is_cleanup || clauses.is_empty() {
            clauses.push(Clause::Cleanup);
        }
        Ok(clauses)
    }

    /// Consumes a keyword, unless it is the label of a block, as `catch` and `cleanup` often are.
    fn eat_clause_keyword(&mut self, word: &str) -> bool {
        !self.cursor.is_label() && self.cursor.eat_word(word)
    }

    pub(super) fn resume(&mut self) -> Result<()> {
        let [exception, selector] = self.operand()?[..] else {
            return Err(self.type_error());
        };
        let caught = [exception, selector];
        self.require(self.have_types(&caught, &[self.address_type, Type::I32]))?;
        self.code
            .push(Opcode::Intrinsic(Intrinsic::Resume), &[], &caught);
        Ok(())
    }

    /// Gives each `invoke` its handler and fills in its pad. This comes after `resolve_edges`,
    /// which gives the pad's edge its target and the inputs of phis.
    pub(super) fn resolve_landing_pads(&mut self) -> Result<()> {
        let invokes = std::mem::take(&mut self.unwinding.invokes);
        for invoke in invokes {
            let blocks = &mut self.code.function.blocks;
            let pad = &mut blocks[invoke.pad];
            let Some(&handler) = self.unwinding.handlers.get(&pad.edges[0].target) else {
                let Successor { name, at } = invoke.unwinds_to;
                return Err(at.error(format!("block `%{name}` has no `landingpad`")));
            };
            pad.edges[0].args.extend(invoke.caught);
            pad.is_cold = true;
            // Unwinding is not part of the call's source line.
            pad.terminator_position = None;

            for inst in &mut blocks[invoke.block].insts {
                if let Opcode::Call(call) = &mut inst.opcode
                    && call.handler.is_some()
                {
                    call.handler = Some(handler);
                }
            }
            self.code.block = invoke.pad;
            self.code.position = None;
            let opcode = Opcode::Intrinsic(Intrinsic::Caught);
            self.code.push(opcode, &invoke.caught, &[]);
        }
        Ok(())
    }
}
