//! Withholds the variables that a vectorised loop assigns, from where that loop begins.
//!
//! The vectoriser puts no records into its loop, so those from before the loop would hold on every
//! pass, and afterwards. The *remainder* is the original loop, which runs the last few iterations.
//! It has its records, and so tells which variables the loop assigns. The values that it resumes
//! from are also what those variables are after the vector loop.
//!
//! Later passes may unroll either loop completely, and delete the remainder.

use std::collections::BTreeSet;

use ir_core::graph::{Cfg, Dominators, Lists, Loops};
use ir_core::source::Tag;
use ir_core::ssa::{Inst, Opcode, Terminator};
use ir_core::{Binding, BlockId, Bound, EntityRef, Recipe, ValueId};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::code::{Code, Site};
use super::starts::{Form, LoopEnd, RewrittenLoop, Starts};
use super::{OUTDATED, rebind};
use crate::debug::assignments::ValueRecord;
use crate::debug::notes::Point;

/// How many blocks after a vector loop are searched for its remainder.
const MAX_BLOCKS_TO_REMAINDER: usize = 24;

/// How many instructions of each such block are searched.
const MAX_SEARCHED: usize = 256;

/// How many of a remainder's records are read. Any number of vector loops may lead to one remainder.
const MAX_RECORDS: usize = 1024;

/// How many blocks may lie between a vector loop's exit and the header of its remainder.
const MAX_PREHEADERS: usize = 4;

/// How many sites of a loop's loads and stores serve to recognise their copies.
const MAX_SITES: usize = 8;

/// Code without records counts as an unrolled vector loop if it has this many copies of one vector
/// load or store. Fewer also come from wide structs, and from macros.
const MIN_UNROLLED_COPIES: usize = 3;

/// The records that a function's vector loops lack. `marked` has a block of each loop that is marked
/// as vectorised, which the remainders are too.
pub(super) fn missing_records(code: Code<'_>, marked: &[BlockId]) -> Vec<ValueRecord> {
    let mut vector_loops = unrolled_loops(code);
    if vector_loops.is_empty() && marked.is_empty() {
        return Vec::new();
    }
    let graph = Graph::new(code);
    let headers = marked.iter().filter_map(|&it| graph.loops.innermost(it));
    let headers: BTreeSet<_> = headers.collect();
    vector_loops.extend(headers.iter().filter_map(|&it| graph.vector_loop(it)));
    let mut added = Vec::new();
    for vector_loop in &vector_loops {
        if graph.cfg.is_reachable(vector_loop.start.block) {
            graph.add_records(vector_loop, &mut added);
        }
    }
    added
}

/// Finds the vector loops that were unrolled completely, which have lost their marks.
fn unrolled_loops(code: Code<'_>) -> Vec<RewrittenLoop<'_>> {
    let mut found = Vec::new();
    for (id, block) in &code.function.blocks {
        let is_vector_access = |inst: &Inst| is_vector_access(code, inst);
        let mut index = 0;
        while let Some(skipped) = block.insts[index..].iter().position(is_vector_access) {
            let start = Point {
                block: id,
                index: (index + skipped) as u32,
            };
            // The run lies between two records, and may begin with what was hoisted from the loop.
            let (earlier, later) = code
                .records_in(id)
                .split_at(code.records_up_to(start).len());
            let first = earlier.last().map_or(0, |it| it.point.index as usize);
            index = later
                .first()
                .map_or(block.insts.len(), |it| it.point.index as usize);
            let run = &block.insts[first..index];
            if repeats_a_vector_access(code, run) && !block.edges.iter().any(|it| it.target == id) {
                found.push(RewrittenLoop {
                    start,
                    insts: run.iter().collect(),
                    form: Form::Unrolled,
                });
            }
        }
    }
    found
}

fn repeats_a_vector_access(code: Code<'_>, run: &[Inst]) -> bool {
    let accesses = run.iter().filter(|inst| is_vector_access(code, inst));
    let in_a_block = accesses.filter(|inst| {
        let position = code.position(inst.position);
        position.is_some_and(|it| code.source.entities[it.scope].tag == Tag::Block)
    });
    access_sites(code, in_a_block.clone()).iter().any(|&site| {
        let copies = in_a_block.clone();
        let copies = copies.filter(|inst| code.site(inst.position) == Some(site));
        copies.count() >= MIN_UNROLLED_COPIES
    })
}

/// The value that a load or a store moves.
fn accessed_value(inst: &Inst) -> Option<ValueId> {
    match inst.opcode {
        Opcode::Load(_) => inst.results().first().copied(),
        Opcode::Store(_) => inst.args().first().copied(),
        _ => None,
    }
}

fn is_vector_access(code: Code<'_>, inst: &Inst) -> bool {
    accessed_value(inst).is_some_and(|value| code.function.values.ty(value).is_vector())
}

/// The first few sites of the loads and stores among some instructions.
fn access_sites<'i>(
    code: Code<'_>,
    insts: impl Iterator<Item = &'i Inst>,
) -> SmallVec<[Site; MAX_SITES]> {
    let accesses = insts.filter(|inst| accessed_value(inst).is_some());
    let mut sites = SmallVec::new();
    for site in accesses.filter_map(|inst| code.site(inst.position)) {
        if sites.len() < MAX_SITES && !sites.contains(&site) {
            sites.push(site);
        }
    }
    sites
}

