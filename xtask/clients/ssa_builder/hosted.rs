//! The facilities that need threads, an unwinder or ELF. `hosted.cc` checks each function.

use dwarfsmith::*;

use crate::{define, function, signature};

const INT: Type = Type::I32;
const ADDRESS: Type = Type::I64;

/// Adds our half to the module, and returns the other in C++.
pub(crate) fn build(module: &mut Module, swapped: ConventionId) -> &'static str {
    cleanup(module);
    catching(module);
    threads(module);
    stopping(module);
    frame_options(module);
    conventions(module, swapped);
    linking(module);
    strings(module);
    define_in_comdat(module, 1);
    include_str!("hosted.cc")
}

/// The signature of `may_throw`, which takes what to throw and otherwise returns a struct.
fn throwing() -> Signature {
    let pair = Layout::structure(16, 8).field(0, INT).field(8, Type::F64);
    signature(&[INT], &[]).result(pair)
}

/// `guarded(first, second)` calls `may_throw` with each. If one throws, it tells `cleaned` which.
fn cleanup(module: &mut Module) {
    let [personality, may_throw, cleaned] =
        ["__gxx_personality_v0", "may_throw", "cleaned"].map(|name| function(module, name));
    define(
        module,
        "guarded",
        &signature(&[INT; 2], &[INT]),
        |code, given| {
            code.set_personality(personality);
            code.set_inlining(Inlining::Always);
            let [may_throw, cleaned] = [may_throw, cleaned].map(|symbol| code.address_of(symbol));
            let step = code.declare(INT, None);
            let body = code.block();
            let pad = code.landing_pad(&[Clause::Cleanup]);
            code.jump(body);
            let mut results = Vec::new();
            for (number, &kind) in (1..).zip(given) {
                // The block goes on after a call that may unwind.
                code.switch_to(body);
                let number = code.integer(INT, number);
                code.set(step, number);
                let pair = code.invoke(&throwing(), may_throw, &[kind], pad)[0];
                results.push(code.load(INT, pair));
            }
            let sum = code.compute(Op::Add, &results);
            code.ret(&[sum]);

            code.switch_to(pad);
            let (exception, selector) = code.caught();
            let step = code.get(step);
            code.call(cleaned, &[step], &[]);
            code.resume(exception, selector);
        },
    );
}

/// `catching(first, second)` returns what `guarded` does, or the `int` that it throws, or else -1.
fn catching(module: &mut Module) {
    let names = [
        "__gxx_personality_v0",
        "guarded",
        "__cxa_begin_catch",
        "__cxa_end_catch",
    ];
    let [personality, guarded, begin, end] = names.map(|name| function(module, name));
    let int = Clause::Catch(module.declare_data("_ZTIi", Linkage::External));
    let own = signature(&[INT; 2], &[INT]);
    define(module, "catching", &own, |code, given| {
        code.set_personality(personality);
        let [guarded, begin, end] = [guarded, begin, end].map(|symbol| code.address_of(symbol));
        let pad = code.landing_pad(&[int, Clause::CatchAll]);
        let result = code.invoke(&own, guarded, given, pad);
        code.ret(&result);

        code.switch_to(pad);
        let [of_int, of_other] = [code.block(), code.block()];
        let (exception, selector) = code.caught();
        let object = code.call(begin, &[exception], &[ADDRESS])[0];
        let int_selector = code.selector(int);
        let is_int = code.compute(Op::Eq, &[selector, int_selector]);
        code.branch(is_int, of_int, of_other);

        code.switch_to(of_int);
        let thrown = code.load(INT, object);
        code.call(end, &[], &[]);
        code.ret(&[thrown]);

        code.switch_to(of_other);
        code.call(end, &[], &[]);
        let failure = code.integer(INT, -1);
        code.ret(&[failure]);
    });
}

