//! What a client's own Wasm code needs of a module: signatures, imports, exports and globals, the
//! places of Wasm, and the DWARF of a module that the client links itself.

#[cfg(feature = "validate-wasm")]
mod validation;

use ir_core::target::Container;
use ir_core::{Prototype, Storage, SymbolKind};

#[cfg(feature = "validate-wasm")]
pub(crate) use self::validation::Validation;
use crate::pipeline::{describe, with_threads};
use crate::{Error, Linkage, Module, Options, Place, Symbol, Type};

/// The type and the first value of a Wasm global, for [`Module::declare_wasm_global`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct WasmGlobal(ir_core::WasmGlobal);

impl WasmGlobal {
    /// Begins a global that never changes, and that another module defines. The type must be
    /// `I32`, `I64`, `F32` or `F64`.
    pub fn new(ty: Type) -> Self {
        Self(ir_core::WasmGlobal {
            ty: ty.0,
            ..Default::default()
        })
    }

    /// Lets the program change the global.
    pub fn mutable(mut self) -> Self {
        self.0.is_mutable = true;
        self
    }

    /// Has this module define the global, with these bits as its first value.
    pub fn initial(mut self, bits: u64) -> Self {
        self.0.initial = Some(bits);
        self
    }
}

/// # Wasm's places
///
/// A call preserves locals and the operands below its arguments, and may overwrite any global. In a
/// `RangeBuilder`, a variable in a place has the [`Location::Value`](crate::Location::Value) of its
/// [`contents`](crate::RangeBuilder::contents). End the range of a call's operand where the call
/// begins, because an outer frame is stopped there and no longer has it.
impl Place {
    /// Returns the Wasm local with this index, as a place for values of a type. The parameters come
    /// first, and then the locals that the function's body declares.
    pub fn wasm_local(index: u32, ty: Type) -> Self {
        Self::low_in(Storage::Local(index), ty)
    }

    /// Returns an entry of the function's operand stack, as a place for values of a type. The bottom
    /// entry has the index 0. An instruction that pops an entry [clobbers](crate::Instruction::clobber)
    /// it.
    pub fn wasm_operand(index: u32, ty: Type) -> Self {
        Self::low_in(Storage::Operand(index), ty)
    }

    /// Returns a [Wasm global](Module::declare_wasm_global), as a place for values of a type.
    pub fn wasm_global(global: Symbol, ty: Type) -> Self {
        Self::low_in(Storage::Global(global.0), ty)
    }

    fn low_in(storage: Storage, ty: Type) -> Self {
        Self(ir_core::Place::low(storage, ty.0.bits()))
    }
}

/// # Your own Wasm code
///
/// The code that you give to a [`CodeBuilder`](crate::CodeBuilder) or a
/// [`RangeBuilder`](crate::RangeBuilder) is a function's whole body, without the size in front of
/// it: the declarations of its locals, its instructions, and the last `end`.
///
/// With [`Options::verify`] and the feature `validate-wasm`, an object's code is validated.
///
/// For [an object](Self::write_object), pad each index and address that the linker chooses to a
/// LEB128 number of five bytes, and `relocate` it with one of these types:
///
/// | Type | Name | Immediate of | Symbol |
/// |---|---|---|---|
/// | 0 | `R_WASM_FUNCTION_INDEX_LEB` | `call` | A function |
/// | 1 | `R_WASM_TABLE_INDEX_SLEB` | `i32.const` | A function, whose address is wanted |
/// | 3 | `R_WASM_MEMORY_ADDR_LEB` | A load or a store | Data |
/// | 4 | `R_WASM_MEMORY_ADDR_SLEB` | `i32.const` | Data |
/// | 6 | `R_WASM_TYPE_INDEX_LEB` | `call_indirect` | Any function with the wanted signature |
/// | 7 | `R_WASM_GLOBAL_INDEX_LEB` | `global.get` or `global.set` | A Wasm global |
///
/// ```
/// use dwarfsmith::{CodeBuilder, Encoding, Linkage, Module, Options, Place, Target, Type};
///
/// let mut module = Module::new(Target::from_triple("wasm32-unknown-unknown")?);
/// let file = module.file("same.c", ".");
/// let int = module.base_type("int", Encoding::Signed, 4);
/// let scope = module.function_scope("same", file, 1, Some(int));
/// let same = module.declare_function("same", Linkage::External);
/// module.set_wasm_signature(same, &[Type::I32], &[Type::I32]);
///
/// let local = Place::wasm_local(0, Type::I32);
/// let bottom = Place::wasm_operand(0, Type::I32);
/// let mut code = CodeBuilder::new(&module, same, Some(scope));
/// let x = code.argument(local);
/// code.bind(module.parameter(scope, "x", int, 1), x);
/// code.instruction(&[0]); // no more locals
/// code.at(scope.at(2, 3));
/// code.instruction(&[0x20, 0]).copy(bottom, local); // local.get 0
/// code.instruction(&[0x0b]); // end
/// module.define(code)?;
///
/// // Either write an object for wasm-ld,
/// let object = module.clone().write_object(&Options::default())?;
/// // or link the module yourself. Here the body follows a count and a size of one byte each.
/// let sections = module.write_wasm_sections(&Options::default(), |_| Some(2))?;
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
impl Module {
    /// Gives a function its Wasm type, in which each type must be `I32`, `I64`, `F32` or `F64`,
    /// or `I128` for a `v128`.
    ///
    /// A function of your own code needs this before it is [defined](Self::define). So does each
    /// function that its relocations name, unless that is SSA code of this module. A function
    /// that only gives a `call_indirect` its type is not imported.
    pub fn set_wasm_signature(&mut self, function: Symbol, parameters: &[Type], results: &[Type]) {
        let value_type = |&ty: &Type| match ty {
            Type::I128 => ir_core::Type::V128,
            _ => ty.0,
        };
        let inner = |types: &[Type]| types.iter().map(value_type).collect();
        if let Some(wasm) = self.wasm_symbol(function, "a signature") {
            wasm.is_exact = true;
            wasm.prototype = Some(Prototype {
                params: inner(parameters),
                results: inner(results),
                is_variadic: false,
            });
        }
    }

