//! What a call or a function says about how its arguments are passed, beyond their types.

use smallvec::SmallVec;

use crate::HandlerId;
use crate::target::ConventionId;

/// How an argument is passed, where its type does not say enough. An argument that C extends to a
/// wider integer has been extended already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// The address of memory that is copied onto the stack. The callee gets the copy's address.
    ByValue { size: u32, align: u32 },
    /// The address at which the callee leaves its result.
    StructReturn,
    /// This and the next `count - 1` arguments go all in registers or all on the stack.
    Together { count: u32, align: u32 },
    /// This and the next `count - 1` arguments are one vector register of x86-64, 128 bits each
    /// from the low end. On the stack they have that register's size and alignment.
    Vector { count: u32 },
}

/// The parts of a function's type that the types of its arguments do not show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The arguments that are passed in a special way, sorted by their indices.
    pub passing: SmallVec<[(u32, Passing); 1]>,
    /// For a variadic function, how many arguments come before the `...`.
    pub fixed_arguments: Option<u32>,
    /// If the results come back in registers of AVX, how many `f128`s each register holds.
    pub vector_results: Option<u32>,
}

impl Signature {
    /// How the argument with this index is passed, if that is in a special way.
    pub fn passing(&self, argument: usize) -> Option<Passing> {
        let mut entries = self.passing.iter();
        let &(_, passing) = entries.find(|&&(index, _)| index as usize == argument)?;
        Some(passing)
    }
}

keywords! {
    /// Whether a call may, or must, become a jump.
    TailCall {
        Never = "notail",
        /// The callee does not touch the caller's frame.
        Allowed = "tail",
        Required = "musttail",
    }
}

/// All that a call instruction has besides its callee, arguments and results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub convention: ConventionId,
    pub signature: Signature,
    pub tail: TailCall,
    /// The callee is `setjmp`, or behaves like it.
    pub returns_twice: bool,
    /// If the call is indirect, the processor does not check that its target is marked.
    pub is_untracked: bool,
    /// No exception leaves the callee.
    pub never_unwinds: bool,
    /// The exceptions that stop at the pad, if this is the call of a
    /// [`Terminator::Invoke`](super::Terminator::Invoke).
    pub handler: Option<HandlerId>,
}

impl Default for Call {
    fn default() -> Self {
        Self {
            convention: ConventionId::DEFAULT,
            signature: Signature::default(),
            tail: TailCall::Never,
            returns_twice: false,
            is_untracked: false,
            never_unwinds: false,
            handler: None,
        }
    }
}
