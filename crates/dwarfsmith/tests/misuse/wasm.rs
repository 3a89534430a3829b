//! Mistakes in a client's own Wasm code, and Wasm's notions on another target.

use dwarfsmith::*;

use crate::{RET, Setup, assert_error, define_and_write};

/// A body with one `i64` local, and a `call` whose index at offset 4 is padded.
const BODY: &[u8] = &[1, 1, 0x7e, 0x10, 0x80, 0x80, 0x80, 0x80, 0, 0x0b];
const END: u32 = BODY.len() as u32;

const R_WASM_FUNCTION_INDEX_LEB: u32 = 0;
const R_WASM_GLOBAL_INDEX_LEB: u32 = 7;

fn wasm32() -> Target {
    Target::from_triple("wasm32-unknown-unknown").unwrap()
}

fn local(index: u32) -> Place {
    Place::wasm_local(index, Type::I32)
}

/// A module that declares `f`, which takes an `i32` and has a variable, and a mutable global `g`.
struct Wasm {
    module: Module,
    f: Symbol,
    g: Symbol,
    scope: Scope,
    variable: Variable,
}

impl Wasm {
    fn new() -> Self {
        let mut module = Module::new(wasm32());
        let file = module.file("f.c", ".");
        let int = module.base_type("int", Encoding::Signed, 4);
        let scope = module.function_scope("f", file, 1, None);
        let f = module.declare_function("f", Linkage::External);
        module.set_wasm_signature(f, &[Type::I32], &[]);
        let word = WasmGlobal::new(Type::I32).mutable();
        let g = module.declare_wasm_global("g", Linkage::External, word);
        let variable = module.variable(scope, "x", int, 2);
        Self {
            module,
            f,
            g,
            scope,
            variable,
        }
    }

    fn global(&self) -> Place {
        Place::wasm_global(self.g, Type::I32)
    }

    fn ranges(&self) -> RangeBuilder {
        RangeBuilder::new(self.f, Some(self.scope), BODY)
    }
}

#[track_caller]
fn assert_ranges_error(words: &str, build: impl FnOnce(&mut RangeBuilder, &Wasm)) {
    let mut wasm = Wasm::new();
    let mut ranges = wasm.ranges();
    build(&mut ranges, &wasm);
    assert_error(wasm.module.define(ranges), ErrorKind::Function, words);
}

/// `build` adds instructions between the declaration of two `i32` locals and the `end`.
#[track_caller]
fn assert_code_error(words: &str, build: impl FnOnce(&mut CodeBuilder, &Wasm)) {
    let mut wasm = Wasm::new();
    let mut code = CodeBuilder::new(&wasm.module, wasm.f, Some(wasm.scope));
    code.instruction(&[1, 2, 0x7f]);
    code.unbind(wasm.variable);
    build(&mut code, &wasm);
    code.instruction(&[0x0b]);
    assert_error(wasm.module.define(code), ErrorKind::Function, words);
}

#[track_caller]
fn assert_module_error(words: &str, change: impl FnOnce(&mut Wasm)) {
    let mut wasm = Wasm::new();
    change(&mut wasm);
    let written = wasm.module.write_object(&Options::default());
    assert_error(written, ErrorKind::Module, words);
}

#[test]
fn a_function_needs_a_signature_and_so_does_its_callee() {
    let mut module = Module::new(wasm32());
    let f = module.declare_function("f", Linkage::External);
    let ranges = RangeBuilder::new(f, None, BODY);
    assert_error(module.define(ranges), ErrorKind::Function, "no signature");
    let code = CodeBuilder::new(&module, f, None);
    assert_error(module.define(code), ErrorKind::Function, "no signature");

    assert_module_error("at 4 names `callee`, which has no signature", |wasm| {
        let callee = wasm.module.declare_function("callee", Linkage::External);
        let mut ranges = wasm.ranges();
        ranges.relocate(4, R_WASM_FUNCTION_INDEX_LEB, callee, 0);
        wasm.module.define(ranges).unwrap();
    });
}

