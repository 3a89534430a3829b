//! Exceptions, as the Itanium C++ ABI has them.
//!
//! In SSA a pad has one predecessor. So each `invoke` unwinds to a hidden pad of its own, which puts
//! the exception in hidden locals and jumps to the client's pad.

use ir_core::ssa::{Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Exceptions, HandlerId, PrimaryMap, SymbolId};
use rustc_hash::FxHashMap;

use super::{Local, Signature, SsaBuilder};
use crate::{Block, Symbol, Type, Value};

/// Which exceptions stop at a [landing pad](SsaBuilder::landing_pad).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clause {
    /// Catches the exceptions that the personality finds to match this descriptor. For C++ that is
    /// a `std::type_info`, such as `_ZTIi` for `int`.
    Catch(Symbol),
    /// Catches every exception.
    CatchAll,
    /// Stops any exception that a caller will catch, to clean up and then
    /// [`resume`](SsaBuilder::resume).
    Cleanup,
}

/// The function's exception table so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Unwinding {
    personality: Option<SymbolId>,
    /// The descriptors in the order of their selectors, which count from 1.
    types: Vec<Option<SymbolId>>,
    selectors: FxHashMap<Option<SymbolId>, u32>,
    handlers: PrimaryMap<HandlerId, Vec<ir_core::Clause>>,
    pads: FxHashMap<BlockId, HandlerId>,
    /// The locals for the exception that landed last, and for its selector.
    caught: Option<[Local; 2]>,
}

impl Unwinding {
    /// The selector of a clause that catches.
    fn catch_number(&mut self, clause: Clause) -> Option<u32> {
        let descriptor = match clause {
            Clause::Catch(symbol) => Some(symbol.0),
            Clause::CatchAll => None,
            Clause::Cleanup => return None,
        };
        let number = self.selectors.entry(descriptor).or_insert_with(|| {
            self.types.push(descriptor);
            self.types.len() as u32
        });
        Some(*number)
    }
}

/// # Exceptions
///
/// These follow the Itanium C++ ABI, as C++ and Rust do on ELF. Wasm and PTX have none. To throw,
/// call your runtime, such as `__cxa_throw` or `_Unwind_RaiseException`. An exception passes through
/// every call but an [`invoke`](Self::invoke).
///
/// ```
/// use dwarfsmith::{Clause, Linkage, Module, Signature, SsaBuilder, Target};
///
/// let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
/// let [personality, work, unlock, symbol] = ["__gxx_personality_v0", "work", "unlock", "guarded"]
///     .map(|name| module.declare_function(name, Linkage::External));
///
/// // Calls `work`, and then `unlock` even if that throws.
/// let mut function = SsaBuilder::new(&module, symbol, None, &[]);
/// function.set_personality(personality);
/// let [work, unlock] = [work, unlock].map(|callee| function.address_of(callee));
/// let pad = function.landing_pad(&[Clause::Cleanup]);
/// function.invoke(&Signature::new(), work, &[], pad);
/// function.call(unlock, &[], &[]);
/// function.ret(&[]);
///
/// function.switch_to(pad);
/// let (exception, selector) = function.caught();
/// function.call(unlock, &[], &[]);
/// function.resume(exception, selector);
/// module.define(function)?;
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
impl SsaBuilder {
    /// Names the function that the unwinder asks whether a landing pad applies, such as
    /// `__gxx_personality_v0`. dwarfsmith writes the table that it reads, in GCC's format.
    pub fn set_personality(&mut self, personality: Symbol) {
        self.unwinding.personality = Some(personality.0);
    }

