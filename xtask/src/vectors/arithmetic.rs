//! Operations whose result has one lane for each lane of their operands.

use super::function::{Function, Value};
use super::operations::{ANY_LANES, Family, MASKS_AND_INTEGERS, family};
use super::types::{F16, F32, F64, FLOATS, I1, I8, I16, I32, I64, INTEGERS, Lane, NUMBERS};

pub(super) const FAMILIES: &[Family] = &[
    family("add sub mul and or xor", MASKS_AND_INTEGERS, binary),
    family("and or", MASKS_AND_INTEGERS, with_complement),
    family("udiv sdiv urem srem", INTEGERS, divide),
    family("mul udiv sdiv urem srem", INTEGERS, by_constant),
    family("shl lshr ashr", INTEGERS, shift_by_constant),
    family("shl lshr ashr", INTEGERS, shift_by_constants),
    family("shl lshr ashr", INTEGERS, shift_by_splat),
    family("shl lshr ashr", INTEGERS, shift_by_lane),
    family("fshl fshr", INTEGERS, funnel_shift),
    family("fshl", INTEGERS, rotate_by_constant),
    family("smin smax umin umax", INTEGERS, binary_intrinsic),
    family("sadd.sat ssub.sat", INTEGERS, binary_intrinsic),
    family("uadd.sat usub.sat", INTEGERS, binary_intrinsic),
    family("abs ctlz cttz", INTEGERS, unary_with_flag),
    family("ctpop bitreverse", INTEGERS, unary),
    family("bswap", &[I16, I32, I64], unary),
    family("scmp ucmp", INTEGERS, three_way),
    family("sadd uadd ssub usub smul umul", &[I32], with_overflow),
    family("sext zext", &[I8, I16, I32], average),
    family("sext zext", &[I8, I16, I32], multiply_high),
    family("eq ne slt sle sgt sge", MASKS_AND_INTEGERS, compare),
    family("ult ule ugt uge", INTEGERS, compare),
    family("oeq one olt ole ogt oge ord", FLOATS, compare),
    family("ueq une ult ule ugt uge uno", FLOATS, compare),
    family("slt sgt eq", INTEGERS, compare_with_zero),
    family("slt ugt", INTEGERS, choose_compared),
    family("olt ogt ule", FLOATS, choose_compared),
    family("lanes whole", ANY_LANES, select),
    family("fadd fsub fmul fdiv frem", FLOATS, float_binary),
    family("fadd", &[F16], float_binary),
    family("fneg", &[F16, F32, F64], unary_instruction),
    family("fabs", FLOATS, unary),
    family("copysign", FLOATS, binary_intrinsic),
    family("sqrt floor ceil trunc round", FLOATS, float_unary),
    family("rint nearbyint roundeven", FLOATS, float_unary),
    family("minnum maxnum minimum maximum", FLOATS, float_min_max),
    family("fma fmuladd", FLOATS, multiply_add),
    family("is.fpclass", FLOATS, classify),
    family("freeze", NUMBERS, unary_instruction),
];

fn binary(f: &mut Function, op: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    f.binary(op, a, &b)
}

fn with_complement(f: &mut Function, op: &str, a: &Value) -> Value {
    let complement = f.binary_with("xor", a, -1);
    binary(f, op, &complement)
}

fn divide(f: &mut Function, op: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let lowest = i128::MIN >> (128 - a.ty.lane.bits());
    let is_zero = f.compare("eq", &b, &Value::splat(a.ty, 0));
    let is_minus_one = f.compare("eq", &b, &Value::splat(a.ty, -1));
    let is_lowest = f.compare("eq", a, &Value::splat(a.ty, lowest));
    let overflows = f.binary("and", &is_minus_one, &is_lowest);
    let is_undefined = f.binary("or", &is_zero, &overflows);
    let divisor = f.select(&is_undefined, &Value::splat(a.ty, 1), &b);
    f.binary(op, a, &divisor)
}

fn by_constant(f: &mut Function, op: &str, a: &Value) -> Value {
    let constant = f.random.pick(&[2, 3, 4, 7, 10, 16, 100, -2, -5]);
    f.binary_with(op, a, constant)
}

fn shift_by_constant(f: &mut Function, op: &str, a: &Value) -> Value {
    let bits = a.ty.lane.bits();
    // These counts often have code of their own.
    for count in [bits - 1, bits / 2] {
        let shifted = f.binary_with(op, a, count);
        f.output(&shifted);
    }
    let count = f.random.below(bits);
    f.binary_with(op, a, count)
}

fn shift_by_constants(f: &mut Function, op: &str, a: &Value) -> Value {
    let counts = (0..a.ty.count).map(|_| f.random.below(a.ty.lane.bits()));
    let counts = Value::vector(a.ty.lane, counts);
    f.binary(op, a, &counts)
}

/// A count below the width of its own lanes.
fn shift_count(f: &mut Function, any: &Value) -> Value {
    f.binary_with("and", any, (1 << any.ty.lane.bits().ilog2()) - 1)
}

fn shift_by_splat(f: &mut Function, op: &str, a: &Value) -> Value {
    let any = f.input(a.ty.lane.scalar());
    let count = shift_count(f, &any);
    let counts = f.broadcast(&count, a.ty.count);
    f.binary(op, a, &counts)
}

