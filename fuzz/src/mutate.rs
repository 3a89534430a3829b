//! A mutator that changes whole words and lines. Changed bytes seldom get past a parser, and so
//! test little of what lies behind it.

use std::ops::Range;

use fastrand::Rng;

/// Groups of words that can stand for each other. A word may be in several.
const FAMILIES: &[&str] = &[
    "0 1 -1 2 3 7 8 31 32 63 64 65 127 128 129 255 4095 4096 65535 65536 2147483647 2147483648 \
     -2147483648 4294967295 4294967296 9223372036854775807 -9223372036854775808 \
     18446744073709551615",
    "i1 i2 i7 i8 i16 i24 i32 i33 i64 i65 i127 i128 i129 i256 ptr half bfloat float double \
     x86_fp80 fp128 void",
    "f16 f32 f64 f80 f128 i16 i32 i64 i128",
    "undef poison null zeroinitializer true false 0",
    "add sub mul sdiv udiv srem urem and or xor shl lshr ashr",
    "fadd fsub fmul fdiv frem",
    "zext sext trunc bitcast fpext fptrunc fptosi fptoui sitofp uitofp",
    "private internal external weak common hidden dso_local thread_local extern_weak",
    "call tail musttail notail invoke",
    "x86_64-unknown-linux-gnu x86_64-pc-linux-gnu aarch64-unknown-linux-gnu wasm32-unknown-wasi \
     nvptx64-nvidia-cuda",
];

/// One mutation in this many is left to libFuzzer, which changes bytes.
const BYTE_MUTATION_PERIOD: u8 = 8;

#[derive(Clone, Copy)]
enum Edit {
    DeleteLine,
    /// Inserts a copy of some line of the text.
    InsertLine,
    DeleteWord,
    /// Inserts a copy of some word of the text.
    InsertWord,
    /// Replaces every use of a word by one of its family. A type has to change in many places at
    /// once for the text to stay valid.
    ReplaceEverywhere,
    /// Replaces one use of a word by one of its family.
    ReplaceOnce,
    /// Replaces a word by another of the text with the same first byte, such as `%` or `!`.
    ReplaceBySimilar,
}

/// The edits to choose from. Those that are listed twice are twice as likely.
const EDITS: [Edit; 10] = [
    Edit::DeleteLine,
    Edit::InsertLine,
    Edit::DeleteWord,
    Edit::InsertWord,
    Edit::ReplaceEverywhere,
    Edit::ReplaceEverywhere,
    Edit::ReplaceOnce,
    Edit::ReplaceOnce,
    Edit::ReplaceBySimilar,
    Edit::ReplaceBySimilar,
];

/// libFuzzer's custom mutator: changes the first `size` bytes of `data` in place, and returns the
/// new size, which is at most `limit`.
pub fn mutate(data: &mut [u8], size: usize, limit: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let mutates_bytes = random.u8(..BYTE_MUTATION_PERIOD) == 0;
    if !mutates_bytes
        && let Ok(text) = str::from_utf8(&data[..size])
        && let Some(edited) = edit(text, &mut random)
        && edited.len() <= limit
    {
        data[..edited.len()].copy_from_slice(edited.as_bytes());
        return edited.len();
    }
    libfuzzer_sys::fuzzer_mutate(data, size, limit)
}

/// Applies one random edit. Returns `None` if the text has no words.
fn edit(text: &str, random: &mut Rng) -> Option<String> {
    let lines = runs(text, |byte| byte != b'\n');
    let words = runs(text, is_word_byte);
    let line = random.choice(&lines)?.clone();
    let span = random.choice(&words)?.clone();
    let word = &text[span.clone()];
    let all_words = words.iter().map(|span| &text[span.clone()]);

    let mut edited = text.to_owned();
    match random.choice(EDITS)? {
        Edit::DeleteLine => edited.replace_range(line, ""),
        Edit::InsertLine => {
            let copied = &text[random.choice(&lines)?.clone()];
            edited.insert_str(line.start, &format!("{copied}\n"));
        }
        Edit::DeleteWord => edited.replace_range(span, ""),
        Edit::InsertWord => {
            let copied = random.choice(all_words)?;
            edited.insert_str(span.start, &format!("{copied} "));
        }
        Edit::ReplaceEverywhere if let Some(new) = family_member(word, random) => {
            // Going backwards keeps the offsets of the remaining words valid.
            for span in words.iter().rev() {
                if text[span.clone()] == *word {
                    edited.replace_range(span.clone(), new);
                }
            }
        }
        Edit::ReplaceOnce if let Some(new) = family_member(word, random) => {
            edited.replace_range(span, new);
        }
        // A word with no family is replaced in this way too.
        Edit::ReplaceBySimilar | Edit::ReplaceEverywhere | Edit::ReplaceOnce => {
            let is_similar = |other: &&str| other.as_bytes()[0] == word.as_bytes()[0];
            let similar: Vec<&str> = all_words.filter(is_similar).collect();
            edited.replace_range(span, random.choice(similar)?);
        }
    }
    Some(edited)
}

/// A random word from the families that `word` is in. Every integer counts as `0`.
fn family_member(word: &str, random: &mut Rng) -> Option<&'static str> {
    let is_integer = word.parse::<i128>().is_ok();
    let word = if is_integer { "0" } else { word };
    let mut candidates = Vec::new();
    for family in FAMILIES {
        if family.split(' ').any(|member| member == word) {
            candidates.extend(family.split(' '));
        }
    }
    random.choice(candidates)
}

fn is_word_byte(byte: u8) -> bool {
    !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"_.-%@!$^#".contains(&byte)
}

/// The maximal runs of bytes for which `belongs` holds.
fn runs(text: &str, belongs: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in text.as_bytes().split(|&byte| !belongs(byte)) {
        if !run.is_empty() {
            runs.push(start..start + run.len());
        }
        start += run.len() + 1;
    }
    runs
}
