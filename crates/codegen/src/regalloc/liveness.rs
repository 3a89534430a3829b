//! Finds where each virtual register is live.
//!
//! A search goes back from the uses of each register to its definition, and marks the blocks that
//! it is live into. Then one backward pass over the code makes spans. The work is in proportion to
//! the pairs of a register and a block that it is live in, which `select::pressure` bounds.

use ir_core::graph::Lists;
use ir_core::{BlockId, EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::code::Code;
use super::span::{Point, Span, early, late};
use crate::machine::Constraint;
use crate::register_class::PerClass;
use crate::selected::Virtual;

/// Sorted, disjoint spans.
pub(super) type Spans = SmallVec<[Span; 2]>;

pub(super) struct Liveness {
    /// For each block, by index, the registers that are live into it, sorted and without its parameters.
    live_in: Lists<Virtual>,
    pub(super) registers: SecondaryMap<Virtual, Usage>,
    pub(super) spans: SecondaryMap<Virtual, Spans>,
    pub(super) pressure: SecondaryMap<BlockId, PerClass<Pressure>>,
}

#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub(super) defined_in: BlockId,
    pub(super) uses: u32,
    /// It is a block's parameter, or a jump's argument.
    pub(super) is_passed: bool,
}

/// How many registers of one class are live at once in a block.
#[derive(Clone, Copy, Default)]
pub(super) struct Pressure {
    pub(super) peak: u32,
    pub(super) peak_at: Point,
    /// The most that are live across a call.
    pub(super) across_calls: u32,
}

impl Liveness {
    /// Also marks the last mentions of each register.
    pub(super) fn of(code: &mut Code) -> Self {
        let mut registers = SecondaryMap::with_default(Usage {
            defined_in: BlockId::ENTRY,
            uses: 0,
            is_passed: false,
        });
        registers.resize(code.register_count());
        let foreign_uses = count_uses(code, &mut registers);
        let mut scan = Scan {
            liveness: Self {
                live_in: find_live_in(code, &registers, foreign_uses),
                registers,
                spans: SecondaryMap::new(),
                pressure: SecondaryMap::new(),
            },
            ends: SecondaryMap::new(),
            live: PerClass::default(),
        };
        scan.liveness.spans.resize(code.register_count());
        scan.ends.resize(code.register_count());
        for &block in code.order.blocks.iter().rev() {
            scan.block(code, block);
        }
        let mut liveness = scan.liveness;
        for spans in liveness.spans.values_mut() {
            spans.reverse();
        }
        liveness
    }

    pub(super) fn live_in(&self, block: BlockId) -> &[Virtual] {
        &self.live_in[block.index()]
    }
}

/// Fills in the usage of each register. Returns the uses that lie outside their register's block.
fn count_uses(
    code: &Code,
    registers: &mut SecondaryMap<Virtual, Usage>,
) -> Vec<(Virtual, BlockId)> {
    let mut foreign_uses = Vec::new();
    for &block in &code.order.blocks {
        let mut add_use = |register, usage: &mut Usage| {
            usage.uses += 1;
            if usage.defined_in != block {
                foreign_uses.push((register, block));
            }
        };
        for param in code.params(block) {
            registers[param].defined_in = block;
            registers[param].is_passed = true;
        }
        for inst in code.blocks[block].insts.clone() {
            for mention in code.mentions(inst) {
                let usage = &mut registers[mention.register];
                if mention.is_result {
                    usage.defined_in = block;
                } else {
                    add_use(mention.register, usage);
                }
            }
        }
        for arg in code.args(block) {
            add_use(arg, &mut registers[arg]);
            registers[arg].is_passed = true;
        }
    }
    foreign_uses
}

