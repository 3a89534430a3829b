//! Fills in the steps whose size depends on where things end up: jumps, and padding before loops.

use ir_core::BlockId;
use ir_core::finished::Function;

use super::Jump;
use crate::machine::Machine;

const LOOP_ALIGN: u32 = 16;
/// More padding than this costs more than it gains.
const MAX_PADDING: u32 = 10;

#[derive(Clone, Copy)]
pub(super) enum Filling {
    Jump(Jump, BlockId),
    Padding,
}

pub(super) struct Gap {
    step: usize,
    filling: Filling,
    size: u32,
}

impl Gap {
    pub(super) fn new(step: usize, filling: Filling) -> Self {
        Self {
            step,
            filling,
            size: 0,
        }
    }
}

/// Jumps start short and only grow, so this ends.
pub(super) fn fill_gaps(function: &mut Function, mut gaps: Vec<Gap>, machine: &dyn Machine) {
    let gaps_before = |step: usize| gaps.partition_point(|gap| gap.step < step);
    let blocks: Vec<_> = function
        .blocks
        .iter()
        .map(|(id, block)| (function.start_of(id), gaps_before(block.steps.start)))
        .collect();
    // Entry `n` is the total size of the first `n` gaps.
    let mut shifts = vec![0; gaps.len() + 1];
    let distance = |shifts: &[u32], from: u32, to: BlockId| {
        let (start, gaps_before) = blocks[to.as_u32() as usize];
        i64::from(start + shifts[gaps_before]) - i64::from(from)
    };
    let mut grew = true;
    while std::mem::take(&mut grew) {
        for (index, gap) in gaps.iter_mut().enumerate() {
            if let Filling::Padding = gap.filling {
                let padding = (function.steps[gap.step].code.start + shifts[index]).wrapping_neg()
                    % LOOP_ALIGN;
                gap.size = if padding <= MAX_PADDING { padding } else { 0 };
            }
            shifts[index + 1] = shifts[index] + gap.size;
        }
        for (gap, shift) in gaps.iter_mut().zip(&shifts) {
            if let Filling::Jump(jump, to) = gap.filling {
                let size = machine.jump_size(
                    jump,
                    distance(&shifts, function.steps[gap.step].code.start + shift, to),
                );
                grew |= size > gap.size;
                gap.size = gap.size.max(size);
            }
        }
    }

    let old = std::mem::take(&mut function.code.bytes);
    let (mut bytes, mut copied) = (
        Vec::with_capacity(old.len() + shifts[gaps.len()] as usize),
        0,
    );
    let mut relocations = function.code.relocations.iter_mut().peekable();
    let mut passed = 0;
    for (index, step) in function.steps.iter_mut().enumerate() {
        while let Some(relocation) =
            relocations.next_if(|relocation| relocation.offset < step.code.end.into())
        {
            relocation.offset += u64::from(shifts[passed]);
        }
        let old_start = step.code.start as usize;
        step.code.start += shifts[passed];
        if let Some(gap) = gaps.get(passed).filter(|gap| gap.step == index) {
            bytes.extend_from_slice(&old[std::mem::replace(&mut copied, old_start)..old_start]);
            match gap.filling {
                Filling::Jump(jump, to) => machine.encode_jump(
                    jump,
                    distance(&shifts, step.code.start, to),
                    gap.size,
                    &mut bytes,
                ),
                Filling::Padding => machine.encode_padding(gap.size, &mut bytes),
            }
            passed += 1;
        }
        step.code.end += shifts[passed];
    }
    bytes.extend_from_slice(&old[copied..]);
    function.code.bytes = bytes;
}
