//! Gives each value that is not on the operand stack a local, by a linear scan.
//!
//! Each parameter and the frame base keep a local to themselves. The others share, but the local
//! that has been free the longest is taken first, so that a debugger can still read a value after its last use.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ir_core::ssa::Function;
use ir_core::{BlockId, Error, SecondaryMap, Type, ValueId};

use super::code::{Action, Code, Home};
use super::holder;
use super::structure::Order;

/// The most that the JavaScript API lets an engine accept.
const MAX_LOCALS: usize = 50_000;
/// A function gets this many locals of a type before any is used again. An engine spends nothing on a dead one.
const UNSHARED: usize = 32;

pub(super) type Locals = SecondaryMap<ValueId, Option<u32>>;

/// Records the locals' types in the frame, and which is its base.
pub(super) fn assign(function: &mut Function, code: &Code, order: &Order) -> Result<Locals, Error> {
    let mut locals = Locals::with_capacity(function.values.len());
    let (type_of, mut types) = (|value| holder(function.values.ty(value)), Vec::new());
    let mut new_local = |ty| {
        types.push(ty);
        types.len() as u32 - 1
    };
    for &value in function.blocks[BlockId::ENTRY]
        .params
        .iter()
        .chain(&code.frame_base)
    {
        locals[value] = Some(new_local(type_of(value)));
    }
    let lifetimes = join_webs(lifetimes(function, code, order), code);
    // One type after another, so that their declarations are short.
    for ty in [Type::I32, Type::I64, Type::F32, Type::F64] {
        let mut by_end = BinaryHeap::new();
        for &Lifetime {
            value, start, end, ..
        } in lifetimes
            .iter()
            .filter(|lifetime| type_of(lifetime.value) == ty)
        {
            let is_free = by_end.len() >= UNSHARED
                && by_end.peek().is_some_and(|&Reverse((end, _))| end <= start);
            let local = is_free
                .then(|| by_end.pop())
                .flatten()
                .map_or_else(|| new_local(ty), |Reverse((_, local))| local);
            by_end.push(Reverse((end, local)));
            locals[value] = Some(local);
        }
    }
    for (value, leader) in code.webs.iter() {
        locals[value] = locals[leader.unwrap_or(value)];
    }
    if types.len() > MAX_LOCALS {
        return Err(Error::new(format!(
            "it needs {} locals, and Wasm allows {MAX_LOCALS}",
            types.len()
        )));
    }
    function.frame.locals = types;
    function.frame.base_local = code.frame_base.and_then(|base| locals[base]);
    Ok(locals)
}

/// Time counts the nodes in order, but for debug information. Each reads at an even time, and writes just after.
struct Lifetime {
    value: ValueId,
    /// The rank of the block that defines it.
    rank: u32,
    start: u32,
    end: u32,
}

/// Leaves one lifetime for each web, which covers those of all its values.
fn join_webs(lifetimes: Vec<Lifetime>, code: &Code) -> Vec<Lifetime> {
    let (mut joined, mut indices) = (Vec::new(), SecondaryMap::<ValueId, Option<usize>>::new());
    for lifetime in lifetimes {
        let value = code.webs[lifetime.value].unwrap_or(lifetime.value);
        let index = *indices[value].get_or_insert_with(|| {
            joined.push(Lifetime { value, ..lifetime });
            joined.len() - 1
        });
        joined[index].end = joined[index].end.max(lifetime.end);
    }
    joined
}

/// Those of the values that share locals, in the order of their starts.
fn lifetimes(function: &Function, code: &Code, order: &Order) -> Vec<Lifetime> {
    let nodes = |block: BlockId| {
        code.blocks[block]
            .iter()
            .filter(|node| !matches!(node.action, Action::Debug(_)))
    };
    let mut block_starts = vec![0];
    for (rank, &block) in order.blocks.iter().enumerate() {
        block_starts.push(block_starts[rank] + 2 * nodes(block).count() as u32);
    }
    let end_of_loop = |header| block_starts[order.loop_ends[header] as usize];
    let (mut lifetimes, mut indices) = (
        Vec::<Lifetime>::new(),
        SecondaryMap::<ValueId, Option<usize>>::new(),
    );
    for (rank, &block) in (0..).zip(&order.blocks) {
        for (time, node) in (block_starts[rank as usize]..).step_by(2).zip(nodes(block)) {
            for index in node.operands.iter().filter_map(|&operand| indices[operand]) {
                // A value from outside a loop has to last for all its rounds.
                let lifetime = &mut lifetimes[index];
                let entered = order
                    .loops
                    .around(block)
                    .take_while(|&header| order.ranks[header] > lifetime.rank);
                let end = entered.last().map_or(time, end_of_loop);
                lifetime.end = lifetime.end.max(end);
            }
            let (written, rank) = match (&node.action, &function.blocks[block].edges[..]) {
                (Action::Terminator(_), [edge]) => (
                    &function.blocks[edge.target].params[..],
                    order.ranks[edge.target],
                ),
                _ => (node.result.as_slice(), rank),
            };
            let is_param = node.result.is_none();
            for &value in written.iter().filter(|&&value| {
                code.homes[value] == Home::Local && Some(value) != code.frame_base
            }) {
                let index = *indices[value].get_or_insert_with(|| {
                    lifetimes.push(Lifetime {
                        value,
                        rank,
                        start: time + 1,
                        end: 0,
                    });
                    lifetimes.len() - 1
                });
                // A round of a loop may leave a parameter as it is, so that lasts as long as the loop.
                let header = Some(order.blocks[rank as usize])
                    .filter(|&block| is_param && order.is_header(block));
                let end = header.map_or(time + 2, end_of_loop);
                lifetimes[index].end = lifetimes[index].end.max(end);
            }
        }
    }
    lifetimes
}
