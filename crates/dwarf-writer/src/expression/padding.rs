//! Tells the bits of a variable that a debugger shows from its padding.

use std::ops::Range;

use ir_core::source::{Attr, EntityId, Source, Tag};

/// One question may visit this many entities. Past that, we take the bits for data.
const MAX_VISITS: u32 = 200;
/// A longer run of bits is seldom padding, so it is not worth a search.
const MAX_PADDING_BITS: u64 = 512;
/// An x87 number has this many bits, at the start of its 16 bytes.
const X87_BITS: u64 = 80;

/// Whether no member of a variable has any of these bits.
pub(super) fn is_padding(source: &Source, variable: EntityId, bits: Range<u64>) -> bool {
    let is_short = bits.end - bits.start <= MAX_PADDING_BITS;
    let mut search = Search {
        source,
        bits,
        visits_left: MAX_VISITS,
    };
    is_short && search.misses(variable, 0) == Some(true)
}

struct Search<'a> {
    source: &'a Source,
    bits: Range<u64>,
    visits_left: u32,
}

impl Search<'_> {
    /// Whether an entity has no data among the bits, if it or its struct begins at bit `start`.
    /// Returns `None` if that is not known.
    fn misses(&mut self, id: EntityId, start: u64) -> Option<bool> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let entity = &self.source.entities[id];
        match entity.tag {
            Tag::Member if entity.has(Attr::Declaration) => Some(true),
            Tag::Member if let Some(size) = entity.unsigned(Attr::BitSize) => {
                let offset = entity.unsigned(Attr::BitOffset)?;
                self.is_apart(start.checked_add(offset)?, size)
            }
            // Its place or its size is known only at run time.
            Tag::Member if entity.has(Attr::BitOffset) || entity.has(Attr::BitSize) => None,
            Tag::Member | Tag::Inheritance => {
                let offset = entity.unsigned(Attr::Offset).unwrap_or(0).checked_mul(8)?;
                self.misses(entity.entity(Attr::Type)?, start.checked_add(offset)?)
            }
            Tag::Struct | Tag::Class | Tag::Union | Tag::VariantPart | Tag::Variant => {
                for &member in &entity.members {
                    let tag = self.source.entities[member].tag;
                    let has_data = matches!(
                        tag,
                        Tag::Member | Tag::Inheritance | Tag::VariantPart | Tag::Variant
                    );
                    if has_data && !self.misses(member, start)? {
                        return Some(false);
                    }
                }
                Some(!entity.has(Attr::Declaration))
            }
            tag if tag.has_size_of_its_type() && tag != Tag::Enum => {
                self.misses(entity.entity(Attr::Type)?, start)
            }
            _ => {
                let is_float =
                    entity.unsigned(Attr::Encoding) == Some(gimli::DW_ATE_float.0.into());
                let size = self.source.size_in_bits(id)?;
                let is_past_x87 = is_float && self.bits.start.checked_sub(start) == Some(X87_BITS);
                Some(is_past_x87 || self.is_apart(start, size)?)
            }
        }
    }

    fn is_apart(&self, start: u64, size: u64) -> Option<bool> {
        Some(self.bits.end <= start || start.checked_add(size)? <= self.bits.start)
    }
}
