//! Where a calling convention puts arguments and results.

use ir_core::ssa::{Function, Passing, Signature};
use ir_core::target::{ConventionId, Reg, RegSet, Target};
use ir_core::{BlockId, Error, Slot, SlotRole, Type};
use smallvec::SmallVec;

use crate::machine::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArgumentPlace {
    Register(Reg),
    /// This far above the stack pointer at the call.
    Stack(i64),
}

#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) places: SmallVec<[ArgumentPlace; 8]>,
    /// How many integer registers they take, and how many float registers.
    pub(crate) register_counts: [usize; 2],
    pub(crate) stack_size: u64,
}

impl Arguments {
    pub(crate) fn assign(
        target: &Target,
        convention: ConventionId,
        signature: &Signature,
        types: impl Iterator<Item = Type>,
    ) -> Self {
        let convention = &target.conventions[convention];
        let word = target.address_type().bytes();
        let mut arguments = Self::default();
        // Arguments below this index belong to a group that did not fit in registers.
        let mut spilled_until = 0;
        for (index, ty) in types.enumerate() {
            let (class, passing) = (usize::from(ty.is_float()), signature.passing(index));
            let registers = [&convention.integer_arguments, &convention.float_arguments][class];
            let used = &mut arguments.register_counts[class];
            if let Some(Passing::Together { count, align }) = passing {
                if convention.has_strict_groups && !ty.is_float() && align > word {
                    *used = used.next_multiple_of(2).min(registers.len());
                }
                if registers.len() - *used < count as usize {
                    spilled_until = index + count as usize;
                    *used = if convention.has_strict_groups {
                        registers.len()
                    } else {
                        *used
                    };
                }
            }
            let natural = ty.bytes().next_power_of_two();
            let (size, align) = match (passing, convention.struct_return, registers.get(*used)) {
                (Some(Passing::StructReturn), Some(register), _) => {
                    arguments.places.push(ArgumentPlace::Register(register));
                    continue;
                }
                (Some(Passing::ByValue { size, align }), ..) => (size, align.max(word)),
                (Some(Passing::Together { align, .. }), ..) if index < spilled_until => {
                    (ty.bytes(), align.max(word))
                }
                // The floats of a group lie as they would in a struct.
                _ if index < spilled_until && ty.is_float() => (ty.bytes(), natural),
                (.., Some(&register)) if index >= spilled_until => {
                    *used += 1;
                    arguments.places.push(ArgumentPlace::Register(register));
                    continue;
                }
                _ => (ty.bytes(), natural.max(word)),
            };
            let offset = arguments.stack_size.next_multiple_of(align.into());
            arguments.stack_size = offset + u64::from(size);
            arguments.places.push(ArgumentPlace::Stack(offset as i64));
        }
        arguments.stack_size = arguments.stack_size.next_multiple_of(word.into());
        arguments
    }

    /// Where a function finds its own arguments.
    pub(crate) fn of_entry(function: &Function, target: &Target) -> Self {
        let types = function.blocks[BlockId::ENTRY]
            .params
            .iter()
            .map(|&param| function.values.ty(param));
        Self::assign(
            target,
            function.header.convention,
            &function.signature,
            types,
        )
    }

    /// The caller's space for those on the stack.
    pub(crate) fn outgoing_slot(&self, target: &Target) -> Slot {
        Slot::new(
            SlotRole::Outgoing,
            self.stack_size.next_multiple_of(target.stack_align.into()),
            target.stack_align,
        )
    }
}

/// A module may define conventions of its own, but not over registers that an encoder keeps for itself.
pub(crate) fn check_conventions(target: &Target, machine: &dyn Machine) -> Result<(), Error> {
    let [integers, floats] = machine.allocatable();
    let usable = integers | floats;
    for (id, convention) in &target.conventions {
        let arguments = convention
            .integer_arguments
            .iter()
            .chain(&convention.float_arguments);
        let results = convention
            .integer_results
            .iter()
            .chain(&convention.float_results);
        let carriers: RegSet = arguments
            .chain(results)
            .chain(&convention.struct_return)
            .copied()
            .collect();
        let preserved = convention.preserved - target.frame_pointer.into_iter().collect();
        if let Some(register) = ((carriers | preserved) - usable).iter().next() {
            let (name, register) = (&convention.name, &target.registers[register].name);
            return Err(Error::new(format!(
                "convention `{name}` uses `{register}`, which the code generator reserves"
            )));
        }
        let holds = |class: RegSet, lists: [&Vec<Reg>; 2]| {
            lists.into_iter().flatten().all(|&it| class.contains(it))
        };
        let is_apart = |it| integers.contains(it) && !convention.integer_arguments.contains(&it);
        let is_argument =
            |it| convention.integer_arguments.contains(it) || convention.struct_return == Some(*it);
        let fault = match convention.integer_results.len() {
            _ if !holds(
                integers,
                [&convention.integer_arguments, &convention.integer_results],
            ) =>
            {
                "passes integers in a register for floats"
            }
            _ if !holds(
                floats,
                [&convention.float_arguments, &convention.float_results],
            ) =>
            {
                "passes floats in a register for integers"
            }
            _ if !convention.struct_return.is_none_or(is_apart) => {
                "needs an integer register apart for `struct_return`"
            }
            _ if machine.callee_registers().iter().all(is_argument) => {
                "leaves no register for the address of a callee"
            }
            0 if convention.struct_return.is_none() => {
                "has no register for the address of a result in memory"
            }
            0 | 1 if id == ConventionId::DEFAULT => {
                "is the default, and needs two integer results for exceptions"
            }
            _ => continue,
        };
        return Err(Error::new(format!(
            "convention `{}` {fault}",
            convention.name
        )));
    }
    Ok(())
}

/// The register of each result, or `None` if there are too few.
pub(crate) fn result_registers(
    target: &Target,
    convention: ConventionId,
    types: impl Iterator<Item = Type>,
) -> Option<SmallVec<[Reg; 2]>> {
    let convention = &target.conventions[convention];
    let mut free = [
        convention.integer_results.iter(),
        convention.float_results.iter(),
    ];
    types
        .map(|ty| free[usize::from(ty.is_float())].next().copied())
        .collect()
}
