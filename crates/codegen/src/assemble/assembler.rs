//! The buffer of finished code that a target's encoder appends to.
//!
//! Invariant: until relaxation, all offsets leave out the gaps. So the distance between two offsets
//! is final only within one allocated instruction.

use ir_core::allocated::Operand;
use ir_core::finished::{self, Effect, FrameEffect, Step};
use ir_core::source::PositionId;
use ir_core::target::Target;
use ir_core::{BlockId, Frame, Protection, Relocation, SymbolId, ThreadLocal, Type};
use smallvec::SmallVec;

use super::flags::Flags;
use super::folded_loads::OpenLoad;
use super::jumps::{Gap, GapKind, Jump};
use super::pool::Pool;
use super::statements::OpenStatement;
use crate::machine::MachineContext;

pub(crate) struct Assembler<'a> {
    pub(super) context: MachineContext<'a>,
    pub(super) function: finished::Function,
    pub(super) gaps: Vec<Gap>,
    pub(super) pool: Pool,
    has_dynamic_stack: bool,

    /// The block that each edge of the current block lands on.
    pub(super) successors: SmallVec<[BlockId; 2]>,
    /// The offset in the pool of the jump table that all copies of the dispatcher share.
    pub(super) dispatch_table: Option<u32>,
    /// The block that the current block reaches without a jump.
    pub(super) fall_through: Option<BlockId>,

    /// The source position that new steps get.
    pub(super) position: Option<PositionId>,
    pub(super) statement: Option<OpenStatement>,
    pub(super) load: Option<OpenLoad>,
    pub(super) flags: Option<Flags>,
    /// The next instruction is to be marked as harmless.
    pub(super) is_next_harmless: bool,
    /// The index of the current allocated instruction's first step.
    pub(super) first_step: usize,
    /// Effects that this first step gets if a second one follows.
    pub(super) early_clobbers: SmallVec<[Effect; 2]>,
}

impl<'a> Assembler<'a> {
    pub(super) fn new(
        function: finished::Function,
        has_dynamic_stack: bool,
        context: MachineContext<'a>,
    ) -> Self {
        Self {
            context,
            function,
            gaps: Vec::new(),
            pool: Pool::default(),
            has_dynamic_stack,
            successors: SmallVec::new(),
            dispatch_table: None,
            fall_through: None,
            position: None,
            statement: None,
            load: None,
            flags: None,
            is_next_harmless: false,
            first_step: 0,
            early_clobbers: SmallVec::new(),
        }
    }

    /// Starts an allocated instruction, which may take any number of steps.
    pub(super) fn begin_inst(&mut self, position: Option<PositionId>) {
        self.position = position;
        self.is_next_harmless = false;
        self.first_step = self.function.steps.len();
    }

    /// Adds an unconditional jump, unless the code falls through to its target.
    pub(super) fn jump_to(&mut self, target: BlockId) {
        if self.fall_through != Some(target) {
            self.add_gap(GapKind::Jump(Jump::Always, target));
        }
    }

    pub(super) fn add_gap(&mut self, kind: GapKind) {
        self.gaps.push(Gap {
            step: self.function.steps.len(),
            kind,
            size: 0,
        });
        self.add_step(0);
        if matches!(kind, GapKind::Jump(..)) {
            self.begin_statement();
            self.mark_if_harmless();
        }
    }

    /// Adds a step of `size` bytes that has no effects yet.
    pub(super) fn add_step(&mut self, size: u32) {
        let start = self.function.size();
        let first_effect = self.function.effects.len() as u32;
        self.function.steps.push(Step {
            code: start..start + size,
            position: self.position,
            effects: first_effect..first_effect,
        });
    }

    /// Adds one machine instruction. The relocation's offset counts from its first byte.
    pub(crate) fn instruction(&mut self, bytes: &[u8], relocation: Option<Relocation>) {
        let is_first_step = self.function.steps.len() == self.first_step;
        if !is_first_step {
            let clobbers = std::mem::take(&mut self.early_clobbers);
            for clobber in clobbers {
                self.effect(clobber);
            }
        }
        let code = &mut self.function.code;
        if let Some(mut relocation) = relocation {
            relocation.offset += code.bytes.len() as u64;
            code.relocations.push(relocation);
        }
        code.bytes.extend_from_slice(bytes);
        self.add_step(bytes.len() as u32);
        self.begin_statement();
        self.mark_if_harmless();
    }

    /// Gives the last step an effect.
    pub(crate) fn effect(&mut self, effect: Effect) {
        self.function.effects.push(effect);
        let step = self.function.steps.last_mut();
        step.expect("an effect follows its step").effects.end += 1;
    }

    /// Gives the last step an effect on the frame.
    pub(crate) fn frame_effect(&mut self, effect: FrameEffect) {
        self.effect(Effect::Frame(effect));
    }

    /// Adds a constant of `size` bytes to the pool, and returns its offset there.
    pub(crate) fn pool_constant(&mut self, bits: u64, size: usize) -> u32 {
        self.pool.constant(bits.into(), size)
    }

    /// Adds a constant of 128 bits to the pool, and returns its offset there.
    pub(crate) fn pool_vector(&mut self, [low, high]: [u64; 2]) -> u32 {
        let bits = u128::from(high) << 64 | u128::from(low);
        self.pool.constant(bits, size_of::<u128>())
    }

    /// Adds a jump table to the pool, and returns its offset there. `edges` are immediates that
    /// index the current block's edges. Each entry is 32 bits, and is relative to the table.
    ///
    /// A copy of the dispatcher lists no edges, and gets the table that is there already.
    pub(crate) fn jump_table(&mut self, edges: &[Operand]) -> u32 {
        if let Some(shared) = self.dispatch_table.filter(|_| edges.is_empty()) {
            return shared;
        }
        let targets = edges.iter().map(|edge| match *edge {
            Operand::Immediate(index) => self.successors[index as usize],
            _ => unreachable!("a table lists its edges by number"),
        });
        self.pool.jump_table(targets)
    }

    /// The offset of the next machine instruction.
    pub(crate) fn offset(&self) -> u32 {
        self.function.size()
    }

    pub(crate) fn target(&self) -> &'a Target {
        self.context.target
    }

    pub(crate) fn protection(&self) -> Protection {
        self.function.header.protection
    }

    pub(crate) fn frame(&self) -> &Frame {
        &self.function.frame
    }

    /// Whether the function allocates stack space as it runs, so that the stack pointer is at no
    /// fixed distance from the slots.
    pub(crate) fn has_dynamic_stack(&self) -> bool {
        self.has_dynamic_stack
    }

    /// The type of the value that an instruction with these operands defines, if there is one.
    pub(crate) fn result_type(&self, operands: &[Operand]) -> Option<Type> {
        match operands.first() {
            Some(&Operand::Result(_, Some(value))) => Some(self.function.values.ty(value)),
            _ => None,
        }
    }

    /// Whether a call to this function reads its address from the global offset table.
    pub(crate) fn is_called_through_got(&self, symbol: SymbolId) -> bool {
        self.target().features.avoids_plt && !self.context.symbols[symbol].is_near
    }

    /// The access model of a symbol, or `None` if it is not thread-local.
    pub(crate) fn tls_model(&self, symbol: SymbolId) -> Option<ThreadLocal> {
        self.context.symbols[symbol].thread_local
    }
}
