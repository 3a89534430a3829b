//! The front end of both examples. The lines that mention `debug`, `source` or `info` are all that
//! it adds to plain Cranelift. It compiles this program:
//!
//! ```c
//!  1  long square(long side) {
//!  2      return side * side;
//!  3  }
//!  4  int main(int count) {
//!  5      long total = 0;
//!  6      long last[2];
//!  7      for (long step = count; step < 5; step++) {
//!  8          last[1] = step;
//!  9          total += square(step);
//! 10      }
//! 11      return total - 30;
//! 12  }
//! ```

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, StackSlotData, StackSlotKind, Type, Value};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Linkage, Module};
use dwarfsmith_cranelift::dwarfsmith::{Encoding, Scope, Variable};
use dwarfsmith_cranelift::{DebugInfo, FunctionInfo};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The host's architecture, with Cranelift's optimiser on.
pub(crate) fn optimising_isa(is_pic: bool) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("is_pic", &is_pic.to_string())?;
    Ok(cranelift_native::builder()?.finish(settings::Flags::new(flags))?)
}

/// The program's scopes and variables.
struct Program {
    square_scope: Scope,
    side: Variable,
    main_scope: Scope,
    count: Variable,
    total: Variable,
    last: Variable,
    loop_scope: Scope,
    step: Variable,
}

/// Compiles both functions, and returns `main`.
pub(crate) fn compile(module: &mut impl Module, debug: &mut DebugInfo) -> Result<FuncId> {
    let program = describe(debug);
    let scope = program.square_scope;
    let square = define(
        module,
        debug,
        "square",
        scope,
        I64,
        |_, builder, info, side| build_square(builder, info, &program, side),
    )?;
    let scope = program.main_scope;
    define(
        module,
        debug,
        "main",
        scope,
        I32,
        |module, builder, info, count| build_main(module, builder, info, &program, square, count),
    )
}

fn describe(debug: &mut DebugInfo) -> Program {
    let source = debug.source();
    let file = source.file("squares.c", ".");
    let int = source.base_type("int", Encoding::Signed, 4);
    let long = source.base_type("long", Encoding::Signed, 8);
    let pair = source.array_type(long, 2);

    let square_scope = source.function_scope("square", file, 1, Some(long));
    let side = source.parameter(square_scope, "side", long, 1);

    let main_scope = source.function_scope("main", file, 4, Some(int));
    let count = source.parameter(main_scope, "count", int, 4);
    let total = source.variable(main_scope, "total", long, 5);
    let last = source.variable(main_scope, "last", pair, 6);
    let loop_scope = source.block_scope(main_scope);
    let step = source.variable(loop_scope, "step", long, 7);
    Program {
        square_scope,
        side,
        main_scope,
        count,
        total,
        last,
        loop_scope,
        step,
    }
}

fn build_square(
    builder: &mut FunctionBuilder,
    info: &mut FunctionInfo,
    program: &Program,
    side: Value,
) -> Value {
    info.bind(builder, program.side, side);
    info.at(builder, program.square_scope.at(2, 5));
    builder.ins().imul(side, side)
}

fn build_main(
    module: &mut impl Module,
    builder: &mut FunctionBuilder,
    info: &mut FunctionInfo,
    program: &Program,
    square: FuncId,
    count: Value,
) -> Value {
    let total = builder.declare_var(I64);
    let step = builder.declare_var(I64);
    // The array has 16 bytes, and is aligned to 2^3.
    let last = StackSlotData::new(StackSlotKind::ExplicitSlot, 16, 3);
    let last = builder.create_sized_stack_slot(last);
    let test = builder.create_block();
    let body = builder.create_block();
    let end = builder.create_block();
    info.bind(builder, program.count, count);
    info.bind_slot(program.last, last);

    // long total = 0;
    info.at(builder, program.main_scope.at(5, 5));
    let zero = builder.ins().iconst(I64, 0);
    builder.def_var(total, zero);
    info.bind(builder, program.total, zero);

    // long step = count;
    info.at(builder, program.loop_scope.at(7, 10));
    let first_step = builder.ins().sextend(I64, count);
    builder.def_var(step, first_step);
    info.bind(builder, program.step, first_step);
    builder.ins().jump(test, &[]);

    // step < 5;
    builder.switch_to_block(test);
    let this_step = builder.use_var(step);
    let limit = builder.ins().iconst(I64, 5);
    let goes_on = builder.ins().icmp(IntCC::SignedLessThan, this_step, limit);
    builder.ins().brif(goes_on, body, &[], end, &[]);

    // last[1] = step;
    builder.switch_to_block(body);
    info.at(builder, program.loop_scope.at(8, 9));
    builder.ins().stack_store(I64, this_step, last, 8);

    // total += square(step);
    info.at(builder, program.loop_scope.at(9, 9));
    let callee = module.declare_func_in_func(square, builder.func);
    let call = builder.ins().call(callee, &[this_step]);
    let squared = builder.inst_results(call)[0];
    let old_total = builder.use_var(total);
    let new_total = builder.ins().iadd(old_total, squared);
    builder.def_var(total, new_total);
    info.bind(builder, program.total, new_total);

    // step++
    info.at(builder, program.loop_scope.at(7, 39));
    let one = builder.ins().iconst(I64, 1);
    let next_step = builder.ins().iadd(this_step, one);
    builder.def_var(step, next_step);
    info.bind(builder, program.step, next_step);
    builder.ins().jump(test, &[]);

    // return total - 30;
    builder.switch_to_block(end);
    info.at(builder, program.main_scope.at(11, 5));
    let final_total = builder.use_var(total);
    let expected = builder.ins().iconst(I64, 30);
    let difference = builder.ins().isub(final_total, expected);
    builder.ins().ireduce(I32, difference)
}

/// Defines a function whose one parameter and result have type `ty`. `body` is given the argument,
/// and builds the value to return.
fn define<M: Module>(
    module: &mut M,
    debug: &mut DebugInfo,
    name: &str,
    scope: Scope,
    ty: Type,
    body: impl FnOnce(&mut M, &mut FunctionBuilder, &mut FunctionInfo, Value) -> Value,
) -> Result<FuncId> {
    let mut context = module.make_context();
    context.func.signature.params.push(AbiParam::new(ty));
    context.func.signature.returns.push(AbiParam::new(ty));
    let id = module.declare_function(name, Linkage::Export, &context.func.signature)?;

    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let mut info = FunctionInfo::new(scope);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let argument = builder.block_params(entry)[0];
    let result = body(module, &mut builder, &mut info, argument);
    builder.ins().return_(&[result]);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());

    debug.define_function(module, id, &mut context, info)?;
    Ok(id)
}
