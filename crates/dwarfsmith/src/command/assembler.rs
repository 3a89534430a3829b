//! Runs the program that assembles a module's inline and module-level assembly.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cleanup::{self, Temporary};
use super::driver::process::find_clang;
use super::report;
use crate::Options;

#[derive(Clone, Debug, Default)]
pub(super) struct Assembler {
    /// By default it is clang, or `as` if there is no clang.
    pub(super) program: Option<PathBuf>,
    pub(super) arguments: Vec<OsString>,
    /// If there is this, the caller will have clang word the warnings, so none is shown.
    pub(super) complaints: Option<Complaints>,
}

/// Whether an assembler has had a warning or an error.
#[derive(Clone, Debug, Default)]
pub(super) struct Complaints(Arc<AtomicBool>);

impl Complaints {
    pub(super) fn any(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Assembler {
    pub(super) fn named(program: Option<&Path>) -> Self {
        Self {
            program: program.map(Path::to_owned),
            ..Self::default()
        }
    }

    /// The same options with this assembler. Nothing is looked for until a module needs it.
    pub(super) fn added_to(self, mut options: Options) -> Options {
        options.set_assembler(move |triple, text| self.assemble(triple, text));
        options
    }

    fn assemble(&self, triple: &str, text: &str) -> Result<Vec<u8>, String> {
        let without_files = |error| format!("cannot use a temporary file: {error}");
        let folder = Temporary::folder().map_err(without_files)?;
        let source = folder.path().join("assembly.s");
        let object = folder.path().join("assembly.o");
        fs::write(&source, text).map_err(without_files)?;

        let mut command = self.command(triple);
        command.arg("-o").arg(&object).arg(&source);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let output = cleanup::run_child(command.stderr(Stdio::piped())).map_err(|error| {
            let program = command.get_program().display();
            format!("cannot start {program}: {error}. Install clang, or give --assembler")
        })?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if let Some(complaints) = &self.complaints {
            complaints.0.store(!messages.is_empty(), Ordering::Relaxed);
        } else if output.status.success() {
            show_warnings(&messages);
        }
        if !output.status.success() {
            let status = output.status;
            return Err(format!("{messages}{status}"));
        }
        fs::read(&object).map_err(|error| format!("it has written no object: {error}"))
    }

    /// A program whose name has neither `clang` nor `llvm-mc` in it is run as GNU `as` is.
    fn command(&self, triple: &str) -> Command {
        let program = self.program.clone().or_else(|| find_clang().ok());
        let program = program.unwrap_or_else(|| "as".into());
        let mut command = Command::new(&program);
        if has_in_name(&program, "clang") {
            command.args(["-c", &format!("--target={triple}")]);
        } else if has_in_name(&program, "llvm-mc") {
            command.args(["--filetype=obj", &format!("--triple={triple}")]);
        }
        command.args(&self.arguments);
        command
    }
}

fn has_in_name(program: &Path, part: &str) -> bool {
    let name = program.file_name().unwrap_or_default();
    name.to_string_lossy().contains(part)
}

/// Passes on the warnings without their places, which are in a temporary file.
fn show_warnings(messages: &str) {
    for line in messages.lines() {
        let by_llvm = line.split_once("warning: ");
        if let Some((_, warning)) = by_llvm.or_else(|| line.split_once("Warning: ")) {
            let message = format!("the assembler says: {warning}");
            let level = annotate_snippets::Level::WARNING;
            report::show(report::with_note(level, &message, None));
        }
    }
}
