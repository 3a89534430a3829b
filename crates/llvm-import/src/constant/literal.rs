//! The bits of integer and floating-point literals.

use ir_core::Type;

use super::Constant;

/// Reads a number of type `ty`. Returns `None` if the word is not one.
pub(crate) fn parse(word: &str, ty: Type) -> Option<Constant> {
    if ty.bits() > u128::BITS {
        wide_integer(word, ty).map(Constant::Words)
    } else if ty.is_float() {
        float(word, ty).map(Constant::Bits)
    } else {
        let bits = integer(word)?;
        Some(Constant::Bits(truncate(bits, ty)))
    }
}

/// Clears the bits past the width of `ty`.
pub(super) fn truncate(bits: u128, ty: Type) -> u128 {
    let unused_bits = u128::BITS.saturating_sub(ty.bits());
    bits & (u128::MAX >> unused_bits)
}

/// The two's complement of a signed or an unsigned decimal number.
fn integer(word: &str) -> Option<u128> {
    // Nearly all numbers fit 64 bits, which is faster to parse.
    if let Ok(small) = word.parse::<i64>() {
        return Some(small as u128);
    }
    if let Ok(unsigned) = word.parse::<u128>() {
        return Some(unsigned);
    }
    let signed = word.parse::<i128>().ok()?;
    Some(signed as u128)
}

/// The two's complement of a decimal number of any width, with the lowest word first.
fn wide_integer(text: &str, ty: Type) -> Option<Vec<u64>> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    if digits.is_empty() {
        return None;
    }
    let mut words = vec![0u64; ty.bits().div_ceil(64) as usize];
    for digit in digits.chars() {
        // Multiply by ten, and add or subtract the digit.
        let mut carry = sign * i128::from(digit.to_digit(10)?);
        for word in &mut words {
            let sum = 10 * i128::from(*word) + carry;
            *word = sum as u64;
            carry = sum >> 64;
        }
    }
    let unused_bits = ty.bits().next_multiple_of(64) - ty.bits();
    *words.last_mut()? &= u64::MAX >> unused_bits;
    Some(words)
}

fn float(word: &str, ty: Type) -> Option<u128> {
    // The less common types are written as all their bits, after a letter that names the type.
    let exact_bits = |prefix| {
        let digits = word.strip_prefix(prefix)?;
        if digits.len() != ty.bits() as usize / 4 {
            return None;
        }
        u128::from_str_radix(digits, 16).ok()
    };
    match ty {
        Type::F16 => exact_bits("0xH"),
        Type::BF16 => exact_bits("0xR"),
        Type::F80 => exact_bits("0xK"),
        // An `fp128` has its low word written first.
        Type::F128 => Some(exact_bits("0xL")?.rotate_left(64)),
        // A `float` is written as the `double` of the same value.
        Type::F32 => Some(narrow_to_float(parse_double(word)?).into()),
        _ => Some(parse_double(word)?.to_bits().into()),
    }
}

/// Reads a `double` that is written in decimal, or as its bits in hexadecimal.
fn parse_double(text: &str) -> Option<f64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => text.parse().ok(),
    }
}

/// The bits of the `float` that has the value of a `double`.
fn narrow_to_float(double: f64) -> u32 {
    if !double.is_nan() {
        return (double as f32).to_bits();
    }
    // A conversion might change the payload of a NaN, so its fields are moved one by one.
    const PAYLOAD_MASK: u32 = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    let sign = u32::from(double.is_sign_negative()) << 31;
    let exponent = f32::INFINITY.to_bits();
    let payload = (double.to_bits() >> DROPPED_BITS) as u32 & PAYLOAD_MASK;
    sign | exponent | payload
}
