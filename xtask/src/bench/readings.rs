//! Scores what gdb shows of an optimised program against what it shows of an unoptimised one.
//!
//! A *reading* is the value of one numeric variable in one frame at one stop. `readings.py` takes
//! them.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::programs::Sources;
use super::{Result, stdout_of};

/// How many times gdb stops the program.
const STOPS: u32 = 150;

/// Each value that gdb shows, keyed by a text that names its stop, frame and variable.
pub(super) struct Readings(BTreeMap<String, String>);

/// Shares of the reference readings. The rest are missing, mostly as "optimized out".
pub(super) struct Score {
    pub(super) percent_right: f64,
    pub(super) percent_wrong: f64,
}

impl Readings {
    /// Runs a program in gdb, and stops it at every `stride`-th allocation.
    pub(super) fn take(executable: &Path, stride: u32) -> Result<Self> {
        let script = xtask::root().join("xtask/src/bench/readings.py");
        let mut gdb = Command::new("gdb");
        gdb.args(["-batch", "-nx"]);
        gdb.args(["-iex", "set debug-file-directory"]);
        gdb.args(["-iex", "set disable-randomization off"]);
        gdb.arg("-x").arg(script);
        gdb.arg("-ex").arg(format!("readings {stride} {STOPS}"));
        let text = stdout_of(gdb.arg(executable))?;
        let Some(json) = text.lines().find_map(|line| line.strip_prefix("readings ")) else {
            return Err("gdb made no readings".into());
        };
        Ok(Self(serde_json::from_str(json)?))
    }

    /// The readings on which two unoptimised builds agree. The builds lie at different addresses
    /// and fill uninitialised variables differently, so values that depend on either drop out.
    pub(super) fn reference(sources: &Sources, stride: u32) -> Result<Self> {
        let mut zeroed = Self::take(&sources.unoptimised_program("zero")?, stride)?;
        let patterned = Self::take(&sources.unoptimised_program("pattern")?, stride)?;
        let agree = |key: &String, value: &mut String| patterned.0.get(key) == Some(value);
        zeroed.0.retain(agree);
        Ok(zeroed)
    }

    pub(super) fn score(&self, reference: &Self) -> Score {
        let mut right = 0;
        let mut wrong = 0;
        for (key, expected) in &reference.0 {
            match self.0.get(key) {
                Some(shown) if shown == expected => right += 1,
                Some(_) => wrong += 1,
                None => {}
            }
        }
        let percent = |count: u32| 100.0 * f64::from(count) / reference.0.len() as f64;
        Score {
            percent_right: percent(right),
            percent_wrong: percent(wrong),
        }
    }
}
