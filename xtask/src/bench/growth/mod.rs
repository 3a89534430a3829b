//! Measures how compile time and memory grow when the input is ten times as large.

mod generated_ir;
mod shapes;

use std::path::{Path, PathBuf};
use std::process::Command;

use generated_ir::Size;
use shapes::{SHAPES, Shape};

use super::measure::{self, Cost};
use super::{Result, stdout_of};

const FACTOR: usize = 10;
const RUNS: u32 = 3;
/// What stands in for `-O2`, which would take minutes on the larger inputs.
const LLVM_PASSES: &str = "-passes=cgscc(inline),function(sroa,instsimplify,simplifycfg)";

/// Input of one size. Generated IR has no unoptimised form, and some shapes have no optimised one.
struct Input {
    optimised: Option<PathBuf>,
    unoptimised: Option<PathBuf>,
}

/// A Markdown table of the factors by which time and memory grow, for each input and each mode.
pub(super) fn table(compiler: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let mut table = String::from(
        "| Ten times the | From | Time, memory | With `--keep-values` | With `--optimise` too |\n\
         |---|--:|--:|--:|--:|\n",
    );
    table += &row(compiler, "Functions", 200, |functions| {
        let size = Size {
            functions,
            variables_per_function: 40,
        };
        generate(size, folder)
    })?;
    table += &row(compiler, "Blocks and variables", 3000, |variables| {
        let size = Size {
            functions: 1,
            variables_per_function: variables,
        };
        generate(size, folder)
    })?;
    for shape in SHAPES {
        let make_input = |size| run_front_end(shape, size, folder);
        table += &row(compiler, shape.name, shape.size, make_input)?;
    }
    Ok(table)
}

fn row(
    compiler: &Path,
    label: &str,
    size: usize,
    make_input: impl Fn(usize) -> Result<Input>,
) -> Result<String> {
    let small = costs(compiler, &make_input(size)?)?;
    let large = costs(compiler, &make_input(FACTOR * size)?)?;
    let mut row = format!("| {label} | {size} |");
    for pair in small.iter().zip(&large) {
        let (Some(small), Some(large)) = pair else {
            row += " |";
            continue;
        };
        let time = large.seconds / small.seconds;
        let memory = large.mebibytes / small.mebibytes;
        row += &format!(" × {time:.1}, × {memory:.1} |");
    }
    Ok(row + "\n")
}

/// The cost of compiling in each of the table's modes.
fn costs(compiler: &Path, input: &Input) -> Result<[Option<Cost>; 3]> {
    let cost = |path: &Option<PathBuf>, flags: &[&str]| {
        let cost = path.as_ref().map(|path| {
            let mut command = Command::new(compiler);
            command.args(flags).arg(path);
            command.arg("-o").arg(path.with_extension("o"));
            measure::fastest_of(RUNS, &command)
        });
        cost.transpose()
    };
    Ok([
        cost(&input.optimised, &[])?,
        cost(&input.optimised, &["--keep-values"])?,
        cost(&input.unoptimised, &["--keep-values", "--optimise"])?,
    ])
}

fn generate(size: Size, folder: &Path) -> Result<Input> {
    let path = folder.join("generated.ll");
    std::fs::write(&path, generated_ir::module(size)?)?;
    Ok(Input {
        optimised: Some(path),
        unoptimised: None,
    })
}

fn run_front_end(shape: &Shape, size: usize, folder: &Path) -> Result<Input> {
    let source = folder.join("shape").with_extension(shape.language);
    std::fs::write(&source, shape.source(size))?;

    let unoptimised = folder.join("unoptimised.ll");
    let mut clang = Command::new("clang-22");
    clang.args(["-O2", "-g", "-S", "-emit-llvm"]);
    clang.args(["-Xclang", "-disable-llvm-passes"]);
    stdout_of(clang.arg(source).arg("-o").arg(&unoptimised))?;

    let optimised = (!shape.has_quadratic_ssa).then(|| folder.join("optimised.ll"));
    if let Some(optimised) = &optimised {
        let mut opt = Command::new("opt-22");
        opt.args(["-S", LLVM_PASSES]);
        stdout_of(opt.arg(&unoptimised).arg("-o").arg(optimised))?;
    }
    Ok(Input {
        optimised,
        unoptimised: Some(unoptimised),
    })
}
