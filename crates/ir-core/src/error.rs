//! The error that every stage returns for bad input.

/// A fault in the input. Our own faults panic instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// The byte of the input text at which the fault begins.
    pub offset: Option<usize>,
}

impl Error {
    /// An error that points at no part of the input.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            offset: None,
        }
    }

    /// An error that points at a byte of the input text.
    pub fn at(offset: usize, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            offset: Some(offset),
        }
    }

    /// Points the error at `offset`, unless it already has a more precise one.
    pub fn or_at(self, offset: Option<usize>) -> Self {
        Self {
            offset: self.offset.or(offset),
            ..self
        }
    }

    /// Names the function or data at fault, and points at it unless the error has an offset.
    pub fn in_function(self, name: &str, offset: Option<usize>) -> Self {
        Self {
            message: format!("in `{name}`: {}", self.message),
            offset: self.offset.or(offset),
        }
    }
}