    /// Adds an empty, [cold](Self::mark_cold) block that calls can unwind to. The current block
    /// stays the same.
    ///
    /// The clauses that catch are tried in order, and a cleanup last. List those of all enclosing
    /// `try` blocks too, since an exception that matches none leaves the function.
    pub fn landing_pad(&mut self, clauses: &[Clause]) -> Block {
        if !self.features.has_exceptions {
            self.draft
                .fail("exceptions are not supported on this target");
        } else if clauses.is_empty() {
            self.draft.fail("a landing pad has no clauses");
        }
        let unwinding = &mut self.unwinding;
        let numbers = clauses
            .iter()
            .filter_map(|&clause| unwinding.catch_number(clause));
        let mut tests: Vec<_> = numbers.map(ir_core::Clause::Catch).collect();
        if clauses.contains(&Clause::Cleanup) {
            tests.push(ir_core::Clause::Cleanup);
        }
        let handler = self.unwinding.handlers.push(tests);
        let pad = self.block();
        self.mark_cold(pad);
        self.unwinding.pads.insert(pad.0, handler);
        pad
    }

    /// Calls a function as [`call_as`](Self::call_as) does. If it returns, the current block goes
    /// on. If it throws what a [landing pad](Self::landing_pad) takes, control goes to that `pad`,
    /// with each local as it was at the call.
    pub fn invoke(
        &mut self,
        signature: &Signature,
        callee: Value,
        arguments: &[Value],
        pad: Block,
    ) -> Vec<Value> {
        let handler = self.unwinding.pads.get(&pad.0).copied();
        if handler.is_none() {
            self.draft
                .fail("`invoke` unwinds to a block that is no landing pad");
        }
        let made = self.make_call(signature, callee, arguments, handler);
        let on_return = self.block();
        let on_unwind = self.block();
        self.terminate(Terminator::Invoke, &[on_return, on_unwind]);
        self.mark_cold(on_unwind);
        self.aside(on_unwind, |this| {
            this.receive_exception();
            this.jump(pad);
        });
        if self.function.blocks[self.current].is_cold {
            self.mark_cold(on_return);
        }
        self.continuations[self.current] = Some(on_return.0);
        self.current = on_return.0;
        self.call_results(signature, made)
    }

    /// Returns the address of the exception that last reached one of this function's landing pads,
    /// and a [`Type::I32`] that is the [`selector`](Self::selector) of the clause that applied.
    pub fn caught(&mut self) -> (Value, Value) {
        let [exception, selector] = self.caught_locals();
        (self.get(exception), self.get(selector))
    }

    /// Returns the [`Type::I32`] constant by which [`caught`](Self::caught) tells that a clause
    /// applied. It is the same at every pad of the function.
    pub fn selector(&mut self, clause: Clause) -> Value {
        let number = self.unwinding.catch_number(clause).unwrap_or(0);
        self.integer(Type::I32, number.into())
    }

    /// Ends the current block by passing on what was [`caught`](Self::caught) for a cleanup.
    pub fn resume(&mut self, exception: Value, selector: Value) {
        self.add_inst(
            Opcode::Intrinsic(Intrinsic::Resume),
            &[],
            &[exception, selector],
        );
        self.unreachable();
    }

    fn caught_locals(&mut self) -> [Local; 2] {
        let locals = match self.unwinding.caught {
            Some(locals) => locals,
            None => [Type(self.address_type), Type::I32].map(|ty| self.declare(ty, None)),
        };
        *self.unwinding.caught.insert(locals)
    }

    fn receive_exception(&mut self) {
        let received = [self.address_type, Type::I32.0].map(|ty| self.draft.values.opaque(ty));
        self.add_inst(Opcode::Intrinsic(Intrinsic::Caught), &received, &[]);
        for (local, value) in self.caught_locals().into_iter().zip(received) {
            self.set(local, Value(value));
        }
    }

    /// Moves the exception table to the function's header.
    pub(super) fn finish_unwinding(&mut self) {
        let unwinding = std::mem::take(&mut self.unwinding);
        let Some(personality) = unwinding.personality else {
            if !unwinding.handlers.is_empty() {
                self.draft.fail("it has a landing pad, and no personality");
            }
            return;
        };
        self.draft.header.exceptions = Some(Box::new(Exceptions {
            types: unwinding.types,
            handlers: unwinding.handlers,
            ..Exceptions::new(personality)
        }));
    }
}
