//! What a function tells the unwinder, as the Itanium C++ ABI has it.
//!
//! A call that names a *handler* may unwind to a *pad* instead of returning. The pad receives the
//! exception and a *selector*, which says which of the handler's clauses applied.

use crate::{PrimaryMap, SymbolId};

index!(HandlerId, "handler");

/// The contents of one function's exception table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exceptions {
    /// The function that decides, during unwinding, whether a handler applies.
    pub personality: SymbolId,
    pub table: ExceptionTable,
    /// The type descriptors that clauses name by number, from 1. `None` matches every exception.
    pub types: Vec<Option<SymbolId>>,
    /// The clauses of each handler, in the order in which they are tried.
    pub handlers: PrimaryMap<HandlerId, Vec<Clause>>,
}

/// Where the table that the personality reads comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExceptionTable {
    /// We make it from the handlers. A function without pads then needs no personality either.
    Generated,
    /// A client has encoded it as this data.
    At(SymbolId),
    /// The personality needs none.
    Absent,
}

/// One test that a handler applies to an exception.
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
            table: ExceptionTable::Generated,
            types: Vec::new(),
            handlers: PrimaryMap::new(),
        }
    }

    /// The data in which a client has encoded the table, if it has.
    pub fn own_table(&self) -> Option<SymbolId> {
        match self.table {
            ExceptionTable::At(symbol) => Some(symbol),
            ExceptionTable::Generated | ExceptionTable::Absent => None,
        }
    }

    /// The number of a type, which is added if it is new.
    pub fn type_number(&mut self, ty: Option<SymbolId>) -> u32 {
        let known = self.types.iter().position(|&other| other == ty);
        let index = known.unwrap_or(self.types.len());
        if known.is_none() {
            self.types.push(ty);
        }
        index as u32 + 1
    }
}

impl Clause {
    /// The numbers of the types that the clause names.
    pub fn types(&self) -> &[u32] {
        match self {
            Self::Catch(number) => std::slice::from_ref(number),
            Self::Filter(numbers) => numbers,
            Self::Cleanup => &[],
        }
    }
}
