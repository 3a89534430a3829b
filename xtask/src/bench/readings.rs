//! What gdb shows of an optimised program, against what it shows of an unoptimised one.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::programs::Program;
use super::{Result, output};

const STOPS: u32 = 150;

/// Each number that gdb shows, by its stop, frame and name.
pub(super) struct Readings(BTreeMap<String, String>);

impl Readings {
    pub(super) fn of(executable: &Path, stride: u32) -> Result<Self> {
        let mut gdb = Command::new("gdb");
        gdb.args([
            "-batch",
            "-nx",
            "-iex",
            "set debug-file-directory",
            "-iex",
            "set disable-randomization off",
            "-x",
        ]);
        gdb.arg(xtask::root().join("xtask/src/bench/readings.py"))
            .args(["-ex", &format!("readings {stride} {STOPS}")]);
        let text = output(gdb.arg(executable))?;
        let json = text
            .lines()
            .find_map(|line| line.strip_prefix("readings "))
            .ok_or("gdb made no readings")?;
        Ok(Self(serde_json::from_str(json)?))
    }

    /// Those on which two unoptimised builds agree, although they lie at different addresses and fill their
    /// uninitialised variables differently.
    pub(super) fn true_ones(program: &Program, stride: u32) -> Result<Self> {
        let [one, other] =
            ["zero", "pattern"].map(|filler| Self::of(&program.unoptimised(filler)?, stride));
        let (mut one, other) = (one?, other?);
        one.0.retain(|key, value| other.0.get(key) == Some(value));
        Ok(one)
    }

    /// The percentages of the true readings that these have right, and wrong.
    pub(super) fn score(&self, truth: &Self) -> [f64; 2] {
        [true, false].map(|is_right| {
            let counted = truth.0.iter().filter(|&(key, value)| {
                self.0
                    .get(key)
                    .is_some_and(|shown| (shown == value) == is_right)
            });
            100.0 * counted.count() as f64 / truth.0.len() as f64
        })
    }
}
