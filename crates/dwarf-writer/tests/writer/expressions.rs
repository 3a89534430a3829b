//! Runs encoded expressions in gimli's evaluator, against what the IR says that they compute.

use gimli::{EvaluationResult, Value, ValueType};
use ir_core::source::Tag;
use ir_core::target::Target;
use ir_core::target::x86_64::RDI;
use ir_core::{Location, Op, Slot, SlotRole, Storage, Type};

use crate::program::{Program, held, narrow_target, whole, x86_64};
use crate::random::{Generator, INTEGER_REGISTERS, State};
use crate::reader::Bytes;

const STACK_POINTER: u64 = 0x7000;
const EXPRESSIONS: usize = 200;

/// Answers the evaluator's questions about registers and memory from a [`State`].
struct Machine<'a> {
    target: &'a Target,
    unit: &'a gimli::Unit<Bytes<'a>>,
    state: &'a State,
}

impl Machine<'_> {
    fn register(&self, column: gimli::Register) -> u64 {
        let index = INTEGER_REGISTERS
            .iter()
            .position(|&register| self.target.registers[register].dwarf == column.0);
        index.map_or_else(
            || self.state.floats[usize::from(column.0) - 17],
            |index| self.state.integers[index],
        )
    }

    fn memory(&self, address: u64) -> u64 {
        self.state.slot >> (8 * (address - STACK_POINTER - u64::from(self.target.call_pushes)))
    }

    fn value_type(&self, offset: gimli::UnitOffset) -> ValueType {
        if offset.0 == 0 {
            return ValueType::Generic;
        }
        ValueType::from_entry(&self.unit.entry(offset).unwrap())
            .unwrap()
            .unwrap()
    }

    fn run(&self, expression: gimli::Expression<Bytes>) -> u64 {
        let mut evaluation = expression.evaluation(self.unit.encoding());
        let mut result = evaluation.evaluate();
        loop {
            result = match result.unwrap() {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister {
                    register,
                    base_type,
                } => {
                    let bits = self.register(register);
                    evaluation.resume_with_register(match self.value_type(base_type) {
                        ValueType::F32 => Value::F32(f32::from_bits(bits as u32)),
                        ValueType::F64 => Value::F64(f64::from_bits(bits)),
                        ty => Value::from_u64(ty, bits).unwrap(),
                    })
                }
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    let mask = Type::Int(u16::from(size) * 8).mask();
                    evaluation.resume_with_memory(Value::Generic(self.memory(address) & mask))
                }
                EvaluationResult::RequiresFrameBase => {
                    evaluation.resume_with_frame_base(STACK_POINTER)
                }
                EvaluationResult::RequiresBaseType(offset) => {
                    evaluation.resume_with_base_type(self.value_type(offset))
                }
                EvaluationResult::RequiresEntryValue(_) => evaluation.resume_with_entry_value(
                    Value::Generic(self.state.entry & self.target.address_type().mask()),
                ),
                other => panic!("unexpected {other:?}"),
            };
        }
        match evaluation.result()[..] {
            [
                gimli::Piece {
                    location,
                    size_in_bits: None,
                    ..
                },
            ] => match location {
                gimli::Location::Register { register } => self.register(register),
                gimli::Location::Address { address } => self.memory(address),
                gimli::Location::Bytes { value } => {
                    u64::from_le_bytes(value.slice().try_into().unwrap())
                }
                gimli::Location::Value {
                    value: Value::F32(number),
                } => number.to_bits().into(),
                gimli::Location::Value {
                    value: Value::F64(number),
                } => number.to_bits(),
                gimli::Location::Value { value } => value.to_u64(u64::MAX).unwrap(),
                other => panic!("unexpected {other:?}"),
            },
            ref pieces => panic!("unexpected {pieces:?}"),
        }
    }
}

