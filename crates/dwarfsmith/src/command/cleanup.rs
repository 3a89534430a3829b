//! What the process has to give back however it ends: temporary files, and make's tokens.
//!
//! Both are listed under one lock. After a signal, the next thread to take that lock releases
//! everything, and the process then dies by the signal, so that a shell or make sees the cause.
//! A running child gets the signal first, and is waited for, because it may still be writing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, panic};

use super::signals;

struct Held {
    paths: Vec<PathBuf>,
    tokens: Vec<jobserver::Acquired>,
    /// The id of the child process that is running.
    child: Option<u32>,
}

static HELD: Mutex<Held> = Mutex::new(Held {
    paths: Vec::new(),
    tokens: Vec::new(),
    child: None,
});

impl Held {
    fn release(&mut self) {
        self.tokens.clear();
        for path in self.paths.drain(..) {
            remove(&path);
        }
    }

    fn die_if_signalled(&mut self) {
        if let Some(signal) = signals::received() {
            self.release();
            signals::die_by(signal);
        }
    }
}

fn lock() -> MutexGuard<'static, Held> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the lock, unless a signal has come.
fn held() -> MutexGuard<'static, Held> {
    let mut held = lock();
    held.die_if_signalled();
    held
}

/// Arranges for the cleanup after a signal or a panic.
pub(super) fn install() {
    signals::watch(|signal| {
        let mut held = lock();
        match held.child {
            Some(child) => signals::send(signal, child),
            None => held.die_if_signalled(),
        }
    });
    // A panic aborts, and so runs no destructors.
    let show_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        release_before_exit();
        show_panic(panic);
    }));
}

/// Does the cleanup for an exit that runs no destructors. The caller may hold the lock already.
pub(super) fn release_before_exit() {
    if let Ok(mut held) = HELD.try_lock() {
        held.release();
    }
}

/// Does not return if a signal has come, which must take precedence over any exit status.
pub(super) fn die_if_signalled() {
    lock().die_if_signalled();
}

/// Runs a child to its end, and collects the streams that the command pipes.
pub(super) fn run_child(command: &mut Command) -> io::Result<Output> {
    let child = {
        let mut held = held();
        let child = command.spawn()?;
        held.child = Some(child.id());
        child
    };
    let output = child.wait_with_output();
    held().child = None;
    output
}

/// Tokens from a jobserver, which go back to it when this is dropped.
pub(super) struct Tokens {
    pub(super) count: usize,
}

impl Tokens {
    /// Takes up to `wanted` of the tokens that are free now. It never waits for one.
    pub(super) fn take(jobserver: &jobserver::Client, wanted: usize) -> Self {
        let mut held = held();
        while held.tokens.len() < wanted
            && let Ok(Some(token)) = jobserver.try_acquire()
        {
            held.tokens.push(token);
        }
        let count = held.tokens.len();
        Self { count }
    }
}

impl Drop for Tokens {
    fn drop(&mut self) {
        lock().tokens.clear();
    }
}

/// A file or a folder that is removed when this is dropped.
pub(super) struct Temporary(PathBuf);

impl Temporary {
    pub(super) fn folder() -> io::Result<Self> {
        let mut held = held();
        let path = tempfile::tempdir()?.keep();
        held.paths.push(path.clone());
        Ok(Self(path))
    }

    /// Makes a file like any other, so that it gets the usual permissions.
    pub(super) fn file_in(folder: &Path) -> io::Result<(Self, File)> {
        let mut held = held();
        let create = |path: &Path| File::create_new(path);
        let (file, path) = tempfile::Builder::new().make_in(folder, create)?.keep()?;
        held.paths.push(path.clone());
        Ok((Self(path), file))
    }

    /// Takes charge of a file that a child is about to write.
    #[cfg(unix)]
    pub(super) fn adopt(path: PathBuf) -> Self {
        held().paths.push(path.clone());
        Self(path)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut held = lock();
        remove(&self.0);
        held.paths.retain(|path| *path != self.0);
    }
}

/// A failure is of no interest: a file that has been renamed is gone already.
fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
