//! Walks the code once in address order, and keeps the location of each part up to date.
//!
//! There is no meet here: each block starts from the holdings and bindings that the analyses found
//! for it. A part is searched for again only when it is *stale*: when it is bound anew, or when a
//! value that its last search consulted moves. So the walk costs what changes, and not the number
//! of variables times the number of steps.
//!
//! Many variables that all depend on one restless value would still make quadratic DWARF. Once
//! their searches have spent the budget, such a part is *dropped* until its next binding.
//!
//! Invariant: after `update_locations`, the only stale parts are those that are out of scope.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ir_core::finished::Function;
use ir_core::{
    BlockId, Bound, Instance, Location, Locations, Place, PrimaryMap, SecondaryMap, ValueId,
};
use smallvec::SmallVec;

use crate::budget::{Budget, SEARCHES_PER_BINDING};
use crate::calls::{AtCall, CallRules};
use crate::failure_log::FailureLog;
use crate::flow::EntryStates;
use crate::holdings::Holdings;
use crate::parts::PartId;
use crate::program::{Action, Program, value_map};
use crate::ranges::Ranges;
use crate::search::{Failure, Limits, Search};
use crate::variables::Variables;

/// A search counts as one more for each time that it consults this many values.
const VALUES_PER_SEARCH: usize = 16;

struct PartState {
    bound: Bound,
    allows_entry_values: bool,
    /// Whether its location may be out of date. It is then in `Walk::stale` or
    /// `Walk::out_of_scope`, or else its scope has ended for good.
    is_stale: bool,
    /// Counts its searches, so that the watchers of an earlier one can be ignored.
    generation: u32,
    /// How many more searches its latest binding pays for.
    credit: u8,
    is_dropped: bool,
}

impl PartState {
    /// What the part's location may read. Unlike a call site's value, it may read any place.
    fn limits(&self) -> Limits<'static> {
        Limits {
            is_usable: &|_| true,
            allows_entry_values: self.allows_entry_values,
        }
    }
}

/// A search whose answer may change when a certain value moves.
#[derive(Clone, Copy)]
struct Watcher {
    part: PartId,
    generation: u32,
}

/// The searches that consulted a value since it last moved.
#[derive(Clone, Default)]
struct Watchers {
    list: SmallVec<[Watcher; 2]>,
    /// The value's [`Search::settled_place`] at the time.
    settled_in: Option<Place>,
}

/// A stale part whose search is put off until its scope resumes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Postponed {
    /// This field comes first, so that it orders the heap.
    resumes_at: u32,
    part: PartId,
}

