//! An architecture, described as data. Nothing past the code generator knows more about one than this.

pub mod aarch64;
pub mod nvptx;
mod registers;
pub mod wasm32;
pub mod x86_64;

pub use registers::{Reg, RegSet, Register};
use target_lexicon::{Aarch64Architecture, Architecture, BinaryFormat, Environment, Triple};

use crate::{Error, PrimaryMap, Type};

index!(ConventionId, "convention");

impl ConventionId {
    /// The platform's C convention.
    pub const DEFAULT: Self = Self(0);
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Convention {
    pub name: String,
    pub integer_arguments: Vec<Reg>,
    pub float_arguments: Vec<Reg>,
    pub integer_results: Vec<Reg>,
    pub float_results: Vec<Reg>,
    /// Where the address of a result in memory goes, if that has a register of its own. Without one it is
    /// an argument like any other, and is returned as well.
    pub struct_return: Option<Reg>,
    /// Arm's rules for arguments that go together: an array is such a group, one of integers is aligned in
    /// registers as in memory, and after one has gone to the stack its class gets no more registers.
    pub has_strict_groups: bool,
    /// Registers that a call leaves as they were. The stack pointer always is, and is not listed.
    pub preserved: RegSet,
    /// Registers that a frame always holds, in this order just below the frame pointer, although the
    /// caller does not get them back.
    pub spilled_on_entry: Vec<Reg>,
}

/// The numbers that an ELF object for the target needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elf {
    pub machine: u16,
    pub flags: u32,
    /// RELA rather than REL.
    pub has_addends: bool,
    /// The relocation type of an address-sized absolute address.
    pub address: u32,
    /// The relocation type of a 32-bit absolute address.
    pub absolute32: u32,
    /// The relocation type of a 32-bit distance from the relocated field.
    pub relative32: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Container {
    Elf(Elf),
    Ptx(nvptx::Ptx),
    Wasm,
}

/// A container's numbers for the relocations that data can have. [`Elf`] says what each is.
#[derive(Clone, Copy, Debug)]
pub struct DataRelocations {
    pub address: u32,
    pub absolute32: u32,
    pub relative32: u32,
}

impl Container {
    pub fn data_relocations(&self) -> DataRelocations {
        use wasm32::{R_WASM_MEMORY_ADDR_I32, R_WASM_MEMORY_ADDR_LOCREL_I32};
        let (address, absolute32, relative32) = match self {
            Self::Elf(elf) => (elf.address, elf.absolute32, elf.relative32),
            // PTX has only the first.
            Self::Ptx(_) => (nvptx::ADDRESS, nvptx::ADDRESS, nvptx::ADDRESS),
            Self::Wasm => (
                R_WASM_MEMORY_ADDR_I32,
                R_WASM_MEMORY_ADDR_I32,
                R_WASM_MEMORY_ADDR_LOCREL_I32,
            ),
        };
        DataRelocations {
            address,
            absolute32,
            relative32,
        }
    }
}

keywords! {
    /// Which kind of frame base a target's debuggers expect.
    FrameBaseKind {
        Register = "register",
        Cfa = "cfa",
    }
}

keywords! {
    /// The architectures that we can generate code for.
    Isa {
        X86_64 = "x86_64",
        Nvptx = "nvptx64",
        Aarch64 = "aarch64",
        Wasm32 = "wasm32",
    }
}

impl Isa {
    pub fn has_exceptions(self) -> bool {
        matches!(self, Self::X86_64 | Self::Aarch64)
    }
}

/// A little-endian architecture whose stack grows downwards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The triple of a built-in target, or whatever a client calls its own.
    pub name: String,
    /// `None` for a client's own description, which serves finished code only.
    pub isa: Option<Isa>,
    pub address_bits: u16,
    pub container: Container,
    pub registers: PrimaryMap<Reg, Register>,
    pub stack_pointer: Reg,
    pub frame_pointer: Option<Reg>,
    pub frame_base: FrameBaseKind,
    /// The DWARF number of the return address's column in unwind tables.
    pub return_address: u16,
    /// How many bytes a call pushes: the size of the return address, or 0 where it goes to a register.
    pub call_pushes: u32,
    pub stack_align: u32,
    pub conventions: PrimaryMap<ConventionId, Convention>,
}

