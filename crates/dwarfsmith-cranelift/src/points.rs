//! Labels a function before Cranelift optimises it, so that the compiled code can be traced back.
//!
//! Cranelift holds a value label from one definition to the next in the code, whatever assignments
//! and branches lie between them. A label shared by all of a variable's values would therefore show
//! wrong ones. So each value gets a label of its own, each instruction gets a source location of
//! its own, and `dataflow` follows the assignments.
//!
//! A *point* is what the source says at one instruction of the unoptimised function.
//!
//! Invariant: the points and the compiled code are all that is needed later, and not the function.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{
    DebugTag, Function, Inst, InstructionData, Opcode, RelSourceLoc, SourceLoc, StackSlot, Value,
    ValueLabel, ValueLabelAssignments, ValueLabelStart,
};
use dwarfsmith::{Position, Variable};

use crate::FunctionInfo;
use crate::dataflow::{Assignments, State, states_on_entry};
use crate::function::Bound;

/// What the source says at one instruction.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub(crate) position: Option<Position>,
    pub(crate) opcode: Opcode,
    /// Whether Cranelift puts the instruction's block at the end of the function.
    pub(crate) is_cold: bool,
    /// What is known of the variables just before the instruction.
    pub(crate) state: Arc<State>,
}

impl Point {
    pub(crate) fn is_tail_call(&self) -> bool {
        self.opcode.is_call() && self.opcode.is_return()
    }

    /// Whether the optimiser leaves the instruction in its block.
    pub(crate) fn is_anchored(&self) -> bool {
        let opcode = self.opcode;
        opcode.is_terminator()
            || opcode.is_call()
            || opcode.can_trap()
            || opcode.can_store()
            || opcode.other_side_effects()
    }
}

/// How a value is made, where that is simple enough for a debugger to repeat. Cranelift folds such
/// values into their users, so they are seldom in a register.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Recipe {
    Constant(u64),
    /// The address that lies this many bytes into a stack slot.
    Slot(StackSlot, i64),
    /// Another value plus a constant.
    Sum(Value, i64),
}

/// The points of one function.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    /// The number in an instruction's source location is `first_location` plus an index into these.
    points: Vec<Point>,
    /// This comes from a hash of the function, so that another function's code is seen not to fit.
    first_location: u32,
    /// The variables, by their ids in a state.
    pub(crate) variables: Vec<Variable>,
    recipes: HashMap<Value, Recipe>,
    /// Whether the function has the marks that `keep` inserts.
    pub(crate) has_marks: bool,
}

impl Points {
    /// Replaces the function's source locations and value labels with our own, and tags each mark
    /// with its source location.
    pub(crate) fn label_function(function: &mut Function, info: &FunctionInfo) -> Self {
        let assignments = Assignments::new(function, &info.bindings);
        let mut points = Vec::new();
        let mut insts = Vec::new();
        let mut values: Vec<Value> = assignments.values().collect();
        for (block, on_entry) in states_on_entry(function, &assignments).iter() {
            let Some(on_entry) = on_entry else { continue };
            // A parameter may turn out to hold a variable after a join.
            values.extend(on_entry.values().copied().filter_map(Bound::value));
            assignments.walk_block(function, block, on_entry.clone(), |inst, state| {
                points.push(Point {
                    position: info.position(function.srcloc(inst)),
                    opcode: function.dfg.insts[inst].opcode(),
                    is_cold: function.is_effectively_cold(block),
                    state: Arc::clone(state),
                });
                insts.push(inst);
            });
        }

        let mut recipes = HashMap::new();
        for value in values.clone() {
            let Some(recipe) = recipe_of(function, value) else {
                continue;
            };
            recipes.insert(value, recipe);
            if let Recipe::Sum(base, _) = recipe {
                values.push(base);
            }
        }
        label_values(function, &values);
        let first_location = first_location(function);
        for (location, inst) in (first_location..).zip(insts) {
            function.set_srcloc(inst, SourceLoc::new(location));
            if info.keeps_values && is_untagged_mark(function, inst) {
                function.debug_tags.set(inst, [DebugTag::User(location)]);
            }
        }
        Self {
            points,
            first_location,
            variables: assignments.into_variables(),
            recipes,
            has_marks: info.keeps_values,
        }
    }

    /// The point of the instruction that had this source location, if any did.
    pub(crate) fn get(&self, location: SourceLoc) -> Option<&Point> {
        let index = location.bits().checked_sub(self.first_location)?;
        self.points.get(index as usize)
    }

    /// The point of the mark that has these tags, unless they are the client's own.
    pub(crate) fn of_mark(&self, tags: &[DebugTag]) -> Option<&Point> {
        match *tags {
            [DebugTag::User(location)] => self.get(SourceLoc::new(location)),
            _ => None,
        }
    }

    pub(crate) fn recipe(&self, value: Value) -> Option<Recipe> {
        self.recipes.get(&value).copied()
    }
}

/// A number from 2^30 to 2^31 that depends on the whole function. That is far from the numbers
/// that a `FunctionInfo` uses, and from the default source location, which is 2^32 - 1.
fn first_location(function: &Function) -> u32 {
    const LOWEST: u32 = 1 << 30;
    let mut hasher = DefaultHasher::new();
    function.stencil.hash(&mut hasher);
    LOWEST + hasher.finish() as u32 % LOWEST
}

fn is_untagged_mark(function: &Function, inst: Inst) -> bool {
    function.dfg.insts[inst].opcode() == Opcode::SequencePoint && !function.debug_tags.has(inst)
}

/// The label under which Cranelift reports a value's locations.
pub(crate) fn label_of(value: Value) -> ValueLabel {
    ValueLabel::new(value.index())
}

fn label_values(function: &mut Function, values: &[Value]) {
    let labels = values.iter().map(|&value| {
        let start = ValueLabelStart {
            from: RelSourceLoc::default(),
            label: label_of(value),
        };
        (value, ValueLabelAssignments::Starts(vec![start]))
    });
    function.dfg.values_labels = Some(labels.collect());
}

fn recipe_of(function: &Function, value: Value) -> Option<Recipe> {
    match definition(function, value)? {
        InstructionData::UnaryIeee32 { imm, .. } => Some(Recipe::Constant(imm.bits().into())),
        InstructionData::UnaryIeee64 { imm, .. } => Some(Recipe::Constant(imm.bits())),
        InstructionData::StackAddr {
            stack_slot, offset, ..
        } => Some(Recipe::Slot(stack_slot, offset.into())),
        InstructionData::Binary {
            opcode: Opcode::Iadd,
            args: [base, addend],
        } => {
            let base = function.dfg.resolve_aliases(base);
            Some(Recipe::Sum(base, integer(function, addend)?))
        }
        _ => Some(Recipe::Constant(integer(function, value)? as u64)),
    }
}

fn integer(function: &Function, value: Value) -> Option<i64> {
    match definition(function, value)? {
        InstructionData::UnaryImm {
            opcode: Opcode::Iconst,
            imm,
        } => Some(imm.bits()),
        _ => None,
    }
}

fn definition(function: &Function, value: Value) -> Option<InstructionData> {
    let inst = function.dfg.value_def(value).inst()?;
    Some(function.dfg.insts[inst])
}
