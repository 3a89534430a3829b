//! Branch relaxation: sizes and encodes the gaps that were left for jumps and loop padding.
//!
//! The state is the size of each gap. Every jump starts empty. Each round lays out the code with
//! the current sizes, and grows the jumps that do not reach their targets. Padding is recomputed in
//! each round, but a jump never shrinks and has a largest form, so the rounds end.

use ir_core::finished::Function;
use ir_core::{BlockId, EntityRef};

use super::encoder::Encoder;
use super::jumps::{Gap, GapKind};

/// Fills the gaps, which are in the order of their steps, and moves all later code along.
pub(super) fn fill_gaps<E: Encoder>(function: &mut Function, mut gaps: Vec<Gap>) {
    let mut layout = Layout::new(function, &gaps);
    loop {
        layout.update::<E>(function, &mut gaps);
        let has_grown = grow_jumps::<E>(function, &layout, &mut gaps);
        if !has_grown {
            break;
        }
    }
    insert_bytes::<E>(function, &layout, &gaps);
    shift_offsets(function, &layout, &gaps);
}

/// Maps offsets that leave out the gaps to final ones.
struct Layout {
    /// The start of each block, by index.
    block_starts: Vec<BlockStart>,
    /// Entry `n` is the total size of the first `n` gaps.
    shifts: Vec<u32>,
}

#[derive(Clone, Copy)]
struct BlockStart {
    /// The block's offset, not counting gaps.
    offset: u32,
    gaps_before: usize,
}

impl Layout {
    fn new(function: &Function, gaps: &[Gap]) -> Self {
        let block_starts = function.blocks.iter().map(|(id, block)| BlockStart {
            offset: function.start_of(id),
            gaps_before: gaps.partition_point(|gap| gap.step < block.steps.start),
        });
        Self {
            block_starts: block_starts.collect(),
            shifts: vec![0; gaps.len() + 1],
        }
    }

    /// Lays out the code with the current sizes of the jumps, and sizes the padding to match.
    fn update<E: Encoder>(&mut self, function: &Function, gaps: &mut [Gap]) {
        for (index, gap) in gaps.iter_mut().enumerate() {
            let offset = self.gap_start(function, index, gap);
            match gap.kind {
                GapKind::Padding => gap.size = E::LOOP_ALIGNMENT.padding_at(offset),
                GapKind::Alignment(bytes) => gap.size = offset.wrapping_neg() % bytes,
                GapKind::Jump(..) => {}
            }
            self.shifts[index + 1] = self.shifts[index] + gap.size;
        }
    }

    /// The final offset of the gap with this index.
    fn gap_start(&self, function: &Function, index: usize, gap: &Gap) -> u32 {
        function.steps[gap.step].code.start + self.shifts[index]
    }

    /// The distance from a final offset to the start of a block.
    fn distance(&self, from: u32, to: BlockId) -> i64 {
        let start = self.block_starts[to.index()];
        i64::from(start.offset + self.shifts[start.gaps_before]) - i64::from(from)
    }
}

/// Grows each jump that is too short to reach its target, and returns whether any was.
fn grow_jumps<E: Encoder>(function: &Function, layout: &Layout, gaps: &mut [Gap]) -> bool {
    let mut has_grown = false;
    for (index, gap) in gaps.iter_mut().enumerate() {
        let GapKind::Jump(jump, target) = gap.kind else {
            continue;
        };
        let start = layout.gap_start(function, index, gap);
        let needed = E::jump_size(jump, layout.distance(start, target));
        if needed > gap.size {
            gap.size = needed;
            has_grown = true;
        }
    }
    has_grown
}

/// Rebuilds the function's bytes with the gaps filled. The steps must still have their old offsets.
fn insert_bytes<E: Encoder>(function: &mut Function, layout: &Layout, gaps: &[Gap]) {
    let old = &function.code.bytes;
    let mut bytes = Vec::with_capacity(old.len() + layout.shifts[gaps.len()] as usize);
    let mut copied = 0;
    for (index, gap) in gaps.iter().enumerate() {
        let old_start = function.steps[gap.step].code.start as usize;
        bytes.extend_from_slice(&old[copied..old_start]);
        copied = old_start;
        match gap.kind {
            GapKind::Jump(jump, target) => {
                let start = layout.gap_start(function, index, gap);
                E::encode_jump(jump, layout.distance(start, target), gap.size, &mut bytes);
            }
            GapKind::Padding | GapKind::Alignment(_) => E::encode_padding(gap.size, &mut bytes),
        }
    }
    bytes.extend_from_slice(&old[copied..]);
    function.code.bytes = bytes;
}

/// Gives the steps and the relocations their final offsets.
fn shift_offsets(function: &mut Function, layout: &Layout, gaps: &[Gap]) {
    let mut relocations = function.code.relocations.iter_mut().peekable();
    let mut gaps_before = 0;
    for (index, step) in function.steps.iter_mut().enumerate() {
        let shift = layout.shifts[gaps_before];
        let old_end = u64::from(step.code.end);
        while let Some(relocation) = relocations.next_if(|next| next.offset < old_end) {
            relocation.offset += u64::from(shift);
        }
        step.code.start += shift;
        if gaps.get(gaps_before).is_some_and(|gap| gap.step == index) {
            gaps_before += 1;
        }
        step.code.end += layout.shifts[gaps_before];
    }
}
