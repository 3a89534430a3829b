//! Verifies an allocation with regalloc2's checker, which shares no logic with the allocator.
//!
//! That checker runs the code on symbols, and proves that each input finds its virtual register
//! where the allocation says. It leaves out whether results overlap what they must not, so that is
//! checked here.

use ir_core::allocated::{Opcode, Simple};
use ir_core::graph::Lists;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, EntityRef};
use regalloc2::{
    Block, Edit, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos,
    Output, PReg, PRegSet, ProgPoint, RegClass, SpillSlot, VReg,
};

use super::allocation::{Allocation, Location};
use super::code::Code;
use super::slots::Slots;
use crate::machine::Constraint;
use crate::register_class::RegisterClass;
use crate::selected::{Mention, Virtual};

pub(super) fn check(code: &Code, allocation: &Allocation, slots: &Slots) {
    for inst in 0..code.insts.len() as u32 {
        check_overlaps(code, inst, &allocation.locations[code.mention_range(inst)]);
    }
    let input = Input::new(code);
    let by_class = |class| to_preg_set(code.registers.by_class[class], class);
    let [integers, floats] = RegisterClass::ALL.map(by_class);
    let environment = MachineEnv {
        preferred_regs_by_class: [integers, floats, PRegSet::empty()],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let mut checker = regalloc2::checker::Checker::new(&input, &environment);
    checker.prepare(&to_output(code, allocation, slots));
    checker.run().expect("the allocation is correct");
}

/// Checks that each register is one that the function may use, that results differ, and that a
/// result which is written early overwrites no other input.
fn check_overlaps(code: &Code, inst: u32, locations: &[Location]) {
    let mentions = code.mentions(inst);
    for (index, (mention, &location)) in mentions.iter().zip(locations).enumerate() {
        let allowed = code.registers.by_class[code.class(mention.register)];
        let is_allowed = location
            .register()
            .is_none_or(|each| allowed.contains(each));
        assert!(is_allowed || mention.constraint.fixed().is_some());
        if !mention.is_result {
            continue;
        }
        for other in (0..mentions.len()).filter(|&other| other != index) {
            let may_overlap = match mention.constraint {
                _ if mentions[other].is_result => false,
                Constraint::EarlyClobber => false,
                Constraint::TiedTo(input) => mentions[input].register == mentions[other].register,
                _ => true,
            };
            let overlaps = locations[other] == location;
            assert!(may_overlap || !overlaps, "{mentions:?} in {locations:?}");
        }
    }
}

fn to_class(class: RegisterClass) -> RegClass {
    match class {
        RegisterClass::Integer => RegClass::Int,
        RegisterClass::Float => RegClass::Float,
    }
}

fn to_preg(register: Reg, class: RegisterClass) -> PReg {
    PReg::new(register.index(), to_class(class))
}

fn to_preg_set(registers: RegSet, class: RegisterClass) -> PRegSet {
    registers.iter().map(|each| to_preg(each, class)).collect()
}

fn to_vreg(code: &Code, register: Virtual) -> VReg {
    VReg::new(register.index(), to_class(code.class(register)))
}

fn to_operand(code: &Code, mention: &Mention) -> Operand {
    let kind = match mention.is_result {
        true => OperandKind::Def,
        false => OperandKind::Use,
    };
    let timing = match (mention.constraint, kind) {
        (Constraint::EarlyClobber, _) => OperandPos::Early,
        (Constraint::LateUse, _) | (_, OperandKind::Def) => OperandPos::Late,
        (_, OperandKind::Use) => OperandPos::Early,
    };
    let allowed = match mention.constraint {
        Constraint::RegisterOrSlot => OperandConstraint::Any,
        Constraint::Fixed(register) => {
            OperandConstraint::FixedReg(to_preg(register, code.class(mention.register)))
        }
        Constraint::TiedTo(input) => OperandConstraint::Reuse(input),
        Constraint::Register | Constraint::EarlyClobber | Constraint::LateUse => {
            OperandConstraint::Reg
        }
    };
    Operand::new(to_vreg(code, mention.register), allowed, kind, timing)
}

fn to_output(code: &Code, allocation: &Allocation, slots: &Slots) -> Output {
    let translate = |location, class| match location {
        Location::Register(register) => regalloc2::Allocation::reg(to_preg(register, class)),
        slot => regalloc2::Allocation::stack(SpillSlot::new(slots.index_of(slot))),
    };
    let mut output = Output::default();
    for inst in 0..code.insts.len() as u32 {
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        for index in code.mention_range(inst) {
            let class = code.class(code.selected.mentions[index].register);
            let location = allocation.locations[index];
            output.allocs.push(translate(location, class));
        }
    }
    for each in &allocation.moves {
        let to = translate(each.to, each.class);
        let from = translate(each.from, each.class);
        let point = ProgPoint::before(Inst::new(each.before as usize));
        output.edits.push((point, Edit::Move { from, to }));
    }
    output
}

/// The function in regalloc2's terms. Blocks are numbered as in `Order::blocks`.
struct Input<'a> {
    code: &'a Code<'a>,
    successors: Lists<Block>,
    predecessors: Lists<Block>,
    params: Lists<VReg>,
    args: Lists<VReg>,
    operands: Lists<Operand>,
}

impl<'a> Input<'a> {
    fn new(code: &'a Code) -> Self {
        let cfg = &code.order.cfg;
        let blocks = || code.order.blocks.iter().copied();
        let mut numbers = vec![Block::invalid(); cfg.block_count()];
        for (number, block) in blocks().enumerate() {
            numbers[block.index()] = Block::new(number);
        }
        let number = |block: &BlockId| numbers[block.index()];
        let vreg = |register| to_vreg(code, register);
        let operand = |mention| to_operand(code, mention);
        let successors = blocks().map(|block| cfg.successors(block).iter().map(number));
        let predecessors = blocks().map(|block| cfg.predecessors(block).iter().map(number));
        let insts = 0..code.insts.len() as u32;
        let operands = insts.map(|inst| code.mentions(inst).iter().map(operand));
        Self {
            code,
            successors: successors.collect(),
            predecessors: predecessors.collect(),
            params: blocks().map(|block| code.params(block).map(vreg)).collect(),
            args: blocks().map(|block| code.args(block).map(vreg)).collect(),
            operands: operands.collect(),
        }
    }

    fn opcode(&self, inst: Inst) -> Opcode {
        self.code.opcode(inst.raw_u32())
    }
}

impl regalloc2::Function for Input<'_> {
    fn num_insts(&self) -> usize {
        self.code.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.code.order.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.code.blocks[self.code.order.blocks[block.index()]].insts;
        let [start, end] = [insts.start, insts.end].map(|inst| Inst::new(inst as usize));
        InstRange::new(start, end)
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
        &self.operands[inst.index()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let clobbers = self.code.inst(inst.raw_u32()).clobbers;
        let mut set = PRegSet::empty();
        for class in RegisterClass::ALL {
            let allocatable = self.code.registers.by_class[class];
            set.union_from(to_preg_set(clobbers & allocatable, class));
        }
        set
    }

    fn num_vregs(&self) -> usize {
        self.code.register_count()
    }

    fn spillslot_size(&self, _class: RegClass) -> usize {
        1
    }
}
