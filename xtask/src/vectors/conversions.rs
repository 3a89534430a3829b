//! Operations that change the type of the lanes. The name of each ends in the width that it gives.

use super::function::{Function, Value};
use super::operations::{Family, MASKS_AND_INTEGERS, family};
use super::types::{F16, F32, F64, FLOATS, I1, I8, I16, I32, I64, INTEGERS, Lane, NUMBERS};

pub(super) const FAMILIES: &[Family] = &[
    family("sext.8 zext.8", &[I1], cast),
    family("sext.16 zext.16", &[I1, I8], cast),
    family("sext.32 zext.32", &[I1, I8, I16], cast),
    family("sext.64 zext.64", &[I1, I8, I16, I32], cast),
    family("trunc.1", INTEGERS, cast),
    family("trunc.8", &[I16, I32, I64], cast),
    family("trunc.16", &[I32, I64], cast),
    family("trunc.32", &[I64], cast),
    family("signed unsigned mixed", &[I16, I32, I64], saturate),
    family("sitofp.32 sitofp.64", MASKS_AND_INTEGERS, cast),
    family("uitofp.32 uitofp.64", MASKS_AND_INTEGERS, cast),
    family("fptosi.8 fptosi.16 fptosi.32 fptosi.64", FLOATS, in_range),
    family("fptoui.8 fptoui.16 fptoui.32 fptoui.64", FLOATS, in_range),
    family("fptosi.sat.8 fptosi.sat.16", FLOATS, saturate_float),
    family("fptosi.sat.32 fptosi.sat.64", FLOATS, saturate_float),
    family("fptoui.sat.8 fptoui.sat.16", FLOATS, saturate_float),
    family("fptoui.sat.32 fptoui.sat.64", FLOATS, saturate_float),
    family("fpext.64 fptrunc.16", &[F32], resize_float),
    family("fptrunc.32", &[F64], resize_float),
    family("fpext.32", &[F16], resize_float),
    family("lanes scalar", NUMBERS, bitcast),
    family("to_bits from_bits", &[I1], bitcast_mask),
    family("signs", INTEGERS, sign_bits),
    family("pointers", &[I32], through_pointers),
    family("odd_lanes", &[I64], odd_lanes),
];

/// Splits a name into the instruction and the type of the lanes that it makes.
fn parse(name: &str) -> (&str, Lane) {
    let (op, bits) = name.rsplit_once('.').expect("the name ends in a width");
    let bits = bits.parse().expect("a width is a number");
    let makes_floats = matches!(op, "sitofp" | "uitofp" | "fpext" | "fptrunc");
    if makes_floats {
        return (op, Lane::Float(bits));
    }
    (op, Lane::Int(bits))
}

fn cast(f: &mut Function, name: &str, a: &Value) -> Value {
    let (op, lane) = parse(name);
    f.cast(op, a, a.ty.of(lane))
}

/// Narrows lanes to half their width. A `mixed` narrowing reads them as signed, and gives unsigned.
fn saturate(f: &mut Function, kind: &str, a: &Value) -> Value {
    let bits = a.ty.lane.bits() / 2;
    let limit = 1i128 << bits;
    let bounds = match kind {
        "signed" => vec![("smax", -limit / 2), ("smin", limit / 2 - 1)],
        "unsigned" => vec![("umin", limit - 1)],
        _ => vec![("smax", 0), ("smin", limit - 1)],
    };
    let mut clamped = a.clone();
    for (name, bound) in bounds {
        clamped = f.lanewise(name, &[&clamped, &Value::splat(a.ty, bound)]);
    }
    f.cast("trunc", &clamped, a.ty.of(Lane::Int(bits)))
}

