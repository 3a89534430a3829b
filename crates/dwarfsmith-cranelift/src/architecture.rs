//! What the adapter knows of each of Cranelift's backends: its registers, its jump and its frame
//! record.
//!
//! A *frame record* is the caller's frame pointer, with the return address just above it.

use cranelift_codegen::Reg;
use cranelift_codegen::ir::{Type, types};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use dwarfsmith::{Convention, ConventionId, Register, Target};

use crate::{Error, riscv};

/// All the backends that are supported have addresses of this type.
pub(crate) const ADDRESS_TYPE: Type = types::I64;

/// One of Cranelift's backends.
#[derive(Clone, Debug)]
pub(crate) struct Architecture {
    /// Cranelift's name for the backend.
    pub(crate) name: &'static str,
    pub(crate) target: Target,
    pub(crate) stack_pointer: Register,
    pub(crate) frame_pointer: Register,
    /// The register that holds the return address, unless a call pushes it.
    pub(crate) link: Option<Register>,
    /// What Cranelift's other conventions preserve, where that is less than the system's does.
    pub(crate) other_convention: Option<ConventionId>,
    /// Whether some code begins with a jump that is direct and unconditional.
    pub(crate) begins_with_jump: fn(&[u8]) -> bool,
    /// Each form of an instruction that only makes room for the frame record, if a prologue begins
    /// with one.
    pub(crate) record_allocations: &'static [&'static [u8]],
    /// Each form of the code that removes the frame record.
    pub(crate) record_removals: &'static [RecordRemoval],
}

/// The code with which an epilogue removes the frame record.
#[derive(Debug)]
pub(crate) struct RecordRemoval {
    pub(crate) code: &'static [u8],
    /// After this many bytes of the code, the frame pointer is the caller's again.
    pub(crate) reload_size: u32,
}

impl Architecture {
    pub(crate) fn of(isa: &dyn TargetIsa) -> Result<Self, Error> {
        let triple = isa.triple().to_string();
        match isa.name() {
            "x64" => Self::x86_64(Target::from_triple(&triple)?, isa.default_call_conv()),
            "aarch64" => Self::aarch64(Target::from_triple(&triple)?),
            "riscv64" => Self::riscv64(riscv::target(isa)?),
            other => Err(Error::Unsupported(format!("the architecture `{other}`"))),
        }
    }

    fn x86_64(mut target: Target, default: CallConv) -> Result<Self, Error> {
        let mut other_convention = None;
        if default == CallConv::WindowsFastcall {
            let names = ["rbx", "rbp", "r12", "r13", "r14", "r15"].into_iter();
            let preserved: Result<Vec<_>, _> = names.map(|name| target.register(name)).collect();
            let system_v = Convention::new("system_v").preserved(&preserved?);
            other_convention = Some(target.add_convention(system_v));
        }
        Ok(Self {
            name: "x64",
            stack_pointer: target.register("rsp")?,
            frame_pointer: target.register("rbp")?,
            link: None,
            other_convention,
            begins_with_jump: |code| matches!(code, [0xe9, ..]),
            record_allocations: &[],
            // mov rsp, rbp; pop rbp
            record_removals: &[RecordRemoval {
                code: &[0x48, 0x89, 0xec, 0x5d],
                reload_size: 4,
            }],
            target,
        })
    }

    fn aarch64(target: Target) -> Result<Self, Error> {
        Ok(Self {
            name: "aarch64",
            stack_pointer: target.register("sp")?,
            frame_pointer: target.register("x29")?,
            link: Some(target.register("x30")?),
            other_convention: None,
            begins_with_jump: |code| matches!(code, [_, _, _, 0x14..=0x17, ..]),
            record_allocations: &[],
            // ldp x29, x30, [sp], #16
            record_removals: &[RecordRemoval {
                code: &[0xfd, 0x7b, 0xc1, 0xa8],
                reload_size: 4,
            }],
            target,
        })
    }

    /// Each piece of code has a full and a compressed form.
    fn riscv64(target: Target) -> Result<Self, Error> {
        Ok(Self {
            name: "riscv64",
            stack_pointer: target.register("x2")?,
            frame_pointer: target.register("x8")?,
            link: Some(target.register("x1")?),
            other_convention: None,
            // jal zero, or c.j
            begins_with_jump: |code| match *code {
                [0x6f, second, ..] => second & 0x0f == 0,
                [first, 0xa0..=0xbf, ..] => first & 3 == 1,
                _ => false,
            },
            // addi sp, sp, -16
            record_allocations: &[&[0x13, 0x01, 0x01, 0xff], &[0x7d, 0x71]],
            // ld s0, 0(sp); addi sp, sp, 16
            record_removals: &[
                RecordRemoval {
                    code: &[0x03, 0x34, 0x01, 0x00, 0x13, 0x01, 0x01, 0x01],
                    reload_size: 4,
                },
                RecordRemoval {
                    code: &[0x02, 0x64, 0x41, 0x61],
                    reload_size: 2,
                },
            ],
            target,
        })
    }
}

/// Both descriptions of one architecture, which agree on DWARF's register numbers.
#[derive(Clone, Copy)]
pub(crate) struct RegisterMap<'a> {
    pub(crate) isa: &'a dyn TargetIsa,
    pub(crate) architecture: &'a Architecture,
}

impl RegisterMap<'_> {
    /// Our register for one of Cranelift's, or `None` if either side has no DWARF number for it.
    pub(crate) fn get(self, register: Reg) -> Option<Register> {
        let number = self.isa.map_regalloc_reg_to_dwarf(register).ok()?;
        self.architecture.target.dwarf_register(number).ok()
    }
}
