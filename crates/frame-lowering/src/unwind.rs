//! Unwind rows: how to find the caller's frame at each instruction, worked out from the frame
//! effects of finished code.
//!
//! This is a forward analysis. The state is the depth of the stack pointer and of the frame
//! pointer, and where registers are saved. There is no meet: an instruction can have only one row,
//! so paths that bring different rows to a block are an error. One pass in reverse postorder is
//! therefore enough, and back edges are only checked.

use ir_core::finished::{Effect, FrameEffect, Function};
use ir_core::target::{Reg, Target};
use ir_core::{BlockId, Error, SecondaryMap};
use smallvec::SmallVec;

/// Registers whose caller's value is in memory, each with its offset from the CFA. They are sorted.
type SavedRegisters = SmallVec<[(Reg, i32); 6]>;

/// How to unwind from `offset` until the next row. The CFA is `cfa_register + cfa_offset`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnwindRow {
    pub offset: u32,
    pub cfa_register: Reg,
    pub cfa_offset: i32,
    pub saved: SavedRegisters,
    /// The return address has a signature, which an unwinder must remove.
    pub is_signed: bool,
}

impl UnwindRow {
    /// The row that holds at a function's first instruction.
    pub fn on_entry(target: &Target) -> Self {
        State::on_entry(target).row(0, target)
    }

    /// Whether two rows differ at most in their offsets.
    pub(crate) fn has_same_rules(&self, other: &Self) -> bool {
        self.cfa_register == other.cfa_register
            && self.cfa_offset == other.cfa_offset
            && self.saved == other.saved
            && self.is_signed == other.is_signed
    }

    /// Whether a prologue could lead from an earlier row to this one, by only adding to its frame.
    pub(crate) fn builds_on(&self, earlier: &Self, target: &Target) -> bool {
        let follows_cfa = if earlier.cfa_register == target.stack_pointer {
            self.cfa_register != target.stack_pointer || self.cfa_offset >= earlier.cfa_offset
        } else {
            self.cfa_register == earlier.cfa_register && self.cfa_offset == earlier.cfa_offset
        };
        follows_cfa && earlier.saved.iter().all(|save| self.saved.contains(save))
    }
}

/// A function's rows. The first is at offset 0, and each differs from the one before.
pub fn unwind_rows(function: &Function, target: &Target) -> Result<Vec<UnwindRow>, Error> {
    let entry = State::on_entry(target);
    let mut rows = vec![entry.row(0, target)];
    let mut at_entry = SecondaryMap::<_, Option<State>>::with_capacity(function.blocks.len());
    at_entry[BlockId::ENTRY] = Some(entry);

    for &block in function.cfg().reverse_postorder() {
        let mut state = at_entry[block].clone().expect("a predecessor comes first");
        run_block(function, target, block, &mut state, &mut rows)?;
        for edge in &function.blocks[block].edges {
            let next = edge.target;
            let known = at_entry[next].get_or_insert_with(|| state.clone());
            if !known.has_same_rules(&state, target) {
                let message = format!("paths reach {next} with different stack frames");
                return Err(function.exit_origin(block).error(message));
            }
        }
    }
    rows.sort_by_key(|row| row.offset);
    rows.dedup_by(|row, before| row.has_same_rules(before));
    Ok(rows)
}

/// Applies a block's frame effects, and adds a row for each instruction whose rules may be new.
fn run_block(
    function: &Function,
    target: &Target,
    block: BlockId,
    state: &mut State,
    rows: &mut Vec<UnwindRow>,
) -> Result<(), Error> {
    // The code that lies before a block need not be its predecessor, so each block gets a row.
    let mut needs_row = true;
    for (index, step) in function.steps_of(block).iter().enumerate() {
        if needs_row && !step.code.is_empty() {
            rows.push(state.row(step.code.start, target));
            needs_row = false;
        }
        for effect in function.effects_of(step) {
            if let &Effect::Frame(effect) = effect {
                state
                    .apply(effect, target)
                    .map_err(|error| function.origin_in(block, index).blame(error))?;
                needs_row = true;
            }
        }
    }
    Ok(())
}

/// A register that points into the frame, and how far below the CFA.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Pointer {
    register: Reg,
    depth: i32,
}

#[derive(Clone)]
struct State {
    stack_depth: i32,
    /// `None` before the frame pointer is set, and after it is restored.
    frame_pointer: Option<Pointer>,
    saved: SavedRegisters,
    is_signed: bool,
}

impl State {
    fn on_entry(target: &Target) -> Self {
        Self {
            stack_depth: target.call_pushes as i32,
            frame_pointer: None,
            saved: SmallVec::new(),
            is_signed: false,
        }
    }

    /// The arithmetic wraps, since a client's effects may have any numbers.
    fn apply(&mut self, effect: FrameEffect, target: &Target) -> Result<(), Error> {
        let no_pointer = || Error::new("a frame effect needs a frame pointer, and there is none");
        match effect {
            FrameEffect::MoveStack(bytes) => {
                self.stack_depth = self.stack_depth.wrapping_sub(bytes);
            }
            FrameEffect::SetFramePointer(offset) => {
                let register = target.frame_pointer.ok_or_else(no_pointer)?;
                let depth = self.stack_depth.wrapping_sub(offset);
                self.frame_pointer = Some(Pointer { register, depth });
            }
            FrameEffect::ResetStack(offset) => {
                let pointer = self.frame_pointer.ok_or_else(no_pointer)?;
                self.stack_depth = pointer.depth.wrapping_sub(offset);
            }
            FrameEffect::Save(register, offset) => {
                self.forget_saved(register);
                self.saved.push((register, offset));
                self.saved.sort_unstable();
            }
            FrameEffect::Sign => self.is_signed = true,
            FrameEffect::Authenticate => self.is_signed = false,
            FrameEffect::Restore(register) => {
                self.forget_saved(register);
                if self.frame_pointer.is_some_and(|it| it.register == register) {
                    self.frame_pointer = None;
                }
            }
        }
        Ok(())
    }

    fn forget_saved(&mut self, register: Reg) {
        self.saved.retain(|&mut (saved, _)| saved != register);
    }

    /// The CFA is found from the frame pointer while there is one, since the stack pointer may then
    /// move without any effect saying so.
    fn cfa_pointer(&self, target: &Target) -> Pointer {
        self.frame_pointer.unwrap_or(Pointer {
            register: target.stack_pointer,
            depth: self.stack_depth,
        })
    }

    fn has_same_rules(&self, other: &Self, target: &Target) -> bool {
        self.cfa_pointer(target) == other.cfa_pointer(target)
            && self.saved == other.saved
            && self.is_signed == other.is_signed
    }

    fn row(&self, offset: u32, target: &Target) -> UnwindRow {
        let pointer = self.cfa_pointer(target);
        UnwindRow {
            offset,
            cfa_register: pointer.register,
            cfa_offset: pointer.depth,
            saved: SmallVec::from_slice(&self.saved),
            is_signed: self.is_signed,
        }
    }
}
