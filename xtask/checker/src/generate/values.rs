//! Chooses types, constants and pure operations.
//!
//! Invariant: an operand that could make its operation undefined is masked or replaced first.

use super::Generator;
use super::random::Random;
use crate::program::Op::{self, *};
use crate::program::{Operand, Symbol, Type};

// An operation that is listed more than once is picked more often.
const INTEGER_ARITHMETIC: &[Op] = &[Add, Add, Add, Sub, Sub, Mul, And, Or, Xor, Xor];
const FLOAT_ARITHMETIC: &[Op] = &[FAdd, FAdd, FSub, FSub, FMul, FMul, FDiv, FNeg, FAbs, FSqrt];
pub(super) const INTEGER_COMPARISONS: &[Op] = &[Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe];
pub(super) const FLOAT_COMPARISONS: &[Op] = &[
    FOEq, FONe, FOLt, FOLe, FOGt, FOGe, FOrd, FUEq, FUNe, FULt, FULe, FUGt, FUGe, FUno,
];
const SPECIAL_FLOATS: &[f64] = &[0.0, -0.0, 1.0, -1.0, 1e30, f64::INFINITY];

/// Chooses the types that one program computes with. They are few, so that values meet often.
pub(super) fn choose_types(random: &mut Random) -> Vec<Type> {
    let mut types = vec![Type::Int(32), Type::Int(32), Type::I64, Type::I64];
    let narrow = random.between(2, 63) as u32;
    let wide = random.between(65, 127) as u32;
    let optional = [
        (Type::Int(8), 50),
        (Type::Int(16), 50),
        (Type::BOOL, 30),
        (Type::Int(narrow), 40),
        (Type::Int(128), 25),
        (Type::Int(wide), 15),
        (Type::Float(32), 40),
        (Type::Float(64), 40),
    ];
    for (ty, percent) in optional {
        if random.chance(percent) {
            types.push(ty);
        }
    }
    types
}

fn float(ty: Type, number: f64) -> Operand {
    let bits = match ty.bits() {
        32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    };
    Operand::Constant(ty, bits)
}

/// A constant with as many low bits of `number` as the type has.
pub(super) fn integer(ty: Type, number: u64) -> Operand {
    Operand::Constant(ty, number & ty.mask() as u64)
}

impl Generator {
    /// One of the program's integer or float types.
    pub(super) fn number_type(&mut self) -> Type {
        self.random.pick(&self.types)
    }

    /// A number type, or sometimes a pointer.
    pub(super) fn any_type(&mut self) -> Type {
        if self.random.chance(12) {
            self.pointer_type
        } else {
            self.number_type()
        }
    }

    /// The type of a variable, or of a value that paths join in.
    pub(super) fn any_or_vector_type(&mut self) -> Type {
        let vector = self.maybe_vector_type(35);
        vector.unwrap_or_else(|| self.any_type())
    }

    fn integer_type(&mut self) -> Type {
        Type::Int(self.number_type().bits())
    }

