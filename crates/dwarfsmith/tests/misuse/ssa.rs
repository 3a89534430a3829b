//! Mistakes with signatures, memory orders, exceptions and symbols.

use super::*;

const INT: Type = Type::I32;
const AARCH64: &str = "aarch64-unknown-linux-gnu";
const WASM: &str = "wasm32-wasi";
const PTX: &str = "nvptx64-nvidia-cuda";

/// Compiles a function `f` with this signature for a target.
fn compile(
    triple: &str,
    signature: &Signature,
    build: impl FnOnce(&mut SsaBuilder, Value),
) -> Result<Vec<u8>, Error> {
    let mut module = Module::new(Target::from_triple(triple).unwrap());
    let symbol = module.declare_function("f", Linkage::External);
    let mut function = SsaBuilder::with_signature(&module, symbol, None, signature);
    let own_address = function.address_of(symbol);
    build(&mut function, own_address);
    define_and_write(module, function)
}

#[track_caller]
fn assert_signature_refused(words: &str, triple: &str, signature: Signature) {
    let result = compile(triple, &signature, |function, _| function.trap());
    assert_error(result, ErrorKind::Function, words);
}

#[track_caller]
fn assert_module_refused(words: &str, change: impl FnOnce(&mut Module, Symbol)) {
    let (mut module, symbol) = bare_module();
    change(&mut module, symbol);
    assert_error(
        module.write_object(&Options::default()),
        ErrorKind::Module,
        words,
    );
}

#[test]
fn malformed_layouts() {
    let small = Layout::structure(8, 4);
    for (words, layout) in [
        ("alignment 3 is not a power of two", Layout::structure(6, 3)),
        ("over the limit", Layout::structure(u64::MAX, 1)),
        (
            "4 bytes at offset 6 does not fit",
            small.clone().field(6, INT),
        ),
        ("does not fit", small.clone().array(u64::MAX, INT, u64::MAX)),
        (
            "alignment 0",
            small.clone().field(0, Layout::structure(0, 0)),
        ),
        (
            "type i0 is not supported",
            small.clone().field(0, Type::int(0)),
        ),
        ("cannot be a field", small.field(0, Layout::VA_LIST)),
        ("only a struct's layout", Layout::from(INT).field(0, INT)),
        ("neither signed nor unsigned", Layout::signed(Type::F32)),
        ("type i0 is not supported", Layout::signed(Type::int(0))),
    ] {
        assert_signature_refused(words, AARCH64, Signature::new().parameter(&layout));
        assert_signature_refused(words, WASM, Signature::new().result(layout));
    }
}

#[test]
fn malformed_signatures() {
    let variadic = Signature::new().variadic();
    assert_signature_refused("variadic twice", WASM, variadic.clone().variadic());
    assert_signature_refused("only a call's signature", WASM, variadic.parameter(INT));
    let returns_struct = Signature::new().result(Layout::structure(8, 8));
    assert_signature_refused("the only result", WASM, returns_struct.clone().result(INT));
    assert_signature_refused("a struct as a result is not supported", PTX, returns_struct);

    let added = compile(WASM, &Signature::new(), |function, _| {
        function.parameter(INT);
    });
    assert_error(
        added,
        ErrorKind::Function,
        "its parameters from its signature",
    );
}

#[test]
fn values_that_do_not_suit_a_signature() {
    assert_ssa_refused(
        "line 7: the call takes (i32, i64), and is given (f64)",
        |function| {
            let signature = Signature::new()
                .parameter(INT)
                .parameter(Layout::structure(8, 8));
            let number = function.float(1.0);
            let results = function.call_as(&signature.result(INT), number, &[number]);
            assert_eq!(results.len(), 1);
        },
    );
    let signature = Signature::new().result(Layout::structure(32, 8));
    let result = compile(AARCH64, &signature, |function, _| function.ret(&[]));
    assert_error(
        result,
        ErrorKind::Function,
        "`ret` takes (i64), and is given ()",
    );
    assert_ssa_refused("the function is not variadic", |function| {
        function.va_start();
        function.ret(&[]);
    });
    assert_ssa_refused(
        "`checked` takes (i64, i64), and is given (f64, f64)",
        |function| {
            let number = function.float(1.0);
            function.checked(Checked::SAdd, number, number);
        },
    );
    assert_ssa_refused("`fma` takes (f64, f64, f64), and is given ()", |function| {
        function.math(Math::Fma, &[]);
    });
}

