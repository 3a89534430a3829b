//! The constraints and the operands of inline assembly on x86-64, in AT&T's dialect and Intel's.

use ir_core::Type;
use ir_core::target::x86_64::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP, r, xmm};
use ir_core::target::{Reg, RegSet};

use super::X86_64;
use crate::inline_assembly::syntax::{Operand, Syntax};

/// The 16-bit names of the first eight registers.
const LEGACY_NAMES: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

/// The registers that a function need not save come first, and the frame pointer last.
const GENERAL: [Reg; 15] = [
    RAX,
    RCX,
    RDX,
    RSI,
    RDI,
    r(8),
    r(9),
    r(10),
    r(11),
    RBX,
    r(12),
    r(13),
    r(14),
    r(15),
    RBP,
];

/// Stands for the width of a register's second byte, such as `ah`.
const HIGH_BYTE: u32 = 0;

/// The name of a register at a width, if it has one.
fn name(register: Reg, bits: u32) -> Option<String> {
    let number = register.as_u32();
    if let Some(number) = number.checked_sub(xmm(0).as_u32()) {
        let letter = match bits {
            256 => 'y',
            512 => 'z',
            _ => 'x',
        };
        return Some(format!("{letter}mm{number}"));
    }
    let Some(legacy) = LEGACY_NAMES.get(number as usize) else {
        let suffix = match bits {
            HIGH_BYTE | 65.. => return None,
            1..=8 => "b",
            9..=16 => "w",
            17..=32 => "d",
            _ => "",
        };
        return Some(format!("r{number}{suffix}"));
    };
    match bits {
        HIGH_BYTE => Some(format!("{}h", legacy.strip_suffix('x')?)),
        1..=8 => Some(format!("{}l", legacy.trim_end_matches('x'))),
        9..=16 => Some((*legacy).into()),
        17..=32 => Some(format!("e{legacy}")),
        33..=64 => Some(format!("r{legacy}")),
        _ => None,
    }
}

fn register_operand(register: Reg, bits: u32, modifier: &str, is_intel: bool) -> Option<String> {
    let sigil = if is_intel { "" } else { "%" };
    let is_vector = register >= xmm(0);
    let bits = match (modifier, is_vector) {
        ("" | "P", _) => bits,
        ("b", false) => 8,
        ("h", false) => HIGH_BYTE,
        ("w", false) => 16,
        ("k", false) => 32,
        ("q", false) => 64,
        ("x", true) => 128,
        ("t", true) => 256,
        ("g", true) => 512,
        ("V", _) => return name(register, 64),
        ("A", false) => return Some(format!("*{sigil}{}", name(register, 64)?)),
        ("a", false) => return memory_operand(Some(register), 0, is_intel),
        _ => return None,
    };
    Some(format!("{sigil}{}", name(register, bits)?))
}

fn memory_operand(base: Option<Reg>, offset: i64, is_intel: bool) -> Option<String> {
    let Some(base) = base else {
        return Some(if is_intel {
            format!("[{offset}]")
        } else {
            offset.to_string()
        });
    };
    let base = name(base, 64)?;
    Some(match (offset, is_intel) {
        (0, false) => format!("(%{base})"),
        (_, false) => format!("{offset}(%{base})"),
        (0, true) => format!("[{base}]"),
        (_, true) => format!("[{base}{offset:+}]"),
    })
}

/// Whether a modifier only chooses the width of a register, and so leaves other operands alone.
fn is_width(modifier: &str) -> bool {
    matches!(
        modifier,
        "" | "b" | "h" | "w" | "k" | "q" | "x" | "t" | "g" | "V"
    )
}

impl Syntax for X86_64 {
    fn register(&self, wanted: &str) -> Option<Reg> {
        const WIDTHS: [u32; 7] = [64, 32, 16, 8, HIGH_BYTE, 256, 512];
        let is_named = |register, bits| name(register, bits).is_some_and(|it| it == wanted);
        let mut all = RegSet::first(32).iter();
        all.find(|&register| WIDTHS.iter().any(|&bits| is_named(register, bits)))
    }

