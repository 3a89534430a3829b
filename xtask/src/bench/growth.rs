//! LLVM IR of any size, to see how the cost grows.

use std::fmt::Write;

/// How many variables are live at once.
const LIVE: usize = 24;

const HEAD: &str = r#"target triple = "x86_64-unknown-linux-gnu"
declare i64 @other(i64)
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, isOptimized: true, emissionKind: FullDebug)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "growth.c", directory: ".")
!3 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!4 = !DISubroutineType(types: !{!3})
"#;

/// Each variable is set on both sides of a branch, one of which calls, and stays in scope to its function's end.
pub(super) fn module(functions: usize, variables: usize) -> Result<String, std::fmt::Error> {
    let (mut text, mut nodes) = (String::from(HEAD), 5..);
    for function in 0..functions {
        let (scope, mut metadata) = (nodes.next().unwrap_or_default(), String::new());
        writeln!(
            metadata,
            r#"!{scope} = distinct !DISubprogram(name: "f{function}", file: !2, line: 1, type: !4, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)"#
        )?;
        writeln!(
            text,
            "define i64 @f{function}(i64 %v0, ptr %p) !dbg !{scope} {{\njoin0:"
        )?;
        for n in 1..=variables {
            let ([variable, at], last, old) = (
                [(); 2].map(|()| nodes.next().unwrap_or_default()),
                n - 1,
                n.saturating_sub(LIVE),
            );
            writeln!(
                metadata,
                r#"!{variable} = !DILocalVariable(name: "v{n}", scope: !{scope}, file: !2, line: {n}, type: !3)"#
            )?;
            writeln!(metadata, "!{at} = !DILocation(line: {n}, scope: !{scope})")?;
            writeln!(
                text,
                "  %loaded{n} = load volatile i64, ptr %p, !dbg !{at}
  %less{n} = icmp slt i64 %loaded{n}, %v{last}, !dbg !{at}
  br i1 %less{n}, label %call{n}, label %join{n}, !dbg !{at}
call{n}:
  %result{n} = call i64 @other(i64 %v{old}), !dbg !{at}
  br label %join{n}, !dbg !{at}
join{n}:
  %v{n} = phi i64 [ %loaded{n}, %join{last} ], [ %result{n}, %call{n} ]
    #dbg_value(i64 %v{n}, !{variable}, !DIExpression(), !{at})"
            )?;
        }
        writeln!(text, "  ret i64 %v{variables}\n}}\n{metadata}")?;
    }
    Ok(text)
}
