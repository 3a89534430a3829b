//! What gets in the way of a value that stays in one register for long.

use ir_core::target::RegSet;
use ir_core::{BlockId, SecondaryMap};

use super::code::Code;
use super::liveness::Liveness;
use super::span::{Point, Span, late, within};
use super::webs::{Webs, is_local};
use crate::register_class::{PerClass, RegisterClass};
use crate::selected::Virtual;

/// An instruction that needs some registers for itself. A value that is live across it has to
/// leave those.
pub(super) struct Claim {
    /// The instruction's late point.
    pub(super) point: Point,
    pub(super) registers: RegSet,
    pub(super) cost: f32,
}

/// The most crowded point of a block in which more values are live than there are registers.
pub(super) struct Bottleneck {
    pub(super) point: Point,
    /// How many more webs can have a home there and leave enough registers for the local ones.
    pub(super) room: i32,
    pub(super) cost: f32,
}

/// The claims, in the order of the code.
pub(super) fn claims(code: &Code) -> Vec<Claim> {
    let mut claims = Vec::new();
    for inst in 0..code.insts.len() as u32 {
        let mentions = code.mentions(inst).iter();
        let fixed: RegSet = mentions
            .filter_map(|each| each.constraint.fixed())
            .collect();
        let registers = fixed | code.inst(inst).clobbers;
        if !registers.is_empty() {
            claims.push(Claim {
                point: late(inst),
                registers,
                cost: code.cost(inst),
            });
        }
    }
    claims
}

/// The bottlenecks of each class, in the order of the code.
pub(super) fn bottlenecks(
    code: &Code,
    liveness: &Liveness,
    webs: &Webs,
) -> PerClass<Vec<Bottleneck>> {
    let mut bottlenecks = PerClass::<Vec<Bottleneck>>::default();
    for class in RegisterClass::ALL {
        let count = code.registers.by_class[class].iter().count();
        for &block in &code.order.blocks {
            let pressure = liveness.pressure[block][class];
            if pressure.peak as usize > count {
                bottlenecks[class].push(Bottleneck {
                    point: pressure.peak_at,
                    room: count as i32,
                    cost: code.blocks[block].cost,
                });
            }
        }
    }
    for (web, &class) in &code.selected.classes {
        if !bottlenecks[class].is_empty() && is_local(code, webs.spans(web)) {
            narrow(&mut bottlenecks[class], webs.spans(web)[0]);
        }
    }
    bottlenecks
}

/// Takes one register from each bottleneck within a span.
pub(super) fn narrow(bottlenecks: &mut [Bottleneck], span: Span) {
    let first = bottlenecks.partition_point(|bottleneck| bottleneck.point < span.start);
    let rest = bottlenecks[first..].iter_mut();
    for bottleneck in rest.take_while(|bottleneck| bottleneck.point < span.end) {
        bottleneck.room -= 1;
    }
}

/// A crowded loop that a web lives through without an access. It is the first to give up its
/// register there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct IdleLoop {
    pub(super) web: Virtual,
    pub(super) span: Span,
    pub(super) header: BlockId,
}

/// The outermost idle loops of each web, sorted.
pub(super) fn idle_loops(code: &Code, liveness: &Liveness, webs: &Webs) -> Vec<IdleLoop> {
    let mut idle_loops = Vec::new();
    let mut idle_until = SecondaryMap::<Virtual, Point>::new();
    for class in RegisterClass::ALL {
        let crowded = crowded_points(code, liveness, class);
        if crowded.is_empty() {
            continue;
        }
        for &header in &code.order.blocks {
            let Some(span) = code.blocks[header].loop_span() else {
                continue;
            };
            if within(&crowded, span, |&point| point).is_empty() {
                continue;
            }
            for &register in liveness.live_in(header) {
                let web = webs.leader(register);
                let is_new = code.class(web) == class && idle_until[web] <= span.start;
                if is_new && webs.accesses(web, span).is_empty() {
                    idle_until[web] = span.end;
                    idle_loops.push(IdleLoop { web, span, header });
                }
            }
        }
    }
    idle_loops.sort_unstable();
    idle_loops
}

/// A point in each block that has too few registers, or too few that survive its calls.
fn crowded_points(code: &Code, liveness: &Liveness, class: RegisterClass) -> Vec<Point> {
    let registers = code.registers.by_class[class];
    let count = registers.iter().count();
    let saved_count = (registers & code.registers.callee_saved).iter().count();
    let is_crowded = |&&block: &&BlockId| {
        let pressure = liveness.pressure[block][class];
        pressure.peak as usize > count || pressure.across_calls as usize > saved_count
    };
    let crowded = code.order.blocks.iter().filter(is_crowded);
    crowded
        .map(|&block| code.blocks[block].span().start)
        .collect()
}
