//! What a client's instructions do to memory, so that variables can be shown from there.

use ir_core::finished::Effect;
use ir_core::{Contents, MemoryEffect, Region};

use super::code::Instruction;
use crate::Value;

impl Instruction<'_> {
    /// The instruction reads `value` at `address`. Once no place holds the value, a debugger reads
    /// it there too, until a call or a store that may overlap it.
    ///
    /// Once a function reports a load or a store, it has to report all else that may change the
    /// program's memory, except for calls: by [`store`](Self::store), or else by
    /// [`change_memory`](Self::change_memory). Do not report a volatile or atomic load, or one from
    /// a spill slot.
    pub fn load(self, address: Value, value: Value) -> Self {
        self.access(MemoryEffect::Load, address, value, Region::Shared)
    }

    /// Like [`load`](Self::load), for memory that stays readable and unchanged until the function
    /// has returned.
    pub fn load_immutable(self, address: Value, value: Value) -> Self {
        self.access(MemoryEffect::Load, address, value, Region::Immutable)
    }

    /// The instruction writes all the bytes of `value` at `address`, and is neither volatile nor
    /// atomic. A debugger can then read the value there, as after a [`load`](Self::load).
    pub fn store(self, address: Value, value: Value) -> Self {
        self.access(MemoryEffect::Store, address, value, Region::Shared)
    }

    /// Any memory may change from here on. That is so after a write that has no
    /// [`store`](Self::store), and after a fence or a volatile or atomic access.
    pub fn change_memory(self) -> Self {
        self.effect(Effect::Store)
    }

    fn access(
        self,
        effect: fn(Contents) -> MemoryEffect,
        address: Value,
        value: Value,
        region: Region,
    ) -> Self {
        let contents = Contents {
            address: self.builder.draft.check(address),
            value: self.builder.draft.check(value),
            region,
        };
        self.effect(Effect::Memory(effect(contents)))
    }
}
