//! How to find the caller's frame at each instruction, worked out from the frame effects of finished code.

use ir_core::finished::{Effect, FrameEffect, Function};
use ir_core::target::{Reg, Target};
use ir_core::{BlockId, EntityRef, Error};
use smallvec::SmallVec;

/// What holds from `offset` until the next row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnwindRow {
    pub offset: u32,
    pub cfa_register: Reg,
    pub cfa_offset: i32,
    /// Registers whose caller's value is in memory, and how far that is from the CFA.
    pub saved: SmallVec<[(Reg, i32); 6]>,
}

#[derive(Clone)]
struct State {
    stack_depth: i32,
    pointer: Option<(Reg, i32)>,
    saved: SmallVec<[(Reg, i32); 6]>,
}

impl State {
    fn apply(&mut self, effect: FrameEffect, target: &Target) -> Result<(), Error> {
        let no_pointer = || Error::new("a frame effect needs a frame pointer, and there is none");
        match effect {
            FrameEffect::MoveStack(bytes) => {
                self.stack_depth = self.stack_depth.wrapping_sub(bytes)
            }
            FrameEffect::SetFramePointer(offset) => {
                self.pointer = Some((
                    target.frame_pointer.ok_or_else(no_pointer)?,
                    self.stack_depth.wrapping_sub(offset),
                ));
            }
            FrameEffect::ResetStack(offset) => {
                self.stack_depth = self.pointer.ok_or_else(no_pointer)?.1.wrapping_sub(offset)
            }
            FrameEffect::Save(register, offset) => {
                self.saved.retain(|saved| saved.0 != register);
                self.saved.push((register, offset));
                self.saved.sort_unstable();
            }
            FrameEffect::Restore(register) => {
                self.saved.retain(|saved| saved.0 != register);
                self.pointer.take_if(|pointer| pointer.0 == register);
            }
        }
        Ok(())
    }

    fn row(&self, offset: u32, target: &Target) -> UnwindRow {
        let (cfa_register, cfa_offset) = self
            .pointer
            .unwrap_or((target.stack_pointer, self.stack_depth));
        UnwindRow {
            offset,
            cfa_register,
            cfa_offset,
            saved: self.saved.clone(),
        }
    }
}

/// The first row is at offset 0, and each differs from the one before.
pub fn unwind_rows(function: &Function, target: &Target) -> Result<Vec<UnwindRow>, Error> {
    let entry = State {
        stack_depth: target.call_pushes as i32,
        pointer: None,
        saved: SmallVec::new(),
    };
    let mut at_entry = vec![None; function.blocks.len()];
    let mut rows = vec![entry.row(0, target)];
    at_entry[BlockId::ENTRY.index()] = Some(entry);
    for &block in function.cfg().reverse_postorder() {
        let mut state = at_entry[block.index()]
            .clone()
            .expect("a predecessor comes first");
        let mut is_news = true;
        for step in function.steps_of(block) {
            if !step.code.is_empty() && std::mem::take(&mut is_news) {
                rows.push(state.row(step.code.start, target));
            }
            for effect in function.effects_of(step) {
                if let &Effect::Frame(effect) = effect {
                    state.apply(effect, target)?;
                    is_news = true;
                }
            }
        }
        for edge in &function.blocks[block].edges {
            let known = at_entry[edge.target.index()].get_or_insert_with(|| state.clone());
            if known.row(0, target) != state.row(0, target) {
                return Err(Error::new(format!(
                    "paths reach {} with different stack frames",
                    edge.target
                )));
            }
        }
    }
    rows.sort_by_key(|row| row.offset);
    rows.dedup_by(|row, before| {
        (row.cfa_register, row.cfa_offset, &row.saved)
            == (before.cfa_register, before.cfa_offset, &before.saved)
    });
    Ok(rows)
}
