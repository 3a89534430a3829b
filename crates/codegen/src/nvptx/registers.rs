//! Gives each value its virtual register, which is a local of the frame.
//!
//! Invariant: a value's register is written only where the value is defined, which for a block's
//! parameter is on the edges to that block.

use ir_core::ssa::{Function, Gpu, Inst, Opcode, Terminator};
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{
    BlockId, EntityRef, Frame, Op, Place, Recipe, SecondaryMap, Storage, Type, ValueId, Values,
};

use super::tracking::tracked_values;
use crate::legalise::edit::edge_args;

/// The width of the register that holds a value of this type.
pub(super) fn width(ty: Type) -> u32 {
    if ty.bits() <= 32 { 32 } else { 64 }
}

pub(super) fn place(register: VirtualRegister) -> Place {
    Place::low(Storage::Local(register.local), register.ty.bits())
}

fn add_local(frame: &mut Frame, ty: Type) -> VirtualRegister {
    let local = frame.locals.len() as u32;
    frame.locals.push(ty);
    VirtualRegister { local, ty }
}

/// Adds a register with room for a value of this type.
pub(super) fn new_register(frame: &mut Frame, ty: Type) -> VirtualRegister {
    add_local(frame, Type::Int(width(ty) as u16))
}

pub(super) fn new_predicate(frame: &mut Frame) -> VirtualRegister {
    add_local(frame, Type::BOOL)
}

/// The register that holds the depot's generic address, in a function whose frame takes any room.
pub(super) fn frame_register(frame: &Frame) -> Option<VirtualRegister> {
    let local = frame.base_local?;
    Some(VirtualRegister {
        local,
        ty: Type::I64,
    })
}

#[derive(Default)]
pub(super) struct Registers {
    /// Each result and parameter has one of these, except a comparison that is only a condition.
    numbers: SecondaryMap<ValueId, Option<VirtualRegister>>,
    /// Each comparison has one of these.
    predicates: SecondaryMap<ValueId, Option<VirtualRegister>>,
    /// For each value, whether its definition gets an effect.
    is_tracked: Vec<bool>,
}

impl Registers {
    /// In `blocks`, each block has to come after those that dominate it.
    pub(super) fn assign(function: &Function, blocks: &[BlockId], frame: &mut Frame) -> Self {
        if frame.stack_depth > 0 {
            let base = new_register(frame, Type::I64);
            frame.base_local = Some(base.local);
        }
        let values = &function.values;
        let is_number = used_as_numbers(function);
        let mut registers = Self::default();
        let mut has_own_register = vec![false; values.len()];
        for &id in blocks {
            let block = &function.blocks[id];
            let results = block.insts.iter().flat_map(Inst::results);
            for &value in block.params.iter().chain(results) {
                if let Some(shared) = registers.shareable(values, value) {
                    registers.numbers[value] = Some(shared);
                    continue;
                }
                if matches!(values.recipe(value), Recipe::Op(op, _) if op.is_comparison()) {
                    registers.predicates[value] = Some(new_predicate(frame));
                    if !is_number[value.index()] {
                        continue;
                    }
                }
                registers.numbers[value] = Some(new_register(frame, values.ty(value)));
                has_own_register[value.index()] = true;
            }
        }
        registers.is_tracked = tracked_values(function, &has_own_register);
        registers
    }

    /// The register of a truncation's or bitcast's operand, if that holds the result as well.
    fn shareable(&self, values: &Values, value: ValueId) -> Option<VirtualRegister> {
        let Recipe::Op(Op::Trunc | Op::Bitcast, [operand, ..]) = values.recipe(value) else {
            return None;
        };
        let is_same_width = width(values.ty(value)) == width(values.ty(operand));
        self.numbers[operand].filter(|_| is_same_width)
    }

    pub(super) fn number(&self, value: ValueId) -> Option<VirtualRegister> {
        self.numbers[value]
    }

    pub(super) fn predicate(&self, value: ValueId) -> Option<VirtualRegister> {
        self.predicates[value]
    }

    pub(super) fn is_tracked(&self, value: ValueId) -> bool {
        self.is_tracked[value.index()]
    }

    /// A value's register, if value tracking is told what that holds.
    pub(super) fn tracked(&self, value: ValueId) -> Option<VirtualRegister> {
        self.numbers[value].filter(|_| self.is_tracked(value))
    }
}

/// For each value, whether the code uses it as anything but a condition.
fn used_as_numbers(function: &Function) -> Vec<bool> {
    let mut is_number = vec![false; function.values.len()];
    let mut mark = |value: ValueId| is_number[value.index()] = true;
    for block in function.blocks.values() {
        for inst in &block.insts {
            for &operand in numeric_operands(inst, &function.values) {
                mark(operand);
            }
        }
        if !matches!(block.terminator, Terminator::Branch(_)) {
            for &operand in block.terminator.args() {
                mark(operand);
            }
        }
        for arg in edge_args(block) {
            mark(arg);
        }
    }
    is_number
}

/// An instruction's operands, without the condition of a select or a vote.
fn numeric_operands<'a>(inst: &'a Inst, values: &'a Values) -> &'a [ValueId] {
    let uses = inst.uses(values);
    let is_select = |value| matches!(values.recipe(value), Recipe::Op(Op::Select, _));
    match inst.opcode {
        Opcode::Compute if is_select(inst.results()[0]) => &uses[1..],
        Opcode::Gpu(Gpu::VoteAll | Gpu::VoteAny | Gpu::VoteSame | Gpu::Ballot) => &uses[..1],
        _ => uses,
    }
}
