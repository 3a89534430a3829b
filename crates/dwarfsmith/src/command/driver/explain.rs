//! Gives `dwarfsmith explain` the module and the options that `dwarfsmith cc` would compile.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::compile::{Unit, import};
use super::process::{replay, temporary_folder};
use super::unoptimised::DebugLevel;
use super::{Driver, Language};
use crate::command::report;
use crate::command::threads::Threads;
use crate::{Error, Module, Options};

/// The front end's options that name a file to write, where the user may have chosen the name.
const SIDE_FILE_OPTIONS: [&str; 3] = [
    "-dependency-file",
    "-opt-record-file",
    "-serialize-diagnostic-file",
];

/// Runs the front end on a source file, and then `work` on the result. It writes no file.
pub(in crate::command) fn with_module_of_source<T: Send>(
    source: &Path,
    mut flags: Vec<OsString>,
    options: Options,
    threads: Threads,
    work: impl FnOnce(Module, &Options) -> Result<T, Error> + Send,
) -> Result<T, String> {
    if options.optimise {
        return Err(report::error(
            "for a source file, give -Og in place of --optimise",
        ));
    }
    flags.retain(|flag| flag != "-S");
    flags.insert(0, "-c".into());
    flags.push(source.into());
    let mut driver = Driver::new(Language::C, flags, threads)?;
    driver.compiler.is_strict = true;
    driver.compiler.options.keep_values |= options.keep_values;
    driver.compiler.options.inlined_entry_values |= options.inlined_entry_values;
    let compiler = &driver.compiler;

    let folder = temporary_folder()?;
    // The files that clang names after the object, such as coverage notes, then go with the folder.
    let object = folder.path().join("unused.o");
    let more_options = [OsStr::new("-g"), OsStr::new("-o"), object.as_os_str()];
    let listing = driver.list_jobs(folder.path(), &more_options)?;
    listing.messages().for_each(report::show);
    let failure = |why: &str| report::error(&format!("cannot explain {}: {why}", source.display()));
    if listing.has_failed {
        return Err(failure("clang refuses the arguments"));
    }
    if let Some(feature) = driver.find_unsupported(&listing.jobs) {
        return Err(failure(&format!("{feature} is not supported")));
    }
    let mut job = match &listing.jobs[..] {
        [job] if job.product().is_some() && job.debug_level() == DebugLevel::Variables => {
            job.clone()
        }
        _ => return Err(failure("the flags must ask for one object")),
    };
    for option in SIDE_FILE_OPTIONS {
        job = job.without_option(option);
    }

    let front_end = Unit::new(&job)?.run_front_end(&job)?;
    replay(&front_end.messages)?;
    if !front_end.messages.status.success() {
        return Err(failure("clang cannot compile it"));
    }
    let ir = String::from_utf8_lossy(&front_end.ir);
    let options = compiler.options_for(&job);
    let result = compiler
        .threads
        .run(None, || work(import(&job, &ir)?, &options));
    result.map_err(|error| {
        let reported = compiler.report_failure(source, &error, &ir);
        reported.expect_err("a failure is an error under `--strict`")
    })
}
