//! The native instructions that have no arrangement: those on general and system registers.

use super::{RD, RM, RN};
use crate::Type;
use crate::native::NativeEffect::{Ordered, Store};
use crate::native::{Kind, Native, NativeOperand, Placement};

const W: Kind = Kind::Scalar(Type::I32);
const X: Kind = Kind::Scalar(Type::I64);

const WD: NativeOperand = NativeOperand::new(W, RD);
const WN: NativeOperand = NativeOperand::new(W, RN);
const WM: NativeOperand = NativeOperand::new(W, RM);
const XD: NativeOperand = NativeOperand::new(X, RD);
const XN: NativeOperand = NativeOperand::new(X, RN);
const XM: NativeOperand = NativeOperand::new(X, RM);
const VD: NativeOperand = NativeOperand::new(Kind::Vector, RD);

/// The fields `op0`, `op1`, `CRn`, `CRm` and `op2`, without the top bit of `op0`, which is set.
const SYSTEM_REGISTER: NativeOperand = NativeOperand::new(Kind::Immediate(0x7fff), 5);
/// Which accesses a barrier orders, and for which observers.
const OPTION: NativeOperand = NativeOperand::new(Kind::Immediate(15), 8);

natives! {
    CRC32B = Native::new("crc32b", &[WD], &[WN, WM], 0x1ac0_4000);
    CRC32H = Native::new("crc32h", &[WD], &[WN, WM], 0x1ac0_4400);
    CRC32W = Native::new("crc32w", &[WD], &[WN, WM], 0x1ac0_4800);
    CRC32X = Native::new("crc32x", &[WD], &[WN, XM], 0x9ac0_4c00);
    CRC32CB = Native::new("crc32cb", &[WD], &[WN, WM], 0x1ac0_5000);
    CRC32CH = Native::new("crc32ch", &[WD], &[WN, WM], 0x1ac0_5400);
    CRC32CW = Native::new("crc32cw", &[WD], &[WN, WM], 0x1ac0_5800);
    CRC32CX = Native::new("crc32cx", &[WD], &[WN, XM], 0x9ac0_5c00);
    RBIT_W = Native::new("rbit.w", &[WD], &[WN], 0x5ac0_0000);
    RBIT_X = Native::new("rbit.x", &[XD], &[XN], 0xdac0_0000);
    CLS_W = Native::new("cls.w", &[WD], &[WN], 0x5ac0_1400);
    CLS_X = Native::new("cls.x", &[XD], &[XN], 0xdac0_1400);

    /// Sets the lowest lane of a vector, and clears the others. From memory it is encoded as `ldr`.
    FMOV_W = Native::new("fmov.w", &[VD], &[WN.placed(Placement::Memory)], 0x1e27_0000);
    FMOV_X = Native::new("fmov.x", &[VD], &[XN.placed(Placement::Memory)], 0x9e67_0000);

    MRS = Native::new("mrs", &[XD], &[SYSTEM_REGISTER], 0xd530_0000).with_effect(Ordered);
    MSR = Native::new("msr", &[], &[SYSTEM_REGISTER, XD], 0xd510_0000).with_effect(Ordered);
    /// A barrier counts as a store, so that no load before it stands in for one after it.
    DMB = Native::new("dmb", &[], &[OPTION], 0xd503_30bf).with_effect(Store);
    DSB = Native::new("dsb", &[], &[OPTION], 0xd503_309f).with_effect(Store);
    CLREX = Native::new("clrex", &[], &[], 0xd503_3f5f).with_effect(Ordered);
}
