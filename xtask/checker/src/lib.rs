//! Checks dwarfsmith's debug information against an interpreter, on random programs. See `docs/checker.md`.
//!
//! Invariant: it uses no code of the compiler. It hands `.dsir` text to the command, and reads what comes back.

mod debugger;
mod generate;
mod interpret;
mod listing;
mod lockstep;
mod machine;
mod plant;
mod program;
mod reduce;
mod report;

use std::path::{Path, PathBuf};
use std::process::Command;

use debugger::Image;
use lockstep::Subject;
use machine::Machine;
pub use plant::Plant;
use program::{Program, Symbol};
pub use report::Report;
use report::{Counts, Fault, Kind};

pub struct Checker {
    compiler: PathBuf,
    flags: Vec<String>,
    machine: Box<dyn Machine>,
    folder: PathBuf,
}

impl Checker {
    /// Checks this dwarfsmith command when given these flags, on `x86_64`, `aarch64` or `wasm32`. The last
    /// program's files are left in `folder`.
    pub fn new(compiler: &Path, arch: &str, flags: &[&str], folder: &Path) -> Result<Self, String> {
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        Ok(Self {
            compiler: compiler.into(),
            flags,
            machine: machine::named(arch, folder)?,
            folder: folder.into(),
        })
    }

    pub fn check(&self, seeds: impl IntoIterator<Item = u64>, plant: Option<Plant>) -> Report {
        let mut report = Report::default();
        for seed in seeds {
            let faults = self.faults(
                &generate::generate(seed, self.machine.address_bits()),
                plant,
                &mut report.counts,
            );
            report
                .faults
                .extend(faults.into_iter().map(|fault| (seed, fault)));
        }
        report
    }

    /// Shrinks a seed's program while it has the same kind of first fault, and checks what is left.
    pub fn reduce(&self, seed: u64) -> Report {
        let first = |program: &Program| {
            self.faults(program, None, &mut Counts::default())
                .into_iter()
                .next()
        };
        // One failure to build differs from another by how its message starts, less any names and numbers.
        let symptom = |fault: Fault| {
            let words = fault
                .message
                .lines()
                .take(2)
                .flat_map(str::split_whitespace);
            let words = words
                .filter(|word| fault.kind == Kind::Build && word.chars().all(char::is_alphabetic));
            (fault.kind, words.collect::<String>())
        };
        let mut program = generate::generate(seed, self.machine.address_bits());
        if let Some(wanted) = first(&program).map(symptom) {
            program = reduce::reduce(program, |smaller| {
                first(smaller).map(symptom).as_ref() == Some(&wanted)
            });
        }
        let mut counts = Counts::default();
        let faults = self
            .faults(&program, None, &mut counts)
            .into_iter()
            .map(|fault| (seed, fault))
            .collect();
        Report { counts, faults }
    }

    fn faults(&self, program: &Program, plant: Option<Plant>, counts: &mut Counts) -> Vec<Fault> {
        counts.programs += 1;
        let (executable, mut faults) = (self.folder.join("program"), Vec::new());
        let outcome = self
            .build(program, plant, &executable)
            .map_err(Kind::Build.with())
            .and_then(|(image, finished)| {
                let instructions = &listing::instructions(&finished, &image);
                let subject = Subject {
                    machine: &*self.machine,
                    program,
                    image: &image,
                    instructions,
                };
                let mut process = self
                    .machine
                    .start(&executable)
                    .map_err(Kind::Build.with())?;
                lockstep::check(subject, &mut *process, counts, &mut faults)
            });
        faults.extend(outcome.err());
        faults
    }

    /// Returns the linked program's debug information, and its finished code.
    fn build(
        &self,
        program: &Program,
        plant: Option<Plant>,
        executable: &Path,
    ) -> Result<(Image, String), Box<dyn std::error::Error>> {
        let [source, listing, object] =
            ["program.dsir", "finished.dsir", "program.o"].map(|name| self.folder.join(name));
        let compile = |input: &Path, output: &Path, flags: &[&str]| {
            run(Command::new(&self.compiler)
                .args(&self.flags)
                .args(flags)
                .args(["-j1", "-o"])
                .args([output, input]))
        };
        std::fs::write(&source, program.text(self.machine.triple()))?;
        compile(&source, &listing, &["--verify", "--print-after", "encode"])?;
        let finished = std::fs::read_to_string(&listing)?;
        if let Some(plant) = plant {
            std::fs::write(&listing, plant.in_finished_code(&finished))?;
        }
        compile(
            if plant.is_some() { &listing } else { &source },
            &object,
            &[],
        )?;
        let main = Symbol::Function(program.functions.len() - 1).to_string();
        run(&mut self.machine.linker(&object, &main, executable))?;
        let mut image = Image::read(&std::fs::read(executable)?)?;
        plant.inspect(|plant| plant.in_dwarf(&mut image));
        Ok((image, finished))
    }
}

/// Returns what a command prints, or else its complaint.
fn run(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| format!("cannot start {name}: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(format!(
            "{name} failed ({}): {}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        )),
    }
}
