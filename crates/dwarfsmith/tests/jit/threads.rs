//! Counts the threads that the library starts.

use std::fs;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use dwarfsmith::{Module, Options};

use crate::take_turn;

const IR: &str = include_str!("../../../../examples/change.ll");

/// The threads with a name. A thread that is given none has that of the thread which started it.
fn count_threads(name: &str) -> usize {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|it| it.trim_end() == name).count()
}

fn compile(threads: usize) -> Vec<u8> {
    let mut options = Options::default();
    options.optimise = true;
    options.threads = NonZeroUsize::new(threads).unwrap();
    Module::parse(IR).unwrap().write_object(&options).unwrap()
}

#[test]
fn no_thread_is_started_by_default() {
    let _turn = take_turn();
    let builder = thread::Builder::new().name("alone".into());
    let compiler = builder.spawn(|| {
        compile(1);
        count_threads("alone")
    });
    assert_eq!(compiler.unwrap().join().unwrap(), 1);
    // This fails if any test here has started rayon's global pool.
    let global_pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    global_pool.build_global().unwrap();
}

#[test]
fn the_threads_that_are_asked_for_are_started() {
    let _turn = take_turn();
    let expected = compile(1);
    let are_seen = AtomicBool::new(false);
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("with three".into());
        let compiler = builder.spawn_scoped(scope, || {
            for _ in (0..1000).take_while(|_| !are_seen.load(Ordering::Relaxed)) {
                assert_eq!(compile(3), expected);
            }
        });
        let compiler = compiler.unwrap();
        while !compiler.is_finished() {
            are_seen.fetch_or(count_threads("with three") > 3, Ordering::Relaxed);
        }
    });
    assert!(are_seen.into_inner());
}

#[test]
fn the_callers_own_pool_gives_the_same_result() {
    let _turn = take_turn();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build();
    assert_eq!(pool.unwrap().install(|| compile(1)), compile(1));
}