/// Returns a function with the variables `v0`, `v1` and so on, one for each random expression. It
/// also returns the values that they have in the returned state.
pub(crate) fn random_program(
    target: Target,
    seed: u64,
    has_floats: bool,
) -> (Program, Vec<(Type, u64)>, State) {
    let width = target.address_bits;
    let mut program = Program::new(target);
    let function = program.subprogram("probe");
    let slot = program
        .function(function, &[None])
        .code
        .frame
        .slots
        .push(Slot::new(SlotRole::Incoming, 8, 8));
    let mut values = ir_core::Values::default();
    let mut generator = Generator::new(seed, &mut values, slot, width);
    let mut expected = Vec::new();
    for index in 0..EXPRESSIONS {
        let ty = generator.any_type(has_floats);
        let (value, bits) = generator.expression(ty, 1 + index as u32 % 3, has_floats);
        let base = program.base(
            "word",
            ty.bytes().next_power_of_two().into(),
            gimli::DW_ATE_unsigned,
        );
        let variable = program.declare(Tag::Variable, function, &format!("v{index}"), base);
        program
            .locations()
            .variables
            .push(whole(variable, &[(0..1, Location::Value(value))]));
        expected.push((ty, bits));
    }
    let state = generator.state;
    program.locations().expressions = values;
    (program, expected, state)
}

/// Checks every expression that was encoded, and returns what share of them was.
fn check(target: &Target, version: u16, has_floats: bool) -> f64 {
    let seeds = 40;
    let mut encoded = 0;
    for seed in 0..seeds {
        let (program, expected, state) = random_program(target.clone(), seed, has_floats);
        let loaded = program.load(version);
        let dwarf = loaded.dwarf();
        let unit = &dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let machine = Machine {
            target,
            unit,
            state: &state,
        };
        let mut entries = unit.entries();
        let mut expected = expected.into_iter().enumerate();
        while let Some(entry) = entries.next_dfs().unwrap() {
            if entry.tag() != gimli::DW_TAG_variable {
                continue;
            }
            let (index, (ty, bits)) = expected.next().unwrap();
            let found = match (
                entry.attr(gimli::DW_AT_location),
                entry.attr(gimli::DW_AT_const_value),
            ) {
                (Some(location), _) => machine.run(location.exprloc_value().unwrap()),
                (_, Some(constant)) => constant.udata_value().unwrap(),
                _ => continue,
            };
            let mask = Type::Int(ty.bytes().next_power_of_two() as u16 * 8).mask();
            assert_eq!(
                found & mask,
                bits,
                "seed {seed}: {}",
                loaded.entry(&format!("name=v{index} "))
            );
            encoded += 1;
        }
        assert_eq!(expected.next(), None);
    }
    encoded as f64 / (seeds as usize * EXPRESSIONS) as f64
}

#[test]
fn every_integer_expression_is_encoded_correctly() {
    assert_eq!(check(&x86_64(), 5, false), 1.0);
}

#[test]
fn integer_expressions_are_correct_with_32_bit_addresses() {
    assert_eq!(check(&narrow_target(), 4, false), 1.0);
}

#[test]
fn most_floating_point_expressions_are_encoded_and_all_are_correct() {
    let share = check(&x86_64(), 5, true);
    assert!(share > 0.7, "{share}");
    assert!(check(&x86_64(), 4, true) < share);
    assert!(check(&narrow_target(), 5, true) > 0.5);
}

#[test]
fn an_enormous_expression_gives_no_location() {
    let mut program = Program::new(x86_64());
    let function = program.subprogram("f");
    let variable = program.declare(Tag::Variable, function, "x", program.int);
    program.function(function, &[None]);
    let values = &mut program.locations().expressions;
    let start = held(values, Type::I32, Storage::Register(RDI));
    let value = (0..100_000).fold(start, |value, _| {
        values.expression(Op::Mul, Type::I32, &[value, value])
    });
    program
        .locations()
        .variables
        .push(whole(variable, &[(0..1, Location::Value(value))]));
    assert_eq!(
        program.load(5).entry("name=x"),
        "variable name=x type=<int>"
    );
}
