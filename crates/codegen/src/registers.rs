//! Runs regalloc2 over selected instructions, and turns its answer into allocated code.

use std::cell::RefCell;

use ir_core::allocated::{self, Opcode, Operand, Simple};
use ir_core::graph::Lists;
use ir_core::target::{Reg, RegSet};
use ir_core::{BlockId, EntityRef, SecondaryMap, Slot, SlotId, SlotRole, Type, ssa};
use regalloc2::{
    Allocation, Block, Edit, Inst, InstRange, MachineEnv, Output, PReg, PRegSet, ProgPoint,
    RegClass, VReg,
};

use crate::Backend;
use crate::order::Order;
use crate::select::{Selected, SelectedInst, is_virtual};

/// In instructions.
const HUGE_FUNCTION: usize = 10_000;

pub(crate) fn physical(register: Reg, class: RegClass) -> PReg {
    PReg::new(register.index(), class)
}

fn physical_set(registers: RegSet, allocatable: [RegSet; 2]) -> PRegSet {
    let of_class = |(members, class): (RegSet, _)| {
        (registers & members)
            .iter()
            .map(move |register| physical(register, class))
    };
    allocatable
        .into_iter()
        .zip([RegClass::Int, RegClass::Float])
        .flat_map(of_class)
        .collect()
}

pub(crate) fn allocate(
    mut function: ssa::Function,
    selected: Selected,
    order: &Order,
    backend: Backend,
    check: bool,
) -> allocated::Function {
    thread_local!(static SCRATCH: RefCell<regalloc2::Ctx> = RefCell::default());
    let is_call = |selected: &SelectedInst| {
        matches!(selected.inst.opcode, Opcode::Call { is_tail: false, .. })
    };
    let header = &mut function.header;
    header.wants_frame_pointer |=
        header.wants_frame_pointer_unless_leaf && selected.insts.iter().any(is_call);
    let environment = environment(&function, selected.widest_float, backend);
    let input = Input::new(&selected, order, backend);
    let options = regalloc2::RegallocOptions {
        validate_ssa: check,
        ..Default::default()
    };
    let output = SCRATCH.with_borrow_mut(|scratch| {
        let output = regalloc2::run_with_ctx(&input, &environment, &options, scratch)
            .expect("selected code can be allocated")
            .clone();
        // The allocator clears its tables whole and often, so huge ones would slow every later function down.
        if input.insts.len() > HUGE_FUNCTION {
            *scratch = Default::default();
        }
        output
    });
    if check {
        let mut checker = regalloc2::checker::Checker::new(&input, &environment);
        checker.prepare(&output);
        checker.run().expect("the allocation is right");
    }
    apply(function, selected, order, &output, backend)
}

