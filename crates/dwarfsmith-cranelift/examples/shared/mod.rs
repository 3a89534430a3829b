//! The front end of both examples. The lines that mention `debug`, `source` or `info` are all that it adds to plain
//! Cranelift. It compiles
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
use dwarfsmith_cranelift::dwarfsmith::{Encoding, Scope};
use dwarfsmith_cranelift::{DebugInfo, FunctionInfo};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(crate) fn optimising_isa(is_pic: bool) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("is_pic", &is_pic.to_string())?;
    Ok(cranelift_native::builder()?.finish(settings::Flags::new(flags))?)
}

/// Returns `main`.
pub(crate) fn compile(module: &mut impl Module, debug: &mut DebugInfo) -> Result<FuncId> {
    let source = debug.source();
    let file = source.file("squares.c", ".");
    let (int, long) = (
        source.base_type("int", Encoding::Signed, 4),
        source.base_type("long", Encoding::Signed, 8),
    );
    let pair = source.array_type(long, 2);
    let square_scope = source.function_scope("square", file, 1, Some(long));
    let side = source.parameter(square_scope, "side", long, 1);
    let main_scope = source.function_scope("main", file, 4, Some(int));
    let count = source.parameter(main_scope, "count", int, 4);
    let (total, last) = (
        source.variable(main_scope, "total", long, 5),
        source.variable(main_scope, "last", pair, 6),
    );
    let loop_scope = source.block_scope(main_scope);
    let step = source.variable(loop_scope, "step", long, 7);

    let square = function(
        module,
        debug,
        ("square", square_scope),
        I64,
        |_, builder, info, argument| {
            info.bind(builder, side, argument);
            info.at(builder, square_scope.at(2, 5));
            builder.ins().imul(argument, argument)
        },
    )?;
    function(
        module,
        debug,
        ("main", main_scope),
        I32,
        |module, builder, info, argument| {
            let (total_var, step_var) = (builder.declare_var(I64), builder.declare_var(I64));
            let slot = builder.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                16,
                3,
            ));
            let [test, body, end] = [(); 3].map(|()| builder.create_block());
            info.bind(builder, count, argument);
            info.bind_slot(last, slot);

            info.at(builder, main_scope.at(5, 5));
            let zero = builder.ins().iconst(I64, 0);
            builder.def_var(total_var, zero);
            info.bind(builder, total, zero);
            info.at(builder, loop_scope.at(7, 10));
            let first = builder.ins().sextend(I64, argument);
            builder.def_var(step_var, first);
            info.bind(builder, step, first);
            builder.ins().jump(test, &[]);

            builder.switch_to_block(test);
            let (now, limit) = (builder.use_var(step_var), builder.ins().iconst(I64, 5));
            let goes_on = builder.ins().icmp(IntCC::SignedLessThan, now, limit);
            builder.ins().brif(goes_on, body, &[], end, &[]);

            builder.switch_to_block(body);
            info.at(builder, loop_scope.at(8, 9));
            builder.ins().stack_store(I64, now, slot, 8);
            info.at(builder, loop_scope.at(9, 9));
            let callee = module.declare_func_in_func(square, builder.func);
            let call = builder.ins().call(callee, &[now]);
            let (before, result) = (builder.use_var(total_var), builder.inst_results(call)[0]);
            let sum = builder.ins().iadd(before, result);
            builder.def_var(total_var, sum);
            info.bind(builder, total, sum);
            info.at(builder, loop_scope.at(7, 39));
            let one = builder.ins().iconst(I64, 1);
            let next = builder.ins().iadd(now, one);
            builder.def_var(step_var, next);
            info.bind(builder, step, next);
            builder.ins().jump(test, &[]);

            builder.switch_to_block(end);
            info.at(builder, main_scope.at(11, 5));
            let (sum, expected) = (builder.use_var(total_var), builder.ins().iconst(I64, 30));
            let difference = builder.ins().isub(sum, expected);
            builder.ins().ireduce(I32, difference)
        },
    )
}

/// Defines a function whose parameter and result have this type.
fn function<M: Module>(
    module: &mut M,
    debug: &mut DebugInfo,
    (name, scope): (&str, Scope),
    ty: Type,
    body: impl FnOnce(&mut M, &mut FunctionBuilder, &mut FunctionInfo, Value) -> Value,
) -> Result<FuncId> {
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature.params.push(AbiParam::new(ty));
    context.func.signature.returns.push(AbiParam::new(ty));
    let id = module.declare_function(name, Linkage::Export, &context.func.signature)?;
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
