//! Checks dwarfsmith's debug information against an interpreter, on random programs.
//!
//! `generate` makes a `program` from a seed, and the compiler turns it into an executable. A
//! `machine` single-steps that, while `interpret` computes the true value of each variable.
//! `lockstep` keeps the two at the same point, and compares the truth with what the `debugger`
//! reads from the DWARF. For an optimised program, `stops` does that at each statement instead.
//! `docs/checker.md` says how to run it.
//!
//! Invariant: the checker uses no code of the compiler. It hands `.dsir` text to the command, and
//! reads what comes back.

mod bits;
mod command;
mod compiled;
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
mod stops;
mod trace;

use std::path::{Path, PathBuf};
use std::process::Command;

use command::run;
use compiled::Compiled;
use debugger::Image;
pub use generate::random::Random;
use machine::Machine;
pub use plant::Plant;
pub use program::Style;
use program::{Program, SYSTEM_FOLDER, Symbol};
pub use report::Report;
use report::{Counts, Fault};
pub use trace::trace_wasm;

const OPTIMISE: &str = "--optimise";
const KEEP_VALUES: &str = "--keep-values";

/// Checks one compiler, with one set of flags, on one architecture.
pub struct Checker {
    compiler: PathBuf,
    flags: Vec<String>,
    machine: Box<dyn Machine>,
    folder: PathBuf,
    style: Style,
    has_vectors: bool,
}

/// What building a program leaves besides its executable.
struct Build {
    image: Image,
    /// The program, as `.dsir` text.
    source: String,
    /// The optimised SSA code if there is any, and otherwise the finished code.
    listing: String,
}

impl Checker {
    /// `compiler` is a dwarfsmith command, and `arch` is `x86_64`, `aarch64` or `wasm32`. The last
    /// program's files are left in `folder`.
    pub fn new(compiler: &Path, arch: &str, flags: &[&str], folder: &Path) -> Result<Self, String> {
        let mut flags = flags.to_vec();
        if flags.contains(&OPTIMISE) {
            flags.extend(["--system-folder", SYSTEM_FOLDER]);
        }
        Ok(Self {
            compiler: compiler.into(),
            flags: flags.into_iter().map(String::from).collect(),
            machine: machine::named(arch, folder)?,
            folder: folder.into(),
            style: Style::Ssa,
            has_vectors: false,
        })
    }

