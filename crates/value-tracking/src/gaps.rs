//! Turns failed searches into reasons for a user. A *gap* is code in which a variable is in scope
//! and has no location.
//!
//! The search says why a value cannot be described at one point. A user also wants to know where
//! the gap began: at a binding, at the instruction that overwrote the last place, or at a join. The
//! walk cannot tell, since it goes in address order. So we carry that cause along the edges.
//!
//! - The state of a variable is the [`Cause`] that a gap would have if it began here.
//! - The meet of equal causes is that cause. Two gaps that began at different overwrites give an
//!   overwrite with no offset, and any other pair gives [`Gap::Paths`].
//! - It terminates because it is one pass in reverse postorder, which ignores back edges.

use std::ops::Range;

use ir_core::graph::{Cfg, Lists};
use ir_core::{
    BlockId, Bound, EntityRef, Fragment, Instance, Locations, Recipe, SecondaryMap, ValueId,
    VariableRange, Withheld,
};

use crate::failure_log::FailureLog;
use crate::memory::MemoryGap;
use crate::parts::{Partition, VariableId};
use crate::program::Program;
use crate::search::Failure;
use crate::variables::{BindingSite, Variables};

/// Why a variable has no location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The input has not bound it yet.
    Unset,
    /// The input says that it has no value, or never gives it one.
    Lost,
    /// The input describes it, but we do not show it.
    Withheld(Withheld),
    /// The code computes its value later, or never.
    NotComputed,
    /// The last place that held its value was overwritten: by the instruction at this offset, if
    /// there is just one to blame.
    Overwritten(Option<u32>),
    /// It differs between the paths that join here, or one of them has lost it.
    Paths,
    /// The function is so large that a bound on the work has cut the variable's tracking short.
    Limit,
}

/// Whole instructions before each of which a variable is missing for the same reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GapRange {
    pub code: Range<u32>,
    pub gap: Gap,
    /// If the value has been in memory, why it cannot be read there.
    pub memory: Option<MemoryGap>,
}

#[derive(Clone, Debug)]
pub struct VariableGaps {
    pub variable: Instance,
    /// In order and disjoint. Unreachable code has none.
    pub ranges: Vec<GapRange>,
}

/// The gaps of each variable in `locations`.
pub(crate) fn find(
    program: &Program,
    cfg: &Cfg,
    variables: &Variables,
    locations: &Locations,
    failures: &FailureLog,
) -> Vec<VariableGaps> {
    let partition = &variables.partition;
    let sites = variables.sites.iter();
    let sites = sites.map(|site| (site.variable.index(), site));
    let sites_by_variable = Lists::grouped(partition.variables.len(), sites);

    let mut all = Vec::new();
    for (id, variable) in &partition.variables {
        let finder = GapFinder {
            program,
            cfg,
            partition,
            failures,
            variable: id,
            sites: &sites_by_variable[id.index()],
            scope: &program.scopes.list[variable.scope].ranges,
            located: &locations.variables[id.index()].ranges,
        };
        all.push(VariableGaps {
            variable: variable.instance,
            ranges: finder.run(),
        });
    }
    all
}

/// What would be to blame if the variable were missing at the next instruction.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// The instruction at this offset, before which the variable still had a location. There is no
    /// offset if the variable has been out of scope since.
    Instruction(Option<u32>),
    /// A binding whose value has had no location yet. The search says why.
    Binding { value: ValueId, extent: Fragment },
    /// A gap that has begun already.
    Gap(Gap),
}

impl Cause {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Gap(Gap::Overwritten(_)), Self::Gap(Gap::Overwritten(_))) => {
                Self::Gap(Gap::Overwritten(None))
            }
            (Self::Gap(Gap::Limit), _) | (_, Self::Gap(Gap::Limit)) => Self::Gap(Gap::Limit),
            _ => Self::Gap(Gap::Paths),
        }
    }
}

/// Finds the gaps of one variable.
struct GapFinder<'a> {
    program: &'a Program<'a>,
    cfg: &'a Cfg,
    partition: &'a Partition,
    failures: &'a FailureLog<'a>,
    variable: VariableId,
    /// Its bindings, in the order of their steps.
    sites: &'a [&'a BindingSite],
    /// The code in which it is in scope.
    scope: &'a [Range<u32>],
    /// The code in which it has a location.
    located: &'a [VariableRange],
}

