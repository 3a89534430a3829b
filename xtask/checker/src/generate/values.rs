//! Chooses types, constants and pure operations, and guards the operands that could make one undefined.

use super::Generator;
use super::random::Random;
use crate::program::Op::{self, *};
use crate::program::{Operand, Symbol, Type};

pub(super) fn palette(random: &mut Random) -> Vec<Type> {
    let mut types = vec![Type::Int(32), Type::Int(32), Type::I64, Type::I64];
    let (narrow, wide) = (random.between(2, 63) as u32, random.between(65, 127) as u32);
    let extras = [
        (8, 50),
        (16, 50),
        (1, 30),
        (narrow, 40),
        (128, 25),
        (wide, 15),
    ];
    types.extend(
        extras
            .iter()
            .filter(|extra| random.chance(extra.1))
            .map(|extra| Type::Int(extra.0)),
    );
    types.extend(
        [Type::Float(32), Type::Float(64)]
            .iter()
            .filter(|_| random.chance(40)),
    );
    types
}

fn float(ty: Type, number: f64) -> Operand {
    Operand::Constant(
        ty,
        if ty.bits() == 32 {
            (number as f32).to_bits().into()
        } else {
            number.to_bits()
        },
    )
}

pub(super) fn integer(ty: Type, number: u64) -> Operand {
    Operand::Constant(ty, number & ty.mask() as u64)
}

impl Generator {
    pub(super) fn number_type(&mut self) -> Type {
        self.random.pick(&self.types)
    }

    pub(super) fn any_type(&mut self) -> Type {
        if self.random.chance(12) {
            self.pointer
        } else {
            self.number_type()
        }
    }

    pub(super) fn integer_type(&mut self) -> Type {
        Type::Int(self.number_type().bits())
    }

    pub(super) fn constant(&mut self, ty: Type) -> Operand {
        let random = &mut self.random;
        let (bits, top) = (random.bits(), 1 << (ty.bits().min(64) - 1));
        match ty {
            Type::Pointer(_) => {
                Operand::Symbol(Symbol::Global(random.below(self.program.globals.len())), 0)
            }
            Type::Float(_) if random.chance(25) => float(
                ty,
                random.pick(&[0.0, -0.0, 1.0, -1.0, 1e30, f64::INFINITY]),
            ),
            Type::Float(_) => float(ty, f64::from(bits as i16) / 24.0),
            Type::Int(_) => {
                let (small, power) = (bits % 12, 1u64 << (bits % u64::from(ty.bits().min(64))));
                let choices = [
                    small,
                    small,
                    !small,
                    power,
                    power - 1,
                    top,
                    top - 1,
                    bits % 1000,
                    bits >> 32,
                    bits,
                ];
                integer(ty, random.pick(&choices))
            }
        }
    }

    pub(super) fn pooled(&mut self, is_wanted: impl Fn(Type) -> bool) -> Option<Operand> {
        let choices: Vec<_> = self
            .body
            .pool
            .iter()
            .copied()
            .filter(|&value| is_wanted(self.type_of(value)))
            .collect();
        self.random.pick_recent(&choices)
    }

    /// Something of this type, which is a constant only if there is nothing else.
    pub(super) fn value(&mut self, ty: Type) -> Operand {
        if let Some(value) = self.pooled(|other| other == ty) {
            return value;
        }
        match self.pooled(|other| matches!(other, Type::Int(_))) {
            Some(other) if !ty.is_pointer() => self.convert(other, ty),
            _ => self.constant(ty),
        }
    }

    pub(super) fn operand(&mut self, ty: Type) -> Operand {
        if self.random.chance(25) {
            self.constant(ty)
        } else {
            self.value(ty)
        }
    }

