//! Decodes the instructions that control can reach, and links each to those that may follow it.
//!
//! This is recursive descent from the entry. It follows what the bytes say, and the description's
//! edges where the bytes cannot tell: after an indirect jump, and to a landing pad.
//!
//! Invariant: the instructions are in address order, and none overlaps another or spans two steps.

use std::collections::BTreeMap;
use std::ops::Range;

use ir_core::finished::{Effect, FrameEffect};
use ir_core::target::Target;
use ir_core::{Error, Op, Relocation, RelocationKind, RelocationTarget, SymbolId};
use smallvec::SmallVec;

use crate::instruction::{Cell, Destination, Fault, Flow, Instruction, Term};
use crate::machine::Machine;
use crate::outline::Outline;

pub(crate) struct Listing {
    pub(crate) instructions: Vec<Instruction>,
    /// For each instruction, the indices of those that may run next.
    pub(crate) successors: Vec<SmallVec<[usize; 2]>>,
    /// For each instruction, whether control may never get past it though it is no jump: it is a
    /// call, a system call or a trap, or else could be padding after one.
    pub(crate) may_end: Vec<bool>,
}

impl Listing {
    pub(crate) fn new(outline: &Outline, machine: Machine, target: &Target) -> Result<Self, Error> {
        let reader = Reader::new(outline, machine, target);
        let mut found = BTreeMap::new();
        let mut pending = vec![0];
        while let Some(offset) = pending.pop() {
            if offset < outline.function.size() && !found.contains_key(&offset) {
                let instruction = reader.read(offset);
                let next = reader.next_offsets(&instruction);
                pending.extend(&next);
                found.insert(offset, (instruction, next));
            }
        }

        let (instructions, next_offsets): (Vec<_>, Vec<_>) = found.into_values().unzip();
        let mut listing = Self {
            may_end: find_possible_ends(&instructions),
            instructions,
            successors: Vec::new(),
        };
        for offsets in next_offsets {
            let indices = offsets.iter().filter_map(|&at| listing.index_at(at));
            listing.successors.push(indices.collect());
        }
        for pair in listing.instructions.windows(2) {
            let inner = pair[1].code.start;
            if inner < pair[0].code.end {
                let message = format!("a jump leads to {inner:#x}, inside this instruction");
                return Err(outline.error(pair[0].code.start, message));
            }
        }
        Ok(listing)
    }

    /// The index of the instruction that begins at an offset.
    pub(crate) fn index_at(&self, offset: u32) -> Option<usize> {
        let start = |instruction: &Instruction| instruction.code.start;
        self.instructions.binary_search_by_key(&offset, start).ok()
    }

    /// The indices of the instructions that begin within some code.
    pub(crate) fn within(&self, code: &Range<u32>) -> Range<usize> {
        let first_from = |offset| {
            self.instructions
                .partition_point(|it| it.code.start < offset)
        };
        first_from(code.start)..first_from(code.end)
    }

    /// Whether control may pass from an instruction to the one that lies right after it.
    pub(crate) fn falls_through(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        instruction.flow.may_fall_through()
            && self.successors[index].contains(&(index + 1))
            && self.instructions[index + 1].code.start == instruction.code.end
    }

    /// Notes that control never gets past an instruction that may end it.
    pub(crate) fn end_at(&mut self, index: usize) {
        self.successors[index].retain(|next| *next != index + 1);
    }

    /// Whether some path returns to the caller, which then needs its registers back.
    pub(crate) fn has_return(&self) -> bool {
        let returns = |it: &Instruction| it.flow == Flow::Return || it.flow.jumps_out();
        self.instructions.iter().any(returns)
    }
}

fn find_possible_ends(instructions: &[Instruction]) -> Vec<bool> {
    let mut may_end = Vec::with_capacity(instructions.len());
    // Where the previous instruction ends, if control may have ended there.
    let mut open_end = None;
    for instruction in instructions {
        let pads_end = instruction.is_padding && open_end == Some(instruction.code.start);
        let is_end = pads_end || instruction.may_never_return();
        open_end = is_end.then_some(instruction.code.end);
        may_end.push(is_end);
    }
    may_end
}