    /// Chooses the kind of program to generate. Those of a front end need `--optimise`.
    pub fn with_style(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// Chooses whether programs have vectors. A seed gives another program with them.
    pub fn with_vectors(self, has_vectors: bool) -> Self {
        Self {
            has_vectors,
            ..self
        }
    }

    fn generate(&self, seed: u64) -> Program {
        let address_bits = self.machine.address_bits();
        let mut program = generate::generate(seed, address_bits, self.style, self.has_vectors);
        if self.has_vectors {
            let calls_pass_vectors = self.style == Style::FrontEnd;
            let choices = self.machine.vector_extensions(calls_pass_vectors);
            program.extensions = choices[seed as usize % choices.len()];
        }
        program
    }

    /// Checks the program of each seed. With a `plant`, its debug information is corrupted first.
    pub fn check(&self, seeds: impl IntoIterator<Item = u64>, plant: Option<Plant>) -> Report {
        let mut report = Report::default();
        for seed in seeds {
            let program = self.generate(seed);
            let faults = self.find_faults(&program, plant, &mut report.counts);
            report.add_faults(seed, faults);
        }
        report
    }

    /// Shrinks a seed's program while it has the same kind of first fault, and checks what is left.
    pub fn reduce(&self, seed: u64) -> Report {
        let first_symptom = |program: &Program| {
            let faults = self.find_faults(program, None, &mut Counts::default());
            faults.first().map(Fault::symptom)
        };
        let mut program = self.generate(seed);
        let wanted = first_symptom(&program);
        if wanted.is_some() {
            program = reduce::reduce(program, |smaller| first_symptom(smaller) == wanted);
        }
        let mut report = Report::default();
        let faults = self.find_faults(&program, None, &mut report.counts);
        report.add_faults(seed, faults);
        report
    }

    /// Checks one program, adds to the `counts`, and returns the faults in the order found.
    fn find_faults(
        &self,
        program: &Program,
        plant: Option<Plant>,
        counts: &mut Counts,
    ) -> Vec<Fault> {
        counts.programs += 1;
        let mut faults = Vec::new();
        let outcome = self.build_and_step(program, plant, counts, &mut faults);
        faults.extend(outcome.err());
        faults
    }

    /// Adds each wrong reading to `faults`, and returns any fault that ends the run.
    fn build_and_step(
        &self,
        program: &Program,
        plant: Option<Plant>,
        counts: &mut Counts,
        faults: &mut Vec<Fault>,
    ) -> Result<(), Fault> {
        let optimises = self.has_flag(OPTIMISE);
        let with_statements;
        let mut program = program;
        if optimises && program.style == Style::Ssa {
            with_statements = program.with_statements();
            program = &with_statements;
        }
        let executable = self.folder.join("program");
        let build = self
            .build(program, plant, &executable)
            .map_err(Fault::build)?;
        let compiled = Compiled {
            machine: &*self.machine,
            program,
            image: &build.image,
            instructions: &listing::instructions(&build.listing, &build.image),
        };
        let mut process = self.machine.start(&executable).map_err(Fault::build)?;
        if !optimises {
            return lockstep::check(compiled, &mut *process, counts, faults);
        }
        if program.style == Style::FrontEnd {
            let before = listing::count_slot_loads(&build.source);
            let after = listing::count_slot_loads(&build.listing);
            let promoted = &mut counts.optimised().promoted;
            promoted.total += before;
            promoted.part += before.saturating_sub(after);
        }
        // The other style has bindings to values that nothing can recover.
        let shows_everything = self.has_flag(KEEP_VALUES) && program.style == Style::FrontEnd;
        stops::check(compiled, &mut *process, shows_everything, counts, faults)
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// Compiles and links a program, and reads its debug information.
    fn build(
        &self,
        program: &Program,
        plant: Option<Plant>,
        executable: &Path,
    ) -> Result<Build, Box<dyn std::error::Error>> {
        let optimises = self.has_flag(OPTIMISE);
        let (last_pass, listing_name) = if optimises {
            ("optimise", "optimised.dsir")
        } else {
            ("encode", "finished.dsir")
        };
        let source_path = self.folder.join("program.dsir");
        let listing_path = self.folder.join(listing_name);
        let object = self.folder.join("program.o");
        let source = program.text(self.machine.triple());
        std::fs::write(&source_path, &source)?;
        let mut print = self.compile(&source_path, &listing_path);
        run(print.args(&self.flags).args(["--print-after", last_pass]))?;
        let listing = std::fs::read_to_string(&listing_path)?;
        match plant {
            Some(plant) => {
                let corrupted = if optimises {
                    plant.corrupt_optimised_code(&listing)
                } else {
                    plant.corrupt_finished_code(&listing)
                };
                std::fs::write(&listing_path, corrupted)?;
                // `--verify` would refuse some plants, and it is the checker that has to find them.
                run(&mut self.compile_unverified(&listing_path, &object))?
            }
            None => run(self.compile(&source_path, &object).args(&self.flags))?,
        };

        let main = Symbol::Function(program.functions.len() - 1).to_string();
        run(&mut self.machine.linker(&object, &main, executable))?;
        let mut image = Image::read(&std::fs::read(executable)?)?;
        if let Some(plant) = plant {
            plant.corrupt_dwarf(&mut image);
        }
        Ok(Build {
            image,
            source,
            listing,
        })
    }

    /// A command that runs the compiler, as yet without the flags under test.
    fn compile(&self, input: &Path, output: &Path) -> Command {
        let mut command = self.compile_unverified(input, output);
        command.arg("--verify");
        command
    }

    fn compile_unverified(&self, input: &Path, output: &Path) -> Command {
        let mut command = Command::new(&self.compiler);
        command.args(["-j1", "-o"]).args([output, input]);
        command
    }
}