/// Registers that need no saving are tried first. One too narrow for some float of the function is not used.
fn environment(function: &ssa::Function, widest_float: Type, backend: Backend) -> MachineEnv {
    let (target, allocatable) = (backend.target, backend.machine.allocatable());
    let convention = &target.conventions[function.header.convention];
    let narrow = allocatable[1]
        .iter()
        .filter(|&float| u32::from(target.registers[float].bits) < widest_float.bits());
    let reserved = narrow
        .chain(
            target
                .frame_pointer
                .filter(|_| function.header.wants_frame_pointer),
        )
        .collect();
    let costly = convention.preserved | convention.spilled_on_entry.iter().copied().collect();
    let by_class = |choose: &dyn Fn(RegSet) -> RegSet| {
        let [integers, floats] =
            allocatable.map(|class| physical_set(choose(class - reserved), allocatable));
        [integers, floats, PRegSet::empty()]
    };
    MachineEnv {
        preferred_regs_by_class: by_class(&|class| class - costly),
        non_preferred_regs_by_class: by_class(&|class| class & costly),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

/// The function as regalloc2 sees it: blocks numbered in order, and no debug information.
struct Input<'a> {
    selected: &'a Selected,
    insts: Vec<&'a SelectedInst>,
    ranges: Vec<InstRange>,
    successors: Lists<Block>,
    predecessors: Lists<Block>,
    params: Lists<VReg>,
    args: Lists<VReg>,
    is_cold: Vec<bool>,
    allocatable: [RegSet; 2],
}

impl<'a> Input<'a> {
    fn new(selected: &'a Selected, order: &Order, backend: Backend) -> Self {
        let mut numbers = vec![Block::invalid(); order.cfg.block_count()];
        let (mut insts, mut ranges) = (Vec::with_capacity(selected.insts.len()), Vec::new());
        for (number, &block) in order.blocks.iter().enumerate() {
            numbers[block.index()] = Block::new(number);
            let first = Inst::new(insts.len());
            insts.extend(
                selected.insts[selected.blocks[block].insts.clone()]
                    .iter()
                    .filter(|inst| inst.clobbers.is_some()),
            );
            ranges.push(InstRange::new(first, Inst::new(insts.len())));
        }
        let (blocks, number) = (order.blocks.iter(), |block: &BlockId| {
            numbers[block.index()]
        });
        Self {
            selected,
            insts,
            ranges,
            successors: blocks
                .clone()
                .map(|&block| order.cfg.successors(block).iter().map(number))
                .collect(),
            predecessors: blocks
                .clone()
                .map(|&block| order.cfg.predecessors(block).iter().map(number))
                .collect(),
            params: blocks
                .clone()
                .map(|&block| selected.blocks[block].params())
                .collect(),
            args: blocks
                .clone()
                .map(|&block| selected.blocks[block].args())
                .collect(),
            is_cold: blocks.map(|block| order.is_cold[block.index()]).collect(),
            allocatable: backend.machine.allocatable(),
        }
    }
}

impl regalloc2::Function for Input<'_> {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.ranges.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.ranges[block.index()]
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
        let opcode = self.insts[inst.index()].inst.opcode;
        matches!(
            opcode,
            Opcode::Simple(Simple::Return | Simple::Unreachable)
                | Opcode::Call { is_tail: true, .. }
        )
    }

    fn is_branch(&self, inst: Inst) -> bool {
        let opcode = self.insts[inst.index()].inst.opcode;
        matches!(
            opcode,
            Opcode::Branch(_) | Opcode::Simple(Simple::Jump | Simple::Table | Simple::Indirect)
        ) || matches!(
            opcode,
            Opcode::Call {
                handler: Some(_),
                ..
            }
        )
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.args[block.index()]
    }

    fn inst_operands(&self, inst: Inst) -> &[regalloc2::Operand] {
        let range = &self.insts[inst.index()].constraints;
        &self.selected.constraints[range.start as usize..range.end as usize]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        match self.insts[inst.index()].clobbers {
            Some(clobbers) if !clobbers.is_empty() => physical_set(clobbers, self.allocatable),
            _ => PRegSet::empty(),
        }
    }

    fn num_vregs(&self) -> usize {
        self.selected.register_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Float {
            self.selected.widest_float.bytes() as usize / 8
        } else {
            1
        }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.is_cold[block.index()]
    }
}

fn apply(
    mut function: ssa::Function,
    selected: Selected,
    order: &Order,
    output: &Output,
    backend: Backend,
) -> allocated::Function {
    let mut layout = order.layout();
    let is_orphan =
        |&block: &BlockId| !order.cfg.is_reachable(block) && function.blocks[block].label.is_some();
    layout.extend(function.blocks.keys().filter(is_orphan));
    let mut renamed = SecondaryMap::with_default(BlockId::ENTRY);
    for (index, &block) in layout.iter().enumerate() {
        renamed[block] = BlockId::new(index);
    }
    let premises = function.premises(&order.cfg);
    let describe = |&id: &BlockId| {
        let block = std::mem::take(&mut function.blocks[id]);
        let (label, params, mut edges) = (block.label, block.params, block.edges);
        edges
            .iter_mut()
            .for_each(|edge| edge.target = renamed[edge.target]);
        if selected.blocks[id].swaps_edges {
            edges.swap(0, 1);
        }
        let is_aligned = order.loops.innermost(id) == Some(id) && !order.is_cold[id.index()];
        allocated::Block {
            label,
            premise: premises[id],
            is_aligned,
            params,
            insts: Vec::new(),
            edges,
        }
    };
    let blocks = layout.iter().map(describe).collect();
    let ssa::Function {
        header,
        values,
        frame,
        ..
    } = function;
    let mut rewriter = Rewriter {
        function: allocated::Function {
            header,
            values,
            frame,
            blocks,
            operands: selected.operands,
        },
        output,
        edits: &output.edits,
        next: Inst::new(0),
        spill_slots: vec![None; output.num_spillslots],
        move_types: [backend.target.address_type(), selected.widest_float],
    };
    for &block in &order.blocks {
        let insts = rewriter.block(
            &selected.insts[selected.blocks[block].insts.clone()],
            &selected.constraints,
        );
        rewriter.function.blocks[renamed[block]].insts = insts;
    }
    for &orphan in &layout[order.blocks.len()..] {
        let trap =
            rewriter
                .function
                .inst(Opcode::Simple(Simple::Unreachable), Type::I64, &[], None);
        rewriter.function.blocks[renamed[orphan]].insts.push(trap);
    }
    rewriter.function
}

