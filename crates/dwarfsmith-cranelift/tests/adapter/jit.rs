//! Unwinding and profiling through the code of `cranelift-jit`.

#![allow(unsafe_code, reason = "the tests run code that they made")]

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::panic::{catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};
use dwarfsmith::{Encoding, Jitdump, Registration};
use dwarfsmith_cranelift::DebugInfo;

use crate::{build, call_argument, host};

type Callback = extern "C-unwind" fn(usize) -> usize;

/// A compiled function that calls its argument.
struct Relay {
    function: extern "C-unwind" fn(Callback) -> usize,
    size: usize,
    registration: Registration,
}

static PERSONALITY_CALLS: AtomicU32 = AtomicU32::new(0);

extern "C" fn counting_personality() -> c_int {
    const URC_CONTINUE_UNWIND: c_int = 8;
    PERSONALITY_CALLS.fetch_add(1, Ordering::Relaxed);
    URC_CONTINUE_UNWIND
}

/// Compiles a relay, whose code is never freed. `personality` names the one to give it.
fn relay(personality: Option<&str>) -> Relay {
    let isa = host();
    let mut builder = JITBuilder::with_isa(isa.clone(), default_libcall_names());
    builder.symbol("counting", counting_personality as *const u8);
    let mut module = JITModule::new(builder);
    let mut debug = DebugInfo::new(&*isa).unwrap();
    let (mut context, mut info) = build(&mut debug, &*isa, call_argument);
    let signature = &context.func.signature;
    if let Some(name) = personality {
        let id = module.declare_function(name, Linkage::Import, signature);
        info.set_personality(debug.function_symbol(&module, id.unwrap()), None);
    }
    let id = module.declare_function("relay", Linkage::Export, signature);
    let id = id.unwrap();
    let defined = debug.define_function(&mut module, id, &mut context, info);
    defined.unwrap();
    module.finalize_definitions().unwrap();
    let address = module.get_finalized_function(id);
    Relay {
        // SAFETY: the function was compiled with this type.
        function: unsafe {
            std::mem::transmute::<*const u8, extern "C-unwind" fn(Callback) -> usize>(address)
        },
        size: context.compiled_code().unwrap().code_buffer().len(),
        registration: debug.register(&module, &Default::default()).unwrap(),
    }
}

extern "C-unwind" fn panicking(_: usize) -> usize {
    resume_unwind(Box::new(42))
}

#[test]
fn a_panic_passes_through() {
    let relay = relay(None);
    let function = relay.function;
    let payload = catch_unwind(|| function(panicking)).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&42));
}

#[test]
fn the_personality_is_asked_in_both_phases() {
    let relay = relay(Some("counting"));
    let function = relay.function;
    catch_unwind(|| function(panicking)).unwrap_err();
    assert_eq!(PERSONALITY_CALLS.load(Ordering::Relaxed), 2);
}

thread_local! {
    static RETURN_ADDRESSES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

extern "C-unwind" fn record_backtrace(_: usize) -> usize {
    unsafe extern "C" {
        fn backtrace(buffer: *mut *mut c_void, size: c_int) -> c_int;
    }
    let mut buffer = vec![0usize; 256];
    // SAFETY: the buffer has room for this many addresses.
    let count = unsafe { backtrace(buffer.as_mut_ptr().cast(), 256) };
    buffer.truncate(count as usize);
    RETURN_ADDRESSES.set(buffer);
    0
}

#[test]
fn backtrace_passes_through() {
    let relay = relay(None);
    record_backtrace(0);
    let direct = RETURN_ADDRESSES.take();
    (relay.function)(record_backtrace);
    let relayed = RETURN_ADDRESSES.take();

    // The frames are the callback's, the relay's if there is one, this test's, and its callers'.
    let start = relay.function as usize;
    assert!((start..start + relay.size).contains(&relayed[1]));
    assert!(direct.len() > 2);
    assert_eq!(relayed[3..], direct[2..]);
}

#[test]
fn a_variable_of_the_host_is_found() {
    static LIMIT: i64 = 7;
    let isa = host();
    let mut builder = JITBuilder::with_isa(isa.clone(), default_libcall_names());
    let is_asked = Arc::new(AtomicBool::new(false));
    let asked = Arc::clone(&is_asked);
    builder.symbol_lookup_fn(Box::new(move |name| {
        asked.store(name == "limit", Ordering::Relaxed);
        Some((&raw const LIMIT).cast())
    }));
    let mut module = JITModule::new(builder);
    let id = module.declare_data("limit", Linkage::Import, false, false);
    let mut debug = DebugInfo::new(&*isa).unwrap();
    let symbol = debug.data_symbol(&module, id.unwrap());
    let source = debug.source();
    let file = source.file("limit.c", ".");
    let long = source.base_type("long", Encoding::Signed, 8);
    source.global_variable(symbol, "limit", long, file, 1);
    drop(debug.register(&module, &Default::default()).unwrap());
    assert!(is_asked.load(Ordering::Relaxed));
}

#[test]
fn a_jitdump_names_the_function_and_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let mut jitdump = Jitdump::create(folder.path()).unwrap();
    jitdump.record(&relay(None).registration).unwrap();
    let name = format!("jit-{}.dump", std::process::id());
    let bytes = std::fs::read(folder.path().join(name)).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("relay\0") && text.contains("f.c\0"));
}
