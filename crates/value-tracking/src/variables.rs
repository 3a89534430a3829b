//! Finds which value each part of each variable has at each point, wherever that value may be.
//!
//! This is SSA construction with parts as its variables, and [`Reaching`] solves it.
//!
//! - The state of a part is what it was last bound to.
//! - The meet of equal states is that state. It is unknown if the part is unknown on any path, and
//!   otherwise it is a *join*.
//! - It terminates because a state only ever goes from a value to a join to unknown.
//!
//! Each join becomes a block parameter of the program. `flow` treats it like the code's own, so a
//! variable is found after a join wherever all predecessors left its value in the same place.

use ir_core::finished::Block;
use ir_core::graph::{Assignment, Cfg, Dominators, Join, JoinId, Lists, Reach, Reaching};
use ir_core::{Binding, BlockId, Bound, EntityRef, SecondaryMap, ValueId};

use crate::Request;
use crate::budget::{MAX_PARTS_IF_OFTEN_BOUND, max_pieces};
use crate::parts::{PartId, Partition, Partitioner, VariableId, narrow};
use crate::program::{Action, Parameter, Program};

/// A binding as the input has it, in reachable code and of a variable that is in scope somewhere.
#[derive(Clone, Copy)]
pub(crate) struct BindingSite {
    pub(crate) step: usize,
    pub(crate) variable: VariableId,
    pub(crate) binding: Binding,
}

/// What a binding means for one part.
#[derive(Clone, Copy)]
pub(crate) struct PartBinding {
    pub(crate) part: PartId,
    pub(crate) to: Bound,
}

/// The variables of a function, and what their parts are bound to.
pub(crate) struct Variables {
    pub(crate) partition: Partition,
    /// In the order of their steps.
    pub(crate) sites: Vec<BindingSite>,
    /// For each step, what it binds parts to.
    pub(crate) bindings: Lists<PartBinding>,
    /// The variables that a bound keeps us from following in full, with repeats.
    pub(crate) limited: Vec<VariableId>,
    reaching: Reaching<Bound>,
    /// What each join binds its part to: its parameter, or `Unknown` if it needs none.
    joined: SecondaryMap<JoinId, Bound>,
}

impl Variables {
    /// Adds a parameter to the program for each join of different values.
    pub(crate) fn new(
        program: &mut Program,
        cfg: &Cfg,
        dominators: &Dominators,
        request: Request,
    ) -> Self {
        let mut partitioner = Partitioner::new(request);
        let sites = find_sites(program, cfg, &mut partitioner);
        let mut partition = partitioner.finish();
        let mut limited = truncate_costly_variables(&mut partition, &sites);
        let bindings = bind_parts(program, &sites, &partition);

        let blocks = program.function.blocks.values();
        let assignments = blocks.map(|block| assignments(block, &bindings)).collect();
        let reaching = Reaching::bounded(cfg, dominators, partition.parts.len(), &assignments);
        let abandoned = reaching.abandoned().iter();
        limited.extend(abandoned.map(|&key| partition.parts[PartId::new(key)].variable));
        let mut joined = SecondaryMap::with_default(Bound::Unknown);
        joined.resize(reaching.join_limit());

        let mut variables = Self {
            partition,
            sites,
            bindings,
            limited,
            reaching,
            joined,
        };
        // One join's argument may be another's value, so all get values before any gets arguments.
        for join in variables.give_values_to_joins(program) {
            variables.add_parameter(join, program);
        }
        variables
    }

    /// Makes an opaque value for each join that some code can see, and returns those joins.
    fn give_values_to_joins(&mut self, program: &mut Program) -> Vec<JoinId> {
        let mut visible = Vec::new();
        // Joins come in reverse postorder, so those of one block are together and share `rebound`.
        let mut current_block = None;
        let mut rebound = Vec::new();
        for (id, join) in self.reaching.joins() {
            if current_block != Some(join.block) {
                current_block = Some(join.block);
                rebound = self.parts_bound_before_code(join.block, program);
            }
            // Most joins are bound anew before any code could show them.
            if rebound.binary_search(&PartId::new(join.key)).is_ok() {
                continue;
            }
            // The first predecessor decides the type, and whether this is a value or an address.
            // It comes earlier in reverse postorder, so any join that it brings has been seen.
            let first = self.to_bound(join.incoming[0]);
            if let Some(value) = first.value() {
                let ty = program.values.ty(value);
                let parameter = program.values.opaque(ty);
                self.joined[id] = first.map(|_| parameter);
            }
            visible.push(id);
        }
        visible
    }

