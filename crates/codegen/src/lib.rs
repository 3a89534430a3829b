//! Turns SSA into machine code. This crate is internal: use it through `dwarfsmith`.
//!
//! [`Route::legalise`] first rewrites the operations that the target lacks. What follows depends on
//! the kind of target:
//!
//! - On a register machine, [`Backend::allocate`] selects instructions and allocates registers.
//!   After frame lowering, [`Backend::encode`] makes finished code. These passes are shared, and a
//!   target only implements the traits `Legality`, `Machine` and `Encoder`.
//! - A target with unlimited locals, such as Wasm or PTX, goes from legal SSA straight to finished
//!   code in [`Direct::generate`].
//!
//! Invariant: no decision depends on bindings, positions or the numbers of values, so the code is
//! the same with debug information as without.

mod aarch64;
mod abi;
mod assemble;
pub mod c_abi;
mod check_conventions;
mod context;
mod declare;
mod direct_functions;
mod dispatch;
mod frequency;
pub mod inline_assembly;
mod layout;
mod legalise;
mod legality;
mod machine;
mod nvptx;
mod order;
mod regalloc;
mod regions;
mod register_class;
mod runtime;
mod select;
mod selected;
mod va_list;
mod wasm32;
mod x86_64;

use assemble::Encoder;
use check_conventions::check_conventions;
use context::Context;
use ir_core::target::Isa;
use ir_core::{Error, Module, allocated, finished, ssa};
pub use legalise::PlainRecipes;
use legality::Legality;
use machine::{Machine, MachineContext};
use order::Order;
pub use runtime::Runtime;

/// The code generator for a module's target.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    /// The target has a fixed set of registers, which must be allocated.
    Registers(Backend<'a>),
    /// The target has as many locals as a function needs.
    Direct(Direct<'a>),
}

impl<'a> Route<'a> {
    /// Fails if the target has no code generator, or has a calling convention that it cannot use.
    pub fn new(module: &'a Module, runtime: &'a Runtime) -> Result<Self, Error> {
        let Some(isa) = module.target.isa else {
            let name = &module.target.name;
            let message = format!("target `{name}` takes finished code only");
            return Err(Error::new(message));
        };
        match isa {
            Isa::X86_64 => Self::registers::<x86_64::Encoder>(module, runtime, &x86_64::X86_64),
            Isa::Aarch64 => Self::registers::<aarch64::Encoder>(module, runtime, &aarch64::Aarch64),
            Isa::Wasm32 => Ok(Self::Direct(Direct {
                context: Context::new(module, runtime, &wasm32::Wasm32),
                generate: wasm32::generate,
            })),
            Isa::Nvptx => Ok(Self::Direct(Direct {
                context: Context::new(module, runtime, &nvptx::Nvptx),
                generate: nvptx::generate,
            })),
        }
    }

    fn registers<E: Encoder>(
        module: &'a Module,
        runtime: &'a Runtime,
        machine: &'static dyn Machine,
    ) -> Result<Self, Error> {
        check_conventions(&module.target, machine)?;
        let legality: &dyn Legality = machine;
        Ok(Self::Registers(Backend {
            context: Context::new(module, runtime, legality),
            machine,
            assemble: assemble::assemble::<E>,
        }))
    }

    /// Rewrites the operations and types that the target lacks in terms of those that it has.
    pub fn legalise(self, function: &mut ssa::Function) -> Result<PlainRecipes, Error> {
        let context = match self {
            Self::Registers(backend) => backend.context,
            Self::Direct(direct) => direct.context,
        };
        legalise::legalise(function, context)
    }
}

/// The code generator of a target that needs no register allocator.
#[derive(Clone, Copy)]
pub struct Direct<'a> {
    context: Context<'a>,
    generate: fn(ssa::Function, PlainRecipes, Context) -> Result<finished::Function, Error>,
}

impl Direct<'_> {
    /// Makes finished code from legal SSA whose frame has been laid out.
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
    context: Context<'a>,
    machine: &'static dyn Machine,
    /// The assembler, instantiated with the target's encoder.
    assemble: fn(allocated::Function, MachineContext) -> finished::Function,
}

impl<'a> Backend<'a> {
    /// Selects instructions for legal SSA and allocates their registers.
    ///
    /// With `check`, an independent checker verifies the allocation.
    pub fn allocate(
        self,
        mut function: ssa::Function,
        recipes: PlainRecipes,
        check: bool,
    ) -> allocated::Function {
        let context = self.machine_context();
        select::expose_tail_calls(&mut function, context.target);
        dispatch::duplicate_dispatch(&mut function);
        order::split_edges(&mut function);
        let order = Order::of(&function);
        let selected = select::select(&mut function, &order, context);
        recipes.restore(&mut function.values);
        regalloc::allocate(function, selected, &order, context, check)
    }

    /// Puts the blocks of allocated code, whose frame has been lowered, in their final order.
    pub fn lay_out(self, function: &mut allocated::Function) {
        layout::lay_out(function);
    }

    /// Makes finished code from allocated code that has been laid out.
    pub fn encode(self, function: allocated::Function) -> finished::Function {
        (self.assemble)(function, self.machine_context())
    }

    fn machine_context(self) -> MachineContext<'a> {
        MachineContext {
            target: self.context.target,
            symbols: self.context.symbols,
            positions: self.context.positions,
            pieces: self.context.pieces,
            machine: self.machine,
        }
    }
}
