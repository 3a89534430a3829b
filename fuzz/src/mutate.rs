//! Changes whole words and lines. Changed bytes seldom get past a parser, and so test little behind it.

use std::ops::Range;

use fastrand::Rng;

/// Words that can stand for each other.
const FAMILIES: &[&str] = &[
    "0 1 -1 2 3 7 8 31 32 63 64 65 127 128 129 255 4095 4096 65535 65536 2147483647 2147483648 -2147483648 4294967295 \
     4294967296 9223372036854775807 -9223372036854775808 18446744073709551615",
    "i1 i2 i7 i8 i16 i24 i32 i33 i64 i65 i127 i128 i129 i256 ptr half bfloat float double x86_fp80 fp128 void",
    "f16 f32 f64 f80 f128 i16 i32 i64 i128",
    "undef poison null zeroinitializer true false 0",
    "add sub mul sdiv udiv srem urem and or xor shl lshr ashr",
    "fadd fsub fmul fdiv frem",
    "zext sext trunc bitcast fpext fptrunc fptosi fptoui sitofp uitofp",
    "private internal external weak common hidden dso_local thread_local extern_weak",
    "call tail musttail notail invoke",
    "x86_64-unknown-linux-gnu x86_64-pc-linux-gnu aarch64-unknown-linux-gnu wasm32-unknown-wasi nvptx64-nvidia-cuda",
];

/// Has the contract of libFuzzer's custom mutator.
pub fn mutate(data: &mut [u8], size: usize, limit: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let text = str::from_utf8(&data[..size])
        .ok()
        .filter(|_| random.u8(..8) > 0);
    match text
        .and_then(|text| edit(text, &mut random))
        .filter(|edited| edited.len() <= limit)
    {
        Some(edited) => {
            data[..edited.len()].copy_from_slice(edited.as_bytes());
            edited.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, limit),
    }
}

fn edit(text: &str, random: &mut Rng) -> Option<String> {
    let lines = spans(text, |byte| byte != b'\n');
    let words = spans(text, |byte| {
        !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"_.-%@!$^#".contains(&byte)
    });
    let (line, other_line) = (
        random.choice(&lines)?.clone(),
        &text[random.choice(&lines)?.clone()],
    );
    let (span, others) = (
        random.choice(&words)?.clone(),
        words.iter().map(|span| &text[span.clone()]),
    );
    let word = &text[span.clone()];
    let replace =
        |span: Range<usize>, new: &str| [&text[..span.start], new, &text[span.end..]].concat();
    Some(match random.u8(..10) {
        0 => replace(line, ""),
        1 => replace(line.start..line.start, &format!("{other_line}\n")),
        2 => replace(span, ""),
        3 => replace(
            span.start..span.start,
            &format!("{} ", random.choice(others)?),
        ),
        // A type has to change in many places at once.
        4 | 5 if let Some(new) = relative(word, random) => {
            let same = words
                .iter()
                .rev()
                .filter(|&span| text[span.clone()] == *word);
            let mut edited = text.to_owned();
            same.for_each(|span| edited.replace_range(span.clone(), new));
            edited
        }
        6 | 7 if let Some(new) = relative(word, random) => replace(span, new),
        _ => {
            let alike: Vec<_> = others
                .filter(|other| other.as_bytes()[0] == word.as_bytes()[0])
                .collect();
            replace(span, random.choice(alike)?)
        }
    })
}

fn relative(word: &str, random: &mut Rng) -> Option<&'static str> {
    let word = if word.parse::<i128>().is_ok() {
        "0"
    } else {
        word
    };
    let families = FAMILIES
        .iter()
        .filter(|family| family.split(' ').any(|member| member == word));
    random.choice(
        families
            .flat_map(|family| family.split(' '))
            .collect::<Vec<_>>(),
    )
}

/// The longest runs of bytes that pass the test.
fn spans(text: &str, belongs: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let (mut spans, mut start) = (Vec::new(), 0);
    for run in text.as_bytes().split(|&byte| !belongs(byte)) {
        spans.extend((!run.is_empty()).then_some(start..start + run.len()));
        start += run.len() + 1;
    }
    spans
}