#[test]
fn tail_calls_that_cannot_be_jumps() {
    let refused = |words, triple, of_callee: Signature, count| {
        let result = compile(triple, &Signature::new(), |function, address| {
            function.tail_call(&of_callee, address, &vec![address; count]);
        });
        assert_error(result, ErrorKind::Function, words);
    };
    refused("the same results", AARCH64, Signature::new().result(INT), 0);
    let takes_struct = Signature::new().parameter(Layout::structure(64, 8));
    refused("cannot pass a struct", AARCH64, takes_struct.clone(), 1);
    refused("with a struct by value", WASM, takes_struct.clone(), 1);
    refused("the same parameters", "x86_64-linux-gnu", takes_struct, 1);
}

#[test]
fn orders_and_alignments_that_do_not_apply() {
    assert_ssa_refused(
        "line 7: a load cannot have the order `Release`",
        |function| {
            let slot = function.stack_slot(4, 4);
            function.load_with(Order::Release, INT, slot);
        },
    );
    assert_ssa_refused("a store cannot have the order `Acquire`", |function| {
        let slot = function.stack_slot(8, 8);
        function.store_with(Order::Acquire, slot, slot);
    });
    assert_ssa_refused("it needs an atomic order", |function| {
        let slot = function.stack_slot(8, 8);
        function.atomic(Order::Volatile, Atomic::Add, slot, slot);
        function.ret(&[]);
    });
    assert_ssa_refused("a fence cannot", |function| function.fence(Order::Relaxed));
    assert_ssa_refused("alignment 24 is not a power of two", |function| {
        let size = function.integer(Type::I64, 8);
        function.allocate(size, 24);
    });
}

#[test]
fn options_and_instructions_that_do_not_apply() {
    let refused = |words, triple, build: &dyn Fn(&mut SsaBuilder)| {
        let result = compile(triple, &Signature::new(), |function, _| {
            build(function);
            function.ret(&[]);
        });
        assert_error(result, ErrorKind::Function, words);
    };
    for option in [FrameOption::FramePointer, FrameOption::StackProbes] {
        refused("is not supported on this target", WASM, &|function| {
            function.set_frame_option(option);
        });
    }
    refused("nop", PTX, &|function| {
        function.intrinsic(Intrinsic::Nop, &[]);
    });
    refused("the number of operands is 0", AARCH64, &|function| {
        function.intrinsic(Intrinsic::Keep, &[]);
    });
    refused("type i0 is not supported", AARCH64, &|function| {
        let nothing = function.undefined(Type::int(0));
        function.intrinsic(Intrinsic::Keep, &[nothing]);
    });
    let foreign = x86_64().add_convention(Convention::new("foreign"));
    assert_signature_refused(
        "the target has no",
        WASM,
        Signature::new().convention(foreign),
    );
}

#[test]
fn exceptions_and_jumps_that_lack_a_part() {
    assert_ssa_refused("a landing pad, and no personality", |function| {
        function.landing_pad(&[Clause::Cleanup]);
        function.ret(&[]);
    });
    assert_ssa_refused("no clauses", |function| {
        function.landing_pad(&[]);
    });
    assert_ssa_refused("a block that is no landing pad", |function| {
        let callee = function.integer(Type::I64, 0);
        let block = function.block();
        function.invoke(&Signature::new(), callee, &[], block);
    });
    assert_ssa_refused("has no jump target", |function| {
        let address = function.integer(Type::I64, 0);
        function.jump_indirect(address);
    });
    let on_wasm = compile(WASM, &Signature::new(), |function, _| {
        function.landing_pad(&[Clause::CatchAll]);
    });
    assert_error(on_wasm, ErrorKind::Function, "exceptions are not supported");
}

#[test]
fn properties_that_a_symbol_cannot_have() {
    let (mut other, _) = bare_module();
    let foreign = other.declare_data("foreign", Linkage::External);
    assert_module_refused("another module", |module, _| {
        assert_eq!(module.symbol_name(foreign), None);
        module.set_visibility(foreign, Visibility::Hidden);
    });
    assert_module_refused("`f` is given a TLS model", |module, symbol| {
        module.set_tls_model(symbol, TlsModel::LocalExec);
    });
    assert_module_refused("no function or data of this module", |module, symbol| {
        let alias = module.declare_function("alias", Linkage::External);
        module.define_alias(alias, symbol);
    });
    assert_module_refused("`d` cannot be a constructor", |module, _| {
        let data = module.declare_data("d", Linkage::External);
        module.add_constructor(data, 200);
    });
}

