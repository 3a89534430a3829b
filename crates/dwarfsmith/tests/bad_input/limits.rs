//! The limits on nesting and size. Tests run on stacks as small as rayon's.

use crate::{DSIR, assert_refused, compile};

#[track_caller]
fn assert_limit(limit: usize, module: impl Fn(usize) -> String, words: &str) {
    compile(&module(limit)).unwrap();
    for size in [limit + 1, limit * 10] {
        let error = compile(&module(size)).map(drop).unwrap_err();
        assert!(
            error.to_string().contains(words) && error.offset().is_some(),
            "{error}"
        );
    }
}

#[test]
fn types_and_constants_nest_256_deep() {
    assert_limit(
        256,
        |depth| {
            format!(
                "@x = global {}i8{} undef",
                "{".repeat(depth),
                "}".repeat(depth)
            )
        },
        "256 deep",
    );
    let named = |depth: usize| {
        let types: String = (0..depth)
            .map(|level| format!("%t{level} = type {{ %t{} }}\n", level + 1))
            .collect();
        let value: String = (1..=depth).map(|level| format!("{{ %t{level} ")).collect();
        format!(
            "{types}%t{depth} = type i8\n@x = global %t0 {value}1{}",
            "}".repeat(depth)
        )
    };
    assert_limit(256, named, "256 deep");
    let sum = |depth: usize| {
        format!(
            "i64 {}ptrtoint (ptr @f to i64){}",
            "add (i64 1, i64 ".repeat(depth - 1),
            ")".repeat(depth - 1)
        )
    };
    assert_limit(
        256,
        |depth| format!("@x = global {0}\ndefine i64 @f() {{ ret {0} }}", sum(depth)),
        "256 deep",
    );
    assert_refused("%a = type →%a", "contains itself");
}

#[test]
fn scopes_nest_2000_deep() {
    let module = |depth: usize| {
        let blocks: String = (1..depth)
            .map(|level| format!("!b{level} = block in !b{} file=file0\n", level - 1))
            .collect();
        let inner = depth - 1;
        format!(
            "{DSIR}file0 = \"a.c\"\n!u = unit file=file0\n!b0 = function name=\"f\" file=file0 unit=!u\n{blocks}\
             !x = variable in !b{inner} name=\"x\"\n\
             function @f(%a: i32) entity=!b0 {{\nentry:\nbind !x = %a\nreturn at 1 in !b{inner}\n}}"
        )
    };
    assert_limit(2_000, module, "more than 2000");
}

#[test]
fn a_type_that_is_its_own_base_ends() {
    let module = r#"
        define void @f(i8 %a) !dbg !2 {
            #dbg_value(i8 %a, !3, !DIExpression(), !5)
            ret void, !dbg !5
        }
        !llvm.dbg.cu = !{!0}
        !0 = distinct !DICompileUnit(file: !1)
        !1 = !DIFile(filename: "a.c")
        !2 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)
        !3 = !DILocalVariable(name: "a", scope: !2, type: !4)
        !4 = !DIDerivedType(tag: DW_TAG_typedef, name: "ouroboros", baseType: !4)
        !5 = !DILocation(line: 1, scope: !2)"#;
    assert!(
        compile(module)
            .unwrap()
            .windows(9)
            .any(|bytes| bytes == b"ouroboros")
    );
}

#[test]
fn huge_zeros_take_no_room() {
    for kind in ["global", "constant"] {
        for ty in ["[4000000000 x i8]", "<1000000000 x i32>", "i4000000000"] {
            assert!(
                compile(&format!("@x = {kind} {ty} zeroinitializer, align 8"))
                    .unwrap()
                    .len()
                    < 1_000
            );
        }
    }
}

#[test]
fn huge_values_are_refused_before_they_are_made() {
    assert_refused(
        "→@x = global [5000000000 x i8] zeroinitializer",
        "over the limit",
    );
    assert_refused(
        "@x = global →[9999999999 x [9999999999 x i8]] zeroinitializer",
        "too large",
    );
    let data = "{ [1500000000 x i8], i8 } { [1500000000 x i8] zeroinitializer, i8 1 }";
    assert_refused(
        &format!("@x = global {data}\n@y = global →{data}"),
        "2 GiB of initialised data",
    );
    let scalars = "more than 4096 scalars";
    for (ty, words) in [
        ("[4000000000 x i8]", scalars),
        ("<4000000000 x i8>", scalars),
        ("i4000000000", "8192 bits"),
    ] {
        let store =
            format!("define void @f(ptr %p) {{ store {ty} →zeroinitializer, ptr %p ret void }}");
        assert_refused(&store, words);
    }
}
