//! Turns each switch into a search tree whose leaves are comparisons, bit tests and jump tables.

use ir_core::ssa::{Builder, Case, Function, Terminator};
use ir_core::{BlockId, Edge, Op, Type, ValueId};
use rustc_hash::FxHashMap;

/// A table needs this many cases, and may have this many entries for each.
const MIN_TABLE_CASES: usize = 4;
const MAX_ENTRIES_PER_CASE: u64 = 10;
/// This many clusters are tried one after another rather than halved.
const MAX_CHAIN: usize = 3;

pub(super) fn lower_switches(function: &mut Function) {
    for block in function.blocks.keys() {
        let Terminator::Switch(value, cases) = &mut function.blocks[block].terminator else {
            continue;
        };
        let (value, mut cases) = (*value, std::mem::take(cases));
        let edges = std::mem::take(&mut function.blocks[block].edges);
        let mut first_alike = FxHashMap::default();
        for Case { edge: index, .. } in &mut cases {
            let edge = &edges[*index as usize];
            *index = *first_alike
                .entry((edge.target, &edge.args))
                .or_insert(*index);
        }
        cases.sort_unstable();
        let default = &function.blocks[edges[0].target];
        let is_exhaustive = default.terminator == Terminator::Unreachable
            && default.insts.iter().all(|inst| inst.is_debug());
        let position = function.blocks[block].terminator_position;
        let mut builder = Builder {
            function,
            block,
            position,
        };
        let ty = if builder.ty(value).bits() <= 32 {
            Type::I32
        } else {
            Type::I64
        };
        let value = builder.resize(value, ty, false);
        Search {
            builder,
            value,
            edges: &edges,
            is_exhaustive,
        }
        .among(&clusters(&cases));
    }
}

/// Splits sorted cases into runs that one test can decide.
fn clusters(mut cases: &[Case]) -> Vec<&[Case]> {
    let mut clusters = Vec::new();
    while let Some(&Case {
        number: first,
        edge,
    }) = cases.first()
    {
        let is_dense = |&(count, case): &(u64, &Case)| {
            case.number - first < (count + MIN_TABLE_CASES as u64) * MAX_ENTRIES_PER_CASE
        };
        let dense = (0..).zip(cases).take_while(is_dense).count();
        let alike = cases
            .iter()
            .take_while(|case| case.edge == edge && case.number - first < 64)
            .count();
        let (cluster, rest) = cases.split_at(if dense >= MIN_TABLE_CASES {
            dense
        } else {
            alike
        });
        clusters.push(cluster);
        cases = rest;
    }
    clusters
}

struct Search<'a> {
    builder: Builder<'a>,
    value: ValueId,
    edges: &'a [Edge],
    /// The default is never taken.
    is_exhaustive: bool,
}

impl Search<'_> {
    /// Ends the current block with a choice among the clusters and the default.
    fn among(&mut self, clusters: &[&[Case]]) {
        match clusters {
            [] => self
                .builder
                .terminate(Terminator::Jump, [self.edges[0].clone()]),
            [only] => self.test(only, (!self.is_exhaustive).then(|| self.edges[0].clone())),
            [first, rest @ ..] if clusters.len() <= MAX_CHAIN => {
                let otherwise = self.builder.add_block();
                self.test(first, Some(Edge::to(otherwise)));
                self.continue_in(otherwise, rest);
            }
            _ => {
                let (lower, upper) = clusters.split_at(clusters.len() / 2);
                let (below, above) = (self.builder.add_block(), self.builder.add_block());
                self.branch(
                    Op::ULt,
                    self.value,
                    upper[0][0].number,
                    Edge::to(below),
                    Edge::to(above),
                );
                self.continue_in(below, lower);
                self.continue_in(above, upper);
            }
        }
    }

    fn continue_in(&mut self, block: BlockId, clusters: &[&[Case]]) {
        self.builder.block = block;
        self.among(clusters);
    }

    fn branch(&mut self, op: Op, value: ValueId, number: u64, then: Edge, otherwise: Edge) {
        let condition = self.builder.binary_with(op, value, number as i64);
        self.builder
            .terminate(Terminator::Branch(condition), [then, otherwise]);
    }

    /// Decides one cluster. A value outside its span goes to `outside`, if there can be one.
    fn test(&mut self, cases: &[Case], outside: Option<Edge>) {
        let (first, span) = (
            cases[0].number,
            cases[cases.len() - 1].number - cases[0].number,
        );
        let edge = self.edges[cases[0].edge as usize].clone();
        let is_uniform = cases.iter().all(|case| case.edge == cases[0].edge);
        let is_range = is_uniform && span == cases.len() as u64 - 1;
        let index = self.builder.binary_with(Op::Sub, self.value, first as i64);
        match outside {
            None if is_uniform => return self.builder.terminate(Terminator::Jump, [edge]),
            None => {}
            Some(outside) if span == 0 => {
                return self.branch(Op::Eq, self.value, first, edge, outside);
            }
            Some(outside) if is_range => return self.branch(Op::ULe, index, span, edge, outside),
            Some(outside) => {
                let inside = self.builder.add_block();
                self.branch(Op::ULe, index, span, Edge::to(inside), outside);
                self.builder.block = inside;
            }
        }
        let index = self.builder.resize(index, Type::I64, false);
        if is_uniform && span < 64 {
            let members = self.builder.constant(
                Type::I64,
                cases.iter().map(|case| 1 << (case.number - first)).sum(),
            );
            let shifted = self.builder.binary(Op::LShr, members, index);
            let is_member = self.builder.resize(shifted, Type::BOOL, false);
            return self
                .builder
                .terminate(Terminator::Branch(is_member), [edge, self.edges[0].clone()]);
        }
        let mut table = vec![0; span as usize + 1];
        for &Case { number, edge } in cases {
            table[(number - first) as usize] = edge;
        }
        let mut used = table.clone();
        used.sort_unstable();
        used.dedup();
        let table = table
            .iter()
            .map(|edge| used.partition_point(|other| other < edge) as u32)
            .collect();
        self.builder.terminate(
            Terminator::Table(index, table),
            used.iter().map(|&edge| self.edges[edge as usize].clone()),
        );
    }
}
