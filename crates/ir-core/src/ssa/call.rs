use smallvec::SmallVec;

use crate::HandlerId;
use crate::target::ConventionId;

/// How an argument travels, where its type does not say enough. One that C extends is already extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// The address of memory that is copied onto the stack. The callee gets the copy's address.
    ByValue { size: u32, align: u32 },
    /// The address at which the callee leaves its result.
    StructReturn,
    /// This and the next `count - 1` arguments go all in registers or all on the stack.
    Together { count: u32, align: u32 },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// Argument indices, in order, and how those travel.
    pub passing: SmallVec<[(u32, Passing); 1]>,
    /// For a variadic function, how many arguments come before the `...`.
    pub fixed_arguments: Option<u32>,
}

impl Signature {
    pub fn passing(&self, argument: usize) -> Option<Passing> {
        self.passing
            .iter()
            .find_map(|&(index, passing)| (index as usize == argument).then_some(passing))
    }
}

keywords! {
    TailCall {
        Never = "notail",
        /// The callee does not touch the caller's frame.
        Allowed = "tail",
        Required = "musttail",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub convention: ConventionId,
    pub signature: Signature,
    pub tail: TailCall,
    /// The callee is `setjmp` or like it.
    pub returns_twice: bool,
    /// For the call of an [`Terminator::Invoke`](super::Terminator::Invoke), which exceptions stop at its pad.
    pub handler: Option<HandlerId>,
}

impl Default for Call {
    fn default() -> Self {
        let signature = Signature::default();
        Self {
            convention: ConventionId::DEFAULT,
            signature,
            tail: TailCall::Never,
            returns_twice: false,
            handler: None,
        }
    }
}
