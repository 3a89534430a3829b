//! Gives a local to each value that does not stay on the operand stack, by a linear scan.
//!
//! Each parameter and the frame base keep a local to themselves. The other values share, but the
//! local that has been free the longest is taken first, so that a debugger can still read a value
//! after its last use.
//!
//! Invariant: two webs share a local only if their lifetimes do not overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ir_core::ssa::Function;
use ir_core::{BlockId, Error, SecondaryMap, Type, ValueId};

use super::code::{Action, Code, Destination, Node, wasm_type};
use super::order::Order;

/// The most locals that the JavaScript API lets an engine accept.
const MAX_LOCALS: usize = 50_000;
/// A function gets this many locals of a type before any is used again. An engine spends nothing on
/// a dead one.
const UNSHARED_LOCALS: usize = 32;

/// The index of each value's local.
pub(super) type Locals = SecondaryMap<ValueId, Option<u32>>;

/// Assigns the locals. It also records their types in the frame, and which is the frame base.
pub(super) fn assign(function: &mut Function, code: &Code, order: &Order) -> Result<Locals, Error> {
    let type_of = |value| wasm_type(function.values.ty(value));
    let mut allocation = Allocation {
        locals: Locals::with_capacity(function.values.len()),
        types: Vec::new(),
    };
    let params = &function.blocks[BlockId::ENTRY].params;
    for &value in params.iter().chain(&code.frame_base) {
        let local = allocation.add_local(type_of(value));
        allocation.locals[value] = Some(local);
    }
    let lifetimes = merge_webs(find_lifetimes(function, code, order), code);
    // Taking one type after another keeps their declarations short.
    for ty in [Type::I32, Type::I64, Type::F32, Type::F64, Type::V128] {
        let has_type = |lifetime: &&Lifetime| type_of(lifetime.value) == ty;
        allocation.linear_scan(ty, lifetimes.iter().filter(has_type));
    }

    let Allocation { mut locals, types } = allocation;
    for (value, &leader) in code.web_leaders.iter() {
        if let Some(leader) = leader {
            locals[value] = locals[leader];
        }
    }
    let count = types.len();
    if count > MAX_LOCALS {
        let message = format!("it needs {count} locals, and Wasm allows {MAX_LOCALS}");
        return Err(Error::new(message));
    }
    function.frame.locals = types;
    function.frame.base_local = code.frame_base.and_then(|base| locals[base]);
    Ok(locals)
}

struct Allocation {
    locals: Locals,
    /// The type of each local.
    types: Vec<Type>,
}

/// A local that values share. The order of the fields puts the one that is free soonest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SharedLocal {
    free_from: u32,
    local: u32,
}

impl Allocation {
    fn add_local(&mut self, ty: Type) -> u32 {
        let local = self.types.len() as u32;
        self.types.push(ty);
        local
    }

    /// Assigns locals of one type to lifetimes, which come in the order of their starts.
    fn linear_scan<'a>(&mut self, ty: Type, lifetimes: impl Iterator<Item = &'a Lifetime>) {
        let mut shared = BinaryHeap::<Reverse<SharedLocal>>::new();
        for lifetime in lifetimes {
            let may_reuse = shared.len() >= UNSHARED_LOCALS;
            let local = match shared.peek() {
                Some(&Reverse(oldest)) if may_reuse && oldest.free_from <= lifetime.start => {
                    shared.pop();
                    oldest.local
                }
                _ => self.add_local(ty),
            };
            let free_from = lifetime.end;
            shared.push(Reverse(SharedLocal { free_from, local }));
            self.locals[lifetime.value] = Some(local);
        }
    }
}

/// The one stretch of time in which a value needs its local.
///
/// Time counts the nodes of the whole function in order, without those for debug information. Each
/// node reads its operands at an even time, and writes just after.
#[derive(Clone, Copy)]
struct Lifetime {
    value: ValueId,
    /// The rank of the block that defines the value.
    rank: u32,
    start: u32,
    end: u32,
}

/// Lifetimes in the order in which they were first added, and so of their starts.
#[derive(Default)]
struct Lifetimes {
    list: Vec<Lifetime>,
    indices: SecondaryMap<ValueId, Option<usize>>,
}

