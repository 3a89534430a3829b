//! Assigns arguments and results to registers and stack offsets, by a target's calling convention.
//!
//! Invariant: the assignment depends only on the convention, the signature and the types, so a
//! caller and its callee always agree on it.

use ir_core::ssa::{Function, Passing, Signature};
use ir_core::target::{Convention, ConventionId, Reg, Target};
use ir_core::{BlockId, Slot, SlotRole, Type, ValueId};
use smallvec::SmallVec;

use crate::register_class::{PerClass, RegisterClass};

/// The size of an `f128`, which is one part of a vector register.
pub(crate) const VECTOR_PART_SIZE: u32 = 16;

/// The size of the vector register that has this many parts in use.
pub(crate) fn vector_size(part_count: u32) -> u32 {
    VECTOR_PART_SIZE * part_count.next_power_of_two()
}

/// Where one argument is at the time of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArgumentPlace {
    Register(Reg),
    /// On the stack, this many bytes above the stack pointer.
    Stack(i64),
}

/// Where all arguments of a call are.
#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) places: SmallVec<[ArgumentPlace; 8]>,
    /// How many argument registers of each class are used up.
    pub(crate) register_counts: PerClass<usize>,
    /// How many bytes the stack arguments take, rounded up to whole words.
    pub(crate) stack_size: u64,
}

impl Arguments {
    /// Assigns a place to each argument, given their types in order.
    pub(crate) fn assign(
        target: &Target,
        convention: ConventionId,
        signature: &Signature,
        types: impl Iterator<Item = Type>,
    ) -> Self {
        let word_size = target.address_type().bytes();
        let mut assigner = Assigner {
            convention: &target.conventions[convention],
            word_size,
            is_variadic: signature.fixed_arguments.is_some(),
            stack_group_end: 0,
            vector_end: 0,
            arguments: Self::default(),
        };
        for (index, ty) in types.enumerate() {
            let place = assigner.place(index, ty, signature.passing(index));
            assigner.arguments.places.push(place);
        }
        let mut arguments = assigner.arguments;
        arguments.stack_size = arguments.stack_size.next_multiple_of(word_size.into());
        arguments
    }

    /// Where a function finds its own arguments.
    pub(crate) fn of_entry(function: &Function, target: &Target) -> Self {
        let params = &function.blocks[BlockId::ENTRY].params;
        let types = params.iter().map(|&param| function.values.ty(param));
        let convention = function.header.convention;
        Self::assign(target, convention, &function.signature, types)
    }

    /// Whether a tail call's callee would get these arguments. The epilogue restores each preserved
    /// register, so one of those can only pass on the parameter that arrived in it.
    pub(crate) fn survive_epilogue(
        &self,
        args: &[ValueId],
        caller: &Function,
        target: &Target,
    ) -> bool {
        let preserved = target.conventions[caller.header.convention].preserved;
        let params = &caller.blocks[BlockId::ENTRY].params;
        let arrived_in = |place| {
            let incoming = Self::of_entry(caller, target).places;
            let index = incoming.iter().position(|&other| other == place)?;
            Some(params[index])
        };
        args.iter()
            .zip(&self.places)
            .all(|(&arg, &place)| match place {
                ArgumentPlace::Register(register) if preserved.contains(register) => {
                    arrived_in(place) == Some(arg)
                }
                _ => true,
            })
    }

    /// The slot of the caller's frame that holds the stack arguments.
    pub(crate) fn outgoing_slot(&self, target: &Target) -> Slot {
        let size = self.stack_size.next_multiple_of(target.stack_align.into());
        Slot::new(SlotRole::Outgoing, size, target.stack_align)
    }
}

/// The state of [`Arguments::assign`] between one argument and the next.
struct Assigner<'a> {
    convention: &'a Convention,
    word_size: u32,
    is_variadic: bool,
    /// Arguments below this index belong to a group that did not fit in registers.
    stack_group_end: usize,
    /// Arguments below this index are parts of a vector whose first part has been placed.
    vector_end: usize,
    arguments: Arguments,
}

