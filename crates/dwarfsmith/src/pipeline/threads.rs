//! Starts the threads that the options ask for.

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use crate::{Error, ErrorKind, Options};

/// Runs `work` in a pool that ends with it, or on this thread if the options ask for only one.
pub(crate) fn with_threads<T: Send>(
    options: &Options,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let count = options.threads.get();
    if count == 1 {
        return work();
    }
    let builder = ThreadPoolBuilder::new().num_threads(count);
    let outcome = builder.build_scoped(ThreadBuilder::run, |pool| pool.install(work));
    outcome.map_err(|error| {
        let message = format!("cannot start {count} threads: {error}");
        Error::new(ErrorKind::Output, message)
    })?
}
