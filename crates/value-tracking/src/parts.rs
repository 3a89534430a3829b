//! Cuts each variable into *parts*, at every boundary that one of its bindings has.
//!
//! Invariant: the parts of a variable are in order and do not overlap, and a binding covers each
//! part wholly or not at all. So each part can be followed alone.

use std::ops::Range;

use cranelift_entity::entity_impl;
use ir_core::{
    Binding, Bound, EntityRef, Fragment, Instance, Op, PrimaryMap, Recipe, ValueId, Values,
    finished::ScopeId,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Request;
use crate::aliases::field;
use crate::program::WORD_BITS;

/// The size of a variable whose type does not give one.
const UNKNOWN_SIZE: u32 = u32::MAX;

/// How deep in a tree of concatenations we look for lanes. That is enough for 64 of them.
const MAX_LANE_DEPTH: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VariableId(u32);
entity_impl!(VariableId);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartId(u32);
entity_impl!(PartId);

pub(crate) struct Variable {
    pub(crate) instance: Instance,
    pub(crate) scope: ScopeId,
    /// Its size in bits, or `UNKNOWN_SIZE`.
    bits: u32,
    /// The indices of its parts.
    parts: Range<usize>,
}

impl Variable {
    pub(crate) fn parts(&self) -> impl ExactSizeIterator<Item = PartId> + use<> {
        self.parts.clone().map(PartId::new)
    }

    /// Drops all but the first parts, so that the other bits never have a location.
    pub(crate) fn truncate(&mut self, part_count: usize) {
        self.parts.end = self.parts.end.min(self.parts.start + part_count);
    }

    /// Whether a fragment is all of the variable.
    pub(crate) fn is_covered_by(&self, fragment: Fragment) -> bool {
        // A variable of unknown size that is only ever bound from its start has two parts at most:
        // what is bound, and the endless rest. The first is then as much as there is.
        let is_all_that_is_bound =
            self.bits == UNKNOWN_SIZE && self.parts.len() <= 2 && fragment.offset == 0;
        fragment.bits == self.bits || is_all_that_is_bound
    }

    /// The bits of the variable that a binding covers.
    pub(crate) fn extent(&self, binding: Binding) -> Fragment {
        let Some(fragment) = binding.fragment else {
            let bits = self.bits;
            return Fragment { offset: 0, bits };
        };
        let offset = fragment.offset.min(self.bits);
        let bits = fragment.bits.min(self.bits - offset);
        Fragment { offset, bits }
    }
}

pub(crate) struct Part {
    pub(crate) variable: VariableId,
    pub(crate) fragment: Fragment,
}

/// The variables that are bound and whose scope has code, and their parts.
pub(crate) struct Partition {
    /// In the order of their first bindings.
    pub(crate) variables: PrimaryMap<VariableId, Variable>,
    pub(crate) parts: PrimaryMap<PartId, Part>,
}

impl Partition {
    /// The parts of a variable that lie within the extent of one of its bindings.
    pub(crate) fn parts_within(
        &self,
        variable: VariableId,
        extent: Fragment,
    ) -> impl ExactSizeIterator<Item = PartId> + use<> {
        let indices = self.variables[variable].parts.clone();
        let parts = &self.parts.values().as_slice()[indices.clone()];
        let first = parts.partition_point(|part| part.fragment.offset < extent.offset);
        let end = parts.partition_point(|part| part.fragment.offset < extent.end());
        (indices.start + first..indices.start + end).map(PartId::new)
    }
}

/// Builds a [`Partition`] from all the bindings of a function.
pub(crate) struct Partitioner<'a> {
    request: Request<'a>,
    /// `None` for a variable whose scope has no code.
    ids: FxHashMap<Instance, Option<VariableId>>,
    variables: PrimaryMap<VariableId, Variable>,
    /// For each variable, the bit offsets of its boundaries, unsorted and with repeats.
    cuts: PrimaryMap<VariableId, SmallVec<[u32; 4]>>,
}

impl<'a> Partitioner<'a> {
    pub(crate) fn new(request: Request<'a>) -> Self {
        Self {
            request,
            ids: FxHashMap::default(),
            variables: PrimaryMap::new(),
            cuts: PrimaryMap::new(),
        }
    }

