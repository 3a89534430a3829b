//! Operations that move or combine lanes: shuffles, insertions, extractions and reductions.

use super::function::{Function, Value};
use super::operations::{ANY_LANES, Family, MASKS_AND_INTEGERS, family};
use super::types::{FLOATS, I1, I8, I32, INTEGERS, Lane, NUMBERS};

pub(super) const FAMILIES: &[Family] = &[
    family("random permute join", ANY_LANES, shuffle),
    family("broadcast reverse rotate slide blend", NUMBERS, shuffle),
    family("zip_low zip_high evens odds transpose", NUMBERS, shuffle),
    family("swap pairs low high resize one_lane", NUMBERS, shuffle),
    family("slide zip_low blend", NUMBERS, shuffle_with_zeros),
    family("sparse", NUMBERS, shuffle_with_poison),
    family("splat", ANY_LANES, splat),
    family("build", ANY_LANES, build),
    family("constant variable", ANY_LANES, extract),
    family("constant variable", ANY_LANES, insert),
    family("add mul and or xor", MASKS_AND_INTEGERS, reduce),
    family("smin smax umin umax", INTEGERS, reduce),
    family("fadd fmul", FLOATS, reduce_in_order),
    family("fadd", &[I8], reduce_in_any_order),
    family("fmin fmax fminimum fmaximum", FLOATS, reduce_min_max),
];

/// The indices of a shuffle of two vectors that have `n` lanes each.
fn indices(f: &mut Function, pattern: &str, n: usize) -> Vec<usize> {
    let length = match pattern {
        "join" => 2 * n,
        "low" | "high" => n.div_ceil(2),
        "resize" => f.random.between(1, n + 3),
        _ => n,
    };
    let chosen = f.random.below(n);
    let group = 2 << f.random.below(3);
    let mut indices = Vec::new();
    for i in 0..length {
        let index = match pattern {
            "random" | "resize" => f.random.below(2 * n),
            "permute" => f.random.below(n),
            "join" | "low" => i,
            "high" => i + n / 2,
            "broadcast" => chosen,
            "reverse" => n - 1 - i,
            "rotate" => (i + chosen) % n,
            "slide" => i + chosen,
            "blend" => i + n * f.random.below(2),
            "zip_low" => i / 2 + i % 2 * n,
            "zip_high" => i / 2 + i % 2 * n + n / 2,
            "evens" => 2 * i,
            "odds" => 2 * i + 1,
            "transpose" => i - i % 2 + i % 2 * n + chosen % 2,
            "swap" => (i ^ (group - 1)) % n,
            "pairs" if i % 2 == 0 => 2 * f.random.below(n),
            "pairs" => indices[i - 1] + 1,
            "one_lane" if i == chosen => f.random.below(2 * n),
            "one_lane" => i,
            _ => unreachable!("no shuffle is named {pattern}"),
        };
        indices.push(index % (2 * n));
    }
    indices
}

fn shuffle(f: &mut Function, pattern: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let indices = indices(f, pattern, a.ty.count);
    f.shuffle(a, &b, &indices)
}

fn shuffle_with_zeros(f: &mut Function, pattern: &str, a: &Value) -> Value {
    let zeros = Value::new(a.ty, "zeroinitializer");
    let indices = indices(f, pattern, a.ty.count);
    let swapped = f.shuffle(&zeros, a, &indices);
    f.output(&swapped);
    f.shuffle(a, &zeros, &indices)
}

/// Leaves some lanes of a shuffle open, and then fills them with a second one.
fn shuffle_with_poison(f: &mut Function, _: &str, a: &Value) -> Value {
    let n = a.ty.count;
    let b = f.operand(a.ty);
    let patterns = ["random", "permute", "slide", "zip_low", "odds", "pairs"];
    let pattern = f.random.pick(&patterns);
    let mut sparse = Vec::new();
    let mut filling = Vec::new();
    for (lane, index) in indices(f, pattern, n).into_iter().enumerate() {
        if f.random.chance(35) {
            sparse.push("poison".to_owned());
            filling.push(n + lane);
        } else {
            sparse.push(index.to_string());
            filling.push(lane);
        }
    }
    let partial = f.shuffle(a, &b, &sparse);
    f.shuffle(&partial, a, &filling)
}

