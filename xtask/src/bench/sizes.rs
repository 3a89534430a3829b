//! Measures the size of each form of DWARF beside llc's, on the same optimised IR.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use super::programs::{Benchmark, Sources};
use super::{Result, backend, measure, stdout_of};

/// The largest program of each language.
const PROGRAMS: [&str; 2] = ["SQLite", "C++"];

const HEADER: &str = "\
| Program | Form | Written by llc, KiB | By dwarfsmith | Ratio | Linked from llc, KiB | From dwarfsmith | Ratio |
|---|---|--:|--:|--:|--:|--:|--:|
";

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Split,
    Dwarf64,
}

const FORMS: [(Form, &str); 3] = [
    (Form::Plain, "Plain"),
    (Form::Split, "Split"),
    (Form::Dwarf64, "64-bit"),
];

/// The `.debug` sections of one build, in KiB.
struct Sizes {
    /// Those of the object and of its `.dwo` file.
    written: f64,
    linked: f64,
}

pub(super) fn table(benchmarks: &[&Benchmark], compiler: &Path, cache: &Path) -> Result<String> {
    let mut table = HEADER.to_owned();
    for benchmark in benchmarks.iter().filter(|it| PROGRAMS.contains(&it.name)) {
        eprintln!("Measuring the DWARF of {}", benchmark.name);
        let sources = benchmark.fetch(cache)?;
        for (form, name) in FORMS {
            let theirs = with_llc(&sources, form)?;
            let ours = with_dwarfsmith(&sources, form, compiler)?;
            write!(table, "| {} | {name} |", benchmark.name)?;
            for (llc, ours) in [(theirs.written, ours.written), (theirs.linked, ours.linked)] {
                write!(table, " {llc:.0} | {ours:.0} | {:.2} |", ours / llc)?;
            }
            table.push('\n');
        }
    }
    Ok(table)
}

fn with_llc(sources: &Sources, form: Form) -> Result<Sizes> {
    let object = sources.cache_path("sizes-llc.o");
    let mut llc = backend::llc();
    match form {
        Form::Plain => {}
        Form::Split => {
            let dwo = object.with_extension("dwo");
            llc.arg("-split-dwarf-file").arg(&dwo);
            llc.arg("-split-dwarf-output").arg(&dwo);
        }
        Form::Dwarf64 => {
            llc.arg("-dwarf64");
        }
    }
    build(sources, form, llc, &object)
}

fn with_dwarfsmith(sources: &Sources, form: Form, compiler: &Path) -> Result<Sizes> {
    let mut dwarfsmith = Command::new(compiler);
    dwarfsmith.args(match form {
        Form::Plain => None,
        Form::Split => Some("--split-dwarf"),
        Form::Dwarf64 => Some("--dwarf64"),
    });
    build(
        sources,
        form,
        dwarfsmith,
        &sources.cache_path("sizes-ours.o"),
    )
}

fn build(sources: &Sources, form: Form, mut compiler: Command, object: &Path) -> Result<Sizes> {
    stdout_of(compiler.arg(sources.optimised_ir()?).arg("-o").arg(object))?;
    let size_of = |file: &Path| measure::section_kibibytes(file, ".debug");
    let mut written = size_of(object)?;
    if form == Form::Split {
        written += size_of(&object.with_extension("dwo"))?;
    }
    let linked = size_of(&sources.link(object)?)?;
    Ok(Sizes { written, linked })
}
