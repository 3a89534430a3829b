//! Mistakes in a `RangeBuilder`'s expressions and calls, and in what a function tells an unwinder.

use super::*;

const CODE: &[u8] = &[0x90, 0xff, 0xd0, 0xc3];

fn register(name: &str) -> Register {
    x86_64().register(name).unwrap()
}

/// Asserts that `f` is refused when `build` describes it by ranges.
#[track_caller]
fn assert_refused(words: &str, build: impl FnOnce(&mut RangeBuilder, &mut Setup)) {
    let mut setup = Setup::new();
    let mut ranges = RangeBuilder::new(setup.symbol, Some(setup.scope), CODE);
    build(&mut ranges, &mut setup);
    let error = define_and_write(setup.module, ranges).expect_err("it should be refused");
    assert!(error.to_string().contains(words), "{error}");
    assert!(error.to_string().contains("`f`"), "{error}");
}

#[test]
fn an_expression_with_wrong_types() {
    assert_refused("`add` cannot make an i64 from (i32, i64)", |ranges, _| {
        let narrow = ranges.contents(register("rax").low(32));
        let address = ranges.frame_address(-8);
        ranges.compute(Op::Add, &[narrow, address]);
    });
    assert_refused("`add` cannot make", |ranges, _| {
        ranges.compute(Op::Add, &[]);
    });
    assert_refused("an address is i64, not i32", |ranges, _| {
        let narrow = ranges.constant(Type::I32, 8);
        ranges.load(Type::I64, narrow);
    });
    assert_refused("offset 0x1: an address is i64, not i32", |ranges, setup| {
        let narrow = ranges.constant(Type::I32, 8);
        ranges.variable(setup.variable, 1..3, Location::Address(narrow));
    });
    assert_refused("type i0 is not supported", |ranges, _| {
        ranges.constant(Type::int(0), 1);
    });
}

#[test]
fn an_expression_that_no_debugger_can_compute() {
    assert_refused("a debugger cannot compute `fsqrt`", |ranges, _| {
        let number = ranges.constant(Type::F64, 0);
        ranges.compute(Op::FSqrt, &[number]);
    });
    assert_refused("only the low 64 bits of a register", |ranges, _| {
        ranges.entry_value(register("xmm0"));
    });
    assert_refused("do not fit in the 64 of rax", |ranges, _| {
        ranges.contents(register("rax").low(65));
    });
}

#[test]
fn an_expression_with_parts_of_another_function() {
    let foreign = |setup: &Setup| CodeBuilder::new(&setup.module, setup.symbol, None);
    assert_refused("a value belongs to another function", |ranges, setup| {
        let value = foreign(setup).opaque(Type::I64);
        ranges.variable(setup.variable, 0..1, Location::Value(value));
        ranges.load(Type::I64, value);
        ranges.call_site(1..3, Call::indirect(value), &[]);
    });
    assert_refused(
        "a spill slot belongs to another function",
        |ranges, setup| {
            ranges.contents(foreign(setup).spill_slot(-16, 8));
        },
    );
    assert_refused("a symbol belongs to another module", |ranges, setup| {
        ranges.address_of(
            setup
                .module
                .clone()
                .declare_data("other", Linkage::External),
        );
    });
}

#[test]
fn a_call_site_that_does_not_fit() {
    assert_refused(
        "the call at 0x1 has 1 arguments, and 0 values",
        |ranges, setup| {
            let call = Call::direct(setup.symbol).argument(register("rdi"));
            ranges.call_site(1..3, call, &[]);
        },
    );
    assert_refused("offset 0x1: an address is i64, not i32", |ranges, _| {
        let narrow = ranges.contents(register("rax").low(32));
        ranges.call_site(1..3, Call::indirect(narrow), &[]);
    });
    let foreign = x86_64().add_convention(Convention::new("other"));
    assert_refused("convention belongs to another target", |ranges, setup| {
        ranges.call_site(1..3, Call::direct(setup.symbol).convention(foreign), &[]);
    });
    assert_refused("the target has no", |ranges, _| {
        ranges.set_convention(foreign)
    });
}

#[test]
fn a_wrong_alignment_or_personality() {
    assert_refused("alignment 24 is not a power of two", |ranges, _| {
        ranges.set_alignment(24)
    });
    assert_code_refused("alignment 0 is not a power of two", |code| {
        code.set_alignment(0);
        code.instruction(RET);
    });
    assert_refused("its personality `data` is no function", |ranges, setup| {
        let data = setup.module.declare_data("data", Linkage::External);
        ranges.set_personality(data, None);
    });
    assert_refused("its exception table `f` must be data", |ranges, setup| {
        ranges.set_personality(setup.symbol, Some(setup.symbol));
    });
    assert_refused("`table` is not defined in this module", |ranges, setup| {
        let table = setup.module.declare_data("table", Linkage::External);
        ranges.set_personality(setup.symbol, Some(table));
    });
}
