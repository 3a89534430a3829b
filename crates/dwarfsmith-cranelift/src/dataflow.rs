//! Finds what each variable is bound to at each instruction.
//!
//! This is a forward dataflow analysis. The state maps each variable to its value or address, and
//! leaves out one that is unknown. The meet keeps a variable that is bound alike on every incoming
//! edge. Failing that, it gives the variable the block parameter for which every edge passes the
//! variable's value, and failing that it drops the variable.
//!
//! A variable that is dropped at a block stays dropped there. It may change from one value to
//! another, when it becomes a parameter or follows a variable that did, but only for as many rounds
//! as there are blocks. After that a change drops it, so states only shrink and the analysis ends.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, BlockArg, Function, Inst, Value};
use cranelift_codegen::traversals::Dfs;
use dwarfsmith::Variable;

use crate::function::{Binding, Bound};

/// Numbers a function's variables in the order of their first bindings, which keeps the output
/// reproducible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VariableId(pub(crate) usize);

/// What each known variable is bound to.
pub(crate) type State = BTreeMap<VariableId, Bound>;

/// The start of a block, or the point just after one of its instructions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ProgramPoint {
    block: Block,
    after: Option<Inst>,
}

#[derive(Clone, Copy)]
struct Assignment {
    variable: VariableId,
    bound: Option<Bound>,
}

/// A function's bindings, arranged for the analysis.
#[derive(Default)]
pub(crate) struct Assignments {
    variables: Vec<Variable>,
    by_point: HashMap<ProgramPoint, Vec<Assignment>>,
}

impl Assignments {
    pub(crate) fn new(function: &Function, bindings: &[Binding]) -> Self {
        let mut assignments = Self::default();
        let mut ids = HashMap::new();
        for binding in bindings {
            let Some(block) = binding.block.or(function.layout.entry_block()) else {
                continue;
            };
            let unused_id = VariableId(assignments.variables.len());
            let variable = *ids.entry(binding.variable).or_insert(unused_id);
            if variable == unused_id {
                assignments.variables.push(binding.variable);
            }
            let bound = binding.bound.map(|bound| match bound.value() {
                Some(value) => bound.with_value(function.dfg.resolve_aliases(value)),
                None => bound,
            });
            let point = ProgramPoint {
                block,
                after: binding.after,
            };
            let at_point = assignments.by_point.entry(point).or_default();
            at_point.push(Assignment { variable, bound });
        }
        assignments
    }

    /// The variables, in the order of their ids.
    pub(crate) fn into_variables(self) -> Vec<Variable> {
        self.variables
    }

    /// Every value that some variable is given, in no particular order.
    pub(crate) fn values(&self) -> impl Iterator<Item = Value> {
        let all = self.by_point.values().flatten();
        all.filter_map(|assignment| assignment.bound?.value())
    }

    /// Visits each instruction of a block with the state before it, and returns the state at the
    /// block's end. Instructions with no assignment between them share one state.
    pub(crate) fn walk_block(
        &self,
        function: &Function,
        block: Block,
        on_entry: State,
        mut visit: impl FnMut(Inst, &Arc<State>),
    ) -> State {
        let mut state = Arc::new(on_entry);
        self.apply(block, None, &mut state);
        for inst in function.layout.block_insts(block) {
            visit(inst, &state);
            self.apply(block, Some(inst), &mut state);
        }
        Arc::unwrap_or_clone(state)
    }

    fn apply(&self, block: Block, after: Option<Inst>, state: &mut Arc<State>) {
        let Some(assignments) = self.by_point.get(&ProgramPoint { block, after }) else {
            return;
        };
        let state = Arc::make_mut(state);
        for assignment in assignments {
            let assigned = self.variables[assignment.variable.0];
            state.retain(|id, _| !self.variables[id.0].overlaps(assigned));
            state.extend(assignment.bound.map(|bound| (assignment.variable, bound)));
        }
    }
}

/// The state at one end of each block. A block that has not been reached has `None`.
type BlockStates = SecondaryMap<Block, Option<State>>;

