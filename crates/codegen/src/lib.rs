//! Internal: use it through `dwarfsmith`. Turns SSA into machine code.
//!
//! [`Route::legalise`] rewrites what the machine cannot do. On a register machine, [`Backend::allocate`] then
//! selects instructions and gives them registers, and after frame lowering [`Backend::encode`] makes finished
//! code. All of that is written once: a target only answers the questions of `machine::Machine`. A machine
//! with as many locals as it likes goes from legal SSA straight to finished code, in [`Direct::generate`].
//!
//! Invariant: no decision depends on bindings, positions, or the numbers of values, so the code is the same
//! with debug information as without.

mod aarch64;
mod abi;
mod assemble;
mod declare;
mod legalise;
mod machine;
mod nvptx;
mod order;
mod registers;
mod runtime;
mod select;
mod wasm32;
mod x86_64;

use ir_core::target::{Isa, Target};
use ir_core::{Error, Module, PrimaryMap, Symbol, SymbolId, allocated, finished, ssa};
use legalise::Legality;
pub use legalise::PlainRecipes;
use machine::Machine;
pub use runtime::Runtime;

/// The way from SSA to finished code that a module's target takes.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    Registers(Backend<'a>),
    Direct(Direct<'a>),
}

impl<'a> Route<'a> {
    pub fn new(module: &'a Module, runtime: &'a Runtime) -> Result<Self, Error> {
        let (target, symbols) = (&module.target, &module.symbols);
        let registers = |machine| {
            abi::check_conventions(target, machine).map(|()| {
                Self::Registers(Backend {
                    target,
                    symbols,
                    runtime,
                    machine,
                })
            })
        };
        let direct = |machine, generate| {
            Self::Direct(Direct {
                context: Context {
                    target,
                    symbols,
                    runtime,
                    machine,
                },
                generate,
            })
        };
        match target.isa {
            Some(Isa::X86_64) => registers(&x86_64::X86_64),
            Some(Isa::Aarch64) => registers(&aarch64::Aarch64),
            Some(Isa::Wasm32) => Ok(direct(&wasm32::Wasm32, wasm32::generate)),
            Some(Isa::Nvptx) => Ok(direct(&nvptx::Nvptx, nvptx::generate)),
            None => Err(Error::new(format!(
                "target `{}` takes finished code only",
                target.name
            ))),
        }
    }

    pub fn legalise(self, function: &mut ssa::Function) -> Result<PlainRecipes, Error> {
        let context = match self {
            Self::Registers(Backend {
                target,
                symbols,
                runtime,
                machine,
            }) => Context {
                target,
                symbols,
                runtime,
                machine,
            },
            Self::Direct(direct) => direct.context,
        };
        legalise::legalise(function, context)
    }
}

/// What all functions of a module are compiled with, on any machine.
#[derive(Clone, Copy)]
struct Context<'a> {
    target: &'a Target,
    symbols: &'a PrimaryMap<SymbolId, Symbol>,
    runtime: &'a Runtime,
    machine: &'static dyn Legality,
}

/// The code generator of a machine that needs no register allocator.
#[derive(Clone, Copy)]
pub struct Direct<'a> {
    context: Context<'a>,
    generate: fn(ssa::Function, PlainRecipes, Context) -> Result<finished::Function, Error>,
}

impl Direct<'_> {
    /// Takes legal code whose frame has been laid out.
    pub fn generate(
        self,
        function: ssa::Function,
        recipes: PlainRecipes,
    ) -> Result<finished::Function, Error> {
        (self.generate)(function, recipes, self.context)
    }
}

/// The code generator of a register machine.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    target: &'a Target,
    symbols: &'a PrimaryMap<SymbolId, Symbol>,
    runtime: &'a Runtime,
    machine: &'static dyn Machine,
}

impl Backend<'_> {
    /// With `check`, the register allocator's own checker goes over its result.
    pub fn allocate(
        self,
        mut function: ssa::Function,
        recipes: PlainRecipes,
        check: bool,
    ) -> allocated::Function {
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
