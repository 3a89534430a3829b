//! With constant operands, an expanded intrinsic folds to its result. These tests compare that
//! with Rust's own arithmetic.

use ir_core::BlockId;

const EDGE_CASES: [i16; 9] = [0, 1, -1, 5, 16, 181, -200, i16::MAX, i16::MIN];

/// The value that `body` leaves in `%r`.
fn fold(ty: &str, body: &str) -> u64 {
    let function = crate::function(&format!("define {ty} @f() {{ {body}\n ret {ty} %r }}"));
    let result = function.blocks[BlockId::ENTRY].terminator.args()[0];
    function
        .values
        .as_constant(result)
        .unwrap_or_else(|| panic!("`{body}` did not fold"))
}

fn pairs() -> impl Iterator<Item = (i16, i16)> {
    EDGE_CASES
        .into_iter()
        .flat_map(|a| EDGE_CASES.map(|b| (a, b)))
}

#[test]
fn two_operand_intrinsics() {
    for (a, b) in pairs() {
        let unsigned_a = a as u16;
        let unsigned_b = b as u16;
        for (name, expected) in [
            ("smin", a.min(b) as u16),
            ("smax", a.max(b) as u16),
            ("umin", unsigned_a.min(unsigned_b)),
            ("umax", unsigned_a.max(unsigned_b)),
            ("scmp", a.cmp(&b) as u16),
            ("ucmp", unsigned_a.cmp(&unsigned_b) as u16),
            ("sadd.sat", a.saturating_add(b) as u16),
            ("ssub.sat", a.saturating_sub(b) as u16),
            ("uadd.sat", unsigned_a.saturating_add(unsigned_b)),
            ("usub.sat", unsigned_a.saturating_sub(unsigned_b)),
        ] {
            let body = format!("%r = call i16 @llvm.{name}.i16(i16 {a}, i16 {b})");
            assert_eq!(fold("i16", &body), expected.into(), "{body}");
        }
    }
}

#[test]
fn overflow_is_detected() {
    let overflows = |name: &str, ty: &str, a: i64, b: i64| {
        let body = format!(
            "%p = call {{ {ty}, i1 }} @llvm.{name}.with.overflow.{ty}({ty} {a}, {ty} {b})
             %r = extractvalue {{ {ty}, i1 }} %p, 1"
        );
        fold("i1", &body) == 1
    };
    for (a, b) in pairs() {
        let signed = a.checked_mul(b).is_none();
        let unsigned = (a as u16).checked_mul(b as u16).is_none();
        assert_eq!(overflows("smul", "i16", a.into(), b.into()), signed);
        assert_eq!(overflows("umul", "i16", a.into(), b.into()), unsigned);

        let a = i64::from(a) << 48;
        let b = i64::from(b);
        let signed = a.checked_mul(b).is_none();
        let unsigned = (a as u64).checked_mul(b as u64).is_none();
        assert_eq!(overflows("smul", "i64", a, b), signed);
        assert_eq!(overflows("umul", "i64", a, b), unsigned);
    }
}

#[test]
fn bits_are_shifted_and_reversed() {
    let call =
        |name: &str, args: &str| fold("i16", &format!("%r = call i16 @llvm.{name}.i16({args})"));
    for (a, count) in pairs() {
        for b in [a, 0x1234] {
            let joined = u32::from(a as u16) << 16 | u32::from(b as u16);
            let distance = count as u16 % 16;
            let args = format!("i16 {a}, i16 {b}, i16 {count}");
            assert_eq!(call("fshl", &args), u64::from(joined << distance >> 16));
            assert_eq!(call("fshr", &args), u64::from((joined >> distance) as u16));
        }
        let reversed = call("bitreverse", &format!("i16 {a}"));
        assert_eq!(reversed, (a as u16).reverse_bits().into());
        let absolute = call("abs", &format!("i16 {a}, i1 false"));
        assert_eq!(absolute, a.unsigned_abs().into());
    }
}

#[test]
fn each_float_is_in_one_class() {
    let signalling = f64::from_bits(0x7ff0_0000_0000_0001);
    let tiny = f64::from_bits(1);
    // These are in the order of the bits of the intrinsic's mask.
    let examples = [
        signalling,
        f64::NAN,
        f64::NEG_INFINITY,
        -1.0,
        -tiny,
        -0.0,
        0.0,
        tiny,
        f64::MAX,
        f64::INFINITY,
    ];
    for (class, example) in examples.iter().enumerate() {
        for mask in (0..10).map(|bit| 1 << bit).chain([0x204, 0x108, 0x3fc]) {
            let body = format!(
                "%r = call i1 @llvm.is.fpclass.f64(double 0x{:016X}, i32 {mask})",
                example.to_bits()
            );
            assert_eq!(fold("i1", &body), mask >> class & 1, "{body}");
        }
    }
}

#[test]
fn lanes_are_rearranged() {
    let body = "%v = bitcast i64 1125912791875585 to <4 x i16>
        %s = shufflevector <4 x i16> %v, <4 x i16> splat (i16 9), <2 x i32> <i32 3, i32 4>
        %t = add <2 x i16> %s, <i16 1, i16 0>
        %r = bitcast <2 x i16> %t to i32";
    assert_eq!(fold("i32", body), 0x0009_0005);
}
