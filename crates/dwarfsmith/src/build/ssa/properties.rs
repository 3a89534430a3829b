//! The properties of a whole function that only SSA code has, or that its builder sets.

use ir_core::{BodyKind, Protector};

use super::SsaBuilder;
use crate::value::mirror;

mirror! {
    /// What a function asks of the inliner, which runs under [`Options::optimise`](crate::Options).
    Inlining for ir_core::Inlining {
        /// Its calls stay calls.
        Never,
        /// It is inlined if it is small. This is the default.
        Allowed,
        /// It is inlined even if it is somewhat larger.
        Hinted,
        /// It is inlined whatever its size.
        Always,
    }
}

mirror! {
    /// How a function relates to those that other modules define under its name.
    Definition for BodyKind {
        /// If its symbol is weak, the linker may choose one that does something else, so it is not
        /// inlined. This is the default.
        Plain,
        /// They all do the same, so it may be inlined even if its symbol is weak.
        Equivalent,
        /// They all do the same, and each module that needs it has its own, so the optimiser drops
        /// it if it is unused. With a weak symbol and a [comdat](crate::Module::set_comdat), this
        /// suits an instance of a generic function.
        Discardable,
        /// Another module defines it. This body does the same, and is only there to be inlined.
        InlineOnly,
    }
}

/// Something that a function's frame can have, for [`SsaBuilder::set_frame_option`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FrameOption {
    /// The function sets up a frame pointer, which profilers follow.
    FramePointer,
    /// The function checks before it returns that no write has run past its slots, as under
    /// `-fstack-protector-all`.
    StackProtector,
    /// The function touches each page of the stack as its frame grows, so that it cannot jump over
    /// a guard page.
    StackProbes,
}

/// # Properties of the function
impl SsaBuilder {
    /// Aligns the function's first byte to `bytes`, which is a power of two. The default is 16.
    pub fn set_alignment(&mut self, bytes: u32) {
        self.draft.header.align = bytes;
    }

    /// Puts the function's code in the section with this name.
    pub fn set_section(&mut self, name: &str) {
        self.draft.header.section = Some(name.into());
    }

    /// Says how readily the function is inlined.
    pub fn set_inlining(&mut self, inlining: Inlining) {
        self.draft.header.inlining = inlining.inner();
    }

    /// Says how the function relates to those that other modules define under its name.
    pub fn set_definition(&mut self, definition: Definition) {
        self.draft.header.body = definition.inner();
    }

    /// Turns an option on. Each is off by default.
    pub fn set_frame_option(&mut self, option: FrameOption) {
        let header = &mut self.draft.header;
        let is_supported = match option {
            FrameOption::FramePointer => {
                header.wants_frame_pointer = true;
                self.features.has_registers
            }
            FrameOption::StackProtector => {
                header.protector = Some(Protector::Always);
                self.features.has_stack_protector
            }
            FrameOption::StackProbes => {
                header.probes_stack = true;
                self.features.has_registers
            }
        };
        if !is_supported {
            let message = format!("`{option:?}` is not supported on this target");
            self.draft.fail(message);
        }
    }
}
