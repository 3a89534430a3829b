//! The three ways to make a function.

mod code;
mod draft;
mod ranges;
#[cfg(feature = "ssa")]
mod ssa;

pub use code::{Call, CodeBuilder, Instruction};
pub use ranges::{Location, RangeBuilder};
pub(crate) use sealed::Given;
#[cfg(feature = "ssa")]
pub use ssa::{Local, SsaBuilder};

/// One of the function builders, for [`Module::define`](crate::Module::define).
pub trait Builder: sealed::Finish {}

#[allow(
    unreachable_pub,
    reason = "a public trait's methods are hidden by being here"
)]
mod sealed {
    use ir_core::{Error, Function, Locations, Module};

    /// What a client has worked out for itself.
    #[derive(Clone, Debug)]
    pub struct Given {
        pub locations: Locations,
        pub unwind: Vec<frame_lowering::UnwindRow>,
    }

    pub trait Finish {
        fn symbol(&self) -> crate::Symbol;

        /// Adds the function's positions to the module.
        fn finish(self, module: &mut Module) -> Result<(Function, Option<Given>), Error>;
    }
}

/// Replaces each relocation number that a client gave with its meaning, where the target knows it.
fn name_relocations(code: &mut ir_core::finished::Chunk, target: &ir_core::target::Target) {
    for relocation in &mut code.relocations {
        if let ir_core::RelocationKind::Numbered(number) = relocation.kind {
            relocation.kind = target.container.relocation_kind(number);
        }
    }
}