impl Target {
    /// The built-in target that a triple names.
    pub fn from_triple(name: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::new(format!("target `{name}` is not supported: {why}"));
        let triple: Triple = name.parse().map_err(|error| refuse(&format!("{error}")))?;
        if triple.architecture == Architecture::Nvptx64 {
            return Ok(nvptx::target(name));
        }
        if triple.architecture == Architecture::Wasm32 {
            return Ok(wasm32::target(name));
        }
        if triple.architecture == Architecture::Wasm64 {
            return Err(refuse("its addresses are 64 bits wide"));
        }
        if triple.binary_format != BinaryFormat::Elf {
            return Err(refuse(&format!(
                "its objects are {}, and we write ELF",
                triple.binary_format
            )));
        }
        match (triple.architecture, triple.environment) {
            (_, Environment::Gnux32 | Environment::GnuIlp32) => {
                Err(refuse("its addresses are 32 bits wide"))
            }
            (Architecture::X86_64, _) => Ok(x86_64::target(name)),
            (Architecture::Aarch64(Aarch64Architecture::Aarch64), _) => Ok(aarch64::target(name)),
            _ => Err(refuse("we generate code for x86_64, aarch64 and wasm32")),
        }
    }

    /// Whether it has address spaces and [`Gpu`](crate::ssa::Gpu) intrinsics, and accesses memory only at a
    /// multiple of the size.
    pub fn is_gpu(&self) -> bool {
        self.isa == Some(Isa::Nvptx)
    }

    /// What the C library adds to the name of a function such as `sqrt`, for this type.
    pub fn math_suffix(&self, ty: Type) -> &'static str {
        match ty {
            Type::F32 => "f",
            Type::F64 => "",
            Type::F128 if self.isa == Some(Isa::X86_64) => "f128",
            _ => "l",
        }
    }

    /// Whether threads can share memory. Where they cannot, atomic accesses and thread-local data are plain.
    pub fn has_threads(&self) -> bool {
        matches!(self.container, Container::Elf(_) | Container::Ptx(_))
    }

    /// The relocation type with which DWARF gives a variable's place in its module's thread-local data.
    /// AArch64's linkers have none.
    pub fn thread_local_relocation(&self) -> Option<u32> {
        (self.isa == Some(Isa::X86_64)).then_some(x86_64::R_X86_64_DTPOFF64)
    }

    /// Chooses the processor to generate code for.
    pub fn set_cpu(&mut self, name: &str) -> Result<(), Error> {
        let Container::Ptx(ptx) = &mut self.container else {
            return Err(Error::new(format!(
                "target `{}` has no choice of cpu",
                self.name
            )));
        };
        ptx.cpu = name.into();
        Ok(())
    }

    /// How far some code advances the offset: by its bytes, or in PTX by its lines.
    pub fn extent_of(&self, code: &[u8]) -> usize {
        match self.container {
            Container::Ptx(_) => code.iter().filter(|&&byte| byte == b'\n').count(),
            _ => code.len(),
        }
    }

    /// The relocation type of an address in data.
    pub fn address_relocation(&self) -> u32 {
        self.container.data_relocations().address
    }

    pub fn address_type(&self) -> Type {
        Type::Int(self.address_bits)
    }

    /// The registers that a call under `convention` may overwrite.
    pub fn clobbered_by(&self, convention: ConventionId) -> RegSet {
        RegSet::first(self.registers.len())
            - self.conventions[convention].preserved
            - RegSet::of(self.stack_pointer)
    }
}
