//! Writes a location in a few characters, such as `rsi+3` or `[cfa-24]`. Changes of width are left
//! out.

use ir_core::finished::Function;
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{
    Location, Locations, Module, Op, Piece, Place, Pointee, PointeeId, PrimaryMap, Recipe, Storage,
    ValueId, Values,
};

use super::variables::name_of;

/// A variable's location, with spaces between its pieces.
pub(super) fn text(
    module: &Module,
    function: &Function,
    locations: &Locations,
    pieces: &[Piece],
) -> String {
    let printer = Printer {
        module,
        function,
        expressions: &locations.expressions,
        pointees: &locations.pointees,
    };
    let pieces: Vec<_> = pieces.iter().map(|piece| printer.piece(piece)).collect();
    pieces.join(" ")
}

/// Whether a piece of a location reads a slot, or takes its address.
pub(super) fn uses_frame(piece: &Piece, expressions: &Values) -> bool {
    let mut unseen = Vec::from_iter(piece.location.expression());
    while let Some(value) = unseen.pop() {
        match expressions.recipe(value) {
            Recipe::Slot(..) => return true,
            Recipe::Held(place) if matches!(place.storage, Storage::Slot(_)) => return true,
            Recipe::Op(..) => unseen.extend(expressions.operands(value)),
            _ => {}
        }
    }
    false
}

/// Where an expression stands, which decides whether it needs parentheses.
#[derive(Clone, Copy)]
enum Context {
    Alone,
    InfixOperand,
}

impl Context {
    /// Wraps an infix expression if it needs that here.
    fn group(self, infix: String) -> String {
        match self {
            Self::Alone => infix,
            Self::InfixOperand => format!("({infix})"),
        }
    }
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    expressions: &'a Values,
    pointees: &'a PrimaryMap<PointeeId, Pointee>,
}

impl Printer<'_> {
    fn piece(&self, piece: &Piece) -> String {
        let location = match piece.location {
            Location::Value(value) => self.expression(value, Context::Alone),
            Location::Memory(address) => format!("[{}]", self.expression(address, Context::Alone)),
            Location::Pointer(pointee) => format!("&{}", self.pointee(&self.pointees[pointee])),
        };
        match piece.fragment {
            Some(bits) => format!("{}..{}:{location}", bits.offset, bits.end()),
            None => location,
        }
    }

    fn pointee(&self, pointee: &Pointee) -> String {
        let Some(address) = pointee.address else {
            return "value".into();
        };
        let name = name_of(self.module, address.variable().entity);
        plus(name, address.offset.into())
    }

    fn expression(&self, value: ValueId, context: Context) -> String {
        let ty = self.expressions.ty(value);
        match self.expressions.recipe(value) {
            Recipe::Opaque | Recipe::Undefined | Recipe::Lanes(_) | Recipe::Variable(_) => {
                "?".into()
            }
            Recipe::Const(bits) if ty.is_float() || ty.bits() == 1 => format!("{bits:#x}"),
            Recipe::Const(bits) => ty.signed(bits).to_string(),
            Recipe::Symbol(symbol, offset) => plus(&self.module.symbols[symbol].name, offset),
            Recipe::Slot(slot, offset) => {
                let slot_offset = self.function.frame.slots[slot].offset;
                plus("cfa", slot_offset.wrapping_add(offset))
            }
            Recipe::Held(place) => self.place(place),
            Recipe::Entry(place) => format!("{}@entry", self.place(place)),
            Recipe::Op(op, _) => self.operation(op, self.expressions.operands(value), context),
        }
    }

    fn operation(&self, op: Op, operands: &[ValueId], context: Context) -> String {
        if let Op::Copy | Op::Trunc | Op::ZExt | Op::SExt | Op::Bitcast = op {
            return self.expression(operands[0], context);
        }
        if op == Op::Peek {
            return format!("*[{}]", self.expression(operands[0], Context::Alone));
        }
        if let (Some(sign), &[a, b]) = (infix_sign(op), operands) {
            let left = self.expression(a, Context::InfixOperand);
            if op == Op::Add
                && let Some(offset) = self.expressions.as_signed(b)
            {
                return context.group(plus(&left, offset));
            }
            let right = self.expression(b, Context::InfixOperand);
            return context.group(format!("{left}{sign}{right}"));
        }
        let argument = |&operand: &ValueId| self.expression(operand, Context::Alone);
        let arguments: Vec<_> = operands.iter().map(argument).collect();
        format!("{op}({})", arguments.join(","))
    }

    fn place(&self, place: Place) -> String {
        let target = &self.module.target;
        let frame = &self.function.frame;
        let storage = match place.storage {
            Storage::Slot(slot) => {
                let offset = frame.slots[slot].offset + i64::from(place.offset / 8);
                return format!("[cfa{offset:+}]");
            }
            Storage::Register(register) => target.registers[register].name.to_string(),
            Storage::Local(local) if target.has_textual_code() => {
                let ty = frame.locals[local as usize];
                VirtualRegister { local, ty }.to_string()
            }
            Storage::Local(local) => format!("local{local}"),
            Storage::Operand(depth) => format!("stack{depth}"),
            Storage::Global(symbol) => format!("global({})", self.module.symbols[symbol].name),
        };
        match place.offset {
            0 => storage,
            offset => format!("({storage}>>{offset})"),
        }
    }
}

/// `base+offset` or `base-offset`, or just `base` for no offset.
fn plus(base: &str, offset: i64) -> String {
    match offset {
        0 => base.into(),
        _ => format!("{base}{offset:+}"),
    }
}

fn infix_sign(op: Op) -> Option<&'static str> {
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
