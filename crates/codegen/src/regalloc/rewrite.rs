//! Applies an allocation: lays out the blocks, replaces virtual registers, and inserts moves.
//!
//! Invariant: no virtual register is left in the result, and its blocks are in layout order.

use ir_core::allocated::{self, Opcode, Operand, Simple};
use ir_core::source::PositionId;
use ir_core::target::Target;
use ir_core::{BlockId, EntityRef, PrimaryMap, SecondaryMap, Slot, SlotId, SlotRole, Type, ssa};

use super::allocation::{Allocation, Location, Move, Phase};
use super::hoist::{EdgeBlock, hoist};
use super::slots::Slots;
use crate::order::Order;
use crate::register_class::PerClass;
use crate::selected::{Selected, SelectedInst, Virtual};

pub(super) fn apply(
    mut function: ssa::Function,
    mut selected: Selected,
    order: &Order,
    allocation: &Allocation,
    slots: &Slots,
    target: &Target,
) -> allocated::Function {
    let layout = Layout::of(&function, order);
    let blocks = empty_blocks(&mut function, &selected, order, &layout);
    let move_types = PerClass {
        integer: target.address_type(),
        float: selected.widest_float,
    };
    let first_slot = function.frame.slots.len();
    for &class in &slots.classes {
        let size = move_types[class].bytes();
        let slot = Slot::new(SlotRole::Spill, size.into(), size);
        function.frame.slots.push(slot);
    }
    let mut rewriter = Rewriter {
        function: allocated::Function {
            header: function.header,
            values: function.values,
            frame: function.frame,
            blocks,
            operands: std::mem::take(&mut selected.operands),
        },
        locations: &allocation.locations,
        moves: &allocation.moves,
        next: 0,
        slots,
        first_slot,
        move_types,
    };
    for &block in &order.blocks {
        let insts = rewriter.rewrite_block(&selected, block);
        rewriter.function.blocks[layout.new_ids[block]].insts = insts;
    }

    let mut function = rewriter.function;
    for &edge in &allocation.edge_blocks {
        let block = layout.new_ids[edge.block];
        let branch = layout.new_ids[edge.branch];
        hoist(
            &mut function,
            EdgeBlock {
                block,
                branch,
                ..edge
            },
        );
    }
    let unreachable_blocks = &layout.blocks[order.blocks.len()..];
    for &block in unreachable_blocks {
        let trap = function.inst(Opcode::Simple(Simple::Unreachable), Type::I64, &[], None);
        function.blocks[layout.new_ids[block]].insts.push(trap);
    }
    function
}

/// The order of the blocks in the code.
struct Layout {
    /// The reachable SSA blocks, and then the unreachable ones whose label still needs an address.
    blocks: Vec<BlockId>,
    /// For each SSA block, its id in the allocated function.
    new_ids: SecondaryMap<BlockId, BlockId>,
}

impl Layout {
    fn of(function: &ssa::Function, order: &Order) -> Self {
        let mut blocks = order.layout();
        for (id, block) in &function.blocks {
            if block.label.is_some() && !order.cfg.is_reachable(id) {
                blocks.push(id);
            }
        }
        let mut new_ids = SecondaryMap::with_default(BlockId::ENTRY);
        for (index, &block) in blocks.iter().enumerate() {
            new_ids[block] = BlockId::new(index);
        }
        Self { blocks, new_ids }
    }
}

/// Takes the blocks out of the SSA function, and makes allocated ones that lack only instructions.
fn empty_blocks(
    function: &mut ssa::Function,
    selected: &Selected,
    order: &Order,
    layout: &Layout,
) -> PrimaryMap<BlockId, allocated::Block> {
    let premises = function.premises(&order.cfg);
    let mut blocks = PrimaryMap::with_capacity(layout.blocks.len());
    for &id in &layout.blocks {
        let mut block = std::mem::take(&mut function.blocks[id]);
        for edge in &mut block.edges {
            edge.target = layout.new_ids[edge.target];
        }
        if selected.blocks[id].swaps_edges {
            block.edges.swap(0, 1);
        }
        blocks.push(allocated::Block {
            label: block.label,
            premise: premises[id],
            is_aligned: false,
            frequency: order.frequencies[id.index()],
            is_synthetic: block.is_synthetic,
            params: block.params,
            insts: Vec::new(),
            edges: block.edges,
        });
    }
    blocks
}

