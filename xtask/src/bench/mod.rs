//! `cargo xtask bench`: dwarfsmith beside llc. `docs/figures.md` has the method.

mod growth;
mod measures;
mod programs;
mod readings;
mod report;

use std::path::{Path, PathBuf};
use std::process::Command;

use programs::Recipe;
use readings::Readings;
use report::Figure;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const COMPILE_TIME: &str = "Compile time, s";
const RUN_TIME: &str = "Run time, s";
const RIGHT: &str = "Right readings in gdb, %";
const WRONG: &str = "Wrong readings in gdb, %";
/// `docs/figures.md` has the tables between two of these.
const MARK: &str = "<!-- cargo xtask bench --publish -->\n";

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Write the figures and the chart into docs/
    #[arg(long)]
    publish: bool,

    /// Measure only how the cost grows with the input
    #[arg(long, conflicts_with = "publish")]
    growth: bool,

    /// Use this dwarfsmith command, in place of a fresh release build
    #[arg(long, value_name = "PATH")]
    compiler: Option<PathBuf>,
}

impl Bench {
    pub(crate) fn run(self) -> Result {
        let target = xtask::root().join("target");
        if self.compiler.is_none() {
            crate::run(
                crate::cargo()
                    .args([
                        "build",
                        "--release",
                        "--package",
                        "dwarfsmith",
                        "--target-dir",
                    ])
                    .arg(&target),
            )?;
        }
        let (compiler, cache) = (
            self.compiler.unwrap_or(target.join("release/dwarfsmith")),
            target.join("bench"),
        );
        let mut tables = measure_growth(&compiler)?;
        let mut figures = Vec::new();
        for recipe in programs::RECIPES.iter().filter(|_| !self.growth) {
            eprintln!("Measuring {}", recipe.name);
            measure_program(recipe, &compiler, &cache, &mut figures)?;
        }
        if !figures.is_empty() {
            tables = report::table(&figures) + "\n" + &tables;
        }
        print!("{tables}");
        if self.publish {
            let page = xtask::root().join("docs/figures.md");
            let old = std::fs::read_to_string(&page)?;
            let [before, _, after] = old.split(MARK).collect::<Vec<_>>()[..] else {
                return Err("docs/figures.md lacks its marks".into());
            };
            std::fs::write(&page, [before, &format!("\n{tables}\n"), after].join(MARK))?;
            std::fs::write(
                page.with_extension("svg"),
                report::chart(&figures, &[RIGHT, WRONG, COMPILE_TIME, RUN_TIME])?,
            )?;
        }
        Ok(())
    }
}

fn measure_program(
    recipe: &Recipe,
    compiler: &Path,
    cache: &Path,
    figures: &mut Vec<Figure>,
) -> Result {
    let program = recipe.fetch(cache)?;
    let (ir, truth) = (
        program.ir()?,
        recipe
            .stride
            .map(|stride| Readings::true_ones(&program, stride))
            .transpose()?,
    );
    let mut llc = Command::new("llc-22");
    llc.args([
        "-O2",
        "-filetype=obj",
        "-relocation-model=pic",
        "-emit-call-site-info",
    ]);
    let measure = |mut command: Command, object: &str, runs: u32| -> Result<_> {
        let object = program.path(object);
        let compile = measures::cost(command.arg(&ir).arg("-o").arg(&object), runs)?;
        let executable = programs::link(&object)?;
        let run = measures::cost(Command::new(&executable).arg(recipe.rounds.to_string()), 5)?;
        let mut values = vec![
            (COMPILE_TIME, compile.seconds),
            ("CPU time to compile, s", compile.cpu_seconds),
            ("Peak memory, MiB", compile.mebibytes),
            (RUN_TIME, run.seconds),
            ("Code, KiB", measures::size(&object, ".text")?),
            ("DWARF, KiB", measures::size(&executable, ".debug")?),
            ("Variables covered", measures::coverage(&executable)?),
        ];
        if let Some((truth, stride)) = truth.as_ref().zip(recipe.stride) {
            values.extend(
                [RIGHT, WRONG]
                    .into_iter()
                    .zip(Readings::of(&executable, stride)?.score(truth)),
            );
        }
        Ok((values, run.printed))
    };
    let ((theirs, expected), (ours, printed)) = (
        measure(llc, "llc.o", 1)?,
        measure(Command::new(compiler), "ours.o", 3)?,
    );
    if printed != expected {
        return Err(format!(
            "{} prints {printed:?}, and llc's build {expected:?}",
            recipe.name
        )
        .into());
    }
    let figure = |((measure, llc), (_, ours))| Figure {
        measure,
        program: recipe.name,
        values: [llc, ours],
    };
    figures.extend(theirs.into_iter().zip(ours).map(figure));
    Ok(())
}

fn measure_growth(compiler: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let cost = |(functions, variables)| -> Result<_> {
        let input = folder.path().join("growth.ll");
        std::fs::write(&input, growth::module(functions, variables)?)?;
        measures::cost(
            Command::new(compiler)
                .arg(&input)
                .arg("-o")
                .arg(input.with_extension("o")),
            3,
        )
    };
    let mut table = String::from("| Ten times the | Time | Memory |\n|---|--:|--:|\n");
    for (what, small, large) in [
        ("Functions, from 200", (200, 40), (2000, 40)),
        (
            "Blocks and variables of one function, from 3,000 variables",
            (1, 3000),
            (1, 30_000),
        ),
    ] {
        let (small, large) = (cost(small)?, cost(large)?);
        table += &format!(
            "| {what} | × {:.1} | × {:.1} |\n",
            large.seconds / small.seconds,
            large.mebibytes / small.mebibytes
        );
    }
    Ok(table)
}

/// What a command that has to succeed prints.
fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .map_err(|error| format!("cannot start {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!(
            "{command:?} failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
