//! The module that a client builds: its symbols, its data and its functions.

use ir_core::{Data, Relocation, RelocationKind, RelocationTarget, SymbolId};

use crate::build::{Builder, GivenFunctions};
use crate::source::Description;
use crate::symbols::Symbols;
use crate::value::mirror;
use crate::{Error, ErrorKind, Target};

/// Identifies a function or a piece of data that was declared in a [`Module`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub(crate) SymbolId);

mirror! {
    /// Which modules can see a [`Symbol`].
    Linkage for ir_core::Linkage {
        /// Only this module can see the symbol, and it has to define it.
        Internal,
        /// Every module can see the symbol. If this one does not define it, another has to.
        External,
        /// Every module can see the symbol. Another definition may replace this one, and a
        /// reference may stay unresolved.
        Weak,
        /// Like `Internal`, but the symbol is left out of an ELF object's symbol table. This suits
        /// string literals.
        Private,
    }
}

/// The contents of one object: symbols, data, functions, and a description of their source.
///
/// 1. Make one with [`new`](Self::new), and add the source's first [`file`](Self::file).
/// 2. Describe [types](#describing-types) and [functions](#describing-functions), and declare
///    [symbols](#symbols).
/// 3. Build each function, and [`define`](Self::define) it. That reports most of its mistakes.
/// 4. [Write](#writing) the module, which reports all other mistakes. While you develop, turn on
///    [`Options::verify`](crate::Options::verify).
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) inner: ir_core::Module,
    /// The locations and unwind rows of each function that came from a `RangeBuilder`.
    pub(crate) given: GivenFunctions,
    pub(crate) description: Description,
    pub(crate) symbols: Symbols,
}

impl Module {
    /// Makes an empty module for a target.
    pub fn new(target: Target) -> Self {
        Self {
            inner: ir_core::Module::new(target.0),
            given: GivenFunctions::default(),
            description: Description::default(),
            symbols: Symbols::default(),
        }
    }

    /// Returns a copy of the target that the module is for.
    pub fn target(&self) -> Target {
        Target(self.inner.target.clone())
    }

    /// Defines declared data by giving it its contents.
    pub fn define_data(&mut self, symbol: Symbol, contents: Contents) {
        self.inner.data.push(Data {
            align: contents.align,
            is_writable: contents.is_writable,
            is_mergeable: contents.is_mergeable,
            section: contents.section,
            bytes: contents.bytes,
            relocations: contents.relocations,
            ..Data::new(symbol.0, contents.size)
        });
    }

    /// Adds the function that a builder has built, or returns the first mistake in it.
    pub fn define(&mut self, mut builder: impl Builder) -> Result<(), Error> {
        let Symbol(symbol) = builder.symbol();
        if !self.inner.symbols.is_valid(symbol) {
            let message = "a function's symbol was declared in another module";
            return Err(Error::new(ErrorKind::Module, message));
        }
        builder.declare_callees(self);
        let finished = builder.finish(&mut self.inner);
        let name = &self.inner.symbols[symbol].name;
        let (function, given) = finished.map_err(|error| Error::in_function(error, name, None))?;
        if let Some(given) = given {
            self.given.insert(symbol, given);
        }
        self.inner.functions.push(function);
        Ok(())
    }
}

/// The contents of a piece of data, for [`Module::define_data`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Contents {
    /// Any bytes past these, up to `size`, are zero.
    bytes: Vec<u8>,
    size: u64,
    align: u32,
    is_writable: bool,
    is_mergeable: bool,
    section: Option<String>,
    relocations: Vec<Relocation>,
}

impl Contents {
    /// Makes read-only data with these bytes, aligned to `align` bytes.
    pub fn new(bytes: &[u8], align: u32) -> Self {
        Self {
            bytes: bytes.into(),
            ..Self::zeros(bytes.len() as u64, align)
        }
    }

    /// Makes read-only data of `size` zero bytes, aligned to `align` bytes.
    pub fn zeros(size: u64, align: u32) -> Self {
        Self {
            bytes: Vec::new(),
            size,
            align,
            is_writable: false,
            is_mergeable: false,
            section: None,
            relocations: Vec::new(),
        }
    }

    /// Lets the program change the data.
    pub fn writable(mut self) -> Self {
        self.is_writable = true;
        self
    }

    /// Says that nothing depends on the data's having an address of its own. The linker can then
    /// merge equal strings that are read-only and internal or private.
    pub fn mergeable(mut self) -> Self {
        self.is_mergeable = true;
        self
    }

    /// Puts the data in the section with this name.
    pub fn section(mut self, name: &str) -> Self {
        self.section = Some(name.into());
        self
    }

    /// Has the linker put the address of `symbol`, plus `addend`, at `offset`.
    pub fn address_at(mut self, offset: u64, symbol: Symbol, addend: i64) -> Self {
        self.relocations.push(Relocation {
            offset,
            kind: RelocationKind::Address,
            target: RelocationTarget::Symbol(symbol.0),
            addend,
        });
        self
    }
}
