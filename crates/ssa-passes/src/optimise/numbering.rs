//! Global value numbering, with load forwarding.
//!
//! Operations with the same recipe over equal operands are equal. A load is numbered by its
//! address and by the *version* of memory that it reads: the last write that may have touched it,
//! or the last join of different writes. If that write stored exactly these bytes, the load is the
//! stored value. One walk in reverse postorder sees each value after its operands.
//!
//! A value is only ever replaced by an equal one that dominates it, so nothing moves. The same walk
//! replaces the [`Conditions`] that earlier branches decide.

use ir_core::graph::{Assignment, Cfg, Dominators, Lists, Reach, Reaching};
use ir_core::ssa::{Access, Function, Inst, Opcode, Terminator};
use ir_core::{BlockId, EntityRef, Op, PrimaryMap, Recipe, SecondaryMap, Type, ValueId, Values};
use rustc_hash::FxHashMap;

use super::Context;
use super::conditions::{Conditions, Leaders, Point};
use super::memory::{Base, Region, Write};

/// A load looks back past at most this many stores to other memory.
const MAX_SKIPPED_STORES: usize = 24;

/// All of memory is one key of [`Reaching`].
const MEMORY: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct WriteId(u32);
cranelift_entity::entity_impl!(WriteId);

type Version = Reach<WriteId>;

/// What makes two values equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Operation(Type, Recipe),
    Load(Region, Version),
}

/// The latest value with some key.
#[derive(Clone, Copy)]
struct Available {
    value: ValueId,
    block: BlockId,
    /// How many calls the walk had passed at its definition.
    call_count: u32,
}

struct Numbering<'a> {
    context: Context<'a>,
    dominators: &'a Dominators,
    available: FxHashMap<Key, Available>,
    /// For a value that is cheaper to compute again than to reuse, the first that equals it.
    leaders: Leaders,
    conditions: Conditions<'a>,
    has_decided: bool,
    /// Each write that the walk has passed, and the version of memory before it.
    writes: PrimaryMap<WriteId, (Write, Version)>,
    version: Version,
    block: BlockId,
    call_count: u32,
}

/// Returns whether any condition was decided.
pub(super) fn number_values(function: &mut Function, context: Context) -> bool {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let last_writes = last_writes(function, cfg.reverse_postorder());
    let versions = Reaching::new(&cfg, &dominators, MEMORY + 1, &last_writes);
    let mut numbering = Numbering {
        context,
        dominators: &dominators,
        available: FxHashMap::default(),
        leaders: SecondaryMap::new(),
        conditions: Conditions::new(&dominators),
        has_decided: false,
        writes: PrimaryMap::new(),
        version: Reach::Nothing,
        block: BlockId::ENTRY,
        call_count: 0,
    };
    // Memory on entry is a version of its own.
    let initial = numbering.writes.push((Write::Anything, Reach::Nothing));
    for &block in cfg.reverse_postorder() {
        numbering.block = block;
        numbering.version = match block {
            BlockId::ENTRY => Reach::Value(initial),
            _ => versions.at_entry(block, MEMORY),
        };
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain_mut(|inst| numbering.visit(inst, function));
        function.blocks[block].insts = insts;
        numbering.visit_branch(function, &cfg);
    }
    numbering.has_decided
}

/// Numbers the writes as the walk will, and gives each block's last one.
fn last_writes(function: &Function, order: &[BlockId]) -> Lists<Assignment<WriteId>> {
    let mut last = vec![None; function.blocks.len()];
    let mut latest = WriteId(0);
    last[BlockId::ENTRY.index()] = Some(latest);
    for &block in order {
        for inst in &function.blocks[block].insts {
            if Write::of(inst, function).is_some() {
                latest = WriteId(latest.0 + 1);
                last[block.index()] = Some(latest);
            }
        }
    }
    let as_assignment = |write| Assignment {
        key: MEMORY,
        value: Some(write),
    };
    last.iter().map(|write| write.map(as_assignment)).collect()
}

