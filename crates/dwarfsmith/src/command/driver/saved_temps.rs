//! `-save-temps`, under which clang splits a compilation into a *chain* of jobs: they preprocess,
//! make bitcode, make assembly, and assemble.
//!
//! We run the one job that clang lists without the option, so the object does not depend on it. The
//! chain only supplies the names of the files, and the jobs that write those of the front end.

use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitCode;

use super::Step;
use super::command_line::starts_with;
use super::jobs::Job;
use super::process::{capture, fail_with};
use super::source::RereadableSource;
use crate::command::report;

pub(super) fn is_option(word: &OsStr) -> bool {
    starts_with(word, "-save-temps") || starts_with(word, "--save-temps")
}

/// The steps for the jobs that clang lists with `-save-temps`. Each chain among them is replaced by
/// the next compilation in `plain_steps`.
pub(super) fn steps<'a>(
    plain_steps: Vec<Step<'a>>,
    mut jobs: &'a [Job],
) -> Result<Vec<Step<'a>>, String> {
    let plain_steps = plain_steps.into_iter();
    let mut compilations = plain_steps.filter(|step| step.job.product().is_some());
    let mut steps = Vec::new();
    while let [first, rest @ ..] = jobs {
        let Some((chain, linked)) = Chain::at_start_of(jobs) else {
            steps.push(Step::new(first, first));
            jobs = rest;
            continue;
        };
        let step = compilations.next();
        let step = step.filter(|step| step.job.source() == first.source());
        let (Some(mut step), Some(output)) = (step, linked.last().and_then(Job::output)) else {
            let source = first.source().display();
            let message = format!("`-save-temps` is not supported for {source}");
            return Err(report::error(&message));
        };
        step.job = step.job.writing_to(output);
        step.chain = Some(chain);
        steps.push(step);
        jobs = &jobs[linked.len()..];
    }
    Ok(steps)
}

/// The jobs of a chain, without the assembler's.
pub(super) struct Chain<'a> {
    front_end: &'a [Job],
    backend: &'a Job,
}

impl<'a> Chain<'a> {
    /// If `jobs` begin with a chain, returns it and all of its jobs.
    fn at_start_of(jobs: &'a [Job]) -> Option<(Self, &'a [Job])> {
        let feeds = |job: &Job, next: &Job| job.output() == Some(next.source()) && next.is_clang();
        let linked = jobs.chunk_by(feeds).next()?;
        let backend = linked.iter().position(Job::makes_assembly)?;
        let chain = Self {
            front_end: &linked[..backend],
            backend: &linked[backend],
        };
        Some((chain, linked))
    }

    pub(super) fn assembly_file(&self) -> Option<&'a Path> {
        self.backend.output()
    }

    /// Writes the preprocessed source and the bitcode, and returns the status of a job that fails.
    /// Any other job would only say what the compilation itself says again.
    pub(super) fn save_front_end_files(
        &self,
        source: &RereadableSource,
    ) -> Result<Option<ExitCode>, String> {
        for job in self.front_end {
            let output = capture(&mut source.feed(job.command())?)?;
            if !output.status.success() {
                return fail_with(&output).map(Some);
            }
        }
        Ok(None)
    }

    /// Writes clang's assembly, for a file that is left to clang.
    pub(super) fn save_clangs_assembly(&self, source: &RereadableSource) -> Result<(), String> {
        capture(&mut source.feed(self.backend.command())?).map(drop)
    }
}
