//! Each entry of AArch64's table of native instructions is what yaxpeax says that it is.

use ir_core::native::aarch64::{encode, table};
use ir_core::native::{Kind, Native, Placement};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

const FIRST_REGISTER: u32 = 10;

#[test]
fn aarch64_natives_disassemble_to_their_names() {
    for native in table() {
        let numbers = operand_numbers(native);
        let bytes = encode(native, numbers.iter().copied()).to_le_bytes();
        let decoded = InstDecoder::default().decode(&mut U8Reader::new(&bytes));
        let text = decoded.map_or_else(|error| error.to_string(), |it| it.to_string());
        let words: Vec<&str> = text.split([' ', ',', '.', '[', ']', '{']).collect();
        let context = format!("`{native:?}` with {numbers:?} is `{text}`");

        let mut name = native.name.split('.');
        let mnemonic = name.next().unwrap_or_default();
        let is_alias = words[0] == "mov" && matches!(mnemonic, "dup" | "ins" | "umov");
        assert!(words[0] == mnemonic || is_alias, "{context}");
        if let Some(arrangement) = name.next_back() {
            let shows =
                |word: &&str| word.starts_with(arrangement) || *word == format!("1{arrangement}");
            assert!(words[1..].iter().any(shows), "{context}");
        }

        let mut expected = Vec::new();
        for (operand, &number) in native.operands().zip(&numbers) {
            match operand.kind {
                // These immediates are shown by name.
                Kind::Immediate(_) if matches!(mnemonic, "mrs" | "msr" | "dmb" | "dsb") => {}
                Kind::Immediate(_) if takes_count_less_one(native.name) => {
                    expected.push(number + 1)
                }
                _ if operand.placement == Placement::Tied => {}
                _ => expected.push(number),
            }
        }
        let shown: Vec<u32> = words[1..]
            .iter()
            .filter_map(|word| number_in(word))
            .collect();
        assert!(shown.starts_with(&expected), "{context}");
    }
}

/// A different register for each operand, and immediates that are one less than their maximum.
fn operand_numbers(native: &Native) -> Vec<u32> {
    let operands = (FIRST_REGISTER..).zip(native.operands());
    let numbers = operands.map(|(register, operand)| match operand.kind {
        Kind::Immediate(max) => max as u32 - 1,
        _ if operand.placement == Placement::Tied => FIRST_REGISTER,
        _ => register,
    });
    numbers.collect()
}

fn takes_count_less_one(name: &str) -> bool {
    ["shr", "sri", "fixed"].iter().any(|it| name.contains(it))
}

/// The number of a register, an index or an immediate.
fn number_in(word: &str) -> Option<u32> {
    match word.strip_prefix("#0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => word.trim_start_matches(char::is_alphabetic).parse().ok(),
    }
}
