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
const WRAPPERS: [&str; 6] = [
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

impl<'a> Reader<'a, '_> {
    /// Sets the entity's value to a constant such as `i32 7`, which has the type `ty`. An address
    /// is left out.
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
            if next.is_none() || !WRAPPERS.iter().any(|tag| ty.has("tag", tag)) {
                return Ok(Representation {
                    bits: ty.number("size")?,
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

fn constant_value(mut cursor: Cursor<'_>, representation: Representation) -> Option<AttrValue> {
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
