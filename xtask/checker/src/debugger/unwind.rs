//! Finds a caller's registers from `.eh_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, Register, RegisterRule, UnwindContext, UnwindSection,
};

use super::{Failure, Image, Reader};
use crate::machine::{Convention, Memory, Registers};

/// Every register that a callee preserves has this many bytes, on both machines that unwind.
const SAVED_REGISTER_SIZE: usize = 8;

/// The unwind rows of all functions, sorted by address.
pub(super) struct Table(Vec<Row>);

/// How to find the CFA and the caller's registers anywhere in some range of code.
struct Row {
    code: Range<u64>,
    cfa: CfaRule<usize>,
    rules: Vec<(Register, RegisterRule<usize>)>,
    return_address: Register,
}

impl Table {
    /// Reads the `.eh_frame` that is loaded at `address`.
    pub(super) fn read(section: Reader, address: u64) -> Result<Self, Failure> {
        let section = EhFrame::from(section);
        let bases = BaseAddresses::default().set_eh_frame(address);
        let mut entries = section.entries(&bases);
        let mut context = UnwindContext::new();
        let mut rows = Vec::new();
        while let Some(entry) = entries.next()? {
            let CieOrFde::Fde(partial) = entry else {
                continue;
            };
            let function = partial.parse(EhFrame::cie_from_offset)?;
            let mut table = function.rows(&section, &bases, &mut context)?;
            while let Some(row) = table.next_row()? {
                rows.push(Row {
                    code: row.start_address()..row.end_address(),
                    cfa: row.cfa().clone(),
                    rules: row.registers().cloned().collect(),
                    return_address: function.cie().return_address_register(),
                });
            }
        }
        rows.sort_by_key(|row| (row.code.end, row.code.start));
        Ok(Self(rows))
    }

    fn row_for(&self, pc: u64) -> Option<&Row> {
        let index = self.0.partition_point(|row| row.code.end <= pc);
        self.0.get(index).filter(|row| row.code.contains(&pc))
    }
}

impl Image {
    /// Finds the caller's registers by the row for `pc`. As in gdb, a register that has no rule is
    /// taken to be unchanged.
    pub(crate) fn unwind(
        &self,
        convention: &dyn Convention,
        pc: u64,
        callee: &Registers,
        memory: &Memory,
    ) -> Result<Registers, Failure> {
        let row = self.unwind.row_for(pc).ok_or("no row covers it")?;
        let get = |register: Register| {
            callee
                .get(register.0)
                .ok_or("a rule names an unknown register")
        };
        let CfaRule::RegisterAndOffset { register, offset } = row.cfa else {
            return Err("the CFA is an expression".into());
        };
        let cfa = (get(register)? as u64).wrapping_add_signed(offset);
        let mut caller = callee.clone();
        caller.values[usize::from(convention.stack_pointer())] = cfa.into();
        for (register, rule) in &row.rules {
            let unchanged = get(*register)?;
            caller.values[usize::from(register.0)] = match *rule {
                RegisterRule::SameValue => unchanged,
                RegisterRule::Register(other) => get(other)?,
                RegisterRule::Offset(offset) => {
                    let saved = memory.read(cfa.wrapping_add_signed(offset), SAVED_REGISTER_SIZE);
                    saved.ok_or("a register is saved outside memory")?
                }
                _ => return Err(format!("the checker cannot follow {rule:?}").into()),
            };
        }
        let return_address = caller.get(row.return_address.0);
        caller.pc = return_address.ok_or("the return address has an unknown column")? as u64;
        Ok(caller)
    }
}
