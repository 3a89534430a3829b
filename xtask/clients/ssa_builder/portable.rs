//! The facilities that every target with a C library has. `portable.c` checks each function.

use dwarfsmith::*;

use crate::{define, function, signature};

const INT: Type = Type::I32;

/// Adds our half to the module, and returns the other in C.
pub(crate) fn build(module: &mut Module) -> &'static str {
    let address = module.target().address_type();
    arithmetic(module, address);
    operations(module);
    memory(module, address);
    allocation(module, address);
    atomics(module, address);
    tail_calls(module);
    variadic(module, address);
    interpreter(module, address);
    symbols(module);
    include_str!("portable.c")
}

fn arithmetic(module: &mut Module, address: Type) {
    use Checked::*;
    for op in [SAdd, UAdd, SSub, USub, SMul, UMul] {
        for ty in [Type::I8, Type::I64] {
            let name = format!("{op:?}{}", ty.bits());
            let own = signature(&[ty, ty, address], &[]).result(Layout::unsigned(Type::BOOL));
            define(module, &name, &own, |code, given| {
                let (wrapped, overflowed) = code.checked(op, given[0], given[1]);
                code.store(wrapped, given[2]);
                code.ret(&[overflowed]);
            });
        }
    }

    use Math::*;
    let functions = [
        (Floor, 1),
        (Ceil, 1),
        (Trunc, 1),
        (Round, 1),
        (Rint, 1),
        (Min, 2),
        (Max, 2),
        (Fma, 3),
    ];
    for (math, arity) in functions {
        for ty in [Type::F32, Type::F64] {
            let name = format!("{math:?}{}", ty.bits());
            define(module, &name, &signature(&[ty; 3], &[ty]), |code, given| {
                let result = code.math(math, &given[..arity]);
                code.ret(&[result]);
            });
        }
    }
    // The client can still declare a function that `math` has come to call.
    let round = module.declare_function("round", Linkage::External);
    let rounding = signature(&[Type::F64], &[Type::F64]);
    define(module, "own_round", &rounding, |code, given| {
        let round = code.address_of(round);
        let result = code.call_as(&rounding, round, given);
        code.ret(&result);
    });

    define(
        module,
        "constants",
        &signature(&[address; 2], &[]),
        |code, to| {
            let float = code.constant(Type::F32, 0.1f32.to_bits().into());
            code.store(float, to[0]);
            let wide = code.constant(Type::I128, 5 << 100 | 7);
            code.store(wide, to[1]);
            code.ret(&[]);
        },
    );
}

/// The operations that C has no operator for, and the instructions that must change no result.
fn operations(module: &mut Module) {
    let mut cases = vec![(Op::FUnordered, Type::F32), (Op::FUnordered, Type::F64)];
    for ty in [Type::I8, Type::I16, INT, Type::I64] {
        cases.extend([(Op::UMulHigh, ty), (Op::SMulHigh, ty)]);
    }
    for (op, ty) in cases {
        let name = format!("{op:?}{}", ty.bits());
        define(
            module,
            &name,
            &signature(&[ty; 2], &[Type::I64]),
            |code, given| {
                let mut result = code.compute(op, given);
                if code.type_of(result) != Type::I64 {
                    result = code.convert(Conversion::ZeroExtend, Type::I64, result);
                }
                code.ret(&[result]);
            },
        );
    }

    // `unwrap_or(number)` makes an option whose payload is undefined for 0, and then gives 7.
    define(
        module,
        "unwrap_or",
        &signature(&[INT], &[INT]),
        |code, given| {
            let [zero, seven] = [0, 7].map(|number| code.integer(INT, number));
            let is_some = code.compute(Op::Ne, &[given[0], zero]);
            let nothing = code.undefined(INT);
            let payload = code.compute(Op::Select, &[is_some, given[0], nothing]);
            let result = code.compute(Op::Select, &[is_some, payload, seven]);
            code.intrinsic(Intrinsic::Nop, &[]);
            for value in [payload, nothing, seven] {
                code.intrinsic(Intrinsic::Keep, &[value]);
            }
            code.ret(&[result]);
        },
    );
}

fn memory(module: &mut Module, address: Type) {
    let own = signature(&[address; 3], &[]);
    define(module, "copy", &own, |code, given| {
        code.copy_memory(given[0], given[1], given[2]);
        code.ret(&[]);
    });
    define(module, "move", &own, |code, given| {
        code.move_memory(given[0], given[1], given[2]);
        code.ret(&[]);
    });
    define(
        module,
        "fill",
        &signature(&[address; 2], &[]),
        |code, given| {
            let byte = code.integer(Type::I8, b'-'.into());
            code.fill_memory(given[0], byte, given[1]);
            code.ret(&[]);
        },
    );
}

/// Gives `visit` a new block on each of `count` rounds, which would not all fit on the stack.
fn allocation(module: &mut Module, address: Type) {
    let visit = function(module, "visit");
    define(
        module,
        "allocate",
        &signature(&[address, INT], &[]),
        |code, given| {
            let [round, end] = [code.block(), code.block()];
            let count = code.declare(INT, None);
            code.set(count, given[1]);
            code.jump(round);

            code.switch_to(round);
            let mark = code.save_stack();
            let block = code.allocate(given[0], 64);
            let visit = code.address_of(visit);
            code.call(visit, &[block, given[0]], &[]);
            code.restore_stack(mark);
            let before = code.get(count);
            let one = code.integer(INT, 1);
            let left = code.compute(Op::Sub, &[before, one]);
            code.set(count, left);
            let is_last = code.compute(Op::Eq, &[before, one]);
            code.branch(is_last, end, round);

            code.switch_to(end);
            code.ret(&[]);
        },
    );
}

