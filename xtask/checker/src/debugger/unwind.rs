//! Finds a caller's registers from `.eh_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, Register, RegisterRule, UnwindContext, UnwindSection,
};

use super::{Failure, Image, Reader};
use crate::machine::{Convention, Memory, Registers};

pub(super) struct Table(Vec<Row>);

struct Row {
    code: Range<u64>,
    cfa: CfaRule<usize>,
    rules: Vec<(Register, RegisterRule<usize>)>,
    return_address: Register,
}

impl Table {
    pub(super) fn read(section: Reader, address: u64) -> Result<Self, Failure> {
        let (section, bases) = (
            EhFrame::from(section),
            BaseAddresses::default().set_eh_frame(address),
        );
        let (mut entries, mut context, mut rows) =
            (section.entries(&bases), UnwindContext::new(), Vec::new());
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
}

impl Image {
    /// The caller's registers, by the row for `pc`. As in gdb, one that has no rule is taken to be unchanged.
    pub(crate) fn unwind(
        &self,
        convention: &dyn Convention,
        pc: u64,
        callee: &Registers,
        memory: &Memory,
    ) -> Result<Registers, Failure> {
        let rows = &self.unwind.0;
        let row = rows.get(rows.partition_point(|row| row.code.end <= pc));
        let row = row
            .filter(|row| row.code.contains(&pc))
            .ok_or("no row covers it")?;
        let get = |register: Register| {
            callee
                .get(register.0)
                .ok_or("a rule names an unknown register")
        };
        let CfaRule::RegisterAndOffset { register, offset } = row.cfa else {
            Err("the CFA is an expression")?
        };
        let cfa = (get(register)? as u64).wrapping_add_signed(offset);
        let mut caller = callee.clone();
        caller.values[usize::from(convention.stack_pointer())] = cfa.into();
        for (register, rule) in &row.rules {
            let unchanged = get(*register)?;
            caller.values[usize::from(register.0)] = match *rule {
                RegisterRule::SameValue => unchanged,
                RegisterRule::Register(other) => get(other)?,
                RegisterRule::Offset(offset) => memory
                    .read(cfa.wrapping_add_signed(offset), 8)
                    .ok_or("a register is saved outside memory")?,
                _ => Err(format!("the checker cannot follow {rule:?}"))?,
            };
        }
        caller.pc = caller
            .get(row.return_address.0)
            .ok_or("the return address has an unknown column")? as u64;
        Ok(caller)
    }
}
