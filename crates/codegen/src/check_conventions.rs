//! Checks that the code generator can use the calling conventions that a module defines.
//!
//! Selection and allocation assume what is checked here, and panic if it does not hold.

use ir_core::Error;
use ir_core::target::{Convention, ConventionId, Reg, RegSet, Target};

use crate::machine::Machine;

pub(crate) fn check_conventions(target: &Target, machine: &dyn Machine) -> Result<(), Error> {
    for (id, convention) in &target.conventions {
        let name = &convention.name;
        if let Some(register) = reserved_register(convention, target, machine) {
            let register = &target.registers[register].name;
            return Err(Error::new(format!(
                "convention `{name}` uses `{register}`, which the code generator reserves"
            )));
        }
        if let Some(problem) = find_problem(id, convention, machine) {
            return Err(Error::new(format!("convention `{name}` {problem}")));
        }
    }
    Ok(())
}

/// A register that the convention uses although the encoder keeps it for itself, if there is one.
fn reserved_register(
    convention: &Convention,
    target: &Target,
    machine: &dyn Machine,
) -> Option<Reg> {
    let struct_return: RegSet = convention.struct_return.into_iter().collect();
    let passing = integer_registers(convention) | float_registers(convention) | struct_return;
    // The prologue saves the frame pointer even if the allocator never uses it.
    let frame_pointer: RegSet = target.frame_pointer.into_iter().collect();
    let used = passing | (convention.preserved - frame_pointer);

    let allocatable = machine.allocatable();
    let reserved = used - allocatable.integer - allocatable.float;
    reserved.iter().next()
}

/// The first rule that a convention breaks, worded to follow its name in a message.
fn find_problem(
    id: ConventionId,
    convention: &Convention,
    machine: &dyn Machine,
) -> Option<&'static str> {
    let allocatable = machine.allocatable();
    if !(integer_registers(convention) - allocatable.integer).is_empty() {
        return Some("passes integers in a register for floats");
    }
    if !(float_registers(convention) - allocatable.float).is_empty() {
        return Some("passes floats in a register for integers");
    }

    let arguments = &convention.integer_arguments;
    if let Some(register) = convention.struct_return
        && (!allocatable.integer.contains(register) || arguments.contains(&register))
    {
        return Some("needs an integer register apart for `struct_return`");
    }
    let is_argument = |register: &Reg| {
        arguments.contains(register) || convention.struct_return == Some(*register)
    };
    if machine.callee_registers().iter().all(is_argument) {
        return Some("leaves no register for the address of a callee");
    }

    let integer_results = convention.integer_results.len();
    if integer_results == 0 && convention.struct_return.is_none() {
        return Some("has no register for the address of a result in memory");
    }
    if integer_results < 2 && id == ConventionId::DEFAULT {
        return Some("is the default, and needs two integer results for exceptions");
    }
    None
}

/// The registers that carry integer arguments or results.
fn integer_registers(convention: &Convention) -> RegSet {
    union(&convention.integer_arguments, &convention.integer_results)
}

/// The registers that carry float arguments or results.
fn float_registers(convention: &Convention) -> RegSet {
    union(&convention.float_arguments, &convention.float_results)
}

fn union(first: &[Reg], second: &[Reg]) -> RegSet {
    first.iter().chain(second).copied().collect()
}
