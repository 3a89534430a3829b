//! Decides how many threads to compile with, and starts them.
//!
//! The number is the least of what the user asks for, the cores, what make's jobserver has free,
//! and what the system lets us start. None of these is ever waited for.

use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

use jobserver::{Client, FromEnvErrorKind};
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::cleanup::Tokens;

/// Who shares out the machine's cores.
pub(super) enum Threads {
    /// There is no jobserver, so all cores are ours.
    Unshared,
    /// Each thread after the first needs a token.
    Shared(Client),
    /// make runs jobs in parallel, but has not let this one use its jobserver.
    Excluded,
}

impl Threads {
    /// This has to come before the process opens any file.
    #[allow(unsafe_code)]
    pub(super) fn from_environment() -> Self {
        // SAFETY: nothing has been opened yet, so the descriptors that the environment names cannot
        // belong to another part of the program.
        let found = unsafe { Client::from_env_ext(true) };
        match found.client {
            Ok(client) => Self::Shared(client),
            Err(error) => match error.kind() {
                FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver => Self::Unshared,
                _ => Self::Excluded,
            },
        }
    }

    /// Runs `work` in a pool of at most `asked` threads. Tokens are held for no longer than that.
    pub(super) fn run<T: Send>(
        &self,
        asked: Option<NonZeroUsize>,
        work: impl FnOnce() -> T + Send,
    ) -> T {
        let cores = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let wanted = asked.unwrap_or(cores).min(cores).get();
        match self {
            Self::Shared(jobserver) => {
                let tokens = Tokens::take(jobserver, wanted - 1);
                run_in_pool(1 + tokens.count, work)
            }
            Self::Excluded if asked.is_none() => run_in_pool(1, work),
            Self::Excluded | Self::Unshared => run_in_pool(wanted, work),
        }
    }
}

fn run_in_pool<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> T {
    match start_pool(count) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// rayon gives up if one thread fails to start. So the threads start first, and the pool is made
/// for as many as there are. Returns `None` if there are none.
fn start_pool(count: usize) -> Option<ThreadPool> {
    let threads: Vec<_> = (0..count).map_while(|_| start_thread().ok()).collect();
    if threads.is_empty() {
        return None;
    }
    let hand_over = |worker: ThreadBuilder| {
        let thread = &threads[worker.index()];
        thread.send(worker).map_err(|_| io::ErrorKind::Other.into())
    };
    let builder = ThreadPoolBuilder::new().num_threads(threads.len());
    builder.spawn_handler(hand_over).build().ok()
}

/// Starts a thread, which waits to be sent its place in a pool.
fn start_thread() -> io::Result<Sender<ThreadBuilder>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run).is_ok())?;
    Ok(sender)
}
