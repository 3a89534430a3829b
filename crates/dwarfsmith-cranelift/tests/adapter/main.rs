//! The adapter's tests that need no debugger. Those in `fixtures/cranelift` ask gdb and lldb.

mod data;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod jit;
mod linkage;
mod prepared;

use cranelift_codegen::Context;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Value};
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use dwarfsmith::{Encoding, Variable};
use dwarfsmith_cranelift::{DebugInfo, FunctionInfo};

fn optimising(isa: isa::Builder) -> OwnedTargetIsa {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed").unwrap();
    isa.finish(settings::Flags::new(flags)).unwrap()
}

fn host() -> OwnedTargetIsa {
    optimising(cranelift_native::builder().unwrap())
}

/// A function that is being built, whose one parameter is `x`.
struct Body<'a> {
    builder: FunctionBuilder<'a>,
    info: FunctionInfo,
    x: Variable,
    argument: Value,
}

/// Builds a function from `i64` to `i64` in the file `f.c`. `body` gives its result.
fn build(
    debug: &mut DebugInfo,
    isa: &dyn TargetIsa,
    body: impl FnOnce(&mut Body) -> Value,
) -> (Context, FunctionInfo) {
    let source = debug.source();
    let file = source.file("f.c", ".");
    let long = source.base_type("long", Encoding::Signed, 8);
    let scope = source.function_scope("f", file, 1, Some(long));
    let x = source.parameter(scope, "x", long, 1);

    let mut context = Context::new();
    let signature = &mut context.func.signature;
    signature.call_conv = isa.default_call_conv();
    signature.params.push(AbiParam::new(I64));
    signature.returns.push(AbiParam::new(I64));
    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let argument = builder.block_params(entry)[0];
    let mut info = FunctionInfo::new(scope);
    info.bind(&builder, x, argument);
    info.at(&mut builder, scope.at(2, 1));

    let mut function = Body {
        builder,
        info,
        x,
        argument,
    };
    let result = body(&mut function);
    function.builder.ins().return_(&[result]);
    function.builder.seal_all_blocks();
    function.builder.finalize(isa.frontend_config());
    let info = function.info;
    (context, info)
}

/// Calls the argument, which is the address of a function of the same type.
fn call_argument(body: &mut Body) -> Value {
    let signature = body.builder.func.signature.clone();
    let signature = body.builder.import_signature(signature);
    let callee = body.argument;
    let call = body
        .builder
        .ins()
        .call_indirect(signature, callee, &[callee]);
    body.builder.inst_results(call)[0]
}
