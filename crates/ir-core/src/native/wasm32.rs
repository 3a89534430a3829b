//! The native instructions of Wasm: those of `simd128` that do not access memory.
//!
//! An encoding is the number that follows [`PREFIX`]. Each immediate is one more byte, and the
//! other arguments come from the operand stack in order. A scalar result is zero-extended.

use super::{Kind, Native, NativeOperand};
use crate::Type;
use crate::target::Extension;

/// The byte that begins every SIMD instruction.
pub const PREFIX: u8 = 0xfd;

const V128: NativeOperand = NativeOperand::new(Kind::Vector, 0);
const BOOL: NativeOperand = scalar(Type::BOOL);
const I8: NativeOperand = scalar(Type::I8);
const I16: NativeOperand = scalar(Type::I16);
const I32: NativeOperand = scalar(Type::I32);
const I64: NativeOperand = scalar(Type::I64);
const F32: NativeOperand = scalar(Type::F32);
const F64: NativeOperand = scalar(Type::F64);
const LANE_OF_2: NativeOperand = lane_of(2);
const LANE_OF_4: NativeOperand = lane_of(4);
const LANE_OF_8: NativeOperand = lane_of(8);
const LANE_OF_16: NativeOperand = lane_of(16);

/// Two vectors, and for each byte of the result an index into their 32 bytes.
const SHUFFLE_ARGS: [NativeOperand; 18] = {
    let mut args = [lane_of(32); 18];
    args[0] = V128;
    args[1] = V128;
    args
};

/// The type of an instruction's one result.
pub fn result_type(native: &Native) -> Type {
    match native.results[0].kind {
        Kind::Scalar(ty) => ty,
        _ => Type::V128,
    }
}

const fn scalar(ty: Type) -> NativeOperand {
    NativeOperand::new(Kind::Scalar(ty), 0)
}

const fn lane_of(count: u64) -> NativeOperand {
    NativeOperand::new(Kind::Immediate(count - 1), 0)
}

const fn simd(
    name: &'static str,
    results: &'static [NativeOperand],
    args: &'static [NativeOperand],
    opcode: u32,
) -> Native {
    Native::new(name, results, args, opcode).of(Extension::Simd128)
}

const fn unary(name: &'static str, opcode: u32) -> Native {
    simd(name, &[V128], &[V128], opcode)
}

const fn binary(name: &'static str, opcode: u32) -> Native {
    simd(name, &[V128], &[V128; 2], opcode)
}

/// The count is taken modulo the width of a lane.
const fn shift(name: &'static str, opcode: u32) -> Native {
    simd(name, &[V128], &[V128, I32], opcode)
}

const fn test(name: &'static str, opcode: u32) -> Native {
    simd(name, &[BOOL], &[V128], opcode)
}

const fn bitmask(name: &'static str, opcode: u32) -> Native {
    simd(name, &[I32], &[V128], opcode)
}

