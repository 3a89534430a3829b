//! `llvm.read_register` and `llvm.write_register`, which C's global register variables become.

use ir_core::ssa::{Intrinsic, Opcode};
use smallvec::smallvec;

use super::Body;
use crate::Result;
use crate::types::Scalars;

const STACK_POINTERS: [&str; 2] = ["rsp", "sp"];
const FRAME_POINTERS: [&str; 3] = ["rbp", "fp", "x29"];

impl Body<'_, '_> {
    pub(super) fn read_register(&mut self) -> Result<Scalars> {
        let name = self.register_name()?;
        self.cursor.expect(b')')?;
        let query = if STACK_POINTERS.contains(&name.as_str()) {
            Intrinsic::SaveStack
        } else if FRAME_POINTERS.contains(&name.as_str()) {
            Intrinsic::FrameAddress
        } else {
            let what = format!("reading the global register variable `{name}`");
            return Err(self.start.unsupported(what));
        };
        let opcode = Opcode::Intrinsic(query);
        let value = self.code.produce(opcode, self.address_type, &[]);
        Ok(smallvec![value])
    }

    pub(super) fn write_register(&mut self) -> Result<()> {
        let name = self.register_name()?;
        if !STACK_POINTERS.contains(&name.as_str()) {
            let what = format!("writing the global register variable `{name}`");
            return Err(self.start.unsupported(what));
        }
        let value = self.next_operand()?;
        self.cursor.expect(b')')?;
        self.require(self.have_types(&value, &[self.address_type]))?;
        let opcode = Opcode::Intrinsic(Intrinsic::RestoreStack);
        self.code.push(opcode, &[], &value);
        Ok(())
    }

    /// Reads the first argument, with the bracket before it.
    fn register_name(&mut self) -> Result<String> {
        self.cursor.expect(b'(')?;
        self.cursor.expect_word("metadata")?;
        self.context.metadata.only_string(&mut self.cursor)
    }
}
