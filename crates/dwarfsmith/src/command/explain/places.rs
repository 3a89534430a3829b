//! Locations in a few characters. Changes of width are left out.

use ir_core::finished::Function;
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{Location, Module, Op, Piece, Place, Recipe, Storage, ValueId, Values};

pub(super) fn spell(
    module: &Module,
    function: &Function,
    values: &Values,
    pieces: &[Piece],
) -> String {
    let speller = Speller {
        module,
        function,
        values,
    };
    let piece = |piece: &Piece| {
        let location = match piece.location {
            Location::Value(value) => speller.value(value, false),
            Location::Memory(address) => format!("[{}]", speller.value(address, false)),
        };
        piece.fragment.map_or(location.clone(), |bits| {
            format!("{}..{}:{location}", bits.offset, bits.end())
        })
    };
    pieces.iter().map(piece).collect::<Vec<_>>().join(" ")
}

struct Speller<'a> {
    module: &'a Module,
    function: &'a Function,
    values: &'a Values,
}

impl Speller<'_> {
    fn value(&self, value: ValueId, is_operand: bool) -> String {
        let plus = |name: &str, offset: i64| {
            if offset == 0 {
                name.into()
            } else {
                format!("{name}{offset:+}")
            }
        };
        let compound = |text: String| {
            if is_operand {
                format!("({text})")
            } else {
                text
            }
        };
        let ty = self.values.ty(value);
        match self.values.recipe(value) {
            Recipe::Opaque | Recipe::Undefined => "?".into(),
            Recipe::Const(bits) if ty.is_float() || ty.bits() == 1 => format!("{bits:#x}"),
            Recipe::Const(bits) => ty.signed(bits).to_string(),
            Recipe::Symbol(symbol, offset) => plus(&self.module.symbols[symbol].name, offset),
            Recipe::Slot(slot, offset) => plus(
                "cfa",
                self.function.frame.slots[slot].offset.wrapping_add(offset),
            ),
            Recipe::Held(place) => self.place(place),
            Recipe::Entry(place) => format!("{}@entry", self.place(place)),
            Recipe::Op(Op::Copy | Op::Trunc | Op::ZExt | Op::SExt | Op::Bitcast, [operand, ..]) => {
                self.value(operand, is_operand)
            }
            Recipe::Op(Op::Add, [a, b, _]) if let Some(offset) = self.values.as_signed(b) => {
                compound(plus(&self.value(a, true), offset))
            }
            Recipe::Op(op, [a, b, _]) if let Some(sign) = sign(op) => compound(format!(
                "{}{sign}{}",
                self.value(a, true),
                self.value(b, true)
            )),
            Recipe::Op(op, _) => {
                let operands: Vec<_> = self
                    .values
                    .operands(value)
                    .iter()
                    .map(|&operand| self.value(operand, false))
                    .collect();
                format!("{op}({})", operands.join(","))
            }
        }
    }

    fn place(&self, place: Place) -> String {
        let frame = &self.function.frame;
        let storage = match place.storage {
            Storage::Register(register) => self.module.target.registers[register].name.to_string(),
            Storage::Slot(slot) => {
                return format!(
                    "[cfa{:+}]",
                    frame.slots[slot].offset + i64::from(place.offset / 8)
                );
            }
            Storage::Local(local) if self.module.target.has_textual_code() => VirtualRegister {
                local,
                ty: frame.locals[local as usize],
            }
            .to_string(),
            Storage::Local(local) => format!("local{local}"),
            Storage::Operand(depth) => format!("stack{depth}"),
        };
        if place.offset == 0 {
            storage
        } else {
            format!("({storage}>>{})", place.offset)
        }
    }
}

fn sign(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add | Op::FAdd => "+",
        Op::Sub | Op::FSub => "-",
        Op::Mul | Op::FMul => "*",
        Op::UDiv | Op::SDiv | Op::FDiv => "/",
        Op::URem | Op::SRem => "%",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Shl => "<<",
        Op::LShr | Op::AShr => ">>",
        _ => return None,
    })
}
