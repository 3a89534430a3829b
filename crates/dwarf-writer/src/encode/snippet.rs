//! A few encoded bytes that are not in a section yet, with the fields that only a section can fill.

use gimli::leb128::write::Leb128;
use gimli::write::{Address, Result, Writer};
use smallvec::SmallVec;

use super::EntryId;
use crate::recorder::Recorder;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Snippet {
    /// A field has zeros here.
    bytes: SmallVec<[u8; 32]>,
    /// These are in the order of their offsets.
    fields: SmallVec<[Field; 1]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Field {
    offset: u32,
    size: u8,
    content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Content {
    Address(Address),
    /// The offset of a base type's entry in its unit. One byte holds it, since those come first.
    BaseType(EntryId),
}

/// A byte of a section that is to hold the offset of a base type's entry.
pub(super) struct BaseTypeUse {
    pub offset: usize,
    pub entry: EntryId,
}

impl Snippet {
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    pub(super) fn push_byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    pub(super) fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Appends the low `size` bytes of a number.
    pub(super) fn push_word(&mut self, number: u64, size: u8) {
        self.push_bytes(&number.to_le_bytes()[..size.into()]);
    }

    pub(super) fn push_unsigned(&mut self, number: u64) {
        self.push_bytes(Leb128::unsigned(number).bytes());
    }

    pub(super) fn push_signed(&mut self, number: i64) {
        self.push_bytes(Leb128::signed(number).bytes());
    }

    pub(super) fn push_address(&mut self, address: Address, size: u8) {
        self.push_field(Content::Address(address), size);
    }

    pub(super) fn push_base_type(&mut self, entry: EntryId) {
        self.push_field(Content::BaseType(entry), 1);
    }

    fn push_field(&mut self, content: Content, size: u8) {
        self.fields.push(Field {
            offset: self.len() as u32,
            size,
            content,
        });
        self.push_word(0, size);
    }

    pub(super) fn append(&mut self, other: &Self) {
        for &field in &other.fields {
            let offset = self.len() as u32 + field.offset;
            self.fields.push(Field { offset, ..field });
        }
        self.push_bytes(&other.bytes);
    }

    /// Appends the bytes to a section, and notes where they name base types.
    pub(super) fn write(&self, output: &mut Recorder, uses: &mut Vec<BaseTypeUse>) -> Result<()> {
        let mut written = 0;
        for field in &self.fields {
            let start = field.offset as usize;
            output.write(&self.bytes[written..start])?;
            match field.content {
                Content::Address(address) => output.write_address(address, field.size)?,
                Content::BaseType(entry) => {
                    let offset = output.len();
                    uses.push(BaseTypeUse { offset, entry });
                    output.write_u8(0)?;
                }
            }
            written = start + usize::from(field.size);
        }
        output.write(&self.bytes[written..])
    }
}
