//! What was checked, and what was wrong.

use std::fmt;

use crate::Plant;

/// The least percentages of a plausible run. Below them, too little was checked for a pass to mean anything.
const LEAST_INNERMOST: f64 = 40.0;
const LEAST_OUTER: f64 = 25.0;
const LEAST_ARGUMENTS: f64 = 25.0;
const LEAST_EXACT: f64 = 60.0;

const MOST_FAULTS_SHOWN: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The program could not be compiled or linked, or the result could not be read.
    Build,
    /// The machine did not do what the interpreter did.
    Behaviour,
    Line,
    Variable,
    CallSite,
    Unwinding,
    /// The program has no meaning, which is the checker's own fault.
    Undefined,
}

impl Kind {
    pub(crate) fn with<E: ToString>(self) -> impl Fn(E) -> Fault {
        move |error| Fault {
            kind: self,
            message: error.to_string(),
        }
    }
}

pub(crate) struct Fault {
    pub(crate) kind: Kind,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    pub(crate) read: u64,
    pub(crate) known: u64,
}

impl Share {
    fn percent(self) -> f64 {
        100.0 * self.read as f64 / self.known.max(1) as f64
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}% of {}", self.percent(), self.known)
    }
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) programs: u64,
    pub(crate) instructions: u64,
    /// Those that stand for nothing in the source.
    pub(crate) inexact_instructions: u64,
    pub(crate) frames: u64,
    pub(crate) right: u64,
    pub(crate) wrong: u64,
    pub(crate) innermost: Share,
    pub(crate) outer: Share,
    pub(crate) calls: u64,
    pub(crate) tail_calls: u64,
    pub(crate) arguments: Share,
    pub(crate) call_values: u64,
}

#[derive(Default)]
pub struct Report {
    pub(crate) counts: Counts,
    /// Each with its seed.
    pub(crate) faults: Vec<(u64, Fault)>,
}

impl Report {
    /// Whether nothing was wrong, and enough was read.
    pub fn has_passed(&self) -> bool {
        self.faults.is_empty() && self.is_plausible()
    }

    pub fn has_caught(&self, plant: Plant) -> bool {
        self.faults
            .iter()
            .any(|(_, fault)| plant.symptoms().contains(&fault.kind))
    }

    fn exact(&self) -> Share {
        Share {
            read: self.counts.instructions - self.counts.inexact_instructions,
            known: self.counts.instructions,
        }
    }

    fn is_plausible(&self) -> bool {
        let Counts {
            innermost,
            outer,
            arguments,
            ..
        } = self.counts;
        let shares = [
            (innermost, LEAST_INNERMOST),
            (outer, LEAST_OUTER),
            (self.exact(), LEAST_EXACT),
        ];
        // Wasm passes none in registers.
        let arguments = (arguments.known > 0).then_some((arguments, LEAST_ARGUMENTS));
        shares
            .into_iter()
            .chain(arguments)
            .all(|(share, least)| share.percent() >= least)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by_seed = || self.faults.chunk_by(|a, b| a.0 == b.0);
        for (seed, Fault { kind, message }) in by_seed()
            .flat_map(|faults| faults.iter().take(2))
            .take(MOST_FAULTS_SHOWN)
        {
            writeln!(f, "seed {seed}: {kind:?} {message}")?;
        }
        let counts = &self.counts;
        writeln!(
            f,
            "programs             {}, of which {} with faults",
            counts.programs,
            by_seed().count()
        )?;
        writeln!(
            f,
            "instructions         {}, {:.1}% held to one point",
            counts.instructions,
            self.exact().percent()
        )?;
        writeln!(f, "frames unwound       {}", counts.frames)?;
        writeln!(
            f,
            "readings             {} right, {} wrong",
            counts.right, counts.wrong
        )?;
        writeln!(
            f,
            "known values read    {} innermost, {} outer",
            counts.innermost, counts.outer
        )?;
        writeln!(
            f,
            "calls                {}, of which {} tail calls",
            counts.calls, counts.tail_calls
        )?;
        writeln!(
            f,
            "arguments described  {}, checked {} times",
            counts.arguments, counts.call_values
        )?;
        if !self.is_plausible() {
            writeln!(f, "Too little could be read for this to count as a pass.")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_read_nothing_does_not_pass() {
        let all = Share {
            read: 10,
            known: 10,
        };
        let counts = Counts {
            instructions: 10,
            innermost: all,
            outer: all,
            arguments: all,
            ..Counts::default()
        };
        let mut report = Report {
            counts,
            faults: Vec::new(),
        };
        assert!(report.has_passed());
        report.counts.outer.read = 0;
        assert!(!report.has_passed());
        assert!(!Report::default().has_passed());
    }
}
