//! The choices about the form that DWARF takes.

use ir_core::Error;
use object_writer::{Compressor, DebugCapabilities};

/// How to write debug information.
#[derive(Clone, Debug)]
pub struct DwarfOptions {
    /// 4 or 5. A container may require an older one, as PTX does 2.
    pub version: u16,
    /// Compresses the debug sections of an object file.
    pub compressor: Option<Compressor>,
}

impl Default for DwarfOptions {
    fn default() -> Self {
        Self {
            version: 5,
            compressor: None,
        }
    }
}

impl DwarfOptions {
    /// These options as they apply in a container. Fails if they ask for what it cannot hold.
    pub(crate) fn within(&self, capabilities: &DebugCapabilities) -> Result<Self, Error> {
        let mut options = self.clone();
        options.version = match capabilities.required_version {
            Some(version) => version,
            None => check_version(self.version)?,
        };
        if self.compressor.is_some() && !capabilities.has_compression {
            return Err(Error::new("only ELF has compressed debug sections (`-gz`)"));
        }
        Ok(options)
    }

    /// Fails if these options ask for what bare sections or an image cannot have.
    pub(crate) fn check_without_object(&self) -> Result<(), Error> {
        if self.compressor.is_some() {
            return Err(Error::new("only `write_object` compresses debug sections"));
        }
        Ok(())
    }
}

fn check_version(version: u16) -> Result<u16, Error> {
    match version {
        4 | 5 => Ok(version),
        _ => Err(Error::new(format!(
            "DWARF version {version} is not supported: we write 4 and 5"
        ))),
    }
}
