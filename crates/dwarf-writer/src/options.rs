//! The choices about the form that DWARF takes.

use ir_core::source::{Attr, Entity, Source};
use ir_core::{Error, Module};
use object_writer::{Capabilities, Compressor};

/// How to write debug information.
#[derive(Clone, Debug)]
pub struct DwarfOptions {
    /// 4 or 5. A container may require an older one, as PTX does 2.
    pub version: u16,
    /// Compresses the debug sections of an object file.
    pub compressor: Option<Compressor>,
    /// Offsets and lengths have 64 bits, so that a linked section may pass 4 GiB.
    pub is_64_bit: bool,
    pub split: Option<Split>,
    /// Every unit goes into the index of names, and not only those that ask for that.
    pub name_index: bool,
    /// Leaves out what `dwz` refuses: the checksums of files, and indexed forms.
    pub for_dwz: bool,
}

/// How to split the debug information between the object and a `.dwo` file.
#[derive(Clone, Debug)]
pub struct Split {
    /// Where a debugger is to look for that file.
    pub file_name: String,
    /// The object keeps the functions and their inlined calls too, for a backtrace without the file.
    pub has_inlining: bool,
}

impl Default for DwarfOptions {
    fn default() -> Self {
        Self {
            version: 5,
            compressor: None,
            is_64_bit: false,
            split: None,
            name_index: false,
            for_dwz: false,
        }
    }
}

impl DwarfOptions {
    /// These options as they apply to a module. Fails if they ask for what its target cannot have.
    pub(crate) fn for_module(&self, module: &Module) -> Result<Self, Error> {
        let capabilities = Capabilities::of(&module.target.container).debug;
        let mut options = self.clone();
        options.version = match capabilities.required_version {
            Some(version) => version,
            None => check_version(self.version)?,
        };
        if self.compressor.is_some() && !capabilities.has_compression {
            return Err(Error::new("only ELF has compressed debug sections (`-gz`)"));
        }
        if self.is_64_bit && module.target.address_bits < 64 {
            return Err(Error::new(
                "64-bit DWARF (`-gdwarf64`) needs a 64-bit target",
            ));
        }
        if self.is_64_bit && !capabilities.has_64_bit_offsets {
            return Err(Error::new("only ELF has 64-bit DWARF (`-gdwarf64`)"));
        }
        if self.split.is_some() && !capabilities.has_split_units {
            return Err(Error::new(
                "only ELF and Wasm have split DWARF (`-gsplit-dwarf`)",
            ));
        }
        if self.split.is_some() && options.version < 5 {
            return Err(Error::new("split DWARF (`-gsplit-dwarf`) needs version 5"));
        }
        if self.name_index && options.version < 5 {
            return Err(Error::new(
                "the index of names (`-gpubnames`) needs DWARF 5",
            ));
        }
        self.check_for_dwz(&module.source)?;
        Ok(options)
    }

    /// Fails if the DWARF is for `dwz`, and is also to have something that `dwz` cannot read.
    fn check_for_dwz(&self, source: &Source) -> Result<(), Error> {
        if !self.for_dwz {
            return Ok(());
        }
        let embeds_source = source.files.values().any(|file| !file.text.is_empty());
        let features = [
            (self.is_64_bit, "64-bit DWARF"),
            (self.split.is_some(), "split DWARF"),
            (self.name_index, "the index of names"),
            (embeds_source, "embedded source"),
        ];
        match features.into_iter().find(|&(is_wanted, _)| is_wanted) {
            Some((_, name)) => Err(Error::new(format!("DWARF for `dwz` cannot have {name}"))),
            None => Ok(()),
        }
    }

    /// Whether a unit goes into the index of names. Its own request counts only where it can be met,
    /// because in LLVM IR any unit makes it that does not say otherwise.
    pub(crate) fn indexes(&self, unit: &Entity) -> bool {
        let is_possible = self.version >= 5 && !self.for_dwz;
        self.name_index || (is_possible && unit.has(Attr::NameIndex))
    }

    /// Fails if these options ask for what bare sections or an image cannot have.
    pub(crate) fn check_without_object(&self) -> Result<(), Error> {
        if self.compressor.is_some() {
            return Err(Error::new("only `write_object` compresses debug sections"));
        }
        Ok(())
    }

    /// Fails if these options ask for a `.dwo` file, which a debugger would not load for an image.
    pub(crate) fn check_for_image(&self) -> Result<(), Error> {
        match self.split {
            Some(_) => Err(Error::new("code in memory cannot have split DWARF")),
            None => Ok(()),
        }
    }
}

/// Whether a module's DWARF can be split in this version.
pub fn can_split(module: &Module, version: u16) -> bool {
    let capabilities = Capabilities::of(&module.target.container);
    capabilities.debug.has_split_units && version >= 5
}

fn check_version(version: u16) -> Result<u16, Error> {
    match version {
        4 | 5 => Ok(version),
        _ => Err(Error::new(format!(
            "DWARF version {version} is not supported: we write 4 and 5"
        ))),
    }
}
