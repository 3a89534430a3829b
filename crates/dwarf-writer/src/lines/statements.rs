//! Chooses the steps that begin a statement, by one of three rules.
//!
//! If the code says where its statements begin, as our optimiser's does, that is all. The same
//! goes for the stops that [`crate::stops`] has chosen for rearranged code.
//!
//! Other code may mark its statements with *atoms*, as clang does for LLVM's "key instructions".
//! An atom puts an instruction into a group, which is one statement of the source, and gives it a
//! rank there. The steps of the best rank, and all calls, are *key*, and each makes one stop.
//!
//! In a function without atoms, a statement begins wherever the line changes.
//!
//! Invariant: by those two rules, only a step with a position of its own, on a line other than 0,
//! begins a statement. So spills, and the moves on edges, never make `next` jump about.

use std::cmp::Ordering;

use ir_core::BlockId;
use ir_core::finished::{Effect, Function, Step, Stop, StopCursor};
use ir_core::source::{Attr, EntityId, Position, Source, Tag};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::steps::{Candidate, Line, Steps};

/// Says for each step whether it begins a statement. The last two rules may both apply within one
/// function, since inlined code follows the rule of the function that it came from.
pub(super) fn find_statements(steps: &Steps, stops: &[Stop]) -> Vec<bool> {
    let function = steps.function;
    if !stops.is_empty() {
        let mut cursor = StopCursor::new(stops);
        let begins_stop = |step: &Step| {
            let stop = cursor.covering(step.code.start);
            !step.code.is_empty() && stop.is_some_and(|stop| stop.code.start == step.code.start)
        };
        return function.steps.iter().map(begins_stop).collect();
    }
    if function.effects.contains(&Effect::Statement) {
        let is_marked = |step| function.effects_of(step).contains(&Effect::Statement);
        return function.steps.iter().map(is_marked).collect();
    }
    let mut is_statement = vec![false; function.steps.len()];
    mark_line_changes(steps, &mut is_statement);
    let positions = &steps.source.positions;
    let mut own_positions = function.steps.iter().filter_map(|step| step.position);
    // A key step has an atom, or makes a call.
    let has_keys =
        !function.effects.is_empty() || own_positions.any(|id| positions[id].atom.is_some());
    if has_keys {
        mark_key_steps(steps, &mut is_statement);
    }
    is_statement
}

/// Marks each change of line in code without atoms, whether in address order or along an edge.
fn mark_line_changes(steps: &Steps, is_statement: &mut [bool]) {
    let mut atom_use = AtomUse::new(steps.source);
    let mut previous_line = steps.opening_line;
    for block in steps.function.blocks.keys() {
        let mut is_first = true;
        for Candidate { index, position } in steps.candidates(block) {
            let line = Line::of(position);
            let is_new = line != previous_line
                || (is_first && steps.is_reached_from_other_line(block, line));
            is_statement[index] = is_new && !atom_use.has_atoms(position);
            previous_line = line;
            is_first = false;
        }
    }
}

/// Consecutive steps of one line, none of which is key.
#[derive(Clone, Copy)]
struct LeadIn {
    first_step: usize,
    line: Line,
}

/// Marks a statement for each key step in code with atoms. The statement begins with the steps of
/// the same line that lead up to it, so that the stop comes before its operands are computed.
fn mark_key_steps(steps: &Steps, is_statement: &mut [bool]) {
    let function = steps.function;
    let has_best_rank = best_ranked_steps(steps);
    let mut atom_use = AtomUse::new(steps.source);
    for block in function.blocks.keys() {
        let mut lead_in: Option<LeadIn> = None;
        let mut last_key_position = None;
        for Candidate { index, position } in steps.candidates(block) {
            let step = &function.steps[index];
            let is_call = is_source_call(function, step);
            // A step that only finishes a key instruction, as by moving a call's result, has that
            // instruction's position and begins nothing new.
            if step.position == last_key_position && !is_call {
                continue;
            }
            let line = Line::of(position);
            let first_step = match lead_in {
                Some(lead_in) if lead_in.line == line => lead_in.first_step,
                _ => index,
            };
            let is_key = (is_call || has_best_rank[index]) && atom_use.has_atoms(position);
            if is_key {
                is_statement[first_step] = true;
                lead_in = None;
                last_key_position = step.position;
            } else {
                lead_in = Some(LeadIn { first_step, line });
                last_key_position = None;
            }
        }
    }
}

/// Whether a step makes a call that the source has, unlike that of a stack probe.
pub(crate) fn is_source_call(function: &Function, step: &Step) -> bool {
    let mut effects = function.effects_of(step).iter();
    effects.any(|effect| matches!(effect, Effect::Call(call) if !call.is_frame_setup))
}

/// The best steps of one group so far. A lower rank is better.
struct Group {
    rank: u8,
    /// The last step of that rank in each block that has one.
    best: SmallVec<[GroupStep; 1]>,
}

struct GroupStep {
    block: BlockId,
    index: usize,
}

impl Group {
    /// Steps must be offered in address order.
    fn offer(&mut self, step: GroupStep, rank: u8) {
        match rank.cmp(&self.rank) {
            Ordering::Greater => return,
            Ordering::Less => {
                self.rank = rank;
                self.best.clear();
            }
            Ordering::Equal => {}
        }
        match self.best.last_mut() {
            Some(last) if last.block == step.block => *last = step,
            _ => self.best.push(step),
        }
    }
}

/// Says for each step whether it is the last in its block with the best rank of its group.
fn best_ranked_steps(steps: &Steps) -> Vec<bool> {
    let mut groups = FxHashMap::default();
    for block in steps.function.blocks.keys() {
        for Candidate { index, position } in steps.candidates(block) {
            let Some(atom) = position.atom else { continue };
            // Each inlined copy of a statement is a group of its own.
            let key = (position.inlined_at, atom.group);
            let group = groups.entry(key).or_insert_with(|| Group {
                rank: atom.rank,
                best: SmallVec::new(),
            });
            group.offer(GroupStep { block, index }, atom.rank);
        }
    }
    let mut is_best = vec![false; steps.function.steps.len()];
    for step in groups.values().flat_map(|group| &group.best) {
        is_best[step.index] = true;
    }
    is_best
}

/// Tells whether the source function of a position has atoms. It remembers its last answer,
/// because neighbouring steps are mostly in one scope.
struct AtomUse<'a> {
    source: &'a Source,
    last_scope: Option<EntityId>,
    last_answer: bool,
}

impl<'a> AtomUse<'a> {
    fn new(source: &'a Source) -> Self {
        Self {
            source,
            last_scope: None,
            last_answer: false,
        }
    }

    fn has_atoms(&mut self, position: &Position) -> bool {
        if self.last_scope != Some(position.scope) {
            let entities = &self.source.entities;
            let mut outwards =
                std::iter::successors(Some(position.scope), |&scope| entities[scope].parent);
            let function = outwards.find(|&scope| entities[scope].tag != Tag::Block);
            self.last_answer = function.is_some_and(|id| entities[id].has(Attr::HasAtoms));
            self.last_scope = Some(position.scope);
        }
        self.last_answer
    }
}
