//! Turns each switch into a binary search whose leaves are comparisons, bit tests and jump tables.
//!
//! A *cluster* is a run of cases, in the order of their numbers, that one such leaf decides.

use std::mem;

use ir_core::ssa::{Block, Builder, Case, Function, Terminator};
use ir_core::target::Features;
use ir_core::{BlockId, Edge, EntityRef, Op, Recipe, Type, ValueId, Values};
use rustc_hash::FxHashMap;

use super::edit::builder_at_exit;
use super::legaliser::promoted_type;
use crate::dispatch::MIN_HANDLERS;

/// The index of the edge that a switch takes when no case matches.
const DEFAULT_EDGE: u32 = 0;
/// A jump table needs at least this many cases.
const MIN_TABLE_CASES: usize = 4;
/// A jump table may have about this many entries for each of its cases.
const MAX_ENTRIES_PER_CASE: u64 = 10;
/// A bit test can decide among this many consecutive numbers.
const BIT_TEST_WIDTH: u64 = 64;
/// Up to this many clusters are tried one after another, and more are halved first.
const MAX_LINEAR_CLUSTERS: usize = 3;

/// An interpreter's table covers all values of its opcode, if none is higher than this.
const MAX_WHOLE_TABLE: u64 = 255;

type Cluster<'a> = &'a [Case];

pub(super) fn lower_switches(function: &mut Function, features: &Features) {
    let mut is_cyclic = None;
    for id in function.blocks.keys() {
        let is_large = matches!(function.blocks[id].terminator, Terminator::Switch(..))
            && function.blocks[id].edges.len() > 2 * MIN_HANDLERS;
        let is_dispatch = is_large
            && function.header.is_reorderable
            && features.has_registers
            && !features.avoids_jump_tables
            && is_cyclic.get_or_insert_with(|| function.cfg().cyclic_blocks())[id.index()];
        let block = &mut function.blocks[id];
        let Terminator::Switch(value, cases) = &mut block.terminator else {
            continue;
        };
        let value = *value;
        let mut cases = mem::take(cases);
        let edges = mem::take(&mut block.edges);
        merge_equal_edges(&mut cases, &edges);
        cases.sort_unstable();
        let default = edges[DEFAULT_EDGE as usize].target;
        let is_exhaustive = is_only_unreachable(&function.blocks[default]);

        let mut builder = builder_at_exit(function, id);
        let highest = highest_value(&builder.function.values, value);
        let ty = promoted_type(builder.ty(value));
        let value = builder.resize(value, ty, false);
        let mut lowering = SwitchLowering {
            builder,
            value,
            edges: &edges,
            is_exhaustive,
        };
        match clusters(&cases, features)[..] {
            [only] if is_dispatch && !is_exhaustive => lowering.dispatch(only, highest),
            ref clusters => lowering.search(clusters),
        }
    }
}

/// An upper bound on an unsigned value.
fn highest_value(values: &Values, value: ValueId) -> u64 {
    match values.recipe(value) {
        Recipe::Op(Op::ZExt, [narrow, ..]) => values.ty(narrow).mask(),
        Recipe::Op(Op::And, [_, mask, _]) if let Some(mask) = values.as_constant(mask) => mask,
        _ => values.ty(value).mask(),
    }
}

/// Makes cases whose edges have the same target and arguments name the same edge.
fn merge_equal_edges(cases: &mut [Case], edges: &[Edge]) {
    let mut representatives = FxHashMap::default();
    for case in cases {
        let edge = &edges[case.edge as usize];
        let representative = representatives.entry((edge.target, &edge.args));
        case.edge = *representative.or_insert(case.edge);
    }
}

fn is_only_unreachable(block: &Block) -> bool {
    block.terminator == Terminator::Unreachable && block.insts.iter().all(|inst| inst.is_debug())
}

/// Splits sorted cases into clusters, greedily from the lowest number.
fn clusters<'a>(mut cases: &'a [Case], features: &Features) -> Vec<Cluster<'a>> {
    let mut clusters = Vec::new();
    while !cases.is_empty() {
        let mut length = 0;
        if !features.avoids_jump_tables {
            length = table_length(cases);
        }
        if length < MIN_TABLE_CASES {
            length = bit_test_length(cases);
        }
        let (cluster, rest) = cases.split_at(length);
        clusters.push(cluster);
        cases = rest;
    }
    clusters
}

/// How many of the first cases lie densely enough for a jump table.
fn table_length(cases: &[Case]) -> usize {
    let first = cases[0];
    let is_dense = |&(cases_before, case): &(usize, &Case)| {
        let max_entries = (cases_before + MIN_TABLE_CASES) as u64 * MAX_ENTRIES_PER_CASE;
        case.number - first.number < max_entries
    };
    cases.iter().enumerate().take_while(is_dense).count()
}

/// How many of the first cases take the same edge, and lie close enough for a bit test.
fn bit_test_length(cases: &[Case]) -> usize {
    let first = cases[0];
    let fits =
        |case: &&Case| case.edge == first.edge && case.number - first.number < BIT_TEST_WIDTH;
    cases.iter().take_while(fits).count()
}

/// Emits the search for one switch. Each method ends the builder's current block.
struct SwitchLowering<'a> {
    builder: Builder<'a>,
    /// The value that is switched on, promoted to 32 or 64 bits.
    value: ValueId,
    edges: &'a [Edge],
    /// The default is never taken, so the last cluster left needs no range check.
    is_exhaustive: bool,
}