#[test]
fn a_name_that_hides_the_math_library() {
    fn define_rounding(module: &mut Module, symbol: Symbol) {
        let mut function = SsaBuilder::new(module, symbol, None, &[Type::F64]);
        let number = function.parameter(Type::F64);
        let rounded = function.math(Math::Round, &[number]);
        function.ret(&[rounded]);
        module.define(function).unwrap();
    }
    let words = "own `round` hides the C library's";
    assert_module_refused(words, |module, symbol| {
        module.declare_data("round", Linkage::External);
        define_rounding(module, symbol);
    });
    assert_module_refused(words, |module, symbol| {
        define_rounding(module, symbol);
        module.declare_function("round", Linkage::Internal);
    });
}

/// Some properties change no program's result, so these tests read what the builder made of them.
#[cfg(feature = "text")]
mod printed {
    use super::*;

    fn optimised(build: impl FnOnce(&mut SsaBuilder)) -> String {
        let (mut module, symbol) = bare_module();
        let callee = module.declare_function("callee", Linkage::Weak);
        let mut function = SsaBuilder::new(&module, callee, None, &[]);
        build(&mut function);
        function.ret(&[]);
        module.define(function).unwrap();

        let mut function = SsaBuilder::new(&module, symbol, None, &[]);
        let callee = function.address_of(callee);
        function.call(callee, &[], &[]);
        function.ret(&[]);
        module.define(function).unwrap();
        let mut options = Options::default();
        options.optimise = true;
        module.print_after(Pass::Optimise, &options).unwrap()
    }

    #[test]
    fn a_weak_function_is_inlined_only_if_its_definitions_agree() {
        assert!(optimised(|_| {}).contains("call @callee"));
        let inlined = optimised(|function| function.set_definition(Definition::Equivalent));
        assert!(!inlined.contains("call @callee"), "{inlined}");
        let kept = optimised(|function| {
            function.set_definition(Definition::Equivalent);
            function.set_inlining(Inlining::Never);
        });
        assert!(kept.contains("call @callee"), "{kept}");
    }

    #[test]
    fn a_cold_block_comes_last() {
        let is_pause_last = |is_cold: bool| {
            let signature = Signature::new().parameter(Type::BOOL);
            let object = compile("x86_64-linux-gnu", &signature, |function, callee| {
                let blocks = [function.block(), function.block()];
                function.branch(function.parameters()[0], blocks[0], blocks[1]);
                function.mark_cold(blocks[usize::from(!is_cold)]);
                function.switch_to(blocks[0]);
                function.intrinsic(Intrinsic::Pause, &[]);
                function.ret(&[]);
                function.switch_to(blocks[1]);
                function.call(callee, &[], &[]);
                function.ret(&[]);
            });
            let object = object.unwrap();
            let find = |code: &[u8]| object.windows(code.len()).position(|bytes| bytes == code);
            find(&[0xf3, 0x90]).unwrap() > find(&[0xe8, 0, 0, 0, 0]).unwrap()
        };
        assert!(is_pause_last(true));
        assert!(!is_pause_last(false));
    }

    #[test]
    fn ptx_takes_a_struct_as_an_array_of_bytes() {
        let signature = Signature::new().parameter(Layout::structure(24, 8).field(0, INT));
        let text = compile(PTX, &signature, |function, _| function.ret(&[])).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(
            text.contains(".param .align 8 .b8") && text.contains("[24]"),
            "{text}"
        );
    }

    #[test]
    fn a_parsed_module_finds_its_symbols_by_name() {
        let text = "target triple = \"wasm32-wasi\"\n@limit = global i32 3\ndeclare void @g()";
        let mut module = Module::parse(text).unwrap();
        let limit = module.symbol("limit").unwrap();
        assert_eq!(module.symbol_name(limit), Some("limit"));
        assert_eq!(module.symbol("later"), None);
        let later = module.declare_function("later", Linkage::External);
        assert_eq!(module.symbol("later"), Some(later));
        assert_eq!(module.target().name(), "wasm32-wasi");
        assert_eq!(module.target().address_type(), INT);
    }
}