/// Converts floats to integers, after replacing those that would give poison.
fn in_range(f: &mut Function, name: &str, a: &Value) -> Value {
    let (op, lane) = parse(name);
    let span = 2f64.powi(lane.bits() as i32);
    let (predicate, low, high) = match op {
        "fptosi" => ("oge", -span / 2.0, span / 2.0),
        _ => ("ogt", -1.0, span),
    };
    let is_above = f.compare(predicate, a, &Value::float(a.ty, low));
    let is_below = f.compare("olt", a, &Value::float(a.ty, high));
    let fits = f.binary("and", &is_above, &is_below);
    let safe = f.select(&fits, a, &Value::float(a.ty, 1.5));
    cast(f, name, &safe)
}

fn saturate_float(f: &mut Function, name: &str, a: &Value) -> Value {
    let (intrinsic, lane) = parse(name);
    let to = a.ty.of(lane);
    f.intrinsic(intrinsic, &[to, a.ty], to, &[a])
}

fn resize_float(f: &mut Function, name: &str, a: &Value) -> Value {
    let resized = cast(f, name, a);
    f.canonical(&resized)
}

/// Regroups the bits into other lanes, directly or by way of one integer.
fn bitcast(f: &mut Function, way: &str, a: &Value) -> Value {
    let bits = a.ty.bits();
    let mut from = a.clone();
    if way == "scalar" {
        let whole = f.cast("bitcast", a, Lane::Int(bits).scalar());
        from = f.binary_with("add", &whole, 1);
    }
    let divides = |lane: &Lane| bits.is_multiple_of(lane.bits());
    let lanes: Vec<Lane> = NUMBERS.iter().copied().filter(divides).collect();
    let lane = f.random.pick(&lanes);
    f.cast("bitcast", &from, lane.times(bits / lane.bits()))
}

fn bitcast_mask(f: &mut Function, direction: &str, mask: &Value) -> Value {
    let integer = Lane::Int(mask.ty.count).scalar();
    if direction == "from_bits" {
        let bits = f.input(integer);
        return f.cast("bitcast", &bits, mask.ty);
    }
    let bits = f.cast("bitcast", mask, integer);
    f.output(&bits);
    // This is how LLVM asks whether any lane is true, and whether all are.
    for literal in [0, -1] {
        let is_equal = f.compare("eq", &bits, &Value::splat(integer, literal));
        f.output(&is_equal);
    }
    mask.clone()
}

fn sign_bits(f: &mut Function, _: &str, a: &Value) -> Value {
    let is_negative = f.compare("slt", a, &Value::splat(a.ty, 0));
    bitcast_mask(f, "to_bits", &is_negative)
}

/// Only the low 32 bits of a pointer come out, since Wasm's have no more.
fn through_pointers(f: &mut Function, _: &str, a: &Value) -> Value {
    let indices = f.operand(a.ty);
    let ty = format!("<{} x ptr>", a.ty.count);
    let bases = f.named(format!("inttoptr {a} to {ty}"));
    let is_null = format!("icmp eq {ty} {bases}, zeroinitializer");
    let is_null = f.emit(a.ty.of(I1), is_null);
    let moved = f.named(format!("getelementptr [3 x i32], {ty} {bases}, {indices}"));
    let chosen = f.named(format!("select {is_null}, {ty} {bases}, {ty} {moved}"));
    f.emit(a.ty, format!("ptrtoint {ty} {chosen} to {}", a.ty))
}

/// Computes in lanes of widths that no processor has.
fn odd_lanes(f: &mut Function, _: &str, a: &Value) -> Value {
    for bits in [4, 24, 33, 128] {
        let x = f.resize("sext", a, Lane::Int(bits));
        let y = f.operand(x.ty);
        let op = f.random.pick(&["add", "sub", "mul"]);
        let combined = f.binary(op, &x, &y);
        let predicate = f.random.pick(&["slt", "ult"]);
        let is_less = f.compare(predicate, &combined, &y);
        let shift = f.random.pick(&["lshr", "ashr"]);
        let shifted = f.binary_with(shift, &combined, 1);
        let chosen = f.select(&is_less, &shifted, &combined);
        f.output(&chosen);
    }
    a.clone()
}
