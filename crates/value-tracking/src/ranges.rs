//! Walks the code in address order, and records where each variable is.
//!
//! A part is looked for again only when it is bound anew, or when a value that its last search consulted
//! moves. So the walk costs what changes, and not the number of variables times the number of steps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use ir_core::finished::{Call, Scopes};
use ir_core::source::{PositionId, Source};
use ir_core::{
    Bound, EntityRef, Fragment, Location, Locations, Op, Piece, Place, Recipe, Storage, ValueId,
    VariableRange, VariableRanges,
};
use smallvec::SmallVec;

use crate::holdings::{Holding, Holdings, is_exposed};
use crate::numbering::{Action, Program};
use crate::search::Search;
use crate::variables::Variables;

/// The moment at which a callee starts: after the call instruction, and after its delay slot.
pub struct AtCall<'w, 'a> {
    pub call: &'a Call,
    /// From the call instruction to the return address.
    pub code: Range<u32>,
    pub position: Option<PositionId>,
    is_inlined: bool,
    callee: Option<ValueId>,
    program: &'a Program<'a>,
    holdings: &'w Holdings,
    search: &'w mut Search<'a>,
}

impl AtCall<'_, '_> {
    /// Whether the place is as it is now for as long as the callee runs, as seen from the caller's frame.
    pub fn survives(&self) -> impl Fn(Place) -> bool + use<> {
        let (is_tail, clobbers) = (self.call.is_tail, self.call.clobbers);
        move |place: Place| {
            !is_tail
                && !matches!(place.storage, Storage::Register(register) if clobbers.contains(register))
        }
    }

    /// An expression for what a place holds, that reads only usable places and no memory that has escaped.
    pub fn describe_contents(
        &mut self,
        place: Place,
        is_usable: &dyn Fn(Place) -> bool,
    ) -> Option<ValueId> {
        self.holdings
            .contents(place)
            .find_map(|value| self.describe(value, place.bits, is_usable))
            .or_else(|| {
                let is_register = matches!(place.storage, Storage::Register(_));
                let itself = || {
                    self.search
                        .expressions
                        .intern(ir_core::Type::Int(place.bits), Recipe::Held(place))
                };
                (is_register && is_usable(place)).then(itself)
            })
    }

    /// The same for the address of a callee that is not a symbol.
    pub fn describe_callee(&mut self, is_usable: &dyn Fn(Place) -> bool) -> Option<ValueId> {
        let ir_core::finished::Callee::Value(address) = self.call.callee else {
            return None;
        };
        match (self.callee, self.program.function.values.recipe(address)) {
            (Some(value), _) => self.describe(value, self.program.target.address_bits, is_usable),
            (None, Recipe::Held(place)) => self.describe_contents(place, is_usable),
            _ => None,
        }
    }

    fn describe(
        &mut self,
        value: ValueId,
        bits: u16,
        is_usable: &dyn Fn(Place) -> bool,
    ) -> Option<ValueId> {
        let slots = &self.program.function.frame.slots;
        let is_private = |place: Place| !matches!(place.storage, Storage::Slot(slot) if is_exposed(slots[slot].role));
        self.search.describe(
            value,
            bits,
            self.holdings,
            &|place| is_private(place) && is_usable(place),
            self.is_inlined,
        )
    }
}

#[derive(Clone)]
struct PartState {
    bound: Bound,
    location: Option<Location>,
    /// It is in `Walk::stale` or `Walk::asleep`.
    is_stale: bool,
    /// Counts its searches, so that what an earlier one consulted is ignored.
    search: u32,
}

struct Walk<'a> {
    program: &'a Program<'a>,
    variables: &'a Variables,
    scopes: &'a Scopes,
    holdings: Holdings,
    search: Search<'a>,
    parts: Vec<PartState>,
    /// For each value, the parts and searches that consulted it.
    watchers: Vec<SmallVec<[(u32, u32); 2]>>,
    stale: Vec<usize>,
    /// Stale parts that are out of scope, by the offset at which they come back.
    asleep: BinaryHeap<Reverse<(u32, usize)>>,
    changed: Vec<usize>,
    /// The last range of a variable that has a location now is open, and ends with the function.
    output: Vec<VariableRanges>,
}