/// Walks the instructions in the allocator's order, consuming its moves as it goes.
struct Rewriter<'a> {
    function: allocated::Function,
    locations: &'a [Location],
    /// The allocator's moves that are not yet inserted, in order.
    moves: &'a [Move],
    /// The allocator's number for the next instruction that is not hidden from it.
    next: u32,
    slots: &'a Slots,
    /// The index in the frame of the first spill slot.
    first_slot: usize,
    /// The type at which a register of each class is moved and spilled.
    move_types: PerClass<Type>,
}

impl Rewriter<'_> {
    fn rewrite_block(&mut self, selected: &Selected, block: BlockId) -> Vec<allocated::Inst> {
        let selected_insts = selected.insts_of(block);
        // Most blocks get a move or two.
        let mut insts = Vec::with_capacity(selected_insts.len() + 2);
        for selected_inst in selected_insts {
            let inst = &selected_inst.inst;
            // What marks a point of the source goes before any moves, which may then begin a statement.
            let is_mark = matches!(
                inst.opcode,
                Opcode::Bind(_) | Opcode::Label(_) | Opcode::Simple(Simple::Statement)
            );
            if !is_mark && !inst.is_folded_load() {
                self.insert_moves_before(inst, &mut insts);
            }
            if !selected_inst.is_hidden {
                self.replace_virtual_registers(selected_inst);
                self.next += 1;
            }
            insts.push(inst.clone());
        }
        insts
    }

    /// Appends the moves that have to run before `inst`.
    fn insert_moves_before(&mut self, inst: &allocated::Inst, insts: &mut Vec<allocated::Inst>) {
        while let [next, rest @ ..] = self.moves
            && next.before == self.next
        {
            self.moves = rest;
            // A move has no source position of its own. But one that sets up an operand comes
            // after the bindings that precede its instruction, so it counts as part of that.
            let sets_up_operand =
                next.phase == Phase::Operands && inst.opcode != Opcode::Simple(Simple::Jump);
            let position = if sets_up_operand { inst.position } else { None };
            insts.push(self.make_move(next, position));
        }
    }

    fn make_move(&mut self, next: &Move, position: Option<PositionId>) -> allocated::Inst {
        let to = match next.to {
            Location::Register(register) => Operand::Result(register, None),
            slot => Operand::Slot(self.spill_slot(slot)),
        };
        let from = match next.from {
            Location::Register(register) => Operand::Register(register),
            slot => Operand::Slot(self.spill_slot(slot)),
        };
        let opcode = Opcode::Simple(Simple::Move);
        let ty = self.move_types[next.class];
        self.function.inst(opcode, ty, &[to, from], position)
    }

    /// Replaces each virtual register of an instruction with its physical register or spill slot.
    fn replace_virtual_registers(&mut self, selected: &SelectedInst) {
        let mut locations = self.locations[selected.mentions.start as usize..].iter();
        for index in selected.inst.operands.clone() {
            let mut operand = self.function.operands[index as usize];
            let mut spill_slot = None;
            operand.for_each_register(|register| {
                if Virtual::named(*register).is_none() {
                    return;
                }
                match *locations.next().expect("each mention has a location") {
                    Location::Register(physical) => *register = physical,
                    slot => spill_slot = Some(self.spill_slot(slot)),
                }
            });
            self.function.operands[index as usize] = spill_slot.map_or(operand, Operand::Slot);
        }
    }

    /// The frame slot for a location that is not a register.
    fn spill_slot(&self, location: Location) -> SlotId {
        SlotId::new(self.first_slot + self.slots.index_of(location))
    }
}
