//! Walks the stack at a stop as a debugger would, and checks the unwind tables on the way.

use super::Lockstep;
use super::variables::Lookup;
use crate::machine::{Memory, Registers};
use crate::report::Fault;

impl Lockstep<'_> {
    /// Checks the variables and call sites of every frame, from the innermost out.
    pub(super) fn check_stack(
        &mut self,
        innermost: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        self.counts.instructions += 1;
        let stop = innermost.pc;
        let mut registers = innermost.clone();
        for depth in (0..self.frames.len()).rev() {
            let is_outer = depth + 1 < self.frames.len();
            let pc = self.compiled.lookup_address(&registers, is_outer);
            self.check_variables(depth, Lookup { pc, stop, is_outer }, &registers, memory);

            let entry = &self.frames[depth].entry;
            registers = self.compiled.unwind(entry, pc, stop, &registers, memory)?;
            self.counts.frames += 1;
            self.check_calls(depth, stop, &registers, memory)?;
        }
        Ok(())
    }
}