pub(crate) fn walk<'a>(
    program: &'a Program<'a>,
    variables: &'a Variables,
    at_entry: &[Option<Vec<Holding>>],
    scopes: &'a Scopes,
    source: &Source,
    search: Search<'a>,
    at_call: &mut dyn FnMut(AtCall),
) -> Locations {
    let function = program.function;
    let mut walk = Walk {
        program,
        variables,
        scopes,
        holdings: Holdings::new(program),
        search,
        parts: vec![
            PartState {
                bound: Bound::Unknown,
                location: None,
                is_stale: false,
                search: 0
            };
            variables.parts.len()
        ],
        watchers: vec![SmallVec::new(); program.values.len()],
        stale: Vec::new(),
        asleep: BinaryHeap::new(),
        changed: Vec::new(),
        output: variables
            .list
            .iter()
            .map(|variable| VariableRanges {
                variable: variable.instance,
                ranges: Vec::new(),
            })
            .collect(),
    };
    let (mut previous, mut labels) = (None, Vec::new());
    for (id, block) in &function.blocks {
        let has_code = function
            .steps_of(id)
            .iter()
            .any(|step| !step.code.is_empty());
        if has_code {
            walk.holdings
                .load(at_entry[id.index()].as_deref().unwrap_or_default());
            walk.search.premises.enter(id, &mut walk.holdings.moved);
            variables.changes(previous.replace(id), id, |part, bound| {
                walk.bind(part, bound)
            });
        }
        for index in block.steps.clone() {
            let code = function.steps[index].code.clone();
            if !code.is_empty() {
                walk.settle(code.start);
            }
            for action in program.actions(index..index + 1) {
                match *action {
                    Action::Label(label) if has_code => labels.push((label, code.start)),
                    Action::Label(label) => {
                        labels.extend(landing(function, id).map(|offset| (label, offset)))
                    }
                    Action::Call { call, callee, step } => {
                        let (code, position) = (
                            function.steps[step].code.start..code.end,
                            scopes.positions[step],
                        );
                        let last_byte = code.end - 1;
                        let is_inlined = position.is_some_and(|position| {
                            source.positions[position].inlined_at.is_some()
                        });
                        at_call(AtCall {
                            call,
                            code,
                            position,
                            is_inlined,
                            callee,
                            program,
                            holdings: &walk.holdings,
                            search: &mut walk.search,
                        });
                        // For an outer frame, a debugger looks up the byte before the return address.
                        walk.holdings.apply(action, program);
                        walk.settle(last_byte);
                    }
                    _ if has_code => walk.holdings.apply(action, program),
                    _ => {}
                }
            }
            if has_code {
                variables.bindings[index]
                    .iter()
                    .for_each(|&(part, bound)| walk.bind(part, bound));
            }
        }
    }
    Locations {
        expressions: walk.search.expressions,
        variables: walk.output,
        labels,
        calls: None,
    }
}

/// The offset of the first code that runs after a block that has none.
fn landing(function: &ir_core::finished::Function, block: ir_core::BlockId) -> Option<u32> {
    let onward = std::iter::successors(Some(block), |&block| {
        function.blocks[block].edges.first().map(|edge| edge.target)
    });
    let steps = onward
        .take(function.blocks.len())
        .flat_map(|block| function.steps_of(block));
    steps
        .map(|step| &step.code)
        .find(|code| !code.is_empty())
        .map(|code| code.start)
}

