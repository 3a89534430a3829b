//! The native instructions of x86-64, with their encodings as in volume 2 of Intel's manual.
//!
//! Arguments are in the order of the LLVM intrinsic for the same instruction, if there is one.

mod encoding;
mod forms;

use encoding::*;
pub use encoding::{Encoding, field};
use forms::*;

use super::{Native, NativeOperand};
use crate::Type;
use crate::target::Extension::*;
use crate::target::x86_64::{RAX, RCX, RDI, RDX};

const EAX: NativeOperand = fixed(Type::I32, RAX);
const ECX: NativeOperand = fixed(Type::I32, RCX);
const EDX: NativeOperand = fixed(Type::I32, RDX);
const AT_RDI: NativeOperand = fixed(Type::I64, RDI);

/// A comparison of two strings whose lengths are in registers.
const fn with_lengths(name: &'static str, result: &'static [NativeOperand], opcode: u8) -> Native {
    Native::new(name, result, &[X, EAX, X_M, EDX, IMM8], op3a(P66, opcode)).of(Sse42)
}

/// A comparison of two strings that each end at a zero.
const fn terminated(name: &'static str, result: &'static [NativeOperand], opcode: u8) -> Native {
    Native::new(name, result, &[X, X_M, IMM8], op3a(P66, opcode)).of(Sse42)
}

