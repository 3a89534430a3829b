//! Encodes allocated code, and records what each machine instruction does to places.
//!
//! A target's [`Encoder`] supplies the bytes and the frame effects. All other effects follow from
//! an instruction's opcode and operands, in `effects`. Jumps and loop padding are left as gaps,
//! which `relax` fills once all other sizes are known.
//!
//! Invariant: each machine instruction is one step of the finished code.

mod assembler;
mod effects;
mod encoder;
mod flags;
mod folded_loads;
mod harmless;
mod inline_assembly;
mod jumps;
mod marks;
mod overruns;
mod pool;
mod relax;
mod statements;

pub(crate) use assembler::Assembler;
pub(crate) use effects::callee_operand;
pub(crate) use encoder::{Encoder, LoopAlignment};
use ir_core::allocated::{self, Inst, Opcode, Operand, Simple};
use ir_core::target::Container;
use ir_core::{BlockId, Edge, finished};
use jumps::GapKind;
pub(crate) use jumps::{Condition, Jump, JumpTargets, takes_bytes};
pub(crate) use pool::TABLE_ENTRY_SHIFT;

use crate::machine::MachineContext;

pub(crate) fn assemble<E: Encoder>(
    mut source: allocated::Function,
    context: MachineContext,
) -> finished::Function {
    let mut function = finished::Function::new(source.header.clone());
    function.values = std::mem::take(&mut source.values);
    function.frame = std::mem::take(&mut source.frame);
    function.header.align = function.header.align.max(E::CODE_ALIGN);
    // Finished code has a separate list of arguments, with their places.
    source.blocks[BlockId::ENTRY].params.clear();

    let targets = JumpTargets::of(&source);
    let marks = marks::of_blocks::<E>(&source, &targets);
    let mut assembler = Assembler::new(function, source.moves_stack(), context);
    let mut encoder = E::new();
    share_dispatch_table(&mut source, &targets, &mut assembler);
    for id in source.blocks.keys() {
        let first_step = assembler.function.steps.len();
        assemble_block(
            &source,
            id,
            marks[id],
            &targets,
            &mut encoder,
            &mut assembler,
        );
        let block = &mut source.blocks[id];
        assembler.function.blocks.push(finished::Block {
            label: block.label,
            premise: block.premise,
            params: std::mem::take(&mut block.params),
            steps: first_step..assembler.function.steps.len(),
            edges: std::mem::take(&mut block.edges),
        });
    }

    let mut function = assembler.function;
    relax::fill_gaps::<E>(&mut function, assembler.gaps);
    function.pool = assembler.pool.finish(&function);
    function
}

/// Moves the dispatcher's jump table from its operands to the pool. Otherwise each copy of the jump
/// would take time for each entry.
fn share_dispatch_table(
    source: &mut allocated::Function,
    targets: &JumpTargets,
    assembler: &mut Assembler,
) {
    let Some(dispatcher) = targets.dispatcher else {
        return;
    };
    let block = &source.blocks[dispatcher];
    let jump = block.exit().clone();
    if jump.opcode != Opcode::Simple(Simple::Table) {
        return;
    }
    let is_entry = |operand: &Operand| matches!(operand, Operand::Immediate(_));
    let operands = source.operands(&jump).iter().copied();
    let (entries, registers): (Vec<_>, Vec<_>) = operands.partition(is_entry);
    assembler.successors = targets.successors(block).collect();
    assembler.dispatch_table = Some(assembler.jump_table(&entries));

    let bare_jump = source.inst(jump.opcode, jump.ty, &registers, jump.position);
    let insts = &mut source.blocks[dispatcher].insts;
    insts.pop();
    insts.push(bare_jump);
}

