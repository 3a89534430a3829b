//! Unwinds through x86-64 code that the client has made.

use std::sync::Mutex;

use dwarfsmith::{Contents, Linkage, Module, Options, RangeBuilder, Registration, Symbol, Target};
use memmap2::{Mmap, MmapMut};

use crate::{as_function, can_unwind, catch, take_turn, throw};

const FUNCTION_SIZE: usize = 16;

/// `push rax; mov rax, throw; call rax; pop rcx; ret`
fn code() -> Vec<u8> {
    let callee = (throw as *const u8).addr().to_le_bytes();
    [&[0x50, 0x48, 0xb8][..], &callee, &[0xff, 0xd0, 0x59, 0xc3]].concat()
}

/// Memory with `count` copies of the code.
fn memory(count: usize) -> Mmap {
    let mut memory = MmapMut::map_anon(count * FUNCTION_SIZE).unwrap();
    let code = code();
    for function in memory.chunks_mut(FUNCTION_SIZE) {
        function[..code.len()].copy_from_slice(&code);
    }
    memory.make_exec().unwrap()
}

fn describe(module: &mut Module, name: &str) -> (Symbol, RangeBuilder) {
    let rsp = module.target().register("rsp").unwrap();
    let symbol = module.declare_function(name, Linkage::External);
    let mut ranges = RangeBuilder::new(symbol, None, &code());
    ranges.unwind(1, rsp, 16, &[]);
    ranges.unwind(14, rsp, 8, &[]);
    (symbol, ranges)
}

#[test]
fn a_panic_passes_through_images_whose_functions_are_interleaved() {
    let _turn = take_turn();
    let memory = memory(6);
    let address = |index: usize| memory[index * FUNCTION_SIZE..].as_ptr();
    let register = |indices: [usize; 3]| {
        let mut module = Module::new(Target::host().unwrap());
        let symbols = indices.map(|index| {
            let (symbol, ranges) = describe(&mut module, &format!("f{index}"));
            module.define(ranges).unwrap();
            (symbol, address(index) as u64)
        });
        let address_of = |symbol| Some(symbols.iter().find(|it| it.0 == symbol)?.1);
        Registration::new(module.write_image(&Options::default(), address_of).unwrap())
    };
    let first = register([4, 0, 1]);
    let _second = register([2, 3, 5]);
    for index in 0..6 {
        assert_eq!(catch(as_function(address(index)), 3), 3);
    }
    drop(first);
    let known = [0, 1, 2, 3, 4, 5].map(|index| can_unwind(address(index).addr()));
    assert_eq!(known, [false, false, true, true, false, true]);
}

/// Such a function may have a frame that its client has not described.
#[test]
fn a_backtrace_stops_at_a_function_without_rules() {
    extern "C" fn count_frames() -> i32 {
        let mut frames = [std::ptr::null_mut(); 100];
        // SAFETY: the buffer has that many entries.
        unsafe { libc::backtrace(frames.as_mut_ptr(), 100) }
    }
    // push 1; call rdi; pop rcx; ret
    const CODE: [u8; 6] = [0x6a, 0x01, 0xff, 0xd7, 0x59, 0xc3];
    let _turn = take_turn();
    let mut memory = MmapMut::map_anon(3 * FUNCTION_SIZE).unwrap();
    memory[FUNCTION_SIZE..][..CODE.len()].copy_from_slice(&CODE);
    let memory = memory.make_exec().unwrap();
    let address = |index: usize| memory[index * FUNCTION_SIZE..].as_ptr();

    let mut module = Module::new(Target::host().unwrap());
    let rsp = module.target().register("rsp").unwrap();
    let names = ["before", "bare", "after"];
    let symbols = names.map(|name| module.declare_function(name, Linkage::External));
    let mut functions = symbols.map(|symbol| RangeBuilder::new(symbol, None, &CODE));
    functions[0].unwind(2, rsp, 16, &[]);
    // A row at the very start is a rule too, although it goes in the CIE.
    functions[2].unwind(0, rsp, 16, &[]);
    for function in functions {
        module.define(function).unwrap();
    }
    let address_of = |symbol| Some(address(symbols.iter().position(|&it| it == symbol)?) as u64);
    let image = module.write_image(&Options::default(), address_of);
    let _registration = Registration::new(image.unwrap());

    let known = [0, 1, 2].map(|index| can_unwind(address(index).addr()));
    assert_eq!(known, [true, false, true]);
    let callee = (count_frames as *const u8).addr() as i64;
    assert_eq!(as_function(address(1))(callee) as i32, 2);
}

/// The first byte of the table, each time that [`personality`] was called.
static TABLES_SEEN: Mutex<Vec<u8>> = Mutex::new(Vec::new());

extern "C" fn personality(_: i32, _: i32, _: u64, _: *mut u8, context: *mut u8) -> i32 {
    unsafe extern "C" {
        fn _Unwind_GetLanguageSpecificData(context: *mut u8) -> *const u8;
    }
    const CONTINUE_UNWIND: i32 = 8;
    // SAFETY: the context is the unwinder's, and each function has a table.
    let first_byte = unsafe { *_Unwind_GetLanguageSpecificData(context) };
    TABLES_SEEN.lock().unwrap().push(first_byte);
    CONTINUE_UNWIND
}

#[test]
fn a_personality_is_given_its_table_in_an_image_and_in_a_loaded_module() {
    let _turn = take_turn();
    let mut module = Module::new(Target::host().unwrap());
    let routine = module.declare_function("personality", Linkage::External);
    let table = module.declare_data("table", Linkage::Internal);
    module.define_data(table, Contents::new(&[22], 1));
    let (function, mut ranges) = describe(&mut module, "f");
    ranges.set_personality(routine, Some(table));
    module.define(ranges).unwrap();

    let memory = memory(1);
    let own_table = [11u8];
    let addresses = [
        (function, memory.as_ptr()),
        (routine, personality as *const u8),
        (table, own_table.as_ptr()),
    ];
    let address_of = |symbol| Some(addresses.iter().find(|it| it.0 == symbol)?.1 as u64);
    let image = module.clone().write_image(&Options::default(), address_of);
    let _registration = Registration::new(image.unwrap());
    catch(as_function(memory.as_ptr()), 0);

    let loaded = module.load(&Options::default(), |_| Some(personality as *const u8));
    let loaded = loaded.unwrap();
    catch(as_function(loaded.address_of(function).unwrap()), 0);
    // An unwinder passes each frame twice.
    assert_eq!(*TABLES_SEEN.lock().unwrap(), [11, 11, 22, 22]);
}

#[test]
fn a_relocation_that_cannot_be_applied_is_refused() {
    const R_X86_64_PC32: u32 = 2;
    const R_X86_64_16: u32 = 12;
    let _turn = take_turn();
    for (kind, complaint) in [
        (R_X86_64_PC32, "offset 3 of `.text.f` cannot reach `far`"),
        (
            R_X86_64_16,
            "type 12 at offset 3 of `.text.f` is not supported",
        ),
    ] {
        let mut module = Module::new(Target::host().unwrap());
        let far = module.declare_data("far", Linkage::External);
        let (_, mut ranges) = describe(&mut module, "f");
        ranges.relocate(3, kind, far, 0);
        module.define(ranges).unwrap();
        let resolve = |_: &str| Some(std::ptr::without_provenance(1 << 60));
        let error = module.load(&Options::default(), resolve).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}
