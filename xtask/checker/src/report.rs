//! The results of a run: how much was checked, and which faults were found.

use std::fmt;

use crate::Plant;
use crate::interpret::Undefined;

// The least percentages of a plausible run. Below them, too little was checked for a pass to mean
// anything.
const MIN_INNERMOST: f64 = 40.0;
const MIN_OUTER: f64 = 25.0;
const MIN_ARGUMENTS: f64 = 25.0;
const MIN_EXACT: f64 = 60.0;
const MIN_PROMOTED: f64 = 50.0;
const MIN_INLINED: f64 = 25.0;

const MAX_FAULTS_SHOWN: usize = 40;
const MAX_FAULTS_SHOWN_PER_SEED: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// The program could not be compiled or linked, or the result could not be read.
    Build,
    /// The machine did not do what the interpreter did.
    Behaviour,
    Line,
    /// A stop was lost, made out of order, or made where the source has none.
    Stop,
    /// A debugger would show other functions or lines in a backtrace than the source has.
    Backtrace,
    Variable,
    /// A variable that has to be shown is not.
    Missing,
    CallSite,
    Unwinding,
    /// The program has undefined behaviour, which is the checker's own fault.
    Undefined,
}

/// Something that the checker found to be wrong.
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) message: String,
}

/// What has to stay the same about a fault while its program is reduced.
#[derive(PartialEq)]
pub(crate) struct Symptom {
    kind: FaultKind,
    words: String,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self { kind, message }
    }

    pub(crate) fn build(message: impl fmt::Display) -> Self {
        Self::new(FaultKind::Build, message)
    }

    pub(crate) fn behaviour(message: impl fmt::Display) -> Self {
        Self::new(FaultKind::Behaviour, message)
    }

    pub(crate) fn symptom(&self) -> Symptom {
        let mut words = String::new();
        // Failures to build differ by how their messages start, apart from names and numbers.
        if self.kind == FaultKind::Build {
            let start = self.message.lines().take(2).flat_map(str::split_whitespace);
            words.extend(start.filter(|word| word.chars().all(char::is_alphabetic)));
        }
        Symptom {
            kind: self.kind,
            words,
        }
    }
}

impl From<Undefined> for Fault {
    fn from(_: Undefined) -> Self {
        let message = "the interpreter met an undefined operation";
        Self::new(FaultKind::Undefined, message)
    }
}

/// A part of some total.
#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    pub(crate) part: u64,
    pub(crate) total: u64,
}

impl Share {
    /// Adds one to the total, and also to the part if it `belongs` there.
    pub(crate) fn count(&mut self, belongs: bool) {
        self.total += 1;
        self.part += u64::from(belongs);
    }

    fn percent(self) -> f64 {
        100.0 * self.part as f64 / self.total.max(1) as f64
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}% of {}", self.percent(), self.total)
    }
}

/// How much has been checked. A *reading* is what a debugger shows of one variable at one stop.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) programs: u64,
    pub(crate) instructions: u64,
    /// The instructions that stand for nothing in the source.
    pub(crate) inexact_instructions: u64,
    /// Those among them that only keep a value for the debugger.
    pub(crate) mirror_stores: u64,
    pub(crate) frames: u64,
    pub(crate) correct_readings: u64,
    pub(crate) wrong_readings: u64,
    /// Of the known values of variables in the innermost frame, those that could be read in full.
    pub(crate) innermost: Share,
    /// Of the known values of variables in outer frames, those that could be read in full.
    pub(crate) outer: Share,
    pub(crate) calls: u64,
    pub(crate) tail_calls: u64,
    /// Of the argument registers of calls, those whose values the call sites give.
    pub(crate) arguments: Share,
    /// How often the value of such an argument was checked.
    pub(crate) call_values: u64,
    /// This is `None` unless the programs were optimised.
    pub(crate) optimised: Option<OptimisedCounts>,
}

/// What else has been checked of optimised programs, and how much the optimiser did to them.
#[derive(Clone, Copy, Default)]
pub(crate) struct OptimisedCounts {
    pub(crate) stops: u64,
    /// How often the memory behind a pointer to a slot was compared.
    pub(crate) pointers_followed: u64,
    /// How often the object behind an implicit pointer was compared.
    pub(crate) implicit_pointers: u64,
    /// Of the callees' frames at all stops, those that the optimiser inlined.
    pub(crate) inlined: Share,
    /// Of the loads from slots in a front end's programs, those that the optimiser removed.
    pub(crate) promoted: Share,
}