fn atomics(module: &mut Module, address: Type) {
    use Atomic::*;
    let on_integers = [
        Exchange, Add, Sub, And, Nand, Or, Xor, SMax, SMin, UMax, UMin,
    ];
    let on_integers = on_integers.map(|op| (op, INT)).into_iter();
    for (op, ty) in on_integers.chain([(FAdd, Type::F64), (FSub, Type::F64)]) {
        let own = signature(&[address, ty], &[ty]);
        define(module, &format!("atomic{op:?}"), &own, |code, given| {
            let old = code.atomic(Order::AcquireRelease, op, given[1], given[0]);
            code.fence(Order::Sequential);
            code.ret(&[old]);
        });
    }
}

/// `count_down(n, total)` adds `n` to `total` in as many calls. Both that and the result are structs.
fn tail_calls(module: &mut Module) {
    let total = Layout::structure(4, 4).field(0, INT);
    let result = Layout::structure(32, 4).array(0, INT, 8);
    let own = signature(&[INT], &[]).parameter(total).result(result);
    for (name, other) in [("count_down", "count_on"), ("count_on", "count_down")] {
        let other = function(module, other);
        define(module, name, &own, |code, given| {
            let [again, done] = [code.block(), code.block()];
            let [zero, one] = [0, 1].map(|number| code.integer(INT, number));
            let total = code.load(INT, given[1]);
            let is_done = code.compute(Op::Eq, &[given[0], zero]);
            code.branch(is_done, done, again);

            code.switch_to(again);
            let left = code.compute(Op::Sub, &[given[0], one]);
            let sum = code.compute(Op::Add, &[total, one]);
            code.store(sum, given[1]);
            let other = code.address_of(other);
            code.tail_call(&own, other, &[left, given[1]]);

            code.switch_to(done);
            code.mark_cold(done);
            let result = code.stack_slot(32, 4);
            code.store(total, result);
            code.ret(&[result]);
        });
    }
}

fn variadic(module: &mut Module, address: Type) {
    // Formats its arguments, and then returns the first of them from a copy of the list.
    let vsprintf = function(module, "vsprintf");
    let fixed = signature(&[address; 2], &[INT]);
    define(
        module,
        "format",
        &fixed.clone().variadic(),
        |code, given| {
            let list = code.va_start();
            let copy = code.va_copy(list);
            let vsprintf = code.address_of(vsprintf);
            let of_call = fixed.parameter(Layout::VA_LIST);
            code.call_as(&of_call, vsprintf, &[given[0], given[1], list]);
            let first = code.va_arg(INT, copy);
            code.ret(&[first]);
        },
    );

    let own = signature(&[], &[Type::F64]).parameter(Layout::VA_LIST);
    define(module, "second_of", &own, |code, list| {
        code.va_arg(INT, list[0]);
        let second = code.va_arg(Type::F64, list[0]);
        code.ret(&[second]);
    });
}

/// Runs threaded code on an accumulator that starts as 1. The opcodes increment, double and stop.
fn interpreter(module: &mut Module, address: Type) {
    let targets = ["increment", "double", "stop"].map(|name| module.declare_jump_target(name));
    let word_size = address.bits() / 8;
    let mut contents = Contents::zeros((3 * word_size).into(), word_size);
    for (index, target) in (0..).zip(targets) {
        contents = contents.address_at((index * word_size).into(), target, 0);
    }
    let table = module.declare_data("opcodes", Linkage::External);
    module.define_data(table, contents);

    define(
        module,
        "interpret",
        &signature(&[address], &[INT]),
        |code, given| {
            let accumulator = code.declare(INT, None);
            let next = code.declare(address, None);
            let one = code.integer(INT, 1);
            code.set(accumulator, one);
            code.set(next, given[0]);
            let dispatch = |code: &mut SsaBuilder| {
                let here = code.get(next);
                let step = code.integer(address, word_size.into());
                let after = code.compute(Op::Add, &[here, step]);
                code.set(next, after);
                let target = code.load(address, here);
                code.jump_indirect(target);
            };
            dispatch(code);
            for (target, op) in targets
                .into_iter()
                .zip([Some(Op::Add), Some(Op::Shl), None])
            {
                let block = code.block();
                code.define_jump_target(target, block);
                code.switch_to(block);
                let old = code.get(accumulator);
                if let Some(op) = op {
                    let new = code.compute(op, &[old, one]);
                    code.set(accumulator, new);
                    dispatch(code);
                } else {
                    code.ret(&[old]);
                }
            }
        },
    );
}

fn symbols(module: &mut Module) {
    let note = function(module, "note");
    let hook = |module: &mut Module, digit: i64| {
        define(
            module,
            &format!("hook{digit}"),
            &Signature::new(),
            |code, _| {
                let note = code.address_of(note);
                let digit = code.integer(INT, digit);
                code.call(note, &[digit], &[]);
                code.ret(&[]);
            },
        )
    };
    let [first, second, last] = [1, 2, 3].map(|digit| hook(module, digit));
    module.add_constructor(second, 300);
    module.add_constructor(first, 200);
    module.add_destructor(last, u16::MAX);

    let counter = module.declare_thread_local("counter", Linkage::Internal);
    module.define_data(counter, Contents::new(&40i32.to_le_bytes(), 4).writable());
    let count = define(module, "count", &signature(&[], &[INT]), |code, _| {
        let counter = code.address_of(counter);
        let old = code.load_with(Order::Volatile, INT, counter);
        let one = code.integer(INT, 1);
        let new = code.compute(Op::Add, &[old, one]);
        code.store_with(Order::Volatile, new, counter);
        code.ret(&[new]);
    });
    let alias = module.declare_function("count_too", Linkage::External);
    module.define_alias(alias, count);
}