/// Decodes instructions, and adds what the function's relocations and effects say of them.
pub(crate) struct Reader<'a> {
    outline: &'a Outline<'a>,
    machine: Machine,
    target: &'a Target,
    relocations: BTreeMap<u64, &'a Relocation>,
    /// The offset of each block that has a symbol.
    labels: BTreeMap<SymbolId, u32>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(outline: &'a Outline<'a>, machine: Machine, target: &'a Target) -> Self {
        let function = outline.function;
        let relocations = function.code.relocations.iter();
        let blocks = function.blocks.iter();
        let labels = blocks.filter_map(|(id, block)| Some((block.label?, function.start_of(id))));
        Self {
            outline,
            machine,
            target,
            relocations: relocations.map(|it| (it.offset, it)).collect(),
            labels: labels.collect(),
        }
    }

    /// The instruction at an offset. Bytes that do not decode make one up to the end of their step.
    pub(crate) fn read(&self, offset: u32) -> Instruction {
        let function = self.outline.function;
        let step = self.outline.step_at(offset);
        let end = function.steps[step].code.end;
        let faulty = |fault| Instruction {
            fault: Some(fault),
            ..Instruction::new(offset..end)
        };
        // Inline assembly answers for itself, as long as it keeps to its constraints.
        let mut effects = self.outline.effects(step).iter();
        let is_assembly = effects.any(|effect| matches!(effect, Effect::Assembly(_)));
        let mut instruction = match self.machine.decode(&function.code.bytes, offset) {
            _ if is_assembly => faulty(Fault::Unknown),
            Some(instruction) if instruction.code.end <= end => instruction,
            Some(_) => faulty(Fault::Cut),
            None => faulty(Fault::Unknown),
        };
        let code = u64::from(offset)..u64::from(instruction.code.end);
        let relocation = self.relocations.range(code).next().map(|(_, &it)| it);
        self.resolve_values(&mut instruction, relocation);
        let mut flow = instruction.flow;
        if let Flow::Call(to) | Flow::Jump(to) | Flow::Branch(to) = &mut flow {
            *to = self.resolve_destination(*to, &instruction, relocation);
        }
        instruction.flow = flow;
        if self.outline.has_effects_for(step, &instruction.code) {
            self.add_declared(&mut instruction, step);
        }
        instruction
    }

    /// Drops the values that the linker is yet to fill in, unless they are a symbol's address.
    fn resolve_values(&self, instruction: &mut Instruction, relocation: Option<&Relocation>) {
        let address = match relocation {
            Some(relocation)
                if relocation.kind == RelocationKind::Relative32
                    && let RelocationTarget::Symbol(symbol) = relocation.target =>
            {
                Term::Symbol(symbol, self.machine.displacement(relocation, instruction))
            }
            _ => Term::Unknown,
        };
        for write in &mut instruction.writes {
            let moves_stack = write.to.as_register() == Some(self.target.stack_pointer);
            if write.from == Term::Relative {
                write.from = address.clone();
            } else if relocation.is_some() && !moves_stack {
                write.from = Term::Unknown;
            }
        }
    }

    fn resolve_destination(
        &self,
        destination: Destination,
        instruction: &Instruction,
        relocation: Option<&Relocation>,
    ) -> Destination {
        // A jump to the very end stands for a path that is never taken.
        let offsets = 0..=i64::from(self.outline.function.size());
        let at = |offset| match offsets.contains(&offset) {
            true => Destination::Offset(offset),
            false => Destination::Outside,
        };
        let is_direct = matches!(destination, Destination::Offset(_));
        let Some(relocation) = relocation else {
            return match destination {
                Destination::Offset(offset) => at(offset),
                indirect => indirect,
            };
        };
        if !is_direct && !self.machine.is_through_got(relocation.kind) {
            return destination;
        }
        let displacement = self.machine.displacement(relocation, instruction);
        match relocation.target {
            RelocationTarget::Code => at(displacement),
            RelocationTarget::Symbol(symbol) if let Some(&label) = self.labels.get(&symbol) => {
                at(displacement.wrapping_add(label.into()))
            }
            RelocationTarget::Symbol(symbol) if displacement == 0 => Destination::Symbol(symbol),
            _ => Destination::Outside,
        }
    }

    /// Adds what only its step's effects can say about an instruction.
    fn add_declared(&self, instruction: &mut Instruction, step: usize) {
        let is_tail_call = self.outline.call(step).is_some_and(|call| call.is_tail);
        if is_tail_call && let Flow::Jump(to) | Flow::Branch(to) = &mut instruction.flow {
            *to = Destination::Outside;
        }
        let mut bytes = 0;
        for effect in self.outline.effects(step) {
            if let Effect::Frame(FrameEffect::MoveStack(distance)) = *effect {
                bytes += i64::from(distance);
            }
        }
        if bytes != 0 && self.hides_stack_move(instruction) {
            let stack_pointer = self.target.stack_pointer;
            instruction.write_sum(stack_pointer, stack_pointer, bytes);
        }
        // Code may call into itself only to push an address, as in `call next; next: pop rax`.
        if let Flow::Call(to @ Destination::Offset(_)) = instruction.flow
            && self.outline.call(step).is_none()
            && bytes < 0
        {
            instruction.flow = Flow::Jump(to);
            let pushed = Cell::word_at(self.target.stack_pointer, bytes);
            instruction.write(pushed, Term::Unknown);
        }
    }

    /// Whether an instruction may move the stack by a fixed distance that its bytes do not show.
    fn hides_stack_move(&self, instruction: &Instruction) -> bool {
        let stack_pointer = self.target.stack_pointer;
        let is_followed = |base| base == stack_pointer || Some(base) == self.target.frame_pointer;
        match instruction.written_to(stack_pointer) {
            // A callee may pop its arguments.
            None => instruction.fault.is_some() || matches!(instruction.flow, Flow::Call(_)),
            // Rounding down moves it by another distance each time.
            Some(Term::Operation(Op::And, ..)) => false,
            // The size of a large frame comes from a register.
            Some(value) => !value.as_sum().is_some_and(|(base, _)| is_followed(base)),
        }
    }

    /// The offsets at which control may go on after an instruction.
    fn next_offsets(&self, instruction: &Instruction) -> SmallVec<[u32; 2]> {
        let flow = instruction.flow;
        let end = instruction.code.end;
        let mut offsets = SmallVec::<[u32; 2]>::new();
        if flow.may_fall_through() && !(instruction.may_never_return() && self.is_data(end)) {
            offsets.push(end);
        }
        if let Some(Destination::Offset(offset)) = flow.jump_destination() {
            offsets.push(offset as u32);
        }
        let step = self.outline.step_at(instruction.code.start);
        let block = self.outline.block_of(step);
        let ends_block = end == self.outline.code_of(block).end;
        if flow.is_indirect_jump() || (ends_block && !matches!(flow, Flow::Return | Flow::Stop)) {
            offsets.extend(self.outline.destinations(block));
        }
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }

    /// Whether the bytes after a call show that it never returns: they do not decode, and nothing
    /// is said of them.
    fn is_data(&self, offset: u32) -> bool {
        let function = self.outline.function;
        let Some(step) = function.steps.get(self.outline.step_at(offset)) else {
            return false;
        };
        step.code.start == offset
            && step.position.is_none()
            && step.effects.is_empty()
            && self.read(offset).fault.is_some()
    }
}

/// Fails if an instruction does not decode, unless its step's effects stand in for it.
pub(crate) fn require_known(instruction: &Instruction, outline: &Outline) -> Result<(), Error> {
    let offset = instruction.code.start;
    let message = match instruction.fault {
        None => return Ok(()),
        Some(_) if !outline.effects(outline.step_at(offset)).is_empty() => return Ok(()),
        Some(Fault::Cut) => {
            "the bytes end in the middle of an instruction. If a jump leads here, its displacement \
             may be wrong"
        }
        Some(Fault::Unknown) => {
            "control reaches bytes that do not decode. If they are an instruction, give it its \
             effects, at least one, and they are trusted"
        }
    };
    Err(outline.error(offset, message))
}
