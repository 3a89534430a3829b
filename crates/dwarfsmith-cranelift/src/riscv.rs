//! Describes 64-bit RISC-V, for which dwarfsmith has no target of its own.
//!
//! A linker relaxes only instructions that have an `R_RISCV_RELAX` relocation, and Cranelift writes
//! none. So offsets within its functions hold after linking, even if other objects' code shrinks.

use cranelift_codegen::isa::TargetIsa;
use dwarfsmith::{Architecture, Convention, FrameBase, Register, Target};

use crate::Error;

const EM_RISCV: u16 = 243;
const EF_RISCV_FLOAT_ABI_DOUBLE: u32 = 4;
const R_RISCV_32: u32 = 1;
const R_RISCV_64: u32 = 2;
const R_RISCV_32_PCREL: u32 = 57;

/// The DWARF number of `f0`. The vector registers are left out, because Cranelift numbers them from
/// 64 and debuggers from 96.
const FIRST_FLOAT: u16 = 32;

pub(crate) fn target(isa: &dyn TargetIsa) -> Result<Target, Error> {
    let triple = isa.triple();
    if triple.binary_format.to_string() != "elf" {
        let what = format!("`{triple}`, whose objects are not ELF,");
        return Err(Error::Unsupported(what));
    }
    let mut riscv = Architecture::new("riscv64", 64);
    let mut add_bank = |letter: char, first: u16| -> Vec<Register> {
        let add = |index| riscv.register(&format!("{letter}{index}"), first + index, 64);
        (0..32).map(add).collect()
    };
    let x = add_bank('x', 0);
    let f = add_bank('f', FIRST_FLOAT);
    riscv
        .stack(x[2], 16)
        .frame_pointer(x[8])
        .frame_base(FrameBase::Cfa)
        .return_address(1, 0)
        .elf_header(EM_RISCV, EF_RISCV_FLOAT_ABI_DOUBLE)
        .elf_relocations(R_RISCV_64, R_RISCV_32, R_RISCV_32_PCREL, true);
    // The ABI preserves `f9` too, but Cranelift's functions do not.
    let preserved = [&x[8..10], &x[18..28], &f[8..9], &f[18..28]].concat();
    let convention = Convention::new("c")
        .integer_arguments(&x[10..18])
        .float_arguments(&f[10..18])
        .integer_results(&x[10..12])
        .float_results(&f[10..12])
        .preserved(&preserved);
    Ok(riscv.finish(convention)?)
}
