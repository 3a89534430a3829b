//! The files that compiling one module gives: an object, and with split DWARF perhaps a second.

use std::path::{Path, PathBuf};

use super::files::{self, OutputFile};
use super::report;
use crate::pipeline::split_request;
use crate::{Error, Module, Options};

/// Where split DWARF goes.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum SplitMode {
    // A doc comment would make clap list each value on a line of its own.
    Split,
    Single,
}

/// The paths to write to, and whether the DWARF is split.
pub(super) struct Products {
    object: PathBuf,
    /// It is `None` if the object goes to a stream, or is itself named like a `.dwo` file.
    dwo: Option<PathBuf>,
    mode: Option<SplitMode>,
}

impl Products {
    pub(super) fn new(object: PathBuf, mode: Option<SplitMode>) -> Result<Self, String> {
        let dwo = Some(object.with_extension("dwo"));
        let dwo = dwo.filter(|dwo| *dwo != object && !files::is_stream(&object));
        if mode.is_some() && dwo.is_none() {
            let message = "--split-dwarf needs an output that is a file, and does not end in .dwo";
            return Err(report::error(message));
        }
        Ok(Self { object, dwo, mode })
    }

    pub(super) fn object(&self) -> &Path {
        &self.object
    }

    /// Compiles a module. Its DWARF is split if the command line asks for that, or if the module
    /// does and the output allows it.
    pub(super) fn make(&self, module: Module, options: &Options) -> Result<Vec<OutputFile>, Error> {
        let request = split_request(&module.inner, options);
        let mode = self.mode.or(request.map(|request| {
            if request.is_single {
                SplitMode::Single
            } else {
                SplitMode::Split
            }
        }));
        let naming = |file: &Path| Options {
            split_dwarf_file: Some(file.to_string_lossy().into_owned()),
            ..options.clone()
        };
        let object = |bytes| OutputFile::new(&self.object, bytes);
        Ok(match (mode, &self.dwo) {
            (Some(SplitMode::Split), Some(dwo)) => {
                let split = module.write_split_object(&naming(dwo))?;
                vec![OutputFile::new(dwo, split.dwo), object(split.object)]
            }
            (Some(SplitMode::Single), Some(_)) => {
                vec![object(module.write_object(&naming(&self.object))?)]
            }
            (None, _) | (_, None) => vec![object(module.write_object(options)?)],
        })
    }
}
