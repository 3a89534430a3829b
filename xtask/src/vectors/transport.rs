//! Operations that carry a vector somewhere: through memory, along edges and across calls.

use super::function::{Function, Value};
use super::inputs::{WIDEST_BYTES, row_offset};
use super::operations::{ANY_LANES, Family, family};
use super::types::{F32, I1, I8, I32, I64, Lane, NUMBERS};

pub(super) const FAMILIES: &[Family] = &[
    family("constant", ANY_LANES, constant),
    family("last_bytes", NUMBERS, load_last_bytes),
    family("slot", NUMBERS, through_slot),
    family("packed", &[I1], store_mask),
    family("masked", &[I8, I64, F32], masked),
    family("phi", ANY_LANES, merge),
    family("loop", ANY_LANES, swap_in_loop),
    family("live", ANY_LANES, live_across_call),
    family("argument", NUMBERS, pass),
    family("pressure", &[I32], spill),
];

fn constant(f: &mut Function, _: &str, a: &Value) -> Value {
    f.output(&Value::new(a.ty, "zeroinitializer"));
    if !a.ty.lane.is_float() {
        f.output(&Value::splat(a.ty, -1));
    }
    f.constant(a.ty)
}

/// No memory is mapped at `%end`, so a load that is too wide faults.
fn load_last_bytes(f: &mut Function, _: &str, a: &Value) -> Value {
    let address = f.address("%end", -(a.ty.bits() as isize / 8));
    f.emit(a.ty, format!("load {}, ptr {address}, align 1", a.ty))
}

/// Changes one lane in memory, and reads the vector back.
fn through_slot(f: &mut Function, _: &str, a: &Value) -> Value {
    let lane = f.operand(a.ty.lane.scalar());
    let offset = f.random.below(a.ty.count) * lane.ty.bits() / 8;
    let slot = f.new_slot(a.ty);
    f.line(format!("store {a}, ptr {slot}, align 16"));
    let address = f.address(&slot, offset as isize);
    let old = f.emit(lane.ty, format!("load {}, ptr {address}", lane.ty));
    f.output(&old);
    f.line(format!("store {lane}, ptr {address}"));
    f.emit(a.ty, format!("load {}, ptr {slot}, align 16", a.ty))
}

/// In memory, a mask has one bit for each lane. The bits that fill its last byte have no meaning.
fn store_mask(f: &mut Function, _: &str, mask: &Value) -> Value {
    let slot = f.new_slot(I8.times(WIDEST_BYTES));
    f.line(format!("store {mask}, ptr {slot}, align 1"));
    let ty = Lane::Int(mask.ty.count).scalar();
    let bits = f.emit(ty, format!("load {ty}, ptr {slot}, align 1"));
    f.output(&bits);
    f.emit(mask.ty, format!("load {}, ptr {slot}, align 1", mask.ty))
}

fn masked(f: &mut Function, _: &str, a: &Value) -> Value {
    let ty = a.ty;
    let mask = f.input(ty.of(I1));
    let store = format!("void @llvm.masked.store.{}.p0", ty.mangled());
    let load = format!("{ty} @llvm.masked.load.{}.p0", ty.mangled());
    f.callees.extend([
        format!("declare {store}({ty}, ptr, {})", mask.ty),
        format!("declare {load}(ptr, {}, {ty})", mask.ty),
    ]);
    let to = f.reserve(a);
    f.line(format!("call {store}({a}, ptr align 1 {to}, {mask})"));
    let from = f.address("%in", row_offset(ty.lane, 2) as isize);
    f.emit(ty, format!("call {load}(ptr align 1 {from}, {mask}, {a})"))
}

fn merge(f: &mut Function, _: &str, a: &Value) -> Value {
    let condition = f.input(I1.scalar());
    let start = f.block.clone();
    let side = f.new_name();
    let join = f.new_name();
    f.line(format!("br {condition}, label {side}, label {join}"));
    f.start_block(&side);
    let b = f.operand(a.ty);
    f.line(format!("br label {join}"));
    f.start_block(&join);
    let edges = format!("[ {}, {start} ], [ {}, {side} ]", a.name, b.name);
    f.emit(a.ty, format!("phi {} {edges}", a.ty))
}

/// Two vectors change places on each turn of a loop, and one of them is rotated.
fn swap_in_loop(f: &mut Function, _: &str, a: &Value) -> Value {
    let b = f.operand(a.ty);
    let any = f.input(I32.scalar());
    let turns = f.binary_with("and", &any, 3);
    let start = f.block.clone();
    let [body, exit, rotated, fewer] = [(); 4].map(|()| f.new_name());
    f.line(format!("br label {body}"));
    f.start_block(&body);
    let mut phi = |first: &Value, next: &str| {
        let edges = format!("[ {}, {start} ], [ {next}, {body} ]", first.name);
        f.emit(first.ty, format!("phi {} {edges}", first.ty))
    };
    let x = phi(a, &rotated);
    let y = phi(&b, &x.name);
    let left = phi(&turns, &fewer);
    let indices = Value::vector(I32, (1..=a.ty.count).map(|it| it % a.ty.count));
    f.line(format!("{rotated} = shufflevector {y}, {y}, {indices}"));
    f.line(format!("{fewer} = sub {left}, 1"));
    let is_done = f.compare("eq", &left, &Value::splat(left.ty, 0));
    f.line(format!("br {is_done}, label {exit}, label {body}"));
    f.start_block(&exit);
    f.output(&y);
    x
}

fn live_across_call(f: &mut Function, _: &str, a: &Value) -> Value {
    f.callees.insert("declare void @clobber()".into());
    f.line("call void @clobber()".into());
    a.clone()
}

/// Passes more vectors than there are registers for, and gets the first or the last one back.
fn pass(f: &mut Function, _: &str, a: &Value) -> Value {
    let ty = a.ty;
    let count = if ty.bits() > 128 { 3 } else { 10 };
    let callee = format!("{ty} @choose.{}", ty.mangled());
    let parameters: Vec<String> = (0..count).map(|it| format!("{ty} %p{it}")).collect();
    f.callees.insert(format!(
        "define internal {callee}(i1 %is_first, {}) noinline #0 {{\n  \
         %chosen = select i1 %is_first, {ty} %p0, {ty} %p{}\n  ret {ty} %chosen\n}}",
        parameters.join(", "),
        count - 1
    ));
    let is_first = f.input(I1.scalar());
    let b = f.operand(ty);
    let others = format!("{b}, ").repeat(count - 1);
    f.emit(ty, format!("call {callee}({is_first}, {others}{a})"))
}

/// Keeps more vectors live than any target has registers.
fn spill(f: &mut Function, _: &str, a: &Value) -> Value {
    let b = f.input(a.ty);
    let mut live = vec![a.clone()];
    for index in 0..(36 * 128 / a.ty.bits().max(128)) {
        live.push(f.binary("add", &live[index], &b));
    }
    let mut total = b;
    for value in live.iter().rev() {
        total = f.binary("xor", &total, value);
    }
    total
}
