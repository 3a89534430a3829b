//! Makes an entry for each arrangement of a group of Advanced SIMD instructions.

use super::{Arrangement, COUNTS_DOWN, RA, RD, RM, RN};
use crate::Type;
use crate::native::{Kind, Native, NativeOperand, Placement};

/// The bit that makes an instruction work on all 128 bits.
const Q: u32 = 1 << 30;
/// The bits that turn a vector instruction into its scalar form.
const SCALAR: u32 = Q | (1 << 28);

// The fields that hold the size of a lane, its index, or a shift.
const SIZE: u8 = 22;
const IMM4: u8 = 11;
const IMM5: u8 = 16;
const IMMH_IMMB: u8 = 16;

/// Instructions that have the same operands, and encode their arrangements alike.
pub(super) struct Group {
    pub(super) size: SizeField,
    /// The result, and then the arguments.
    pub(super) operands: &'static [Role],
    /// Each mnemonic, its word without arrangement or operands, and its arrangements.
    pub(super) rows: &'static [(&'static str, u32, &'static str)],
}

/// Where the size of a lane is encoded. The first four also encode the number of lanes.
#[derive(Clone, Copy)]
pub(super) enum SizeField {
    Size,
    /// The one bit that tells doubles from singles.
    Sz,
    /// The highest set bit of a shift's immediate.
    Immh,
    /// The lowest set bit below a lane's index.
    Imm5,
    /// Like `Imm5`, for an instruction that moves one lane.
    Element,
    /// Like `Sz`, for a scalar floating-point instruction.
    Ftype,
    /// Nowhere, because the word is already that of its only arrangement.
    Fixed,
}

/// What an operand is, as far as that does not depend on the arrangement.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Vd,
    Vn,
    Vm,
    Va,
    /// The argument that the result overwrites.
    Tied,
    /// A result in a general register, of the lane's type.
    Rd,
    /// An argument in a general register, of the lane's type.
    Rn,
    Wd,
    Xd,
    /// The count of a left shift.
    Left,
    /// The count of a right shift less one, since it runs from 1 to the width of a lane.
    Right,
    /// The index of a lane.
    Index,
    /// The index of the lane that `ins` reads.
    SourceIndex,
    Immediate {
        field: u8,
        max: u64,
    },
}

impl Group {
    pub(super) fn entries(&self) -> Vec<Native> {
        let mut entries = Vec::new();
        for &(mnemonic, word, arrangements) in self.rows {
            for arrangement in arrangements.split(' ').map(Arrangement::parse) {
                // The table is made once, and lives as long as the program.
                let name = format!("{mnemonic}.{arrangement}").leak();
                let operands = self.operands.iter().map(|role| role.at(arrangement));
                let (results, args) = Vec::from_iter(operands).leak().split_at(1);
                let encoding = word | self.size.bits(arrangement);
                entries.push(Native::new(name, results, args, encoding));
            }
        }
        entries
    }
}

impl SizeField {
    fn bits(self, arrangement: Arrangement) -> u32 {
        let shape = match arrangement.count {
            1 => SCALAR,
            count if count * arrangement.lane_bits == 128 => Q,
            _ => 0,
        };
        let is_double = u32::from(arrangement.lane_bits == 64);
        let lane_bytes = arrangement.lane_bits / 8;
        match self {
            Self::Size => shape | (arrangement.size() << SIZE),
            Self::Sz => shape | (is_double << SIZE),
            Self::Immh => shape | (arrangement.lane_bits << IMMH_IMMB),
            Self::Imm5 => shape | (lane_bytes << IMM5),
            Self::Element => lane_bytes << IMM5,
            Self::Ftype => is_double << SIZE,
            Self::Fixed => 0,
        }
    }
}

impl Role {
    fn at(self, arrangement: Arrangement) -> NativeOperand {
        let size = arrangement.size() as u8;
        let count = Kind::Immediate((arrangement.lane_bits - 1).into());
        let index = Kind::Immediate((128 / arrangement.lane_bits - 1).into());
        let general = match arrangement.lane_bits {
            64 => Kind::Scalar(Type::I64),
            _ => Kind::Narrow,
        };
        match self {
            Self::Vd => NativeOperand::new(Kind::Vector, RD),
            Self::Vn => NativeOperand::new(Kind::Vector, RN),
            Self::Vm => NativeOperand::new(Kind::Vector, RM),
            Self::Va => NativeOperand::new(Kind::Vector, RA),
            Self::Tied => NativeOperand::new(Kind::Vector, RD).placed(Placement::Tied),
            Self::Rd => NativeOperand::new(general, RD),
            Self::Rn => NativeOperand::new(general, RN),
            Self::Wd => NativeOperand::new(Kind::Scalar(Type::I32), RD),
            Self::Xd => NativeOperand::new(Kind::Scalar(Type::I64), RD),
            Self::Left => NativeOperand::new(count, IMMH_IMMB),
            Self::Right => NativeOperand::new(count, IMMH_IMMB | COUNTS_DOWN),
            Self::Index => NativeOperand::new(index, IMM5 + size + 1),
            Self::SourceIndex => NativeOperand::new(index, IMM4 + size),
            Self::Immediate { field, max } => NativeOperand::new(Kind::Immediate(max), field),
        }
    }
}
