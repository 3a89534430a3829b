//! Hoists from each loop what is the same on every pass through it.
//!
//! Only what cannot trap moves, so a fault is still reported at its statement. A hoisted
//! instruction loses its position, so that a debugger does not jump to its line early.

use ir_core::graph::{Cfg, Dominators, Loops};
use ir_core::ssa::{Access, Block, Function, Inst, Opcode, Terminator};
use ir_core::{BlockId, Edge, Op, Recipe, SecondaryMap, ValueId};

use super::Context;
use super::memory::{Base, Region, Write};

/// Each hoisted value takes a register for the whole loop, so only this many leave one loop.
const MAX_HOISTED: usize = 8;

/// A load is hoisted only from a loop with at most this many stores.
const MAX_STORES: usize = 32;

/// What the blocks of one loop, and of the loops within it, do.
#[derive(Clone, Default)]
struct Summary {
    /// A value that lives across a call costs more to keep than to compute.
    has_calls: bool,
    /// It may write memory other than `stores`.
    writes_anything: bool,
    stores: Vec<Region>,
}

struct Hoister<'a> {
    context: Context<'a>,
    cfg: Cfg,
    dominators: Dominators,
    loops: Loops,
    summaries: SecondaryMap<BlockId, Summary>,
    /// The loop that each value is defined in, or `None` for one outside all loops.
    defining_loops: SecondaryMap<ValueId, Option<BlockId>>,
    /// What is to go before each loop, by its header.
    hoisted: SecondaryMap<BlockId, Vec<Inst>>,
}

pub(super) fn hoist_from_loops(function: &mut Function, context: Context) {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut in_loops = cfg.reverse_postorder().to_vec();
    in_loops.retain(|&block| loops.innermost(block).is_some());
    if in_loops.is_empty() {
        return;
    }
    let mut hoister = Hoister {
        context,
        summaries: summarise(function, &in_loops, &loops),
        defining_loops: SecondaryMap::new(),
        hoisted: SecondaryMap::new(),
        cfg,
        dominators,
        loops,
    };
    for &block in &in_loops {
        hoister.visit(function, block);
    }
    for &header in &in_loops {
        let insts = std::mem::take(&mut hoister.hoisted[header]);
        if !insts.is_empty() {
            let preheader = hoister.preheader(function, header);
            function.blocks[preheader].insts.extend(insts);
        }
    }
}

fn summarise(
    function: &Function,
    in_loops: &[BlockId],
    loops: &Loops,
) -> SecondaryMap<BlockId, Summary> {
    let mut summaries = SecondaryMap::<BlockId, Summary>::new();
    // A header comes before the rest of its loop, so backwards it is the last to be seen.
    for &id in in_loops.iter().rev() {
        let block = &function.blocks[id];
        let header = loops.innermost(id).expect("it is in a loop");
        let summary = &mut summaries[header];
        for inst in &block.insts {
            summary.has_calls |= matches!(inst.opcode, Opcode::Call(_)) && !block.is_cold;
            match Write::of(inst, function) {
                Some(Write::Store { region, .. }) => summary.add_store(region),
                Some(Write::Anything) => summary.writes_anything = true,
                None => {}
            }
        }
        if let Some(outer) = loops.outer(header).filter(|_| id == header) {
            let inner = summary.clone();
            summaries[outer].include(inner);
        }
    }
    summaries
}

impl Summary {
    fn add_store(&mut self, region: Region) {
        if self.stores.len() < MAX_STORES {
            self.stores.push(region);
        } else {
            self.writes_anything = true;
        }
    }

    fn include(&mut self, inner: Self) {
        self.has_calls |= inner.has_calls;
        self.writes_anything |= inner.writes_anything;
        for region in inner.stores {
            self.add_store(region);
        }
    }
}

