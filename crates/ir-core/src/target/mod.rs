//! An architecture, described as data. Only the code generator and frame lowering know more about
//! a target than this.

pub mod aarch64;
mod abi;
mod apple;
mod container;
mod extensions;
mod features;
pub mod nvptx;
mod registers;
mod stack_guard;
pub mod wasm32;
mod windows;
pub mod x86_64;

pub use abi::{Abi, AggregateAbi, Convention, ConventionId, SaveArea, VaList, VectorAbi};
pub use apple::{MachO, Platform};
pub use container::{Container, Elf, RelocationNumbers};
pub use extensions::{Extension, Extensions};
pub use features::{Features, RoundingField};
pub use registers::{Reg, RegSet, Register};
pub use stack_guard::{GuardBase, StackGuard};
use target_lexicon::{
    Aarch64Architecture, Architecture, BinaryFormat, Environment, OperatingSystem, Triple,
};
pub use windows::{Coff, CoffField};

use crate::{Error, PrimaryMap, Type};

keywords! {
    /// The kind of `DW_AT_frame_base` that a target's debuggers expect.
    FrameBaseKind {
        /// The frame pointer, or the stack pointer in a function without one.
        Register = "register",
        /// The canonical frame address.
        Cfa = "cfa",
        /// The Wasm local that points to the frame, or else the stack pointer's global.
        Wasm = "wasm",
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

/// A little-endian architecture whose stack grows downwards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The triple of a built-in target, or whatever a client calls its own.
    pub name: String,
    /// `None` for a client's own description, which serves finished code only.
    pub isa: Option<Isa>,
    pub address_bits: u16,
    pub container: Container,
    pub features: Features,
    pub abi: Abi,
    pub registers: PrimaryMap<Reg, Register>,
    pub stack_pointer: Reg,
    pub frame_pointer: Option<Reg>,
    pub frame_base: FrameBaseKind,
    /// The DWARF number of the return address's column in unwind tables.
    pub return_address: u16,
    /// How many bytes a call pushes: the size of the return address, or 0 if a register gets it.
    pub call_pushes: u32,
    pub stack_align: u32,
    pub conventions: PrimaryMap<ConventionId, Convention>,
}

impl Target {
    /// The built-in target that a triple names.
    pub fn from_triple(name: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::new(format!("target `{name}` is not supported: {why}"));
        let triple = in_rust_spelling(name)
            .parse::<Triple>()
            .map_err(|error| refuse(&error.to_string()))?;
        let format = match (triple.binary_format, triple.operating_system) {
            // Code for bare metal goes in ELF, unless the triple says otherwise.
            (BinaryFormat::Unknown, OperatingSystem::None_ | OperatingSystem::Unknown) => {
                BinaryFormat::Elf
            }
            (format, _) => format,
        };
        let is_ilp32 = matches!(
            triple.environment,
            Environment::Gnux32 | Environment::GnuIlp32
        );
        let mut target = match triple.architecture {
            Architecture::Nvptx64 => Ok(nvptx::target(name)),
            Architecture::Wasm32 => Ok(wasm32::target(name)),
            Architecture::Wasm64 => Err(refuse("its addresses are 64 bits wide")),
            _ if is_ilp32 => Err(refuse("its addresses are 32 bits wide")),
            Architecture::X86_64 => Ok(x86_64::target(name)),
            Architecture::Aarch64(Aarch64Architecture::Aarch64) => Ok(aarch64::target(name)),
            _ => Err(refuse("we generate code for x86_64, aarch64 and wasm32")),
        }?;
        if target.container.is_native() {
            match format {
                BinaryFormat::Elf => {}
                BinaryFormat::Macho => apple::adapt(&mut target, &triple).map_err(refuse)?,
                BinaryFormat::Coff => windows::adapt(&mut target, &triple).map_err(refuse)?,
                _ => {
                    let why = format!("its objects are {format}, and we write ELF, Mach-O or COFF");
                    return Err(refuse(&why));
                }
            }
        }
        if let Some(isa) = target.isa {
            target.abi.stack_guard = StackGuard::of_system(isa, &triple);
        }
        Ok(target)
    }

    /// Fails unless our code generator serves this target.
    pub fn require_code_generator(&self) -> Result<(), Error> {
        let name = &self.name;
        let why = match self.container {
            Container::MachO(_) | Container::Coff(_) => format!(
                "we generate code only for ELF, Wasm and PTX. {} is for code of your own, from \
                 `CodeBuilder`, `RangeBuilder`, finished `.dsir` or Cranelift",
                self.container.name()
            ),
            _ if self.isa.is_none() => "give finished code".into(),
            Container::Elf(_) | Container::Ptx(_) | Container::Wasm => return Ok(()),
        };
        Err(Error::new(format!(
            "there is no code generator for target `{name}`: {why}"
        )))
    }

    /// Makes ELF the container of native code. The system's conventions stay as they are.
    pub fn use_elf(&mut self) {
        let with_elf = match self.isa {
            Some(Isa::X86_64) => x86_64::target(&self.name),
            Some(Isa::Aarch64) => aarch64::target(&self.name),
            Some(Isa::Nvptx | Isa::Wasm32) | None => return,
        };
        self.container = with_elf.container;
    }

    /// Chooses the processor to generate code for.
    pub fn set_cpu(&mut self, name: &str) -> Result<(), Error> {
        let Container::Ptx(ptx) = &mut self.container else {
            let target = &self.name;
            return Err(Error::new(format!(
                "target `{target}` has no choice of cpu"
            )));
        };
        ptx.cpu = name.into();
        Ok(())
    }

    /// The processor to generate code for, if the target has a choice.
    pub fn cpu(&self) -> Option<&str> {
        let Container::Ptx(ptx) = &self.container else {
            return None;
        };
        Some(&ptx.cpu)
    }

    /// Whether code is lines of text, as in PTX, rather than bytes.
    pub fn has_textual_code(&self) -> bool {
        matches!(self.container, Container::Ptx(_))
    }

    /// How far some code advances the offset: by its bytes, or by its lines if it is text.
    pub fn extent_of(&self, code: &[u8]) -> usize {
        if self.has_textual_code() {
            code.iter().filter(|&&byte| byte == b'\n').count()
        } else {
            code.len()
        }
    }

    pub fn address_type(&self) -> Type {
        Type::Int(self.address_bits)
    }

    /// The registers that a call under `convention` may overwrite.
    pub fn clobbered_by(&self, convention: ConventionId) -> RegSet {
        let all = RegSet::first(self.registers.len());
        all - self.conventions[convention].preserved - RegSet::of(self.stack_pointer)
    }
}

/// Respells what clang's triples have and Rust's, which `target_lexicon` reads, do not.
fn in_rust_spelling(triple: &str) -> String {
    let respell = |part: &str| {
        let name = part.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let version = &part[name.len()..];
        match name {
            // The version of these systems, as in `freebsd14.0`, makes no difference to us.
            "android" | "dragonfly" | "freebsd" | "netbsd" | "openbsd" | "solaris" => name.into(),
            "macos" => format!("macosx{version}"),
            "simulator" => "sim".into(),
            "mingw" => "windows-gnu".into(),
            _ => part.into(),
        }
    };
    let parts: Vec<String> = triple.split('-').map(respell).collect();
    parts.join("-")
}
