//! Encodes a record of AArch64's `.xdata`: a header, a word for each epilogue, and the codes.

use std::collections::HashMap;

use super::INSTRUCTION_SIZE;
use super::codes::Code;

const SIZE_BITS: u32 = 18;
const HAS_PERSONALITY: u32 = 1 << 20;
/// There is one epilogue, which ends the code, and the count is the index of its first code.
const HAS_PACKED_EPILOGUE: u32 = 1 << 21;
/// Greater counts of epilogues and of words of codes go in a second word of the header.
const MAX_SHORT_COUNT: u32 = 31;

pub(super) struct Record<'a> {
    /// The size of the entry's code in bytes.
    pub size: u32,
    /// In the order of their instructions.
    pub prologue: Vec<Code>,
    /// The entry's code begins with those instructions. If not, they have all run before it.
    pub has_prologue_code: bool,
    pub epilogues: Vec<Epilogue<'a>>,
    pub has_personality: bool,
}

pub(super) struct Epilogue<'a> {
    /// Where it begins in the entry's code.
    pub offset: u32,
    /// In the order of a prologue's instructions, which is the reverse of its own.
    pub codes: &'a [Code],
}

impl Record<'_> {
    /// The record's bytes, or `None` if something is too large for its field.
    pub(super) fn encode(&self) -> Option<Vec<u8>> {
        let mut codes = Vec::new();
        if !self.has_prologue_code {
            codes.extend(Code::END_CHAINED.bytes());
        }
        append_sequence(&mut codes, &self.prologue);
        let mut indices = HashMap::new();
        let mut scopes = Vec::new();
        for epilogue in &self.epilogues {
            let index = indices.entry(epilogue.codes);
            let index = *index.or_insert_with(|| append_sequence(&mut codes, epilogue.codes));
            scopes.push((epilogue.offset / INSTRUCTION_SIZE) | index << 22);
        }
        while !codes.len().is_multiple_of(4) {
            codes.extend(Code::NOP.bytes());
        }

        let mut words = self.header(scopes.len(), codes.len() / 4)?;
        words.extend(scopes);
        let words = words.into_iter().flat_map(u32::to_le_bytes);
        Some(words.chain(codes).collect())
    }

    fn header(&self, epilogue_count: usize, code_words: usize) -> Option<Vec<u32>> {
        let epilogue_count = u32::from(u16::try_from(epilogue_count).ok()?);
        let code_words = u32::from(u8::try_from(code_words).ok()?);
        let mut first = self.size.div_ceil(INSTRUCTION_SIZE);
        if first >= 1 << SIZE_BITS {
            return None;
        }
        if self.has_personality {
            first |= HAS_PERSONALITY;
        }
        // The format wants an entry with neither to name an epilogue that undoes the whole frame.
        if !self.has_prologue_code && epilogue_count == 0 {
            first |= HAS_PACKED_EPILOGUE;
        }
        Some(if epilogue_count.max(code_words) <= MAX_SHORT_COUNT {
            vec![first | epilogue_count << 22 | code_words << 27]
        } else {
            vec![first, epilogue_count | code_words << 16]
        })
    }
}

/// Appends codes in the order in which they are undone, and returns the index of the first.
fn append_sequence(bytes: &mut Vec<u8>, codes: &[Code]) -> u32 {
    let index = bytes.len() as u32;
    for code in codes.iter().rev().chain([&Code::END]) {
        bytes.extend(code.bytes());
    }
    index
}