/// `work` counts in `added` with an atomic operation, in `locked` under a spin lock, and in two
/// thread-locals, whose sum it returns.
fn threads(module: &mut Module) {
    let [added, locked, lock] = ["added", "locked", "lock"].map(|name| {
        let symbol = module.declare_data(name, Linkage::External);
        module.define_data(symbol, Contents::zeros(4, 4).writable());
        symbol
    });
    let ours = module.declare_thread_local("our_count", Linkage::Internal);
    module.set_tls_model(ours, TlsModel::LocalExec);
    module.define_data(ours, Contents::zeros(4, 4).writable());
    let theirs = module.declare_thread_local("their_count", Linkage::External);

    define(module, "work", &signature(&[], &[INT]), |code, _| {
        let [zero, one] = [0, 1].map(|number| code.integer(INT, number));
        let increment = |code: &mut SsaBuilder, symbol| {
            let address = code.address_of(symbol);
            let old = code.load(INT, address);
            let new = code.compute(Op::Add, &[old, one]);
            code.store(new, address);
            new
        };
        let [added, lock] = [added, lock].map(|symbol| code.address_of(symbol));
        let [wait, attempt, inside] = [code.block(), code.block(), code.block()];
        code.atomic(Order::Relaxed, Atomic::Add, one, added);
        code.jump(attempt);

        code.switch_to(wait);
        code.intrinsic(Intrinsic::Pause, &[]);
        let state = code.load_with(Order::Acquire, INT, lock);
        let is_free = code.compute(Op::Eq, &[state, zero]);
        code.branch(is_free, attempt, wait);

        code.switch_to(attempt);
        let state = code.compare_exchange(Order::Acquire, zero, one, lock);
        let is_taken = code.compute(Op::Eq, &[state, zero]);
        code.branch(is_taken, inside, wait);

        code.switch_to(inside);
        increment(code, locked);
        code.store_with(Order::Release, zero, lock);
        let counts = [ours, theirs].map(|symbol| increment(code, symbol));
        let sum = code.compute(Op::Add, &counts);
        code.ret(&[sum]);
    });
}

/// Functions that end in a signal, and those that look at their own frame.
fn stopping(module: &mut Module) {
    let nothing = Signature::new();
    define(module, "trap", &nothing, |code, _| code.trap());
    define(module, "breakpoint", &nothing, |code, _| {
        code.intrinsic(Intrinsic::Breakpoint, &[]);
        code.ret(&[]);
    });
    define(module, "touch_null", &nothing, |code, _| {
        let null = code.integer(ADDRESS, 0);
        code.intrinsic(Intrinsic::Prefetch, &[null]);
        let null = code.intrinsic(Intrinsic::Conceal, &[null]).unwrap();
        code.load_with(Order::Volatile, INT, null);
        code.ret(&[]);
    });
    let overrun = function(module, "overrun");
    define(module, "protected_frame", &nothing, |code, _| {
        code.set_frame_option(FrameOption::StackProtector);
        let slot = code.stack_slot(16, 8);
        let overrun = code.address_of(overrun);
        code.call(overrun, &[slot], &[]);
        code.ret(&[]);
    });
    for intrinsic in [
        Intrinsic::FrameAddress,
        Intrinsic::ReturnAddress,
        Intrinsic::ThreadPointer,
    ] {
        define(
            module,
            &format!("{intrinsic:?}"),
            &signature(&[], &[ADDRESS]),
            |code, _| {
                let address = code.intrinsic(intrinsic, &[]).unwrap();
                code.ret(&[address]);
            },
        );
    }

    // Returns `kept`, plus what `longjmp` gives `setjmp`.
    let [setjmp, jump_back] = ["_setjmp", "jump_back"].map(|name| function(module, name));
    define(
        module,
        "after_jump",
        &signature(&[ADDRESS, INT], &[INT]),
        |code, given| {
            let [setjmp, jump_back] = [setjmp, jump_back].map(|symbol| code.address_of(symbol));
            let of_setjmp = signature(&[ADDRESS], &[INT]).returns_twice();
            let status = code.call_as(&of_setjmp, setjmp, &given[..1])[0];
            let [first, second] = [code.block(), code.block()];
            code.switch(status, &[(0, first)], second);
            code.switch_to(first);
            code.call(jump_back, &given[..1], &[]);
            code.unreachable();
            code.switch_to(second);
            let sum = code.compute(Op::Add, &[given[1], status]);
            code.ret(&[sum]);
        },
    );
}

/// `framed` calls `walk` from a frame that is in the chain of frame pointers. The others take a large
/// part of the stack without using it, and call `walk` from below that.
fn frame_options(module: &mut Module) {
    const LARGE: u64 = 1 << 18;
    let walk = function(module, "walk");
    for (name, option, fixed, allocated) in [
        ("framed", Some(FrameOption::FramePointer), 8, 0),
        ("unprobed", None, LARGE, 0),
        ("probed", Some(FrameOption::StackProbes), LARGE, 0),
        (
            "probed_allocation",
            Some(FrameOption::StackProbes),
            8,
            LARGE,
        ),
    ] {
        define(module, name, &Signature::new(), |code, _| {
            if let Some(option) = option {
                code.set_frame_option(option);
            }
            let mut block = code.stack_slot(fixed, 8);
            if allocated > 0 {
                let size = code.constant(ADDRESS, allocated.into());
                block = code.allocate(size, 8);
            }
            let walk = code.address_of(walk);
            code.call(walk, &[block], &[]);
            code.ret(&[]);
        });
    }
}

