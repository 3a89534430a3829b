//! Presents selected code to regalloc2.
//!
//! Invariant: blocks are numbered as in [`Order::blocks`], and instructions consecutively through
//! those blocks, leaving out the hidden ones. `rewrite` counts instructions in the same way.

use ir_core::allocated::{Opcode, Simple};
use ir_core::graph::Lists;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, EntityRef};
use regalloc2::{Block, Inst, InstRange, PRegSet, RegClass, VReg};

use crate::machine::MachineContext;
use crate::order::Order;
use crate::register_class::{PerClass, RegisterClass};
use crate::selected::{Selected, SelectedInst, to_preg_set, to_vreg};

/// The function as regalloc2 sees it. All tables are indexed by regalloc2's numbers.
pub(super) struct Input<'a> {
    selected: &'a Selected,
    insts: Vec<&'a SelectedInst>,
    block_insts: Vec<InstRange>,
    successors: Lists<Block>,
    predecessors: Lists<Block>,
    params: Lists<VReg>,
    args: Lists<VReg>,
    is_cold: Vec<bool>,
    allocatable: PerClass<RegSet>,
    /// The size of a spilled float, in units of a spilled integer.
    float_spill_size: usize,
}

impl<'a> Input<'a> {
    pub(super) fn new(selected: &'a Selected, order: &Order, context: MachineContext) -> Self {
        let mut numbers = vec![Block::invalid(); order.cfg.block_count()];
        let mut insts = Vec::with_capacity(selected.insts.len());
        let mut block_insts = Vec::with_capacity(order.blocks.len());
        for (number, &block) in order.blocks.iter().enumerate() {
            numbers[block.index()] = Block::new(number);
            let first = Inst::new(insts.len());
            let all_insts = selected.insts_of(block).iter();
            insts.extend(all_insts.filter(|inst| !inst.is_hidden));
            block_insts.push(InstRange::new(first, Inst::new(insts.len())));
        }

        let blocks = || order.blocks.iter().copied();
        let number = |block: &BlockId| numbers[block.index()];
        let successors = blocks().map(|block| order.cfg.successors(block).iter().map(number));
        let predecessors = blocks().map(|block| order.cfg.predecessors(block).iter().map(number));
        let params = blocks().map(|block| to_vregs(&selected.blocks[block].params));
        let args = blocks().map(|block| to_vregs(&selected.blocks[block].args));
        let is_cold = blocks().map(|block| order.is_cold[block.index()]);
        let word_size = context.target.address_type().bytes();
        Self {
            selected,
            insts,
            block_insts,
            successors: successors.collect(),
            predecessors: predecessors.collect(),
            params: params.collect(),
            args: args.collect(),
            is_cold: is_cold.collect(),
            allocatable: context.machine.allocatable(),
            float_spill_size: (selected.widest_float.bytes() / word_size) as usize,
        }
    }

    fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst.index()].inst.opcode
    }
}

fn to_vregs(registers: &[Reg]) -> impl Iterator<Item = VReg> {
    registers.iter().copied().map(to_vreg)
}

impl regalloc2::Function for Input<'_> {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.block_insts.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.block_insts[block.index()]
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.successors[block.index()]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.params[block.index()]
    }

    fn is_ret(&self, inst: Inst) -> bool {
        match self.opcode(inst) {
            Opcode::Simple(Simple::Return | Simple::Unreachable) => true,
            Opcode::Call { is_tail, .. } => is_tail,
            _ => false,
        }
    }

    fn is_branch(&self, inst: Inst) -> bool {
        match self.opcode(inst) {
            Opcode::Branch(_) => true,
            Opcode::Simple(Simple::Jump | Simple::Table | Simple::Indirect) => true,
            Opcode::Call { handler, .. } => handler.is_some(),
            _ => false,
        }
    }

    // After `split_edges`, a block that passes arguments has only one successor.
    fn branch_blockparams(&self, block: Block, _inst: Inst, _successor: usize) -> &[VReg] {
        &self.args[block.index()]
    }

    fn inst_operands(&self, inst: Inst) -> &[regalloc2::Operand] {
        self.selected.constraints_of(self.insts[inst.index()])
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let clobbers = self.insts[inst.index()].clobbers;
        let mut set = PRegSet::empty();
        if !clobbers.is_empty() {
            for class in RegisterClass::ALL {
                set.union_from(to_preg_set(clobbers & self.allocatable[class], class));
            }
        }
        set
    }

    fn num_vregs(&self) -> usize {
        self.selected.register_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Float {
            self.float_spill_size
        } else {
            1
        }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.is_cold[block.index()]
    }
}
