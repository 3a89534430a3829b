/// A fault in the input. Our own faults panic instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// The byte of the input text at which the fault begins.
    pub offset: Option<usize>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            offset: None,
        }
    }

    pub fn at(offset: usize, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            offset: Some(offset),
        }
    }

    /// Points at `offset`, unless a closer place is known.
    pub fn or_at(self, offset: Option<usize>) -> Self {
        Self {
            offset: self.offset.or(offset),
            ..self
        }
    }

    /// Names the function or data at fault, and points at it unless a closer place is known.
    pub fn in_function(self, name: &str, offset: Option<usize>) -> Self {
        Self {
            message: format!("in `{name}`: {}", self.message),
            offset: self.offset.or(offset),
        }
    }
}