impl Assigner<'_> {
    fn place(&mut self, index: usize, ty: Type, passing: Option<Passing>) -> ArgumentPlace {
        match passing {
            Some(Passing::StructReturn) => {
                if let Some(register) = self.convention.struct_return {
                    return ArgumentPlace::Register(register);
                }
            }
            Some(Passing::ByValue { size, align }) => {
                return self.take_stack(size, align.max(self.word_size));
            }
            Some(Passing::Together { count, align }) => {
                self.begin_group(index, RegisterClass::of(ty), count as usize, align);
                if index < self.stack_group_end {
                    return self.take_stack(ty.bytes(), align.max(self.word_size));
                }
            }
            Some(Passing::Vector { count }) => return self.begin_vector(index, count),
            None if index < self.vector_end => {
                return match self.arguments.places[index - 1] {
                    ArgumentPlace::Stack(offset) => {
                        ArgumentPlace::Stack(offset + i64::from(VECTOR_PART_SIZE))
                    }
                    register @ ArgumentPlace::Register(_) => register,
                };
            }
            None => {}
        }

        let is_in_stack_group = index < self.stack_group_end;
        if !is_in_stack_group && let Some(register) = self.take_register(RegisterClass::of(ty)) {
            return ArgumentPlace::Register(register);
        }
        let natural_align = ty.bytes().next_power_of_two();
        if is_in_stack_group && ty.is_float() {
            // The floats of a group are packed as they would be in a struct, which may be less
            // aligned than they are.
            self.take_stack(ty.bytes(), natural_align.min(self.word_size))
        } else {
            self.take_stack(ty.bytes(), natural_align.max(self.word_size))
        }
    }

    /// Decides whether the `count` arguments from `first` on all go in registers or on the stack.
    fn begin_group(&mut self, first: usize, class: RegisterClass, count: usize, align: u32) {
        let available = argument_registers(self.convention, class).len();
        let is_strict = self.convention.has_strict_groups;
        let used = &mut self.arguments.register_counts[class];
        if is_strict && class == RegisterClass::Integer && align > self.word_size {
            // An over-aligned group starts in an even register.
            *used = used.next_multiple_of(2).min(available);
        }
        if available - *used < count {
            self.stack_group_end = first + count;
            if is_strict {
                *used = available;
            }
        }
    }

    /// Finds room for a whole vector of `count` parts, and returns the place of the first.
    fn begin_vector(&mut self, first: usize, count: u32) -> ArgumentPlace {
        self.vector_end = first + count as usize;
        // A variadic function saves only 128 bits of each register, so LLVM gives it no wider ones.
        let may_use_register = count == 1 || !self.is_variadic;
        if may_use_register && let Some(register) = self.take_register(RegisterClass::Float) {
            return ArgumentPlace::Register(register);
        }
        self.take_stack(vector_size(count), vector_size(count))
    }

    fn take_register(&mut self, class: RegisterClass) -> Option<Reg> {
        let used = &mut self.arguments.register_counts[class];
        let register = *argument_registers(self.convention, class).get(*used)?;
        *used += 1;
        Some(register)
    }

    fn take_stack(&mut self, size: u32, align: u32) -> ArgumentPlace {
        let offset = self.arguments.stack_size.next_multiple_of(align.into());
        self.arguments.stack_size = offset + u64::from(size);
        ArgumentPlace::Stack(offset as i64)
    }
}

/// The registers of one class that carry arguments, in the order that they are used.
pub(crate) fn argument_registers(convention: &Convention, class: RegisterClass) -> &[Reg] {
    match class {
        RegisterClass::Integer => &convention.integer_arguments,
        RegisterClass::Float => &convention.float_arguments,
    }
}

/// The register of each result, or `None` if the convention has too few.
pub(crate) fn result_registers(
    target: &Target,
    convention: ConventionId,
    types: impl Iterator<Item = Type>,
) -> Option<SmallVec<[Reg; 2]>> {
    let convention = &target.conventions[convention];
    let mut free = PerClass {
        integer: convention.integer_results.iter(),
        float: convention.float_results.iter(),
    };
    let mut registers = SmallVec::new();
    for ty in types {
        let &register = free[RegisterClass::of(ty)].next()?;
        registers.push(register);
    }
    Some(registers)
}