impl SwitchLowering<'_> {
    fn edge(&self, index: u32) -> Edge {
        self.edges[index as usize].clone()
    }

    /// Chooses among some clusters and the default.
    fn search(&mut self, clusters: &[Cluster]) {
        match clusters {
            [] => self.jump(self.edge(DEFAULT_EDGE)),
            [only] if self.is_exhaustive => self.decide(only, None),
            [only] => self.decide(only, Some(self.edge(DEFAULT_EDGE))),
            [first, rest @ ..] if clusters.len() <= MAX_LINEAR_CLUSTERS => {
                let otherwise = self.builder.add_block();
                self.decide(first, Some(Edge::to(otherwise)));
                self.search_from(otherwise, rest);
            }
            _ => {
                let (lower, upper) = clusters.split_at(clusters.len() / 2);
                let below = self.builder.add_block();
                let above = self.builder.add_block();
                let pivot = upper[0][0].number;
                let is_below = self.compare(Op::ULt, self.value, pivot);
                self.branch(is_below, Edge::to(below), Edge::to(above));
                self.search_from(below, lower);
                self.search_from(above, upper);
            }
        }
    }

    /// Decides an interpreter's switch by a table alone. With no branch for the default, the code
    /// is one block, which can be copied into the handlers.
    fn dispatch(&mut self, cases: Cluster, highest: u64) {
        let last = cases[cases.len() - 1].number;
        if highest.max(last) <= MAX_WHOLE_TABLE {
            let index = self.builder.resize(self.value, Type::I64, false);
            return self.jump_table(cases, index, 0, highest.max(last));
        }
        // Every value outside the cases takes one more entry, which has the default.
        let first = cases[0].number;
        let beyond = last - first + 1;
        let index = self.builder.binary_with(Op::Sub, self.value, first as i64);
        let is_inside = self.compare(Op::ULt, index, beyond);
        let beyond_index = self.builder.constant(self.builder.ty(index), beyond);
        let index = self.builder.select(is_inside, index, beyond_index);
        let index = self.builder.resize(index, Type::I64, false);
        self.jump_table(cases, index, first, beyond);
    }

    fn search_from(&mut self, block: BlockId, clusters: &[Cluster]) {
        self.builder.block = block;
        self.search(clusters);
    }

    /// Decides one cluster. A value beyond its first or last case goes to `outside`, which is
    /// `None` if there can be no such value.
    fn decide(&mut self, cases: Cluster, outside: Option<Edge>) {
        let first = cases[0];
        let span = cases[cases.len() - 1].number - first.number;
        let has_one_edge = cases.iter().all(|case| case.edge == first.edge);
        let has_no_gaps = span == cases.len() as u64 - 1;
        let index = self
            .builder
            .binary_with(Op::Sub, self.value, first.number as i64);
        match outside {
            None if has_one_edge => return self.jump(self.edge(first.edge)),
            None => {}
            Some(outside) if span == 0 => {
                let is_equal = self.compare(Op::Eq, self.value, first.number);
                return self.branch(is_equal, self.edge(first.edge), outside);
            }
            Some(outside) if has_one_edge && has_no_gaps => {
                let is_inside = self.compare(Op::ULe, index, span);
                return self.branch(is_inside, self.edge(first.edge), outside);
            }
            Some(outside) => {
                let inside = self.builder.add_block();
                let is_inside = self.compare(Op::ULe, index, span);
                self.branch(is_inside, Edge::to(inside), outside);
                self.builder.block = inside;
            }
        }
        let index = self.builder.resize(index, Type::I64, false);
        if has_one_edge && span < BIT_TEST_WIDTH {
            self.bit_test(cases, index);
        } else {
            self.jump_table(cases, index, first.number, span);
        }
    }

    /// Tests bit `index` of a word that has a bit set for each case.
    fn bit_test(&mut self, cases: Cluster, index: ValueId) {
        let first = cases[0];
        let bits = cases.iter().map(|case| 1 << (case.number - first.number));
        let members = self.builder.constant(Type::I64, bits.sum());
        let shifted = self.builder.binary(Op::LShr, members, index);
        let is_member = self.builder.resize(shifted, Type::BOOL, false);
        self.branch(is_member, self.edge(first.edge), self.edge(DEFAULT_EDGE));
    }

    /// Jumps by a table whose entries are for the numbers from `first` to `first + span`.
    fn jump_table(&mut self, cases: Cluster, index: ValueId, first: u64, span: u64) {
        let mut entries = vec![DEFAULT_EDGE; span as usize + 1];
        for case in cases {
            entries[(case.number - first) as usize] = case.edge;
        }
        // The block gets only the edges that the table uses, so the entries are renumbered.
        let mut used = entries.clone();
        used.sort_unstable();
        used.dedup();
        let renumber = |entry: &u32| used.partition_point(|other| other < entry) as u32;
        let table = entries.iter().map(renumber).collect();
        let edges = used.iter().map(|&edge| self.edges[edge as usize].clone());
        self.builder
            .terminate(Terminator::Table(index, table), edges);
    }

    fn compare(&mut self, op: Op, value: ValueId, number: u64) -> ValueId {
        self.builder.binary_with(op, value, number as i64)
    }

    fn branch(&mut self, condition: ValueId, then: Edge, otherwise: Edge) {
        let terminator = Terminator::Branch(condition);
        self.builder.terminate(terminator, [then, otherwise]);
    }

    fn jump(&mut self, edge: Edge) {
        self.builder.terminate(Terminator::Jump, [edge]);
    }
}