struct Graph<'a> {
    code: Code<'a>,
    cfg: Cfg,
    dominators: Dominators,
    loops: Loops,
    /// For each header, its loop's blocks in reverse postorder, without those of inner loops.
    bodies: Lists<BlockId>,
}

impl<'a> Graph<'a> {
    fn new(code: Code<'a>) -> Self {
        let cfg = code.function.cfg();
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let blocks = cfg.reverse_postorder().iter();
        let by_header = blocks.filter_map(|&it| Some((loops.innermost(it)?.index(), it)));
        let bodies = Lists::grouped(cfg.block_count(), by_header);
        Self {
            code,
            cfg,
            dominators,
            loops,
            bodies,
        }
    }

    /// The block of the loop with this header that comes last, if it leads back to the header.
    fn latch(&self, header: BlockId) -> Option<BlockId> {
        let last = self.bodies[header.index()].last().copied();
        last.filter(|&it| self.cfg.successors(it).contains(&header))
    }

    fn records_of_loop(&self, header: BlockId) -> impl DoubleEndedIterator<Item = &'a ValueRecord> {
        let blocks = self.bodies[header.index()].iter();
        blocks.flat_map(|&block| self.code.records_in(block))
    }

    /// The marked loop with this header, unless it has records and so is a remainder.
    fn vector_loop(&self, header: BlockId) -> Option<RewrittenLoop<'a>> {
        if self.records_of_loop(header).next().is_some() {
            return None;
        }
        // A loop that was also unrolled may be left from its middle.
        let leaves = |&test: &BlockId| {
            let mut successors = self.cfg.successors(test).iter();
            let &exit = successors.find(|&&it| self.loops.innermost(it) != Some(header))?;
            Some(LoopEnd { test, exit })
        };
        let end = self.bodies[header.index()].iter().find_map(leaves)?;
        let blocks = &self.code.function.blocks;
        let body = self.bodies[header.index()].iter();
        Some(RewrittenLoop {
            start: Point::start_of(header),
            insts: body.flat_map(|&block| &blocks[block].insts).collect(),
            form: Form::Vector(end),
        })
    }

    fn add_records(&self, vector_loop: &RewrittenLoop<'a>, added: &mut Vec<ValueRecord>) {
        let last_block = match vector_loop.form {
            Form::Vector(end) => end.test,
            _ => vector_loop.start.block,
        };
        let later_blocks = self.blocks_after(last_block);
        let mut assigned = Vec::new();
        if let Form::Vector(end) = vector_loop.form
            && let Some(&header) = later_blocks.iter().find(|&&it| self.is_remainder(it, end))
        {
            let records = self.records_of_loop(header).take(MAX_RECORDS);
            assigned.extend(records.map(|record| record.binding));
            if self.only_counts(end) {
                self.add_resumed_values(header, end.exit, added);
            }
        } else {
            let records = self.records_of_unrolled_remainder(vector_loop, &later_blocks);
            assigned.extend(
                records
                    .iter()
                    .take(MAX_RECORDS)
                    .map(|record| record.binding),
            );
            let starts = Starts::new(self.code, &self.cfg, vector_loop);
            assigned.extend(starts.variables(&self.dominators));
        }

        let mut seen = FxHashSet::default();
        for binding in assigned {
            let is_in_memory = matches!(binding.to, Bound::Memory(_));
            if !is_in_memory && seen.insert((binding.variable, binding.fragment)) {
                added.push(rebind(binding, vector_loop.start, OUTDATED));
            }
        }
    }

    /// A block and the nearest of those that follow it without a back edge.
    fn blocks_after(&self, first: BlockId) -> Vec<BlockId> {
        let mut found = vec![first];
        let mut visited = 0;
        while let Some(&block) = found.get(visited) {
            visited += 1;
            for &next in self.cfg.successors(block).iter().take(2) {
                let is_forward = self.cfg.rank(next) > self.cfg.rank(block);
                if is_forward && found.len() < MAX_BLOCKS_TO_REMAINDER && !found.contains(&next) {
                    found.push(next);
                }
            }
        }
        found
    }

    /// Whether a block is the header of a loop with records, whose branch is a copy of that at `end`.
    fn is_remainder(&self, header: BlockId, end: LoopEnd) -> bool {
        let blocks = &self.code.function.blocks;
        let site = |latch: BlockId| self.code.site(blocks[latch].terminator_position);
        let remainder_site = self.latch(header).and_then(site);
        remainder_site.is_some()
            && remainder_site == site(end.test)
            && self.records_of_loop(header).next().is_some()
    }

    /// Whether a vector loop is left only when its count is reached. One that also searches may be
    /// left in any lane, and its variables then fall short of what the remainder resumes from.
    fn only_counts(&self, end: LoopEnd) -> bool {
        let function = self.code.function;
        let Terminator::Branch(condition) = function.blocks[end.test].terminator else {
            return false;
        };
        matches!(function.values.recipe(condition), Recipe::Op(op, _) if op.is_comparison())
    }

    /// The records in the first block that has scalar copies of the loop's loads and stores, as far
    /// as the last such copy.
    fn records_of_unrolled_remainder(
        &self,
        vector_loop: &RewrittenLoop<'a>,
        later_blocks: &[BlockId],
    ) -> &'a [ValueRecord] {
        let code = self.code;
        let sites = access_sites(code, vector_loop.insts.iter().copied());
        let is_copy = |inst: &Inst| {
            let is_scalar_access = accessed_value(inst).is_some() && !is_vector_access(code, inst);
            is_scalar_access
                && code
                    .site(inst.position)
                    .is_some_and(|it| sites.contains(&it))
        };
        // In the loop's own block, the records after it cannot be told from those of a later loop.
        for &block in &later_blocks[1..] {
            let mut insts = code.function.blocks[block].insts.iter().take(MAX_SEARCHED);
            if let Some(last) = insts.rposition(is_copy) {
                let index = last as u32 + 1;
                return code.records_up_to(Point { block, index });
            }
        }
        &[]
    }

    /// Binds, at the end of a vector loop's `exit`, each variable that the remainder with this
    /// header carries from one pass to the next.
    fn add_resumed_values(&self, header: BlockId, exit: BlockId, added: &mut Vec<ValueRecord>) {
        let Some(latch) = self.latch(header) else {
            return;
        };
        let mut seen = FxHashSet::default();
        for record in self.records_of_loop(header).rev().take(MAX_RECORDS) {
            let Binding {
                variable, fragment, ..
            } = record.binding;
            let is_last = seen.insert((variable, fragment));
            if is_last
                && self.dominators.dominates(record.point.block, latch)
                && let Some(parameter) = self.carrier(record, latch, header)
                && let Some(value) = self.resumed_value(parameter, header, exit)
            {
                let point = self.code.end_of(exit);
                added.push(rebind(record.binding, point, Bound::Value(value)));
            }
        }
    }

    /// The parameter of the header that takes a record's value into the next pass.
    fn carrier(&self, record: &ValueRecord, latch: BlockId, header: BlockId) -> Option<ValueId> {
        let function = self.code.function;
        let value = self.code.value_of(record)?;
        let mut arguments = self.code.arguments(latch, header).iter();
        let index = arguments.position(|&it| function.values.resolve(it) == value)?;
        function.blocks[header].params.get(index).copied()
    }

    /// What a parameter of the remainder's header is when control comes from a vector loop's `exit`.
    fn resumed_value(&self, parameter: ValueId, header: BlockId, exit: BlockId) -> Option<ValueId> {
        let function = self.code.function;
        // The block after the exit may only choose between a narrower vector loop and the remainder.
        let is_exit = |it: &BlockId| *it == exit || self.cfg.predecessors(*it) == [exit];
        let mut value = parameter;
        let mut block = header;
        for _ in 0..MAX_PREHEADERS {
            let predecessors = self.cfg.predecessors(block);
            let forward =
                predecessors.partition_point(|&it| self.cfg.rank(it) < self.cfg.rank(block));
            let from = match predecessors[..forward] {
                [only] => only,
                _ => predecessors[..forward].iter().copied().find(is_exit)?,
            };
            let parameters = &function.blocks[block].params;
            if let Some(index) = parameters.iter().position(|&it| it == value) {
                let argument = self.code.arguments(from, block).get(index)?;
                value = function.values.resolve(*argument);
            }
            if is_exit(&from) {
                return Some(value);
            }
            block = from;
        }
        None
    }
}
