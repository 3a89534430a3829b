use ir_core::{Data, Function, Relocation, RelocationTarget, SymbolId, SymbolKind};
use rustc_hash::FxHashMap;

use crate::build::{Builder, Given};
use crate::output::{self, Section};
use crate::value::mirror;
use crate::{Error, ErrorKind, Options, Target, pipeline};

/// The name of a function or of some data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub(crate) SymbolId);

mirror! {
    /// Who can see a [`Symbol`].
    Linkage for ir_core::Linkage {
        /// Only this module, which has to define it.
        Internal,
        /// Every module. If this one does not define it, another has to.
        External,
        /// Every module. Another definition may replace this one, and a reference may stay unresolved.
        Weak,
    }
}

/// What goes into one object: symbols, data, functions, and a description of their source.
///
/// A mistake in a function is reported by [`define`](Self::define), or at the latest, like any other, when the
/// module is written.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) inner: ir_core::Module,
    /// For the functions that came with ready ranges.
    pub(crate) given: FxHashMap<SymbolId, Given>,
}

impl Module {
    /// An empty module.
    pub fn new(target: Target) -> Self {
        Self {
            inner: ir_core::Module::new(target.0),
            given: FxHashMap::default(),
        }
    }

    /// Declares a function, of this module or another. Each name can be declared once.
    pub fn declare_function(&mut self, name: &str, linkage: Linkage) -> Symbol {
        Symbol(self.inner.symbols.push(ir_core::Symbol::new(
            name,
            SymbolKind::Function,
            linkage.inner(),
        )))
    }

    /// Declares data, of this module or another.
    pub fn declare_data(&mut self, name: &str, linkage: Linkage) -> Symbol {
        Symbol(self.inner.symbols.push(ir_core::Symbol::new(
            name,
            SymbolKind::Data,
            linkage.inner(),
        )))
    }

    /// Gives data its contents.
    pub fn define_data(&mut self, symbol: Symbol, contents: Contents) {
        let Contents {
            bytes,
            size,
            align,
            is_writable,
            addresses,
        } = contents;
        let kind = ir_core::RelocationKind::Address;
        let relocation = |(offset, Symbol(symbol), addend)| Relocation {
            offset,
            kind,
            target: RelocationTarget::Symbol(symbol),
            addend,
        };
        let relocations = addresses.into_iter().map(relocation).collect();
        self.inner.data.push(Data {
            align,
            is_writable,
            bytes,
            relocations,
            ..Data::new(symbol.0, size)
        });
    }

    /// Adds a function from any of the three builders.
    pub fn define(&mut self, builder: impl Builder) -> Result<(), Error> {
        let symbol = builder.symbol().0;
        let Some(name) = self
            .inner
            .symbols
            .get(symbol)
            .map(|symbol| symbol.name.clone())
        else {
            return Err(Error::new(
                ErrorKind::Module,
                "a function's symbol was declared in another module",
            ));
        };
        let (function, given) = builder
            .finish(&mut self.inner)
            .map_err(|error| Error::in_function(error, &name, None))?;
        self.given.extend(given.map(|given| (symbol, given)));
        self.inner.functions.push(function);
        Ok(())
    }

    /// Compiles the module to the bytes of a relocatable object file, or for a GPU to PTX text.
    pub fn write_object(self, options: &Options) -> Result<Vec<u8>, Error> {
        let apart = dwarf_writer::SeparateSections {
            functions: options.function_sections,
            data: options.data_sections,
        };
        pipeline::describe(self, options)?.write(|module, functions, version| {
            dwarf_writer::write_object(module, functions, version, apart)
        })
    }

    /// Only the DWARF and `.eh_frame`, for an object writer of your own that holds the code and data.
    ///
    /// Each function is addressed by its symbol, so they may lie in any order and any section.
    pub fn write_sections(self, options: &Options) -> Result<Vec<Section>, Error> {
        self.require_own_code()?;
        Ok(pipeline::describe(self, options)?
            .write(dwarf_writer::write_sections)?
            .into_iter()
            .map(output::section)
            .collect())
    }

    /// An ELF file that describes code which is already in memory, for gdb's and lldb's JIT interface.
    ///
    /// `address_of` says where each function is, and any data that is described. Give it to a `Registration`.
    pub fn write_image(
        self,
        options: &Options,
        address_of: impl Fn(Symbol) -> Option<u64>,
    ) -> Result<Vec<u8>, Error> {
        self.require_own_code()?;
        let address_of = |symbol| address_of(Symbol(symbol));
        pipeline::describe(self, options)?.write(|module, functions, version| {
            dwarf_writer::write_image(module, functions, version, &address_of)
        })
    }

    fn require_own_code(&self) -> Result<(), Error> {
        match self
            .inner
            .functions
            .iter()
            .find(|function| matches!(function, Function::Ssa(_)))
        {
            Some(function) => {
                let name = &self.inner.symbols[function.header().symbol].name;
                Err(Error::new(
                    ErrorKind::Output,
                    format!("`{name}` is SSA code, whose bytes only `write_object` gives"),
                ))
            }
            None => Ok(()),
        }
    }
}

/// The bytes of some data.
#[derive(Clone, Debug)]
#[must_use]
pub struct Contents {
    bytes: Vec<u8>,
    size: u64,
    align: u32,
    is_writable: bool,
    addresses: Vec<(u64, Symbol, i64)>,
}

impl Contents {
    /// Read-only data, aligned to `align` bytes.
    pub fn new(bytes: &[u8], align: u32) -> Self {
        Self {
            bytes: bytes.into(),
            ..Self::zeros(bytes.len() as u64, align)
        }
    }

    /// The same for so many zeros.
    pub fn zeros(size: u64, align: u32) -> Self {
        Self {
            bytes: Vec::new(),
            size,
            align,
            is_writable: false,
            addresses: Vec::new(),
        }
    }

    /// Lets the program change it.
    pub fn writable(self) -> Self {
        Self {
            is_writable: true,
            ..self
        }
    }

    /// Has the linker put the address of `symbol`, plus `addend`, at `offset`.
    pub fn address_at(mut self, offset: u64, symbol: Symbol, addend: i64) -> Self {
        self.addresses.push((offset, symbol, addend));
        self
    }
}