impl OptimisedCounts {
    fn is_plausible(&self) -> bool {
        // The other style of program gives the optimiser little to promote or inline.
        let is_front_end = self.promoted.total > 0;
        let has_optimised =
            self.promoted.percent() >= MIN_PROMOTED && self.inlined.percent() >= MIN_INLINED;
        has_optimised || !is_front_end
    }
}

impl Counts {
    pub(crate) fn optimised(&mut self) -> &mut OptimisedCounts {
        self.optimised.get_or_insert_default()
    }

    /// Of the instructions, those at which variables were compared with one exact point of the
    /// source. Mirror stores do not count, since a program has one for each of its bindings.
    fn exact(&self) -> Share {
        Share {
            part: self.instructions - self.inexact_instructions,
            total: self.instructions - self.mirror_stores,
        }
    }

    fn is_plausible(&self) -> bool {
        // Wasm passes no arguments in registers.
        let has_enough_arguments =
            self.arguments.total == 0 || self.arguments.percent() >= MIN_ARGUMENTS;
        has_enough_arguments
            && self.innermost.percent() >= MIN_INNERMOST
            && self.outer.percent() >= MIN_OUTER
            && self.exact().percent() >= MIN_EXACT
            && self.optimised.is_none_or(|counts| counts.is_plausible())
    }
}

/// A program that has at least one fault.
struct Failure {
    seed: u64,
    faults: Vec<Fault>,
}

/// The outcome of checking some programs. It prints as the first faults, and then the counts.
#[derive(Default)]
pub struct Report {
    pub(crate) counts: Counts,
    failures: Vec<Failure>,
}

impl Report {
    pub(crate) fn add_faults(&mut self, seed: u64, faults: Vec<Fault>) {
        if !faults.is_empty() {
            self.failures.push(Failure { seed, faults });
        }
    }

    /// Whether nothing was wrong, and enough was read.
    pub fn has_passed(&self) -> bool {
        self.failures.is_empty() && self.counts.is_plausible()
    }

    /// Whether some fault is of a kind that the planted one causes.
    pub fn has_caught(&self, plant: Plant) -> bool {
        let mut faults = self.failures.iter().flat_map(|failure| &failure.faults);
        faults.any(|fault| plant.symptoms().contains(&fault.kind))
    }

    fn write_faults(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first_of_each = self.failures.iter().flat_map(|failure| {
            let first = failure.faults.iter().take(MAX_FAULTS_SHOWN_PER_SEED);
            first.map(|fault| (failure.seed, fault))
        });
        for (seed, Fault { kind, message }) in first_of_each.take(MAX_FAULTS_SHOWN) {
            writeln!(f, "seed {seed}: {kind:?} {message}")?;
        }
        Ok(())
    }

    fn write_counts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts {
            programs,
            instructions,
            frames,
            correct_readings: correct,
            wrong_readings: wrong,
            innermost,
            outer,
            calls,
            tail_calls,
            arguments,
            call_values,
            ..
        } = self.counts;
        let failed = self.failures.len();
        write!(
            f,
            "programs             {programs}, of which {failed} with faults\n\
             frames unwound       {frames}\n\
             readings             {correct} right, {wrong} wrong\n\
             known values read    {innermost} innermost, {outer} outer\n"
        )?;
        if let Some(OptimisedCounts {
            stops,
            pointers_followed,
            implicit_pointers,
            inlined,
            promoted,
        }) = self.counts.optimised
        {
            return write!(
                f,
                "stops                {stops}, in {instructions} instructions\n\
                 pointers followed    {pointers_followed} real, {implicit_pointers} implicit\n\
                 frames inlined       {inlined}\n\
                 slot loads removed   {promoted}\n"
            );
        }
        let exact = self.counts.exact().percent();
        write!(
            f,
            "instructions         {instructions}, {exact:.1}% held to one point\n\
             calls                {calls}, of which {tail_calls} tail calls\n\
             arguments described  {arguments}, checked {call_values} times\n"
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_faults(f)?;
        self.write_counts(f)?;
        if !self.counts.is_plausible() {
            writeln!(f, "Too little was checked for this to count as a pass.")?;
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
            part: 10,
            total: 10,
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
            failures: Vec::new(),
        };
        assert!(report.has_passed());
        report.counts.outer.part = 0;
        assert!(!report.has_passed());
        assert!(!Report::default().has_passed());
    }
}
