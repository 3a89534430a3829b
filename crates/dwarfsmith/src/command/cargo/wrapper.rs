//! Stands between cargo and rustc. rustc keeps our standard streams, so cargo hears of its
//! diagnostics and its metadata as they come.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::{env, fs};

use annotate_snippets::Level;
use rustc_hash::FxBuildHasher;

use super::invocation::Invocation;
use super::objects::Objects;
use super::plan::{Crate, Plan};
use super::{
    STRICT_VARIABLE, archive, become_program, build_time, dep_info, file_error, linker, own_path,
};
use crate::command::cleanup::Temporary;
use crate::command::driver::process::{exit_code, run, temporary_folder};
use crate::command::paths::STANDARD_STREAM;
use crate::command::threads::Threads;
use crate::command::{files, report, signals};

/// How a run of rustc ended.
struct Outcome {
    status: ExitStatus,
    /// Why LLVM's backend made the code, if it did.
    refusal: Option<String>,
}

/// Does what this command of rustc's would do, but generates the code itself.
pub(super) fn wrap(words: &[OsString], threads: &Threads) -> Result<ExitCode, String> {
    let invocation = Invocation::new(words);
    if invocation.arguments == ["-vV"] {
        return show_version(&invocation);
    }
    let Outcome { status, refusal } = match Plan::new(&invocation) {
        Plan::PassThrough => return Err(become_program(&mut invocation.command())),
        Plan::ForBuild => {
            build_time::mark(&invocation)?;
            return Err(become_program(&mut invocation.command()));
        }
        Plan::Refuse(reason) => Outcome {
            status: run(&mut invocation.command())?,
            refusal: Some(reason),
        },
        Plan::Compile(krate) => compile(&krate, words, threads)?,
    };
    if !status.success() {
        return Ok(pass_on(status));
    }
    build_time::unmark(&invocation);
    if let Some(reason) = &refusal {
        let name = invocation.value("--crate-name");
        let name = name.unwrap_or(&invocation.inputs[0]);
        return report_refusal(&invocation, name, reason);
    }
    if let Some(name) = build_time::misjudged_library(&invocation) {
        let reason = "without `--target`, this profile makes it look like a build script's library";
        return report_refusal(&invocation, name, reason);
    }
    Ok(ExitCode::SUCCESS)
}

/// Says that LLVM's backend has compiled the crate `name`, which under `--strict` is a failure.
fn report_refusal(invocation: &Invocation, name: &str, reason: &str) -> Result<ExitCode, String> {
    if is_strict() {
        let message = format!("dwarfsmith cannot compile `{name}`: {reason}");
        show_diagnostic(invocation, "error", &message);
        return Ok(ExitCode::FAILURE);
    }
    let message = format!("`{name}` is left to LLVM: {reason}");
    show_diagnostic(invocation, "warning", &message);
    dep_info::depend_on_strictness(invocation)?;
    Ok(ExitCode::SUCCESS)
}

/// Cargo hashes the compiler's version into the name of each file that it builds. So with one more
/// line, our files and those of a plain build lie side by side, and neither outdates the other. The
/// line also tells each build of dwarfsmith from any other, wherever and whenever it was installed.
fn show_version(invocation: &Invocation) -> Result<ExitCode, String> {
    let status = run(&mut invocation.command())?;
    if status.success() {
        let program = own_path()?;
        let bytes = fs::read(&program).map_err(file_error(&program))?;
        let hash = FxBuildHasher.hash_one(bytes);
        let version = env!("CARGO_PKG_VERSION");
        let line = format!("backend: dwarfsmith {version} ({hash:016x})\n");
        files::write(Path::new(STANDARD_STREAM), line.as_bytes())?;
    }
    Ok(pass_on(status))
}

fn compile(krate: &Crate, words: &[OsString], threads: &Threads) -> Result<Outcome, String> {
    let folder = temporary_folder()?;
    let _ir_file = Temporary::adopt(krate.ir_file());
    let mut rustc = krate.invocation.command();
    rustc.args(krate.more_flags());
    if krate.is_linked() {
        linker::stand_in(&mut rustc, krate, words, folder.path())?;
    }
    let status = run(&mut rustc)?;

    let objects = Objects::new(krate, folder.path(), threads);
    if status.success() {
        for path in krate.archives() {
            // Bitcode must not be left where objects are expected.
            let result = fill_archive(&path, krate, &objects);
            result.inspect_err(|_| drop(fs::remove_file(&path)))?;
        }
    }
    let refusal = objects.refusal();
    Ok(Outcome { status, refusal })
}

fn fill_archive(path: &Path, krate: &Crate, objects: &Objects) -> Result<(), String> {
    let bytes = fs::read(path).map_err(file_error(path))?;
    let mut archive = archive::Archive::parse(&bytes).map_err(file_error(path))?;
    let modules = archive.members.iter_mut();
    for (index, member) in modules.filter(|it| krate.has_module(it.name)).enumerate() {
        if let Some(object) = objects.in_place_of(index, &member.contents)? {
            member.contents = object.into();
        }
    }
    files::write(path, &archive.write().map_err(file_error(path))?)
}

/// If a signal has ended rustc, we die by it too, so that cargo can name it.
fn pass_on(status: ExitStatus) -> ExitCode {
    match status.signal() {
        Some(signal) => signals::die_by(signal),
        None => exit_code(status),
    }
}

fn is_strict() -> bool {
    env::var_os(STRICT_VARIABLE).is_some_and(|value| !value.is_empty() && value != "0")
}

/// Shows a message as rustc would, so that cargo counts it, and repeats it while the crate is fresh.
fn show_diagnostic(invocation: &Invocation, level: &str, message: &str) {
    let kind = match level {
        "error" => Level::ERROR,
        _ => Level::WARNING,
    };
    let rendered = report::with_note(kind, message, None);
    if invocation.value("--error-format") != Some("json") {
        return report::show(rendered);
    }
    report::show(serde_json::json!({
        "$message_type": "diagnostic",
        "message": message,
        "code": null,
        "level": level,
        "spans": [],
        "children": [],
        "rendered": rendered + "\n\n",
    }));
}
