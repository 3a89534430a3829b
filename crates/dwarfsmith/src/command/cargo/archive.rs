//! Replaces members of an archive in GNU's format, which rlibs and static libraries have.
//!
//! A new member defines the same symbols as the old one, so the symbol table only needs its
//! offsets moved.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use bstr::ByteSlice;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;
const NAME_FIELD: Range<usize> = 0..16;
const SIZE_FIELD: Range<usize> = 48..58;

pub(super) struct Archive<'a> {
    pub(super) members: Vec<Member<'a>>,
}

pub(super) struct Member<'a> {
    pub(super) name: &'a [u8],
    pub(super) contents: Cow<'a, [u8]>,
    header: &'a [u8],
    /// Where its header was in the archive that was read.
    offset: usize,
}

impl<'a> Archive<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> io::Result<Self> {
        let members = read_members(bytes).ok_or_else(malformed)?;
        Ok(Self { members })
    }

    pub(super) fn write(&self) -> io::Result<Vec<u8>> {
        let mut bytes = MAGIC.to_vec();
        let mut offsets = Vec::new();
        for member in &self.members {
            offsets.push(bytes.len());
            bytes.extend(&member.header[..SIZE_FIELD.start]);
            bytes.extend(format!("{:<10}", member.contents.len()).bytes());
            bytes.extend(&member.header[SIZE_FIELD.end..]);
            bytes.extend_from_slice(&member.contents);
            bytes.resize(bytes.len().next_multiple_of(2), b'\n');
        }
        let width = match self.members.first().map(|member| member.name) {
            Some(b"/") => 4,
            Some(b"/SYM64/") => 8,
            _ => return Ok(bytes),
        };
        let table = &mut bytes[MAGIC.len() + HEADER_SIZE..][..self.members[0].contents.len()];
        self.move_symbols(table, width, &offsets)?;
        Ok(bytes)
    }

    /// The table has a count, and then the offset of each symbol's member. All are big-endian.
    fn move_symbols(&self, table: &mut [u8], width: usize, offsets: &[usize]) -> io::Result<()> {
        let read = |field: &[u8]| {
            field
                .iter()
                .fold(0, |it, &byte| it << 8 | usize::from(byte))
        };
        let mut fields = table.chunks_exact_mut(width);
        let count = read(fields.next().ok_or_else(malformed)?);
        for field in fields.take(count) {
            let found = self
                .members
                .binary_search_by_key(&read(field), |it| it.offset);
            let offset = offsets[found.map_err(|_| malformed())?];
            field.copy_from_slice(&(offset as u64).to_be_bytes()[8 - width..]);
            if read(field) != offset {
                return Err(io::Error::other("it has grown to 4 GiB or more"));
            }
        }
        Ok(())
    }
}

fn read_members(bytes: &[u8]) -> Option<Vec<Member<'_>>> {
    bytes.strip_prefix(MAGIC)?;
    let mut members = Vec::new();
    let mut long_names: &[u8] = &[];
    let mut offset = MAGIC.len();
    while offset < bytes.len() {
        let (header, rest) = bytes[offset..].split_at_checked(HEADER_SIZE)?;
        let contents = rest.get(..decimal(&header[SIZE_FIELD])?)?;
        let name = header[NAME_FIELD].trim_ascii_end();
        if name == b"//" {
            long_names = contents;
        }
        members.push(Member {
            name: full_name(name, long_names)?,
            contents: contents.into(),
            header,
            offset,
        });
        offset += HEADER_SIZE + contents.len().next_multiple_of(2);
    }
    Some(members)
}

/// A name ends with a slash. `/N` stands for the one at offset `N` among the long names, and any
/// other that begins with a slash is that of a table.
fn full_name<'a>(name: &'a [u8], long_names: &'a [u8]) -> Option<&'a [u8]> {
    match name.strip_prefix(b"/").map(decimal) {
        None => name.strip_suffix(b"/"),
        Some(Some(offset)) => Some(long_names.get(offset..)?.split_once_str("/\n")?.0),
        Some(None) => Some(name),
    }
}

fn decimal(field: &[u8]) -> Option<usize> {
    field.trim_ascii_end().to_str().ok()?.parse().ok()
}

fn malformed() -> io::Error {
    io::Error::other("this is not an archive in GNU's format")
}
