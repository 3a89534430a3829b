//! Throws and catches a C++ exception around code in memory, as `own_code_main.cpp` does around
//! linked code. It calls the C++ runtime as a compiler's code would.

use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute_copy;

use dwarfsmith::process_symbol;

use crate::Result;

const RTLD_NOW: c_int = 0x2;
const RTLD_GLOBAL: c_int = 0x100;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
}

type Risky = extern "C-unwind" fn();
type Handler = extern "C" fn(*mut c_void) -> c_int;
type Guard = extern "C" fn(Risky, Handler) -> c_int;

/// Loads the C++ runtime, and returns the address of its personality.
pub(crate) fn personality() -> Result<*const u8> {
    // SAFETY: the name is a C string.
    unsafe { dlopen(c"libstdc++.so.6".as_ptr(), RTLD_NOW | RTLD_GLOBAL) };
    Ok(process_symbol("__gxx_personality_v0").ok_or("there is no C++ runtime")?)
}

/// Prints what a guard returns, without an exception and with one.
///
/// # Safety
///
/// `guard` must be the address of a [`Guard`], and the runtime must have been loaded.
pub(crate) unsafe fn attempt(name: &str, guard: *const u8) {
    // SAFETY: the caller says so.
    let guard: Guard = unsafe { transmute_copy(&guard) };
    let without = guard(do_nothing, handle);
    let with = guard(throw_seven, handle);
    println!("{name} returns {without}, and catches {with}");
}

/// The address of a symbol of the runtime, as a pointer of type `T`.
///
/// # Safety
///
/// `T` must be the symbol's type.
unsafe fn runtime<T>(name: &str) -> T {
    let address = process_symbol(name).expect("the runtime is loaded");
    // SAFETY: the caller says so.
    unsafe { transmute_copy(&address) }
}

extern "C-unwind" fn do_nothing() {}

extern "C-unwind" fn throw_seven() {
    // SAFETY: these are the types that the Itanium C++ ABI gives, and the exception is an `int`.
    unsafe {
        let allocate: extern "C" fn(usize) -> *mut c_int = runtime("__cxa_allocate_exception");
        let throw: extern "C-unwind" fn(*mut c_int, *const u8, usize) = runtime("__cxa_throw");
        let exception = allocate(size_of::<c_int>());
        exception.write(7);
        throw(exception, runtime("_ZTIi"), 0);
    }
}

extern "C" fn handle(exception: *mut c_void) -> c_int {
    // SAFETY: as in `throw_seven`, which threw the exception.
    unsafe {
        let begin: extern "C" fn(*mut c_void) -> *const c_int = runtime("__cxa_begin_catch");
        let end: extern "C" fn() = runtime("__cxa_end_catch");
        let thrown = begin(exception).read();
        end();
        thrown
    }
}
