/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is malformed, or uses something that is not supported. [`Error::offset`] says where.
    Text,
    /// The target is unknown, or its description is incomplete.
    Target,
    /// Something outside all functions is wrong: a symbol, some data, or the description of the source.
    Module,
    /// A function was built wrongly, or cannot be compiled. [`Error::function`] names it.
    Function,
    /// The result cannot be put in the form that was asked for.
    Output,
}

/// Why something could not be compiled. Its message says what is wrong and where.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    kind: ErrorKind,
    function: Option<String>,
    cause: ir_core::Error,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::of(kind)(ir_core::Error::new(message))
    }

    pub(crate) fn of(kind: ErrorKind) -> impl Fn(ir_core::Error) -> Self {
        move |cause| Self {
            kind,
            function: None,
            cause,
        }
    }

    pub(crate) fn in_function(cause: ir_core::Error, name: &str, offset: Option<usize>) -> Self {
        Self {
            kind: ErrorKind::Function,
            function: Some(name.into()),
            cause: cause.in_function(name, offset),
        }
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The symbol of the function at fault, if one is.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// The byte of the input text at which the fault begins, if it lies in one place.
    pub fn offset(&self) -> Option<usize> {
        self.cause.offset
    }
}
