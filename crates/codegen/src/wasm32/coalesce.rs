//! Lets a jump's argument share the local of its parameter, so that the jump moves nothing.
//!
//! A *web* is a set of values that share a local for that reason. Invariant: no two of them are live at once.

use std::collections::{BTreeMap, BTreeSet};

use ir_core::graph::Cfg;
use ir_core::ssa::Function;
use ir_core::{BlockId, SecondaryMap, ValueId};

use super::code::{Action, Code, Node};
use super::structure::Order;

/// A value that is live in more blocks than this joins no web, which keeps the work linear.
const MAX_BLOCKS: usize = 256;

/// A block's rank, and a time in it. Each node reads at an even time, and writes just after.
type Point = (u32, u32);
/// The end of each range, by its start.
type Ranges = BTreeMap<Point, u32>;

#[derive(Clone, Default)]
struct Web {
    members: Vec<ValueId>,
    ranges: Ranges,
}

pub(super) fn coalesce(function: &Function, code: &mut Code, order: &Order) {
    let mut webs = single_webs(function, code, order);
    // A loop's back edges come first this way, before the edge that enters it.
    for &block in order.blocks.iter().rev() {
        let mut exit = code.blocks[block].pop().expect("a block has an exit");
        let mut kept = Node {
            action: Action::Keep,
            operands: Default::default(),
            ..exit.clone()
        };
        if let Action::Terminator(params) = &mut exit.action
            && !params.is_empty()
        {
            for (arg, param) in std::mem::take(&mut exit.operands)
                .into_iter()
                .zip(std::mem::take(params))
            {
                if join(&mut webs, &mut code.webs, arg, param) {
                    kept.operands.push(arg);
                } else {
                    exit.operands.push(arg);
                    params.push(param);
                }
            }
        }
        code.blocks[block].extend(
            Some(kept)
                .filter(|kept| !kept.operands.is_empty())
                .into_iter()
                .chain([exit]),
        );
    }
}

/// Says whether the two values are in one web afterwards.
fn join(
    webs: &mut SecondaryMap<ValueId, Web>,
    leaders: &mut SecondaryMap<ValueId, Option<ValueId>>,
    arg: ValueId,
    param: ValueId,
) -> bool {
    let mut pair = [arg, param].map(|value| leaders[value].unwrap_or(value));
    pair.sort_by_key(|&leader| webs[leader].ranges.len());
    let [small, large] = pair;
    let overlaps = |(&(rank, start), &end): (&Point, &u32)| {
        webs[large]
            .ranges
            .range((rank, 0)..(rank, end))
            .next_back()
            .is_some_and(|(_, &other_end)| other_end > start)
    };
    if small == large || webs[small].ranges.is_empty() || webs[small].ranges.iter().any(overlaps) {
        return small == large;
    }
    let Web { members, ranges } = std::mem::take(&mut webs[small]);
    members
        .iter()
        .for_each(|&member| leaders[member] = Some(large));
    webs[large].members.extend(members);
    webs[large].ranges.extend(ranges);
    true
}

/// A web for each value that a jump moves or writes. A constant, an argument and the frame base get none.
fn single_webs(function: &Function, code: &Code, order: &Order) -> SecondaryMap<ValueId, Web> {
    let mut definitions = SecondaryMap::<ValueId, Option<Point>>::new();
    let mut uses = SecondaryMap::<ValueId, Option<Vec<Point>>>::new();
    for exit in order
        .blocks
        .iter()
        .filter_map(|&block| code.blocks[block].last())
    {
        let Action::Terminator(params) = &exit.action else {
            continue;
        };
        for (&arg, &param) in exit.operands.iter().zip(params) {
            (uses[arg], uses[param]) = (Some(Vec::new()), Some(Vec::new()));
        }
    }
    for (rank, &id) in (0..).zip(&order.blocks) {
        let block = &function.blocks[id];
        block
            .params
            .iter()
            .filter(|_| id != BlockId::ENTRY)
            .for_each(|&param| definitions[param] = Some((rank, 0)));
        for (time, node) in (0..).step_by(2).zip(&code.blocks[id]) {
            node.operands.iter().for_each(|&operand| {
                uses[operand]
                    .iter_mut()
                    .for_each(|it| it.push((rank, time)))
            });
            node.result
                .into_iter()
                .for_each(|result| definitions[result] = Some((rank, time + 1)));
        }
        // A parameter that is passed to itself is no operand, but stays live.
        for edge in &block.edges {
            let params = edge
                .args
                .iter()
                .zip(&function.blocks[edge.target].params)
                .filter(|(arg, param)| arg == param);
            params.for_each(|(_, &param)| {
                uses[param]
                    .iter_mut()
                    .for_each(|it| it.push((rank, u32::MAX - 1)))
            });
        }
    }
    let (cfg, mut webs) = (function.cfg(), SecondaryMap::<ValueId, Web>::new());
    for (value, uses) in uses
        .iter()
        .filter(|&(value, _)| Some(value) != code.frame_base)
    {
        let (Some(definition), Some(uses)) = (definitions[value], uses) else {
            continue;
        };
        if let Some(ranges) = live_ranges(definition, uses, &cfg, order) {
            webs[value] = Web {
                members: vec![value],
                ranges,
            };
        }
    }
    webs
}

/// Follows every path from a use back to the definition.
fn live_ranges(definition: Point, uses: &[Point], cfg: &Cfg, order: &Order) -> Option<Ranges> {
    let mut ranges = Ranges::from([(definition, definition.1 + 1)]);
    let mut pending: BTreeSet<Point> = uses.iter().map(|&(rank, time)| (rank, time + 1)).collect();
    while let Some((rank, end)) = pending.pop_last() {
        let start = if rank == definition.0 {
            definition
        } else {
            (rank, 0)
        };
        let known_end = ranges.entry(start).or_insert_with(|| {
            pending.extend(
                cfg.predecessors(order.blocks[rank as usize])
                    .iter()
                    .map(|&from| (order.ranks[from], u32::MAX)),
            );
            end
        });
        *known_end = end.max(*known_end);
        if ranges.len() > MAX_BLOCKS {
            return None;
        }
    }
    Some(ranges)
}
