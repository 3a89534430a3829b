//! Chooses the functions of a seed: one for each operation and lane type, and chains of operations.

use checker::Random;

use super::function::{Function, Value};
use super::inputs::WIDEST_BYTES;
use super::types::{F16, F32, F64, I1, I8, I16, I32, I64, Lane, NUMBERS, Type};
use super::{across_lanes, arithmetic, conversions, transport};

pub(super) const MASKS_AND_INTEGERS: &[Lane] = &[I1, I8, I16, I32, I64];
pub(super) const ANY_LANES: &[Lane] = &[I1, I8, I16, I32, I64, F16, F32, F64];

/// The share of operations that are also tried on a short, odd or wide vector, in percent.
const OTHER_SHAPES: usize = 35;
const CHAINS: usize = 30;

/// Applies the named operation to a vector, and returns a vector. It outputs any other results.
type Emit = fn(&mut Function, &str, &Value) -> Value;

/// Operations that one function writes.
pub(super) struct Family {
    /// The names of the operations, with spaces between them.
    names: &'static str,
    /// The lane types that their first operand may have.
    lanes: &'static [Lane],
    emit: Emit,
}

pub(super) const fn family(names: &'static str, lanes: &'static [Lane], emit: Emit) -> Family {
    Family { names, lanes, emit }
}

#[derive(Clone, Copy)]
struct Operation {
    name: &'static str,
    lane: Lane,
    emit: Emit,
}

fn operations() -> Vec<Operation> {
    let groups = [
        arithmetic::FAMILIES,
        conversions::FAMILIES,
        across_lanes::FAMILIES,
        transport::FAMILIES,
    ];
    let mut operations = Vec::new();
    for &Family { names, lanes, emit } in groups.into_iter().flatten() {
        for name in names.split(' ') {
            operations.extend(lanes.iter().map(|&lane| Operation { name, lane, emit }));
        }
    }
    operations
}

pub(super) fn functions(random: &mut Random) -> Vec<Function> {
    let operations = operations();
    let mut functions = Vec::new();
    for &operation in &operations {
        let ty = whole_register(random, operation.lane);
        functions.push(single(random, functions.len(), operation, ty, 0));
        if random.chance(OTHER_SHAPES) {
            let ty = other_shape(random, operation.lane);
            functions.push(single(random, functions.len(), operation, ty, 20));
        }
    }
    for _ in 0..CHAINS {
        functions.push(chain(random, functions.len(), &operations));
    }
    functions
}

/// A vector of 128 bits, or a mask for one.
fn whole_register(random: &mut Random, lane: Lane) -> Type {
    match lane {
        I1 => lane.times(random.pick(&[2, 4, 8, 16])),
        _ => lane.times(128 / lane.bits()),
    }
}

fn other_shape(random: &mut Random, lane: Lane) -> Type {
    let whole = whole_register(random, lane).count;
    let count = match random.below(8) {
        0..3 => (whole >> random.between(1, 3)).max(1),
        3..6 => random.pick(&[3, 3, 5, 6, 7, 12]),
        _ => (whole << random.between(1, 2)).min(32),
    };
    lane.times(count)
}

fn single(
    random: &mut Random,
    number: usize,
    operation: Operation,
    ty: Type,
    variety: usize,
) -> Function {
    let name = format!("{}.{}.{number}", operation.name, ty.mangled());
    let mut function = Function::new(name, random.bits(), variety);
    let operand = function.input(ty);
    let result = (operation.emit)(&mut function, operation.name, &operand);
    function.output(&result);
    function
}

/// Each operation takes the result of the one before, so that it meets whatever that has left in
/// the lanes that pad a short vector, and whichever form it has given to a mask.
fn chain(random: &mut Random, number: usize, operations: &[Operation]) -> Function {
    let mut function = Function::new(format!("chain.{number}"), random.bits(), 25);
    let lane = random.pick(NUMBERS);
    let ty = match random.chance(50) {
        true => whole_register(random, lane),
        false => other_shape(random, lane),
    };
    let mut value = function.input(ty);
    for _ in 0..random.between(3, 8) {
        if value.ty.count > 32 || value.ty.bits() > 8 * WIDEST_BYTES {
            break;
        }
        let fits = |operation: &&Operation| operation.lane == value.ty.lane;
        let choices: Vec<&Operation> = operations.iter().filter(fits).collect();
        let operation = random.pick(&choices);
        function.earlier.push(value.clone());
        value = (operation.emit)(&mut function, operation.name, &value);
    }
    function.output(&value);
    for earlier in std::mem::take(&mut function.earlier) {
        if random.chance(30) {
            function.output(&earlier);
        }
    }
    function
}
