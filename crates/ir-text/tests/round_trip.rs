//! Printed text reads back unchanged, and the parser builds exactly what is written.

use dwarfsmith_ir_text::{parse, print};
use ir_core::source::{Attr, Entity, Tag};
use ir_core::ssa::{Atomic, Builder, Gpu, Intrinsic, Opcode, Terminator};
use ir_core::target::Target;
use ir_core::{
    Binding, BlockId, Bound, Function, Header, Instance, Linkage, Module, Op, Recipe, Symbol,
    SymbolKind, Type, finished, ssa, verify_module,
};
use pretty_assertions::assert_eq;

/// These are written as the printer writes them, and between them use every construct.
const SSA: &str = include_str!("modules/ssa.dsir");
const ALLOCATED: &str = include_str!("modules/allocated.dsir");
const FINISHED: &str = include_str!("modules/finished.dsir");
const MANUAL: &str = include_str!("../../../docs/dsir.md");

const PREAMBLE: &str = "dsir 1\ntarget \"x86_64-unknown-linux-gnu\"\n";

/// Parses a module that must be valid, and runs the verifiers on it.
fn verified(text: &str) -> Module {
    let module = parse(text).unwrap_or_else(|error| {
        let rest_of_line = text[error.offset.unwrap()..].lines().next();
        panic!("{error}, at {rest_of_line:?}")
    });
    verify_module(&module).unwrap();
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
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    let words: Vec<&str> = MANUAL.split(is_separator).collect();
    let mut missing = Vec::new();
    missing.extend(Op::ALL.iter().map(|op| op.name()));
    missing.extend(Intrinsic::ALL.iter().map(|intrinsic| intrinsic.name()));
    missing.extend(Atomic::ALL.iter().map(|atomic| atomic.name()));
    missing.extend(Gpu::ALL.iter().map(|gpu| gpu.name()));
    missing.extend(Tag::ALL.iter().map(|tag| tag.name()));
    missing.extend(Attr::ALL.iter().map(|attr| attr.name()));
    missing.retain(|keyword| !words.contains(keyword));
    assert!(missing.is_empty(), "the manual lacks {missing:?}");
}

#[test]
fn spacing_and_comments_change_nothing() {
    for text in [SSA, ALLOCATED, FINISHED] {
        let clean = print(&verified(text));
        let with_crlf = clean.replace('\n', "\r\n");
        let noted = clean.replace('\n', " \t; note\n\n");
        let with_comments = format!("\u{feff}\n; a comment with \" and é\n{noted}");
        let respaced = clean
            .replace("\n  ", "\n\t")
            .replace(", ", ",")
            .replace(" = ", "=")
            .replace('(', " (\n");
        let without_last_newline = clean.trim_end().to_string();
        for variant in [with_crlf, with_comments, respaced, without_last_newline] {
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
    let items = "declare function @unused
                 declare function @f
                 declare data @far
                 data @d {
                   <> reloc 0 @far
                 }
                 function @f() {
                 entry:
                   return
                 }
                 function @g() {
                 entry:
                   return
                 }";
    let original = parse(&format!("{PREAMBLE}{items}")).unwrap();
    let reread = parse(&print(&original)).unwrap();
    let names: Vec<&str> = reread
        .symbols
        .values()
        .map(|symbol| &*symbol.name)
        .collect();
    assert_eq!(names, ["f", "far", "d", "g"]);
}

#[test]
fn an_expression_is_shared_and_a_let_is_not() {
    let items = "!x = variable
                 function @f() {
                 entry:
                   bind !x = i8 add(i8 1, i8 0)
                   bind !x = i8 add(i8 1, i8 0)
                   bind !x = %y
                   let %y: i8 = add i8 1, i8 0
                   return
                 }";
    let module = verified(&format!("{PREAMBLE}{items}"));
    let Function::Ssa(function) = &module.functions[0] else {
        panic!("it was written in SSA form")
    };
    let mut bound = Vec::new();
    for inst in &function.blocks[BlockId::ENTRY].insts {
        if let Opcode::Bind(binding) = inst.opcode {
            bound.extend(binding.to.value());
        }
    }
    assert_eq!(bound[0], bound[1]);
    assert_ne!(bound[1], bound[2]);
    for value in bound {
        assert!(function.values.made_by(Op::Add, value).is_some());
    }
}

#[test]
fn long_chains_need_no_stack_and_sharing_does_not_explode() {
    const LENGTH: usize = 20_000;
    let target = Target::from_triple("x86_64-unknown-linux-gnu").unwrap();
    let mut module = Module::new(target);
    let symbol = Symbol::new("f", SymbolKind::Function, Linkage::External);
    let symbol = module.symbols.push(symbol);
    let entity = module.source.entities.push(Entity::new(Tag::Variable));
    let mut function = ssa::Function::new(Header::new(symbol));
    function.results = vec![Type::I32];
    let param = Builder::new(&mut function, BlockId::ENTRY).add_param(BlockId::ENTRY, Type::I32);

    // `copy` ends a chain of named values, and `power` a chain of shared ones. Written out in full,
    // `power` would have 2^LENGTH operands.
    let values = &mut function.values;
    let mut copy = param;
    let mut power = param;
    for _ in 0..LENGTH {
        copy = values.add(Type::I32, Recipe::op(Op::Copy, &[copy]));
        power = values.intern(Type::I32, Recipe::op(Op::Mul, &[power, power]));
    }
    let binding = Binding {
        variable: Instance {
            entity,
            inlined_at: None,
        },
        fragment: None,
        to: Bound::Value(power),
    };
    let mut builder = Builder::new(&mut function, BlockId::ENTRY);
    builder.push(Opcode::Bind(binding), &[], &[]);
    builder.terminate(Terminator::Return([copy].into_iter().collect()), []);
    module.functions.push(Function::Ssa(function));

    let printed = print(&module);
    assert!(printed.len() < 100 * LENGTH);
    // `assert_eq!` would print both texts if this failed, and they are very long.
    assert!(print(&verified(&printed)) == printed);
}
