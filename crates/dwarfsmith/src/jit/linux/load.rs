//! Compiles a module into the memory of this process.

use std::ffi::CString;

use dwarf_writer::{DwarfOptions, Function, Machine};
use ir_core::{BodyKind, EntityRef, SecondaryMap, SymbolId};

use super::memory::{Memory, Protected, page_size};
use super::{Origin, UnwindTables};
use crate::jit::batches::Member;
use crate::pipeline::{describe, with_threads};
use crate::{Error, ErrorKind, Module, Options, Registration, Symbol, Target};

/// The code and data of a [`Module`], in memory and ready to run. Debuggers and the unwinder know
/// of the code.
///
/// Dropping this frees the memory. By then no thread may be running the code, and nothing may use
/// its addresses again.
#[derive(Debug)]
#[must_use = "the code is freed when this is dropped"]
pub struct LoadedModule {
    /// This comes first, so that it is dropped before the code that it describes.
    registration: Registration,
    addresses: Vec<Option<u64>>,
    _memory: Protected,
}

impl LoadedModule {
    /// Returns the address of a function or of data that the module defines. An internal symbol may
    /// have none after [optimisation](Options::optimise).
    pub fn address_of(&self, symbol: Symbol) -> Option<*const u8> {
        let address = (*self.addresses.get(symbol.0.index())?)?;
        Some(std::ptr::with_exposed_provenance(address as usize))
    }

    /// Returns the code's registration, for [`Jitdump::record`](crate::Jitdump::record).
    pub fn registration(&self) -> &Registration {
        &self.registration
    }
}

/// # Running
impl Module {
    /// Compiles the module into the memory of this process, on x86-64 or AArch64 Linux. Its target
    /// has to be [that machine](Target::host).
    ///
    /// `resolve` returns the address of each symbol that the code uses and the module does not
    /// define, which may lie at any distance. The code generator adds calls of its own, such as to
    /// `memcpy`, and [`process_symbol`] finds those. A weak symbol needs no address.
    ///
    /// Thread-locals, ifuncs, constructors and destructors are refused.
    ///
    /// ```
    /// # #[cfg(feature = "ssa")] {
    /// use dwarfsmith::{Linkage, Module, Options, SsaBuilder, Target, Type, process_symbol};
    ///
    /// let mut module = Module::new(Target::host()?);
    /// let labs = module.declare_function("labs", Linkage::External);
    /// let magnitude = module.declare_function("magnitude", Linkage::External);
    /// let mut code = SsaBuilder::new(&module, magnitude, None, &[Type::I64]);
    /// let number = code.parameter(Type::I64);
    /// let callee = code.address_of(labs);
    /// let results = code.call(callee, &[number], &[Type::I64]);
    /// code.ret(&results);
    /// module.define(code)?;
    ///
    /// let loaded = module.load(&Options::default(), process_symbol)?;
    /// let address = loaded.address_of(magnitude).unwrap();
    /// // SAFETY: the function has this type, and `loaded` outlives the call.
    /// let magnitude: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(address) };
    /// assert_eq!(magnitude(-7), 7);
    /// # }
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn load(
        mut self,
        options: &Options,
        mut resolve: impl FnMut(&str) -> Option<*const u8>,
    ) -> Result<LoadedModule, Error> {
        let machine = host_machine(&self.inner.target)?;
        assume_imports_are_far(&mut self.inner);
        // The callback need not be `Send`, so the linker stays on this thread.
        let described = with_threads(options, || describe(self, options))?;
        let mut resolve = |name: &str| Some(resolve(name)?.expose_provenance() as u64);
        described
            .write(|module, functions, dwarf| link(module, functions, dwarf, machine, &mut resolve))
    }
}

/// Returns the address of a symbol that the program or one of its shared libraries exports, as
/// `dlsym` does. It suits [`Module::load`].
#[allow(unsafe_code, reason = "the dynamic linker has only a C interface")]
pub fn process_symbol(name: &str) -> Option<*const u8> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address.cast_const().cast())
}

/// The machine that we run on, if `target` is that too.
fn host_machine(target: &ir_core::target::Target) -> Result<Machine, Error> {
    let host = Target::host()?.0;
    match Machine::of(target) {
        Some(machine) if host.container == target.container => Ok(machine),
        _ => {
            let name = &target.name;
            let message = format!("code for target `{name}` cannot run on `{}`", host.name);
            Err(Error::new(ErrorKind::Target, message))
        }
    }
}

/// The input may expect a linker to put other objects' symbols near its code. We cannot.
fn assume_imports_are_far(module: &mut ir_core::Module) {
    let mut is_defined = SecondaryMap::<SymbolId, bool>::new();
    for function in &module.functions {
        let header = function.header();
        is_defined[header.symbol] = header.body != BodyKind::InlineOnly;
    }
    for data in &module.data {
        is_defined[data.symbol] = true;
    }
    for (id, symbol) in module.symbols.iter_mut() {
        let may_be_imported = !symbol.linkage.is_local() && symbol.alias_of.is_none();
        if may_be_imported && !is_defined[id] {
            symbol.is_near = false;
        }
    }
}

fn link(
    module: &ir_core::Module,
    functions: &[Function],
    dwarf: Option<&DwarfOptions>,
    machine: Machine,
    resolve: &mut dyn FnMut(&str) -> Option<u64>,
) -> Result<LoadedModule, ir_core::Error> {
    let no_memory = |error| ir_core::Error::new(format!("cannot get memory for code: {error}"));
    let mut program = dwarf_writer::lay_out(module, functions, machine, page_size(), resolve)?;
    let mut memory = Memory::new(program.size(), program.align()).map_err(no_memory)?;
    let address = memory.address();
    program.link(memory.bytes(), address)?;
    let memory = memory.protect(program.segments()).map_err(no_memory)?;

    let image = dwarf_writer::write_program_image(module, functions, dwarf, &program)?;
    let symbols = module.symbols.keys();
    Ok(LoadedModule {
        registration: Registration {
            _tables: UnwindTables::register(&image, Origin::Loader),
            member: Member::new(image),
        },
        addresses: symbols.map(|symbol| program.definition(symbol)).collect(),
        _memory: memory,
    })
}
