//! `llvm.read_register` and `llvm.write_register`, which C's global register variables become. They
//! also reach the system registers of AArch64.

use ir_core::Error;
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
            let value = self.access_system_register(&name, &[], &[self.address_type]);
            return value.ok_or_else(|| self.unknown_register("reading", &name));
        };
        let opcode = Opcode::Intrinsic(query);
        let value = self.code.produce(opcode, self.address_type, &[]);
        Ok(smallvec![value])
    }

    pub(super) fn write_register(&mut self) -> Result<()> {
        let name = self.register_name()?;
        let value = self.next_operand()?;
        self.cursor.expect(b')')?;
        self.require(self.have_types(&value, &[self.address_type]))?;
        if STACK_POINTERS.contains(&name.as_str()) {
            self.act(Intrinsic::RestoreStack, &value);
        } else if self.access_system_register(&name, &value, &[]).is_none() {
            return Err(self.unknown_register("writing", &name));
        }
        Ok(())
    }

    fn unknown_register(&self, verb: &str, name: &str) -> Error {
        let name = name.escape_debug();
        self.start
            .unsupported(format!("{verb} the register `{name}`"))
    }

    /// Reads the first argument, with the bracket before it.
    fn register_name(&mut self) -> Result<String> {
        self.cursor.expect(b'(')?;
        self.cursor.expect_word("metadata")?;
        self.context.metadata.only_string(&mut self.cursor)
    }
}