struct Rewriter<'a> {
    function: allocated::Function,
    output: &'a Output,
    /// The moves not yet placed.
    edits: &'a [(ProgPoint, Edit)],
    /// The allocator's number for the next instruction that it saw.
    next: Inst,
    spill_slots: Vec<Option<SlotId>>,
    move_types: [Type; 2],
}

impl Rewriter<'_> {
    /// Bindings go before any moves, so that they hold as early as they can.
    fn block(
        &mut self,
        selected: &[SelectedInst],
        constraints: &[regalloc2::Operand],
    ) -> Vec<allocated::Inst> {
        let mut insts = Vec::with_capacity(selected.len() + 2);
        for SelectedInst {
            inst,
            constraints: range,
            clobbers,
        } in selected
        {
            if !matches!(inst.opcode, Opcode::Bind(_) | Opcode::Label(_)) {
                self.place_moves(&mut insts, inst);
            }
            if clobbers.is_some() {
                self.assign(inst, &constraints[range.start as usize..range.end as usize]);
                self.next = self.next.next();
            }
            insts.push(inst.clone());
        }
        insts
    }

    /// A move stands for nothing in the source. But one that prepares for an instruction comes after the
    /// bindings before that instruction, so it is counted as part of it.
    fn place_moves(&mut self, insts: &mut Vec<allocated::Inst>, before: &allocated::Inst) {
        let limit = ProgPoint::before(self.next);
        while let Some(((point, Edit::Move { from, to }), rest)) =
            self.edits.split_first().filter(|(edit, _)| edit.0 <= limit)
        {
            self.edits = rest;
            let class = from
                .as_reg()
                .or(to.as_reg())
                .expect("no move goes from slot to slot")
                .class();
            let operands = [
                self.operand(*to, class, true),
                self.operand(*from, class, false),
            ];
            let position = before
                .position
                .filter(|_| *point == limit && before.opcode != Opcode::Simple(Simple::Jump));
            let ty = self.move_types[usize::from(class == RegClass::Float)];
            insts.push(
                self.function
                    .inst(Opcode::Simple(Simple::Move), ty, &operands, position),
            );
        }
    }

    fn assign(&mut self, inst: &allocated::Inst, constraints: &[regalloc2::Operand]) {
        let mut answers = self.output.inst_allocs(self.next).iter().zip(constraints);
        for index in inst.operands.clone() {
            let mut operand = self.function.operands[index as usize];
            let mut spilled = None;
            operand.for_each_register(|register| {
                if is_virtual(*register) {
                    let (&allocation, constraint) = answers
                        .next()
                        .expect("each virtual register has an allocation");
                    match self.operand(allocation, constraint.class(), false) {
                        Operand::Register(real) => *register = real,
                        slot => spilled = Some(slot),
                    }
                }
            });
            self.function.operands[index as usize] = spilled.unwrap_or(operand);
        }
    }

    fn operand(&mut self, allocation: Allocation, class: RegClass, is_written: bool) -> Operand {
        if let Some(register) = allocation.as_reg().map(|real| Reg::new(real.hw_enc())) {
            return if is_written {
                Operand::Result(register, None)
            } else {
                Operand::Register(register)
            };
        }
        let size = self.move_types[usize::from(class == RegClass::Float)].bytes();
        let add = || {
            self.function
                .frame
                .slots
                .push(Slot::new(SlotRole::Spill, size.into(), size))
        };
        Operand::Slot(*self.spill_slots[allocation.index()].get_or_insert_with(add))
    }
}