    fn class(&self, code: &str, ty: Type) -> Vec<Reg> {
        match code {
            "x" | "v" | "^Yi" | "^Yt" | "^Y2" => (0..16).map(xmm).collect(),
            "X" if ty.is_float() => (0..16).map(xmm).collect(),
            "r" | "q" | "l" | "p" | "g" | "X" | "^jr" | "^jR" => GENERAL.into(),
            "R" => vec![RAX, RCX, RDX, RSI, RDI, RBX, RBP],
            "Q" => vec![RAX, RCX, RDX, RBX],
            "a" | "A" => vec![RAX],
            "b" => vec![RBX],
            "c" => vec![RCX],
            "d" => vec![RDX],
            "S" => vec![RSI],
            "D" => vec![RDI],
            "^Yz" => vec![xmm(0)],
            _ => Vec::new(),
        }
    }

    fn unallocated(&self) -> RegSet {
        RegSet::of(RSP)
    }

    fn link_register(&self) -> Option<Reg> {
        None
    }

    fn stack_words(&self) -> &'static [&'static str] {
        &["rsp", "push", "pushq", "pushw", "pushf", "pushfq"]
    }

    fn frame_pointer_names(&self) -> &'static [&'static str] {
        &["rbp", "ebp", "bp", "bpl"]
    }

    fn immediate(&self, code: &str, bits: u64, ty: Type, _is_only_code: bool) -> Option<i64> {
        let signed = ty.signed(bits);
        let is_taken = match code {
            "K" => return i8::try_from(signed).ok().map(i64::from),
            "e" => return i32::try_from(signed).ok().map(i64::from),
            "I" => bits < 32,
            "J" => bits < 64,
            "L" => matches!(bits, 0xff | 0xffff | 0xffff_ffff),
            "M" => bits < 4,
            "N" => bits < 256,
            "O" => bits < 128,
            "Z" => u32::try_from(bits).is_ok(),
            _ => false,
        };
        is_taken.then_some(bits as i64)
    }

    fn has_displacements(&self) -> bool {
        true
    }

    fn operand(&self, operand: &Operand, modifier: &str, is_intel: bool) -> Option<String> {
        let relative = |address| match is_intel {
            true => format!("[rip+{address}]"),
            false => format!("{address}(%rip)"),
        };
        match (operand, modifier) {
            (&Operand::Register(register, bits), _) => {
                register_operand(register, bits, modifier, is_intel)
            }
            (Operand::Number(number), "a" | "p" | "P") => Some(number.to_string()),
            (Operand::Symbol(address), "p" | "P") | (Operand::MemoryAt(address), "P") => {
                Some(address.to_string())
            }
            (Operand::Symbol(address), "a") => Some(relative(address.to_string())),
            (&Operand::Memory(base, offset), "P") => memory_operand(base, offset, is_intel),
            (&Operand::Memory(base, offset), "H") => memory_operand(base, offset + 8, is_intel),
            (Operand::MemoryAt(address), "H") => Some(relative(format!("{address}+8"))),
            _ if !is_width(modifier) => None,
            (Operand::Number(number), _) if is_intel => Some(number.to_string()),
            (Operand::Number(number), _) => Some(format!("${number}")),
            (Operand::Symbol(address), _) if is_intel => Some(format!("offset {address}")),
            (Operand::Symbol(address), _) => Some(format!("${address}")),
            (&Operand::Memory(base, offset), _) => memory_operand(base, offset, is_intel),
            (Operand::MemoryAt(address), _) => Some(relative(address.to_string())),
        }
    }

    fn copy(&self, to: Reg, from: Reg) -> String {
        let [to, from] = [to, from].map(|it| name(it, 64).expect("it is a general register"));
        format!("mov %{from}, %{to}")
    }

    fn set_if(&self, condition: &str, to: Reg) -> String {
        let [byte, word] = [8, 32].map(|bits| name(to, bits).expect("it is a general register"));
        format!("set{condition} %{byte}\nmovzbl %{byte}, %{word}")
    }

    fn comment(&self) -> &'static str {
        "#"
    }

    fn dialect(&self, is_intel: bool) -> &'static str {
        if is_intel {
            ".intel_syntax noprefix"
        } else {
            ".att_syntax"
        }
    }

    fn skip_trailer(&self, text: &str, label: &str) -> Option<String> {
        text.contains(".subsection").then(|| format!("jmp {label}"))
    }
}
