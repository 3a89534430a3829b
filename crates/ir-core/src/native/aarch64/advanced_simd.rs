//! The Advanced SIMD instructions, in groups that share a format.
//!
//! A mnemonic that has several formats is told apart by a word after a dot, as in `dup.lane`.

use super::group::Group;
use super::group::Role::*;
use super::group::SizeField::*;

// The common sets of arrangements.
const ANY: &str = "8b 16b 4h 8h 2s 4s 2d b h s d";
const VECTORS: &str = "8b 16b 4h 8h 2s 4s 2d";
const WITH_D: &str = "8b 16b 4h 8h 2s 4s 2d d";
const NARROW: &str = "8b 16b 4h 8h 2s 4s";
const BYTES: &str = "8b 16b";
const LOW: &str = "8b 4h 2s";
const LOW_OR_S: &str = "8b 4h 2s s";
const HIGH: &str = "16b 8h 4s";
const ACROSS: &str = "8b 16b 4h 8h 4s";
const FIXED_POINT: &str = "4h 8h 2s 4s h s";
const FLOATS: &str = "2s 4s 2d s d";
const FLOAT_VECTORS: &str = "2s 4s 2d";

#[rustfmt::skip]
pub(super) const GROUPS: &[Group] = &[
    // Integer arithmetic and logic.
    Group { size: Size, operands: &[Vd, Vn, Vm], rows: &[
        ("add", 0x0e20_8400, WITH_D),
        ("sub", 0x2e20_8400, WITH_D),
        ("mul", 0x0e20_9c00, NARROW),
        ("pmul", 0x2e20_9c00, BYTES),
        ("and", 0x0e20_1c00, BYTES),
        ("bic", 0x0e60_1c00, BYTES),
        ("orr", 0x0ea0_1c00, BYTES),
        ("eor", 0x2e20_1c00, BYTES),
        ("cmeq", 0x2e20_8c00, VECTORS),
        ("cmtst", 0x0e20_8c00, VECTORS),
        ("cmgt", 0x0e20_3400, VECTORS),
        ("cmge", 0x0e20_3c00, VECTORS),
        ("cmhi", 0x2e20_3400, VECTORS),
        ("cmhs", 0x2e20_3c00, VECTORS),
        ("shadd", 0x0e20_0400, NARROW),
        ("uhadd", 0x2e20_0400, NARROW),
        ("srhadd", 0x0e20_1400, NARROW),
        ("urhadd", 0x2e20_1400, NARROW),
        ("shsub", 0x0e20_2400, NARROW),
        ("uhsub", 0x2e20_2400, NARROW),
        ("sqadd", 0x0e20_0c00, ANY),
        ("uqadd", 0x2e20_0c00, ANY),
        ("sqsub", 0x0e20_2c00, ANY),
        ("uqsub", 0x2e20_2c00, ANY),
        ("sshl", 0x0e20_4400, WITH_D),
        ("ushl", 0x2e20_4400, WITH_D),
        ("srshl", 0x0e20_5400, WITH_D),
        ("urshl", 0x2e20_5400, WITH_D),
        ("sqshl", 0x0e20_4c00, ANY),
        ("uqshl", 0x2e20_4c00, ANY),
        ("sqrshl", 0x0e20_5c00, ANY),
        ("uqrshl", 0x2e20_5c00, ANY),
        ("smax", 0x0e20_6400, NARROW),
        ("umax", 0x2e20_6400, NARROW),
        ("smin", 0x0e20_6c00, NARROW),
        ("umin", 0x2e20_6c00, NARROW),
        ("sabd", 0x0e20_7400, NARROW),
        ("uabd", 0x2e20_7400, NARROW),
        ("smaxp", 0x0e20_a400, NARROW),
        ("umaxp", 0x2e20_a400, NARROW),
        ("sminp", 0x0e20_ac00, NARROW),
        ("uminp", 0x2e20_ac00, NARROW),
        ("addp", 0x0e20_bc00, VECTORS),
        ("sqdmulh", 0x0e20_b400, FIXED_POINT),
        ("sqrdmulh", 0x2e20_b400, FIXED_POINT),
    ] },

    // Permutations.
    Group { size: Size, operands: &[Vd, Vn, Vm], rows: &[
        ("uzp1", 0x0e00_1800, VECTORS),
        ("trn1", 0x0e00_2800, VECTORS),
        ("zip1", 0x0e00_3800, VECTORS),
        ("uzp2", 0x0e00_5800, VECTORS),
        ("trn2", 0x0e00_6800, VECTORS),
        ("zip2", 0x0e00_7800, VECTORS),
        ("tbl", 0x0e00_0000, BYTES),
    ] },
    Group { size: Size, operands: &[Vd, Vn, Vm, Immediate { field: 11, max: 15 }], rows: &[
        ("ext", 0x2e00_0000, "16b"),
    ] },
    Group { size: Size, operands: &[Vd, Vn, Vm, Immediate { field: 11, max: 7 }], rows: &[
        ("ext", 0x2e00_0000, "8b"),
    ] },

    // Arithmetic whose result has wider or narrower lanes. A `2` takes the high halves.
    Group { size: Size, operands: &[Vd, Vn, Vm], rows: &[
        ("smull", 0x0e20_c000, LOW),
        ("umull", 0x2e20_c000, LOW),
        ("smull2", 0x0e20_c000, HIGH),
        ("umull2", 0x2e20_c000, HIGH),
        ("sqdmull", 0x0e20_d000, "4h 2s s"),
        ("pmull", 0x0e20_e000, "8b"),
        ("addhn", 0x0e20_4000, LOW),
        ("raddhn", 0x2e20_4000, LOW),
        ("subhn", 0x0e20_6000, LOW),
        ("rsubhn", 0x2e20_6000, LOW),
    ] },

    // Those that also read their result.
    Group { size: Size, operands: &[Vd, Tied, Vn, Vm], rows: &[
        ("bsl", 0x2e60_1c00, BYTES),
        ("tbx", 0x0e00_1000, BYTES),
        ("sqrdmlah", 0x2e00_8400, FIXED_POINT),
        ("sqrdmlsh", 0x2e00_8c00, FIXED_POINT),
        ("sdot", 0x0e80_9400, BYTES),
        ("udot", 0x2e80_9400, BYTES),
        ("fcmla.rot0", 0x2e00_c400, FLOAT_VECTORS),
        ("fcmla.rot90", 0x2e00_cc00, FLOAT_VECTORS),
        ("fcmla.rot180", 0x2e00_d400, FLOAT_VECTORS),
        ("fcmla.rot270", 0x2e00_dc00, FLOAT_VECTORS),
    ] },
    Group { size: Size, operands: &[Vd, Tied, Vn], rows: &[
        ("suqadd", 0x0e20_3800, ANY),
        ("usqadd", 0x2e20_3800, ANY),
        ("sqxtn2", 0x0e21_4800, HIGH),
        ("sqxtun2", 0x2e21_2800, HIGH),
    ] },

    // Integer operations on one register.
    Group { size: Size, operands: &[Vd, Vn], rows: &[
        ("mvn", 0x2e20_5800, BYTES),
        ("neg", 0x2e20_b800, WITH_D),
        ("abs", 0x0e20_b800, WITH_D),
        ("sqabs", 0x0e20_7800, ANY),
        ("sqneg", 0x2e20_7800, ANY),
        ("cnt", 0x0e20_5800, BYTES),
        ("rbit", 0x2e60_5800, BYTES),
        ("cls", 0x0e20_4800, NARROW),
        ("clz", 0x2e20_4800, NARROW),
        ("rev16", 0x0e20_1800, BYTES),
        ("rev32", 0x2e20_0800, "16b 8h"),
        ("rev64", 0x0e20_0800, NARROW),
        ("cmeq.zero", 0x0e20_9800, VECTORS),
        ("cmgt.zero", 0x0e20_8800, VECTORS),
        ("cmge.zero", 0x2e20_8800, VECTORS),
        ("cmlt.zero", 0x0e20_a800, VECTORS),
        ("cmle.zero", 0x2e20_9800, VECTORS),
        ("xtn", 0x0e21_2800, LOW),
        ("sqxtn", 0x0e21_4800, LOW_OR_S),
        ("uqxtn", 0x2e21_4800, LOW_OR_S),
        ("sqxtun", 0x2e21_2800, LOW_OR_S),
        ("saddlp", 0x0e20_2800, NARROW),
        ("uaddlp", 0x2e20_2800, NARROW),
        ("addv", 0x0e31_b800, ACROSS),
        ("saddlv", 0x0e30_3800, ACROSS),
        ("uaddlv", 0x2e30_3800, ACROSS),
        ("smaxv", 0x0e30_a800, ACROSS),
        ("umaxv", 0x2e30_a800, ACROSS),
        ("sminv", 0x0e31_a800, ACROSS),
        ("uminv", 0x2e31_a800, ACROSS),
    ] },

    // Shifts by a constant, and conversions to and from fixed point.
    Group { size: Immh, operands: &[Vd, Vn, Left], rows: &[
        ("shl", 0x0f00_5400, VECTORS),
        ("sqshlu", 0x2f00_6400, ANY),
        ("sshll", 0x0f00_a400, LOW),
        ("ushll", 0x2f00_a400, LOW),
        ("sshll2", 0x0f00_a400, HIGH),
        ("ushll2", 0x2f00_a400, HIGH),
    ] },
    Group { size: Immh, operands: &[Vd, Vn, Right], rows: &[
        ("sshr", 0x0f00_0400, VECTORS),
        ("ushr", 0x2f00_0400, VECTORS),
        ("rshrn", 0x0f00_8c00, LOW),
        ("sqshrn", 0x0f00_9400, LOW_OR_S),
        ("uqshrn", 0x2f00_9400, LOW_OR_S),
        ("sqrshrn", 0x0f00_9c00, LOW_OR_S),
        ("uqrshrn", 0x2f00_9c00, LOW_OR_S),
        ("sqshrun", 0x2f00_8400, LOW_OR_S),
        ("sqrshrun", 0x2f00_8c00, LOW_OR_S),
        ("scvtf.fixed", 0x0f00_e400, FLOATS),
        ("ucvtf.fixed", 0x2f00_e400, FLOATS),
        ("fcvtzs.fixed", 0x0f00_fc00, FLOATS),
        ("fcvtzu.fixed", 0x2f00_fc00, FLOATS),
    ] },
    Group { size: Immh, operands: &[Vd, Tied, Vn, Left], rows: &[
        ("sli", 0x2f00_5400, WITH_D),
    ] },
    Group { size: Immh, operands: &[Vd, Tied, Vn, Right], rows: &[
        ("sri", 0x2f00_4400, WITH_D),
    ] },

    // Moves of lanes.
    Group { size: Imm5, operands: &[Vd, Rn], rows: &[
        ("dup", 0x0e00_0c00, VECTORS),
    ] },
    Group { size: Imm5, operands: &[Vd, Vn, Index], rows: &[
        ("dup.lane", 0x0e00_0400, ANY),
    ] },
    Group { size: Element, operands: &[Rd, Vn, Index], rows: &[
        ("umov", 0x0e00_3c00, "b h s"),
        ("umov", 0x4e00_3c00, "d"),
    ] },
    Group { size: Element, operands: &[Vd, Tied, Index, Rn], rows: &[
        ("ins", 0x4e00_1c00, "b h s d"),
    ] },
    Group { size: Element, operands: &[Vd, Tied, Index, Vn, SourceIndex], rows: &[
        ("ins.lane", 0x6e00_0400, "b h s d"),
    ] },

    // Floating point.
    Group { size: Sz, operands: &[Vd, Vn, Vm], rows: &[
        ("fadd", 0x0e20_d400, FLOAT_VECTORS),
        ("fsub", 0x0ea0_d400, FLOAT_VECTORS),
        ("fmul", 0x2e20_dc00, FLOAT_VECTORS),
        ("fdiv", 0x2e20_fc00, FLOAT_VECTORS),
        ("fmulx", 0x0e20_dc00, FLOATS),
        ("fabd", 0x2ea0_d400, FLOATS),
        ("fmax", 0x0e20_f400, FLOAT_VECTORS),
        ("fmin", 0x0ea0_f400, FLOAT_VECTORS),
        ("fmaxnm", 0x0e20_c400, FLOAT_VECTORS),
        ("fminnm", 0x0ea0_c400, FLOAT_VECTORS),
        ("faddp", 0x2e20_d400, FLOAT_VECTORS),
        ("fmaxp", 0x2e20_f400, FLOAT_VECTORS),
        ("fminp", 0x2ea0_f400, FLOAT_VECTORS),
        ("fmaxnmp", 0x2e20_c400, FLOAT_VECTORS),
        ("fminnmp", 0x2ea0_c400, FLOAT_VECTORS),
        ("fcmeq", 0x0e20_e400, FLOAT_VECTORS),
        ("fcmge", 0x2e20_e400, FLOAT_VECTORS),
        ("fcmgt", 0x2ea0_e400, FLOAT_VECTORS),
        ("facge", 0x2e20_ec00, FLOATS),
        ("facgt", 0x2ea0_ec00, FLOATS),
        ("frecps", 0x0e20_fc00, FLOATS),
        ("frsqrts", 0x0ea0_fc00, FLOATS),
    ] },
    Group { size: Size, operands: &[Vd, Vn, Vm], rows: &[
        ("fcadd.rot90", 0x2e00_e400, FLOAT_VECTORS),
        ("fcadd.rot270", 0x2e00_f400, FLOAT_VECTORS),
    ] },
    Group { size: Sz, operands: &[Vd, Tied, Vn, Vm], rows: &[
        ("fmla", 0x0e20_cc00, FLOAT_VECTORS),
    ] },
    Group { size: Sz, operands: &[Vd, Vn], rows: &[
        ("fabs", 0x0ea0_f800, FLOAT_VECTORS),
        ("fneg", 0x2ea0_f800, FLOAT_VECTORS),
        ("fsqrt", 0x2ea1_f800, FLOAT_VECTORS),
        ("frintn", 0x0e21_8800, FLOAT_VECTORS),
        ("frintm", 0x0e21_9800, FLOAT_VECTORS),
        ("frintp", 0x0ea1_8800, FLOAT_VECTORS),
        ("frintz", 0x0ea1_9800, FLOAT_VECTORS),
        ("frinta", 0x2e21_8800, FLOAT_VECTORS),
        ("frintx", 0x2e21_9800, FLOAT_VECTORS),
        ("frinti", 0x2ea1_9800, FLOAT_VECTORS),
        ("fcvtns", 0x0e21_a800, FLOAT_VECTORS),
        ("fcvtnu", 0x2e21_a800, FLOAT_VECTORS),
        ("fcvtms", 0x0e21_b800, FLOAT_VECTORS),
        ("fcvtmu", 0x2e21_b800, FLOAT_VECTORS),
        ("fcvtas", 0x0e21_c800, FLOAT_VECTORS),
        ("fcvtau", 0x2e21_c800, FLOAT_VECTORS),
        ("fcvtps", 0x0ea1_a800, FLOAT_VECTORS),
        ("fcvtpu", 0x2ea1_a800, FLOAT_VECTORS),
        ("fcvtzs", 0x0ea1_b800, FLOAT_VECTORS),
        ("fcvtzu", 0x2ea1_b800, FLOAT_VECTORS),
        ("scvtf", 0x0e21_d800, FLOAT_VECTORS),
        ("ucvtf", 0x2e21_d800, FLOAT_VECTORS),
        ("frecpe", 0x0ea1_d800, FLOATS),
        ("frsqrte", 0x2ea1_d800, FLOATS),
        ("frecpx", 0x0ea1_f800, "s d"),
        ("urecpe", 0x0ea1_c800, "2s 4s"),
        ("ursqrte", 0x2ea1_c800, "2s 4s"),
        ("fmaxv", 0x2e30_f800, "4s"),
        ("fminv", 0x2eb0_f800, "4s"),
        ("fmaxnmv", 0x2e30_c800, "4s"),
        ("fminnmv", 0x2eb0_c800, "4s"),
    ] },
    Group { size: Fixed, operands: &[Vd, Vn], rows: &[
        ("fcvtl", 0x0e21_7800, "4h"),
        ("fcvtl", 0x0e61_7800, "2s"),
        ("fcvtn", 0x0e21_6800, "4h"),
        ("fcvtn", 0x0e61_6800, "2s"),
        ("fcvtxn", 0x2e61_6800, "2s"),
        ("fcvtxn", 0x7e61_6800, "s"),
    ] },

    // Conversions of one float into a general register.
    Group { size: Ftype, operands: &[Wd, Vn], rows: &[
        ("fcvtns.w", 0x1e20_0000, "s d"),
        ("fcvtnu.w", 0x1e21_0000, "s d"),
        ("fcvtms.w", 0x1e30_0000, "s d"),
        ("fcvtmu.w", 0x1e31_0000, "s d"),
        ("fcvtas.w", 0x1e24_0000, "s d"),
        ("fcvtau.w", 0x1e25_0000, "s d"),
        ("fcvtps.w", 0x1e28_0000, "s d"),
        ("fcvtpu.w", 0x1e29_0000, "s d"),
        ("fcvtzs.w", 0x1e38_0000, "s d"),
        ("fcvtzu.w", 0x1e39_0000, "s d"),
    ] },
    Group { size: Ftype, operands: &[Xd, Vn], rows: &[
        ("fcvtns.x", 0x9e20_0000, "s d"),
        ("fcvtnu.x", 0x9e21_0000, "s d"),
        ("fcvtms.x", 0x9e30_0000, "s d"),
        ("fcvtmu.x", 0x9e31_0000, "s d"),
        ("fcvtas.x", 0x9e24_0000, "s d"),
        ("fcvtau.x", 0x9e25_0000, "s d"),
        ("fcvtps.x", 0x9e28_0000, "s d"),
        ("fcvtpu.x", 0x9e29_0000, "s d"),
        ("fcvtzs.x", 0x9e38_0000, "s d"),
        ("fcvtzu.x", 0x9e39_0000, "s d"),
    ] },

    // Cryptography.
    Group { size: Fixed, operands: &[Vd, Vn], rows: &[
        ("aesmc", 0x4e28_6800, "16b"),
        ("aesimc", 0x4e28_7800, "16b"),
        ("sha1h", 0x5e28_0800, "s"),
    ] },
    Group { size: Fixed, operands: &[Vd, Tied, Vn], rows: &[
        ("aese", 0x4e28_4800, "16b"),
        ("aesd", 0x4e28_5800, "16b"),
        ("sha1su1", 0x5e28_1800, "4s"),
        ("sha256su0", 0x5e28_2800, "4s"),
        ("sha512su0", 0xcec0_8000, "2d"),
    ] },
    Group { size: Fixed, operands: &[Vd, Tied, Vn, Vm], rows: &[
        ("sha1c", 0x5e00_0000, "4s"),
        ("sha1p", 0x5e00_1000, "4s"),
        ("sha1m", 0x5e00_2000, "4s"),
        ("sha1su0", 0x5e00_3000, "4s"),
        ("sha256h", 0x5e00_4000, "4s"),
        ("sha256h2", 0x5e00_5000, "4s"),
        ("sha256su1", 0x5e00_6000, "4s"),
        ("sha512h", 0xce60_8000, "2d"),
        ("sha512h2", 0xce60_8400, "2d"),
        ("sha512su1", 0xce60_8800, "2d"),
    ] },
    Group { size: Fixed, operands: &[Vd, Vn, Vm], rows: &[
        ("pmull", 0x0ee0_e000, "d"),
        ("rax1", 0xce60_8c00, "2d"),
    ] },
    Group { size: Fixed, operands: &[Vd, Vn, Vm, Va], rows: &[
        ("eor3", 0xce00_0000, "16b"),
        ("bcax", 0xce20_0000, "16b"),
    ] },
    Group { size: Fixed, operands: &[Vd, Vn, Vm, Immediate { field: 10, max: 63 }], rows: &[
        ("xar", 0xce80_0000, "2d"),
    ] },
];
