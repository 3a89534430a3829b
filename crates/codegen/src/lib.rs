//! Internal: use it through `dwarfsmith`. Turns SSA into machine code.
//!
//! [`Backend::legalise`] rewrites what the machine cannot do, [`Backend::allocate`] selects instructions and
//! gives them registers, and after frame lowering [`Backend::encode`] makes finished code. All of that is
//! written once: a target only answers the questions of [`machine::Machine`].
//!
//! Invariant: no decision depends on bindings, positions, or the numbers of values, so the code is the same
//! with debug information as without.

mod abi;
mod assemble;
mod legalise;
mod machine;
mod order;
mod registers;
mod runtime;
mod select;
mod x86_64;

use ir_core::target::{Isa, Target};
use ir_core::{Error, Module, PrimaryMap, Symbol, SymbolId, allocated, finished, ssa};
pub use legalise::PlainRecipes;
use machine::Machine;
pub use runtime::Runtime;

/// What all functions of a module are compiled with.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    target: &'a Target,
    symbols: &'a PrimaryMap<SymbolId, Symbol>,
    runtime: &'a Runtime,
    machine: &'static dyn Machine,
}

impl<'a> Backend<'a> {
    pub fn new(module: &'a Module, runtime: &'a Runtime) -> Result<Self, Error> {
        let machine = match module.target.isa {
            Some(Isa::X86_64) => &x86_64::X86_64,
            None => return Err(Error::new(format!("target `{}` takes finished code only", module.target.name))),
        };
        Ok(Self { target: &module.target, symbols: &module.symbols, runtime, machine })
    }

    pub fn legalise(self, function: &mut ssa::Function) -> Result<PlainRecipes, Error> {
        legalise::legalise(function, self)
    }

    /// With `check`, the register allocator's own checker goes over its result.
    pub fn allocate(self, mut function: ssa::Function, recipes: PlainRecipes, check: bool) -> allocated::Function {
        order::split_edges(&mut function);
        let order = order::Order::of(&function);
        let selected = select::select(&mut function, &order, self);
        recipes.restore(&mut function.values);
        registers::allocate(function, selected, &order, self, check)
    }

    pub fn encode(self, function: allocated::Function) -> finished::Function {
        assemble::assemble(function, self)
    }
}
