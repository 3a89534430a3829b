//! The adapter's error type.

/// Why debug information could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Cranelift could not compile the function.
    #[error(transparent)]
    Cranelift(#[from] Box<cranelift_module::ModuleError>),
    /// The description of the source is wrong.
    #[error(transparent)]
    Description(#[from] dwarfsmith::Error),
    /// Cranelift is set up in a way that cannot be described.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// Something was passed that belongs to another function or module.
    #[error("{0}")]
    Mismatch(String),
}
