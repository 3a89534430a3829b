use ir_core::PrimaryMap;
use ir_core::target::{Abi, Container, Elf, Features, FrameBaseKind, Reg, RegSet};

use super::{Convention, Register, Target};
use crate::{Error, ErrorKind};

/// What a function's stack variables are counted from in DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameBase {
    /// The frame pointer, or the stack pointer in a function that sets none.
    Register,
    /// The stack pointer's value just before the call.
    Cfa,
}

/// Describes an architecture that dwarfsmith does not know, for code that you make yourself.
///
/// It has to be little-endian, with a stack that grows downwards and ELF objects. Only the registers that your
/// code speaks of need describing. `examples/mips.rs` describes MIPS.
#[derive(Clone, Debug)]
pub struct Architecture {
    name: String,
    address_bits: u16,
    registers: PrimaryMap<Reg, ir_core::target::Register>,
    has_too_many_registers: bool,
    stack: Option<(Reg, u32)>,
    frame_pointer: Option<Reg>,
    frame_base: FrameBaseKind,
    return_address: Option<(u16, u32)>,
    machine: Option<(u16, u32)>,
    relocations: Option<([u32; 3], bool)>,
}

impl Architecture {
    /// An architecture whose addresses have 32 or 64 bits.
    pub fn new(name: &str, address_bits: u16) -> Self {
        let (
            registers,
            has_too_many_registers,
            stack,
            frame_pointer,
            return_address,
            machine,
            relocations,
        ) = Default::default();
        let (name, frame_base) = (name.into(), FrameBaseKind::Register);
        Self {
            name,
            address_bits,
            registers,
            has_too_many_registers,
            stack,
            frame_pointer,
            frame_base,
            return_address,
            machine,
            relocations,
        }
    }

    /// Adds a register. There can be 128.
    pub fn register(&mut self, name: &str, dwarf_number: u16, bits: u16) -> Register {
        if self.registers.len() == RegSet::CAPACITY {
            self.has_too_many_registers = true;
            return Register {
                id: Reg::number(0),
                bits,
            };
        }
        Register {
            id: self.registers.push(ir_core::target::Register {
                name: name.into(),
                dwarf: dwarf_number,
                bits,
            }),
            bits,
        }
    }

    /// The stack pointer, and how many bytes it is aligned to at a call. Required.
    pub fn stack(&mut self, pointer: Register, align: u32) -> &mut Self {
        self.stack = Some((pointer.id, align));
        self
    }

    /// The register that functions may use as a frame pointer.
    pub fn frame_pointer(&mut self, register: Register) -> &mut Self {
        self.frame_pointer = Some(register.id);
        self
    }

    /// The kind of frame base that the architecture's debuggers expect. By default a register.
    pub fn frame_base(&mut self, kind: FrameBase) -> &mut Self {
        self.frame_base = match kind {
            FrameBase::Register => FrameBaseKind::Register,
            FrameBase::Cfa => FrameBaseKind::Cfa,
        };
        self
    }

    /// The return address's DWARF number, and how many bytes a call pushes: 0 if it uses a register. Required.
    pub fn return_address(&mut self, dwarf_number: u16, bytes_pushed: u32) -> &mut Self {
        self.return_address = Some((dwarf_number, bytes_pushed));
        self
    }

    /// `e_machine` and `e_flags` of the ELF header. Required.
    pub fn elf_header(&mut self, machine: u16, flags: u32) -> &mut Self {
        self.machine = Some((machine, flags));
        self
    }

    /// The ELF relocation types of an absolute address, of one in 32 bits, and of a 32-bit distance from the
    /// relocated field; and whether objects use RELA rather than REL. Required.
    pub fn elf_relocations(
        &mut self,
        address: u32,
        absolute32: u32,
        relative32: u32,
        has_addends: bool,
    ) -> &mut Self {
        self.relocations = Some(([address, absolute32, relative32], has_addends));
        self
    }

    /// The target, with `convention` as its usual one.
    pub fn finish(self, convention: Convention) -> Result<Target, Error> {
        let fault = |what: &str| {
            Error::new(
                ErrorKind::Target,
                format!("architecture `{}` {what}", self.name),
            )
        };
        if self.has_too_many_registers {
            return Err(fault(&format!(
                "has more than {} registers",
                RegSet::CAPACITY
            )));
        }
        let (stack_pointer, stack_align) = self.stack.ok_or_else(|| fault("needs its `stack`"))?;
        let (return_address, call_pushes) = self
            .return_address
            .ok_or_else(|| fault("needs its `return_address`"))?;
        let (machine, flags) = self
            .machine
            .ok_or_else(|| fault("needs its `elf_header`"))?;
        let ([address, absolute32, relative32], has_addends) = self
            .relocations
            .ok_or_else(|| fault("needs its `elf_relocations`"))?;
        let target = ir_core::target::Target {
            name: self.name,
            isa: None,
            address_bits: self.address_bits,
            container: Container::Elf(Elf {
                machine,
                flags,
                has_addends,
                address,
                absolute32,
                relative32,
                other_relocations: &[],
            }),
            features: Features::HOSTED,
            abi: Abi::UNKNOWN,
            registers: self.registers,
            stack_pointer,
            frame_pointer: self.frame_pointer,
            frame_base: self.frame_base,
            return_address,
            call_pushes,
            stack_align,
            conventions: [convention.finish()].into_iter().collect(),
        };
        let module = ir_core::Module::new(target);
        ir_core::verify_module(&module).map_err(Error::of(ErrorKind::Target))?;
        Ok(Target(module.target))
    }
}