natives! {
    // Moving lanes.
    I8X16_SHUFFLE = simd("i8x16.shuffle", &[V128], &SHUFFLE_ARGS, 0x0d);
    I8X16_SWIZZLE = binary("i8x16.swizzle", 0x0e);
    I8X16_SPLAT = simd("i8x16.splat", &[V128], &[I8], 0x0f);
    I16X8_SPLAT = simd("i16x8.splat", &[V128], &[I16], 0x10);
    I32X4_SPLAT = simd("i32x4.splat", &[V128], &[I32], 0x11);
    I64X2_SPLAT = simd("i64x2.splat", &[V128], &[I64], 0x12);
    F32X4_SPLAT = simd("f32x4.splat", &[V128], &[F32], 0x13);
    F64X2_SPLAT = simd("f64x2.splat", &[V128], &[F64], 0x14);
    I8X16_EXTRACT_LANE_U = simd("i8x16.extract_lane_u", &[I8], &[V128, LANE_OF_16], 0x16);
    I16X8_EXTRACT_LANE_U = simd("i16x8.extract_lane_u", &[I16], &[V128, LANE_OF_8], 0x19);
    I32X4_EXTRACT_LANE = simd("i32x4.extract_lane", &[I32], &[V128, LANE_OF_4], 0x1b);
    I64X2_EXTRACT_LANE = simd("i64x2.extract_lane", &[I64], &[V128, LANE_OF_2], 0x1d);
    F32X4_EXTRACT_LANE = simd("f32x4.extract_lane", &[F32], &[V128, LANE_OF_4], 0x1f);
    F64X2_EXTRACT_LANE = simd("f64x2.extract_lane", &[F64], &[V128, LANE_OF_2], 0x21);
    I8X16_REPLACE_LANE = simd("i8x16.replace_lane", &[V128], &[V128, I8, LANE_OF_16], 0x17);
    I16X8_REPLACE_LANE = simd("i16x8.replace_lane", &[V128], &[V128, I16, LANE_OF_8], 0x1a);
    I32X4_REPLACE_LANE = simd("i32x4.replace_lane", &[V128], &[V128, I32, LANE_OF_4], 0x1c);
    I64X2_REPLACE_LANE = simd("i64x2.replace_lane", &[V128], &[V128, I64, LANE_OF_2], 0x1e);
    F32X4_REPLACE_LANE = simd("f32x4.replace_lane", &[V128], &[V128, F32, LANE_OF_4], 0x20);
    F64X2_REPLACE_LANE = simd("f64x2.replace_lane", &[V128], &[V128, F64, LANE_OF_2], 0x22);

    // Logic, and tests of all lanes.
    V128_NOT = unary("v128.not", 0x4d);
    V128_AND = binary("v128.and", 0x4e);
    V128_ANDNOT = binary("v128.andnot", 0x4f);
    V128_OR = binary("v128.or", 0x50);
    V128_XOR = binary("v128.xor", 0x51);
    V128_BITSELECT = simd("v128.bitselect", &[V128], &[V128; 3], 0x52);
    V128_ANY_TRUE = test("v128.any_true", 0x53);
    I8X16_ALL_TRUE = test("i8x16.all_true", 0x63);
    I16X8_ALL_TRUE = test("i16x8.all_true", 0x83);
    I32X4_ALL_TRUE = test("i32x4.all_true", 0xa3);
    I64X2_ALL_TRUE = test("i64x2.all_true", 0xc3);
    I8X16_BITMASK = bitmask("i8x16.bitmask", 0x64);
    I16X8_BITMASK = bitmask("i16x8.bitmask", 0x84);
    I32X4_BITMASK = bitmask("i32x4.bitmask", 0xa4);
    I64X2_BITMASK = bitmask("i64x2.bitmask", 0xc4);

    // Comparisons.
    I8X16_EQ = binary("i8x16.eq", 0x23);
    I16X8_EQ = binary("i16x8.eq", 0x2d);
    I32X4_EQ = binary("i32x4.eq", 0x37);
    I64X2_EQ = binary("i64x2.eq", 0xd6);
    I8X16_NE = binary("i8x16.ne", 0x24);
    I16X8_NE = binary("i16x8.ne", 0x2e);
    I32X4_NE = binary("i32x4.ne", 0x38);
    I64X2_NE = binary("i64x2.ne", 0xd7);
    I8X16_LT_S = binary("i8x16.lt_s", 0x25);
    I16X8_LT_S = binary("i16x8.lt_s", 0x2f);
    I32X4_LT_S = binary("i32x4.lt_s", 0x39);
    I64X2_LT_S = binary("i64x2.lt_s", 0xd8);
    I8X16_LE_S = binary("i8x16.le_s", 0x29);
    I16X8_LE_S = binary("i16x8.le_s", 0x33);
    I32X4_LE_S = binary("i32x4.le_s", 0x3d);
    I64X2_LE_S = binary("i64x2.le_s", 0xda);
    I8X16_GT_S = binary("i8x16.gt_s", 0x27);
    I16X8_GT_S = binary("i16x8.gt_s", 0x31);
    I32X4_GT_S = binary("i32x4.gt_s", 0x3b);
    I64X2_GT_S = binary("i64x2.gt_s", 0xd9);
    I8X16_GE_S = binary("i8x16.ge_s", 0x2b);
    I16X8_GE_S = binary("i16x8.ge_s", 0x35);
    I32X4_GE_S = binary("i32x4.ge_s", 0x3f);
    I64X2_GE_S = binary("i64x2.ge_s", 0xdb);
    I8X16_LT_U = binary("i8x16.lt_u", 0x26);
    I16X8_LT_U = binary("i16x8.lt_u", 0x30);
    I32X4_LT_U = binary("i32x4.lt_u", 0x3a);
    I8X16_LE_U = binary("i8x16.le_u", 0x2a);
    I16X8_LE_U = binary("i16x8.le_u", 0x34);
    I32X4_LE_U = binary("i32x4.le_u", 0x3e);
    I8X16_GT_U = binary("i8x16.gt_u", 0x28);
    I16X8_GT_U = binary("i16x8.gt_u", 0x32);
    I32X4_GT_U = binary("i32x4.gt_u", 0x3c);
    I8X16_GE_U = binary("i8x16.ge_u", 0x2c);
    I16X8_GE_U = binary("i16x8.ge_u", 0x36);
    I32X4_GE_U = binary("i32x4.ge_u", 0x40);
    F32X4_EQ = binary("f32x4.eq", 0x41);
    F64X2_EQ = binary("f64x2.eq", 0x47);
    F32X4_NE = binary("f32x4.ne", 0x42);
    F64X2_NE = binary("f64x2.ne", 0x48);
    F32X4_LT = binary("f32x4.lt", 0x43);
    F64X2_LT = binary("f64x2.lt", 0x49);
    F32X4_LE = binary("f32x4.le", 0x45);
    F64X2_LE = binary("f64x2.le", 0x4b);
    F32X4_GT = binary("f32x4.gt", 0x44);
    F64X2_GT = binary("f64x2.gt", 0x4a);
    F32X4_GE = binary("f32x4.ge", 0x46);
    F64X2_GE = binary("f64x2.ge", 0x4c);

    // Integer arithmetic.
    I8X16_ABS = unary("i8x16.abs", 0x60);
    I16X8_ABS = unary("i16x8.abs", 0x80);
    I32X4_ABS = unary("i32x4.abs", 0xa0);
    I64X2_ABS = unary("i64x2.abs", 0xc0);
    I8X16_NEG = unary("i8x16.neg", 0x61);
    I16X8_NEG = unary("i16x8.neg", 0x81);
    I32X4_NEG = unary("i32x4.neg", 0xa1);
    I64X2_NEG = unary("i64x2.neg", 0xc1);
    I8X16_POPCNT = unary("i8x16.popcnt", 0x62);
    I8X16_ADD = binary("i8x16.add", 0x6e);
    I16X8_ADD = binary("i16x8.add", 0x8e);
    I32X4_ADD = binary("i32x4.add", 0xae);
    I64X2_ADD = binary("i64x2.add", 0xce);
    I8X16_SUB = binary("i8x16.sub", 0x71);
    I16X8_SUB = binary("i16x8.sub", 0x91);
    I32X4_SUB = binary("i32x4.sub", 0xb1);
    I64X2_SUB = binary("i64x2.sub", 0xd1);
    I16X8_MUL = binary("i16x8.mul", 0x95);
    I32X4_MUL = binary("i32x4.mul", 0xb5);
    I64X2_MUL = binary("i64x2.mul", 0xd5);
    I8X16_ADD_SAT_S = binary("i8x16.add_sat_s", 0x6f);
    I16X8_ADD_SAT_S = binary("i16x8.add_sat_s", 0x8f);
    I8X16_ADD_SAT_U = binary("i8x16.add_sat_u", 0x70);
    I16X8_ADD_SAT_U = binary("i16x8.add_sat_u", 0x90);
    I8X16_SUB_SAT_S = binary("i8x16.sub_sat_s", 0x72);
    I16X8_SUB_SAT_S = binary("i16x8.sub_sat_s", 0x92);
    I8X16_SUB_SAT_U = binary("i8x16.sub_sat_u", 0x73);
    I16X8_SUB_SAT_U = binary("i16x8.sub_sat_u", 0x93);
    I8X16_AVGR_U = binary("i8x16.avgr_u", 0x7b);
    I16X8_AVGR_U = binary("i16x8.avgr_u", 0x9b);
    I8X16_MIN_S = binary("i8x16.min_s", 0x76);
    I16X8_MIN_S = binary("i16x8.min_s", 0x96);
    I32X4_MIN_S = binary("i32x4.min_s", 0xb6);
    I8X16_MIN_U = binary("i8x16.min_u", 0x77);
    I16X8_MIN_U = binary("i16x8.min_u", 0x97);
    I32X4_MIN_U = binary("i32x4.min_u", 0xb7);
    I8X16_MAX_S = binary("i8x16.max_s", 0x78);
    I16X8_MAX_S = binary("i16x8.max_s", 0x98);
    I32X4_MAX_S = binary("i32x4.max_s", 0xb8);
    I8X16_MAX_U = binary("i8x16.max_u", 0x79);
    I16X8_MAX_U = binary("i16x8.max_u", 0x99);
    I32X4_MAX_U = binary("i32x4.max_u", 0xb9);
    I8X16_SHL = shift("i8x16.shl", 0x6b);
    I16X8_SHL = shift("i16x8.shl", 0x8b);
    I32X4_SHL = shift("i32x4.shl", 0xab);
    I64X2_SHL = shift("i64x2.shl", 0xcb);
    I8X16_SHR_S = shift("i8x16.shr_s", 0x6c);
    I16X8_SHR_S = shift("i16x8.shr_s", 0x8c);
    I32X4_SHR_S = shift("i32x4.shr_s", 0xac);
    I64X2_SHR_S = shift("i64x2.shr_s", 0xcc);
    I8X16_SHR_U = shift("i8x16.shr_u", 0x6d);
    I16X8_SHR_U = shift("i16x8.shr_u", 0x8d);
    I32X4_SHR_U = shift("i32x4.shr_u", 0xad);
    I64X2_SHR_U = shift("i64x2.shr_u", 0xcd);
    I16X8_Q15MULR_SAT_S = binary("i16x8.q15mulr_sat_s", 0x82);

    // Floating-point arithmetic.
    F32X4_ABS = unary("f32x4.abs", 0xe0);
    F64X2_ABS = unary("f64x2.abs", 0xec);
    F32X4_NEG = unary("f32x4.neg", 0xe1);
    F64X2_NEG = unary("f64x2.neg", 0xed);
    F32X4_SQRT = unary("f32x4.sqrt", 0xe3);
    F64X2_SQRT = unary("f64x2.sqrt", 0xef);
    F32X4_CEIL = unary("f32x4.ceil", 0x67);
    F64X2_CEIL = unary("f64x2.ceil", 0x74);
    F32X4_FLOOR = unary("f32x4.floor", 0x68);
    F64X2_FLOOR = unary("f64x2.floor", 0x75);
    F32X4_TRUNC = unary("f32x4.trunc", 0x69);
    F64X2_TRUNC = unary("f64x2.trunc", 0x7a);
    F32X4_NEAREST = unary("f32x4.nearest", 0x6a);
    F64X2_NEAREST = unary("f64x2.nearest", 0x94);
    F32X4_ADD = binary("f32x4.add", 0xe4);
    F64X2_ADD = binary("f64x2.add", 0xf0);
    F32X4_SUB = binary("f32x4.sub", 0xe5);
    F64X2_SUB = binary("f64x2.sub", 0xf1);
    F32X4_MUL = binary("f32x4.mul", 0xe6);
    F64X2_MUL = binary("f64x2.mul", 0xf2);
    F32X4_DIV = binary("f32x4.div", 0xe7);
    F64X2_DIV = binary("f64x2.div", 0xf3);
    F32X4_MIN = binary("f32x4.min", 0xe8);
    F64X2_MIN = binary("f64x2.min", 0xf4);
    F32X4_MAX = binary("f32x4.max", 0xe9);
    F64X2_MAX = binary("f64x2.max", 0xf5);
    F32X4_PMIN = binary("f32x4.pmin", 0xea);
    F64X2_PMIN = binary("f64x2.pmin", 0xf6);
    F32X4_PMAX = binary("f32x4.pmax", 0xeb);
    F64X2_PMAX = binary("f64x2.pmax", 0xf7);

    // Integer lanes that change their width.
    I16X8_EXTEND_LOW_I8X16_S = unary("i16x8.extend_low_i8x16_s", 0x87);
    I32X4_EXTEND_LOW_I16X8_S = unary("i32x4.extend_low_i16x8_s", 0xa7);
    I64X2_EXTEND_LOW_I32X4_S = unary("i64x2.extend_low_i32x4_s", 0xc7);
    I16X8_EXTEND_LOW_I8X16_U = unary("i16x8.extend_low_i8x16_u", 0x89);
    I32X4_EXTEND_LOW_I16X8_U = unary("i32x4.extend_low_i16x8_u", 0xa9);
    I64X2_EXTEND_LOW_I32X4_U = unary("i64x2.extend_low_i32x4_u", 0xc9);
    I16X8_EXTEND_HIGH_I8X16_S = unary("i16x8.extend_high_i8x16_s", 0x88);
    I32X4_EXTEND_HIGH_I16X8_S = unary("i32x4.extend_high_i16x8_s", 0xa8);
    I64X2_EXTEND_HIGH_I32X4_S = unary("i64x2.extend_high_i32x4_s", 0xc8);
    I16X8_EXTEND_HIGH_I8X16_U = unary("i16x8.extend_high_i8x16_u", 0x8a);
    I32X4_EXTEND_HIGH_I16X8_U = unary("i32x4.extend_high_i16x8_u", 0xaa);
    I64X2_EXTEND_HIGH_I32X4_U = unary("i64x2.extend_high_i32x4_u", 0xca);
    I16X8_EXTMUL_LOW_I8X16_S = binary("i16x8.extmul_low_i8x16_s", 0x9c);
    I32X4_EXTMUL_LOW_I16X8_S = binary("i32x4.extmul_low_i16x8_s", 0xbc);
    I64X2_EXTMUL_LOW_I32X4_S = binary("i64x2.extmul_low_i32x4_s", 0xdc);
    I16X8_EXTMUL_LOW_I8X16_U = binary("i16x8.extmul_low_i8x16_u", 0x9e);
    I32X4_EXTMUL_LOW_I16X8_U = binary("i32x4.extmul_low_i16x8_u", 0xbe);
    I64X2_EXTMUL_LOW_I32X4_U = binary("i64x2.extmul_low_i32x4_u", 0xde);
    I16X8_EXTMUL_HIGH_I8X16_S = binary("i16x8.extmul_high_i8x16_s", 0x9d);
    I32X4_EXTMUL_HIGH_I16X8_S = binary("i32x4.extmul_high_i16x8_s", 0xbd);
    I64X2_EXTMUL_HIGH_I32X4_S = binary("i64x2.extmul_high_i32x4_s", 0xdd);
    I16X8_EXTMUL_HIGH_I8X16_U = binary("i16x8.extmul_high_i8x16_u", 0x9f);
    I32X4_EXTMUL_HIGH_I16X8_U = binary("i32x4.extmul_high_i16x8_u", 0xbf);
    I64X2_EXTMUL_HIGH_I32X4_U = binary("i64x2.extmul_high_i32x4_u", 0xdf);
    I16X8_EXTADD_PAIRWISE_I8X16_S = unary("i16x8.extadd_pairwise_i8x16_s", 0x7c);
    I32X4_EXTADD_PAIRWISE_I16X8_S = unary("i32x4.extadd_pairwise_i16x8_s", 0x7e);
    I16X8_EXTADD_PAIRWISE_I8X16_U = unary("i16x8.extadd_pairwise_i8x16_u", 0x7d);
    I32X4_EXTADD_PAIRWISE_I16X8_U = unary("i32x4.extadd_pairwise_i16x8_u", 0x7f);
    I32X4_DOT_I16X8_S = binary("i32x4.dot_i16x8_s", 0xba);
    I8X16_NARROW_I16X8_S = binary("i8x16.narrow_i16x8_s", 0x65);
    I16X8_NARROW_I32X4_S = binary("i16x8.narrow_i32x4_s", 0x85);
    I8X16_NARROW_I16X8_U = binary("i8x16.narrow_i16x8_u", 0x66);
    I16X8_NARROW_I32X4_U = binary("i16x8.narrow_i32x4_u", 0x86);

    // Conversions.
    F32X4_CONVERT_I32X4_S = unary("f32x4.convert_i32x4_s", 0xfa);
    F32X4_CONVERT_I32X4_U = unary("f32x4.convert_i32x4_u", 0xfb);
    F64X2_CONVERT_LOW_I32X4_S = unary("f64x2.convert_low_i32x4_s", 0xfe);
    F64X2_CONVERT_LOW_I32X4_U = unary("f64x2.convert_low_i32x4_u", 0xff);
    I32X4_TRUNC_SAT_F32X4_S = unary("i32x4.trunc_sat_f32x4_s", 0xf8);
    I32X4_TRUNC_SAT_F32X4_U = unary("i32x4.trunc_sat_f32x4_u", 0xf9);
    I32X4_TRUNC_SAT_F64X2_S_ZERO = unary("i32x4.trunc_sat_f64x2_s_zero", 0xfc);
    I32X4_TRUNC_SAT_F64X2_U_ZERO = unary("i32x4.trunc_sat_f64x2_u_zero", 0xfd);
    F64X2_PROMOTE_LOW_F32X4 = unary("f64x2.promote_low_f32x4", 0x5f);
    F32X4_DEMOTE_F64X2_ZERO = unary("f32x4.demote_f64x2_zero", 0x5e);
}