fn shift_by_lane(f: &mut Function, op: &str, a: &Value) -> Value {
    let any = f.input(a.ty);
    let counts = shift_count(f, &any);
    f.binary(op, a, &counts)
}

fn funnel_shift(f: &mut Function, name: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let counts = f.operand(a.ty);
    f.lanewise(name, &[a, &b, &counts])
}

fn rotate_by_constant(f: &mut Function, name: &str, a: &Value) -> Value {
    let count = Value::splat(a.ty, f.random.pick(&[1, 7, 8, 16, 24, 32]));
    f.lanewise(name, &[a, a, &count])
}

fn binary_intrinsic(f: &mut Function, name: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    f.lanewise(name, &[a, &b])
}

fn unary(f: &mut Function, name: &str, a: &Value) -> Value {
    f.lanewise(name, &[a])
}

/// The flag says that no operand gives poison.
fn unary_with_flag(f: &mut Function, name: &str, a: &Value) -> Value {
    f.lanewise(name, &[a, &Value::new(I1.scalar(), false)])
}

fn three_way(f: &mut Function, name: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let result = f.fitting(a.ty, INTEGERS);
    f.intrinsic(name, &[result, a.ty], result, &[a, &b])
}

fn with_overflow(f: &mut Function, name: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let ty = a.ty;
    let pair = format!("{{ {ty}, {} }}", ty.of(I1));
    let callee = format!("{pair} @llvm.{name}.with.overflow.{}", ty.mangled());
    f.callees.insert(format!("declare {callee}({ty}, {ty})"));
    let both = f.named(format!("call {callee}({a}, {b})"));
    let overflowed = f.emit(ty.of(I1), format!("extractvalue {pair} {both}, 1"));
    f.output(&overflowed);
    f.emit(ty, format!("extractvalue {pair} {both}, 0"))
}

/// Combines `a` and another operand in lanes that are twice as wide.
fn widened(f: &mut Function, extension: &str, op: &str, a: &Value) -> Value {
    let lane = Lane::Int(2 * a.ty.lane.bits());
    let b = f.operand(a.ty);
    let a = f.resize(extension, a, lane);
    let b = f.resize(extension, &b, lane);
    f.binary(op, &a, &b)
}

fn average(f: &mut Function, extension: &str, a: &Value) -> Value {
    let sum = widened(f, extension, "add", a);
    let rounded = f.binary_with("add", &sum, 1);
    let half = f.binary_with("lshr", &rounded, 1);
    f.cast("trunc", &half, a.ty)
}

fn multiply_high(f: &mut Function, extension: &str, a: &Value) -> Value {
    let product = widened(f, extension, "mul", a);
    let high = f.binary_with("lshr", &product, a.ty.lane.bits());
    f.cast("trunc", &high, a.ty)
}

fn compare(f: &mut Function, predicate: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    f.compare(predicate, a, &b)
}

fn compare_with_zero(f: &mut Function, predicate: &str, a: &Value) -> Value {
    f.compare(predicate, a, &Value::new(a.ty, "zeroinitializer"))
}

/// The form that a minimum or a maximum has in C.
fn choose_compared(f: &mut Function, predicate: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let condition = f.compare(predicate, a, &b);
    f.select(&condition, a, &b)
}

fn select(f: &mut Function, extent: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let condition = match extent {
        "lanes" => f.operand(a.ty.of(I1)),
        _ => f.input(I1.scalar()),
    };
    f.select(&condition, a, &b)
}

fn float_binary(f: &mut Function, op: &str, a: &Value) -> Value {
    let result = binary(f, op, a);
    f.canonical(&result)
}

fn unary_instruction(f: &mut Function, op: &str, a: &Value) -> Value {
    f.emit(a.ty, format!("{op} {a}"))
}

fn float_unary(f: &mut Function, name: &str, a: &Value) -> Value {
    let result = unary(f, name, a);
    f.canonical(&result)
}

fn float_min_max(f: &mut Function, name: &str, a: &Value) -> Value {
    // Targets may differ on a signalling NaN, and for `minnum` and `maxnum` on the sign of a zero.
    let b = f.operand(a.ty);
    let a = f.canonical(a);
    let b = f.canonical(&b);
    let mut result = f.lanewise(name, &[&a, &b]);
    if name.ends_with("num") {
        result = f.binary_with("fadd", &result, "0.0");
    }
    f.canonical(&result)
}

fn multiply_add(f: &mut Function, name: &str, a: &Value) -> Value {
    // `fmuladd` may round its product or not, and WASI's `fmaf` rounds twice. They get exact ones.
    let b = match (name, a.ty.lane) {
        ("fma", F64) => f.operand(a.ty),
        _ => Value::float(a.ty, -1.0),
    };
    let mut c = f.operand(a.ty);
    if (name, a.ty.lane) == ("fma", F64) {
        // WASI's `fma` loses the sign of an underflow if it adds +0. This makes every zero -0.
        c = f.binary_with("fadd", &c, "0.0");
        c = unary_instruction(f, "fneg", &c);
    }
    let result = f.lanewise(name, &[a, &b, &c]);
    f.canonical(&result)
}

fn classify(f: &mut Function, name: &str, a: &Value) -> Value {
    let classes = Value::new(I32.scalar(), f.random.below(1024));
    f.intrinsic(name, &[a.ty], a.ty.of(I1), &[a, &classes])
}
