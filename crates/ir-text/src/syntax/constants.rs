//! Types, and the constants of each type.
//!
//! Invariant: a printed constant reads back with the same bits. A float that has no decimal form
//! here, such as a NaN or an `f16`, is written as its bits in hexadecimal.

use ir_core::{Lane, Recipe, Type};

use crate::lexer::{TokenKind, numbered};
use crate::parser::{Parser, SQUARE};
use crate::tokens::Parsed;

/// The type that a word such as `i32`, `f64`, `bf16` or `v4i32` names.
pub(super) fn type_named(word: &str) -> Option<Type> {
    if word == "bf16" {
        Some(Type::BF16)
    } else if word.starts_with('v') {
        let (count, lane) = word.split_at(word.find(['i', 'f'])?);
        Type::vector(Lane::from_name(lane)?.ty(), width_after(count, "v")?.into())
    } else if let Some(bits) = width_after(word, "i") {
        Some(Type::Int(bits))
    } else {
        width_after(word, "f").map(Type::Float)
    }
}

fn width_after(word: &str, prefix: &str) -> Option<u16> {
    let bits = u16::try_from(numbered(word, prefix)?).ok()?;
    (bits > 0).then_some(bits)
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.input.require("a type, such as `i32`", type_named)
    }

    /// Reads a constant of type `ty`, and returns its bits.
    pub(super) fn constant(&mut self, ty: Type) -> Parsed<u64> {
        if ty.is_float() && !self.input.peek().starts_with("0x") {
            self.decimal_float(ty)
        } else {
            self.integer(ty)
        }
    }

    /// Reads the lanes of a constant vector, as in `[1, 2, 3, 4]`.
    pub(super) fn constant_lanes(&mut self, ty: Type) -> Parsed<Recipe> {
        let lanes = self.list(SQUARE, |parser| parser.constant(ty.lane()))?;
        if lanes.len() != ty.lane_count() as usize {
            let complaint = format!("ends {} lanes, which do not make {ty}", lanes.len());
            return Err(self.input.reject(&complaint));
        }
        Ok(self.body.values.lanes_recipe(ty, lanes))
    }

    fn decimal_float(&mut self, ty: Type) -> Parsed<u64> {
        let sign = if self.input.eat("-") { "-" } else { "" };
        let digits = self.input.take(TokenKind::Number)?;
        let text = format!("{sign}{digits}");
        match ty {
            Type::F32 if let Ok(number) = text.parse::<f32>() => Ok(number.to_bits().into()),
            Type::F64 if let Ok(number) = text.parse::<f64>() => Ok(number.to_bits()),
            _ => {
                let complaint = format!("is not an {ty}: give its bits, as in `0x0`");
                Err(self.input.reject(&complaint))
            }
        }
    }

    /// Reads an integer that fits in `ty`, as either a signed or an unsigned number.
    fn integer(&mut self, ty: Type) -> Parsed<u64> {
        let number: i128 = self.input.number()?;
        // A constant has 64 bits and is zero-extended, so that of a wider type cannot be negative.
        let is_wide = ty.bits() > u64::BITS;
        let lowest = if is_wide { 0 } else { -1 << (ty.bits() - 1) };
        let highest = i128::from(ty.mask());
        if (lowest..=highest).contains(&number) {
            Ok(number as u64 & ty.mask())
        } else if is_wide {
            let complaint = "needs more than 64 bits: make it with `concat` or `sext`";
            Err(self.input.reject(complaint))
        } else {
            Err(self.input.reject(&format!("does not fit in {ty}")))
        }
    }
}

/// Formats the constant of type `ty` that has these bits.
pub(super) fn format_constant(ty: Type, bits: u64) -> String {
    let single = f32::from_bits(bits as u32);
    let double = f64::from_bits(bits);
    match ty {
        Type::F32 if single.is_finite() => format!("{single:?}"),
        Type::F64 if double.is_finite() => format!("{double:?}"),
        Type::Float(_) | Type::BF16 | Type::Vector(..) => format!("{bits:#x}"),
        Type::Int(2..=64) => ty.signed(bits).to_string(),
        Type::Int(_) => bits.to_string(),
    }
}
