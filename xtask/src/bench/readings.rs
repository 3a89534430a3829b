//! Scores what gdb shows of an optimised program against what it shows of an unoptimised one.
//!
//! A *reading* is the value of one numeric variable in one frame at one stop. `readings.py` takes
//! them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Result, stdout_of, two_at_a_time};

/// How many times gdb stops the program at an allocation.
const STOPS: u32 = 150;

/// Each value that gdb shows, keyed by a text that names its stop, frame and variable.
pub(super) struct Readings(BTreeMap<String, String>);

/// Shares of the reference readings. The rest are missing, mostly as "optimized out".
pub(super) struct Score {
    pub(super) percent_right: f64,
    pub(super) percent_wrong: f64,
    /// A line about each wrong reading.
    pub(super) faults: Vec<String>,
}

impl Readings {
    /// Runs a program in gdb, and stops it at every `stride`-th allocation.
    pub(super) fn take(executable: &Path, stride: u32) -> Result<Self> {
        let output = run_gdb(executable, &format!("readings {stride} {STOPS}"))?;
        Self::parse(&output, "readings")
    }

    /// The readings on which two unoptimised builds agree. The builds lie at different addresses
    /// and fill uninitialised variables differently, so values that depend on either drop out.
    pub(super) fn reference(unoptimised: &[PathBuf; 2], stride: u32) -> Result<Self> {
        let take = |executable: &PathBuf| Self::take(executable, stride);
        let [mut zeroed, patterned] = two_at_a_time(unoptimised, take)?;
        zeroed.keep_shared(&patterned)?;
        Ok(zeroed)
    }

    fn parse(output: &str, label: &str) -> Result<Self> {
        let Some(json) = output.lines().find_map(|line| line.strip_prefix(label)) else {
            return Err(format!("gdb printed no {label}").into());
        };
        Ok(Self(serde_json::from_str(json)?))
    }

    fn keep_shared(&mut self, other: &Self) -> Result {
        self.0.retain(|key, value| other.0.get(key) == Some(value));
        if self.0.is_empty() {
            return Err("the unoptimised builds agree on nothing in gdb".into());
        }
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn score(&self, reference: &Self) -> Score {
        let mut right = 0;
        let mut faults = Vec::new();
        for (key, expected) in &reference.0 {
            match self.0.get(key) {
                Some(shown) if shown == expected => right += 1,
                Some(shown) => faults.push(format!("{key} is {expected}, and gdb shows {shown}")),
                None => {}
            }
        }
        let percent = |count: usize| 100.0 * count as f64 / reference.count() as f64;
        Score {
            percent_right: percent(right),
            percent_wrong: percent(faults.len()),
            faults,
        }
    }
}

/// What gdb shows when each of some breakpoints first stops the program.
pub(super) struct FirstStops {
    /// For each breakpoint that stopped on its own line, how many allocations had been made.
    pub(super) moments: Readings,
    /// The innermost frame at each stop. The keys include the moment, so the readings of a stop
    /// that comes late are missing rather than wrong.
    pub(super) readings: Readings,
}

impl FirstStops {
    /// Runs a program in gdb, with a breakpoint at each `FILE:LINE`.
    pub(super) fn take(executable: &Path, places: &[String]) -> Result<Self> {
        let output = run_gdb(executable, &format!("first-stops {}", places.join(" ")))?;
        Ok(Self {
            moments: Readings::parse(&output, "moments")?,
            readings: Readings::parse(&output, "readings")?,
        })
    }

    /// The stops and readings on which two unoptimised builds agree.
    pub(super) fn reference(unoptimised: &[PathBuf; 2], places: &[String]) -> Result<Self> {
        let take = |executable: &PathBuf| Self::take(executable, places);
        let [mut zeroed, patterned] = two_at_a_time(unoptimised, take)?;
        zeroed.moments.keep_shared(&patterned.moments)?;
        zeroed.readings.keep_shared(&patterned.readings)?;
        Ok(zeroed)
    }

    /// The places at which the program stopped.
    pub(super) fn places(&self) -> Vec<String> {
        self.moments.0.keys().cloned().collect()
    }
}

/// Runs one of the commands of `readings.py`, and returns what gdb and the program printed.
fn run_gdb(executable: &Path, command: &str) -> Result<String> {
    let script = xtask::root().join("xtask/src/bench/readings.py");
    let mut gdb = Command::new("gdb");
    gdb.args(["-batch", "-nx"]);
    gdb.args(["-iex", "set debug-file-directory"]);
    gdb.args(["-iex", "set disable-randomization off"]);
    gdb.arg("-x").arg(script);
    gdb.arg("-ex").arg(command);
    stdout_of(gdb.arg(executable))
}