fn splat(f: &mut Function, _: &str, a: &Value) -> Value {
    let scalar = f.operand(a.ty.lane.scalar());
    f.broadcast(&scalar, a.ty.count)
}

fn build(f: &mut Function, _: &str, a: &Value) -> Value {
    let scalars = [(); 3].map(|()| f.operand(a.ty.lane.scalar()));
    let mut built = Value::poison(a.ty);
    for index in 0..a.ty.count {
        let scalar = &scalars[f.random.below(scalars.len())];
        let insertion = format!("insertelement {built}, {scalar}, i64 {index}");
        built = f.emit(a.ty, insertion);
    }
    built
}

/// Indices of lanes: one that the input gives, or the first, the last and one more.
fn lane_indices(f: &mut Function, kind: &str, count: usize) -> Vec<Value> {
    if kind == "variable" {
        let any = f.input(I32.scalar());
        return vec![f.binary_with("urem", &any, count)];
    }
    let indices = [0, count - 1, f.random.below(count)];
    Vec::from(indices.map(|index| Value::new(I32.scalar(), index)))
}

fn extract(f: &mut Function, kind: &str, a: &Value) -> Value {
    for index in lane_indices(f, kind, a.ty.count) {
        let mut lane = f.emit(a.ty.lane.scalar(), format!("extractelement {a}, {index}"));
        if !a.ty.lane.is_float() && a.ty.lane != I1 {
            // An extension shows what the register holds above the lane.
            let extension = f.random.pick(&["sext", "zext"]);
            let wider = f.random.pick(INTEGERS).bits().max(a.ty.lane.bits());
            lane = f.resize(extension, &lane, Lane::Int(wider));
        }
        f.output(&lane);
    }
    a.clone()
}

fn insert(f: &mut Function, kind: &str, a: &Value) -> Value {
    for index in lane_indices(f, kind, a.ty.count) {
        let lane = f.operand(a.ty.lane.scalar());
        let changed = f.emit(a.ty, format!("insertelement {a}, {lane}, {index}"));
        f.output(&changed);
    }
    a.clone()
}

fn reduction(f: &mut Function, name: &str, args: &[&Value]) -> Value {
    let ty = args[args.len() - 1].ty;
    let name = format!("vector.reduce.{name}");
    f.intrinsic(&name, &[ty], ty.lane.scalar(), args)
}

fn reduce(f: &mut Function, name: &str, a: &Value) -> Value {
    // A product of many even numbers would always be zero.
    let lanes = match name {
        "mul" if a.ty.lane != I1 => f.binary_with("or", a, 1),
        _ => a.clone(),
    };
    let total = reduction(f, name, &[&lanes]);
    f.output(&total);
    a.clone()
}

fn reduce_in_order(f: &mut Function, name: &str, a: &Value) -> Value {
    let start = f.operand(a.ty.lane.scalar());
    let total = reduction(f, name, &[&start, a]);
    let total = f.canonical(&total);
    f.output(&total);
    a.clone()
}

/// Sums of small integers are exact, so their order does not show.
fn reduce_in_any_order(f: &mut Function, name: &str, a: &Value) -> Value {
    for &lane in FLOATS {
        let floats = f.cast("sitofp", a, a.ty.of(lane));
        let ty = floats.ty;
        let callee = format!("{lane} @llvm.vector.reduce.{name}.{}", ty.mangled());
        f.callees.insert(format!("declare {callee}({lane}, {ty})"));
        let call = format!("call reassoc {callee}({lane} 0.5, {floats})");
        let total = f.emit(lane.scalar(), call);
        f.output(&total);
    }
    a.clone()
}

fn reduce_min_max(f: &mut Function, name: &str, a: &Value) -> Value {
    // Targets may differ on a signalling NaN, and for `fmin` and `fmax` on the sign of a zero.
    let quiet = f.canonical(a);
    let mut total = reduction(f, name, &[&quiet]);
    if !name.ends_with("imum") {
        total = f.binary_with("fadd", &total, "0.0");
    }
    let total = f.canonical(&total);
    f.output(&total);
    a.clone()
}
