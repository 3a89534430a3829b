//! What a process costs, and what an object holds.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use object::{Object, ObjectSection};

use super::{Result, output};

pub(super) struct Cost {
    pub(super) seconds: f64,
    pub(super) cpu_seconds: f64,
    pub(super) mebibytes: f64,
    pub(super) printed: String,
}

/// The quickest of some runs.
pub(super) fn cost(command: &Command, runs: u32) -> Result<Cost> {
    let run = |_| {
        let (report, mut time, start) = (
            tempfile::NamedTempFile::new()?,
            Command::new("time"),
            Instant::now(),
        );
        time.args(["--format=%U %S %M", "--output"])
            .arg(report.path())
            .arg(command.get_program())
            .args(command.get_args());
        let (printed, seconds) = (output(&mut time)?, start.elapsed().as_secs_f64());
        let numbers: Vec<f64> = std::fs::read_to_string(report)?
            .split_whitespace()
            .flat_map(str::parse)
            .collect();
        let [user, system, kibibytes] = numbers[..] else {
            return Err("`time` did not report".into());
        };
        Ok(Cost {
            seconds,
            cpu_seconds: user + system,
            mebibytes: kibibytes / 1024.0,
            printed,
        })
    };
    let costs = (0..runs).map(run).collect::<Result<Vec<_>>>()?;
    Ok(costs
        .into_iter()
        .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
        .ok_or("there was no run")?)
}

/// The KiB in the sections whose names begin so.
pub(super) fn size(file: &Path, family: &str) -> Result<f64> {
    let bytes = std::fs::read(file)?;
    let object = object::File::parse(&*bytes).map_err(|error| error.to_string())?;
    let sections = object
        .sections()
        .filter(|section| section.name().is_ok_and(|name| name.starts_with(family)));
    Ok(sections.map(|section| section.size()).sum::<u64>() as f64 / 1024.0)
}

/// The sum over all variables of the share of its scope in which each has a location that is no entry value.
pub(super) fn coverage(executable: &Path) -> Result<f64> {
    let statistics = output(
        Command::new("llvm-dwarfdump-22")
            .arg("--statistics")
            .arg(executable),
    )?;
    let statistics: serde_json::Map<_, _> = serde_json::from_str(&statistics)?;
    // It counts the variables in bands, such as `[10%,20%)`, each of which we take at its middle.
    let band = |(key, count): (&String, &serde_json::Value)| {
        let band = key
            .strip_prefix("#variables - entry values with ")?
            .split(' ')
            .next()?;
        let ends: Vec<f64> = band
            .split(|next: char| !next.is_ascii_digit())
            .flat_map(str::parse)
            .collect();
        Some(count.as_f64()? * ends.iter().sum::<f64>() / ends.len() as f64 / 100.0)
    };
    Ok(statistics.iter().filter_map(band).sum())
}
