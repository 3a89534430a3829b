//! Which value each variable has at each instruction, before Cranelift optimises.
//!
//! Cranelift holds a label from its value's definition to the next one in the code, whatever the assignments and
//! branches between them, so a label shared by a variable's values would show wrong ones. We give each value a label
//! of its own, and each instruction a source location of its own, and follow the assignments ourselves.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{
    Block, BlockArg, Function, Inst, InstructionData, Opcode, SourceLoc, Value, ValueLabel,
    ValueLabelAssignments, ValueLabelStart,
};
use cranelift_codegen::traversals::Dfs;
use dwarfsmith::{Position, Variable};

use crate::FunctionInfo;

/// The value of each variable that has one, by the variable's index.
type State = BTreeMap<usize, Value>;

/// An instruction. Its source location is its index.
pub(crate) struct Point {
    pub(crate) position: Option<Position>,
    pub(crate) values: Rc<State>,

    pub(crate) is_tail_call: bool,
}

pub(crate) struct Points {
    pub(crate) variables: Vec<Variable>,
    pub(crate) list: Vec<Point>,
    /// Cranelift folds these into their users, so they are seldom in a register.
    pub(crate) constants: HashMap<Value, u64>,
}

pub(crate) fn label(value: Value) -> ValueLabel {
    ValueLabel::new(value.index())
}

pub(crate) fn mark(function: &mut Function, info: &FunctionInfo) -> Points {
    let (mut variables, mut indices, mut assignments) =
        (Vec::new(), HashMap::new(), Assignments::new());
    for binding in &info.bindings {
        let index = *indices.entry(binding.variable).or_insert_with(|| {
            variables.push(binding.variable);
            variables.len() - 1
        });
        let place = (
            binding.block.or(function.layout.entry_block()),
            binding.after,
        );
        assignments
            .entry(place)
            .or_default()
            .push((index, function.dfg.resolve_aliases(binding.value)));
    }
    let (mut list, mut insts, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (block, state) in states_at_entry(function, &assignments).iter() {
        let Some(state) = state else { continue };
        values.extend_from_slice(function.dfg.block_params(block));
        walk(
            function,
            &assignments,
            block,
            state.clone(),
            |inst, state| {
                let position = info
                    .positions
                    .get(function.srcloc(inst).bits() as usize)
                    .copied();
                let opcode = function.dfg.insts[inst].opcode();
                list.push(Point {
                    position,
                    values: state.clone(),
                    is_tail_call: opcode.is_call() && opcode.is_return(),
                });
                insts.push(inst);
            },
        );
    }
    for (number, inst) in (0..).zip(insts) {
        function.set_srcloc(inst, SourceLoc::new(number));
    }
    values.extend(assignments.values().flatten().map(|&(_, value)| value));
    let start = |value| ValueLabelStart {
        from: Default::default(),
        label: label(value),
    };
    let labels = values
        .iter()
        .map(|&value| (value, ValueLabelAssignments::Starts(vec![start(value)])));
    function.dfg.values_labels = Some(labels.collect());
    let constants = values
        .iter()
        .filter_map(|&value| Some((value, constant(function, value)?)))
        .collect();
    Points {
        variables,
        list,
        constants,
    }
}

/// What is bound in a block, at its start or after an instruction.
type Assignments = HashMap<(Option<Block>, Option<Inst>), Vec<(usize, Value)>>;

/// Visits each instruction with the state before it, and returns the state at the block's end.
fn walk(
    function: &Function,
    assignments: &Assignments,
    block: Block,
    state: State,
    mut visit: impl FnMut(Inst, &Rc<State>),
) -> State {
    let mut state = Rc::new(state);
    for inst in [None]
        .into_iter()
        .chain(function.layout.block_insts(block).map(Some))
    {
        inst.inspect(|&inst| visit(inst, &state));
        if let Some(assigned) = assignments.get(&(Some(block), inst)) {
            Rc::make_mut(&mut state).extend(assigned.iter().copied());
        }
    }
    Rc::unwrap_or_clone(state)
}

/// Goes round until nothing changes. A variable that is lost at a block stays lost there, so this ends.
fn states_at_entry(
    function: &Function,
    assignments: &Assignments,
) -> SecondaryMap<Block, Option<State>> {
    let cfg = ControlFlowGraph::with_function(function);
    let mut order: Vec<_> = Dfs::new().post_order_iter(function).collect();
    order.reverse();
    let (mut at_entry, mut at_exit) = (
        SecondaryMap::<Block, Option<State>>::new(),
        SecondaryMap::new(),
    );
    // Each time that a block's state changes, a variable goes from a value to a parameter, or follows one that did.
    let (mut is_changed, mut rounds) = (true, 0);
    while std::mem::take(&mut is_changed) {
        rounds += 1;
        for &block in &order {
            let arrivals = cfg
                .pred_iter(block)
                .filter_map(|from| Some((from.inst, Option::as_ref(&at_exit[from.block])?)));
            let mut state = join(function, block, &arrivals.collect::<Vec<_>>());
            if let Some(old) = &at_entry[block] {
                let may_change = rounds <= order.len();
                state.retain(|variable, new| {
                    old.get(variable)
                        .is_some_and(|old| may_change || old == new)
                });
            }
            if at_entry[block].as_ref() != Some(&state) {
                at_exit[block] = Some(walk(function, assignments, block, state.clone(), |_, _| ()));
                (at_entry[block], is_changed) = (Some(state), true);
            }
        }
    }
    at_entry
}

/// A variable has the value that it has on all branches, or else the parameter for which each passes its value.
fn join(function: &Function, block: Block, arrivals: &[(Inst, &State)]) -> State {
    let dfg = &function.dfg;
    let passes = |branch: Inst, nth: usize, value: Value| {
        let calls = dfg.insts[branch].branch_destination(&dfg.jump_tables, &dfg.exception_tables);
        calls.iter().filter(|call| call.block(&dfg.value_lists) == block).all(|call| {
            let argument = call.args(&dfg.value_lists).nth(nth);
            matches!(argument, Some(BlockArg::Value(passed)) if dfg.resolve_aliases(passed) == value)
        })
    };
    let joined = |(&variable, &first): (&usize, &Value)| {
        let all = |is_same: &dyn Fn(Inst, Value) -> bool| {
            arrivals.iter().all(|&(branch, state)| {
                state
                    .get(&variable)
                    .is_some_and(|&value| is_same(branch, value))
            })
        };
        if all(&|_, value| value == first) {
            return Some((variable, first));
        }
        let parameters = dfg.block_params(block);
        let nth =
            (0..parameters.len()).find(|&nth| all(&|branch, value| passes(branch, nth, value)))?;
        Some((variable, parameters[nth]))
    };
    arrivals
        .first()
        .into_iter()
        .flat_map(|&(_, state)| state)
        .filter_map(joined)
        .collect()
}

fn constant(function: &Function, value: Value) -> Option<u64> {
    match function.dfg.insts[function.dfg.value_def(value).inst()?] {
        InstructionData::UnaryImm {
            opcode: Opcode::Iconst,
            imm,
        } => Some(imm.bits() as u64),
        InstructionData::UnaryIeee32 { imm, .. } => Some(imm.bits().into()),
        InstructionData::UnaryIeee64 { imm, .. } => Some(imm.bits()),
        _ => None,
    }
}
