//! The three ways to make a function: from SSA, from machine code with its effects, and from
//! machine code with its location ranges.
//!
//! Invariant: a builder's methods neither fail nor panic, whatever they are given. The first misuse
//! is recorded, and [`Module::define`](crate::Module::define) reports it.

mod call;
mod code;
mod decoding;
mod draft;
mod given;
mod machine_code;
mod memory;
mod ranges;
#[cfg(feature = "ssa")]
mod ssa;
mod wasm;

pub use call::Call;
pub use code::{CodeBuilder, Instruction};
pub(crate) use given::GivenFunctions;
pub use ranges::{Location, RangeBuilder};
pub(crate) use sealed::Given;
#[cfg(feature = "ssa")]
pub use ssa::{
    Atomic, Checked, Clause, Definition, FrameOption, Inlining, Intrinsic, Layout, Local, Math,
    Order, Signature, SsaBuilder,
};

/// Any of the function builders, which [`Module::define`](crate::Module::define) takes.
///
/// The trait is sealed, so no other crate can implement it.
pub trait Builder: sealed::Finish {}

#[allow(
    unreachable_pub,
    reason = "a public trait's methods are hidden by being here"
)]
mod sealed {
    use frame_lowering::UnwindRow;
    use ir_core::{Error, Function, Locations, Module};

    use crate::Symbol;

    /// The locations and unwind rows that a client gave, which replace our own analyses.
    #[derive(Clone, Debug)]
    pub struct Given {
        pub locations: Locations,
        pub unwind: Vec<UnwindRow>,
    }

    pub trait Finish {
        /// The symbol of the function that is being built.
        fn symbol(&self) -> Symbol;

        /// Declares the functions that the code calls without the client's having named them.
        fn declare_callees(&mut self, _: &mut crate::Module) {}

        /// Checks the function and returns it, after adding its source positions to `module`.
        fn finish(self, module: &mut Module) -> Result<(Function, Option<Given>), Error>;
    }
}
