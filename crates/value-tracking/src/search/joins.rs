//! Describes a block parameter that no place holds, by what its edges pass for it.
//!
//! If each edge passes the same number, the parameter is that number. An edge may pass it without
//! naming it: `while (status == 0)` enters its body with zero, whatever `status` was assigned.
//!
//! Otherwise the parameter is a tree of `select`s, which [`Decisions`] gives. That does not work at
//! the header of a loop, where an argument is a value of the previous iteration.

use ir_core::graph::{Cfg, Dominators};
use ir_core::{BlockId, Op, Recipe, SecondaryMap, Type, ValueId};
use smallvec::{SmallVec, smallvec};

use super::{Attempt, Found, MAX_VISITS};
use crate::aliases::canonical;
use crate::decisions::{Decision, DecisionId, Decisions};
use crate::equalities::Equalities;
use crate::program::{Program, value_map};

/// A join of more edges than this is not described by selects.
const MAX_EDGES: usize = 16;
/// How many arguments we look at to show that a parameter is a constant.
const MAX_ARGUMENTS: usize = 64;

/// Where a parameter is in `Program::parameters`.
#[derive(Clone, Copy)]
struct Site {
    block: BlockId,
    index: u32,
}

/// What is known about the parameters of a function's blocks.
pub(super) struct Joins<'a> {
    program: &'a Program<'a>,
    cfg: &'a Cfg,
    sites: SecondaryMap<ValueId, Option<Site>>,
    /// The parameters that were found not to be constants.
    varies: SecondaryMap<ValueId, bool>,
    decisions: Decisions<'a>,
}

impl<'a> Joins<'a> {
    pub(super) fn new(program: &'a Program<'a>, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let mut sites = value_map(&program.values);
        for (block, parameters) in program.parameters.iter() {
            for (index, parameter) in (0..).zip(parameters) {
                sites[parameter.value] = Some(Site { block, index });
            }
        }
        Self {
            program,
            cfg,
            sites,
            varies: SecondaryMap::new(),
            decisions: Decisions::new(program, cfg, dominators),
        }
    }

    /// The source of each edge to a parameter's block, and what that edge passes if it is known.
    fn incoming(&self, site: Site) -> impl Iterator<Item = (BlockId, Option<ValueId>)> + use<'a> {
        let parameter = &self.program.parameters[site.block][site.index as usize];
        let sources = self.cfg.predecessors(site.block).iter().copied();
        sources.zip(parameter.arguments.iter().copied())
    }

    fn allows_selects(&self, join: BlockId) -> bool {
        let sources = self.cfg.predecessors(join);
        let is_forward = |&from: &BlockId| self.cfg.rank(from) < self.cfg.rank(join);
        sources.len() <= MAX_EDGES && sources.iter().all(is_forward)
    }

    /// The one number that reaches a parameter, directly or by way of other parameters.
    fn constant(&self, parameter: ValueId, equalities: &Equalities) -> Option<u64> {
        let values = &self.program.values;
        let mut constant = None;
        let mut arguments_left = MAX_ARGUMENTS;
        let mut web: SmallVec<[ValueId; 8]> = smallvec![parameter];
        let mut done = 0;
        while let Some(&parameter) = web.get(done) {
            done += 1;
            for (from, argument) in self.incoming(self.sites[parameter]?) {
                arguments_left = arguments_left.checked_sub(1)?;
                // A variable's own join may be of values of different widths.
                let argument = argument.filter(|&it| values.ty(it) == values.ty(parameter))?;
                let argument = canonical(values, argument);
                match equalities.constant_in(from, argument, values) {
                    Some(number) if *constant.get_or_insert(number) == number => {}
                    None if web.contains(&argument) => {}
                    None if self.sites[argument].is_some() => web.push(argument),
                    Some(_) | None => return None,
                }
            }
        }
        constant
    }
}

impl Attempt<'_, '_> {
    pub(super) fn try_join(&mut self, value: ValueId, ty: Type) -> Option<Found> {
        let joins = &mut self.search.joins;
        let site = joins.sites[value]?;
        if !joins.varies[value] {
            match joins.constant(value, &self.search.equalities) {
                Some(number) => return Some(self.leaf(ty, Recipe::Const(number))),
                None => joins.varies[value] = true,
            }
        }
        if !joins.allows_selects(site.block) {
            return None;
        }
        // This nearly always fails, so it comes before the diagram is asked for.
        let mut arguments = SmallVec::<[Found; 4]>::new();
        for (from, argument) in joins.incoming(site) {
            let argument = argument.filter(|&it| self.values.ty(it) == ty)?;
            arguments.push(self.find_argument(from, argument)?);
        }
        let root = self.search.joins.decisions.root(site.block)?;
        self.select(root, ty, &arguments)
    }

    /// An expression for what an edge passes, which need be right only if that edge was taken.
    fn find_argument(&mut self, from: BlockId, argument: ValueId) -> Option<Found> {
        let equalities = &self.search.equalities;
        match equalities.constant_in(from, argument, self.values) {
            Some(number) => Some(self.leaf(self.values.ty(argument), Recipe::Const(number))),
            None => self.find(argument),
        }
    }

    /// Chooses among the edges' arguments as a diagram says.
    fn select(&mut self, node: DecisionId, ty: Type, arguments: &[Found]) -> Option<Found> {
        match self.search.joins.decisions.nodes[node] {
            Decision::Edge(index) => Some(arguments[index]),
            // A diagram shares its nodes, so its tree may be exponentially larger.
            Decision::Branch { .. } if self.visit_count >= MAX_VISITS => None,
            Decision::Branch {
                condition,
                if_true,
                if_false,
            } => {
                self.visit_count += 1;
                let if_true = self.select(if_true, ty, arguments)?;
                let if_false = self.select(if_false, ty, arguments)?;
                if if_true.expression == if_false.expression {
                    return Some(if_true);
                }
                let condition = self.find(condition?)?;
                self.operation(Op::Select, ty, &[condition, if_true, if_false])
            }
        }
    }
}
