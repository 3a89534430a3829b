//! Metadata, debug records and their expressions.

use ir_core::source::{Attr, AttrValue, Entity, GlobalValue, Source, Tag};
use ir_core::ssa::{Function, Opcode};
use ir_core::{Binding, Bound, Recipe, ValueId, Values};

/// Wraps `body` in a function with debug information. `!9` is a location. Of the variables, `!10`
/// is an `int`, `!11` a `long`, `!12` a parameter and `!13` a struct of two `int`s.
pub(crate) fn with_metadata(body: &str) -> String {
    format!(
        r#"@flag = internal global i1 false, !dbg !20
        declare !dbg !24 void @use(ptr)
        define void @f(i32 %a, i32 %b, i1 %c, ptr %p) !dbg !2 {{
        {body}
        ret void, !dbg !15
        }}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!{{i32 7, !"Dwarf Version", i32 4}}}}
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug,
            globals: !{{!20, !22}})
        !1 = !DIFile(filename: "caf\C3\A9.c", directory: "/")
        !2 = distinct !DISubprogram(name: "f", file: !1, type: !3, spFlags: DISPFlagDefinition,
            unit: !0, retainedNodes: !{{!10, !11, !12, !13}})
        !3 = !DISubroutineType(types: !{{null, !4, null}})
        !4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
        !5 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
        !6 = !DICompositeType(tag: DW_TAG_structure_type, size: 64)
        !9 = !DILocation(line: 0, scope: !2)
        !10 = !DILocalVariable(name: "i", scope: !2, type: !4)
        !11 = !DILocalVariable(name: "l", scope: !2, type: !5)
        !12 = !DILocalVariable(name: "a", arg: 1, scope: !2, type: !4)
        !13 = !DILocalVariable(name: "s", scope: !2, type: !6)
        !15 = !DILocation(line: 7, column: 3, scope: !16)
        !16 = !DILexicalBlockFile(scope: !2, file: !17, discriminator: 0)
        !17 = !DIFile(filename: "included.h", directory: "/")
        !20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression(DW_OP_deref_size, 1,
            DW_OP_constu, 6, DW_OP_mul, DW_OP_constu, 3, DW_OP_plus, DW_OP_stack_value))
        !21 = distinct !DIGlobalVariable(name: "flag", scope: !0, type: !4, isLocal: true)
        !22 = !DIGlobalVariableExpression(var: !23,
            expr: !DIExpression(DW_OP_constu, 5, DW_OP_stack_value))
        !23 = distinct !DIGlobalVariable(name: "five", scope: !2, type: !4, isLocal: true)
        !24 = !DISubprogram(name: "use", type: !3)"#
    )
}

fn describe(values: &Values, value: ValueId) -> String {
    match values.recipe(value) {
        Recipe::Const(bits) => bits.to_string(),
        Recipe::Slot(_, offset) => format!("slot+{offset}"),
        Recipe::Op(op, _) => {
            let operands: Vec<_> = values
                .operands(value)
                .iter()
                .map(|&operand| describe(values, operand))
                .collect();
            format!("{op}.{}({})", values.ty(value), operands.join(" "))
        }
        _ => value.to_string(),
    }
}

/// The bindings, stores and calls of a function, with a `|` between blocks.
pub(crate) fn summary(body: &str) -> String {
    summary_of_module(&with_metadata(body))
}

pub(crate) fn summary_of_module(text: &str) -> String {
    let Function { blocks, values, .. } = crate::function(text);
    let mut summaries = Vec::new();
    for block in blocks.values() {
        let mut steps = Vec::new();
        for inst in &block.insts {
            match &inst.opcode {
                Opcode::Store(_) => steps.push("store".into()),
                Opcode::Call(_) => steps.push("call".into()),
                Opcode::Bind(binding) => steps.push(describe_binding(&values, binding)),
                _ => {}
            }
        }
        summaries.push(steps.join(", "));
    }
    summaries.join(" | ")
}

fn describe_binding(values: &Values, binding: &Binding) -> String {
    let bits = match binding.fragment {
        Some(fragment) => format!("{}..{} ", fragment.offset, fragment.end()),
        None => String::new(),
    };
    match binding.to {
        Bound::Unknown => format!("{bits}unknown"),
        Bound::Withheld(reason) => format!("{bits}{reason}"),
        Bound::Value(value) => format!("{bits}is {}", describe(values, value)),
        Bound::Memory(address) => format!("{bits}at {}", describe(values, address)),
    }
}