fn assemble_block<E: Encoder>(
    source: &allocated::Function,
    id: BlockId,
    mut mark: Option<Simple>,
    targets: &JumpTargets,
    encoder: &mut E,
    assembler: &mut Assembler,
) {
    let block = &source.blocks[id];
    assembler.successors = targets.successors(block).collect();
    assembler.fall_through = targets.fall_through(id);

    for mut inst in &block.insts {
        if inst.opcode == Opcode::Simple(Simple::Jump)
            && let Some(dispatcher) = targets.dispatcher.filter(|&it| it == block.edges[0].target)
        {
            inst = source.blocks[dispatcher].exit();
        } else if targets.dispatcher == Some(id) && takes_bytes(source, inst) {
            continue;
        }
        let operands = source.operands(inst);
        // The bindings that open the block come first, so that they hold at the mark too.
        if let Some(mark) = mark.take_if(|_| takes_bytes(source, inst)) {
            assembler.add_mark(mark, encoder);
        }
        // A call cannot begin a statement, because the bindings before it have to hold while it runs.
        if matches!(
            inst.opcode,
            Opcode::Simple(Simple::Statement | Simple::CallingAssembly) | Opcode::Call { .. }
        ) {
            assembler.begin_statement_at_nop(encoder);
        }
        let position = assembler.position_for(inst);
        assembler.begin_inst(position);
        if inst.opcode == Opcode::Simple(Simple::Statement) {
            assembler.open_statement(inst.position);
        } else if inst.opcode == Opcode::Simple(Simple::Jump) {
            if targets.has_bytes(id) {
                assembler.expect_harmless(inst.opcode, operands);
                assembler.jump_to(assembler.successors[0]);
            }
            assembler.note_if_deleted();
        } else if let Opcode::Simple(Simple::Assembly | Simple::CallingAssembly) = inst.opcode {
            assembler.inline_assembly::<E>(inst, operands);
            assembler.flags = None;
        } else if is_needless_trap(source, id, inst, assembler) {
            continue;
        } else if takes_bytes(source, inst) {
            assembler.expect_clobbers(inst, operands);
            assembler.expect_harmless(inst.opcode, operands);
            let condition = encoder.encode(inst.opcode, inst.ty, operands, assembler);
            assembler.add_effects(inst, operands);
            assembler.clobber_overrun_slots(inst, operands);
            assembler.update_flags(inst, operands);
            let last_step = assembler.function.steps.len().saturating_sub(1);
            assembler.mark_second_return(inst, encoder);
            leave_after_invoke(inst, last_step, assembler);
            assembler.close_load(inst);
            if let Some(condition) = condition {
                branch(condition, assembler);
            }
        } else {
            assembler.add_pseudo_inst(inst, operands);
        }
    }

    assembler.begin_statement_at_nop(encoder);

    // The flags last into the next block only if no other edge leads there.
    let is_next = |edge: &Edge| Some(edge.target) == assembler.fall_through;
    let ends_in_branch = matches!(block.exit().opcode, Opcode::Branch(_));
    if targets.has_bytes(id) && !(ends_in_branch && block.edges.iter().any(is_next)) {
        assembler.flags = None;
    }

    let falls_into_loop = assembler
        .fall_through
        .is_some_and(|next| source.blocks[next].is_aligned);
    if falls_into_loop && source.header.align > 1 {
        assembler.position = None;
        assembler.add_gap(GapKind::Padding);
    }
}

/// Whether `inst` only marks that the call before it does not return, and the code can do without.
///
/// The call's return address has to lie within the function. And Windows' unwinder reads the code
/// there, to see if it is an epilogue.
fn is_needless_trap(
    source: &allocated::Function,
    id: BlockId,
    inst: &Inst,
    assembler: &Assembler,
) -> bool {
    if inst.opcode != Opcode::Simple(Simple::Unreachable) {
        return false;
    }
    let insts = source.blocks[id].insts.iter().rev();
    let previous = insts.filter(|inst| takes_bytes(source, inst)).nth(1);
    let follows_call = previous.is_some_and(|inst| matches!(inst.opcode, Opcode::Call { .. }));
    let is_windows = matches!(assembler.target().container, Container::Coff(_));
    follows_call && assembler.fall_through.is_some() && !is_windows
}

/// If `inst` is a call that may unwind, records its landing pad and jumps to where it returns.
fn leave_after_invoke(inst: &Inst, step: usize, assembler: &mut Assembler) {
    let Opcode::Call {
        handler: Some(handler),
        ..
    } = inst.opcode
    else {
        return;
    };
    let landing = finished::Landing {
        step,
        pad: assembler.successors[1],
        handler,
    };
    assembler.function.landings.push(landing);
    assembler.jump_to(assembler.successors[0]);
}

/// Adds the jumps of a two-way branch, falling through to either successor if it comes next.
fn branch(condition: Condition, assembler: &mut Assembler) {
    assembler.expect_harmless(Opcode::Simple(Simple::Jump), &[]);
    let if_true = assembler.successors[0];
    let if_false = assembler.successors[1];
    if assembler.fall_through == Some(if_true) {
        assembler.add_gap(GapKind::Jump(Jump::If(condition.inverted()), if_false));
    } else {
        assembler.add_gap(GapKind::Jump(Jump::If(condition), if_true));
        assembler.jump_to(if_false);
    }
}