fn find_live_in(
    code: &Code,
    registers: &SecondaryMap<Virtual, Usage>,
    mut foreign_uses: Vec<(Virtual, BlockId)>,
) -> Lists<Virtual> {
    let cfg = &code.order.cfg;
    foreign_uses.sort_unstable_by_key(|&(register, _)| register);
    let mut last_marked = vec![None; cfg.block_count()];
    let mut pairs = Vec::new();
    let mut pending = Vec::new();
    for (register, used_in) in foreign_uses {
        let defined_in = registers[register].defined_in;
        pending.push(used_in);
        while let Some(block) = pending.pop() {
            if block != defined_in && last_marked[block.index()].replace(register) != Some(register)
            {
                pairs.push((block.index(), register));
                pending.extend_from_slice(cfg.predecessors(block));
            }
        }
    }
    Lists::grouped(cfg.block_count(), pairs.iter().copied())
}

/// The backward pass, which collects each register's spans from last to first.
struct Scan {
    liveness: Liveness,
    /// For each register that is live at the current point, where its span ends.
    ends: SecondaryMap<Virtual, Option<Point>>,
    /// How many those are.
    live: PerClass<u32>,
}

impl Scan {
    fn block(&mut self, code: &mut Code, id: BlockId) {
        let block = code.blocks[id].clone();
        let span = block.span();
        for &successor in code.order.cfg.successors(id) {
            for index in 0..self.liveness.live_in(successor).len() {
                self.open(code, self.liveness.live_in(successor)[index], span.end);
            }
        }
        for arg in code.args(id) {
            self.open(code, arg, late(block.last_inst()));
        }
        let mut pressure = PerClass::<Pressure>::default();
        for inst in block.insts.rev() {
            self.inst(code, inst, &mut pressure);
        }
        self.liveness.pressure[id] = pressure;
        for param in code.params(id) {
            self.close(code, param, span.start);
        }
        for index in 0..self.liveness.live_in(id).len() {
            self.close(code, self.liveness.live_in(id)[index], span.start);
        }
    }

    fn inst(&mut self, code: &mut Code, inst: u32, pressure: &mut PerClass<Pressure>) {
        let range = code.mention_range(inst);
        for mention in &mut code.selected.mentions[range] {
            mention.is_last = self.ends[mention.register].is_none();
        }
        let mentions = code.mentions(inst);
        for result in mentions.iter().filter(|mention| mention.is_result) {
            let start = match result.constraint {
                Constraint::EarlyClobber => early(inst),
                _ => late(inst),
            };
            self.close(code, result.register, start);
        }
        if code.is_call(inst) {
            pressure.integer.note_call(self.live.integer);
            pressure.float.note_call(self.live.float);
        }
        for input in mentions.iter().filter(|mention| !mention.is_result) {
            let end = match input.constraint {
                Constraint::LateUse => late(inst) + 1,
                _ => late(inst),
            };
            self.open(code, input.register, end);
        }
        pressure.integer.note(self.live.integer, early(inst));
        pressure.float.note(self.live.float, early(inst));
    }

    /// Makes a register live, up to `end` if it was not already.
    fn open(&mut self, code: &Code, register: Virtual, end: Point) {
        if self.ends[register].is_none() {
            self.ends[register] = Some(end);
            self.live[code.class(register)] += 1;
        }
    }

    /// Starts the register's open span at `start`. One that is never used takes a single point.
    fn close(&mut self, code: &Code, register: Virtual, start: Point) {
        let end = self.ends[register].take();
        self.live[code.class(register)] -= u32::from(end.is_some());
        let end = end.unwrap_or(start + 1);
        let spans = &mut self.liveness.spans[register];
        match spans.last_mut() {
            Some(next) if next.start == end => next.start = start,
            _ => spans.push(Span::new(start, end)),
        }
    }
}

impl Pressure {
    fn note(&mut self, live: u32, point: Point) {
        if live > self.peak {
            self.peak = live;
            self.peak_at = point;
        }
    }

    fn note_call(&mut self, live: u32) {
        self.across_calls = self.across_calls.max(live);
    }
}