#[test]
fn a_body_begins_with_its_locals_and_finishes_with_end() {
    let cases: [(&[u8], _); 4] = [
        (&[], "declarations of its locals"),
        (&[0x20, 0, 0x0b], "declarations of its locals"),
        (
            &[1, 0xff, 0xff, 0xff, 0xff, 0x0f, 0x7f, 0x0b],
            "at most 50000",
        ),
        (&[0, 0x01], "finish with `end`"),
    ];
    for (body, words) in cases {
        let mut wasm = Wasm::new();
        let ranges = RangeBuilder::new(wasm.f, None, body);
        assert_error(wasm.module.define(ranges), ErrorKind::Function, words);
    }
}

/// Writes a valid function, and then `f` with this body, under `verify`.
#[cfg(feature = "validate-wasm")]
fn validate(body: &[u8]) -> Result<Vec<u8>, Error> {
    let Wasm { mut module, f, .. } = Wasm::new();
    let valid = module.declare_function("valid", Linkage::External);
    module.set_wasm_signature(valid, &[], &[Type::I64]);
    module.define(RangeBuilder::new(valid, None, &[0, 0x42, 1, 0x0b]))?;
    module.define(RangeBuilder::new(f, None, body))?;
    let mut options = Options::default();
    options.verify = true;
    module.write_object(&options)
}

#[cfg(feature = "validate-wasm")]
#[test]
fn a_body_must_validate_against_its_signature() {
    let cases: [(&[u8], _); 5] = [
        // It returns its parameter, and has no result.
        (&[0, 0x20, 0, 0x0b], "`f`: offset 0x3: invalid Wasm: type"),
        // It gives its `i32` to `i64.eqz`.
        (&[0, 0x20, 0, 0x50, 0x1a, 0x0b], "`f`: offset 0x3"),
        (
            &[0, 0x20, 1, 0x1a, 0x0b],
            "offset 0x1: invalid Wasm: unknown local",
        ),
        // It gives its `i32` to `i64x2.splat`.
        (&[0, 0x20, 0, 0xfd, 0x12, 0x1a, 0x0b], "`f`: offset 0x3"),
        // It gives the result of `i32x4.splat` to `i64.eqz`.
        (
            &[0, 0x20, 0, 0xfd, 0x11, 0x50, 0x1a, 0x0b],
            "`f`: offset 0x5",
        ),
    ];
    for (body, words) in cases {
        assert_error(validate(body), ErrorKind::Function, words);
    }
    // local.get 0, i32x4.splat, drop
    validate(&[0, 0x20, 0, 0xfd, 0x11, 0x1a, 0x0b]).unwrap();
}

#[cfg(feature = "validate-wasm")]
#[test]
fn an_i128_stands_for_a_v128() {
    let Wasm { mut module, f, .. } = Wasm::new();
    module.set_wasm_signature(f, &[Type::I128], &[Type::I128]);
    let local = Place::wasm_local(0, Type::I128);
    let bottom = Place::wasm_operand(0, Type::I128);
    let mut code = CodeBuilder::new(&module, f, None);
    code.argument(local);
    code.instruction(&[0]);
    code.instruction(&[0x20, 0]).copy(bottom, local); // local.get 0
    code.instruction(&[0xfd, 0x4d]).clobber(bottom); // v128.not
    code.instruction(&[0x0b]);
    module.define(code).unwrap();
    let mut options = Options::default();
    options.verify = true;
    let object = module.write_object(&options).unwrap();
    assert!(object.windows(7).any(|bytes| bytes == b"simd128"));
}

#[test]
fn wasm_has_no_registers_and_no_unwind_rows() {
    let sp = wasm32().register("sp").unwrap();
    assert_ranges_error("offset 0x3: Wasm has no registers", |ranges, wasm| {
        ranges.variable(wasm.variable, 3..END, Location::Memory(sp, 0));
    });
    assert_ranges_error("has no registers", |ranges, _| {
        ranges.contents(sp);
    });
    assert_ranges_error("offset 0x3: Wasm has no unwind rows", |ranges, _| {
        ranges.unwind(3, sp, 16, &[]);
    });
    assert_code_error("has no registers", |code, _| {
        code.instruction(&[0x01]).clobber(sp);
    });
    assert_code_error("offset 0x3: Wasm has no registers to save", |code, _| {
        code.instruction(&[0x01]).save(sp, -4);
    });
}

