//! Walks the stack at a stop as a debugger would, and checks the unwind tables on the way.

use super::variables::Lookup;
use super::{Frame, Lockstep};
use crate::machine::{Convention, Memory, Registers};
use crate::report::{Fault, FaultKind};

impl Lockstep<'_> {
    /// Checks the variables and call sites of every frame, from the innermost out.
    pub(super) fn check_stack(
        &mut self,
        innermost: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        self.counts.instructions += 1;
        let stop = innermost.pc;
        let has_registers = self.compiled.machine.convention().is_some();
        let mut registers = innermost.clone();
        for depth in (0..self.frames.len()).rev() {
            let is_outer = depth + 1 < self.frames.len();
            // Unwinding gives the address after a call, so a debugger looks up the byte before it.
            // A Wasm engine gives the address of the call itself.
            let pc = registers.pc - u64::from(is_outer && has_registers);
            self.check_variables(depth, Lookup { pc, stop, is_outer }, &registers, memory);

            let caller = self.unwind(&self.frames[depth], pc, &registers, memory);
            registers = caller.map_err(|error| {
                let message = format!("unwinding {pc:#x}: {error}");
                self.compiled.fault(FaultKind::Unwinding, stop, message)
            })?;
            self.counts.frames += 1;
            self.check_calls(depth, stop, &registers, memory)?;
        }
        Ok(())
    }

    /// Finds the registers of a frame's caller.
    fn unwind(
        &self,
        frame: &Frame,
        pc: u64,
        registers: &Registers,
        memory: &Memory,
    ) -> Result<Registers, String> {
        let Some(convention) = self.compiled.machine.convention() else {
            return registers
                .wasm_caller()
                .ok_or("the engine shows no caller".into());
        };
        let unwound = self
            .compiled
            .image
            .unwind(convention, pc, registers, memory);
        let caller = unwound.map_err(|error| error.to_string())?;
        check_caller(frame, &caller, convention)?;
        Ok(caller)
    }
}

/// Checks that the registers which unwinding gave agree with how the frame was seen to begin.
fn check_caller(
    frame: &Frame,
    caller: &Registers,
    convention: &dyn Convention,
) -> Result<(), String> {
    let expected = frame.return_point;
    let seen = convention.point_of(caller);
    if seen != expected {
        return Err(format!("expected {expected:x?}, saw {seen:x?}"));
    }
    for &register in convention.preserved() {
        let expected = frame.entry.values[usize::from(register)];
        let seen = caller.values[usize::from(register)];
        if seen != expected {
            return Err(format!(
                "register {register}: expected {expected:#x}, saw {seen:#x}"
            ));
        }
    }
    Ok(())
}