    /// Says that the host provides a function or a Wasm global, as `name` in `module`.
    pub fn set_wasm_import(&mut self, symbol: Symbol, module: &str, name: &str) {
        if let Some(wasm) = self.wasm_symbol(symbol, "an import name") {
            wasm.import_module = Some(module.into());
            wasm.import_name = Some(name.into());
        }
    }

    /// Exports a function or a Wasm global to the host. A global's `name` must be its symbol's.
    pub fn set_wasm_export(&mut self, symbol: Symbol, name: &str) {
        if let Some(wasm) = self.wasm_symbol(symbol, "an export name") {
            wasm.export_name = Some(name.into());
        }
    }

    /// Declares a Wasm global, and defines it if it has an [initial](WasmGlobal::initial) value.
    /// Declare each name only once. wasm-ld defines the mutable `I32` named `__stack_pointer`.
    ///
    /// The global is a [place](Place::wasm_global), and can hold a
    /// [global variable](Self::global_variable) of the source.
    pub fn declare_wasm_global(
        &mut self,
        name: &str,
        linkage: Linkage,
        global: WasmGlobal,
    ) -> Symbol {
        let symbol = self.declare(name, SymbolKind::WasmGlobal, linkage);
        self.inner.symbols[symbol.0].wasm.global = global.0;
        symbol
    }

    /// Writes the DWARF of a Wasm module that you have linked yourself, as custom sections with
    /// their headers. Append the result to the module.
    ///
    /// Each function's code must be as long as it is in your module, and needs no relocations.
    /// `locate` is asked about each symbol that the DWARF names, and returns:
    ///
    /// - for a function, the offset of its code in the contents of the Code section. The contents
    ///   begin with the number of bodies, and the code begins just after its body's size.
    /// - for a Wasm global, its index.
    /// - for data, its address.
    pub fn write_wasm_sections(
        self,
        options: &Options,
        locate: impl Fn(Symbol) -> Option<u32>,
    ) -> Result<Vec<u8>, Error> {
        self.require_own_code()?;
        let locate = |symbol| locate(Symbol(symbol));
        // The callback need not be `Send`, so the writer stays on this thread.
        let described = with_threads(options, || describe(self, options))?;
        described.write(|module, functions, dwarf| {
            dwarf_writer::write_wasm_sections(module, functions, dwarf, &locate)
        })
    }

    /// What Wasm says of a symbol that is to get a `property`. Records a mistake if it can have none.
    fn wasm_symbol(&mut self, symbol: Symbol, property: &str) -> Option<&mut ir_core::WasmSymbol> {
        let target = &self.inner.target;
        let mistake = match self.inner.symbols.get(symbol.0) {
            None => format!("a symbol with {property} was declared in another module"),
            Some(ir_core::Symbol { name, .. }) if target.container != Container::Wasm => {
                format!(
                    "`{name}` has {property}, and target `{}` is not Wasm",
                    target.name
                )
            }
            Some(ir_core::Symbol { name, kind, .. }) if *kind == SymbolKind::Data => {
                format!("data `{name}` cannot have {property}")
            }
            Some(_) => return Some(&mut self.inner.symbols[symbol.0].wasm),
        };
        self.record_mistake(mistake);
        None
    }
}
