//! What is printed reads back, and what is written is what is built.

use dwarfsmith_ir_text::{parse, print};
use ir_core::ssa::{Builder, Opcode, Terminator};
use ir_core::target::Target;
use ir_core::{
    BlockId, Function, Header, Linkage, Module, Op, Recipe, Symbol, SymbolKind, Type, finished, ssa,
};
use pretty_assertions::assert_eq;

/// These are written as the printer writes them, and between them use every construct.
const SSA: &str = include_str!("modules/ssa.dsir");
const ALLOCATED: &str = include_str!("modules/allocated.dsir");
const FINISHED: &str = include_str!("modules/finished.dsir");
const MANUAL: &str = include_str!("../../../docs/dsir.md");

const PREAMBLE: &str = "dsir 1\ntarget \"x86_64-unknown-linux-gnu\"\n";

fn verified(text: &str) -> Module {
    let module = parse(text).unwrap_or_else(|error| {
        panic!(
            "{error}, at {:?}",
            text[error.offset.unwrap()..].lines().next()
        )
    });
    ir_core::verify_module(&module).unwrap();
    for function in &module.functions {
        match function {
            Function::Ssa(function) => ssa::verify(function, &module.target).unwrap(),
            Function::Finished(function) => finished::verify(function, &module.target).unwrap(),
            Function::Allocated(_) => {}
        }
    }
    module
}

#[test]
fn each_stage_prints_as_it_was_written() {
    for text in [SSA, ALLOCATED, FINISHED] {
        assert_eq!(print(&verified(text)), text.replace("\r\n", "\n"));
    }
}

#[test]
fn the_examples_in_the_manual_are_valid_and_print_stably() {
    let examples: Vec<_> = MANUAL
        .split("```dsir")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    assert_eq!(examples.len(), 4);
    for example in examples {
        let printed = print(&verified(example));
        assert_eq!(print(&verified(&printed)), printed);
    }
}

#[test]
fn the_manual_names_every_keyword() {
    use ir_core::source::{Attr, Tag};
    let words: Vec<_> = MANUAL
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();
    let keywords = (Op::ALL.iter().map(|op| op.name()))
        .chain(ssa::Intrinsic::ALL.iter().map(|intrinsic| intrinsic.name()))
        .chain(ssa::Atomic::ALL.iter().map(|atomic| atomic.name()))
        .chain(ssa::Gpu::ALL.iter().map(|gpu| gpu.name()))
        .chain(Tag::ALL.iter().map(|tag| tag.name()))
        .chain(Attr::ALL.iter().map(|attr| attr.name()));
    assert_eq!(
        keywords
            .filter(|keyword| !words.contains(keyword))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn spacing_and_comments_change_nothing() {
    for text in [SSA, ALLOCATED, FINISHED] {
        let clean = print(&verified(text));
        let variants = [
            clean.replace('\n', "\r\n"),
            format!(
                "\u{feff}\n; a comment with \" and é\n{}",
                clean.replace('\n', " \t; note\n\n")
            ),
            clean
                .replace("\n  ", "\n\t")
                .replace(", ", ",")
                .replace(" = ", "=")
                .replace('(', " (\n"),
            clean.trim_end().into(),
        ];
        for variant in variants {
            assert_eq!(print(&verified(&variant)), clean);
        }
    }
}

#[test]
fn items_may_stand_in_any_order_under_any_names() {
    let text = PREAMBLE.to_string()
        + r#"function @"größe()"(%größe: i32) entity=!函数 {
               début:
                 bind !"the x"^ici = %"x + 1" at 3
                 let %"x + 1": i32 = add %größe, i32 1
                 let %unused: i32
                 return
             }
             ^ici = 2:1 in !函数
             !"the x" = variable in !函数 name="x"
             !函数 = function name="函数" file=file0
             file0 = "é.c""#;
    let expected = r#"
file0 = "é.c"
!x = variable in !函数 name="x"
!函数 = function name="函数" file=file0
^0 = 2:1 in !函数

function @"größe()"(%0: i32) entity=!函数 {
b0:
  let %1: i32 = add %0, i32 1
  bind !x^0 = %1 at 3:0
  return
}
"#;
    let module = verified(&text);
    assert_eq!(print(&module), PREAMBLE.to_string() + expected);
    assert_eq!(
        module.functions[0].header().text_offset,
        Some(PREAMBLE.len())
    );
}

#[test]
fn symbols_keep_their_order_and_unused_ones_go() {
    let text = PREAMBLE.to_string()
        + "declare function @unused\ndeclare function @f\ndeclare data @far\ndata @d {\n<> reloc 0 @far\n}\n"
        + "function @f() {\nentry:\nreturn\n}\nfunction @g() {\nentry:\nreturn\n}";
    let module = parse(&print(&parse(&text).unwrap())).unwrap();
    assert_eq!(
        module
            .symbols
            .values()
            .map(|symbol| &symbol.name[..])
            .collect::<Vec<_>>(),
        ["f", "far", "d", "g"]
    );
}

#[test]
fn an_expression_is_shared_and_a_let_is_not() {
    let body = "bind !x = i8 add(i8 1, i8 0)\nbind !x = i8 add(i8 1, i8 0)\nbind !x = %y\nlet %y: i8 = add i8 1, i8 0";
    let module = verified(&format!(
        "{PREAMBLE}!x = variable\nfunction @f() {{\nentry:\n{body}\nreturn\n}}"
    ));
    let Function::Ssa(function) = &module.functions[0] else {
        panic!("it was written in SSA form")
    };
    let bound = |inst: &ssa::Inst| {
        if let Opcode::Bind(binding) = inst.opcode {
            binding.to.value()
        } else {
            None
        }
    };
    let bound: Vec<_> = function.blocks[BlockId::ENTRY]
        .insts
        .iter()
        .filter_map(bound)
        .collect();
    assert!(bound[0] == bound[1] && bound[1] != bound[2]);
    assert!(
        bound
            .iter()
            .all(|&value| function.values.made_by(Op::Add, value).is_some())
    );
}

#[test]
fn long_chains_need_no_stack_and_sharing_does_not_explode() {
    const LENGTH: usize = 20_000;
    let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu").unwrap());
    let symbol = module
        .symbols
        .push(Symbol::new("f", SymbolKind::Function, Linkage::External));
    let entity = module
        .source
        .entities
        .push(ir_core::source::Entity::new(ir_core::source::Tag::Variable));
    let mut function = ssa::Function {
        results: vec![Type::I32],
        ..ssa::Function::new(Header::new(symbol))
    };
    let param = Builder::new(&mut function, BlockId::ENTRY).add_param(BlockId::ENTRY, Type::I32);
    let values = &mut function.values;
    let copy = (0..LENGTH).fold(param, |last, _| {
        values.add(Type::I32, Recipe::op(Op::Copy, &[last]))
    });
    let power = (0..LENGTH).fold(param, |last, _| {
        values.intern(Type::I32, Recipe::op(Op::Mul, &[last, last]))
    });
    let variable = ir_core::Instance {
        entity,
        inlined_at: None,
    };
    let binding = ir_core::Binding {
        variable,
        fragment: None,
        to: ir_core::Bound::Value(power),
    };
    let mut builder = Builder::new(&mut function, BlockId::ENTRY);
    builder.push(Opcode::Bind(binding), &[], &[]);
    builder.terminate(Terminator::Return([copy].into_iter().collect()), []);
    module.functions.push(Function::Ssa(function));
    let printed = print(&module);
    assert!(printed.len() < 100 * LENGTH);
    assert!(print(&verified(&printed)) == printed);
}
