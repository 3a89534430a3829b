//! Catches the signals that ask a process to end, so that it can clean up first.

#[cfg(not(unix))]
pub(super) use elsewhere::{die_by, received, send, watch};
#[cfg(unix)]
pub(super) use unix::{die_by, received, send, watch};

#[cfg(unix)]
mod unix {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::{Arc, LazyLock, mpsc};
    use std::{io, mem, process, ptr, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    use signal_hook::iterator::Signals;

    const ENDING_SIGNALS: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ];

    /// The thread that waits for signals needs little stack, and address space may be scarce.
    const STACK_SIZE: usize = 256 << 10;

    /// The latest signal, or 0. The handler itself sets this, so no thread can miss it.
    static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

    /// Has another thread call `react` for each signal. If no thread can start, signals keep their
    /// usual effect.
    pub(in crate::command) fn watch(react: fn(i32)) {
        let (ready, wait_until_ready) = mpsc::channel::<()>();
        let watcher = move || {
            let Ok(mut signals) = catch() else { return };
            drop(ready);
            signals.forever().for_each(react);
        };
        let _ = thread::Builder::new().stack_size(STACK_SIZE).spawn(watcher);
        let _ = wait_until_ready.recv();
    }

    fn catch() -> io::Result<Signals> {
        let mut caught = ENDING_SIGNALS.to_vec();
        caught.retain(|&signal| !is_ignored(signal));
        // Only this can fail, and it has to do so before any handler replaces a usual effect.
        let signals = Signals::new::<_, i32>([])?;
        for signal in caught {
            signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
            signals.add_signal(signal)?;
        }
        Ok(signals)
    }

    /// Whether our parent has asked us to survive a signal, as `nohup` does.
    #[allow(unsafe_code)]
    fn is_ignored(signal: i32) -> bool {
        // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
        let action = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &raw mut action);
            action
        };
        action.sa_sigaction == libc::SIG_IGN
    }

    pub(in crate::command) fn received() -> Option<i32> {
        let signal = RECEIVED.load(Ordering::SeqCst);
        (signal != 0).then_some(signal as i32)
    }

    #[allow(unsafe_code)]
    pub(in crate::command) fn send(signal: i32, child: u32) {
        // SAFETY: the call touches no memory.
        unsafe { libc::kill(child as libc::pid_t, signal) };
    }

    pub(in crate::command) fn die_by(signal: i32) -> ! {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        process::abort()
    }
}

/// Other systems have no such signals.
#[cfg(not(unix))]
mod elsewhere {
    pub(in crate::command) fn watch(_react: fn(i32)) {}

    pub(in crate::command) fn received() -> Option<i32> {
        None
    }

    pub(in crate::command) fn send(_signal: i32, _child: u32) {
        unreachable!("no signal is ever received")
    }

    pub(in crate::command) fn die_by(_signal: i32) -> ! {
        unreachable!("no signal is ever received")
    }
}