impl Numbering<'_> {
    /// Returns whether the instruction is still needed.
    fn visit(&mut self, inst: &mut Inst, function: &mut Function) -> bool {
        inst.resolve_copies(&mut function.values);
        if let Some(write) = Write::of(inst, function) {
            self.record_write(write);
            self.call_count += u32::from(matches!(inst.opcode, Opcode::Call(_)));
            return true;
        }
        let values = &mut function.values;
        let equal = match (&inst.opcode, inst.results(), inst.args()) {
            (Opcode::Compute, &[result], _) => {
                let decided = self.decide(result, values);
                decided.or_else(|| self.equal_operation(result, values))
            }
            (Opcode::Load(Access::PLAIN), &[result], &[address]) => {
                self.equal_load(result, address, values)
            }
            _ => None,
        };
        let Some(equal) = equal else { return true };
        values.replace(inst.results()[0], equal);
        false
    }

    /// Decides the branch that ends the block, or else learns what each of its edges shows.
    fn visit_branch(&mut self, function: &mut Function, cfg: &Cfg) {
        let block = &mut function.blocks[self.block];
        let values = &mut function.values;
        let Terminator::Branch(condition) = &mut block.terminator else {
            return;
        };
        *condition = values.resolve(*condition);
        if let Some(constant) = self.decide(*condition, values) {
            *condition = constant;
            return;
        }
        for (edge, holds) in block.edges.iter().zip([true, false]) {
            if cfg.predecessors(edge.target).len() == 1 {
                let at = Point {
                    block: edge.target,
                    leaders: &self.leaders,
                };
                self.conditions.learn(*condition, holds, at, values);
            }
        }
    }

    /// The constant that a condition comes to in this block, if earlier branches decide it.
    fn decide(&mut self, value: ValueId, values: &mut Values) -> Option<ValueId> {
        if values.ty(value) != Type::BOOL {
            return None;
        }
        let at = Point {
            block: self.block,
            leaders: &self.leaders,
        };
        let holds = self.conditions.decide(value, at, values)?;
        self.has_decided = true;
        Some(values.constant(Type::BOOL, holds.into()))
    }

    fn leader(&self, value: ValueId) -> ValueId {
        self.leaders[value].unwrap_or(value)
    }

    /// The same region, named so that equal addresses compare equal.
    fn canonical(&self, mut region: Region) -> Region {
        if let Base::Value(pointer) = &mut region.base {
            *pointer = self.leader(*pointer);
        }
        region
    }

    fn record_write(&mut self, mut write: Write) {
        if let Write::Store { region, .. } = &mut write {
            *region = self.canonical(*region);
        }
        self.version = Reach::Value(self.writes.push((write, self.version)));
    }

    /// The earlier value with a key, if it dominates the current instruction.
    fn look_up(&self, key: Key) -> Option<Available> {
        let earlier = *self.available.get(&key)?;
        let dominates = self.dominators.dominates(earlier.block, self.block);
        dominates.then_some(earlier)
    }

    fn offer(&mut self, key: Key, value: ValueId) {
        let available = Available {
            value,
            block: self.block,
            call_count: self.call_count,
        };
        self.available.insert(key, available);
    }

    /// An earlier value that can replace an operation's result. A cheap operation is shared only
    /// within its block and between two calls.
    fn equal_operation(&mut self, result: ValueId, values: &Values) -> Option<ValueId> {
        let recipe = values.recipe(result);
        let over_leaders = recipe.map_operands(|operand| self.leader(operand));
        let key = Key::Operation(values.ty(result), over_leaders);
        let Some(earlier) = self.look_up(key) else {
            self.offer(key, result);
            return None;
        };
        let is_nearby = earlier.block == self.block && earlier.call_count == self.call_count;
        if is_nearby || !is_cheap(recipe) {
            return Some(earlier.value);
        }
        self.leaders[result] = Some(self.leader(earlier.value));
        None
    }

    /// The stored value, or the result of an earlier load, that a load would give.
    fn equal_load(
        &mut self,
        result: ValueId,
        address: ValueId,
        values: &Values,
    ) -> Option<ValueId> {
        let region = self.canonical(Region::at(address, values.ty(result), values));
        let mut version = self.version;
        for _ in 0..MAX_SKIPPED_STORES {
            let Reach::Value(id) = version else { break };
            let (write, before) = self.writes[id];
            let Write::Store {
                region: stored,
                value,
            } = write
            else {
                break;
            };
            if stored == region {
                return Some(value);
            }
            if stored.may_overlap(region, self.context.symbols) {
                break;
            }
            version = before;
        }
        let key = Key::Load(region, version);
        if let Some(earlier) = self.look_up(key) {
            return Some(earlier.value);
        }
        self.offer(key, result);
        None
    }
}

/// Whether an operation costs less than a register that holds its result for long. Most of these
/// fold into an address or a branch, but only within their own block.
fn is_cheap(recipe: Recipe) -> bool {
    let Recipe::Op(op, _) = recipe else {
        return true;
    };
    op.is_comparison() || matches!(op, Op::Add | Op::Shl | Op::Trunc | Op::ZExt | Op::SExt)
}
