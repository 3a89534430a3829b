//! A function's stack frame. The *CFA* is the stack pointer's value just before the call.

use crate::target::{Reg, Target};
use crate::{PrimaryMap, SymbolId, Type};

index!(SlotId, "slot");

keywords! {
    /// What a slot is used for, which decides where it lies and what may overwrite it.
    SlotRole {
        /// Memory that the program declares, and whose address may escape.
        Local = "local",
        /// A variable that the code writes, but that only a debugger reads.
        Mirror = "mirror",
        /// Holds whatever the register allocator puts there, one value after another.
        Spill = "spill",
        /// Reserved for one value, so it can be trusted after a second return from `setjmp`.
        Reserved = "home",
        /// The word that a stack protector checks. It lies above the other slots.
        Guard = "guard",
        /// An argument that the caller put on the stack.
        Incoming = "incoming",
        /// An argument that this function puts on the stack for a callee.
        Outgoing = "outgoing",
    }
}

impl SlotRole {
    /// Whether the program can have the address of such a slot. The others are the compiler's own.
    pub fn can_be_pointed_to(self) -> bool {
        matches!(self, Self::Local | Self::Incoming)
    }
}

keywords! {
    /// How likely a slot is to be overrun, from the least to the most. The likelier, the nearer it
    /// lies to a stack protector's guard, so that an overrun reaches no safer slot first.
    Risk {
        /// It holds no array, and the code only loads and stores it.
        Low = "low",
        /// It holds no array, but the code passes its address on or computes with it.
        AddressTaken = "address_taken",
        SmallArray = "small_array",
        LargeArray = "large_array",
        /// It holds a large array of characters.
        Buffer = "buffer",
    }
}

/// A range of bytes in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub role: SlotRole,
    pub size: u64,
    pub align: u32,
    /// The distance from the stack pointer for an outgoing slot, and from the CFA for the others.
    /// Frame lowering sets it for every slot that is not an argument.
    pub offset: i64,
    /// `None` if the front end does not say what the slot holds.
    pub risk: Option<Risk>,
}

impl Slot {
    pub fn new(role: SlotRole, size: u64, align: u32) -> Self {
        Self {
            role,
            size,
            align,
            offset: 0,
            risk: None,
        }
    }
}

/// A function's slots, and how the frame that holds them is addressed.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub slots: PrimaryMap<SlotId, Slot>,
    /// How far the stack pointer lies below the CFA once the prologue has run.
    pub stack_depth: u32,
    /// The function also allocates stack space as it runs. Legalisation sets this.
    pub is_dynamic: bool,
    /// How far the frame pointer lies below the CFA, if the function sets one.
    pub pointer_depth: Option<u32>,
    /// The type of each local, on a machine that has those in place of registers.
    pub locals: Vec<Type>,
    /// The local that points `stack_depth` bytes below the CFA once the prologue has run.
    pub base_local: Option<u32>,
    /// The Wasm global that points there instead, wherever the stack has been moved that far.
    pub base_global: Option<SymbolId>,
    /// The most entries that the operand stack ever has.
    pub operand_depth: u32,
}

impl Frame {
    /// The largest frame that we lay out, which keeps every offset within 32 bits.
    pub const MAX_SIZE: u64 = 1 << 30;
    /// How far apart stack probes lie.
    pub const PAGE_SIZE: u32 = 4096;

    /// How many bytes above the stack pointer are kept for the arguments of calls.
    pub fn outgoing_size(&self) -> u64 {
        let slots = self.slots.values();
        let outgoing = slots.filter(|slot| slot.role == SlotRole::Outgoing);
        let ends = outgoing.map(|slot| slot.offset as u64 + slot.size);
        ends.max().unwrap_or(0)
    }

    /// How far a slot begins from the CFA, once the prologue has run.
    pub fn offset_from_cfa(&self, slot: SlotId) -> i64 {
        let slot = self.slots[slot];
        if slot.role == SlotRole::Outgoing {
            slot.offset - i64::from(self.stack_depth)
        } else {
            slot.offset
        }
    }

    /// How far an address in a slot lies above the stack pointer, once the prologue has run.
    pub fn above_base(&self, slot: SlotId, offset: i64) -> i64 {
        (self.slots[slot].offset + i64::from(self.stack_depth)).wrapping_add(offset)
    }

    /// The register that addresses the frame between prologue and epilogue, and its depth below the
    /// CFA.
    pub fn base(&self, target: &Target) -> (Reg, u32) {
        match (self.pointer_depth, target.frame_pointer) {
            (Some(depth), Some(register)) => (register, depth),
            _ => (target.stack_pointer, self.stack_depth),
        }
    }
}
