//! The error that every stage returns for bad input, and what it can point at.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::ops::Deref;

/// A fault in the input. Our own faults panic instead.
///
/// It is one pointer, so that the result of reading a token fits in registers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<ErrorDetails>);

/// What an [`Error`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorDetails {
    pub message: String,
    /// The byte of the input text at which the fault begins.
    pub offset: Option<usize>,
}

impl Deref for Error {
    type Target = ErrorDetails;

    fn deref(&self) -> &ErrorDetails {
        &self.0
    }
}

impl Error {
    /// An error that points at no part of the input.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(ErrorDetails {
            message: message.into(),
            offset: None,
        }))
    }

    /// An error that points at a byte of the input text.
    pub fn at(offset: usize, message: impl Into<String>) -> Self {
        Self::new(message).or_at(Some(offset))
    }

    /// Points the error at `offset`, unless it already has a more precise one.
    pub fn or_at(mut self, offset: Option<usize>) -> Self {
        self.0.offset = self.offset.or(offset);
        self
    }

    /// Begins the message with a description of what was being read or checked.
    pub fn prefixed(mut self, description: impl Display) -> Self {
        self.0.message = format!("{description}: {}", self.message);
        self
    }

    /// Names the function or data at fault, and points at it unless the error has an offset.
    pub fn in_function(self, name: &str, offset: Option<usize>) -> Self {
        self.prefixed(format_args!("in `{name}`")).or_at(offset)
    }
}

/// Where an instruction stands in the input text, for messages. It takes only four bytes, because
/// every instruction has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(Option<NonZeroU32>);

impl Origin {
    /// The instruction did not come from text, or the compiler has added it.
    pub const NONE: Self = Self(None);

    /// No instruction begins at offset 0. One past 4 GiB gets no origin.
    pub fn at(offset: usize) -> Self {
        Self(u32::try_from(offset).ok().and_then(NonZeroU32::new))
    }

    pub fn offset(self) -> Option<usize> {
        self.0.map(|offset| offset.get() as usize)
    }

    /// An error that points at the instruction.
    pub fn error(self, message: impl Into<String>) -> Error {
        self.blame(Error::new(message))
    }

    /// Points an error at the instruction, unless it already points at something.
    pub fn blame(self, error: Error) -> Error {
        error.or_at(self.offset())
    }
}