impl Lifetimes {
    /// Adds a lifetime. If its value has one already, that is extended to the same end.
    fn add(&mut self, lifetime: Lifetime) {
        if let Some(known) = self.get_mut(lifetime.value) {
            known.end = known.end.max(lifetime.end);
            return;
        }
        self.indices[lifetime.value] = Some(self.list.len());
        self.list.push(lifetime);
    }

    fn get_mut(&mut self, value: ValueId) -> Option<&mut Lifetime> {
        let index = self.indices[value]?;
        Some(&mut self.list[index])
    }
}

/// Leaves one lifetime for each web, under its leader, which covers those of all its values.
fn merge_webs(lifetimes: Vec<Lifetime>, code: &Code) -> Vec<Lifetime> {
    let mut merged = Lifetimes::default();
    for lifetime in lifetimes {
        let value = code.web_leader(lifetime.value);
        merged.add(Lifetime { value, ..lifetime });
    }
    merged.list
}

/// The nodes of a block that take time. Debug information must not change the code.
fn timed_nodes(code: &Code, block: BlockId) -> impl Iterator<Item = &Node> {
    let nodes = code.blocks[block].iter();
    nodes.filter(|node| !matches!(node.action, Action::Debug(_)))
}

/// Finds the lifetimes of the values that share locals, in the order of their starts.
///
/// One pass is enough, because a loop's blocks stay together: a value that is live around a loop
/// lasts until that loop's end.
fn find_lifetimes(function: &Function, code: &Code, order: &Order) -> Vec<Lifetime> {
    let mut block_starts = vec![0];
    for (rank, &block) in order.blocks.iter().enumerate() {
        let duration = 2 * timed_nodes(code, block).count() as u32;
        block_starts.push(block_starts[rank] + duration);
    }
    let mut finder = LifetimeFinder {
        code,
        order,
        block_starts,
        lifetimes: Lifetimes::default(),
    };
    for (rank, &block) in order.blocks.iter().enumerate() {
        let times = (finder.block_starts[rank]..).step_by(2);
        for (time, node) in times.zip(timed_nodes(code, block)) {
            for &operand in &node.operands {
                finder.read(operand, block, time);
            }
            if let Some(result) = node.result {
                finder.write(result, block, time, time + 2);
            }
            if let Action::Terminator { .. } = node.action
                && let [edge] = &function.blocks[block].edges[..]
            {
                finder.write_params(&function.blocks[edge.target].params, edge.target, time);
            }
        }
    }
    finder.lifetimes.list
}

struct LifetimeFinder<'a> {
    code: &'a Code,
    order: &'a Order,
    /// The time at which each block starts, by rank, and then the time at which the last one ends.
    block_starts: Vec<u32>,
    lifetimes: Lifetimes,
}

impl LifetimeFinder<'_> {
    fn read(&mut self, value: ValueId, block: BlockId, time: u32) {
        let Some(lifetime) = self.lifetimes.get_mut(value) else {
            return;
        };
        // A value from outside a loop has to last for all of the loop's iterations.
        let order = self.order;
        let loops = order.loops.around(block);
        let entered = loops.take_while(|&header| order.ranks[header] > lifetime.rank);
        let end = match entered.last() {
            Some(outermost) => self.block_starts[order.loop_ends[outermost] as usize],
            None => time,
        };
        lifetime.end = lifetime.end.max(end);
    }

    /// Records that the jump at `time` gives a block its parameters.
    fn write_params(&mut self, params: &[ValueId], block: BlockId, time: u32) {
        // An iteration may leave a parameter as it is, so that lasts as long as its loop.
        let end = if self.order.is_header(block) {
            self.block_starts[self.order.loop_ends[block] as usize]
        } else {
            time + 2
        };
        for &param in params {
            self.write(param, block, time, end);
        }
    }

    /// Records that the node at `time` writes a value of `block`, which lasts at least until `end`.
    fn write(&mut self, value: ValueId, block: BlockId, time: u32, end: u32) {
        let needs_local = self.code.destinations[value] == Destination::Local;
        if needs_local && Some(value) != self.code.frame_base {
            let rank = self.order.ranks[block];
            let start = time + 1;
            self.lifetimes.add(Lifetime {
                value,
                rank,
                start,
                end,
            });
        }
    }
}