impl Hoister<'_> {
    fn visit(&mut self, function: &mut Function, block: BlockId) {
        let header = self.loops.innermost(block).expect("it is in a loop");
        for &param in &function.blocks[block].params {
            self.defining_loops[param] = Some(header);
        }
        let may_hoist = !self.summaries[header].has_calls
            && self.entry_edge(function, header).is_some()
            && self.runs_on_every_pass(block, header);
        for mut inst in std::mem::take(&mut function.blocks[block].insts) {
            let has_room = self.hoisted[header].len() < MAX_HOISTED;
            if may_hoist && has_room && self.is_invariant(&inst, header, function) {
                self.defining_loops[inst.results()[0]] = self.loops.outer(header);
                inst.position = None;
                self.hoisted[header].push(inst);
                continue;
            }
            for &result in inst.results() {
                self.defining_loops[result] = Some(header);
            }
            function.blocks[block].insts.push(inst);
        }
    }

    fn is_latch(&self, block: BlockId, header: BlockId) -> bool {
        self.dominators.dominates(header, block)
    }

    fn runs_on_every_pass(&self, block: BlockId, header: BlockId) -> bool {
        let predecessors = self.cfg.predecessors(header).iter();
        let mut latches = predecessors.filter(|&&from| self.is_latch(from, header));
        latches.all(|&latch| self.dominators.dominates(block, latch))
    }

    /// The block and the index of the one edge that enters a loop, unless there are several.
    fn entry_edge(&self, function: &Function, header: BlockId) -> Option<(BlockId, usize)> {
        // Predecessors are in reverse postorder, so those outside the loop come first.
        let &[from, second, ..] = self.cfg.predecessors(header) else {
            return None;
        };
        let mut edges = function.blocks[from].edges.iter();
        let index = edges.position(|edge| edge.target == header)?;
        let mut others = self.cfg.predecessors(header)[2..].iter().chain([&second]);
        let is_only_entry = others.all(|&other| self.is_latch(other, header));
        is_only_entry.then_some((from, index))
    }

    fn is_invariant(&self, inst: &Inst, header: BlockId, function: &Function) -> bool {
        let values = &function.values;
        let is_defined_outside = |&operand: &ValueId| match self.defining_loops[operand] {
            Some(defining) => !self.loops.around(defining).any(|around| around == header),
            None => true,
        };
        match (&inst.opcode, inst.results(), inst.args()) {
            (Opcode::Compute, &[result], _) => {
                let operands = values.operands(result);
                operands.iter().all(is_defined_outside)
                    && !values.may_trap(result)
                    && !is_free_where_used(result, function)
            }
            (Opcode::Load(Access::PLAIN), &[result], &[address]) => {
                self.is_invariant_load(address, result, header, function)
            }
            _ => false,
        }
    }

    /// Whether a load reads a slot or data, which cannot fault, that the loop does not write.
    fn is_invariant_load(
        &self,
        address: ValueId,
        result: ValueId,
        header: BlockId,
        function: &Function,
    ) -> bool {
        let values = &function.values;
        let region = Region::at(address, values.ty(result), values);
        if matches!(region.base, Base::Value(_)) {
            return false;
        }
        let constants = self.context.constants;
        let room = constants.bytes_at(values.recipe(address), &function.frame);
        let summary = &self.summaries[header];
        let may_change = |store: &Region| store.may_overlap(region, self.context.symbols);
        room.is_some_and(|room| room >= region.ty.bytes().into())
            && !summary.writes_anything
            && !summary.stores.iter().any(may_change)
    }

    /// The block that runs just before a loop and leads nowhere else. It is made if need be.
    fn preheader(&self, function: &mut Function, header: BlockId) -> BlockId {
        let entry = self.entry_edge(function, header);
        let (from, index) = entry.expect("code is hoisted only from a loop with one entry");
        if function.blocks[from].terminator == Terminator::Jump {
            return from;
        }
        let preheader = function.blocks.next_key();
        let onward =
            std::mem::replace(&mut function.blocks[from].edges[index], Edge::to(preheader));
        function.blocks.push(Block {
            terminator: Terminator::Jump,
            edges: [onward].into_iter().collect(),
            ..Block::default()
        })
    }
}

/// Whether an operation folds into its user: a comparison into a branch, an offset into an address.
fn is_free_where_used(value: ValueId, function: &Function) -> bool {
    match function.values.recipe(value) {
        Recipe::Op(Op::Add, [_, addend, _]) => function.values.as_constant(addend).is_some(),
        Recipe::Op(op, _) => op.is_comparison(),
        _ => true,
    }
}
