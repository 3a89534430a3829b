//! The native instructions of x86-64.

#![allow(dead_code)]

mod encoding;

use encoding::*;
pub use encoding::{Encoding, field};

use super::{Kind, Native, NativeOperand, Placement};

const RESULT: NativeOperand = NativeOperand::new(Kind::Vector, field::REG);
const TIED: NativeOperand =
    NativeOperand::new(Kind::Vector, field::IMPLICIT).placed(Placement::Tied);
const SOURCE: NativeOperand =
    NativeOperand::new(Kind::Vector, field::RM).placed(Placement::AlignedMemory);

natives! {
    PADDD = Native::new("paddd", &[RESULT], &[TIED, SOURCE], op(P66, 0xfe)).commutative();
}
