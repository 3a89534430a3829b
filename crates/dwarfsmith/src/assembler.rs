//! The client's assembler, which inline and module-level assembly need.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crate::Options;

type Assemble = dyn Fn(&str, &str) -> Result<Vec<u8>, String> + Send + Sync;

/// A panic in the callback ends the compilation, so nothing sees what it leaves half done.
#[derive(Clone)]
pub(crate) struct Assembler(Arc<AssertUnwindSafe<Box<Assemble>>>);

impl Assembler {
    pub(crate) fn run(&self, triple: &str, text: &str) -> Result<Vec<u8>, String> {
        (self.0.0)(triple, text)
    }
}

impl fmt::Debug for Assembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Assembler")
    }
}

impl Options {
    /// Gives the assembler for a module that has inline or module-level assembly. It is called at
    /// most once for a module, and not at all for one without assembly.
    ///
    /// `assemble` gets the target's triple, and text in GNU syntax. It returns the bytes of a
    /// relocatable ELF object, or else the assembler's messages. If those have the usual form,
    /// `FILE:LINE: error: ...`, the [`Error`](crate::Error) points at the statement at fault.
    pub fn set_assembler(
        &mut self,
        assemble: impl Fn(&str, &str) -> Result<Vec<u8>, String> + Send + Sync + 'static,
    ) {
        self.assembler = Some(Assembler(Arc::new(AssertUnwindSafe(Box::new(assemble)))));
    }
}
