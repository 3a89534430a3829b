//! An instruction as text.

use iced_x86::Formatter;
use ir_core::finished::{Callee, Effect, Function, Step};
use ir_core::target::Isa;
use ir_core::{Module, RelocationTarget};
use yaxpeax_arch::{Decoder, U8Reader};

pub(super) fn text(module: &Module, function: &Function, step: &Step) -> String {
    let bytes = &function.code.bytes[step.code.start as usize..step.code.end as usize];
    let decoded = match module.target.isa {
        Some(Isa::X86_64) => x86_64(bytes, step.code.start),
        Some(Isa::Aarch64) => aarch64(bytes),
        Some(Isa::Wasm32) => wasm(bytes),
        Some(Isa::Nvptx) => Some(
            String::from_utf8_lossy(bytes)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        ),
        None => None,
    };
    let text = decoded.unwrap_or_else(|| {
        bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<Vec<_>>()
            .join(" ")
    });
    // The bytes have zeros where the linker will put an address.
    let is_within = |offset: u64| step.code.contains(&(offset as u32));
    let relocation = function
        .code
        .relocations
        .iter()
        .find(|relocation| is_within(relocation.offset));
    let is_direct_call = |effect: &Effect| matches!(effect, Effect::Call(call) if matches!(call.callee, Callee::Symbol(_)));
    match relocation.map(|relocation| relocation.target) {
        Some(RelocationTarget::Symbol(symbol))
            if function.effects_of(step).iter().any(is_direct_call)
                && !module.target.has_textual_code() =>
        {
            format!(
                "{} {}",
                text.split(' ').next().unwrap_or_default(),
                module.symbols[symbol].name
            )
        }
        Some(RelocationTarget::Symbol(symbol)) if text.contains("[rip]") => {
            text.replacen("rip", &module.symbols[symbol].name, 1)
        }
        Some(RelocationTarget::Symbol(symbol)) => {
            format!("{text} <{}>", module.symbols[symbol].name)
        }
        _ => text,
    }
}

fn x86_64(bytes: &[u8], offset: u32) -> Option<String> {
    let mut formatter = iced_x86::IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    options.set_show_branch_size(false);
    options.set_branch_leading_zeros(false);
    let spell = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (!instruction.is_invalid()).then_some(text)
    };
    let decoder =
        iced_x86::Decoder::with_ip(64, bytes, offset.into(), iced_x86::DecoderOptions::NONE);
    Some(
        decoder
            .into_iter()
            .map(spell)
            .collect::<Option<Vec<_>>>()?
            .join("; "),
    )
}

fn aarch64(bytes: &[u8]) -> Option<String> {
    let spell = |word| {
        Some(
            yaxpeax_arm::armv8::a64::InstDecoder::default()
                .decode(&mut U8Reader::new(word))
                .ok()?
                .to_string(),
        )
    };
    Some(
        bytes
            .chunks(4)
            .map(spell)
            .collect::<Option<Vec<_>>>()?
            .join("; "),
    )
}

/// The parser has names only as they are in Rust, such as `LocalGet { local_index: 2 }`, of which we keep the numbers.
fn wasm(bytes: &[u8]) -> Option<String> {
    let operator = format!(
        "{:?}",
        wasmparser::OperatorsReader::new(wasmparser::BinaryReader::new(bytes, 0))
            .read()
            .ok()?
    );
    let mut words = operator.split([' ', ',']);
    let name = words.next()?;
    Some(
        words
            .filter(|word| word.parse::<i64>().is_ok())
            .fold(name.into(), |text, number| text + " " + number),
    )
}