    /// Notes a binding's boundaries. Returns its variable, unless that is never in scope.
    pub(crate) fn add(&mut self, binding: Binding, values: &Values) -> Option<VariableId> {
        let id = self.find_or_add(binding.variable)?;
        let variable = &self.variables[id];
        let extent = variable.extent(binding);
        let mut cut_at = |offset: u32| {
            if offset != 0 && offset != variable.bits {
                self.cuts[id].push(offset);
            }
        };
        cut_at(extent.offset);
        cut_at(extent.end());
        // No expression is wider than a word, so a wider value is described word by word.
        if let Bound::Value(value) = binding.to {
            for word in 1..=values.ty(value).bits().div_ceil(WORD_BITS) {
                let word_end = extent.offset.saturating_add(word * WORD_BITS);
                cut_at(word_end.min(extent.end()));
            }
            for_each_lane(values, value, 0, 0, &mut |lane| {
                for boundary in [lane.offset, lane.end()] {
                    cut_at(extent.offset.saturating_add(boundary).min(extent.end()));
                }
            });
        }
        Some(id)
    }

    fn find_or_add(&mut self, instance: Instance) -> Option<VariableId> {
        if let Some(&known) = self.ids.get(&instance) {
            return known;
        }
        let id = self.add_variable(instance);
        self.ids.insert(instance, id);
        id
    }

    fn add_variable(&mut self, instance: Instance) -> Option<VariableId> {
        let Request { scopes, source, .. } = self.request;
        let scope = scopes.declaring(instance, source)?;
        let bits = match source.size_in_bits(instance.entity) {
            None | Some(0) => UNKNOWN_SIZE,
            Some(bits) => u32::try_from(bits).unwrap_or(UNKNOWN_SIZE),
        };
        // The two tables grow together, so one id serves for both.
        self.cuts.push(smallvec![0, bits]);
        Some(self.variables.push(Variable {
            instance,
            scope,
            bits,
            parts: 0..0,
        }))
    }

    pub(crate) fn finish(mut self) -> Partition {
        let mut parts = PrimaryMap::new();
        for (variable, cuts) in self.cuts.iter_mut() {
            cuts.sort_unstable();
            cuts.dedup();
            let first = parts.len();
            for pair in cuts.windows(2) {
                let fragment = Fragment {
                    offset: pair[0],
                    bits: pair[1] - pair[0],
                };
                parts.push(Part { variable, fragment });
            }
            self.variables[variable].parts = first..parts.len();
        }
        let variables = self.variables;
        Partition { variables, parts }
    }
}

/// Visits the concatenated bytes of a value that no expression could join to their neighbours: the
/// lanes that come from a vector, and those that are undefined. The value starts at `offset`.
fn for_each_lane(
    values: &Values,
    value: ValueId,
    offset: u32,
    depth: u32,
    visit: &mut impl FnMut(Fragment),
) {
    let bits = values.ty(value).bits();
    match values.recipe(value) {
        _ if depth > MAX_LANE_DEPTH => {}
        Recipe::Op(Op::Concat, [low, high, _]) if values.ty(low).bits().is_multiple_of(8) => {
            let seam = offset + values.ty(low).bits();
            for_each_lane(values, low, offset, depth + 1, visit);
            for_each_lane(values, high, seam, depth + 1, visit);
        }
        Recipe::Op(Op::ZExt | Op::Bitcast, [low, ..]) => {
            for_each_lane(values, low, offset, depth + 1, visit);
        }
        _ if depth == 0 || !bits.is_multiple_of(8) => {}
        recipe if recipe == Recipe::Undefined || field(values, value).is_some() => {
            visit(Fragment { offset, bits });
        }
        _ => {}
    }
}

/// What a part is bound to, when the `extent` that contains it is bound to `bound`.
pub(crate) fn narrow(bound: Bound, extent: Fragment, part: Fragment, values: &mut Values) -> Bound {
    let is_undefined = |value: ValueId| values.recipe(value) == Recipe::Undefined;
    if bound.value().is_some_and(is_undefined) {
        return Bound::Unknown;
    }
    let offset = part.offset - extent.offset;
    match bound {
        // A value is zero-extended to the end of its last word, and says nothing beyond that.
        Bound::Value(value) if offset < values.ty(value).bits().next_multiple_of(WORD_BITS) => {
            // `Partitioner::add` has cut at each word of the value, so the part fits in a word.
            Bound::Value(values.extract(value, offset, part.bits as u16))
        }
        Bound::Memory(address) if offset.is_multiple_of(8) => {
            let ty = values.ty(address);
            let bytes = values.constant(ty, u64::from(offset / 8));
            Bound::Memory(values.expression(Op::Add, ty, &[address, bytes]))
        }
        _ => Bound::Unknown,
    }
}