/// Summarises one `#dbg_value`. In `operations`, a dot stands for `DW_OP_`.
fn value(operand: &str, variable: u32, operations: &str) -> String {
    summary(&format!(
        "#dbg_value({operand}, !{variable}, !DIExpression({}), !9)",
        operations.replace('.', "DW_OP_")
    ))
}

#[test]
fn metadata_becomes_the_source() {
    let module = crate::module(&with_metadata(""));
    let source = &module.source;
    let tags = |id| {
        source.entities[id]
            .members
            .iter()
            .map(|&member| source.entities[member].tag)
            .collect::<Vec<_>>()
    };
    let function = module.functions[0].header().entity.unwrap();
    assert_eq!(
        tags(function),
        [
            Tag::Variable,
            Tag::Variable,
            Tag::Parameter,
            Tag::Variable,
            Tag::MoreParameters
        ]
    );
    let prototype = module
        .symbols
        .values()
        .find_map(|symbol| symbol.declaration)
        .unwrap();
    assert_eq!(tags(prototype), [Tag::Parameter, Tag::MoreParameters]);
    assert_eq!(
        (
            source.dwarf_version,
            source.entities[source.units[0]].unsigned(Attr::Language)
        ),
        (Some(4), Some(0x1d))
    );
    assert_eq!(
        source.files[source.entities[function].file().unwrap()].name,
        "café.c"
    );

    let last = source.positions.values().next_back().unwrap();
    assert_eq!(
        (
            &*source.files[last.file].name,
            last.line,
            last.column,
            last.scope
        ),
        ("included.h", 7, 3, function)
    );
    let [flag, five] = source.globals[..] else {
        panic!("{:?}", source.globals)
    };
    assert!(matches!(
        flag.value,
        GlobalValue::Flag {
            scale: 6,
            base: 3,
            ..
        }
    ));
    assert_eq!(
        (five.value, source.entities[five.variable].parent),
        (GlobalValue::Constant(5), Some(function))
    );
}

#[test]
fn expressions_keep_their_operands_width() {
    assert_eq!(
        value("i32 %a", 10, ".constu, 1, .minus, .stack_value"),
        "is add.i32(%0 4294967295)"
    );
    let both = "!DIArgList(i32 %a, i32 %b)";
    assert_eq!(
        value(both, 10, ".LLVM_arg, 1, .LLVM_arg, 0, .div, .stack_value"),
        "is sdiv.i32(%1 %0)"
    );
    let extend = ".LLVM_convert, 32, DW_ATE_signed, .LLVM_convert, 64, DW_ATE_signed, .stack_value";
    assert_eq!(value("i32 %a", 11, extend), "is sext.i64(%0)");
    let widen =
        ".LLVM_convert, 1, DW_ATE_unsigned, .LLVM_convert, 32, DW_ATE_unsigned, .stack_value";
    assert_eq!(
        value("i32 %a", 10, &format!(".constu, 4, .lt, {widen}")),
        "is zext.i32(ult.i1(%0 4))"
    );
    assert_eq!(
        value("i32 %a", 10, &format!(".consts, 4, .lt, {widen}")),
        "is zext.i32(slt.i1(%0 4))"
    );
    assert_eq!(
        value(
            both,
            10,
            &format!(".LLVM_arg, 0, .LLVM_arg, 1, .lt, {widen}")
        ),
        "unsupported"
    );
}

#[test]
fn an_expression_that_is_no_value_is_memory() {
    assert_eq!(
        value("ptr %p", 10, ".plus_uconst, 8, .deref"),
        "at add.i64(%4 8)"
    );
    assert_eq!(
        value("ptr %p", 13, ".deref, .deref, .LLVM_fragment, 32, 32"),
        "32..64 at read.i64(%4)"
    );
}

#[test]
fn what_is_in_doubt_is_unknown() {
    assert_eq!(value("i32 %a", 11, ""), "unsupported");
    assert_eq!(value("i32 poison", 10, ""), "unknown");
    assert_eq!(value("i32 %never", 10, ""), "unknown");
    assert_eq!(
        value("x86_fp80 0xK3FFF8000000000000000", 10, ""),
        "unsupported"
    );
    assert_eq!(
        value(
            "i32 %a",
            13,
            ".LLVM_entry_value, 1, .stack_value, .LLVM_fragment, 0, 32"
        ),
        "0..32 unsupported"
    );
}

