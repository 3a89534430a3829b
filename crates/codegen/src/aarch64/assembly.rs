//! The constraints and the operands of inline assembly on AArch64.

use ir_core::Type;
use ir_core::target::aarch64::{FP, LR, SP, v, x};
use ir_core::target::{Reg, RegSet};

use super::Aarch64;
use crate::inline_assembly::syntax::{Operand, Syntax};

/// The name of a register, after the letter that gives its width. A letter of the other class names
/// the register of that class with the same number, as in LLVM.
fn name(register: Reg, letter: &str) -> String {
    match (register, letter) {
        (SP, "w") => "wsp".into(),
        (SP, _) => "sp".into(),
        _ => format!("{letter}{}", register.as_u32() % v(0).as_u32()),
    }
}

fn whole(register: Reg) -> String {
    name(register, if register < v(0) { "x" } else { "v" })
}

/// Whether `add` takes a number: one of 12 bits, which may be shifted by 12.
fn is_add_immediate(number: u64) -> bool {
    number & !0xfff == 0 || number & !0xff_f000 == 0
}

impl Syntax for Aarch64 {
    fn register(&self, name: &str) -> Option<Reg> {
        match name {
            "sp" | "wsp" => return Some(SP),
            "fp" => return Some(FP),
            "lr" => return Some(LR),
            _ => {}
        }
        let (letter, number) = name.split_at_checked(1)?;
        match (letter, number.parse().ok()?) {
            ("x" | "w" | "r", number @ ..=30) => Some(x(number)),
            ("b" | "h" | "s" | "d" | "q" | "v" | "z", number @ ..=31) => Some(v(number)),
            _ => None,
        }
    }

    fn class(&self, code: &str, ty: Type) -> Vec<Reg> {
        match code {
            "x" | "y" => (0..8).map(v).collect(),
            "w" => (0..8).chain(16..32).map(v).collect(),
            "X" if ty.is_float() => self.class("w", ty),
            "r" | "p" | "g" | "X" => (0..16).chain(19..29).map(x).collect(),
            "@3Uci" => (8..12).map(x).collect(),
            "@3Ucj" => (12..16).map(x).collect(),
            _ => Vec::new(),
        }
    }

    // Our code uses only the low halves of `v8` to `v15`.
    fn unallocated(&self) -> RegSet {
        let general = [x(16), x(17), x(18), FP, LR, SP];
        general.into_iter().chain((8..16).map(v)).collect()
    }

    fn link_register(&self) -> Option<Reg> {
        Some(LR)
    }

    fn stack_words(&self) -> &'static [&'static str] {
        &["sp"]
    }

    fn frame_pointer_names(&self) -> &'static [&'static str] {
        &["fp", "x29", "w29"]
    }

    fn immediate(&self, code: &str, bits: u64, ty: Type, is_only_code: bool) -> Option<i64> {
        let signed = ty.signed(bits);
        match code {
            "I" if is_add_immediate(bits) => Some(bits as i64),
            "J" if is_add_immediate(signed.wrapping_neg() as u64) => Some(signed),
            // The assembler says whether a logical instruction or a `mov` takes the number.
            "K" | "L" | "M" | "N" if is_only_code => Some(bits as i64),
            "Z" | "z" if bits == 0 && is_only_code => Some(0),
            _ => None,
        }
    }

    fn has_displacements(&self) -> bool {
        false
    }

    fn operand(&self, operand: &Operand, modifier: &str, _is_intel: bool) -> Option<String> {
        match (operand, modifier) {
            (&Operand::Register(register, _), "") => Some(whole(register)),
            (&Operand::Register(register, _), "w" | "x" | "b" | "h" | "s" | "d" | "q" | "z") => {
                Some(name(register, modifier))
            }
            (&Operand::Register(base, _), "a") | (&Operand::Memory(Some(base), 0), "" | "a") => {
                Some(format!("[{}]", whole(base)))
            }
            (Operand::Number(0), "w" | "x") => Some(format!("{modifier}zr")),
            (Operand::Number(number), "" | "w" | "x") => Some(number.to_string()),
            (Operand::Symbol(address), "" | "w" | "x") => Some(address.to_string()),
            _ => None,
        }
    }

    fn copy(&self, to: Reg, from: Reg) -> String {
        let lanes = if to < v(0) { "" } else { ".16b" };
        format!("mov {}{lanes}, {}{lanes}", whole(to), whole(from))
    }

    fn set_if(&self, condition: &str, to: Reg) -> String {
        format!("cset {}, {condition}", name(to, "w"))
    }

    fn comment(&self) -> &'static str {
        "//"
    }

    fn dialect(&self, _is_intel: bool) -> &'static str {
        ""
    }

    // `ldr x0, =number` puts the number in a literal pool.
    fn skip_trailer(&self, text: &str, label: &str) -> Option<String> {
        let has_pool = text
            .lines()
            .any(|it| it.contains("ldr") && it.contains('='));
        (has_pool || text.contains(".subsection")).then(|| format!("b {label}\n.ltorg"))
    }
}
