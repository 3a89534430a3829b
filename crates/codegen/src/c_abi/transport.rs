//! The code that puts one value into its carriers, and that takes it out again.

use ir_core::ssa::{Access, Builder, Intrinsic, Passing};
use ir_core::target::VaList;
use ir_core::{Error, Op, Slot, SlotRole, Type, ValueId, check_width};

use super::layout::{Aggregate, Extent, Layout, Piece};
use super::{CAbi, classify};
use crate::legalise::edit::{add_slot, push_intrinsic};

/// How one argument or result travels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Transport {
    /// A scalar, as it is.
    Direct(Type),
    /// A narrow integer, which this operation makes an `int`.
    Extended(Type, Op),
    /// An aggregate, as these scalars. The last may reach past its end.
    Pieces {
        extent: Extent,
        pieces: Vec<Piece>,
        /// If the pieces are [a group](Passing::Together), its alignment.
        group_align: Option<u32>,
    },
    /// An aggregate that the call instruction copies.
    ByValue(Extent),
    /// The address of a copy that the caller makes of an aggregate.
    Reference(Extent),
}

impl Transport {
    /// The type of the value outside the call.
    pub(super) fn value_type(&self, address_type: Type) -> Type {
        match *self {
            Self::Direct(ty) | Self::Extended(ty, _) => ty,
            Self::Pieces { .. } | Self::ByValue(_) | Self::Reference(_) => address_type,
        }
    }

    pub(super) fn carrier_types(&self, address_type: Type) -> Vec<Type> {
        match self {
            Self::Direct(ty) => vec![*ty],
            Self::Extended(..) => vec![Type::I32],
            Self::Pieces { pieces, .. } => pieces.iter().map(|piece| piece.ty).collect(),
            Self::ByValue(_) | Self::Reference(_) => vec![address_type],
        }
    }

    /// What a call's signature has to say of the first carrier.
    pub(super) fn passing(&self) -> Option<Passing> {
        match self {
            Self::Direct(_) | Self::Extended(..) | Self::Reference(_) => None,
            Self::Pieces {
                pieces,
                group_align,
                ..
            } => {
                let count = pieces.len() as u32;
                group_align.map(|align| Passing::Together { count, align })
            }
            &Self::ByValue(Extent { size, align }) => Some(Passing::ByValue { size, align }),
        }
    }

    /// Appends the carriers of a value.
    pub(super) fn pack(&self, builder: &mut Builder, value: ValueId, carriers: &mut Vec<ValueId>) {
        match self {
            Self::Direct(_) | Self::ByValue(_) => carriers.push(value),
            Self::Extended(_, op) => carriers.push(builder.compute(*op, Type::I32, &[value])),
            Self::Pieces { extent, pieces, .. } => {
                for &piece in pieces {
                    carriers.push(load_piece(builder, value, extent.size, piece));
                }
            }
            Self::Reference(extent) => carriers.push(copy_to_slot(builder, value, *extent)),
        }
    }
}

impl CAbi {
    /// How a type travels as an argument, as long as there are registers left.
    pub(super) fn transport(&self, layout: &Layout) -> Result<Transport, Error> {
        match layout {
            &Layout::Scalar(ty, extension) => {
                check_width(ty)?;
                match extension {
                    Some(_) if ty.is_float() => {
                        let message = format!("an {ty} is neither signed nor unsigned");
                        Err(Error::new(message))
                    }
                    Some(op) if ty.bits() < Type::I32.bits() => Ok(Transport::Extended(ty, op)),
                    _ => Ok(Transport::Direct(ty)),
                }
            }
            Layout::Aggregate(aggregate) => Ok(classify::argument(self.abi.aggregates, aggregate)),
            // The callee may change the list, after which C lets the caller only drop it. So
            // AAPCS64's copy is not needed.
            Layout::VaList => match self.va_list()? {
                VaList::SavedRegisters { .. } => Ok(Transport::Direct(self.address_type)),
                VaList::Pointer => {
                    let pointer = Aggregate::wrapping(self.address_type);
                    Ok(classify::argument(self.abi.aggregates, &pointer))
                }
            },
        }
    }

    /// Takes a value's carriers from the front of a list, and returns the value.
    pub(super) fn unpack(
        &self,
        builder: &mut Builder,
        transport: &Transport,
        carriers: &mut impl Iterator<Item = ValueId>,
    ) -> ValueId {
        let mut next = || carriers.next().expect("each type was given a carrier");
        match transport {
            Transport::Direct(_) | Transport::ByValue(_) | Transport::Reference(_) => next(),
            Transport::Extended(ty, _) => builder.compute(Op::Trunc, *ty, &[next()]),
            Transport::Pieces { extent, pieces, .. } => {
                let ends = pieces.iter().map(|piece| piece.offset + piece.ty.bytes());
                let size = ends.fold(extent.size, u32::max);
                let slot = new_slot(builder, Extent { size, ..*extent }, self.address_type);
                for piece in pieces {
                    builder.store(next(), slot, piece.offset.into(), Access::PLAIN);
                }
                slot
            }
        }
    }
}

/// Loads a piece of the `size` bytes at an address, and reads nothing past them.
fn load_piece(builder: &mut Builder, address: ValueId, size: u32, piece: Piece) -> ValueId {
    let Piece { offset, ty } = piece;
    let remaining = size - offset;
    if ty.bytes() <= remaining {
        return builder.load(ty, address, offset.into(), Access::PLAIN);
    }
    let partial_type = Type::Int(8 * remaining as u16);
    let partial = builder.load(partial_type, address, offset.into(), Access::PLAIN);
    let bits = builder.resize(partial, ty.as_int(), false);
    builder.compute(Op::Bitcast, ty, &[bits])
}

pub(super) fn new_slot(builder: &mut Builder, extent: Extent, address_type: Type) -> ValueId {
    let slot = Slot::new(SlotRole::Local, extent.size.into(), extent.align);
    add_slot(builder.function, slot, address_type)
}

pub(super) fn copy(builder: &mut Builder, to: ValueId, from: ValueId, extent: Extent) {
    let size = builder.constant(builder.ty(to), extent.size.into());
    push_intrinsic(builder, Intrinsic::MemCopy, &[to, from, size]);
}

pub(super) fn copy_to_slot(builder: &mut Builder, from: ValueId, extent: Extent) -> ValueId {
    let slot = new_slot(builder, extent, builder.ty(from));
    copy(builder, slot, from, extent);
    slot
}
