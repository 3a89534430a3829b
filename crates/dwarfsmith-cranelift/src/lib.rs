//! Adds debug information to code that Cranelift 0.135 compiles: lines, types, parameters, locals
//! and unwind tables.
//!
//! 1. Make one [`DebugInfo`] for your module, and describe files, types and variables on its
//!    [`source`](DebugInfo::source).
//! 2. As you build each function, tell a [`FunctionInfo`] each statement's position and each value
//!    that a variable is given.
//! 3. Call [`DebugInfo::define_function`] in place of the module's own `define_function`.
//! 4. Add the result to your object, or register it for your JIT.
//!
//! [`FunctionInfo::keep_values`] keeps all variables visible, for a debug build. To compile a
//! function yourself, see [`FunctionInfo::prepare`].
//!
//! ```
//! use cranelift_codegen::ir::{AbiParam, InstBuilder, types};
//! use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
//! use cranelift_module::{Linkage, Module, default_libcall_names};
//! use cranelift_object::{ObjectBuilder, ObjectModule};
//! use dwarfsmith_cranelift::{DebugInfo, FunctionInfo, dwarfsmith::Encoding};
//!
//! # let flags = cranelift_codegen::settings::Flags::new(cranelift_codegen::settings::builder());
//! # let isa = cranelift_native::builder()?.finish(flags)?;
//! let mut module = ObjectModule::new(ObjectBuilder::new(isa, "twice", default_libcall_names())?);
//! let mut debug = DebugInfo::new(module.isa())?;
//! let source = debug.source();
//! let file = source.file("twice.c", ".");
//! let long = source.base_type("long", Encoding::Signed, 8);
//! let scope = source.function_scope("twice", file, 1, Some(long));
//! let parameter = source.parameter(scope, "x", long, 1);
//!
//! let mut context = module.make_context();
//! context.func.signature.params.push(AbiParam::new(types::I64));
//! context.func.signature.returns.push(AbiParam::new(types::I64));
//! let id = module.declare_function("twice", Linkage::Export, &context.func.signature)?;
//! let mut scratch = FunctionBuilderContext::new();
//! let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
//! let mut info = FunctionInfo::new(scope);
//! let entry = builder.create_block();
//! builder.append_block_params_for_function_params(entry);
//! builder.switch_to_block(entry);
//! let x = builder.block_params(entry)[0];
//! info.bind(&builder, parameter, x);
//! info.at(&mut builder, scope.at(2, 5));
//! let sum = builder.ins().iadd(x, x);
//! builder.ins().return_(&[sum]);
//! builder.seal_all_blocks();
//! builder.finalize(module.target_config());
//! debug.define_function(&mut module, id, &mut context, info)?;
//!
//! let mut product = module.finish();
//! debug.add_to_object(&mut product, &Default::default())?;
//! assert!(product.emit()?.windows(11).any(|bytes| bytes == b".debug_info"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The features `object` and `jit` add support for `cranelift-object` and `cranelift-jit`. Both are
//! on by default.

#![warn(missing_docs)]

mod architecture;
mod dataflow;
mod debug_info;
mod error;
mod function;
#[cfg(feature = "jit")]
mod jit;
mod keep;
mod labels;
mod locations;
#[cfg(feature = "object")]
mod macho;
#[cfg(feature = "object")]
mod object;
mod points;
mod prepare;
mod regions;
mod riscv;
mod unwind;

pub use debug_info::DebugInfo;
pub use dwarfsmith;
pub use error::Error;
pub use function::FunctionInfo;
pub use prepare::PreparedFunction;
