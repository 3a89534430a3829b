//! PTX for NVIDIA's GPUs, from sm_80 on. The assembler, ptxas, allocates the real registers.
//!
//! Each value gets a virtual register of its own, of 32 or 64 bits, and a comparison gets a predicate.

mod arithmetic;
mod calls;
mod control;
mod gpu;
mod memory;
mod needs;
mod writer;

use ir_core::Op::{self, *};
use ir_core::ssa::{self, Atomic, Builder, Inst, Intrinsic, Opcode};
use ir_core::target::Target;
use ir_core::{BlockId, EntityRef, Error, Type, ValueId, finished};

use self::writer::{Writer, emit, place};
use crate::legalise::{BlockMoves, Legality};
use crate::order::{Order, split_edges};
use crate::{Context, PlainRecipes};

pub(crate) struct Nvptx;

fn is_word(ty: Type) -> bool {
    matches!(ty.bits(), 32 | 64)
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(format!("{what} is not supported in PTX"))
}

impl Legality for Nvptx {
    fn supports(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Add | Sub | Mul | And | Or | Xor | Trunc | ZExt | SExt | Bitcast | Select => true,
            FloatToSInt | FloatToUInt => is_word(result),
            Copy | Concat | Read => false,
            _ => is_word(operand),
        }
    }

    fn has_atomic(&self, atomic: Atomic, ty: Option<Type>) -> bool {
        match atomic {
            Atomic::Nand | Atomic::SubIfEnough | Atomic::SaturatingSub => false,
            Atomic::FMax | Atomic::FMin | Atomic::FMaximum | Atomic::FMinimum => false,
            Atomic::Increment | Atomic::Decrement => ty == Some(Type::I32),
            _ => ty.is_none_or(is_word),
        }
    }

    fn stack_guard_offset(&self) -> Option<i64> {
        None
    }

    fn block_moves(&self) -> BlockMoves {
        BlockMoves::Custom
    }

    fn widest_move(&self) -> u64 {
        16
    }

    fn expands_constant_division(&self) -> bool {
        true
    }

    fn lower_convention(&self, function: &mut ssa::Function, _: &Target) -> Result<(), Error> {
        calls::copy_parameters(function)
    }

    fn prepare_va_list(&self, _: &mut Builder, _: &Target) -> Vec<(ValueId, i64)> {
        unreachable!("a variadic function was refused with its convention")
    }
}

pub(crate) fn generate(
    mut function: ssa::Function,
    recipes: PlainRecipes,
    context: Context,
) -> Result<finished::Function, Error> {
    let first_split = function.blocks.len();
    split_edges(&mut function);
    let order = Order::of(&function);
    let premises = function.premises(&order.cfg);
    // A block that only splits an edge, and passes nothing, is jumped past.
    let is_passed = |block: BlockId| {
        block.index() >= first_split && function.blocks[block].edges[0].args.is_empty()
    };
    let (passed, mut layout): (Vec<_>, Vec<_>) = order
        .layout()
        .into_iter()
        .partition(|&block| is_passed(block));
    let written = layout.len();
    layout.extend(passed);

    let mut writer = Writer::new(&function, context, &layout, written)?;
    writer.assign_registers(&order.blocks);
    let mut forgotten = needs::to_forget(&function, &layout[..written], |value| {
        writer.tracked_register(value)
    });
    for (number, &id) in layout.iter().enumerate() {
        writer.begin_block(id, number < written)?;
        let leads_on = number < written && !function.blocks[id].edges.is_empty();
        while let Some((_, register)) =
            forgotten.pop_if(|&mut (from, _)| leads_on && from <= number)
        {
            writer.note(finished::Effect::Clobber(place(register)));
        }
        for inst in &function.blocks[id].insts {
            writer.position = inst.position;
            writer.instruction(inst)?;
        }
        if number < written {
            writer.exit(
                &function.blocks[id],
                layout[..written].get(number + 1).copied(),
            )?;
        }
        writer.end_block(id, premises[id]);
    }
    let mut code = writer.output;
    code.values = function.values;
    recipes.restore(&mut code.values);
    Ok(code)
}

impl Writer<'_> {
    fn instruction(&mut self, inst: &Inst) -> Result<(), Error> {
        let (results, args) = (inst.results(), inst.args());
        match inst.opcode {
            Opcode::Compute => self.compute(results[0]),
            Opcode::Load(access) => self.load(results[0], args[0], access),
            Opcode::Store(access) => self.store(args[0], args[1], access)?,
            Opcode::Atomic(atomic, access) => self.atomic(atomic, access, results, args)?,
            Opcode::Cast(from, to) => self.cast(results[0], args[0], from, to),
            Opcode::Gpu(gpu) => self.gpu(gpu, results, args),
            Opcode::Call(ref call) => self.call(call, results, args)?,
            Opcode::Intrinsic(intrinsic) => self.intrinsic(intrinsic, results, args)?,
            Opcode::Keep => self.keep(args[0]),
            Opcode::Bind(binding) => self.note(finished::Effect::Bind(binding)),
            Opcode::Label(label) => self.note(finished::Effect::Label(label)),
        }
        results.iter().for_each(|&result| self.define(result));
        Ok(())
    }

    fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        results: &[ValueId],
        args: &[ValueId],
    ) -> Result<(), Error> {
        match (intrinsic, args) {
            (Intrinsic::MemCopy, &[to, from, _]) if self.receive_copy(to, from) => {}
            (Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet, &[to, source, size]) => {
                self.move_bytes(intrinsic, to, source, size);
            }
            (Intrinsic::Allocate, &[size, _]) => {
                let (size, local, align) = (
                    self.operand(size),
                    self.temporary(Type::I64),
                    self.context.target.stack_align,
                );
                emit!(self, "alloca.u64 {local}, {size}, {align};");
                emit!(
                    self,
                    "cvta.local.u64 {}, {local};",
                    self.register(results[0])
                );
            }
            (Intrinsic::SaveStack, _) => {
                emit!(self, "stacksave.u64 {};", self.register(results[0]))
            }
            (Intrinsic::RestoreStack, &[saved]) => {
                let saved = self.in_register(saved);
                emit!(self, "stackrestore.u64 {saved};");
            }
            (Intrinsic::Trap, _) => emit!(self, "trap;"),
            (Intrinsic::Breakpoint, _) => emit!(self, "brkpt;"),
            _ => return Err(unsupported(format_args!("`{intrinsic}`"))),
        }
        Ok(())
    }
}
