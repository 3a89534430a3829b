//! Checks a target's description, which a client may have written.

use rustc_hash::FxHashSet;

use super::{Verdict, check_align, within};
use crate::target::{RegSet, Target};

pub(super) fn check_target(target: &Target) -> Verdict {
    let (count, limit) = (target.registers.len(), RegSet::CAPACITY);
    require!(
        matches!(target.address_bits, 32 | 64),
        "addresses have 32 or 64 bits, not {}",
        target.address_bits
    );
    require!(
        count <= limit,
        "{count} registers are over the limit of {limit}"
    );
    let mut names = FxHashSet::default();
    for register in target.registers.values() {
        require!(
            names.insert(&register.name),
            "two registers are named `{}`",
            register.name
        );
        require!(
            register.bits > 0,
            "register `{}` has no bits",
            register.name
        );
    }
    for pointer in target
        .frame_pointer
        .into_iter()
        .chain([target.stack_pointer])
    {
        let is_wide_enough = target
            .registers
            .get(pointer)
            .is_some_and(|register| register.bits >= target.address_bits);
        require!(
            is_wide_enough,
            "the stack and frame pointers must be registers that can hold an address"
        );
    }
    require!(
        target.frame_pointer != Some(target.stack_pointer),
        "the frame pointer is the stack pointer"
    );
    require!(
        target.call_pushes <= 16,
        "a call cannot push {} bytes",
        target.call_pushes
    );
    check_align(target.stack_align).map_err(|error| within("the stack", error))?;
    require!(
        !target.conventions.is_empty(),
        "it has no calling convention"
    );
    names.clear();
    for convention in target.conventions.values() {
        let name = &convention.name;
        require!(names.insert(name), "two conventions are named `{name}`");
        let lists = [
            &convention.integer_arguments,
            &convention.float_arguments,
            &convention.integer_results,
            &convention.float_results,
            &convention.struct_return.into_iter().collect(),
            &convention.preserved.iter().collect(),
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
    }
    Ok(())
}
