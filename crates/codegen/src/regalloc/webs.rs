//! Coalescing. A *web* is a set of virtual registers that should share a place, because a jump
//! passes one to another or an instruction overwrites one with another. Its *leader* names it.
//!
//! Invariant: no two members of a web are live at once, so they can share one spill slot.

use ir_core::graph::Lists;
use ir_core::target::Reg;
use ir_core::{EntityRef, SecondaryMap, Type};

use super::code::Code;
use super::liveness::{Liveness, Spans};
use super::span::{Point, Span, early, inst_at, late, overlapping, within};
use crate::machine::Constraint;
use crate::selected::Virtual;

/// A web with more spans than this grows no further, which keeps the work linear.
const MAX_SPANS: usize = 4096;

pub(super) struct Webs {
    leaders: Vec<Virtual>,
    /// The spans of each web, under its leader.
    spans: SecondaryMap<Virtual, Spans>,
    /// For each leader, by index, the web's accesses in the order of the code.
    accesses: Lists<Access>,
}

/// A point at which a web is read or written.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) point: Point,
    /// The register that the instruction requires.
    pub(super) fixed: Option<Reg>,
    /// The instruction is shorter with a compact register. One on whole words has a prefix anyway.
    pub(super) is_narrow: bool,
}

impl Access {
    pub(super) fn is_write(self) -> bool {
        self.point % 2 == 1
    }
}

/// Two registers that cost a move unless they share a place.
struct Affinity {
    result: Virtual,
    input: Virtual,
    cost: f32,
    /// The point at which an instruction overwrites the input, if it is not a jump that passes it.
    tied_at: Option<Point>,
}

impl Webs {
    /// Takes over the spans that `liveness` has found.
    pub(super) fn of(code: &Code, liveness: &mut Liveness) -> Self {
        let mut affinities = affinities(code, liveness);
        let mut forest = Forest {
            parents: code.selected.classes.keys().collect(),
            spans: std::mem::take(&mut liveness.spans),
        };
        affinities.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        for affinity in &affinities {
            forest.try_merge(affinity);
        }
        for register in code.selected.classes.keys() {
            forest.parents[register.index()] = forest.leader(register);
        }
        Self {
            accesses: accesses(code, &forest.parents),
            leaders: forest.parents,
            spans: forest.spans,
        }
    }

    pub(super) fn leader(&self, register: Virtual) -> Virtual {
        self.leaders[register.index()]
    }

    /// Where a web is live. This is empty for a register that leads none.
    pub(super) fn spans(&self, web: Virtual) -> &[Span] {
        &self.spans[web]
    }

    pub(super) fn accesses(&self, web: Virtual, window: Span) -> &[Access] {
        within(&self.accesses[web.index()], window, |access| access.point)
    }
}

/// Whether spans begin at an instruction of some block, and neither leave it nor cross a call.
pub(super) fn is_local(code: &Code, spans: &[Span]) -> bool {
    let &[Span { start, end }] = spans else {
        return false;
    };
    let block = &code.blocks[code.block_of(inst_at(start))];
    start > block.span().start && end <= code.horizon(start).max(start + 1)
}

fn affinities(code: &Code, liveness: &Liveness) -> Vec<Affinity> {
    let spans = &liveness.spans;
    let mut affinities = Vec::new();
    for &block in &code.order.blocks {
        let cost = code.blocks[block].cost;
        for inst in code.blocks[block].insts.clone() {
            let mentions = code.mentions(inst);
            if let Some(result) = mentions.first()
                && let Constraint::TiedTo(index) = result.constraint
                && mentions[index].is_last
            {
                let input = mentions[index].register;
                let result = result.register;
                // The move to a fixed register may as well come first, and leave the input intact.
                let may_move_first =
                    !is_local(code, &spans[input]) && ends_fixed(code, result, &spans[result]);
                if !may_move_first {
                    affinities.push(Affinity {
                        result,
                        input,
                        cost,
                        tied_at: Some(late(inst)),
                    });
                }
            }
        }
        // A move on an edge of its own also costs a jump.
        let is_only_jump = code.blocks[block].insts.len() == 1;
        let cost = if is_only_jump { 2.0 * cost } else { cost };
        let passed = code.passed(block);
        let passed =
            passed.filter(|&(param, arg)| !would_move_prologue(code, liveness, param, arg));
        affinities.extend(passed.map(|(result, input)| Affinity {
            result,
            input,
            cost,
            tied_at: None,
        }));
    }
    affinities
}

