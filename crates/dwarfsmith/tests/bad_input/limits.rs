//! The limits on nesting and size. Tests run on stacks as small as those of rayon's threads, so
//! input at a limit also shows that the limit is low enough.

use crate::{DSIR_HEADER, assert_refused, compile, contains, object};

/// Asserts that `module(limit)` compiles, and that larger ones give a located error with `words`.
#[track_caller]
fn assert_limit(limit: usize, module: fn(usize) -> String, words: &str) {
    object(&module(limit));
    for size in [limit + 1, limit * 10] {
        let Err(error) = compile(&module(size)) else {
            panic!("size {size} was accepted");
        };
        assert!(error.to_string().contains(words), "{error}");
        assert!(error.offset().is_some(), "{error}");
    }
}

/// A variable whose type is `{{{i8}}}`, to this depth.
fn nested_literal_structs(depth: usize) -> String {
    let open = "{".repeat(depth);
    let close = "}".repeat(depth);
    format!("@x = global {open}i8{close} undef")
}

/// A variable whose type and value nest through named types.
fn nested_named_structs(depth: usize) -> String {
    let mut types = String::new();
    let mut open = String::new();
    for outer in 0..depth {
        let inner = outer + 1;
        types += &format!("%t{outer} = type {{ %t{inner} }}\n");
        open += &format!("{{ %t{inner} ");
    }
    let close = "}".repeat(depth);
    format!("{types}%t{depth} = type i8\n@x = global %t0 {open}1{close}")
}

/// A nested constant expression, both in data and in code.
fn nested_sums(depth: usize) -> String {
    let open = "add (i64 1, i64 ".repeat(depth - 1);
    let close = ")".repeat(depth - 1);
    let sum = format!("i64 {open}ptrtoint (ptr @f to i64){close}");
    format!("@x = global {sum}\ndefine i64 @f() {{ ret {sum} }}")
}

/// A function with a variable in the innermost of its nested scopes.
fn nested_scopes(depth: usize) -> String {
    let mut blocks = String::new();
    for inner in 1..depth {
        let outer = inner - 1;
        blocks += &format!("!b{inner} = block in !b{outer} file=file0\n");
    }
    let innermost = depth - 1;
    format!(
        r#"{DSIR_HEADER}
        file0 = "a.c"
        !u = unit file=file0
        !b0 = function name="f" file=file0 unit=!u
        {blocks}
        !x = variable in !b{innermost} name="x"
        function @f(%a: i32) entity=!b0 {{
        entry:
          bind !x = %a
          return at 1 in !b{innermost}
        }}"#
    )
}

#[test]
fn types_and_constants_nest_256_deep() {
    assert_limit(256, nested_literal_structs, "256 deep");
    assert_limit(256, nested_named_structs, "256 deep");
    assert_limit(256, nested_sums, "256 deep");
    assert_refused("%a = type →%a", "contains itself");
}

#[test]
fn scopes_nest_10000_deep() {
    assert_limit(10_000, nested_scopes, "more than 10000");
}

#[test]
fn a_type_that_is_its_own_base_does_not_loop() {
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
    assert!(contains(&object(module), "ouroboros"));
}

#[test]
fn huge_zero_initialisers_take_no_space() {
    for kind in ["global", "constant"] {
        for ty in ["[4000000000 x i8]", "<1000000000 x i32>", "i4000000000"] {
            let module = format!("@x = {kind} {ty} zeroinitializer, align 8");
            assert!(object(&module).len() < 1_000, "{module}");
        }
    }
}

#[test]
fn huge_data_is_refused_before_it_is_allocated() {
    let long_array = "→@x = global [5000000000 x i8] zeroinitializer";
    assert_refused(long_array, "over the limit");
    let overflowing = "@x = global →[9999999999 x [9999999999 x i8]] zeroinitializer";
    assert_refused(overflowing, "too large");
    let data = "{ [1500000000 x i8], i8 } { [1500000000 x i8] zeroinitializer, i8 1 }";
    let twice = format!("@x = global {data}\n@y = global →{data}");
    assert_refused(&twice, "2 GiB of initialised data");
}

#[test]
fn huge_values_are_refused_before_they_are_split() {
    let store = |ty: &str| {
        format!("define void @f(ptr %p) {{ store {ty} →zeroinitializer, ptr %p ret void }}")
    };
    assert_refused(&store("[4000000000 x i8]"), "more than 4096 scalars");
    assert_refused(&store("<4000000000 x i8>"), "more than 4096 scalars");
    assert_refused(&store("i4000000000"), "8192 bits");
}

#[test]
fn a_function_that_would_grow_enormously_is_refused() {
    let loaded = |ty: &str, code: &str| {
        let code = code.replace('T', ty);
        format!("define void @f(ptr %p) {{ %a = load {ty}, ptr %p  {code}  ret void }}")
    };
    let product = "→%b = mul T %a, %a  store T %b, ptr %p";
    assert_refused(&loaded("<64 x i8192>", product), "too large");

    let sums: String = (0..70).map(|n| format!("%b{n} = add T %a, %a ")).collect();
    let calls = "call void %p(T %a) ".repeat(200);
    let wide_call = "call void %p(T %a)";
    for (ty, code) in [
        ("<4096 x i8>", &*sums),
        ("[4096 x i8]", &calls),
        ("[4096 x i8192]", wide_call),
    ] {
        let error = compile(&loaded(ty, code)).unwrap_err();
        assert!(error.to_string().contains("too large"), "{error}");
    }
}

#[test]
fn ptx_does_not_print_data_without_end() {
    let zeros = "[140000000 x i8]";
    let data = format!("→@x = global {{ {zeros}, i8 }} {{ {zeros} zeroinitializer, i8 1 }}");
    assert_refused(
        &format!("target triple = \"nvptx64-nvidia-cuda\"\n{data}"),
        "128 MiB",
    );
}

#[test]
fn padding_is_refused_before_it_is_written() {
    let variable = |n| {
        let mark = if n == 128 { "→" } else { "" };
        format!("{mark}@x{n} = global i8 1, align 16777216\n")
    };
    assert_refused(&(0..200).map(variable).collect::<String>(), "past 2 GiB");
}