#[test]
fn a_place_must_exist_and_be_wide_enough() {
    let Wasm { f, g, .. } = Wasm::new();
    let cases = [
        (local(3), "local3 does not exist"),
        (Place::wasm_local(0, Type::I64), "do not fit"),
        (Place::wasm_operand(u32::MAX, Type::I32), "operand"),
        (Place::wasm_global(g, Type::F64), "do not fit in `g`"),
        (Place::wasm_global(f, Type::I32), "`f` is not a Wasm global"),
    ];
    for (place, words) in cases {
        assert_ranges_error(words, |ranges, _| {
            ranges.contents(place);
        });
        assert_code_error(words, |code, _| {
            code.instruction(&[0x01]).clobber(place);
        });
    }
    assert_ranges_error("has no address", |ranges, wasm| {
        ranges.address_of(wasm.g);
    });
    assert_code_error("has no address", |code, wasm| {
        code.address_of(wasm.g);
    });
}

#[test]
fn other_targets_have_none_of_wasm() {
    let Setup { symbol, .. } = Setup::new();
    let cases = [
        (local(0), "has no Wasm locals"),
        (Place::wasm_operand(0, Type::I32), "no Wasm operand stack"),
        (Place::wasm_global(symbol, Type::I32), "has no Wasm globals"),
    ];
    for (place, words) in cases {
        let Setup { mut module, .. } = Setup::new();
        let mut ranges = RangeBuilder::new(symbol, None, RET);
        ranges.contents(place);
        assert_error(module.define(ranges), ErrorKind::Function, words);
        let mut code = CodeBuilder::new(&module, symbol, None);
        code.instruction(RET).clobber(place);
        assert_error(module.define(code), ErrorKind::Function, words);
    }

    let mut ranges = RangeBuilder::new(symbol, None, RET);
    ranges.set_frame_base(local(0), 0);
    let written = define_and_write(Setup::new().module, ranges);
    assert_error(written, ErrorKind::Function, "only Wasm takes a frame base");

    let options = Options::default();
    let Setup { mut module, .. } = Setup::new();
    module.set_wasm_signature(symbol, &[], &[]);
    assert_error(
        module.write_object(&options),
        ErrorKind::Module,
        "is not Wasm",
    );
    let Setup { mut module, .. } = Setup::new();
    module.declare_wasm_global("g", Linkage::External, WasmGlobal::new(Type::I32));
    assert_error(
        module.write_object(&options),
        ErrorKind::Module,
        "is a Wasm global",
    );
    let written = Setup::new()
        .module
        .write_wasm_sections(&options, |_| Some(2));
    assert_error(written, ErrorKind::Output, "is not Wasm");
}

#[test]
fn a_frame_needs_a_base_that_can_be_followed() {
    assert_ranges_error("no frame base", |ranges, wasm| {
        ranges.variable(wasm.variable, 0..END, Location::Frame(-4));
    });
    assert_code_error("no frame base", |code, _| {
        code.stack_memory(-4, 4);
    });
    assert_ranges_error("must be an i32", |ranges, _| {
        ranges.set_frame_base(local(1), 0)
    });
    assert_ranges_error("in a local or a global", |ranges, _| {
        ranges.set_frame_base(Place::wasm_operand(0, Type::I32), 0);
    });
    assert_code_error("no instruction sets", |code, _| {
        code.set_frame_base(local(1), 16)
    });
    assert_code_error("offset 0x5: its frame base, local1, may be", |code, _| {
        code.set_frame_base(local(1), 16);
        code.instruction(&[0x22, 1]).clobber(local(1));
        code.instruction(&[0x22, 1]).clobber(local(1));
    });
    assert_code_error("written without a `move_stack`", |code, wasm| {
        code.set_frame_base(wasm.global(), 16);
        code.instruction(&[0x24, 0]).clobber(wasm.global());
    });
    assert_code_error("no `move_stack` makes", |code, wasm| {
        code.set_frame_base(wasm.global(), 16);
    });
}

