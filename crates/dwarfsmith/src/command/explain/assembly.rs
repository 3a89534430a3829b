//! Disassembles one step of finished code. Bytes that we cannot decode are shown in hexadecimal.

use iced_x86::Formatter;
use ir_core::finished::{Callee, Effect, Function, Step};
use ir_core::target::Isa;
use ir_core::{Module, RelocationTarget, SymbolId};
use yaxpeax_arch::{Decoder, U8Reader};

const AARCH64_INSTRUCTION_SIZE: usize = 4;

/// The step's instructions, with the name of the symbol that they refer to.
pub(super) fn text(module: &Module, function: &Function, step: &Step) -> String {
    let bytes = &function.code.bytes[step.code.start as usize..step.code.end as usize];
    let decoded = match module.target.isa {
        Some(Isa::X86_64) => x86_64(bytes, step.code.start),
        Some(Isa::Aarch64) => aarch64(bytes),
        // A body begins with the declarations of its locals, which are no instruction.
        Some(Isa::Wasm32) if step.code.start == 0 => None,
        Some(Isa::Wasm32) => wasm(bytes),
        Some(Isa::Nvptx) => Some(ptx(bytes)),
        None => None,
    };
    let text = decoded.unwrap_or_else(|| hexadecimal(bytes));

    // The bytes have zeros where the linker will put an address, so we add the symbol's name.
    let Some(symbol) = relocated_symbol(function, step) else {
        return text;
    };
    let name = &module.symbols[symbol].name;
    if is_direct_call(function, step) && !module.target.has_textual_code() {
        let mnemonic = text.split(' ').next().unwrap_or_default();
        format!("{mnemonic} {name}")
    } else if text.contains("[rip]") {
        text.replacen("rip", name, 1)
    } else {
        format!("{text} <{name}>")
    }
}

/// The symbol of the step's first relocation.
fn relocated_symbol(function: &Function, step: &Step) -> Option<SymbolId> {
    let mut relocations = function.code.relocations.iter();
    let first = relocations.find(|relocation| step.code.contains(&(relocation.offset as u32)))?;
    match first.target {
        RelocationTarget::Symbol(symbol) => Some(symbol),
        _ => None,
    }
}

fn is_direct_call(function: &Function, step: &Step) -> bool {
    function.effects_of(step).iter().any(|effect| match effect {
        Effect::Call(call) => matches!(call.callee, Callee::Symbol(_)),
        _ => false,
    })
}

fn hexadecimal(bytes: &[u8]) -> String {
    let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    pairs.join(" ")
}

/// Intel syntax. `offset` is where the bytes lie in the function, for the targets of jumps.
pub(in crate::command) fn x86_64(bytes: &[u8], offset: u32) -> Option<String> {
    let mut formatter = iced_x86::IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    options.set_show_branch_size(false);
    options.set_branch_leading_zeros(false);

    let no_options = iced_x86::DecoderOptions::NONE;
    let mut texts = Vec::new();
    for instruction in iced_x86::Decoder::with_ip(64, bytes, offset.into(), no_options) {
        if instruction.is_invalid() {
            return None;
        }
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        texts.push(text);
    }
    Some(texts.join("; "))
}

pub(in crate::command) fn aarch64(bytes: &[u8]) -> Option<String> {
    let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
    let mut texts = Vec::new();
    for word in bytes.chunks(AARCH64_INSTRUCTION_SIZE) {
        let instruction = decoder.decode(&mut U8Reader::new(word)).ok()?;
        texts.push(instruction.to_string());
    }
    Some(texts.join("; "))
}

/// The parser prints an operator only as Rust does, such as `LocalGet { local_index: 2 }`. We keep
/// the name and the numbers.
fn wasm(bytes: &[u8]) -> Option<String> {
    let mut reader = wasmparser::OperatorsReader::new(wasmparser::BinaryReader::new(bytes, 0));
    let operator = format!("{:?}", reader.read().ok()?);
    let mut words = operator.split([' ', ',', '[', ']']);
    let mut kept = vec![words.next()?];
    kept.extend(words.filter(|word| word.parse::<i64>().is_ok()));
    Some(kept.join(" "))
}

/// PTX is text already, and only its spacing is tidied.
fn ptx(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ")
}
