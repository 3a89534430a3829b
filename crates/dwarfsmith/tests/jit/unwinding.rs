//! Backtraces, panics and C++ exceptions in loaded code.

use std::sync::Mutex;

use crate::{RELAY, can_unwind, catch, double, load, take_turn, throw};

#[test]
fn a_backtrace_passes_through() {
    static FRAMES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    extern "C-unwind" fn trace(_: i64) -> i64 {
        let mut frames = [std::ptr::null_mut(); 100];
        // SAFETY: the buffer has that many entries.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), 100) };
        let frames = frames[..count as usize].iter();
        *FRAMES.lock().unwrap() = frames.map(|frame| frame.addr()).collect();
        0
    }
    let _turn = take_turn();
    trace(0);
    let direct = FRAMES.lock().unwrap().clone();
    let program = load(RELAY, trace).unwrap();
    (program.entry)(0);
    let relayed = FRAMES.lock().unwrap().clone();

    let start = program.entry as usize;
    assert!((start..start + 32).contains(&relayed[1]));
    assert!(direct.len() > 2);
    assert_eq!(relayed[3..], direct[2..]);
}

#[test]
fn a_panic_passes_through_until_the_code_is_dropped() {
    let _turn = take_turn();
    let program = load(RELAY, throw).unwrap();
    assert_eq!(catch(program.entry, 7), 7);
    let address = program.entry as usize;
    assert!(can_unwind(address));
    drop(program);
    assert!(!can_unwind(address));
}

#[test]
fn a_cxx_exception_is_cleaned_up_after_and_caught_by_its_type() {
    let _turn = take_turn();
    let flags = libc::RTLD_NOW | libc::RTLD_GLOBAL;
    // SAFETY: the name is a C string, and the library is harmless to load.
    let library = unsafe { libc::dlopen(c"libstdc++.so.6".as_ptr(), flags) };
    assert!(!library.is_null());

    // `throw x;`
    let thrower = "
        @_ZTIl = external constant ptr
        declare ptr @__cxa_allocate_exception(i64)
        declare void @__cxa_throw(ptr, ptr, ptr)
        define i64 @entry(i64 %x) {
          %exception = call ptr @__cxa_allocate_exception(i64 8)
          store i64 %x, ptr %exception
          call void @__cxa_throw(ptr %exception, ptr @_ZTIl, ptr null)
          unreachable
        }";
    // `try { guarded(x); } catch (char) { return 0; } catch (long y) { return y + cleaned; }`
    let catcher = "
        @_ZTIc = external constant ptr
        @_ZTIl = external constant ptr
        @cleaned = global i64 0
        declare i64 @host(i64)
        declare i32 @__gxx_personality_v0(...)
        declare i32 @llvm.eh.typeid.for(ptr)
        declare ptr @__cxa_begin_catch(ptr)
        declare void @__cxa_end_catch()
        define void @guarded(i64 %x) personality ptr @__gxx_personality_v0 {
          invoke i64 @host(i64 %x) to label %done unwind label %pad
        done:
          ret void
        pad:
          %caught = landingpad { ptr, i32 } cleanup
          store i64 100, ptr @cleaned
          resume { ptr, i32 } %caught
        }
        define i64 @entry(i64 %x) personality ptr @__gxx_personality_v0 {
          invoke void @guarded(i64 %x) to label %wrong unwind label %pad
        wrong:
          ret i64 0
        pad:
          %caught = landingpad { ptr, i32 } catch ptr @_ZTIc catch ptr @_ZTIl
          %selector = extractvalue { ptr, i32 } %caught, 1
          %long = call i32 @llvm.eh.typeid.for(ptr @_ZTIl)
          %is_long = icmp eq i32 %selector, %long
          br i1 %is_long, label %right, label %wrong
        right:
          %exception = extractvalue { ptr, i32 } %caught, 0
          %object = call ptr @__cxa_begin_catch(ptr %exception)
          %y = load i64, ptr %object
          call void @__cxa_end_catch()
          %cleaned = load i64, ptr @cleaned
          %sum = add i64 %y, %cleaned
          ret i64 %sum
        }";
    let thrower = load(thrower, double).unwrap();
    let relay = load(RELAY, thrower.entry).unwrap();
    let catcher = load(catcher, relay.entry).unwrap();
    assert_eq!((catcher.entry)(42), 142);
}