/// Runs the analysis, and returns the state on entry to each reachable block.
pub(crate) fn states_on_entry(function: &Function, assignments: &Assignments) -> BlockStates {
    let cfg = ControlFlowGraph::with_function(function);
    let postorder: Vec<Block> = Dfs::new().post_order_iter(function).collect();
    let mut on_entry = BlockStates::new();
    let mut on_exit = BlockStates::new();
    for round in 0.. {
        let values_may_change = round < postorder.len();
        let mut has_changed = false;
        for &block in postorder.iter().rev() {
            let incoming = incoming_edges(&cfg, block, &on_exit);
            let mut state = meet(function, block, &incoming);
            if let Some(previous) = &on_entry[block] {
                state.retain(|variable, value| match previous.get(variable) {
                    Some(previous_value) => values_may_change || previous_value == value,
                    None => false,
                });
                if state == *previous {
                    continue;
                }
            }
            let at_end = assignments.walk_block(function, block, state.clone(), |_, _| {});
            on_entry[block] = Some(state);
            on_exit[block] = Some(at_end);
            has_changed = true;
        }
        if !has_changed {
            break;
        }
    }
    on_entry
}

/// A branch into a block, and the state at the end of the block that it comes from.
struct Incoming<'a> {
    branch: Inst,
    state: &'a State,
}

/// The branches into `block` from the predecessors that the analysis has reached so far.
fn incoming_edges<'a>(
    cfg: &ControlFlowGraph,
    block: Block,
    on_exit: &'a BlockStates,
) -> Vec<Incoming<'a>> {
    let mut incoming = Vec::new();
    for predecessor in cfg.pred_iter(block) {
        if let Some(state) = &on_exit[predecessor.block] {
            let branch = predecessor.inst;
            incoming.push(Incoming { branch, state });
        }
    }
    incoming
}

fn meet(function: &Function, block: Block, incoming: &[Incoming]) -> State {
    let mut state = State::new();
    let Some(first) = incoming.first() else {
        return state;
    };
    for (&variable, &bound) in first.state {
        let on_edges = || incoming.iter().map(|edge| edge.state.get(&variable));
        if on_edges().all(|other| other == Some(&bound)) {
            state.insert(variable, bound);
        } else if on_edges().all(|other| other.is_some_and(|other| other.role == bound.role))
            && let Some(parameter) = parameter_for(function, block, incoming, variable)
        {
            state.insert(variable, bound.with_value(parameter));
        }
    }
    state
}

/// The first parameter of `block` for which every incoming edge passes its own value of `variable`.
fn parameter_for(
    function: &Function,
    block: Block,
    incoming: &[Incoming],
    variable: VariableId,
) -> Option<Value> {
    for (index, &parameter) in function.dfg.block_params(block).iter().enumerate() {
        let passes_variable = |edge: &Incoming| {
            let value = edge.state.get(&variable).and_then(|bound| bound.value());
            value.is_some_and(|value| always_passes(function, edge.branch, block, index, value))
        };
        if incoming.iter().all(passes_variable) {
            return Some(parameter);
        }
    }
    None
}

/// Whether each of a branch's edges to `block` has `value` as its argument at `index`.
fn always_passes(
    function: &Function,
    branch: Inst,
    block: Block,
    index: usize,
    value: Value,
) -> bool {
    let dfg = &function.dfg;
    let edges = dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables);
    let mut to_block = edges
        .iter()
        .filter(|edge| edge.block(&dfg.value_lists) == block);
    to_block.all(|edge| match edge.args(&dfg.value_lists).nth(index) {
        Some(BlockArg::Value(argument)) => dfg.resolve_aliases(argument) == value,
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::ir::{InstBuilder, types};
    use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
    use dwarfsmith::{Encoding, Module, Target};

    use super::*;
    use crate::FunctionInfo;

    #[test]
    fn a_binding_ends_those_that_share_its_bits() {
        let mut source = Module::new(Target::from_triple("x86_64-unknown-linux-gnu").unwrap());
        let file = source.file("f.c", ".");
        let long = source.base_type("long", Encoding::Signed, 8);
        let scope = source.function_scope("f", file, 1, None);
        let whole = source.variable(scope, "pair", long, 2);
        let low = whole.fragment(0, 32);
        let high = whole.fragment(32, 32);

        let mut function = Function::new();
        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut function, &mut scratch);
        let mut info = FunctionInfo::new(scope);
        let block = builder.create_block();
        builder.switch_to_block(block);
        let value = builder.ins().iconst(types::I64, 1);
        for variable in [whole, low, high] {
            info.bind(&builder, variable, value);
            builder.ins().nop();
        }
        info.unbind(&builder, whole);
        builder.ins().return_(&[]);

        let assignments = Assignments::new(&function, &info.bindings);
        let mut known: Vec<Vec<Variable>> = Vec::new();
        assignments.walk_block(&function, block, State::new(), |_, state| {
            known.push(state.keys().map(|id| assignments.variables[id.0]).collect());
        });
        assert_eq!(known, [&[][..], &[whole], &[low], &[low, high], &[]]);
    }
}