    pub(super) fn compute(&mut self, ty: Type) -> Operand {
        match self.random.below(100) {
            0..15 => {
                let from = self.number_type();
                let value = self.value(from);
                self.convert(value, ty)
            }
            15..21 => {
                let operands = [self.condition(), self.operand(ty), self.operand(ty)];
                self.apply(Select, ty, &operands)
            }
            21..26 => {
                let condition = self.condition();
                self.convert(condition, ty)
            }
            _ if ty.is_float() => {
                let op = self
                    .random
                    .pick(&[FAdd, FAdd, FSub, FSub, FMul, FMul, FDiv, FNeg, FAbs, FSqrt]);
                if matches!(op, FNeg | FAbs | FSqrt) {
                    self.unary(op, ty)
                } else {
                    self.binary(op, ty, ty)
                }
            }
            26..33 if ty.bits() > 1 => self.division(ty),
            33..44 => self.shift(ty),
            44..49 => {
                let op = self.random.pick(&[
                    CtPop,
                    CtLz,
                    CtTz,
                    if ty.bits().is_multiple_of(16) {
                        BSwap
                    } else {
                        Copy
                    },
                ]);
                self.unary(op, ty)
            }
            49..52 if ty.bits() > 1 => {
                let any = self.random.between(1, ty.bits() as usize - 1) as u32;
                let low = self.random.pick(&[ty.bits() / 2, any]);
                let parts = [
                    self.value(Type::Int(low)),
                    self.operand(Type::Int(ty.bits() - low)),
                ];
                self.apply(Concat, ty, &parts)
            }
            52..57 => {
                let op = self.random.pick(&[UMulHigh, SMulHigh, RotL]);
                self.binary(op, ty, ty)
            }
            _ => {
                let op = self
                    .random
                    .pick(&[Add, Add, Add, Sub, Sub, Mul, And, Or, Xor, Xor]);
                self.binary(op, ty, ty)
            }
        }
    }

    /// Steps that each use only the one before, so that a lost value can be recomputed forwards or backwards.
    pub(super) fn chain(&mut self) {
        let ty = self.integer_type();
        let mut value = self.value(ty);
        for _ in 0..self.random.between(2, 5) {
            let ty = self.type_of(value);
            value = if self.random.chance(40) {
                let to = self.integer_type();
                self.convert(value, to)
            } else {
                let (op, constant) = (self.random.pick(&[Add, Sub, Xor, Mul]), self.constant(ty));
                let operands = if self.random.chance(75) {
                    [value, constant]
                } else {
                    [constant, value]
                };
                self.apply(op, ty, &operands)
            };
            self.describe(value);
        }
    }

    fn unary(&mut self, op: Op, ty: Type) -> Operand {
        let value = self.value(ty);
        self.apply(op, ty, &[value])
    }

    fn binary(&mut self, op: Op, result: Type, ty: Type) -> Operand {
        let (a, b) = (self.value(ty), self.operand(ty));
        let operands = if self.random.chance(80) {
            [a, b]
        } else {
            [b, a]
        };
        self.apply(op, result, &operands)
    }

    fn division(&mut self, ty: Type) -> Operand {
        let (op, dividend) = (self.random.pick(&[UDiv, SDiv, URem, SRem]), self.value(ty));
        let divisor = match self.operand(ty) {
            constant @ Operand::Constant(_, bits) if bits != 0 && u128::from(bits) != ty.mask() => {
                constant
            }
            _ if self.random.chance(40) => {
                integer(ty, self.random.pick(&[2, 5, 6, 9, 10, 13, !1, !2]))
            }
            // Ending in the bits 01, it is neither 0 nor -1.
            divisor => {
                let ones = self.apply(Or, ty, &[divisor, integer(ty, 3)]);
                self.apply(Xor, ty, &[ones, integer(ty, 2)])
            }
        };
        self.apply(op, ty, &[dividend, divisor])
    }

    fn shift(&mut self, ty: Type) -> Operand {
        let (op, value, bits) = (
            self.random.pick(&[Shl, LShr, AShr]),
            self.value(ty),
            u64::from(ty.bits()),
        );
        let count = if self.random.chance(60) {
            integer(ty, self.random.bits() % bits)
        } else {
            self.masked(ty, (1 << bits.ilog2()) - 1)
        };
        self.apply(op, ty, &[value, count])
    }

