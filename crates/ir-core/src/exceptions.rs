//! What a function tells the unwinder, as the Itanium C++ ABI has it.
//!
//! A call that names a *handler* may unwind to a *pad* instead of returning. The pad receives the exception and
//! a *selector*, which says which of the handler's clauses applied.

use crate::{PrimaryMap, SymbolId};

index!(HandlerId, "handler");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exceptions {
    /// The function that decides, during unwinding, whether a handler applies.
    pub personality: SymbolId,
    /// What clauses name by number, counting from 1. `None` matches every exception.
    pub types: Vec<Option<SymbolId>>,
    /// Each has its clauses in the order that they are tried.
    pub handlers: PrimaryMap<HandlerId, Vec<Clause>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// Applies to an exception of this type. The selector is the type's number.
    Catch(u32),
    /// Applies to an exception of none of these types. The selector is negative.
    Filter(Vec<u32>),
    /// Applies to an exception that some caller will catch. The selector is 0.
    Cleanup,
}

impl Exceptions {
    pub fn new(personality: SymbolId) -> Self {
        Self {
            personality,
            types: Vec::new(),
            handlers: PrimaryMap::new(),
        }
    }
}

impl Clause {
    pub fn types(&self) -> &[u32] {
        match self {
            Self::Catch(number) => std::slice::from_ref(number),
            Self::Filter(numbers) => numbers,
            Self::Cleanup => &[],
        }
    }
}
