//! Translates Cranelift's registers to dwarfsmith's.

use cranelift_codegen::Reg;
use cranelift_codegen::isa::TargetIsa;
use dwarfsmith::{Register, Target};

use crate::Error;

/// Both descriptions of one architecture, which agree on DWARF's register numbers.
#[derive(Clone, Copy)]
pub(crate) struct RegisterMap<'a> {
    pub(crate) isa: &'a dyn TargetIsa,
    pub(crate) target: &'a Target,
}

impl RegisterMap<'_> {
    /// Our register for one of Cranelift's, or `None` if either side has no DWARF number for it.
    pub(crate) fn get(self, register: Reg) -> Option<Register> {
        let number = self.isa.map_regalloc_reg_to_dwarf(register).ok()?;
        self.target.dwarf_register(number).ok()
    }
}

/// The registers that a prologue uses to set up a frame record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameRegisters {
    pub(crate) stack_pointer: Register,
    pub(crate) frame_pointer: Register,
    /// The register that holds the return address, unless a call pushes it.
    pub(crate) link: Option<Register>,
}

impl FrameRegisters {
    pub(crate) fn of(isa: &dyn TargetIsa, target: &Target) -> Result<Self, Error> {
        match isa.name() {
            "x64" => Ok(Self {
                stack_pointer: target.register("rsp")?,
                frame_pointer: target.register("rbp")?,
                link: None,
            }),
            "aarch64" => Ok(Self {
                stack_pointer: target.register("sp")?,
                frame_pointer: target.register("x29")?,
                link: Some(target.register("x30")?),
            }),
            other => Err(Error::Unsupported(format!("the architecture `{other}`"))),
        }
    }
}
