//! Reads a variadic argument of any type. The code has no branches: it selects between the address
//! in a register save area and that on the stack.

use ir_core::ssa::{Access, Builder};
use ir_core::target::{ConventionId, SaveArea, VaList};
use ir_core::{Error, Op, Type, ValueId};

use super::CAbi;
use super::layout::{Aggregate, Extent, Layout, Piece, WORD_SIZE};
use super::transport::{Transport, copy_to_slot, new_slot};
use crate::register_class::{PerClass, RegisterClass};

/// A [`VaList::SavedRegisters`] at some address.
struct SavedList {
    address: ValueId,
    stack_field: i64,
    areas: PerClass<SaveArea>,
    has_strict_groups: bool,
}

impl CAbi {
    pub(super) fn va_list(&self) -> Result<VaList, Error> {
        let missing = || Error::new("the target has no variadic functions");
        self.abi.va_list.ok_or_else(missing)
    }

    /// Reserves room for a `va_list` in the frame, and returns its address.
    pub fn new_va_list(&self, builder: &mut Builder) -> Result<ValueId, Error> {
        let extent = Extent {
            size: self.va_list()?.size(self.address_type) as u32,
            align: self.address_type.bytes(),
        };
        Ok(new_slot(builder, extent, self.address_type))
    }

    /// Takes the next argument from the `va_list` at the address `list`. An aggregate is copied to a
    /// slot of its own.
    pub fn va_arg(
        &self,
        builder: &mut Builder,
        list: ValueId,
        layout: &Layout,
    ) -> Result<ValueId, Error> {
        let kind = self.va_list()?;
        let transport = self.transport(layout)?;
        let carriers = match (&transport, self.saved_list(kind, list)) {
            (&Transport::Direct(ty), _) if ty.bits() > 128 => {
                let message = format!("an {ty} as a variadic argument is not supported");
                return Err(Error::new(message));
            }
            // A scalar of two words travels as a struct that holds only that scalar does.
            (&Transport::Direct(ty), _) if ty.bits() > 64 => {
                let wrapper = Layout::Aggregate(Aggregate::wrapping(ty));
                let address = self.va_arg(builder, list, &wrapper)?;
                return Ok(builder.load(ty, address, 0, Access::PLAIN));
            }
            (&Transport::ByValue(extent), Some(saved)) => {
                let (address, after) = saved.next_on_stack(builder, extent);
                builder.store(after, list, saved.stack_field, Access::PLAIN);
                vec![address]
            }
            (
                Transport::Pieces {
                    extent,
                    pieces,
                    group_align,
                },
                Some(saved),
            ) if !pieces.is_empty() => {
                let align = group_align.unwrap_or(extent.align);
                saved.take_pieces(builder, pieces, Extent { align, ..*extent })
            }
            _ => {
                let types = transport.carrier_types(self.address_type).into_iter();
                types.map(|ty| builder.va_arg(kind, list, ty)).collect()
            }
        };
        let value = self.unpack(builder, &transport, &mut carriers.into_iter());
        Ok(match transport {
            // A copy of the list may read the argument again, so the original must not change.
            Transport::ByValue(extent) | Transport::Reference(extent) => {
                copy_to_slot(builder, value, extent)
            }
            Transport::Direct(_) | Transport::Extended(..) | Transport::Pieces { .. } => value,
        })
    }

    fn saved_list(&self, kind: VaList, address: ValueId) -> Option<SavedList> {
        match kind {
            VaList::Pointer => None,
            VaList::SavedRegisters {
                stack_field,
                integers,
                floats,
                ..
            } => Some(SavedList {
                address,
                stack_field,
                areas: PerClass {
                    integer: integers,
                    float: floats,
                },
                has_strict_groups: self.conventions[ConventionId::DEFAULT].has_strict_groups,
            }),
        }
    }
}

/// The saved registers of one class that an aggregate would take.
struct Run {
    class: RegisterClass,
    /// The list's offset before the aggregate, where it would start, and where it would end.
    current: ValueId,
    start: ValueId,
    end: ValueId,
}