    /// The parts that a block binds before its first instruction, sorted.
    fn parts_bound_before_code(&self, block: BlockId, program: &Program) -> Vec<PartId> {
        let function = program.function;
        let steps = function.blocks[block].steps.clone();
        let before_code = steps.take_while(|&step| function.steps[step].code.is_empty());
        let bindings = before_code.flat_map(|step| &self.bindings[step]);
        let mut parts: Vec<_> = bindings.map(|binding| binding.part).collect();
        parts.sort_unstable();
        parts
    }

    /// Adds a join's parameter to its block, unless the join was left unknown.
    fn add_parameter(&self, id: JoinId, program: &mut Program) {
        let joined = self.joined[id];
        let Some(value) = joined.value() else {
            return;
        };
        let Join {
            block, incoming, ..
        } = self.reaching.join(id);
        let incoming = incoming.iter().map(|&reach| self.to_bound(reach));
        let arguments = incoming.map(|bound| argument(joined, bound)).collect();
        program.parameters[*block].push(Parameter { value, arguments });
    }

    /// What a part is bound to where this state of `Reaching` holds for it.
    fn to_bound(&self, reach: Reach<Bound>) -> Bound {
        match reach {
            Reach::Nothing => Bound::Unknown,
            Reach::Value(bound) => bound,
            Reach::Join(join) => self.joined[join],
        }
    }

    /// Visits the parts that may be bound differently on entry to `to` than at the end of `from`,
    /// or all parts if there is no `from`.
    pub(crate) fn for_each_change(
        &self,
        from: Option<BlockId>,
        to: BlockId,
        mut visit: impl FnMut(PartId, Bound),
    ) {
        let mut visit_key = |key, reach| visit(PartId::new(key), self.to_bound(reach));
        if let Some(from) = from {
            self.reaching.changes(from, to, visit_key);
            return;
        }
        for key in 0..self.partition.parts.len() {
            visit_key(key, self.reaching.at_entry(to, key));
        }
    }
}

fn find_sites(program: &Program, cfg: &Cfg, partitioner: &mut Partitioner) -> Vec<BindingSite> {
    let mut sites = Vec::new();
    for (id, block) in &program.function.blocks {
        if !cfg.is_reachable(id) {
            continue;
        }
        for step in block.steps.clone() {
            for action in program.step_actions(step) {
                if let Action::Bind(binding) = *action
                    && let Some(variable) = partitioner.add(binding, &program.values)
                {
                    sites.push(BindingSite {
                        step,
                        variable,
                        binding,
                    });
                }
            }
        }
    }
    sites
}

/// Drops most parts of each variable that has many and is often bound whole. Returns those.
fn truncate_costly_variables(partition: &mut Partition, sites: &[BindingSite]) -> Vec<VariableId> {
    let mut site_counts = SecondaryMap::<VariableId, usize>::new();
    let mut covered_counts = SecondaryMap::<VariableId, usize>::new();
    for site in sites {
        let variable = &partition.variables[site.variable];
        if variable.parts().len() > MAX_PARTS_IF_OFTEN_BOUND {
            let covered = partition.parts_within(site.variable, variable.extent(site.binding));
            site_counts[site.variable] += 1;
            covered_counts[site.variable] += covered.len();
        }
    }
    let mut truncated = Vec::new();
    for (id, &covered_count) in covered_counts.iter() {
        let variable = &mut partition.variables[id];
        if covered_count > max_pieces(variable.parts().len(), site_counts[id]) {
            variable.truncate(MAX_PARTS_IF_OFTEN_BOUND);
            truncated.push(id);
        }
    }
    truncated
}

/// Splits each binding into one for each part that it covers, and groups those by step.
fn bind_parts(
    program: &mut Program,
    sites: &[BindingSite],
    partition: &Partition,
) -> Lists<PartBinding> {
    let mut by_step = Vec::with_capacity(sites.len());
    for site in sites {
        let extent = partition.variables[site.variable].extent(site.binding);
        for part in partition.parts_within(site.variable, extent) {
            let fragment = partition.parts[part].fragment;
            let to = narrow(site.binding.to, extent, fragment, &mut program.values);
            by_step.push((site.step, PartBinding { part, to }));
        }
    }
    Lists::grouped(program.function.steps.len(), by_step.iter().copied())
}

/// A block's bindings, in the form that [`Reaching`] takes.
fn assignments(
    block: &Block,
    bindings: &Lists<PartBinding>,
) -> impl Iterator<Item = Assignment<Bound>> {
    let in_block = block.steps.clone().flat_map(|step| &bindings[step]);
    in_block.map(|binding| Assignment {
        key: binding.part.index(),
        value: binding.to.known(),
    })
}

/// What a predecessor passes for a join. A value cannot stand for an address, nor the reverse.
fn argument(joined: Bound, incoming: Bound) -> Option<ValueId> {
    match (joined, incoming) {
        (Bound::Value(_), Bound::Value(value)) => Some(value),
        (Bound::Memory(_), Bound::Memory(address)) => Some(address),
        _ => None,
    }
}
