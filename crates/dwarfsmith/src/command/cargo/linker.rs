//! Stands in for the linker that rustc runs: swaps the crate's bitcode for objects, and then
//! becomes the real linker. So rustc still chooses the flags and reports what goes wrong.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use bstr::ByteSlice;

use super::invocation::Invocation;
use super::objects::Objects;
use super::plan::{Crate, Plan};
use super::{become_program, file_error, own_path};
use crate::command::threads::Threads;
use crate::command::{files, report};

/// The environment variable that holds the stand-in's path, by which it knows itself.
const STAND_IN_VARIABLE: &str = "DWARFSMITH_LINKER_STAND_IN";

/// The file in the wrapper's folder that holds rustc's command, with a zero byte between words.
const COMMAND_FILE: &str = "command";

fn real_linker<'a>(krate: &Crate<'a>) -> &'a str {
    krate.invocation.value("-Clinker").unwrap_or("cc")
}

/// Has rustc run this program as its linker.
pub(super) fn stand_in(
    rustc: &mut Command,
    krate: &Crate,
    words: &[OsString],
    folder: &Path,
) -> Result<(), String> {
    let command = words.join(OsStr::new("\0"));
    files::write(&folder.join(COMMAND_FILE), command.as_bytes())?;

    // rustc tells from a linker's name which flags it takes.
    let name = Path::new(real_linker(krate)).file_name();
    let links = folder.join("bin");
    let link = links.join(name.unwrap_or_default());
    fs::create_dir(&links).map_err(file_error(&links))?;
    symlink(own_path()?, &link).map_err(file_error(&link))?;
    let mut flag = OsString::from("-Clinker=");
    flag.push(&link);
    rustc.arg(flag).env(STAND_IN_VARIABLE, link);
    Ok(())
}

/// The wrapper's folder, if this process was started as the stand-in.
pub(super) fn wrapper_folder(own_name: &OsStr) -> Option<PathBuf> {
    let link = env::var_os(STAND_IN_VARIABLE).filter(|link| link == own_name)?;
    Some(Path::new(&link).parent()?.parent()?.to_owned())
}

pub(super) fn link(
    folder: &Path,
    mut arguments: Vec<OsString>,
    threads: &Threads,
) -> Result<ExitCode, String> {
    let command_file = folder.join(COMMAND_FILE);
    let command = fs::read(&command_file).map_err(file_error(&command_file))?;
    let words = command.split_str("\0").map(OsStr::from_bytes);
    let invocation = Invocation::new(&words.map(OsString::from).collect::<Vec<_>>());
    let Plan::Compile(krate) = Plan::new(&invocation) else {
        return Err(report::error("rustc's command changed while it ran"));
    };
    let objects = Objects::new(&krate, folder, threads);

    // A command that is too long for the system comes in a file, with a word on each line.
    let last = arguments.last().map_or(&[][..], |word| word.as_bytes());
    if let Some(path) = last.strip_prefix(b"@") {
        let path = Path::new(OsStr::from_bytes(path));
        let text = fs::read(path).map_err(file_error(path))?;
        let lines: Vec<_> = text.lines().filter(|it| !is_for_plugin(it)).collect();
        swap_objects(lines.iter().map(|it| unescape(it)), &krate, &objects)?;
        files::write(path, &lines.join(&b'\n'))?;
    } else {
        arguments.retain(|word| !is_for_plugin(word.as_bytes()));
        swap_objects(arguments.iter().cloned(), &krate, &objects)?;
    }
    let mut linker = Command::new(real_linker(&krate));
    Err(become_program(linker.args(arguments)))
}

/// Whether a word is one that `-Clinker-plugin-lto` adds, which only a linker for bitcode takes.
fn is_for_plugin(word: &[u8]) -> bool {
    let word = word.strip_prefix(b"-Wl,").unwrap_or(word);
    word.starts_with(b"-plugin-opt=O") || word.starts_with(b"-plugin-opt=mcpu=")
}

/// rustc puts a backslash before each space and each backslash.
fn unescape(line: &[u8]) -> OsString {
    let pieces = line.split_str("\\\\").map(|it| it.replace("\\ ", " "));
    OsStr::from_bytes(&bstr::join("\\", pieces)).into()
}

fn swap_objects(
    words: impl Iterator<Item = OsString>,
    krate: &Crate,
    objects: &Objects,
) -> Result<(), String> {
    let is_module = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        krate.has_module(name.as_bytes())
    };
    for (index, path) in words.map(PathBuf::from).filter(is_module).enumerate() {
        let contents = fs::read(&path).map_err(file_error(&path))?;
        if let Some(object) = objects.in_place_of(index, &contents)? {
            // This makes a new file. The old one is also in rustc's incremental cache.
            files::write(&path, &object)?;
        }
    }
    Ok(())
}
