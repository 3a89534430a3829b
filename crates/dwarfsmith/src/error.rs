//! The public error type, which adds a kind and the function's name to an internal error.

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is malformed, or uses something that is not supported. [`Error::offset`] says
    /// where.
    Text,
    /// The target is unknown, or its description is incomplete.
    Target,
    /// Something outside all functions is wrong: a symbol, some data, or the description of the
    /// source.
    Module,
    /// A function was built incorrectly, or cannot be compiled. [`Error::function`] names it.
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

    /// A function for `map_err`, which makes an internal error a public one of this kind.
    pub(crate) fn of(kind: ErrorKind) -> impl Fn(ir_core::Error) -> Self {
        move |cause| Self {
            kind,
            function: None,
            cause,
        }
    }

    /// An error in the function called `name`, which begins at `offset` if it was read from text.
    pub(crate) fn in_function(cause: ir_core::Error, name: &str, offset: Option<usize>) -> Self {
        Self {
            kind: ErrorKind::Function,
            function: Some(name.into()),
            cause: cause.in_function(name, offset),
        }
    }

    /// Returns what the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the symbol name of the function that has the error, if it lies in a function.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// Returns the byte offset in the input text at which the error begins, if it has one.
    pub fn offset(&self) -> Option<usize> {
        self.cause.offset
    }
}
