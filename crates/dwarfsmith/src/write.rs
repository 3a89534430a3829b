//! The three ways to write a module: as an object, as debug sections, or as an image for a JIT.

use dwarf_writer::{SeparateSections, ThreadLocals};
use ir_core::Function;

use crate::output::{Section, SplitObject};
use crate::pipeline::{Described, describe, with_threads};
use crate::{Error, ErrorKind, Module, Options, Symbol};

/// # Writing
impl Module {
    /// Compiles the module to the bytes of a relocatable object file, or for a GPU to PTX text.
    pub fn write_object(self, options: &Options) -> Result<Vec<u8>, Error> {
        let (object, _) = self.write_observed_object(options, false, |_| {})?;
        Ok(object)
    }

    /// Compiles the module to an object, and to a `.dwo` file with most of its DWARF. Store that
    /// where [`Options::split_dwarf_file`] says, which must be set.
    pub fn write_split_object(self, options: &Options) -> Result<SplitObject, Error> {
        if options.split_dwarf_file.is_none() {
            let message = "`write_split_object` needs `Options::split_dwarf_file`";
            return Err(Error::new(ErrorKind::Output, message));
        }
        let (object, dwo) = self.write_observed_object(options, true, |_| {})?;
        let dwo = dwo.expect("it was asked for");
        Ok(SplitObject { object, dwo })
    }

    /// Returns the object, and its `.dwo` file if that is wanted. It shows `observe` the compiled
    /// module before that is written.
    pub(crate) fn write_observed_object(
        self,
        options: &Options,
        wants_dwo: bool,
        observe: impl FnOnce(&Described) + Send,
    ) -> Result<(Vec<u8>, Option<Vec<u8>>), Error> {
        let separate = SeparateSections {
            functions: options.function_sections,
            data: options.data_sections,
        };
        with_threads(options, || {
            let described = describe(self, options)?;
            observe(&described);
            #[cfg(feature = "validate-wasm")]
            let validation = crate::wasm::Validation::new(&described, options);
            let (object, dwo) = described.write(|module, functions, dwarf| {
                if wants_dwo {
                    let files =
                        dwarf_writer::write_split_object(module, functions, dwarf, separate);
                    files.map(|(object, dwo)| (object, Some(dwo)))
                } else {
                    let object = dwarf_writer::write_object(module, functions, dwarf, separate);
                    object.map(|object| (object, None))
                }
            })?;
            #[cfg(feature = "validate-wasm")]
            validation.check(&object)?;
            Ok((object, dwo))
        })
    }

    /// Writes only the DWARF and `.eh_frame`, for an object writer of your own that holds the code
    /// and data.
    ///
    /// Each function is addressed by its symbol, so functions may lie in any order and any section.
    /// A thread-local variable gets a location only with [`Options::thread_local_relocations`].
    /// If a function has a personality, the sections that exceptions need come last.
    pub fn write_sections(self, options: &Options) -> Result<Vec<Section>, Error> {
        self.require_own_code()?;
        let thread_locals = if options.thread_local_relocations {
            ThreadLocals::Located
        } else {
            ThreadLocals::Unlocated
        };
        let sections = with_threads(options, || {
            describe(self, options)?.write(|module, functions, dwarf| {
                dwarf_writer::write_sections(module, functions, dwarf, thread_locals)
            })
        })?;
        Ok(sections.into_iter().map(Section::from_internal).collect())
    }

    /// Writes an ELF image that describes code which is already in memory, for debuggers, the
    /// unwinder and perf. Give the image to a `Registration`. It is ELF on macOS and Windows too,
    /// since debuggers read that from a JIT on every system.
    ///
    /// `address_of` returns the address of each function, of any data that is described, and of any
    /// personality and its table.
    /// A thread-local variable gets no location.
    pub fn write_image(
        mut self,
        options: &Options,
        address_of: impl Fn(Symbol) -> Option<u64>,
    ) -> Result<Vec<u8>, Error> {
        self.require_own_code()?;
        self.inner.target.use_elf();
        let address_of = |symbol| address_of(Symbol(symbol));
        // The callback need not be `Send`, so the writer stays on this thread.
        let described = with_threads(options, || describe(self, options))?;
        described.write(|module, functions, dwarf| {
            dwarf_writer::write_image(module, functions, dwarf, &address_of)
        })
    }

    /// Fails if any function is SSA code, since the caller would have no way to get its bytes.
    pub(crate) fn require_own_code(&self) -> Result<(), Error> {
        if !self.inner.assembly.pieces.is_empty() {
            let message =
                "the module has assembly, whose bytes only `write_object` and `load` give";
            return Err(Error::new(ErrorKind::Output, message));
        }
        let is_ssa = |function: &&Function| matches!(function, Function::Ssa(_));
        let Some(function) = self.inner.functions.iter().find(is_ssa) else {
            return Ok(());
        };
        let name = &self.inner.symbols[function.header().symbol].name;
        let message =
            format!("`{name}` is SSA code, whose bytes only `write_object` and `load` give");
        Err(Error::new(ErrorKind::Output, message))
    }
}