pub(crate) struct Walk<'a> {
    program: &'a Program<'a>,
    variables: &'a Variables,
    rules: &'a mut dyn CallRules,
    search: Search<'a>,
    holdings: Holdings,
    /// The last block that had code.
    previous_block: Option<BlockId>,
    parts: PrimaryMap<PartId, PartState>,
    watchers: SecondaryMap<ValueId, Watchers>,
    /// For the searches that no binding pays for.
    budget: Budget,
    /// The parts to search for before the next instruction.
    stale: Vec<PartId>,
    out_of_scope: BinaryHeap<Reverse<Postponed>>,
    ranges: Ranges<'a>,
    /// Source labels and their offsets.
    labels: Vec<(Instance, u32)>,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(
        program: &'a Program<'a>,
        variables: &'a Variables,
        search: Search<'a>,
        rules: &'a mut dyn CallRules,
    ) -> Self {
        let partition = &variables.partition;
        let mut parts = PrimaryMap::with_capacity(partition.parts.len());
        for part in partition.parts.values() {
            let instance = partition.variables[part.variable].instance;
            parts.push(PartState {
                bound: Bound::Unknown,
                allows_entry_values: rules.allows_entry_values(instance.inlined_at.is_some()),
                is_stale: false,
                generation: 0,
                credit: SEARCHES_PER_BINDING,
                is_dropped: false,
            });
        }
        Self {
            program,
            variables,
            rules,
            search,
            holdings: Holdings::new(program),
            previous_block: None,
            parts,
            watchers: value_map(&program.values),
            budget: Budget::new(program),
            stale: Vec::new(),
            out_of_scope: BinaryHeap::new(),
            ranges: Ranges::new(partition, program.function.size()),
            labels: Vec::new(),
        }
    }

    /// Walks the whole function. If there is a log, it gets the reason for each failed search.
    pub(crate) fn run(
        mut self,
        at_entry: &EntryStates,
        mut failures: Option<&mut FailureLog>,
    ) -> Locations {
        let function = self.program.function;
        for (id, block) in &function.blocks {
            if first_instruction(function, id).is_none() {
                self.forward_labels(id);
                continue;
            }
            self.enter_block(id, at_entry);
            for step in block.steps.clone() {
                let code = &function.steps[step].code;
                if !code.is_empty() {
                    self.update_locations(code.start);
                    if let Some(log) = &mut failures {
                        self.log_failures(log, at_entry, id, step);
                        self.log_located_before_call(log, step);
                    }
                }
                self.run_step(step);
            }
        }
        let variables = self.ranges.finish(&mut self.search.expressions);
        if let Some(log) = failures {
            for &variable in self.variables.limited.iter().chain(&self.ranges.batched) {
                log.is_limited[variable] = true;
            }
        }
        Locations {
            expressions: self.search.expressions,
            variables,
            pointees: PrimaryMap::new(),
            labels: self.labels,
            calls: None,
            may_reenter: false,
        }
    }

    /// Puts the labels of a block without code at the first instruction that runs after it.
    fn forward_labels(&mut self, block: BlockId) {
        for action in self.program.block_actions(block) {
            if let Action::Label(label) = *action
                && let Some(offset) = next_instruction(self.program.function, block)
            {
                self.labels.push((label, offset));
            }
        }
    }

    /// Changes the state from that at the end of the previous block to that on entry to this one.
    fn enter_block(&mut self, block: BlockId, at_entry: &EntryStates) {
        at_entry.load(block, &mut self.holdings);
        // A value that gains or loses an equation counts as moved.
        let moved = &mut self.holdings.moved;
        self.search.equalities.enter(block, moved);
        self.search.memory.enter(block, moved);
        let variables = self.variables;
        variables.for_each_change(self.previous_block, block, |part, to| self.bind(part, to));
        self.previous_block = Some(block);
    }

    fn run_step(&mut self, index: usize) {
        let program = self.program;
        let steps = &program.function.steps;
        let code = &steps[index].code;
        // This comes first, so that a call site reads only the memory that its callee leaves alone.
        self.search.memory.run_step(index, &mut self.holdings.moved);
        for action in program.step_actions(index) {
            match *action {
                Action::Label(label) => self.labels.push((label, code.start)),
                Action::EnterCallee {
                    call,
                    step,
                    address,
                } => self.rules.visit_call(AtCall {
                    call,
                    step,
                    code: steps[step].code.start..code.end,
                    address,
                    holdings: &self.holdings,
                    search: &mut self.search,
                }),
                Action::RunCallee(_) => {
                    self.holdings.apply(action, program);
                    self.describe_outer_frame(index);
                }
                _ => self.holdings.apply(action, program),
            }
        }
        // These are the step's `Action::Bind`s, split into parts.
        for binding in &self.variables.bindings[index] {
            let state = &mut self.parts[binding.part];
            state.credit = SEARCHES_PER_BINDING;
            if state.is_dropped {
                self.mark_stale(binding.part);
            }
            self.bind(binding.part, binding.to);
        }
    }

    /// Describes the state while a callee runs, at the byte where a debugger looks up its caller.
    fn describe_outer_frame(&mut self, step: usize) {
        let program = self.program;
        let code = &program.function.steps[step].code;
        if program.target.container.has_return_addresses() {
            self.update_locations(code.end - 1);
            return;
        }
        // An engine gives the call's own address, though its operands have left the stack.
        for action in program.step_actions(step) {
            if let Action::Clobber(_) = action {
                self.holdings.apply(action, program);
            }
        }
        self.update_locations(code.start);
    }

    fn bind(&mut self, part: PartId, bound: Bound) {
        if self.parts[part].bound != bound {
            self.parts[part].bound = bound;
            self.mark_stale(part);
        }
    }

    fn mark_stale(&mut self, part: PartId) {
        if !self.parts[part].is_stale {
            self.parts[part].is_stale = true;
            self.stale.push(part);
        }
    }

    /// Brings all locations up to date, as of this offset.
    fn update_locations(&mut self, offset: u32) {
        self.notify_watchers();
        self.resume_scopes(offset);
        while let Some(part) = self.stale.pop() {
            let location = self.locate(part, offset);
            self.ranges.set_location(part, offset, location);
        }
    }

    /// Marks as stale each part whose latest search consulted a value that has moved.
    fn notify_watchers(&mut self) {
        while let Some(value) = self.holdings.moved.pop() {
            let watchers = &self.watchers[value];
            if watchers.list.is_empty() {
                continue;
            }
            if watchers.settled_in.is_some()
                && watchers.settled_in == self.search.settled_place(value, &self.holdings)
            {
                continue;
            }
            while let Some(watcher) = self.watchers[value].list.pop() {
                if self.parts[watcher.part].generation == watcher.generation {
                    self.mark_stale(watcher.part);
                }
            }
        }
    }

    fn resume_scopes(&mut self, offset: u32) {
        while let Some(&Reverse(first)) = self.out_of_scope.peek()
            && first.resumes_at <= offset
        {
            self.out_of_scope.pop();
            self.stale.push(first.part);
        }
    }

    /// Searches for a stale part. One that is out of scope stays stale, and has no location.
    fn locate(&mut self, part: PartId, offset: u32) -> Option<Location> {
        self.parts[part].generation += 1;
        let Some(resumes_at) = self.next_in_scope(part, offset) else {
            // The scope has ended for good. The part stays stale, so nothing queues it again.
            return None;
        };
        if resumes_at > offset {
            let postponed = Postponed { resumes_at, part };
            self.out_of_scope.push(Reverse(postponed));
            return None;
        }

        let state = &mut self.parts[part];
        state.is_stale = false;
        let value = state.bound.value()?;
        state.is_dropped = state.credit == 0 && self.budget.is_spent();
        if state.is_dropped {
            return None;
        }
        let bits = self.program.bits(value);
        let found = self
            .search
            .describe(value, bits, &self.holdings, state.limits());
        match state.credit.checked_sub(1) {
            Some(credit) => state.credit = credit,
            None => self
                .budget
                .spend(1 + self.search.consulted.len() / VALUES_PER_SEARCH),
        }
        // A failed search is watched too, since the value may yet arrive in a place.
        let generation = state.generation;
        for &consulted in &self.search.consulted {
            let watchers = &mut self.watchers[consulted];
            if watchers.list.is_empty() {
                watchers.settled_in = self.search.settled_place(consulted, &self.holdings);
            }
            watchers.list.push(Watcher { part, generation });
        }
        match state.bound {
            Bound::Memory(_) => found.map(Location::Memory),
            Bound::Value(_) | Bound::Unknown | Bound::Withheld(_) => found.map(Location::Value),
        }
    }

    /// The first offset from this one on at which the part's variable is in scope.
    fn next_in_scope(&self, part: PartId, offset: u32) -> Option<u32> {
        let partition = &self.variables.partition;
        let variable = &partition.variables[partition.parts[part].variable];
        let ranges = &self.program.scopes.list[variable.scope].ranges;
        let passed = ranges.partition_point(|range| range.end <= offset);
        Some(ranges.get(passed)?.start.max(offset))
    }

    /// If a step is a call, notes the variables that still have a location before it.
    fn log_located_before_call(&self, log: &mut FailureLog, step: usize) {
        let mut actions = self.program.step_actions(step).iter();
        if !actions.any(|action| matches!(action, Action::RunCallee(_))) {
            return;
        }
        for (id, part) in &self.variables.partition.parts {
            if self.ranges.location(id).is_some() {
                log.located_before_call[part.variable].push(step);
            }
        }
    }

    /// Asks the search about each part that is in scope and has a value, but no location.
    fn log_failures(
        &mut self,
        log: &mut FailureLog,
        at_entry: &EntryStates,
        block: BlockId,
        step: usize,
    ) {
        for (part, state) in &self.parts {
            if !state.is_stale
                && self.ranges.location(part).is_none()
                && let Some(value) = state.bound.value()
            {
                let is_forgotten =
                    at_entry.forgotten.includes(value) || self.holdings.forgotten.includes(value);
                if state.is_dropped || is_forgotten {
                    log.record(part, step, Failure::Limit);
                    continue;
                }
                let is_computed = |value| log.is_computed(value, block, step);
                let search = &mut self.search;
                let failure = search.failure(value, &self.holdings, state.limits(), is_computed);
                log.record(part, step, failure);
            }
        }
    }
}

/// The offset of a block's first instruction, if it has any code.
fn first_instruction(function: &Function, block: BlockId) -> Option<u32> {
    let mut steps = function.steps_of(block).iter();
    let first = steps.find(|step| !step.code.is_empty())?;
    Some(first.code.start)
}

/// The offset of the first instruction that runs once a block is entered.
fn next_instruction(function: &Function, mut block: BlockId) -> Option<u32> {
    // The bound ends a cycle of blocks without code.
    for _ in 0..function.blocks.len() {
        if let Some(offset) = first_instruction(function, block) {
            return Some(offset);
        }
        block = function.blocks[block].edges.first()?.target;
    }
    None
}