#[test]
fn a_value_that_may_have_other_bits_is_unsupported() {
    let too_wide = ".constu, 4294967296, .plus, .stack_value";
    let mixed_signs =
        ".LLVM_convert, 32, DW_ATE_unsigned, .LLVM_convert, 64, DW_ATE_signed, .stack_value";
    for operations in [
        too_wide,
        mixed_signs,
        ".LLVM_extract_bits_zext, 30, 3",
        ".LLVM_implicit_pointer",
    ] {
        assert_eq!(
            value("i32 %a", 11, operations),
            "unsupported",
            "{operations}"
        );
    }
    assert_eq!(value("double 1.0", 10, ".stack_value"), "unsupported");
    let lanes = "<2 x i16> <i16 -1, i16 2>";
    assert_eq!(
        value(lanes, 10, ".plus_uconst, 1, .stack_value"),
        "unsupported"
    );
    assert_eq!(value(lanes, 10, ".LLVM_extract_bits_zext, 16, 8"), "is 2");
}

#[test]
fn a_lone_argument_is_a_value_and_a_tag_changes_no_address() {
    assert_eq!(
        value("!DIArgList(ptr null, ptr %p)", 11, ".LLVM_arg, 1"),
        "is %4"
    );
    assert_eq!(value("ptr %p", 10, ".LLVM_tag_offset, 3, .deref"), "at %4");
}

#[test]
fn a_bit_field_in_memory_reads_only_its_own_bytes() {
    assert_eq!(
        value("ptr %p", 11, ".deref, .LLVM_extract_bits_sext, 72, 7"),
        "is sext.i64(trunc.i7(read.i8(add.i64(%4 9))))"
    );
}

#[test]
fn a_long_chain_of_blocks_that_declare_nothing_is_flattened() {
    let last = 100 + Source::MAX_NESTING;
    let mut text = with_metadata("");
    text += "\n!100 = distinct !DILexicalBlock(scope: !2)";
    for inner in 101..=last {
        text += &format!(
            "\n!{inner} = distinct !DILexicalBlock(scope: !{})",
            inner - 1
        );
    }
    text += &format!("\n!99 = !DILocalVariable(name: \"deep\", scope: !{last}, type: !4)");
    let entities = crate::module(&text).source.entities;
    let is_deep = |entity: &&Entity| entity.text(Attr::Name) == Some("deep");
    let variable = entities.values().find(is_deep).unwrap();
    let scopes = std::iter::successors(variable.parent, |&scope| entities[scope].parent);
    let tags: Vec<Tag> = scopes.map(|scope| entities[scope].tag).collect();
    assert!(tags.len() < 100);
    assert_eq!((tags[0], tags[tags.len() - 1]), (Tag::Block, Tag::Function));
}

#[test]
fn declarations_of_slots_hold_from_the_start() {
    let declare = |variable| {
        summary(&format!(
            "%x = alloca i32
             store i32 %a, ptr %x
             #dbg_declare(ptr %x, !{variable}, !DIExpression(), !9)"
        ))
    };
    // The second binding tells the optimiser where the variable is declared.
    assert_eq!(declare(10), "at slot+0, store, at slot+0");
    assert_eq!(declare(12), "is %0, store, at slot+0");
}

#[test]
fn a_variant_may_have_a_list_of_values() {
    let variants = |first_value: &str| {
        let member = "!DIDerivedType(tag: DW_TAG_member, scope: !30, baseType: !4";
        let nodes = format!(
            "
            !30 = !DICompositeType(tag: DW_TAG_variant_part, elements: !{{!31, !32, !33}})
            !31 = {member}, extraData: {first_value})
            !32 = {member}, extraData: i32 1)
            !33 = {member})
            !34 = !{{i32 3}}"
        );
        let entities = crate::module(&(with_metadata("") + &nodes)).source.entities;
        let variants = entities.values().filter(|it| it.tag == Tag::Variant);
        Vec::from_iter(variants.map(|it| it.attrs.first().map(|(_, value)| value.clone())))
    };
    let number = |value| Some(AttrValue::Unsigned(value));
    assert_eq!(variants("!34"), [number(3), number(1), None]);
    for (constant, range) in [
        ("[2 x i32] [i32 5, i32 9]", 5..=9),
        ("[2 x i16] [i16 5, i16 -1]", 5..=0xffff),
        (r#"[2 x i8] c"A\FF""#, 65..=255),
        ("[2 x i32] zeroinitializer", 0..=0),
    ] {
        let list = Some(AttrValue::Ranges([range].into()));
        assert_eq!(variants(constant), [list, number(1), None]);
    }
}
