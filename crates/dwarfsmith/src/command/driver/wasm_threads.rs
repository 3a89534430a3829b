//! Refuses what Wasm's threads could not share, where only the job's options ask for threads.
//!
//! LLVM IR states features on functions alone, so the importer cannot see `-pthread` in a file that
//! has only data.

use super::jobs::Job;
use crate::{Error, ErrorKind, Module};

pub(super) fn check(job: &Job, module: &Module) -> Result<(), Error> {
    if !job.has("+atomics") {
        return Ok(());
    }
    let module = &module.inner;
    let mut symbols = module.symbols.values();
    let thread_local = symbols.find(|symbol| symbol.wasm.is_single_threaded);
    let function = module.functions.first();
    let function = function.map(|function| &module.symbols[function.header().symbol]);
    let Some(symbol) = thread_local.or(function) else {
        return Ok(());
    };
    let error =
        symbol.error("needs threads (the `atomics` feature), which are not supported on wasm32");
    Err(Error::of(ErrorKind::Module)(error))
}
