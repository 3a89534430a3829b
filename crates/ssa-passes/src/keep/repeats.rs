//! Removes each store that gives a mirror the value which it already holds.
//!
//! Optimised IR binds a variable again wherever paths join, although each path has just stored the
//! value that it brings. In a loop that would be a second store on every pass.

use ir_core::graph::{Assignment, Cfg, Dominators, Join, Lists, Reach, Reaching};
use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{BlockId, EntityRef, Recipe, SecondaryMap, SlotId, ValueId};

/// Looks only at the slots from `first_mirror` on, each of which is always written whole.
pub(super) fn remove_repeated_stores(function: &mut Function, first_mirror: SlotId) {
    let cfg = function.cfg();
    let as_assignment = |(slot, value): (SlotId, ValueId)| Assignment {
        key: slot.index(),
        value: Some(value),
    };
    let stores = function.blocks.values().map(|block| {
        let insts = block.insts.iter();
        insts
            .filter_map(|inst| mirror_store(inst, function, first_mirror))
            .map(as_assignment)
    });
    let slot_count = function.frame.slots.len();
    let reaching = Reaching::bounded(&cfg, &Dominators::new(&cfg), slot_count, &stores.collect());
    let params = Params::new(function, &cfg);

    // The last value that each mirror was given, and the block in which it was.
    let mut latest = SecondaryMap::<SlotId, Option<(BlockId, ValueId)>>::new();
    for &block in cfg.reverse_postorder() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|inst| {
            let Some((slot, value)) = mirror_store(inst, function, first_mirror) else {
                return true;
            };
            let is_repeat = match latest[slot] {
                Some((stored_in, stored)) if stored_in == block => stored == value,
                _ => match reaching.at_entry(block, slot.index()) {
                    Reach::Nothing => false,
                    Reach::Value(stored) => stored == value,
                    Reach::Join(join) => params.is_param_for(value, reaching.join(join), function),
                },
            };
            latest[slot] = Some((block, value));
            !is_repeat
        });
        function.blocks[block].insts = insts;
    }
}

/// The slot and the value of a store to a mirror.
fn mirror_store(
    inst: &Inst,
    function: &Function,
    first_mirror: SlotId,
) -> Option<(SlotId, ValueId)> {
    let (Opcode::Store(_), &[value, address]) = (&inst.opcode, inst.args()) else {
        return None;
    };
    let Recipe::Slot(slot, _) = function.values.recipe(address) else {
        return None;
    };
    (slot >= first_mirror).then_some((slot, value))
}

/// An index of the blocks' parameters and their arguments, since a block may have very many.
struct Params {
    /// The block of each parameter, and its index there.
    places: SecondaryMap<ValueId, Option<(BlockId, usize)>>,
    /// The edges into each block, in the order of its predecessors. Each is its source, and its
    /// index there.
    incoming: Lists<(BlockId, usize)>,
}

impl Params {
    fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut places = SecondaryMap::new();
        let mut edges = Vec::new();
        for &id in cfg.reverse_postorder() {
            let block = &function.blocks[id];
            for (index, &param) in block.params.iter().enumerate() {
                places[param] = Some((id, index));
            }
            for (index, edge) in block.edges.iter().enumerate() {
                edges.push((edge.target.index(), (id, index)));
            }
        }
        let incoming = Lists::grouped(cfg.block_count(), edges.iter().copied());
        Self { places, incoming }
    }

    /// Whether a value is the block parameter that each edge gives what it has left in the mirror.
    fn is_param_for(&self, value: ValueId, join: &Join<ValueId>, function: &Function) -> bool {
        let Some((block, index)) = self.places[value] else {
            return false;
        };
        let edges = self.incoming[block.index()].iter();
        let arguments = edges.map(|&(from, edge)| function.blocks[from].edges[edge].args[index]);
        block == join.block
            && arguments
                .map(Reach::Value)
                .eq(join.incoming.iter().copied())
    }
}