impl SavedList {
    fn field(&self, builder: &mut Builder, ty: Type, offset: i64) -> ValueId {
        builder.load(ty, self.address, offset, Access::PLAIN)
    }

    /// Where an argument on the stack would begin, and where the one after it would.
    fn next_on_stack(&self, builder: &mut Builder, extent: Extent) -> (ValueId, ValueId) {
        let mut start = self.field(builder, builder.ty(self.address), self.stack_field);
        if extent.align > WORD_SIZE {
            start = round_up(builder, start, extent.align);
        }
        let size = extent.size.next_multiple_of(WORD_SIZE);
        (start, builder.binary_with(Op::Add, start, size.into()))
    }

    /// Reads the pieces of an aggregate: from saved registers if all of them found one, and
    /// otherwise from the stack.
    fn take_pieces(&self, builder: &mut Builder, pieces: &[Piece], extent: Extent) -> Vec<ValueId> {
        let address_type = builder.ty(self.address);
        let mut runs = Vec::new();
        let mut is_saved = builder.constant(Type::BOOL, 1);
        for class in RegisterClass::ALL {
            let is_of_class = |piece: &&Piece| RegisterClass::of(piece.ty) == class;
            let count = pieces.iter().filter(is_of_class).count();
            if count > 0 {
                let run = self.next_run(builder, class, count, extent.align);
                let fits = builder.binary_with(Op::SLe, run.end, self.areas[class].limit);
                is_saved = builder.binary(Op::And, is_saved, fits);
                runs.push(run);
            }
        }

        let stack_before = self.field(builder, address_type, self.stack_field);
        let (on_stack, stack_after) = self.next_on_stack(builder, extent);
        let stack_next = builder.select(is_saved, stack_before, stack_after);
        builder.store(stack_next, self.address, self.stack_field, Access::PLAIN);
        let mut next_saved = PerClass::<Option<ValueId>>::default();
        for run in runs {
            next_saved[run.class] = Some(self.advance(builder, &run, is_saved));
        }

        let mut carriers = Vec::with_capacity(pieces.len());
        for piece in pieces {
            let class = RegisterClass::of(piece.ty);
            let saved = next_saved[class].expect("each class of a piece has a run");
            let stride = self.areas[class].stride;
            next_saved[class] = Some(builder.binary_with(Op::Add, saved, stride));
            let stacked = builder.binary_with(Op::Add, on_stack, piece.offset.into());
            let address = builder.select(is_saved, saved, stacked);
            carriers.push(builder.load(piece.ty, address, 0, Access::PLAIN));
        }
        carriers
    }

    fn next_run(
        &self,
        builder: &mut Builder,
        class: RegisterClass,
        count: usize,
        align: u32,
    ) -> Run {
        let area = self.areas[class];
        let current = self.field(builder, Type::I32, area.offset_field);
        let mut start = current;
        if self.has_strict_groups && i64::from(align) > area.stride {
            start = round_up(builder, current, align);
        }
        Run {
            class,
            current,
            start,
            end: builder.binary_with(Op::Add, start, count as i64 * area.stride),
        }
    }

    /// Moves the list's offset past a run if that `is_saved`, and returns the run's address.
    fn advance(&self, builder: &mut Builder, run: &Run, is_saved: ValueId) -> ValueId {
        let area = self.areas[run.class];
        // Once a strict group has gone to the stack, its class gets no more registers.
        let otherwise = if self.has_strict_groups {
            builder.signed(Type::I32, area.limit)
        } else {
            run.current
        };
        let next = builder.select(is_saved, run.end, otherwise);
        builder.store(next, self.address, area.offset_field, Access::PLAIN);

        let address_type = builder.ty(self.address);
        let base = self.field(builder, address_type, area.base_field);
        let offset = builder.resize(run.start, address_type, true);
        builder.binary(Op::Add, base, offset)
    }
}

fn round_up(builder: &mut Builder, value: ValueId, align: u32) -> ValueId {
    let raised = builder.binary_with(Op::Add, value, i64::from(align) - 1);
    builder.binary_with(Op::And, raised, -i64::from(align))
}
