//! `Options::optimise` works on the code of an `SsaBuilder`.

use dwarfsmith::{Encoding, Linkage, Module, Op, Options, Pass, SsaBuilder, Target, Type};

const TRIPLES: [&str; 4] = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "wasm32-unknown-wasi",
    "nvptx64-nvidia-cuda",
];

/// Builds this program, in which `cell` lives in a stack slot:
///
/// ```text
/// 1  fun twice(half) {
/// 2      return half + half; }
/// 3  fun answer() {
/// 4      var cell = 21;
/// 5      var whole = twice(cell);
/// 6      return whole; }
/// ```
fn program(triple: &str) -> Module {
    let mut module = Module::new(Target::from_triple(triple).unwrap());
    let file = module.file("answer.toy", "/toys");
    let int = module.base_type("int", Encoding::Signed, 4);

    let twice = module.declare_function("twice", Linkage::Internal);
    let scope = module.function_scope("twice", file, 1, Some(int));
    let mut code = SsaBuilder::new(&module, twice, Some(scope), &[Type::I32]);
    let half = code.parameter(Type::I32);
    code.at(scope.at(2, 1));
    let sum = code.compute(Op::Add, &[half, half]);
    code.ret(&[sum]);
    module.define(code).unwrap();

    let answer = module.declare_function("answer", Linkage::External);
    let scope = module.function_scope("answer", file, 3, Some(int));
    let cell = module.variable(scope, "cell", int, 4);
    let whole = module.variable(scope, "whole", int, 5);
    let mut code = SsaBuilder::new(&module, answer, Some(scope), &[Type::I32]);
    code.at(scope.at(4, 1));
    let slot = code.stack_slot(4, 4);
    code.bind_memory(cell, slot);
    let first = code.integer(Type::I32, 21);
    code.store(first, slot);

    code.at(scope.at(5, 1));
    let argument = code.load(Type::I32, slot);
    let callee = code.address_of(twice);
    let results = code.call(callee, &[argument], &[Type::I32]);
    let whole = code.declare(Type::I32, Some(whole));
    code.set(whole, results[0]);

    code.at(scope.at(6, 1));
    let result = code.get(whole);
    code.ret(&[result]);
    module.define(code).unwrap();
    module
}

fn optimising(keep_values: bool) -> Options {
    let mut options = Options::default();
    options.optimise = true;
    options.keep_values = keep_values;
    options.verify = true;
    options
}

/// The text of `answer` after the optimiser.
fn optimised_answer(options: &Options) -> String {
    let text = program(TRIPLES[0]).print_after(Pass::Optimise, options);
    let text = text.unwrap();
    let (_, answer) = text.split_once("function @answer").unwrap();
    answer.to_owned()
}

/// The source line of each statement, in order.
fn statement_lines(text: &str) -> Vec<&str> {
    let positions = text.split("statement at ").skip(1);
    positions.filter_map(|it| it.split(':').next()).collect()
}

#[test]
fn the_call_is_folded_and_each_statement_stays() {
    for keep_values in [false, true] {
        let text = optimised_answer(&optimising(keep_values));
        assert!(text.contains("return i32 42"), "{text}");
        assert_eq!(statement_lines(&text), ["4", "5", "2", "6"], "{text}");
        assert_eq!(text.contains("store i32 21"), keep_values, "{text}");
    }
}

/// Line 1 receives the parameter `a`, and the others are `b = a`, `a = 0` and `return b`.
#[test]
fn an_assignment_without_code_is_a_statement() {
    let mut module = Module::new(Target::from_triple(TRIPLES[0]).unwrap());
    let file = module.file("same.toy", "/toys");
    let int = module.base_type("int", Encoding::Signed, 4);
    let symbol = module.declare_function("same", Linkage::External);
    let scope = module.function_scope("same", file, 1, Some(int));
    let mut code = SsaBuilder::new(&module, symbol, Some(scope), &[Type::I32]);
    let a = code.declare(Type::I32, Some(module.parameter(scope, "a", int, 1)));
    let b = code.declare(Type::I32, Some(module.variable(scope, "b", int, 2)));
    let argument = code.parameter(Type::I32);
    let zero = code.integer(Type::I32, 0);
    for (line, (local, value)) in (1..).zip([(a, argument), (b, argument), (a, zero)]) {
        code.at(scope.at(line, 1));
        code.set(local, value);
    }
    code.at(scope.at(4, 1));
    code.ret(&[argument]);
    module.define(code).unwrap();

    for keep_values in [false, true] {
        let text = module
            .clone()
            .print_after(Pass::Optimise, &optimising(keep_values))
            .unwrap();
        assert_eq!(statement_lines(&text), ["2", "3", "4"], "{text}");
    }
}

#[test]
fn nothing_is_optimised_by_default() {
    let text = optimised_answer(&Options::default());
    assert!(text.contains("call @twice"), "{text}");
    assert!(!text.contains("statement"), "{text}");
}

#[test]
fn system_code_has_no_statements_and_keeps_nothing() {
    let mut options = optimising(true);
    options.system_folders.push("/toys".into());
    let text = optimised_answer(&options);
    assert!(text.contains("return i32 42"), "{text}");
    assert!(!text.contains("statement"), "{text}");
    assert!(!text.contains("store"), "{text}");
}

#[test]
fn a_relative_system_folder_counts_from_where_the_source_was_compiled() {
    for (folder, is_system) in [(".", true), ("../toys", true), ("toys", false)] {
        let mut options = optimising(true);
        options.system_folders.push(folder.into());
        let text = optimised_answer(&options);
        assert_eq!(!text.contains("statement"), is_system, "{folder}: {text}");
    }
}

#[test]
fn each_target_compiles_the_optimised_code() {
    for triple in TRIPLES {
        let optimised = program(triple).write_object(&optimising(true)).unwrap();
        let plain = program(triple).write_object(&Options::default()).unwrap();
        assert!(optimised != plain, "the option has no effect on {triple}");
    }
}