/// Adds a convention that is like C's, but has only its first two argument registers, in the other
/// order.
pub(crate) fn add_swapped_convention(target: &mut Target) -> ConventionId {
    let [arguments, results, preserved] = if target.name().starts_with("x86_64") {
        ["rsi rdi", "rax rdx", "rbx rbp r12 r13 r14 r15"]
    } else {
        [
            "x1 x0",
            "x0 x1",
            "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29",
        ]
    };
    let registers = |names: &str| -> Vec<Register> {
        let names = names.split(' ');
        names.map(|name| target.register(name).unwrap()).collect()
    };
    let convention = Convention::new("swapped")
        .integer_arguments(&registers(arguments))
        .integer_results(&registers(results))
        .preserved(&registers(preserved));
    target.add_convention(convention)
}

/// `swapped_difference` shows C which registers the convention uses. `relay` is called by C, and
/// passes its arguments on in that convention, where they do not all find a register.
fn conventions(module: &mut Module, swapped: ConventionId) {
    const LONG: Type = Type::I64;
    let own = signature(&[LONG; 2], &[LONG]).convention(swapped);
    define(module, "swapped_difference", &own, |code, given| {
        let difference = code.compute(Op::Sub, given);
        code.ret(&[difference]);
    });

    let pair = Layout::structure(16, 8).array(0, LONG, 2);
    let triple = Layout::structure(24, 8).array(0, LONG, 3);
    let of_c = signature(&[LONG], &[]).parameter(pair).result(triple);
    let own = of_c.clone().convention(swapped);
    let join = define(module, "join", &own, |code, given| {
        code.set_inlining(Inlining::Never);
        let result = code.stack_slot(24, 8);
        let [eight, sixteen] = [8, 16].map(|number| code.integer(ADDRESS, number));
        let rest = code.compute(Op::Add, &[result, eight]);
        code.store(given[0], result);
        code.copy_memory(rest, given[1], sixteen);
        code.ret(&[result]);
    });
    define(module, "relay", &of_c, |code, given| {
        let join = code.address_of(join);
        let result = code.call_as(&own, join, given);
        code.ret(&result);
    });
}

/// `strings` has the addresses of four equal strings, of which the first two may be merged.
fn strings(module: &mut Module) {
    let mut table = Contents::zeros(4 * 8, 8);
    for index in 0..4 {
        let string = module.declare_data(&format!("string{index}"), Linkage::Private);
        let contents = Contents::new(b"same\0", 1);
        let contents = if index < 2 {
            contents.mergeable()
        } else {
            contents
        };
        module.define_data(string, contents);
        table = table.address_at(8 * index, string, 0);
    }
    let symbol = module.declare_data("strings", Linkage::External);
    module.define_data(symbol, table);
}

fn define_constant(
    module: &mut Module,
    name: &str,
    number: i64,
    set: impl FnOnce(&mut SsaBuilder),
) -> Symbol {
    define(module, name, &signature(&[], &[INT]), |code, _| {
        set(code);
        let number = code.integer(INT, number);
        code.ret(&[number]);
    })
}

fn linking(module: &mut Module) {
    for visibility in [
        Visibility::Default,
        Visibility::Hidden,
        Visibility::Protected,
    ] {
        let symbol = define_constant(module, &format!("{visibility:?}"), 0, |_| {});
        module.set_visibility(symbol, visibility);
    }
    let placed = define_constant(module, "placed", 7, |code| {
        code.set_section("our_code");
        code.set_alignment(1024);
    });
    // Nothing refers to these, and the linker collects garbage.
    for number in [3, 4] {
        let entry = module.declare_data(&format!("entry{number}"), Linkage::Internal);
        module.define_data(entry, Contents::new(&[number], 1).section("our_entries"));
        module.retain_symbol(entry);
    }

    let resolver = define(
        module,
        "resolver",
        &signature(&[], &[ADDRESS]),
        |code, _| {
            let placed = code.address_of(placed);
            code.ret(&[placed]);
        },
    );
    let resolved = module.declare_function("resolved", Linkage::External);
    module.define_indirect_function(resolved, resolver);
}

/// Defines a function that two objects have. Its symbol is strong, so only its group lets them link.
pub(crate) fn define_in_comdat(module: &mut Module, number: i64) {
    let symbol = define_constant(module, "duplicated", number, |_| {});
    module.set_comdat(symbol, "duplicated");
}
