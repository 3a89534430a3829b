/// Why some input could not be compiled.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(ir_core::Error);

impl Error {
    pub(crate) fn from_input(error: ir_core::Error) -> Self {
        Self(error)
    }

    /// The byte of the input text at which the fault begins, if it lies in one place.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }
}
