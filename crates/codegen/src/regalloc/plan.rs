//! Gives a *home* to each web that is not local: a register that it should stay in.
//!
//! Webs choose in the order of what they would cost in memory. A register is out of the question if
//! it is another web's home, but an obstacle only adds to its cost, since the walk can move a value
//! out of the way and back. So a value may live in a caller-saved register and be spilled around a
//! rare call. A web that gets no home tries again for each loop that accesses it.

use std::collections::BinaryHeap;

use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, SecondaryMap};
use smallvec::SmallVec;

use super::code::{Code, SIZE_COST};
use super::liveness::Liveness;
use super::obstacles::{self, Bottleneck, Claim, IdleLoop};
use super::occupancy::Occupancy;
use super::span::{Point, Span, inst_at, overlapping, within};
use super::webs::{Access, Webs, is_local};
use crate::register_class::PerClass;
use crate::selected::Virtual;

/// Costs are in units of one load or store. This is that of a move between registers.
const MOVE_COST: f32 = 0.3;
/// Taking a value out of its register and bringing it back.
const DETOUR_COST: f32 = 1.5;
/// One web's share in saving and restoring one more callee-saved register, which others then use.
const SAVE_COST: f32 = 0.05;
/// The prefix byte of an instruction whose register is not compact.
const PREFIX_COST: f32 = SIZE_COST / 8.0;
/// A web is not split for loops that lie deeper than this, which keeps the work linear.
const MAX_SPLIT_DEPTH: u32 = 8;

pub(super) struct Plan {
    /// The homes of each web, sorted.
    homes: SecondaryMap<Virtual, SmallVec<[Home; 1]>>,
    /// For each web that has one home throughout, the registers that would do as well.
    alternatives: SecondaryMap<Virtual, RegSet>,
    /// The registers that are the home of a live web.
    pub(super) taken: Occupancy,
    /// The registers that an instruction claims, or that a local web is best off in.
    pub(super) wanted: Occupancy,
    /// The callee-saved registers that the plan uses.
    pub(super) saved: RegSet,
}

#[derive(Clone, Copy)]
struct Home {
    span: Span,
    register: Reg,
}

impl Plan {
    pub(super) fn of(code: &Code, liveness: &Liveness, webs: &Webs) -> Self {
        let mut planner = Planner {
            code,
            webs,
            claims: obstacles::claims(code),
            bottlenecks: obstacles::bottlenecks(code, liveness, webs),
            idle_loops: obstacles::idle_loops(code, liveness, webs),
            queue: BinaryHeap::new(),
            plan: Self {
                homes: SecondaryMap::new(),
                alternatives: SecondaryMap::new(),
                taken: Occupancy::new(code.insts.len()),
                wanted: Occupancy::new(code.insts.len()),
                saved: RegSet::EMPTY,
            },
        };
        for claim in &planner.claims {
            let span = Span::new(claim.point, claim.point + 1);
            planner.plan.wanted.add(span, claim.registers);
        }
        for web in code.selected.classes.keys() {
            planner.add_web(web);
        }
        let mut spans = Vec::new();
        while let Some(request) = planner.queue.pop() {
            planner.serve(request, &mut spans);
        }
        for homes in planner.plan.homes.values_mut() {
            homes.sort_by_key(|home| home.span);
        }
        planner.plan
    }

    pub(super) fn home(&self, web: Virtual, point: Point) -> Option<Reg> {
        let homes = &self.homes[web];
        let home = homes.get(homes.partition_point(|home| home.span.end <= point))?;
        (home.span.start <= point).then_some(home.register)
    }

    /// The registers that could be a web's home at no more cost, if the prologue saves them anyway.
    pub(super) fn alternatives(&self, web: Virtual, spans: &[Span]) -> RegSet {
        let mut free = self.alternatives[web];
        if free.is_empty() {
            return free;
        }
        for &span in spans {
            free = free - self.taken.within(span) - self.wanted.within(span);
        }
        free
    }

    /// Gives a web one of its alternatives.
    pub(super) fn move_home(&mut self, web: Virtual, spans: &[Span], to: Reg) {
        let from = std::mem::replace(&mut self.homes[web][0].register, to);
        if from != to {
            for &span in spans {
                self.taken.remove(span, RegSet::of(from));
                self.taken.add(span, RegSet::of(to));
            }
        }
    }
}

/// Asks for a home for part of a web.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    /// What the part costs without a home. These are the bits of a positive `f32`, which sort as
    /// the number does.
    weight: u32,
    web: Virtual,
    part: Part,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// The whole web, but for its idle loops.
    Whole,
    /// What lies in the loop with this header, but for idle loops.
    Loop(BlockId),
    /// An idle loop, which gains only by keeping the register that the web has around it.
    Idle(BlockId, Reg),
}

struct Planner<'a> {
    code: &'a Code<'a>,
    webs: &'a Webs,
    claims: Vec<Claim>,
    bottlenecks: PerClass<Vec<Bottleneck>>,
    idle_loops: Vec<IdleLoop>,
    queue: BinaryHeap<Request>,
    plan: Plan,
}

