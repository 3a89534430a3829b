//! The COFF container.

use ir_core::Error;

use crate::capabilities::Capabilities;

pub(crate) const CAPABILITIES: Capabilities = crate::elf::CAPABILITIES;

/// The bytes of a relocatable COFF file.
pub(crate) fn write() -> Result<Vec<u8>, Error> {
    Err(Error::new("we cannot write COFF objects yet"))
}