    /// A constant, often at an edge of its type. A pointer is the address of a global.
    pub(super) fn constant(&mut self, ty: Type) -> Operand {
        let random = &mut self.random;
        let bits = random.bits();
        match ty {
            Type::Pointer(_) => {
                let global = random.below(self.program.globals.len());
                Operand::Symbol(Symbol::Global(global), 0)
            }
            Type::Vector { .. } => self.constant_vector(ty),
            Type::Float(_) if random.chance(25) => float(ty, random.pick(SPECIAL_FLOATS)),
            Type::Float(_) => float(ty, f64::from(bits as i16) / 24.0),
            Type::Int(width) => {
                let width = u64::from(width.min(64));
                let small = bits % 12;
                let power = 1 << (bits % width);
                let top = 1 << (width - 1);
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

    /// Picks an available value whose type is wanted.
    pub(super) fn available_value(&mut self, is_wanted: impl Fn(Type) -> bool) -> Option<Operand> {
        let mut choices = self.body.available.clone();
        choices.retain(|&value| is_wanted(self.type_of(value)));
        self.random.pick_recent(&choices)
    }

    /// A value of this type, converted from an integer if need be. It is a constant only if there
    /// is nothing else.
    pub(super) fn value(&mut self, ty: Type) -> Operand {
        if let Some(value) = self.available_value(|other| other == ty) {
            return value;
        }
        if ty.is_vector() {
            return self.build_vector(ty);
        }
        match self.available_value(|other| matches!(other, Type::Int(_))) {
            Some(other) if !ty.is_pointer() => self.convert(other, ty),
            _ => self.constant(ty),
        }
    }

    /// A value or a constant of this type.
    pub(super) fn operand(&mut self, ty: Type) -> Operand {
        if self.random.chance(25) {
            self.constant(ty)
        } else {
            self.value(ty)
        }
    }

    /// Adds any operation whose result has this type.
    pub(super) fn compute(&mut self, ty: Type) -> Operand {
        if ty.is_vector() {
            return self.compute_vector(ty);
        }
        if let Some(vector) = self.maybe_vector_type(10) {
            let scalar = self.scalar_from(vector);
            return self.convert(scalar, ty);
        }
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
            _ if ty.is_float() => match self.random.pick(FLOAT_ARITHMETIC) {
                op @ (FNeg | FAbs | FSqrt) => self.unary(op, ty),
                op => self.binary(op, ty, ty),
            },
            26..33 if ty.bits() > 1 => self.division(ty),
            33..44 => self.shift(ty),
            44..49 => {
                let can_swap_bytes = ty.bits().is_multiple_of(16);
                let last = if can_swap_bytes { BSwap } else { Copy };
                let op = self.random.pick(&[CtPop, CtLz, CtTz, last]);
                self.unary(op, ty)
            }
            49..52 if ty.bits() > 1 => self.concatenation(ty),
            52..57 => {
                let op = self.random.pick(&[UMulHigh, SMulHigh, RotL]);
                self.binary(op, ty, ty)
            }
            _ => {
                let op = self.random.pick(INTEGER_ARITHMETIC);
                self.binary(op, ty, ty)
            }
        }
    }

    /// Adds operations that each use only the one before, so that a value which is in no place can
    /// be recomputed forwards or backwards.
    pub(super) fn chain(&mut self) {
        let ty = self.integer_type();
        let mut value = self.value(ty);
        for _ in 0..self.random.between(2, 5) {
            value = self.next_in_chain(value);
            self.maybe_bind(value);
        }
    }

    fn next_in_chain(&mut self, value: Operand) -> Operand {
        if self.random.chance(40) {
            let to = self.integer_type();
            return self.convert(value, to);
        }
        let ty = self.type_of(value);
        let op = self.random.pick(&[Add, Sub, Xor, Mul]);
        let constant = self.constant(ty);
        let operands = self.in_order_by_chance([value, constant], 75);
        self.apply(op, ty, &operands)
    }

    /// Keeps two operands in order with a chance in percent, and otherwise swaps them.
    fn in_order_by_chance(&mut self, [a, b]: [Operand; 2], percent: usize) -> [Operand; 2] {
        if self.random.chance(percent) {
            [a, b]
        } else {
            [b, a]
        }
    }

    fn unary(&mut self, op: Op, ty: Type) -> Operand {
        let value = self.value(ty);
        self.apply(op, ty, &[value])
    }

    pub(super) fn binary(&mut self, op: Op, result: Type, input: Type) -> Operand {
        let operands = [self.value(input), self.operand(input)];
        let operands = self.in_order_by_chance(operands, 80);
        self.apply(op, result, &operands)
    }

    fn concatenation(&mut self, ty: Type) -> Operand {
        let anywhere = self.random.between(1, ty.bits() as usize - 1) as u32;
        let low_bits = self.random.pick(&[ty.bits() / 2, anywhere]);
        let low = self.value(Type::Int(low_bits));
        let high = self.operand(Type::Int(ty.bits() - low_bits));
        self.apply(Concat, ty, &[low, high])
    }

    fn division(&mut self, ty: Type) -> Operand {
        let op = self.random.pick(&[UDiv, SDiv, URem, SRem]);
        let dividend = self.value(ty);
        let divisor = self.divisor(ty);
        self.apply(op, ty, &[dividend, divisor])
    }

    /// An operand that is neither 0 nor -1.
    fn divisor(&mut self, ty: Type) -> Operand {
        let operand = self.operand(ty);
        if let Operand::Constant(_, bits) = operand
            && bits != 0
            && u128::from(bits) != ty.mask()
        {
            return operand;
        }
        if self.random.chance(40) {
            return integer(ty, self.random.pick(&[2, 5, 6, 9, 10, 13, !1, !2]));
        }
        // These two operations make the lowest bits 01.
        let ends_in_ones = self.apply(Or, ty, &[operand, integer(ty, 3)]);
        self.apply(Xor, ty, &[ends_in_ones, integer(ty, 2)])
    }

    /// Adds a shift by less than the width.
    fn shift(&mut self, ty: Type) -> Operand {
        let op = self.random.pick(&[Shl, LShr, AShr]);
        let value = self.value(ty);
        let width = u64::from(ty.bits());
        let count = if self.random.chance(60) {
            integer(ty, self.random.bits() % width)
        } else {
            self.masked(ty, (1 << width.ilog2()) - 1)
        };
        self.apply(op, ty, &[value, count])
    }

    /// Computes `value & mask` for some value.
    pub(super) fn masked(&mut self, ty: Type, mask: u64) -> Operand {
        let value = self.value(ty);
        self.apply(And, ty, &[value, integer(ty, mask)])
    }

    /// A value of type `i1`.
    pub(super) fn condition(&mut self) -> Operand {
        let ty = self.number_type();
        match self.random.below(100) {
            0..8 => self.value(Type::BOOL),
            8..20 => {
                let op = self.random.pick(&[And, Or, Xor]);
                let sides = [self.condition(), self.condition()];
                self.apply(op, Type::BOOL, &sides)
            }
            _ if ty.is_float() => {
                let op = self.random.pick(FLOAT_COMPARISONS);
                self.binary(op, Type::BOOL, ty)
            }
            20..40 => {
                let op = self.random.pick(&[Eq, Ne]);
                let mask = self.random.pick(&[1, 2, 3, 16]);
                let tested_bits = self.masked(ty, mask);
                self.apply(op, Type::BOOL, &[tested_bits, integer(ty, 0)])
            }
            _ => {
                let op = self.random.pick(INTEGER_COMPARISONS);
                self.binary(op, Type::BOOL, ty)
            }
        }
    }

    /// Converts a number to another type, by any operation that does so.
    fn convert(&mut self, mut value: Operand, to: Type) -> Operand {
        let from = self.type_of(value);
        let is_bitcast = from.bits() == to.bits() && self.random.chance(40);
        let op = match (from.is_float(), to.is_float()) {
            _ if from == to => Copy,
            (true, true) => FConvert,
            (false, false) if to.bits() < from.bits() => Trunc,
            (false, false) => self.random.pick(&[ZExt, SExt]),
            _ if is_bitcast => {
                value = self.without_nan(value);
                Bitcast
            }
            (false, true) => self.random.pick(&[SIToFp, UIToFp]),
            (true, false) => return self.float_to_integer(value, to),
        };
        self.apply(op, to, &[value])
    }

    /// Rounds a float to an integer. A float that does not fit is replaced first.
    fn float_to_integer(&mut self, value: Operand, to: Type) -> Operand {
        let from = self.type_of(value);
        let magnitude = self.apply(FAbs, from, &[value]);
        let op = self.random.pick(&[FpToSI, FpToUI]);
        let is_signed = op == FpToSI;
        let input = if is_signed { value } else { magnitude };
        let magnitude_bits = to.bits() - u32::from(is_signed);
        let limit = float(from, 2f64.powi(magnitude_bits as i32));
        let fits = self.apply(FOLt, Type::BOOL, &[magnitude, limit]);
        let in_range = self.apply(Select, from, &[fits, input, float(from, 0.5)]);
        self.apply(op, to, &[in_range])
    }

    /// Replaces a NaN by a number. That is needed wherever the bits of a float can be seen, because
    /// those of a computed NaN are unspecified.
    pub(super) fn without_nan(&mut self, value: Operand) -> Operand {
        let ty = self.type_of(value);
        if !ty.lane().is_float() {
            return value;
        }
        if ty.is_vector() {
            return self.without_nan_lanes(value);
        }
        let is_number = self.apply(FOrd, Type::BOOL, &[value, value]);
        self.apply(Select, ty, &[is_number, value, float(ty, 2.5)])
    }

    /// An `i64` that depends on every bit of up to `most` available values, and so keeps them
    /// alive.
    pub(super) fn sum_of_values(&mut self, most: usize) -> Operand {
        let mut numbers = self.body.available.clone();
        numbers.retain(|&value| !self.type_of(value).is_pointer());
        let mut sum = self.value(Type::I64);
        let count = self.random.between(most / 2, most).min(numbers.len());
        for _ in 0..count {
            let number = self.random.pick(&numbers);
            let digest = self.fold_into_low_word(number);
            let op = self.random.pick(&[Add, Sub, Xor]);
            let word = self.convert(digest, Type::I64);
            sum = self.apply(op, Type::I64, &[sum, word]);
        }
        sum
    }

    /// An integer whose low 64 bits depend on all the bits of a number.
    fn fold_into_low_word(&mut self, mut value: Operand) -> Operand {
        let ty = Type::Int(self.type_of(value).bits());
        if self.type_of(value) != ty {
            let number = self.without_nan(value);
            value = self.apply(Bitcast, ty, &[number]);
        }
        if ty.bits() > 64 {
            let high = self.apply(LShr, ty, &[value, integer(ty, 64)]);
            value = self.apply(Add, ty, &[value, high]);
        }
        value
    }
}