/// An extra cost for each of some sets of registers. A negative one is a gain.
type Surcharges = SmallVec<[(RegSet, f32); 8]>;

impl Planner<'_> {
    fn add_web(&mut self, web: Virtual) {
        let spans = self.webs.spans(web);
        if spans.is_empty() {
            return;
        }
        let accesses = self.webs.accesses(web, Span::EVERYWHERE);
        if !is_local(self.code, spans) {
            self.request(web, Part::Whole, self.cost_in_memory(accesses));
        } else if let Some(register) = accesses.iter().find_map(|access| access.fixed) {
            self.plan.wanted.add(spans[0], RegSet::of(register));
        }
    }

    fn request(&mut self, web: Virtual, part: Part, weight: f32) {
        if weight > 0.0 {
            let weight = weight.to_bits();
            self.queue.push(Request { weight, web, part });
        }
    }

    fn cost_in_memory(&self, accesses: &[Access]) -> f32 {
        let cost = |access: &Access| self.code.cost(inst_at(access.point));
        accesses.iter().map(cost).sum()
    }

    /// What it costs to add an instruction in front of a loop.
    fn cost_of_entering(&self, header: BlockId) -> f32 {
        let start = self.code.blocks[header].insts.start;
        let predecessors = self.code.order.cfg.predecessors(header).iter();
        let blocks = predecessors.map(|&block| &self.code.blocks[block]);
        let entries = blocks.filter(|block| block.insts.start < start);
        entries.map(|block| block.cost).sum()
    }

    fn window(&self, part: Part) -> Span {
        match part {
            Part::Whole => Span::EVERYWHERE,
            Part::Loop(header) | Part::Idle(header, _) => {
                let span = self.code.blocks[header].loop_span();
                span.expect("a header has a loop")
            }
        }
    }

    /// `spans` is scratch space.
    fn serve(&mut self, request: Request, spans: &mut Vec<Span>) {
        let Request { web, part, .. } = request;
        let window = self.window(part);
        let idle_loops = match part {
            Part::Idle(..) => SmallVec::new(),
            _ => self.idle_loops_within(web, window),
        };
        let stretches = stretches_between(window, &idle_loops);
        spans.clear();
        for &stretch in &stretches {
            let live = overlapping(self.webs.spans(web), stretch).iter();
            spans.extend(live.map(|span| span.intersection(stretch)));
        }
        let Some((register, alternatives)) = self.best_register(&request, spans) else {
            self.split(web, part);
            return;
        };
        if part == Part::Whole && idle_loops.is_empty() {
            self.plan.alternatives[web] = alternatives;
        }

        let set = RegSet::of(register);
        self.plan.saved = self.plan.saved | (set & self.code.registers.callee_saved);
        for &span in spans.iter() {
            self.plan.taken.add(span, set);
            obstacles::narrow(&mut self.bottlenecks[self.code.class(web)], span);
        }
        let homes = stretches.into_iter().map(|span| Home { span, register });
        self.plan.homes[web].extend(homes);
        for idle in idle_loops {
            let weight = DETOUR_COST * self.cost_of_entering(idle.header);
            self.request(web, Part::Idle(idle.header, register), weight);
        }
    }

    fn idle_loops_within(&self, web: Virtual, window: Span) -> SmallVec<[IdleLoop; 2]> {
        let is_earlier = |idle: &IdleLoop| (idle.web, idle.span.start) < (web, window.start);
        let rest = self.idle_loops[self.idle_loops.partition_point(is_earlier)..].iter();
        let is_within = |idle: &&IdleLoop| idle.web == web && idle.span.end <= window.end;
        rest.take_while(is_within).copied().collect()
    }

    /// The cheapest register that is free in all the spans, unless memory is cheaper still. Also
    /// returns all registers that would cost no more, were they free and saved already.
    fn best_register(&self, request: &Request, spans: &[Span]) -> Option<(Reg, RegSet)> {
        let class = self.code.registers.by_class[self.code.class(request.web)];
        let mut free = match request.part {
            Part::Idle(_, register) => RegSet::of(register),
            _ => class,
        };
        for &span in spans {
            free = free - self.plan.taken.within(span);
            if free.is_empty() {
                return None;
            }
        }
        let budget = f32::from_bits(request.weight) - self.cost_of_crowding(request.web, spans);
        let mut surcharges = self.cost_of_claims(spans, free, budget)?;
        surcharges.extend(self.cost_of_saving_early(*spans.first()?));
        for access in self.webs.accesses(request.web, self.window(request.part)) {
            if let Some(register) = access.fixed {
                let gain = MOVE_COST * self.code.cost(inst_at(access.point));
                add_surcharge(&mut surcharges, RegSet::of(register), -gain);
            }
            if access.is_narrow {
                add_surcharge(&mut surcharges, self.code.registers.compact, -PREFIX_COST);
            }
        }

        let cost_of = |register: Reg| -> f32 {
            let applying = surcharges.iter().filter(|(set, _)| set.contains(register));
            applying.map(|&(_, cost)| cost).sum()
        };
        let unsaved = self.code.registers.callee_saved - self.plan.saved;
        let save_cost = SAVE_COST * self.code.blocks[self.code.selected.save_point].cost;
        let mut least = f32::INFINITY;
        let mut cheapest = RegSet::EMPTY;
        for register in free.iter() {
            let to_save = if unsaved.contains(register) {
                save_cost
            } else {
                0.0
            };
            let cost = cost_of(register) + to_save;
            if cost < least {
                least = cost;
                cheapest = RegSet::EMPTY;
            }
            if cost == least {
                cheapest.insert(register);
            }
        }
        if least >= budget {
            return None;
        }
        let best = self.break_tie(cheapest, spans);
        let best_cost = cost_of(best);
        let alternatives = class.iter().filter(|&each| cost_of(each) <= best_cost);
        Some((best, alternatives.collect()))
    }

    /// Chooses among registers that cost the same.
    fn break_tie(&self, mut candidates: RegSet, spans: &[Span]) -> Reg {
        let wanted = spans.iter().map(|&span| self.plan.wanted.within(span));
        let wanted = wanted.fold(RegSet::EMPTY, |all, set| all | set);
        let registers = &self.code.registers;
        let caller_saved = registers.all - registers.callee_saved;
        // The compact caller-saved registers are left to local webs. A compact one is also shorter
        // to save.
        for preferred in [
            registers.all - wanted,
            caller_saved - registers.compact,
            caller_saved,
            registers.compact,
        ] {
            if !(candidates & preferred).is_empty() {
                candidates = candidates & preferred;
            }
        }
        candidates.iter().next().expect("there is a candidate")
    }

    /// What the local webs lose if this one takes a register at the bottlenecks that it crosses.
    fn cost_of_crowding(&self, web: Virtual, spans: &[Span]) -> f32 {
        let bottlenecks = &self.bottlenecks[self.code.class(web)];
        let crossed = |&span| within(bottlenecks, span, |bottleneck| bottleneck.point);
        let full = spans.iter().flat_map(crossed).filter(|each| each.room <= 0);
        full.map(|bottleneck| DETOUR_COST * bottleneck.cost).sum()
    }

    /// The detours around the claims that the spans cross, or `None` if they take every register
    /// over the budget.
    fn cost_of_claims(&self, spans: &[Span], mut free: RegSet, budget: f32) -> Option<Surcharges> {
        let mut surcharges = Surcharges::new();
        for span in spans {
            for claim in within(&self.claims, span.interior(), |claim| claim.point) {
                let cost = DETOUR_COST * claim.cost;
                if add_surcharge(&mut surcharges, claim.registers, cost) > 2.0 * budget {
                    free = free - claim.registers;
                }
                if free.is_empty() {
                    return None;
                }
            }
        }
        Some(surcharges)
    }

    /// Using a callee-saved register before the save point would move the prologue to where it runs
    /// more often.
    fn cost_of_saving_early(&self, first: Span) -> Option<(RegSet, f32)> {
        let code = self.code;
        let cost = |block: BlockId| code.blocks[block].cost;
        let more_runs = cost(BlockId::ENTRY) - cost(code.selected.save_point);
        let is_early = !code.has_frame(code.block_of(inst_at(first.start)));
        is_early.then_some((
            code.registers.callee_saved,
            more_runs.max(cost(code.selected.save_point)),
        ))
    }

    /// Asks again for each loop that lies directly within a part and accesses the web.
    fn split(&mut self, web: Virtual, part: Part) {
        let loops = &self.code.order.loops;
        let depth = match part {
            Part::Whole => 1,
            Part::Loop(header) => loops.depth(header) + 1,
            Part::Idle(..) => return,
        };
        let mut rest = self.window(part);
        for access in self.webs.accesses(web, rest) {
            let block = self.code.block_of(inst_at(access.point));
            if access.point < rest.start || !(depth..=MAX_SPLIT_DEPTH).contains(&loops.depth(block))
            {
                continue;
            }
            let header = loops.around(block).find(|&each| loops.depth(each) == depth);
            let header = header.expect("the block is at least that deep");
            let span = self.window(Part::Loop(header));
            rest.start = span.end;
            let gain = self.cost_in_memory(self.webs.accesses(web, span));
            let weight = gain - self.cost_of_entering(header);
            self.request(web, Part::Loop(header), weight);
        }
    }
}

/// Adds to the cost of a set of registers, and returns its new total.
fn add_surcharge(surcharges: &mut Surcharges, registers: RegSet, cost: f32) -> f32 {
    match surcharges.iter_mut().find(|(set, _)| *set == registers) {
        Some((_, total)) => {
            *total += cost;
            *total
        }
        None => {
            surcharges.push((registers, cost));
            cost
        }
    }
}

/// What is left of a window without some loops.
fn stretches_between(window: Span, loops: &[IdleLoop]) -> SmallVec<[Span; 2]> {
    let mut stretches = SmallVec::<[Span; 2]>::new();
    let mut start = window.start;
    for idle in loops {
        stretches.push(Span::new(start, idle.span.start));
        start = idle.span.end;
    }
    stretches.push(Span::new(start, window.end));
    stretches.retain(|stretch| !stretch.is_empty());
    stretches
}