impl Walk<'_> {
    fn bind(&mut self, part: usize, bound: Bound) {
        if std::mem::replace(&mut self.parts[part].bound, bound) != bound {
            self.invalidate(part);
        }
    }

    fn invalidate(&mut self, part: usize) {
        if !std::mem::replace(&mut self.parts[part].is_stale, true) {
            self.stale.push(part);
        }
    }

    /// Brings all locations up to date, as of this offset.
    fn settle(&mut self, offset: u32) {
        while let Some(value) = self.holdings.moved.pop() {
            while let Some((part, search)) = self.watchers[value.index()].pop() {
                if self.parts[part as usize].search == search {
                    self.invalidate(part as usize);
                }
            }
        }
        while let Some(&Reverse((_, part))) = self.asleep.peek().filter(|first| first.0.0 <= offset)
        {
            self.asleep.pop();
            self.stale.push(part);
        }
        while let Some(part) = self.stale.pop() {
            let location = self.locate(part, offset);
            if std::mem::replace(&mut self.parts[part].location, location) != location {
                self.changed.push(self.variables.parts[part].variable);
            }
        }
        self.changed.sort_unstable();
        self.changed.dedup();
        while let Some(variable) = self.changed.pop() {
            self.begin_range(variable, offset);
        }
    }

    fn locate(&mut self, part: usize, offset: u32) -> Option<Location> {
        let variable = &self.variables.list[self.variables.parts[part].variable];
        let (scope, state) = (
            &self.scopes.list[variable.scope].ranges,
            &mut self.parts[part],
        );
        state.search += 1;
        let next = scope.get(scope.partition_point(|range| range.end <= offset))?;
        if next.start > offset {
            self.asleep.push(Reverse((next.start, part)));
            return None;
        }
        state.is_stale = false;
        let value = state.bound.value()?;
        let found = self.search.describe(
            value,
            self.program.values.ty(value).bits() as u16,
            &self.holdings,
            &|_| true,
            variable.instance.inlined_at.is_some(),
        );
        for value in &self.search.consulted {
            self.watchers[value.index()].push((part as u32, state.search));
        }
        found.map(if matches!(state.bound, Bound::Memory(_)) {
            Location::Memory
        } else {
            Location::Value
        })
    }

    fn begin_range(&mut self, variable: usize, offset: u32) {
        let (pieces, end) = (self.pieces(variable), self.program.function.size());
        let ranges = &mut self.output[variable].ranges;
        ranges.pop_if(|last| last.code.start == offset);
        match ranges.last_mut().filter(|last| last.code.end >= offset) {
            Some(last) if last.pieces == pieces => return last.code.end = end,
            Some(last) => last.code.end = offset,
            None => {}
        }
        if !pieces.is_empty() {
            ranges.push(VariableRange {
                code: offset..end,
                pieces,
            });
        }
    }

    /// Parts that lie next to each other in memory make one piece.
    fn pieces(&mut self, variable: usize) -> SmallVec<[Piece; 1]> {
        let (variable, expressions) =
            (&self.variables.list[variable], &mut self.search.expressions);
        let mut pieces = SmallVec::<[(Fragment, Location); 4]>::new();
        for part in variable.parts.clone() {
            let (fragment, Some(location)) = (
                self.variables.parts[part].fragment,
                self.parts[part].location,
            ) else {
                continue;
            };
            if let Some((before, Location::Memory(start))) = pieces.last_mut()
                && before.end() == fragment.offset
                && before.bits.is_multiple_of(8)
            {
                let ty = expressions.ty(*start);
                let length = expressions.constant(ty, (before.bits / 8).into());
                if location
                    == Location::Memory(expressions.expression(Op::Add, ty, &[*start, length]))
                {
                    before.bits += fragment.bits;
                    continue;
                }
            }
            pieces.push((fragment, location));
        }
        // Of a variable of unknown size, a piece at the start is as much as there is.
        let is_whole = |fragment: Fragment| {
            fragment.bits == variable.bits
                || variable.bits == u32::MAX && variable.parts.len() <= 2 && fragment.offset == 0
        };
        let is_single = pieces.len() == 1;
        pieces
            .into_iter()
            .map(|(fragment, location)| Piece {
                fragment: (!is_single || !is_whole(fragment)).then_some(fragment),
                location,
            })
            .collect()
    }
}
