//! Checks that code leaves alone the register that the system keeps for itself.

use ir_core::Error;

use super::Subject;

pub(super) fn check(subject: &Subject) -> Result<(), Error> {
    let Some(reserved) = subject.target.abi.reserved_register else {
        return Ok(());
    };
    for (_, instruction, _) in subject.frames.reached(subject.listing) {
        let mut written = instruction
            .writes
            .iter()
            .map(|write| write.to.as_register());
        if written.any(|register| register == Some(reserved)) {
            let name = &subject.target.registers[reserved].name;
            let message = format!("the instruction writes `{name}`, which the system reserves");
            return Err(subject.outline.error(instruction.code.start, message));
        }
    }
    Ok(())
}
