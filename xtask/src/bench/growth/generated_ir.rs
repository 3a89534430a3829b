//! LLVM IR with any number of functions, and of blocks and variables in each.

use std::fmt::Write;

use super::Result;

/// How many variables are live at once.
const LIVE_VARIABLES: usize = 24;

/// The start of every module. It defines the metadata nodes below [`FIRST_FREE_NODE`].
const PREAMBLE: &str = "\
target triple = \"x86_64-unknown-linux-gnu\"
declare i64 @other(i64)
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, isOptimized: true, \
    emissionKind: FullDebug)
!1 = !{i32 2, !\"Debug Info Version\", i32 3}
!2 = !DIFile(filename: \"growth.c\", directory: \".\")
!3 = !DIBasicType(name: \"long\", size: 64, encoding: DW_ATE_signed)
!4 = !DISubroutineType(types: !{!3})
";
const FIRST_FREE_NODE: usize = 5;

/// The size of a generated module.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) functions: usize,
    pub(super) variables_per_function: usize,
}

pub(super) fn module(size: Size) -> Result<String> {
    let mut text = String::from(PREAMBLE);
    // A function has a node of its own, and two for each variable.
    let nodes_per_function = 1 + 2 * size.variables_per_function;
    for index in 0..size.functions {
        let scope = FIRST_FREE_NODE + index * nodes_per_function;
        text += &function(index, scope, size.variables_per_function)?;
    }
    Ok(text)
}

/// A function and its metadata, whose nodes are numbered from `scope`. Each variable is set on
/// both sides of a branch, one of which calls, and stays in scope to the end of the function.
fn function(index: usize, scope: usize, variable_count: usize) -> Result<String> {
    let mut code = format!("define i64 @f{index}(i64 %v0, ptr %p) !dbg !{scope} {{\njoin0:\n");
    let mut metadata = format!(
        "!{scope} = distinct !DISubprogram(name: \"f{index}\", file: !2, line: 1, type: !4, \
         spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)\n"
    );
    for n in 1..=variable_count {
        let variable = scope + 2 * n - 1;
        let location = variable + 1;
        let previous = n - 1;
        let oldest_live = n.saturating_sub(LIVE_VARIABLES);
        writeln!(
            metadata,
            "!{variable} = !DILocalVariable(name: \"v{n}\", scope: !{scope}, file: !2, \
             line: {n}, type: !3)\n\
             !{location} = !DILocation(line: {n}, scope: !{scope})"
        )?;
        writeln!(
            code,
            "  %loaded{n} = load volatile i64, ptr %p, !dbg !{location}
  %less{n} = icmp slt i64 %loaded{n}, %v{previous}, !dbg !{location}
  br i1 %less{n}, label %call{n}, label %join{n}, !dbg !{location}
call{n}:
  %result{n} = call i64 @other(i64 %v{oldest_live}), !dbg !{location}
  br label %join{n}, !dbg !{location}
join{n}:
  %v{n} = phi i64 [ %loaded{n}, %join{previous} ], [ %result{n}, %call{n} ]
    #dbg_value(i64 %v{n}, !{variable}, !DIExpression(), !{location})"
        )?;
    }
    writeln!(code, "  ret i64 %v{variable_count}\n}}\n{metadata}")?;
    Ok(code)
}
