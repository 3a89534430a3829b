//! Measures what a process costs, and what an object holds.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use object::{Object, ObjectSection};

use super::{Result, stdout_of};

/// What one run of a process cost.
pub(super) struct Cost {
    /// Wall-clock time.
    pub(super) seconds: f64,
    /// User and system time, summed over all threads.
    pub(super) cpu_seconds: f64,
    /// The peak of resident memory.
    pub(super) mebibytes: f64,
    pub(super) stdout: String,
}

/// Runs a command several times, and returns the cost of the run with the least wall-clock time.
pub(super) fn fastest_of(runs: u32, command: &Command) -> Result<Cost> {
    let mut fastest = run_once(command)?;
    for _ in 1..runs {
        let cost = run_once(command)?;
        if cost.seconds < fastest.seconds {
            fastest = cost;
        }
    }
    Ok(fastest)
}

pub(super) fn run_once(command: &Command) -> Result<Cost> {
    let report = tempfile::NamedTempFile::new()?;
    let mut time = Command::new("time");
    time.arg("--format=%U %S %M");
    time.arg("--output").arg(report.path());
    time.arg(command.get_program()).args(command.get_args());

    let start = Instant::now();
    let stdout = stdout_of(&mut time)?;
    let seconds = start.elapsed().as_secs_f64();

    let report = std::fs::read_to_string(report)?;
    let numbers: Vec<f64> = report.split_whitespace().flat_map(str::parse).collect();
    let [user, system, kibibytes] = numbers[..] else {
        return Err("`time` did not report".into());
    };
    Ok(Cost {
        seconds,
        cpu_seconds: user + system,
        mebibytes: kibibytes / 1024.0,
        stdout,
    })
}

/// The total size of the sections whose names begin with `prefix`.
pub(super) fn section_kibibytes(file: &Path, prefix: &str) -> Result<f64> {
    let bytes = std::fs::read(file)?;
    let object = object::File::parse(&*bytes).map_err(|error| error.to_string())?;
    let mut total = 0;
    for section in object.sections() {
        if section.name().is_ok_and(|name| name.starts_with(prefix)) {
            total += section.size();
        }
    }
    Ok(total as f64 / 1024.0)
}

/// The sum, over all variables, of the share of its scope in which each has a location. Entry
/// values do not count, because they work only if the caller describes its call.
pub(super) fn variables_covered(executable: &Path) -> Result<f64> {
    let mut dwarfdump = Command::new("llvm-dwarfdump-22");
    let json = stdout_of(dwarfdump.arg("--statistics").arg(executable))?;
    let statistics: serde_json::Map<_, _> = serde_json::from_str(&json)?;
    let mut covered = 0.0;
    for (key, value) in &statistics {
        if let Some(share) = bucket_midpoint(key)
            && let Some(variable_count) = value.as_f64()
        {
            covered += variable_count * share;
        }
    }
    Ok(covered)
}

/// llvm-dwarfdump counts variables in buckets of coverage, such as `[10%,20%)` or `100%`. Returns
/// the middle of the bucket that a key names, as a fraction, or `None` for any other key.
fn bucket_midpoint(key: &str) -> Option<f64> {
    let rest = key.strip_prefix("#variables - entry values with ")?;
    let bucket = rest.split(' ').next()?;
    let numbers = bucket.split(|next: char| !next.is_ascii_digit());
    let percentages: Vec<f64> = numbers.flat_map(str::parse).collect();
    let mean = percentages.iter().sum::<f64>() / percentages.len() as f64;
    Some(mean / 100.0)
}
