//! Writes a function's blocks in the order of the layout, and dispatches on each instruction.

use ir_core::finished::{self, Effect, FrameEffect};
use ir_core::ssa::{Inst, Intrinsic, Opcode};
use ir_core::{BlockId, Edge, EntityRef, Error, RelocationTarget, SecondaryMap, Type, ValueId};

use super::registers::{frame_register, place};
use super::tracking::{self, Expiry};
use super::writer::{Writer, emit, relocate_name, unsupported};

impl Writer<'_> {
    pub(super) fn write_blocks(
        &mut self,
        premises: &SecondaryMap<BlockId, Option<ValueId>>,
    ) -> Result<(), Error> {
        let layout = self.layout;
        let tracked_register = |value| self.registers.tracked(value);
        let mut expiries =
            tracking::expiries(self.function, layout.blocks_with_code(), tracked_register);
        for &id in &layout.blocks {
            let block = &self.function.blocks[id];
            let has_code = layout.has_code(id);
            let first_step = self.output.steps.len();
            self.begin_block(id)?;
            // A register that expired in a block without successors would live on in the others.
            if has_code && !block.edges.is_empty() {
                self.expire_registers(&mut expiries, id);
            }
            for inst in &block.insts {
                self.position = inst.position;
                self.instruction(inst)
                    .map_err(|error| inst.origin.blame(error))?;
            }
            if has_code {
                self.terminator(block, layout.next(id))
                    .map_err(|error| block.terminator_origin.blame(error))?;
            }
            self.end_block(id, first_step, premises[id]);
        }
        Ok(())
    }

    /// Writes a block's label, or for the entry the prologue.
    fn begin_block(&mut self, id: BlockId) -> Result<(), Error> {
        self.position = None;
        if self.function.blocks[id].label.is_some() {
            return Err(unsupported("the address of a block"));
        }
        if id == BlockId::ENTRY {
            return self.prologue();
        }
        if self.layout.has_code(id) {
            // A label is no line of its own: it stands before the next line's tab.
            let label = self.layout.label(id) + ":";
            self.output.code.bytes.extend(label.bytes());
        }
        Ok(())
    }

    fn prologue(&mut self) -> Result<(), Error> {
        // The bindings of the parameters and slots hold from the first instruction.
        let insts = self.function.blocks[BlockId::ENTRY].insts.iter();
        for inst in insts.take_while(|inst| inst.is_debug()) {
            if let Opcode::Bind(binding) = inst.opcode {
                self.empty_step(Effect::Bind(binding));
            }
        }
        if let Some(base) = frame_register(&self.output.frame) {
            // A name that is relocated against the function's own code is that of its depot.
            emit!(self, "cvta.local.u64 {base}, ?;");
            relocate_name(&mut self.output.code, RelocationTarget::Code);
            let depth = self.output.frame.stack_depth as i32;
            self.effect(Effect::Frame(FrameEffect::MoveStack(-depth)));
        }
        self.receive_parameters()
    }

    /// Tells value tracking to forget the registers that have expired by this block.
    fn expire_registers(&mut self, expiries: &mut Vec<Expiry>, block: BlockId) {
        let index = self.layout.index(block);
        while let Some(expiry) = expiries.pop_if(|expiry| expiry.from_block <= index) {
            self.empty_step(Effect::Clobber(place(expiry.register)));
        }
    }

    fn end_block(&mut self, id: BlockId, first_step: usize, premise: Option<ValueId>) {
        let block = &self.function.blocks[id];
        let renumber = |edge: &Edge| Edge {
            target: BlockId::new(self.layout.index(edge.target)),
            args: edge.args.clone(),
        };
        // The function's parameters are defined by the loads in its prologue.
        let params = if id == BlockId::ENTRY {
            Vec::new()
        } else {
            block.params.clone()
        };
        self.output.blocks.push(finished::Block {
            label: None,
            premise,
            params,
            steps: first_step..self.output.steps.len(),
            edges: block.edges.iter().map(renumber).collect(),
        });
    }

    fn instruction(&mut self, inst: &Inst) -> Result<(), Error> {
        let results = inst.results();
        let args = inst.args();
        match inst.opcode {
            Opcode::Compute => self.compute(results[0]),
            Opcode::Load(access) => self.load(results[0], args[0], access),
            Opcode::Store(access) => self.store(args[0], args[1], access)?,
            Opcode::Atomic(atomic, access) => match *results {
                [result] => self.atomic(atomic, access, result, args)?,
                _ => self.fence(access),
            },
            Opcode::Cast(from, to) => self.cast(results[0], args[0], from, to),
            Opcode::Gpu(gpu) => self.gpu(gpu, results, args),
            Opcode::Math(math) => self.math(math, results[0], args),
            Opcode::Call(ref call) => self.call(call, results, args)?,
            Opcode::Intrinsic(intrinsic) => self.intrinsic(intrinsic, results, args)?,
            Opcode::Native(_) => unreachable!("PTX has no table of native instructions"),
            Opcode::Assembly(_) => unreachable!("the verifier refuses inline assembly"),
            Opcode::Keep => self.keep(args[0]),
            Opcode::Bind(binding) => self.empty_step(Effect::Bind(binding)),
            Opcode::Label(label) => self.empty_step(Effect::Label(label)),
        }
        for &result in results {
            self.define(result);
        }
        Ok(())
    }

    /// ptxas gives up a register after its last use, so keeping a value takes a use.
    fn keep(&mut self, value: ValueId) {
        let source = self.operand(value);
        let copy = self.temporary(self.ty(value));
        self.copy(copy, source);
    }

    /// PTX has no `nop`, so a statement begins at a move to a register that nothing reads.
    fn statement(&mut self) {
        if self.position.is_some() {
            let unused = self.temporary(Type::I32);
            emit!(self, "mov.b32 {unused}, 0;");
            self.effect(Effect::Statement);
        }
    }

    fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        results: &[ValueId],
        args: &[ValueId],
    ) -> Result<(), Error> {
        use Intrinsic::*;
        match (intrinsic, args) {
            (MemCopy, &[to, from, _]) if self.is_by_value_parameter(from) => {
                self.receive_by_value(to, from)
            }
            (MemCopy | MemMove | MemSet, &[to, source, size]) => {
                self.byte_loop(intrinsic, to, source, size)
            }
            (Allocate, &[size, _]) => self.allocate(results[0], size),
            (SaveStack, _) => emit!(self, "stacksave.u64 {};", self.register(results[0])),
            (RestoreStack, &[saved]) => {
                let saved = self.in_register(saved);
                emit!(self, "stackrestore.u64 {saved};");
            }
            (Statement, _) => self.statement(),
            (Trap, _) => emit!(self, "trap;"),
            (Breakpoint, _) => emit!(self, "brkpt;"),
            _ => return Err(unsupported(format_args!("`{intrinsic}`"))),
        }
        Ok(())
    }
}
