//! Terminators: returns, branches, switches and computed jumps.
//!
//! Invariant: a terminator adds one edge to each distinct successor, however often it names it.

use ir_core::ssa::{Case, Terminator};
use ir_core::{Edge, Op, Recipe, Type, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Body;
use super::edges::Successor;
use crate::Result;
use crate::types::{Scalars, Shape};

/// The index of a switch's default among its successors.
const DEFAULT_SUCCESSOR: usize = 0;

/// One case of a multi-way branch.
struct Arm<T> {
    /// What the branch's operand must equal.
    key: T,
    /// An index into the branch's distinct successors.
    successor: usize,
}

/// The cases of a `switch`, and its distinct successors, of which the default is the first.
struct SwitchTable<'a> {
    /// Each key is the words of a number, the lowest first.
    arms: Vec<Arm<SmallVec<[u64; 2]>>>,
    successors: Vec<Successor<'a>>,
}

impl<'a> Body<'a, '_> {
    /// Translates a terminator. Only an `invoke` can have a result.
    pub(super) fn terminator(&mut self, opcode: &str) -> Result<Option<Scalars>> {
        self.pending.begin_terminator();
        match opcode {
            "br" => self.branch()?,
            "ret" => self.ret()?,
            "switch" => self.switch()?,
            "indirectbr" => self.indirect_branch()?,
            "resume" => self.resume()?,
            "callbr" => return self.asm_goto(),
            "invoke" => return self.invoke(),
            // A new block already ends in `Unreachable`, so there is nothing to add.
            "unreachable" => {}
            _ => unreachable!("`{opcode}` is not a terminator"),
        }
        Ok(None)
    }

    fn ret(&mut self) -> Result<()> {
        let ty = self.parse_type()?;
        let mut scalars = Scalars::new();
        if !matches!(ty.shape, Shape::Void) {
            scalars = self.value(&ty)?;
        }
        // No code may follow a `musttail` call, so its results are returned as they arrived.
        let carriers = match self.must_tail.take() {
            Some(call) if call.block == self.code.block => call.carriers,
            _ => self.pack_result(&ty, &scalars)?,
        };
        if !self.have_types(&carriers, &self.code.function.results) {
            let message = "this is not the type that the function returns";
            return Err(self.start.error(message));
        }
        let terminator = Terminator::Return(SmallVec::from_slice(&carriers));
        self.code.terminate(terminator, []);
        Ok(())
    }

    fn branch(&mut self) -> Result<()> {
        let block = self.code.block;
        // An unconditional branch goes on with `label`, and no type begins with that letter.
        if self.cursor.peek() == b'l' {
            let target = self.successor()?;
            self.terminate_for(block, Terminator::Jump, [target]);
            return Ok(());
        }
        let condition = self.integer()?;
        self.require(self.code.ty(condition) == Type::BOOL)?;
        self.cursor.expect(b',')?;
        let if_true = self.successor()?;
        self.cursor.expect(b',')?;
        let if_false = self.successor()?;
        if if_true.name == if_false.name {
            self.terminate_for(block, Terminator::Jump, [if_true]);
        } else {
            self.pending.expect_weights([0, 1]);
            self.terminate_for(block, Terminator::Branch(condition), [if_true, if_false]);
            if let Some(is_likely_true) = self.expectations.likely_outcome(condition, self.values())
            {
                self.pending
                    .apply_branch_weights(&[is_likely_true.into(), (!is_likely_true).into()]);
            }
        }
        Ok(())
    }

    fn switch(&mut self) -> Result<()> {
        let block = self.code.block;
        let value = self.integer()?;
        let ty = self.code.ty(value);
        self.cursor.expect(b',')?;
        let SwitchTable { arms, successors } = self.switch_table(ty)?;
        self.pending.expect_weights([DEFAULT_SUCCESSOR]);
        let arm_successors = arms.iter().map(|arm| arm.successor);
        self.pending.expect_weights(arm_successors);

        if ty.bits() <= 64 {
            let cases = arms.iter().map(|arm| Case {
                number: arm.key[0],
                edge: arm.successor as u32,
            });
            let terminator = Terminator::Switch(value, cases.collect());
            self.terminate_for(block, terminator, successors);
        } else {
            let mut wide_arms = Vec::new();
            for Arm { key, successor } in arms {
                let key = self.code.words(ty, &key);
                wide_arms.push(Arm { key, successor });
            }
            self.comparison_chain(value, &wide_arms, successors);
        }
        Ok(())
    }

    /// Reads the default and the cases of a `switch` on a value of type `ty`.
    fn switch_table(&mut self, ty: Type) -> Result<SwitchTable<'a>> {
        let default = self.successor()?;
        let mut indices = FxHashMap::from_iter([(default.name.clone(), DEFAULT_SUCCESSOR)]);
        let mut successors = vec![default];
        let mut arms = Vec::new();
        let mut seen_keys = FxHashSet::default();
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            let at = self.cursor;
            let not_distinct = || at.error("each case must be a different number");
            let stated = self.parse_type()?;
            self.require(stated.is_scalar(ty))?;
            let constant = self.context.parse_scalar(&mut self.cursor, ty)?;
            let key = constant.words().ok_or_else(not_distinct)?;
            let is_new = seen_keys.insert(key.clone());
            if !is_new {
                return Err(not_distinct());
            }

            self.cursor.expect(b',')?;
            let target = self.successor()?;
            let next_index = successors.len();
            let successor = *indices.entry(target.name.clone()).or_insert(next_index);
            if successor == next_index {
                successors.push(target);
            }
            arms.push(Arm { key, successor });
        }
        Ok(SwitchTable { arms, successors })
    }

    fn indirect_branch(&mut self) -> Result<()> {
        let address = self.pointer()?;
        self.cursor.expect(b',')?;
        self.cursor.expect(b'[')?;
        let symbols = &self.context.symbols;
        let mut successors = Vec::new();
        let mut labels = Vec::new();
        let mut seen = FxHashSet::default();
        let mut is_first = true;
        while self.cursor.next_item(b']', is_first)? {
            is_first = false;
            let successor = self.successor()?;
            // A block whose address is never taken cannot be the destination.
            let Some(label) = symbols.label(self.definition.symbol, successor.name.clone()) else {
                continue;
            };
            let is_new = seen.insert(label);
            if is_new {
                successors.push(successor);
                labels.push(label);
            }
        }
        if successors.is_empty() {
            return Ok(());
        }

        // A label can stand on only one edge, so only a function's first `indirectbr` can really
        // jump indirectly. Any other compares its address with each label.
        if self.pending.has_indirect_jump {
            let values = &mut self.code.function.values;
            let mut arms = Vec::new();
            for (successor, label) in labels.into_iter().enumerate() {
                let key = values.intern(self.address_type, Recipe::Symbol(label, 0));
                arms.push(Arm { key, successor });
            }
            // The first successor is the chain's default, and needs no comparison.
            self.comparison_chain(address, &arms[1..], successors);
            return Ok(());
        }
        self.pending.has_indirect_jump = true;
        let targets = self.forwarding_blocks(successors);
        for (&target, label) in targets.iter().zip(labels) {
            self.code.function.blocks[target].label = Some(label);
        }
        let edges = targets.into_iter().map(Edge::to);
        self.code.terminate(Terminator::Indirect(address), edges);
        Ok(())
    }

    /// Compares `value` with each key in turn, and goes to that arm's successor if they are equal.
    /// If none is, goes to the default successor.
    fn comparison_chain(
        &mut self,
        value: ValueId,
        arms: &[Arm<ValueId>],
        successors: Vec<Successor<'a>>,
    ) {
        let targets = self.forwarding_blocks(successors);
        for arm in arms {
            let is_equal = self.code.binary(Op::Eq, value, arm.key);
            let next = self.code.add_block();
            let edges = [Edge::to(targets[arm.successor]), Edge::to(next)];
            self.code.terminate(Terminator::Branch(is_equal), edges);
            self.code.block = next;
        }
        let default = Edge::to(targets[DEFAULT_SUCCESSOR]);
        self.code.terminate(Terminator::Jump, [default]);
    }
}
