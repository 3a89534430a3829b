//! Relocations, named by what they mean. [`Container`](crate::target::Container) has their numbers.

use crate::SymbolId;

/// A field of code or data that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    pub target: RelocationTarget,
    /// Where the container has no room for addends, an instruction's stands in its bytes instead.
    pub addend: i64,
}

/// A field of data that holds `to - from + addend`, such as the distance between two labels.
///
/// `from` has to lie in the same section as `to`, or as the field. The object's layout then gives
/// the field its number, or a relative relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Distance {
    pub offset: u64,
    /// The field's size in bytes, which is 1, 2, 4 or 8.
    pub size: u8,
    pub to: SymbolId,
    pub from: SymbolId,
    pub addend: i64,
}

impl Distance {
    /// Writes the field into its data's bytes, given how far `to` lies after `from`.
    pub fn write(&self, difference: i64, bytes: &mut Vec<u8>) {
        let size = usize::from(self.size);
        let start = self.offset as usize;
        let end = start + size;
        // Data need not hold its trailing zeros.
        if bytes.len() < end {
            bytes.resize(end, 0);
        }
        let number = difference.wrapping_add(self.addend);
        bytes[start..end].copy_from_slice(&number.to_le_bytes()[..size]);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    Symbol(SymbolId),
    /// The start of the enclosing function's code.
    Code,
    /// The start of the enclosing function's constant pool.
    Pool,
}

/// What the linker puts into a field. The GOT is the global offset table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The target's address, in a field as wide as an address. In PTX it is the address in the
    /// target's own space, and in Wasm a function's address is its index in the table.
    Address,
    /// The target's address, in 32 bits.
    Absolute32,
    /// The distance from the field to the target, in 32 bits.
    Relative32,
    /// The same, in 64 bits.
    Relative64,
    /// The distance from the field to a function, or to a stub that jumps to it, in 32 bits.
    StubRelative32,
    /// COFF: the target's offset from the start of the program or library, in 32 bits.
    ImageOffset32,
    /// COFF: the target's offset in its section of the linked program, in 32 bits.
    SectionOffset32,
    /// The displacement of a direct call, which the linker may route through a stub.
    Call,
    /// The displacement of a direct jump, on targets that encode it unlike a call's.
    Jump,
    /// The distance from the field to the target's GOT entry, in 32 bits.
    GotRelative32,
    /// The same, in a call or a jump through the entry, which the linker may make direct.
    GotCall32,
    /// The distance in 4 KiB pages from the instruction to the target.
    Page,
    /// The target's offset within its page.
    PageOffset,
    /// The distance in pages from the instruction to the target's GOT entry.
    GotPage,
    /// The offset of the target's GOT entry within its page.
    GotPageOffset,
    ThreadLocal(TlsRelocation),
    /// Wasm: a function's index, as the operand of a call.
    FunctionIndex,
    /// Wasm: a function's index in the table, as the operand of `i32.const`.
    TableIndex,
    /// Wasm: the address of data, as the operand of `i32.const`.
    MemoryAddress,
    /// Wasm: the address of data, as the offset of a load or a store.
    MemoryOffset,
    /// Wasm: the index of a type. The target is any function symbol with that prototype.
    TypeIndex,
    /// Wasm: a global's index, as the operand of an instruction.
    GlobalIndex,
    /// PTX: the target's generic address, in eight bytes of data.
    GenericAddress,
    /// PTX: the target's name, in place of one byte of text. With the code as its target it names
    /// the *depot*, the array in local memory that is the function's frame.
    Name,
    /// A client's relocation that we do not know, by the container's own number.
    Numbered(u32),
}

/// A relocation against a thread-local symbol. Its *thread offset* is its distance from the
/// thread pointer, and its *descriptor* holds a function that returns that offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsRelocation {
    /// Its offset within its module's thread-local block, as DWARF gives it.
    ModuleOffset,
    /// The thread offset, in 32 bits.
    Offset32,
    /// Bits 16 to 31 of the thread offset.
    OffsetHigh,
    /// Bits 0 to 15 of the thread offset.
    OffsetLow,
    /// The distance from the field to the GOT entry that holds the thread offset.
    GotRelative32,
    /// The distance in pages to the GOT entry that holds the thread offset.
    GotPage,
    /// The offset of that GOT entry within its page.
    GotPageOffset,
    /// The distance from the field to the descriptor.
    DescriptorRelative32,
    /// The distance in pages to the descriptor.
    DescriptorPage,
    /// The descriptor's offset within its page, in the load of its function.
    DescriptorLoad,
    /// The descriptor's offset within its page, in the addition that forms its address.
    DescriptorAdd,
    /// Marks the call of the descriptor's function, so that the linker can relax it.
    DescriptorCall,
}
