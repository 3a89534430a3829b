//! The builder of a target that is not built in.
//!
//! Invariant: its setters never fail. What is missing or wrong is reported by
//! [`Architecture::finish`].

use ir_core::target::{self, Abi, Container, Elf, Features, FrameBaseKind, Reg, RegSet};
use ir_core::{Module, PrimaryMap, verify_module};

use crate::{Convention, Error, ErrorKind, Register, Target};

/// The address from which DWARF counts a function's stack variables (`DW_AT_frame_base`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameBase {
    /// The base is the frame pointer, or the stack pointer in a function that sets none.
    Register,
    /// The base is the canonical frame address: the stack pointer's value just before the call.
    Cfa,
}

/// Describes an architecture that dwarfsmith does not know, for code that you make yourself.
///
/// The architecture has to be little-endian, with a stack that grows downwards and ELF objects.
/// Describe only the registers that your code refers to. `examples/mips.rs` describes MIPS.
#[derive(Clone, Debug)]
pub struct Architecture {
    name: String,
    address_bits: u16,
    registers: PrimaryMap<Reg, target::Register>,
    has_too_many_registers: bool,
    stack: Option<Stack>,
    frame_pointer: Option<Reg>,
    frame_base: FrameBaseKind,
    return_address: Option<ReturnAddress>,
    elf_header: Option<ElfHeader>,
    elf_relocations: Option<ElfRelocations>,
}

// Each of these holds the arguments of the required setter that it is named for.

#[derive(Clone, Copy, Debug)]
struct Stack {
    pointer: Reg,
    align: u32,
}

#[derive(Clone, Copy, Debug)]
struct ReturnAddress {
    dwarf_number: u16,
    bytes_pushed: u32,
}

#[derive(Clone, Copy, Debug)]
struct ElfHeader {
    machine: u16,
    flags: u32,
}

#[derive(Clone, Copy, Debug)]
struct ElfRelocations {
    address: u32,
    absolute32: u32,
    relative32: u32,
    has_addends: bool,
}

impl Architecture {
    /// Begins an architecture. `address_bits` must be 32 or 64.
    pub fn new(name: &str, address_bits: u16) -> Self {
        Self {
            name: name.into(),
            address_bits,
            registers: PrimaryMap::new(),
            has_too_many_registers: false,
            stack: None,
            frame_pointer: None,
            frame_base: FrameBaseKind::Register,
            return_address: None,
            elf_header: None,
            elf_relocations: None,
        }
    }

    /// Adds a register. An architecture can have up to 128.
    pub fn register(&mut self, name: &str, dwarf_number: u16, bits: u16) -> Register {
        if self.registers.len() == RegSet::CAPACITY {
            // `finish` will refuse the architecture, so any id will do.
            self.has_too_many_registers = true;
            return Register {
                id: Reg::number(0),
                bits,
            };
        }
        let id = self.registers.push(target::Register {
            name: name.into(),
            dwarf: dwarf_number,
            bits,
        });
        Register { id, bits }
    }

    /// Sets the stack pointer, and its alignment in bytes at a call. This is required.
    pub fn stack(&mut self, pointer: Register, align: u32) -> &mut Self {
        self.stack = Some(Stack {
            pointer: pointer.id,
            align,
        });
        self
    }

    /// Sets the register that functions may use as a frame pointer.
    pub fn frame_pointer(&mut self, register: Register) -> &mut Self {
        self.frame_pointer = Some(register.id);
        self
    }

    /// Sets the kind of frame base that the architecture's debuggers expect. The default is
    /// [`FrameBase::Register`].
    pub fn frame_base(&mut self, kind: FrameBase) -> &mut Self {
        self.frame_base = match kind {
            FrameBase::Register => FrameBaseKind::Register,
            FrameBase::Cfa => FrameBaseKind::Cfa,
        };
        self
    }

    /// Sets the return address's DWARF register number, and how many bytes a call pushes, which is
    /// 0 if it leaves the return address in a register. This is required.
    pub fn return_address(&mut self, dwarf_number: u16, bytes_pushed: u32) -> &mut Self {
        self.return_address = Some(ReturnAddress {
            dwarf_number,
            bytes_pushed,
        });
        self
    }

    /// Sets `e_machine` and `e_flags` of the ELF header. This is required.
    pub fn elf_header(&mut self, machine: u16, flags: u32) -> &mut Self {
        self.elf_header = Some(ElfHeader { machine, flags });
        self
    }

    /// Sets the ELF relocation types that dwarfsmith uses. This is required.
    ///
    /// - `address` is the type of an absolute address.
    /// - `absolute32` is the type of an absolute address in 32 bits.
    /// - `relative32` is the type of a 32-bit distance from the relocated field.
    /// - `has_addends` says that objects use RELA and not REL.
    pub fn elf_relocations(
        &mut self,
        address: u32,
        absolute32: u32,
        relative32: u32,
        has_addends: bool,
    ) -> &mut Self {
        self.elf_relocations = Some(ElfRelocations {
            address,
            absolute32,
            relative32,
            has_addends,
        });
        self
    }

    /// Checks the description and returns the target, with `convention` as its default one.
    pub fn finish(self, convention: Convention) -> Result<Target, Error> {
        if self.has_too_many_registers {
            return Err(self.error(&format!("has more than {} registers", RegSet::CAPACITY)));
        }
        let stack = self.require(self.stack, "stack")?;
        let return_address = self.require(self.return_address, "return_address")?;
        let header = self.require(self.elf_header, "elf_header")?;
        let relocations = self.require(self.elf_relocations, "elf_relocations")?;

        let elf = Elf {
            machine: header.machine,
            flags: header.flags,
            has_addends: relocations.has_addends,
            address: relocations.address,
            absolute32: relocations.absolute32,
            relative32: relocations.relative32,
            other_relocations: &[],
        };
        let target = target::Target {
            name: self.name,
            isa: None,
            address_bits: self.address_bits,
            container: Container::Elf(elf),
            features: Features::HOSTED,
            abi: Abi::UNKNOWN,
            registers: self.registers,
            stack_pointer: stack.pointer,
            frame_pointer: self.frame_pointer,
            frame_base: self.frame_base,
            return_address: return_address.dwarf_number,
            call_pushes: return_address.bytes_pushed,
            stack_align: stack.align,
            conventions: [convention.finish()].into_iter().collect(),
        };
        // The verifier checks a target as part of a module, so it is given an empty one.
        let module = Module::new(target);
        verify_module(&module).map_err(Error::of(ErrorKind::Target))?;
        Ok(Target(module.target))
    }

    /// Returns a required setting, or an error that names the `setter` that was not called.
    fn require<T>(&self, setting: Option<T>, setter: &str) -> Result<T, Error> {
        setting.ok_or_else(|| self.error(&format!("needs its `{setter}`")))
    }

    fn error(&self, complaint: &str) -> Error {
        let message = format!("architecture `{}` {complaint}", self.name);
        Error::new(ErrorKind::Target, message)
    }
}
