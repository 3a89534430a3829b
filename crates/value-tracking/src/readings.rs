//! Resolves *readings*: operands that mean "whatever this place holds now".
//!
//! A client's finished code may say `rdi = add(rdi, 1)` and name no value. Lowering makes a new
//! opaque value for each such reading, and an `Action::Name` that says which place has it. If the
//! place is known to hold some other value there, that is the value that was meant. Replacing the
//! reading with it connects the recipes, so that the search can follow them.

use ir_core::graph::Cfg;
use ir_core::{Op, SecondaryMap, ValueId, Values};

use crate::flow;
use crate::holdings::{BitsOf, Holdings};
use crate::memory::Change;
use crate::numbering::Numbering;
use crate::program::{Action, CalleeAddress, Program, value_map};

/// A reading, and what its place was known to hold.
struct Resolved {
    reading: ValueId,
    contents: BitsOf,
}

/// Replaces each reading with the bits that its place is known to hold, cast to the reading's type.
pub(crate) fn resolve(program: &mut Program, cfg: &Cfg) {
    let resolved = find_contents(program, cfg);
    let mut values = std::mem::take(&mut program.values);
    for Resolved { reading, contents } in resolved {
        let ty = values.ty(reading);
        let bits = values.extract(contents.value, contents.first_bit.into(), ty.bits() as u16);
        let same = values.expression(Op::Bitcast, ty, &[bits]);
        values.replace(reading, same);
    }

    // The replacements have made some recipes equal, so the values are numbered again.
    let mut numbering = Numbering::new(&values);
    renumber(program, &mut numbering);
    program.values = numbering.values;
}

/// Finds the readings whose place holds a known value.
///
/// A client that names a reading may use the name before that. Such a reading stays opaque, since
/// what its place holds may be computed from it.
fn find_contents(program: &Program, cfg: &Cfg) -> Vec<Resolved> {
    let at_entry = flow::holdings_at_entry(program, cfg);
    let mut holdings = Holdings::new(program);
    let mut resolved = Vec::new();
    let mut is_used = value_map::<bool>(&program.values);
    for &block in cfg.reverse_postorder() {
        at_entry.load(block, &mut holdings);
        for action in program.block_actions(block) {
            if let Action::Name(name) = action
                && !is_used[name.value]
                && let Some(contents) = holdings.covering(name.place)
            {
                let reading = name.value;
                resolved.push(Resolved { reading, contents });
            }
            if let Action::Name(holding) | Action::Write(holding) = action {
                mark_used(holding.value, &program.values, &mut is_used);
            }
            holdings.apply(action, program);
        }
    }
    resolved
}

/// Marks a value and all that it is computed from.
fn mark_used(value: ValueId, values: &Values, is_used: &mut SecondaryMap<ValueId, bool>) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_used[value], true) {
            pending.extend(values.operands(value));
        }
    }
}

/// Replaces every value that the program mentions with its new number.
fn renumber(program: &mut Program, numbering: &mut Numbering) {
    for action in &mut program.actions {
        match action {
            Action::Name(holding) | Action::Write(holding) => {
                holding.value = numbering.number(holding.value);
            }
            Action::Bind(binding) => binding.to = binding.to.map(|value| numbering.number(value)),
            Action::EnterCallee {
                address: Some(CalleeAddress::Value(value)),
                ..
            } => *value = numbering.number(*value),
            _ => {}
        }
    }
    for parameter in program.parameters.values_mut().flatten() {
        for argument in parameter.arguments.iter_mut().flatten() {
            *argument = numbering.number(*argument);
        }
        parameter.value = numbering.number(parameter.value);
    }
    for event in &mut program.memory_events {
        if let Change::Load(cell) | Change::Store(cell) = &mut event.change {
            cell.base = numbering.number(cell.base);
            cell.value = numbering.number(cell.value);
        }
    }
    for premise in program.premises.values_mut().flatten() {
        *premise = numbering.number(*premise);
    }
    for argument in &mut program.arguments {
        argument.value = numbering.number(argument.value);
    }
}
