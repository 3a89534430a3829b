//! Functions that the client prepares, and compiles itself.

use cranelift_codegen::ir::types::{I8, I32, I64, I128};
use cranelift_codegen::ir::{InstBuilder, JumpTableData, Value};
use cranelift_codegen::isa::{self, TargetIsa};
use cranelift_codegen::{CompiledCode, Context};
use dwarfsmith::Linkage;
use dwarfsmith_cranelift::{DebugInfo, PreparedFunction};

use crate::{Body, build, call_argument, host, optimising};

fn square(body: &mut Body) -> Value {
    let square = body.builder.ins().imul(body.argument, body.argument);
    body.info.bind(&body.builder, body.x, square);
    square
}

fn compile(mut context: Context, isa: &dyn TargetIsa) -> CompiledCode {
    context.compile(isa, &mut Default::default()).unwrap();
    context.take_compiled_code().unwrap()
}

/// Prepares and compiles a function.
fn finish(
    debug: &mut DebugInfo,
    isa: &dyn TargetIsa,
    body: impl FnOnce(&mut Body) -> Value,
) -> (CompiledCode, PreparedFunction) {
    let (mut context, info) = build(debug, isa, body);
    let prepared = info.prepare(&mut context.func);
    (compile(context, isa), prepared)
}

fn add(
    debug: &mut DebugInfo,
    isa: &dyn TargetIsa,
    code: &CompiledCode,
    prepared: &PreparedFunction,
) -> Result<(), String> {
    let symbol = debug.source().declare_function("f", Linkage::External);
    let added = debug.add_function(symbol, isa, code, prepared);
    added.map_err(|error| error.to_string())
}

#[test]
fn preparing_changes_the_code_only_to_keep_values() {
    let isa = &*host();
    let debug = &mut DebugInfo::new(isa).unwrap();
    let plain = compile(build(debug, isa, square).0, isa);
    let (labelled, _) = finish(debug, isa, square);
    assert_eq!(plain.code_buffer(), labelled.code_buffer());
    let (kept, _) = finish(debug, isa, |body| {
        body.info.keep_values();
        square(body)
    });
    assert!(kept.code_buffer().len() > plain.code_buffer().len());
}

#[test]
fn cached_code_fits_the_same_function_of_a_later_run() {
    let isa = &*host();
    let mut first = DebugInfo::new(isa).unwrap();
    let (cached, prepared) = finish(&mut first, isa, square);
    add(&mut first, isa, &cached, &prepared).unwrap();

    let mut second = DebugInfo::new(isa).unwrap();
    let (mut context, info) = build(&mut second, isa, square);
    let prepared = info.prepare(&mut context.func);
    add(&mut second, isa, &cached, &prepared).unwrap();

    let [first, second] = [first, second].map(|debug| {
        let sections = debug.finish().write_sections(&Default::default()).unwrap();
        Vec::from_iter(sections.into_iter().map(|section| section.bytes))
    });
    assert_eq!(first, second);
}

#[test]
fn code_that_does_not_fit_is_refused() {
    let isa = &*host();
    let debug = &mut DebugInfo::new(isa).unwrap();
    let (code, prepared) = finish(debug, isa, square);
    let (other, _) = finish(debug, isa, call_argument);
    let unprepared = compile(build(debug, isa, square).0, isa);
    for code in [other, unprepared] {
        let error = add(debug, isa, &code, &prepared).unwrap_err();
        let expected = "in `f`: the code was not compiled from the function that was prepared";
        assert_eq!(error, expected);
    }

    let riscv = optimising(isa::lookup_by_name("riscv64-unknown-linux-gnu").unwrap());
    let error = add(debug, &*riscv, &code, &prepared).unwrap_err();
    assert_eq!(error, "in `f`: the code is for another architecture");
}

#[test]
fn mistaken_bindings_are_reported() {
    let isa = &*host();
    let debug = &mut DebugInfo::new(isa).unwrap();
    let (code, prepared) = finish(debug, isa, |body| {
        let narrow = body.builder.ins().ireduce(I32, body.argument);
        body.info.bind_memory(&body.builder, body.x, narrow);
        body.argument
    });
    let error = add(debug, isa, &code, &prepared).unwrap_err();
    assert_eq!(error, "in `f`: the address of a variable is not an `i64`");

    let (code, prepared) = finish(debug, isa, |body| {
        let nop = body.builder.ins().nop();
        body.info.unbind(&body.builder, body.x);
        body.builder.func.layout.remove_inst(nop);
        body.argument
    });
    let error = add(debug, isa, &code, &prepared).unwrap_err();
    assert!(error.ends_with("since moved or removed"), "{error}");
}

/// Cranelift's verifier is on, so this checks the code that keeping adds.
#[test]
fn values_of_any_size_are_kept_through_a_jump_table() {
    let isa = &*host();
    let mut debug = DebugInfo::new(isa).unwrap();
    let (code, prepared) = finish(&mut debug, isa, |body| {
        let Body { builder, info, .. } = body;
        info.keep_values();
        let case = builder.create_block();
        let join = builder.create_block();
        let result = builder.append_block_param(join, I64);
        let to_case = builder.func.dfg.block_call(case, &[]);
        let [to_join, again] = [(); 2].map(|()| {
            let arguments = [body.argument.into()];
            builder.func.dfg.block_call(join, &arguments)
        });
        let table = builder.create_jump_table(JumpTableData::new(to_join, &[to_case, again]));
        let index = builder.ins().ireduce(I32, body.argument);
        builder.ins().br_table(index, table);

        builder.switch_to_block(case);
        let narrow = builder.ins().ireduce(I8, index);
        info.bind(builder, body.x, narrow);
        let wide = builder.ins().uextend(I128, narrow);
        info.bind(builder, body.x, wide);
        let one = builder.ins().iconst(I64, 1);
        builder.ins().jump(join, &[one.into()]);
        info.bind(builder, body.x, one);

        builder.switch_to_block(join);
        // This value is not defined on every path, so it cannot be stored.
        info.bind(builder, body.x, narrow);
        result
    });
    add(&mut debug, isa, &code, &prepared).unwrap();
    let frame = code.buffer.frame_layout().unwrap();
    assert_eq!(frame.frame_to_fp_offset, 16);
}
