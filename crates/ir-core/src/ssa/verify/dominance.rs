//! Checks the SSA property: a value has one definition, which dominates each of its uses.
//!
//! The rules that hold only in reachable code are checked along with the uses.

use super::{Checker, Item, Point};
use crate::ssa::{Block, Inst, Intrinsic, Opcode, Terminator};
use crate::verify::{Context, Verdict, check_align};
use crate::{EntityRef, Op, Origin, Recipe, ValueId};

impl Checker<'_> {
    /// Records where an item's results are defined, and checks that their recipes suit the item.
    pub(super) fn record_definitions(&mut self, point: Point, item: Item) -> Verdict {
        let defined = match item {
            Item::Params(params) => params,
            Item::Inst(inst) => inst.results(),
            Item::Terminator(_) => return Ok(()),
        };
        let is_computed =
            matches!(item, Item::Inst(inst) if matches!(inst.opcode, Opcode::Compute));
        for &value in defined {
            self.recipes.ty(value)?;
            let definition = &mut self.definitions[value.index()];
            require!(definition.is_none(), "its value is already defined");
            *definition = Some(point);
            match self.function.values.recipe(value) {
                Recipe::Op(Op::AddressOf, _) => {
                    bail!("`address_of` is for bindings: code uses a slot")
                }
                Recipe::Op(Op::Read, _) => bail!("`read` is for bindings: code uses `load`"),
                Recipe::Op(..) => {
                    require!(is_computed, "a value with a recipe can only be computed")
                }
                Recipe::Opaque => require!(!is_computed, "its value has no recipe"),
                _ => bail!("a constant cannot be defined"),
            }
        }
        Ok(())
    }

    pub(super) fn check_uses(&mut self, point: Point, item: Item) -> Verdict {
        if !self.cfg.is_reachable(point.block) {
            return Ok(());
        }
        match item {
            Item::Params(_) => Ok(()),
            Item::Inst(inst) => self.check_inst_uses(inst, point),
            Item::Terminator(block) => self.check_exit_uses(block, point),
        }
    }

    fn check_inst_uses(&mut self, inst: &Inst, point: Point) -> Verdict {
        // A binding is not a use, so its value may be defined anywhere or nowhere.
        if let Opcode::Bind(binding) = &inst.opcode {
            return self.recipes.check_binding(binding);
        }
        let values = &self.function.values;
        self.check_available("operand", inst.uses(values), point)?;
        if matches!(inst.opcode, Opcode::Intrinsic(Intrinsic::Allocate)) {
            let align = self.recipes.check(inst.args()[1])?;
            let Some(align) = values.as_constant(align) else {
                bail!("the alignment must be a constant");
            };
            check_align(align)?;
        }
        Ok(())
    }

    fn check_exit_uses(&mut self, block: &Block, point: Point) -> Verdict {
        self.check_available("operand", block.terminator.args(), point)?;
        for edge in &block.edges {
            let to = edge.target;
            let params = &self.function.blocks[to].params;
            for (number, (&arg, &param)) in (1..).zip(edge.args.iter().zip(params)) {
                self.check_one_available("argument", number, arg, point)
                    .with_context(|| format!("edge to {to}"))
                    .map_err(|error| self.phi_origin(param).blame(error))?;
            }
            if matches!(block.terminator, Terminator::Indirect(_)) {
                require!(
                    self.function.blocks[to].label.is_some(),
                    "{to} needs a label to be jumped to indirectly"
                );
                require!(
                    self.cfg.predecessors(to).len() == 1,
                    "an indirect jump must be the one way to {to}"
                );
            }
        }
        Ok(())
    }

    fn phi_origin(&self, param: ValueId) -> Origin {
        let mut phis = self.function.phi_origins.iter();
        let found = phis.find(|&&(value, _)| value == param);
        found.map_or(Origin::NONE, |&(_, origin)| origin)
    }

    /// Checks that each value is a constant, or is defined on every path to `point`. A message
    /// calls one of the values a `noun`.
    fn check_available(&mut self, noun: &str, values: &[ValueId], point: Point) -> Verdict {
        for (number, &value) in (1..).zip(values) {
            self.check_one_available(noun, number, value, point)?;
        }
        Ok(())
    }

    fn check_one_available(
        &mut self,
        noun: &str,
        number: u32,
        value: ValueId,
        point: Point,
    ) -> Verdict {
        let original = self.recipes.check(value)?;
        let Some(Point { block, index }) = self.definitions[original.index()] else {
            require!(
                self.function.values.recipe(original).is_constant(),
                "{noun} {number} is not a constant, and no instruction defines it"
            );
            return Ok(());
        };
        if block == point.block {
            require!(
                index < point.index,
                "{noun} {number} is used before it is defined"
            );
        } else if self.invokes[block].is_some_and(|call| call <= index) {
            // The call's results, and what follows the call, do not exist in its pad.
            let after_return = self.function.blocks[block].edges[0].target;
            require!(
                self.dominators.dominates(after_return, point.block),
                "{noun} {number} is defined only if the call in {block} returns, \
                     which is not on every path to here"
            );
        } else {
            require!(
                self.dominators.dominates(block, point.block),
                "{noun} {number} is defined in {block}, which is not on every path to here"
            );
        }
        Ok(())
    }
}
