//! Checks a target's description, which a client may have written.

use rustc_hash::FxHashSet;

use super::{Context, Verdict, check_align};
use crate::target::{Convention, Reg, RegSet, Register, Target};

/// The most bytes that a call instruction may push.
const MAX_CALL_PUSHES: u32 = 16;

pub(super) fn check_target(target: &Target) -> Verdict {
    require!(
        matches!(target.address_bits, 32 | 64),
        "addresses have 32 or 64 bits, not {}",
        target.address_bits
    );
    check_registers(target)?;
    check_stack(target)?;
    require!(
        !target.conventions.is_empty(),
        "it has no calling convention"
    );
    let mut names = FxHashSet::default();
    for convention in target.conventions.values() {
        let name = &convention.name;
        let is_new = names.insert(name);
        require!(is_new, "two conventions are named `{name}`");
        check_convention(convention, target)?;
    }
    Ok(())
}

fn check_registers(target: &Target) -> Verdict {
    let count = target.registers.len();
    let limit = RegSet::CAPACITY;
    require!(
        count <= limit,
        "{count} registers are over the limit of {limit}"
    );
    let mut names = FxHashSet::default();
    for Register { name, bits, .. } in target.registers.values() {
        let is_new = names.insert(name);
        require!(is_new, "two registers are named `{name}`");
        require!(*bits > 0, "register `{name}` has no bits");
    }
    Ok(())
}

/// Checks the stack and frame pointers, what a call pushes, and the stack's alignment.
fn check_stack(target: &Target) -> Verdict {
    let holds_address = |pointer: Reg| {
        let register = target.registers.get(pointer);
        register.is_some_and(|register| register.bits >= target.address_bits)
    };
    require!(
        holds_address(target.stack_pointer) && target.frame_pointer.is_none_or(holds_address),
        "the stack and frame pointers must be registers that can hold an address"
    );
    require!(
        target.frame_pointer != Some(target.stack_pointer),
        "the frame pointer is the stack pointer"
    );
    require!(
        target.call_pushes <= MAX_CALL_PUSHES,
        "a call cannot push {} bytes",
        target.call_pushes
    );
    check_align(target.stack_align).context("the stack")
}

/// Checks each list of registers that a convention has.
fn check_convention(convention: &Convention, target: &Target) -> Verdict {
    let name = &convention.name;
    let preserved: Vec<Reg> = convention.preserved.iter().collect();
    let lists: [&[Reg]; _] = [
        &convention.integer_arguments,
        &convention.float_arguments,
        &convention.integer_results,
        &convention.float_results,
        convention.struct_return.as_slice(),
        &preserved,
        &convention.spilled_on_entry,
    ];
    for list in lists {
        let mut seen = RegSet::EMPTY;
        for &register in list {
            require!(
                target.registers.is_valid(register),
                "convention `{name}` names a register that is not there"
            );
            require!(
                register != target.stack_pointer,
                "convention `{name}` lists the stack pointer"
            );
            let spelling = &target.registers[register].name;
            require!(
                !seen.contains(register),
                "convention `{name}` has `{spelling}` twice in one list"
            );
            seen.insert(register);
        }
    }
    Ok(())
}
