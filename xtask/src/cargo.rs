//! Runs cargo and other commands whose output the user watches, and builds the compiler under test.

use std::path::PathBuf;
use std::process::Command;

/// The option that chooses which `dwarfsmith` command a task uses.
#[derive(clap::Args)]
pub(crate) struct Compiler {
    /// Use this dwarfsmith command. Nothing is built, and `cargo test` is not run
    #[arg(long = "compiler", value_name = "PATH")]
    path: Option<PathBuf>,
}

impl Compiler {
    pub(crate) fn is_prebuilt(&self) -> bool {
        self.path.is_some()
    }

    /// The absolute path of the command that was named, or else of a fresh build with debug
    /// assertions.
    pub(crate) fn find_or_build(self) -> Result<PathBuf, String> {
        let path = match self.path {
            Some(path) => path,
            None => build_workspace()?,
        };
        path.canonicalize()
            .map_err(|error| format!("{}: {error}", path.display()))
    }
}

/// Builds the command and the examples that fixtures run, and returns the command's path.
fn build_workspace() -> Result<PathBuf, String> {
    run(cargo().args(["build", "--workspace", "--bins", "--examples"]))?;
    let xtask = std::env::current_exe().map_err(|error| error.to_string())?;
    Ok(xtask.with_file_name("dwarfsmith"))
}

/// The cargo that built this program, set to run in the repository's top folder.
pub(crate) fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(xtask::root());
    command
}

/// Runs a command on the user's terminal, and fails if the command does.
pub(crate) fn run(command: &mut Command) -> Result<(), String> {
    let status = command
        .status()
        .map_err(|error| format!("cannot start {command:?}: {error}"))?;
    if !status.success() {
        return Err(format!("{command:?} failed"));
    }
    Ok(())
}
