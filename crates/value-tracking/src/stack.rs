//! How deep the stack is after each step, which says what part of the frame a pop gives up.
//!
//! Where a frame pointer is set, code need not report its pushes. The stack may then be deeper than
//! we think, which only loses slots that were still safe.

use ir_core::finished::{Effect, FrameEffect, Function};
use ir_core::graph::Cfg;
use ir_core::target::Target;
use ir_core::{BlockId, SecondaryMap};

/// How far the stack pointer and the frame pointer lie below the CFA.
#[derive(Clone, Copy)]
struct Depths {
    stack: i64,
    frame: i64,
}

/// For each step, how far the stack pointer lies below the CFA after it. All depths are 0, which
/// leaves no frame, if two paths bring different ones to a block.
pub(crate) fn depths_after_steps(function: &Function, cfg: &Cfg, target: &Target) -> Vec<i64> {
    let mut after_steps = vec![0; function.steps.len()];
    let mut at_entry = SecondaryMap::<_, Option<Depths>>::with_capacity(function.blocks.len());
    at_entry[BlockId::ENTRY] = Some(Depths {
        stack: target.call_pushes.into(),
        frame: 0,
    });
    for &block in cfg.reverse_postorder() {
        let mut depths = at_entry[block].expect("a predecessor comes first");
        for step in function.blocks[block].steps.clone() {
            for effect in function.effects_of(&function.steps[step]) {
                depths.apply(effect);
            }
            after_steps[step] = depths.stack;
        }
        for &next in cfg.successors(block) {
            if at_entry[next].get_or_insert(depths).stack != depths.stack {
                return vec![0; function.steps.len()];
            }
        }
    }
    after_steps
}

impl Depths {
    fn apply(&mut self, effect: &Effect) {
        match *effect {
            Effect::Frame(FrameEffect::MoveStack(bytes)) => self.stack -= i64::from(bytes),
            Effect::Frame(FrameEffect::SetFramePointer(offset)) => {
                self.frame = self.stack - i64::from(offset);
            }
            Effect::Frame(FrameEffect::ResetStack(offset)) => {
                self.stack = self.frame - i64::from(offset);
            }
            _ => {}
        }
    }
}