/// Whether one of two registers is defined where there is no frame, and sharing a place with the
/// other would put it in a callee-saved register.
fn would_move_prologue(code: &Code, liveness: &Liveness, a: Virtual, b: Virtual) -> bool {
    let has_frame = |register| code.has_frame(liveness.registers[register].defined_in);
    let in_frame = if has_frame(a) { a } else { b };
    has_frame(a) != has_frame(b) && code.crosses_call(&liveness.spans[in_frame])
}

/// Whether a register is local, and its last use requires a physical register.
fn ends_fixed(code: &Code, register: Virtual, spans: &[Span]) -> bool {
    let mut last_mentions = code.mentions(inst_at(spans[0].end - 1)).iter();
    is_local(code, spans)
        && last_mentions.any(|mention| {
            mention.register == register && matches!(mention.constraint, Constraint::Fixed(_))
        })
}

/// The webs while they grow, as a union-find structure.
struct Forest {
    parents: Vec<Virtual>,
    spans: SecondaryMap<Virtual, Spans>,
}

impl Forest {
    fn leader(&mut self, mut register: Virtual) -> Virtual {
        loop {
            let parent = self.parents[register.index()];
            if parent == register {
                return register;
            }
            self.parents[register.index()] = self.parents[parent.index()];
            register = parent;
        }
    }

    fn try_merge(&mut self, affinity: &Affinity) {
        let mut small = self.leader(affinity.result);
        let mut large = self.leader(affinity.input);
        if self.spans[small].len() > self.spans[large].len() {
            std::mem::swap(&mut small, &mut large);
        }
        let is_free = |&span: &Span| overlapping(&self.spans[large], span).is_empty();
        if self.spans[large].len() > MAX_SPANS || !self.spans[small].iter().all(is_free) {
            return;
        }
        self.parents[small.index()] = large;
        let added = std::mem::take(&mut self.spans[small]);
        let spans = &mut self.spans[large];
        for span in added {
            let index = spans.partition_point(|other| other.start < span.start);
            spans.insert(index, span);
        }
        // The web lives through the instruction that overwrites it. Other spans that merely touch
        // stay apart, since a call between them is not one that the web crosses.
        if let Some(point) = affinity.tied_at {
            let index = spans.partition_point(|span| span.start < point);
            if spans[index - 1].end == point {
                spans[index - 1].end = spans.remove(index).end;
            }
        }
    }
}

fn accesses(code: &Code, leaders: &[Virtual]) -> Lists<Access> {
    let web = |register: Virtual| leaders[register.index()].index();
    let mut accesses = Vec::with_capacity(code.selected.mentions.len());
    for &block in &code.order.blocks {
        for inst in code.blocks[block].insts.clone() {
            let ty = code.inst(inst).inst.ty;
            let is_narrow = ty != Type::I64;
            // Results come first among the mentions, but last in time.
            for is_result in [false, true] {
                let mentions = code.mentions(inst).iter();
                for mention in mentions.filter(|mention| mention.is_result == is_result) {
                    let point = if is_result { late(inst) } else { early(inst) };
                    let fixed = mention.constraint.fixed();
                    accesses.push((
                        web(mention.register),
                        Access {
                            point,
                            fixed,
                            is_narrow,
                        },
                    ));
                }
            }
        }
        let jump = code.blocks[block].last_inst();
        let moved = || {
            code.passed(block)
                .filter(|&(to, from)| web(to) != web(from))
        };
        let access = |point| Access {
            point,
            fixed: None,
            is_narrow: false,
        };
        accesses.extend(moved().map(|(_, arg)| (web(arg), access(early(jump)))));
        accesses.extend(moved().map(|(param, _)| (web(param), access(late(jump)))));
    }
    Lists::grouped(leaders.len(), accesses.iter().copied())
}
