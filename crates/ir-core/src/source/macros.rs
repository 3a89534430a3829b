//! What the preprocessor did to a unit: the macros that it defined, and the files that it included.

use super::FileId;

/// One directive of the preprocessor. Its line is in the innermost file that is being included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Directive {
    /// The name has the parameters, as in `MAX(a,b)`. The body may be in any encoding.
    Define {
        line: u32,
        name: String,
        body: Vec<u8>,
    },
    Undefine {
        line: u32,
        name: String,
    },
    /// The directives up to the matching `EndInclude` are those of `file`.
    Include {
        line: u32,
        file: FileId,
    },
    EndInclude,
}

impl Directive {
    pub fn included_file(&self) -> Option<FileId> {
        match *self {
            Self::Include { file, .. } => Some(file),
            Self::Define { .. } | Self::Undefine { .. } | Self::EndInclude => None,
        }
    }
}

/// The directives of one unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Macros {
    /// The outermost file, if it is not the unit's own. clang may spell one path in two ways.
    pub file: Option<FileId>,
    /// These are in the order in which they took effect, with one exception. A macro at line 0 of
    /// the outermost file is predefined, and takes effect before all others wherever it stands.
    pub directives: Vec<Directive>,
}

impl Macros {
    /// How deep includes may nest. clang and GCC stop at 200 unless they are told otherwise.
    pub const MAX_DEPTH: usize = 1000;
}
