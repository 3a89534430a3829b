//! The values of constant members and of template arguments.
//!
//! LLVM's integers have no sign, and may be narrower than the source's type. So the type decides how
//! a constant is extended.

use ir_core::Type;
use ir_core::source::{Attr, AttrValue, Source};

use super::Reader;
use crate::Result;
use crate::constant::parse_literal;
use crate::debug::nodes::Fields;
use crate::syntax::Cursor;

/// The tags of the types that have the representation of their `baseType`.
const WRAPPERS: [&str; 8] = [
    "DW_TAG_template_alias",
    "DW_TAG_immutable_type",
    "DW_TAG_typedef",
    "DW_TAG_const_type",
    "DW_TAG_volatile_type",
    "DW_TAG_atomic_type",
    "DW_TAG_enumeration_type",
    "DW_TAG_member",
];

/// How a type represents a number.
#[derive(Clone, Copy, Default)]
pub(super) struct Representation {
    /// The size in bits, or 0 if it is unknown.
    bits: u64,
    /// `None` unless it is a base type.
    pub is_signed: Option<bool>,
}

impl Representation {
    /// An unsigned integer that is as wide as the constant.
    pub(super) const UNSIGNED: Self = Self {
        bits: 0,
        is_signed: Some(false),
    };
}

impl<'a> Reader<'a, '_> {
    /// Sets the entity's value to a constant such as `i32 7`, which has the type `ty`. An address
    /// is left for `globals`, which knows the symbols.
    pub(super) fn set_constant_value(
        &mut self,
        constant: Option<Cursor<'a>>,
        ty: Option<Cursor<'a>>,
    ) -> Result<()> {
        let Some(constant) = constant else {
            return Ok(());
        };
        if let Some(value) = constant_value(constant, self.representation(ty)?) {
            self.set(Attr::Value, value);
        }
        Ok(())
    }

    /// Looks through typedefs, qualifiers and enums.
    pub(super) fn representation(&self, mut next: Option<Cursor<'a>>) -> Result<Representation> {
        for _ in 0..Source::MAX_NESTING {
            let Some(reference) = next else { break };
            let ty = self.nodes.fields_at(reference)?;
            next = ty.get("baseType");
            let is_wrapper =
                ty.kind == "DISubrangeType" || WRAPPERS.iter().any(|tag| ty.has("tag", tag));
            if next.is_none() || !is_wrapper {
                return Ok(Representation {
                    // A size that is no number is known only at run time.
                    bits: ty.number("size").unwrap_or(0),
                    is_signed: ty.get("encoding").map(|_| has_signed_encoding(&ty)),
                });
            }
        }
        Ok(Representation::default())
    }
}

fn has_signed_encoding(ty: &Fields<'_>) -> bool {
    ty.has("encoding", "DW_ATE_signed") || ty.has("encoding", "DW_ATE_signed_char")
}

pub(super) fn constant_value(
    mut cursor: Cursor<'_>,
    representation: Representation,
) -> Option<AttrValue> {
    let type_name = cursor.word();
    let word = cursor.word();
    match word {
        "true" => return Some(AttrValue::Unsigned(1)),
        "false" | "null" => return Some(AttrValue::Unsigned(0)),
        _ => {}
    }
    let ty = scalar_type(type_name)?;
    let words = parse_literal(word, ty)?.words()?;
    let is_signed = !ty.is_float() && representation.is_signed != Some(false);
    let bits = representation.bits.max(ty.bits().into());
    if bits > Type::MAX_BITS.into() {
        return None;
    }
    if bits <= 64 {
        return Some(if is_signed {
            AttrValue::Signed(ty.signed(words[0]))
        } else {
            AttrValue::Unsigned(words[0])
        });
    }

    let bit = |index: u32| words[index as usize / 64] >> (index % 64) & 1 == 1;
    let is_negative = is_signed && bit(ty.bits() - 1);
    let mut bytes = vec![0; bits.div_ceil(8) as usize];
    for index in 0..8 * bytes.len() as u32 {
        let is_set = if index < ty.bits() {
            bit(index)
        } else {
            is_negative
        };
        bytes[index as usize / 8] |= u8::from(is_set) << (index % 8);
    }
    Some(AttrValue::Bytes(bytes.into()))
}

/// The value of a decimal number that has no type, such as an enumerator's. One that needs more than
/// 64 bits gets the fewest multiples of 128 that hold it.
pub(super) fn untyped_integer(at: Cursor<'_>, is_unsigned: bool) -> Result<AttrValue> {
    let word = at.peek_word();
    if !is_unsigned && let Ok(signed) = word.parse() {
        return Ok(AttrValue::Signed(signed));
    }
    if let Ok(unsigned) = word.parse() {
        return Ok(AttrValue::Unsigned(unsigned));
    }
    // A digit takes less than 4 bits, so this many hold the number and its sign.
    let bits = (4 * word.len()).next_multiple_of(128).max(256);
    let ty = (bits <= Type::MAX_BITS as usize).then_some(Type::Int(bits as u16));
    let Some(words) = ty.and_then(|ty| parse_literal(word, ty)?.words()) else {
        return Err(at.expected("an integer"));
    };
    let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let filling = if word.starts_with('-') { 0xff } else { 0 };
    let last = bytes.iter().rposition(|&byte| byte != filling).unwrap_or(0);
    let needs_sign_byte = !is_unsigned && (bytes[last] ^ filling) >= 0x80;
    bytes.truncate((last + 1 + usize::from(needs_sign_byte)).next_multiple_of(16));
    Ok(AttrValue::Bytes(bytes.into()))
}

fn scalar_type(name: &str) -> Option<Type> {
    Some(match name {
        "half" => Type::F16,
        "bfloat" => Type::BF16,
        "float" => Type::F32,
        "double" => Type::F64,
        "x86_fp80" => Type::F80,
        "fp128" => Type::F128,
        _ => {
            let bits: u16 = name.strip_prefix('i')?.parse().ok()?;
            (1..=Type::MAX_BITS)
                .contains(&bits.into())
                .then_some(Type::Int(bits))?
        }
    })
}