#[test]
fn a_relocation_suits_its_symbol_and_its_field() {
    let Wasm { f, g, .. } = Wasm::new();
    let cases = [
        (
            4,
            R_WASM_GLOBAL_INDEX_LEB,
            f,
            0,
            "`f` is declared as function",
        ),
        (
            4,
            R_WASM_FUNCTION_INDEX_LEB,
            g,
            0,
            "`g` is declared as wasm_global",
        ),
        (4, R_WASM_FUNCTION_INDEX_LEB, f, 1, "takes no addend"),
        (8, R_WASM_FUNCTION_INDEX_LEB, f, 0, "padded to 5 bytes"),
        (4, 20, f, 0, "only the relocation types"),
    ];
    for (offset, kind, symbol, addend, words) in cases {
        assert_ranges_error(words, |ranges, _| {
            ranges.relocate(offset, kind, symbol, addend)
        });
    }
}

#[test]
fn signatures_and_globals_are_checked() {
    assert_module_error("i8 is none of", |wasm| {
        wasm.module.set_wasm_signature(wasm.f, &[Type::I8], &[]);
    });
    assert_module_error("`g` cannot have a signature", |wasm| {
        wasm.module.set_wasm_signature(wasm.g, &[], &[]);
    });
    assert_module_error("`f` is exported, and not defined", |wasm| {
        wasm.module.set_wasm_export(wasm.f, "f");
    });
    assert_module_error("`f` is both defined and imported", |wasm| {
        wasm.module.set_wasm_import(wasm.f, "host", "f");
        wasm.module.define(wasm.ranges()).unwrap();
    });
    assert_module_error("does not fit in i32", |wasm| {
        let too_large = WasmGlobal::new(Type::I32).initial(1 << 32);
        wasm.module
            .declare_wasm_global("h", Linkage::Internal, too_large);
    });
    assert_module_error("defined as data", |wasm| {
        wasm.module.define_data(wasm.g, Contents::zeros(4, 4));
    });

    let mut empty = Module::new(wasm32());
    empty.set_wasm_signature(Wasm::new().f, &[], &[]);
    let written = empty.write_object(&Options::default());
    assert_error(written, ErrorKind::Module, "another module");
}

#[test]
fn a_client_that_links_must_locate_all_that_is_described() {
    let mut wasm = Wasm::new();
    let mut ranges = wasm.ranges();
    let contents = ranges.contents(wasm.global());
    ranges.variable(wasm.variable, 0..END, Location::Value(contents));
    ranges.line(3, wasm.scope.at(2, 1));
    wasm.module.define(ranges).unwrap();
    let write = |offset, index| {
        let locate = |symbol| if symbol == wasm.f { offset } else { index };
        wasm.module
            .clone()
            .write_wasm_sections(&Options::default(), locate)
    };
    assert_error(
        write(None, Some(0)),
        ErrorKind::Output,
        "`f` was given no offset",
    );
    assert_error(
        write(Some(2), None),
        ErrorKind::Output,
        "`g` was given no index",
    );
    assert_error(
        write(Some(0), Some(0)),
        ErrorKind::Output,
        "cannot begin at offset 0",
    );
    assert!(write(Some(2), Some(0)).is_ok());
}

/// A callee may overwrite a global, and an outer frame is looked up at the call's first byte.
#[test]
fn a_range_that_relies_on_a_global_leaves_out_the_calls() {
    const CALL: std::ops::Range<u32> = 3..9;
    let write = |is_in_frame: bool, code: &[(u32, u32)], reports_call: bool| {
        let mut wasm = Wasm::new();
        let mut ranges = wasm.ranges();
        ranges.set_frame_base(wasm.global(), 16);
        ranges.line(0, wasm.scope.at(2, 1));
        let location = if is_in_frame {
            Location::Frame(-4)
        } else {
            Location::Value(ranges.contents(wasm.global()))
        };
        for &(start, end) in code {
            ranges.variable(wasm.variable, start..end, location);
        }
        if reports_call {
            ranges.call(CALL, None);
        }
        wasm.module.define(ranges).unwrap();
        let options = Options::default();
        wasm.module
            .write_wasm_sections(&options, |_| Some(2))
            .unwrap()
    };
    for is_in_frame in [false, true] {
        let reported = write(is_in_frame, &[(0, END)], true);
        let around_call = [(0, CALL.start), (CALL.end, END)];
        assert_eq!(reported, write(is_in_frame, &around_call, false));
        assert_ne!(reported, write(is_in_frame, &[(0, END)], false));
    }
}
