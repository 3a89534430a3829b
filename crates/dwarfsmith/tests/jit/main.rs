//! Runs code in this process's own memory. The tests that need a debugger or perf are in
//! `fixtures/library/jit*.example` and `xtask/src/checks/jit`.

#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "it runs code that it made")]

#[cfg(target_arch = "x86_64")]
mod assembly;
mod batches;
mod jitdump;
mod load;
#[cfg(target_arch = "x86_64")]
mod own_code;
mod threads;
mod unwinding;

use std::sync::{Mutex, MutexGuard, PoisonError};

use dwarfsmith::{Error, LoadedModule, Module, Options, Target, process_symbol};

/// The type of most functions here.
type Function = extern "C-unwind" fn(i64) -> i64;

/// The tests look at what the whole process has registered, so they take turns.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads LLVM IR as code for this machine.
fn parse(ir: &str) -> Module {
    let host = Target::host().unwrap();
    Module::parse(&format!("target triple = \"{}\"\n{ir}", host.name())).unwrap()
}

/// A loaded module, and its function `@entry`.
struct Program {
    loaded: LoadedModule,
    entry: Function,
}

/// Loads LLVM IR, in which `@host` stands for `host`.
fn load(ir: &str, host: Function) -> Result<Program, Error> {
    let module = parse(ir);
    let entry = module.symbol("entry").unwrap();
    let loaded = module.load(&Options::default(), |name| match name {
        "host" => Some(host as *const u8),
        _ => process_symbol(name),
    })?;
    let entry = as_function(loaded.address_of(entry).unwrap());
    Ok(Program { loaded, entry })
}

fn as_function(address: *const u8) -> Function {
    // SAFETY: the tests give this only functions of that type, and keep them while they call them.
    unsafe { std::mem::transmute::<*const u8, Function>(address) }
}

/// A function that adds one to what the host returns.
const RELAY: &str = "
    declare i64 @host(i64)
    define i64 @entry(i64 %x) {
      %y = call i64 @host(i64 %x)
      %z = add i64 %y, 1
      ret i64 %z
    }";

extern "C-unwind" fn double(x: i64) -> i64 {
    2 * x
}

extern "C-unwind" fn throw(x: i64) -> i64 {
    std::panic::resume_unwind(Box::new(x))
}

/// What a function lets [`throw`] throw.
fn catch(function: Function, x: i64) -> i64 {
    let payload = std::panic::catch_unwind(|| function(x)).unwrap_err();
    *payload.downcast().unwrap()
}

/// Whether the unwinder has a table for the code at an address.
fn can_unwind(address: usize) -> bool {
    unsafe extern "C" {
        fn _Unwind_Find_FDE(address: usize, bases: *mut [usize; 3]) -> *const u8;
    }
    // SAFETY: the address is only looked up.
    !unsafe { _Unwind_Find_FDE(address, &mut [0; 3]) }.is_null()
}