    pub(super) fn masked(&mut self, ty: Type, mask: u64) -> Operand {
        let value = self.value(ty);
        self.apply(And, ty, &[value, integer(ty, mask)])
    }

    pub(super) fn condition(&mut self) -> Operand {
        let ty = self.number_type();
        match self.random.below(100) {
            0..8 => self.value(Type::BOOL),
            8..20 => {
                let (op, sides) = (
                    self.random.pick(&[And, Or, Xor]),
                    [self.condition(), self.condition()],
                );
                self.apply(op, Type::BOOL, &sides)
            }
            _ if ty.is_float() => {
                let ops = [
                    FOEq, FONe, FOLt, FOLe, FOGt, FOGe, FOrd, FUEq, FUNe, FULt, FULe, FUGt, FUGe,
                    FUno,
                ];
                let op = self.random.pick(&ops);
                self.binary(op, Type::BOOL, ty)
            }
            20..40 => {
                let (op, mask) = (
                    self.random.pick(&[Eq, Ne]),
                    self.random.pick(&[1, 2, 3, 16]),
                );
                let some = self.masked(ty, mask);
                self.apply(op, Type::BOOL, &[some, integer(ty, 0)])
            }
            _ => {
                let op = self
                    .random
                    .pick(&[Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe]);
                self.binary(op, Type::BOOL, ty)
            }
        }
    }

    pub(super) fn convert(&mut self, value: Operand, to: Type) -> Operand {
        let from = self.type_of(value);
        let is_bitcast = from.bits() == to.bits() && self.random.chance(40);
        let (op, value) = match (from.is_float(), to.is_float()) {
            _ if from == to => (Copy, value),
            (true, true) => (FConvert, value),
            (false, false) if to.bits() < from.bits() => (Trunc, value),
            (false, false) => (self.random.pick(&[ZExt, SExt]), value),
            _ if is_bitcast => (Bitcast, self.without_nan(value)),
            (false, true) => (self.random.pick(&[SIToFp, UIToFp]), value),
            (true, false) => {
                let size = self.apply(FAbs, from, &[value]);
                let (op, value, bits) = self
                    .random
                    .pick(&[(FpToSI, value, to.bits() - 1), (FpToUI, size, to.bits())]);
                let fits = self.apply(
                    FOLt,
                    Type::BOOL,
                    &[size, float(from, 2f64.powi(bits as i32))],
                );
                (
                    op,
                    self.apply(Select, from, &[fits, value, float(from, 0.5)]),
                )
            }
        };
        self.apply(op, to, &[value])
    }

    /// Needed wherever the bits of a float can be seen, since those of a computed NaN are left open.
    pub(super) fn without_nan(&mut self, value: Operand) -> Operand {
        let ty = self.type_of(value);
        if !ty.is_float() {
            return value;
        }
        let is_number = self.apply(FOrd, Type::BOOL, &[value, value]);
        self.apply(Select, ty, &[is_number, value, float(ty, 2.5)])
    }

    /// A sum that depends on every bit of up to this many values, which keeps them alive.
    pub(super) fn checksum(&mut self, most: usize) -> Operand {
        let numbers = self
            .body
            .pool
            .iter()
            .copied()
            .filter(|&value| !self.type_of(value).is_pointer());
        let numbers: Vec<_> = numbers.collect();
        let mut sum = self.value(Type::I64);
        for _ in 0..self.random.between(most / 2, most).min(numbers.len()) {
            let mut value = self.random.pick(&numbers);
            let ty = Type::Int(self.type_of(value).bits());
            if self.type_of(value).is_float() {
                let number = self.without_nan(value);
                value = self.apply(Bitcast, ty, &[number]);
            }
            if ty.bits() > 64 {
                let high = self.apply(LShr, ty, &[value, integer(ty, 64)]);
                value = self.apply(Add, ty, &[value, high]);
            }
            let (op, word) = (
                self.random.pick(&[Add, Sub, Xor]),
                self.convert(value, Type::I64),
            );
            sum = self.apply(op, Type::I64, &[sum, word]);
        }
        sum
    }
}
