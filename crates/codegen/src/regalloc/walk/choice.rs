//! Chooses the register that a value gets, and the value that gives way when none is free.

use ir_core::EntityRef;
use ir_core::target::{Reg, RegSet};

use super::Walk;
use crate::regalloc::span::{Point, Span, early, late, overlapping};
use crate::regalloc::worth::Worth;
use crate::selected::Virtual;

/// How many of a value's next accesses have a say in its register.
const LOOKAHEAD: usize = 8;

impl Walk<'_> {
    /// Frees a register outside `avoid` for a value that needs one from `point` on. A value that
    /// has to make way for it is not moved to any of `claimed`.
    pub(super) fn choose(
        &mut self,
        value: Virtual,
        point: Point,
        avoid: RegSet,
        claimed: RegSet,
    ) -> Reg {
        let candidates = self.code.registers.by_class[self.code.class(value)] - avoid;
        if let Some(home) = self.home(value, point)
            && candidates.contains(home)
        {
            if self.state.live.contains(home) {
                self.displace(home, claimed | RegSet::of(home));
            }
            return home;
        }
        let stay = self.stay(value, point);
        let free = (candidates & self.usable()) - self.state.live;
        let unplanned = free - self.plan.taken.within(stay);
        if let Some(hint) = self
            .hint(value, stay)
            .filter(|&hint| unplanned.contains(hint))
        {
            return hint;
        }
        let unwanted = unplanned - self.plan.wanted.within(stay);
        if let Some(&best) = [unwanted, unplanned, free]
            .iter()
            .find(|set| !set.is_empty())
        {
            return self.least_missed(best, value, stay);
        }

        // Saving one more register is better than a spill, or than a reload that is sure to come.
        let victim = self.victim(candidates & self.state.live);
        let unsaved = (candidates - self.state.live).iter().next();
        match (victim, unsaved) {
            (Some(victim), Some(unsaved)) if !self.is_spare(victim) => unsaved,
            (Some(victim), _) => {
                self.evict(victim);
                victim
            }
            (None, unsaved) => unsaved.expect("an instruction leaves a register for each operand"),
        }
    }

    /// At the start of a web, changes its home for one that costs the same and overwrites less.
    pub(super) fn reconsider_home(&mut self, value: Virtual) {
        let web = self.webs.leader(value);
        let spans = self.webs.spans(web);
        if spans[0].start != late(self.inst) {
            return;
        }
        let Some(home) = self.plan.home(web, spans[0].start) else {
            return;
        };
        let others = (self.plan.alternatives(web, spans) & self.usable()) - self.state.live;
        let best = self.least_missed(others | RegSet::of(home), value, Span::EVERYWHERE);
        if best != home {
            self.plan.move_home(web, spans, best);
        }
    }

    /// Frees a register. Its resident goes to another one outside `avoid` if that saves a reload,
    /// and otherwise to memory.
    pub(super) fn displace(&mut self, register: Reg, avoid: RegSet) {
        let value = self.state.resident(register);
        let point = early(self.inst);
        let class = self.code.registers.by_class[self.code.class(value)];
        let free = (class & self.usable()) - self.state.live - avoid;
        let home = self.home(value, point);
        if let Some(home) = home.filter(|&home| free.contains(home)) {
            return self.bring(value, home);
        }
        let next_read = self.next_access(value);
        let stay = Span::new(point, next_read.unwrap_or(point) + 1);
        let refuges = free - self.plan.taken.within(stay) - self.plan.wanted.within(stay);
        if next_read.is_some() && !refuges.is_empty() {
            self.bring(value, self.least_missed(refuges, value, stay));
        } else {
            self.evict(register);
        }
    }

    /// Whether a tied result is better made in a free register than in that of its input, from
    /// which it would have to move later.
    pub(super) fn is_wanted_elsewhere(
        &self,
        result: Virtual,
        register: Reg,
        avoid: RegSet,
    ) -> bool {
        let point = late(self.inst);
        let is_free = |other: Reg| other != register && !(self.state.live | avoid).contains(other);
        if let Some(home) = self.home(result, point) {
            return is_free(home);
        }
        let stay = self.stay(result, point);
        let hint = self.hint(result, stay);
        hint.is_some_and(|hint| is_free(hint) && !self.plan.taken.within(stay).contains(hint))
    }

    /// How long a value without a home is likely to keep a register that it gets at `point`.
    fn stay(&self, value: Virtual, point: Point) -> Span {
        let here = Span::new(point, point + 1);
        let spans = overlapping(self.webs.spans(self.webs.leader(value)), here);
        let end = spans.first().map_or(here.end, |span| span.end);
        Span::new(point, end.min(self.code.horizon(point)).max(here.end))
    }

    /// The register that a value's next reads require, in which it would save a move.
    fn hint(&self, value: Virtual, stay: Span) -> Option<Reg> {
        let accesses = self.webs.accesses(self.webs.leader(value), stay).iter();
        let mut reads = accesses.take(LOOKAHEAD).filter(|each| !each.is_write());
        reads.find_map(|access| access.fixed)
    }

    /// The point of the next access to a value's web, if it is in the current block.
    fn next_access(&self, value: Virtual) -> Option<Point> {
        let rest = Span::new(early(self.inst), self.code.blocks[self.block].span().end);
        let accesses = self.webs.accesses(self.webs.leader(value), rest);
        accesses.first().map(|access| access.point)
    }

    /// Of the free registers that make for the shortest code during `stay`, the one in which the
    /// value leaves a debugger the most to show. Among equals, it is the one dead longest.
    fn least_missed(&self, mut candidates: RegSet, value: Virtual, stay: Span) -> Reg {
        let registers = &self.code.registers;
        let compact = candidates & registers.compact;
        let accesses = self.webs.accesses(self.webs.leader(value), stay);
        if !compact.is_empty() && accesses.iter().take(LOOKAHEAD).any(|each| each.is_narrow) {
            candidates = compact;
        }
        let rank = |register: Reg| {
            let dead = self.state.only_copy(register);
            let worth = dead.map_or(Worth::Nothing, |dead| self.worths[dead]);
            let last_seen = dead.map_or(0, |dead| self.values[dead.index()].last_seen);
            let recency = match worth {
                // Overwriting an input makes `lea` into `add`.
                Worth::Nothing => u32::from(last_seen != self.inst),
                _ => last_seen,
            };
            let survives_calls = registers.callee_saved.contains(register);
            let loss = worth.loss_to(self.worths[value], survives_calls);
            (loss, !registers.compact.contains(register), recency)
        };
        let best = candidates.iter().min_by_key(|&register| rank(register));
        best.expect("there is a candidate")
    }

    /// The register whose resident is best evicted. A value that is away from home and not needed
    /// in this block may never be reloaded, and otherwise the one that is needed last goes.
    fn victim(&self, candidates: RegSet) -> Option<Reg> {
        candidates.iter().max_by_key(|&register| {
            let value = self.state.resident(register);
            let next_access = self.next_access(value).unwrap_or(Point::MAX);
            let is_guest = self.home(value, early(self.inst)).is_none();
            (next_access, is_guest, !self.state.dirty.contains(register))
        })
    }

    /// Whether evicting a register's resident is likely to cost nothing.
    fn is_spare(&self, register: Reg) -> bool {
        let value = self.state.resident(register);
        let is_guest = self.home(value, early(self.inst)).is_none();
        is_guest && self.next_access(value).is_none()
    }
}
