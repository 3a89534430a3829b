//! Checks that calls with handlers, `invoke` terminators and landing pads fit together.

use super::{Checker, Item, Point};
use crate::BlockId;
use crate::ssa::{Block, Inst, Intrinsic, Opcode, Terminator};
use crate::verify::{Verdict, check_handler};

impl Checker<'_> {
    pub(super) fn check_unwinding(&self, point: Point, item: Item) -> Verdict {
        match item {
            Item::Inst(inst) => self.check_inst_unwinding(inst, point),
            Item::Terminator(block) if block.terminator == Terminator::Invoke => {
                self.check_invoke(point.block, block)
            }
            Item::Params(_) | Item::Terminator(_) => Ok(()),
        }
    }

    fn check_inst_unwinding(&self, inst: &Inst, point: Point) -> Verdict {
        if let Some(handler) = inst.handler() {
            require!(
                self.invokes[point.block] == Some(point.index),
                "a call with a handler must be the only one in a block that ends with `invoke`"
            );
            return check_handler(handler, &self.function.header);
        }
        let reads_exception = matches!(inst.opcode, Opcode::Intrinsic(Intrinsic::Caught));
        if reads_exception && self.cfg.is_reachable(point.block) {
            require!(
                self.is_pad(point.block),
                "its block is not the second target of an `invoke`"
            );
        }
        Ok(())
    }

    /// Whether some call unwinds to this block.
    fn is_pad(&self, id: BlockId) -> bool {
        self.cfg.predecessors(id).iter().any(|&from| {
            let from = &self.function.blocks[from];
            let second_target = from.edges.get(1).map(|edge| edge.target);
            from.terminator == Terminator::Invoke && second_target == Some(id)
        })
    }

    fn check_invoke(&self, id: BlockId, block: &Block) -> Verdict {
        require!(
            self.target.features.has_exceptions,
            "the target has no exceptions"
        );
        require!(
            self.invokes[id].is_some(),
            "no call of its block has a handler"
        );
        for edge in &block.edges {
            let to = edge.target;
            let has_one_predecessor = self.cfg.predecessors(to).len() <= 1;
            require!(
                has_one_predecessor && self.function.blocks[to].params.is_empty(),
                "{to} must have no parameters and no other predecessor"
            );
        }
        Ok(())
    }
}
