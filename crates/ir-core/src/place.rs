//! Places: the bits of a register, slot or local in which running code keeps a value.

use crate::target::Reg;
use crate::{SlotId, SymbolId};

/// Something that holds bits while the code runs. Of different storages, only slots may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Storage {
    Register(Reg),
    Slot(SlotId),
    /// One of [`Frame::locals`](crate::Frame::locals): a Wasm local or a PTX virtual register.
    /// Calls preserve it.
    Local(u32),
    /// An entry of Wasm's operand stack, counted from the bottom. Calls preserve it.
    Operand(u32),
    /// A Wasm global. Any call may overwrite it.
    Global(SymbolId),
}

/// A contiguous range of bits in a storage, counted from its least significant bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub storage: Storage,
    pub offset: u16,
    pub bits: u16,
}

impl Storage {
    /// The width of the widest number that the operand stack holds. Only a `v128` is wider.
    pub const OPERAND_BITS: u32 = 64;
}

impl Place {
    /// The low `bits` of a storage.
    pub fn low(storage: Storage, bits: u32) -> Self {
        Self {
            storage,
            offset: 0,
            bits: bits as u16,
        }
    }

    /// The offset just past the place's last bit.
    pub fn end(self) -> u32 {
        u32::from(self.offset) + u32::from(self.bits)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.storage == other.storage
            && u32::from(self.offset) < other.end()
            && u32::from(other.offset) < self.end()
    }
}