impl GapFinder<'_> {
    fn run(&self) -> Vec<GapRange> {
        let mut gaps = Vec::new();
        let mut at_exit = SecondaryMap::new();
        for &block in self.cfg.reverse_postorder() {
            let mut cause = self.cause_at_entry(block, &at_exit);
            let mut is_at_join = self.cfg.predecessors(block).len() > 1;
            for step in self.program.function.blocks[block].steps.clone() {
                cause = self.pass_instruction(step, cause, is_at_join, &mut gaps);
                let from_binding = self.cause_from_binding(step);
                let has_code = !self.program.function.steps[step].code.is_empty();
                is_at_join &= !has_code && from_binding.is_none();
                cause = from_binding.unwrap_or(cause);
            }
            at_exit[block] = Some(cause);
        }
        coalesce(gaps)
    }

    fn cause_at_entry(
        &self,
        block: BlockId,
        at_exit: &SecondaryMap<BlockId, Option<Cause>>,
    ) -> Cause {
        let predecessors = self.cfg.predecessors(block);
        let arriving = predecessors.iter().filter_map(|&from| at_exit[from]);
        let gives_value = |site: &&BindingSite| site.binding.to != Bound::Unknown;
        match arriving.reduce(Cause::meet) {
            // The variable had a location on the edges seen so far. If it has none here, we blame
            // the join, as for a back edge that lacks it, and not the instruction before the join.
            Some(Cause::Instruction(_)) if predecessors.len() > 1 => Cause::Gap(Gap::Paths),
            Some(cause) => cause,
            // Nothing arrives at the entry block.
            None if self.sites.iter().any(gives_value) => Cause::Gap(Gap::Unset),
            None => Cause::Gap(Gap::Lost),
        }
    }

    /// Adds a gap if the variable is missing before a step. Returns the cause after the step.
    fn pass_instruction(
        &self,
        step: usize,
        cause: Cause,
        is_at_join: bool,
        gaps: &mut Vec<GapRange>,
    ) -> Cause {
        let code = self.program.function.steps[step].code.clone();
        if code.is_empty() {
            return cause;
        }
        if !covers(self.scope, |range| range, code.start) {
            // Locations are not kept up out of scope, so we cannot tell which instruction it was.
            return match cause {
                Cause::Instruction(_) => Cause::Instruction(None),
                Cause::Binding { .. } | Cause::Gap(_) => cause,
            };
        }
        if covers(self.located, |range| &range.code, code.start) {
            return Cause::Instruction(Some(code.start));
        }

        // A Wasm call already shows the state while its callee runs.
        let calls = &self.failures.located_before_call[self.variable];
        let is_lost_to_call = calls.binary_search(&step).is_ok();
        let gap = match cause {
            _ if is_lost_to_call => Gap::Overwritten(Some(code.start)),
            Cause::Instruction(offset) => Gap::Overwritten(offset),
            Cause::Binding { value, extent } => match self.ask_search(value, extent, step) {
                // A back edge may bring another value, in another place or in none.
                Gap::Overwritten(_) if is_at_join => Gap::Paths,
                gap => gap,
            },
            Cause::Gap(gap) => gap,
        };
        let gap = match gap {
            Gap::Overwritten(_) | Gap::Paths if self.is_limited(step) => Gap::Limit,
            other => other,
        };
        let memory = self
            .memory_gap(step)
            .filter(|_| matches!(gap, Gap::Overwritten(_)));
        gaps.push(GapRange { code, gap, memory });
        match gap {
            // The next instruction may compute the value, so the search must be asked again.
            Gap::NotComputed => cause,
            _ => Cause::Gap(gap),
        }
    }

    fn memory_gap(&self, step: usize) -> Option<MemoryGap> {
        let mut parts = self.partition.variables[self.variable].parts();
        parts.find_map(|part| match self.failures.failure(part, step)? {
            Failure::NotHeld(gap) => gap,
            _ => None,
        })
    }

    /// Whether a bound may be why the variable is missing at a step.
    fn is_limited(&self, step: usize) -> bool {
        let mut parts = self.partition.variables[self.variable].parts();
        self.failures.is_limited[self.variable]
            || parts.any(|part| self.failures.failure(part, step) == Some(Failure::Limit))
    }

    /// Why the search fails at a step for the parts that were bound to a value.
    fn ask_search(&self, value: ValueId, extent: Fragment, step: usize) -> Gap {
        // Parts that are bound to an undefined value count as unknown, and are never searched for.
        if self.program.values.recipe(value) == Recipe::Undefined {
            return Gap::Lost;
        }
        let mut gap = Gap::Overwritten(None);
        for part in self.partition.parts_within(self.variable, extent) {
            match self.failures.failure(part, step) {
                Some(Failure::Undefined) => return Gap::Lost,
                Some(Failure::NotComputed) => return Gap::NotComputed,
                Some(Failure::Inexpressible) => gap = Gap::Withheld(Withheld::Unsupported),
                Some(Failure::NotHeld(_) | Failure::Limit) | None => {}
            }
        }
        gap
    }

    /// The cause after a step, if the step binds the variable.
    fn cause_from_binding(&self, step: usize) -> Option<Cause> {
        let passed = self.sites.partition_point(|site| site.step <= step);
        let site = self.sites[..passed].last()?;
        if site.step != step {
            return None;
        }
        let value = match site.binding.to {
            Bound::Unknown => return Some(Cause::Gap(Gap::Lost)),
            Bound::Withheld(reason) => return Some(Cause::Gap(Gap::Withheld(reason))),
            Bound::Value(value) | Bound::Memory(value) => value,
        };
        let extent = self.partition.variables[self.variable].extent(site.binding);
        Some(Cause::Binding { value, extent })
    }
}

/// Whether an offset lies in the code of one of the items, which are sorted and disjoint.
fn covers<T>(items: &[T], code: impl Fn(&T) -> &Range<u32>, offset: u32) -> bool {
    let passed = items.partition_point(|item| code(item).end <= offset);
    let next = items.get(passed);
    next.is_some_and(|item| code(item).start <= offset)
}

/// Sorts gaps by address, and merges those that touch and have the same reason.
fn coalesce(mut gaps: Vec<GapRange>) -> Vec<GapRange> {
    gaps.sort_unstable_by_key(|range| range.code.start);
    let mut merged: Vec<GapRange> = Vec::new();
    for range in gaps {
        match merged.last_mut() {
            Some(last)
                if last.code.end == range.code.start
                    && last.gap == range.gap
                    && last.memory == range.memory =>
            {
                last.code.end = range.code.end;
            }
            _ => merged.push(range),
        }
    }
    merged
}
