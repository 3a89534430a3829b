//! Makes the constants and addresses that a tight loop needs once, before it, if there are registers
//! to spare for them. Anywhere else a constant is made anew at each use.

use ir_core::ssa::{Opcode, Terminator};
use ir_core::target::Reg;
use ir_core::{BlockId, EntityRef, Recipe, ValueId};
use smallvec::SmallVec;

use super::selector::Selector;
use crate::register_class::{PerClass, RegisterClass};

/// The registers of each class that are left for what a loop computes within one pass.
const TEMPORARIES: usize = 5;
/// A loop with more instructions than this probably needs more.
const MAX_INSTS: usize = 160;
/// A block that runs in a smaller share of the passes makes its own constants.
const MIN_SHARE: f32 = 0.3;

/// The constants of one loop.
pub(super) struct LoopConstants {
    header: BlockId,
    /// The registers that are still spare.
    spare: PerClass<usize>,
    hoisted: SmallVec<[(ValueId, Reg); 4]>,
}

impl Selector<'_> {
    /// The register that holds a constant throughout the current loop, if it gets one.
    pub(super) fn hoisted_constant(&mut self, value: ValueId) -> Option<Reg> {
        let header = self.order.loops.innermost(self.block)?;
        let frequency = |block: BlockId| self.order.frequencies[block.index()];
        let is_free = matches!(self.values.recipe(value), Recipe::Undefined);
        if is_free || frequency(self.block) < frequency(header) * MIN_SHARE {
            return None;
        }
        let preheader = self.order.dominators.parent(header);
        if !self.loop_constants.contains_key(&preheader) {
            let constants = LoopConstants {
                header,
                spare: self.spare_registers(header).unwrap_or_default(),
                hoisted: SmallVec::new(),
            };
            self.loop_constants.insert(preheader, constants);
        }
        let constants = self.loop_constants.get_mut(&preheader)?;
        if constants.header != header {
            return None;
        }
        if let Some(&(_, register)) = constants.hoisted.iter().find(|(it, _)| *it == value) {
            return Some(register);
        }
        let ty = self.values.ty(value);
        let spare = &mut constants.spare[RegisterClass::of(ty)];
        *spare = spare.checked_sub(1)?;
        let register = self.output.new_register(ty);
        constants.hoisted.push((value, register));
        Some(register)
    }

    /// Makes the constants of the loop that the current block jumps into, if it does so.
    pub(super) fn make_loop_constants(&mut self) {
        let Some(constants) = self.loop_constants.remove(&self.block) else {
            return;
        };
        for (value, register) in constants.hoisted {
            self.materialise(value, register);
        }
    }

    /// The registers that a loop leaves unused. It has none if it has several entries, or contains
    /// a call or another loop.
    fn spare_registers(&self, header: BlockId) -> Option<PerClass<usize>> {
        let blocks = &self.function.blocks;
        let loops = &self.order.loops;
        if blocks[self.order.dominators.parent(header)].terminator != Terminator::Jump {
            return None;
        }
        let mut body = SmallVec::<[BlockId; 8]>::from_slice(&[header]);
        let mut live = SmallVec::<[ValueId; 16]>::from_slice(&blocks[header].params);
        let mut size = 0;
        let mut visited = 0;
        while let Some(&id) = body.get(visited) {
            visited += 1;
            let code = blocks[id].insts.iter().filter(|inst| !inst.is_debug());
            size += code.clone().count() + blocks[id].edges.len();
            let mut opcodes = code.map(|inst| &inst.opcode);
            if size > MAX_INSTS
                || opcodes.any(|it| matches!(it, Opcode::Call(_) | Opcode::Assembly(_)))
            {
                return None;
            }
            for value in blocks[id].uses(self.values) {
                let defined_in = self.facts.get(value).block;
                let is_outside = defined_in.is_some_and(|it| loops.innermost(it) != Some(header));
                if is_outside && !live.contains(&value) {
                    live.push(value);
                }
            }
            for &next in self.order.cfg.successors(id) {
                if loops.depth(next) > loops.depth(header) {
                    return None;
                }
                if loops.innermost(next) == Some(header) && !body.contains(&next) {
                    body.push(next);
                }
            }
        }
        let allocatable = self.context.machine.allocatable();
        let spare = |class: RegisterClass| {
            let is_of_class =
                |value: &&ValueId| RegisterClass::of(self.values.ty(**value)) == class;
            let taken = live.iter().filter(is_of_class).count() + TEMPORARIES;
            allocatable[class].iter().count().saturating_sub(taken)
        };
        Some(PerClass {
            integer: spare(RegisterClass::Integer),
            float: spare(RegisterClass::Float),
        })
    }
}
