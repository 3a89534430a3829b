//! Records why searches failed during the walk, for `gaps` to read afterwards.
//!
//! Invariant: a part's log is in the order of the steps, and two neighbours in it differ.

use ir_core::graph::Cfg;
use ir_core::{BlockId, SecondaryMap, ValueId};

use crate::memory::Change;
use crate::parts::{PartId, VariableId};
use crate::program::{Action, Program, value_map};
use crate::search::Failure;

/// The point before a step. Points are ordered as blocks are in reverse postorder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    rank: u32,
    step: usize,
}

/// The reason why the searches for a part fail, from this step on.
#[derive(Clone, Copy)]
struct LoggedFailure {
    step: usize,
    failure: Failure,
}

/// What the search said about each part that the walk could not locate.
pub(crate) struct FailureLog<'a> {
    cfg: &'a Cfg,
    /// The first point at which each value has been in a place.
    computed_at: SecondaryMap<ValueId, Option<Point>>,
    by_part: SecondaryMap<PartId, Vec<LoggedFailure>>,
    /// Whether a bound keeps a variable from being shown in full, all through the function.
    pub(crate) is_limited: SecondaryMap<VariableId, bool>,
    /// The steps, in order, that are calls and just before which a variable had a location.
    pub(crate) located_before_call: SecondaryMap<VariableId, Vec<usize>>,
}

impl<'a> FailureLog<'a> {
    pub(crate) fn new(program: &Program, cfg: &'a Cfg) -> Self {
        let mut computed_at = value_map::<Option<Point>>(&program.values);
        for argument in &program.arguments {
            computed_at[argument.value] = Some(Point { rank: 0, step: 0 });
        }
        for &block in cfg.reverse_postorder() {
            let rank = cfg.rank(block);
            for parameter in &program.parameters[block] {
                computed_at[parameter.value] = Some(Point { rank, step: 0 });
            }
            for step in program.function.blocks[block].steps.clone() {
                let after = Point {
                    rank,
                    step: step + 1,
                };
                // A load that is folded into its user puts its value in no place.
                let first = program
                    .memory_events
                    .partition_point(|it| (it.step as usize) < step);
                let events = program.memory_events[first..].iter();
                for event in events.take_while(|event| event.step as usize == step) {
                    if let Change::Load(cell) = event.change {
                        computed_at[cell.value].get_or_insert(after);
                    }
                }
                for action in program.step_actions(step) {
                    if let Action::Write(holding) | Action::Name(holding) = action {
                        computed_at[holding.value].get_or_insert(after);
                    }
                }
            }
        }
        Self {
            cfg,
            computed_at,
            by_part: SecondaryMap::new(),
            is_limited: SecondaryMap::new(),
            located_before_call: SecondaryMap::new(),
        }
    }

    /// Whether the code has put a value in a place before a step of a block. "Before" is in reverse
    /// postorder, so the other arm of a branch may count. That is close enough for an explanation.
    pub(crate) fn is_computed(&self, value: ValueId, block: BlockId, step: usize) -> bool {
        let rank = self.cfg.rank(block);
        self.computed_at[value].is_some_and(|point| point <= Point { rank, step })
    }

    /// Notes a failure. Steps come in order.
    pub(crate) fn record(&mut self, part: PartId, step: usize, failure: Failure) {
        let log = &mut self.by_part[part];
        if log.last().is_none_or(|last| last.failure != failure) {
            log.push(LoggedFailure { step, failure });
        }
    }

    /// The part's latest failure, at this step or before.
    pub(crate) fn failure(&self, part: PartId, step: usize) -> Option<Failure> {
        let log = &self.by_part[part];
        let passed = log.partition_point(|logged| logged.step <= step);
        Some(log[..passed].last()?.failure)
    }
}