natives! {
    // SSE and SSE2: floats.
    ADDPS = symmetric("addps", op(NP, 0x58));
    ADDPD = symmetric("addpd", op(P66, 0x58));
    MULPS = symmetric("mulps", op(NP, 0x59));
    MULPD = symmetric("mulpd", op(P66, 0x59));
    SUBPS = binary("subps", op(NP, 0x5c));
    SUBPD = binary("subpd", op(P66, 0x5c));
    DIVPS = binary("divps", op(NP, 0x5e));
    DIVPD = binary("divpd", op(P66, 0x5e));
    MINPS = binary("minps", op(NP, 0x5d));
    MINPD = binary("minpd", op(P66, 0x5d));
    MAXPS = binary("maxps", op(NP, 0x5f));
    MAXPD = binary("maxpd", op(P66, 0x5f));
    SQRTPS = unary("sqrtps", op(NP, 0x51));
    SQRTPD = unary("sqrtpd", op(P66, 0x51));
    ANDPS = symmetric("andps", op(NP, 0x54));
    ANDNPS = binary("andnps", op(NP, 0x55));
    ORPS = symmetric("orps", op(NP, 0x56));
    XORPS = symmetric("xorps", op(NP, 0x57));
    CMPPS = binary_imm("cmpps", op(NP, 0xc2));
    CMPPD = binary_imm("cmppd", op(P66, 0xc2));
    RCPPS = unary("rcpps", op(NP, 0x53));
    RSQRTPS = unary("rsqrtps", op(NP, 0x52));
    MINSS = lowest("minss", op(PF3, 0x5d));
    MINSD = lowest("minsd", op(PF2, 0x5d));
    MAXSS = lowest("maxss", op(PF3, 0x5f));
    MAXSD = lowest("maxsd", op(PF2, 0x5f));
    RCPSS = lowest("rcpss", op(PF3, 0x53));
    RSQRTSS = lowest("rsqrtss", op(PF3, 0x52));
    CMPSS = lowest_imm("cmpss", op(PF3, 0xc2));
    CMPSD = lowest_imm("cmpsd", op(PF2, 0xc2));

    // SSE and SSE2: conversions.
    CVTDQ2PS = unary("cvtdq2ps", op(NP, 0x5b));
    CVTPS2DQ = unary("cvtps2dq", op(P66, 0x5b));
    CVTTPS2DQ = unary("cvttps2dq", op(PF3, 0x5b));
    CVTPD2DQ = unary("cvtpd2dq", op(PF2, 0xe6));
    CVTTPD2DQ = unary("cvttpd2dq", op(P66, 0xe6));
    CVTPD2PS = unary("cvtpd2ps", op(P66, 0x5a));
    CVTDQ2PD = widening("cvtdq2pd", op(PF3, 0xe6));
    CVTPS2PD = widening("cvtps2pd", op(NP, 0x5a));
    CVTSD2SS = lowest("cvtsd2ss", op(PF2, 0x5a));
    CVTSS2SI_32 = Native::new("cvtss2si.32", &[R32], &[X_M], op(PF3, 0x2d));
    CVTSS2SI_64 = Native::new("cvtss2si.64", &[R64], &[X_M], op(PF3, 0x2d) | W);
    CVTTSS2SI_32 = Native::new("cvttss2si.32", &[R32], &[X_M], op(PF3, 0x2c));
    CVTTSS2SI_64 = Native::new("cvttss2si.64", &[R64], &[X_M], op(PF3, 0x2c) | W);
    CVTSD2SI_32 = Native::new("cvtsd2si.32", &[R32], &[X_M], op(PF2, 0x2d));
    CVTSD2SI_64 = Native::new("cvtsd2si.64", &[R64], &[X_M], op(PF2, 0x2d) | W);
    CVTTSD2SI_32 = Native::new("cvttsd2si.32", &[R32], &[X_M], op(PF2, 0x2c));
    CVTTSD2SI_64 = Native::new("cvttsd2si.64", &[R64], &[X_M], op(PF2, 0x2c) | W);

    // SSE2: integers.
    PADDB = symmetric("paddb", op(P66, 0xfc));
    PADDW = symmetric("paddw", op(P66, 0xfd));
    PADDD = symmetric("paddd", op(P66, 0xfe));
    PADDQ = symmetric("paddq", op(P66, 0xd4));
    PADDSB = symmetric("paddsb", op(P66, 0xec));
    PADDSW = symmetric("paddsw", op(P66, 0xed));
    PADDUSB = symmetric("paddusb", op(P66, 0xdc));
    PADDUSW = symmetric("paddusw", op(P66, 0xdd));
    PSUBB = binary("psubb", op(P66, 0xf8));
    PSUBW = binary("psubw", op(P66, 0xf9));
    PSUBD = binary("psubd", op(P66, 0xfa));
    PSUBQ = binary("psubq", op(P66, 0xfb));
    PSUBSB = binary("psubsb", op(P66, 0xe8));
    PSUBSW = binary("psubsw", op(P66, 0xe9));
    PSUBUSB = binary("psubusb", op(P66, 0xd8));
    PSUBUSW = binary("psubusw", op(P66, 0xd9));
    PMULLW = symmetric("pmullw", op(P66, 0xd5));
    PMULHW = symmetric("pmulhw", op(P66, 0xe5));
    PMULHUW = symmetric("pmulhuw", op(P66, 0xe4));
    PMULUDQ = symmetric("pmuludq", op(P66, 0xf4));
    PMADDWD = symmetric("pmaddwd", op(P66, 0xf5));
    PSADBW = symmetric("psadbw", op(P66, 0xf6));
    PAVGB = symmetric("pavgb", op(P66, 0xe0));
    PAVGW = symmetric("pavgw", op(P66, 0xe3));
    PMINUB = symmetric("pminub", op(P66, 0xda));
    PMAXUB = symmetric("pmaxub", op(P66, 0xde));
    PMINSW = symmetric("pminsw", op(P66, 0xea));
    PMAXSW = symmetric("pmaxsw", op(P66, 0xee));
    PAND = symmetric("pand", op(P66, 0xdb));
    POR = symmetric("por", op(P66, 0xeb));
    PXOR = symmetric("pxor", op(P66, 0xef));
    PCMPEQB = symmetric("pcmpeqb", op(P66, 0x74));
    PCMPEQW = symmetric("pcmpeqw", op(P66, 0x75));
    PCMPEQD = symmetric("pcmpeqd", op(P66, 0x76));
    PCMPGTB = binary("pcmpgtb", op(P66, 0x64));
    PCMPGTW = binary("pcmpgtw", op(P66, 0x65));
    PCMPGTD = binary("pcmpgtd", op(P66, 0x66));
    PANDN = binary("pandn", op(P66, 0xdf));

    // SSE2: shifts, by the low half of a vector or by an immediate.
    PSLLW = binary("psllw", op(P66, 0xf1));
    PSLLD = binary("pslld", op(P66, 0xf2));
    PSLLQ = binary("psllq", op(P66, 0xf3));
    PSRLW = binary("psrlw", op(P66, 0xd1));
    PSRLD = binary("psrld", op(P66, 0xd2));
    PSRLQ = binary("psrlq", op(P66, 0xd3));
    PSRAW = binary("psraw", op(P66, 0xe1));
    PSRAD = binary("psrad", op(P66, 0xe2));
    PSLLW_IMM = shift_imm("psllw.imm", op(P66, 0x71) | digit(6));
    PSLLD_IMM = shift_imm("pslld.imm", op(P66, 0x72) | digit(6));
    PSLLQ_IMM = shift_imm("psllq.imm", op(P66, 0x73) | digit(6));
    PSRLW_IMM = shift_imm("psrlw.imm", op(P66, 0x71) | digit(2));
    PSRLD_IMM = shift_imm("psrld.imm", op(P66, 0x72) | digit(2));
    PSRLQ_IMM = shift_imm("psrlq.imm", op(P66, 0x73) | digit(2));
    PSRAW_IMM = shift_imm("psraw.imm", op(P66, 0x71) | digit(4));
    PSRAD_IMM = shift_imm("psrad.imm", op(P66, 0x72) | digit(4));
    PSLLDQ = shift_imm("pslldq", op(P66, 0x73) | digit(7));
    PSRLDQ = shift_imm("psrldq", op(P66, 0x73) | digit(3));

    // SSE and SSE2: shuffles.
    PSHUFD = unary_imm("pshufd", op(P66, 0x70));
    PSHUFLW = unary_imm("pshuflw", op(PF2, 0x70));
    PSHUFHW = unary_imm("pshufhw", op(PF3, 0x70));
    SHUFPS = binary_imm("shufps", op(NP, 0xc6));
    SHUFPD = binary_imm("shufpd", op(P66, 0xc6));
    PUNPCKLBW = binary("punpcklbw", op(P66, 0x60));
    PUNPCKLWD = binary("punpcklwd", op(P66, 0x61));
    PUNPCKLDQ = binary("punpckldq", op(P66, 0x62));
    PUNPCKLQDQ = binary("punpcklqdq", op(P66, 0x6c));
    PUNPCKHBW = binary("punpckhbw", op(P66, 0x68));
    PUNPCKHWD = binary("punpckhwd", op(P66, 0x69));
    PUNPCKHDQ = binary("punpckhdq", op(P66, 0x6a));
    PUNPCKHQDQ = binary("punpckhqdq", op(P66, 0x6d));
    PACKSSWB = binary("packsswb", op(P66, 0x63));
    PACKSSDW = binary("packssdw", op(P66, 0x6b));
    PACKUSWB = binary("packuswb", op(P66, 0x67));
    MOVSS = Native::new("movss", &[X], &[TIED, X_RM], op(PF3, 0x10));
    MOVSD = Native::new("movsd", &[X], &[TIED, X_RM], op(PF2, 0x10));

    // SSE and SSE2: to and from general registers.
    MOVD_IN = Native::new("movd.in", &[X], &[R32_M], op(P66, 0x6e));
    MOVD_NARROW = Native::new("movd.narrow", &[X], &[NARROW_RM], op(P66, 0x6e));
    MOVQ_IN = Native::new("movq.in", &[X], &[R64_M], op(P66, 0x6e) | W);
    MOVD_OUT = Native::new("movd.out", &[NARROW_RM], &[X], op(P66, 0x7e));
    MOVQ_OUT = Native::new("movq.out", &[R64_RM], &[X], op(P66, 0x7e) | W);
    PEXTRW = Native::new("pextrw", &[NARROW], &[X_RM, IMM8], op(P66, 0xc5));
    PINSRW = Native::new("pinsrw", &[X], &[TIED, R16_M, IMM8], op(P66, 0xc4));
    PMOVMSKB = Native::new("pmovmskb", &[R32], &[X_RM], op(P66, 0xd7));
    MOVMSKPS = Native::new("movmskps", &[R32], &[X_RM], op(NP, 0x50));
    MOVMSKPD = Native::new("movmskpd", &[R32], &[X_RM], op(P66, 0x50));

    // Memory, and the state of the processor.
    MASKMOVDQU = store("maskmovdqu", &[X, X_RM, AT_RDI], op(P66, 0xf7));
    LDMXCSR = ordered("ldmxcsr", &[], &[MEMORY], op(NP, 0xae) | digit(2));
    STMXCSR = store("stmxcsr", &[MEMORY], op(NP, 0xae) | digit(3));
    LFENCE = ordered("lfence", &[], &[], op(NP, 0xae) | modrm(0xe8));
    MFENCE = ordered("mfence", &[], &[], op(NP, 0xae) | modrm(0xf0));
    SFENCE = ordered("sfence", &[], &[], op(NP, 0xae) | modrm(0xf8));
    CLFLUSH = ordered("clflush", &[], &[MEMORY], op(NP, 0xae) | digit(7));
    CLFLUSHOPT = ordered("clflushopt", &[], &[MEMORY], op(P66, 0xae) | digit(7));
    CLWB = ordered("clwb", &[], &[MEMORY], op(P66, 0xae) | digit(6));
    RDTSC = ordered("rdtsc", &[EAX, EDX], &[], bare(0x31));
    RDTSCP = ordered("rdtscp", &[EAX, EDX, ECX], &[], op(NP, 0x01) | modrm(0xf9));
    RDPMC = ordered("rdpmc", &[EAX, EDX], &[ECX], bare(0x33));
    XGETBV = ordered("xgetbv", &[EAX, EDX], &[ECX], op(NP, 0x01) | modrm(0xd0));
    RDPID = ordered("rdpid", &[R32_RM], &[], op(PF3, 0xc7) | digit(7));
    RDRAND_16 = ordered("rdrand.16", &[R16_RM, CARRY], &[], op(NP, 0xc7) | digit(6) | WORD);
    RDRAND_32 = ordered("rdrand.32", &[R32_RM, CARRY], &[], op(NP, 0xc7) | digit(6));
    RDRAND_64 = ordered("rdrand.64", &[R64_RM, CARRY], &[], op(NP, 0xc7) | digit(6) | W);
    RDSEED_16 = ordered("rdseed.16", &[R16_RM, CARRY], &[], op(NP, 0xc7) | digit(7) | WORD);
    RDSEED_32 = ordered("rdseed.32", &[R32_RM, CARRY], &[], op(NP, 0xc7) | digit(7));
    RDSEED_64 = ordered("rdseed.64", &[R64_RM, CARRY], &[], op(NP, 0xc7) | digit(7) | W);

    // SSE3.
    ADDSUBPS = binary("addsubps", op(PF2, 0xd0)).of(Sse3);
    ADDSUBPD = binary("addsubpd", op(P66, 0xd0)).of(Sse3);
    HADDPS = binary("haddps", op(PF2, 0x7c)).of(Sse3);
    HADDPD = binary("haddpd", op(P66, 0x7c)).of(Sse3);
    HSUBPS = binary("hsubps", op(PF2, 0x7d)).of(Sse3);
    HSUBPD = binary("hsubpd", op(P66, 0x7d)).of(Sse3);
    LDDQU = ordered("lddqu", &[X], &[MEMORY], op(PF2, 0xf0)).of(Sse3);

    // SSSE3.
    PSHUFB = binary("pshufb", op38(P66, 0x00)).of(Ssse3);
    PHADDW = binary("phaddw", op38(P66, 0x01)).of(Ssse3);
    PHADDD = binary("phaddd", op38(P66, 0x02)).of(Ssse3);
    PHADDSW = binary("phaddsw", op38(P66, 0x03)).of(Ssse3);
    PMADDUBSW = binary("pmaddubsw", op38(P66, 0x04)).of(Ssse3);
    PHSUBW = binary("phsubw", op38(P66, 0x05)).of(Ssse3);
    PHSUBD = binary("phsubd", op38(P66, 0x06)).of(Ssse3);
    PHSUBSW = binary("phsubsw", op38(P66, 0x07)).of(Ssse3);
    PSIGNB = binary("psignb", op38(P66, 0x08)).of(Ssse3);
    PSIGNW = binary("psignw", op38(P66, 0x09)).of(Ssse3);
    PSIGND = binary("psignd", op38(P66, 0x0a)).of(Ssse3);
    PMULHRSW = symmetric("pmulhrsw", op38(P66, 0x0b)).of(Ssse3);
    PABSB = unary("pabsb", op38(P66, 0x1c)).of(Ssse3);
    PABSW = unary("pabsw", op38(P66, 0x1d)).of(Ssse3);
    PABSD = unary("pabsd", op38(P66, 0x1e)).of(Ssse3);
    PALIGNR = binary_imm("palignr", op3a(P66, 0x0f)).of(Ssse3);

    // SSE4.1.
    PMULDQ = symmetric("pmuldq", op38(P66, 0x28)).of(Sse41);
    PMULLD = symmetric("pmulld", op38(P66, 0x40)).of(Sse41);
    PCMPEQQ = symmetric("pcmpeqq", op38(P66, 0x29)).of(Sse41);
    PMINSB = symmetric("pminsb", op38(P66, 0x38)).of(Sse41);
    PMINSD = symmetric("pminsd", op38(P66, 0x39)).of(Sse41);
    PMINUW = symmetric("pminuw", op38(P66, 0x3a)).of(Sse41);
    PMINUD = symmetric("pminud", op38(P66, 0x3b)).of(Sse41);
    PMAXSB = symmetric("pmaxsb", op38(P66, 0x3c)).of(Sse41);
    PMAXSD = symmetric("pmaxsd", op38(P66, 0x3d)).of(Sse41);
    PMAXUW = symmetric("pmaxuw", op38(P66, 0x3e)).of(Sse41);
    PMAXUD = symmetric("pmaxud", op38(P66, 0x3f)).of(Sse41);
    PACKUSDW = binary("packusdw", op38(P66, 0x2b)).of(Sse41);
    PHMINPOSUW = unary("phminposuw", op38(P66, 0x41)).of(Sse41);
    PMOVSXBW = widening("pmovsxbw", op38(P66, 0x20)).of(Sse41);
    PMOVSXWD = widening("pmovsxwd", op38(P66, 0x23)).of(Sse41);
    PMOVSXDQ = widening("pmovsxdq", op38(P66, 0x25)).of(Sse41);
    PMOVZXBW = widening("pmovzxbw", op38(P66, 0x30)).of(Sse41);
    PMOVZXWD = widening("pmovzxwd", op38(P66, 0x33)).of(Sse41);
    PMOVZXDQ = widening("pmovzxdq", op38(P66, 0x35)).of(Sse41);
    PBLENDVB = ternary("pblendvb", op38(P66, 0x10)).of(Sse41);
    BLENDVPS = ternary("blendvps", op38(P66, 0x14)).of(Sse41);
    BLENDVPD = ternary("blendvpd", op38(P66, 0x15)).of(Sse41);
    PBLENDW = binary_imm("pblendw", op3a(P66, 0x0e)).of(Sse41);
    DPPS = binary_imm("dpps", op3a(P66, 0x40)).of(Sse41);
    DPPD = binary_imm("dppd", op3a(P66, 0x41)).of(Sse41);
    MPSADBW = binary_imm("mpsadbw", op3a(P66, 0x42)).of(Sse41);
    ROUNDPS = unary_imm("roundps", op3a(P66, 0x08)).of(Sse41);
    ROUNDPD = unary_imm("roundpd", op3a(P66, 0x09)).of(Sse41);
    ROUNDSS = lowest_imm("roundss", op3a(P66, 0x0a)).of(Sse41);
    ROUNDSD = lowest_imm("roundsd", op3a(P66, 0x0b)).of(Sse41);
    INSERTPS = Native::new("insertps", &[X], &[TIED, X_RM, IMM8], op3a(P66, 0x21)).of(Sse41);
    PEXTRB = Native::new("pextrb", &[NARROW_RM], &[X, IMM8], op3a(P66, 0x14)).of(Sse41);
    PEXTRD = Native::new("pextrd", &[R32_RM], &[X, IMM8], op3a(P66, 0x16)).of(Sse41);
    PEXTRQ = Native::new("pextrq", &[R64_RM], &[X, IMM8], op3a(P66, 0x16) | W).of(Sse41);
    PINSRB = Native::new("pinsrb", &[X], &[TIED, R8_M, IMM8], op3a(P66, 0x20)).of(Sse41);
    PINSRD = Native::new("pinsrd", &[X], &[TIED, R32_M, IMM8], op3a(P66, 0x22)).of(Sse41);
    PINSRQ = Native::new("pinsrq", &[X], &[TIED, R64_M, IMM8], op3a(P66, 0x22) | W).of(Sse41);
    PTEST_Z = Native::new("ptest.z", &[ZERO], &[X, X_M128], op38(P66, 0x17)).of(Sse41);
    PTEST_C = Native::new("ptest.c", &[CARRY], &[X, X_M128], op38(P66, 0x17)).of(Sse41);
    PTEST_A = Native::new("ptest.a", &[ABOVE], &[X, X_M128], op38(P66, 0x17)).of(Sse41);

    // SSE4.2.
    PCMPGTQ = binary("pcmpgtq", op38(P66, 0x37)).of(Sse42);
    CRC32_8 = Native::new("crc32.8", &[R32], &[R32_TIED, R8_M], op38(PF2, 0xf0)).of(Sse42);
    CRC32_16 =
        Native::new("crc32.16", &[R32], &[R32_TIED, R16_M], op38(PF2, 0xf1) | WORD).of(Sse42);
    CRC32_32 = Native::new("crc32.32", &[R32], &[R32_TIED, R32_M], op38(PF2, 0xf1)).of(Sse42);
    CRC32_64 = Native::new("crc32.64", &[R64], &[R64_TIED, R64_M], op38(PF2, 0xf1) | W).of(Sse42);
    PCMPESTRM = with_lengths("pcmpestrm", &[XMM0], 0x60);
    PCMPESTRI = with_lengths("pcmpestri", &[ECX], 0x61);
    PCMPESTRI_A = with_lengths("pcmpestri.a", &[ABOVE], 0x61).clobbering(&[RCX]);
    PCMPESTRI_C = with_lengths("pcmpestri.c", &[CARRY], 0x61).clobbering(&[RCX]);
    PCMPESTRI_O = with_lengths("pcmpestri.o", &[OVERFLOW], 0x61).clobbering(&[RCX]);
    PCMPESTRI_S = with_lengths("pcmpestri.s", &[SIGN], 0x61).clobbering(&[RCX]);
    PCMPESTRI_Z = with_lengths("pcmpestri.z", &[ZERO], 0x61).clobbering(&[RCX]);
    PCMPISTRM = terminated("pcmpistrm", &[XMM0], 0x62);
    PCMPISTRI = terminated("pcmpistri", &[ECX], 0x63);
    PCMPISTRI_A = terminated("pcmpistri.a", &[ABOVE], 0x63).clobbering(&[RCX]);
    PCMPISTRI_C = terminated("pcmpistri.c", &[CARRY], 0x63).clobbering(&[RCX]);
    PCMPISTRI_O = terminated("pcmpistri.o", &[OVERFLOW], 0x63).clobbering(&[RCX]);
    PCMPISTRI_S = terminated("pcmpistri.s", &[SIGN], 0x63).clobbering(&[RCX]);
    PCMPISTRI_Z = terminated("pcmpistri.z", &[ZERO], 0x63).clobbering(&[RCX]);

    // Bits of a general register.
    POPCNT_32 = Native::new("popcnt.32", &[R32], &[R32_M], op(PF3, 0xb8)).of(Popcnt);
    POPCNT_64 = Native::new("popcnt.64", &[R64], &[R64_M], op(PF3, 0xb8) | W).of(Popcnt);
    LZCNT_32 = Native::new("lzcnt.32", &[R32], &[R32_M], op(PF3, 0xbd)).of(Lzcnt);
    LZCNT_64 = Native::new("lzcnt.64", &[R64], &[R64_M], op(PF3, 0xbd) | W).of(Lzcnt);
    TZCNT_32 = Native::new("tzcnt.32", &[R32], &[R32_M], op(PF3, 0xbc)).of(Bmi);
    TZCNT_64 = Native::new("tzcnt.64", &[R64], &[R64_M], op(PF3, 0xbc) | W).of(Bmi);
    BEXTR_32 = Native::new("bextr.32", &[R32], &[R32_M, R32_VVVV], op38(NP, 0xf7) | VEX).of(Bmi);
    BEXTR_64 =
        Native::new("bextr.64", &[R64], &[R64_M, R64_VVVV], op38(NP, 0xf7) | VEX | W).of(Bmi);
    BZHI_32 = Native::new("bzhi.32", &[R32], &[R32_M, R32_VVVV], op38(NP, 0xf5) | VEX).of(Bmi2);
    BZHI_64 = Native::new("bzhi.64", &[R64], &[R64_M, R64_VVVV], op38(NP, 0xf5) | VEX | W).of(Bmi2);
    PDEP_32 = Native::new("pdep.32", &[R32], &[R32_VVVV, R32_M], op38(PF2, 0xf5) | VEX).of(Bmi2);
    PDEP_64 =
        Native::new("pdep.64", &[R64], &[R64_VVVV, R64_M], op38(PF2, 0xf5) | VEX | W).of(Bmi2);
    PEXT_32 = Native::new("pext.32", &[R32], &[R32_VVVV, R32_M], op38(PF3, 0xf5) | VEX).of(Bmi2);
    PEXT_64 =
        Native::new("pext.64", &[R64], &[R64_VVVV, R64_M], op38(PF3, 0xf5) | VEX | W).of(Bmi2);

    // Cryptography.
    AESENC = binary("aesenc", op38(P66, 0xdc)).of(Aes);
    AESENCLAST = binary("aesenclast", op38(P66, 0xdd)).of(Aes);
    AESDEC = binary("aesdec", op38(P66, 0xde)).of(Aes);
    AESDECLAST = binary("aesdeclast", op38(P66, 0xdf)).of(Aes);
    AESIMC = unary("aesimc", op38(P66, 0xdb)).of(Aes);
    AESKEYGENASSIST = unary_imm("aeskeygenassist", op3a(P66, 0xdf)).of(Aes);
    PCLMULQDQ = binary_imm("pclmulqdq", op3a(P66, 0x44)).of(Pclmul);
    SHA1NEXTE = binary("sha1nexte", op38(NP, 0xc8)).of(Sha);
    SHA1MSG1 = binary("sha1msg1", op38(NP, 0xc9)).of(Sha);
    SHA1MSG2 = binary("sha1msg2", op38(NP, 0xca)).of(Sha);
    SHA256MSG1 = binary("sha256msg1", op38(NP, 0xcc)).of(Sha);
    SHA256MSG2 = binary("sha256msg2", op38(NP, 0xcd)).of(Sha);
    SHA1RNDS4 = binary_imm("sha1rnds4", op3a(NP, 0xcc)).of(Sha);
    SHA256RNDS2 = ternary("sha256rnds2", op38(NP, 0xcb)).of(Sha);

    // The 128-bit forms of what only AVX and its successors have.
    VPERMILPS = three_operand("vpermilps", op38(P66, 0x0c) | VEX).of(Avx);
    VPERMILPD = three_operand("vpermilpd", op38(P66, 0x0d) | VEX).of(Avx);
    VCMPPS = Native::new("vcmpps", &[X], &[X_VVVV, X_M, IMM8], op(NP, 0xc2) | VEX).of(Avx);
    VCMPPD = Native::new("vcmppd", &[X], &[X_VVVV, X_M, IMM8], op(P66, 0xc2) | VEX).of(Avx);
    VCMPSS = Native::new("vcmpss", &[X], &[X_VVVV, X_M, IMM8], op(PF3, 0xc2) | VEX).of(Avx);
    VCMPSD = Native::new("vcmpsd", &[X], &[X_VVVV, X_M, IMM8], op(PF2, 0xc2) | VEX).of(Avx);
    VMASKMOVPS_LOAD =
        ordered("vmaskmovps.load", &[X], &[MEMORY, X_VVVV], op38(P66, 0x2c) | VEX).of(Avx);
    VMASKMOVPS_STORE =
        store("vmaskmovps.store", &[MEMORY, X_VVVV, X], op38(P66, 0x2e) | VEX).of(Avx);
    VMASKMOVPD_LOAD =
        ordered("vmaskmovpd.load", &[X], &[MEMORY, X_VVVV], op38(P66, 0x2d) | VEX).of(Avx);
    VMASKMOVPD_STORE =
        store("vmaskmovpd.store", &[MEMORY, X_VVVV, X], op38(P66, 0x2f) | VEX).of(Avx);
    VPSLLVD = three_operand("vpsllvd", op38(P66, 0x47) | VEX).of(Avx2);
    VPSLLVQ = three_operand("vpsllvq", op38(P66, 0x47) | VEX | W).of(Avx2);
    VPSRLVD = three_operand("vpsrlvd", op38(P66, 0x45) | VEX).of(Avx2);
    VPSRLVQ = three_operand("vpsrlvq", op38(P66, 0x45) | VEX | W).of(Avx2);
    VPSRAVD = three_operand("vpsravd", op38(P66, 0x46) | VEX).of(Avx2);
    VFMADD213PS = fused("vfmadd213ps", op38(P66, 0xa8) | VEX).of(Fma);
    VFMADD213PD = fused("vfmadd213pd", op38(P66, 0xa8) | VEX | W).of(Fma);
    VFMADDSUB213PS = fused("vfmaddsub213ps", op38(P66, 0xa6) | VEX).of(Fma);
    VFMADDSUB213PD = fused("vfmaddsub213pd", op38(P66, 0xa6) | VEX | W).of(Fma);
    VCVTPS2PH = Native::new("vcvtps2ph", &[X_RM], &[X, IMM8], op3a(P66, 0x1d) | VEX).of(F16c);
}
