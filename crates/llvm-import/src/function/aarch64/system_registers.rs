//! Reads and writes system registers, which an intrinsic names or implies.

use ir_core::native::aarch64::{MRS, MSR};
use ir_core::{Type, ValueId};

use crate::function::Body;
use crate::types::Scalars;

/// The registers that a program can reach under Linux, each with its `op0:op1:CRn:CRm:op2`.
const NAMED: &[(&str, &str)] = &[
    ("cntfrq_el0", "3:3:14:0:0"),
    ("cntpct_el0", "3:3:14:0:1"),
    ("cntvct_el0", "3:3:14:0:2"),
    ("ctr_el0", "3:3:0:0:1"),
    ("dczid_el0", "3:3:0:0:7"),
    ("fpcr", "3:3:4:4:0"),
    ("fpsr", "3:3:4:4:1"),
    ("id_aa64isar0_el1", "3:0:0:6:0"),
    ("id_aa64isar1_el1", "3:0:0:6:1"),
    ("id_aa64pfr0_el1", "3:0:0:4:0"),
    ("id_aa64pfr1_el1", "3:0:0:4:1"),
    ("midr_el1", "3:0:0:0:0"),
    ("mpidr_el1", "3:0:0:0:5"),
    ("pmccntr_el0", "3:3:9:13:0"),
    ("tpidr_el0", "3:3:13:0:2"),
    ("tpidrro_el0", "3:3:13:0:3"),
];

/// The widths of `op0`, `op1`, `CRn`, `CRm` and `op2`.
const FIELD_BITS: [u32; 5] = [2, 3, 4, 4, 3];

/// The top bit of `op0`. Every register has it, so it is no part of an instruction's operand.
const IS_REGISTER: u64 = 1 << 15;

/// The operand of `mrs` and `msr` for a name, or for a spelling like `3:3:4:4:0` or `s3_3_c4_c4_0`.
fn register_number(name: &str) -> Option<u64> {
    let name = name.to_ascii_lowercase();
    let known = NAMED.iter().find(|(known, _)| *known == name);
    let spelling = known.map_or(name.as_str(), |(_, fields)| fields);
    let fields: Vec<&str> = spelling.split([':', '_']).collect();
    if fields.len() != FIELD_BITS.len() {
        return None;
    }
    let mut number = 0;
    for (field, bits) in fields.iter().zip(FIELD_BITS) {
        let field: u64 = field.trim_start_matches(['s', 'c']).parse().ok()?;
        if field >> bits != 0 {
            return None;
        }
        number = (number << bits) | field;
    }
    number.checked_sub(IS_REGISTER)
}

impl Body<'_, '_> {
    pub(super) fn implied_register_intrinsic(
        &mut self,
        name: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        match (name, args) {
            ("readcyclecounter" | "readsteadycounter", []) => {
                self.access_system_register("cntvct_el0", &[], results)
            }
            ("aarch64.get.fpcr", []) => self.access_system_register("fpcr", &[], results),
            ("aarch64.get.fpsr", []) => self.access_system_register("fpsr", &[], results),
            ("aarch64.set.fpcr", [value]) => self.access_system_register("fpcr", value, results),
            ("aarch64.set.fpsr", [value]) => self.access_system_register("fpsr", value, results),
            _ => None,
        }
    }

    /// Writes a value to a register, or reads the register if there is no value.
    pub(in crate::function) fn access_system_register(
        &mut self,
        name: &str,
        written: &[ValueId],
        results: &[Type],
    ) -> Option<Scalars> {
        if !self.is_for_aarch64() {
            return None;
        }
        let number = self.code.constant(Type::I32, register_number(name)?);
        match *written {
            [] => self.on_general_registers(MRS, &[number], results),
            [value] => self.on_general_registers(MSR, &[number, value], results),
            _ => None,
        }
    }
}
