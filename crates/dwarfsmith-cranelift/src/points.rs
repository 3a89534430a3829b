//! Labels a function before Cranelift optimises it, so that the compiled code can be traced back.
//!
//! Cranelift holds a value label from one definition to the next in the code, whatever assignments
//! and branches lie between them. A label shared by all of a variable's values would therefore show
//! wrong ones. So each value gets a label of its own, each instruction gets a source location of
//! its own, and `dataflow` follows the assignments.
//!
//! A *point* is what the source says at one instruction of the unoptimised function.

use std::collections::HashMap;
use std::rc::Rc;

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{
    Function, InstructionData, Opcode, RelSourceLoc, SourceLoc, Value, ValueLabel,
    ValueLabelAssignments, ValueLabelStart,
};
use dwarfsmith::{Position, Variable};

use crate::FunctionInfo;
use crate::dataflow::{Assignments, State, states_on_entry};

/// What the source says at one instruction.
pub(crate) struct Point {
    pub(crate) position: Option<Position>,
    pub(crate) is_tail_call: bool,
    /// The variables' values just before the instruction.
    state: Rc<State>,
}

/// The points of one function.
pub(crate) struct Points {
    /// The number in an instruction's source location is an index into these.
    points: Vec<Point>,
    assignments: Assignments,
    /// The bits of each bound value that is a constant. Cranelift folds constants into their users,
    /// so they are seldom in a register.
    constants: HashMap<Value, u64>,
}

impl Points {
    /// Replaces the function's source locations and value labels with our own.
    pub(crate) fn label_function(function: &mut Function, info: &FunctionInfo) -> Self {
        let assignments = Assignments::new(function, &info.bindings);
        let mut points = Vec::new();
        let mut insts = Vec::new();
        let mut values: Vec<Value> = assignments.values().collect();
        for (block, on_entry) in states_on_entry(function, &assignments).iter() {
            let Some(on_entry) = on_entry else { continue };
            // Any parameter may turn out to hold a variable after a join.
            values.extend_from_slice(function.dfg.block_params(block));
            assignments.walk_block(function, block, on_entry.clone(), |inst, state| {
                let opcode = function.dfg.insts[inst].opcode();
                points.push(Point {
                    position: info.position(function.srcloc(inst)),
                    is_tail_call: opcode.is_call() && opcode.is_return(),
                    state: Rc::clone(state),
                });
                insts.push(inst);
            });
        }

        for (index, inst) in (0..).zip(insts) {
            function.set_srcloc(inst, SourceLoc::new(index));
        }
        label_values(function, &values);
        let mut constants = HashMap::new();
        for value in values {
            if let Some(bits) = constant_bits(function, value) {
                constants.insert(value, bits);
            }
        }
        Self {
            points,
            assignments,
            constants,
        }
    }

    /// The point of the instruction that had this source location, if any did.
    pub(crate) fn get(&self, location: SourceLoc) -> Option<&Point> {
        self.points.get(location.bits() as usize)
    }

    /// The variables that have a value at a point, each with that value.
    pub(crate) fn variables_at(&self, point: &Point) -> impl Iterator<Item = (Variable, Value)> {
        let state = point.state.iter();
        state.map(|(&id, &value)| (self.assignments.variable(id), value))
    }

    pub(crate) fn constant(&self, value: Value) -> Option<u64> {
        self.constants.get(&value).copied()
    }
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

fn constant_bits(function: &Function, value: Value) -> Option<u64> {
    let definition = function.dfg.value_def(value).inst()?;
    match function.dfg.insts[definition] {
        InstructionData::UnaryImm {
            opcode: Opcode::Iconst,
            imm,
        } => Some(imm.bits() as u64),
        InstructionData::UnaryIeee32 { imm, .. } => Some(imm.bits().into()),
        InstructionData::UnaryIeee64 { imm, .. } => Some(imm.bits()),
        _ => None,
    }
}
