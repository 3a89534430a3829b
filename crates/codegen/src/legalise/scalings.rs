//! Finds an index that its block has scaled already. Each `getelementptr` scales its own, so LLVM
//! never saw the repeats in `a[i].x + b[i].y`.

use ir_core::{BlockId, Op, Recipe, SecondaryMap, ValueId};

/// For each value, the last shift or product that had it as its first operand.
#[derive(Default)]
pub(super) struct Scalings(SecondaryMap<ValueId, Option<Scaling>>);

#[derive(Clone, Copy)]
struct Scaling {
    block: BlockId,
    op: Op,
    factor: ValueId,
    result: ValueId,
}

impl Scalings {
    pub(super) fn add(&mut self, block: BlockId, recipe: Recipe, result: ValueId) {
        if let Recipe::Op(op @ (Op::Shl | Op::Mul), [index, factor, _]) = recipe {
            self.0[index] = Some(Scaling {
                block,
                op,
                factor,
                result,
            });
        }
    }

    /// A value with this recipe that the block has computed.
    pub(super) fn find(&self, block: BlockId, recipe: Recipe) -> Option<ValueId> {
        let Recipe::Op(op @ (Op::Shl | Op::Mul), [index, factor, _]) = recipe else {
            return None;
        };
        let last = self.0[index]?;
        (last.block == block && last.op == op && last.factor == factor).then_some(last.result)
    }
}
